#include "oracles/fill.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <ranges>

#include "harness/tensor/random.h"
#include "oracles/exact_plan.h"

namespace convfuzz {
namespace {

// Each tensor has its own stream, so that changing one part of a case leaves the others' data.
enum Stream : uint64_t {
  kScales = 1,
  kWeight,
  kBias,
  kInputs = 100,
  kOutputGradients = 200,
  kSpecials = 300,
  kSteps = 1000
};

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

// Gives `tensor` another shape, if there is one, and ones for values.
void Reshape(Tensor& tensor, const std::optional<Dims>& shape) {
  if (!shape) return;
  Quantization quantization = std::move(tensor.quantization);
  tensor = Tensor::From(tensor.type, *shape, std::vector(Elements(*shape), 1.0));
  tensor.quantization = std::move(quantization);
}

// Repeats the start of a tensor, so that gigabytes are made as fast as they are copied. The period
// is a prime, which no overflow of an index is a multiple of.
class PeriodicSource : public TensorSource {
 public:
  static constexpr size_t kPeriod = 1'048'573;

  explicit PeriodicSource(const Tensor& tensor)
      : width_(Facts(tensor.type).bytes), start_(kPeriod * width_) {
    tensor.Read(0, start_);
  }

  void Read(int64_t first, std::span<std::byte> bytes) const override {
    for (size_t at = first % kPeriod * width_; !bytes.empty(); at = 0) {
      const size_t count = std::min(bytes.size(), start_.size() - at);
      std::memcpy(bytes.data(), &start_[at], count);
      bytes = bytes.subspan(count);
    }
  }

 private:
  size_t width_;
  std::vector<std::byte> start_;
};

class SeededSource : public TensorSource {
 public:
  using Produce = std::function<void(int64_t first, std::span<double> values)>;

  SeededSource(DType type, Produce produce) : type_(type), produce_(std::move(produce)) {}

  void Read(int64_t first, std::span<std::byte> bytes) const override {
    const size_t width = Facts(type_).bytes;
    std::vector<double> values;
    for (; !bytes.empty();
         bytes = bytes.subspan(values.size() * width), first += std::ssize(values)) {
      values.resize(std::min<size_t>(bytes.size() / width, 1 << 14));
      produce_(first, values);
      Store(type_, values, bytes);
    }
  }

 private:
  DType type_;
  Produce produce_;
};

class Filler : public std::enable_shared_from_this<Filler> {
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

  Problem Fill() const {
    Problem problem{c_, graphs_};
    for (size_t i = 0; i < c_.inputs.size(); ++i) problem.inputs.push_back(Input(i));
    problem.weight = Weight();
    if (c_.bias) problem.bias = Bias();
    for (size_t i = 0; i < c_.then.size(); ++i) {
      StepFiller source(*this, i);
      problem.operands.push_back(
          c_.then[i].Visit([&](const auto& node) { return node.Operands(source); }));
    }
    for (size_t step = 0; step < c_.tensors.operands.size(); ++step) {
      for (size_t i = 0; const std::vector<double>& given : c_.tensors.operands[step]) {
        Tensor& operand = problem.operands[step][i++];
        operand = {operand.type, operand.shape, Tensor::From(operand.type, {}, given).bytes,
                   operand.quantization};
      }
    }
    for (size_t i = 0; i < c_.inputs.size() && !c_.gradients.empty(); ++i)
      problem.output_gradients.push_back(OutputGradient(i));
    Reshape(problem.weight, c_.invalid.weight_shape);
    if (problem.bias) Reshape(*problem.bias, c_.invalid.bias_shape);
    for (Tensor& input : problem.inputs) Reshape(input, c_.invalid.input_shape);
    problem.output_quantization = output_;
    problem.spelled.note.clear();
    problem.spelled.found_on.reset();
    if (!c_.tensors.from_model) return problem;
    // A second copy of them would go to every worker, and into its history.
    problem.spelled.tensors = {.from_model = true};
    problem.spelled.data.special.clear();
    for (const Special special : AllValues<Special>()) {
      if (c_.HasSpecial(special)) problem.spelled.data.special.push_back(special);
    }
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
  double Signed(double value) const { return c_.data.one_sign ? std::abs(value) : value; }
  int64_t Pass() const { return c_.data.sparse_pass.value_or(0) % plan_.AllPasses(); }
  int64_t WeightReach() const { return c_.data.full_range ? 127 : kNarrowWeightReach; }

  // The weight scale that gives real-valued sums of `taps` products a spread of `wanted`.
  double RealWeightScale(int64_t taps, double input_spread, double wanted) const {
    const double code_spread = IsCoded(c_.WeightType()) ? WeightReach() * 0.6 : 0.6;
    const double scale =
        wanted / ((c_.data.one_sign ? taps : std::sqrt(taps)) * input_spread * code_spread);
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
      weight_.scales.push_back(static_cast<float>(
          exact_ ? unit_ / input_.Scale() / WeightStep(channel) : real_weight_scale_ * near_one()));
    }
    if (!IsCoded(output)) return;
    double scale =
        exact_ ? unit_ : 3.5 * spread_ * near_one() / (Facts(output).max - MiddleCode(output));
    if (output == DType::kInt32) scale = input_.Scale() * std::ranges::min(weight_.scales);
    output_ = {{given.output_scale.value_or(scale)}, zero_points_.output};
  }

  // Makes a tensor from `given` values or, if there are none, from `produce(first, values)`.
  template <typename Produce>
  Tensor MakeFrom(DType type, Dims shape, Quantization quantization,
                  const std::vector<double>& given, const Produce& produce) const {
    Tensor tensor{type, std::move(shape), {}, std::move(quantization)};
    if (given.empty() && Elements(tensor.shape) > kLargestHeld) {
      tensor.source = std::make_shared<SeededSource>(
          type, [keep = shared_from_this(), produce](int64_t first, std::span<double> values) {
            produce(first, values);
          });
      if (Elements(tensor.shape) > Footprint::kLargestSentWhole)
        tensor.source = std::make_shared<PeriodicSource>(tensor);
      return tensor;
    }
    std::vector<double> drawn(given.empty() ? Elements(tensor.shape) : 0);
    produce(0, drawn);
    tensor.bytes.resize(tensor.ByteCount());
    Store(type, given.empty() ? drawn : given, tensor.bytes);
    return tensor;
  }

  // The same, where `draw(random, index)` takes one draw for each element.
  template <typename Draw>
  Tensor Make(DType type, Dims shape, Quantization quantization, const std::vector<double>& given,
              Random start, Draw draw) const {
    return MakeFrom(type, std::move(shape), std::move(quantization), given,
                    [=](int64_t first, std::span<double> values) {
                      Random random = start;
                      random.Skip(first);
                      for (double& value : values) value = draw(random, first++);
                    });
  }

  double InputValue(Random& random, DType type) const {
    const DTypeFacts facts = Facts(type);
    if (!exact_ && !IsCoded(type)) return Signed(Real(random));
    if (!exact_)
      return random.Between(c_.data.one_sign ? input_.zero_point : static_cast<int64_t>(facts.min),
                            static_cast<int64_t>(facts.max));
    const double level = Signed(Level(random, plan_.input));
    return IsCoded(type) ? Code(input_.zero_point, level, facts.min, facts.max) : level;
  }

  Tensor Input(size_t index) const {
    const DType type = c_.dtype == DType::kQint8Dynamic ? DType::kF32 : c_.dtype;
    const int64_t count = Elements(c_.inputs[index]);
    std::vector<std::pair<int64_t, double>> specials;
    Random places(c_.seed, kSpecials + index);
    for (const Special special : c_.data.special) {
      const int64_t reach =
          count <= Footprint::kLargestSentWhole ? count : int64_t{PeriodicSource::kPeriod};
      for (int64_t left = count < 16 ? 1 : places.Between(1, 2); left > 0; --left)
        specials.emplace_back(places.Between(0, reach - 1), ValueOf(special));
    }
    return MakeFrom(type, c_.inputs[index], input_, GivenFor(c_.tensors.inputs, index),
                    [=, this](int64_t first, std::span<double> values) {
                      Random random(c_.seed, kInputs + index);
                      random.Skip(first);
                      for (double& value : values) value = InputValue(random, type);
                      for (const auto& [place, value] : specials) {
                        if (place >= first && place - first < std::ssize(values))
                          values[place - first] = value;
                      }
                    });
  }

  Tensor OutputGradient(size_t index) const {
    const Dims shape = graphs_[index].ShapeBefore(c_.then, c_.then.size());
    const int64_t plane = Elements({shape.begin() + 2, shape.end()});
    const int64_t passes = exact_ && Pass() >= plan_.dense_passes ? plan_.gradient_passes : 1;
    const Random start(c_.seed, kOutputGradients + index);
    const bool broadcast = c_.output_gradient_view.value_or(View{}).step == 0;
    return Make(
        c_.dtype, shape, {}, GivenFor(c_.tensors.output_gradients, index), start,
        [=, this, channels = shape[1]](Random& random, int64_t i) {
          if (broadcast) random = start;
          const double value = Signed(exact_ ? Level(random, plan_.gradient) : Real(random));
          const int64_t row = i / plane;
          const int64_t term = row / channels * plane + i % plane;
          return (term + row % channels) % passes == (Pass() - plan_.dense_passes) % passes ? value
                                                                                            : 0;
        });
  }

  static const std::vector<double>& GivenFor(const std::vector<std::vector<double>>& lists,
                                             size_t input) {
    static const std::vector<double> none;
    return lists.empty() ? none : lists[input];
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
    if (!IsCoded(c_.WeightType())) return Signed(Real(random)) * scale;
    return StoreWeight(Signed(c_.data.full_range ? Level(random, 127) : 2 * Level(random, 32)), 0);
  }

  // The level of the exact weight before `index`. It depends on those before it as far back as they
  // are all alike but for their signs.
  double LevelBefore(int64_t index) const {
    std::vector<int64_t> alike;
    while (plan_.weight > 1 && index-- > 0) {
      Random random(c_.seed, kWeight);
      random.Skip(index);
      const int64_t level = Level(random, plan_.weight);
      if (!alike.empty() && std::abs(level) != std::abs(alike[0])) break;
      alike.push_back(level);
    }
    int64_t previous = 0;
    for (const int64_t level : alike | std::views::reverse)
      previous = level == previous ? -level : level;
    return previous;
  }

  void ExactWeights(int64_t first, std::span<double> values) const {
    const Geometry& conv = graphs_[0].conv;
    const int64_t window = conv.Volume(&Axis::kernel);
    const int64_t pass = Pass() % plan_.passes;
    Random random(c_.seed, kWeight);
    random.Skip(first);
    int64_t channel = 0;
    int64_t tap = 0;
    int64_t filter_end = first;
    double previous = LevelBefore(first);
    for (int64_t i = first; double& value : values) {
      if (i == filter_end) {
        filter_end = i - i % window + window;
        channel = conv.ChannelOfWeight(i);
        tap = i / window / (conv.transposed ? conv.group_out() : 1) % conv.group_in() * window +
              i % window;
      }
      ++i;
      double level = Signed(Level(random, plan_.weight));
      // Equal neighbours would hide that a tiny kernel was flipped or transposed.
      if (level == previous && plan_.weight > 1) level = Signed(-level);
      previous = level;
      if (plan_.passes > 1 && (tap++ + channel) % plan_.passes != pass) level = 0;
      value = StoreWeight(level * WeightStep(channel), level * unit_);
    }
  }

  Tensor Weight() const {
    Dims shape = graphs_[0].conv.WeightShape();
    if (exact_) {
      return MakeFrom(
          c_.WeightType(), std::move(shape), weight_, c_.tensors.weight,
          [this](int64_t first, std::span<double> values) { ExactWeights(first, values); });
    }
    return Make(c_.WeightType(), std::move(shape), weight_, c_.tensors.weight,
                Random(c_.seed, kWeight),
                [this](Random& random, int64_t) { return RealWeight(random, real_weight_scale_); });
  }

  Tensor Bias() const {
    Quantization quantization;
    if (c_.quantization.bias_scale) {
      quantization.scales = {*c_.quantization.bias_scale};
    } else if (IsCoded(c_.BiasType())) {
      for (const float scale : weight_.scales) {
        quantization.scales.push_back(input_.Scale() * scale);
      }
    }
    return Make(
        c_.BiasType(), {c_.out_channels}, quantization, c_.tensors.bias, Random(c_.seed, kBias),
        [this](Random& random, int64_t i) {
          const double drawn = exact_ ? Level(random, plan_.addend) : Real(random) * kSpread;
          if (!IsCoded(c_.BiasType())) return exact_ ? drawn * unit_ : drawn;
          // A whole number of products, so that adding it before or after scaling is the same.
          const double product = static_cast<double>(input_.Scale()) * weight_.Scale(i);
          const double products = exact_ ? drawn * WeightStep(i) : std::round(drawn / product);
          const double own = c_.quantization.bias_scale.value_or(0);
          return std::clamp(own > 0 ? std::round(products * product / own) : products, -0x1p30,
                            0x1p30);
        });
  }

  Tensor Addend(const Random& start, Dims shape, const Quantization& quantization) const {
    const DType type = c_.AddendType();
    return Make(type, std::move(shape), IsCoded(type) ? quantization : Quantization{}, {}, start,
                [=, this, zero_point = quantization.zero_point](Random& random, int64_t) {
                  if (!IsCoded(type)) return Shift(random);
                  const double offset = Level(random, exact_ ? plan_.addend : 40);
                  return Code(zero_point, offset, Facts(type).min, Facts(type).max);
                });
  }

  double Shift(Random& random) const {
    return exact_ ? Level(random, plan_.addend) * unit_ : Real(random);
  }

  Tensor LaterWeight(Random& random, const Geometry& conv) const {
    const double scale = RealWeightScale(conv.Taps(), kSpread, kSpread);
    const int64_t period = (conv.Taps() - 1) / node::LaterConv::kLiveTaps + 1;
    // The centre tap of the first input channel is live in the first output channel.
    const int64_t centre = conv.Volume(&Axis::kernel) / 2;
    std::vector<double> values(Elements(conv.WeightShape()));
    for (int64_t i = 0; double& value : values) {
      const bool live = (i % conv.Taps() + i / conv.Taps()) % period == centre % period;
      const double level = exact_ && live ? Level(random, 1) : 0;
      value = exact_ ? StoreWeight(2 * level, level) : RealWeight(random, scale);
      ++i;
    }
    Tensor weight = Tensor::From(c_.WeightType(), conv.WeightShape(), values);
    if (IsCoded(weight.type))
      weight.quantization = {{static_cast<float>(exact_ ? 0.5 : scale)}, zero_points_.weight};
    return weight;
  }

  class StepFiller : public OperandSource {
   public:
    StepFiller(const Filler& filler, size_t step)
        : filler_(filler), step_(step), random_(filler.c_.seed, kSteps + step) {
      // An addend's zero point is offset only where the output's is, so that traits stay true.
      const int32_t middle = MiddleCode(filler.c_.OutputType());
      const auto offset = static_cast<int32_t>(random_.Between(-16, 16));
      addend_ = {{static_cast<float>(filler.output_.Scale() * (exact() ? 1 : 0.5 + Unit()))},
                 middle + (filler.output_.zero_point == middle ? 0 : offset)};
    }

    Tensor ChannelAddend() override { return NextAddend({channels()}); }
    std::vector<Tensor> AddendPerInput() override {
      std::vector<Tensor> addends;
      addends.reserve(filler_.graphs_.size());
      for (const Graph& graph : filler_.graphs_)
        addends.push_back(NextAddend(graph.ShapeBefore(filler_.c_.then, step_)));
      return addends;
    }
    Tensor Weight() override { return filler_.LaterWeight(random_, ConvBefore(step_ + 1)); }

    bool exact() const final { return filler_.exact_; }
    int64_t channels() const override { return ConvBefore(step_).out_channels; }
    int64_t Between(int64_t low, int64_t high) override { return random_.Between(low, high); }
    double Unit() final { return random_.Unit(); }
    double Level(int64_t largest) override { return convfuzz::Level(random_, largest); }
    double Real() override { return convfuzz::Real(random_); }
    double Shift() override { return filler_.Shift(random_); }

   private:
    const Geometry& ConvBefore(size_t step) const {
      return filler_.graphs_[0].ConvBefore(filler_.c_.then, step);
    }
    Tensor NextAddend(const Dims& shape) {
      Tensor addend = filler_.Addend(random_, shape, addend_);
      random_.Skip(Elements(shape));
      return addend;
    }

    const Filler& filler_;
    size_t step_;
    Random random_;
    Quantization addend_;
  };

  const Case c_;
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

Problem Fill(const Case& c) { return std::make_shared<Filler>(c)->Fill(); }

int64_t CountSparsePasses(const Case& c) {
  return c.data.mode == DataMode::kExact && c.tensors.weight.empty() ? PlanExactData(c).AllPasses()
                                                                     : 1;
}

}  // namespace convfuzz
