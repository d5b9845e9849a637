// The adapters that one libFuzzer target was linked with. The build writes the definition.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "harness/worker/backend.h"

namespace convfuzz {

struct LinkedBackend {
  std::string_view name;
  std::unique_ptr<Backend> (*make)();
};

std::vector<LinkedBackend> LinkedBackends();

}  // namespace convfuzz
