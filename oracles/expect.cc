#include "oracles/expect.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>

#include "harness/system/error.h"
#include "oracles/backward.h"
#include "oracles/chosen_grids.h"
#include "oracles/enclosure.h"
#include "oracles/narrow_int8.h"
#include "oracles/rounding.h"

namespace convfuzz {
namespace {

// Gives each primitive its interval, as a backend with these numerics may compute and store it.
class Walker : Computation {
 public:
  Walker(const Problem& problem, const Numerics& numerics,
         const std::optional<ChosenQuantization>& chosen, Reference reference, bool wraps)
      : wraps_(wraps),
        problem_(problem),
        c_(problem.spelled),
        chosen_(chosen),
        input_check_("input", problem.inputs[0].quantization),
        weight_check_("weights", problem.weight.quantization),
        output_check_("output", problem.output_quantization) {
    arithmetic_ = {numerics, numerics.accumulator, DType::kF32, reference};
    const bool integer_products = chosen ? chosen->input && chosen->weight : IsCoded(c_.dtype);
    if (!integer_products && !numerics.accumulator) arithmetic_.accumulator = DType::kF32;
    for (const DType type : {c_.dtype, c_.WeightType(), c_.OutputType()}) {
      if (!IsCoded(type) && Facts(type).precision < Facts(arithmetic_.storage).precision) {
        arithmetic_.storage = type;
      }
    }
    if (!chosen && IsCoded(c_.OutputType())) {
      output_grid_ = GridOf(c_.OutputType(), problem.output_quantization);
    }
    weight_ =
        Weight(problem.weight, problem.graphs[0].conv, chosen ? chosen->weight : std::nullopt);
    if (chosen) weight_check_.Require(Dequantize(problem.weight, &problem.graphs[0].conv));
    if (problem.bias) {
      bias_ = Bias();
    } else if (chosen) {
      bias_ = FoldedShift(0, c_.out_channels, chosen->input, chosen->weight);
    }
  }

  std::vector<ExpectedTensor> Walk(size_t input) {
    x_ = Input(input);
    step_ = nullptr;
    outputs_.assign(1, {});
    tape_.clear();
    problem_.Compute(input, *this);
    Enclosure& x = x_;
    const std::optional<Grid>& grid = chosen_ ? chosen_->output : output_grid_;
    if (grid) Pin(x, Real(*grid, grid->min), Real(*grid, grid->max));
    if (chosen_) output_check_.Require(x);
    if (chosen_ && grid) PinLost(x, *grid);
    outputs_[0] = Output(std::move(x), grid);
    elements_ += pinned_.size();
    open_ += std::ranges::count(pinned_, false);
    if (!c_.gradients.empty()) WalkBack(input);
    return std::move(outputs_);
  }

  bool blind() const { return elements_ > 0 && open_ == 0; }

  // Call it after every input's walk.
  std::string Fault() const {
    if (!chosen_) return "";
    std::vector<std::string> faults = {input_check_.FaultOf(chosen_->input),
                                       weight_check_.FaultOf(chosen_->weight),
                                       output_check_.FaultOf(chosen_->output)};
    for (const auto& step : chosen_->steps) {
      faults.push_back(output_check_.CoarsenessOf(step.input));
      faults.push_back(output_check_.CoarsenessOf(step.operand));
    }
    std::erase(faults, "");
    return faults.empty() ? "" : faults[0];
  }

 private:
  void Begin(size_t step) override {
    step_ = &c_.then[step];
    grids_ = chosen_ && step < chosen_->steps.size() ? chosen_->steps[step]
                                                     : ChosenQuantization::AtStep{};
    if (chosen_) output_check_.Observe(x_);
    if (const auto bounds = step_->Bounds(); chosen_ && bounds) {
      const auto [min, max] = *bounds;
      output_check_.MayLift(std::max<double>(min, -max));
    }
    if (step_->kind().emits) stored_ = Output(x_, grids_.input);
    EnterStep(x_, *step_, grids_.input);
  }

  // Keeps what turns the gradient of a primitive's output into that of its input.
  template <typename Make>
  void Record(Make make) {
    if (!c_.gradients.empty()) tape_.emplace_back(make());
  }

  void RecordCurve(const Curve& curve) {
    Record([&] {
      // A backend takes the slope at the value as it has it, or as it has stored it.
      Enclosure input = x_;
      MayRound(input, [&](Enclosure& copy) { Store(copy, std::nullopt); });
      return [=, this](Enclosure& gradient) { ThroughCurve(gradient, curve, input, arithmetic_); };
    });
  }

  void WalkBack(size_t input) {
    Enclosure gradient = Dequantize(problem_.output_gradients[input]);
    for (const auto& step_back : tape_ | std::views::reverse) {
      step_back(gradient);
      MayRound(gradient, [&](Enclosure& copy) { Store(copy, std::nullopt); });
    }
    gradients_[0] = std::move(gradient);
    for (const Gradient which : AllValues<Gradient>()) {
      if (c_.Wants(which))
        outputs_.push_back(Output(std::move(gradients_[static_cast<size_t>(which)]), std::nullopt));
    }
  }

  void Pad(const node::Pad& pad) override {
    if (c_.Wants(Gradient::kInput))
      Record([&] { return [&](Enclosure& gradient) { ThroughPad(gradient, pad, arithmetic_); }; });
    PadWith(x_, pad);
  }

  void Convolve(const Geometry& conv, const Tensor& tensor, const Tensor* /*bias*/) override {
    if (step_ == nullptr) {
      Record([&] {
        return [&, input = x_](Enclosure& gradient) {
          if (c_.Wants(Gradient::kWeight))
            gradients_[1] = WeightGradient(conv, gradient, input, arithmetic_);
          if (c_.Wants(Gradient::kBias)) gradients_[2] = BiasGradient(conv, gradient, arithmetic_);
          if (c_.Wants(Gradient::kInput))
            gradient = InputGradient(conv, gradient, weight_, arithmetic_);
        };
      });
      x_ = Sum(conv, {x_, GridFor(problem_.inputs[0], chosen_ ? chosen_->input : std::nullopt)},
               {weight_, GridFor(tensor, chosen_ ? chosen_->weight : std::nullopt)},
               bias_ ? &*bias_ : nullptr, !std::ranges::all_of(c_.then, &Step::Clamps));
      if (wraps_) AllowWrapping(conv);
      accumulator_unit_ = ProductUnit(std::nullopt);
      pinned_.assign(x_.value.size(), false);
      return;
    }
    const Enclosure weight = Weight(tensor, conv, grids_.operand);
    Record([&] {
      return [&, weight](Enclosure& gradient) {
        gradient = InputGradient(conv, gradient, weight, arithmetic_);
      };
    });
    const std::optional<Enclosure> shift =
        FoldedShift(step_ - c_.then.data() + 1, conv.out_channels, grids_.input, grids_.operand);
    x_ = Sum(conv, {x_, chosen_ ? grids_.input : output_grid_},
             {weight, GridFor(tensor, grids_.operand)}, shift ? &*shift : nullptr, true);
    accumulator_unit_ = problem_.output_quantization.Scale() * tensor.quantization.Scale();
    if (grids_.input && grids_.operand) {
      accumulator_unit_ = grids_.input->quantization.Scale() *
                          std::ranges::max(grids_.operand->quantization.scales);
    }
    pinned_.assign(x_.value.size(), std::ranges::count(pinned_, false) == 0);
  }

  void Clamp(double min, double max) override {
    if (!c_.gradients.empty()) RecordCurve(ClampCurve(min, max));
    Pin(x_, min, max);
    for (size_t i = 0; arithmetic_.numerics.clamp_drops_nan && i < x_.value.size(); ++i) {
      if (!std::isnan(x_.value[i])) continue;
      x_.Unfold();
      x_.low[i] = min;
      x_.high[i] = max < HUGE_VAL ? max : std::fmax(min, x_.high[i]);
    }
    for (std::vector<double>* values : {&x_.value, &x_.low, &x_.high}) {
      for (double& value : *values) value = std::clamp(value, min, max);
    }
  }

  void Map(const Curve& curve) override {
    RecordCurve(curve);
    // Where the curve is nearly flat, it hides as much as a clamp.
    for (size_t i = 0; i < x_.value.size(); ++i) {
      const double x = x_.value[i];
      if (std::abs(curve.value(x + 0.5) - curve.value(x - 0.5)) < 0x1p-8) pinned_[i] = true;
    }
    const double slope_error = step_->Is<node::LeakyRelu>() ? arithmetic_.numerics.slope_error : 0;
    const Enclosure before = slope_error > 0 ? x_ : Enclosure{};
    MapThrough(x_, curve, arithmetic_);
    if (slope_error > 0)
      x_.Widen([&](size_t i) { return slope_error * std::max(0.0, -before.Low(i)); });
  }

  void Add(const Tensor& tensor) override {
    Enclosure addend = Dequantize(tensor);
    if (chosen_) output_check_.Observe(addend);
    if (grids_.operand) RoundToGrid(addend, *grids_.operand, {});
    convfuzz::Add(x_, addend, arithmetic_);
  }

  void Shift(const std::vector<double>& amounts) override {
    convfuzz::Add(x_, {{std::ssize(amounts)}, amounts}, arithmetic_);
  }

  void Scale(const std::vector<double>& factors) override {
    Record([&] {
      return [factors, this](Enclosure& gradient) {
        gradient.magnitude.resize(gradient.value.size());
        for (size_t i = 0; i < gradient.value.size(); ++i)
          gradient.magnitude[i] = gradient.FiniteMagnitude(i);
        ScaleChannels(gradient, factors, arithmetic_);
      };
    });
    ScaleChannels(x_, factors, arithmetic_);
  }

  void Emit() override { outputs_.push_back(std::move(stored_)); }

  // The codes in which a kernel gets `tensor`, if any are known.
  std::optional<Grid> GridFor(const Tensor& tensor, const std::optional<Grid>& chosen_grid) const {
    if (!arithmetic_.numerics.narrow_int8) return std::nullopt;
    if (chosen_ || !IsCoded(tensor.type)) return chosen_grid;
    return GridOf(tensor.type, tensor.quantization);
  }

  Enclosure Sum(const Geometry& conv, const CodedOperand& input, const CodedOperand& weight,
                const Enclosure* bias, bool keep_magnitude) {
    if (chosen_) output_check_.MayCancel(Largest(input.real.value) * Largest(weight.real.value));
    Enclosure sum =
        convfuzz::Convolve(conv, input.real, weight.real, bias, arithmetic_, keep_magnitude);
    if (arithmetic_.numerics.narrow_int8 && (input.grid || c_.dtype == DType::kQint8Dynamic))
      AllowNarrowInt8(conv, input, weight, arithmetic_, sum);
    return sum;
  }

  void AllowWrapping(const Geometry& conv) {
    x_.Unfold();
    const int64_t plane = conv.Volume(&Axis::output);
    for (int64_t i = 0; i < std::ssize(x_.value); ++i) {
      const double limit = 0x1p31 * ProductUnit(i / plane % conv.out_channels);
      if (x_.high[i] < limit && x_.low[i] >= -limit) continue;
      x_.low[i] = std::min(x_.low[i], -limit * (1 + x_.sum_error));
      x_.high[i] = std::max(x_.high[i], limit * (1 + x_.sum_error));
    }
  }

  static double Real(const Grid& grid, double code) {
    return (code - grid.quantization.zero_point) * grid.quantization.Scale();
  }

  // The real value of 1 in the integer accumulator of a channel, or the largest of any channel;
  // 0 if there is no such accumulator.
  double ProductUnit(std::optional<int64_t> channel) const {
    if (chosen_ ? !chosen_->input || !chosen_->weight : !IsCoded(c_.dtype)) return 0;
    const Quantization& input =
        chosen_ ? chosen_->input->quantization : problem_.inputs[0].quantization;
    const Quantization& weight =
        chosen_ ? chosen_->weight->quantization : problem_.weight.quantization;
    return static_cast<double>(input.Scale()) *
           (channel ? weight.Scale(*channel) : std::ranges::max(weight.scales));
  }

  Enclosure Weight(const Tensor& tensor, const Geometry& conv, const std::optional<Grid>& grid) {
    Enclosure weight = Dequantize(tensor, &conv);
    if (grid) {
      const int64_t scales = std::ssize(grid->quantization.scales);
      if (scales != 1 && scales != conv.out_channels) {
        throw InputError("quantization gives a weight neither one scale nor one per channel");
      }
      RoundToGrid(weight, *grid, {}, 0, &conv);
    } else if (!IsQuantized(c_.dtype) && tensor.type != c_.dtype) {
      MayRound(weight,
               [&](Enclosure& copy) { RoundToFloat(copy, c_.dtype, arithmetic_.numerics); });
    }
    return weight;
  }

  Enclosure Bias() const {
    const Tensor& tensor = *problem_.bias;
    if (!IsCoded(tensor.type) && !chosen_) return Dequantize(tensor);
    Enclosure bias{tensor.shape, tensor.Values()};
    if (IsCoded(tensor.type)) {
      for (int64_t i = 0; i < c_.out_channels; ++i) {
        bias.value[i] *= c_.quantization.bias_scale
                             ? *c_.quantization.bias_scale
                             : static_cast<double>(problem_.inputs[0].quantization.Scale()) *
                                   problem_.weight.quantization.Scale(i);
      }
    }
    if (!chosen_ && !c_.quantization.bias_scale) return bias;
    // A bias with another scale may be moved to the nearest whole number of products.
    const auto moved = [&](size_t i) {
      const double unit = ProductUnit(i);
      return unit == 0 || (!chosen_ && std::remainder(bias.value[i], unit) == 0) ? 0 : unit / 2;
    };
    bias.Widen(moved);
    if (bias.low == bias.high) bias = {bias.shape, bias.value};
    return bias;
  }

  // If step `next` is a batch norm that a framework folded into the convolution before it, its
  // shift became a bias, and moved to a whole number of products. This is that move, before the
  // step.
  std::optional<Enclosure> FoldedShift(size_t next, int64_t channels,
                                       const std::optional<Grid>& input,
                                       const std::optional<Grid>& weight) const {
    if (!input || !weight || next >= std::min(c_.then.size(), chosen_->steps.size()) ||
        !c_.then[next].Is<node::BatchNorm>() || chosen_->steps[next].input) {
      return std::nullopt;
    }
    Enclosure shift{{channels}, std::vector(channels, 0.0)};
    shift.Widen([&](size_t i) {
      return 0.5 * input->quantization.Scale() * weight->quantization.Scale(i);
    });
    return shift;
  }

  Enclosure Input(size_t input) {
    Enclosure x = Dequantize(problem_.inputs[input]);
    if (chosen_ && chosen_->input) {
      input_check_.Require(x);
      RoundToGrid(x, *chosen_->input, {});
    } else if (c_.dtype == DType::kQint8Dynamic && !x.value.empty()) {
      // The backend spreads the range, with zero in it, over its codes. Moving the zero point to a
      // whole code costs the ends half a step, on top of the half step of rounding.
      const auto [least, most] = std::ranges::minmax(x.value);
      const double step =
          (std::max(most, 0.0) - std::min(least, 0.0)) / arithmetic_.numerics.dynamic_levels;
      x.Widen([&](size_t) { return step; });
    }
    return x;
  }

  template <typename Round>
  static void MayRound(Enclosure& x, Round round) {
    Enclosure rounded{x.shape, x.value, x.low, x.high};
    round(rounded);
    x.Include(rounded);
  }

  void Store(Enclosure& x, const std::optional<Grid>& grid) const {
    if (grid) {
      RoundToGrid(x, *grid, arithmetic_.numerics, accumulator_unit_);
    } else {
      RoundToFloat(x, IsCoded(c_.OutputType()) ? DType::kF32 : c_.OutputType(),
                   arithmetic_.numerics);
    }
  }

  // A clamp is fused: its input is never rounded to other scales than its output's, and
  // since both are monotonic their order makes no difference. Before any other step a backend may
  // store the value, and before a convolution it must.
  void EnterStep(Enclosure& x, const Step& step, const std::optional<Grid>& chosen_grid) const {
    if (chosen_grid || step.Convolves()) {
      if (!chosen_grid && !output_grid_) {
        MayRound(x, [&](Enclosure& copy) { Store(copy, std::nullopt); });
      } else {
        Store(x, chosen_grid ? chosen_grid : output_grid_);
      }
    } else if (!step.Clamps()) {
      MayRound(x, [&](Enclosure& copy) { Store(copy, output_grid_); });
    }
    if (x.magnitude.empty()) return;
    for (size_t i = 0; i < x.value.size(); ++i) {
      x.magnitude[i] = std::max(x.magnitude[i], x.FiniteMagnitude(i));
    }
  }

  void Pin(const Enclosure& x, double min, double max) {
    for (size_t i = 0; i < x.value.size(); ++i) {
      if (x.value[i] <= min || x.value[i] >= max) pinned_[i] = true;
    }
  }

  // A value that rounds to zero shows as little as one that saturates.
  void PinLost(const Enclosure& x, const Grid& grid) {
    for (size_t i = 0; i < x.value.size(); ++i) {
      if (x.value[i] != 0 && 2 * std::abs(x.value[i]) < grid.quantization.Scale())
        pinned_[i] = true;
    }
  }

  // `x` as an output: codes on the problem's grid, or floats.
  ExpectedTensor Output(Enclosure x, const std::optional<Grid>& chosen_grid) const {
    Store(x, chosen_ ? chosen_grid : output_grid_);
    if (chosen_grid && chosen_) {
      RoundToFloat(x, DType::kF32, {.rounds_either_way = true});  // Dequantizing rounds.
    } else if (output_grid_) {
      const Quantization& q = output_grid_->quantization;
      for (std::vector<double>* values : {&x.value, &x.low, &x.high}) {
        for (double& value : *values) value = std::round(value / q.Scale()) + q.zero_point;
      }
    }
    return {chosen_ ? DType::kF32 : c_.OutputType(), std::move(x.shape), std::move(x.value),
            std::move(x.low), std::move(x.high)};
  }

  bool wraps_;
  const Problem& problem_;
  const Case& c_;
  const std::optional<ChosenQuantization>& chosen_;
  GridCheck input_check_;
  GridCheck weight_check_;
  GridCheck output_check_;  // Of every value after the convolution, since those may share a grid.
  Arithmetic arithmetic_;
  std::optional<Grid> output_grid_;  // Unless the framework chose its own.
  Enclosure weight_;
  std::optional<Enclosure> bias_;
  Enclosure x_;
  const Step* step_ = nullptr;  // Null until the first convolution is done.
  ChosenQuantization::AtStep grids_;
  ExpectedTensor stored_;  // What entered the step, as an output would hold it.
  std::vector<ExpectedTensor> outputs_;
  std::vector<std::function<void(Enclosure&)>> tape_;
  std::array<Enclosure, 3> gradients_;
  double accumulator_unit_ = 0;
  std::vector<char> pinned_;  // Per element: a clamp or saturation decided it.
  size_t elements_ = 0;
  size_t open_ = 0;
};

}  // namespace

bool MayWrap(const Problem& problem) {
  const DType type = problem.spelled.dtype;
  return IsCoded(type) && Facts(type).bytes == 1 && problem.bias &&
         Largest(problem.bias->Values()) + 255.0 * 255 * problem.graphs[0].conv.Taps() >= 0x1p31;
}

Prediction Predict(const Problem& problem, const Numerics& numerics,
                   const std::optional<ChosenQuantization>& chosen, Reference reference,
                   bool wraps) {
  const auto is_possible = [](const Graph& graph) { return graph.conv.IsPossible(); };
  if (problem.spelled.IsInvalid() || std::ranges::none_of(problem.graphs, is_possible)) return {};
  Walker walker(problem, numerics, chosen, reference, wraps);
  Prediction prediction;
  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    prediction.expected.emplace_back();
    if (is_possible(problem.graphs[i])) prediction.expected.back() = walker.Walk(i);
  }
  prediction.fault = walker.Fault();
  prediction.blind = walker.blind();
  return prediction;
}

}  // namespace convfuzz
