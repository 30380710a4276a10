// The inline TF_TString functions.
#ifndef TENSORFLOW_TSL_PLATFORM_CTSTRING_H_
#define TENSORFLOW_TSL_PLATFORM_CTSTRING_H_

#include "tensorflow/core/platform/ctstring.h"

#endif  // TENSORFLOW_TSL_PLATFORM_CTSTRING_H_
