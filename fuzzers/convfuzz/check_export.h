// Tests an adapter's exported programs, for `convfuzz backends --check`.
#pragma once

#include <optional>
#include <string>

#include "harness/check/checker.h"

namespace convfuzz {

// What is wrong with the program exported for a case like `passing`: it must succeed when given the
// right answer to expect, and fail when given a wrong one.
std::optional<std::string> FindExportFault(const Case& passing, const Variant& variant,
                                           const Checker& checker, Runner& runner);

}  // namespace convfuzz
