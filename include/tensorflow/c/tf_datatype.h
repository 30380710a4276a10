// TF_DataType and TF_DataTypeSize.
#ifndef TENSORFLOW_C_TF_DATATYPE_H_
#define TENSORFLOW_C_TF_DATATYPE_H_

#include "tensorflow/c_api.h"

#endif  // TENSORFLOW_C_TF_DATATYPE_H_
