#include "harness/conform/profiles.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

void RemoveNamedPadding(Case& c) {
  if (c.padding.kind == PaddingKind::kPairs || c.padding.IsAutomatic()) c.padding = {};
}

template <size_t kRank>
void RemoveRank(Case& c) {
  if (c.rank() != kRank) return;
  for (Dims& shape : c.inputs) shape.resize(4, 3);
}

void RemoveLayouts(Case& c) {
  c.layout.reset();
  c.weight_layout.reset();
  c.runtime_weights = false;
}

void RemoveFusions(Case& c) {
  c.before.clear();
  std::erase_if(c.then, [](const Step& step) { return !step.Clamps(); });
  if (c.then.size() > 1) c.then.resize(1);
}

void RemoveMixedTypes(Case& c) {
  c.output_dtype.reset();
  c.quantization.bias_scale.reset();
  if (c.dtype == DType::kQuint8 && c.weight_dtype == DType::kQuint8) return;
  c.weight_dtype.reset();
  c.quantization.weight_zero_point.reset();
}

void RemoveViews(Case& c) { c.input_view = c.weight_view = c.output_gradient_view = std::nullopt; }

}  // namespace

TraitSet Capability::Signs() const {
  TraitSet signs;
  for (const std::vector<std::string>& part : parts) signs |= TraitsNamed({part.data(), 1});
  return signs;
}

std::span<const ProfileType> AllProfileTypes() {
  static const std::vector<ProfileType> types = [] {
    using Names = std::vector<std::string>;
    std::vector<ProfileType> all;
    for (const DType type : AllValues<DType>()) {
      if (type == DType::kInt32) continue;
      all.push_back({Name(type), type, TraitsNamed(Names{fmt::format("dtype={}", Name(type))})});
      if (type != DType::kQuint8) continue;
      // Libraries have either this or signed weights, and few have both.
      all.push_back({"quint8_quint8", type,
                     TraitsNamed(Names{"dtype=quint8", "weight_dtype=quint8"}),
                     TraitsNamed(Names{"mixed_weights", "weight_zero_point"})});
    }
    return all;
  }();
  return types;
}

std::span<const Capability> AllCapabilities() {
  static const std::vector<Capability> capabilities = {
      {"2d", {}, [](Case&) {}},
      {"padding",
       {{"padding=same"}, {"padding=same_upper"}, {"padding=same_lower"}, {"padding=pairs"}},
       RemoveNamedPadding},
      {"activation",
       {{"then=relu"}, {"then=relu6"}, {"then=clamp"}},
       [](Case& c) { std::erase_if(c.then, [](const Step& step) { return step.Clamps(); }); }},
      {"1d", {{"rank=1"}}, RemoveRank<1>},
      {"reshape", {{"several_inputs"}}, [](Case& c) { c.inputs.resize(1); }},
      {"transposed", {{"transposed"}}, [](Case& c) { c.op = Op::kConv; }},
      {"3d", {{"rank=3"}}, RemoveRank<3>},
      {"layouts",
       {{"layout=channels_last"},
        {"layout=channels_first"},
        {"weight_layout=channels_last"},
        {"weight_layout=channels_first"},
        {"runtime_weights"},
        {"input_channel_gap", "layout=channels_last"},
        {"output_channel_gap", "layout=channels_last"},
        {"input_row_gap", "layout=channels_first"}},
       RemoveLayouts},
      {"fusions",
       {{"then=channel_add"},
        {"then=residual_add"},
        {"then=batch_norm"},
        {"then=second_consumer"},
        {"then=conv"},
        {"then=leaky_relu"},
        {"then=hardswish"},
        {"then=sigmoid"},
        {"then_chain", "then=residual_add", "then=relu"},
        {"before=pad"}},
       RemoveFusions},
      {"mixed_types",
       {{"mixed_output"}, {"mixed_weights"}, {"weight_zero_point"}, {"bias_scale"}},
       RemoveMixedTypes},
      {"gradients",
       {{"gradient=input"}, {"gradient=weight"}, {"gradient=bias"}},
       [](Case& c) { c.gradients.clear(); }},
      {"views",
       {{"input_view"}, {"weight_view"}, {"output_gradient_view", "gradient=input"}},
       RemoveViews},
      {"special_values", {{"special_values"}}, [](Case& c) { c.data.special.clear(); }},
  };
  return capabilities;
}

std::string ProfileName(const ProfileType& type, const Capability& capability) {
  return fmt::format("{}/{}", type.name, capability.name);
}

std::string ProfileOf(const TraitSet& traits) {
  static const std::vector<TraitSet> signs = [] {
    std::vector<TraitSet> each(AllCapabilities().size());
    std::ranges::transform(AllCapabilities(), each.begin(), &Capability::Signs);
    return each;
  }();
  const auto types = AllProfileTypes() | std::views::reverse;
  const ProfileType& type = *std::ranges::find_if(
      types, [&](const ProfileType& one) { return Includes(traits, one.traits); });
  size_t rarest = signs.size() - 1;
  while (rarest > 0 && (traits & signs[rarest] & ~type.natural).none()) --rarest;
  return ProfileName(type, AllCapabilities()[rarest]);
}

Claims ClaimsOf(const Description& backend, std::span<const NamedCase> cases) {
  std::map<std::string, std::vector<TraitSet>> members;
  for (const NamedCase& c : cases) {
    if (!c.profile.empty()) members[c.profile].push_back(TraitsOf(c.spelled));
  }
  Claims claims;
  for (const ProfileType& type : AllProfileTypes()) {
    for (const Capability& capability : AllCapabilities()) {
      const std::string name = ProfileName(type, capability);
      if (members.contains(name)) claims.push_back({name});
    }
  }
  for (const Variant& variant : backend.variants) {
    const std::vector<TraitPattern> avoid = AvoidedBy(variant);
    const auto is_allowed = [&](const TraitSet& traits) {
      return CountHolding(avoid, traits) == 0;
    };
    for (ProfileTally& profile : claims) {
      if (std::ranges::any_of(members[profile.name], is_allowed))
        profile.variants.push_back(variant.options);
    }
  }
  return claims;
}

}  // namespace convfuzz
