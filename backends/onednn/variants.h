// The ways to drive oneDNN, and how its implementations are named.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "harness/worker/backend.h"

namespace convfuzz::onednn {

// Which tensors oneDNN may choose a memory format for.
enum class Format : uint8_t { kAny, kAnyWeights, kPlain };
constexpr auto NamesOf(Format) { return NameList("any", "any_weights", "plain"); }

// The post-op that carries a residual add.
enum class Residual : uint8_t { kSum, kBinary };
constexpr auto NamesOf(Residual) { return NameList("sum", "binary"); }

enum class Algorithm : uint8_t { kDirect, kWinograd, kAuto };
constexpr auto NamesOf(Algorithm) { return NameList("direct", "winograd", "auto"); }

// The kinds of primitive that a case runs.
enum class Pass : uint8_t { kForward, kBackwardData, kBackwardWeights, kEltwise, kEltwiseBackward };
constexpr auto NamesOf(Pass) {
  return NameList("forward", "backward_data", "backward_weights", "eltwise", "eltwise_backward");
}

inline constexpr std::string_view kNativeIsa = "native";

// One variant's options, checked.
struct Settings {
  int major_version = 0;
  std::string isa;  // kNativeIsa, or the name of a dnnl::cpu_isa.
  Format format = Format::kAny;
  Residual residual = Residual::kSum;
  int threads = 1;
  Algorithm algorithm = Algorithm::kDirect;
  Pass chosen_pass = Pass::kForward;  // The one that the next two are about.
  std::string implementation;         // Empty: the first that oneDNN offers.
  int occurrence = 1;                 // Among the implementations that share that name.

  bool Chooses(Pass pass) const { return pass == chosen_pass && !implementation.empty(); }
};

// Refuses a value that is unknown, or an ISA that this CPU does not have.
Answer<Settings> ParseSettings(const Options& options, int major_version);

// The setting that selects an implementation, as in "impl=ref:any" or, for the second of that name,
// "impl=ref:any@2". That of a backward pass is as in "impl=backward_data:ref:any".
std::string ImplementationSetting(Pass pass, std::string_view name, int occurrence);

// Those that this CPU can run. Asks oneDNN nothing, since asking fixes its ISA for the process.
std::vector<Variant> ListVariants(int major_version);

// Whether int8 code may saturate or halve under `settings`. Without names, on any implementation.
bool HasNarrowInt8(const Settings& settings, const std::vector<std::string>& implementations);

// The family is the name without what varies within one source file, such as the instruction set.
// A deconvolution often has the name of a convolution whose code it does not share.
Path PathOf(std::string_view implementation, bool transposed = false, Pass pass = Pass::kForward);

}  // namespace convfuzz::onednn
