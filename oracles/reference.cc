#include "oracles/reference.h"

#include <algorithm>
#include <array>

namespace convfuzz {

std::vector<double> PlainReference(const Geometry& conv, std::span<const double> input,
                                   std::span<const double> weight) {
  std::array<Axis, 3> axes;  // A lower rank gets leading axes of size 1.
  std::ranges::copy_backward(conv.axes, axes.end());
  const auto& [d, h, w] = axes;
  std::vector<double> output;
  output.reserve(Elements(conv.OutputShape()));
  // clang-format off
  for (int64_t n = 0; n < conv.batch; ++n)
  for (int64_t oc = 0; oc < conv.out_channels; ++oc)
  for (int64_t od = 0; od < d.output; ++od)
  for (int64_t oh = 0; oh < h.output; ++oh)
  for (int64_t ow = 0; ow < w.output; ++ow) {
    double sum = 0;
    for (int64_t kd = 0; kd < d.kernel; ++kd)
    for (int64_t kh = 0; kh < h.kernel; ++kh)
    for (int64_t kw = 0; kw < w.kernel; ++kw) {
      const int64_t id = d.Source(conv.transposed, od, kd);
      const int64_t ih = h.Source(conv.transposed, oh, kh);
      const int64_t iw = w.Source(conv.transposed, ow, kw);
      if (id < 0 || ih < 0 || iw < 0) continue;
      const int64_t group = oc / conv.group_out();
      for (int64_t i = 0; i < conv.group_in(); ++i) {
        const int64_t ic = group * conv.group_in() + i;
        const int64_t filter = conv.transposed ? ic * conv.group_out() + oc % conv.group_out()
                                               : oc * conv.group_in() + i;
        sum += input[(((n * conv.in_channels + ic) * d.input + id) * h.input + ih) * w.input + iw] *
               weight[((filter * d.kernel + kd) * h.kernel + kh) * w.kernel + kw];
      }
    }
    output.push_back(sum);
  }
  // clang-format on
  return output;
}

}  // namespace convfuzz
