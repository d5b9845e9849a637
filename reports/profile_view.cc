#include "reports/profile_view.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "harness/conform/profiles.h"
#include "reports/run_view.h"

namespace convfuzz {
namespace {

// Below this share of executed rows, a backend's description promises more than it does.
constexpr int64_t kFairPercent = 70;

std::string TypeOf(const ProfileTally& profile) {
  return profile.name.substr(0, profile.name.find('/'));
}

std::string CapabilityOf(const ProfileTally& profile) {
  return profile.name.substr(profile.name.find('/') + 1);
}

bool IsClaimed(const ProfileTally& profile) { return !profile.variants.empty(); }

// Rounded down, so that 100% means every row.
std::string ShareOf(const ProfileTally& profile) {
  return profile.rows <= 0
             ? "no row"
             : fmt::format("{}%", static_cast<int64_t>(100.0 * profile.executed / profile.rows));
}

// A type or a capability that is claimed nowhere is named once, for all its profiles.
std::vector<std::string> UnclaimedOf(const BackendResults& backend) {
  std::set<std::string> claimed;
  for (const ProfileTally& profile : backend.profiles) {
    if (IsClaimed(profile)) claimed.insert({TypeOf(profile), CapabilityOf(profile)});
  }
  std::vector<std::string> names;
  for (const ProfileTally& profile : backend.profiles) {
    if (IsClaimed(profile)) continue;
    const std::string name = !claimed.contains(TypeOf(profile)) ? TypeOf(profile) + "/*"
                             : claimed.contains(CapabilityOf(profile))
                                 ? profile.name
                                 : "*/" + CapabilityOf(profile);
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

struct Failures {
  int64_t known = 0;
  int64_t others = 0;
};

std::map<std::string, Failures> FailuresByProfile(const BackendResults& backend,
                                                  const Results& results) {
  std::map<std::string_view, std::string> profiles;
  for (const NamedCase& c : results.cases) profiles[c.name] = c.profile;
  std::map<std::string, Failures> failures;
  for (const Row& row : results.rows) {
    if (row.backend != backend.name || (row.finding.empty() && !IsFailure(row.verdict))) continue;
    const Finding* finding = results.Find(row.finding);
    Failures& own = failures[profiles[row.name]];
    ++(finding != nullptr && finding->known ? own.known : own.others);
  }
  return failures;
}

Json CellOf(const ProfileTally& profile, const Failures& failures, size_t variants) {
  if (!IsClaimed(profile)) {
    return {{"state", failures.others > 0 ? "fail" : "none"},
            {"text", "not claimed"},
            {"profile", failures.others > 0 ? profile.name : ""}};
  }
  const bool is_fair =
      profile.rows > 0 && 100.0 * profile.executed >= 1.0 * kFairPercent * profile.rows;
  return {{"state", failures.others > 0              ? "fail"
                    : profile.executed == 0          ? "none"
                    : failures.known > 0 || !is_fair ? "part"
                                                     : "ran"},
          {"text", ShareOf(profile)},
          {"aside", failures.others > 0  ? fmt::format("({} fail)", WithCommas(failures.others))
                    : failures.known > 0 ? fmt::format("({} known)", WithCommas(failures.known))
                                         : ""},
          {"profile", profile.name},
          {"detail",
           fmt::format("{}: {} of {} rows executed, {} left out; claimed by {} of {} variants",
                       profile.name, WithCommas(profile.executed), WithCommas(profile.rows),
                       WithCommas(profile.left_out), profile.variants.size(), variants)}};
}

}  // namespace

std::vector<std::string> ProfileLinesOf(const BackendResults& backend) {
  std::vector<std::string> lines;
  std::string type;
  for (const ProfileTally& profile : backend.profiles) {
    if (!IsClaimed(profile)) continue;
    const bool is_first = lines.empty() || type != TypeOf(profile);
    type = TypeOf(profile);
    if (is_first) lines.push_back(type + ':');
    lines.back() +=
        fmt::format("{} {} {}", is_first ? "" : ",", CapabilityOf(profile), ShareOf(profile));
  }
  return lines;
}

std::vector<std::string> ProfileGapsOf(const BackendResults& backend) {
  std::vector<std::string> gaps;
  int64_t left_out = 0;
  for (const ProfileTally& profile : backend.profiles) left_out += profile.left_out;
  if (left_out > 0) {
    gaps.push_back(fmt::format("left out: {} more cases, which it declined as it describes",
                               WithCommas(left_out)));
  }
  if (const std::vector<std::string> names = UnclaimedOf(backend); !names.empty())
    gaps.push_back(fmt::format("not claimed: {}", fmt::join(names, ", ")));
  return gaps;
}

Json ProfileTableOf(const BackendResults& backend, const Results& results) {
  std::vector<const ProfileType*> types;
  Json columns = Json::array();
  for (const ProfileType& type : AllProfileTypes()) {
    if (std::ranges::none_of(backend.profiles, [&](const ProfileTally& profile) {
          return IsClaimed(profile) && TypeOf(profile) == type.name;
        })) {
      continue;
    }
    types.push_back(&type);
    columns.push_back(type.name);
  }
  if (types.empty()) return false;
  std::map<std::string, Failures> failures = FailuresByProfile(backend, results);
  Json rows = Json::array();
  for (const Capability& capability : AllCapabilities()) {
    Json cells = Json::array();
    bool any = false;
    for (const ProfileType* type : types) {
      const std::string name = ProfileName(*type, capability);
      const auto profile = std::ranges::find(backend.profiles, name, &ProfileTally::name);
      const bool exists = profile != backend.profiles.end();
      any |= exists;
      cells.push_back(exists ? CellOf(*profile, failures[name], backend.variants.size())
                             : Json{{"state", ""}, {"text", ""}, {"profile", ""}});
    }
    if (any) rows.push_back({{"capability", capability.name}, {"cells", cells}});
  }
  return {{"columns", columns}, {"rows", rows}};
}

}  // namespace convfuzz
