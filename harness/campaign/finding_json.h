// A finding as it stands in `results.json`.
#pragma once

#include "harness/format/json.h"
#include "harness/triage/finding.h"

namespace convfuzz {

template <typename Range, typename Write>
Json ListToJson(const Range& items, Write write) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(write(item));
  return list;
}

// Whether JSON can hold these bytes as they are.
bool IsText(const std::string& bytes);

Json TrialToJson(const Trial& trial);
Json FindingToJson(const Finding& finding);

// These throw InputError.
Trial ReadTrial(const Field& field);
Finding ReadFinding(const Field& field);

}  // namespace convfuzz
