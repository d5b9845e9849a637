#include "harness/import/onednn_attributes.h"

#include <fmt/format.h>

#include <set>

#include "harness/import/words.h"

namespace convfuzz {
namespace {

// Stands for a zero point that the file does not give. The middle of s8 would be none at all.
int32_t SomeZeroPoint(DType type) { return type == DType::kQuint8 ? MiddleCode(type) : 1; }

// A mask has a bit for each dimension along which values differ. benchdnn also has names for them.
bool IsCommon(std::string_view mask) {
  return mask == "0" || mask == "common" || mask == "host_scalar";
}

bool IsPerOutputChannel(std::string_view mask, const OnednnProblem& problem, const Case& c) {
  if (mask == "per_oc") return true;
  if (mask == "3" || mask == "per_dim_01") return problem.weights_have_groups;
  return (mask == "1" || mask == "per_dim_0") &&
         (!problem.weights_have_groups || c.groups == c.out_channels);
}

// `entry` is TENSOR:MASK and perhaps more. A scale's value comes from the seed.
void ReadScale(std::string_view entry, const OnednnProblem& problem, Case& c) {
  const std::vector<std::string_view> parts = SplitAt(entry, ':');
  const std::string_view mask = PartOr(parts, 1, "");
  if (!IsCoded(c.WeightType())) throw Skip{"a case with float weights has no scales"};
  if (IsCommon(mask)) return;
  // Groups, as in "32x1", give one channel several scales.
  const bool has_blocks = parts.size() > 2 && parts.back().contains('x');
  if (parts[0] != "wei" || has_blocks || !IsPerOutputChannel(mask, problem, c)) {
    throw Skip{fmt::format("a case cannot have the scales {}", Excerpt(entry))};
  }
  c.quantization.per_channel = true;
}

// Version 2 scales the sum instead, where the output channel is dimension 1.
void ReadOutputScale(std::string_view entry, const OnednnProblem& problem, Case& c) {
  const std::string_view mask = SplitAt(entry, ':')[0];
  if (mask == "none") return;
  if (!IsCommon(mask) && mask != "2" && mask != "per_dim_1" && mask != "per_oc") {
    throw Skip{fmt::format("a case cannot have the output scales {}", Excerpt(entry))};
  }
  ReadScale(IsCommon(mask) ? "wei:common" : "wei:per_oc", problem, c);
}

// `entry` is TENSOR:MASK, and then the value, "*", a type or nothing.
void ReadZeroPoint(std::string_view entry, Case& c, Imported& imported) {
  const std::vector<std::string_view> parts = SplitAt(entry, ':');
  const bool is_input = parts[0] == "src" || parts[0] == "src0";
  if (!IsCommon(PartOr(parts, 1, "")) || (!is_input && parts[0] != "wei" && parts[0] != "dst")) {
    throw Skip{fmt::format("a case cannot have the zero points {}", Excerpt(entry))};
  }
  const auto set = [&](std::optional<int32_t>& zero_point, DType type) {
    std::string_view value = PartOr(parts, 2, "");
    if (value.ends_with('*')) value.remove_suffix(1);
    if (!value.empty() && value[0] != 's' && value[0] != 'u') {
      zero_point = NumberIn<int32_t>(value);
      return;
    }
    zero_point = SomeZeroPoint(type);
    imported.Note(fmt::format("a zero point of {} that is given only at run time became {}",
                              Name(type), *zero_point));
  };
  if (is_input) set(c.quantization.input_zero_point, c.dtype);
  if (parts[0] == "wei") set(c.quantization.weight_zero_point, c.WeightType());
  if (parts[0] == "dst") set(c.quantization.output_zero_point, c.OutputType());
}

bool ChangesNoResult(const std::string& key, std::string_view entry) {
  static const std::set<std::string> kKeys = {"attr-deterministic", "attr-scratchpad",
                                              "attr-scratchpad-mode"};
  if (key == "attr-fpmath" || key == "attr-fpmath-mode" || key == "attr-acc-mode") {
    return SplitAt(entry, ':')[0] == "strict";
  }
  return kKeys.contains(key) || (key == "attr-rounding-mode" && entry.ends_with(":environment"));
}

}  // namespace

void ReadOnednnAttributes(const OnednnProblem& problem, Case& c, Imported& imported) {
  for (const auto& [key, value] : problem.attributes) {
    if (key == "attr-post-ops" || value.empty()) continue;
    for (const std::string_view entry : SplitAt(value, '+')) {
      if (key == "attr-scales") {
        ReadScale(entry, problem, c);
      } else if (key == "attr-oscale") {
        ReadOutputScale(entry, problem, c);
      } else if (key == "attr-zero-points") {
        ReadZeroPoint(entry, c, imported);
      } else if (!ChangesNoResult(key, entry)) {
        throw Skip{fmt::format("a case cannot say {}={}", Excerpt(key), Excerpt(value))};
      }
    }
  }
}

}  // namespace convfuzz
