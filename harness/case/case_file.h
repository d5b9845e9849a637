// The case file: one JSON object, described in docs/formats.md.
#pragma once

#include <cstddef>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "harness/case/case.h"

namespace convfuzz {

inline constexpr int kCaseFormat = 1;
inline constexpr size_t kMaxCaseBytes = size_t{16} << 20;

// These return a well-formed case, or throw an InputError that names the key (and the file).
Case CaseFromJson(const nlohmann::ordered_json& json);
Case ParseCase(std::string_view text);
Case LoadCase(const std::filesystem::path& path);

// Whether the case was read from JSON that had no room for its model's tensors.
inline bool LacksItsTensors(const Case& c) { return c.tensors.from_model && c.tensors.empty(); }

// These leave out every key that has its default, and a model's tensors unless they are small.
nlohmann::ordered_json CaseToJson(const Case& c);
// One line, with no line end.
std::string FormatCase(const Case& c);
void SaveCase(const std::filesystem::path& path, const Case& c);

// The extension and the content of a file that holds all of the case.
std::pair<std::string, std::string> CaseFile(const Case& c);

// As `tensors` has them, with "nan", "inf" and "-inf" as strings.
nlohmann::ordered_json ValuesToJson(const std::vector<double>& values);

// Whether a file that was not named by the user is to be read as a case.
bool IsCaseFileName(const std::filesystem::path& path);

}  // namespace convfuzz
