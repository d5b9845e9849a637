// The known-issue file: failures that a user has accepted, which leave a run green.
// docs/findings.md describes the format.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/triage/finding.h"

namespace convfuzz {

inline constexpr int kKnownIssuesFormat = 1;
inline constexpr size_t kMaxKnownIssuesBytes = size_t{4} << 20;

struct KnownIssue {
  std::string id;
  std::string backend;
  std::vector<Facet> facets;  // At least one.
  std::string reason;
  std::string link;
  std::vector<std::string> versions;  // Shell patterns. Empty: any.
  bool flaky = false;                 // The witness can pass although the bug is there.

  static KnownIssue Of(const Finding& finding);

  bool AppliesTo(const Description& description) const;
  // Whether a failure on a backend that it applies to is this issue.
  bool Matches(const Signature& signature, const TraitSet& traits) const;
  // The same for a triaged finding, which can also be recognised by its trigger.
  bool Covers(const Finding& finding) const;
};

// These throw an InputError that names the line and the key (and the file).
std::vector<KnownIssue> ParseKnownIssues(std::string_view text);
std::vector<KnownIssue> LoadKnownIssues(const std::filesystem::path& path);

// `text`, with its comments, and then `issues`. Empty `text` starts a new file.
std::string AppendKnownIssues(std::string text, std::span<const KnownIssue> issues);

}  // namespace convfuzz
