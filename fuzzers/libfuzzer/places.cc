#include "fuzzers/libfuzzer/places.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "harness/system/error.h"
#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

constexpr double kChanceToStay = 0.75;

bool IsNamedBy(const Places::Place& place, const std::optional<FoundOn>& found_on) {
  return found_on && found_on->backend == place.host->description.name &&
         found_on->options == place.variant.options;
}

// Options with settings that no listed variant has, or that leave some keys open.
std::vector<Variant> VariantsNamed(const Description& description, const std::string& options) {
  try {
    return SelectVariants(description, Options(options));
  } catch (const InputError&) {
    return {};  // They are another version's.
  }
}

}  // namespace

bool Places::Host::Admit(const Variant& variant) {
  if (!process) process = variant.process;
  return *process == variant.process;
}

FoundOn Places::Place::AsFoundOn() const {
  return {host->description.name, variant.options, host->description.version};
}

Places::Places(std::span<const LinkedBackend> linked, const std::string& selection) {
  std::istringstream words(selection);
  for (std::string word; words >> word;) {
    const std::string name = word.substr(0, word.find(':'));
    const auto found = std::ranges::find(linked, name, &LinkedBackend::name);
    if (found == linked.end()) {
      throw InputError(fmt::format("CONVFUZZ_BACKEND has \"{}\", which this target lacks", name));
    }
    if (std::ranges::any_of(hosts_, [&](const Host& h) { return h.description.name == name; })) {
      throw InputError(fmt::format("CONVFUZZ_BACKEND has \"{}\" twice", name));
    }
    Add(*found, Options(word.substr(std::min(word.size(), name.size() + 1))));
  }
  selected_by_user_ = !hosts_.empty();
  if (selected_by_user_) return;
  for (const LinkedBackend& backend : linked) {
    try {
      Add(backend, {});
    } catch (const HarnessError& error) {
      fmt::print(stderr, "convfuzz: leaving out {}\n", error.what());
    }
  }
  if (hosts_.empty()) throw HarnessError("no backend can run here");
}

void Places::Add(const LinkedBackend& linked, const Options& options) {
  std::unique_ptr<Backend> backend = linked.make();
  Description description = backend->Describe(options);
  if (!description.unavailable.empty()) {
    throw HarnessError(fmt::format("{}: {}", linked.name, description.unavailable));
  }
  description.variants = SelectVariants(description, options);
  if (description.variants.empty()) {
    throw HarnessError(fmt::format("{} has no variant {} here", linked.name, options.Text()));
  }
  Host& host = hosts_.emplace_back(Host{std::move(backend), std::move(description)});
  for (const Variant& variant : host.description.variants) {
    // A place is copied for every input, so it leaves the patterns behind.
    listed_.push_back(
        {{&host, {variant.options, variant.process, variant.numerics}}, AvoidedBy(variant)});
  }
}

std::vector<Places::Place> Places::For(const std::optional<FoundOn>& found_on) {
  for (const auto& [place, avoid] : listed_) {
    if (IsNamedBy(place, found_on) && place.host->Admit(place.variant)) return {place};
  }
  std::vector<Place> places;
  for (Host& host : hosts_) {
    if (selected_by_user_ || !found_on || found_on->backend != host.description.name) continue;
    for (Variant& variant : VariantsNamed(host.description, found_on->options)) {
      if (host.Admit(variant)) places.push_back({&host, std::move(variant)});
    }
  }
  if (!places.empty()) return places;
  for (const auto& [place, avoid] : listed_) {
    if (place.host->Admit(place.variant)) places.push_back(place);
  }
  return places;
}

std::optional<Places::Place> Places::Choose(const TraitSet& traits,
                                            const std::optional<FoundOn>& parent, Random& random) {
  const bool stay = random.Chance(kChanceToStay);
  std::vector<const Place*> willing;
  for (const auto& [place, avoid] : listed_) {
    if (!place.host->Admit(place.variant) || CountHolding(avoid, traits) > 0) continue;
    if (stay && IsNamedBy(place, parent)) return place;
    willing.push_back(&place);
  }
  if (willing.empty()) return std::nullopt;
  // Each backend gets an equal share, however many variants it has.
  std::vector<const Host*> hosts;
  for (const Place* place : willing) {
    if (hosts.empty() || hosts.back() != place->host) hosts.push_back(place->host);
  }
  const Host* host = random.PickFrom(hosts);
  std::erase_if(willing, [&](const Place* place) { return place->host != host; });
  return *random.PickFrom(willing);
}

Places::Place Places::Any(Random& random) { return random.PickFrom(For(std::nullopt)); }

}  // namespace convfuzz
