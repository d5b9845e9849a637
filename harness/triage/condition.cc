#include "harness/triage/condition.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <regex>

#include "harness/case/graph.h"
#include "harness/case/validate.h"
#include "harness/generate/generator.h"
#include "harness/generate/repair.h"
#include "harness/system/error.h"

namespace convfuzz {
namespace {

constexpr double kSurpriseOfABound = 2;

TraitSet WithoutImplied(const TraitSet& traits) {
  TraitSet kept = traits;
  for (size_t i = 0; i < AllTraits().size(); ++i) {
    if (traits[i]) kept &= ~AllTraits()[i].implied;
  }
  return kept;
}

void ResizeInputs(Case& c, Quantity quantity, const std::function<int64_t(int64_t)>& change) {
  const std::vector<Graph> graphs = Resolve(c);
  for (size_t i = 0; i < graphs.size(); ++i) {
    for (size_t dim = 0; dim < c.rank(); ++dim) {
      const Axis& axis = graphs[i].conv.axes[dim];
      const int64_t own = quantity == Quantity::kOutputSize ? axis.output : axis.input;
      int64_t growth = change(own) - own;
      if (quantity == Quantity::kOutputSize) {
        growth = c.transposed() ? (growth - (growth < 0 ? axis.stride - 1 : 0)) / axis.stride
                                : growth * axis.stride;
      }
      c.inputs[i][2 + dim] = std::max<int64_t>(1, c.inputs[i][2 + dim] + growth);
    }
  }
}

Bound ParseBound(const std::string& term) {
  static const std::regex form(R"((\w+)(?:>=(\d{1,9})|%([1-9]\d{0,8})(?:==(\d{1,9})|!=0)))");
  std::smatch parts;
  const auto quantity =
      std::regex_match(term, parts, form) ? FromName<Quantity>(parts.str(1)) : std::nullopt;
  if (!quantity) {
    throw InputError(
        fmt::format("\"{}\" is not a bound; write NAME>=N, NAME%N==R or NAME%N!=0, with one of {}",
                    term, fmt::join(NamesOf(Quantity{}), ", ")));
  }
  if (parts[2].matched) return {*quantity, Bound::Form::kAtLeast, std::stoll(parts[2])};
  if (!parts[4].matched) return {*quantity, Bound::Form::kNoMultiple, std::stoll(parts[3])};
  return {*quantity, Bound::Form::kRemainder, std::stoll(parts[3]), std::stoll(parts[4])};
}

bool Implies(const Bound& narrower, const Bound& wider) {
  return narrower == wider ||
         (narrower.quantity == wider.quantity && narrower.form == wider.form &&
          wider.form == Bound::Form::kAtLeast && narrower.number >= wider.number);
}

}  // namespace

Dims ValuesOf(Quantity quantity, const Case& c) {
  using enum Quantity;
  if (quantity == kGroups) return {c.groups};
  if (quantity == kInChannels) return {c.in_channels()};
  if (quantity == kOutChannels) return {c.out_channels};
  if (quantity == kGroupIn) return {c.in_channels() / c.groups};
  if (quantity == kGroupOut) return {c.out_channels / c.groups};
  if (quantity == kKernelSize) return c.kernel.values;
  if (quantity == kStride) return c.stride.values;
  if (quantity == kDilation) return c.dilation.values;
  if (quantity == kSumLength) return {Resolve(c, 0).conv.Taps()};
  Dims values;
  for (const Graph& graph : Resolve(c)) {
    if (quantity == kOutputPixels) {
      values.push_back(graph.conv.Volume(&Axis::output));
      continue;
    }
    const Dims own = quantity == kBatch
                         ? Dims{graph.conv.batch}
                         : graph.conv.Each(quantity == kInputSize ? &Axis::input : &Axis::output);
    values.insert(values.end(), own.begin(), own.end());
  }
  return values;
}

std::optional<Case> Resized(const Case& c, Quantity quantity,
                            const std::function<int64_t(int64_t)>& change) {
  using enum Quantity;
  const auto positive = [&](int64_t value) { return std::max<int64_t>(1, change(value)); };
  if (quantity == kSumLength || quantity == kOutputPixels) {
    const int64_t product = positive(std::ranges::max(ValuesOf(quantity, c)));
    const bool is_sum = quantity == kSumLength;
    std::optional<Case> flat =
        Resized(c, is_sum ? kKernelSize : kOutputSize, [](int64_t) { return 1; });
    if (!flat) return std::nullopt;
    size_t axis = 0;
    const auto last_only = [&](int64_t own) {
      return axis++ % c.rank() + 1 == c.rank() ? product : own;
    };
    return is_sum ? Resized(*flat, kGroupIn, [&](int64_t) { return product; })
                  : Resized(*flat, kOutputSize, last_only);
  }
  const auto channels = [&](int64_t all, Quantity whole, Quantity part) {
    if (quantity == whole) return std::max<int64_t>(1, change(all) / c.groups);
    return quantity == part ? positive(all / c.groups) : all / c.groups;
  };
  Case resized = c;
  resized.tensors = {};
  SetChannels(resized, quantity == kGroups ? positive(c.groups) : c.groups,
              channels(c.in_channels(), kInChannels, kGroupIn),
              channels(c.out_channels, kOutChannels, kGroupOut));
  for (const auto& [own, argument] :
       {std::pair{kKernelSize, &resized.kernel}, std::pair{kStride, &resized.stride},
        std::pair{kDilation, &resized.dilation}}) {
    if (quantity == own)
      std::ranges::transform(argument->values, argument->values.begin(), positive);
  }
  for (Dims& shape : resized.inputs) shape[0] = quantity == kBatch ? positive(shape[0]) : shape[0];
  if (quantity == kInputSize || quantity == kOutputSize) ResizeInputs(resized, quantity, positive);
  Repair(resized);
  if (IsPossible(Resolve(c))) MakePossible(resized);
  return IsWellFormed(resized) ? std::optional(std::move(resized)) : std::nullopt;
}

bool Bound::Admits(int64_t value) const {
  if (form == Form::kAtLeast) return value >= number;
  return form == Form::kRemainder ? value % number == remainder : value % number != 0;
}

bool Bound::Holds(const Case& c) const {
  return std::ranges::any_of(ValuesOf(quantity, c),
                             [this](int64_t value) { return Admits(value); });
}

std::string Bound::Text() const {
  if (form == Form::kAtLeast) return fmt::format("{}>={}", Name(quantity), number);
  return fmt::format("{}%{}{}", Name(quantity), number,
                     form == Form::kRemainder ? fmt::format("=={}", remainder) : "!=0");
}

Condition Condition::Parse(std::span<const std::string> terms) {
  Condition condition;
  std::vector<std::string> traits;
  for (std::string term : terms) {
    std::erase(term, ' ');
    if (term.find_first_of("<>%") == std::string::npos) {
      traits.push_back(std::move(term));
    } else {
      condition.bounds.push_back(ParseBound(term));
    }
  }
  condition.traits = TraitPattern::Parse(traits);
  return condition;
}

std::vector<std::string> Condition::Terms() const {
  std::vector<std::string> terms = TraitNames(traits.present);
  for (const std::string& name : TraitNames(traits.absent)) terms.push_back("!" + name);
  for (const Bound& bound : bounds) terms.push_back(bound.Text());
  return terms;
}

bool Condition::Holds(const Case& c, const TraitSet& own) const {
  return traits.Matches(own) &&
         std::ranges::all_of(bounds, [&](const Bound& bound) { return bound.Holds(c); });
}

bool Condition::Contains(const Condition& narrower) const {
  return Includes(WithImplied(narrower.traits.present), traits.present) &&
         Includes(narrower.traits.absent, traits.absent) &&
         std::ranges::all_of(bounds, [&](const Bound& bound) {
           return std::ranges::any_of(narrower.bounds,
                                      [&](auto& own) { return Implies(own, bound); });
         });
}

double Condition::Surprise() const {
  double bits = kSurpriseOfABound * static_cast<double>(bounds.size());
  for (size_t i = 0; i < AllTraits().size(); ++i) bits += traits.present[i] ? Rarity(i) : 0;
  return bits;
}

void Condition::Admit(const Case& c, const TraitSet& own) {
  if (!Includes(own, traits.present))
    traits.present = WithoutImplied(WithImplied(traits.present) & own);
  std::erase_if(bounds, [&](Bound& bound) {
    if (bound.Holds(c)) return false;
    if (bound.form != Bound::Form::kAtLeast) return true;
    bound.number = std::ranges::max(ValuesOf(bound.quantity, c));
    return bound.number < kLeastThreshold;
  });
}

void Condition::Admit(const Condition& other) {
  traits.present = WithoutImplied(WithImplied(traits.present) & WithImplied(other.traits.present));
  traits.absent &= other.traits.absent;
  std::erase_if(bounds, [&](Bound& bound) {
    const auto alike = std::ranges::find_if(
        other.bounds, [&](const Bound& b) { return Implies(b, bound) || Implies(bound, b); });
    if (alike != other.bounds.end()) bound.number = std::min(bound.number, alike->number);
    return alike == other.bounds.end();
  });
}

TraitSet WithImplied(const TraitSet& traits) {
  TraitSet closure = traits;
  for (size_t i = 0; i < AllTraits().size(); ++i) {
    if (traits[i]) closure |= AllTraits()[i].implied;
  }
  return closure;
}

}  // namespace convfuzz
