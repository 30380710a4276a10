// Runs a SavedModel's directory, or a GraphDef's file, on any libtensorflow.
#define _POSIX_C_SOURCE 200809L
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tensorflow/c/c_api.h>

#include "runtime.h"

static const Job* loaded;
static TF_Status* status;
static TF_Graph* graph;
static TF_Session* session;
static TF_Output feeds[MAX_NAMES], fetches[MAX_NAMES];
static TF_Tensor *inputs[MAX_NAMES], *results[MAX_NAMES];
static const TF_Operation* targets[MAX_NAMES];

static __typeof__(TF_SessionRun)* session_run;
static __typeof__(TF_DeleteTensor)* delete_tensor;
static __typeof__(TF_GetCode)* get_code;

static void check(void) {
  if (get_code(status) != TF_OK) fail(loaded->model, FIND(TF_Message)(status));
}

static TF_SessionOptions* session_options(int threads) {
  // A ConfigProto's intra-op and inter-op threads, each as a varint of two bytes.
  const uint8_t low = 0x80 | (threads & 0x7f), high = threads >> 7;
  const uint8_t config[] = {0x10, low, high, 0x28, low, high};
  TF_SessionOptions* options = FIND(TF_NewSessionOptions)();
  FIND(TF_SetConfig)(options, config, sizeof config, status);
  check();
  return options;
}

static TF_Session* open_session(const char* model, const TF_SessionOptions* options) {
  struct stat info;
  if (!stat(model, &info) && S_ISDIR(info.st_mode)) {
    const char* tag = "serve";
    return FIND(TF_LoadSessionFromSavedModel)(options, NULL, model, &tag, 1, graph, NULL, status);
  }
  const Elements file = read_file(model);
  const TF_Buffer graph_def = {file.data, file.size, NULL};
  FIND(TF_GraphImportGraphDef)(graph, &graph_def, FIND(TF_NewImportGraphDefOptions)(), status);
  check();
  free(file.data);
  return FIND(TF_NewSession)(graph, options, status);
}

// From a name such as `add:0`.
static TF_Output find_output(const char* name) {
  const size_t length = strcspn(name, ":");
  char* node = strndup(name, length);
  const TF_Output output = {FIND(TF_GraphOperationByName)(graph, node),
                            name[length] ? atoi(name + length + 1) : 0};
  free(node);
  if (!output.oper) fail(name, "not in the graph");
  return output;
}

static void find_targets(const Names* names) {
  for (int i = 0; i < names->count; i++) targets[i] = find_output(names->at[i]).oper;
}

static TF_Tensor* new_tensor(Array* array) {
  const Elements* from = &array->elements;
  TF_Tensor* tensor = FIND(TF_AllocateTensor)(from->type, array->dims, array->rank, from->size);
  memcpy(FIND(TF_TensorData)(tensor), from->data, from->size);
  free(from->data);
  return tensor;
}

void load(Job* job) {
  loaded = job;
  session_run = FIND(TF_SessionRun);
  delete_tensor = FIND(TF_DeleteTensor);
  get_code = FIND(TF_GetCode);
  status = FIND(TF_NewStatus)();
  graph = FIND(TF_NewGraph)();
  session = open_session(job->model, session_options(job->threads));
  check();

  if (job->initializers.count) {
    find_targets(&job->initializers);
    session_run(session, NULL, NULL, NULL, 0, NULL, NULL, 0, targets, job->initializers.count, NULL,
                status);
    check();
  }
  find_targets(&job->targets);
  for (int i = 0; i < job->fetches.count; i++) fetches[i] = find_output(job->fetches.at[i]);
  for (int i = 0; i < job->feeds.count; i++) {
    feeds[i] = find_output(job->feeds.at[i]);
    inputs[i] = new_tensor(&job->inputs[i]);
  }
}

void call(void) {
  for (int i = 0; i < loaded->fetches.count && results[i]; i++) delete_tensor(results[i]);
  session_run(session, NULL, feeds, inputs, loaded->feeds.count, fetches, results,
              loaded->fetches.count, targets, loaded->targets.count, NULL, status);
  check();
}

Elements result(int fetch) {
  const TF_Tensor* tensor = results[fetch];
  return (Elements){FIND(TF_TensorType)(tensor), FIND(TF_TensorData)(tensor),
                    FIND(TF_TensorByteSize)(tensor)};
}
