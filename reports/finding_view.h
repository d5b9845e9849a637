// A finding in words, ready for any format to lay out.
#pragma once

#include <string>

#include "harness/campaign/results.h"
#include "harness/format/json.h"

namespace convfuzz {

// "new", "known", "fixed" or "harness error", then "flaky" or "untriaged" where that holds.
std::string StatusOf(const Finding& finding);

// The new findings first, and of those the gravest.
std::vector<const Finding*> ByHarm(const Results& results);
// As in "silent, on a plausible layer".
std::string HarmInWords(const Finding& finding);
// The layer that the minimal case grew to, or nothing if it could not grow.
std::string OrdinaryCase(const Finding& finding);

// The minimal case without the record of where it was found.
std::string BareCase(const Case& c);

Json ViewOf(const Finding& finding, const Results& results);

}  // namespace convfuzz
