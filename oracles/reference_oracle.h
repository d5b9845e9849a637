// The oracle that the programs use: fill, run, judge against the reference, check the relations.
#pragma once

#include "harness/worker/oracle.h"

namespace convfuzz {

class ReferenceOracle : public Oracle {
 public:
  std::vector<Outcome> Check(std::span<const Case> cases, const Variant& variant, Runner& runner,
                             bool list_alternatives) const override;
  Evidence Examine(const Case& c, const Variant& variant, Runner& runner) const override;
  Problem Fill(const Case& c) const override;
  std::unique_ptr<Oracle> Remembering() const override;

 private:
  std::shared_ptr<class RecentSolutions> recent_;
};

}  // namespace convfuzz
