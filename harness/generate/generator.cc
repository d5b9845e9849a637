#include "harness/generate/generator.h"

#include <algorithm>
#include <cmath>

#include "harness/case/graph.h"
#include "harness/case/traits.h"
#include "harness/case/validate.h"
#include "harness/generate/aspects.h"
#include "harness/generate/edits.h"
#include "harness/generate/repair.h"

namespace convfuzz {
namespace {

// Filling and comparing an element costs about as much as this many of the reference's products.
constexpr int64_t kWorkPerElement = 16;

int64_t DrawWorkLimit(Random& random) {
  const double size = random.Unit();
  return size < 0.8 ? 40'000 : size < 0.99 ? 400'000 : kLargestGeneratedWork;
}

// Halves one of the larger sizes.
void Reduce(Case& c, Random& random) {
  const int64_t group_in = c.in_channels() / c.groups;
  const int64_t group_out = c.out_channels / c.groups;
  const auto half = [](int64_t size) { return (size + 1) / 2; };
  const size_t dim = random.Index(c.rank() + 2);
  if (dim != 1) {
    for (Dims& shape : c.inputs) shape[dim] = half(shape[dim]);
  } else if (c.groups > std::max(group_in, group_out)) {
    SetChannels(c, half(c.groups), group_in, group_out);
  } else if (group_in > group_out) {
    SetChannels(c, c.groups, half(group_in), group_out);
  } else {
    SetChannels(c, c.groups, group_in, half(group_out));
  }
}

// Repairs `c` and fits it to a random limit on work. Returns false if that cannot be done.
bool Finish(Case& c, Random& random) {
  c.tensors = {};
  c.note.clear();
  c.found_on.reset();
  const bool may_be_impossible = random.Chance(0.1);
  const int64_t limit = DrawWorkLimit(random);
  for (int attempt = 0; attempt < 12; ++attempt) {
    Repair(c);
    if (!may_be_impossible) MakePossible(c);
    if (WorkOf(c) <= limit) return IsWellFormed(c);
    Reduce(c, random);
  }
  return false;
}

// Applies `change` to copies of `start` until one can be finished.
template <typename Change>
Case Vary(const Case& start, Random& random, Change change) {
  for (int attempt = 0; attempt < 16; ++attempt) {
    Case c = start;
    change(c);
    if (Finish(c, random)) return c;
  }
  return Generate(random);
}

}  // namespace

int64_t WorkOf(const Case& c) {
  const std::vector<Graph> graphs = Resolve(c);
  double elements = Elements(graphs[0].conv.WeightShape());
  for (const Graph& graph : graphs) {
    double inputs = graph.conv.batch * graph.conv.in_channels;
    double outputs = graph.conv.batch * graph.conv.out_channels;
    for (const Axis& axis : graph.conv.axes) {
      inputs *= axis.input;
      outputs *= axis.output;
    }
    elements += inputs + outputs;
  }
  const int passes = 1 + (c.Wants(Gradient::kInput) ? 1 : 0) + (c.Wants(Gradient::kWeight) ? 1 : 0);
  return static_cast<int64_t>(
      std::min(0x1p62, passes * (LoopTurns(graphs) + kWorkPerElement * elements)));
}

bool CostsLittleMore(const Case& edited, const Case& before) {
  return WorkOf(edited) / 2 <= std::max<int64_t>(WorkOf(before), 100'000);
}

Case Generate(Random& random) {
  for (;;) {
    Case c{.inputs = {{1, 1, 1}}};
    for (const Aspect& aspect : Aspects()) aspect.draw(c, random);
    if (Finish(c, random)) return c;
  }
}

double Rarity(size_t trait) {
  constexpr int kSample = 1000;
  static const std::vector<int> counts = [] {
    std::vector<int> seen(TraitSet().size());
    Random random(0);
    for (int i = 0; i < kSample; ++i) {
      const TraitSet traits = TraitsOf(Generate(random));
      for (size_t t = 0; t < seen.size(); ++t) seen[t] += traits[t] ? 1 : 0;
    }
    return seen;
  }();
  return std::log2((kSample + 1.0) / (counts[trait] + 1));
}

Case Mutate(const Case& parent, Random& random) {
  return Vary(parent, random, [&](Case& c) {
    if (random.Chance(0.5)) c.seed = random.Between(1, 999'999);
    for (int64_t changes = random.Between(1, 4); changes > 0; --changes) {
      if (random.Chance(0.7)) {
        Aspects()[random.Index(Aspects().size())].draw(c, random);
        Repair(c);
      } else if (auto edited = Apply(AllEdits()[random.Index(AllEdits().size())], c)) {
        c = *std::move(edited);
      }
    }
  });
}

Case CrossOver(const Case& first, const Case& second, Random& random) {
  return Vary(first, random, [&](Case& c) {
    for (const Aspect& aspect : Aspects()) {
      if (random.Chance(0.5)) aspect.copy(c, second);
    }
  });
}

}  // namespace convfuzz
