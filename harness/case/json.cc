#include "harness/case/json.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "harness/case/error.h"

namespace convfuzz {
namespace {

// Objects keep their order in a vector, so a huge one would take quadratic time to build.
constexpr size_t kMaxKeys = 4096;

std::string Shorten(std::string text, size_t length) {
  return text.size() <= length ? std::move(text) : text.substr(0, length) + "...";
}

// Checks the text's structure before any of it is built.
class Inspector : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool string(string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_object(size_t) override { return Open(); }
  bool start_array(size_t) override { return Open(); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }
  bool key(string_t& key) override {
    last_key_ = Shorten(Dump(key), 60);
    if (!keys_.back().insert(key).second) Fail("it is given twice; keep one");
    if (keys_.back().size() > kMaxKeys) Fail(fmt::format("more than {} keys", kMaxKeys));
    return true;
  }
  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    const std::string_view what = error.what();
    Fail("not valid JSON: " + Shorten(std::string(what.substr(what.find("] ") + 2)), 240));
  }

 private:
  bool Open() {
    if (keys_.size() == kMaxJsonDepth) Fail(fmt::format("nested over {} deep", kMaxJsonDepth));
    keys_.emplace_back();
    return true;
  }
  bool Close() {
    keys_.pop_back();
    return true;
  }
  [[noreturn]] void Fail(const std::string& why) const {
    throw InputError(last_key_.empty() ? why : fmt::format("at key {}: {}", last_key_, why));
  }

  std::vector<std::set<std::string>> keys_;
  std::string last_key_;
};

}  // namespace

Json ParseJson(std::string_view text) {
  // The parser would take a NUL for the end of the text.
  if (text.contains('\0')) throw InputError("holds NUL bytes, as UTF-16 does; save it as UTF-8");
  Inspector inspector;
  Json::sax_parse(text, &inspector, Json::input_format_t::json, true, /*ignore_comments=*/true);
  return Json::parse(text, nullptr, true, /*ignore_comments=*/true);
}

std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string Field::PathTo(std::string_view key) const {
  return path_.empty() ? std::string(key) : path_ + '.' + std::string(key);
}

std::optional<Field> Field::Find(std::string_view key) const {
  if (!json_->is_object()) Reject("an object");
  for (const auto& [name, value] : json_->get_ref<const Json::object_t&>()) {
    if (name == key && !value.is_null()) return Field(value, PathTo(key));
  }
  return std::nullopt;
}

Field Field::operator[](std::string_view key) const {
  auto field = Find(key);
  if (!field) throw InputError(fmt::format("{} is missing", PathTo(key)));
  return *std::move(field);
}

void Field::AllowOnly(std::initializer_list<std::string_view> keys) const {
  if (!json_->is_object()) Reject("an object");
  for (const auto& [name, value] : json_->get_ref<const Json::object_t&>()) {
    if (std::ranges::find(keys, name) != keys.end()) continue;
    throw InputError(fmt::format("unknown key {}; the keys here are {}",
                                 Shorten(Dump(PathTo(name)), 60), fmt::join(keys, ", ")));
  }
}

bool Field::Bool() const {
  if (!json_->is_boolean()) Reject("true or false");
  return json_->get<bool>();
}

int64_t Field::Integer() const {
  const double number = json_->is_number() ? json_->get<double>() : 0.5;
  if (number != std::trunc(number)) Reject("an integer");
  if (std::abs(number) > 0x1p53) Reject("an integer within 2^53");
  return static_cast<int64_t>(number);
}

double Field::Number() const {
  if (!json_->is_number()) Reject("a number");
  return json_->get<double>();
}

std::string Field::Text() const {
  if (!json_->is_string()) Reject("a string");
  return json_->get<std::string>();
}

void Field::Reject(std::string_view wanted) const {
  throw InputError(fmt::format("{} has {} where it needs {}", path_.empty() ? "the text" : path_,
                               Shorten(Dump(*json_), 60), wanted));
}

}  // namespace convfuzz
