// A case's data and its right answers, worked out once for all the backends that run it.
#pragma once

#include <deque>
#include <memory>

#include "oracles/expect.h"

namespace convfuzz {

class Solution {
 public:
  Solution(Problem problem, Reference reference)
      : problem_(std::move(problem)), reference_(reference) {}

  const Problem& problem() const { return problem_; }
  // As Predict. The reference runs again only for other numerics, or for a framework's own scales.
  std::shared_ptr<const Prediction> For(Numerics numerics,
                                        const std::optional<ChosenQuantization>& chosen);

 private:
  Problem problem_;
  Reference reference_;
  std::vector<std::pair<Numerics, std::shared_ptr<const Prediction>>> predictions_;
};

// The latest solutions, within a bound on their memory. Not thread-safe.
class RecentSolutions {
 public:
  explicit RecentSolutions(Reference reference) : reference_(reference) {}

  std::shared_ptr<Solution> Of(const Case& c);

 private:
  struct Entry {
    Case spelled;  // With the note and `found_on` that the problem's lacks.
    std::shared_ptr<Solution> solution;
    int64_t elements;
  };

  Reference reference_;
  std::deque<Entry> entries_;
  int64_t elements_ = 0;
};

}  // namespace convfuzz
