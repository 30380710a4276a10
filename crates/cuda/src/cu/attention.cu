// softmax(scale * q * transpose(k) + mask) * v, without storing the scores. A block makes TILE
// columns of one head for QUERIES queries, taking TILE keys at a time and rescaling its sums as the
// greatest score grows. Each run of 16 threads has ROWS queries, and each thread 4 of their keys
// and then 4 of their columns.

constexpr int TILE = 64, QUERIES = 16 * ROWS, PITCH = TILE + 4;

struct Problem {
  int heads, head_len, queries, keys, mask_strides[4];
  float scale;
};

// Fills a tile with the corner of a matrix, and zeros beyond it.
template <int height>
__device__ void load(float (&tile)[height][PITCH], const float* from, int rows, int columns,
                     size_t pitch) {
  const int column = threadIdx.x % TILE;
#pragma unroll
  for (int first = 0; first < height; first += THREADS / TILE) {
    const int row = first + threadIdx.x / TILE;
    tile[row][column] = row < rows && column < columns ? from[row * pitch + column] : 0;
  }
}

KERNEL run(float* out, const float* q, const float* k, const float* v, const float* mask,
           Problem p) {
  // The left tile holds queries and then weights; the right one keys and then values.
  __shared__ __align__(16) float left[QUERIES][PITCH], right[TILE][PITCH];
  unsigned image = blockIdx.x;
  const int column0 = peel(image, (p.head_len - 1) / TILE + 1) * TILE;
  const int query0 = peel(image, (p.queries - 1) / QUERIES + 1) * QUERIES,
            head = peel(image, p.heads);
  const int lane = threadIdx.x % 16, row0 = threadIdx.x / 16 * ROWS;
  const size_t width = p.heads * p.head_len;
  const size_t q_start = ((size_t)image * p.queries + query0) * width + head * p.head_len;

  float top[ROWS], total[ROWS] = {}, sums[ROWS][4] = {};
  for (float& each : top) each = -INF;
  for (int key0 = 0; key0 < p.keys; key0 += TILE) {
    const size_t k_start = ((size_t)image * p.keys + key0) * width + head * p.head_len;
    float scores[ROWS][4] = {};
    for (int d0 = 0; d0 < p.head_len; d0 += TILE) {
      load(left, q + q_start + d0, p.queries - query0, p.head_len - d0, width);
      load(right, k + k_start + d0, p.keys - key0, p.head_len - d0, width);
      __syncthreads();
#pragma unroll 4
      for (int d = 0; d < TILE; d += 4) {
#pragma unroll
        for (int j = 0; j < 4; j++) {
          const float4 b = four(right[lane + 16 * j][d]);
#pragma unroll
          for (int i = 0; i < ROWS; i++) {
            const float4 a = four(left[row0 + i][d]);
            scores[i][j] =
                fmaf(a.x, b.x, fmaf(a.y, b.y, fmaf(a.z, b.z, fmaf(a.w, b.w, scores[i][j]))));
          }
        }
      }
      __syncthreads();
    }

    load(right, v + k_start + column0, p.keys - key0, p.head_len - column0, width);
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
      const int query = min(query0 + row0 + i, p.queries - 1);
      const int mask_row =
          image * p.mask_strides[0] + head * p.mask_strides[1] + query * p.mask_strides[2];
      float greatest = top[i], sum = 0;
#pragma unroll
      for (int j = 0; j < 4; j++) {
        const int key = key0 + lane + 16 * j;
        const float bias =
            key >= p.keys ? -INF : mask ? mask[mask_row + key * p.mask_strides[3]] : 0;
        scores[i][j] = scores[i][j] * p.scale + bias;
        greatest = fmaxf(greatest, scores[i][j]);
      }
      greatest = across_lanes<16>(greatest, Greatest());
      const float shift = greatest == -INF ? 0 : greatest, shrink = expf(top[i] - shift);
#pragma unroll
      for (int j = 0; j < 4; j++) {
        sum += left[row0 + i][lane + 16 * j] = expf(scores[i][j] - shift);
        sums[i][j] *= shrink;
      }
      total[i] = total[i] * shrink + across_lanes<16>(sum, Plus());
      top[i] = greatest;
    }
    __syncthreads();
#pragma unroll 16
    for (int key = 0; key < TILE; key++) {
      const float4 b = four(right[key][4 * lane]);
#pragma unroll
      for (int i = 0; i < ROWS; i++) {
        const float a = left[row0 + i][key];
        sums[i][0] += a * b.x, sums[i][1] += a * b.y, sums[i][2] += a * b.z, sums[i][3] += a * b.w;
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < ROWS; i++) {
#pragma unroll
    for (int j = 0; j < 4; j++) {
      const int row = row0 + i, column = column0 + 4 * lane + j;
      if (query0 + row < p.queries && column < p.head_len)
        out[q_start + row * width + column] = sums[i][j] / total[i];
    }
  }
}
