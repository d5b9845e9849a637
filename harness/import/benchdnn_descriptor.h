// One benchdnn problem descriptor, as in `mb1ic3ih224oc64kh7sh2ph3n"conv1"`.
#pragma once

#include <string_view>

#include "harness/import/layer.h"

namespace convfuzz {

// Gives the layer's name and its shapes, not yet validated. Throws InputError for a descriptor
// that benchdnn would not run.
Layer ParseDescriptor(std::string_view text, Op op);

}  // namespace convfuzz
