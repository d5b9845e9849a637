#include "harness/nodes/step.h"

#include "harness/format/packed.h"

namespace convfuzz {

const std::vector<Step>& Step::All() {
  static const std::vector<Step> all = [] {
    std::vector<Step> steps(std::variant_size_v<node::Any>);
    for (size_t i = 0; i < steps.size(); ++i) steps[i].node = Alternative<node::Any>(i);
    return steps;
  }();
  return all;
}

const node::Kind& Step::kind() const {
  return *Visit([](const auto& own) { return &own.kKind; });
}

std::optional<node::Interval> Step::Bounds() const {
  return Visit([](const auto& own) { return own.Bounds(); });
}

std::optional<node::Interval> Step::Focus() const {
  return Visit([](const auto& own) { return own.Focus(); });
}

}  // namespace convfuzz
