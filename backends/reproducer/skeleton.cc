#include "backends/reproducer/skeleton.h"

#include <kainjow/mustache.hpp>
#include <regex>

#include "harness/system/error.h"

namespace convfuzz {

std::string RenderSkeleton(std::string_view skeleton, const Fields& fields) {
  // The library would leave an empty line for each tag that has a line to itself.
  static const std::regex alone(R"(^(\{\{[#^/]\w+\}\})\n)", std::regex::multiline);
  kainjow::mustache::mustache parsed{std::regex_replace(std::string(skeleton), alone, "$1")};
  parsed.set_custom_escape([](const std::string& text) { return text; });
  kainjow::mustache::data data;
  for (const auto& [name, text] : fields) {
    if (!text.empty()) data.set(name, text);
  }
  std::string rendered = parsed.render(data);
  if (!parsed.is_valid()) throw HarnessError("bad skeleton: " + parsed.error_message());
  return rendered;
}

std::string AsComment(std::string_view text) {
  std::string comment = "// ";
  for (const char letter : text) {
    if (letter == '\n') {
      comment += "\n// ";
    } else {
      // A backslash, which "??/" also spells, would join the next line to the comment.
      comment += letter < ' ' || letter == '\\' || letter == '?' ? ' ' : letter;
    }
  }
  return comment;
}

}  // namespace convfuzz
