#include "harness/import/layer.h"

#include <algorithm>

#include "harness/case/validate.h"

namespace convfuzz {

void Imported::Note(std::string note) {
  if (std::ranges::find(notes, note) == notes.end()) notes.push_back(std::move(note));
}

PerAxis Spelled(const Dims& values) {
  const bool uniform = std::ranges::count(values, values[0]) == std::ssize(values);
  return uniform ? PerAxis::Scalar(values[0]) : PerAxis::List(values);
}

Padding Spelled(const std::vector<PadPair>& pairs) {
  Dims amounts;
  for (const auto [begin, end] : pairs) {
    if (begin != end) return Padding::Pairs(pairs);
    amounts.push_back(begin);
  }
  return Padding::Symmetric(Spelled(amounts));
}

LayerCase Finished(Case c, const ImportOptions& options) {
  int64_t& batch = c.inputs[0][0];
  batch = options.batch.value_or(batch);
  const std::optional<std::string> flaw = FindFlaw(c);
  if (!flaw) return c;
  batch = 1;
  return std::unexpected(*flaw + (IsWellFormed(c) ? "; it fits with --batch 1" : ""));
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kLongest = 200;
  std::string printable(text.substr(0, kLongest));
  std::ranges::replace_if(printable, [](char c) { return c < ' ' || c > '~'; }, '?');
  return text.size() > kLongest ? printable + "..." : printable;
}

}  // namespace convfuzz
