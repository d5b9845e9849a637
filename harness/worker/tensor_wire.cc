#include "harness/worker/tensor_wire.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "harness/case/error.h"
#include "harness/case/geometry.h"

namespace convfuzz {

const Json& ParseHeader(const FrameView& frame) {
  constexpr size_t kLongestKept = 1024;
  thread_local std::array<std::pair<std::string, Json>, 256> recent;
  thread_local Json latest;
  if (frame.header.empty() || frame.header.size() > kLongestKept)
    return latest = ParseJson(frame.header);
  auto& [text, json] = recent[std::hash<std::string_view>{}(frame.header) % recent.size()];
  if (text != frame.header) {
    json = ParseJson(frame.header);
    text = frame.header;
  }
  return json;
}

std::string Quoted(std::string_view text) {
  const bool plain = std::ranges::all_of(
      text, [](unsigned char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; });
  return plain ? '"' + std::string(text) + '"' : Dump(text);
}

void WriteQuantization(Frame& frame, const Quantization& quantization) {
  if (quantization.scales.empty()) return;
  frame.header += R"(,"scales":)";
  // As doubles, so that a reader with only doubles sees the very float.
  WriteList(frame, quantization.scales,
            [](Frame& out, double scale) { out.header += fmt::to_string(scale); });
  frame.header += R"(,"zero_point":)" + fmt::to_string(quantization.zero_point);
}

Quantization ReadQuantization(const Field& field) {
  const auto scales = field.Find("scales");
  if (!scales) return {};
  return {scales->List([](const Field& item) {
            const auto scale = static_cast<float>(std::clamp(item.Number(), 0.0, 1e30));
            if (scale == 0) item.Reject("a positive number");
            return scale;
          }),
          static_cast<int32_t>(field["zero_point"].Integer())};
}

void WriteTensor(Frame& frame, const Tensor& tensor) {
  frame.header += R"({"dtype":")";
  frame.header += Name(tensor.type);
  frame.header += R"(","shape":)";
  WriteList(frame, tensor.shape, [](Frame& out, int64_t n) { out.header += fmt::to_string(n); });
  frame.header += R"(,"offset":)";
  frame.header += fmt::to_string(frame.Attach(tensor.bytes));
  WriteQuantization(frame, tensor.quantization);
  frame.header += '}';
}

void WriteTensors(Frame& frame, const std::vector<Tensor>& tensors) {
  WriteList(frame, tensors, WriteTensor);
}

Tensor ReadTensor(const Field& field, const FrameView& frame) {
  Tensor tensor{field["dtype"].Named<DType>(), field["shape"].List(&Field::Integer)};
  // A library's negative size is its wrong shape, to be judged; such a tensor has no elements.
  const bool empty = std::ranges::any_of(tensor.shape, [](int64_t size) { return size <= 0; });
  const int64_t size = empty ? 0 : Elements({Elements(tensor.shape), Facts(tensor.type).bytes});
  const auto bytes =
      std::as_bytes(std::span(frame.Bytes(field["offset"].Integer(), size).begin(), size));
  tensor.bytes.assign(bytes.begin(), bytes.end());
  tensor.quantization = ReadQuantization(field);
  return tensor;
}

std::vector<Tensor> ReadTensors(const Field& field, const FrameView& frame) {
  return field.List([&](const Field& item) { return ReadTensor(item, frame); });
}

}  // namespace convfuzz
