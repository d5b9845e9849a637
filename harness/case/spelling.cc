#include "harness/case/spelling.h"

#include "harness/case/graph.h"

namespace convfuzz {

PerAxis Expanded(const PerAxis& argument, size_t rank) {
  Dims values = argument.values;
  values.resize(rank, values.back());
  return PerAxis::List(std::move(values));
}

Padding PaddingAsPairs(const Case& c, size_t input) {
  const Graph graph = Resolve(c, input);
  std::vector<PadPair> pairs;
  pairs.reserve(c.rank());
  for (const Axis& axis : graph.conv.axes) pairs.push_back({axis.pad_begin, axis.pad_end});
  return Padding::Pairs(std::move(pairs));
}

Padding SymmetricIfPossible(const Padding& padding) {
  if (padding.kind != PaddingKind::kPairs) return padding;
  Dims amounts;
  for (const auto [begin, end] : padding.pairs) {
    if (begin != end) return padding;
    amounts.push_back(begin);
  }
  return Padding::Symmetric(PerAxis::List(std::move(amounts)));
}

std::vector<Case> OtherSpellings(const Case& c) {
  Case listed = c;
  for (PerAxis* argument : {&listed.kernel, &listed.stride, &listed.dilation}) {
    *argument = Expanded(*argument, c.rank());
  }
  for (PerAxis& amount : listed.output_padding) amount = Expanded(amount, c.rank());
  const Padding pairs = PaddingAsPairs(c);
  bool same_for_all = true;
  for (size_t i = 1; i < c.inputs.size(); ++i) same_for_all &= PaddingAsPairs(c, i) == pairs;
  if (same_for_all) listed.padding = SymmetricIfPossible(pairs);
  if (listed == c) return {};
  return {std::move(listed)};
}

}  // namespace convfuzz
