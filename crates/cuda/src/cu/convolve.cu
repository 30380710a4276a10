// A thread for each output of a convolution in any number of groups. The filter's strides are
// those of its inputs and its outputs.

KERNEL run(float* out, const T* x, const T* filter, Sizes sizes, int len, int input_stride,
           int output_stride) {
  unsigned index = thread_index();
  if (index >= len) return;
  const int output = peel(index, sizes.outputs), inputs = sizes.channels / sizes.groups;
  x += output / (sizes.outputs / sizes.groups) * inputs;
  filter += output * output_stride;
  float sum = 0;
  sizes.for_each_tap(index, [&](int tap, size_t pixel) {
    for (int i = 0; i < inputs; i++) {
      const float weight = filter[(tap * inputs + i) * input_stride];
      sum += (float)x[pixel * sizes.channels + i] * weight;
    }
  });
  out[thread_index()] = sum;
}
