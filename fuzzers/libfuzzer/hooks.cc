// libFuzzer's entry points. An input is the text of a case file; see docs/libfuzzer.md.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "fuzzers/libfuzzer/known_filter.h"
#include "fuzzers/libfuzzer/places.h"
#include "harness/case/case_file.h"
#include "harness/check/checker.h"
#include "harness/format/printable.h"
#include "harness/generate/feedback.h"
#include "harness/generate/generator.h"
#include "harness/system/error.h"
#include "harness/triage/comparison.h"
#include "harness/triage/known_issues.h"
#include "harness/wire/crash_report.h"

namespace convfuzz {
namespace {

constexpr int kRejectInput = -1;
constexpr int kMaxDraws = 64;
constexpr double kChanceOfANewCase = 0.15;
// What a variant says that it avoids is only a hint.
constexpr double kChanceToIgnoreAvoid = 0.02;

// libFuzzer clears this before each input, and counts what is set afterwards as coverage.
[[gnu::used, gnu::section("__libfuzzer_extra_counters")]] uint8_t feature_counters[1 << 16];

// Never freed: a library may not survive being shut down after libFuzzer's own handlers.
struct Target {
  Places places;
  std::vector<KnownIssue> known;
  std::map<std::string, Causes> causes;  // Of those issues, by backend.
}* target = nullptr;

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// A fuzzing service sets no variable of ours, but does keep the files beside a target.
std::string KnownIssuesPath() {
  if (const char* named = std::getenv("CONVFUZZ_KNOWN")) return named;
  const std::string beside =
      std::filesystem::read_symlink("/proc/self/exe").string() + ".known.toml";
  return std::filesystem::exists(beside) ? beside : "";
}

std::string_view AsText(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

std::optional<Case> Decode(std::string_view text) {
  // libFuzzer starts an empty corpus with inputs of no byte and of one.
  if (text.size() <= 1) return std::nullopt;
  try {
    return ParseCase(text);
  } catch (const InputError& error) {
    fmt::print(stderr, "convfuzz: skipping what is not a case: {}\n", Printable(error.what()));
    return std::nullopt;
  }
}

// Writes a case from `draw`, with a place to run it, and returns its size; 0 if none fits.
template <typename Draw>
size_t Encode(Draw draw, const std::optional<FoundOn>& parent, Random& random, uint8_t* out,
              size_t capacity) {
  for (int draws = 1; draws <= kMaxDraws; ++draws) {
    Case c = draw();
    auto place = target->places.Choose(TraitsOf(c), parent, random);
    if (!place && draws < kMaxDraws && !random.Chance(kChanceToIgnoreAvoid)) continue;
    c.found_on = (place ? *place : target->places.Any(random)).AsFoundOn();
    const std::string text = FormatCase(c) + '\n';
    if (text.size() > capacity) continue;
    std::ranges::copy(text, out);
    return text.size();
  }
  return 0;
}

// Aborts on a new failure, which makes libFuzzer save the input.
void Run(const Case& c, const Places::Place& place) {
  const Description& backend = place.host->description;
  if (!target->causes.contains(backend.name))
    target->causes[backend.name] = CausesOf(IssuesFor(target->known, backend));
  KnownFilter runner(*place.host->backend, target->causes[backend.name]);
  const Checker checker;
  const Outcome outcome = checker.CheckOne(c, place.variant, runner);
  if (IsRight(outcome.verdict)) {
    for (const uint64_t feature : FeaturesOf(c, TraitsOf(c), backend.name + outcome.path.name)) {
      feature_counters[feature % std::size(feature_counters)] = 1;
    }
  }
  if (!outcome.failing || runner.IsKnown(Failure::Of(outcome, place.variant), checker)) return;

  fmt::print(stderr, "convfuzz: {} on {}:{} ({})\n  {}\n", Name(outcome.verdict), backend.name,
             Printable(place.variant.options), Printable(outcome.path.name),
             FormatCase(*outcome.failing));
  Evidence evidence = checker.Examine(*outcome.failing, place.variant, runner);
  if (evidence.outcome.verdict != outcome.verdict) {
    evidence = {{.reason = outcome.reason + "; a second try did not fail in this way"}};
  }
  fmt::print(stderr, "{}", FormatEvidence(evidence, "  "));
  std::abort();
}

}  // namespace

// A leak is no verdict, so `convfuzz repro` could not show one, and Mesa's software driver has
// some. Nothing outlives its case, so a short quarantine is enough.
extern "C" const char* __asan_default_options() { return "detect_leaks=0:quarantine_size_mb=16"; }

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  try {
    const std::string known = KnownIssuesPath();
    target = new Target{{LinkedBackends(), Environment("CONVFUZZ_BACKEND")},
                        known.empty() ? std::vector<KnownIssue>{} : LoadKnownIssues(known)};
  } catch (const std::exception& error) {
    fmt::print(stderr, "convfuzz: {}\n", Printable(error.what()));
    std::_Exit(dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 3);
  }
  // libFuzzer passes a fault on to the handler that it finds, and this one to AddressSanitizer's.
  ReportGuardHits();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::optional<Case> c = Decode(AsText(data, size));
  if (!c) return kRejectInput;
  try {
    for (const Places::Place& place : target->places.For(c->found_on)) Run(*c, place);
  } catch (const KnownFilter::SteppedOver&) {
    return kRejectInput;
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  Random random(seed);
  const std::optional<Case> parent = Decode(AsText(data, size));
  if (!parent || random.Chance(kChanceOfANewCase)) {
    return Encode([&] { return Generate(random); }, std::nullopt, random, data, capacity);
  }
  return Encode([&] { return Mutate(*parent, random); }, parent->found_on, random, data, capacity);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data1, size_t size1,
                                            const uint8_t* data2, size_t size2, uint8_t* out,
                                            size_t capacity, unsigned seed) {
  Random random(seed);
  const std::optional<Case> first = Decode(AsText(data1, size1));
  const std::optional<Case> second = Decode(AsText(data2, size2));
  if (!first || !second) return 0;
  return Encode([&] { return CrossOver(*first, *second, random); }, first->found_on, random, out,
                capacity);
}

}  // namespace convfuzz
