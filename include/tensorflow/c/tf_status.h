// TF_Status, TF_Code and their functions.
#ifndef TENSORFLOW_C_TF_STATUS_H_
#define TENSORFLOW_C_TF_STATUS_H_

#include "tensorflow/c_api.h"

#endif  // TENSORFLOW_C_TF_STATUS_H_
