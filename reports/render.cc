#include "reports/render.h"

#include <cctype>
#include <kainjow/mustache.hpp>

#include "harness/case/error.h"
#include "harness/triage/comparison.h"

namespace convfuzz {
namespace {

using Data = kainjow::mustache::data;

Data ToData(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_null()) return false;
  if (json.is_number()) return json.dump();
  if (json.is_string()) {
    const auto& text = json.get_ref<const std::string&>();
    return text.empty() ? Data(false) : Data(Printable(text));
  }
  Data data(json.is_array() ? Data::type::list : Data::type::object);
  for (const auto& [name, value] : json.items()) {
    if (json.is_array()) {
      data.push_back(ToData(value));
      continue;
    }
    data.set(name, ToData(value));
    if (value.is_array()) data.set("has_" + name, !value.empty());
  }
  return data;
}

std::string Render(std::string_view skeleton, const Json& view,
                   const kainjow::mustache::mustache::escape_handler& escape) {
  kainjow::mustache::mustache parsed{std::string(skeleton)};
  parsed.set_custom_escape(escape);
  // The round trip replaces bytes that are not UTF-8, which XML forbids.
  std::string rendered = parsed.render(ToData(Json::parse(Dump(view))));
  if (!parsed.is_valid()) throw HarnessError("bad template: " + parsed.error_message());
  return rendered;
}

std::string EscapeMarkdown(const std::string& text) {
  const auto is_word = [&](size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  std::string escaped;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool inside_word = text[i] == '_' && is_word(i - 1) && is_word(i + 1);
    if (std::string_view("\\`*_[]<>|#&~$@").contains(text[i]) && !inside_word) escaped += '\\';
    escaped += text[i] == '\n' ? ' ' : text[i];
  }
  return escaped;
}

}  // namespace

std::string RenderText(std::string_view skeleton, const Json& view) {
  return Render(skeleton, view, [](const std::string& text) { return text; });
}

std::string RenderMarkup(std::string_view skeleton, const Json& view) {
  return Render(skeleton, view, kainjow::mustache::html_escape<std::string>);
}

std::string RenderMarkdown(std::string_view skeleton, Json view) {
  std::string fence = "```";
  for (const std::string all = Dump(view); all.contains(fence);) fence += fence;
  view["fence"] = fence;
  return Render(skeleton, view, EscapeMarkdown);
}

}  // namespace convfuzz
