// Writes the window of each output pixel as a row of a matrix. V is one element or 16 bytes of
// them, and `depth` counts those.

KERNEL run(V* out, const V* x, Sizes sizes, int len, int depth) {
  unsigned index = thread_index();
  if (index >= len) return;
  const int channel = peel(index, depth);
  const int j = peel(index, sizes.columns.kernel), i = peel(index, sizes.rows.kernel);
  const int column = sizes.columns.source(peel(index, sizes.columns.output), j);
  const int row = sizes.rows.source(peel(index, sizes.rows.output), i);
  const size_t pixel = ((size_t)index * sizes.rows.input + row) * sizes.columns.input + column;
  out[thread_index()] = row >= 0 && column >= 0 ? x[pixel * depth + channel] : V{};
}
