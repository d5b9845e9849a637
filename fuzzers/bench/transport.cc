#include <fmt/format.h>

#include "fuzzers/bench/measures.h"
#include "harness/check/checker.h"
#include "harness/generate/search.h"
#include "harness/run/in_process.h"
#include "harness/system/error.h"
#include "harness/system/stopwatch.h"
#include "harness/worker/selection.h"

namespace convfuzz {

std::unique_ptr<Backend> MakeXnnpackBackend();

namespace {

constexpr size_t kBatch = 32;
constexpr size_t kBatches = 400;

// Generated cases that pass, since a crash would end the run in process. None is transposed: some
// of those pass and yet damage the heap.
std::vector<std::vector<Case>> PassingBatches(const Variant& variant, Runner& runner) {
  std::vector<TraitPattern> avoid = AvoidedBy(variant);
  avoid.push_back(TraitPattern::Parse(std::vector<std::string>{"transposed"}));
  const auto objections = [&](const TraitSet& traits) { return CountHolding(avoid, traits); };
  Random random(1);
  Search search(/*guided=*/false);
  std::vector<std::vector<Case>> batches(kBatches);
  for (std::vector<Case>& batch : batches) {
    while (batch.size() < kBatch) {
      Case c = search.Next(random, objections).value().spelled;
      if (IsRight(Checker().CheckOne(c, variant, runner).verdict)) batch.push_back(std::move(c));
    }
  }
  return batches;
}

}  // namespace

std::string MeasureTransport(const Target& xnnpack) {
  const Variant variant = SelectVariants(xnnpack.description, Options("api=subgraph")).at(0);
  const std::unique_ptr<Backend> backend = MakeXnnpackBackend();
  InProcessRunner in_process(*backend);
  WorkerRunner worker(xnnpack, {});
  const std::vector<std::vector<Case>> batches = PassingBatches(variant, worker);
  const auto seconds_on = [&](Runner& runner) {
    const Stopwatch clock;
    for (const std::vector<Case>& batch : batches) {
      for (const Outcome& outcome : Checker().Check(batch, variant, runner, false)) {
        if (!IsRight(outcome.verdict)) throw HarnessError("a case that had passed has failed");
      }
    }
    return clock.Seconds();
  };
  constexpr int kRounds = 3;
  double through_worker = 0;
  double direct = 0;
  for (int round = 0; round < kRounds; ++round) {
    through_worker += seconds_on(worker);
    direct += seconds_on(in_process);
  }
  constexpr double kCases = kRounds * kBatches * kBatch;
  return fmt::format(R"({{"worker": {}, "in_process": {}}})", kCases / through_worker,
                     kCases / direct);
}

}  // namespace convfuzz
