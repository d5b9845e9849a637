#include "harness/system/host.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>

#include "harness/format/names.h"

namespace convfuzz {
namespace {

// The other flags, such as those for virtualization, change with the kernel and the hypervisor.
constexpr auto kVectorPrefixes = NameList("sse4", "avx", "amx", "fma", "f16c", "asimd", "fphp",
                                          "bf16", "i8mm", "sve", "sme2", "smef", "smei");

std::string CpuInfo(std::string_view key) {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with(key) && line.contains(": ")) return line.substr(line.find(": ") + 2);
  }
  return "";
}

}  // namespace

std::string CpuName() {
  const std::string name = CpuInfo("model name");
  return name.empty() ? "unknown" : name;
}

std::string CpuFeatures() {
  std::istringstream flags(CpuInfo("flags") + ' ' + CpuInfo("Features"));
  std::set<std::string> features;
  for (std::string flag; flags >> flag;) {
    if (std::ranges::any_of(kVectorPrefixes, [&](auto prefix) { return flag.starts_with(prefix); }))
      features.insert(flag);
  }
  return features.empty() ? "none" : fmt::to_string(fmt::join(features, " "));
}

}  // namespace convfuzz
