// The defaults and derived sizes are those of str2desc in oneDNN's tests/benchdnn/conv/conv_aux.cpp
// and deconv/deconv_aux.cpp.
#include "harness/import/benchdnn_descriptor.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "harness/case/graph.h"
#include "harness/case/validate.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace {

constexpr auto kKeys = NameList("g", "mb", "ic", "oc", "id", "ih", "iw", "od", "oh", "ow", "kd",
                                "kh", "kw", "sd", "sh", "sw", "pd", "ph", "pw", "dd", "dh", "dw");

class Descriptor {
 public:
  explicit Descriptor(std::string_view text) {
    while (!text.empty() && text[0] != 'n') {
      text.remove_prefix(text[0] == '_' ? 1 : ReadEntry(text));
    }
    if (text.empty()) return;
    name_ = text.substr(1);
    if (std::erase(name_, '"') % 2 != 0) throw InputError("the name has no closing quote");
  }

  const std::string& name() const { return name_; }

  std::optional<int64_t> Find(const std::string& key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? std::nullopt : std::optional(found->second);
  }

  int64_t Positive(const std::string& key, std::optional<int64_t> fallback = {}) const {
    const int64_t value = Find(key).value_or(fallback.value_or(0));
    if (value == 0) throw InputError(fmt::format("{} is missing or 0", key));
    return value;
  }

  // Whether any entry of the axis 'd', 'h' or 'w' differs from its default.
  bool Has(char axis) const {
    return std::ranges::any_of(values_, [axis](const auto& entry) {
      const auto& [key, value] = entry;
      return key.back() == axis && value != (key[0] == 's' ? 1 : 0);
    });
  }

 private:
  // Returns the length of the key and number that `text` starts with.
  size_t ReadEntry(std::string_view text) {
    const auto key = std::ranges::find_if(kKeys, [&](auto k) { return text.starts_with(k); });
    if (key == kKeys.end()) {
      throw InputError(fmt::format("no descriptor key starts \"{}\"", Excerpt(text)));
    }
    int64_t value = 0;
    const auto [end, error] =
        std::from_chars(text.data() + key->size(), text.data() + text.size(), value);
    if (error != std::errc{} || value < 0 || value > kMaxDimension) {
      throw InputError(fmt::format("{} needs a number from 0 to {}", *key, kMaxDimension));
    }
    if (!values_.emplace(*key, value).second) {
      throw InputError(fmt::format("{} is given twice", *key));
    }
    return end - text.data();
  }

  std::map<std::string, int64_t> values_;
  std::string name_;
};

// A lone depth stands for a cube, and a lone height for a square.
std::string AxisLetters(const Descriptor& descriptor) {
  const bool height = descriptor.Has('h');
  const bool width = descriptor.Has('w');
  if (descriptor.Has('d')) {
    if (height != width) throw InputError("with id, give both ih and iw or neither");
    return height ? "dhw" : "ddd";
  }
  if (!height && !width) throw InputError("no spatial size: give id, ih or iw");
  if (!height) return "w";
  return width ? "hw" : "hh";
}

// benchdnn gives the padding before an axis, and pads or crops its end to reach the output's size.
Axis ReadAxis(const Descriptor& descriptor, char letter, bool transposed) {
  const auto key = [letter](char quantity) { return std::string{quantity, letter}; };
  Axis axis{descriptor.Positive(key('i')), descriptor.Positive(key('k')),
            descriptor.Positive(key('s'), 1), descriptor.Find(key('d')).value_or(0) + 1};
  const std::optional<int64_t> given_padding = descriptor.Find(key('p'));
  axis.output = descriptor.Find(key('o')).value_or(0);
  const bool output_is_given = axis.output > 0;
  if (!output_is_given) {
    const int64_t padding = 2 * given_padding.value_or(0);
    axis.output = transposed ? (axis.input - 1) * axis.stride + axis.span() - padding
                             : (axis.input - axis.span() + padding) / axis.stride + 1;
    if (axis.output <= 0) throw InputError(fmt::format("{} comes out below 1", key('o')));
  }
  const int64_t total = transposed ? (axis.input - 1) * axis.stride + axis.span() - axis.output
                                   : (axis.output - 1) * axis.stride + axis.span() - axis.input;
  axis.pad_begin = given_padding.value_or(output_is_given ? total / 2 : 0);
  axis.pad_end = total - axis.pad_begin;
  if (transposed) {
    axis.output_padding = std::max<int64_t>(0, -axis.pad_end);
    axis.pad_end += axis.output_padding;
    return axis;
  }
  // Any end padding less than a stride above that one gives the same windows.
  for (const int64_t plainer : {axis.pad_begin, int64_t{0}}) {
    if (plainer >= axis.pad_end && plainer < axis.pad_end + axis.stride) {
      axis.pad_end = plainer;
      break;
    }
  }
  return axis;
}

}  // namespace

Layer ParseDescriptor(std::string_view text, Op op) {
  const Descriptor descriptor(text);
  Geometry conv{op == Op::kConvTranspose, descriptor.Find("mb").value_or(2),
                descriptor.Positive("ic"), descriptor.Positive("oc"), descriptor.Positive("g", 1)};
  if (conv.in_channels % conv.groups != 0 || conv.out_channels % conv.groups != 0) {
    throw InputError(fmt::format("g is {}, which does not divide both ic{} and oc{}", conv.groups,
                                 conv.in_channels, conv.out_channels));
  }
  std::vector<PadPair> padding;
  for (const char letter : AxisLetters(descriptor)) {
    const Axis& axis = conv.axes.emplace_back(ReadAxis(descriptor, letter, conv.transposed));
    padding.push_back({axis.pad_begin, axis.pad_end});
  }
  if (std::ranges::any_of(padding, [](PadPair pair) { return std::ranges::min(pair) < 0; })) {
    return {descriptor.name(), "", std::unexpected("its sizes need negative padding")};
  }
  return {descriptor.name(), "",
          Case{{.op = op,
                .out_channels = conv.out_channels,
                .kernel = Spelled(conv.Each(&Axis::kernel)),
                .stride = Spelled(conv.Each(&Axis::stride)),
                .dilation = Spelled(conv.Each(&Axis::dilation)),
                .padding = Spelled(padding),
                .output_padding = {Spelled(conv.Each(&Axis::output_padding))},
                .groups = conv.groups},
               {conv.InputShape()}}};
}

}  // namespace convfuzz
