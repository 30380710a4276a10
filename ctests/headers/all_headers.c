// Compiled as C99, C++98 and C++17, with warnings as errors: every public header, used as programs
// for Google's do.
#include <tensorflow/c/c_api.h>

#ifndef TENSORFLOW_C_TF_TSTRING_H_
#error "programs test this guard after including only c_api.h"
#endif

#ifndef INT_MAX
#error "programs rely on c_api.h for <limits.h>"
#endif

#include <tensorflow/c/c_api_experimental.h>
#include <tensorflow/c/c_api_macros.h>
#include <tensorflow/c/eager/c_api.h>
#include <tensorflow/c/eager/c_api_experimental.h>
#include <tensorflow/c/eager/c_api_unified_experimental.h>
#include <tensorflow/c/eager/dlpack.h>
#include <tensorflow/c/env.h>
#include <tensorflow/c/experimental/filesystem/filesystem_interface.h>
#include <tensorflow/c/experimental/grappler/grappler.h>
#include <tensorflow/c/experimental/next_pluggable_device/c_api.h>
#include <tensorflow/c/experimental/pluggable_profiler/pluggable_profiler.h>
#include <tensorflow/c/experimental/stream_executor/stream_executor.h>
#include <tensorflow/c/kernels.h>
#include <tensorflow/c/kernels_experimental.h>
#include <tensorflow/c/logging.h>
#include <tensorflow/c/ops.h>
#include <tensorflow/c/tf_attrtype.h>
#include <tensorflow/c/tf_buffer.h>
#include <tensorflow/c/tf_datatype.h>
#include <tensorflow/c/tf_file_statistics.h>
#include <tensorflow/c/tf_status.h>
#include <tensorflow/c/tf_tensor.h>
#include <tensorflow/c/tf_tstring.h>
#include <tensorflow/core/common_runtime/next_pluggable_device/c/tf_rendezvous_c_api.h>
#include <tensorflow/core/platform/ctstring.h>
#include <tensorflow/core/platform/ctstring_internal.h>
#include <tsl/platform/ctstring.h>
#include <tsl/platform/ctstring_internal.h>
#include <xla/tsl/c/tsl_status.h>

// Assigning a function to a pointer checks its const-ness and struct tags exactly.
struct TF_Tensor* (*allocate)(enum TF_DataType, const int64_t*, int, size_t) = TF_AllocateTensor;
enum TSL_Code (*get_code)(const struct TSL_Status*) = TF_GetCode;
void* (*tensor_data)(const TF_Tensor*) = TF_TensorData;
struct TF_Buffer (*get_buffer)(TF_Buffer*) = TF_GetBuffer;
int (*rank)(struct TFE_TensorHandle*, TF_Status*) = TFE_TensorHandleNumDims;
void (*set_bool)(struct TFE_Op*, const char*, TF_Bool) = TFE_OpSetAttrBool;
void (*set_shapes)(TFE_Op*, const char*, const int64_t**, const int*, int,
                   TF_Status*) = TFE_OpSetAttrShapeList;
void (*copy_string)(TF_TString*, const char*, size_t) = TF_TString_Copy;

// What Google's string header declares besides the functions of strings.
char the_union_is_a_cell[sizeof(TF_TString_Union) == sizeof(TF_TString) ? 1 : -1];
char little_endian_is_native[TF_le32toh(TF_TSTRING_LITTLE_ENDIAN) == 1 ? 1 : -1];
