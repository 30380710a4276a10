// The floats of 16 bits, which are computed with as float.

#ifdef __CUDA_ARCH__
struct Half {
  unsigned short bits;

  Half() = default;
  __device__ Half(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }

  __device__ operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
};
#else
using Half = _Float16;
#endif

struct Bfloat16 {
  unsigned short bits;

  Bfloat16() = default;

  // To the nearest, and from a tie to an even one.
  __device__ Bfloat16(float x) {
    unsigned wide;
    memcpy(&wide, &x, sizeof x);
    bits = x != x ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }

  __device__ operator float() const { return __uint_as_float((unsigned)bits << 16); }
};
