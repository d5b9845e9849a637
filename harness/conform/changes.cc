#include "harness/conform/changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "harness/system/error.h"
#include "harness/triage/grouping.h"

namespace convfuzz {
namespace {

std::optional<ChangeKind> Classify(Verdict then, Verdict now) {
  using enum ChangeKind;
  if (then == now || then == Verdict::kHarnessError) return std::nullopt;
  if (now == Verdict::kHarnessError) return kNotRun;
  if (IsFailure(now)) return IsFailure(then) ? std::nullopt : std::optional(kNewlyFailing);
  if (IsFailure(then)) return IsRight(now) ? kFixed : kNowDeclined;
  // An impossible case has nothing to execute, however it is turned away.
  if (now == Verdict::kRejected || then == Verdict::kRejected) return std::nullopt;
  if (now == Verdict::kUnsupported) return kNewlyUnsupported;
  if (!IsComputed(then)) return kNewlySupported;
  if (now == Verdict::kFallback) return kNewlyFallingBack;
  return now == Verdict::kAllowed ? kNewlyAllowed : kNewlyExact;
}

// Whether it is a run of fixed cases, even if its backends claimed none of them.
bool HasRows(const Results& results) { return !results.rows.empty() || !results.suite.empty(); }

bool IsKnown(const Row& row, const Results& results) {
  const Finding* finding = results.Find(row.finding);
  return finding != nullptr && finding->known;
}

// Which row such a failure lands on is chance, so any of its kind is the same one.
bool PassesAloneToo(const Row& row, const Results& results, const std::string& backend) {
  return row.passes_alone && std::ranges::any_of(results.rows, [&](const Row& other) {
           return other.passes_alone && other.backend == backend && other.verdict == row.verdict;
         });
}

// Whether that run had the finding. What its known issues failed to explain is no twin of theirs.
bool IsIn(Finding finding, const Results& results, const std::string& backend) {
  finding.backend = backend;
  return !finding.fixed && std::ranges::any_of(results.findings, [&](const Finding& other) {
    return !other.fixed && other.backend == backend &&
           (other.id == finding.id ||
            ((!other.known || finding.known) && ShareCause(other, finding)));
  });
}

// The rows that one backend of a run lacks because of what it describes.
class Omissions {
 public:
  Omissions(const Results& results, const std::string& backend)
      : backend_(*std::ranges::find(results.backends, backend, &BackendResults::name)) {
    for (const NamedCase& c : results.cases) {
      if (results.complete) profiles_[c.name] = c.profile;
    }
  }

  // Why there is no row like this one of another run, if its description is the cause.
  std::optional<std::string> Explain(const Row& row) const {
    const auto name = profiles_.find(row.name);
    if (name == profiles_.end() || std::ranges::count(backend_.variants, row.variant) == 0)
      return std::nullopt;
    const auto profile = std::ranges::find(backend_.profiles, name->second, &ProfileTally::name);
    if (profile == backend_.profiles.end()) return std::nullopt;
    return std::ranges::count(profile->variants, row.variant) == 0
               ? "it does not claim the profile " + profile->name
               : "its description leaves out cases of " + profile->name;
  }

 private:
  const BackendResults& backend_;
  std::map<std::string_view, std::string_view> profiles_;  // By case.
};

class Comparer {
 public:
  Comparer(const Results& before, const Results& after) : before_(before), after_(after) {}

  // A row that a description has left out counts as `unsupported`.
  void CompareRows(const std::string& then_name, const std::string& now_name) {
    const Omissions omitted_then(before_, then_name);
    const Omissions omitted_now(after_, now_name);
    std::map<std::pair<std::string_view, std::string_view>, const Row*> unpaired;
    for (const Row& row : after_.rows) {
      if (row.backend == now_name) unpaired[{row.name, row.variant}] = &row;
    }
    const auto now_rows = unpaired;
    for (const Row& then : before_.rows) {
      if (then.backend != then_name) continue;
      unpaired.erase({then.name, then.variant});
      if (const auto found = now_rows.find({then.name, then.variant}); found != now_rows.end()) {
        CompareRow(then, *found->second, *found->second);
      } else if (const auto why = omitted_now.Explain(then)) {
        CompareRow(then, {then.name, now_name, then.variant, Verdict::kUnsupported, "", *why},
                   then);
      } else {
        Add(ChangeKind::kNotRun, nullptr, fmt::format("{}:{}", then.backend, then.variant))
            .rows.push_back(&then);
      }
    }
    for (const auto& [key, now] : unpaired) {
      if (const auto why = omitted_then.Explain(*now))
        CompareRow({now->name, then_name, now->variant, Verdict::kUnsupported, "", *why}, *now,
                   *now);
    }
  }

  // The change, if there is one, points to `shown`.
  void CompareRow(const Row& then, const Row& now, const Row& shown) {
    compared_ = true;
    std::optional<ChangeKind> kind = Classify(then.verdict, now.verdict);
    if (IsFailure(now.verdict) && IsFailure(then.verdict) && IsKnown(then, before_) &&
        !IsKnown(now, after_) &&
        std::ranges::count(after_.known_issues, then.finding, &KnownCheck::id) > 0) {
      kind = ChangeKind::kNewlyFailing;
    }
    if (!kind || PassesAloneToo(now, before_, then.backend) ||
        (!IsFailure(now.verdict) && PassesAloneToo(then, after_, now.backend))) {
      return;
    }
    const Finding* cause =
        IsFailure(now.verdict) ? after_.Find(now.finding) : before_.Find(then.finding);
    if (kind == ChangeKind::kNewlyFailing && cause != nullptr && cause->known)
      kind = ChangeKind::kNewlyFailingButKnown;
    const std::string& reason = kind == ChangeKind::kNewlySupported ? then.reason : now.reason;
    Add(*kind, cause,
        cause != nullptr ? ""
                         : fmt::format("{}{}{}", now.backend, reason.empty() ? "" : ": ", reason))
        .rows.push_back(&shown);
  }

  // Those that no row shows, such as what triage met beside a failure that both runs have, say
  // nothing of a change unless the old run had no finding of its own.
  void CompareRowless(const std::string& then_name, const std::string& now_name) {
    const bool had_any = std::ranges::any_of(before_.findings, [&](const Finding& then) {
      return then.backend == then_name && then.IsNew();
    });
    for (const Finding& now : after_.findings) {
      const bool has_row = std::ranges::any_of(after_.rows, [&](const Row& row) {
        return row.finding == now.id && IsFailure(row.verdict);
      });
      if (now.backend == now_name && now.IsNew() && (!had_any || !now.replaces.empty()) &&
          !has_row && !IsIn(now, before_, then_name))
        Add(ChangeKind::kNewlyFailing, &now, "");
    }
  }

  // A search that misses a bug has not shown it to be fixed.
  void CompareFindings(const std::string& then_name, const std::string& now_name) {
    compared_ |= std::ranges::count(before_.backends, then_name, &BackendResults::name) > 0;
    for (const Finding& now : after_.findings) {
      if (now.backend != now_name || now.fixed || !IsFailure(now.signature.kind) ||
          IsIn(now, before_, then_name))
        continue;
      Add(now.known ? ChangeKind::kNewlyFailingButKnown : ChangeKind::kNewlyFailing, &now, "");
    }
    for (const Finding& then : before_.findings) {
      if (then.backend != then_name || then.fixed || IsIn(then, after_, now_name)) continue;
      if (std::ranges::count(after_.findings, then.id, &Finding::replaces) > 0) continue;
      const auto check = std::ranges::find(after_.known_issues, then.id, &KnownCheck::id);
      const Finding* replayed = after_.Find(then.id);
      const bool fixed =
          (replayed != nullptr && replayed->fixed) ||
          (check != after_.known_issues.end() && check->status == KnownStatus::kFixed);
      Add(fixed ? ChangeKind::kFixed : ChangeKind::kNotSeenAgain, &then, "");
    }
  }

  Change& Add(ChangeKind kind, const Finding* finding, const std::string& reason) {
    return changes_
        .try_emplace({kind, finding != nullptr ? finding->id : reason}, kind, finding, reason)
        .first->second;
  }

  std::vector<Change> Finish() && {
    if (!compared_ && before_.suite != after_.suite && !before_.suite.empty() &&
        !after_.suite.empty()) {
      throw InputError(fmt::format(
          "one run is of suite {} and the other of suite {}; give both one --suite and --level",
          before_.suite, after_.suite));
    }
    if (!compared_) throw InputError("the two runs have no backend, variant and case in common");
    std::vector<Change> changes;
    changes.reserve(changes_.size());
    for (auto& [key, change] : changes_) changes.push_back(std::move(change));
    return changes;
  }

 private:
  const Results& before_;
  const Results& after_;
  bool compared_ = false;
  std::map<std::pair<ChangeKind, std::string>, Change> changes_;
};

}  // namespace

std::vector<Change> FindChanges(const Results& before, const Results& after) {
  Comparer comparer(before, after);
  const bool one_each = before.backends.size() == 1 && after.backends.size() == 1;
  for (const BackendResults& then : before.backends) {
    const std::string& now = one_each ? after.backends[0].name : then.name;
    if (std::ranges::count(after.backends, now, &BackendResults::name) == 0) {
      comparer.Add(ChangeKind::kNotRun, nullptr, then.name);
    } else if (!HasRows(before) || !HasRows(after)) {
      comparer.CompareFindings(then.name, now);
    } else {
      comparer.CompareRows(then.name, now);
      comparer.CompareRowless(then.name, now);
    }
  }
  // All that a search finds on an added backend is new.
  for (const BackendResults& now : after.backends) {
    if (!one_each && !HasRows(after) &&
        std::ranges::count(before.backends, now.name, &BackendResults::name) == 0) {
      comparer.CompareFindings(now.name, now.name);
    }
  }
  return std::move(comparer).Finish();
}

}  // namespace convfuzz
