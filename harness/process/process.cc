#include "harness/process/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <tuple>
#include <utility>

#include "harness/process/fork_server.h"
#include "harness/run/runner.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kLogBytes = 8192;
constexpr double kLongestSuspensionSeconds = 3600;
constexpr int kPipeBytes = 1 << 20;
constexpr int kTickMilliseconds = 50;
// A longer gap between two looks at a worker means that this process was not running either.
constexpr double kLongestLookSeconds = 4e-3 * kTickMilliseconds;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

void Close(int& fd) {
  if (fd >= 0) close(std::exchange(fd, -1));
}

double SecondNumberOf(const std::filesystem::path& file) {
  double first = 0;
  double second = 0;
  std::ifstream(file) >> first >> second;
  return second;
}

// Sums `measure` over a process and its descendants.
template <typename Measure>
double SumOverTree(pid_t pid, const Measure& measure) {
  double total = measure(pid);
  std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", pid));
  for (pid_t child = 0; children >> child;) total += SumOverTree(child, measure);
  return total;
}

// How long a worker has waited for a core since the first look. The work may be on any thread, as
// with a software GPU, whose caller sleeps. Threads wait side by side, so the longest wait counts.
class CoreWait {
 public:
  double Seconds(pid_t worker) {
    const bool is_first = latest_.empty();
    const double since = SumOverTree(worker, [this](pid_t pid) { return LongestNewWait(pid); });
    return seconds_ += is_first ? 0 : since * 1e-9;
  }

 private:
  double LongestNewWait(pid_t pid) {
    double longest = 0;
    std::error_code gone;
    for (std::filesystem::directory_iterator thread(fmt::format("/proc/{}/task", pid), gone), end;
         thread != end; thread.increment(gone)) {
      const double waited = SecondNumberOf(thread->path() / "schedstat");
      longest = std::max(longest, waited - std::exchange(latest_[thread->path()], waited));
    }
    return longest;
  }

  std::map<std::string, double> latest_;  // Each thread's nanoseconds.
  double seconds_ = 0;
};

bool IsSuspended(pid_t pid) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), line);
  return line.substr(line.rfind(')') + 1).starts_with(" T");
}

std::vector<char*> Pointers(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> Environment(std::vector<std::string> settings) {
  // OpenMP's threads spin by default, which makes a case ten times slower when cores are shared. It
  // reads this when it is loaded, so an adapter cannot set it.
  if (std::getenv("OMP_WAIT_POLICY") == nullptr) settings.emplace_back("OMP_WAIT_POLICY=passive");
  const size_t own = settings.size();
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    if (std::none_of(settings.begin(), settings.begin() + own,
                     [&](const std::string& setting) { return setting.starts_with(name); })) {
      settings.emplace_back(*entry);
    }
  }
  return settings;
}

// `fds` become the child's descriptors 0 to 3.
pid_t Spawn(const Command& command, const std::array<int, 4>& fds) {
  const std::vector<std::string> environment = Environment(command.environment);
  const std::vector<char*> argv = Pointers(command.arguments);
  const std::vector<char*> envp = Pointers(environment);
  const std::string failure = fmt::format("cannot run {}\n", command.arguments[0]);
  // posix_spawn cannot set the parent-death signal, and fork would copy the driver's page tables
  // at every restart.
  const pid_t pid = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (pid != 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setpgid(0, 0);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  signal(SIGPIPE, SIG_DFL);
  for (int fd = 0; fd < std::ssize(fds); ++fd) dup2(fds[fd], fd);
  execvpe(argv[0], argv.data(), envp.data());
  std::ignore = write(STDERR_FILENO, failure.data(), failure.size());
  _exit(127);
}

// Leaves the process unreaped, so that its group's id cannot pass to another.
bool HasEnded(pid_t pid) {
  siginfo_t info{};
  return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

// Returns false at the end of the stream.
bool ReadSome(int fd, std::string& into) {
  thread_local std::vector<char> piece(kPipeBytes);
  const ssize_t count = read(fd, piece.data(), piece.size());
  if (count > 0) into.append(piece.data(), count);
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

}  // namespace

Command Command::Shell(const std::string& line) {
  // The parent-death signal reaches only the shell. Its watcher sees the lifeline on descriptor 3
  // close when the driver dies, and kills the whole group.
  return {{"/bin/sh", "-c", "(read _ <&3; kill -9 0) >/dev/null 2>&1 &\n" + line}};
}

Process::Process(const Command& command, Limits limits) : limits_(std::move(limits)) {
  signal(SIGPIPE, SIG_IGN);
  // Each frame would otherwise wake this thread on the worker's core, in the middle of its batch.
  const sched_param no_priority{};
  if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, SCHED_BATCH, &no_priority);
  std::array<int, 4> theirs{};
  const std::array ours{&input_, &output_, &errors_, &lifeline_};
  for (size_t i = 0; i < ours.size(); ++i) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
      throw HarnessError(fmt::format("cannot make a pipe: {}", std::strerror(errno)));
    }
    const bool we_read = ours[i] == &output_ || ours[i] == &errors_;
    *ours[i] = ends[we_read ? 0 : 1];
    // Above the numbers that they are to take, so that moving one never overwrites another.
    theirs[i] = fcntl(ends[we_read ? 1 : 0], F_DUPFD_CLOEXEC, static_cast<int>(theirs.size()));
    Close(ends[we_read ? 1 : 0]);
    if (theirs[i] < 0) throw HarnessError("cannot make a pipe: too many open files");
    fcntl(*ours[i], F_SETFL, O_NONBLOCK);
  }
  // Room for a whole batch, so that neither side waits for the other.
  fcntl(input_, F_SETPIPE_SZ, kPipeBytes);
  fcntl(output_, F_SETPIPE_SZ, kPipeBytes);
  const auto forked = command.fork_server ? command.fork_server->Fork(theirs) : std::nullopt;
  pid_ = forked ? *forked : Spawn(command, theirs);
  const int error = errno;
  for (int& fd : theirs) Close(fd);
  if (pid_ < 0) throw HarnessError(fmt::format("cannot start a worker: {}", std::strerror(error)));
}

Process::~Process() {
  // A worker that is let go can flush a coverage profile, or end its remote half.
  if (pid_ > 0) End(0);
  for (int* fd : {&input_, &output_, &errors_, &lifeline_}) Close(*fd);
}

bool Process::Pump(int milliseconds) {
  std::array<pollfd, 3> fds{{{sent_ < outgoing_.size() ? input_ : -1, POLLOUT, 0},
                             {output_, POLLIN, 0},
                             {errors_, POLLIN, 0}}};
  if (poll(fds.data(), fds.size(), milliseconds) <= 0) return output_ >= 0;
  if (fds[0].revents != 0) {
    const ssize_t written = write(input_, &outgoing_[sent_], outgoing_.size() - sent_);
    if (written < 0 && errno == EPIPE) Close(input_);
    sent_ += std::max<ssize_t>(written, 0);
    if (sent_ == outgoing_.size()) {
      outgoing_.clear();
      sent_ = 0;
    }
  }
  if (fds[1].revents != 0 && !ReadSome(output_, incoming_)) Close(output_);
  if (fds[2].revents != 0 && !ReadSome(errors_, log_)) Close(errors_);
  if (log_.size() > 2 * kLogBytes) log_.erase(0, log_.size() - kLogBytes);
  return output_ >= 0;
}

Process::Event Process::Await(double seconds) {
  const Clock::time_point start = Clock::now();
  double last_look = 0;
  double running = 0;
  double suspended = 0;
  CoreWait wait;
  for (bool open = true;;) {
    if (const auto frame = PeekFrame(std::string_view(incoming_).substr(consumed_))) {
      frame_ = *frame;
      consumed_ += frame->size();
      return Event::kFrame;
    }
    if (!open) {
      End(0);
      return Event::kDied;
    }
    if (limits_.should_stop && limits_.should_stop()) {
      End(SIGKILL);
      throw Interrupted();
    }
    if (const double elapsed = SecondsSince(start);
        elapsed >= last_look + kTickMilliseconds * 1e-3) {
      (IsSuspended(pid_) ? suspended : running) +=
          std::min(elapsed - std::exchange(last_look, elapsed), kLongestLookSeconds);
      // A child of the worker may hold its output open after it has died.
      if (HasEnded(pid_)) {
        Pump(0);
        open = false;
        continue;
      }
      if (ResidentBytes() > limits_.memory_bytes) {
        End(SIGKILL);
        return Event::kOutOfMemory;
      }
      // Nothing may ever wake a worker that was suspended alone, as by reading the terminal.
      if (running - wait.Seconds(pid_) > seconds ||
          suspended > seconds + kLongestSuspensionSeconds) {
        End(SIGABRT);  // For the stack that its handler prints.
        return Event::kTimedOut;
      }
    }
    incoming_.erase(0, std::exchange(consumed_, 0));
    open = Pump(kTickMilliseconds);
  }
}

void Process::End(int signal) {
  Close(input_);
  if (signal != 0) kill(-pid_, signal);
  const Clock::time_point start = Clock::now();
  while (!HasEnded(pid_) && SecondsSince(start) < 1) {
    if (output_ < 0 && errors_ < 0) {
      usleep(50);
    } else {
      Pump(5);
    }
    incoming_.clear();
  }
  kill(-pid_, SIGKILL);
  siginfo_t info{};
  waitid(P_PID, pid_, &info, WEXITED);
  // Where there is a fork server, this process adopts the rest of the group too.
  for (const pid_t group = std::exchange(pid_, -1); waitpid(-group, nullptr, 0) > 0;) {
  }
  if (errors_ >= 0) ReadSome(errors_, log_);
  // A shell reports its command's signal as 128 plus its number.
  const bool exited = info.si_code == CLD_EXITED;
  const int number = exited ? info.si_status - 128 : info.si_status;
  death_ = number > 0 && number < NSIG
               ? fmt::format("died of signal {} ({})", number, strsignal(number))
               : fmt::format("exited with code {}", info.si_status);
}

std::string Process::log() const {
  return log_.substr(log_.size() - std::min(log_.size(), kLogBytes));
}

size_t Process::ResidentBytes() const {
  const auto pages = [](pid_t pid) { return SecondNumberOf(fmt::format("/proc/{}/statm", pid)); };
  return static_cast<size_t>(SumOverTree(pid_, pages)) * sysconf(_SC_PAGESIZE);
}

}  // namespace convfuzz
