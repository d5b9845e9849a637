#include "oracles/specials.h"

#include <algorithm>
#include <functional>

namespace convfuzz {
namespace {

// What an element, or a sum, holds besides a finite number.
enum Holds : uint8_t {
  kNan = 1,
  kPlusInfinity = 2,
  kMinusInfinity = 4,
  kMaybeNan = 8,
  kAnything = 16,
};

uint8_t Classify(const Enclosure& tensor, size_t i) {
  const double low = tensor.Low(i);
  const double high = tensor.High(i);
  if (std::isnan(low)) return kNan;
  const uint8_t maybe = std::isnan(tensor.value[i]) ? kMaybeNan : 0;
  if (std::isfinite(low) && std::isfinite(high)) return maybe;
  if (low != high) return kAnything;
  return maybe | (low > 0 ? kPlusInfinity : kMinusInfinity);
}

// What the product of an element that holds `special` and element `i` of `other` holds.
uint8_t ProductHolds(Holds special, const Enclosure& other, size_t i) {
  const bool positive = other.Low(i) > 0;
  if (special >= kMaybeNan) return special;
  if (positive || other.High(i) < 0)
    return special == kNan || positive ? special : special ^ (kPlusInfinity | kMinusInfinity);
  const bool is_zero = other.Low(i) == 0 && other.High(i) == 0;
  return special == kNan || is_zero || std::isnan(other.Low(i)) ? kMaybeNan : kAnything;
}

std::vector<double> Indicator(const Enclosure& tensor, const std::function<bool(size_t)>& holds) {
  std::vector<double> ones(tensor.value.size());
  for (size_t i = 0; i < ones.size(); ++i) ones[i] = holds(i) ? 1 : 0;
  return ones;
}

bool Any(const std::vector<double>& indicator) { return std::ranges::count(indicator, 1) > 0; }

class Spreader {
 public:
  Spreader(const Geometry& conv, Reference reference)
      : conv_(conv), reference_(reference), sums_(Elements(conv.OutputShape())) {}

  // Counts, by convolving indicators, the products of each kind in each sum.
  void Meet(const Enclosure& operand, const Enclosure& other, bool is_input) {
    constexpr std::array kAll = {kNan, kPlusInfinity, kMinusInfinity, kMaybeNan, kAnything};
    for (const Holds special : kAll) {
      const auto own =
          Indicator(operand, [&](size_t i) { return (Classify(operand, i) & special) != 0; });
      for (const Holds product : Any(own) ? kAll : std::span<const Holds>()) {
        const auto giving =
            Indicator(other, [&](size_t i) { return ProductHolds(special, other, i) == product; });
        if (!Any(giving)) continue;
        const std::vector<double> counts =
            is_input ? reference_(conv_, own, giving) : reference_(conv_, giving, own);
        for (size_t i = 0; i < counts.size(); ++i) sums_[i] |= counts[i] > 0 ? product : 0;
      }
    }
  }

  // A kernel may multiply the zeros of its padding, or those between strides, by any weight.
  void MeetPadding(const Enclosure& input, const Enclosure& weight) {
    const auto special = Indicator(weight, [&](size_t i) { return Classify(weight, i) != 0; });
    if (!Any(special)) return;
    std::vector<double> in_filter(conv_.out_channels);
    for (int64_t i = 0; i < std::ssize(special); ++i)
      in_filter[conv_.ChannelOfWeight(i)] += special[i];
    const std::vector<double> inside =
        reference_(conv_, std::vector(input.value.size(), 1.0), special);
    for (size_t i = 0; i < inside.size(); ++i)
      sums_[i] |= inside[i] < in_filter[ChannelOf(i)] ? kMaybeNan : 0;
  }

  void Add(const Enclosure& bias) {
    for (size_t i = 0; i < sums_.size(); ++i) sums_[i] |= Classify(bias, ChannelOf(i));
  }

  // `special` marks elements of the input.
  void SpoilImages(const std::vector<double>& special) {
    for (int64_t image = 0; image < conv_.batch; ++image) {
      const int64_t size = std::ssize(special) / conv_.batch;
      const auto own = std::span(special).subspan(image * size, size);
      spoiled_.insert(spoiled_.end(), sums_.size() / conv_.batch, std::ranges::count(own, 1) > 0);
    }
  }
  void SpoilAll() { spoiled_.assign(sums_.size(), true); }

  void Apply(Enclosure& output) const {
    output.Unfold();
    for (size_t i = 0; i < sums_.size(); ++i) {
      const bool spoiled = !spoiled_.empty() && spoiled_[i];
      const int sum = spoiled ? int{kAnything} : sums_[i];
      const int infinities = sum & (kPlusInfinity | kMinusInfinity);
      if ((sum & kNan) != 0 || infinities == (kPlusInfinity | kMinusInfinity)) {
        output.value[i] = output.low[i] = output.high[i] = NAN;
      } else if ((sum & kAnything) != 0) {
        output.low[i] = -HUGE_VAL;
        output.high[i] = HUGE_VAL;
      } else if (infinities != 0) {
        output.value[i] = output.low[i] = output.high[i] =
            infinities == kPlusInfinity ? HUGE_VAL : -HUGE_VAL;
      }
      if ((sum & (kMaybeNan | kAnything)) != 0) output.value[i] = NAN;
    }
  }

 private:
  size_t ChannelOf(size_t i) const { return i / conv_.Volume(&Axis::output) % conv_.out_channels; }

  const Geometry& conv_;
  Reference reference_;
  std::vector<uint8_t> sums_;
  std::vector<bool> spoiled_;
};

}  // namespace

bool HasSpecials(const Enclosure& tensor) {
  bool has = false;
  for (const std::vector<double>* values : {&tensor.value, &tensor.low, &tensor.high}) {
    for (const double value : *values) has |= !std::isfinite(value);
  }
  return has;
}

Enclosure FinitePart(Enclosure tensor) {
  for (size_t i = 0; i < tensor.value.size(); ++i) {
    const uint8_t holds = Classify(tensor, i);
    if (holds == kMaybeNan) {
      tensor.value[i] = (tensor.low[i] + tensor.high[i]) / 2;
    } else if (holds != 0) {
      tensor.value[i] = 0;
      if (!tensor.IsPoint()) tensor.low[i] = tensor.high[i] = 0;
    } else if (std::isinf(tensor.value[i])) {
      tensor.value[i] = tensor.low[i];
    }
  }
  tensor.Fold();
  return tensor;
}

void AddSpecials(const Geometry& conv, const Enclosure& input, const Enclosure& weight,
                 const Enclosure* bias, const Arithmetic& arithmetic, Enclosure& output) {
  Spreader spreader(conv, arithmetic.reference);
  spreader.Meet(input, weight, /*is_input=*/true);
  spreader.Meet(weight, input, /*is_input=*/false);
  spreader.MeetPadding(input, weight);
  if (bias != nullptr) spreader.Add(*bias);
  if (arithmetic.numerics.spreads_special) {
    const auto images = Indicator(input, [&](size_t i) { return Classify(input, i) != 0; });
    HasSpecials(weight) ? spreader.SpoilAll() : spreader.SpoilImages(images);
  }
  spreader.Apply(output);
}

}  // namespace convfuzz
