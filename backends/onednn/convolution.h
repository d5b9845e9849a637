// Carries out a plan on oneDNN, with every buffer that the library touches between guard pages.
#pragma once

#include <memory>

#include "backends/onednn/dispatch.h"

namespace convfuzz::onednn {

// Primitives are made when they first run.
std::unique_ptr<Operator> MakeConvolution(Plan plan, Dispatched descs, Progress& progress);

}  // namespace convfuzz::onednn
