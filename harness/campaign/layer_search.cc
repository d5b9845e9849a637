#include "harness/campaign/layer_search.h"

#include <algorithm>

#include "harness/generate/generator.h"
#include "harness/generate/large.h"

namespace convfuzz {
namespace {

constexpr int kNeighbours = 1;

int64_t SizeOf(Quantity quantity, const Case& c) { return ValuesOf(quantity, c)[0]; }

}  // namespace

std::optional<Case> LayerSearch::Neighbour(Random& random) {
  using enum Quantity;
  if (!anchor_) return std::nullopt;
  if (!switched_at_) {
    if (tries_left_-- <= 0) return std::nullopt;
    quantity_ = random.Pick({kBatch, kGroupIn, kGroupOut, kGroups, kInputSize, kKernelSize});
  }
  const int64_t own = SizeOf(quantity_, *anchor_);
  if (switched_at_ && std::abs(*switched_at_ - own) <= 1) return std::nullopt;
  const int64_t next = switched_at_
                           ? (own + *switched_at_) / 2
                           : random.Pick({own / 4, own / 2, own - 1, own + 1, 2 * own, 4 * own});
  std::optional<Case> c = Resized(*anchor_, quantity_, [next](int64_t) { return next; });
  return c && SizeOf(quantity_, *c) == next && WorkOf(*c) <= kLargestLayerWork ? c : std::nullopt;
}

std::optional<Candidate> LayerSearch::Next(Random& random,
                                           const std::function<bool(const TraitSet&)>& admits,
                                           const std::function<std::optional<Candidate>()>& draw) {
  std::optional<Candidate> next;
  if (std::optional<Case> neighbour = Neighbour(random)) next = WithTraits(*std::move(neighbour));
  if (!next || !admits(next->traits)) {
    anchor_.reset();
    switched_at_.reset();
    next = draw();
  }
  if (next) latest_ = next->spelled;
  return next;
}

void LayerSearch::Learn(const std::string& path) {
  if (path.empty()) {
    anchor_.reset();
  } else if (!anchor_) {
    anchor_ = latest_;
    anchor_path_ = path;
    tries_left_ = kNeighbours;
  } else if (path != anchor_path_) {
    switched_at_ = SizeOf(quantity_, latest_);
  } else if (switched_at_) {
    anchor_ = latest_;
  }
}

}  // namespace convfuzz
