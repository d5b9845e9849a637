// The measures of ci/bench that no command can take. Each returns its two sides as a JSON object.
#pragma once

#include <string>

#include "harness/worker/worker_runner.h"

namespace convfuzz {

// Seconds for ResNet-50's distinct layers: "fast" and "plain".
std::string MeasureReferences();

// Checked cases a second on XNNPACK: "worker" and "in_process".
std::string MeasureTransport(const Target& xnnpack);

// For each of ten seeds, the cases until every rare planted fault has failed: "guided" and "blind".
std::string MeasureGuidance(const Target& planted);

// Serves oneDNN, and adds the CPU time spent inside its adapter to the int64 of nanoseconds in
// `counter_file`.
int ServeTimedOneDnn(const std::string& counter_file);

}  // namespace convfuzz
