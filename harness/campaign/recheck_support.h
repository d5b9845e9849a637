// Holds a backend to the cases that it executed in an earlier run: doing less is a change.
#pragma once

#include <functional>

#include "harness/campaign/rerun.h"

namespace convfuzz {

// Runs those of the sample that `is_wanted`, and makes one finding of all that it no longer
// executes. The rest, and a sample from other hardware, are kept for a later run.
void RecheckSupport(const Support& support, const std::function<bool(const TraitSet&)>& is_wanted,
                    Rerunner& rerunner);

// Keeps such a finding open while any of its cases is still not executed.
void RecheckLostSupport(Finding finding, Rerunner& rerunner);

}  // namespace convfuzz
