// One request and its reply, with the notes that may come between.
#pragma once

#include <fmt/format.h>

#include "harness/process/process.h"
#include "harness/system/error.h"
#include "harness/system/stopwatch.h"
#include "harness/wire/replies.h"

namespace convfuzz {

inline constexpr int kMaxNotes = 100;

// Sends one request that is about no case. Throws HarnessError unless `read` accepts its reply.
template <typename Read>
auto Ask(Process& process, const Frame& request, double seconds, Read read) {
  process.Send(request);
  std::string failure = "sent only notes";
  try {
    for (int notes = 0; notes <= kMaxNotes; ++notes) {
      const Process::Event event = process.Await(seconds);
      if (event != Process::Event::kFrame) {
        failure = event == Process::Event::kDied ? process.death() : "passed its limits";
        break;
      }
      if (!IsNote(process.frame())) return read(process.frame());
    }
  } catch (const InputError& error) {
    failure = fmt::format("broke the protocol: {}", error.what());
  }
  std::string log = process.log();
  log.erase(log.find_last_not_of('\n') + 1);
  throw HarnessError(fmt::format("the worker {}{}{}", failure, log.empty() ? "" : ":\n", log));
}

// Feeds frames to `read` until it has the reply. If there is none, records why and returns false.
template <typename Read>
bool AwaitReply(Process& process, double seconds, Execution& execution, Read read) {
  Process::Event event = Process::Event::kTimedOut;
  try {
    // So many notes each start the limit again. Any more share one.
    Stopwatch latest;
    for (int notes = 0; notes <= kMaxNotes || latest.Seconds() < seconds; ++notes) {
      if (notes <= kMaxNotes) latest = {};
      const Process::Event next = process.Await(seconds);
      if (next != Process::Event::kFrame) {
        event = next;
        break;
      }
      if (read(process.frame())) return true;
    }
  } catch (const InputError& error) {
    execution.status = Status::kHarnessError;
    execution.reason = fmt::format("the worker broke the protocol: {}", error.what());
    return false;
  }
  execution.ending = event == Process::Event::kTimedOut ? Ending::kHung : Ending::kCrashed;
  execution.log = process.log();
  if (event == Process::Event::kOutOfMemory) {
    execution.status = Status::kMemory;
    execution.reason = "passed its memory limit";
  } else if (event == Process::Event::kTimedOut) {
    execution.reason = fmt::format("gave no answer in {:.0f} s", seconds);
  } else if (execution.status != Status::kMemory) {
    execution.reason = process.death();
  }
  return false;
}

}  // namespace convfuzz
