// The one function of bcryptprimitives.dll that Rust's standard library calls, for a Wine that
// lacks it. No package holds this.
#include <stddef.h>

unsigned char SystemFunction036(void* bytes, unsigned long count);

int ProcessPrng(unsigned char* bytes, size_t count) {
  return SystemFunction036(bytes, (unsigned long)count);
}
