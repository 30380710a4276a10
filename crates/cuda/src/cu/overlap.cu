// The transpose of patches.cu: adds the rows of a matrix, as windows, into an image.

KERNEL run(float* out, const float* patches, Sizes sizes, int len) {
  unsigned index = thread_index();
  if (index >= len) return;
  const int channel = peel(index, sizes.channels), taps = sizes.rows.kernel * sizes.columns.kernel;
  float sum = 0;
  sizes.for_each_window(index, [&](int tap, size_t window) {
    sum += patches[(window * taps + tap) * sizes.channels + channel];
  });
  out[thread_index()] = sum;
}
