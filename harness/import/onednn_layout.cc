#include "harness/import/onednn_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "harness/case/graph.h"
#include "harness/import/words.h"

namespace convfuzz {
namespace {

// The dimensions from outermost to innermost, as letters from 'a'.
std::string LettersIn(Order order, size_t count, size_t channel_dimension) {
  std::string letters(count, 'a');
  std::iota(letters.begin(), letters.end(), 'a');
  if (order == Order::kChannelsLast) letters += letters[channel_dimension];
  if (order == Order::kChannelsLast) letters.erase(channel_dimension, 1);
  return letters;
}

// Respells "nhwc", "gohwi" and "axb" in letters. A blocked tag stays as it is.
std::string LettersOf(std::string tag, size_t count) {
  if (tag.contains('w')) {
    std::string names = tag.contains('n') ? "ncdhw" : "goidhw";
    std::erase_if(names, [&](char name) { return !tag.contains(name); });
    if (names.size() != tag.size()) return tag;
    for (char& name : tag) name = static_cast<char>('a' + names.find(name));
  } else if (tag.contains('x')) {
    std::string rest = LettersIn(Order::kChannelsFirst, count, 1);
    std::erase_if(rest, [&](char letter) { return tag.contains(letter); });
    tag.replace(tag.find('x'), 1, rest);
  }
  return tag;
}

// A dimension of size 1 may stand anywhere, and the log puts it where it likes.
bool HasOrder(const OnednnTensor& tensor, const Dims& shape, size_t channel_dimension, Order order,
              bool exactly) {
  std::string given = LettersOf(tensor.tag, shape.size());
  std::string wanted = LettersIn(order, shape.size(), channel_dimension);
  if (!std::ranges::is_permutation(given, wanted)) return false;
  const auto is_free = [&](char letter) { return !exactly && shape[letter - 'a'] == 1; };
  std::erase_if(given, is_free);
  std::erase_if(wanted, is_free);
  return given == wanted;
}

template <typename Fits>
std::optional<Order> BestOrder(Fits fits) {
  for (const bool exactly : {true, false}) {
    for (const Order order : AllValues<Order>()) {
      if (fits(order, exactly)) return order;
    }
  }
  return std::nullopt;
}

struct Gaps {
  int64_t channel = 0;
  int64_t row = 0;
};

// Unset if the strides are not those of a slice of a dense tensor in this order.
std::optional<Gaps> GapsIn(const OnednnTensor& tensor, const Dims& shape, Order order) {
  Dims strides;
  for (const std::string_view text : SplitAt(tensor.strides, 'x')) {
    strides.push_back(NumberIn<int64_t>(text));
  }
  if (strides.size() != shape.size() || std::ranges::min(strides) < 1) return std::nullopt;
  const std::string letters = LettersIn(order, shape.size(), 1);
  if (strides[letters.back() - 'a'] != 1) return std::nullopt;
  Gaps gaps;
  for (size_t i = 1; i < letters.size(); ++i) {
    const size_t inner = letters[i] - 'a';
    const int64_t outer_stride = strides[letters[i - 1] - 'a'];
    const int64_t gap = outer_stride / strides[inner] - shape[inner];
    if (outer_stride % strides[inner] != 0 || gap < 0) return std::nullopt;
    if (inner == 1) {
      gaps.channel = gap;
    } else if (inner == shape.size() - 1) {
      gaps.row = gap;
    } else if (gap > 0) {
      return std::nullopt;
    }
  }
  return gaps;
}

Layout StridedLayout(const OnednnProblem& problem, const Geometry& conv) {
  for (const Order order : AllValues<Order>()) {
    const auto gaps_of = [&](const OnednnTensor& tensor, const Dims& shape) -> std::optional<Gaps> {
      if (!tensor.strides.empty()) return GapsIn(tensor, shape, order);
      if (tensor.tag == "any" || HasOrder(tensor, shape, 1, order, false)) return Gaps{};
      return std::nullopt;
    };
    const std::optional<Gaps> input = gaps_of(problem.source, conv.InputShape());
    const std::optional<Gaps> output = gaps_of(problem.destination, conv.OutputShape());
    if (input && output && output->row == 0)
      return {order, input->channel, input->row, output->channel};
  }
  throw Skip{fmt::format("no layout of a case has the strides {}::{}",
                         Excerpt(problem.source.strides), Excerpt(problem.destination.strides))};
}

}  // namespace

void ReadOnednnLayout(const OnednnProblem& problem, Case& c, Imported& imported) {
  if (!problem.weights.strides.empty()) throw Skip{"a case's weights cannot have strides"};
  const Geometry conv = Resolve(c, 0).conv;
  const auto fits_both = [&](Order order, bool exactly) {
    return HasOrder(problem.source, conv.InputShape(), 1, order, exactly) &&
           HasOrder(problem.destination, conv.OutputShape(), 1, order, exactly);
  };
  if (!problem.source.strides.empty() || !problem.destination.strides.empty()) {
    c.layout = StridedLayout(problem, conv);
  } else if (const std::optional<Order> order = BestOrder(fits_both)) {
    c.layout = Layout{*order};
  } else if (problem.source.tag != "any" || problem.destination.tag != "any") {
    imported.Note(
        "activations that are blocked, or unlike on the two sides, take the backend's layout");
  }
  // oneDNN puts the output channel first even when transposed, as `weight_layout` does for it.
  Dims shape = conv.Each(&Axis::kernel);
  shape.insert(shape.begin(), {conv.group_out(), conv.group_in()});
  if (problem.weights_have_groups) shape.insert(shape.begin(), conv.groups);
  c.weight_layout = BestOrder([&](Order order, bool exactly) {
    return HasOrder(problem.weights, shape, problem.weights_have_groups ? 2 : 1, order, exactly);
  });
  if (!c.weight_layout && problem.weights.tag != "any") {
    imported.Note("weights in an order other than oihw or ohwi take the backend's layout");
  }
}

}  // namespace convfuzz
