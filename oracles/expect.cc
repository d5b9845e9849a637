#include "oracles/expect.h"

#include <algorithm>
#include <cmath>

#include "harness/case/error.h"
#include "oracles/chosen_grids.h"
#include "oracles/enclosure.h"
#include "oracles/narrow_int8.h"
#include "oracles/rounding.h"

namespace convfuzz {
namespace {

// The real numbers that a tensor stands for. A weight's `conv` says which scale each element has.
Enclosure Dequantize(const Tensor& tensor, const Geometry* conv = nullptr) {
  Enclosure real{tensor.shape, tensor.Values()};
  if (!IsCoded(tensor.type)) {
    const double smallest = std::ldexp(1, Facts(tensor.type).min_exponent);
    const auto is_subnormal = [&](double x) { return std::abs(x) < smallest && x != 0; };
    // Rounding what is already of the type only lets a subnormal be flushed.
    if (std::ranges::any_of(real.value, is_subnormal)) RoundToFloat(real, tensor.type, {});
    return real;
  }
  const Quantization& q = tensor.quantization;
  const size_t run = q.scales.size() == 1 ? real.value.size() : Elements(conv->Each(&Axis::kernel));
  for (size_t first = 0; first < real.value.size(); first += run) {
    const double scale = q.Scale(q.scales.size() == 1 ? 0 : conv->ChannelOfWeight(first));
    for (size_t i = first; i < first + run; ++i) {
      real.value[i] = (real.value[i] - q.zero_point) * scale;
    }
  }
  return real;
}

// The position that padded position `i` copies, or -1 for a zero.
int64_t PadSource(PadMode mode, int64_t i, int64_t size) {
  if (i >= 0 && i < size) return i;
  if (mode == PadMode::kReflect) return i < 0 ? -i : 2 * (size - 1) - i;
  if (mode == PadMode::kReplicate) return i < 0 ? 0 : size - 1;
  return mode == PadMode::kCircular ? (i + size) % size : -1;
}

void Pad(Enclosure& tensor, const PadStep& step) {
  for (size_t axis = 0; axis < step.padding.size(); ++axis) {
    const auto [begin, end] = step.padding[axis];
    const int64_t size = tensor.shape[2 + axis];
    const int64_t inner = Elements({tensor.shape.begin() + 3 + axis, tensor.shape.end()});
    for (std::vector<double>* values : {&tensor.value, &tensor.low, &tensor.high}) {
      std::vector<double> padded;
      for (auto row = values->begin(); row != values->end(); row += size * inner) {
        for (int64_t i = -begin; i < size + end; ++i) {
          const int64_t source = PadSource(step.mode, i, size);
          padded.resize(padded.size() + inner);
          if (source >= 0) std::copy_n(row + source * inner, inner, padded.end() - inner);
        }
      }
      *values = std::move(padded);
    }
    tensor.shape[2 + axis] += begin + end;
  }
}

class Walker {
 public:
  Walker(const Problem& problem, const Numerics& numerics,
         const std::optional<ChosenQuantization>& chosen, Reference reference)
      : problem_(problem),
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
    if (problem.bias) bias_ = Bias();
  }

  std::vector<ExpectedTensor> Walk(size_t input) {
    const Graph& graph = problem_.graphs[input];
    Enclosure x = Input(input);
    for (const PadStep& pad : c_.before) Pad(x, pad);
    const bool folds = !std::ranges::all_of(c_.then, &Step::IsActivation);
    x = Sum(graph.conv,
            {x, GridFor(problem_.inputs[input], chosen_ ? chosen_->input : std::nullopt)},
            {weight_, GridFor(problem_.weight, chosen_ ? chosen_->weight : std::nullopt)},
            bias_ ? &*bias_ : nullptr, folds);
    accumulator_unit_ = ProductUnit(std::nullopt);
    pinned_.assign(x.value.size(), false);
    std::vector<ExpectedTensor> outputs(1);
    auto later_conv = graph.later_convs.begin();
    for (size_t i = 0; i < c_.then.size(); ++i) {
      const Step& step = c_.then[i];
      const std::vector<Tensor>& operands = problem_.operands[i];
      const auto grids =
          chosen_ && i < chosen_->steps.size() ? chosen_->steps[i] : ChosenQuantization::AtStep{};
      if (chosen_) output_check_.Observe(x);
      if (step.kind == StepKind::kSecondConsumer) outputs.push_back(Output(x, grids.input));
      EnterStep(x, step, grids.input);
      if (step.IsActivation()) {
        Clamp(x, step.Bounds());
      } else if (step.kind == StepKind::kBatchNorm) {
        BatchNorm(x, operands);
      } else if (step.kind == StepKind::kConv) {
        const Enclosure weight = Weight(operands[0], *later_conv, grids.operand);
        x = Sum(*later_conv++, {x, chosen_ ? grids.input : output_grid_},
                {weight, GridFor(operands[0], grids.operand)}, nullptr, true);
        accumulator_unit_ = problem_.output_quantization.Scale() * operands[0].quantization.Scale();
        if (grids.input && grids.operand) {
          accumulator_unit_ = grids.input->quantization.Scale() *
                              std::ranges::max(grids.operand->quantization.scales);
        }
        pinned_.assign(x.value.size(), std::ranges::count(pinned_, false) == 0);
      } else if (step.kind != StepKind::kSecondConsumer) {
        Enclosure addend = Dequantize(operands[step.kind == StepKind::kResidualAdd ? input : 0]);
        if (chosen_) output_check_.Observe(addend);
        if (grids.operand) RoundToGrid(addend, *grids.operand, {});
        Add(x, addend, arithmetic_);
      }
    }
    const std::optional<Grid>& grid = chosen_ ? chosen_->output : output_grid_;
    if (grid) Pin(x, Real(*grid, grid->min), Real(*grid, grid->max));
    if (chosen_) output_check_.Require(x);
    if (chosen_ && grid) PinLost(x, *grid);
    outputs[0] = Output(std::move(x), grid);
    elements_ += pinned_.size();
    open_ += std::ranges::count(pinned_, false);
    return outputs;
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
  // The codes in which a kernel gets `tensor`, if any are known.
  std::optional<Grid> GridFor(const Tensor& tensor, const std::optional<Grid>& chosen_grid) const {
    if (!arithmetic_.numerics.narrow_int8) return std::nullopt;
    if (chosen_ || !IsCoded(tensor.type)) return chosen_grid;
    return GridOf(tensor.type, tensor.quantization);
  }

  Enclosure Sum(const Geometry& conv, const CodedOperand& input, const CodedOperand& weight,
                const Enclosure* bias, bool keep_magnitude) const {
    Enclosure sum = Convolve(conv, input.real, weight.real, bias, arithmetic_, keep_magnitude);
    if (arithmetic_.numerics.narrow_int8 && (input.grid || c_.dtype == DType::kQint8Dynamic))
      AllowNarrowInt8(conv, input, weight, arithmetic_, sum);
    return sum;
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

  // An activation is fused: its input is never rounded to other scales than its output's, and
  // since both are monotonic their order makes no difference. Before any other step a backend may
  // store the value, and before a convolution it must.
  void EnterStep(Enclosure& x, const Step& step, const std::optional<Grid>& chosen_grid) const {
    if (chosen_grid || step.kind == StepKind::kConv) {
      if (!chosen_grid && !output_grid_) {
        MayRound(x, [&](Enclosure& copy) { Store(copy, std::nullopt); });
      } else {
        Store(x, chosen_grid ? chosen_grid : output_grid_);
      }
    } else if (!step.IsActivation()) {
      MayRound(x, [&](Enclosure& copy) { Store(copy, output_grid_); });
    }
    if (x.magnitude.empty()) return;
    for (size_t i = 0; i < x.value.size(); ++i) {
      x.magnitude[i] = std::max({x.magnitude[i], -x.Low(i), x.High(i)});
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

  void Clamp(Enclosure& x, std::array<float, 2> bounds) {
    Pin(x, bounds[0], bounds[1]);
    for (std::vector<double>* values : {&x.value, &x.low, &x.high}) {
      for (double& value : *values) value = std::clamp<double>(value, bounds[0], bounds[1]);
    }
  }

  void BatchNorm(Enclosure& x, const std::vector<Tensor>& operands) const {
    std::vector<double> factors = operands[0].Values();
    Enclosure minus_mean = Dequantize(operands[2]);
    const std::vector<double> variance = operands[3].Values();
    for (size_t i = 0; i < factors.size(); ++i) {
      factors[i] /= std::sqrt(variance[i] + kBatchNormEpsilon);
      minus_mean.value[i] = -minus_mean.value[i];
    }
    Add(x, minus_mean, arithmetic_);
    ScaleChannels(x, factors, arithmetic_);
    Add(x, Dequantize(operands[1]), arithmetic_);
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
  double accumulator_unit_ = 0;
  std::vector<char> pinned_;  // Per element: a clamp or saturation decided it.
  size_t elements_ = 0;
  size_t open_ = 0;
};

}  // namespace

Prediction Predict(const Problem& problem, const Numerics& numerics,
                   const std::optional<ChosenQuantization>& chosen, Reference reference) {
  const auto is_possible = [](const Graph& graph) { return graph.conv.IsPossible(); };
  if (std::ranges::none_of(problem.graphs, is_possible)) return {};
  Walker walker(problem, numerics, chosen, reference);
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
