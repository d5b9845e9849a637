// A finding in words, ready for any format to lay out.
#pragma once

#include <string>

#include "harness/campaign/results.h"
#include "harness/format/json.h"

namespace convfuzz {

// "new", "known", "fixed" or "harness error", then "flaky" or "untriaged" where that holds.
std::string StatusOf(const Finding& finding);

// As in "wrong_values on onednn when grouped, dtype=qint8".
std::string TitleOf(const Finding& finding);

// The minimal case without the record of where it was found.
std::string BareCase(const Case& c);

Json ViewOf(const Finding& finding, const Results& results);

}  // namespace convfuzz
