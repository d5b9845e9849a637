// The ways to drive XNNPACK, and how each may differ from exact arithmetic.
#pragma once

#include <vector>

#include "harness/worker/backend.h"

namespace convfuzz::xnnpack {

enum class Api : uint8_t { kSubgraph, kOperator, kNchw };
constexpr auto NamesOf(Api) { return NameList("subgraph", "operator", "nchw"); }

struct Settings {
  Api api = Api::kSubgraph;
  int threads = 1;
};

std::vector<Variant> Variants();

// Refuses options that name no variant.
Answer<Settings> ReadSettings(const Options& variant);

// The allowances that a case needs, if any.
std::optional<Numerics> NumericsFor(const Case& c);

}  // namespace convfuzz::xnnpack
