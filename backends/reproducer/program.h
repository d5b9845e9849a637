// Writes the C++ program that a native backend exports: one source file that needs only the library
// under test. The backend adds its library calls; program.cc.mustache has what they may use:
//
//   NAME.data, NAME.bytes   the memory of a tensor declared below, placed as the worker places it
//   Declined(what)          prints `what` and exits 0
//   Fail(what)              prints `what` and exits 1
//
// The program checks only what `Problem::shows` names. If that is memory, a tensor is checked as
// GuardedTensor::CheckIntact does when it goes out of scope.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/reproducer/skeleton.h"
#include "harness/guard/guarded_buffer.h"
#include "harness/worker/backend.h"

namespace convfuzz {

class Program {
 public:
  // What the program is built against. All but `library` is the adapter's own text, never a user's.
  struct Target {
    std::string library;   // With its version and variant, for the opening comment.
    std::string includes;  // The library's #include lines.
    // A skeleton of the functions and macros that the statements use. Its sections can be `memory`,
    // those of `sections`, and `uses_NAME` for any NAME that a statement calls.
    std::string_view definitions;
    std::string flags;        // For the compiler and linker, as in "-ldnnl".
    std::string environment;  // For the run, as in "DNNL_MAX_CPU_ISA=AVX2".
    Fields sections;
  };

  explicit Program(const Problem& problem) : problem_(problem) {}

  // Calls `write` for each operator that the program needs, which is two where it compares them.
  // That adds the statements which run `part`, calls ExpectAll after each run, and returns false if
  // it cannot.
  bool Write(const Expectation& expected, const std::function<bool(const Problem& part)>& write);

  // Appends one or more lines to the program's one function, indented by the braces so far.
  void Add(std::string_view statements);

  // These mirror GuardedTensor. `name` is a C++ identifier.
  void Input(std::string_view name, const Tensor& tensor, const Dims& strides,
             const GuardedBuffer::Placement& placement);
  void Output(std::string_view name, DType type, const Dims& shape, const Dims& strides,
              const GuardedBuffer::Placement& placement);
  void Set(std::string_view name, const Tensor& tensor);

  // Checks the outputs, by their names, of the part's run number `run`.
  void ExpectAll(size_t run, const std::vector<std::string>& names);

  // For an impossible or a meaningless case, reaching the end of the statements is a failure.
  Reproducer Finish(const Target& target) &&;

 private:
  void Declare(std::string_view name, DType type, const Dims& shape, const Dims& strides,
               const GuardedBuffer::Placement& placement);
  void Expect(std::string_view name, const ExpectedTensor& expected);
  bool ChecksMemory() const;
  // An expression for a list of numbers: written out, or loaded from a file if there are many.
  std::string Numbers(std::string_view name, std::span<const double> values);

  const Problem& problem_;
  Expectation expected_;
  size_t first_compared_ = 0;  // Of the part's runs, where bits are compared.
  Fields sections_;
  std::string body_;
  int depth_ = 1;
  std::vector<DType> types_;
  std::vector<ExportedFile> data_files_;
};

// A literal of type float with exactly this value, as in "0.25f" or "-INFINITY".
std::string FloatLiteral(float value);

}  // namespace convfuzz
