// Logging for plugins, to stderr. A format is as for printf.
#ifndef TENSORFLOW_C_LOGGING_H_
#define TENSORFLOW_C_LOGGING_H_

#include "tensorflow/c/c_api_macros.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum TF_LogLevel { TF_INFO = 0, TF_WARNING = 1, TF_ERROR = 2, TF_FATAL = 3 } TF_LogLevel;

// Logs unless `level` is below TF_CPP_MIN_LOG_LEVEL. Even TF_FATAL does not end the process.
TF_CAPI_EXPORT void TF_Log(TF_LogLevel level, const char* format, ...);

// Logs as TF_INFO, if `level` is at most TF_CPP_MAX_VLOG_LEVEL.
TF_CAPI_EXPORT void TF_VLog(int level, const char* format, ...);

// Another name for TF_VLog.
TF_CAPI_EXPORT void TF_DVLog(int level, const char* format, ...);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_LOGGING_H_
