// One of NVIDIA's files. It has what depends on the version, and a lookup of any other function
// goes on to the double, which it is linked with.
#include <dlfcn.h>
#include <stdlib.h>

#ifndef CUDA
#define CUDA 13
#endif
#define TEXT(number) #number
#define BUILTINS(cuda) "libnvrtc-builtins.so." TEXT(cuda) ".99"

int DoubleCompile(void* program, int count, const char* const* options, int cuda, const int* known);
int DoubleCreateDnn(void** out);

#ifdef NVRTC
static const int architectures[] = {CUDA < 13 ? 70 : 75, 80, CUDA < 12 ? 86 : 90, 0};

// No real release has this minor version, so a cached kernel is never taken for a real one.
int nvrtcVersion(int* major, int* minor) { return *major = CUDA, *minor = 99, 0; }
int nvrtcGetNumSupportedArchs(int* out) { return *out = 3, 0; }

int nvrtcGetSupportedArchs(int* out) {
  for (int i = 0; architectures[i]; i++) out[i] = architectures[i];
  return 0;
}

int nvrtcCompileProgram(void* program, int count, const char* const* options) {
  enum { kBuiltinOperationFailure = 7 };
  if (!dlopen(BUILTINS(CUDA), RTLD_NOW)) return kBuiltinOperationFailure;
  return DoubleCompile(program, count, options, CUDA, architectures);
}
#endif

#ifdef CUBLAS
size_t cublasLtGetVersion(void) { return CUDA * 10000; }
#endif

#ifdef CUDNN_GRAPH
size_t cudnnGetVersion(void) { return 90100; }
size_t cudnnGetCudartVersion(void) { return CUDA * 1000; }
#endif

#ifdef CUDNN
// Like cuDNN, it ends the process for want of one of its parts, or of its cuBLASLt.
int cudnnCreate(void** out) {
  const char* const needed[] = {"libcudnn_graph.so.9", "libcudnn_ops.so.9", "libcudnn_cnn.so.9",
                                "libcublasLt.so.13"};
  for (int i = 0; i < 4; i++) {
    if (!dlopen(needed[i], RTLD_NOW)) abort();
  }
  return DoubleCreateDnn(out);
}
#endif
