#include "harness/triage/ordinary.h"

#include <algorithm>
#include <set>

#include "harness/case/case_file.h"
#include "harness/case/graph.h"
#include "harness/case/spelling.h"
#include "harness/case/traits.h"
#include "harness/generate/edits.h"
#include "harness/generate/repair.h"

namespace convfuzz {
namespace {

// The least that a plausible layer has, and what one is grown to.
constexpr int64_t kLeastSize = 7;
constexpr int64_t kLeastChannels = 8;
constexpr int64_t kUsualSize = 14;
constexpr int64_t kUsualChannels = 32;

// As where a 1-D convolution is written as a 2-D one.
bool IsIdle(const Axis& axis) { return axis == Axis{}; }

bool RepeatsAStep(const Case& c) {
  const auto is_alike = [](const Step& a, const Step& b) {
    return a.node.index() == b.node.index() || (a.Clamps() && b.Clamps());
  };
  return std::ranges::adjacent_find(c.then, is_alike) != c.then.end();
}

// Of each list, the first edit after which the case still fails is kept.
using Choices = std::vector<Edit>;

Edit Lengthened(size_t first, size_t last, int64_t period) {
  return [=](Case& c) {
    for (Dims& shape : c.inputs) {
      for (size_t axis = first; axis <= last && axis < c.rank(); ++axis) {
        const int64_t least = kUsualSize + c.dilation[axis] * (c.kernel[axis] - 1) / 4 * 4;
        int64_t& size = shape[2 + axis];
        // Whole strides leave the same tail unread.
        while (size < least) size += period * (c.transposed() ? 1 : c.stride[axis]);
      }
    }
  };
}

Choices Widenings(size_t which) {
  Choices choices;
  const auto add = [&](auto wider) {
    choices.emplace_back([=](Case& c) {
      std::array counts{c.groups, c.in_channels() / c.groups, c.out_channels / c.groups};
      const bool is_depthwise = counts[0] > 1 && counts[1] == 1;
      if (is_depthwise != (which == 0) || counts[which] >= kLeastChannels) return;
      counts[which] = std::max(counts[which], wider(counts[which]));
      SetChannels(c, counts[0], counts[1], counts[2]);
    });
  };
  add([](int64_t) { return kUsualChannels; });
  add([](int64_t count) { return count + kUsualChannels; });
  add([](int64_t) { return kLeastChannels; });
  return choices;
}

void Respell(Case& c) {
  for (PerAxis* argument : {&c.kernel, &c.stride, &c.dilation, &c.padding.symmetric}) {
    if (argument->is_list) *argument = Expanded(*argument, c.rank());
  }
}

void TrimPadding(Case& c) {
  int64_t most = INT64_MAX;
  for (const Axis& axis : Resolve(c, 0).conv.axes) most = std::min(most, axis.span() - 1);
  const auto trim = [most](int64_t& amount) { amount = std::clamp<int64_t>(amount, 0, most); };
  std::ranges::for_each(c.padding.symmetric.values, trim);
  for (PadPair& pair : c.padding.pairs) std::ranges::for_each(pair, trim);
}

// Large enough for the case's padding and strides.
Edit Enlarged(int64_t least, bool keeps_parity) {
  return [=](Case& c) {
    for (const Axis& axis : Resolve(c, 0).conv.axes) {
      const int64_t needed = std::max({least, axis.pad_begin + 1, axis.pad_end + 1, axis.stride});
      for (int64_t& size : c.kernel.values) {
        if (size < needed) size = needed + (keeps_parity ? (needed - size) % 2 : 0);
      }
    }
    Repair(c);
    MakePossible(c);
  };
}

std::vector<Choices> Growths() {
  const auto at_most = [](PerAxis& argument, int64_t most) {
    for (int64_t& value : argument.values) value = std::min(value, most);
  };
  std::vector<Choices> growths = {{[](Case& c) {
                                    for (Dims& shape : c.inputs)
                                      shape[0] = std::max<int64_t>(shape[0], 1);
                                  }},
                                  {Respell},
                                  {Lengthened(0, 2, 1), Lengthened(0, 2, 8)}};
  for (size_t axis = 0; axis < 3; ++axis) growths.push_back({Lengthened(axis, axis, 1)});
  growths.push_back({Enlarged(3, false), Enlarged(1, true), TrimPadding});
  growths.push_back({[=](Case& c) { at_most(c.stride, std::max<int64_t>(2, c.kernel[0])); }});
  for (size_t which = 0; which < 3; ++which) growths.push_back(Widenings(which));
  // Where the two counts are mixed up, only equal ones give no error.
  growths.push_back({[](Case& c) {
    if (c.groups == 1 && std::max(c.in_channels(), c.out_channels) < kLeastChannels)
      SetChannels(c, 1, kUsualChannels, kUsualChannels);
  }});
  return growths;
}

}  // namespace

std::vector<std::string_view> OdditiesOf(const Case& c) {
  if (c.tensors.from_model) return {};
  if (c.IsInvalid()) return {"an argument is invalid"};
  if (!HasAnswer(c)) return {"it has no output"};
  const std::vector<Graph> graphs = Resolve(c);
  const auto any_axis = [&](auto holds) {
    return std::ranges::any_of(graphs, [&](const Graph& graph) {
      const bool has_real_axis = !std::ranges::all_of(graph.conv.axes, IsIdle);
      return std::ranges::any_of(graph.conv.axes, [&](const Axis& axis) {
        return !(has_real_axis && IsIdle(axis)) && holds(axis);
      });
    });
  };
  const auto has_any = [own = TraitsOf(c)](const std::vector<std::string>& names) {
    return (own & TraitsNamed(names)).any();
  };
  std::vector<std::string_view> oddities;
  const auto note = [&](bool holds, std::string_view oddity) {
    if (holds) oddities.push_back(oddity);
  };
  note(has_any({"empty_batch"}), "the batch is empty");
  note(std::max(c.in_channels(), c.out_channels) < kLeastChannels, "it has under 8 channels");
  note(any_axis([](auto& a) { return a.input < kLeastSize; }), "the input is under 7 on an axis");
  note(any_axis([&](auto& a) { return !c.transposed() && a.span() > a.input; }),
       "the kernel is larger than the input");
  note(has_any({"pad_negative", "pad_reaches_kernel"}),
       "a padding is negative, or as large as the kernel");
  note(any_axis([](auto& a) { return a.stride > std::max<int64_t>(2, a.span()); }),
       "a stride is above both 2 and the kernel");
  note(any_axis([](auto& a) { return a.output_padding >= a.stride; }),
       "the output padding reaches the stride");
  note(has_any({"pointwise"}) && has_any({"dilated"}), "a kernel of 1 is dilated");
  note(has_any({"kernel=one_element", "stride=one_element", "dilation=one_element",
                "padding=one_element"}),
       "a list has one element for several axes");
  note(RepeatsAStep(c), "an operator follows its own kind");
  note(has_any({"special_values"}), "the data holds a NaN or an infinity");
  return oddities;
}

Case GrowOrdinary(Case failing, const std::function<bool(const Case&)>& still_fails) {
  if (!HasAnswer(failing) || failing.IsInvalid() || !failing.tensors.empty()) return failing;
  PinZeroPoints(failing);
  std::set<std::string> tried;
  // A size that could not grow at first may once another has.
  for (int sweep = 0; sweep < 2 && (sweep == 0 || !IsPlausible(failing)); ++sweep) {
    for (const Choices& choices : Growths()) {
      for (const Edit& edit : choices) {
        std::optional<Case> grown = Apply(edit, failing);
        if (!grown || !HasAnswer(*grown) || !tried.insert(FormatCase(*grown)).second ||
            !still_fails(*grown)) {
          continue;
        }
        failing = *std::move(grown);
        break;
      }
    }
  }
  return failing;
}

}  // namespace convfuzz
