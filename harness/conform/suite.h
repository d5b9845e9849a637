// A conformance suite: named cases in a fixed order. docs/conformance.md describes the file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/campaign/results.h"

namespace convfuzz {

inline constexpr int kLatestSuite = 2;

struct Suite {
  int version = kLatestSuite;
  // Those that it was derived from. Traits added since are no part of its claim.
  std::vector<std::string> traits;
  std::vector<NamedCase> cases;

  // Whether a case belongs to `--level quick`.
  bool IsQuick(const NamedCase& c) const {
    return c.name.starts_with(version == 1 ? "pair/" : "quick/");
  }
};

// Reads a version from the folder of all. It has its file's cases, and then those of every earlier
// version. From version 2 on, each has a profile. Throws InputError.
Suite LoadSuite(const std::filesystem::path& folder, int version);
// The file of a version that adds these cases.
std::string FormatSuite(const Suite& suite);

}  // namespace convfuzz
