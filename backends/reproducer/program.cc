#include "backends/reproducer/program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "backends/reproducer/skeleton.h"
#include "harness/case/case_file.h"

namespace convfuzz {

extern const std::string_view kProgramSkeleton;
extern const std::string_view kAdmittedHeader;

namespace {

constexpr size_t kLongestList = 512;
constexpr size_t kListColumns = 80;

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

std::string AdmittedFunction() {
  const size_t start = kAdmittedHeader.find("// NaN");
  return std::string(kAdmittedHeader.substr(start, kAdmittedHeader.find("\n}\n") + 2 - start));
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
  Add(fmt::format("{}.SetInput({});", name, Numbers(name, tensor.Values())));
}

void Program::Output(std::string_view name, DType type, const Dims& shape, const Dims& strides,
                     const GuardedBuffer::Placement& placement) {
  Declare(name, type, shape, strides, placement);
}

void Program::Write(std::string_view name, const Tensor& tensor) {
  Add(fmt::format("{}.Set({});", name, Numbers(name, tensor.Values())));
}

void Program::Expect(std::string_view name, const ExpectedTensor& expected) {
  std::string lists = Numbers(name, expected.values);
  if (!expected.low.empty()) {
    lists = fmt::format("\n    {},\n    /*low=*/{},\n    /*high=*/{}", lists,
                        Numbers(fmt::format("{}_low", name), expected.low),
                        Numbers(fmt::format("{}_high", name), expected.high));
  }
  Add(fmt::format("{}.Expect({});", name, lists));
}

Reproducer Program::Finish(const Target& target) && {
  const Case& c = problem_.spelled;
  if (c.IsInvalid() && IsMeaningless(c)) {
    Add("Fail(\"these arguments have no meaning, but the library reported no error\");");
  } else if (!c.IsInvalid() && !IsPossible(problem_.graphs)) {
    Add("Fail(\"this convolution has no output, but the library reported no error\");");
  }
  const auto flag = [](bool set) { return set ? "yes" : ""; };
  const auto uses = [&](DType type) { return flag(std::ranges::count(types_, type) > 0); };
  Reproducer reproducer;
  reproducer.command =
      fmt::format("c++ -std=c++17 -g repro.cc -o repro {} && {}{}./repro", target.flags,
                  target.environment, target.environment.empty() ? "" : " ");
  const Fields fields = {
      {"about", AsComment(fmt::format("{}\n{}", target.library, Summary(problem_.spelled)))},
      {"command", AsComment(reproducer.command)},
      {"admitted", AdmittedFunction()},
      {"includes", target.includes},
      {"definitions", target.definitions},
      {"body", body_.substr(0, body_.find_last_not_of('\n') + 1)},
      {"place", problem_.spelled.guard == GuardSide::kBefore ? "pages" : "(pages + size - extent)"},
      {"f16", uses(DType::kF16)},
      {"bf16", uses(DType::kBf16)},
      {"data_files", flag(!data_files_.empty())},
      {"poison_float", fmt::format("{:#x}", kPoisonFloat)},
      {"poison_code", fmt::format("{:#x}", kPoisonCode)},
  };
  reproducer.files = std::move(data_files_);
  reproducer.files.insert(reproducer.files.begin(),
                          {"repro.cc", RenderSkeleton(kProgramSkeleton, fields)});
  return reproducer;
}

}  // namespace convfuzz
