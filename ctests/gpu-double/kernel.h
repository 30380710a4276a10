// What lets a kernel compile as C++. It includes no system header, to compile quickly.
#ifndef FERROFLOW_CTESTS_GPU_DOUBLE_KERNEL_H_
#define FERROFLOW_CTESTS_GPU_DOUBLE_KERNEL_H_

#include "address.h"

#define __global__
#define __device__
#define __launch_bounds__(...)
#define __noinline__
#define memcpy __builtin_memcpy
// Blocks run one after another.
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))

using size_t = decltype(sizeof 0);

struct alignas(16) float4 {
  float x, y, z, w;
};

// In threads.cc.
extern "C" {
extern struct Index { unsigned x; } threadIdx, blockIdx;
void __syncthreads();
unsigned long DoubleShuffle(unsigned long bits, unsigned lane_mask);
void DoubleMultiply(float* sums, const float* upper, const float* lower, const float* right,
                    int terms);
}

template <typename T>
T __shfl_xor_sync(unsigned, T value, int lane_mask) {
  unsigned long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = DoubleShuffle(bits, lane_mask);
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

#define UNARY(name)                                                \
  inline float name(float x) { return __builtin_##name##f(x); }    \
  inline float name##f(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }

// clang-format off
UNARY(ceil) UNARY(cos) UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(expm1) UNARY(fabs) UNARY(floor)
UNARY(log) UNARY(log1p) UNARY(sin) UNARY(sqrt) UNARY(tanh)
inline float pow(float a, float b) { return __builtin_powf(a, b); }
// clang-format on
inline double pow(double a, double b) { return __builtin_pow(a, b); }
inline float fmaxf(float a, float b) { return __builtin_fmaxf(a, b); }
inline float fmax(float a, float b) { return __builtin_fmaxf(a, b); }
inline double fmax(double a, double b) { return __builtin_fmax(a, b); }
inline float fmaf(float a, float b, float c) { return a * b + c; }
inline int min(int a, int b) { return a < b ? a : b; }
inline unsigned min(unsigned a, unsigned b) { return a < b ? a : b; }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }

// What tensor_core.cu has only for a card.
template <typename T>
void multiply(float (&sums)[4], const unsigned* upper, const unsigned* lower,
              const unsigned* right) {
  constexpr int kTerms = 2 * sizeof(unsigned) / sizeof(T);
  const unsigned* operands[] = {upper, lower, right};
  float values[3][kTerms];
  for (int side = 0; side < 3; side++) {
    const unsigned kept = sizeof(T) == 4 ? 0xffffe000 : ~0u;
    const unsigned words[] = {operands[side][0] & kept, operands[side][1] & kept};
    for (int i = 0; i < kTerms; i++) values[side][i] = reinterpret_cast<const T*>(words)[i];
  }
  DoubleMultiply(sums, values[0], values[1], values[2], kTerms);
}

template <typename Words>
void copy_soon(Words* to, const void* from, bool is_there) {
  *to = is_there ? *static_cast<const Words*>(from) : Words{};
}

inline void end_group_of_copies() {}

template <int>
void await_all_copies_but() {}

// Reads the packed arguments of a launch in turn. A host's address becomes one that faults.
struct Arguments {
  const char* next;

  template <typename T>
  T Take(T*) {
    T value;
    __builtin_memcpy(&value, next, sizeof value);
    next += sizeof value;
    return value;
  }

  template <typename T>
  T* Take(T**) {
    const auto address = Take(static_cast<unsigned long*>(nullptr));
    return address ? reinterpret_cast<T*>(address ^ kCardBit) : nullptr;
  }
};

template <typename Kernel>
struct Entry;

template <typename... Parameter>
struct Entry<void(Parameter...)> {
  static constexpr size_t kSizes[] = {sizeof(Parameter)..., 0};

  Entry(void (*kernel)(Parameter...), Parameter... values) { kernel(values...); }

  // Braces make the arguments be taken in order.
  static void Call(void (*kernel)(Parameter...), Arguments arguments) {
    Entry{kernel, arguments.Take(static_cast<Parameter*>(nullptr))...};
  }
};

// Follows the kernel.
#define EXPORT(kernel)                                                                  \
  extern "C" const size_t* ParameterSizes() { return Entry<decltype(kernel)>::kSizes; } \
  extern "C" void RunThread(const char* packed) { Entry<decltype(kernel)>::Call(kernel, {packed}); }

#endif  // FERROFLOW_CTESTS_GPU_DOUBLE_KERNEL_H_
