// Expected beside actual, for a person to read.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "harness/check/checker.h"

namespace convfuzz {

struct ComparedValue {
  Dims index;
  double expected = 0;
  double low = 0;
  double high = 0;
  double actual = 0;

  bool wrong() const { return !IsAdmitted(expected, low, high, actual); }
};

// Every element if there are at most `limit`; otherwise the first `limit` wrong ones.
std::vector<ComparedValue> Compare(const Mismatch& mismatch, size_t limit);

// A table in plain text, each line starting with `indent`.
std::string FormatComparison(const std::vector<ComparedValue>& values, std::string_view indent);

// The verdict, its reason, and whatever else the evidence holds, in lines that start with `indent`.
std::string FormatEvidence(const Evidence& evidence, std::string_view indent);

}  // namespace convfuzz
