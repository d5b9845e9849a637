// The tensors that a case can be given in place of seeded ones, each with its name, type and shape.
#pragma once

#include <string>
#include <vector>

#include "harness/case/case.h"

namespace convfuzz {

struct Given {
  enum class Role : uint8_t { kWeight, kBias, kInput, kOutputGradient, kOperand };

  Role role;
  DType type;
  Dims shape;
  size_t index = 0;  // Of its input, or among its step's operands.
  size_t step = 0;

  // As in "weight", "input.0" or "then.1.3".
  std::string Name() const;
  // Empty if it comes from the seed.
  const std::vector<double>& In(const ExplicitTensors& tensors) const;
  void Set(Case& c, std::vector<double> values) const;
};

// `c` must be well formed, but for its tensors.
std::vector<Given> AllGiven(const Case& c);

}  // namespace convfuzz
