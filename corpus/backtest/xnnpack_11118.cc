// A convolution node takes a filter that is smaller than its kernel, which packing then overreads.
#include <xnnpack.h>

#include <cmath>
#include <cstdio>
#include <vector>

int main() {
  xnn_subgraph_t graph;
  if (xnn_initialize(nullptr) || xnn_create_subgraph(0, 0, &graph)) return 2;
  const auto define = [&](std::vector<size_t> shape, const float* data) {
    uint32_t id = XNN_INVALID_VALUE_ID;
    xnn_define_tensor_value(graph, xnn_datatype_fp32, shape.size(), shape.data(), data,
                            XNN_INVALID_VALUE_ID, 0, &id);
    return id;
  };
  static float weight[32 * 3 * 3 * 3];
  if (xnn_define_convolution_2d(graph, 0, 0, 0, 0, /*kernel=*/5, 5, 1, 1, 1, 1, 1, 3, 32, -INFINITY,
                                INFINITY, define({1, 8, 8, 3}, nullptr),
                                define({32, 3, 3, 3}, weight), XNN_INVALID_VALUE_ID,
                                define({1, 4, 4, 32}, nullptr), 0)) {
    return 0;
  }
  std::puts("accepted");
  return 1;
}
