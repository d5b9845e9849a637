// The fields are those that oneDNN's src/common/verbose.cpp prints, from version 2.0 on.
#include "harness/import/onednn_log.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <span>

#include "harness/import/benchdnn_descriptor.h"
#include "harness/import/onednn_problem.h"
#include "harness/import/words.h"

namespace convfuzz {
namespace {

using LogFields = std::span<const std::string_view>;

constexpr size_t kLongestRecord = 4096;

// From the operation on. A version, a time and the word "primitive" may come before it.
enum LogField : uint8_t {
  kOperation,
  kEngine,
  kPrimitive,
  kImplementation,
  kDirection,
  kTensors,
  kAttributes,
  kAlgorithm,
  kDescriptor,
  kTime
};

// Where the next record's fields start, after "onednn_verbose," or "dnnl_verbose,".
size_t FindRecord(std::string_view text, size_t from) {
  constexpr std::string_view kMark = "_verbose,";
  for (size_t at = from; (at = text.find(kMark, at)) != std::string_view::npos;
       at += kMark.size()) {
    const std::string_view before = text.substr(0, at);
    if (before.ends_with("onednn") || before.ends_with("dnnl")) return at + kMark.size();
  }
  return std::string_view::npos;
}

// Empty unless the record creates or executes a convolution that the program itself asked for.
LogFields ConvolutionFields(LogFields fields) {
  const auto is_operation = [](std::string_view field) {
    return field == "exec" || field == "create" ||
           (field.starts_with("create:") && field.contains("cache_"));
  };
  fields = {std::ranges::find_if(fields, is_operation), fields.end()};
  const bool is_convolution = fields.size() > kPrimitive && (fields[kPrimitive] == "convolution" ||
                                                             fields[kPrimitive] == "deconvolution");
  return is_convolution ? fields : LogFields{};
}

// As in "src_f32:p:blocked:aBcd8b:f0" or "src:f32:a:blocked:acdb:96x1x24x4:f0".
std::optional<OnednnTensor> LoggedTensor(std::string_view tensors, std::string_view name) {
  for (const std::string_view word : SplitAt(tensors, ' ')) {
    if (!word.starts_with(name) || word.size() == name.size()) continue;
    const std::vector<std::string_view> parts = SplitAt(word.substr(name.size() + 1), ':');
    if (parts[0].starts_with("fused")) continue;
    if (parts[0] == "undef") return std::nullopt;
    const bool is_librarys_choice = PartOr(parts, 1, "").contains('a');
    const std::string_view strides = PartOr(parts, 4, "");
    if (is_librarys_choice) return OnednnTensor{std::string(parts[0])};
    const std::string tag(PartOr(parts, 3, "opaque"));
    // A blocked tensor's strides are printed too, if it is padded.
    const bool has_gaps = strides.contains('x') && tag == LowerCase(tag);
    return OnednnTensor{std::string(parts[0]), tag, std::string(has_gaps ? strides : "")};
  }
  return std::nullopt;
}

// As in "attr-oscale:2 attr-post-ops:sum+eltwise_relu", or up to version 2.2
// "oscale:2;zero_points:'src:0:1_dst:0:2';post_ops:'sum;eltwise_relu;';".
std::map<std::string, std::string> LoggedAttributes(std::string_view text) {
  std::map<std::string, std::string> attributes;
  while (!text.empty()) {
    size_t length = 0;
    for (bool quoted = false; length < text.size(); quoted ^= text[length++] == '\'') {
      if (!quoted && (text[length] == ' ' || text[length] == ';')) break;
    }
    const std::string_view word = text.substr(0, length);
    text.remove_prefix(std::min(length + 1, text.size()));
    if (word.empty()) continue;
    std::string key(SplitAt(word, ':')[0]);
    std::string value(word.size() > key.size() ? word.substr(key.size() + 1) : "on");
    std::ranges::replace(key, '_', '-');
    if (std::erase(value, '\'') > 0)
      std::ranges::replace(value, key == "post-ops" ? ';' : '_', '+');
    attributes[key.starts_with("attr-") ? key : "attr-" + key] = value;
  }
  return attributes;
}

// Removes one key and its number.
void EraseEntry(std::string& descriptor, std::string_view key) {
  const size_t at = descriptor.find(key);
  if (at != std::string::npos)
    descriptor.erase(at, descriptor.find_first_not_of("0123456789", at + key.size()) - at);
}

LayerCase LoggedCase(LogFields fields, const ImportOptions& options, Imported& imported) {
  if (fields.size() <= kTime) throw InputError("it is cut short");
  const auto tensor = [&](std::string_view name) { return LoggedTensor(fields[kTensors], name); };
  const auto required = [&](std::string_view name) {
    if (const std::optional<OnednnTensor> found = tensor(name)) return *found;
    throw InputError(fmt::format("it describes no {}", name));
  };
  std::string descriptor(fields[kDescriptor]);
  if (!fields[kDirection].starts_with("forward") && !fields[kDirection].starts_with("backward")) {
    throw InputError(fmt::format("its direction is \"{}\"", Excerpt(fields[kDirection])));
  }
  const OnednnProblem problem{.is_forward = fields[kDirection].starts_with("forward"),
                              .source = required("src"),
                              .weights = required("wei"),
                              .destination = required(tensor("src_fused") ? "src_fused" : "dst"),
                              .weights_have_groups = descriptor.contains('g'),
                              .bias_type = tensor("bia").value_or(OnednnTensor{}).type,
                              .depthwise_has_bias = tensor("bia_fused").has_value(),
                              .attributes = LoggedAttributes(fields[kAttributes])};
  // With a depthwise post-op, no version prints the first convolution's own output size.
  if (fields[kAttributes].contains("dw:k") || fields[kAttributes].contains("dw_k")) {
    for (const std::string_view key : {"oh", "ow"}) EraseEntry(descriptor, key);
  }
  // Early releases give one axis a height of 1, so only the tag tells the rank.
  const std::string& tag = problem.source.tag;
  if (LowerCase(tag).contains('c') && !LowerCase(tag).contains('d')) {
    for (const std::string_view key : {"ih", "oh", "kh", "sh", "dh", "ph"})
      EraseEntry(descriptor, key);
  }
  const Op op = fields[kPrimitive] == "convolution" ? Op::kConv : Op::kConvTranspose;
  return CaseOf(problem, ParseDescriptor(descriptor, op).conv, options, imported);
}

// What is the same when one convolution is created, and each time that it is executed.
std::string IdentityOf(LogFields fields) {
  if (fields.size() <= kTime) return fmt::format("{}", fmt::join(fields, ","));
  return fmt::format("{},{}", fields[kPrimitive],
                     fmt::join(fields.subspan(kDirection, kTime - kDirection), ","));
}

}  // namespace

bool IsOnednnLog(std::string_view text) {
  for (size_t at = 0; (at = FindRecord(text, at)) != std::string_view::npos;
       at = text.find('\n', at)) {
    const size_t start = text.find_last_of("#\n", at - 1);
    if (start == std::string_view::npos || text[start] == '\n') return true;
  }
  return false;
}

Imported ImportOnednnLog(std::string_view text, const ImportOptions& options) {
  Imported imported;
  std::set<std::string> seen;
  size_t line = 1;
  for (size_t counted = 0, at = FindRecord(text, 0); at != std::string_view::npos;) {
    line += std::ranges::count(text.substr(counted, at - counted), '\n');
    counted = at;
    const size_t next = FindRecord(text, at);
    std::string_view record = text.substr(at, std::min(next - at, kLongestRecord));
    record = record.substr(0, record.find_first_of("\r\n"));
    at = next;
    const std::vector<std::string_view> all = SplitAt(record, ',');
    const LogFields fields = ConvolutionFields(all);
    if (fields.empty() || !seen.insert(IdentityOf(fields)).second) continue;
    if (imported.layers.size() >= kMostLayers) {
      throw InputError(
          fmt::format("line {}: the log has more than {} convolutions", line, kMostLayers));
    }
    Layer layer{"", fmt::format("line {}", line)};
    try {
      layer.conv = LoggedCase(fields, options, imported);
    } catch (const InputError& error) {
      layer.conv = std::unexpected(fmt::format("the line cannot be read: {}", error.what()));
    }
    imported.layers.push_back(std::move(layer));
  }
  return imported;
}

}  // namespace convfuzz
