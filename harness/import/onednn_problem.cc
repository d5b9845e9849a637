#include "harness/import/onednn_problem.h"

#include <fmt/format.h>

#include "harness/import/onednn_attributes.h"
#include "harness/import/onednn_layout.h"
#include "harness/import/onednn_post_ops.h"

namespace convfuzz {
namespace {

std::optional<DType> OnednnType(std::string_view name) {
  static const std::map<std::string_view, DType> kTypes = {
      {"f32", DType::kF32},  {"f16", DType::kF16},   {"bf16", DType::kBf16},
      {"s8", DType::kQint8}, {"u8", DType::kQuint8}, {"s32", DType::kInt32}};
  return kTypes.contains(name) ? std::optional(kTypes.at(name)) : std::nullopt;
}

void SetTypes(const OnednnProblem& problem, Case& c) {
  const auto type_of = [](const OnednnTensor& tensor) {
    if (const std::optional<DType> type = OnednnType(tensor.type)) return *type;
    throw Skip{fmt::format("a case cannot have the type {}", Excerpt(tensor.type))};
  };
  c.dtype = type_of(problem.source);
  if (type_of(problem.weights) != c.WeightType()) c.weight_dtype = type_of(problem.weights);
  if (type_of(problem.destination) != c.OutputType()) c.output_dtype = type_of(problem.destination);
  c.bias = !problem.bias_type.empty();
  // Without an attribute oneDNN has no zero point, even for u8, whose default in a case is 128.
  if (IsCoded(c.dtype)) c.quantization.input_zero_point = 0;
  if (IsCoded(c.OutputType()) && c.OutputType() != DType::kInt32)
    c.quantization.output_zero_point = 0;
  if (!IsCoded(c.WeightType())) return;
  c.quantization.weight_zero_point = 0;
  c.quantization.per_channel = false;
}

}  // namespace

LayerCase CaseOf(const OnednnProblem& problem, LayerCase shapes, const ImportOptions& options,
                 Imported& imported) {
  if (!shapes) return shapes;
  try {
    SetTypes(problem, *shapes);
  } catch (const Skip& skip) {
    return std::unexpected(skip.reason);
  }
  // Masks and strides are read against the file's own batch.
  Case c = *shapes;
  LayerCase bare = Finished(*std::move(shapes), options);
  if (!bare) return bare;
  if (c.bias && OnednnType(problem.bias_type) != c.BiasType()) {
    imported.Note(
        fmt::format("a bias of {} became {}, since a case's input type decides its bias's",
                    Excerpt(problem.bias_type), Name(c.BiasType())));
  }
  if (options.bare) return bare;
  try {
    if (!problem.is_forward) throw Skip{"it is a backward pass, which a case cannot be"};
    ReadOnednnLayout(problem, c, imported);
    ReadOnednnAttributes(problem, c, imported);
    ReadOnednnPostOps(problem, c);
    LayerCase whole = Finished(std::move(c), options);
    if (!whole) throw Skip{whole.error()};
    return whole;
  } catch (const Skip& skip) {
    return std::unexpected(skip.reason + "; --bare imports the forward convolution alone");
  }
}

}  // namespace convfuzz
