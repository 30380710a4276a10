// Defining ops, and their shape functions.
#ifndef TENSORFLOW_C_OPS_H_
#define TENSORFLOW_C_OPS_H_

#include <stdlib.h>

#include "tensorflow/c/c_api.h"

#endif  // TENSORFLOW_C_OPS_H_
