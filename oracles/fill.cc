#include "oracles/fill.h"

#include <algorithm>
#include <cmath>

#include "harness/case/random.h"
#include "oracles/exact_plan.h"

namespace convfuzz {
namespace {

// Each tensor has its own stream, so that changing one part of a case leaves the others' data.
enum Stream : uint64_t { kScales = 1, kWeight, kBias, kInputs = 100, kSteps = 1000 };

// Weight codes this near the middle of their range are safe on every backend: two of them times 255
// fit in 16 bits.
constexpr int kNarrowWeightReach = 64;

// Uniform over +-[1, largest].
int64_t Level(Random& random, int64_t largest) {
  const int64_t drawn = random.Between(-largest, largest - 1);
  return drawn >= 0 ? drawn + 1 : drawn;
}

// Uniform over +-(2^-8, 1] with 24 significant bits, which is normal in f16 even after scaling.
double Real(Random& random) {
  const double drawn = Level(random, 0xff0000) * 0x1p-24;
  return drawn + std::copysign(0x1p-8, drawn);
}

// The code `offset` away from the zero point, on its other side if this one has no room.
double Code(int32_t zero_point, double offset, double lowest, double highest) {
  const double code = zero_point + offset;
  if (code >= lowest && code <= highest) return code;
  return std::clamp(zero_point - offset, lowest, highest);
}

class Filler {
 public:
  explicit Filler(const Case& c)
      : c_(c),
        graphs_(Resolve(c)),
        exact_(c.data.mode == DataMode::kExact),
        plan_(PlanExactData(c)),
        zero_points_(ResolveZeroPoints(c)),
        spread_(std::clamp(SpreadToReachBounds(c), kSpread, 1024.0)) {
    ChooseScales();
  }

  Problem Fill() && {
    Problem problem{c_};
    for (size_t i = 0; i < c_.inputs.size(); ++i) problem.inputs.push_back(Input(i));
    problem.weight = Weight();
    if (c_.bias) problem.bias = Bias();
    size_t convs = 0;
    for (size_t i = 0; i < c_.then.size(); ++i) problem.operands.push_back(Operands(i, convs));
    problem.output_quantization = output_;
    problem.graphs = std::move(graphs_);
    problem.spelled.note.clear();
    problem.spelled.found_on.reset();
    return problem;
  }

 private:
  // Real-valued outputs have about this standard deviation, which suits ReLU6.
  static constexpr double kSpread = 2;

  // What an exact weight of level 1 is as a code. Always even, since some backends halve codes;
  // different between channels, so that their scales differ while their real values do not.
  int64_t WeightStep(int64_t channel) const {
    const bool own_scale = zero_points_.per_channel && c_.quantization.weight_scale.empty();
    return own_scale ? 2 << ((channel + channel / 3 + c_.seed) % 3) : 2;
  }
  int64_t WeightReach() const { return c_.data.full_range ? 127 : kNarrowWeightReach; }

  // The weight scale that gives real-valued sums of `taps` products a spread of `wanted`.
  double RealWeightScale(int64_t taps, double input_spread, double wanted) const {
    const double code_spread = IsCoded(c_.WeightType()) ? WeightReach() * 0.6 : 0.6;
    const double scale = wanted / (std::sqrt(taps) * input_spread * code_spread);
    return IsCoded(c_.WeightType()) ? scale : std::ldexp(1, std::max(std::ilogb(scale), -6));
  }

  void ChooseScales() {
    const QuantizationSpec& given = c_.quantization;
    const DType output = c_.OutputType();
    Random random(c_.seed, kScales);
    const auto power_of_two = [&] {
      return std::ldexp(1, static_cast<int>(-random.Between(0, 3)));
    };
    const auto near_one = [&] { return 0.6 + 0.8 * random.Unit(); };
    const double input_codes = Facts(c_.dtype).max - Facts(c_.dtype).min;
    if (IsCoded(c_.dtype)) {
      const double drawn = exact_ ? power_of_two() : 4 * near_one() / input_codes;
      input_ = {{given.input_scale.value_or(drawn)}, zero_points_.input};
    }
    unit_ = IsQuantized(c_.dtype) ? power_of_two() : 1;
    if (plan_.unit_for_clamps > 0) unit_ = plan_.unit_for_clamps;
    if (given.output_scale) unit_ = *given.output_scale * (output == DType::kInt32 ? 8 : 1);
    if (!given.weight_scale.empty()) {
      unit_ = 2.0 * input_.Scale() * std::ranges::max(given.weight_scale);
    }
    const double input_spread = IsCoded(c_.dtype) ? input_.Scale() * input_codes * 0.35 : 0.6;
    real_weight_scale_ = RealWeightScale(graphs_[0].conv.Taps(), input_spread, spread_);
    if (!IsCoded(c_.WeightType())) return;

    weight_ = {given.weight_scale, zero_points_.weight};
    const int64_t count = zero_points_.per_channel ? c_.out_channels : 1;
    for (int64_t channel = std::ssize(weight_.scales); channel < count; ++channel) {
      weight_.scales.push_back(exact_ ? unit_ / input_.Scale() / WeightStep(channel)
                                      : real_weight_scale_ * near_one());
    }
    if (!IsCoded(output)) return;
    double scale =
        exact_ ? unit_ : 3.5 * spread_ * near_one() / (Facts(output).max - MiddleCode(output));
    if (output == DType::kInt32) scale = input_.Scale() * std::ranges::min(weight_.scales);
    output_ = {{given.output_scale.value_or(scale)}, zero_points_.output};
  }

  // Makes a tensor from `given` values or, if there are none, from `draw(index)`.
  template <typename Draw>
  static Tensor Make(DType type, Dims shape, Quantization quantization,
                     const std::vector<double>& given, Draw draw) {
    std::vector<double> drawn(given.empty() ? Elements(shape) : 0);
    for (size_t i = 0; i < drawn.size(); ++i) drawn[i] = draw(i);
    Tensor tensor = Tensor::From(type, std::move(shape), given.empty() ? drawn : given);
    tensor.quantization = std::move(quantization);
    return tensor;
  }

  Tensor Input(size_t index) const {
    static const std::vector<double> none;
    Random random(c_.seed, kInputs + index);
    const DType type = c_.dtype == DType::kQint8Dynamic ? DType::kF32 : c_.dtype;
    const DTypeFacts facts = Facts(type);
    return Make(type, c_.inputs[index], input_,
                c_.tensors.inputs.empty() ? none : c_.tensors.inputs[index], [&](size_t) -> double {
                  if (!exact_) {
                    return IsCoded(type) ? random.Between(facts.min, facts.max) : Real(random);
                  }
                  const double level = Level(random, plan_.input);
                  return IsCoded(type) ? Code(input_.zero_point, level, facts.min, facts.max)
                                       : level;
                });
  }

  // A weight's stored value, from its offset in codes or its real value. Code -128 is left out,
  // as most libraries require.
  double StoreWeight(double offset, double real) const {
    const DType type = c_.WeightType();
    if (!IsCoded(type)) return real;
    const int32_t middle = MiddleCode(type);
    const bool narrow = (exact_ || !c_.data.full_range) &&
                        std::abs(zero_points_.weight - middle) <= kNarrowWeightReach;
    const int reach = narrow ? kNarrowWeightReach : 127;
    return Code(zero_points_.weight, offset, middle - reach, middle + reach);
  }

  double RealWeight(Random& random, double scale) const {
    if (!IsCoded(c_.WeightType())) return Real(random) * scale;
    return StoreWeight(c_.data.full_range ? Level(random, 127) : 2 * Level(random, 32), 0);
  }

  Tensor Weight() const {
    const Geometry& conv = graphs_[0].conv;
    const int64_t window = Elements(conv.Each(&Axis::kernel));
    const int64_t pass = c_.data.sparse_pass.value_or(0) % plan_.passes;
    Random random(c_.seed, kWeight);
    int64_t channel = 0;
    int64_t tap = 0;
    int64_t left_in_filter = 0;
    double previous = 0;
    return Make(c_.WeightType(), conv.WeightShape(), weight_, c_.tensors.weight, [&](int64_t i) {
      if (!exact_) return RealWeight(random, real_weight_scale_);
      if (left_in_filter-- == 0) {
        left_in_filter = window - 1;
        channel = conv.ChannelOfWeight(i);
        tap = i / window / (conv.transposed ? conv.group_out() : 1) % conv.group_in() * window;
      }
      double level = Level(random, plan_.weight);
      // Equal neighbours would hide that a tiny kernel was flipped or transposed.
      if (level == previous && plan_.weight > 1) level = -level;
      previous = level;
      if (plan_.passes > 1 && (tap++ + channel) % plan_.passes != pass) level = 0;
      return StoreWeight(level * WeightStep(channel), level * unit_);
    });
  }

  Tensor Bias() const {
    Random random(c_.seed, kBias);
    Quantization quantization;
    if (c_.quantization.bias_scale) {
      quantization.scales = {*c_.quantization.bias_scale};
    } else if (IsCoded(c_.BiasType())) {
      for (const float scale : weight_.scales) {
        quantization.scales.push_back(input_.Scale() * scale);
      }
    }
    return Make(c_.BiasType(), {c_.out_channels}, quantization, c_.tensors.bias, [&](int64_t i) {
      const double drawn = exact_ ? Level(random, plan_.addend) : Real(random) * kSpread;
      if (!IsCoded(c_.BiasType())) return exact_ ? drawn * unit_ : drawn;
      // A whole number of products, so that adding it before or after scaling is the same.
      const double product = static_cast<double>(input_.Scale()) * weight_.Scale(i);
      const double products = exact_ ? drawn * WeightStep(i) : std::round(drawn / product);
      const double own = c_.quantization.bias_scale.value_or(0);
      return std::clamp(own > 0 ? std::round(products * product / own) : products, -0x1p30, 0x1p30);
    });
  }

  Tensor Addend(Random& random, Dims shape, const Quantization& quantization) const {
    const DType type = c_.OutputType() == DType::kInt32 ? DType::kF32 : c_.OutputType();
    return Make(type, std::move(shape), IsCoded(type) ? quantization : Quantization{}, {},
                [&](size_t) {
                  if (!IsCoded(type))
                    return exact_ ? Level(random, plan_.addend) * unit_ : Real(random);
                  const double offset = Level(random, exact_ ? plan_.addend : 40);
                  return Code(quantization.zero_point, offset, Facts(type).min, Facts(type).max);
                });
  }

  std::vector<Tensor> BatchNorm(Random& random, int64_t channels) const {
    std::vector<double> root(channels);  // Of variance + epsilon.
    for (double& value : root) value = exact_ ? random.Between(1, 2) : 0.7 + random.Unit();
    const auto make = [&](auto draw) { return Make(DType::kF32, {channels}, {}, {}, draw); };
    const auto shift = [&](size_t) {
      return exact_ ? Level(random, plan_.addend) * unit_ : Real(random);
    };
    const auto gamma = [&](size_t i) {
      if (exact_) return Level(random, 2) * root[i];
      const double drawn = Real(random);
      return drawn + std::copysign(0.5, drawn);
    };
    return {make(gamma), make(shift), make(shift),
            make([&](size_t i) { return root[i] * root[i] - kBatchNormEpsilon; })};
  }

  Tensor LaterWeight(Random& random, const Geometry& conv) const {
    const double scale = RealWeightScale(conv.Taps(), kSpread, kSpread);
    Quantization quantization;
    if (IsCoded(c_.WeightType())) {
      quantization = {{static_cast<float>(exact_ ? 0.5 : scale)}, zero_points_.weight};
    }
    const int64_t period = (conv.Taps() - 1) / ExactPlan::kLaterLiveTaps + 1;
    return Make(c_.WeightType(), conv.WeightShape(), quantization, {}, [&](int64_t i) {
      if (!exact_) return RealWeight(random, scale);
      // The centre tap of the first input channel is live in the first output channel.
      const int64_t centre = Elements(conv.Each(&Axis::kernel)) / 2;
      const bool live = (i % conv.Taps() + i / conv.Taps()) % period == centre % period;
      const double level = live ? Level(random, 1) : 0;
      return StoreWeight(2 * level, level);
    });
  }

  std::vector<Tensor> Operands(size_t step, size_t& convs) const {
    Random random(c_.seed, kSteps + step);
    const int64_t channels = graphs_[0].ShapeBefore(c_.then, step)[1];
    // An addend's zero point is offset only where the output's is, so that traits stay true.
    const int32_t middle = MiddleCode(c_.OutputType());
    const int32_t offset = static_cast<int32_t>(random.Between(-16, 16));
    const Quantization addend{
        {static_cast<float>(output_.Scale() * (exact_ ? 1 : 0.5 + random.Unit()))},
        middle + (output_.zero_point == middle ? 0 : offset)};
    std::vector<Tensor> operands;
    const StepKind kind = c_.then[step].kind;
    if (kind == StepKind::kChannelAdd) operands.push_back(Addend(random, {channels}, addend));
    if (kind == StepKind::kBatchNorm) operands = BatchNorm(random, channels);
    if (kind == StepKind::kConv)
      operands.push_back(LaterWeight(random, graphs_[0].later_convs[convs++]));
    if (kind == StepKind::kResidualAdd) {
      for (const Graph& graph : graphs_) {
        operands.push_back(Addend(random, graph.ShapeBefore(c_.then, step), addend));
      }
    }
    return operands;
  }

  const Case& c_;
  std::vector<Graph> graphs_;
  bool exact_;
  ExactPlan plan_;
  ZeroPoints zero_points_;
  double spread_;    // Of the real-valued outputs of the first convolution.
  double unit_ = 1;  // The real value of an exact output of level 1.
  double real_weight_scale_ = 1;
  Quantization input_;
  Quantization weight_;
  Quantization output_;
};

}  // namespace

Problem Fill(const Case& c) { return Filler(c).Fill(); }

int64_t CountSparsePasses(const Case& c) {
  return c.data.mode == DataMode::kExact && c.tensors.weight.empty() ? PlanExactData(c).passes : 1;
}

}  // namespace convfuzz
