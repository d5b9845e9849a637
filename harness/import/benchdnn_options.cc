#include "harness/import/benchdnn_options.h"

#include <fmt/format.h>

#include <set>

#include "harness/case/validate.h"
#include "harness/import/words.h"

namespace convfuzz {
namespace {

constexpr size_t kLongestOptionValue = 1024;
constexpr size_t kMostOptions = 64;

// "u8s8f32_wino" is `--dt`'s "u8:s8:f32".
std::string TypesOfConfiguration(std::string_view name) {
  if (name.ends_with("_wino")) name.remove_suffix(5);
  std::string types;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && std::isdigit(static_cast<unsigned char>(name[i - 1])) != 0 && name[i] >= 'a')
      types += ':';
    types += name[i];
  }
  return types;
}

std::string TypeNamed(std::string_view name) {
  return std::string(name.substr(name.starts_with("dnnl_") ? 5 : 0));
}

// An empty value leaves the default. `bia-dt` comes before `dir`, which overrides it.
void ApplyOption(const std::string& key, const std::string& value, BenchdnnOptions::Setup& setup) {
  OnednnProblem& problem = setup.problem;
  const std::array tensors = {&problem.source, &problem.weights, &problem.destination};
  const std::vector<std::string_view> parts = SplitAt(value, ':');
  if (key == "dir") {
    static const std::set<std::string> kDirections = {"",      "fwd_b", "fwd_d",  "fwd_i",
                                                      "bwd_d", "bwd_w", "bwd_wb", "bwd_dw"};
    if (!kDirections.contains(value)) {
      throw InputError("--dir needs FWD_B, FWD_D, FWD_I, BWD_D, BWD_W, BWD_WB or BWD_DW");
    }
    problem.is_forward = !value.starts_with("bwd");
    if (value.empty() || value.ends_with('b')) problem.bias_type = "f32";
    problem.depthwise_has_bias = !problem.bias_type.empty();
  } else if (value.empty()) {
    return;
  } else if (key == "bia-dt") {
    if (value != "undef") problem.bias_type = TypeNamed(value);
  } else if (key == "dt") {
    if (parts.size() != 1 && parts.size() != 3) throw InputError("give one type or three");
    for (size_t i = 0; i < 3; ++i) tensors[i]->type = TypeNamed(parts[i % parts.size()]);
  } else if (key == "strides") {
    if (parts.size() != 3) throw InputError("--strides needs SRC:WEI:DST");
    for (size_t i = 0; i < 3; ++i) tensors[i]->strides = parts[i];
  } else if (key == "stag" || key == "wtag" || key == "dtag") {
    tensors[std::string_view("swd").find(key[0])]->tag = value;
  } else if (key == "mb") {
    const auto [end, error] =
        std::from_chars(value.data(), value.data() + value.size(), setup.batch);
    if (error != std::errc{} || end != value.data() + value.size() || setup.batch < 0 ||
        setup.batch > kMaxDimension) {
      throw InputError(fmt::format("--mb needs numbers from 0 to {}", kMaxDimension));
    }
  } else {
    problem.attributes[key] = value;
  }
}

}  // namespace

bool BenchdnnOptions::LeavesTheProblemAlone(const std::string& key) {
  static const std::set<std::string> kKeys = {"alg",
                                              "allow-enum-tags-only",
                                              "attr-same-pd-check",
                                              "buffer-prefix",
                                              "canonical",
                                              "check-ref-impl",
                                              "cold-cache",
                                              "cpu-isa-hints",
                                              "ctx-exe",
                                              "ctx-init",
                                              "engine",
                                              "execution-mode",
                                              "fast-ref",
                                              "fast-ref-gpu",
                                              "fix-times-per-prb",
                                              "global-impl",
                                              "global-skip-impl",
                                              "impl",
                                              "match",
                                              "max-ms-per-prb",
                                              "mem-check",
                                              "memory-kind",
                                              "mode",
                                              "mode-modifier",
                                              "num-streams",
                                              "perf-template",
                                              "repeats-per-prb",
                                              "skip-impl",
                                              "start",
                                              "stream-kind",
                                              "summary",
                                              "verbose"};
  return kKeys.contains(key);
}

void BenchdnnOptions::Set(std::string key, std::string value) {
  std::erase_if(value, [](char letter) { return letter == '"' || letter == '\''; });
  std::ranges::replace(value, ';', '+');  // Early releases of version 2 wrote 'sum;relu'.
  if (!key.ends_with("tag")) value = LowerCase(value);
  const bool is_configuration = key == "cfg";
  if (is_configuration) key = "dt";
  std::vector<std::string>& values = values_[key] = {};
  if (values_.size() > kMostOptions)
    throw InputError(fmt::format("more than {} options are set", kMostOptions));
  for (const std::string_view item : SplitAt(value, ',')) {
    if (item.size() > kLongestOptionValue) {
      throw InputError(fmt::format("a value is longer than {} characters", kLongestOptionValue));
    }
    values.push_back(is_configuration ? TypesOfConfiguration(item) : std::string(item));
    Setup trial;
    ApplyOption(key, values.back(), trial);
  }
}

std::vector<BenchdnnOptions::Setup> BenchdnnOptions::Setups(size_t most) const {
  auto values = values_;
  values.emplace("dir", std::vector<std::string>{""});
  std::vector<Setup> setups = {{{.source = {"f32"}, .weights = {"f32"}, .destination = {"f32"}}}};
  for (const auto& [key, list] : values) {
    if (setups.size() * list.size() > most) {
      throw InputError(fmt::format("the list has more than {} problems", kMostLayers));
    }
    std::vector<Setup> more;
    for (const Setup& setup : setups) {
      for (const std::string& value : list) ApplyOption(key, value, more.emplace_back(setup));
    }
    setups = std::move(more);
  }
  return setups;
}

}  // namespace convfuzz
