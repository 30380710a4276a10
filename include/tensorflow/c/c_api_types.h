// The types that the generated c_api.h relies on. Rust sees each enum as an integer, since C can
// pass any value.
#ifndef TENSORFLOW_C_C_API_TYPES_H_
#define TENSORFLOW_C_C_API_TYPES_H_

#include <stdbool.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"

// The outcome of a call: a code, a message and optional payloads.
typedef struct TSL_Status TSL_Status;
typedef struct TSL_Status TF_Status;

typedef enum TSL_Code {
  TSL_OK = 0,
  TSL_CANCELLED = 1,
  TSL_UNKNOWN = 2,
  TSL_INVALID_ARGUMENT = 3,
  TSL_DEADLINE_EXCEEDED = 4,
  TSL_NOT_FOUND = 5,
  TSL_ALREADY_EXISTS = 6,
  TSL_PERMISSION_DENIED = 7,
  TSL_RESOURCE_EXHAUSTED = 8,
  TSL_FAILED_PRECONDITION = 9,
  TSL_ABORTED = 10,
  TSL_OUT_OF_RANGE = 11,
  TSL_UNIMPLEMENTED = 12,
  TSL_INTERNAL = 13,
  TSL_UNAVAILABLE = 14,
  TSL_DATA_LOSS = 15,
  TSL_UNAUTHENTICATED = 16,
} TSL_Code;
typedef TSL_Code TF_Code;

#define TF_OK TSL_OK
#define TF_CANCELLED TSL_CANCELLED
#define TF_UNKNOWN TSL_UNKNOWN
#define TF_INVALID_ARGUMENT TSL_INVALID_ARGUMENT
#define TF_DEADLINE_EXCEEDED TSL_DEADLINE_EXCEEDED
#define TF_NOT_FOUND TSL_NOT_FOUND
#define TF_ALREADY_EXISTS TSL_ALREADY_EXISTS
#define TF_PERMISSION_DENIED TSL_PERMISSION_DENIED
#define TF_RESOURCE_EXHAUSTED TSL_RESOURCE_EXHAUSTED
#define TF_FAILED_PRECONDITION TSL_FAILED_PRECONDITION
#define TF_ABORTED TSL_ABORTED
#define TF_OUT_OF_RANGE TSL_OUT_OF_RANGE
#define TF_UNIMPLEMENTED TSL_UNIMPLEMENTED
#define TF_INTERNAL TSL_INTERNAL
#define TF_UNAVAILABLE TSL_UNAVAILABLE
#define TF_DATA_LOSS TSL_DATA_LOSS
#define TF_UNAUTHENTICATED TSL_UNAUTHENTICATED

#define TF_PayloadVisitor TSL_PayloadVisitor

// The type of a tensor's elements.
typedef enum TF_DataType {
  TF_FLOAT = 1,
  TF_DOUBLE = 2,
  TF_INT32 = 3,
  TF_UINT8 = 4,
  TF_INT16 = 5,
  TF_INT8 = 6,
  TF_STRING = 7,
  TF_COMPLEX64 = 8,
  TF_INT64 = 9,
  TF_BOOL = 10,
  TF_QINT8 = 11,
  TF_QUINT8 = 12,
  TF_QINT32 = 13,
  TF_BFLOAT16 = 14,
  TF_QINT16 = 15,
  TF_QUINT16 = 16,
  TF_UINT16 = 17,
  TF_COMPLEX128 = 18,
  TF_HALF = 19,
  TF_RESOURCE = 20,
  TF_VARIANT = 21,
  TF_UINT32 = 22,
  TF_UINT64 = 23,
  TF_FLOAT8_E5M2 = 24,
  TF_FLOAT8_E4M3FN = 25,
  TF_FLOAT8_E4M3FNUZ = 26,
  TF_FLOAT8_E4M3B11FNUZ = 27,
  TF_FLOAT8_E5M2FNUZ = 28,
  TF_INT4 = 29,
  TF_UINT4 = 30,
  TF_INT2 = 31,
  TF_UINT2 = 32,
  TF_FLOAT4_E2M1FN = 33,
  TF_COMPLEX = TF_COMPLEX64,
} TF_DataType;

// The type of an attribute, or of a list attribute's items.
typedef enum TF_AttrType {
  TF_ATTR_STRING = 0,
  TF_ATTR_INT = 1,
  TF_ATTR_FLOAT = 2,
  TF_ATTR_BOOL = 3,
  TF_ATTR_TYPE = 4,
  TF_ATTR_SHAPE = 5,
  TF_ATTR_TENSOR = 6,
  TF_ATTR_PLACEHOLDER = 7,
  TF_ATTR_FUNC = 8,
} TF_AttrType;

// What an eager op does with an input that is on another device.
typedef enum TFE_ContextDevicePlacementPolicy {
  TFE_DEVICE_PLACEMENT_EXPLICIT = 0,          // Fail.
  TFE_DEVICE_PLACEMENT_WARN = 1,              // Copy it, and print a warning.
  TFE_DEVICE_PLACEMENT_SILENT = 2,            // Copy it. This is the default.
  TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32 = 3,  // Copy it if it is int32, and fail otherwise.
} TFE_ContextDevicePlacementPolicy;

typedef struct TF_AllocatorAttributes {
  size_t struct_size;
  TF_Bool on_host;
} TF_AllocatorAttributes;

#define TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE TF_OFFSET_OF_END(TF_AllocatorAttributes, on_host)

struct TF_Buffer;
struct TFE_Context;
struct TFE_Op;
struct TFE_TensorHandle;

#define TFE_CUSTOM_DEVICE_VERSION 4

// C++11 programs leave optional members unset. Others start from `= {TFE_CUSTOM_DEVICE_VERSION}`.
#if defined(__cplusplus) && __cplusplus >= 201103L
#define FF_DEFAULT(value) = value
#else
#define FF_DEFAULT(value)
#endif

// The callbacks of a custom device. They run on the thread that called the library, and may run ops
// on the context. Handles passed in are borrowed, and handles returned become the library's. An
// error in `status` reaches the caller.
typedef struct TFE_CustomDevice {
  int version FF_DEFAULT(TFE_CUSTOM_DEVICE_VERSION);
  struct TFE_TensorHandle* (*copy_tensor_to_device)(struct TFE_Context* context,
                                                    struct TFE_TensorHandle* tensor,
                                                    TF_Status* status, void* device_info);
  struct TFE_TensorHandle* (*copy_tensor_from_device)(struct TFE_Context* context,
                                                      struct TFE_TensorHandle* tensor,
                                                      const char* target_device_name,
                                                      TF_Status* status, void* device_info);
  // Runs an op whose inputs may be on any device. `num_outputs` is as for TFE_Execute.
  void (*execute)(const struct TFE_Op* op, int* num_outputs, struct TFE_TensorHandle** outputs,
                  TF_Status* status, void* device_info);
  void (*delete_device)(void* device_info);
  // Optional: serves TFE_CreatePackedTensorHandle when a part is on this device.
  struct TFE_TensorHandle* (*pack)(struct TFE_Context* context, struct TFE_TensorHandle** handles,
                                   int num_handles, TF_Status* status,
                                   void* device_info)FF_DEFAULT(nullptr);
  // Optional: whether an op with an input on this device should run here. An error leaves it to the
  // usual rules.
  bool (*shall_pin_to_this_device)(const struct TFE_Op* op, TF_Status* status) FF_DEFAULT(nullptr);
} TFE_CustomDevice;

// The callbacks of a handle on a custom device. `data` is what the handle was made with.
typedef struct TFE_CustomDeviceTensorHandleMethods {
  int version FF_DEFAULT(TFE_CUSTOM_DEVICE_VERSION);
  int (*num_dims)(void* data, TF_Status* status);
  int64_t (*dim)(void* data, int dim_index, TF_Status* status);
  void (*deallocator)(void* data);
  // Optional, and never called: only TensorFlow's Python layer prints handles.
  struct TF_Buffer* (*summarize)(void* data, TF_Status* status)FF_DEFAULT(nullptr);
} TFE_CustomDeviceTensorHandle;

#undef FF_DEFAULT

#endif  // TENSORFLOW_C_C_API_TYPES_H_
