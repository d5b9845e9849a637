// The oneDNN adapter, for whichever major version it is compiled against.
#pragma once

#include <memory>

#include "harness/worker/backend.h"

namespace convfuzz {

std::unique_ptr<Backend> MakeOneDnnBackend();

}  // namespace convfuzz
