// A block for each row.

KERNEL run(float* out, const float* x, int len, int is_log) {
  x += (size_t)blockIdx.x * len;
  out += (size_t)blockIdx.x * len;
  float top = -INF, sum = 0;
  for (unsigned i = threadIdx.x; i < len; i += THREADS) top = fmaxf(top, x[i]);
  top = across_block(top, Greatest());
  for (unsigned i = threadIdx.x; i < len; i += THREADS) sum += expf(x[i] - top);
  sum = across_block(sum, Plus());
  for (unsigned i = threadIdx.x; i < len; i += THREADS)
    out[i] = is_log ? x[i] - top - logf(sum) : expf(x[i] - top) / sum;
}
