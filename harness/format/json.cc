#include "harness/format/json.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <span>

#include "harness/system/error.h"

namespace convfuzz {
namespace {

// Objects keep their order in a vector, so a huge one would take quadratic time to build.
constexpr size_t kMaxKeys = 4096;

std::string Shorten(std::string text, size_t length) {
  return text.size() <= length ? std::move(text) : text.substr(0, length) + "...";
}

// Builds a value while checking its structure. The library's own builder allows repeated keys and
// any depth, and copies all that an ordered object holds each time that it grows.
class Builder final : public nlohmann::json_sax<Json> {
 public:
  Builder() {
    open_.reserve(kMaxJsonDepth);
    keys_.reserve(kUsualMembers);
    values_.reserve(kUsualMembers);
  }

  bool null() override { return Add(nullptr); }
  bool boolean(bool value) override { return Add(value); }
  bool number_integer(number_integer_t value) override { return Add(value); }
  bool number_unsigned(number_unsigned_t value) override { return Add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return Add(value); }
  bool string(string_t& value) override { return Add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return Open(); }
  bool start_array(size_t /*size*/) override { return Open(); }
  bool key(string_t& key) override {
    last_key_ = key;
    const auto siblings = std::span(keys_).subspan(open_.back().keys);
    if (std::ranges::find(siblings, key) != siblings.end()) Fail("it is given twice; keep one");
    if (siblings.size() == kMaxKeys) Fail(fmt::format("more than {} keys", kMaxKeys));
    keys_.push_back(key);
    return true;
  }
  bool end_object() override {
    const Start start = open_.back();
    Json::object_t object;
    object.reserve(keys_.size() - start.keys);
    for (size_t i = 0; start.keys + i < keys_.size(); ++i) {
      object.emplace_back(std::move(keys_[start.keys + i]), std::move(values_[start.values + i]));
    }
    return Close(std::move(object));
  }
  bool end_array() override {
    return Close(Json::array_t(std::move_iterator(values_.begin() + open_.back().values),
                               std::move_iterator(values_.end())));
  }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view what = error.what();
    Fail("not valid JSON: " + Shorten(std::string(what.substr(what.find("] ") + 2)), 240));
  }

  Json Result() && { return std::move(values_[0]); }

 private:
  static constexpr size_t kUsualMembers = 24;

  // Where the members of an unfinished list or object begin.
  struct Start {
    size_t keys;
    size_t values;
  };

  template <typename Value>
  bool Add(Value&& value) {
    values_.emplace_back(std::forward<Value>(value));
    return true;
  }
  bool Open() {
    if (open_.size() == kMaxJsonDepth) Fail(fmt::format("nested over {} deep", kMaxJsonDepth));
    open_.push_back({keys_.size(), values_.size()});
    return true;
  }
  bool Close(Json finished) {
    keys_.resize(open_.back().keys);
    values_.resize(open_.back().values);
    open_.pop_back();
    return Add(std::move(finished));
  }
  [[noreturn]] void Fail(const std::string& why) const {
    if (last_key_.empty()) throw InputError(why);
    throw InputError(fmt::format("at key {}: {}", Shorten(Dump(last_key_), 60), why));
  }

  std::vector<Start> open_;
  std::vector<std::string> keys_;
  std::vector<Json> values_;
  std::string last_key_;
};

}  // namespace

Json ParseJson(std::string_view text) {
  // The parser would take a NUL for the end of the text.
  if (text.contains('\0')) throw InputError("holds NUL bytes, as UTF-16 does; save it as UTF-8");
  Builder builder;
  Json::sax_parse(text, &builder, Json::input_format_t::json, true, /*ignore_comments=*/true);
  return std::move(builder).Result();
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

void Field::AllowOnly(std::span<const std::string_view> keys) const {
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
