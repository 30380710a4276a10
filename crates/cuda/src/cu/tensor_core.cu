// The instructions of compute capability 8.0 that tiles.cu is built on.

// 16 bytes of one row of an operand.
struct __align__(16) Words {
  unsigned at[4];
};

#ifdef __CUDA_ARCH__
// A warp adds to 16 by 8 sums the product of two words from each of `upper`, `lower` and `right`.
// With g = lane / 4 and t = lane % 4, a lane has the t-th piece of the left operand's rows g and
// g + 8, and of the right one's column g. Its sums are of those rows, in columns 2t and 2t + 1.
#define MULTIPLY(Type, shape, name)                                                           \
  template <>                                                                                 \
  __device__ void multiply<Type>(float(&sums)[4], const unsigned* upper,                      \
                                 const unsigned* lower, const unsigned* right) {              \
    asm("mma.sync.aligned." shape ".row.col.f32." name "." name                               \
        ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                          \
        : "r"(upper[0]), "r"(lower[0]), "r"(upper[1]), "r"(lower[1]), "r"(right[0]),          \
          "r"(right[1]));                                                                     \
  }

template <typename T>
__device__ void multiply(float (&sums)[4], const unsigned* upper, const unsigned* lower,
                         const unsigned* right);
struct Half;
struct Bfloat16;
// Of a float, it reads only the 19 bits that make TF32.
MULTIPLY(float, "m16n8k8", "tf32")
MULTIPLY(Half, "m16n8k16", "f16")
MULTIPLY(Bfloat16, "m16n8k16", "bf16")

// Starts a copy to shared memory, or else fills it with zeros.
__device__ void copy_soon(Words* to, const void* from, bool is_there) {
  const unsigned place = __cvta_generic_to_shared(to);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(place), "l"(from),
               "r"(is_there ? 16 : 0));
}

__device__ void end_group_of_copies() { asm volatile("cp.async.commit_group;"); }

template <int groups>
__device__ void await_all_copies_but() {
  asm volatile("cp.async.wait_group %0;" ::"n"(groups) : "memory");
}
#endif
