// What requests and replies share: headers and tensors. Headers that go out once per case are
// formatted as text, which costs a fraction of building them as JSON values.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "harness/case/json.h"
#include "harness/case/tensor.h"
#include "harness/worker/frame.h"

namespace convfuzz {

// Valid until this thread's next call. Most headers repeat, and are parsed once. Throws InputError.
const Json& ParseHeader(const FrameView& frame);

// `text` as a JSON string.
std::string Quoted(std::string_view text);

// Appends `[a,b,...]` to the header, calling `write` for each item.
template <typename Items, typename Write>
void WriteList(Frame& frame, const Items& items, Write write) {
  frame.header += '[';
  const char* separator = "";
  for (const auto& item : items) {
    frame.header += std::exchange(separator, ",");
    write(frame, item);
  }
  frame.header += ']';
}

// Appends the members `,"scales":[...],"zero_point":N`, if there are any scales.
void WriteQuantization(Frame& frame, const Quantization& quantization);
Quantization ReadQuantization(const Field& field);

void WriteTensor(Frame& frame, const Tensor& tensor);
void WriteTensors(Frame& frame, const std::vector<Tensor>& tensors);
// Throws InputError if the shape is impossible or the bytes are not all there.
Tensor ReadTensor(const Field& field, const FrameView& frame);
std::vector<Tensor> ReadTensors(const Field& field, const FrameView& frame);

}  // namespace convfuzz
