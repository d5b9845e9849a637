// One convolution in the terms that XNNPACK's two APIs share. Rank 1 becomes a height of 1.
#pragma once

#include "backends/xnnpack/calls.h"

namespace convfuzz::xnnpack {

// Refuses what neither API can say.
Answer<void> CheckExpressible(const Problem& problem, Order order);

// Refuses an invalid argument that this API has no place for. Only a subgraph is also told its
// tensors' shapes, so to an operator any number but 0 means other buffers.
Answer<void> CheckInvalidArgument(const Problem& problem, bool knows_shapes);

// The geometry as the library is told it, with the case's invalid argument.
Geometry Stated(const Case& c, Geometry conv);

// XNNPACK fixes the padding when it prepares, unless it has the SAME flag. Refuses the rest.
Answer<void> CheckPaddingIsFixed(const Problem& problem);

// Whether the case's spelling is what XNN_FLAG_TENSORFLOW_SAME_PADDING means.
bool SpellsSame(const Case& c);

// Whether to use the depthwise form, whose weights have a layout of their own.
bool IsDepthwise(const Case& c, const Geometry& conv);

// Whether to run on the thread pool, and not only to split the work for it. The caller finishes a
// small problem before a second thread starts, and then spins until that thread has had a core.
bool IsWorthThreads(const Problem& problem);

Axis Height(const Geometry& conv);
inline const Axis& Width(const Geometry& conv) { return conv.axes.back(); }

// Top, right, bottom, left; all zero with the SAME flag.
void AppendPadding(Arguments& arguments, const Geometry& conv, bool same);
// Height and width of one field.
void AppendPair(Arguments& arguments, const Geometry& conv, int64_t Axis::* field,
                const char* label);
// Kernel, stride and dilation.
void AppendWindow(Arguments& arguments, const Geometry& conv);
// Groups, and the input and output channels of each. `groups` replaces only the first.
void AppendGroups(Arguments& arguments, const Geometry& conv, std::optional<int64_t> groups = {});

// The weights as [groups, out, height, width, in], or [height, width, groups, out] if depthwise.
Buffer KernelBuffer(Calls& calls, const Tensor& weight, const Geometry& conv, bool depthwise);
// A scale for each channel.
Buffer ScaleBuffer(Calls& calls, const char* role, const Quantization& quantization);

// The output's shape. An impossible convolution gets one element on each axis that has none, so
// that a library that wrongly runs it is reported for that, and not for overrunning its buffer.
Dims OutputRoom(const Geometry& conv);

// The same numbers in another float type.
Tensor Converted(const Tensor& tensor, DType type);

// XNNPACK's name for a case's types, as in "f32" or "qc8".
std::string_view TypeSuffix(const Case& c);

}  // namespace convfuzz::xnnpack
