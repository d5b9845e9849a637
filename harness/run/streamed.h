// Runs a problem whose tensors are too large for a frame, or for the driver to hold.
#pragma once

#include <functional>
#include <memory>

#include "harness/process/process.h"
#include "harness/worker/execution.h"

namespace convfuzz {

// It takes a worker of its own, which lives for as long as the outputs can be read from it. A
// problem that does not fit `memory_bytes` is inexpressible, whether foreseen or not.
Execution RunStreamed(const std::function<std::unique_ptr<Process>()>& start,
                      const Variant& variant, const Task& task, double seconds,
                      size_t memory_bytes);

}  // namespace convfuzz
