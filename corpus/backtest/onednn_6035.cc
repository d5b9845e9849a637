// The weight's gradient of a strided 1x1 convolution writes past its scratchpad.
#include <algorithm>
#include <cstdio>
#include <dnnl.hpp>
#include <vector>

int main() {
  using dnnl::memory;
  const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  const auto f32 = memory::data_type::f32;
  const memory::desc x({32, 4, 32, 32}, f32, memory::format_tag::nhwc);
  const memory::desc weight({8, 4, 1, 1}, f32, memory::format_tag::any);
  const memory::desc y({32, 8, 16, 16}, f32, memory::format_tag::nhwc);
  const auto direct = dnnl::algorithm::convolution_direct;
  const dnnl::convolution_forward::primitive_desc forward(
      {dnnl::prop_kind::forward_training, direct, x, weight, y, {2, 2}, {0, 0}, {0, 0}}, cpu);
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  const dnnl::convolution_backward_weights::primitive_desc backward(
      {direct, x, weight, y, {2, 2}, {0, 0}, {0, 0}}, attributes, cpu, forward);

  const size_t size = backward.scratchpad_desc().get_size();
  std::vector<char> scratchpad(size + (1 << 20), 7);
  std::vector<float> ones(x.get_size() / sizeof(float), 1);
  dnnl::stream stream(cpu);
  dnnl::convolution_backward_weights(backward).execute(
      stream, {{DNNL_ARG_SRC, memory(x, cpu, ones.data())},
               {DNNL_ARG_DIFF_DST, memory(y, cpu, ones.data())},
               {DNNL_ARG_DIFF_WEIGHTS, memory(backward.diff_weights_desc(), cpu)},
               {DNNL_ARG_SCRATCHPAD, memory(backward.scratchpad_desc(), cpu, scratchpad.data())}});
  stream.wait();
  if (std::all_of(scratchpad.begin() + size, scratchpad.end(), [](char c) { return c == 7; }))
    return 0;
  std::puts("wrote past the scratchpad");
  return 1;
}
