// The worker's side of the protocol, for any native adapter.
#pragma once

#include <functional>
#include <memory>

#include "harness/worker/backend.h"

namespace convfuzz {

// Answers requests on standard input until it ends, and returns the exit code. The backend is
// made only after standard output is out of the library's reach.
int Serve(const std::function<std::unique_ptr<Backend>()>& make_backend);

}  // namespace convfuzz
