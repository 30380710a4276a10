// TensorFlow's C API, as ferroflow implements it. Generated from src/ by scripts/update-header; do not edit.
//
// These rules hold for every function:
// - A pointer is null or live, and an array is as long as its count says.
// - A null or otherwise bad argument gives an error status, or a harmless value where there is no status.
// - A status is overwritten on success too, and may be null.
// - What a `New` function returns is released by the matching `Delete` function, which accepts null.

#ifndef FERROFLOW_C_API_H_
#define FERROFLOW_C_API_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include "tensorflow/c/c_api_types.h"
#include "tensorflow/core/platform/ctstring_internal.h"

// The names and types of some devices.
typedef struct TF_DeviceList TF_DeviceList;

// A dense, row-major array in the host's memory.
typedef struct TF_Tensor TF_Tensor;

// A block of bytes. `data_deallocator`, if set, runs when the buffer is deleted.
typedef struct TF_Buffer {
  const void *data;
  size_t length;
  void (*data_deallocator)(void *data, size_t length);
} TF_Buffer;

// Called with each payload of a status.
typedef void (*TSL_PayloadVisitor)(const char *key, const char *value, void *capture);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// An empty buffer, for a function to fill.
TF_CAPI_EXPORT struct TF_Buffer *TF_NewBuffer(void);

// A buffer that owns a copy of the given bytes.
TF_CAPI_EXPORT struct TF_Buffer *TF_NewBufferFromString(const void *proto, size_t proto_len);

TF_CAPI_EXPORT void TF_DeleteBuffer(struct TF_Buffer *buffer);

// The buffer's fields. The bytes still belong to `buffer`.
TF_CAPI_EXPORT struct TF_Buffer TF_GetBuffer(struct TF_Buffer *buffer);

TF_CAPI_EXPORT void TF_DeleteDeviceList(struct TF_DeviceList *list);

TF_CAPI_EXPORT int TF_DeviceListCount(const struct TF_DeviceList *list);

// The full name, which lives as long as the list.
TF_CAPI_EXPORT const char *TF_DeviceListName(const struct TF_DeviceList *list, int index, TF_Status *status);

// The type, such as "CPU", which lives as long as the list.
TF_CAPI_EXPORT const char *TF_DeviceListType(const struct TF_DeviceList *list, int index, TF_Status *status);

// A nominal size: a CPU device may use all of the host's memory.
TF_CAPI_EXPORT int64_t TF_DeviceListMemoryBytes(const struct TF_DeviceList *list, int index, TF_Status *status);

// A number, never 0, that tells this device from others of the same name.
TF_CAPI_EXPORT uint64_t TF_DeviceListIncarnation(const struct TF_DeviceList *list, int index, TF_Status *status);

// A status that is `TF_OK`.
TF_CAPI_EXPORT TF_Status *TF_NewStatus(void);

TF_CAPI_EXPORT void TF_DeleteStatus(TF_Status *status);

// Replaces the code, the message and the payloads. `TF_OK` keeps no message.
TF_CAPI_EXPORT void TF_SetStatus(TF_Status *status, TF_Code code, const char *message);

// Sets the code that suits an `errno` value, and the message "context; description".
TF_CAPI_EXPORT void TF_SetStatusFromIOError(TF_Status *status, int error_code, const char *context);

// Sets `TF_INTERNAL` with this message.
TF_CAPI_EXPORT void TF_MakeInternalErrorStatus(TF_Status *status, const char *message);

// Attaches a value to a failed status, replacing any with the same key.
TF_CAPI_EXPORT void TF_SetPayload(TF_Status *status, const char *key, const char *value);

TF_CAPI_EXPORT void TF_ForEachPayload(const TF_Status *status, TSL_PayloadVisitor visitor, void *capture);

// A null status reads as `TF_INVALID_ARGUMENT`.
TF_CAPI_EXPORT TF_Code TF_GetCode(const TF_Status *status);

// The message, which is valid until the status changes. It is empty for `TF_OK`.
TF_CAPI_EXPORT const char *TF_Message(const TF_Status *status);

TF_CAPI_EXPORT TF_Status *TSL_NewStatus(void);

TF_CAPI_EXPORT void TSL_DeleteStatus(TF_Status *status);

TF_CAPI_EXPORT void TSL_SetStatus(TF_Status *status, TF_Code code, const char *message);

TF_CAPI_EXPORT void TSL_SetStatusFromIOError(TF_Status *status, int error_code, const char *context);

TF_CAPI_EXPORT void TSL_SetPayload(TF_Status *status, const char *key, const char *value);

TF_CAPI_EXPORT void TSL_ForEachPayload(const TF_Status *status, TSL_PayloadVisitor visitor, void *capture);

TF_CAPI_EXPORT TF_Code TSL_GetCode(const TF_Status *status);

TF_CAPI_EXPORT const char *TSL_Message(const TF_Status *status);

// Makes uninitialised memory an empty string.
TF_CAPI_EXPORT void TF_StringInit(TF_TString *string);

// Makes `dst` own a copy of the bytes.
TF_CAPI_EXPORT void TF_StringCopy(TF_TString *dst, const char *src, size_t size);

// Makes `dst` refer to bytes that the caller keeps alive.
TF_CAPI_EXPORT void TF_StringAssignView(TF_TString *dst, const char *src, size_t size);

// Frees the heap block, if the string owns one, and then leaves it empty.
TF_CAPI_EXPORT void TF_StringDealloc(TF_TString *string);

TF_CAPI_EXPORT const char *TF_StringGetDataPointer(const TF_TString *string);

TF_CAPI_EXPORT TF_TString_Type TF_StringGetType(const TF_TString *string);

TF_CAPI_EXPORT size_t TF_StringGetSize(const TF_TString *string);

// How many bytes fit without allocating; 0 for a string that owns nothing.
TF_CAPI_EXPORT size_t TF_StringGetCapacity(const TF_TString *string);

// A tensor over `data`, or null if the arguments do not describe one. Strings, and data aligned to 64 bytes, are used
// in place, and `deallocator` runs when the last tensor or handle that shares them is deleted. In any other case it
// runs before this returns.
TF_CAPI_EXPORT
struct TF_Tensor *TF_NewTensor(TF_DataType dtype,
                               const int64_t *dims,
                               int num_dims,
                               void *data,
                               size_t len,
                               void (*deallocator)(void *data, size_t len, void *arg),
                               void *deallocator_arg);

// A tensor for the caller to fill, or null if the shape is impossible or needs more than `len` bytes. Strings start
// empty; the caller releases those that it stores, with `TF_StringDealloc`.
TF_CAPI_EXPORT struct TF_Tensor *TF_AllocateTensor(TF_DataType dtype, const int64_t *dims, int num_dims, size_t len);

TF_CAPI_EXPORT void TF_DeleteTensor(struct TF_Tensor *tensor);

// `tensor` if the library allocated its memory and nothing else shares it; otherwise null.
TF_CAPI_EXPORT struct TF_Tensor *TF_TensorMaybeMove(struct TF_Tensor *tensor);

TF_CAPI_EXPORT TF_DataType TF_TensorType(const struct TF_Tensor *tensor);

TF_CAPI_EXPORT int TF_NumDims(const struct TF_Tensor *tensor);

// The size of a dimension, or -1 if there is no such dimension.
TF_CAPI_EXPORT int64_t TF_Dim(const struct TF_Tensor *tensor, int dim_index);

TF_CAPI_EXPORT int64_t TF_TensorElementCount(const struct TF_Tensor *tensor);

TF_CAPI_EXPORT size_t TF_TensorByteSize(const struct TF_Tensor *tensor);

// The elements, which the caller may read and write. Those of a string tensor are `TF_TString`s.
TF_CAPI_EXPORT void *TF_TensorData(const struct TF_Tensor *tensor);

// The alignment at which `TF_NewTensor` makes no copy.
TF_CAPI_EXPORT size_t TF_TensorDefaultAlignment(void);

TF_CAPI_EXPORT bool TF_TensorIsAligned(const struct TF_Tensor *tensor);

// Gives the tensor another shape. One with more elements than the tensor has is ignored.
TF_CAPI_EXPORT void TF_SetShape(struct TF_Tensor *tensor, const int64_t *dims, int num_dims);

// Makes `to` share the bytes of `from`, under a type and shape of the same total size.
TF_CAPI_EXPORT
void TF_TensorBitcastFrom(const struct TF_Tensor *from,
                          TF_DataType dtype,
                          struct TF_Tensor *to,
                          const int64_t *new_dims,
                          int num_new_dims,
                          TF_Status *status);

// Bytes in one element; 0 for strings, resources, variants and numbers that name no type.
TF_CAPI_EXPORT size_t TF_DataTypeSize(TF_DataType dt);

// The version of TensorFlow whose API this library implements.
TF_CAPI_EXPORT const char *TF_Version(void);

// The version of ferroflow. Google's library has no such function.
TF_CAPI_EXPORT const char *FF_Version(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FERROFLOW_C_API_H_ */
