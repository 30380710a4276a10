// TF_Buffer and its functions.
#ifndef TENSORFLOW_C_TF_BUFFER_H_
#define TENSORFLOW_C_TF_BUFFER_H_

#include "tensorflow/c_api.h"

#endif  // TENSORFLOW_C_TF_BUFFER_H_
