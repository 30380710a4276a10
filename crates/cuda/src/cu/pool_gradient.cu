// A thread for each input of a pool. Each window gives its gradient to the first of its greatest
// inputs or, without `x`, shares it among them all.

KERNEL run(float* out, const float* x, const float* gradient, Sizes sizes, int len) {
  unsigned own = thread_index();
  if (own >= len) return;
  const int channel = peel(own, sizes.channels);
  float sum = 0;
  sizes.for_each_window(own, [&](int, size_t window) {
    float top = 0, count = 0;
    size_t winner = own;
    sizes.for_each_tap(window, [&](int, size_t pixel) {
      const float value = x ? x[pixel * sizes.channels + channel] : 0;
      if (x && (count == 0 || value > top)) top = value, winner = pixel;
      count++;
    });
    if (winner == own) sum += gradient[window * sizes.channels + channel] / (x ? 1 : count);
  });
  out[thread_index()] = sum;
}
