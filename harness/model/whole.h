// Runs the whole model on each backend that loads ONNX, to see whether anything is wrong that its
// convolutions do not account for.
#pragma once

#include "harness/campaign/campaign.h"
#include "harness/model/cutter.h"

namespace convfuzz {

// Call it once the layers' rows are on the scoreboard.
void RunWholeModel(Campaign& campaign, Cutter& cutter);

}  // namespace convfuzz
