// The one way in which the adapter reaches XNNPACK. Each call is either made or printed into a
// reproducer, so that the exported program is what ran, even if running it crashes.
#pragma once

#include <xnnpack.h>

#include <map>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "backends/reproducer/program.h"
#include "backends/xnnpack/release.h"
#include "harness/system/error.h"
#include "harness/worker/guarded_tensor.h"

namespace convfuzz::xnnpack {

struct Argument {
  std::variant<int64_t, float, const void*> value;
  const char* label = nullptr;  // For the reader of the program.
  std::string text;             // How the program spells it, if not as a number.
};
using Arguments = std::vector<Argument>;

#define CONVFUZZ_XNN_CONSTANT(name) \
  ::convfuzz::xnnpack::Argument { static_cast<int64_t>(name), nullptr, #name }

inline Argument Null() { return {static_cast<const void*>(nullptr), nullptr, "nullptr"}; }

// The union of some XNN_FLAG constants.
Argument Flags(const Arguments& flags);

// One of XNNPACK's functions, with its parameter types erased so that one code path serves the
// functions of every data type.
struct Function {
  std::string_view name;
  size_t arity = 0;
  xnn_status (*invoke)(const Arguments&) = nullptr;
};

template <typename... Parameters>
constexpr size_t Arity(xnn_status (* /*function*/)(Parameters...)) {
  return sizeof...(Parameters);
}

template <typename Parameter>
Parameter As(const Argument& argument) {
  if constexpr (std::is_pointer_v<Parameter>) {
    return static_cast<Parameter>(const_cast<void*>(std::get<const void*>(argument.value)));
  } else if constexpr (std::is_floating_point_v<Parameter>) {
    return std::get<float>(argument.value);
  } else {
    return static_cast<Parameter>(std::get<int64_t>(argument.value));
  }
}

template <typename... Parameters>
xnn_status Invoke(xnn_status (*function)(Parameters...), const Arguments& arguments) {
  if (arguments.size() != sizeof...(Parameters)) {
    throw HarnessError("an XNNPACK function has another signature than the adapter expects");
  }
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return function(As<Parameters>(arguments[kIndex])...);
  }(std::index_sequence_for<Parameters...>{});
}

#define CONVFUZZ_XNN_FUNCTION(name)                                                        \
  ::convfuzz::xnnpack::Function {                                                          \
    #name, Arity(name), [](const Arguments& arguments) { return Invoke(name, arguments); } \
  }

// For what only the newer release has.
#define CONVFUZZ_XNN_NEWER_FUNCTION(name) \
  CONVFUZZ_XNN_BY_RELEASE(Function{}, CONVFUZZ_XNN_FUNCTION(name))
#define CONVFUZZ_XNN_NEWER_CONSTANT(name) \
  CONVFUZZ_XNN_BY_RELEASE(Argument{}, CONVFUZZ_XNN_CONSTANT(name))

// A tensor's memory.
struct Buffer {
  std::string name;                       // Only when printing.
  const GuardedTensor* memory = nullptr;  // Only when running.

  Argument Data() const;
};

class Calls {
 public:
  // Makes the calls, on the caller's thread if `pool` is null.
  Calls(GuardSide side, pthreadpool_t pool);
  // Prints the calls, after those that start the library.
  Calls(GuardSide side, Program& program, int threads);

  Argument Pool() const;

  // A call at which the library may cleanly say no, and one at which it may not. After an error,
  // both do nothing until the next run.
  void Try(const Function& function, const Arguments& arguments);
  void Must(const Function& function, const Arguments& arguments);
  // Fails unless a reshaped runtime gives its external value `id` the shape `expected`.
  void ExpectShape(const Argument& runtime, const Argument& id, std::span<const size_t> expected);
  // A profiled runtime's operators in order, as in "Convolution (NHWC, F32) IGEMM". There are none
  // when printing, or after an error.
  std::vector<std::string> OperatorNames(const Argument& runtime) const;

  // Declares a variable of the program, and returns its name: `stem`, or that with a number.
  std::string Declare(std::string_view type, std::string_view stem);
  // `sizes` must outlive the call that takes the result.
  Argument SizeList(std::span<const size_t> sizes, const char* label) const;
  bool printing() const { return program_ != nullptr; }

  // `role` must be a literal. A buffer made before the first run lasts as long as this object.
  Buffer Input(const char* role, const Tensor& tensor, Dims strides);
  Buffer Output(const char* role, DType type, Dims shape, Dims strides);
  // Scratch memory of the size that an earlier call stored in `size`.
  Argument Workspace(const Argument& size);

  void BeginRun();
  // The first error since the run began, or else any damage to a buffer.
  Answer<void> Outcome() const;

 private:
  using Tensors = std::vector<std::unique_ptr<GuardedTensor>>;

  void Call(const Function& function, const Arguments& arguments, bool may_decline);
  std::string UniqueName(std::string_view stem);
  Buffer Keep(GuardedTensor tensor);

  GuardedBuffer::Placement placement_;
  pthreadpool_t pool_ = nullptr;
  Program* program_ = nullptr;
  std::map<std::string, int> name_counts_;
  Answer<void> status_;
  bool has_run_ = false;
  Tensors constants_;
  Tensors current_;
  Tensors previous_;
  std::optional<GuardedBuffer> workspace_;
};

// A variable that one call sets and later calls read.
template <typename T>
struct Variable {
  std::string name;
  T value{};

  Argument Get() const {
    if constexpr (std::is_pointer_v<T>) {
      return {static_cast<const void*>(value), nullptr, name};
    } else {
      return {static_cast<int64_t>(value), nullptr, name};
    }
  }
  Argument Address() { return {static_cast<const void*>(&value), nullptr, "&" + name}; }
};

// A variable for a handle that `kDelete` releases.
template <typename T, xnn_status (*kDelete)(T)>
struct Handle : Variable<T> {
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    if (this->value != nullptr) kDelete(this->value);
  }
};

}  // namespace convfuzz::xnnpack
