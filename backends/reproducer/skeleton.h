// Fills in the embedded Mustache skeleton of a source file.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace convfuzz {

// `{{name}}` inserts a field as it is. `{{#name}}...{{/name}}` is kept if the field is not empty.
using Fields = std::map<std::string, std::string>;

// Throws HarnessError if the skeleton is not valid Mustache.
std::string RenderSkeleton(std::string_view skeleton, const Fields& fields);

// `text` as lines that start with `//`, which nothing in it can end or continue.
std::string AsComment(std::string_view text);

}  // namespace convfuzz
