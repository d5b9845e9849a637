// A backend's options, written "isa=avx2,threads=1". A variant is a full set of them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace convfuzz {

class Options {
 public:
  Options() = default;
  // Throws InputError unless `text` is empty or a comma-separated list of key=value.
  explicit Options(std::string_view text);

  std::optional<std::string> Find(std::string_view key) const;
  std::string Get(std::string_view key, std::string_view fallback = "") const;
  void Set(std::string_view key, std::string_view value);
  // In the order that they were first set.
  const std::vector<std::pair<std::string, std::string>>& entries() const { return entries_; }
  std::string Text() const;

 private:
  std::vector<std::pair<std::string, std::string>> entries_;
};

}  // namespace convfuzz
