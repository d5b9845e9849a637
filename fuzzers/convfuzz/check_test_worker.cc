// A small f32 adapter for the tests of `backends --check`. The words of the variable QUIRKS say how
// it differs from a plain and correct one.
#include <cstdlib>

#include "fuzzers/worker/worker_main.h"
#include "harness/case/traits.h"

namespace convfuzz {
namespace {

bool HasQuirk(std::string_view quirk) {
  const char* quirks = std::getenv("QUIRKS");
  return quirks != nullptr && std::string_view(quirks).contains(quirk);
}

Geometry GeometryFor(const Problem& problem, size_t input) {
  Geometry conv = problem.graphs[input].conv;
  for (size_t i = 0; i < conv.axes.size(); ++i) {
    const Axis& first = problem.graphs[0].conv.axes[i];
    Axis& axis = conv.axes[i];
    if (HasQuirk("first_padding")) axis.pad_begin = first.pad_begin;
    if (HasQuirk("first_output_padding")) axis.output += first.output_padding - axis.output_padding;
    if (HasQuirk("first_size")) axis.output = first.output;
  }
  if (HasQuirk("first_batch")) conv.batch = std::min(conv.batch, problem.graphs[0].conv.batch);
  return conv;
}

// The flat index, in one channel of the input, that a tap of an output reads; -1 for none.
int64_t PlaceRead(const Geometry& conv, int64_t output, int64_t tap) {
  int64_t place = 0;
  int64_t step = 1;
  for (size_t i = conv.axes.size(); i-- > 0;) {
    const Axis& a = conv.axes[i];
    const int64_t offset = tap % a.kernel * a.dilation - a.pad_begin;
    const int64_t spread = output % a.output - offset;
    const int64_t at = conv.transposed ? spread / a.stride : output % a.output * a.stride + offset;
    if (at < 0 || at >= a.input || (conv.transposed && spread % a.stride != 0)) return -1;
    place += at * step;
    step *= a.input;
    output /= a.output;
    tap /= a.kernel;
  }
  return place;
}

Tensor Convolve(const Problem& problem, size_t input) {
  const Geometry conv = GeometryFor(problem, input);
  const std::vector<double> x = problem.inputs[input].Values();
  const std::vector<double> w = problem.weight.Values();
  const std::vector<double> b =
      problem.bias ? problem.bias->Values() : std::vector<double>(conv.out_channels);
  const int64_t taps = conv.Volume(&Axis::kernel);
  const int64_t places = conv.Volume(&Axis::input);
  const int64_t outputs = conv.Volume(&Axis::output);
  std::vector<double> y(Elements(conv.OutputShape()));
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    const int64_t out = i / outputs % conv.out_channels;
    const int64_t image = i / outputs / conv.out_channels * conv.in_channels;
    y[i] = b[out];
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t place = PlaceRead(conv, i % outputs, tap);
      for (int64_t in = 0; place >= 0 && in < conv.in_channels; ++in) {
        const int64_t filter =
            conv.transposed ? in * conv.out_channels + out : out * conv.in_channels + in;
        y[i] += x[(image + in) * places + place] * w[filter * taps + tap];
      }
    }
  }
  return Tensor::From(DType::kF32, conv.OutputShape(), y);
}

std::vector<std::vector<std::string>> Limits() {
  std::vector<std::vector<std::string>> limits = {
      {"!dtype=f32"}, {"mixed_weights"}, {"mixed_output"}, {"grouped"},
      {"before=pad"}, {"followed"},      {"impossible"}};
  if (HasQuirk("narrow")) limits.insert(limits.end(), {{"!rank=1"}, {"bias"}});
  return limits;
}

Numerics Winograd(double growth) { return {.winograd_growth = growth, .source = "a test"}; }

struct QuirkyOperator : Operator {
  explicit QuirkyOperator(const Problem& p) : problem(p) {}
  Answer<std::vector<Tensor>> Run(size_t input) override {
    return std::vector{Convolve(problem, input)};
  }

  const Problem& problem;
};

struct QuirkyBackend : Backend {
  Description Describe(const Options& /*options*/) override {
    Variant variant{.avoid = Limits()};
    if (HasQuirk("winograd_variant")) variant.numerics = Winograd(HasQuirk("wide") ? 1e8 : 1e3);
    return {.name = "quirky", .version = "1", .variants = {variant}};
  }

  Answer<Prepared> Prepare(const Problem& problem, const Options& /*variant*/,
                           Progress& /*progress*/) override {
    const TraitSet traits = TraitsOf(problem.spelled);
    for (const auto& limit : Limits()) {
      if (TraitPattern::Parse(limit).Matches(traits))
        return Refuse(Status::kInexpressible, limit[0]);
    }
    Prepared prepared{std::make_unique<QuirkyOperator>(problem)};
    if (HasQuirk("winograd_operator")) prepared.numerics = Winograd(1e3);
    return prepared;
  }

  // The comparison is made here, and the program only reports it.
  std::optional<Reproducer> Export(const Problem& problem, const Options& /*variant*/,
                                   const Expectation& expected) override {
    bool right = !HasQuirk("export_fails");
    for (size_t input = 0; input < expected.size(); ++input) {
      if (HasQuirk(input == 0 ? "export_skips_first" : "export_skips_later")) continue;
      const std::vector<double> y = Convolve(problem, input).Values();
      right &= y.size() == expected[input][0].values.size();
      for (size_t i = 0; right && i < y.size(); ++i) right = expected[input][0].Admits(i, y[i]);
    }
    return Reproducer{{{"repro.sh", right ? "exit 0" : "exit 1"}}, "sh repro.sh"};
  }
};

}  // namespace
}  // namespace convfuzz

int main(int argc, char** argv) {
  using namespace convfuzz;
  return WorkerMain(argc, argv,
                    []() -> std::unique_ptr<Backend> { return std::make_unique<QuirkyBackend>(); });
}
