#include "harness/wire/crash_report.h"

#include <execinfo.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <string_view>
#include <tuple>
#include <utility>

#include "harness/guard/guarded_buffer.h"
#include "harness/wire/frame.h"

namespace convfuzz {
namespace {

int note_fd = -1;
bool print_stack = false;
std::array<struct sigaction, NSIG> earlier_actions;

void Write(int fd, std::string_view text) { std::ignore = write(fd, text.data(), text.size()); }

void ReportGuardHit(const void* address) {
  std::array<char, 128> text{};
  const std::string_view place(text.data(), DescribeGuardHit(address, text.data(), text.size()));
  if (place.empty()) return;
  Write(STDERR_FILENO, "guard page hit ");
  Write(STDERR_FILENO, place);
  Write(STDERR_FILENO, "\n");
  if (note_fd < 0) return;
  std::array<char, 256> frame{};
  char* header = frame.data() + kFramePrefixBytes;
  const char* end = fmt::format_to(header, R"({{"note":{{"memory":"{}"}}}})", place);
  WriteFramePrefix(frame.data(), end - header, 0);
  Write(note_fd, {frame.data(), end});
}

[[gnu::always_inline]] inline void ReportStack() {
  std::array<void*, 32> stack{};
  const int depth = backtrace(stack.data(), stack.size());
  Write(STDERR_FILENO, "stack:\n");
  // The first two frames are the handler and the kernel's trampoline.
  if (depth > 2) backtrace_symbols_fd(stack.data() + 2, depth - 2, STDERR_FILENO);
}

void OnFatalSignal(int signal, siginfo_t* info, void* /*context*/) {
  // Threads that share a job fault together, and a second one must not cut the report short.
  static std::atomic<pid_t> reporter = 0;
  if (pid_t first = 0; !reporter.compare_exchange_strong(first, gettid()) && first != gettid()) {
    for (;;) pause();
  }
  const bool from_fault = info->si_code > 0;
  if (signal == SIGSEGV && from_fault) ReportGuardHit(info->si_addr);
  // Unwinding through JIT code may fault in turn, which then ends the process.
  if (std::exchange(print_stack, false)) ReportStack();
  sigaction(signal, &earlier_actions[signal], nullptr);
  // A fault happens again on return.
  if (!from_fault) raise(signal);
}

void Catch(int signal) {
  struct sigaction action{};
  action.sa_sigaction = OnFatalSignal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(signal, &action, &earlier_actions[signal]);
}

}  // namespace

void ReportCrashes(int protocol_fd) {
  note_fd = protocol_fd;
  // The first backtrace loads the unwinder, which is not safe inside a handler.
  void* frame = nullptr;
  backtrace(&frame, 1);
  // A stack overflow leaves no room for a handler.
  static std::array<char, 1 << 18> spare_stack;
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_DISABLE) != 0) {
    stack = {.ss_sp = spare_stack.data(), .ss_flags = 0, .ss_size = spare_stack.size()};
    sigaltstack(&stack, nullptr);
  }
  print_stack = true;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) Catch(signal);
}

void ReportGuardHits() { Catch(SIGSEGV); }

}  // namespace convfuzz
