#include "oracles/deviation.h"

#include <algorithm>
#include <cmath>

namespace convfuzz {

Deviation Deviation::Of(const ExpectedTensor& expected, const std::vector<double>& actual,
                        double step) {
  Deviation deviation{.outputs = std::ssize(actual), .in_steps = step > 0};
  for (size_t i = 0; i < actual.size(); ++i) {
    const bool inside = expected.Admits(i, actual[i]);
    deviation.outside += inside ? 0 : 1;
    const double error = actual[i] - expected.values[i];
    if (error == 0 || !std::isfinite(error)) continue;
    const double size = std::abs(error) / (step > 0 ? step : 1);
    deviation.largest = std::max(deviation.largest, size);
    deviation.squares += size * size;
    const double bound = (error > 0 ? expected.High(i) : expected.Low(i)) - expected.values[i];
    if (inside) deviation.of_bound = std::max(deviation.of_bound, error / bound);
  }
  return deviation;
}

Deviation& Deviation::operator+=(const Deviation& other) {
  outputs += other.outputs;
  outside += other.outside;
  in_steps |= other.in_steps;
  largest = std::max(largest, other.largest);
  squares += other.squares;
  of_bound = std::max(of_bound, other.of_bound);
  return *this;
}

double Deviation::RootMeanSquare() const { return outputs > 0 ? std::sqrt(squares / outputs) : 0; }

}  // namespace convfuzz
