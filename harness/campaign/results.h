// All that a run learned. `results.json` is this, and every report is drawn from it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/triage/finding.h"

namespace convfuzz {

class Counts {
 public:
  int64_t& operator[](Verdict verdict) { return counts_[static_cast<size_t>(verdict)]; }
  int64_t operator[](Verdict verdict) const { return counts_[static_cast<size_t>(verdict)]; }
  Counts& operator+=(const Counts& other);
  int64_t Total() const;
  int64_t Failures() const;
  bool operator==(const Counts&) const = default;

 private:
  std::array<int64_t, NamesOf(Verdict{}).size()> counts_{};
};

using CountsByType = std::array<Counts, NamesOf(DType{}).size()>;

struct ProgressPoint {
  double seconds = 0;
  int64_t cases = 0;
  int64_t implementations = 0;
  int64_t findings = 0;
};

struct BackendResults {
  std::string name;
  std::string version;
  std::string device;
  std::vector<std::string> variants;
  Counts counts;
  int64_t executed = 0;  // Possible cases that were not declined.
  int64_t blind = 0;

  std::vector<CountsByType> traits = std::vector<CountsByType>(AllTraits().size());
  std::map<std::string, int64_t> implementations;
  std::map<std::string, int64_t> declined;  // By reason.
  std::vector<ProgressPoint> progress;
  double restart_seconds = 0;

  static BackendResults Of(const Description& backend);
  void Count(DType type, const TraitSet& case_traits, const Outcome& outcome);
  BackendResults& operator+=(const BackendResults& other);
};

struct NamedCase {
  std::string name;
  Case spelled;
};

// One case on one variant.
struct Row {
  std::string name;
  std::string backend;
  std::string variant;
  Verdict verdict = Verdict::kPass;
  std::string implementation;
  std::string reason;
  std::string finding;  // The id, for a failure.
};

enum class KnownStatus : uint8_t { kPresent, kFixed, kUnconfirmed };
constexpr auto NamesOf(KnownStatus) { return NameList("present", "fixed", "unconfirmed"); }

// What became of a known issue's witness.
struct KnownCheck {
  std::string id;
  std::string backend;
  KnownStatus status = KnownStatus::kUnconfirmed;
  std::string reason;
  std::string link;
};

struct Shard {
  int64_t index = 1;  // From 1.
  int64_t count = 1;

  auto operator<=>(const Shard&) const = default;
};

// One command's contribution. A resumed or merged run has several.
struct Sitting {
  uint64_t seed = 0;
  Shard shard;
  std::string cpu;
  double seconds = 0;
  bool finished = false;
};

struct Results {
  std::string command;  // The subcommand.
  bool complete = false;
  bool merged = false;  // Made by `report`, from other runs.
  std::vector<Sitting> sittings;
  std::vector<BackendResults> backends;
  std::vector<Finding> findings;  // Harness errors too.
  std::vector<KnownCheck> known_issues;
  std::string suite;             // Its version and level, as in "1 full".
  std::vector<NamedCase> cases;  // Those that the rows name.
  std::vector<Row> rows;

  double Seconds() const;
  std::string Cpus() const;
  bool HasHarnessErrors() const;
  // Null if there is no such finding.
  const Finding* Find(const std::string& id) const;
  // What the known-issue file says of a finding. Null if it is not known.
  const KnownCheck* KnownIssueOf(const Finding& finding) const;
  // Shards that the sittings' own counts call for, and that none of them ran.
  std::vector<Shard> MissingShards() const;
  // Those that were started, and that no sitting brought to its end.
  std::vector<Shard> UnfinishedShards() const;
};

// One run from several: counts add up, and findings that share a cause become one.
Results Merge(const std::vector<Results>& runs);

}  // namespace convfuzz
