// `convfuzz accept`
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "fuzzers/convfuzz/commands.h"
#include "harness/campaign/results_file.h"
#include "harness/case/case_file.h"
#include "harness/system/error.h"
#include "harness/system/files.h"
#include "harness/triage/known_issues.h"
#include "reports/title.h"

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

// Holds a file, which it makes if need be, against every other `accept`.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path) {
    std::error_code reported_by_opening;
    create_directories(path.parent_path(), reported_by_opening);
    // The last holder has replaced the file that this one was waiting for.
    struct stat held{};
    struct stat named{};
    do {
      if (fd_ >= 0) close(fd_);
      fd_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
      if (fd_ < 0)
        throw HarnessError(fmt::format("cannot write {}: {}", path.string(), std::strerror(errno)));
      flock(fd_, LOCK_EX);
    } while (fstat(fd_, &held) == 0 && stat(path.c_str(), &named) == 0 &&
             held.st_ino != named.st_ino);
  }
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock() { close(fd_); }

 private:
  int fd_ = -1;
};

// Another issue's fix would change what such an example gives, so they stay only if few others do.
void DropSharedChecksums(KnownIssue& issue, const std::vector<KnownIssue>& all) {
  constexpr int kEnoughChecksums = 6;
  const auto is_shared = [&](const Example& example) {
    return std::ranges::any_of(all, [&](const KnownIssue& other) {
      return other.backend == issue.backend && other.id != issue.id && other.id != issue.replaces &&
             other.MayAlter(example.spelled);
    });
  };
  const auto is_own = [&](const Example& example) {
    return example.checksum && !is_shared(example);
  };
  if (std::ranges::count_if(issue.examples, is_own) < kEnoughChecksums) return;
  for (Example& example : issue.examples) {
    if (is_shared(example)) example.checksum.reset();
  }
}

}  // namespace

int RunAccept(const AcceptFlags& flags) {
  const Results results = LoadResults(flags.run);
  for (const std::string& id : flags.ids) {
    if (std::ranges::count(results.findings, id, &Finding::id) == 0) {
      throw InputError(fmt::format("{} has no finding \"{}\"", flags.run, id));
    }
  }
  // Through a link, to the file that it names.
  const std::filesystem::path file =
      std::filesystem::weakly_canonical(std::filesystem::absolute(flags.known));
  const FileLock lock(file);
  std::vector<KnownIssue> issues = LoadKnownIssues(flags.known);
  const size_t before = issues.size();
  for (const Finding& finding : results.findings) {
    if (!finding.IsNew() || (!flags.ids.empty() && std::ranges::count(flags.ids, finding.id) == 0))
      continue;
    if (!finding.triaged && !finding.absence) {
      fmt::print(
          "Left out {}: it is untriaged. Resume the run, or accept what `minimize` makes of it.\n",
          finding.id);
      continue;
    }
    if (LacksItsTensors(ParseCase(FormatCase(finding.minimal)))) {
      fmt::print("Left out {}: it needs more of its model's values than a witness can hold.\n",
                 finding.id);
      continue;
    }
    KnownIssue issue = KnownIssue::Of(finding);
    const auto has_it = [&](const KnownIssue& old) {
      return old.Records(finding) && old.closed == issue.closed;
    };
    if (std::ranges::any_of(IssuesFor(issues, {finding.backend, finding.version}), has_it))
      continue;
    if (flags.pin_versions) issue.versions = {AsPattern(finding.version)};
    for (int n = 2; std::ranges::count(issues, issue.id, &KnownIssue::id) > 0; ++n) {
      issue.id = fmt::format("{}-{}", finding.id, n);
    }
    fmt::print("{} {}: {}\n", issue.closed ? "Closed" : "Accepted", issue.id, TitleOf(finding));
    issues.push_back(std::move(issue));
  }
  for (KnownIssue& issue : std::span(issues).subspan(before)) DropSharedChecksums(issue, issues);
  const std::string text = AppendKnownIssues(ReadFile(flags.known, kMaxKnownIssuesBytes),
                                             std::span(issues).subspan(before));
  try {
    ParseKnownIssues(text);
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("{} is unchanged, since with the new issues: {}", flags.known, error.what()));
  }
  WriteFile(file, text);
  fmt::print("Known issues in {}: {} added, {} in all.\n", flags.known, issues.size() - before,
             issues.size());
  return kExitClean;
}

}  // namespace convfuzz
