// A case with a model's tensors, as one .safetensors file. See docs/formats.md.
#pragma once

#include <string>
#include <string_view>

#include "harness/case/case.h"

namespace convfuzz {

inline constexpr std::string_view kSafetensors = ".safetensors";

// Returns a well-formed case, or throws InputError.
Case ParseSafetensors(std::string_view bytes);
std::string FormatSafetensors(const Case& c);

}  // namespace convfuzz
