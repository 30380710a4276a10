// Files, time, threads and shared libraries.
#ifndef TENSORFLOW_C_ENV_H_
#define TENSORFLOW_C_ENV_H_

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/tf_file_statistics.h"

#endif  // TENSORFLOW_C_ENV_H_
