// Fills in an embedded Mustache template. `{{name}}` always stays text in the template's format.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "harness/format/json.h"

namespace convfuzz {

// A section is left out if its value is false, an empty string or an empty list. Each list `name`
// also gives the flag `has_name`.

// For a terminal.
std::string RenderText(std::string_view skeleton, const Json& view);

// For HTML, XML and SVG.
std::string RenderMarkup(std::string_view skeleton, const Json& view,
                         const std::map<std::string, std::string_view>& partials = {});

// `{{{fence}}}` opens or closes a code block that nothing in the view can end.
std::string RenderMarkdown(std::string_view skeleton, Json view);

}  // namespace convfuzz
