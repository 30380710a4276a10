// A convolution, or a dense layer, as a product on the tensor cores that reads its windows in place
// and ends with the layer's epilogue. T is the operands' type, and the weights have their outputs
// first.
//
// A block's warps are DOWN by ACROSS over its tile of the result, and DEEP along the sum. Each has
// ROWS by COLUMNS fragments of 16 by 8 sums. Operands pass through STAGES buffers in shared memory
// or, with none, go straight to registers.

// The elements in Words, and those of the sum that a warp takes in one step.
constexpr int PIECE = sizeof(Words) / sizeof(T), STEP = 4 * PIECE;
constexpr int HEIGHT = 16 * ROWS * DOWN, WIDTH = 8 * COLUMNS * ACROSS;
constexpr int VECTORS = ROWS * COLUMNS;

// With SPLITS, a float is the sum of two TF32 numbers, which keep 22 of its 24 bits or more.
struct Operand {
  Words high, low;

  Operand() = default;

  __device__ Operand(const Words& words) : high(words) {
#pragma unroll
    for (int i = 0; i < 4 && sizeof(T) == 4; i++) {
      const float x = __uint_as_float(words.at[i]);
      if (SPLITS) {
        high.at[i] = (words.at[i] + 0x1000) & 0xffffe000;
        low.at[i] = __float_as_uint(x - __uint_as_float(high.at[i]));
      } else {
        // What is cut off is added again, so that the cut rounds, and NaN stays.
        high.at[i] = __float_as_uint(x + (x - __uint_as_float(words.at[i] & 0xffffe000)));
      }
    }
  }
};

__device__ void add_product(float (&sums)[4], const Words& upper, const Words& lower,
                            const Words& right) {
  multiply<T>(sums, upper.at, lower.at, right.at);
  multiply<T>(sums, upper.at + 2, lower.at + 2, right.at + 2);
}

__device__ void accumulate(float (&sums)[4], const Operand* rows, const Operand& right) {
  if (!SPLITS) return add_product(sums, rows[0].high, rows[1].high, right.high);
  // Tensor cores round their sums towards zero, so they are given only short ones.
  float part[4] = {};
  add_product(part, rows[0].low, rows[1].low, right.high);
  add_product(part, rows[0].high, rows[1].high, right.low);
  add_product(part, rows[0].high, rows[1].high, right.high);
  for (int i = 0; i < 4; i++) sums[i] += part[i];
}

// The corner of an output pixel's window. Its coordinates wrap around in the padding.
struct Corner {
  unsigned element, row, column;

  Corner() = default;

  __device__ Corner(const Sizes& s, unsigned pixel) {
    column = peel(pixel, s.columns.output) * s.columns.stride - s.columns.pad_before;
    row = peel(pixel, s.rows.output) * s.rows.stride - s.rows.pad_before;
    element = ((pixel * s.rows.input + row) * s.columns.input + column) * s.channels;
  }
};

// A position in the sum, and so in every window.
struct Term {
  unsigned index = 0, channel = 0, down = 0, across = 0;

  __device__ void advance(const Sizes& s, int terms) {
    index += terms;
    for (channel += terms; channel >= s.channels; channel -= s.channels) {
      across += s.columns.dilation;
      if (across == s.columns.kernel * s.columns.dilation) across = 0, down += s.rows.dilation;
    }
  }

  __device__ bool is_in_image(const Sizes& s, const Corner& corner) const {
    return corner.row + down < s.rows.input && corner.column + across < s.columns.input;
  }

  __device__ unsigned element(const Sizes& s, const Corner& corner) const {
    return corner.element + ((down * s.columns.input + across) * s.channels + channel);
  }
};

// One sum in plain arithmetic, for where taking an infinity apart may have made a NaN.
__device__ __noinline__ float sum_plainly(Sizes s, const T* x, const T* filter, int pixel) {
  float sum = 0;
  s.for_each_tap(pixel, [&](int tap, size_t from) {
    for (int i = 0; i < s.channels && sum == sum; i++)
      sum += (float)x[from * s.channels + i] * (float)filter[tap * s.channels + i];
  });
  return sum;
}

// `floor` is 0 for a ReLU, which so needs no kernel of its own.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
    run(float* __restrict__ out, const T* __restrict__ x, const T* __restrict__ weights,
        const float* __restrict__ scale, const float* __restrict__ bias,
        const float* __restrict__ residual, Sizes s, float floor) {
  const int pixels = s.batch * s.rows.output * s.columns.output;
  const int depth = s.rows.kernel * s.columns.kernel * s.channels;
  unsigned block = blockIdx.x, warp = threadIdx.x / 32;
  const int left = peel(block, (s.outputs - 1) / WIDTH + 1) * WIDTH, top = block * HEIGHT;
  const int level = peel(warp, DEEP), g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  // These are within the tile. Two fragments interleave, so that a lane has runs of 4 columns.
  const int first_row = warp / ACROSS * 16 * ROWS + g, first_column = warp % ACROSS * 8 * COLUMNS;
  const auto column_of = [&](int j) {
    return first_column + j / 2 * 16 + j % 2 * 2 + g / 2 * 4 + g % 2;
  };
  const auto corner_of = [&](int row) { return Corner(s, min(top + row, pixels - 1)); };
  const auto filter_of = [&](int column) { return min(left + column, s.outputs - 1) * depth; };

  float sums[ROWS][COLUMNS][4] = {};
  Operand rows[2 * ROWS];
  Term term;
#if STAGES
  __shared__ Words stages[STAGES][DEEP][HEIGHT + WIDTH][4];
  static_assert(DEEP == 1 || sizeof stages >= THREADS * VECTORS * sizeof(float4));
  float4* shares = reinterpret_cast<float4*>(stages);
  // The threads copy so many lines of each operand at once.
  constexpr int LINES = THREADS / 4 / DEEP;
  const int own_level = threadIdx.x / 4 % DEEP, own_line = threadIdx.x / 4 / DEEP;
  Corner corners[HEIGHT / LINES];
  unsigned filters[WIDTH / LINES];
  for (int i = 0; i < HEIGHT / LINES; i++) corners[i] = corner_of(own_line + i * LINES);
  for (int j = 0; j < WIDTH / LINES; j++) filters[j] = filter_of(own_line + j * LINES);
  term.advance(s, own_level * STEP + t * PIECE);
  const auto fill = [&](int stage) {
    Words(*lines)[4] = stages[stage][own_level] + own_line;
    const bool is_due = term.index < depth;
#pragma unroll
    for (int i = 0; i < HEIGHT / LINES; i++) {
      const bool is_there = is_due && term.is_in_image(s, corners[i]);
      copy_soon(&lines[i * LINES][t], x + (is_there ? term.element(s, corners[i]) : 0), is_there);
    }
#pragma unroll
    for (int j = 0; j < WIDTH / LINES; j++) {
      const T* from = weights + (is_due ? filters[j] + term.index : 0);
      copy_soon(&lines[HEIGHT + j * LINES][t], from, is_due);
    }
    end_group_of_copies();
    term.advance(s, DEEP * STEP);
  };
  for (int stage = 0; stage + 1 < STAGES; stage++) fill(stage);
#pragma unroll 1
  for (int done = 0, stage = 0; done < depth; done += DEEP * STEP) {
    await_all_copies_but<STAGES - 2>();
    __syncthreads();
    fill(stage ? stage - 1 : STAGES - 1);
    const Words(*lines)[4] = stages[stage][level];
#pragma unroll
    for (int i = 0; i < 2 * ROWS; i++) rows[i] = lines[first_row + 8 * i][t];
#pragma unroll
    for (int j = 0; j < COLUMNS; j++) {
      const Operand right = lines[HEIGHT + column_of(j)][t];
#pragma unroll
      for (int i = 0; i < ROWS; i++) accumulate(sums[i][j], rows + 2 * i, right);
    }
    stage = stage + 1 == STAGES ? 0 : stage + 1;
  }
  await_all_copies_but<0>();
  if (DEEP > 1) __syncthreads();
#else
  __shared__ float4 shares[DEEP > 1 ? THREADS * VECTORS : 1];
  Corner corners[2 * ROWS];
  unsigned filters[COLUMNS];
  const auto load_row = [&](int i) {
    const bool is_there = term.index < depth && term.is_in_image(s, corners[i]);
    return is_there ? *reinterpret_cast<const Words*>(x + term.element(s, corners[i])) : Words{};
  };
  const auto load_column = [&](int j) {
    const T* from = weights + (filters[j] + term.index);
    return term.index < depth ? *reinterpret_cast<const Words*>(from) : Words{};
  };
  Words next_rows[2 * ROWS], next_columns[COLUMNS];
  term.advance(s, level * STEP + t * PIECE);
  for (int i = 0; i < 2 * ROWS; i++)
    corners[i] = corner_of(first_row + 8 * i), next_rows[i] = load_row(i);
  for (int j = 0; j < COLUMNS; j++)
    filters[j] = filter_of(column_of(j)), next_columns[j] = load_column(j);
#pragma unroll 1
  for (int done = level * STEP; done < depth; done += DEEP * STEP) {
    term.advance(s, DEEP * STEP);
#pragma unroll
    for (int i = 0; i < 2 * ROWS; i++) rows[i] = next_rows[i], next_rows[i] = load_row(i);
#pragma unroll
    for (int j = 0; j < COLUMNS; j++) {
      const Operand right = next_columns[j];
      next_columns[j] = load_column(j);
#pragma unroll
      for (int i = 0; i < ROWS; i++) accumulate(sums[i][j], rows + 2 * i, right);
    }
  }
#endif

  // A lane's sums are VECTORS runs of 4 columns, which the levels share out.
  const auto own_vector = [&](int v) {
    const float(*pair)[4] = sums[v / COLUMNS] + v % COLUMNS / 2 * 2;
    const int at = v % 2 * 2;
    return float4{pair[0][at], pair[0][at + 1], pair[1][at], pair[1][at + 1]};
  };
  const auto row_at = [&](int v) { return top + first_row + v / COLUMNS * 16 + v % 2 * 8; };
  const auto column_at = [&](int v) { return left + first_column + v % COLUMNS / 2 * 16 + 4 * t; };
  const auto finish = [&](int v, float4 sum) {
    const int column = column_at(v), at = row_at(v) * s.outputs + column;
    if (sizeof(T) == 2 && scale) sum = sum * four(scale[column]);
    if (bias) sum = sum + four(bias[column]);
    if (residual) sum = sum + four(residual[at]);
    const auto activate = [&](float a) { return larger(ACTIVATED, floor); };
    reinterpret_cast<float4&>(out[at]) = {activate(sum.x), activate(sum.y), activate(sum.z),
                                          activate(sum.w)};
  };
  if (DEEP > 1) {
#pragma unroll
    for (int v = 0; v < VECTORS; v++) shares[v * THREADS + threadIdx.x] = own_vector(v);
    __syncthreads();
  }
  unsigned doubtful = 0;
#pragma unroll
  for (int first = 0; first < VECTORS; first += DEEP) {
    const int v = DEEP > 1 ? first + level : first;
    if (v >= VECTORS || row_at(v) >= pixels || column_at(v) >= s.outputs) continue;
    float4 sum = DEEP > 1 ? float4{} : own_vector(first);
    for (int other = 0; DEEP > 1 && other < DEEP; other++)
      sum = sum + shares[v * THREADS + threadIdx.x + (other - level) * 32];
    const float all = sum.x + sum.y + sum.z + sum.w;
    doubtful |= (sizeof(T) == 4 && all != all) << v;
    finish(v, sum);
  }
#pragma unroll 1
  for (int v = 0; doubtful >> v; v++) {
    if (doubtful >> v & 1) {
      const auto redo = [&](int i) {
        return sum_plainly(s, x, weights + (column_at(v) + i) * depth, row_at(v));
      };
      finish(v, {redo(0), redo(1), redo(2), redo(3)});
    }
  }
}
