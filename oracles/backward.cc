#include "oracles/backward.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace convfuzz {
namespace {

Geometry Reversed(Geometry conv) {
  conv.transposed = !conv.transposed;
  std::swap(conv.in_channels, conv.out_channels);
  for (Axis& axis : conv.axes) std::swap(axis.input, axis.output);
  return conv;
}

// Takes `tensor` as [a, b, c, rest], and gives it as [c, b, a, rest].
Enclosure Swapped(const Enclosure& tensor, int64_t a, int64_t b, int64_t c) {
  Enclosure swapped{{}, tensor.value, tensor.low, tensor.high};
  const int64_t rest = tensor.value.empty() ? 0 : std::ssize(tensor.value) / (a * b * c);
  for (const auto values : {&Enclosure::value, &Enclosure::low, &Enclosure::high}) {
    for (int64_t row = 0; row * rest < std::ssize(tensor.*values); ++row) {
      const int64_t to = (row % c * b + row / c % b) * a + row / c / b;
      std::copy_n((tensor.*values).begin() + row * rest, rest,
                  (swapped.*values).begin() + to * rest);
    }
  }
  return swapped;
}

// A bound is as wide on both sides of the value, so it is tightest from the interval's middle.
Enclosure ConvolveTightly(const Geometry& conv, const Enclosure& input, const Enclosure& weight,
                          const Arithmetic& arithmetic) {
  Enclosure output = Convolve(conv, input, weight, nullptr, arithmetic, false);
  if (input.IsPoint() && weight.IsPoint()) return output;
  const auto centred = [](Enclosure tensor) {
    for (size_t i = 0; i < tensor.low.size(); ++i) {
      const double middle = (tensor.low[i] + tensor.high[i]) / 2;
      if (std::isfinite(middle) && std::isfinite(tensor.value[i])) tensor.value[i] = middle;
    }
    return tensor;
  };
  Enclosure tight = Convolve(conv, centred(input), centred(weight), nullptr, arithmetic, false);
  tight.Unfold();
  tight.value = std::move(output.value);
  return tight;
}

// The least and the most that the slope is anywhere from `low` to `high`.
std::pair<double, double> SlopesBetween(const Curve& curve, double low, double high) {
  std::pair slopes{HUGE_VAL, -HUGE_VAL};
  const auto include = [&](double x) {
    slopes = {std::min(slopes.first, curve.slope(x)), std::max(slopes.second, curve.slope(x))};
  };
  include(low);
  include(high);
  for (const double turn : curve.turns) {
    if (turn < low || turn > high) continue;
    include(std::nextafter(turn, -HUGE_VAL));
    include(std::nextafter(turn, HUGE_VAL));
  }
  return slopes;
}

}  // namespace

Enclosure InputGradient(const Geometry& conv, const Enclosure& gradient, const Enclosure& weight,
                        const Arithmetic& arithmetic) {
  return ConvolveTightly(Reversed(conv), gradient, weight, arithmetic);
}

// Each tap sums over the batch and the windows. So the batch takes the place of the channels, the
// windows that of the kernel, and the stride and the dilation change places.
Enclosure WeightGradient(const Geometry& conv, const Enclosure& gradient, const Enclosure& input,
                         const Arithmetic& arithmetic) {
  if (conv.batch == 0)
    return {conv.WeightShape(), std::vector<double>(Elements(conv.WeightShape()))};
  const Geometry forward = conv.transposed ? Reversed(conv) : conv;
  const Enclosure& field = conv.transposed ? gradient : input;
  const Enclosure& windows = conv.transposed ? input : gradient;
  Geometry sums{false,       forward.group_in(), conv.groups * conv.batch, forward.out_channels,
                conv.groups, forward.axes};
  for (Axis& axis : sums.axes) {
    std::swap(axis.kernel, axis.output);
    std::swap(axis.stride, axis.dilation);
  }
  Enclosure result =
      Swapped(ConvolveTightly(sums, Swapped(field, conv.batch, conv.groups, forward.group_in()),
                              Swapped(windows, conv.batch, 1, forward.out_channels), arithmetic),
              forward.group_in(), 1, forward.out_channels);
  result.shape = conv.WeightShape();
  return result;
}

// It is the weight's gradient of a pointwise convolution on an input of ones.
Enclosure BiasGradient(const Geometry& conv, const Enclosure& gradient,
                       const Arithmetic& arithmetic) {
  const int64_t positions = conv.Volume(&Axis::output);
  const Geometry pointwise{
      false, conv.batch, 1, conv.out_channels, 1, {{.input = positions, .output = positions}}};
  Enclosure result = WeightGradient(pointwise, gradient,
                                    {{}, std::vector(conv.batch * positions, 1.0)}, arithmetic);
  result.shape = {conv.out_channels};
  return result;
}

void ThroughCurve(Enclosure& gradient, const Curve& curve, const Enclosure& input,
                  const Arithmetic& arithmetic) {
  const double error = curve.slope_error * UnitRoundoff(arithmetic.storage, arithmetic.numerics);
  gradient.Unfold();
  for (size_t i = 0; i < gradient.value.size(); ++i) {
    // No library says what the slope at a NaN is.
    const bool at_nan = std::isnan(input.value[i]) || !std::isfinite(input.High(i) - input.Low(i));
    const bool anywhere = std::isnan(input.value[i]) || std::isnan(input.Low(i));
    auto [least, most] = anywhere ? SlopesBetween(curve, -HUGE_VAL, HUGE_VAL)
                                  : SlopesBetween(curve, input.Low(i), input.High(i));
    least -= error;
    most += error;
    double& low = gradient.low[i];
    double& high = gradient.high[i];
    if (std::isfinite(low) && std::isfinite(high)) {
      std::tie(low, high) = std::minmax({low * least, low * most, high * least, high * most});
    } else if (least <= 0) {
      // It may be masked rather than multiplied.
      low = -HUGE_VAL;
      high = HUGE_VAL;
    }
    gradient.value[i] *= anywhere || (at_nan && error > 0) ? NAN : curve.slope(input.value[i]);
  }
  gradient.Fold();
}

void ThroughPad(Enclosure& gradient, const node::Pad& pad, const Arithmetic& arithmetic) {
  const bool is_point = gradient.IsPoint();
  const std::vector<double> terms = gradient.value;
  gradient.Unfold();
  gradient.magnitude.resize(gradient.value.size());
  for (size_t i = 0; i < terms.size(); ++i) gradient.magnitude[i] = gradient.FiniteMagnitude(i);
  std::vector<double> counts(terms.size(), 1);
  for (size_t axis = 0; axis < pad.padding.size(); ++axis) {
    const auto [begin, end] = pad.padding[axis];
    const int64_t padded = gradient.shape[2 + axis];
    const int64_t size = gradient.shape[2 + axis] -= begin + end;
    const int64_t inner =
        Elements({gradient.shape.begin() + 3 + static_cast<ptrdiff_t>(axis), gradient.shape.end()});
    for (std::vector<double>* values :
         {&gradient.value, &gradient.low, &gradient.high, &gradient.magnitude, &counts}) {
      std::vector<double> sums(Elements(gradient.shape));
      for (int64_t i = 0; i < std::ssize(*values); ++i) {
        const int64_t source = pad.Source(i / inner % padded - begin, size);
        if (source >= 0)
          sums[(i / inner / padded * size + source) * inner + i % inner] += (*values)[i];
      }
      *values = std::move(sums);
    }
  }
  if (!is_point || !SumsExactly(terms, Largest(gradient.magnitude), arithmetic.storage)) {
    // Each partial sum is stored in the gradient itself, and may be flushed to zero.
    const double unit = UnitRoundoff(arithmetic.storage, arithmetic.numerics);
    const double smallest = std::ldexp(1, Facts(arithmetic.storage).min_exponent);
    gradient.Widen([&](size_t i) {
      return std::expm1((counts[i] - 1) * std::log1p(unit)) * gradient.magnitude[i] +
             (counts[i] - 1) * smallest;
    });
  }
  for (size_t i = 0; i < counts.size(); ++i) {
    // Opposite infinities that only may be there.
    if (std::isnan(gradient.low[i]) == std::isnan(gradient.high[i])) continue;
    gradient.low[i] = -HUGE_VAL;
    gradient.high[i] = HUGE_VAL;
  }
  gradient.Fold();
}

Curve ClampCurve(double min, double max) {
  return {.slope = [=](double x) { return x > min && (x < max || max == HUGE_VAL) ? 1.0 : 0.0; },
          .turns = max == HUGE_VAL ? std::vector{min} : std::vector{min, max}};
}

}  // namespace convfuzz
