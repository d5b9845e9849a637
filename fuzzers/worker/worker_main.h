// The `main` of every native worker.
#pragma once

#include <memory>

#include "harness/worker/backend.h"

namespace convfuzz {

// Speaks the protocol; or, given `--replay CASE [--options OPTIONS]`, runs case files in this one
// process with no time limit, as a debugger needs. Returns the exit code.
int WorkerMain(int argc, char** argv, std::unique_ptr<Backend> (*make_backend)());

}  // namespace convfuzz
