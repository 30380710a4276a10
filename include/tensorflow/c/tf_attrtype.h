// TF_AttrType.
#ifndef TENSORFLOW_C_TF_ATTRTYPE_H_
#define TENSORFLOW_C_TF_ATTRTYPE_H_

#include "tensorflow/c_api.h"

#endif  // TENSORFLOW_C_TF_ATTRTYPE_H_
