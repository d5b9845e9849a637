// All that a run learned. `results.json` is this, and every report is drawn from it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/campaign/model_results.h"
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

struct VariantTally {
  bool lowering_only = false;
  int64_t wanted = 0;    // Cases of an unaimed search or of the suite that its hints allow.
  int64_t executed = 0;  // If it checks only lowering, those that it lowered.
};

// What became of one profile of the suite on one backend.
struct ProfileTally {
  std::string name;                   // As in "f32/transposed".
  std::vector<std::string> variants;  // Those that claim it.
  int64_t rows = 0;
  int64_t executed = 0;  // Rows that were computed or failed, or lowered where that is the job.
  int64_t left_out = 0;  // Declined just as the variant's description said, and so given no row.
};

// Cases that a backend executed. The next night holds it to them.
struct Support {
  std::string hardware;
  std::vector<Trial> trials;
};

struct BackendResults {
  std::string name;
  std::string version;
  std::string device;
  std::vector<std::string> variants;
  Counts counts;
  int64_t executed = 0;  // Cases that it computed itself, or failed.
  int64_t blind = 0;
  std::map<std::string, VariantTally> by_variant;
  std::vector<Support> supported;
  std::vector<ProfileTally> profiles;  // Claimed or not.

  std::vector<CountsByType> traits = std::vector<CountsByType>(AllTraits().size());
  std::map<std::string, int64_t> implementations;
  std::map<std::string, int64_t> declined;  // By reason.
  std::vector<ProgressPoint> progress;
  double restart_seconds = 0;

  static BackendResults Of(const Description& backend);
  void Count(DType type, const TraitSet& case_traits, const Outcome& outcome);
  BackendResults& operator+=(const BackendResults& other);

  // Cases that variants which check only lowering have lowered.
  int64_t Lowered() const;
  // The variants that did nothing, though they were given `wanted` cases that they claim to run.
  std::vector<std::string> IdleVariants(int64_t wanted = 0) const;
};

struct NamedCase {
  std::string name;
  Case spelled;
  std::string profile;  // If it has none, every variant gets a row.
};

// One case on one variant.
struct Row {
  std::string name;
  std::string backend;
  std::string variant;
  Verdict verdict = Verdict::kPass;
  std::string implementation;
  std::string reason;
  std::string finding;        // The id, for a failure.
  bool passes_alone = false;  // It failed only after other cases, or by chance.
  std::string layer;          // Of a model. Its row on its own tensors has that name too.
  Deviation deviation;

  bool HasModelTensors() const { return !layer.empty() && name == layer; }
};

// In the order in which they outweigh each other when shards disagree.
enum class KnownStatus : uint8_t { kReturned, kChanged, kPresent, kFixed, kUnconfirmed };
constexpr auto NamesOf(KnownStatus) {
  return NameList("returned", "changed", "present", "fixed", "unconfirmed");
}

// What became of a known issue's witness.
struct KnownCheck {
  std::string id;
  std::string backend;
  KnownStatus status = KnownStatus::kUnconfirmed;
  std::string reason;
  std::string link;
  // The hardware on which it was last present, and fixed. Each night hands these to the next.
  std::string present_on;
  std::string fixed_on;

  bool Excuses() const {
    return status == KnownStatus::kPresent || status == KnownStatus::kUnconfirmed;
  }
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
  std::optional<ModelResults> model;

  double Seconds() const;
  std::string Cpus() const;
  bool HasHarnessErrors() const;
  // The layers that the backend has run on their own tensors, and been judged on.
  std::set<std::string> CheckedLayers(const std::string& backend) const;
  // Whether some backend is wrong on the layer's own tensors, or needs an allowance.
  bool IsInexact(const ModelLayer& layer) const;
  // How many more convolutions the whole model runs on each kernel than were checked there.
  std::map<std::string, int64_t> UnreachedKernels(const WholeRun& run) const;
  // Why the run cannot vouch for this backend, if it cannot.
  std::optional<std::string> DoubtOf(const BackendResults& backend) const;
  // The same for the whole run.
  std::optional<std::string> Doubt() const;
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
