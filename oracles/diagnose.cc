#include "oracles/diagnose.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "harness/guard/guarded_buffer.h"
#include "oracles/expect.h"

namespace convfuzz {
namespace {

// Replaces each element of `tensor` by the one at `source(index)`.
template <typename Source>
void Gather(Tensor& tensor, Source source) {
  const std::vector<double> values = tensor.Values();
  std::vector<double> gathered(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) gathered[i] = values[source(i)];
  tensor.bytes = Tensor::From(tensor.type, tensor.shape, gathered).bytes;
}

void ForEachAxis(Problem& problem, void (*change)(Axis&)) {
  for (Graph& graph : problem.graphs) std::ranges::for_each(graph.conv.axes, change);
}

int64_t Window(const Problem& problem) { return problem.graphs[0].conv.Volume(&Axis::kernel); }

// Drops the `nth` step of that sort, or with 0 all of them.
void DropSteps(Problem& problem, std::string_view sort, int64_t nth) {
  std::vector<Step>& steps = problem.spelled.then;
  const auto is_of_sort = [&](const Step& step) { return step.kind().sort == sort; };
  int64_t left = std::ranges::count_if(steps, is_of_sort);
  if (nth > 0 && left == 1) return;
  for (size_t i = steps.size(); i-- > 0;) {
    if (!is_of_sort(steps[i]) || (left-- != nth && nth > 0)) continue;
    steps.erase(steps.begin() + static_cast<ptrdiff_t>(i));
    problem.operands.erase(problem.operands.begin() + static_cast<ptrdiff_t>(i));
  }
}

void IgnoreWeightZeroPoints(Problem& problem) {
  problem.weight.quantization.zero_point = MiddleCode(problem.weight.type);
  for (size_t i = 0; i < problem.operands.size(); ++i) {
    if (problem.spelled.then[i].Convolves())
      problem.operands[i][0].quantization.zero_point = MiddleCode(problem.weight.type);
  }
}

void TransposeChannels(Problem& problem) {
  const int64_t window = Window(problem);
  const int64_t rows = problem.weight.shape[0] / problem.spelled.groups;
  const int64_t columns = problem.weight.shape[1];
  Gather(problem.weight, [&](int64_t i) {
    const int64_t filter = i / window % (rows * columns);
    return i + (filter % columns * rows + filter / columns - filter) * window;
  });
}

struct Slip {
  std::string description;
  std::function<void(Problem&)> apply;
};

// Known-issue files store these words.
const std::vector<Slip> kConvolutionSlips = {
    {"the bias was dropped", [](Problem& p) { p.bias.reset(); }},
    {"no input was read, as if every window lay in the padding",
     [](Problem& p) {
       const std::vector<double> zeros(Elements(p.weight.shape), p.weight.quantization.zero_point);
       p.weight.bytes = Tensor::From(p.weight.type, p.weight.shape, zeros).bytes;
     }},
    {"the padding's sides were swapped",
     [](Problem& p) { ForEachAxis(p, [](Axis& a) { std::swap(a.pad_begin, a.pad_end); }); }},
    {"the leading padding was ignored",
     [](Problem& p) { ForEachAxis(p, [](Axis& a) { a.pad_begin = 0; }); }},
    {"the dilation was ignored",
     [](Problem& p) { ForEachAxis(p, [](Axis& a) { a.dilation = 1; }); }},
    {"the stride was ignored", [](Problem& p) { ForEachAxis(p, [](Axis& a) { a.stride = 1; }); }},
    {"the pad operator filled with zeros",
     [](Problem& p) {
       for (node::Pad& pad : p.spelled.before) pad.mode = PadMode::kZeros;
     }},
    {"the kernel was flipped",
     [](Problem& p) {
       const int64_t window = Window(p);
       Gather(p.weight, [&](int64_t i) { return i - i % window + (window - 1 - i % window); });
     }},
    {"the weights' input and output channels were transposed", TransposeChannels},
    {"channels-last weights were read as channels-first",
     [](Problem& p) {
       const int64_t channels = p.weight.shape[1];
       const int64_t window = Window(p);
       Gather(p.weight, [&](int64_t i) {
         const int64_t within = i % (channels * window);
         return i - within + within % channels * window + within / channels;
       });
     }},
    {"groups were ignored: each read the first group's input",
     [](Problem& p) {
       for (Tensor& input : p.inputs) {
         const int64_t image = Elements({input.shape.begin() + 1, input.shape.end()});
         Gather(input, [&](int64_t i) { return i - i % image + i % (image / p.spelled.groups); });
       }
     }},
    {"groups were ignored: each used the first group's weights",
     [](Problem& p) {
       Gather(p.weight,
              [&](int64_t i) { return i % (Elements(p.weight.shape) / p.spelled.groups); });
     }},
    {"the input's zero point was ignored",
     [](Problem& p) {
       for (Tensor& input : p.inputs) input.quantization.zero_point = 0;
     }},
    {"the weights' zero point was ignored", IgnoreWeightZeroPoints},
    {"the output's zero point was ignored",
     [](Problem& p) { p.output_quantization.zero_point = 0; }},
    {"every channel used the first channel's scale",
     [](Problem& p) {
       if (p.weight.quantization.scales.size() > 1) p.weight.quantization.scales.resize(1);
     }},
    {"the bias's own scale was ignored",
     [](Problem& p) { p.spelled.quantization.bias_scale.reset(); }},
};

std::vector<Slip> SlipsOf(const Case& c) {
  std::vector<Slip> slips = kConvolutionSlips;
  std::set<std::string_view> sorts = {""};
  for (const Step& step : c.then) {
    const std::string_view sort = step.kind().sort;
    if (!sorts.insert(sort).second) continue;
    for (const int64_t nth : {0, 1, 2, 3})
      slips.push_back(
          {fmt::format("the {} was dropped", sort), [=](Problem& p) { DropSteps(p, sort, nth); }});
  }
  return slips;
}

// Whether `holds(index)` is true of every wrong element.
bool AllWrongAre(const Mismatch& mismatch, const std::function<bool(size_t)>& holds) {
  for (size_t i = 0; i < mismatch.actual.size(); ++i) {
    if (!mismatch.expected.Admits(i, mismatch.actual[i]) && !holds(i)) return false;
  }
  return true;
}

bool IsUnwritten(const Mismatch& mismatch) {
  Tensor poison = Tensor::From(mismatch.expected.type, {1}, std::vector{0.0});
  Poison(poison.bytes.data(), poison.bytes.size(), poison.type);
  const double value = poison.Values()[0];
  return AllWrongAre(mismatch, [&](size_t i) {
    return std::isnan(value) ? std::isnan(mismatch.actual[i]) : mismatch.actual[i] == value;
  });
}

bool IsStale(const Execution& execution, size_t run, const Mismatch& mismatch) {
  if (run == 0) return false;
  if (execution.runs[run - 1].outputs.size() <= mismatch.output) return false;
  const std::vector<double> earlier = execution.runs[run - 1].outputs[mismatch.output].Values();
  const size_t shared = std::min(earlier.size(), mismatch.actual.size());
  const bool explains_a_wrong_value = !AllWrongAre(mismatch, [&](size_t i) { return i >= shared; });
  return explains_a_wrong_value &&
         std::equal(earlier.begin(), earlier.begin() + shared, mismatch.actual.begin());
}

bool IsUnchanged(const Problem& a, const Problem& b) {
  return a.graphs == b.graphs && a.weight == b.weight && a.inputs == b.inputs && a.bias == b.bias &&
         a.output_quantization == b.output_quantization && a.spelled == b.spelled;
}

class Diagnoser {
 public:
  Diagnoser(const Problem& problem, const Numerics& numerics, const Execution& execution,
            Mismatch& mismatch)
      : problem_(problem), numerics_(numerics), execution_(execution), mismatch_(mismatch) {
    for (size_t i = 0; i < mismatch.actual.size(); ++i) {
      if (!mismatch.expected.Admits(i, mismatch.actual[i])) wrong_.push_back(i);
    }
  }

  // In the order in which they are preferred as the description.
  Marks Run(size_t run) && {
    if (!TrySpecials() && IsUnwritten(mismatch_)) {
      Say("the wrong values are poison: they were never written, or read from outside a buffer");
    }
    if (IsStale(execution_, run, mismatch_)) Say("the output is stale: it is the previous run's");
    TrySlips();
    if (Every([&](size_t i) { return mismatch_.actual[i] == 0; }))
      Say("the wrong values are all 0");
    TryRounding();
    TryLine();
    return std::move(marks_);
  }

 private:
  bool Every(const std::function<bool(size_t)>& holds) const {
    return std::ranges::all_of(wrong_, holds);
  }

  void Say(const std::string& mark, bool tells = true) {
    marks_.Add(mark, tells);
    if (tells && mismatch_.instead.empty()) mismatch_.instead = mark;
  }

  ExpectedTensor Predicted(const Problem& altered, const Numerics& assumed) const {
    return Predict(altered, assumed, execution_.quantization)
        .expected[mismatch_.input][mismatch_.output];
  }

  bool TrySpecials() {
    if (std::ranges::none_of(AllValues<Special>(),
                             [&](Special one) { return problem_.spelled.HasSpecial(one); }))
      return false;
    const auto should_be_finite = [&](size_t i) {
      return std::isfinite(mismatch_.expected.values[i]);
    };
    const auto is_finite = [&](size_t i) { return std::isfinite(mismatch_.actual[i]); };
    if (Every([&](size_t i) { return should_be_finite(i) && !is_finite(i); })) {
      Say("a NaN or an infinity reached outputs whose window holds none");
    } else if (Every([&](size_t i) { return !should_be_finite(i); })) {
      Say(Every(is_finite) ? "a NaN or an infinity was lost"
                           : "a NaN or an infinity became another value");
    }
    return !marks_.fitting.empty();
  }

  void TrySlips() {
    // A minimal case is often too small to tell slips apart, so all that fit are named.
    std::vector<std::string> whole;
    for (const Slip& slip : SlipsOf(problem_.spelled)) {
      Problem altered = problem_;
      slip.apply(altered);
      if (IsUnchanged(altered, problem_)) continue;
      const ExpectedTensor predicted = Predicted(altered, numerics_);
      const auto fits = [&](size_t i) { return predicted.Admits(i, mismatch_.actual[i]); };
      if (!Every(fits)) continue;
      marks_.Add(slip.description);
      size_t i = 0;
      while (i < mismatch_.actual.size() && fits(i)) ++i;
      if (i == mismatch_.actual.size() && std::ranges::count(whole, slip.description) == 0)
        whole.emplace_back(slip.description);
    }
    if (mismatch_.instead.empty()) mismatch_.instead = fmt::to_string(fmt::join(whole, "; or "));
  }

  void TryRounding() {
    if (IsQuantized(problem_.spelled.dtype) && !numerics_.narrow_int8) {
      Numerics assumed = numerics_;
      assumed.narrow_int8 = true;
      assumed.halves_weights = false;
      const ExpectedTensor predicted = Predicted(problem_, assumed);
      if (Every([&](size_t i) { return predicted.Admits(i, mismatch_.actual[i]); }))
        Say("the error fits pairs of 8-bit products that saturate at 16 bits");
    }
    if (IsCoded(mismatch_.expected.type)) {
      if (Every([&](size_t i) { return std::abs(Error(i)) <= 1; }))
        Say("the wrong values are one step off, as after an extra requantization");
      return;
    }
    if (problem_.spelled.data.mode != DataMode::kReal) return;
    for (const DType narrow : {DType::kF16, DType::kBf16}) {
      Numerics assumed = numerics_;
      assumed.accumulator = narrow;
      const ExpectedTensor predicted = Predicted(problem_, assumed);
      if (Every([&](size_t i) { return predicted.Admits(i, mismatch_.actual[i]); }))
        Say(fmt::format("precision was lost: the error fits arithmetic in {}", Name(narrow)));
    }
  }

  double Error(size_t i) const { return mismatch_.actual[i] - mismatch_.expected.values[i]; }

  // Whether the wrong values are the right ones plus, or times, one number.
  void TryLine() {
    const ExpectedTensor& expected = mismatch_.expected;
    const double zero = IsCoded(expected.type) ? problem_.output_quantization.zero_point : 0;
    const auto right = [&](size_t i) { return expected.values[i] - zero; };
    const auto slack = [&](size_t i) {
      const double rounding =
          IsCoded(expected.type) ? 0 : std::ldexp(2, -Facts(expected.type).precision);
      return expected.High(i) - expected.Low(i) + rounding * std::abs(mismatch_.actual[i]);
    };
    const size_t first = std::ranges::max(wrong_, {}, [&](size_t i) { return std::abs(right(i)); });
    // One point lies on every line.
    const bool tells =
        wrong_.size() > 2 && !Every([&](size_t i) { return right(i) == right(first); });
    if (Every(
            [&](size_t i) { return std::abs(Error(i) - Error(first)) <= slack(i) + slack(first); }))
      Say("the wrong values are all off by one amount", tells);
    const double gain = Error(first) / right(first);
    const auto is_scaled = [&](size_t i) {
      return std::abs(Error(i) - gain * right(i)) <=
             (1 + std::abs(gain)) * (slack(i) + slack(first));
    };
    if (gain != -1 && Every(is_scaled)) Say("the wrong values are all off by one factor", tells);
  }

  const Problem& problem_;
  const Numerics& numerics_;
  const Execution& execution_;
  Mismatch& mismatch_;
  std::vector<size_t> wrong_;
  Marks marks_;
};

}  // namespace

Marks Diagnose(const Problem& problem, const Numerics& numerics, const Execution& execution,
               size_t run, Mismatch& mismatch) {
  return Diagnoser(problem, numerics, execution, mismatch).Run(run);
}

Marks DiagnoseShape(const Dims& expected, const Dims& actual) {
  Marks marks;
  if (expected.size() != actual.size()) {
    marks.Add("the output has another rank");
  } else if (std::ranges::equal(actual, expected, std::less_equal{})) {
    marks.Add("the output is too small");
  } else if (std::ranges::equal(actual, expected, std::greater_equal{})) {
    marks.Add("the output is too large");
  }
  return marks;
}

// Known-issue files store it, so its weights are fixed.
Checksum ChecksumOf(const Mismatch& mismatch) {
  const ExpectedTensor& expected = mismatch.expected;
  Checksum sum;
  for (size_t i = 0; i < mismatch.actual.size(); ++i) {
    const auto weight = static_cast<double>(1 + (i * 37 + mismatch.input * 11) % 61);
    const double value = mismatch.actual[i];
    sum.value += weight * (std::isfinite(value) ? value : 0.375);
    const double width = expected.High(i) - expected.Low(i);
    sum.slack += std::isnan(width) ? 0 : weight * 2 * width;
  }
  return sum;
}

}  // namespace convfuzz
