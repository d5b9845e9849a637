// A direct 1-D convolution on dense arrays, which c_kernel.py calls.

void conv1d(const float* x, const float* weight, float* y, long batch, long channels, long width,
            long filters, long taps, long out_width, long stride, long padding, long dilation) {
  for (long n = 0; n < batch; ++n) {
    for (long f = 0; f < filters; ++f) {
      for (long o = 0; o < out_width; ++o) {
        float sum = 0;
        for (long c = 0; c < channels; ++c) {
          for (long t = 0; t < taps; ++t) {
            const long i = o * stride - padding + t * dilation;
            if (i < 0 || i >= width) continue;
            sum += x[(n * channels + c) * width + i] * weight[(f * channels + c) * taps + t];
          }
        }
        y[(n * filters + f) * out_width + o] = sum;
      }
    }
  }
}
