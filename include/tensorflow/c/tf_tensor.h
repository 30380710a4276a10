// TF_Tensor and its functions.
#ifndef TENSORFLOW_C_TF_TENSOR_H_
#define TENSORFLOW_C_TF_TENSOR_H_

#include "tensorflow/c_api.h"

#endif  // TENSORFLOW_C_TF_TENSOR_H_
