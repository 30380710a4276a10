// Eager execution: contexts, handles and ops.
#ifndef TENSORFLOW_C_EAGER_C_API_H_
#define TENSORFLOW_C_EAGER_C_API_H_

#include "tensorflow/c/c_api.h"

#endif  // TENSORFLOW_C_EAGER_C_API_H_
