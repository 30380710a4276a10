// Runs an ONNX file on ONNX Runtime. Inputs are float32 or int32, and outputs float32.
#include <onnxruntime_c_api.h>

#include "runtime.h"

static const Job* loaded;
static const OrtApi* api;
static OrtSession* session;
static OrtValue *inputs[MAX_NAMES], *results[MAX_NAMES];

static void check(const OrtStatus* status) {
  if (status) fail(loaded->model, api->GetErrorMessage(status));
}

void load(Job* job) {
  loaded = job;
  api = FIND(OrtGetApiBase)()->GetApi(ORT_API_VERSION);
  if (!api) fail("ONNX Runtime", "older than its header");

  OrtEnv* environment;
  OrtSessionOptions* options;
  check(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "driver", &environment));
  check(api->DisableTelemetryEvents(environment));
  check(api->CreateSessionOptions(&options));
  check(api->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_ALL));
  check(api->SetIntraOpNumThreads(options, job->threads));
  check(api->CreateSession(environment, job->model, options, &session));

  OrtMemoryInfo* memory;
  check(api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
  for (int i = 0; i < job->feeds.count; i++) {
    const Array* array = &job->inputs[i];
    const Elements* from = &array->elements;
    const ONNXTensorElementDataType type = from->type == TF_FLOAT
                                               ? ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT
                                               : ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32;
    check(api->CreateTensorWithDataAsOrtValue(memory, from->data, from->size, array->dims,
                                              array->rank, type, &inputs[i]));
  }
}

void call(void) {
  for (int i = 0; i < loaded->fetches.count; i++) {
    api->ReleaseValue(results[i]);
    results[i] = NULL;
  }
  check(api->Run(session, NULL, loaded->feeds.at, (const OrtValue* const*)inputs,
                 loaded->feeds.count, loaded->fetches.at, loaded->fetches.count, results));
}

Elements result(int fetch) {
  Elements elements = {TF_FLOAT, NULL, 0};
  check(api->GetTensorMutableData(results[fetch], &elements.data));
  check(api->GetTensorSizeInBytes(results[fetch], &elements.size));
  return elements;
}
