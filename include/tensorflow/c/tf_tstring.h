// TF_TString and its functions. Programs test this guard to learn how string tensors are laid out.
#ifndef TENSORFLOW_C_TF_TSTRING_H_
#define TENSORFLOW_C_TF_TSTRING_H_

#include "tensorflow/c_api.h"
#include "tensorflow/core/platform/ctstring.h"

#endif  // TENSORFLOW_C_TF_TSTRING_H_
