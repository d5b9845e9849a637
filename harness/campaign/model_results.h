// What `check` learned of a model, beyond the rows of its layers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "harness/format/names.h"
#include "harness/format/schema.h"

namespace convfuzz {

struct ModelLayer {
  std::string name;         // Its node's, and unique.
  std::string summary;      // As in "Conv 3x3, 64 to 128 channels, then Relu".
  std::string options;      // Those of the variants that would run it, as in "form=qdq".
  std::string alternative;  // A setting under which it may take another kernel.
  std::string unchecked;    // Why no case can express it.
  bool seeded = false;      // What enters it could not be captured.

  static constexpr auto Schema() {
    return std::tuple(Key("name", &ModelLayer::name, Presence::kRequired),
                      Key("summary", &ModelLayer::summary), Key("options", &ModelLayer::options),
                      Key("alternative", &ModelLayer::alternative),
                      Key("unchecked", &ModelLayer::unchecked), Key("seeded", &ModelLayer::seeded));
  }
};

enum class WholeVerdict : uint8_t {
  kAgrees,
  kExplained,  // It is off by no more than its layers' errors account for.
  kMasked,     // It is wrong, but so is a layer, which may be why.
  kNotCompared,
  kDiffers,
  kFails,
};
constexpr auto NamesOf(WholeVerdict) {
  return NameList("agrees", "explained", "masked", "not_compared", "differs", "fails");
}

// The whole model on one variant.
struct WholeRun {
  std::string backend;
  std::string variant;
  WholeVerdict verdict = WholeVerdict::kNotCompared;
  std::string reason;
  std::vector<std::string> implementations;  // Of its convolutions, if the backend tells.

  bool IsWrongElsewhere() const { return verdict >= WholeVerdict::kDiffers; }
  static constexpr auto Schema() {
    return std::tuple(Key("backend", &WholeRun::backend, Presence::kRequired),
                      Key("variant", &WholeRun::variant, Presence::kAlways),
                      Key("verdict", &WholeRun::verdict, Presence::kRequired),
                      Key("reason", &WholeRun::reason),
                      Key("implementations", &WholeRun::implementations));
  }
};

struct ModelResults {
  std::string name;
  std::vector<std::string> notes;  // What was assumed, and what could not be done.
  std::vector<ModelLayer> layers;  // Every convolution, in the model's order.
  std::vector<WholeRun> whole;

  static constexpr auto Schema() {
    return std::tuple(Key("name", &ModelResults::name, Presence::kRequired),
                      Key("notes", &ModelResults::notes, Presence::kAlways),
                      Key("layers", &ModelResults::layers, Presence::kRequired),
                      Key("whole", &ModelResults::whole, Presence::kAlways));
  }
};

// The name of the file that holds a layer's case, by its place in the model.
inline std::string LayerFileName(size_t index) {
  return "layer-" + std::to_string(index + 1) + ".safetensors";
}

}  // namespace convfuzz
