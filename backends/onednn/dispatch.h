// Asks oneDNN which implementations it has for a plan.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "backends/onednn/descriptors.h"

namespace convfuzz::onednn {

// By `Call::primitive`.
using Dispatched = std::map<size_t, Descs>;

// Takes oneDNN's first choice for each stage, or the one that the settings name.
Answer<Dispatched> Dispatch(const Plan& plan, Progress& progress);

std::vector<std::string> ImplementationNames(const Dispatched& dispatched);

// Names the implementation of each of the convolution's passes. The family is the forward one's,
// since a failure must keep its family while it is shrunk to one gradient or to none.
Path PathOfCall(const Plan& plan, const Call& call, const Descs& descs);

// An `impl` setting for each implementation of the first call but those that the plan takes.
std::vector<std::string> OtherImplementations(const Plan& plan);

std::unexpected<Refusal> RefuseFor(const dnnl::error& error, Status status);

}  // namespace convfuzz::onednn
