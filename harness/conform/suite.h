// A conformance suite: named cases in a fixed order. docs/conformance.md describes the file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/campaign/results.h"

namespace convfuzz {

inline constexpr int kLatestSuite = 1;

struct Suite {
  int version = kLatestSuite;
  // Those that it was derived from. Traits added since are no part of its claim.
  std::vector<std::string> traits;
  std::vector<NamedCase> cases;
};

// Whether a case belongs to `--level quick`.
inline bool IsQuick(const NamedCase& c) { return c.name.starts_with("pair/"); }

// Throws InputError.
Suite LoadSuite(const std::filesystem::path& path);
std::string FormatSuite(const Suite& suite);

}  // namespace convfuzz
