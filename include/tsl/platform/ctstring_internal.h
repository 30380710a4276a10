// The inline TF_TString functions.
#ifndef TENSORFLOW_TSL_PLATFORM_CTSTRING_INTERNAL_H_
#define TENSORFLOW_TSL_PLATFORM_CTSTRING_INTERNAL_H_

#include "tensorflow/core/platform/ctstring_internal.h"

#endif  // TENSORFLOW_TSL_PLATFORM_CTSTRING_INTERNAL_H_
