// The plug-in boundary: what a native adapter implements. One such class serves both its worker
// and its libFuzzer target. An adapter translates and nothing more: it hands over each spelling
// that its API has, lets the library decide what it supports, and never repairs a result.
#pragma once

#include <expected>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/case/problem.h"
#include "harness/case/traits.h"
#include "harness/worker/options.h"

namespace convfuzz {

// How a backend may legitimately differ from exact arithmetic. The defaults are the strictest;
// docs/numerics.md derives the bound that each field buys.
struct Numerics {
  // The narrowest float in which products are summed. Unset: f32, or int32 if quantized.
  std::optional<DType> accumulator;
  // Floats may round up or down rather than to nearest.
  bool rounds_either_way = false;
  // Above 0 for Winograd: how much its transforms can magnify one input times one weight.
  double winograd_growth = 0;
  // The precision of the multiplier that requantizes an accumulator.
  int requantization_bits = 24;
  // Requantization rounds after the multiply and again after the shift.
  bool rounds_twice = false;
  // 8-bit products are summed in saturating 16-bit pairs, or weights are halved to avoid that.
  bool narrow_int8 = false;
  // The steps over which a dynamically quantized input's range is spread.
  int dynamic_levels = 255;
  // Equal inputs on the same implementation give equal bits.
  bool deterministic = true;
  // Where upstream documents or implements each departure from the defaults.
  std::string source;
  // With `narrow_int8`, which of its two it is. Unset: either.
  std::optional<bool> halves_weights;
  // A code is found by counting steps up from the lowest one, so its error follows that distance.
  bool counts_from_lowest = false;
  // A ReLU or a clamp may turn a NaN into one of its bounds.
  bool clamp_drops_nan = false;
  // A NaN or an infinity may spoil every output of its image, as under Winograd or fast math.
  bool spreads_special = false;
  // If not 0, each factor may first be cut to this many significant bits: 11 for TF32.
  int operand_bits = 0;
  // An integer sum's scale may be a few ulps off even where it is a power of two.
  bool inexact_scales = false;
  // How far a leaky ReLU's slope may be from the given one, as in fixed point.
  double slope_error = 0;

  static constexpr auto Schema() {
    return std::tuple(
        Key("accumulator", &Numerics::accumulator),
        Key("rounds_either_way", &Numerics::rounds_either_way),
        Key("winograd_growth", &Numerics::winograd_growth),
        Key("requantization_bits", &Numerics::requantization_bits),
        Key("rounds_twice", &Numerics::rounds_twice), Key("narrow_int8", &Numerics::narrow_int8),
        Key("halves_weights", &Numerics::halves_weights),
        Key("counts_from_lowest", &Numerics::counts_from_lowest),
        Key("clamp_drops_nan", &Numerics::clamp_drops_nan),
        Key("spreads_special", &Numerics::spreads_special),
        Key("operand_bits", &Numerics::operand_bits),
        Key("inexact_scales", &Numerics::inexact_scales),
        Key("slope_error", &Numerics::slope_error),
        Key("dynamic_levels", &Numerics::dynamic_levels),
        Key("deterministic", &Numerics::deterministic), Key("source", &Numerics::source));
  }
  bool operator==(const Numerics&) const = default;
};

struct Variant {
  std::string options;  // As in "isa=avx2,threads=1".
  // Variants with different values here never share a process, as for a once-only ISA cap.
  std::string process;
  Numerics numerics;
  // Trait patterns, as in {"transposed", "!rank=2"}, that the variant is expected not to run. They
  // only spare the search from wasting cases, which still tries them now and then.
  std::vector<std::vector<std::string>> avoid;
  // It checks only what a framework lowers, and runs nothing on the backend under test.
  bool lowering_only = false;
  // Set by the driver, not by an adapter: the description's features.
  TraitSet features;

  static constexpr auto Schema() {
    return std::tuple(Key("options", &Variant::options), Key("process", &Variant::process),
                      Key("numerics", &Variant::numerics), Key("avoid", &Variant::avoid),
                      Key("lowering_only", &Variant::lowering_only));
  }
};

struct Description {
  std::string name;
  std::string version;  // Of the library under test.
  std::string device;   // What runs the convolutions, if not the host's CPU.
  std::vector<Variant> variants;
  // Keys that no variant lists, and that a user may add to any, as in "device".
  std::vector<std::string> settings;
  // If not empty, why the backend cannot run here and how to mend that.
  std::string unavailable;
  // How many cases one `prepare` should carry, where lowering dominates.
  int batch = 1;
  // How long one request of one small case may take before it counts as a hang.
  double timeout_seconds = 10;
  // The traits, of those that `convfuzz traits` marks as features, that the adapter understands. It
  // is never given a case that has another.
  std::vector<std::string> features;
  // It answers the protocol's `model` request.
  bool loads_onnx = false;
  // Set by the protocol, not by an adapter: which plain bytes its worker reads problems in.
  int64_t packed_layout = 0;
  // Likewise: the instruction sets of the CPU that the worker runs on.
  std::string cpu_features;

  // A pass on other hardware does not show a bug to be fixed.
  std::string Hardware() const {
    return device.empty() ? cpu_features : device + "; " + cpu_features;
  }

  static constexpr auto Schema() {
    return std::tuple(
        Key("name", &Description::name, Presence::kRequired),
        Key("version", &Description::version, Presence::kRequired),
        Key("device", &Description::device), Key("cpu_features", &Description::cpu_features),
        Key("unavailable", &Description::unavailable), Key("variants", &Description::variants),
        Key("settings", &Description::settings), Key("features", &Description::features),
        Key("batch", &Description::batch), Key("timeout_seconds", &Description::timeout_seconds),
        Key("loads_onnx", &Description::loads_onnx),
        Key("packed_layout", &Description::packed_layout));
  }
};

// The code that a library chose for a problem.
struct Path {
  std::string name;    // As in "brgconv:avx512_core".
  std::string family;  // What is common to paths that share their source, as in "brgconv".

  static constexpr auto Schema() {
    return std::tuple(Key("name", &Path::name, Presence::kRequired),
                      Key("family", &Path::family, Presence::kAlways));
  }
  bool operator==(const Path&) const = default;
};

enum class Status : uint8_t {
  kOk,
  kInexpressible,  // The API has no way to say it, or its documentation forbids it.
  kDeclined,       // The library was asked, and cleanly said that it does not support it.
  kFailed,         // The library accepted it and then returned an error.
  kMemory,         // A buffer's surroundings, an input or a weight were written to.
  kContract,       // A lowered graph breaks a stated rule of its runtime.
  kHarnessError,   // The adapter's own fault.
};
constexpr auto NamesOf(Status) {
  return NameList("ok", "inexpressible", "declined", "failed", "memory", "contract",
                  "harness_error");
}

struct Refusal {
  Status status = Status::kFailed;
  std::string reason;  // Reports count equal reasons together, so leave the case's sizes out.
};

template <typename T>
using Answer = std::expected<T, Refusal>;

inline std::unexpected<Refusal> Refuse(Status status, std::string reason) {
  return std::unexpected(Refusal{status, std::move(reason)});
}

// What an adapter may say while it works. It outlives the operator.
class Progress {
 public:
  virtual ~Progress() = default;
  // Call as soon as the path is known and again if it changes, so that even a crash has a path.
  virtual void Enter(const Path& path) = 0;
};

// A prepared operator. It keeps its packed weights from one input to the next.
class Operator {
 public:
  virtual ~Operator() = default;
  // Runs `problem.inputs[input]`, and returns the graph's result, the value at each
  // `second_consumer`, and those of the input's, weight's and bias's gradients that are wanted. An
  // input may be run more than once.
  virtual Answer<std::vector<Tensor>> Run(size_t input) = 0;
};

struct Prepared {
  std::unique_ptr<Operator> op;
  std::optional<Numerics> numerics;  // Where this path's differ from the variant's.
};

struct ExportedFile {
  std::string name;  // A plain file name.
  std::string content;
};

// A program that shows a case on the library's public API, without convfuzz. It exits 0 if and
// only if the library gives a right answer or declines cleanly.
struct Reproducer {
  std::vector<ExportedFile> files;
  std::string command;  // A shell line that builds and runs it in its folder.
  std::string notes;    // Markdown for the upstream report, such as a benchdnn line.

  static constexpr auto Schema() {
    return std::tuple(Key("files", &Reproducer::files, Presence::kRequired),
                      Key("command", &Reproducer::command), Key("notes", &Reproducer::notes));
  }
};

// An exception from any of these counts as the adapter's fault, never the library's.
class Backend {
 public:
  virtual ~Backend() = default;

  // `options` are those that the user gave, which may be none.
  virtual Description Describe(const Options& options) = 0;

  // `problem` outlives the operator.
  virtual Answer<Prepared> Prepare(const Problem& problem, const Options& variant,
                                   Progress& progress) = 0;

  // Settings, as in "impl=gemm:jit", each of which makes `variant` take another path for this
  // problem.
  virtual std::vector<std::string> Alternatives(const Problem& /*problem*/,
                                                const Options& /*variant*/) {
    return {};
  }

  // Must survive a problem that crashes the library.
  virtual std::optional<Reproducer> Export(const Problem& /*problem*/, const Options& /*variant*/,
                                           const Expectation& /*expected*/) {
    return std::nullopt;
  }
};

}  // namespace convfuzz
