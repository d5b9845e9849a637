#include "harness/run/budget.h"

namespace convfuzz {
namespace {

constexpr size_t kMeasurements = 31;
constexpr double kCasesPerStart = 40;
constexpr double kCasesPerFirstCase = 4;

// The lower of two, since load and warm-up only ever add.
double Median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

void CostMeter::Add(std::vector<double>& latest, double seconds) {
  const std::lock_guard lock(mutex_);
  if (latest.size() == kMeasurements) latest.erase(latest.begin());
  latest.push_back(seconds);
}

Budget CostMeter::budget() const {
  const std::lock_guard lock(mutex_);
  const double start = Median(starts_);
  if (!cases_.empty()) return {Median(cases_), start};
  return {first_cases_.empty() ? start / kCasesPerStart : Median(first_cases_) / kCasesPerFirstCase,
          start};
}

}  // namespace convfuzz
