// `convfuzz accept`
#include <fmt/format.h>

#include <algorithm>

#include "fuzzers/convfuzz/commands.h"
#include "harness/campaign/results_file.h"
#include "harness/case/error.h"
#include "harness/case/files.h"
#include "harness/triage/known_issues.h"
#include "reports/finding_view.h"

namespace convfuzz {
namespace {

// Matches `text` alone.
std::string AsPattern(const std::string& text) {
  std::string pattern;
  for (const char c : text) {
    if (std::string_view("*?[\\").contains(c)) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

}  // namespace

int RunAccept(const AcceptFlags& flags) {
  const Results results = LoadResults(flags.run);
  for (const std::string& id : flags.ids) {
    if (std::ranges::count(results.findings, id, &Finding::id) == 0) {
      throw InputError(fmt::format("{} has no finding \"{}\"", flags.run, id));
    }
  }
  const bool is_new_file = !std::filesystem::exists(flags.known);
  std::vector<KnownIssue> issues =
      is_new_file ? std::vector<KnownIssue>{} : LoadKnownIssues(flags.known);
  const size_t before = issues.size();
  for (const Finding& finding : results.findings) {
    if (!finding.IsNew() || (!flags.ids.empty() && std::ranges::count(flags.ids, finding.id) == 0))
      continue;
    if (!finding.triaged) {
      fmt::print(
          "Left out {}: it is untriaged. Resume the run, or accept what `minimize` makes of it.\n",
          finding.id);
      continue;
    }
    KnownIssue issue = KnownIssue::Of(finding);
    const auto has_it = [&](const KnownIssue& old) {
      return old.facets[0].witness == issue.facets[0].witness &&
             old.AppliesTo({finding.backend, finding.version}) && old.Covers(finding);
    };
    if (std::ranges::any_of(issues, has_it)) continue;
    if (flags.pin_versions) issue.versions = {AsPattern(finding.version)};
    for (int n = 2; std::ranges::count(issues, issue.id, &KnownIssue::id) > 0; ++n) {
      issue.id = fmt::format("{}-{}", finding.id, n);
    }
    fmt::print("Accepted {}: {}\n", issue.id, TitleOf(finding));
    issues.push_back(std::move(issue));
  }
  const std::string text =
      AppendKnownIssues(is_new_file ? "" : ReadFile(flags.known, kMaxKnownIssuesBytes),
                        std::span(issues).subspan(before));
  try {
    ParseKnownIssues(text);
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("{} is unchanged, since with the new issues: {}", flags.known, error.what()));
  }
  // Through a link, to the file that it names.
  WriteFile(std::filesystem::weakly_canonical(flags.known), text);
  fmt::print("Known issues in {}: {} added, {} in all.\n", flags.known, issues.size() - before,
             issues.size());
  return kExitClean;
}

}  // namespace convfuzz
