// A deconvolution whose padding leaves no output divides by zero.
#include <xnnpack.h>

#include <cmath>

int main() {
  static float weight[4 * 4], x[2 * 2], y[1];
  xnn_operator_t op;
  if (xnn_initialize(nullptr) ||
      xnn_create_deconvolution2d_nhwc_f32(/*padding=*/3, 3, 3, 3, /*kernel=*/4, 4, 1, 1, 1, 1, 1, 1,
                                          1, 1, 1, weight, nullptr, -INFINITY, INFINITY, 0, &op)) {
    return 2;
  }
  return xnn_setup_deconvolution2d_nhwc_f32(op, 1, /*input=*/2, 2, 0, 0, x, y, nullptr) ==
         xnn_status_success;
}
