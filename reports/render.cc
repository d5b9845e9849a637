#include "reports/render.h"

#include <algorithm>
#include <cctype>
#include <kainjow/mustache.hpp>
#include <ranges>

#include "harness/format/printable.h"
#include "harness/system/error.h"
#include "harness/triage/comparison.h"

namespace convfuzz {
namespace {

using Data = kainjow::mustache::data;

// Replaces the bytes that are not UTF-8, and the two characters that XML forbids.
std::string AsUnicode(const std::string& bytes) {
  if (std::ranges::all_of(bytes, [](unsigned char c) { return c < 0x80; })) return bytes;
  std::string text = Json::parse(Dump(bytes));
  for (const std::string_view forbidden : {"\ufffe", "\uffff"}) {
    for (size_t at = 0; (at = text.find(forbidden, at)) != std::string::npos;)
      text.replace(at, 3, "\ufffd");
  }
  return text;
}

Data ToData(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_null()) return false;
  if (json.is_number()) return json.dump();
  if (json.is_string()) {
    const auto& text = json.get_ref<const std::string&>();
    return text.empty() ? Data(false) : Data(Printable(AsUnicode(text)));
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

// Never in a view's text, which is made printable.
constexpr char kBlank = '\x01';

// Mustache drops a line that holds only a section's tag. This library does so only sometimes, and
// then drops blank lines too, so those are marked.
std::string WithoutTagLines(std::string_view skeleton) {
  std::string joined;
  for (const auto range : std::views::split(skeleton, '\n')) {
    const std::string_view line(range.begin(), range.end());
    const bool is_tag = line.starts_with("{{") && line.find("}}") == line.size() - 2 &&
                        std::string_view("#^/").contains(line[2]);
    if (line.empty() && range.end() != skeleton.end()) joined += kBlank;
    joined.append(line).append(is_tag || range.end() == skeleton.end() ? "" : "\n");
  }
  return joined;
}

std::string Render(std::string_view skeleton, const Json& view,
                   const kainjow::mustache::mustache::escape_handler& escape,
                   const std::map<std::string, std::string_view>& partials = {}) {
  kainjow::mustache::mustache parsed(WithoutTagLines(skeleton));
  parsed.set_custom_escape(escape);
  Data data = ToData(view);
  for (const auto& [name, text] : partials) {
    data.set(name, kainjow::mustache::partial([text] { return WithoutTagLines(text); }));
  }
  std::string rendered = parsed.render(data);
  if (!parsed.is_valid()) throw HarnessError("bad template: " + parsed.error_message());
  std::erase(rendered, kBlank);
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

std::string RenderMarkup(std::string_view skeleton, const Json& view,
                         const std::map<std::string, std::string_view>& partials) {
  return Render(skeleton, view, kainjow::mustache::html_escape<std::string>, partials);
}

std::string RenderMarkdown(std::string_view skeleton, Json view) {
  std::string fence = "```";
  for (const std::string all = Dump(view); all.contains(fence);) fence += fence;
  view["fence"] = fence;
  return Render(skeleton, view, EscapeMarkdown);
}

}  // namespace convfuzz
