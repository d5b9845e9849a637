#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "backends/planted/faults.h"
#include "fuzzers/bench/measures.h"
#include "harness/check/checker.h"
#include "harness/format/json.h"
#include "harness/generate/search.h"
#include "harness/worker/selection.h"

namespace convfuzz {
namespace {

// Until its first failure, a search is the same whichever fault is on. So each case of one search
// runs with each fault that has not yet failed.
int64_t CasesUntilAllFail(const Target& planted, bool guided, uint64_t seed) {
  const Variant& correct = planted.description.variants[0];
  std::vector<Variant> hidden;
  for (const planted::Fault& fault : planted::AllFaults()) {
    if (fault.condition.size() < 3) continue;
    hidden.push_back(WithOptions(correct, fmt::format("faults={}", fault.name)));
  }
  const Checker checker;
  WorkerRunner runner(planted, {});
  Random random(seed);
  Search search(guided);
  int64_t cases = 0;
  for (; !hidden.empty(); ++cases) {
    const Candidate next = search.Next(random, [](const TraitSet&) { return 0; }).value();
    std::erase_if(hidden, [&](const Variant& faulty) {
      return IsFailure(checker.CheckOne(next.spelled, faulty, runner).verdict);
    });
  }
  return cases;
}

bool EndAlike(const Outcome& a, const Outcome& b) {
  if (a.verdict != b.verdict) return false;
  const auto& [x, y] = std::tie(a.diagnosis.checksum, b.diagnosis.checksum);
  return x && y ? std::abs(x->value - y->value) <= x->slack : a.reason == b.reason;
}

}  // namespace

std::string ListFaults() {
  Json faults = Json::object();
  for (const planted::Fault& fault : planted::AllFaults())
    faults[std::string(fault.name)] = fault.condition;
  return Dump(faults);
}

bool IsObservable(const Target& planted, const std::string& present, const std::string& added) {
  constexpr int kTries = 100;
  const Variant& correct = planted.description.variants[0];
  const Variant before = WithOptions(correct, "faults=" + present);
  const Variant after = WithOptions(correct, fmt::format("faults={}+{}", present, added));
  const TraitPattern condition = TraitPattern::Parse(planted::ParseFault(added).condition);
  const Checker checker;
  WorkerRunner runner(planted, {.timeout_seconds = 0.1});
  Random random(1);
  Search search(/*guided=*/false);
  for (int i = 0; i < kTries; ++i) {
    const auto next =
        search.Next(random, [&](const TraitSet& traits) { return condition.Misses(traits); });
    if (next && !EndAlike(checker.CheckOne(next->spelled, before, runner),
                          checker.CheckOne(next->spelled, after, runner)))
      return true;
  }
  return false;
}

std::string MeasureGuidance(const Target& planted) {
  std::array<int64_t, 10> guided{};
  std::array<int64_t, 10> blind{};
  for (size_t i = 0; i < guided.size(); ++i) {
    guided[i] = CasesUntilAllFail(planted, /*guided=*/true, 101 + i);
    blind[i] = CasesUntilAllFail(planted, /*guided=*/false, 101 + i);
  }
  return fmt::format(R"({{"guided": [{}], "blind": [{}]}})", fmt::join(guided, ", "),
                     fmt::join(blind, ", "));
}

}  // namespace convfuzz
