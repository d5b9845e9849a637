// Asks a backend for the program that shows what a case has just done.
#pragma once

#include <optional>

#include "harness/check/checker.h"

namespace convfuzz {

// `evidence` is of `c`. Throws HarnessError if the worker fails to answer.
std::optional<Reproducer> ExportAsItIs(const Case& c, const Evidence& evidence,
                                       const Variant& variant, Runner& runner);

// The same, but where one more run shows that a failure does not need its own values, the program
// has a few that repeat, so that it can be read and pasted.
std::optional<Reproducer> ProgramFor(const Case& c, const Evidence& evidence,
                                     const Variant& variant, Runner& runner);

}  // namespace convfuzz
