#include "harness/triage/comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/format/printable.h"

namespace convfuzz {
namespace {

constexpr size_t kShownValues = 16;

// Nine digits tell any two floats apart, and show an int32 code to within its last digit.
std::string Number(double value) { return fmt::format("{:.10g}", value == 0 ? 0 : value); }

}  // namespace

std::vector<ComparedValue> Compare(const Mismatch& mismatch, size_t limit) {
  const ExpectedTensor& expected = mismatch.expected;
  std::vector<ComparedValue> values;
  if (mismatch.actual_shape != expected.shape) return values;
  for (size_t i = 0; i < mismatch.actual.size() && values.size() < limit; ++i) {
    ComparedValue value{
        {}, expected.values[i], expected.Low(i), expected.High(i), mismatch.actual[i]};
    if (mismatch.actual.size() > limit && !value.wrong()) continue;
    value.index = IndexOf(static_cast<int64_t>(i), expected.shape);
    for (size_t dim = 0; dim < mismatch.origin.size(); ++dim)
      value.index[dim] += mismatch.origin[dim];
    values.push_back(std::move(value));
  }
  return values;
}

std::string FormatComparison(const std::vector<ComparedValue>& values, std::string_view indent) {
  if (values.empty()) return "";
  size_t left = std::string_view("index").size();
  size_t right = std::string_view("expected").size();
  for (const ComparedValue& value : values) {
    left = std::max(left, fmt::to_string(value.index).size());
    right = std::max({right, Number(value.expected).size(), Number(value.actual).size()});
  }
  const auto row = [&](std::string_view index, std::string_view expected, std::string_view actual) {
    return fmt::format("{}{:<{}}  {:>{}}  {:>{}}", indent, index, left, expected, right, actual,
                       right);
  };
  std::string table = row("index", "expected", "actual") + '\n';
  for (const ComparedValue& value : values) {
    table += row(fmt::to_string(value.index), Number(value.expected), Number(value.actual));
    if (value.wrong()) table += "  wrong";
    if (value.wrong() && value.low != value.high) {
      table += fmt::format(" (allowed {} to {})", Number(value.low), Number(value.high));
    }
    table += '\n';
  }
  return table;
}

std::string FormatEvidence(const Evidence& evidence, std::string_view indent) {
  std::string text;
  const auto line = [&](std::string_view label, std::string_view value) {
    if (value.empty()) return;
    text += fmt::format("{}{}{}\n", indent, label, Printable(value, std::string(indent) + "  "));
  };
  line("", evidence.outcome.reason);
  if (evidence.mismatch) {
    line("where: ", evidence.mismatch->where);
    line("instead: ", evidence.mismatch->instead);
    text += FormatComparison(Compare(*evidence.mismatch, kShownValues), indent);
  }
  if (!evidence.outcome.log.empty()) line("stderr:", "\n" + evidence.outcome.log);
  return text;
}

}  // namespace convfuzz
