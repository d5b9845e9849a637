#include "oracles/diagnose.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "harness/worker/guarded_buffer.h"
#include "oracles/expect.h"

namespace convfuzz {
namespace {

// Trying every slip on a larger problem would take longer than the answer is worth.
constexpr int64_t kMaxProducts = 50'000'000;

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

int64_t Window(const Problem& problem) {
  return Elements(problem.graphs[0].conv.Each(&Axis::kernel));
}

void DropSteps(Problem& problem, bool (*drop)(const Step&)) {
  for (size_t i = problem.operands.size(); i-- > 0;) {
    if (!drop(problem.spelled.then[i])) continue;
    problem.spelled.then.erase(problem.spelled.then.begin() + i);
    problem.operands.erase(problem.operands.begin() + i);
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
  const char* description;
  void (*apply)(Problem&);
};

constexpr std::array kSlips = std::to_array<Slip>({
    {"the bias was dropped", [](Problem& p) { p.bias.reset(); }},
    {"the activation was dropped",
     [](Problem& p) { DropSteps(p, [](const Step& s) { return s.IsActivation(); }); }},
    {"the add was dropped",
     [](Problem& p) {
       DropSteps(p, [](const Step& s) {
         return s.kind == StepKind::kChannelAdd || s.kind == StepKind::kResidualAdd;
       });
     }},
    {"the batch norm was dropped",
     [](Problem& p) {
       DropSteps(p, [](const Step& s) { return s.kind == StepKind::kBatchNorm; });
     }},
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
       for (PadStep& pad : p.spelled.before) pad.mode = PadMode::kZeros;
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
    {"the weights' zero point was ignored",
     [](Problem& p) { p.weight.quantization.zero_point = MiddleCode(p.weight.type); }},
    {"the output's zero point was ignored",
     [](Problem& p) { p.output_quantization.zero_point = 0; }},
    {"every channel used the first channel's scale",
     [](Problem& p) {
       if (p.weight.quantization.scales.size() > 1) p.weight.quantization.scales.resize(1);
     }},
    {"the bias's own scale was ignored",
     [](Problem& p) { p.spelled.quantization.bias_scale.reset(); }},
});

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
  const std::vector<double> earlier = execution.runs[run - 1].outputs[mismatch.output].Values();
  const size_t shared = std::min(earlier.size(), mismatch.actual.size());
  const bool explains_a_wrong_value = !AllWrongAre(mismatch, [&](size_t i) { return i >= shared; });
  return explains_a_wrong_value &&
         std::equal(earlier.begin(), earlier.begin() + shared, mismatch.actual.begin());
}

}  // namespace

std::string Diagnose(const Problem& problem, const Numerics& numerics, const Execution& execution,
                     size_t run, const Mismatch& mismatch) {
  if (IsUnwritten(mismatch)) {
    return "the wrong values are poison: they were never written, or read from outside a buffer";
  }
  if (IsStale(execution, run, mismatch)) return "the output is stale: it is the previous run's";
  if (Products(problem.graphs) > kMaxProducts) return "";
  const auto fits = [&](const Problem& altered, const Numerics& assumed) {
    const ExpectedTensor predicted =
        Predict(altered, assumed, execution.quantization).expected[mismatch.input][mismatch.output];
    for (size_t i = 0; i < mismatch.actual.size(); ++i) {
      if (!predicted.Admits(i, mismatch.actual[i])) return false;
    }
    return true;
  };
  // A minimal case is often too small to tell slips apart, so all that fit are named.
  std::vector<std::string> fitting;
  for (const Slip& slip : kSlips) {
    Problem altered = problem;
    slip.apply(altered);
    if (fits(altered, numerics)) fitting.emplace_back(slip.description);
  }
  if (!fitting.empty()) return fmt::to_string(fmt::join(fitting, "; or "));
  if (AllWrongAre(mismatch, [&](size_t i) { return mismatch.actual[i] == 0; })) {
    return "the wrong values are all 0";
  }
  if (IsCoded(mismatch.expected.type)) {
    const bool near = AllWrongAre(mismatch, [&](size_t i) {
      return std::abs(mismatch.actual[i] - mismatch.expected.values[i]) <= 1;
    });
    return near ? "the wrong values are one step off, as after an extra requantization" : "";
  }
  for (const DType narrow : {DType::kF16, DType::kBf16}) {
    Numerics assumed = numerics;
    assumed.accumulator = narrow;
    if (problem.spelled.data.mode == DataMode::kReal && fits(problem, assumed)) {
      return fmt::format("precision was lost: the error fits arithmetic in {}", Name(narrow));
    }
  }
  return "";
}

}  // namespace convfuzz
