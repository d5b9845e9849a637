#include "harness/generate/aspects.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "harness/case/graph.h"
#include "harness/case/validate.h"
#include "harness/generate/invalid_arguments.h"
#include "harness/generate/repair.h"

namespace convfuzz {
namespace {

// Spells values in any of the three ways that fit them. Often they are first made all alike.
template <typename Draw>
PerAxis DrawPerAxis(size_t rank, Random& random, Draw draw) {
  if (rank > 1 && random.Chance(0.4)) {
    Dims values(rank);
    for (int64_t& value : values) value = draw();
    return PerAxis::List(std::move(values));
  }
  const int64_t value = draw();
  const double spelling = random.Unit();
  if (spelling < 0.55) return PerAxis::Scalar(value);
  return PerAxis::List(Dims(spelling < 0.7 ? 1 : rank, value));
}

// A count at, or one away from, a multiple of some vector width.
int64_t AroundVectorWidth(Random& random) {
  const int64_t multiple = random.Pick({4, 4, 8, 8, 8, 16, 16, 16, 16, 24, 32, 32, 48, 64, 128});
  return multiple + random.Pick({-1, 0, 0, 0, 1, 3});
}

int64_t DrawChannelCount(Random& random) {
  return random.Chance(0.62) ? random.Pick({1, 1, 2, 2, 3, 4, 5, 6}) : AroundVectorWidth(random);
}

void DrawOperator(Case& c, Random& random) {
  c.op = random.Chance(0.35) ? Op::kConvTranspose : Op::kConv;
}

void SetRank(Case& c, size_t rank) {
  for (Dims& shape : c.inputs) shape.resize(2 + rank, std::min<int64_t>(shape.back(), 3));
  Repair(c);
}

void DrawRank(Case& c, Random& random) { SetRank(c, random.Pick({1, 1, 2, 2, 2, 2, 2, 3})); }

void DrawChannels(Case& c, Random& random) {
  const double kind = random.Unit();
  const int64_t group_in = DrawChannelCount(random);
  const int64_t group_out = DrawChannelCount(random);
  if (kind < 0.55) return SetChannels(c, 1, group_in, group_out);
  if (kind < 0.78) return SetChannels(c, random.Pick({2, 2, 2, 3, 4, 5}), group_in, group_out);
  const int64_t groups = std::max<int64_t>(2, DrawChannelCount(random));
  if (kind < 0.96) return SetChannels(c, groups, 1, random.Pick({1, 1, 1, 2, 3, 4}));
  SetChannels(c, groups, std::min<int64_t>(group_in, 4), std::min<int64_t>(group_out, 4));
}

void DrawKernel(Case& c, Random& random) {
  c.kernel = DrawPerAxis(c.rank(), random, [&]() -> int64_t {
    return random.Chance(0.93) ? random.Pick({1, 1, 1, 2, 2, 3, 3, 3, 4, 5})
                               : random.Pick({6, 7, 7, 8, 9, 11, 14, 16, 17, 32});
  });
}

void DrawStride(Case& c, Random& random) {
  const bool strided = random.Chance(0.5);
  c.stride = DrawPerAxis(c.rank(), random, [&]() -> int64_t {
    if (!strided) return 1;
    return random.Chance(0.9) ? random.Pick({1, 2, 2, 2, 2, 3, 3, 4}) : random.Between(5, 16);
  });
}

void DrawDilation(Case& c, Random& random) {
  const bool dilated = random.Chance(0.25);
  c.dilation = DrawPerAxis(c.rank(), random, [&]() -> int64_t {
    return dilated ? random.Pick({1, 2, 2, 2, 3, 3, 4, 7}) : 1;
  });
}

void DrawPadding(Case& c, Random& random) {
  const int64_t span = c.dilation[0] * (c.kernel[0] - 1) + 1;
  const double style = random.Unit();
  const auto amount = [&]() -> int64_t {
    if (style < 0.25) return 0;
    if (style < 0.45) return span / 2;
    if (style > 0.95) return random.Between(-3, 2);
    return style < 0.8 ? random.Between(0, std::min<int64_t>(span, 3))
                       : random.Between(0, span + 3);
  };
  const double spelling = random.Unit();
  if (spelling < 0.42) {
    c.padding = Padding::Symmetric(DrawPerAxis(c.rank(), random, amount));
  } else if (spelling < 0.65) {
    c.padding = Padding::Pairs(std::vector<PadPair>(c.rank()));
    for (PadPair& pair : c.padding.pairs) pair = {amount(), amount()};
  } else {
    c.padding = {
        random.Pick({PaddingKind::kValid, PaddingKind::kSame, PaddingKind::kSame,
                     PaddingKind::kSameUpper, PaddingKind::kSameUpper, PaddingKind::kSameLower})};
  }
}

Dims DrawShape(const Case& c, Random& random) {
  Dims shape = c.inputs[0];
  shape[0] = random.Chance(0.72)  ? 1
             : random.Chance(0.8) ? random.Between(2, 4)
                                  : random.Pick({0, 0, 8, 16, 17});
  const int64_t small = c.rank() == 1 ? 12 : c.rank() == 2 ? 6 : 3;
  for (size_t axis = 0; axis < c.rank(); ++axis) {
    const int64_t span = c.dilation[axis] * (c.kernel[axis] - 1) + 1;
    const double kind = random.Unit();
    int64_t& size = shape[2 + axis];
    size = random.Between(1, small);
    if (kind < 0.12) size = 1;
    if (kind > 0.5 && !c.transposed()) size += span - 1 + random.Between(0, c.stride[axis] - 1);
    // Long rows reach the unrolled and blocked loops of a kernel.
    if (kind > (axis + 1 == c.rank() ? 0.88 : 0.96)) size = AroundVectorWidth(random);
  }
  return shape;
}

void DrawInputs(Case& c, Random& random) {
  c.inputs = {DrawShape(c, random)};
  for (int64_t more = random.Chance(0.25) ? random.Pick({1, 1, 1, 2, 3}) : 0; more > 0; --more) {
    const double kind = random.Unit();
    Dims shape = kind < 0.2 ? random.PickFrom(c.inputs) : DrawShape(c, random);
    if (kind > 0.6) shape[0] = c.inputs[0][0];
    if (kind > 0.2 && kind < 0.3)
      std::copy(c.inputs[0].begin() + 2, c.inputs[0].end(), shape.begin() + 2);
    c.inputs.push_back(std::move(shape));
  }
}

void DrawOutputPadding(Case& c, Random& random) {
  c.output_padding = {PerAxis::Scalar(0)};
  if (!c.transposed() || random.Chance(0.5)) return;
  c.output_padding.resize(random.Chance(0.5) ? c.inputs.size() : 1);
  for (PerAxis& amount : c.output_padding) {
    amount = DrawPerAxis(c.rank(), random, [&] { return random.Pick<int64_t>({0, 1, 1, 2, 3}); });
  }
}

void DrawTypes(Case& c, Random& random) {
  using enum DType;
  SetType(c, random.Pick({kF32,    kF32,    kF32,    kF32,    kF32,    kF32,         kF16,
                          kF16,    kBf16,   kBf16,   kQint8,  kQint8,  kQint8,       kQint8,
                          kQuint8, kQuint8, kQuint8, kQuint8, kQint16, kQint8Dynamic}));
  if (c.dtype == kQuint8 && random.Chance(0.35)) c.weight_dtype = kQuint8;
  if (IsCoded(c.dtype)) {
    if (random.Chance(0.4)) {
      c.output_dtype =
          random.Pick({kF32, kF32, kF32, kInt32, kInt32, kQint8, kQuint8, kQint16, kBf16, kF16});
    }
  } else if (random.Chance(0.1)) {
    c.output_dtype = random.Pick({kF32, kF32, kF16, kBf16});
  } else if (c.dtype != kQint8Dynamic && random.Chance(0.08)) {
    c.weight_dtype = random.Pick({kF32, kF16, kBf16, kQint8});
  }
}

void DrawQuantization(Case& c, Random& random) {
  QuantizationSpec& q = c.quantization = {};
  if (!IsCoded(c.WeightType())) return;
  const auto between = [&](int reach) {
    return static_cast<int32_t>(random.Between(-reach, reach));
  };
  const auto zero_point = [&](DType type) -> int32_t {
    const double kind = random.Unit();
    if (kind < 0.4 || Facts(type).bytes > 1) return kind > 0.9 ? between(100) : 0;
    if (kind < 0.5)
      return static_cast<int32_t>(random.Chance(0.7) ? Facts(type).min : Facts(type).max);
    return MiddleCode(type) + (kind < 0.6 ? 0 : between(60));
  };
  q.per_channel = random.Chance(0.45);
  if (IsCoded(c.dtype)) q.input_zero_point = zero_point(c.dtype);
  if (IsCoded(c.OutputType())) q.output_zero_point = zero_point(c.OutputType());
  if (random.Chance(c.WeightType() == DType::kQuint8 ? 0.6 : 0.04)) {
    q.weight_zero_point = MiddleCode(c.WeightType()) + between(40);
  }
  if (random.Chance(0.1)) q.bias_scale = random.Pick({0x1p-18F, 0x1p-20F});
}

void DrawBias(Case& c, Random& random) { c.bias = random.Chance(0.55); }

void DrawLayout(Case& c, Random& random) {
  const auto order = [&] { return random.Pick({Order::kChannelsFirst, Order::kChannelsLast}); };
  const auto gap = [&] { return random.Pick<int64_t>({0, 0, 0, 1, 3, 8}); };
  c.layout.reset();
  c.weight_layout.reset();
  if (random.Chance(0.4)) c.layout = Layout{order()};
  if (c.layout && random.Chance(0.3)) c.layout = Layout{c.layout->order, gap(), gap(), gap()};
  if (random.Chance(c.layout ? 0.4 : 0.08)) c.weight_layout = order();
  c.runtime_weights = random.Chance(0.08);
}

void DrawBefore(Case& c, Random& random) {
  c.before.clear();
  if (!random.Chance(0.1)) return;
  node::Pad pad{random.Chance(0.35) ? PadMode::kZeros : random.PickFrom(AllValues<PadMode>())};
  const bool symmetric = random.Chance(0.5);
  for (size_t axis = 0; axis < c.rank(); ++axis) {
    const int64_t begin = random.Between(0, 2);
    pad.padding.push_back({begin, symmetric ? begin : random.Between(0, 3)});
  }
  c.before.push_back(std::move(pad));
}

Step DrawStep(Random& random) {
  Step step = random.Chance(0.25) ? Step{node::Relu{}} : random.PickFrom(Step::All());
  step.Visit([&](auto& node) { node.Draw(random); });
  return step;
}

void DrawThen(Case& c, Random& random) {
  c.then.resize(random.Chance(0.62) ? 0 : random.Pick({1, 1, 1, 1, 2, 2, 3}));
  for (Step& step : c.then) step = DrawStep(random);
}

void DrawData(Case& c, Random& random) {
  c.seed = random.Between(1, 999'999);
  c.data = {random.Chance(0.2) ? DataMode::kReal : DataMode::kExact};
  c.data.full_range = random.Chance(0.6);
  c.data.reach_bounds = c.seed % 3 != 0;
  c.data.one_sign = random.Chance(c.data.mode == DataMode::kReal ? 0.25 : 0.02);
  // A search gains more from another case than from another pass of this one.
  if (c.data.mode == DataMode::kExact) c.data.sparse_pass = random.Between(0, 999);
  c.guard = random.Chance(0.15) ? GuardSide::kBefore : GuardSide::kAfter;
}

// Each value with probability one half, and at least one.
template <typename Enum>
std::vector<Enum> DrawSubset(Random& random) {
  std::vector<Enum> subset;
  const int64_t bits = random.Between(1, (1 << AllValues<Enum>().size()) - 1);
  for (const Enum value : AllValues<Enum>()) {
    if ((bits >> static_cast<int>(value) & 1) != 0) subset.push_back(value);
  }
  return subset;
}

void DrawSpecials(Case& c, Random& random) {
  c.data.special.clear();
  if (random.Chance(0.1))
    c.data.special = random.Chance(0.7) ? std::vector{random.PickFrom(AllValues<Special>())}
                                        : DrawSubset<Special>(random);
}

void DrawGradients(Case& c, Random& random) {
  c.gradients.clear();
  if (random.Chance(0.35)) c.gradients = DrawSubset<Gradient>(random);
  c.bias |= c.Wants(Gradient::kBias) && CanDifferentiate(c);
}

std::optional<View> DrawView(const Case& c, Random& random, double chance) {
  if (!random.Chance(chance)) return std::nullopt;
  View view{.step = random.Pick({1, 1, 2, 3})};
  if (view.step == 1 || random.Chance(0.3)) {
    view.order.resize(c.rank() + 2);
    std::iota(view.order.begin(), view.order.end(), 0);
    for (size_t i = 1; i < view.order.size(); ++i)
      std::swap(view.order[i], view.order[random.Index(i + 1)]);
  }
  return view;
}

void DrawViews(Case& c, Random& random) {
  c.input_view = DrawView(c, random, 0.04);
  c.weight_view = DrawView(c, random, 0.04);
  c.output_gradient_view = random.Chance(0.12) ? View{.step = 0} : DrawView(c, random, 0.2);
}

void DrawInvalid(Case& c, Random& random) {
  c.invalid = {};
  if (!random.Chance(0.025)) return;
  Repair(c);
  c.invalid = DrawInvalidArgument(c, random);
}

template <auto... kMembers>
void Copy(Case& c, const Case& from) {
  ((c.*kMembers = from.*kMembers), ...);
}

void CopyChannels(Case& c, const Case& from) {
  SetChannels(c, from.groups, from.in_channels() / from.groups, from.out_channels / from.groups);
}

void CopyInputs(Case& c, const Case& from) {
  const Dims own = c.inputs[0];
  c.inputs = from.inputs;
  for (Dims& shape : c.inputs) {
    shape.resize(own.size(), shape.back());
    shape[1] = own[1];
  }
}

constexpr std::array kAspects = std::to_array<Aspect>({
    {DrawOperator, Copy<&Case::op>},
    {DrawRank, [](Case& c, const Case& from) { SetRank(c, from.rank()); }},
    {DrawChannels, CopyChannels},
    {DrawKernel, Copy<&Case::kernel>},
    {DrawStride, Copy<&Case::stride>},
    {DrawDilation, Copy<&Case::dilation>},
    {DrawPadding, Copy<&Case::padding>},
    {DrawInputs, CopyInputs},
    {DrawOutputPadding, Copy<&Case::output_padding>},
    {DrawTypes, Copy<&Case::dtype, &Case::weight_dtype, &Case::output_dtype, &Case::quantization>},
    {DrawQuantization, Copy<&Case::quantization>},
    {DrawBias, Copy<&Case::bias>},
    {DrawLayout, Copy<&Case::layout, &Case::weight_layout, &Case::runtime_weights>},
    {DrawBefore, Copy<&Case::before>},
    {DrawThen, Copy<&Case::then>},
    {DrawData, Copy<&Case::seed, &Case::data, &Case::guard>},
    {DrawSpecials, [](Case& c, const Case& from) { c.data.special = from.data.special; }},
    {DrawGradients, Copy<&Case::gradients>},
    {DrawViews, Copy<&Case::input_view, &Case::weight_view, &Case::output_gradient_view>},
    // An invalid argument ends a case early, so crossing never spreads it.
    {DrawInvalid, [](Case& c, const Case&) { c.invalid = {}; }},
});

}  // namespace

std::span<const Aspect> Aspects() { return kAspects; }

}  // namespace convfuzz
