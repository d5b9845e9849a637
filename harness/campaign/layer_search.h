// Chooses cases of real sizes for one variant, and closes in on the sizes at which its library
// switches from one implementation to another, since each side of a switch is an edge case.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "harness/generate/search.h"
#include "harness/triage/condition.h"

namespace convfuzz {

class LayerSearch {
 public:
  // A neighbour of the last layer that `admits` takes, or else what `draw` gives.
  std::optional<Candidate> Next(Random& random, const std::function<bool(const TraitSet&)>& admits,
                                const std::function<std::optional<Candidate>()>& draw);
  // `path` is where the case that Next last gave ran, and is empty if it was not computed.
  void Learn(const std::string& path);

 private:
  std::optional<Case> Neighbour(Random& random);

  Case latest_;
  // A layer, and a value of one of its sizes at which the path is known or thought to differ.
  std::optional<Case> anchor_;
  std::string anchor_path_;
  Quantity quantity_ = Quantity::kBatch;
  std::optional<int64_t> switched_at_;
  int tries_left_ = 0;
};

}  // namespace convfuzz
