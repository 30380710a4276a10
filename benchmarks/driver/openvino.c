// Runs an ONNX file on OpenVINO's CPU device. Inputs are float32 or int32, and outputs float32.
#include <openvino/c/openvino.h>
#include <stdio.h>

#include "runtime.h"

static const Job* loaded;
static ov_infer_request_t* request;
static __typeof__(ov_infer_request_infer)* infer;

static void check(ov_status_e status) {
  if (status != OK) fail(loaded->model, FIND(ov_get_last_err_msg)());
}

void load(Job* job) {
  loaded = job;
  infer = FIND(ov_infer_request_infer);

  ov_core_t* core;
  ov_compiled_model_t* model;
  char threads[16];
  snprintf(threads, sizeof threads, "%d", job->threads);
  check(FIND(ov_core_create)(&core));
  // Left to itself, it computes in bfloat16 wherever the CPU can.
  check(FIND(ov_core_compile_model_from_file)(core, job->model, "CPU", 6, &model,
                                              "INFERENCE_PRECISION_HINT", "f32", "PERFORMANCE_HINT",
                                              "LATENCY", "INFERENCE_NUM_THREADS", threads));
  check(FIND(ov_compiled_model_create_infer_request)(model, &request));

  for (int i = 0; i < job->feeds.count; i++) {
    Array* array = &job->inputs[i];
    const ov_shape_t shape = {array->rank, array->dims};
    ov_tensor_t* tensor;
    check(FIND(ov_tensor_create_from_host_ptr)(array->elements.type == TF_FLOAT ? F32 : I32, shape,
                                               array->elements.data, &tensor));
    check(FIND(ov_infer_request_set_tensor)(request, job->feeds.at[i], tensor));
  }
}

void call(void) { check(infer(request)); }

Elements result(int fetch) {
  Elements elements = {TF_FLOAT, NULL, 0};
  ov_tensor_t* tensor;
  check(FIND(ov_infer_request_get_tensor)(request, loaded->fetches.at[fetch], &tensor));
  check(FIND(ov_tensor_data)(tensor, &elements.data));
  check(FIND(ov_tensor_get_byte_size)(tensor, &elements.size));
  // The request keeps the memory.
  FIND(ov_tensor_free)(tensor);
  return elements;
}
