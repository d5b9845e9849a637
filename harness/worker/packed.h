// Problems as plain bytes, for a worker that was built from the same layout. Writing and parsing
// them as JSON takes longer than XNNPACK takes to run them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "harness/case/problem.h"

namespace convfuzz {

// Raise it when a field or an enumerator of Problem changes. Older workers then get JSON.
inline constexpr int kPackedLayout = 2;

void AppendPacked(const Problem& problem, std::string& bytes);

// Throws InputError if the last one is cut short.
std::vector<Problem> Unpack(std::string_view bytes);

}  // namespace convfuzz
