// A convolution on textures whose texels hold a slice of four channels. A row has each pixel's
// slices side by side, and the rows of all planes and images are stacked. Each invocation computes
// one texel.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_samplerless_texture_functions : require
#include "conv.glsl"

layout(binding = 0) uniform OF(INPUT, _texture) inputs;
layout(binding = 1) uniform OF(RESIDUAL, _texture) residuals;
layout(binding = 2, OF(OUTPUT, _format)) writeonly uniform OF(OUTPUT, _image) outputs;
// [output slice][tap][input slice read][input lane], each for four outputs. A weight is zero where
// its two channels are in different groups.
layout(binding = 3) readonly buffer Weight { OF(WEIGHT, _vector) weights[]; };

// Mobile runtimes sum f16 in f16.
#ifdef QUANTIZED
#define Sum ivec4
#elif defined(OUTPUT_f16)
#define Sum f16vec4
#else
#define Sum vec4
#endif

ivec2 Texel(int image, ivec3 size, ivec3 at, int slices, int slice) {
  return ivec2(at.x * slices + slice, (image * size.z + at.z) * size.y + at.y);
}

void main() {
  const int channels = shape.groups * shape.group_out;
  const int input_slices = (shape.groups * shape.group_in + 3) / 4;
  const int output_slices = (channels + 3) / 4;
  int image = Invocation();
  const ivec3 position = SplitPosition(image);
  const int slice = Split(image, output_slices);
  if (image >= shape.batch) return;

  const ivec4 channel = min(4 * slice + ivec4(0, 1, 2, 3), channels - 1);
  const int slices_read = op.slices_read;
  const int first_slice =
      min(channel.x / shape.group_out * shape.group_in / 4, input_slices - slices_read);
  const Sum input_zero = Sum(op.input_zero_point);
  const Sum weight_zero = Sum(op.weight_zero_point);
  Sum sum = Sum(op.bias[channel.x], op.bias[channel.y], op.bias[channel.z], op.bias[channel.w]);
  const ivec3 kernel = XYZ(shape.kernel);
  const Window window = FindWindow(position);
  for (ivec3 tap = window.first; tap.z <= window.last.z; tap = NextTap(window, tap)) {
    const ivec3 source = Source(position, tap);
    const int block =
        (((slice * kernel.z + tap.z) * kernel.y + tap.y) * kernel.x + tap.x) * slices_read;
    const ivec2 first = Texel(image, XYZ(shape.input_size), source, input_slices, first_slice);
    for (int i = 0; i < slices_read; ++i) {
      const Sum x = Sum(texelFetch(inputs, first + ivec2(i, 0), 0)) - input_zero;
      const int w = 4 * (block + i);
      sum += x.x * (Sum(weights[w]) - weight_zero);
      sum += x.y * (Sum(weights[w + 1]) - weight_zero);
      sum += x.z * (Sum(weights[w + 2]) - weight_zero);
      sum += x.w * (Sum(weights[w + 3]) - weight_zero);
    }
  }

  const ivec2 at = Texel(image, XYZ(shape.output_size), position, output_slices, slice);
  // Without a residual, the texture holds one texel.
  const vec4 residual = vec4(texelFetch(residuals, at * op.has_residual, 0));
  vec4 value = vec4(sum);
  // One loop over steps and lanes cannot be unrolled, which keeps the driver's compile time down.
  for (int i = 0; i < 4 * op.steps; ++i) {
    const int lane = i & 3;
    value[lane] = Apply(i >> 2, channel[lane], value[lane], residual[lane]);
  }
  imageStore(outputs, at,
             OF(OUTPUT, _texel)(Encode(value.x), Encode(value.y), Encode(value.z), Encode(value.w)));
}
