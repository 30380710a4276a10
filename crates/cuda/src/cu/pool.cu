// The maximum or the mean of each window of an NHWC image, without its padding.

KERNEL run(float* out, const float* x, Sizes sizes, int len, int is_max) {
  unsigned index = thread_index();
  if (index >= len) return;
  const int channel = peel(index, sizes.channels);
  float top = -3.402823466e38f, sum = 0, count = 0;
  sizes.for_each_tap(index, [&](int, size_t pixel) {
    const float value = x[pixel * sizes.channels + channel];
    top = fmaxf(top, value), sum += value, count++;
  });
  out[thread_index()] = is_max ? top : sum / count;
}
