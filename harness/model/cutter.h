// The driver's side of `python -m convfuzz.model`, which reads an ONNX model, runs it unoptimized
// and cuts its convolutions out as cases. It is a process of its own, since a model can crash it.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/campaign/model_results.h"
#include "harness/format/json.h"
#include "harness/process/process.h"

namespace convfuzz {

struct ModelSource {
  std::string path;
  std::vector<std::string> inputs;  // As the user wrote them: NAME=FILE.npy.
  std::vector<std::string> dims;    // NAME=N.
};

// The list of a folder of layers, which the cutter or `convfuzz.check_model` has written.
ModelResults LoadLayerList(const std::filesystem::path& folder);

class Cutter {
 public:
  // Reads the model. Throws InputError if it or an input is bad.
  Cutter(Command command, ModelSource source, Limits limits);

  // Writes a case for each layer, and their list.
  void Cut(const std::filesystem::path& folder);
  // A worker's `model` request, but for its variant. Nothing if the model is too large for one.
  std::optional<Frame> WholeRequest();
  // Holds a worker's outputs against the unoptimized model's. `errors` has each layer's own.
  std::pair<WholeVerdict, std::string> Compare(std::string outputs, const Json& errors);

  // How long one run of the model may take.
  double seconds() const { return seconds_; }

 private:
  void Start();
  // Nothing if the process has died, and then `death_` says how.
  std::optional<Frame> Exchange(const Json& request, std::string payload = "");

  Command command_;
  ModelSource source_;
  Limits limits_;
  std::unique_ptr<Process> process_;
  std::string death_;
  double seconds_ = 0;
};

}  // namespace convfuzz
