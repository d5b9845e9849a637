// The known-issue file: failures that a user has accepted, which leave a run green.
// docs/known-issues.md describes the format.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/triage/attribution.h"
#include "harness/triage/finding.h"

namespace convfuzz {

inline constexpr int kKnownIssuesFormat = 1;
inline constexpr size_t kMaxKnownIssuesBytes = size_t{16} << 20;

struct KnownIssue {
  std::string id;
  std::string backend;
  std::vector<Facet> facets;  // At least one.
  std::string reason;
  std::string link;
  std::vector<std::string> versions;  // Shell patterns. Empty: any.
  bool flaky = false;                 // The witness can pass although the bug is there.
  std::string hardware;               // Where it was seen. Empty if that was not recorded.
  std::vector<Example> examples;
  std::string replaces;  // The id of an issue that this one takes the place of.
  bool closed = false;   // It only closes a finding that no longer fails, and excuses nothing.

  static KnownIssue Of(const Finding& finding);

  bool AppliesTo(const Description& description) const;
  // Whether it is what `accept` makes of this finding.
  bool Records(const Finding& finding) const;
  // Whether it stands for failures that do not repeat alone, which only triage can tell from
  // others.
  bool HasNoTrigger() const { return flaky && facets[0].trigger.empty(); }
  // Whether it explains a triaged finding that does not repeat alone, and so has no cure to try.
  bool CoversLoose(const Finding& finding) const;
  // Whether the case lies where this issue could change its values.
  bool MayAlter(const Case& c) const;
};

// Those that apply to this version of this backend, and that none of them replaces.
std::vector<KnownIssue> IssuesFor(std::span<const KnownIssue> issues, const Description& backend);

Causes CausesOf(std::span<const KnownIssue> issues);

// These throw an InputError that names the line and the key (and the file).
std::vector<KnownIssue> ParseKnownIssues(std::string_view text);
std::vector<KnownIssue> LoadKnownIssues(const std::filesystem::path& path);

// `text`, with its comments, and then `issues`. Empty `text` starts a new file.
std::string AppendKnownIssues(std::string text, std::span<const KnownIssue> issues);

}  // namespace convfuzz
