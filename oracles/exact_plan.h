// Sizes exact data. Every value is a small non-zero integer, its level, times a power of two, and
// levels are kept so small that no partial sum in any order rounds or saturates. Stored cases
// depend on every number here: see the golden vectors in fill_test.cc.
#pragma once

#include <algorithm>
#include <cstdint>

#include "harness/case/case.h"

namespace convfuzz {

struct ExactPlan {
  // The largest level of each kind of tensor.
  int64_t input = 1;
  int64_t weight = 1;
  int64_t addend = 1;  // The bias, and what a later step adds.
  // Above 1 when even levels of 1 would overflow. Each pass then zeroes all but its share of the
  // taps, and together they touch every one.
  int64_t passes = 1;
  // The same two for the output's gradient. Its sparse passes follow `dense_passes` others, in
  // which every weight meets every element of it.
  int64_t gradient = 1;
  int64_t gradient_passes = 1;
  int64_t dense_passes = 0;
  // The real value of an output of level 1 that keeps most outputs inside the case's clamps; 0 if
  // it has none.
  double unit_for_clamps = 0;

  int64_t AllPasses() const { return std::max(passes, dense_passes + gradient_passes); }
};

ExactPlan PlanExactData(const Case& c);

// The standard deviation of outputs that `data.reach_bounds` asks for, or 0.
double SpreadToReachBounds(const Case& c);

}  // namespace convfuzz
