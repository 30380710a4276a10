// Executors, cancellation, custom devices and the rest of eager execution.
#ifndef TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_
#define TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_

#include "tensorflow/c/eager/c_api.h"

#endif  // TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_
