// What precedes every kernel.

constexpr int THREADS = 256;
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)
#define INF __int_as_float(0x7f800000)

// These two keep NaN.
template <typename T>
__device__ T larger(T a, T b) {
  return a > b || a != a ? a : b;
}

template <typename T>
__device__ T smaller(T a, T b) {
  return a < b || a != a ? a : b;
}

template <typename T>
__device__ T relu6(T x) {
  return smaller(larger(x, T(0)), T(6));
}

template <typename T>
__device__ T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}

// Keeps NaN.
template <typename T>
__device__ T sign(T x) {
  return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x;
}

// The floats from `first` on, which is aligned to 16 bytes.
__device__ float4 four(const float& first) { return reinterpret_cast<const float4&>(first); }

__device__ float4 operator+(float4 a, float4 b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
}

__device__ float4 operator*(float4 a, float4 b) {
  return {a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w};
}

// Combines the values of each run of `lanes` threads of a warp, for all of them.
template <int lanes, typename T, typename Combine>
__device__ T across_lanes(T value, Combine combine) {
  for (int step = lanes / 2; step > 0; step /= 2)
    value = combine(value, __shfl_xor_sync(~0u, value, step));
  return value;
}

// Combines the values of all threads of the block, for all of them.
template <typename T, typename Combine>
__device__ T across_block(T value, Combine combine) {
  constexpr int WARPS = THREADS / 32;
  __shared__ T of_warps[WARPS];
  value = across_lanes<32>(value, combine);
  __syncthreads();
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
  __syncthreads();
  return across_lanes<WARPS>(of_warps[threadIdx.x % WARPS], combine);
}

struct Plus {
  __device__ float operator()(float a, float b) const { return a + b; }
};

// Passes over NaN.
struct Greatest {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

__device__ unsigned thread_index() { return blockIdx.x * THREADS + threadIdx.x; }

// Takes the last coordinate off a flat index.
__device__ int peel(unsigned& index, unsigned size) {
  const unsigned rest = index / size, coordinate = index - rest * size;
  index = rest;
  return coordinate;
}

// A window on an image, as in kernels/sizes.rs.
struct Axis {
  int input, output, kernel, stride, dilation, pad_before;

  // Where a tap of the window at `at` reads, or -1 in the padding.
  __device__ int source(int at, int tap) const {
    const long long position = (long long)at * stride + (long long)tap * dilation - pad_before;
    return position >= 0 && position < input ? position : -1;
  }

  // The window that reads `position` with a tap, or -1.
  __device__ int reader(int position, int tap) const {
    const long long start = (long long)position + pad_before - (long long)tap * dilation;
    return start >= 0 && start % stride == 0 && start / stride < output ? start / stride : -1;
  }
};

struct Sizes {
  int batch;
  Axis rows, columns;
  int channels, outputs, groups;

  // Calls visit(tap, input pixel) for the taps of an output pixel that are not in the padding.
  template <typename Visit>
  __device__ void for_each_tap(unsigned pixel, Visit visit) const {
    const int x = peel(pixel, columns.output), y = peel(pixel, rows.output);
    for (int i = 0; i < rows.kernel; i++) {
      const int row = rows.source(y, i);
      for (int j = 0; j < columns.kernel && row >= 0; j++) {
        const int column = columns.source(x, j);
        if (column >= 0)
          visit(i * columns.kernel + j,
                ((size_t)pixel * rows.input + row) * columns.input + column);
      }
    }
  }

  // Calls visit(tap, output pixel) for the windows that read an input pixel.
  template <typename Visit>
  __device__ void for_each_window(unsigned pixel, Visit visit) const {
    const int x = peel(pixel, columns.input), y = peel(pixel, rows.input);
    for (int i = 0; i < rows.kernel; i++) {
      const int row = rows.reader(y, i);
      for (int j = 0; j < columns.kernel && row >= 0; j++) {
        const int column = columns.reader(x, j);
        if (column >= 0)
          visit(i * columns.kernel + j,
                ((size_t)pixel * rows.output + row) * columns.output + column);
      }
    }
  }
};
