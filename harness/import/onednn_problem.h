// A convolution in oneDNN's words, which benchdnn's options and the verbose log share.
#pragma once

#include <map>
#include <string>

#include "harness/import/layer.h"

namespace convfuzz {

struct OnednnTensor {
  std::string type;         // As in "u8".
  std::string tag = "any";  // As in "acdb", "axb", "nhwc" or "aBcd16b".
  std::string strides;      // As in "96x1x24x4"; empty if it is dense.
};

struct OnednnProblem {
  bool is_forward = true;
  OnednnTensor source;
  OnednnTensor weights;
  OnednnTensor destination;
  bool weights_have_groups = false;  // As a leading dimension, which there may be for one group.
  std::string bias_type;             // Empty if there is no bias.
  bool depthwise_has_bias = false;   // That of a `dw` post-op.
  // In lower case, as in {"attr-post-ops", "sum+relu"}.
  std::map<std::string, std::string> attributes;
};

// Gives `shapes` the rest of the problem, and validates it. Adds to the notes of `imported` what a
// case leaves open. Throws InputError for a value that oneDNN would not write or read.
LayerCase CaseOf(const OnednnProblem& problem, LayerCase shapes, const ImportOptions& options,
                 Imported& imported);

}  // namespace convfuzz
