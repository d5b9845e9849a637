#include "harness/import/case_folder.h"

#include <fmt/format.h>

#include <cctype>
#include <set>

#include "harness/case/case_file.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace {

namespace fs = std::filesystem;

// Lower-case words joined by underscores. Long names differ at their end, so that is kept.
std::string SafeName(std::string_view text) {
  constexpr size_t kLongest = 60;
  std::string name;
  bool at_gap = false;
  for (const unsigned char letter : text) {
    const bool is_safe = letter < 128 && std::isalnum(letter) != 0;
    if (is_safe && at_gap && !name.empty()) name += '_';
    if (is_safe) name += static_cast<char>(std::tolower(letter));
    at_gap = !is_safe;
  }
  return name.substr(name.size() - std::min(name.size(), kLongest));
}

bool Holds(const fs::path& path, const Case& c) {
  try {
    return fs::is_regular_file(path) && LoadCase(path) == c;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

std::vector<fs::path> WriteCases(std::span<const Layer> layers, const fs::path& source,
                                 const fs::path& folder) {
  std::error_code error;
  if (fs::exists(folder, error) && !fs::is_directory(folder, error)) {
    throw InputError(fmt::format("{}: is not a folder", folder.string()));
  }
  const std::string prefix = SafeName(source.stem().string());
  std::set<std::string> seen;
  std::map<std::string, int> uses;
  std::vector<fs::path> paths;
  for (const Layer& layer : layers) {
    if (!layer.conv || !seen.insert(FormatCase(*layer.conv)).second) continue;
    Case c = *layer.conv;
    const std::string& label = SafeName(layer.name).empty() ? layer.place : layer.name;
    c.note = fmt::format("{}: {}", Excerpt(source.filename().string()), label);
    const std::string stem = (prefix.empty() ? "" : prefix + "-") + SafeName(label);
    while (true) {
      const int use = ++uses[stem];
      const fs::path path = folder / (stem + (use == 1 ? "" : fmt::format("-{}", use)) + ".json");
      const bool is_free = !fs::exists(fs::symlink_status(path, error));
      if (is_free) SaveCase(path, c);
      if (!is_free && !Holds(path, c)) continue;
      paths.push_back(path);
      break;
    }
  }
  return paths;
}

}  // namespace convfuzz
