// `convfuzz backends --check`: tests an adapter, and names what it gets wrong.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "fuzzers/convfuzz/catalog.h"
#include "fuzzers/convfuzz/check_export.h"
#include "fuzzers/convfuzz/check_shapes.h"
#include "fuzzers/convfuzz/run.h"
#include "harness/case/case_file.h"
#include "harness/conform/suite.h"
#include "harness/format/printable.h"
#include "harness/generate/search.h"
#include "harness/triage/minimize.h"
#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

constexpr size_t kMaxComplaints = 12;

class AdapterCheck {
 public:
  AdapterCheck(const Target& target, const Run& run)
      : target_(target),
        backend_(target.description),
        checker_(run.checker()),
        known_(CausesOf(IssuesFor(run.known(), backend_))),
        runner_(target, run.limits()) {}

  // Prints what it finds, and returns the exit code.
  int Check(std::span<const NamedCase> basics) {
    fmt::print("{} {}\n", backend_.name, Printable(backend_.version));
    CheckDescription();
    for (const Variant& variant : backend_.variants) {
      const auto hints = [avoid = AvoidedBy(variant)](const TraitSet& traits) {
        return CountHolding(avoid, traits);
      };
      CheckBasics(variant, basics, hints);
      CheckHints(variant, hints);
      CheckShapes(variant, hints);
    }
    if (passed_) {
      const auto fault = FindExportFault(passed_->first, passed_->second, checker_, runner_);
      if (fault) Fault("export", *fault);
    }
    if (!passed_ && code_ == kExitClean) Fault("idle", "no case executed and passed");
    fmt::print("  {} in {} cases{}\n", code_ == kExitClean ? "no fault" : "the above", cases_,
               IsDone() ? "; mend that, and check again for more" : "");
    return code_;
  }

 private:
  bool IsDone() const { return stalled_ || complaints_.size() >= kMaxComplaints; }

  void Complain(int code, const std::string& topic, const std::string& text) {
    code_ = std::max(code_, code);
    if (!complaints_.insert(topic).second) return;
    fmt::print("  {}: {}\n", code == kExitHarness ? "adapter" : "adapter or library",
               Printable(text, "    "));
    std::fflush(stdout);
  }
  void Fault(const std::string& topic, const std::string& text) {
    Complain(kExitHarness, topic, text);
  }

  void CheckDescription() {
    if (backend_.version.empty()) Fault("version", "it gives no version of its library");
    std::set<std::string> names;
    for (const Variant& variant : backend_.variants) {
      if (!names.insert(variant.options).second) {
        Fault("variants", fmt::format("it lists the variant \"{}\" twice", variant.options));
      }
      if (variant.numerics != Numerics{} && variant.numerics.source.empty()) {
        Fault("numerics", "it declares an allowance with no upstream source");
      }
    }
  }

  // A library's accepted bug is no fault of the adapter's. It is named, and counts for nothing.
  bool IsKnown(const Outcome& outcome, const Variant& variant) {
    if (known_.empty()) return false;
    runner_.Restart();  // The failure may have damaged the process.
    const Attribution found = Attribute(Failure::Of(outcome, variant), known_, checker_, runner_,
                                        CuresFor(target_.budget()));
    if (found.cause != nullptr && known_met_.insert(found.cause->id).second) {
      fmt::print("  known{}: {}\n", found.verified ? "" : ", unverified",
                 Printable(found.cause->id));
    }
    return found.cause != nullptr;
  }

  Outcome Try(const Case& c, const Variant& variant) {
    Outcome outcome = checker_.CheckOne(c, variant, runner_);
    ++cases_;
    if (IsFailure(outcome.verdict) && IsKnown(outcome, variant))
      return {.verdict = Verdict::kRejected};
    stalled_ |= outcome.verdict == Verdict::kHang;
    if (outcome.verdict == Verdict::kHarnessError) {
      std::string topic = outcome.reason;
      std::erase_if(topic, [](char letter) { return letter >= '0' && letter <= '9'; });
      Fault(topic, fmt::format("{}\non {}", outcome.reason, FormatCase(c)));
    } else if (outcome.verdict == Verdict::kUnsupported && outcome.reason.empty()) {
      Fault("reason", "it declines with no reason, on " + FormatCase(c));
    } else if (IsRight(outcome.verdict) && outcome.stage == "run" && HasAnswer(c) &&
               std::ranges::none_of(c.inputs, [](const Dims& shape) { return shape[0] == 0; })) {
      Remember(c, variant);
    }
    return outcome;
  }

  // A case with one unusual trait seldom meets a library's bug, and shows what an adapter drops.
  void CheckBasics(const Variant& variant, std::span<const NamedCase> basics,
                   const Search::Objections& hints) {
    std::set<DType> broken;
    // Where runs are dear, the variants share 200.
    int64_t tried = 0;
    for (const auto& [name, c, profile] : basics) {
      if (broken.contains(c.dtype) || (target_.budget().IsTight() && hints(TraitsOf(c)) > 0))
        continue;
      if (IsDone() || (tried++ * std::ssize(backend_.variants) > 200 && target_.budget().IsTight()))
        return;
      const Outcome outcome = Try(c, variant);
      const std::string trait = name.substr(name.rfind('/') + 1);
      if (trait == "ordinary" && outcome.failing) broken.insert(c.dtype);
      ordinary_runs_ |= trait == "ordinary" && outcome.verdict != Verdict::kUnsupported;
      if (IsFailure(outcome.verdict)) Suspect(trait, name, c, variant, outcome);
    }
  }

  void Suspect(const std::string& topic, const std::string& name, const Case& c,
               const Variant& variant, const Outcome& outcome) {
    if (complaints_.contains(topic)) return;
    std::string details = outcome.reason;
    if (outcome.verdict == Verdict::kWrongValues) {
      const auto mismatch = checker_.Examine(c, variant, runner_).mismatch;
      if (mismatch)
        details = mismatch->instead.empty() ? "wrong " + mismatch->where : mismatch->instead;
    }
    Complain(
        kExitNewFailure, topic,
        fmt::format("{} on {}: {}\non {}", Name(outcome.verdict), name, details, FormatCase(c)));
  }

  // For a backend too narrow for the basic cases, the smallest of its own must do.
  void SuspectSmallest(const Variant& variant, const Outcome& outcome) {
    const std::string topic(Name(outcome.verdict));
    if (ordinary_runs_ || complaints_.contains(topic)) return;
    const Case smallest =
        target_.budget().IsTight() || stalled_
            ? *outcome.failing
            : Minimize(*outcome.failing, [&](const Case& c) {
                return checker_.CheckOne(c, variant, runner_).verdict == outcome.verdict;
              });
    Suspect(topic, "a generated case", smallest, variant, outcome);
  }

  void CheckHints(const Variant& variant, const Search::Objections& hints) {
    Random random(1);
    Search search(/*guided=*/false);
    const int count = target_.budget().Runs(8, 8, 60);
    std::map<std::string, int> reasons;
    int declined = 0;
    for (int i = 0; i < count && !IsDone(); ++i) {
      const std::optional<Candidate> next = search.Next(random, hints);
      if (!next) continue;
      const Outcome outcome = Try(next->spelled, variant);
      if (IsFailure(outcome.verdict)) SuspectSmallest(variant, outcome);
      if (outcome.verdict != Verdict::kUnsupported) continue;
      ++declined;
      ++reasons[outcome.reason];
    }
    if (4 * declined <= 3 * count) return;
    fmt::print(
        "  advice: \"{}\" declines {} of {} cases that its `avoid` hints allow, most often: {}\n",
        Printable(variant.options), declined, count,
        Printable(std::ranges::max_element(reasons, {}, [](auto& r) { return r.second; })->first));
  }

  // A backend may size its buffers or resolve its padding once, which one input never shows.
  void CheckShapes(const Variant& variant, const Search::Objections& hints) {
    for (const auto& [type, base] : std::exchange(plainest_, {})) {
      for (const auto& [name, c, profile] : OnSeveralShapes(base)) {
        if (IsDone()) return;
        if (target_.budget().IsTight() && hints(TraitsOf(c)) > 0) continue;
        const Outcome outcome = Try(c, variant);
        if (IsFailure(outcome.verdict)) Suspect(name, name, c, variant, outcome);
      }
      if (target_.budget().IsTight()) break;
    }
    plainest_.clear();
  }

  // Keeps, of the cases that ran and were right, those that later checks start from.
  void Remember(const Case& c, const Variant& variant) {
    const TraitSet traits = TraitsOf(c);
    Case& plainest = plainest_.try_emplace(c.dtype, c).first->second;
    if (traits.count() < TraitsOf(plainest).count()) plainest = c;
    const auto has_several_shapes = [](const Case& one) {
      return one.inputs[0] != one.inputs.back();
    };
    if (!passed_ || (has_several_shapes(c) && !has_several_shapes(passed_->first)))
      passed_ = {c, variant};
  }

  const Target& target_;
  const Description& backend_;
  const Checker& checker_;
  Causes known_;
  std::set<std::string> known_met_;
  WorkerRunner runner_;
  std::set<std::string> complaints_;
  std::optional<std::pair<Case, Variant>> passed_;
  std::map<DType, Case> plainest_;  // On the variant in hand.
  int64_t cases_ = 0;
  bool ordinary_runs_ = false;
  bool stalled_ = false;
  int code_ = kExitClean;
};

}  // namespace

int RunCheckAdapters(const RunFlags& flags) {
  const Run run("backends", flags);
  std::vector<NamedCase> basics = LoadSuite(SuiteFolder(), kLatestSuite).cases;
  std::erase_if(basics, [](const NamedCase& c) { return !c.name.starts_with("basic/"); });
  // The scripts that frameworks export read it.
  setenv("PYTHON",
         flags.selection.python.contains('/')
             ? std::filesystem::absolute(flags.selection.python).c_str()
             : flags.selection.python.c_str(),
         0);
  int code = kExitClean;
  for (const Target& target : OpenTargets(flags.selection, run.limits())) {
    code = std::max(code, AdapterCheck(target, run).Check(basics));
  }
  return code;
}

}  // namespace convfuzz
