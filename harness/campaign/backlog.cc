#include "harness/campaign/backlog.h"

#include <algorithm>

#include "harness/triage/minimize.h"

namespace convfuzz {
namespace {

constexpr size_t kKeptPerSignature = 8;

auto Smallest(std::vector<Failure>& failures) {
  return std::ranges::min_element(
      failures, {}, [](const Failure& failure) { return Complexity(failure.spelled); });
}

}  // namespace

Backlog::Key::Key(const Item& item) : target(item.target), signature(item.failure.signature) {
  if (item.failure.spelled.IsInvalid())
    invalid = InvalidArgumentsOf(item.failure.spelled).to_string();
}

bool Backlog::Push(Item item) {
  std::vector<Failure>& failures = queues_[Key(item)].failures;
  if (failures.size() == kKeptPerSignature) return false;
  item.failure.history = item.failure.history.Copy();
  failures.push_back(std::move(item.failure));
  return failures.size() == 1;
}

std::optional<Backlog::Item> Backlog::Start() {
  // A refusal is at least loud, and its message already says much. An invalid case harms least.
  const auto rank = [](const auto& entry) {
    return std::tuple(entry.second.triaged, !entry.first.invalid.empty(),
                      entry.first.signature.kind == Verdict::kRefused);
  };
  decltype(queues_)::value_type* best = nullptr;
  for (auto& entry : queues_) {
    const Queue& queue = entry.second;
    if (queue.failures.empty() || queue.front_is_under_way) continue;
    if (best == nullptr || rank(entry) < rank(*best)) best = &entry;
  }
  if (best == nullptr) return std::nullopt;
  auto& [key, queue] = *best;
  std::iter_swap(queue.failures.begin(), Smallest(queue.failures));
  queue.front_is_under_way = true;
  return Item{key.target, queue.failures.front()};
}

void Backlog::Finish(const Item& item) {
  Queue& queue = queues_.at(Key(item));
  queue.front_is_under_way = false;
  queue.failures.erase(queue.failures.begin());
  ++queue.triaged;
}

std::optional<Backlog::Item> Backlog::StartSketch() {
  for (auto& [key, queue] : queues_) {
    if (queue.failures.empty() || queue.FindSketched() != queue.failures.end()) continue;
    const Failure& smallest = *Smallest(queue.failures);
    queue.sketched = smallest.spelled;
    queue.sketch.reset();
    return Item{key.target, smallest};
  }
  return std::nullopt;
}

void Backlog::KeepSketch(const Item& item, Finding sketch) {
  Queue& queue = queues_.at(Key(item));
  if (queue.sketched == item.failure.spelled) queue.sketch = std::move(sketch);
}

void Backlog::Sweep(const std::function<bool(const Item&)>& is_settled) {
  for (auto& [key, queue] : queues_) {
    for (size_t i = queue.failures.size(); i > (queue.front_is_under_way ? 1 : 0); --i) {
      Item item{key.target, std::move(queue.failures[i - 1])};
      if (is_settled(item)) {
        queue.failures.erase(queue.failures.begin() + (i - 1));
      } else {
        queue.failures[i - 1] = std::move(item.failure);
      }
    }
  }
}

size_t Backlog::size() const {
  return std::ranges::count_if(queues_, [](auto& entry) { return !entry.second.failures.empty(); });
}

std::vector<Finding> Backlog::AsFindings(std::span<const Target> targets) const {
  std::vector<Finding> findings;
  for (const auto& [key, queue] : queues_) {
    if (queue.failures.empty()) continue;
    const auto sketched = queue.FindSketched();
    const bool has_sketch = queue.sketch && sketched != queue.failures.end();
    const Failure& shown = has_sketch ? *sketched : queue.failures[0];
    Finding finding =
        has_sketch ? *queue.sketch : Finding::Untriaged(shown, targets[key.target].description);
    for (const Failure& other : queue.failures) {
      if (&other == &shown) continue;
      finding.others.push_back({other.spelled, other.variant.options});
      finding.variants.insert(other.variant.options);
      ++finding.count;
    }
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace convfuzz
