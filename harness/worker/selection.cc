#include "harness/worker/selection.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "harness/system/error.h"

namespace convfuzz {

std::vector<Variant> SelectVariants(const Description& description, const Options& options) {
  std::set<std::string> keys(description.settings.begin(), description.settings.end());
  for (const Variant& variant : description.variants) {
    const Options own(variant.options);
    for (const auto& [key, value] : own.entries()) keys.insert(key);
  }
  for (const auto& [key, value] : options.entries()) {
    if (keys.contains(key)) continue;
    throw InputError(fmt::format("{} has no option \"{}\"; it has: {}", description.name, key,
                                 fmt::join(keys, ", ")));
  }
  // A worker may be newer than its driver, and know more features.
  TraitSet features;
  for (size_t i = 0; i < AllTraits().size(); ++i)
    features[i] = std::ranges::count(description.features, AllTraits()[i].name) > 0;
  std::vector<Variant> selected;
  for (const Variant& variant : description.variants) {
    const Options own(variant.options);
    const bool matches = std::ranges::all_of(options.entries(), [&](const auto& option) {
      const auto value = own.Find(option.first);
      return value ? *value == option.second
                   : std::ranges::count(description.settings, option.first) > 0;
    });
    if (matches) selected.emplace_back(WithOptions(variant, options.Text())).features = features;
  }
  return selected;
}

Variant WithOptions(Variant variant, std::string_view options) {
  Options merged(variant.options);
  const Options added(options);
  for (const auto& [key, value] : added.entries()) merged.Set(key, value);
  variant.options = merged.Text();
  return variant;
}

std::vector<TraitPattern> AvoidedBy(const Variant& variant) {
  std::vector<TraitPattern> patterns(variant.avoid.size());
  std::ranges::transform(variant.avoid, patterns.begin(), TraitPattern::Parse);
  for (size_t i = 0; i < AllTraits().size(); ++i) {
    if (AllFeatures()[i] && !variant.features[i]) patterns.emplace_back().present.set(i);
  }
  return patterns;
}

int CountHolding(std::span<const TraitPattern> patterns, const TraitSet& traits) {
  return static_cast<int>(
      std::ranges::count_if(patterns, [&](const TraitPattern& p) { return p.Matches(traits); }));
}

}  // namespace convfuzz
