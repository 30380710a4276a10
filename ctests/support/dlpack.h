// DLPack's functions, and the structs that they exchange.
#ifndef FERROFLOW_CTESTS_SUPPORT_DLPACK_H_
#define FERROFLOW_CTESTS_SUPPORT_DLPACK_H_

#include <cstdint>

#include "tensorflow/c/eager/dlpack.h"

// The layouts that DLPack specifies.
struct DLTensor {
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
};

struct DLManagedTensor : DLTensor {
  void* manager_ctx;
  void (*deleter)(DLManagedTensor*);
};

struct DLManagedTensorVersioned {
  uint32_t major, minor;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  uint64_t flags;
  DLTensor tensor;
};

#endif  // FERROFLOW_CTESTS_SUPPORT_DLPACK_H_
