// A case as a few aspects, each of which can be drawn afresh or copied from another case. Drawing
// them all generates a case, drawing one mutates it, and copying some crosses two over.
#pragma once

#include <span>

#include "harness/case/case.h"
#include "harness/tensor/random.h"

namespace convfuzz {

struct Aspect {
  // May read the aspects before it. Leaves the case in need of Repair.
  void (*draw)(Case& c, Random& random);
  void (*copy)(Case& c, const Case& from);
};

// In the order in which they are drawn for a new case, which starts with one input shape.
std::span<const Aspect> Aspects();

}  // namespace convfuzz
