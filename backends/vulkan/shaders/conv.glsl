// What the two convolution shaders share. Compile with INPUT, WEIGHT and OUTPUT defined as f32, f16,
// qint8, quint8 or int32, and with flags such as INPUT_f32 and OUTPUT_f32, because glslang pastes no
// tokens in an #if. Every convolution has three spatial axes here, the last one as x.
#extension GL_EXT_shader_explicit_arithmetic_types : require

// Each type's properties, so that OF(INPUT, _scalar) is the input's element type.
#define PASTE(type, property) type##property
#define OF(type, property) PASTE(type, property)

#define f32_scalar float
#define f32_vector vec4
#define f32_texture texture2D
#define f32_image image2D
#define f32_format rgba32f
#define f32_texel vec4

#define f16_scalar float16_t
#define f16_vector f16vec4
#define f16_texture texture2D
#define f16_image image2D
#define f16_format rgba16f
#define f16_texel vec4

#define qint8_scalar int8_t
#define qint8_vector i8vec4
#define qint8_texture itexture2D
#define qint8_image iimage2D
#define qint8_format rgba8i
#define qint8_texel ivec4
#define qint8_range vec2(-128, 127)

#define quint8_scalar uint8_t
#define quint8_vector u8vec4
#define quint8_texture utexture2D
#define quint8_image uimage2D
#define quint8_format rgba8ui
#define quint8_texel uvec4
#define quint8_range vec2(0, 255)

#define int32_scalar int
#define int32_image iimage2D
#define int32_format rgba32i
#define int32_texel ivec4
#define int32_range vec2(-2147483648.0, 2147483520.0)

#if defined(INPUT_qint8) || defined(INPUT_quint8)
#define QUANTIZED
#endif

#ifdef OUTPUT_int32
#define RESIDUAL f32
#else
#define RESIDUAL OUTPUT
#endif

layout(local_size_x = 64) in;

// What can change from one run to the next. It fills the 128 bytes that every device has.
layout(push_constant) uniform Shape {
  int batch, groups, group_in, group_out;
  int input_size[3], output_size[3], kernel[3], stride[3], dilation[3], padding[3];
  int input_strides[5], output_strides[5];  // Of buffers: x, y, z, channel, image.
} shape;

#define XYZ(array) ivec3(array[0], array[1], array[2])

layout(binding = 4) readonly buffer Integers {
  int transposed, has_residual;
  int input_zero_point, weight_zero_point, output_zero_point, residual_zero_point;
  int steps;
  int slices_read;        // By one output texel, at each tap.
  int first_tap_tries;    // How far the first tap that meets an input can be from the nearest.
  int tap_step[3];
  int weight_strides[5];  // Of buffers: x, y, z, then the two channel dimensions.
  int bias[];             // For each channel.
} op;

// One fused operator on one channel, in units of the output's scale.
struct Step {
  float subtract, multiply, add, residual, low, high;
};

layout(binding = 5) readonly buffer Steps { Step steps[]; };  // [channel][step]

// Rows of workgroups, because a device may allow only 65,535 in one.
int Invocation() {
  return int(gl_GlobalInvocationID.y * gl_NumWorkGroups.x * 64 + gl_GlobalInvocationID.x);
}

// Returns `index % size`, and leaves the quotient in `index`.
int Split(inout int index, int size) {
  const int rest = index % size;
  index /= size;
  return rest;
}

ivec3 SplitPosition(inout int index) {
  const int x = Split(index, shape.output_size[0]);
  const int y = Split(index, shape.output_size[1]);
  return ivec3(x, y, Split(index, shape.output_size[2]));
}

// The taps that join one output to an input: on each axis, every `tap_step` from first to last.
// Visiting no others keeps the work in proportion to the products, on which a time limit rests.
struct Window {
  ivec3 first, last;
};

// A transposed convolution's tap may fall between two inputs.
bvec3 FallsBetween(ivec3 position, ivec3 tap) {
  const ivec3 spread = position + XYZ(shape.padding) - tap * XYZ(shape.dilation);
  return notEqual(max(spread, 0) % XYZ(shape.stride), ivec3(0));
}

Window FindWindow(ivec3 position) {
  const bool transposed = op.transposed != 0;
  const ivec3 stride = XYZ(shape.stride);
  const ivec3 dilation = XYZ(shape.dilation);
  const ivec3 end = XYZ(shape.input_size) - 1;
  // The range of tap * dilation that stays within the input.
  const ivec3 low = XYZ(shape.padding) + (transposed ? position - end * stride : -position * stride);
  const ivec3 high = low + (transposed ? end * stride : end);
  ivec3 first = (max(low, 0) + dilation - 1) / dilation;
  ivec3 last = min(XYZ(shape.kernel), (max(high, -1) + dilation) / dilation) - 1;
  for (int i = 0; i < op.first_tap_tries; ++i) first += ivec3(FallsBetween(position, first));
  if (any(greaterThan(first, last)) || (transposed && any(FallsBetween(position, first)))) {
    last.z = -1;
  }
  return Window(first, last);
}

ivec3 NextTap(Window window, ivec3 tap) {
  tap.x += op.tap_step[0];
  if (tap.x > window.last.x) tap = ivec3(window.first.x, tap.y + op.tap_step[1], tap.z);
  if (tap.y > window.last.y) tap = ivec3(window.first.xy, tap.z + op.tap_step[2]);
  return tap;
}

// The input that a tap of its window joins to the output at `position`.
ivec3 Source(ivec3 position, ivec3 tap) {
  const ivec3 stride = XYZ(shape.stride);
  const ivec3 reach = tap * XYZ(shape.dilation) - XYZ(shape.padding);
  return op.transposed != 0 ? (position - reach) / stride : position * stride + reach;
}

float Apply(int step, int channel, float value, float residual) {
  const Step s = steps[channel * op.steps + step];
  const float addend = s.residual != 0 ? (residual - op.residual_zero_point) * s.residual : s.add;
  precise const float result = (value - s.subtract) * s.multiply + addend;
  return clamp(result, s.low, s.high);
}

#if !defined(OUTPUT_f32) && !defined(OUTPUT_f16)
int Encode(float value) {
  const vec2 range = OF(OUTPUT, _range);
  return int(clamp(roundEven(value) + op.output_zero_point, range.x, range.y));
}
#else
float Encode(float value) { return value; }
#endif
