#include "harness/case/case.h"

#include "harness/tensor/admitted.h"
#include "harness/tensor/random.h"

namespace convfuzz {

double ValueOf(Special special) {
  return special == Special::kNan ? NAN : special == Special::kInfinity ? HUGE_VAL : -HUGE_VAL;
}

std::vector<const std::vector<double>*> ExplicitTensors::Lists() const {
  std::vector lists = {&weight, &bias};
  for (const auto* several : {&inputs, &output_gradients}) {
    for (const std::vector<double>& list : *several) lists.push_back(&list);
  }
  for (const auto& step : operands) {
    for (const std::vector<double>& list : step) lists.push_back(&list);
  }
  return lists;
}

int64_t ExplicitTensors::Count() const {
  int64_t count = 0;
  for (const std::vector<double>* list : Lists()) count += std::ssize(*list);
  return count;
}

bool ExplicitTensors::operator==(const ExplicitTensors& other) const {
  if (from_model != other.from_model) return false;
  if (empty() || other.empty()) return empty() == other.empty();
  return inputs.size() == other.inputs.size() &&
         std::ranges::equal(Lists(), other.Lists(), [](auto* a, auto* b) {
           return std::ranges::equal(*a, *b, IsSameValue);
         });
}

bool Case::HasSpecial(Special special) const {
  if (tensors.inputs.empty() && std::ranges::count(data.special, special) > 0) return true;
  const auto is_it = [value = ValueOf(special)](double own) { return IsSameValue(own, value); };
  return !tensors.empty() && std::ranges::any_of(tensors.Lists(), [&](auto* list) {
    return std::ranges::any_of(*list, is_it);
  });
}

DType Case::WeightType() const {
  return weight_dtype.value_or(IsQuantized(dtype) ? DType::kQint8 : dtype);
}

DType Case::OutputType() const {
  return output_dtype.value_or(dtype == DType::kQint8Dynamic ? DType::kF32 : dtype);
}

DType Case::BiasType() const {
  if (IsCoded(dtype)) return DType::kInt32;
  return dtype == DType::kQint8Dynamic ? DType::kF32 : dtype;
}

ZeroPoints ResolveZeroPoints(const Case& c) {
  if (!IsCoded(c.WeightType())) return {};
  const QuantizationSpec& given = c.quantization;
  Random random(c.seed);
  const auto from_seed = [&](DType type) {
    const auto offset = static_cast<int32_t>(random.Between(-32, 32));
    const bool is_byte = Facts(type).bytes == 1;
    return MiddleCode(type) + (c.seed != 0 && is_byte ? offset : 0);
  };
  ZeroPoints points;
  points.input = given.input_zero_point.value_or(from_seed(c.dtype));
  points.output = given.output_zero_point.value_or(from_seed(c.OutputType()));
  points.weight = given.weight_zero_point.value_or(MiddleCode(c.WeightType()));
  points.per_channel =
      given.per_channel.value_or(given.weight_scale.empty() ? c.seed != 0 && random.Chance(0.5)
                                                            : given.weight_scale.size() > 1);
  return points;
}

void PinZeroPoints(Case& c) {
  if (!IsCoded(c.WeightType())) return;
  const ZeroPoints points = ResolveZeroPoints(c);
  c.quantization.per_channel = points.per_channel;
  if (IsCoded(c.dtype)) c.quantization.input_zero_point = points.input;
  if (IsCoded(c.OutputType())) c.quantization.output_zero_point = points.output;
}

Case WithoutModel(Case c) {
  if (!c.tensors.from_model) return c;
  PinZeroPoints(c);
  c.tensors = {};
  const QuantizationSpec& own = c.quantization;
  // A real output's zero point often lies at an end of its range, where it would hide half the
  // sums.
  c.quantization = {own.per_channel, own.input_zero_point, own.weight_zero_point};
  c.data = {.dense = IsCoded(c.OutputType())};
  return c;
}

}  // namespace convfuzz
