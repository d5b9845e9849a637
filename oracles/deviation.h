// How far a result lies from the reference, right or wrong: what a model's layers are listed with.
#pragma once

#include <vector>

#include "harness/case/problem.h"

namespace convfuzz {

struct Deviation {
  int64_t outputs = 0;
  int64_t outside = 0;  // Of the bounds, before any allowance for narrow arithmetic.
  bool in_steps = false;
  double largest = 0;
  double squares = 0;
  double of_bound = 0;  // The largest share of its bound that an error inside it takes.

  // `step` is what one code is in `actual`, or 0 if it holds none.
  static Deviation Of(const ExpectedTensor& expected, const std::vector<double>& actual,
                      double step);
  Deviation& operator+=(const Deviation& other);
  double RootMeanSquare() const;

  static constexpr auto Schema() {
    using enum Presence;
    return std::tuple(Key("outputs", &Deviation::outputs, kRequired),
                      Key("outside", &Deviation::outside, kAlways),
                      Key("in_steps", &Deviation::in_steps, kAlways),
                      Key("largest", &Deviation::largest, kAlways),
                      Key("squares", &Deviation::squares, kAlways),
                      Key("of_bound", &Deviation::of_bound, kAlways));
  }
};

}  // namespace convfuzz
