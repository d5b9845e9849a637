// A kernel that is larger than the padded input is accepted.
#include <xnnpack.h>

#include <cmath>
#include <cstdio>

int main() {
  static float weight[4 * 3 * 3 * 3], x[2 * 2 * 6], y[4];
  xnn_operator_t op;
  if (xnn_initialize(nullptr) ||
      xnn_create_convolution2d_nhwc_f32(0, 0, 0, 0, /*kernel=*/3, 3, 1, 1, 1, 1, /*groups=*/2, 3, 2,
                                        6, 4, weight, nullptr, -INFINITY, INFINITY, 0, &op)) {
    return 2;
  }
  if (xnn_setup_convolution2d_nhwc_f32(op, 1, /*input=*/2, 2, x, y, nullptr)) return 0;
  std::puts("accepted");
  return 1;
}
