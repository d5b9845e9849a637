// The one test of whether a value is right.
#pragma once

#include <cmath>

namespace convfuzz {

inline bool IsSameValue(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

// NaN is right where it is expected, and where a sum may overflow both ways.
inline bool IsAdmitted(double expected, double low, double high, double actual) {
  if (std::isnan(actual)) return std::isnan(expected) || (low == -HUGE_VAL && high == HUGE_VAL);
  return actual >= low && actual <= high;
}

}  // namespace convfuzz
