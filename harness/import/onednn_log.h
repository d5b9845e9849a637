// What a program prints under ONEDNN_VERBOSE or DNNL_VERBOSE, among any output of its own.
#pragma once

#include <string_view>

#include "harness/import/layer.h"

namespace convfuzz {

// Whether the text has a line of oneDNN's, other than in a list's comment.
bool IsOnednnLog(std::string_view text);

// One layer for each distinct convolution that was created or executed. A line that is cut short
// or garbled, as by a crash or another thread, is a skipped layer.
Imported ImportOnednnLog(std::string_view text, const ImportOptions& options);

}  // namespace convfuzz
