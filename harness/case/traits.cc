#include "harness/case/traits.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "harness/case/graph.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace {

// A case with what its traits share already worked out.
struct Subject {
  const Case& c;
  const std::vector<Graph>& graphs;
  const Geometry& conv = graphs[0].conv;
  ZeroPoints zero_points = ResolveZeroPoints(c);
};

using Test = std::function<bool(const Subject&)>;

template <typename Holds>
Test AnyAxis(Holds holds) {
  return [holds](const Subject& s) {
    return std::ranges::any_of(
        s.graphs, [&](const Graph& graph) { return std::ranges::any_of(graph.conv.axes, holds); });
  };
}

template <typename Holds>
Test AnyInput(Holds holds) {
  return [holds](const Subject& s) { return std::ranges::any_of(s.c.inputs, holds); };
}

template <typename Holds>
Test AnyTransition(Holds holds) {
  return [holds](const Subject& s) {
    return std::ranges::adjacent_find(s.c.inputs, holds) != s.c.inputs.end();
  };
}

template <typename Values>
bool Varies(const Values& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to{}) != values.end();
}

enum class ListForm { kScalar, kOneElement, kList };
constexpr auto NamesOf(ListForm) { return NameList("scalar", "one_element", "list"); }

ListForm SpellingOf(const PerAxis& argument, size_t rank) {
  if (!argument.is_list) return ListForm::kScalar;
  return argument.values.size() < rank ? ListForm::kOneElement : ListForm::kList;
}

class Vocabulary {
 public:
  Vocabulary() {
    AddOperator();
    AddKernel();
    AddPadding();
    AddChannels();
    AddShapes();
    AddTypes();
    AddMemory();
    AddSteps();
    AddGradients();
    AddSpecials();
    AddViews();
    AddInvalid();
    AddSizes();
  }

  size_t Index(std::string_view name) const {
    const auto found = std::ranges::find(traits, name, &Trait::name);
    if (found == traits.end()) {
      throw InputError(fmt::format("\"{}\" is not a trait; `convfuzz traits` lists them", name));
    }
    return found - traits.begin();
  }

  std::vector<Trait> traits;
  std::vector<Test> tests;
  TraitSet features;

 private:
  void Add(std::string name, std::string meaning, Test test,
           std::initializer_list<std::string_view> implies = {}) {
    TraitSet implied;
    for (const std::string_view broader : implies) {
      implied.set(Index(broader)) |= traits[Index(broader)].implied;
    }
    traits.push_back({std::move(name), std::move(meaning), implied});
    tests.push_back(std::move(test));
  }

  // Marks the latest trait.
  void MarkFeature() { features.set(traits.size() - 1); }

  void AddOperator() {
    Add("forward", "an ordinary convolution", [](auto& s) { return !s.c.transposed(); });
    Add("transposed", "a transposed convolution", [](auto& s) { return s.c.transposed(); });
    for (size_t rank = 1; rank <= 3; ++rank) {
      Add(fmt::format("rank={}", rank), "the number of spatial axes",
          [rank](auto& s) { return s.c.rank() == rank; });
    }
    Add("impossible", "an input has no output", [](auto& s) { return !IsPossible(s.graphs); });
    Add("bias", "a bias is added", [](auto& s) { return s.c.bias; });
  }

  void AddKernel() {
    Add("pointwise", "the kernel is 1 on every axis",
        [](auto& s) { return Elements(s.c.kernel.values) == 1; });
    Add("spatial_kernel", "the kernel is above 1 on an axis",
        AnyAxis([](const Axis& a) { return a.kernel > 1; }));
    Add("kernel_even", "the kernel is even on an axis",
        AnyAxis([](const Axis& a) { return a.kernel % 2 == 0; }), {"spatial_kernel"});
    Add("kernel_odd", "the kernel is odd and above 1 on an axis",
        AnyAxis([](const Axis& a) { return a.kernel > 1 && a.kernel % 2 == 1; }),
        {"spatial_kernel"});
    Add("span_even", "the dilated kernel is even on an axis, so it has no centre",
        AnyAxis([](const Axis& a) { return a.span() % 2 == 0; }), {"spatial_kernel"});
    Add("kernel_large", "the kernel is 7 or more on an axis",
        AnyAxis([](const Axis& a) { return a.kernel >= 7; }), {"spatial_kernel"});
    Add("kernel_nonsquare", "the kernel differs between axes",
        [](auto& s) { return Varies(s.c.kernel.values); }, {"spatial_kernel"});
    Add("kernel_exceeds_input", "the dilated kernel is larger than the unpadded input",
        AnyAxis([](const Axis& a) { return a.span() > a.input; }), {"spatial_kernel"});
    Add("strided", "a stride is above 1", AnyAxis([](const Axis& a) { return a.stride > 1; }));
    Add("stride_exceeds_kernel", "a stride is larger than the dilated kernel",
        AnyAxis([](const Axis& a) { return a.stride > a.span(); }), {"strided"});
    Add("stride_exceeds_output", "a stride is larger than the output",
        AnyAxis([](const Axis& a) { return a.output > 0 && a.stride > a.output; }), {"strided"});
    Add("stride_large", "a stride is 4 or more",
        AnyAxis([](const Axis& a) { return a.stride >= 4; }), {"strided"});
    Add("stride_nonsquare", "the stride differs between axes",
        [](auto& s) { return Varies(s.c.stride.values); }, {"strided"});
    Add("dilated", "a dilation is above 1", AnyAxis([](const Axis& a) { return a.dilation > 1; }));
    Add("dilation_nonsquare", "the dilation differs between axes",
        [](auto& s) { return Varies(s.c.dilation.values); }, {"dilated"});
    for (const ListForm spelling : AllValues<ListForm>()) {
      Add(fmt::format("kernel={}", Name(spelling)), "how the kernel is spelled",
          [spelling](auto& s) { return SpellingOf(s.c.kernel, s.c.rank()) == spelling; });
    }
    Add("stride=one_element", "one listed stride stands for several axes",
        [](auto& s) { return SpellingOf(s.c.stride, s.c.rank()) == ListForm::kOneElement; });
    Add("dilation=one_element", "one listed dilation stands for several axes",
        [](auto& s) { return SpellingOf(s.c.dilation, s.c.rank()) == ListForm::kOneElement; });
  }

  void AddPadding() {
    Add("padded", "the padding is not zero",
        AnyAxis([](const Axis& a) { return a.pad_begin != 0 || a.pad_end != 0; }));
    Add("pad_negative", "a padding is negative, which crops",
        AnyAxis([](const Axis& a) { return std::min(a.pad_begin, a.pad_end) < 0; }), {"padded"});
    MarkFeature();
    Add("pad_asymmetric", "the two ends of an axis are padded differently",
        AnyAxis([](const Axis& a) { return a.pad_begin != a.pad_end; }), {"padded"});
    Add("pad_nonsquare", "the padding differs between axes",
        [](auto& s) {
          return Varies(s.conv.Each(&Axis::pad_begin)) || Varies(s.conv.Each(&Axis::pad_end));
        },
        {"padded"});
    Add("pad_reaches_kernel", "a padding is at least the dilated kernel",
        AnyAxis([](const Axis& a) { return std::max(a.pad_begin, a.pad_end) >= a.span(); }),
        {"padded"});
    const Test has_tail = AnyAxis([](const Axis& a) {
      return a.output > 0 && (a.output - 1) * a.stride + a.span() < a.pad_begin + a.input;
    });
    Add("input_has_unread_tail", "the last window ends before the input does",
        [has_tail](auto& s) { return !s.c.transposed() && has_tail(s); }, {"strided", "forward"});
    Add("output_padded", "the output padding is not zero",
        AnyAxis([](const Axis& a) { return a.output_padding > 0; }), {"transposed"});
    Add("padding_automatic", "one of the three \"same\" paddings",
        [](auto& s) { return s.c.padding.IsAutomatic(); });
    for (const ListForm spelling : AllValues<ListForm>()) {
      Add(fmt::format("padding={}", Name(spelling)), "how the padding is spelled",
          [spelling](auto& s) {
            return s.c.padding.kind == PaddingKind::kSymmetric &&
                   SpellingOf(s.c.padding.symmetric, s.c.rank()) == spelling;
          });
    }
    for (const PaddingKind kind : AllValues<PaddingKind>()) {
      if (kind == PaddingKind::kSymmetric) continue;
      Add(fmt::format("padding={}", Name(kind)), "how the padding is spelled",
          [kind](auto& s) { return s.c.padding.kind == kind; });
      if (Padding{kind}.IsAutomatic()) traits.back().implied.set(Index("padding_automatic"));
    }
  }

  void AddChannels() {
    Add("ungrouped", "there is one group", [](auto& s) { return s.c.groups == 1; });
    Add("grouped", "there are several groups", [](auto& s) { return s.c.groups > 1; });
    Add("many_groups", "there are 16 groups or more", [](auto& s) { return s.c.groups >= 16; },
        {"grouped"});
    for (const auto& [side, count] :
         {std::pair{"in", &Geometry::group_in}, std::pair{"out", &Geometry::group_out}}) {
      const auto add = [&](std::string_view name, std::string_view meaning, auto holds) {
        Add(fmt::format("{}_{}", side, name),
            fmt::format("{}put channels per group: {}", side, meaning),
            [count, holds](const Subject& s) { return holds((s.conv.*count)()); });
      };
      add("channel_single", "one", [](int64_t n) { return n == 1; });
      add("channels_several", "two or more", [](int64_t n) { return n > 1; });
      const size_t several = traits.size() - 1;
      add("channels_wide", "16 or more", [](int64_t n) { return n >= 16; });
      add("channels_aligned", "a multiple of 8", [](int64_t n) { return n % 8 == 0; });
      add("channel_tail", "above 4 and no multiple of 4",
          [](int64_t n) { return n > 4 && n % 4 != 0; });
      for (size_t i = several + 1; i < traits.size(); ++i) traits[i].implied.set(several);
    }
    Add("depthwise", "several groups of one input channel",
        [](auto& s) { return s.c.groups > 1 && s.conv.group_in() == 1; },
        {"grouped", "in_channel_single"});
    Add("depthwise_multiplier", "depthwise, with several outputs per group",
        [](auto& s) { return s.c.groups > 1 && s.conv.group_in() == 1 && s.conv.group_out() > 1; },
        {"depthwise", "out_channels_several"});
    Add("long_sum", "an output sums 1,024 products or more",
        [](auto& s) { return s.conv.Taps() >= 1024; });
  }

  void AddShapes() {
    Add("empty_batch", "a batch is 0", AnyInput([](const Dims& d) { return d[0] == 0; }));
    Add("batched", "a batch is above 1", AnyInput([](const Dims& d) { return d[0] > 1; }));
    Add("batch_large", "a batch is 16 or more", AnyInput([](const Dims& d) { return d[0] >= 16; }),
        {"batched"});
    Add("input_unit_axis", "the input is 1 on a spatial axis",
        AnyAxis([](const Axis& a) { return a.input == 1; }));
    Add("output_unit_axis", "the output is 1 on a spatial axis",
        AnyAxis([](const Axis& a) { return a.output == 1; }));
    Add("input_large", "the input is 32 or more on a spatial axis",
        AnyAxis([](const Axis& a) { return a.input >= 32; }));
    Add("several_inputs", "one operator runs more than once",
        [](auto& s) { return s.c.inputs.size() > 1; });
    Add("shape_changes", "an input's shape differs from the one before",
        AnyTransition(std::not_equal_to{}), {"several_inputs"});
    Add("shape_grows", "an input has more elements than the one before",
        AnyTransition([](const Dims& a, const Dims& b) { return Elements(b) > Elements(a); }),
        {"shape_changes"});
    Add("shape_shrinks", "an input has fewer elements than the one before",
        AnyTransition([](const Dims& a, const Dims& b) { return Elements(b) < Elements(a); }),
        {"shape_changes"});
    Add("batch_changes", "an input's batch differs from the one before",
        AnyTransition([](const Dims& a, const Dims& b) { return a[0] != b[0]; }),
        {"shape_changes"});
    Add("shape_repeats", "an input has the shape of an earlier one",
        [](auto& s) {
          return std::ranges::any_of(
              s.c.inputs, [&](const Dims& d) { return std::ranges::count(s.c.inputs, d) > 1; });
        },
        {"several_inputs"});
    Add("output_padding_changes", "the output padding differs between runs",
        [](auto& s) {
          return std::ranges::any_of(s.graphs, [&](const Graph& graph) {
            return !std::ranges::equal(graph.conv.axes, s.conv.axes, {}, &Axis::output_padding,
                                       &Axis::output_padding);
          });
        },
        {"output_padded", "several_inputs"});
  }

  void AddTypes() {
    Add("float", "the input type is a float", [](auto& s) { return !IsQuantized(s.c.dtype); });
    Add("quantized", "the input type is quantized", [](auto& s) { return IsQuantized(s.c.dtype); });
    for (const DType type : AllValues<DType>()) {
      if (type == DType::kInt32) continue;
      Add(fmt::format("dtype={}", Name(type)), "the input type",
          [type](auto& s) { return s.c.dtype == type; },
          {IsQuantized(type) ? "quantized" : "float"});
    }
    const auto usual = [](const Case& c) { return Case{{.output_padding = {}}, {}, c.dtype}; };
    Add("mixed_weights", "the weight type is not the input type's default", [usual](auto& s) {
      return s.c.weight_dtype && s.c.weight_dtype != usual(s.c).WeightType();
    });
    Add("mixed_output", "the output type is not the input type's default", [usual](auto& s) {
      return s.c.output_dtype && s.c.output_dtype != usual(s.c).OutputType();
    });
    for (const DType type : AllValues<DType>()) {
      if (type == DType::kQint8Dynamic) continue;
      Add(fmt::format("output_dtype={}", Name(type)), "the output type, where not the default",
          [=](auto& s) { return s.c.output_dtype == type && type != usual(s.c).OutputType(); },
          {"mixed_output"});
      if (type == DType::kQint16 || type == DType::kInt32) continue;
      Add(fmt::format("weight_dtype={}", Name(type)), "the weight type, where not the default",
          [=](auto& s) { return s.c.weight_dtype == type && type != usual(s.c).WeightType(); },
          {"mixed_weights"});
    }
    Add("per_channel", "each output channel has its own weight scale",
        [](auto& s) { return s.zero_points.per_channel; });
    Add("input_zero_point", "the input's zero point is not 0",
        [](auto& s) { return s.zero_points.input != 0; }, {"quantized"});
    Add("weight_zero_point", "the weights' zero point is not the middle of their range",
        [](auto& s) { return s.zero_points.weight != MiddleCode(s.c.WeightType()); });
    Add("output_zero_point", "the output's zero point is not 0",
        [](auto& s) { return s.zero_points.output != 0; }, {"quantized"});
    Add("bias_scale", "the bias has its own scale",
        [](auto& s) { return s.c.bias && s.c.quantization.bias_scale; }, {"bias", "quantized"});
    Add("data=real", "the data is real-valued",
        [](auto& s) { return s.c.data.mode == DataMode::kReal; });
    Add("data=full_range", "8-bit weights take their whole range",
        [](auto& s) {
          return s.c.data.mode == DataMode::kReal && s.c.data.full_range &&
                 IsCoded(s.c.WeightType());
        },
        {"data=real"});
  }

  void AddMemory() {
    for (const Order order : AllValues<Order>()) {
      Add(fmt::format("layout={}", Name(order)), "the order of activations in memory",
          [order](auto& s) { return s.c.layout && s.c.layout->order == order; });
      Add(fmt::format("weight_layout={}", Name(order)), "the order of weights in memory",
          [order](auto& s) { return s.c.weight_layout == order; });
    }
    Add("noncontiguous", "a tensor is a slice of a larger one",
        [](auto& s) { return s.c.layout && s.c.layout->HasGaps(); });
    for (const auto& [name, gap] : {std::pair{"input_channel_gap", &Layout::input_channel_gap},
                                    std::pair{"input_row_gap", &Layout::input_row_gap},
                                    std::pair{"output_channel_gap", &Layout::output_channel_gap}}) {
      Add(name, "that gap in the layout is not zero",
          [gap](auto& s) { return s.c.layout && (*s.c.layout).*gap > 0; }, {"noncontiguous"});
    }
    Add("runtime_weights", "the weights are an input, not a constant",
        [](auto& s) { return s.c.runtime_weights; });
    Add("guard=before", "buffers start at a guard page instead of ending at one",
        [](auto& s) { return s.c.guard == GuardSide::kBefore; });
  }

  void AddSteps() {
    Add("before=pad", "a pad operator comes first", [](auto& s) { return !s.c.before.empty(); });
    for (const PadMode mode : AllValues<PadMode>()) {
      Add(fmt::format("pad_mode={}", Name(mode)), "what that pad operator fills with",
          [mode](auto& s) { return std::ranges::count(s.c.before, mode, &node::Pad::mode) > 0; },
          {"before=pad"});
    }
    Add("followed", "an operator follows", [](auto& s) { return !s.c.then.empty(); });
    Add("then_chain", "several operators follow", [](auto& s) { return s.c.then.size() > 1; },
        {"followed"});
    Add("activation", "a ReLU, ReLU6 or clamp follows",
        [](auto& s) { return std::ranges::any_of(s.c.then, &Step::Clamps); }, {"followed"});
    for (const Step& step : Step::All()) {
      const auto is_alike = [kind = step.node.index()](const Step& own) {
        return own.node.index() == kind;
      };
      Add(fmt::format("then={}", step.kind().name), "that operator follows",
          [is_alike](auto& s) { return std::ranges::any_of(s.c.then, is_alike); },
          {step.Clamps() ? "activation" : "followed"});
      if (step.kind().is_feature) MarkFeature();
    }
  }

  void AddGradients() {
    Add("gradients", "a gradient is computed too", [](auto& s) { return !s.c.gradients.empty(); });
    for (const Gradient gradient : AllValues<Gradient>()) {
      Add(fmt::format("gradient={}", Name(gradient)), "that gradient is computed too",
          [gradient](auto& s) { return s.c.Wants(gradient); }, {"gradients"});
      MarkFeature();
    }
  }

  void AddSpecials() {
    Add("special_values", "a tensor holds a NaN or an infinity", [](auto& s) {
      return std::ranges::any_of(AllValues<Special>(),
                                 [&](Special one) { return s.c.HasSpecial(one); });
    });
    MarkFeature();
    for (const Special special : AllValues<Special>()) {
      Add(fmt::format("special={}", Name(special)), "a tensor holds that value",
          [special](auto& s) { return s.c.HasSpecial(special); }, {"special_values"});
    }
    Add("data=one_sign", "no value is negative", [](auto& s) { return s.c.data.one_sign; });
  }

  void AddViews() {
    const auto any_view = [](auto holds) {
      return [holds](const Subject& s) {
        return std::ranges::any_of(
            std::array{&s.c.input_view, &s.c.weight_view, &s.c.output_gradient_view},
            [&](const auto* view) { return *view && holds(**view); });
      };
    };
    Add("view", "a tensor is a view of other memory", any_view([](const View&) { return true; }));
    for (const auto& [name, view] : {std::pair{"input_view", &Case::input_view},
                                     {"weight_view", &Case::weight_view},
                                     {"output_gradient_view", &Case::output_gradient_view}}) {
      Add(name, "that tensor is such a view", [view](auto& s) { return (s.c.*view).has_value(); },
          {"view"});
      MarkFeature();
    }
    Add("view=permuted", "its dimensions lie in another order",
        any_view([](const View& v) { return !std::ranges::is_sorted(v.order); }), {"view"});
    Add("view=strided", "it skips elements", any_view([](const View& v) { return v.step > 1; }),
        {"view"});
    Add("view=broadcast", "it repeats one element",
        any_view([](const View& v) { return v.step == 0; }), {"output_gradient_view"});
  }

  void AddInvalid() {
    Add("invalid_argument", "an argument is replaced by what a malformed case would hold",
        [](auto& s) { return s.c.IsInvalid(); });
    MarkFeature();
    const auto add = [this](std::string name, std::string meaning, Test test) {
      Add(std::move(name), std::move(meaning), std::move(test), {"invalid_argument"});
    };
    add("meaningless", "no reading of it gives a convolution, so it must be declined",
        [](auto& s) { return IsMeaningless(s.c); });
    ForEachKey<Invalid>([&](const auto& key) {
      add(fmt::format("invalid={}", key.name), "that argument is replaced",
          [member = key.member](auto& s) { return (s.c.invalid.*member).has_value(); });
    });
    const auto any_number = [](auto holds) {
      return
          [holds](const Subject& s) { return std::ranges::any_of(s.c.invalid.Numbers(), holds); };
    };
    add("invalid_zero", "it holds a 0", any_number([](int64_t n) { return n == 0; }));
    add("invalid_negative", "it holds a negative number",
        any_number([](int64_t n) { return n < 0; }));
    add("invalid_enormous", "it holds a number above 2^24",
        any_number([](int64_t n) { return n > 1 << 24; }));
    add("invalid_length", "it is a list of the wrong length",
        [](auto& s) { return s.c.invalid.HasWrongLength(s.c.rank()); });
  }

  void AddSizes() {
    Add("size=layer", "over 10^7 multiplications, as in a real model",
        [](auto& s) { return Products(s.graphs) > 10'000'000; });
    Add("size=streamed", "a tensor has over 2^27 elements, and crosses to the worker in pieces",
        [](auto& s) { return FootprintOf(s.c, s.graphs).IsStreamed(); });
    MarkFeature();
    Add("size=huge", "a tensor has 2^31 bytes or more",
        [](auto& s) { return FootprintOf(s.c, s.graphs).most_bytes >= int64_t{1} << 31; },
        {"size=streamed"});
  }
};

const Vocabulary& TheVocabulary() {
  static const Vocabulary vocabulary;
  return vocabulary;
}

}  // namespace

const std::vector<Trait>& AllTraits() { return TheVocabulary().traits; }

TraitSet TraitsOf(const Case& c) {
  const std::vector<Graph> graphs = Resolve(c);
  const Subject subject{c, graphs};
  const std::vector<Test>& tests = TheVocabulary().tests;
  TraitSet traits;
  for (size_t i = 0; i < tests.size(); ++i)
    traits.set(i, Includes(traits, AllTraits()[i].implied) && tests[i](subject));
  return traits;
}

TraitSet FeaturesNeededBy(const Case& c, const std::vector<Graph>& graphs) {
  const Subject subject{c, graphs};
  const Vocabulary& vocabulary = TheVocabulary();
  TraitSet needed;
  for (size_t i = 0; i < vocabulary.tests.size(); ++i) {
    if (vocabulary.features[i] && vocabulary.tests[i](subject)) needed.set(i);
  }
  return needed;
}

const TraitSet& AllFeatures() { return TheVocabulary().features; }

std::vector<std::string> TraitNames(const TraitSet& traits) {
  std::vector<std::string> names;
  for (size_t i = 0; i < AllTraits().size(); ++i) {
    if (traits[i]) names.push_back(AllTraits()[i].name);
  }
  return names;
}

TraitSet TraitsNamed(std::span<const std::string> names) {
  TraitSet traits;
  for (const std::string& name : names) traits.set(TheVocabulary().Index(name));
  return traits;
}

TraitPattern TraitPattern::Parse(std::span<const std::string> terms) {
  TraitPattern pattern;
  for (const std::string_view term : terms) {
    const bool negated = term.starts_with('!');
    (negated ? pattern.absent : pattern.present).set(TheVocabulary().Index(term.substr(negated)));
  }
  return pattern;
}

}  // namespace convfuzz
