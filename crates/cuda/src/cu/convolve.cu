// A thread for each output of a convolution in any number of groups.

KERNEL run(float* out, const float* x, const float* filter, Sizes sizes, int len) {
  unsigned index = thread_index();
  if (index >= len) return;
  const int output = peel(index, sizes.outputs), inputs = sizes.channels / sizes.groups;
  x += output / (sizes.outputs / sizes.groups) * inputs;
  float sum = 0;
  sizes.for_each_tap(index, [&](size_t tap, size_t pixel) {
    for (int i = 0; i < inputs; i++) {
      sum += x[pixel * sizes.channels + i] * filter[(tap * inputs + i) * sizes.outputs + output];
    }
  });
  out[thread_index()] = sum;
}
