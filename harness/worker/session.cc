#include "harness/worker/session.h"

namespace convfuzz {

Session::Session(Backend& backend, const Problem& problem, const Options& variant,
                 bool list_alternatives, std::function<void(const Path&)> on_path)
    : on_path_(std::move(on_path)) {
  Attempt([&]() -> Answer<void> {
    Answer<Prepared> prepared = backend.Prepare(problem, variant, *this);
    if (!prepared) return std::unexpected(std::move(prepared.error()));
    op_ = std::move(prepared->op);
    execution_.numerics = std::move(prepared->numerics);
    if (list_alternatives) execution_.alternatives = backend.Alternatives(problem, variant);
    return {};
  });
}

void Session::Run(std::span<const size_t> inputs) {
  if (!execution_.ok()) return;
  execution_.stage = "run";
  Attempt([&]() -> Answer<void> {
    for (const size_t input : inputs) {
      Answer<std::vector<Tensor>> outputs = op_->Run(input);
      if (!outputs) return std::unexpected(std::move(outputs.error()));
      execution_.runs.push_back({*std::move(outputs), execution_.path});
    }
    return {};
  });
  op_.reset();
}

void Session::Enter(const Path& path) {
  if (path == execution_.path) return;
  execution_.path = path;
  if (on_path_) on_path_(path);
}

void Session::Attempt(const std::function<Answer<void>()>& step) {
  Answer<void> answer;
  try {
    answer = step();
  } catch (const std::exception& error) {
    answer = Refuse(Status::kHarnessError, error.what());
  }
  if (answer) return;
  execution_.status = answer.error().status;
  execution_.reason = std::move(answer.error().reason);
}

}  // namespace convfuzz
