// Variables, references and variants in kernels.
#ifndef TENSORFLOW_C_KERNELS_EXPERIMENTAL_H_
#define TENSORFLOW_C_KERNELS_EXPERIMENTAL_H_

#include "tensorflow/c/kernels.h"

#endif  // TENSORFLOW_C_KERNELS_EXPERIMENTAL_H_
