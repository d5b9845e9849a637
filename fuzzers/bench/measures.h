// The measures of ci/bench that no command can take. Each returns its two sides as a JSON object.
#pragma once

#include <string>

#include "harness/run/worker_runner.h"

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

// The planted faults, as a JSON object of their conditions.
std::string ListFaults();

// Whether the fault `added` changes, beside the faults `present`, how any case ends: its verdict,
// its message, or its values by more than rounding. It tries cases that meet the fault's condition.
bool IsObservable(const Target& planted, const std::string& present, const std::string& added);

}  // namespace convfuzz
