// For worker_test.cc: a worker that returns its input, after doing what the case's note says.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <functional>
#include <map>
#include <thread>
#include <tuple>

#include "harness/wire/frame.h"
#include "harness/wire/serve.h"
#include "harness/worker/guarded_tensor.h"

namespace convfuzz {
namespace {

// A pipe that a test leaves open in the worker, to see when it is gone.
constexpr int kWitnessFd = 100;

int protocol_fd = -1;

void WriteTo(int fd, std::string_view text) { std::ignore = write(fd, text.data(), text.size()); }

void SendFrame(const std::string& header, uint64_t claimed_payload = 0) {
  std::string prefix(kFramePrefixBytes, 0);
  WriteFramePrefix(prefix.data(), header.size(), claimed_payload);
  WriteTo(protocol_fd, prefix + header);
}

void Hang() {
  for (;;) pause();
}

void Touch(const std::byte* address) {
  [[maybe_unused]] const std::byte read = *static_cast<const volatile std::byte*>(address);
}

class Echo : public Operator {
 public:
  explicit Echo(const Problem& problem) : problem_(problem) {}

  Answer<std::vector<Tensor>> Run(size_t input) override {
    Tensor x = problem_.inputs[input];
    const GuardedTensor memory = GuardedTensor::Input(
        "input", x, Strides(x.shape, Order::kChannelsFirst), {problem_.spelled.guard});
    const auto read_past = [&] { Touch(memory.data() + memory.size() + 16); };
    const std::map<std::string, std::function<void()>> acts = {
        {"", [] {}},
        {"segfault", [] { raise(SIGSEGV); }},
        {"exit", [] { _exit(0); }},
        {"abort",
         [] {
           WriteTo(STDERR_FILENO, "last words\n");
           std::abort();
         }},
        {"die_leaving_a_child", [] { fork() == 0 ? Hang() : _exit(1); }},
        {"hang", Hang},
        {"hang_ignoring_signals",
         [] {
           signal(SIGABRT, SIG_IGN);
           Hang();
         }},
        {"print", [] { WriteTo(STDOUT_FILENO, "a library's chatter\n"); }},
        {"flood", [] { WriteTo(STDERR_FILENO, std::string(size_t{32} << 20, 'x')); }},
        {"flood_forever",
         [] {
           for (;;) WriteTo(STDERR_FILENO, std::string(1 << 12, 'x'));
         }},
        {"hoard",
         [] {
           static std::string hoard;
           hoard.assign(size_t{256} << 20, 'x');
           Hang();
         }},
        {"garbage", [] { WriteTo(protocol_fd, "not a frame\n"); }},
        {"bad_json", [] { SendFrame("{"); }},
        {"huge_frame", [] { SendFrame("{}", uint64_t{1} << 60); }},
        {"endless_notes",
         [] {
           for (;;) SendFrame(R"({"note": {}})");
         }},
        {"overstate_shape", [&] { x.shape[2] = int64_t{1} << 50; }},
        {"throw", [] { throw std::logic_error("the adapter's bug"); }},
        {"read_past", read_past},
        {"read_past_on_threads",
         [&] {
           const std::jthread first(read_past);
           const std::jthread second(read_past);
           read_past();
         }},
        {"read_before", [&] { Touch(memory.data() - 4); }},
        {"write_before", [&] { memory.data()[-8] = std::byte{0}; }},
        {"write_into", [&] { *memory.data() ^= std::byte{1}; }},
        {"hang_saying_so",
         [] {
           WriteTo(kWitnessFd, "!");
           Hang();
         }},
    };
    acts.at(problem_.spelled.note)();
    if (const Answer<void> intact = memory.CheckIntact(); !intact) {
      return std::unexpected(intact.error());
    }
    return std::vector{x};
  }

 private:
  const Problem& problem_;
};

class Unruly : public Backend {
 public:
  Description Describe(const Options& /*options*/) override {
    return {.name = "unruly", .version = "1"};
  }
  Answer<Prepared> Prepare(const Problem& problem, const Options& /*variant*/,
                           Progress& progress) override {
    progress.Enter({"echo:1", "echo"});
    if (problem.spelled.note == "abort_in_prepare") std::abort();
    return Prepared{std::make_unique<Echo>(problem)};
  }
};

}  // namespace
}  // namespace convfuzz

int main() {
  // Taken before Serve puts standard output out of reach.
  convfuzz::protocol_fd = dup(STDOUT_FILENO);
  return convfuzz::Serve([] { return std::make_unique<convfuzz::Unruly>(); });
}
