#include "harness/campaign/config.h"

#include "harness/format/toml.h"
#include "harness/system/error.h"
#include "harness/system/files.h"

namespace convfuzz {
namespace {

constexpr int kConfigFormat = 1;

std::string ReadWords(const Field& field) {
  std::string text = field.Text();
  if (text.empty() || text.contains('\0')) field.Reject("some text");
  return text;
}

std::vector<std::string> ReadWordsList(const Field& field) { return field.List(ReadWords); }

template <typename T>
auto ReadBetween(T low, T high) {
  return [=](const Field& field) {
    const double value = std::is_integral_v<T> ? field.Integer() : field.Number();
    if (value >= low && value <= high) return static_cast<T>(value);
    field.Reject(fmt::format("a number from {} to {}", low, high));
  };
}

}  // namespace

Config ParseConfig(std::string_view text) {
  const Json json = TomlToJson(ParseToml(text));
  const Field root(json);
  if (const auto format = root.Find("convfuzz_config");
      format && format->Integer() != kConfigFormat) {
    format->Reject(fmt::format("{}, or a newer convfuzz", kConfigFormat));
  }
  const std::initializer_list<std::string_view> keys = {
      "convfuzz_config", "backends", "workers", "known", "python", "timeout", "memory", "jobs"};
  root.AllowOnly(keys);
  Config config;
  root.Take("backends", config.backends, ReadWordsList);
  root.Take("known", config.known, ReadWordsList);
  root.Take("python", config.python, ReadWords);
  root.Take("timeout", config.timeout, ReadBetween(kMinTimeout, kMaxTimeout));
  root.Take("memory", config.memory_mib, ReadBetween(kMinMemoryMib, kMaxMemoryMib));
  root.Take("jobs", config.jobs, ReadBetween(1, kMaxJobs));
  const auto workers = root.Find("workers");
  if (!workers) return config;
  if (!workers->json().is_object())
    workers->Reject("a table; write [workers], then NAME = \"COMMAND\"");
  for (const auto& [name, command] : workers->json().items()) {
    if (std::ranges::count(keys, name) > 0) {
      throw InputError(fmt::format("{} is under [workers]; move it above that line", name));
    }
    if (!IsPlainName(name))
      Field(Json(name), "workers").Reject("letters, digits, '_', '-' and '.'");
    config.workers[name] = ReadWords(Field(command, "workers." + name));
  }
  return config;
}

Config LoadConfig(const std::filesystem::path& path) {
  return ParseFile(path, kMaxConfigBytes, ParseConfig);
}

}  // namespace convfuzz
