#include "harness/conform/derive.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <functional>
#include <map>

#include "harness/case/case_file.h"
#include "harness/conform/combinations.h"
#include "harness/generate/edits.h"
#include "harness/generate/generator.h"
#include "harness/generate/repair.h"
#include "harness/generate/search.h"
#include "harness/triage/minimize.h"

namespace convfuzz {
namespace {

constexpr int kSurvey = 60'000;
constexpr int kTriesToBuild = 600;
constexpr int kImprovements = 250;
// The search ends when this many random cases in a row have tested nothing new.
constexpr int kQuietCases = 300'000;
constexpr double kCheapWork = 100'000;

Candidate WithAllPasses(Case c) {
  c.data.sparse_pass.reset();
  return WithTraits(std::move(c));
}

TraitSet SetOf(std::initializer_list<size_t> traits) {
  TraitSet set;
  for (const size_t trait : traits) set.set(trait);
  return set;
}

// As in "qint8-transposed2d-k3x2".
std::string Sketch(const Case& c) {
  return fmt::format("{}-{}{}d-k{}", Name(c.dtype), c.transposed() ? "transposed" : "conv",
                     c.rank(), fmt::join(c.kernel.values, "x"));
}

class Deriver {
 public:
  // Makes no case that has one of the `excluded` traits.
  explicit Deriver(TraitSet excluded) : excluded_(excluded) {
    for (int i = 0; i < kSurvey; ++i) Remember(Draw());
  }

  // Cases that complete the combinations of `size` traits.
  std::vector<Candidate> Cover(Combinations& covered, int size) {
    std::vector<Candidate> chosen;
    // Every trait more is one more reason for a backend to decline the case.
    const auto add = [&](const Candidate& start, const TraitSet& wanted) {
      chosen.push_back(Improve(start, [&](const Candidate& c) {
        if (!Includes(c.traits, wanted) || (wanted.any() && !Combinations::Tests(c.traits, wanted)))
          return -1.0;
        return covered.CountNew(c.traits) / std::pow(c.traits.count(), size - 1) /
               (1 + WorkOf(c.spelled) / kCheapWork);
      }));
      covered.Add(chosen.back().traits);
      Remember(chosen.back());
    };
    for (size_t c = count_; c-- > 0;) {
      for (size_t b = 0; b < c; ++b) {
        for (size_t a = size == 2 ? b : 0; a < (size == 2 ? b + 1 : b); ++a) {
          if (covered.Has(a, b, c)) continue;
          if (const auto built = Build(a, b, c)) add(*built, SetOf({a, b, c}));
        }
      }
    }
    for (int quiet = 0; quiet < kQuietCases; ++quiet) {
      // Some combinations lie only a few edits from a case that is already unusual.
      const Case& parent = chosen[random_.Index(chosen.size())].spelled;
      const Candidate next = quiet % 4 == 0 ? Draw() : Neighbour(parent, Generate(random_));
      while (covered.CountNew(next.traits) > 0) {
        add(next, {});
        quiet = 0;
      }
    }
    return chosen;
  }

  // These show what a backend supports, since nothing but the one trait is unusual about them.
  std::vector<NamedCase> Basics() {
    std::vector<NamedCase> cases;
    for (const DType type : AllValues<DType>()) {
      if (type == DType::kInt32) continue;
      Case ordinary =
          ParseCase(R"({"inputs": [[1, 3, 7, 6]], "out_channels": 4, "kernel": 3, "bias": true})");
      SetType(ordinary, type);
      Repair(ordinary);
      const TraitSet usual = TraitsOf(ordinary);
      const std::string type_name = fmt::format("dtype={}", Name(type));
      const size_t of_type =
          std::ranges::find(AllTraits(), type_name, &Trait::name) - AllTraits().begin();
      cases.push_back({fmt::format("basic/{}/ordinary", Name(type)), ordinary});
      for (size_t trait = 0; trait < count_; ++trait) {
        const Candidate* start = Witness(std::min(trait, of_type), std::max(trait, of_type));
        if (usual[trait] || start == nullptr) continue;
        const Score plainness = [&](const Candidate& c) {
          if (!Combinations::Tests(c.traits, SetOf({trait, of_type}))) return -HUGE_VAL;
          return -1.0 * (c.traits & ~usual).count() - 0.5 * (usual & ~c.traits).count() -
                 1e-3 * Complexity(c.spelled);
        };
        cases.push_back(
            {fmt::format("basic/{}/{}", Name(type), AllTraits()[trait].name),
             Improve(Improve(*start, plainness, &ordinary), plainness, &ordinary).spelled});
      }
    }
    return cases;
  }

 private:
  using Score = std::function<double(const Candidate&)>;

  // Keeps the cheapest case with each pair, to build other combinations from.
  void Remember(const Candidate& c) {
    const auto shared = std::make_shared<const std::pair<int64_t, Candidate>>(WorkOf(c.spelled), c);
    for (size_t b = 0; b < count_; ++b) {
      for (size_t a = 0; a <= b && c.traits[b]; ++a) {
        if (!c.traits[a]) continue;
        auto& kept = witnesses_[a * count_ + b];
        if ((!kept || shared->first < kept->first) && Combinations::Tests(c.traits, SetOf({a, b})))
          kept = shared;
      }
    }
  }

  const Candidate* Witness(size_t a, size_t b) const {
    const auto& kept = witnesses_[a * count_ + b];
    return kept ? &kept->second : nullptr;
  }

  Candidate Draw() {
    for (;;) {
      Candidate c = WithAllPasses(Generate(random_));
      if ((c.traits & excluded_).none()) return c;
    }
  }

  Candidate Neighbour(const Case& c, const Case& partner) {
    for (;;) {
      Candidate next = AnyNeighbour(c, partner);
      if ((next.traits & excluded_).none()) return next;
    }
  }

  Candidate AnyNeighbour(const Case& c, const Case& partner) {
    const double kind = random_.Unit();
    if (kind < 0.4) return WithAllPasses(CrossOver(c, partner, random_));
    if (kind < 0.7) return WithAllPasses(Mutate(c, random_));
    // The generator keeps the product of these three small, which some combinations cannot.
    const Edit resize = [this](Case& edited) {
      std::array sizes = {edited.groups, edited.in_channels() / edited.groups,
                          edited.out_channels / edited.groups};
      sizes[random_.Index(sizes.size())] = random_.Pick({1, 2, 5, 8, 16, 17});
      SetChannels(edited, sizes[0], sizes[1], sizes[2]);
    };
    for (;;) {
      std::optional<Case> edited =
          Apply(random_.Chance(0.3) ? resize : random_.PickFrom(AllEdits()), c);
      if (edited && WorkOf(*edited) <= kLargestGeneratedWork)
        return WithAllPasses(*std::move(edited));
    }
  }

  // Walks among cases that have all of `wanted` but one, until one has all.
  std::optional<Candidate> Build(const TraitSet& wanted, std::vector<Candidate> parts, int tries) {
    for (const Candidate& part : parts) {
      if (Combinations::Tests(part.traits, wanted)) return part;
    }
    for (int i = 0; i < tries; ++i) {
      Candidate& part = parts[i % parts.size()];
      Candidate next = Neighbour(part.spelled, parts[(i + 1) % parts.size()].spelled);
      if (Combinations::Tests(next.traits, wanted)) return next;
      if (Combinations::Tests(next.traits, wanted & part.traits)) part = std::move(next);
    }
    return std::nullopt;
  }

  Candidate Improve(Candidate best, const Score& score, const Case* partner = nullptr) {
    double best_score = score(best);
    for (int i = 0; i < kImprovements; ++i) {
      Candidate next = Neighbour(best.spelled, partner != nullptr ? *partner : Generate(random_));
      const double next_score = score(next);
      if (next_score < best_score) continue;
      best = std::move(next);
      best_score = next_score;
    }
    return best;
  }

  std::optional<Candidate> Build(size_t a, size_t b, size_t c) {
    const std::vector<const Candidate*> known =
        a == b
            ? std::vector{Witness(b, c) != nullptr ? Witness(b, c) : Witness(b, b), Witness(c, c)}
            : std::vector{Witness(a, b), Witness(b, c), Witness(a, c)};
    std::vector<Candidate> parts;
    for (const Candidate* part : known) {
      if (part == nullptr) return std::nullopt;
      parts.push_back(*part);
    }
    return Build(SetOf({a, b, c}), std::move(parts), kTriesToBuild * (a == b ? 4 : 1));
  }

  TraitSet excluded_;
  size_t count_ = AllTraits().size();
  Random random_{0};
  // By pair, with the case's work.
  std::vector<std::shared_ptr<const std::pair<int64_t, Candidate>>> witnesses_{count_ * count_};
};

}  // namespace

std::vector<NamedCase> DeriveCases() {
  // A case tests nothing on a backend that declines it. So the combinations of what nearly every
  // library has come first, in cases that have nothing else.
  Deriver common(TraitsNamed(std::vector<std::string>{
      "rank=3", "dtype=bf16", "dtype=qint16", "dtype=qint8_dynamic", "mixed_weights",
      "mixed_output", "weight_zero_point", "bias_scale", "layout=channels_first",
      "layout=channels_last", "weight_layout=channels_first", "weight_layout=channels_last",
      "runtime_weights", "before=pad", "then_chain", "then=batch_norm", "then=second_consumer",
      "then=conv"}));
  Deriver any({});
  std::vector<NamedCase> cases = any.Basics();
  for (const auto& [group, size] : {std::pair{"pair", 2}, std::pair{"triple", 3}}) {
    Combinations covered(size, ~TraitSet());
    int number = 0;
    for (Deriver* deriver : {&common, &any}) {
      for (const Candidate& c : deriver->Cover(covered, size)) {
        cases.push_back(
            {fmt::format("{}/{:04}-{}", group, ++number, Sketch(c.spelled)), c.spelled});
      }
    }
  }
  return cases;
}

}  // namespace convfuzz
