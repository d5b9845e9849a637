#include "fuzzers/convfuzz/check_export.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

#include "fuzzers/convfuzz/catalog.h"
#include "fuzzers/convfuzz/run.h"
#include "harness/case/case_file.h"
#include "harness/system/error.h"
#include "harness/system/files.h"
#include "oracles/fill.h"

namespace convfuzz {
namespace {

constexpr int kExportSeconds = 300;

bool Succeeds(const Reproducer& reproducer) {
  const ScratchFolder folder;
  for (const auto& [name, content] : reproducer.files) WriteFile(folder.path() / name, content);
  const std::string line =
      fmt::format("cd {} && timeout {} sh -c {} </dev/null >/dev/null 2>&1",
                  ShellQuoted(folder.path()), kExportSeconds, ShellQuoted(reproducer.command));
  return std::system(line.c_str()) == 0;
}

// The oracle narrows a case's data for Winograd, and draws it again if it is blind. This case
// leaves it no such choice, so the problem that is exported is the one that the answer is for.
Case WithDataFixed(Case c) {
  c.data = {.sparse_pass = 0, .magnitude = 1};
  const Problem problem = Fill(c);
  c.tensors = {.weight = problem.weight.Values()};
  if (problem.bias) c.tensors.bias = problem.bias->Values();
  for (const Tensor& input : problem.inputs) c.tensors.inputs.push_back(input.Values());
  return c;
}

// Expects of each element one value that is far from every right one, however wide their range is.
// Returns false if its type has none.
bool Falsify(ExpectedTensor& tensor) {
  const DTypeFacts facts = Facts(tensor.type);
  bool changed = false;
  for (size_t i = 0; i < tensor.values.size(); ++i) {
    const double reach = 2 * std::max(std::abs(tensor.Low(i)), std::abs(tensor.High(i))) + 64;
    const double above = std::min(std::ceil(reach), facts.max);
    const double below = std::max(-std::ceil(reach), facts.min);
    const double wrong = above - tensor.High(i) >= tensor.Low(i) - below ? above : below;
    if (tensor.Admits(i, wrong)) continue;
    tensor.values[i] = wrong;
    if (!tensor.low.empty()) tensor.low[i] = tensor.high[i] = wrong;
    changed = true;
  }
  return changed;
}

}  // namespace

std::optional<std::string> FindExportFault(const Case& passing, const Variant& variant,
                                           const Checker& checker, Runner& runner) {
  try {
    const Case c = WithDataFixed(passing);
    const Evidence evidence = checker.Examine(c, variant, runner);
    if (!IsRight(evidence.outcome.verdict)) {
      return fmt::format("a case that passed is {} on smaller numbers: {}",
                         Name(evidence.outcome.verdict), FormatCase(c));
    }
    const Problem problem = Fill(c);
    const std::optional<Reproducer> right = runner.Export(variant, problem, evidence.expected);
    if (!right) return std::nullopt;
    if (!Succeeds(*right)) return "the program for a passing case fails: " + right->command;
    for (const size_t input : std::set<size_t>{0, c.inputs.size() - 1}) {
      Expectation wrong = evidence.expected;
      if (Falsify(wrong.at(input)[0]) &&
          Succeeds(runner.Export(variant, problem, wrong).value_or(*right))) {
        return fmt::format(
            "the exported program exits 0 although the output for input {} of {} is not the "
            "expected one",
            input + 1, c.inputs.size());
      }
    }
    return std::nullopt;
  } catch (const HarnessError& error) {
    return fmt::format("asked to export, {}", error.what());
  }
}

}  // namespace convfuzz
