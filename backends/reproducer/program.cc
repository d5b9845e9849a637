#include "backends/reproducer/program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/case/case_file.h"

namespace convfuzz {

extern const std::string_view kProgramSkeleton;

namespace {

constexpr size_t kLongestList = 512;
constexpr size_t kListColumns = 72;
constexpr size_t kMostExpected = 32;  // Values of an output that is known to be wrong.

std::string_view ElementType(DType type) {
  constexpr auto kTypes =
      NameList("float", "F16", "Bf16", "int8_t", "uint8_t", "int16_t", "float", "int32_t");
  static_assert(kTypes.size() == NamesOf(DType{}).size());
  return kTypes[static_cast<size_t>(type)];
}

std::string DoubleLiteral(double value) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value < 0 ? "-INFINITY" : "INFINITY";
  return fmt::format("{}", value);
}

// The shortest start that gives all the values when it is repeated.
std::span<const double> Period(std::span<const double> values) {
  for (size_t size = 1; size <= std::min(kLongestList, values.size() / 2); ++size) {
    if (std::equal(values.begin() + size, values.end(), values.begin(), IsSameValue))
      return values.first(size);
  }
  return values;
}

// The convolution alone: the rest is long, or is not about what the program does.
std::string Summary(Case c) {
  c.note.clear();
  c.found_on.reset();
  c.tensors = {};
  return FormatCase(c);
}

}  // namespace

std::string FloatLiteral(float value) {
  if (!std::isfinite(value)) return DoubleLiteral(value);
  const std::string digits = fmt::format("{}", value);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

bool Program::Write(const Expectation& expected,
                    const std::function<bool(const Problem& part)>& write) {
  const bool is_second_run = problem_.shows == Shown::kSecondRun;
  if (!is_second_run && problem_.shows != Shown::kUsedOperator) {
    if (problem_.shows <= Shown::kOutput) expected_ = expected;
    return write(problem_);
  }
  sections_["relation"] = "yes";
  std::vector<size_t> order(problem_.inputs.size());
  std::iota(order.begin(), order.end(), 0);
  const size_t last = order.back();
  std::vector parts = {order, {last}};
  if (is_second_run) {
    parts.pop_back();
    parts[0].push_back(last);
  }
  Add("std::vector<std::string> results;  // Both are of the same input.");
  first_compared_ = last;
  for (const std::vector<size_t>& part : parts) {
    Add("{");
    if (!write(problem_.OnInputs(part))) return false;
    Add("}");
    first_compared_ = 0;
  }
  Add(fmt::format("if (results[0] != results[1]) Fail(\"{} gave other bits\");",
                  is_second_run ? "a second run" : "a fresh operator"));
  return true;
}

bool Program::ChecksMemory() const {
  return problem_.shows == Shown::kAnything || problem_.shows == Shown::kMemory;
}

void Program::Add(std::string_view statements) {
  for (size_t begin = 0; begin <= statements.size();) {
    const size_t end = std::min(statements.find('\n', begin), statements.size());
    const std::string_view line = statements.substr(begin, end - begin);
    begin = end + 1;
    if (line.starts_with('}')) --depth_;
    if (!line.empty()) body_.append(size_t{2} * std::max(depth_, 0), ' ').append(line);
    body_ += '\n';
    if (line.ends_with('{') && !line.starts_with(' ')) ++depth_;
  }
}

std::string Program::Numbers(std::string_view name, std::span<const double> values) {
  if (values.size() > kLongestList) {
    const std::string file = fmt::format("{}_{}.f64", data_files_.size(), name);
    data_files_.push_back(
        {file, {reinterpret_cast<const char*>(values.data()), values.size_bytes()}});
    return fmt::format("Load(\"{}\", {})", file, values.size());
  }
  std::string list;
  size_t line_start = 0;
  for (const double value : values) {
    if (list.size() - line_start > kListColumns) {
      list += ",\n    ";
      line_start = list.size();
    } else if (!list.empty()) {
      list += ", ";
    }
    list += DoubleLiteral(value);
  }
  return fmt::format("{{{}}}", list);
}

void Program::Declare(std::string_view name, DType type, const Dims& shape, const Dims& strides,
                      const GuardedBuffer::Placement& placement) {
  types_.push_back(type);
  std::string place;
  if (placement.slack > 0 || placement.alignment > 1) {
    place += fmt::format(", /*slack=*/{}", placement.slack);
  }
  if (placement.alignment > 1) place += fmt::format(", /*alignment=*/{}", placement.alignment);
  Add(fmt::format("Tensor<{0}> {1}(\"{1}\", /*shape=*/{{{2}}}, /*strides=*/{{{3}}}{4});",
                  ElementType(type), name, fmt::join(shape, ", "), fmt::join(strides, ", "),
                  place));
}

void Program::Input(std::string_view name, const Tensor& tensor, const Dims& strides,
                    const GuardedBuffer::Placement& placement) {
  Declare(name, tensor.type, tensor.shape, strides, placement);
  Add(fmt::format("{}.Set{}({});", name, ChecksMemory() ? "Input" : "",
                  Numbers(name, Period(tensor.Values()))));
}

void Program::Output(std::string_view name, DType type, const Dims& shape, const Dims& strides,
                     const GuardedBuffer::Placement& placement) {
  Declare(name, type, shape, strides, placement);
}

void Program::Set(std::string_view name, const Tensor& tensor) {
  Add(fmt::format("{}.Set({});", name, Numbers(name, Period(tensor.Values()))));
}

void Program::ExpectAll(size_t run, const std::vector<std::string>& names) {
  if (sections_.contains("relation") && run >= first_compared_)
    Add(fmt::format("results.push_back({}.Bits());", fmt::join(names, ".Bits() + ")));
  if (run >= expected_.size()) return;
  const auto is_known = [](const ExpectedTensor& output) { return !output.observed.empty(); };
  const bool any_is_known = std::ranges::any_of(
      expected_, [&](const auto& outputs) { return std::ranges::any_of(outputs, is_known); });
  for (size_t i = 0; i < std::min(names.size(), expected_[run].size()); ++i) {
    if (!any_is_known || is_known(expected_[run][i])) Expect(names[i], expected_[run][i]);
  }
}

void Program::Expect(std::string_view name, const ExpectedTensor& expected) {
  const size_t size = expected.values.size();
  const size_t count = expected.observed.empty() ? size : std::min(size, kMostExpected);
  size_t first = 0;
  while (first + count < size && expected.Admits(first, expected.observed[first])) ++first;
  std::vector<double> low;
  std::vector<double> high;
  std::vector<double> may_be_nan;
  for (size_t i = first; i < first + count; ++i) {
    low.push_back(expected.Low(i));
    high.push_back(expected.High(i));
    may_be_nan.push_back(expected.Admits(i, NAN) ? 1 : 0);
  }
  std::string lists = Numbers(name, low);
  const bool has_nan = std::ranges::count(may_be_nan, 1) > 0;
  if (low != high || has_nan) lists += ",\n    " + Numbers(name, high);
  if (has_nan) lists += ",\n    " + Numbers(name, may_be_nan);
  if (has_nan) sections_["nan"] = "yes";
  sections_["values"] = "yes";
  Add(fmt::format("{}.Expect(/*size=*/{}, /*first=*/{}, {});", name, size, first, lists));
}

Reproducer Program::Finish(const Target& target) && {
  const Case& c = problem_.spelled;
  if (c.IsInvalid() && IsMeaningless(c)) {
    Add("Fail(\"these arguments have no meaning, but the library reported no error\");");
  } else if ((!c.IsInvalid() || problem_.shows == Shown::kError) && !IsPossible(problem_.graphs)) {
    Add("Fail(\"this convolution has no output, but the library reported no error\");");
  }
  const auto flag = [](bool set) { return set ? "yes" : ""; };
  const auto uses = [&](DType type) { return flag(std::ranges::count(types_, type) > 0); };
  Reproducer reproducer;
  reproducer.command =
      fmt::format("c++ -std=c++17 -g repro.cc -o repro {} && {}{}./repro", target.flags,
                  target.environment, target.environment.empty() ? "" : " ");
  sections_["memory"] = flag(ChecksMemory());
  Fields own = target.sections;
  own.insert(sections_.begin(), sections_.end());
  for (size_t end = body_.find('('); end != std::string::npos; end = body_.find('(', end + 1)) {
    const size_t start = body_.find_last_of(" ({", end - 1) + 1;
    own["uses_" + body_.substr(start, end - start)] = "yes";
  }
  std::string definitions = RenderSkeleton(target.definitions, own);
  definitions.erase(definitions.find_last_not_of('\n') + 1);
  // As long as a worker gets for a small case, or a hang that is only very long would pass.
  const bool is_prompt = problem_.shows == Shown::kError && Products(problem_.graphs) < 1e6;
  Fields fields = {
      {"about", AsComment(fmt::format("{}\n{}", target.library, Summary(problem_.spelled)))},
      {"command", AsComment(reproducer.command)},
      {"must_accept", flag(problem_.shows == Shown::kDecline)},
      {"seconds", is_prompt ? "10" : "60"},
      {"includes", target.includes},
      {"definitions", definitions},
      {"body", body_.substr(0, body_.find_last_not_of('\n') + 1)},
      {"place", problem_.spelled.guard == GuardSide::kBefore ? "pages" : "(pages + size - extent)"},
      {"f16", uses(DType::kF16)},
      {"bf16", uses(DType::kBf16)},
      {"data_files", flag(!data_files_.empty())},
      {"poison_float", fmt::format("{:#x}", kPoisonFloat)},
      {"poison_code", fmt::format("{:#x}", kPoisonCode)},
  };
  fields.merge(sections_);
  reproducer.files = std::move(data_files_);
  reproducer.files.insert(reproducer.files.begin(),
                          {"repro.cc", RenderSkeleton(kProgramSkeleton, fields)});
  return reproducer;
}

}  // namespace convfuzz
