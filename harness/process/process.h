// A child process on pipes, with limits. It cannot outlive its owner, even one that is killed.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "harness/wire/frame.h"

namespace convfuzz {

class ForkServer;

// Importing a framework from a cold disk can take this long.
inline constexpr double kStartSeconds = 180;

struct Command {
  std::vector<std::string> arguments;       // The first is looked up on PATH.
  std::vector<std::string> environment;     // NAME=value, on top of this process's.
  std::shared_ptr<ForkServer> fork_server;  // A quicker way to the same process, if there is one.

  // A command line as a user typed it.
  static Command Shell(const std::string& line);
};

struct Limits {
  double timeout_seconds = 0;  // For one request about one small case; 0 takes the worker's own.
  size_t memory_bytes = size_t{8} << 30;
  // Polled while waiting. When it returns true, the wait throws Interrupted.
  std::function<bool()> should_stop;
};

// Make and use one on the same thread: the kernel kills it when the thread that made it ends.
class Process {
 public:
  enum class Event : uint8_t { kFrame, kDied, kTimedOut, kOutOfMemory };

  // Throws HarnessError if there is no way to start a process. A missing program just dies.
  Process(const Command& command, Limits limits);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // Queues a frame, which Await writes as the process takes it.
  void Send(const Frame& frame) { frame.AppendTo(outgoing_); }
  // Waits for the next frame, not counting time that the process spent suspended or waiting for a
  // core. After any other event the process is dead. Throws InputError on bytes that are not
  // frames.
  Event Await(double seconds);
  // Valid until the next Await.
  const FrameView& frame() const { return frame_; }

  // How it died, as in "died of signal 11 (Segmentation fault)".
  const std::string& death() const { return death_; }
  // The end of stderr since the last ClearLog.
  std::string log() const;
  void ClearLog() { log_.clear(); }
  size_t ResidentBytes() const;

 private:
  // Moves bytes for at most that long. Returns false when standard output has ended.
  bool Pump(int milliseconds);
  // Sends `signal` if it is not 0, gives the process a moment to die, then kills its group.
  void End(int signal);

  Limits limits_;
  pid_t pid_ = -1;
  int input_ = -1;
  int output_ = -1;
  int errors_ = -1;
  int lifeline_ = -1;
  std::string outgoing_;
  size_t sent_ = 0;
  std::string incoming_;
  size_t consumed_ = 0;
  FrameView frame_;
  std::string log_;
  std::string death_;
};

}  // namespace convfuzz
