#include "harness/conform/pins.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <sstream>

#include "harness/case/case_file.h"
#include "harness/system/error.h"
#include "harness/system/files.h"

namespace convfuzz {
namespace {

std::set<std::string> NamesIn(std::span<const NamedCase> cases) {
  std::set<std::string> names;
  for (const NamedCase& c : cases) names.insert(c.name);
  return names;
}

std::vector<std::string> Matching(const std::string& pattern, const std::set<std::string>& names) {
  if (names.contains(pattern)) return {pattern};
  std::vector<std::string> matching;
  for (const std::string& name : names) {
    if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0) matching.push_back(name);
  }
  return matching;
}

}  // namespace

Pins ParsePins(std::string text, std::span<const Target> targets, std::span<const NamedCase> cases,
               std::span<const NamedCase> others) {
  if (text.contains('\0')) throw InputError("holds NUL bytes, as UTF-16 does; save it as UTF-8");
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  const std::set<std::string> names = NamesIn(cases);
  const std::set<std::string> other_names = NamesIn(others);
  Pins pins;
  std::istringstream lines(text);
  int number = 0;
  for (std::string line; ++number, std::getline(lines, line);) {
    std::string backend;
    std::string pattern;
    std::istringstream words(line);
    if (!(words >> backend) || backend.starts_with('#')) continue;
    std::getline(words >> std::ws, pattern);
    pattern.erase(pattern.find_last_not_of(" \t\r") + 1);
    const auto fail = [&](std::string_view why) {
      throw InputError(fmt::format("line {}: {}", number, why));
    };
    if (pattern.empty() || !IsPlainName(backend))
      fail("write a backend, a space, and a case's name or pattern");
    if (std::ranges::count(targets, backend, &Target::name) == 0) continue;
    std::vector<std::string> matching = Matching(pattern, names);
    if (matching.empty()) matching = Matching(pattern, other_names);
    if (matching.empty()) fail(fmt::format("\"{}\" matches no case of this run", pattern));
    for (const std::string& name : matching) pins.emplace(backend, name);
  }
  if (pins.empty()) throw InputError("no line is for a selected backend");
  return pins;
}

Pins LoadPins(const std::filesystem::path& path, std::span<const Target> targets,
              std::span<const NamedCase> cases, std::span<const NamedCase> others) {
  return ParseFile(path, kMaxCaseBytes, [&](std::string text) {
    return ParsePins(std::move(text), targets, cases, others);
  });
}

std::string FormatPins(const Results& results) {
  Pins pins;
  for (const Row& row : results.rows) {
    if (IsComputed(row.verdict) && !row.name.contains('\n')) pins.emplace(row.backend, row.name);
  }
  std::string text = "# Cases that must stay supported, for `convfuzz conform --supported`.\n";
  for (const auto& [backend, name] : pins) text += fmt::format("{} {}\n", backend, name);
  return text;
}

}  // namespace convfuzz
