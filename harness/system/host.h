// What this machine's CPU is.
#pragma once

#include <string>

namespace convfuzz {

std::string CpuName();

// The instruction sets by which libraries choose kernels, as in "avx avx2 f16c fma".
std::string CpuFeatures();

}  // namespace convfuzz
