// A run's output folder: `results.json`, a folder for each finding, and the reports.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "harness/campaign/results.h"

namespace convfuzz {

class RunFolder {
 public:
  // Makes the folder, and holds it against other runs. Throws InputError if one is using it, its
  // results cannot be read, or it has no run but files that a run would replace, and HarnessError
  // if it cannot be made.
  explicit RunFolder(std::filesystem::path path);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  const std::filesystem::path& path() const { return path_; }
  // What an earlier run left here.
  const std::optional<Results>& earlier() const { return earlier_; }

  // Whenever this is interrupted or fails, `results.json` is whole and each finding in it has its
  // folder. Throws HarnessError.
  void Save(const Results& results);
  // Writes the reports on the whole run. Throws HarnessError.
  void Publish(const Results& results) const;
  // Lines that say where the results and the report are.
  std::string Directions() const;

 private:
  std::filesystem::path path_;
  int lock_ = -1;
  std::optional<Results> earlier_;
  std::map<std::string, std::map<std::string, uint64_t>> written_;  // By id and file, a hash.
};

}  // namespace convfuzz
