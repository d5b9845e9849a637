#include "harness/wire/serve.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <deque>
#include <map>

#include "harness/wire/crash_report.h"
#include "harness/wire/replies.h"
#include "harness/wire/requests.h"
#include "harness/wire/stored.h"
#include "harness/worker/session.h"

namespace convfuzz {
namespace {

class Server {
 public:
  Server(Backend& backend, int output) : backend_(backend), output_(output) {}

  void Answer(const FrameView& frame) {
    Request request = ReadRequest(frame);
    payload_ = frame.payload;
    Send(std::visit([this](auto& own) { return this->ReplyTo(own); }, request));
  }

 private:
  static Frame ReplyTo(const PingRequest& /*request*/) { return {"{}"}; }

  Frame ReplyTo(const DescribeRequest& request) {
    return DescribeReply(backend_.Describe(Options(request.options)));
  }

  Frame ReplyTo(PrepareRequest& request) {
    sessions_.clear();
    problems_ = std::move(request.cases);
    for (auto& problem : problems_) {
      if (problem->IsHeld()) continue;
      auto held = std::make_shared<Problem>(*problem);
      Problem::ForEachTensor(*held, [this](Tensor& tensor) {
        if (tensor.source) tensor.bytes = std::move(stored_.at(StoredAs::Of(tensor)->number));
        tensor.source.reset();
      });
      problem = std::move(held);
    }
    stored_.clear();
    const Options variant(request.variant);
    std::vector<const Execution*> executions;
    for (const auto& problem : problems_) {
      sessions_.emplace_back(backend_, *problem, variant, request.alternatives,
                             [this](const Path& path) { Send(PathNote(path)); });
      executions.push_back(&sessions_.back().execution());
    }
    return PrepareReply(executions);
  }

  Frame ReplyTo(const RunRequest& request) {
    Session& session = sessions_.at(request.index);
    session.Run(request.inputs);
    for (Execution::Run& run : session.execution().runs) {
      for (size_t i = 0; request.keep && i < run.outputs.size(); ++i) {
        const size_t number = stored_.size();
        stored_[number] = std::move(run.outputs[i].bytes);
        run.outputs[i].source = std::make_shared<StoredAs>(number);
      }
    }
    return RunReply(session.execution());
  }

  Frame ReplyTo(const StoreRequest& request) {
    std::vector<std::byte>& bytes = stored_[request.tensor];
    bytes.reserve(request.size);
    const auto piece = std::as_bytes(std::span(payload_));
    bytes.insert(bytes.end(), piece.begin(), piece.end());
    return {"{}"};
  }

  Frame ReplyTo(const FetchRequest& request) {
    const std::vector<std::byte>& bytes = stored_.at(request.tensor);
    const std::string_view whole(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return {"{}", std::string(whole.substr(request.at, request.size))};
  }

  Frame ReplyTo(const ExportRequest& request) {
    return ExportReply(
        backend_.Export(request.problem, Options(request.variant), request.expected));
  }

  void Send(const Frame& frame) {
    stream_.clear();
    frame.AppendTo(stream_);
    for (std::string_view rest = stream_; !rest.empty();) {
      const ssize_t written = write(output_, rest.data(), rest.size());
      if (written < 0 && errno != EINTR) _exit(1);  // The driver has gone.
      if (written > 0) rest.remove_prefix(written);
    }
  }

  Backend& backend_;
  int output_;
  std::string stream_;
  std::string_view payload_;  // Of the request in hand.
  std::map<size_t, std::vector<std::byte>> stored_;
  std::vector<std::shared_ptr<const Problem>> problems_;
  std::deque<Session> sessions_;
};

}  // namespace

int Serve(const std::function<std::unique_ptr<Backend>()>& make_backend) {
  const int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  ReportCrashes(output);
  try {
    const std::unique_ptr<Backend> backend = make_backend();
    Server server(*backend, output);
    std::string stream;
    std::vector<char> piece(size_t{1} << 20);
    for (;;) {
      const ssize_t count = read(STDIN_FILENO, piece.data(), piece.size());
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) return 0;
      stream.append(piece.data(), count);
      std::string_view rest = stream;
      while (const auto frame = PeekFrame(rest)) {
        server.Answer(*frame);
        rest.remove_prefix(frame->size());
      }
      stream.erase(0, stream.size() - rest.size());
    }
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 3;
  }
}

}  // namespace convfuzz
