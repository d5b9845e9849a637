// Failures that belong to no finding yet, waiting for triage.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "harness/run/worker_runner.h"
#include "harness/triage/finding.h"

namespace convfuzz {

// Keeps a few failures of each backend and signature, since most of them share a cause. Not
// thread-safe.
class Backlog {
 public:
  struct Item {
    size_t target = 0;
    Failure failure;
  };

  // Returns true if none of its signature was waiting. Call it on the thread that ran the failure.
  bool Push(Item item);

  // The smallest failure of the signature that has been triaged least, leaving out those under
  // way. It stays in the backlog until Finish.
  std::optional<Item> Start();
  void Finish(const Item& item);

  // The smallest failure of a signature whose sketch is not begun, or is of a failure that is gone.
  std::optional<Item> StartSketch();
  // It stands for its signature for as long as that failure waits.
  void KeepSketch(const Item& item, Finding sketch);

  // Drops the waiting failures that `is_settled` accepts.
  void Sweep(const std::function<bool(const Item&)>& is_settled);

  // How many signatures have a failure that waits or is under way.
  size_t size() const;
  // One untriaged finding for each of them.
  std::vector<Finding> AsFindings(std::span<const Target> targets) const;

 private:
  struct Queue {
    std::vector<Failure> failures;
    bool front_is_under_way = false;
    int64_t triaged = 0;
    std::optional<Case> sketched;  // The case of a failure, from the start of its sketch.
    std::optional<Finding> sketch;

    auto FindSketched() const {
      return std::ranges::find_if(failures, [&](auto& each) { return each.spelled == sketched; });
    }
  };

  // One missing check must not crowd out another, so each invalid argument has its own queue.
  struct Key {
    size_t target = 0;
    Signature signature;
    std::string invalid;

    explicit Key(const Item& item);
    auto operator<=>(const Key&) const = default;
  };

  std::map<Key, Queue> queues_;
};

}  // namespace convfuzz
