// A convolution on strided storage buffers. Each invocation computes one output.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "conv.glsl"

layout(binding = 0) readonly buffer Input { OF(INPUT, _scalar) inputs[]; };
layout(binding = 1) readonly buffer Residual { OF(RESIDUAL, _scalar) residuals[]; };
layout(binding = 2) writeonly buffer Output { OF(OUTPUT, _scalar) outputs[]; };
layout(binding = 3) readonly buffer Weight { OF(WEIGHT, _scalar) weights[]; };

#define OFFSET(strides, at, minor, major) \
  (at.x * strides[0] + at.y * strides[1] + at.z * strides[2] + (minor) * strides[3] + \
   (major) * strides[4])

void main() {
  int image = Invocation();
  const ivec3 position = SplitPosition(image);
  const int channel = Split(image, shape.groups * shape.group_out);
  if (image >= shape.batch) return;

  const int first_input = channel / shape.group_out * shape.group_in;
  const bool transposed = op.transposed != 0;
  const int weight_minor = transposed ? channel % shape.group_out : 0;
  const int weight_major = transposed ? first_input : channel;
  const int weight_step = transposed ? op.weight_strides[4] : op.weight_strides[3];
#ifdef QUANTIZED
  const int input_zero_point = op.input_zero_point;
  const int weight_zero_point = op.weight_zero_point;
  int sum = op.bias[channel];
#else
  float sum = 0;
#endif
  const Window window = FindWindow(position);
  for (ivec3 tap = window.first; tap.z <= window.last.z; tap = NextTap(window, tap)) {
    const ivec3 source = Source(position, tap);
    int x = OFFSET(shape.input_strides, source, first_input, image);
    int w = OFFSET(op.weight_strides, tap, weight_minor, weight_major);
    for (int i = 0; i < shape.group_in; ++i, x += shape.input_strides[3], w += weight_step) {
#ifdef QUANTIZED
      sum += (int(inputs[x]) - input_zero_point) * (int(weights[w]) - weight_zero_point);
#else
      sum += float(inputs[x]) * float(weights[w]);
#endif
    }
  }

  const int at = OFFSET(shape.output_strides, position, channel, image);
  // Without a residual, the buffer holds one element.
  const float residual = float(residuals[at * op.has_residual]);
  float value = float(sum);
  for (int step = 0; step < op.steps; ++step) value = Apply(step, channel, value, residual);
  outputs[at] = OF(OUTPUT, _scalar)(Encode(value));
}
