#include "harness/system/files.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <tuple>

#include "harness/system/error.h"

namespace convfuzz {

std::string ReadFile(const std::filesystem::path& path, size_t max_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string content;
  // Read in pieces, since a pipe has no size to ask for.
  std::array<char, 1 << 16> piece{};
  while (file && content.size() <= max_bytes) {
    file.read(piece.data(), piece.size());
    content.append(piece.data(), file.gcount());
  }
  if (content.size() > max_bytes) {
    throw InputError(
        fmt::format("{}: larger than the limit of {} bytes", path.string(), max_bytes));
  }
  if (!file.eof()) throw InputError(fmt::format("{}: {}", path.string(), std::strerror(errno)));
  return content;
}

void WriteFile(const std::filesystem::path& path, std::string_view content) {
  std::error_code error;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
  std::filesystem::path partial = path;
  partial.replace_filename(fmt::format(".{}.{}.partial", path.filename().string(), gettid()));
  std::ofstream file(partial, std::ios::binary);
  if (struct stat old{}; stat(path.c_str(), &old) == 0) {
    // Only root can give a file away, and others may still keep its group.
    if (chown(partial.c_str(), old.st_uid, old.st_gid) != 0)
      std::ignore = chown(partial.c_str(), static_cast<uid_t>(-1), old.st_gid);
    chmod(partial.c_str(), old.st_mode);
  }
  file << content;
  file.close();
  if (!file || std::rename(partial.c_str(), path.c_str()) != 0) {
    const std::string reason = error ? error.message() : std::strerror(errno);
    std::filesystem::remove(partial, error);
    throw HarnessError(fmt::format("cannot write {}: {}", path.string(), reason));
  }
}

std::vector<std::filesystem::path> SortedEntries(const std::filesystem::path& folder) {
  std::error_code error;
  std::vector<std::filesystem::path> entries(std::filesystem::directory_iterator(folder, error),
                                             {});
  if (error) throw InputError(fmt::format("{}: {}", folder.string(), error.message()));
  std::erase_if(entries, [](const std::filesystem::path& p) {
    return p.filename().string().starts_with('.');
  });
  std::ranges::sort(entries);
  return entries;
}

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "convfuzz-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw HarnessError("cannot make " + name + ": " + std::strerror(errno));
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

bool IsPlainName(std::string_view name) {
  return !name.empty() && name.size() <= 120 && name[0] != '.' && name[0] != '-' &&
         std::ranges::all_of(name, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
         });
}

}  // namespace convfuzz
