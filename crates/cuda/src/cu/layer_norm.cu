// A block for each row. Unless it `is_centred`, the mean is taken to be 0.

KERNEL run(float* out, const float* x, const float* scale, const float* offset, int len,
           float epsilon, int is_centred) {
  x += (size_t)blockIdx.x * len;
  out += (size_t)blockIdx.x * len;
  float sum = 0, squares = 0;
  for (unsigned i = threadIdx.x; i < len; i += THREADS) sum += x[i];
  const float mean = is_centred ? across_block(sum, Plus()) / len : 0;
  for (unsigned i = threadIdx.x; i < len; i += THREADS) squares += (x[i] - mean) * (x[i] - mean);
  const float factor = 1 / sqrtf(across_block(squares, Plus()) / len + epsilon);
  for (unsigned i = threadIdx.x; i < len; i += THREADS)
    out[i] = (x[i] - mean) * factor * scale[i] + offset[i];
}
