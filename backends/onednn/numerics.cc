#include "backends/onednn/numerics.h"

#include <algorithm>

namespace convfuzz::onednn {
namespace {

// Of F(4 x 4, 3 x 3), oneDNN's largest tile, on the usual points. Its own points give less, in the
// weights' gradient too.
constexpr double kWinogradGrowth = 48 * 48;
constexpr int64_t kWinogradTile = 4;

Numerics Declare(bool narrow_int8) {
  Numerics numerics{.narrow_int8 = narrow_int8,
                    .source =
                        "oneDNN's jit_uni_eltwise_injector.cpp clamps by VMAXPS, which gives "
                        "the bound for a NaN, and its \"Input validation notes\" disclaim NaN",
                    .clamp_drops_nan = true};
  if (narrow_int8) {
    numerics.source +=
        "; doc/advanced/int8_computations.md: without VNNI, VPMADDUBSW saturates pairs of "
        "products, and weights are halved for signed inputs";
  }
  return numerics;
}

// The weights' gradient adds up all the tiles of an image.
int64_t TilesInOneSum(const Problem& problem) {
  if (!problem.spelled.Wants(Gradient::kWeight)) return 1;
  int64_t most = 1;
  for (const Graph& graph : problem.graphs) {
    Dims tiles = graph.conv.Each(graph.conv.transposed ? &Axis::input : &Axis::output);
    for (int64_t& size : tiles) size = (size + kWinogradTile - 1) / kWinogradTile;
    most = std::max(most, Elements(tiles));
  }
  return most;
}

}  // namespace

Numerics NumericsOf(const Settings& settings) { return Declare(HasNarrowInt8(settings, {})); }

Answer<std::optional<Numerics>> NumericsOf(const Problem& problem, const Settings& settings,
                                           const std::vector<std::string>& implementations) {
  const DType input = problem.spelled.dtype;
  if (std::ranges::any_of(implementations, [](auto& name) { return name.contains("wino"); })) {
    if (IsQuantized(input)) {
      return Refuse(Status::kInexpressible,
                    "int8 Winograd rounds its tiles, so it has no exact answer");
    }
    Numerics numerics = Declare(false);
    numerics.winograd_growth = kWinogradGrowth * static_cast<double>(TilesInOneSum(problem));
    numerics.spreads_special = true;
    numerics.source += "; doc/primitives/convolution.md, \"Winograd Convolution\"";
    return numerics;
  }
  if (!IsQuantized(input)) return std::nullopt;
  Numerics numerics = Declare(HasNarrowInt8(settings, implementations));
  if (numerics.narrow_int8 && input == DType::kQuint8) numerics.halves_weights = false;
  return numerics == NumericsOf(settings) ? std::nullopt : std::optional(std::move(numerics));
}

}  // namespace convfuzz::onednn
