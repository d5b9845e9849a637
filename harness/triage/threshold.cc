#include "harness/triage/threshold.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "harness/generate/repair.h"

namespace convfuzz {
namespace {

constexpr int kLowestPower = 30;
constexpr int kMostRuns = 5;

// The case at other sizes of the input's longest dimension.
class Ladder {
 public:
  explicit Ladder(const Case& c) : c_(c) {
    Dims shape = c.inputs[0];
    shape[1] = 0;
    dim_ = std::ranges::max_element(shape) - shape.begin();
  }

  int64_t top() const { return c_.inputs[0][dim_]; }
  Case At(int64_t size) const {
    Case c = c_;
    c.inputs[0][dim_] = size;
    Repair(c);
    MakePossible(c);
    return c;
  }
  Footprint FootprintAt(int64_t size) const { return FootprintOf(c_, Resolve(At(size))); }

  // The sizes just within and just past each power of two of bytes.
  std::vector<int64_t> Rungs() const {
    std::set<int64_t> rungs = {1};
    for (int64_t bytes = int64_t{1} << kLowestPower; bytes < FootprintAt(top()).most_bytes;
         bytes *= 2) {
      const auto sizes = std::views::iota(int64_t{1}, top() + 1);
      const int64_t past = *std::ranges::partition_point(
          sizes, [&](int64_t size) { return FootprintAt(size).most_bytes <= bytes; });
      rungs.insert({std::max<int64_t>(1, past - 1), past});
    }
    rungs.insert(top());
    return {rungs.begin(), rungs.end()};
  }

 private:
  const Case& c_;
  size_t dim_;
};

std::string Amount(int64_t count) {
  const int power = std::ilogb(1.5 * count);
  const int64_t rest = count - (int64_t{1} << power);
  return rest == 0 ? fmt::format("2^{}", power)
                   : fmt::format("2^{} {} {}", power, rest < 0 ? '-' : '+', std::abs(rest));
}

std::string DescribeSize(const Footprint& footprint) {
  return fmt::format("{} bytes ({} elements)", Amount(footprint.most_bytes),
                     Amount(footprint.most_elements));
}

}  // namespace

Threshold FindThreshold(const Case& streamed, const std::function<bool(const Case&)>& still_fails) {
  Case small = streamed;
  for (size_t dim = 0; dim < small.inputs[0].size(); ++dim) {
    int64_t& size = small.inputs[0][dim];
    if (dim != 1) size = std::min<int64_t>(size, (dim == 0 ? 2 : 16) + size % 8);
  }
  Repair(small);
  MakePossible(small);
  if (!IsStreamed(small) && still_fails(small)) return {small};

  // From the top, since the case was drawn just past some power of two.
  const Ladder ladder(streamed);
  const std::vector<int64_t> rungs = ladder.Rungs();
  size_t failing = rungs.size() - 1;
  Case passing = small;
  for (int runs = 0; failing > 0 && runs < kMostRuns; ++runs, --failing) {
    if (still_fails(ladder.At(rungs[failing - 1]))) continue;
    passing = ladder.At(rungs[failing - 1]);
    break;
  }
  Case least = ladder.At(rungs[failing]);
  const Footprint footprint = ladder.FootprintAt(rungs[failing]);
  const std::string change =
      fmt::format("fails with a tensor of {}; passes with {}", DescribeSize(footprint),
                  DescribeSize(FootprintOf(passing, Resolve(passing))));
  return {std::move(least),
          Contrast{footprint.most_bytes >= int64_t{1} << 31 ? "size=huge" : "size=streamed",
                   std::move(passing), change}};
}

}  // namespace convfuzz
