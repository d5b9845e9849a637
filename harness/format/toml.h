// TOML that people write, turned into JSON, whose strict reader then checks it and words the
// errors.
#pragma once

#include <toml++/toml.h>

#include <string_view>

#include "harness/format/json.h"

namespace convfuzz {

// These throw InputError.
toml::table ParseToml(std::string_view text);
Json TomlToJson(const toml::node& node, int depth = 0);

}  // namespace convfuzz
