#include "oracles/locate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "oracles/crop.h"

namespace convfuzz {
namespace {

using Indices = std::set<int64_t>;

// Describes a proper subset of `size` things.
std::optional<std::string> DescribeSubset(const Indices& hit, int64_t size,
                                          std::string_view things) {
  const int64_t count = std::ssize(hit);
  if (count == size) return std::nullopt;
  if (*hit.begin() == size - count) return fmt::format("the last {} of {} {}", count, size, things);
  if (*hit.rbegin() == count - 1) return fmt::format("the first {} of {} {}", count, size, things);
  if (count <= 4) return fmt::format("{} {} (of {})", things, fmt::join(hit, ", "), size);
  return fmt::format("{} of {} {}", count, size, things);
}

// Whether this output position's window reaches into the padding.
bool IsBorder(const Axis& axis, int64_t position) {
  const int64_t start = position * axis.stride - axis.pad_begin;
  return start < 0 || start + axis.span() > axis.input;
}

constexpr auto kPlaces = NameList(
    "the first batch item", "the last batch item", "batch items after the first",
    "the first channel", "the last channel", "channels after the first", "groups after the first",
    "each group's last block of 16 channels", "the first position of an axis",
    "the last position of an axis", "windows that reach the padding");

constexpr int kPlacesInTheBatch = 3;

// Which of kPlaces hold the element at this flat index.
std::array<bool, kPlaces.size()> PlacesAt(int64_t index, const Dims& shape, const Geometry& conv,
                                          bool is_own_output) {
  bool at_start = Elements({shape.begin() + 2, shape.end()}) == 1;
  bool at_end = at_start;
  bool at_border = conv.transposed;
  for (size_t dim = shape.size(); dim-- > 2; index /= shape[dim]) {
    const int64_t position = index % shape[dim];
    at_start |= shape[dim] > 1 && position == 0;
    at_end |= shape[dim] > 1 && position == shape[dim] - 1;
    at_border |= IsBorder(conv.axes[dim - 2], position);
  }
  const int64_t channel = index % shape[1];
  const int64_t item = index / shape[1];
  const int64_t group = conv.group_out();
  std::array<bool, kPlaces.size()> inside = {item == 0,
                                             item == shape[0] - 1,
                                             item > 0,
                                             channel == 0,
                                             channel == shape[1] - 1,
                                             channel > 0,
                                             channel >= group,
                                             channel % group >= (group - 1) / 16 * 16,
                                             at_start,
                                             at_end,
                                             at_border};
  // A later convolution spreads an error over channels and positions.
  if (!is_own_output) std::fill(inside.begin() + kPlacesInTheBatch, inside.end(), true);
  return inside;
}

}  // namespace

Marks PlacesOf(const Problem& problem, const Mismatch& mismatch) {
  if (mismatch.gradient) {
    Marks marks;
    marks.Add(fmt::format("the {}'s gradient", Name(*mismatch.gradient)));
    if (mismatch.input > 0) marks.Add("inputs after the first");
    return marks;
  }
  const Dims& shape = mismatch.expected.shape;
  const Graph& graph = problem.graphs[mismatch.input];
  std::array<bool, kPlaces.size()> has_wrong_outside{};
  std::array<bool, kPlaces.size()> has_outside{};
  for (size_t i = 0; i < mismatch.actual.size(); ++i) {
    const bool wrong = !mismatch.expected.Admits(i, mismatch.actual[i]);
    const auto inside =
        PlacesAt(static_cast<int64_t>(i), shape, graph.conv, graph.later_convs.empty());
    for (size_t place = 0; place < inside.size(); ++place) {
      has_outside[place] |= !inside[place];
      has_wrong_outside[place] |= wrong && !inside[place];
    }
  }
  Marks marks;
  for (size_t place = 0; place < kPlaces.size(); ++place) {
    if (!has_wrong_outside[place]) marks.Add(std::string(kPlaces[place]), has_outside[place]);
  }
  if (mismatch.input > 0) marks.Add("inputs after the first");
  if (mismatch.output > 0) marks.Add("a second consumer's output");
  return marks;
}

std::string LocateInBlock(const Problem& problem, const Mismatch& mismatch) {
  size_t wrong = 0;
  while (mismatch.expected.Admits(wrong, mismatch.actual[wrong])) ++wrong;
  Dims index = IndexOf(static_cast<int64_t>(wrong), mismatch.expected.shape);
  std::ranges::transform(index, mismatch.origin, index.begin(), std::plus{});
  const Geometry& conv = problem.graphs[mismatch.input].conv;
  Box read = InputBox(conv, {index, Dims(index.size(), 1)});
  const int64_t first_read = FlatOf(read.first, conv.InputShape());
  for (size_t dim = 0; dim < index.size(); ++dim) read.first[dim] += read.shape[dim] - 1;
  return fmt::format("at {}, which is output element {} and reads input elements between {} and {}",
                     index, FlatOf(index, conv.OutputShape()), first_read,
                     FlatOf(read.first, conv.InputShape()));
}

std::string Locate(const Problem& problem, const Mismatch& mismatch) {
  const Dims& shape = mismatch.expected.shape;
  const Geometry& conv = problem.graphs[mismatch.input].conv;
  const bool is_own_output = !mismatch.gradient && shape == conv.OutputShape();
  std::vector<Indices> hit(shape.size());
  bool all_at_border = is_own_output && !conv.transposed;
  size_t wrong = 0;
  for (size_t i = 0; i < mismatch.actual.size(); ++i) {
    if (mismatch.expected.Admits(i, mismatch.actual[i])) continue;
    ++wrong;
    bool at_border = false;
    auto rest = static_cast<int64_t>(i);
    for (size_t dim = shape.size(); dim-- > 0; rest /= shape[dim]) {
      hit[dim].insert(rest % shape[dim]);
      if (dim >= 2 && is_own_output) at_border |= IsBorder(conv.axes[dim - 2], rest % shape[dim]);
    }
    all_at_border &= at_border;
  }
  std::vector<std::string> parts;
  const auto add = [&](const std::optional<std::string>& part) {
    if (part) parts.push_back("only in " + *part);
  };
  if (mismatch.input > 0) {
    parts.push_back(
        fmt::format("first on input {} of {}", mismatch.input + 1, problem.inputs.size()));
  }
  if (mismatch.output > 0)
    add(mismatch.gradient ? fmt::format("the {}'s gradient", Name(*mismatch.gradient))
                          : "the second consumer's output");
  if (wrong == mismatch.actual.size()) {
    parts.emplace_back("everywhere");
    return fmt::to_string(fmt::join(parts, "; "));
  }
  std::array<std::string_view, 3> names = {"batch items", "channels", "positions"};
  if (mismatch.gradient > Gradient::kInput) names = {"output channels", "input channels", "taps"};
  if (mismatch.gradient == Gradient::kWeight && conv.transposed) std::swap(names[0], names[1]);
  add(DescribeSubset(hit[0], shape[0], names[0]));
  if (shape.size() == 1) return fmt::to_string(fmt::join(parts, "; "));
  Indices groups;
  for (const int64_t channel : hit[1]) groups.insert(channel / conv.group_out());
  const bool whole_groups = is_own_output && conv.groups > 1 &&
                            std::ssize(groups) * conv.group_out() == std::ssize(hit[1]);
  add(whole_groups ? DescribeSubset(groups, conv.groups, "groups")
                   : DescribeSubset(hit[1], shape[1], names[1]));
  if (all_at_border) add("the border, where windows reach the padding");
  for (size_t dim = 2; dim < shape.size(); ++dim) {
    const char name = "DHW"[dim + 3 - shape.size()];
    add(DescribeSubset(hit[dim], shape[dim], fmt::format("{} {}", name, names[2])));
  }
  return parts.empty() ? "scattered" : fmt::to_string(fmt::join(parts, "; "));
}

}  // namespace convfuzz
