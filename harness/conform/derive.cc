#include "harness/conform/derive.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "harness/conform/combinations.h"
#include "harness/conform/cover.h"
#include "harness/format/hash.h"

namespace convfuzz {
namespace {

using Names = std::vector<std::string>;

// How much of a profile some cases test. Each includes the one before.
enum class Depth : uint8_t {
  kSketch,   // Each trait of its capability, and each of the main ones.
  kOwn,      // Each trait of its capability with every other trait.
  kPairs,    // Every pair.
  kTriples,  // Every triple, but for how the arguments are spelled.
};

// The commoner a profile is, the more backends gain from each of its cases.
Depth QuickDepth(const ProfileType& type, const Capability& capability) {
  const auto is_among = [](std::string_view name, const Names& names) {
    return std::ranges::count(names, name) > 0;
  };
  const bool is_plain = capability.parts.empty();
  const bool is_f32 = type.name == "f32";
  if (!is_f32 && !is_among(type.name, {"qint8", "quint8", "quint8_quint8"}))
    return is_plain ? Depth::kOwn : Depth::kSketch;
  if (is_plain && is_f32) return Depth::kTriples;
  if (is_plain || capability.name == "transposed") return Depth::kPairs;
  return is_f32 || is_among(capability.name, {"padding", "activation", "1d", "reshape"})
             ? Depth::kOwn
             : Depth::kSketch;
}

const Capability& CapabilityNamed(std::string_view name) {
  return *std::ranges::find(AllCapabilities(), name, &Capability::name);
}

// The trait, and those that are kinds of it.
TraitSet WithNarrower(const std::string& name) {
  const TraitSet broad = TraitsNamed({&name, 1});
  TraitSet traits = broad;
  for (size_t i = 0; i < AllTraits().size(); ++i) {
    if ((AllTraits()[i].implied & broad).any()) traits.set(i);
  }
  return traits;
}

// The cases of one profile. A case tests nothing on a backend that declines it, so each has one
// part of the capability and no other, until the parts are crossed on purpose.
class ProfileDeriver {
 public:
  ProfileDeriver(const ProfileType& type, const Capability& capability, const Coverer& coverer)
      : type_(type),
        capability_(capability),
        coverer_(coverer),
        random_(HashText(ProfileName(type, capability))) {}

  void AddQuick() {
    const Depth depth = QuickDepth(type_, capability_);
    if (capability_.parts.empty() && depth > Depth::kOwn) AddNarrowest(depth);
    if (!capability_.parts.empty() && depth == Depth::kSketch) AddOrdinary();
    AddParts(depth);
    if (depth == Depth::kPairs) AddGrouped();
    if (depth >= Depth::kPairs) AddDegenerate();
    if (type_.name != "f32") return;
    AddCrossed({&CapabilityNamed("activation"), &CapabilityNamed("reshape")},
               TraitsNamed(Names{"activation", "batch_changes"}));
  }

  void AddFull() {
    AddParts(Depth::kPairs);
    if (type_.name != "f32") return;
    for (const Capability& other : AllCapabilities()) {
      if (!other.parts.empty()) AddCrossed({&other}, TraitsNamed(other.parts[0]));
    }
  }

  // Those added since the last call, as in "quick/qint8/transposed/003-k3x2".
  std::vector<NamedCase> Take(std::string_view level) {
    std::vector<NamedCase> named;
    for (; taken_ < cases_.size(); ++taken_) {
      const Case& c = cases_[taken_].spelled;
      named.push_back({fmt::format("{}/{}/{:03}-k{}", level, ProfileName(type_, capability_),
                                   named.size() + 1, fmt::join(c.kernel.values, "x")),
                       c});
    }
    return named;
  }

 private:
  std::vector<Names> Parts() const {
    if (capability_.parts.empty()) return {{"rank=2"}};
    std::vector<Names> parts = capability_.parts;
    std::erase_if(parts,
                  [&](const Names& part) { return Includes(type_.natural, TraitsNamed(part)); });
    return parts;
  }

  Region RegionOf(const Names& part, const Names& without = {}) const {
    const TraitSet required = TraitsNamed(part);
    Region region{&type_, {}, {required, Combinations::Masking() | TraitsNamed(without)}};
    for (const Capability& capability : AllCapabilities()) {
      const TraitSet signs = capability.Signs() & ~type_.natural;
      if ((signs & required).any()) region.capabilities.push_back(&capability);
      region.pattern.absent |= signs;
    }
    region.pattern.absent &= ~required;
    return region;
  }

  Goal GoalOf(Depth depth, const Names& part) const {
    const TraitSet own = WithNarrower(part[0]);
    if (depth == Depth::kSketch) {
      const TraitSet main =
          TraitsNamed(Names{"bias", "strided", "dilated", "padded", "ungrouped", "grouped",
                            "depthwise", "batched", "per_channel", "input_zero_point"});
      return {2, type_.traits | own | main, type_.traits};
    }
    if (depth == Depth::kOwn) return {.anchors = own};
    if (depth == Depth::kPairs) return {};
    return {3, ~TraitsNamed(Names{"kernel=scalar", "kernel=one_element", "kernel=list",
                                  "stride=one_element", "dilation=one_element", "padding=scalar",
                                  "padding=one_element", "padding=list", "padding=valid",
                                  "data=one_sign"})};
  }

  void Add(const Region& region, const Goal& goal) {
    for (Candidate& c : coverer_.Cover(region, goal, cases_, random_))
      cases_.push_back(std::move(c));
  }

  void AddParts(Depth depth) {
    for (const Names& part : Parts()) {
      if (depth == Depth::kTriples) Add(RegionOf(part), GoalOf(Depth::kPairs, part));
      Add(RegionOf(part), GoalOf(depth, part));
    }
  }

  // For a backend that is only a matrix product, and for one that lacks groups or dilation.
  void AddNarrowest(Depth depth) {
    const Names part = Parts()[0];
    const bool is_deepest = depth == Depth::kTriples;
    if (is_deepest) {
      Add(RegionOf(part, {"spatial_kernel", "strided", "padded", "grouped", "dilated"}),
          GoalOf(Depth::kOwn, part));
    }
    Add(RegionOf(part, {"grouped", "dilated"}),
        GoalOf(is_deepest ? Depth::kPairs : Depth::kOwn, part));
  }

  // Libraries have other kernels and another order of weights for groups, so pairs count anew.
  void AddGrouped() {
    Names part = Parts()[0];
    part.emplace_back("grouped");
    const Region region = RegionOf(part);
    std::vector<Candidate> grouped = cases_;
    std::erase_if(grouped, [&](const Candidate& c) { return !region.pattern.Matches(c.traits); });
    std::ranges::move(coverer_.Cover(region, {}, grouped, random_), std::back_inserter(cases_));
  }

  // A sketch has few cases, and a backend that has the capability must be able to run one.
  void AddOrdinary() {
    const Names part = Parts()[0];
    const TraitSet sign = TraitsNamed({part.data(), 1});
    Add(RegionOf(part, {"grouped", "dilated", "batched", "per_channel", "input_zero_point",
                        "output_zero_point", "pointwise", "kernel_exceeds_input",
                        "stride_exceeds_kernel", "pad_reaches_kernel", "in_channel_single"}),
        {2, type_.traits | sign, sign});
  }

  // Cases that compute nothing.
  void AddDegenerate() {
    for (const std::string& trait : TraitNames(Combinations::Masking())) {
      Names part = Parts()[0];
      part.insert(part.begin(), trait);
      const TraitSet own = TraitsNamed({&trait, 1});
      Add(RegionOf(part), {2, own | TraitsNamed(Names{"strided"}), own});
    }
  }

  // Each part together with `traits`, which those of `others` that are commoner bring.
  void AddCrossed(std::vector<const Capability*> others, const TraitSet& traits) {
    std::erase_if(others, [&](const Capability* other) { return other >= &capability_; });
    if (others.empty()) return;
    for (const Names& part : Parts()) {
      Region region = RegionOf(part);
      for (const Capability* other : others) {
        region.capabilities.push_back(other);
        region.pattern.absent &= ~other->Signs();
      }
      if (capability_.name == "fusions") region.pattern.absent &= ~WithNarrower("then_chain");
      const TraitSet sign = TraitsNamed({part.data(), 1});
      Add(region, {2, sign | traits, sign});
    }
  }

  const ProfileType& type_;
  const Capability& capability_;
  const Coverer& coverer_;
  Random random_;  // Its own, so that a change to one profile leaves the others as they are.
  std::vector<Candidate> cases_;
  size_t taken_ = 0;
};

}  // namespace

std::vector<NamedCase> DeriveCases() {
  const Coverer coverer;
  std::vector<ProfileDeriver> profiles;
  for (const ProfileType& type : AllProfileTypes()) {
    for (const Capability& capability : AllCapabilities())
      profiles.emplace_back(type, capability, coverer);
  }
  std::vector<NamedCase> cases;
  for (ProfileDeriver& profile : profiles) {
    profile.AddQuick();
    // Each keeps the one sparse pass that was drawn, since a framework lowers every pass anew.
    std::ranges::move(profile.Take("quick"), std::back_inserter(cases));
  }
  for (ProfileDeriver& profile : profiles) {
    profile.AddFull();
    for (NamedCase& c : profile.Take("full")) {
      c.spelled.data.sparse_pass.reset();
      cases.push_back(std::move(c));
    }
  }
  return cases;
}

}  // namespace convfuzz
