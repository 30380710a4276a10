// DLPack's functions, and the struct that they exchange.
#ifndef FERROFLOW_CTESTS_SUPPORT_DLPACK_H_
#define FERROFLOW_CTESTS_SUPPORT_DLPACK_H_

#include <cstdint>

#include "tensorflow/c/eager/dlpack.h"

// The layout that DLPack specifies.
struct DLManagedTensor {
  void* data;
  struct {
    int32_t type, id;
  } device;
  int32_t ndim;
  struct {
    uint8_t code, bits;
    uint16_t lanes;
  } dtype;
  int64_t *shape, *strides;
  uint64_t byte_offset;
  void* manager_ctx;
  void (*deleter)(DLManagedTensor*);
};

#endif  // FERROFLOW_CTESTS_SUPPORT_DLPACK_H_
