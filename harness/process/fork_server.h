// Starts a framework's workers as copies of one process that has imported it and run no case.
// Importing takes seconds, and each finding needs a dozen new workers.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "harness/process/process.h"

namespace convfuzz {

// Thread-safe, but make it on a thread that outlives it. The other half is `convfuzz/fork.py`.
class ForkServer {
 public:
  ForkServer(const Command& command, Limits limits);

  // A child of this process that leads its own group, with these pipes as its standard streams and
  // its lifeline. Nothing if the server cannot make one; it is then not asked again.
  std::optional<pid_t> Fork(const std::array<int, 4>& pipes);
  // Has the server load, once, what the variant's first case would load in each copy.
  void WarmUp(const std::string& variant);

 private:
  std::mutex mutex_;
  std::unique_ptr<Process> server_;
  std::set<std::string> warm_;
};

}  // namespace convfuzz
