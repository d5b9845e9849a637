// The ways to drive oneDNN, what each is allowed, and how its implementations are named.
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

inline constexpr std::string_view kNativeIsa = "native";

// One variant's options, checked.
struct Settings {
  int major_version = 0;
  std::string isa;  // kNativeIsa, or the name of a dnnl::cpu_isa.
  Format format = Format::kAny;
  Residual residual = Residual::kSum;
  int threads = 1;
  std::string implementation;  // Empty: the first that oneDNN offers.
  int occurrence = 1;          // Among the implementations that share that name.
};

// Refuses a value that is unknown, or an ISA that this CPU does not have.
Answer<Settings> ParseSettings(const Options& options, int major_version);

// The setting that selects an implementation, as in "impl=ref:any" or, for the second of that name,
// "impl=ref:any@2".
std::string ImplementationSetting(std::string_view name, int occurrence);

// Those that this CPU can run. Asks oneDNN nothing, since asking fixes its ISA for the process.
std::vector<Variant> ListVariants(int major_version);

// Of the implementations with these names, under `settings`.
Numerics NumericsOf(const Settings& settings, const std::vector<std::string>& implementations);

// The family is the name without what varies within one source file, such as the instruction set.
// A deconvolution often has the name of a convolution whose code it does not share.
Path PathOf(std::string_view implementation, bool transposed = false);

}  // namespace convfuzz::onednn
