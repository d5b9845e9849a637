#include "reports/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "harness/campaign/results_file.h"
#include "harness/case/case_file.h"
#include "harness/conform/pins.h"
#include "harness/format/printable.h"
#include "harness/system/error.h"
#include "harness/system/files.h"
#include "reports/ci_formats.h"
#include "reports/finding_view.h"
#include "reports/pages.h"
#include "reports/render.h"
#include "reports/run_view.h"

namespace convfuzz {

extern const std::string_view kFindingMarkdown;

namespace {

namespace fs = std::filesystem;

std::map<std::string, std::string> FilesOf(const Finding& finding, const Results& results) {
  std::map<std::string, std::string> files;
  for (const auto& [name, content] : finding.reproducer.files) files[name] = content;
  if (!finding.reproducer.command.empty()) {
    files["reproduce.sh"] =
        "#!/bin/sh\ncd \"$(dirname \"$0\")\" || exit\n" + finding.reproducer.command + '\n';
  }
  const auto [extension, minimal] = CaseFile(finding.minimal);
  files["case" + extension] = minimal;
  files["original.json"] = FormatCase(finding.original) + '\n';
  if (finding.ordinary && !OrdinaryCase(finding).empty()) {
    Case ordinary = *finding.ordinary;
    ordinary.found_on = {finding.backend, finding.variant, finding.version};
    files["ordinary.json"] = FormatCase(ordinary) + '\n';
  }
  for (const auto& [folder, trials] :
       {std::pair{"history", &finding.history}, std::pair{"others", &finding.others}}) {
    for (size_t i = 0; i < trials->size(); ++i) {
      Case c = WithoutModel((*trials)[i].spelled);
      c.found_on = {finding.backend, (*trials)[i].options, finding.version};
      files[fmt::format("{}/{:04}.json", folder, i + 1)] = FormatCase(c) + '\n';
    }
  }
  files["index.html"] = FindingPage(finding, results);
  files["report.md"] = RenderMarkdown(kFindingMarkdown, ViewOf(finding, results));
  return files;
}

}  // namespace

RunFolder::RunFolder(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  if (exists(path_, error) && !is_directory(path_, error)) {
    throw InputError(fmt::format("{} is a file; --out takes a folder", path_.string()));
  }
  create_directories(path_, error);
  if (error) throw HarnessError(fmt::format("cannot make {}: {}", path_.string(), error.message()));
  lock_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  // Some network file systems have no locks, which is no reason not to run.
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(lock_);
    throw InputError(
        fmt::format("another run is using {}; give each its own --out", path_.string()));
  }
  if (!exists(path_ / "results.json", error)) {
    for (const char* name : {"index.html", "summary.md", "junit.xml", "passed.txt", "backends"}) {
      if (!exists(symlink_status(path_ / name, error))) continue;
      close(lock_);
      throw InputError(
          fmt::format("{} holds no run, and a run would write over its {}; give another --out",
                      path_.string(), name));
    }
    return;
  }
  earlier_ = LoadResults(path_);
  for (const Finding& finding : earlier_->findings) {
    for (const auto& [name, content] : FilesOf(finding, *earlier_)) written_[finding.id][name] = 0;
  }
}

RunFolder::~RunFolder() { close(lock_); }

void RunFolder::Save(const Results& results) {
  auto stale = written_;
  std::error_code ignored;
  for (const Finding& finding : results.findings) {
    for (const auto& [name, content] : FilesOf(finding, results)) {
      stale[finding.id].erase(name);
      const uint64_t hash = std::hash<std::string>{}(content);
      if (written_[finding.id][name] == hash) continue;
      const fs::path file = path_ / "findings" / finding.id / name;
      WriteFile(file, content);
      if (name == "reproduce.sh")
        permissions(file, fs::perms(0111), fs::perm_options::add, ignored);
      written_[finding.id][name] = hash;
    }
  }
  WriteFile(path_ / "results.json", FormatResults(results));
  // Only what was written here goes: a folder in which the user has put something stays.
  for (const auto& [id, files] : stale) {
    const fs::path folder = path_ / "findings" / id;
    for (const auto& [name, hash] : files) {
      remove(folder / name, ignored);
      remove((folder / name).parent_path(), ignored);
      remove(folder, ignored);
      written_[id].erase(name);
    }
    if (written_[id].empty()) written_.erase(id);
  }
}

void RunFolder::Publish(const Results& results) const {
  const Json run = ViewOf(results);
  for (size_t i = 0; i < results.backends.size(); ++i) {
    const std::string& name = results.backends[i].name;
    WriteFile(path_ / "backends" / (name + ".html"), BackendPage(i, results, run));
    WriteFile(path_ / "backends" / (name + ".svg"), Badge(i, run));
  }
  WriteFile(path_ / "index.html", OverviewPage(results, run));
  WriteFile(path_ / "summary.md", JobSummary(run));
  WriteFile(path_ / "junit.xml", JUnit(results));
  if (results.command == "conform") WriteFile(path_ / "passed.txt", FormatPins(results));
}

std::string RunFolder::Directions() const {
  return Printable(fmt::format("Results: {}\nReport: {}", path_.string(),
                               (path_ / "index.html").string())) +
         '\n';
}

}  // namespace convfuzz
