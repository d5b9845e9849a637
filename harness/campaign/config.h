// `convfuzz.toml`: a team's workers, known issues and limits. See docs/install.md.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace convfuzz {

inline constexpr size_t kMaxConfigBytes = size_t{1} << 20;
// The ranges of the limits, here and on the command line.
inline constexpr double kMinTimeout = 0.01;
inline constexpr double kMaxTimeout = 1e6;
inline constexpr int64_t kMinMemoryMib = 16;
inline constexpr int64_t kMaxMemoryMib = int64_t{1} << 30;
inline constexpr int kMaxJobs = 1024;

struct Config {
  std::vector<std::string> backends;
  std::map<std::string, std::string> workers;  // A shell command for each name.
  std::vector<std::string> known;
  std::optional<std::string> python;
  std::optional<double> timeout;
  std::optional<int64_t> memory_mib;
  std::optional<int> jobs;
};

// These throw an InputError that names the key (and the file). Paths stay as they are written.
Config ParseConfig(std::string_view text);
Config LoadConfig(const std::filesystem::path& path);

}  // namespace convfuzz
