// Spells a plan for benchdnn, the test driver that oneDNN's maintainers ask for in a report.
#pragma once

#include <string>

#include "backends/onednn/plan.h"

namespace convfuzz::onednn {

// Markdown: a command for each input shape and pass and how it differs from the plan, or why there
// is none.
std::string BenchdnnNotes(const Plan& plan);

}  // namespace convfuzz::onednn
