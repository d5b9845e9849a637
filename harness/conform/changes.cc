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

class Comparer {
 public:
  Comparer(const Results& before, const Results& after) : before_(before), after_(after) {}

  void CompareRows(const std::string& then_name, const std::string& now_name) {
    std::map<std::pair<std::string_view, std::string_view>, const Row*> now_rows;
    for (const Row& row : after_.rows) {
      if (row.backend == now_name) now_rows[{row.name, row.variant}] = &row;
    }
    for (const Row& then : before_.rows) {
      if (then.backend != then_name) continue;
      const auto found = now_rows.find({then.name, then.variant});
      if (found == now_rows.end()) {
        Add(ChangeKind::kNotRun, nullptr, fmt::format("{}:{}", then.backend, then.variant))
            .rows.push_back(&then);
        continue;
      }
      compared_ = true;
      const Row& now = *found->second;
      std::optional<ChangeKind> kind = Classify(then.verdict, now.verdict);
      if (IsFailure(now.verdict) && IsFailure(then.verdict) && IsKnown(then, before_) &&
          !IsKnown(now, after_) &&
          std::ranges::count(after_.known_issues, then.finding, &KnownCheck::id) > 0) {
        kind = ChangeKind::kNewlyFailing;
      }
      if (!kind || PassesAloneToo(now, before_, then_name) ||
          (!IsFailure(now.verdict) && PassesAloneToo(then, after_, now_name))) {
        continue;
      }
      const Finding* cause =
          IsFailure(now.verdict) ? after_.Find(now.finding) : before_.Find(then.finding);
      if (kind == ChangeKind::kNewlyFailing && cause != nullptr && cause->known)
        kind = ChangeKind::kNewlyFailingButKnown;
      const std::string& reason = kind == ChangeKind::kNewlySupported ? then.reason : now.reason;
      Add(*kind, cause,
          cause != nullptr ? ""
                           : fmt::format("{}{}{}", now_name, reason.empty() ? "" : ": ", reason))
          .rows.push_back(&now);
    }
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
    } else if (before.rows.empty() || after.rows.empty()) {
      comparer.CompareFindings(then.name, now);
    } else {
      comparer.CompareRows(then.name, now);
      comparer.CompareRowless(then.name, now);
    }
  }
  // All that a search finds on an added backend is new.
  for (const BackendResults& now : after.backends) {
    if (!one_each && after.rows.empty() &&
        std::ranges::count(before.backends, now.name, &BackendResults::name) == 0) {
      comparer.CompareFindings(now.name, now.name);
    }
  }
  return std::move(comparer).Finish();
}

}  // namespace convfuzz
