#include "backends/onednn/variants.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "backends/onednn/numerics.h"

namespace convfuzz::onednn {
namespace {

struct Isa {
  std::string_view name;
  bool present;
  // The first major version whose int8 code is exact under this cap, or 0. Version 2's GEMM halves
  // weights on anything below AVX-512 VNNI.
  int exact_int8_from;
  int known_from = 2;
};

// In rising order. oneDNN silently runs something lower under a cap that the CPU lacks.
std::vector<Isa> DetectIsas() {
#ifdef __x86_64__
  const bool core = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512dq");
  const bool avx2 = __builtin_cpu_supports("avx2");
  const bool vnni = core && __builtin_cpu_supports("avx512vnni");
  return {{"sse41", __builtin_cpu_supports("sse4.1") != 0, 0},
          {"avx", __builtin_cpu_supports("avx") != 0, 0},
          {"avx2", avx2, 0},
          {"avx2_vnni", avx2 && __builtin_cpu_supports("avxvnni"), 3},
          {"avx512_core", core, 0},
          {"avx512_core_vnni", vnni, 2},
          {"avx512_core_bf16", vnni && __builtin_cpu_supports("avx512bf16"), 2},
          {"avx512_core_fp16", vnni && __builtin_cpu_supports("avx512fp16"), 3, 3}};
#else
  return {};
#endif
}

std::vector<Isa> ReachableIsas(int major_version) {
  std::vector<Isa> isas = DetectIsas();
  std::erase_if(isas, [&](const Isa& i) { return !i.present || i.known_from > major_version; });
  return isas;
}

// An implementation's name is pieces such as "jit_1x1", ":avx2" and "+gemm".
std::vector<std::string_view> Pieces(std::string_view name) {
  std::vector<std::string_view> pieces;
  while (!name.empty()) {
    pieces.push_back(name.substr(0, name.find_first_of(":+", 1)));
    name.remove_prefix(pieces.back().size());
  }
  return pieces;
}

// The reference code multiplies in 32 bits.
bool IsOptimized(std::string_view name) {
  return std::ranges::any_of(NameList("jit", "gemm", "brg"),
                             [&](std::string_view word) { return name.contains(word); });
}

bool IsIsa(std::string_view piece) {
  return std::ranges::any_of(NameList(":sse", ":avx", ":asimd", ":sve"),
                             [&](std::string_view start) { return piece.starts_with(start); });
}

bool PredatesVnni(std::string_view implementation) {
  return std::ranges::any_of(Pieces(implementation), [](std::string_view piece) {
    return piece == ":sse41" || piece == ":avx" || piece == ":avx2" || piece == ":avx512_core";
  });
}

std::vector<std::vector<std::string>> Avoided(const Settings& settings) {
  std::vector<std::vector<std::string>> patterns = {
      {"dtype=qint16"},
      {"output_dtype=qint16"},
      {"dtype=qint8_dynamic"},
      {"mixed_weights"},
      {"weight_zero_point"},
      {"before=pad"},
      {"then=batch_norm"},
      {"then=second_consumer"},
      {"then=conv", "spatial_kernel"},
      {"then=conv", "transposed"},
      {"then=conv", "!rank=2"},
      {"then=conv", "strided"},
      {"then=conv", "padded"},
      {"then=conv", "output_zero_point"},
      {"then=conv", "gradients"},
      {"then=sigmoid", "special_values"},
      {"dtype=f32", "mixed_output"},
      {"invalid=out_channels"},
      {"invalid=kernel"},
      {"invalid=groups"},
      {"invalid=output_padding"},
      {"invalid_argument", "then=residual_add"},
      {"invalid_argument", "then=conv"},
  };
  if (settings.algorithm == Algorithm::kWinograd) {
    for (const char* trait : {"!dtype=f32", "!rank=2", "!kernel_odd", "kernel_nonsquare",
                              "kernel_large", "grouped", "strided", "dilated"}) {
      patterns.push_back({trait});
    }
  }
  // Version 2 scales an output before its post-ops.
  if (settings.major_version == 2) {
    for (const char* curve : {"then=hardswish", "then=sigmoid"})
      patterns.push_back({"quantized", "!output_dtype=f32", curve});
  }
  const auto isas = ReachableIsas(settings.major_version);
  const auto reaches = [&](std::string_view name) {
    const auto wanted = std::ranges::find(isas, name, &Isa::name);
    return wanted != isas.end() && std::ranges::find(isas, settings.isa, &Isa::name) >= wanted;
  };
  if (!reaches("avx512_core")) {
    patterns.push_back({"dtype=bf16"});
    patterns.push_back({"output_dtype=bf16"});
  }
  if (!reaches("avx512_core_fp16")) {
    patterns.push_back({"dtype=f16"});
    patterns.push_back({"output_dtype=f16"});
  }
  return patterns;
}

std::string Prefix(Pass pass, char separator) {
  return pass == Pass::kForward ? "" : fmt::format("{}{}", Name(pass), separator);
}

bool ParseCount(std::string_view text, int& count) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  return error == std::errc{} && end == text.end() && count >= 1 && count <= 1024;
}

}  // namespace

Answer<Settings> ParseSettings(const Options& options, int major_version) {
  const auto bad = [&](std::string_view key, std::string_view mend) {
    return Refuse(Status::kHarnessError, fmt::format("{} is {}; {}", key, options.Get(key), mend));
  };
  Settings settings{major_version, options.Get("isa", kNativeIsa)};
  if (settings.isa != kNativeIsa &&
      std::ranges::count(ReachableIsas(major_version), settings.isa, &Isa::name) == 0) {
    return bad("isa", "`convfuzz backends` lists the caps that this CPU can reach");
  }
  const auto format = FromName<Format>(options.Get("format", "any"));
  if (!format) return bad("format", "use any, any_weights or plain");
  settings.format = *format;
  const auto residual = FromName<Residual>(options.Get("residual", "sum"));
  if (!residual) return bad("residual", "use sum or binary");
  settings.residual = *residual;
  if (!ParseCount(options.Get("threads", "1"), settings.threads)) {
    return bad("threads", "give a count from 1 to 1024");
  }
  const auto algorithm = FromName<Algorithm>(options.Get("algorithm", "direct"));
  if (!algorithm) return bad("algorithm", "use direct, winograd or auto");
  settings.algorithm = *algorithm;
  std::string implementation = options.Get("impl");
  for (const Pass pass : {Pass::kBackwardData, Pass::kBackwardWeights}) {
    if (!implementation.starts_with(Prefix(pass, ':'))) continue;
    settings.chosen_pass = pass;
    implementation.erase(0, Prefix(pass, ':').size());
  }
  const size_t mark = implementation.find('@');
  settings.implementation = implementation.substr(0, mark);
  if (mark != std::string::npos &&
      !ParseCount(std::string_view(implementation).substr(mark + 1), settings.occurrence)) {
    return bad("impl", "put a count after @, as in ref:any@2");
  }
  return settings;
}

std::string ImplementationSetting(Pass pass, std::string_view name, int occurrence) {
  return fmt::format("impl={}{}{}", Prefix(pass, ':'), name,
                     occurrence == 1 ? "" : fmt::format("@{}", occurrence));
}

std::vector<Variant> ListVariants(int major_version) {
  std::vector<Variant> variants;
  const auto add = [&](std::string_view isa, Format format, Residual residual, int threads,
                       Algorithm algorithm = Algorithm::kDirect) {
    const Settings settings{major_version, std::string(isa), format, residual, threads, algorithm};
    std::string options = fmt::format("isa={},format={},residual={},threads={}", isa, Name(format),
                                      Name(residual), threads);
    if (algorithm != Algorithm::kDirect) options += fmt::format(",algorithm={}", Name(algorithm));
    variants.push_back({.options = std::move(options),
                        .process = settings.isa,
                        .numerics = NumericsOf(settings),
                        .avoid = Avoided(settings)});
  };
  add(kNativeIsa, Format::kAny, Residual::kSum, 1);
  add(kNativeIsa, Format::kAny, Residual::kBinary, 2);
  add(kNativeIsa, Format::kAnyWeights, Residual::kSum, 2);
  add(kNativeIsa, Format::kPlain, Residual::kSum, 1);
  add(kNativeIsa, Format::kPlain, Residual::kBinary, 2);
  add(kNativeIsa, Format::kAny, Residual::kSum, 3, Algorithm::kAuto);
  add(kNativeIsa, Format::kAnyWeights, Residual::kSum, 4);
  for (const Isa& isa : ReachableIsas(major_version)) {
    // On x86, only version 2 has Winograd's algorithm.
    if (isa.name == "avx512_core" && major_version == 2) {
      add(isa.name, Format::kAny, Residual::kSum, 2, Algorithm::kWinograd);
    }
    add(isa.name, Format::kAny, Residual::kSum, 1);
    add(isa.name, Format::kAnyWeights, Residual::kBinary, 1);
    // Plain weights lead to GEMM, whose kernels change with the width of a vector.
    if (isa.name == "sse41" || isa.name == "avx2" || isa.name == "avx512_core") {
      add(isa.name, Format::kPlain, Residual::kSum, 1);
    }
  }
  return variants;
}

bool HasNarrowInt8(const Settings& settings, const std::vector<std::string>& implementations) {
  const std::vector<Isa> isas = ReachableIsas(settings.major_version);
  const auto exact = [&](const Isa& isa) {
    return (settings.isa == kNativeIsa || settings.isa == isa.name) && isa.exact_int8_from != 0 &&
           isa.exact_int8_from <= settings.major_version;
  };
  if (isas.empty() ||
      (std::ranges::any_of(isas, exact) && std::ranges::none_of(implementations, PredatesVnni))) {
    return false;
  }
  return implementations.empty() || std::ranges::any_of(implementations, IsOptimized);
}

Path PathOf(std::string_view implementation, bool transposed, Pass pass) {
  Path path{Prefix(pass, ':').append(implementation),
            (transposed ? "deconvolution/" : "") + Prefix(pass, '/')};
  for (const std::string_view piece : Pieces(implementation)) {
    if (IsIsa(piece)) continue;
    path.family += piece == ":gemm_s8s8s32" || piece == ":gemm_s8u8s32" ? ":gemm_int8" : piece;
    // The rest names each convolution and reorder that it chains.
    if (piece == "ref_fused_convolution") break;
  }
  return path;
}

}  // namespace convfuzz::onednn
