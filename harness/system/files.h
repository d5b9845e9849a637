// Whole-file reads and writes, with errors that name the file.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "harness/system/error.h"

namespace convfuzz {

// Throws InputError if the file cannot be read or is larger than `max_bytes`.
std::string ReadFile(const std::filesystem::path& path, size_t max_bytes);

// What `parse` makes of the file's content. Its InputError gains the file's name.
template <typename Parse>
auto ParseFile(const std::filesystem::path& path, size_t max_bytes, Parse parse) {
  std::string text = ReadFile(path, max_bytes);
  try {
    return parse(std::move(text));
  } catch (const InputError& error) {
    throw InputError(path.string() + ": " + error.what());
  }
}

// Replaces the file in one step, making its folder if need be: after any interruption it has
// either the old content or the new. It keeps its mode and its owner. Throws HarnessError.
void WriteFile(const std::filesystem::path& path, std::string_view content);

// What a folder holds, less hidden files. Throws InputError.
std::vector<std::filesystem::path> SortedEntries(const std::filesystem::path& folder);

// A new folder that only this user can read. It goes with this object, and so does all in it.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// Whether `name` is safe as a file's name and as a word in a shell line: up to 120 letters, digits,
// '_', '-' and '.', of which the first is neither '-' nor '.'.
bool IsPlainName(std::string_view name);

}  // namespace convfuzz
