// Text from a user or a backend, made safe to show.
#pragma once

#include <string>
#include <string_view>

namespace convfuzz {

// `text` with control characters spelled out, so that a backend cannot drive the terminal, and
// with `indent` after each line end.
std::string Printable(std::string_view text, std::string_view indent = "");

}  // namespace convfuzz
