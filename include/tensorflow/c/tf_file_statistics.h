// TF_FileStatistics.
#ifndef TENSORFLOW_C_TF_FILE_STATISTICS_H_
#define TENSORFLOW_C_TF_FILE_STATISTICS_H_

#include "tensorflow/c/c_api.h"

#endif  // TENSORFLOW_C_TF_FILE_STATISTICS_H_
