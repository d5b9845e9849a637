#include "harness/run/streamed.h"

#include <algorithm>
#include <utility>

#include "harness/run/exchange.h"
#include "harness/wire/requests.h"
#include "harness/wire/stored.h"

namespace convfuzz {
namespace {

constexpr int64_t kPieceBytes = 1 << 20;
constexpr double kPieceSeconds = 60;
// An adapter has each tensor as it crosses the protocol, and again as its library wants it.
constexpr int64_t kCopies = 2;

class Fetched : public TensorSource {
 public:
  Fetched(std::shared_ptr<Process> process, size_t number, DType type)
      : process_(std::move(process)), number_(number), width_(Facts(type).bytes) {}

  void Read(int64_t first, std::span<std::byte> bytes) const override {
    process_->Send(WriteRequest(FetchRequest{{number_, first * width_, bytes.size()}}));
    if (process_->Await(kPieceSeconds) != Process::Event::kFrame ||
        process_->frame().payload.size() != bytes.size())
      throw InputError("a piece of a kept output was not given");
    std::ranges::copy(std::as_bytes(std::span(process_->frame().payload)), bytes.begin());
  }

 private:
  std::shared_ptr<Process> process_;
  size_t number_;
  size_t width_;
};

bool Upload(Process& process, const Tensor& tensor, size_t number, Execution& execution) {
  const int64_t size = tensor.ByteCount();
  for (int64_t at = 0; at < size; at += kPieceBytes) {
    Frame frame =
        WriteRequest(StoreRequest{{number, static_cast<size_t>(at), static_cast<size_t>(size)}});
    frame.payload.resize(std::min(kPieceBytes, size - at));
    tensor.Read(at / Facts(tensor.type).bytes, std::as_writable_bytes(std::span(frame.payload)));
    process.Send(frame);
    if (!AwaitReply(process, kPieceSeconds, execution, [](const FrameView&) { return true; }))
      return false;
  }
  return true;
}

bool RanOutOfMemory(const Execution& execution) {
  // The kernel's own limit ends a process with SIGKILL.
  return std::ranges::any_of(
      NameList("passed its memory limit", "died of signal 9 ", "bad_alloc", "MemoryError"),
      [&](std::string_view words) { return execution.reason.contains(words); });
}

}  // namespace

Execution RunStreamed(const std::function<std::unique_ptr<Process>()>& start,
                      const Variant& variant, const Task& task, double seconds,
                      size_t memory_bytes) {
  Execution too_large{.status = Status::kInexpressible, .reason = "it does not fit --memory"};
  Problem problem = *task.problem;
  if (std::cmp_greater(kCopies * FootprintOf(problem.spelled, problem.graphs).bytes, memory_bytes))
    return too_large;
  const std::shared_ptr<Process> process = start();
  Execution execution;
  bool alive = true;
  size_t count = 0;
  Problem::ForEachTensor(problem, [&](Tensor& tensor) {
    if (!tensor.source) return;
    alive = alive && Upload(*process, tensor, count, execution);
    tensor.source = std::make_shared<StoredAs>(count++);
  });
  if (alive) {
    process->Send(WriteRequest(PrepareRequest::Of(variant.options, std::vector{Task{&problem}})));
    process->Send(WriteRequest(RunRequest{0, task.inputs, /*keep=*/true}));
    if (AwaitReply(*process, seconds, execution, [&](const FrameView& frame) {
          return ReadPrepareReply(frame, {&execution, 1});
        }))
      AwaitReply(*process, seconds, execution,
                 [&](const FrameView& frame) { return ReadRunReply(frame, execution); });
  }
  for (Execution::Run& run : execution.runs) {
    for (Tensor& output : run.outputs) {
      if (const StoredAs* stored = StoredAs::Of(output))
        output.source = std::make_shared<Fetched>(process, stored->number, output.type);
    }
  }
  return RanOutOfMemory(execution) ? too_large : execution;
}

}  // namespace convfuzz
