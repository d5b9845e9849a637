// Turns a plan into oneDNN's descriptors. All that differs between versions 2 and 3 in the API is
// here. These functions throw dnnl::error where the library returns one.
#pragma once

#include <dnnl.hpp>
#include <functional>

#include "backends/onednn/plan.h"

namespace convfuzz::onednn {

const dnnl::engine& Engine();

int IndexOf(const Slot& slot);

// The tensor as the caller stores it.
dnnl::memory::desc StoredDesc(const Argument& argument);

// So that the scratchpad can lie between guard pages.
dnnl::primitive_attr UserScratchpad();

// Caps the process's instruction set. The first call decides, and must precede any other use.
Answer<void> CapIsa(const std::string& isa);

// The descriptors of a call's stages, from the first on.
using Descs = std::vector<dnnl::primitive_desc>;

// Shows `visit` each implementation that oneDNN offers for the stage that follows `earlier`, best
// first, with how many of that name there have been, until it returns false. Only the last one
// visited stays valid.
void VisitImplementations(
    const Plan& plan, const Call& call, const Descs& earlier,
    const std::function<bool(const dnnl::primitive_desc&, int occurrence)>& visit);

}  // namespace convfuzz::onednn
