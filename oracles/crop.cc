#include "oracles/crop.h"

#include <algorithm>

namespace convfuzz {
namespace {

// Keeps the scales of the channels in `box`.
void CropScales(Tensor& tensor, const Box& box) {
  std::vector<float>& scales = tensor.quantization.scales;
  if (scales.size() > 1)
    scales = {scales.begin() + box.first[1], scales.begin() + box.first[1] + box.shape[1]};
}

Tensor CropWeight(const Tensor& weight, const Geometry& conv, const Box& in, const Box& out) {
  Box box{Dims(weight.shape.size()), weight.shape};
  const Box& rows = conv.transposed ? in : out;
  box.first[0] = rows.first[1];
  box.shape[0] = rows.shape[1];
  if (conv.transposed) {
    box.first[1] = out.first[1] % conv.group_out();
    box.shape[1] = std::min(out.shape[1], conv.group_out());
  }
  Tensor block = weight.Block(box);
  CropScales(block, out);
  return block;
}

// `tensor` has the output's shape, or an element per channel.
Tensor CropOperand(const Tensor& tensor, const Box& box) {
  Tensor block = tensor.Block(tensor.shape.size() == 1 ? Box{{box.first[1]}, {box.shape[1]}} : box);
  CropScales(block, box);
  return block;
}

}  // namespace

Box InputBox(const Geometry& conv, const Box& box) {
  const int64_t groups = std::max<int64_t>(1, box.shape[1] / conv.group_out());
  Box in{{box.first[0], box.first[1] / conv.group_out() * conv.group_in()},
         {box.shape[0], groups * conv.group_in()}};
  for (size_t i = 0; i < conv.axes.size(); ++i) {
    const Axis& axis = conv.axes[i];
    const int64_t first = box.first[2 + i];
    const int64_t last = first + box.shape[2 + i] - 1;
    const int64_t low = conv.transposed ? (first + axis.pad_begin - axis.span() + 1) / axis.stride
                                        : first * axis.stride - axis.pad_begin;
    const int64_t high = conv.transposed ? (last + axis.pad_begin) / axis.stride
                                         : last * axis.stride - axis.pad_begin + axis.span() - 1;
    // A block that lies all in the padding still gets an element, which it does not read.
    in.first.push_back(std::clamp<int64_t>(low, 0, axis.input - 1));
    in.shape.push_back(std::clamp(high, in.first.back(), axis.input - 1) - in.first.back() + 1);
  }
  return in;
}

Problem Crop(const Problem& problem, size_t input, const Box& box) {
  const Geometry& whole = problem.graphs[input].conv;
  const Box in = InputBox(whole, box);
  Geometry conv{
      whole.transposed, box.shape[0], in.shape[1], box.shape[1], in.shape[1] / whole.group_in(),
      whole.axes};
  for (size_t i = 0; i < conv.axes.size(); ++i) {
    Axis& axis = conv.axes[i];
    axis.input = in.shape[2 + i];
    axis.output = box.shape[2 + i];
    axis.pad_begin += whole.transposed ? box.first[2 + i] - in.first[2 + i] * axis.stride
                                       : in.first[2 + i] - box.first[2 + i] * axis.stride;
  }
  Problem part{.spelled = problem.spelled,
               .graphs = {{in.shape, conv}},
               .inputs = {problem.inputs[input].Block(in)},
               .weight = CropWeight(problem.weight, whole, in, box),
               .output_quantization = problem.output_quantization};
  part.spelled.inputs = {in.shape};
  part.spelled.out_channels = conv.out_channels;
  part.spelled.groups = conv.groups;
  if (problem.bias) part.bias = CropOperand(*problem.bias, box);
  for (size_t step = 0; step < problem.operands.size(); ++step) {
    std::span<const Tensor> operands = problem.operands[step];
    if (problem.spelled.then[step].kind().has_operand_per_input)
      operands = operands.subspan(input, 1);
    part.operands.emplace_back();
    for (const Tensor& operand : operands)
      part.operands.back().push_back(CropOperand(operand, box));
  }
  return part;
}

}  // namespace convfuzz
