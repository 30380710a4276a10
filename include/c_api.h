// TensorFlow's C API, as ferroflow implements it. Generated from src/ by scripts/update-header;
// do not edit.
//
// These rules hold for every function:
// - A pointer is null or live, and an array is as long as its count says.
// - A null or otherwise bad argument gives an error status, or a harmless value where there is no
//   status.
// - A status is overwritten on success too, and may be null.
// - What a `New` function returns is released by the matching `Delete` function, which accepts
//   null.

#ifndef FERROFLOW_C_API_H_
#define FERROFLOW_C_API_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include "tensorflow/c/c_api_types.h"
#include "tensorflow/core/platform/ctstring_internal.h"

// One way to call a SavedModel, valid as long as its session.
typedef struct FF_Signature FF_Signature;

// Records the eager ops that depend on watched tensors, in order to compute gradients. See
// docs/training.md.
typedef struct FF_Tape FF_Tape;

// A stream of a StreamExecutor device, which its plugin defines.
typedef struct SP_Stream_st SP_Stream_st;

// Stops the ops that it is given to, and runs callbacks when it does. Any thread may use it.
typedef struct TFE_CancellationManager TFE_CancellationManager;

// Devices, functions and built kernels for eager ops. Any number of threads may use one at once.
typedef struct TFE_Context TFE_Context;

// Settings for `TFE_NewContext`.
typedef struct TFE_ContextOptions TFE_ContextOptions;

// Runs ops as they are issued or, if asynchronous, in order on a thread of its own. After an
// asynchronous op fails, every later one fails with the same error until `TFE_ExecutorClearError`.
typedef struct TFE_Executor TFE_Executor;

// A gauge with no labels.
typedef struct TFE_MonitoringBoolGauge0 TFE_MonitoringBoolGauge0;

// A gauge with one label.
typedef struct TFE_MonitoringBoolGauge1 TFE_MonitoringBoolGauge1;

// A gauge with two labels.
typedef struct TFE_MonitoringBoolGauge2 TFE_MonitoringBoolGauge2;

// A value that starts as false. It lives as long as its metric, and any thread may use it.
typedef struct TFE_MonitoringBoolGaugeCell TFE_MonitoringBoolGaugeCell;

// The upper limits of a sampler's buckets.
typedef struct TFE_MonitoringBuckets TFE_MonitoringBuckets;

// A counter with no labels.
typedef struct TFE_MonitoringCounter0 TFE_MonitoringCounter0;

// A counter with one label.
typedef struct TFE_MonitoringCounter1 TFE_MonitoringCounter1;

// A counter with two labels.
typedef struct TFE_MonitoringCounter2 TFE_MonitoringCounter2;

// A sum that starts at 0. It lives as long as its metric, and any thread may use it.
typedef struct TFE_MonitoringCounterCell TFE_MonitoringCounterCell;

// A gauge with no labels.
typedef struct TFE_MonitoringIntGauge0 TFE_MonitoringIntGauge0;

// A gauge with one label.
typedef struct TFE_MonitoringIntGauge1 TFE_MonitoringIntGauge1;

// A gauge with two labels.
typedef struct TFE_MonitoringIntGauge2 TFE_MonitoringIntGauge2;

// A value that starts at 0. It lives as long as its metric, and any thread may use it.
typedef struct TFE_MonitoringIntGaugeCell TFE_MonitoringIntGaugeCell;

// A sampler with no labels.
typedef struct TFE_MonitoringSampler0 TFE_MonitoringSampler0;

// A sampler with one label.
typedef struct TFE_MonitoringSampler1 TFE_MonitoringSampler1;

// A sampler with two labels.
typedef struct TFE_MonitoringSampler2 TFE_MonitoringSampler2;

// A histogram. It lives as long as its metric, and any thread may use it.
typedef struct TFE_MonitoringSamplerCell TFE_MonitoringSamplerCell;

// A gauge with no labels.
typedef struct TFE_MonitoringStringGauge0 TFE_MonitoringStringGauge0;

// A gauge with one label.
typedef struct TFE_MonitoringStringGauge1 TFE_MonitoringStringGauge1;

// A gauge with two labels.
typedef struct TFE_MonitoringStringGauge2 TFE_MonitoringStringGauge2;

// A gauge with three labels.
typedef struct TFE_MonitoringStringGauge3 TFE_MonitoringStringGauge3;

// A gauge with four labels.
typedef struct TFE_MonitoringStringGauge4 TFE_MonitoringStringGauge4;

// A string that starts empty. It lives as long as its metric, and any thread may use it.
typedef struct TFE_MonitoringStringGaugeCell TFE_MonitoringStringGaugeCell;

// An op or a call of a function, with its attributes and inputs. One thread uses it at a time.
typedef struct TFE_Op TFE_Op;

// The name and attributes of an op, which they belong to.
typedef struct TFE_OpAttrs TFE_OpAttrs;

// The shape that a handle's tensor has in its device's memory.
typedef struct TFE_TensorDebugInfo TFE_TensorDebugInfo;

// A tensor on a device. Under an asynchronous executor its value may be pending, and functions
// that need it wait.
typedef struct TFE_TensorHandle TFE_TensorHandle;

// A traced function.
typedef struct TF_AbstractFunction TF_AbstractFunction;

// An op to be run or traced. It is given a type, then a name if it is traced, and then attributes.
typedef struct TF_AbstractOp TF_AbstractOp;

// An eager tensor, or a tensor of a function that is being traced.
typedef struct TF_AbstractTensor TF_AbstractTensor;

// An `ApiDef` for each op of a list.
typedef struct TF_ApiDefMap TF_ApiDefMap;

// How an asynchronous kernel says that it has finished.
typedef struct TF_AsyncOpKernelDoneCallback TF_AsyncOpKernelDoneCallback;

// An op's name, and values for its type attributes.
typedef struct TF_AttrBuilder TF_AttrBuilder;

// An open checkpoint. Several threads may read it at once.
typedef struct TF_CheckpointReader TF_CheckpointReader;

typedef struct TF_DeprecatedSession TF_DeprecatedSession;

typedef struct TF_DeviceContext TF_DeviceContext;

// The names and types of some devices.
typedef struct TF_DeviceList TF_DeviceList;

// The size of a dimension, which may be unknown.
typedef struct TF_DimensionHandle TF_DimensionHandle;

// Runs ops at once, or traces them into a function.
typedef struct TF_ExecutionContext TF_ExecutionContext;

// A function's definition. It belongs to no graph: a graph or context that it is added to takes a
// copy.
typedef struct TF_Function TF_Function;

// The signatures of a graph's functions.
typedef struct TF_FunctionLibraryDefinition TF_FunctionLibraryDefinition;

// There are no options yet, so the pointer is always null.
typedef struct TF_FunctionOptions TF_FunctionOptions;

// Operations and the edges between them. It may be used from several threads, and lives on while a
// session uses it.
typedef struct TF_Graph TF_Graph;

// It has no properties until `TF_InferStatically`.
typedef struct TF_GraphProperties TF_GraphProperties;

// What is asked of the graph that an optimiser is given. It is valid until the optimiser returns.
typedef struct TF_GrapplerItem TF_GrapplerItem;

// How to import a `GraphDef`. A mistake in setting an option is reported by the import.
typedef struct TF_ImportGraphDefOptions TF_ImportGraphDefOptions;

// What an import was asked to return. It owns the arrays that it gives out.
typedef struct TF_ImportGraphDefResults TF_ImportGraphDefResults;

// A kernel that is being described.
typedef struct TF_KernelBuilder TF_KernelBuilder;

// A library that has been loaded.
typedef struct TF_Library TF_Library;

// An op that is being described. Its specs are read when it is registered.
typedef struct TF_OpDefinitionBuilder TF_OpDefinitionBuilder;

// Valid until the kernel's `create_func` returns.
typedef struct TF_OpKernelConstruction TF_OpKernelConstruction;

// Valid until the kernel has finished. Any thread may use it.
typedef struct TF_OpKernelContext TF_OpKernelContext;

// A node of a graph, which owns it.
typedef struct TF_Operation TF_Operation;

// An operation that is not in its graph yet. A mistake in describing it is reported by
// `TF_FinishOperation`.
typedef struct TF_OperationDescription TF_OperationDescription;

// The outputs of an op or a function. It does not own them: the caller deletes each.
typedef struct TF_OutputList TF_OutputList;

// One task of a cluster, which runs whatever its clients send it. It is also a master for
// sessions.
typedef struct TF_Server TF_Server;

// Runs a graph, and holds the values of its variables. It may be run from several threads at once.
typedef struct TF_Session TF_Session;

typedef struct TF_SessionOptions TF_SessionOptions;

// A shape, of which the rank or some sizes may be unknown.
typedef struct TF_ShapeHandle TF_ShapeHandle;

// The inputs, outputs and attributes of a node. It is valid until the shape function returns.
typedef struct TF_ShapeInferenceContext TF_ShapeInferenceContext;

// Strings to be read one after another.
typedef struct TF_StringStream TF_StringStream;

// A dense, row-major array in the host's memory.
typedef struct TF_Tensor TF_Tensor;

typedef struct TF_Thread TF_Thread;

// The variable that an input is a handle to.
typedef struct TF_VariableInfo TF_VariableInfo;

// Keeps a kernel's variables locked.
typedef struct TF_VariableInputLockHolder TF_VariableInputLockHolder;

// A file that is being written, by one thread at a time.
typedef struct TF_WritableFileHandle TF_WritableFileHandle;

// A block of bytes. `data_deallocator`, if set, runs when the buffer is deleted.
typedef struct TF_Buffer {
  const void *data;
  size_t length;
  void (*data_deallocator)(void *data, size_t length);
} TF_Buffer;

// Names a callback among those of one manager.
typedef int64_t TFE_CancellationToken;

typedef struct TFE_CancelCallback {
  void (*callback)(void *context);
  void *context;
} TFE_CancelCallback;

// An unknown rank has `num_dims` -1 and null `dims`; an unknown size is -1; an unknown type is 0.
typedef struct TF_ShapeAndType {
  int num_dims;
  int64_t *dims;
  TF_DataType dtype;
} TF_ShapeAndType;

typedef struct TF_ShapeAndTypeList {
  int num_items;
  struct TF_ShapeAndType *items;
} TF_ShapeAndTypeList;

// What a path leads to.
typedef struct TF_FileStatistics {
  // In bytes.
  int64_t length;
  // The time of the last change, in nanoseconds since 1970.
  int64_t mtime_nsec;
  bool is_directory;
} TF_FileStatistics;

typedef struct TF_ThreadOptions {
  // In bytes; 0 for the default.
  size_t stack_size;
  // Not used.
  size_t guard_size;
  // Not used.
  int numa_node;
} TF_ThreadOptions;

// One output of an operation.
typedef struct TF_Output {
  struct TF_Operation *oper;
  int index;
} TF_Output;

// Computes the gradients of inputs from those of outputs. `output_gradients` are lent, and null
// for an output that has none. `input_gradients` start null, and the library takes over each
// handle that is stored there. To pass a gradient on unchanged, store a copy from
// `TFE_TensorHandleCopySharingTensor`.
typedef void (*FF_GradientFunction)(struct TFE_TensorHandle *const *output_gradients,
                                    int num_outputs,
                                    struct TFE_TensorHandle **input_gradients,
                                    int num_inputs,
                                    void *data,
                                    TF_Status *status);

// One input of an operation.
typedef struct TF_Input {
  struct TF_Operation *oper;
  int index;
} TF_Input;

// Describes an attribute's value, so that the caller can make room for it.
typedef struct TF_AttrMetadata {
  unsigned char is_list;
  // -1 for a single value.
  int64_t list_size;
  // Of the value, or of the list's items.
  TF_AttrType type;
  // The bytes of all strings, or the dimensions of all shapes. Otherwise, and for an unknown
  // rank, -1.
  int64_t total_size;
} TF_AttrMetadata;

// A loop that is being built. The caller adds operations to the two graphs, and sets
// `cond_output`, each of `body_outputs` and `name`; it changes no other field.
typedef struct TF_WhileParams {
  // The number of loop variables, and the length of each array.
  int ninputs;
  struct TF_Graph *cond_graph;
  const struct TF_Output *cond_inputs;
  // A scalar bool: whether to run the body again.
  struct TF_Output cond_output;
  struct TF_Graph *body_graph;
  const struct TF_Output *body_inputs;
  struct TF_Output *body_outputs;
  // The scope of the loop's operations.
  const char *name;
} TF_WhileParams;

// Text that belongs to something else. `data` also ends with a zero.
typedef struct TF_StringView {
  const char *data;
  size_t len;
} TF_StringView;

// The caller sets `struct_size` and `status`.
typedef struct TF_InputRange_Args {
  size_t struct_size;
  void *priv;
  int start;
  int stop;
  TF_Status *status;
} TF_InputRange_Args;

typedef struct SP_Stream_st *SP_Stream;

typedef struct TF_RendezvousParsedKey {
  char *full_key;
  uint32_t full_key_size;
} TF_RendezvousParsedKey;

typedef struct TFDevice_AllocatorAttributes {
  uint32_t value;
  int32_t scope_id;
} TFDevice_AllocatorAttributes;

// Not read, since both ends are on the host.
typedef struct TF_RendezvousArgsStruct {
  struct TF_DeviceContext *device_context;
  struct TFDevice_AllocatorAttributes alloc_attrs;
  struct TFE_CancellationManager *cancellation_manager;
} TF_RendezvousArgsStruct;

// The sender keeps `tensor`, and supplies `status` for the outcome.
typedef struct TF_RendezvousSend_Params {
  const struct TF_RendezvousParsedKey *key;
  const struct TF_RendezvousArgsStruct *args;
  struct TF_Tensor *tensor;
  bool is_dead;
  TF_Status *status;
} TF_RendezvousSend_Params;

typedef void (*TF_RendezvousSend_Function)(void *rendezvous, struct TF_RendezvousSend_Params *params);

// Valid until the callback returns.
typedef struct TF_RendezvousDoneCallback_Params {
  void *context;
  const TF_Status *status;
  const struct TF_Tensor *tensor;
  bool is_dead;
} TF_RendezvousDoneCallback_Params;

typedef void (*TF_RendezvousDoneCallback_Function)(void *context,
                                                   struct TF_RendezvousDoneCallback_Params *params);

typedef struct TF_RendezvousDoneCallbackImpl {
  void *context;
  TF_RendezvousDoneCallback_Function callback;
} TF_RendezvousDoneCallbackImpl;

typedef struct TF_RendezvousAsyncRecv_Params {
  void *context;
  const struct TF_RendezvousParsedKey *key;
  const struct TF_RendezvousArgsStruct *args;
  struct TF_RendezvousDoneCallbackImpl on_done;
} TF_RendezvousAsyncRecv_Params;

typedef void (*TF_RendezvousAsyncRecv_Function)(void *rendezvous,
                                                struct TF_RendezvousAsyncRecv_Params *params);

typedef void (*TF_RendezvousStartAbort_Function)(void *rendezvous, const TF_Status *status);

// Each function takes `rendezvous` first.
typedef struct TF_RendezvousThunk {
  void *rendezvous;
  TF_RendezvousSend_Function send_func;
  TF_RendezvousAsyncRecv_Function async_recv_func;
  TF_RendezvousStartAbort_Function start_abort_func;
} TF_RendezvousThunk;

// Copies the elements of `source` to `dest`, and deletes both. Where it is null, the library
// copies.
typedef void (*TF_TensorCopyFunc)(struct TF_OpKernelContext *ctx,
                                  struct TF_Tensor *source,
                                  struct TF_Tensor *dest);

// Sets the shapes of a node's outputs, or an error in `status`.
typedef void (*TF_ShapeInferenceFunc)(struct TF_ShapeInferenceContext *ctx, TF_Status *status);

// One file of a SavedModel.
typedef struct FF_File {
  // Relative to the model's directory, such as "variables/variables.index".
  const char *name;
  const void *data;
  // In bytes.
  size_t length;
} FF_File;

// An input or output of a signature, valid as long as its session. Later versions may add fields
// at the end.
typedef struct FF_TensorSpec {
  // What the signature calls it.
  const char *name;
  // What the graph calls it, such as "dense/BiasAdd:0".
  const char *tensor_name;
  TF_DataType dtype;
  // -1 if the rank is open.
  int num_dims;
  // -1 for each size that is open.
  const int64_t *dims;
  // Whether it is an input that a run may leave out.
  bool has_default;
} FF_TensorSpec;

// Called with each payload of a status.
typedef void (*TSL_PayloadVisitor)(const char *key, const char *value, void *capture);

// The shape of a parameter. -1 is an unknown rank in `num_dims`, and an unknown size in
// `dim_sizes`.
typedef struct TF_Shape {
  int num_dims;
  int64_t *dim_sizes;
} TF_Shape;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// An empty buffer, for a function to fill.
TF_CAPI_EXPORT struct TF_Buffer *TF_NewBuffer(void);

// A buffer that owns a copy of the given bytes.
TF_CAPI_EXPORT struct TF_Buffer *TF_NewBufferFromString(const void *proto, size_t proto_len);

TF_CAPI_EXPORT void TF_DeleteBuffer(struct TF_Buffer *buffer);

// The buffer's fields. The bytes still belong to `buffer`.
TF_CAPI_EXPORT struct TF_Buffer TF_GetBuffer(struct TF_Buffer *buffer);

// `filename` is the prefix that the checkpoint's files share. Only the index is read now. For the
// older format (V1) it is the file, or a pattern for the shards, and all is read now.
TF_CAPI_EXPORT
struct TF_CheckpointReader *TF_NewCheckpointReader(const char *filename,
                                                   TF_Status *status);

TF_CAPI_EXPORT void TF_DeleteCheckpointReader(struct TF_CheckpointReader *reader);

TF_CAPI_EXPORT
int TF_CheckpointReaderHasTensor(struct TF_CheckpointReader *reader,
                                 const char *name);

// The number of tensors. One that was saved in slices counts once.
TF_CAPI_EXPORT int TF_CheckpointReaderSize(struct TF_CheckpointReader *reader);

// The name at `index` in sorted order, which lives as long as the reader. Null if there is none.
TF_CAPI_EXPORT
const char *TF_CheckpointReaderGetVariable(struct TF_CheckpointReader *reader,
                                           int index);

// 0 if there is no such tensor.
TF_CAPI_EXPORT
TF_DataType TF_CheckpointReaderGetVariableDataType(struct TF_CheckpointReader *reader,
                                                   const char *name);

// -1 if there is no such tensor.
TF_CAPI_EXPORT
int TF_CheckpointReaderGetVariableNumDims(struct TF_CheckpointReader *reader,
                                          const char *name);

// Writes the sizes to `dims`. `num_dims` must be the tensor's rank.
TF_CAPI_EXPORT
void TF_CheckpointReaderGetVariableShape(struct TF_CheckpointReader *reader,
                                         const char *name,
                                         int64_t *dims,
                                         int num_dims,
                                         TF_Status *status);

// Reads a tensor and verifies its checksum. The caller deletes it.
TF_CAPI_EXPORT
struct TF_Tensor *TF_CheckpointReaderGetTensor(struct TF_CheckpointReader *reader,
                                               const char *name,
                                               TF_Status *status);

// Makes the context a task of the cluster, in place of any that it is in, and the other tasks'
// devices its own. It listens on its task's address. Workers drop the context after
// `keep_alive_secs` without a sign of life, unless that is 0. After a failure, the context is as
// it was.
TF_CAPI_EXPORT
void TFE_ContextSetServerDef(struct TFE_Context *context,
                             int keep_alive_secs,
                             const void *proto,
                             size_t proto_len,
                             TF_Status *status);

// `TFE_ContextSetServerDef`, with a limit on the wait for the other tasks.
// `clear_existing_contexts` makes them drop the contexts of other clients.
TF_CAPI_EXPORT
void TFE_ContextSetServerDefWithTimeout(struct TFE_Context *context,
                                        int keep_alive_secs,
                                        const void *proto,
                                        size_t proto_len,
                                        int64_t init_timeout_in_ms,
                                        TF_Status *status,
                                        bool clear_existing_contexts);

// `TFE_ContextSetServerDefWithTimeout`, which tries `retries` more times.
TF_CAPI_EXPORT
void TFE_ContextSetServerDefWithTimeoutAndRetries(struct TFE_Context *context,
                                                  int keep_alive_secs,
                                                  const void *proto,
                                                  size_t proto_len,
                                                  int64_t init_timeout_in_ms,
                                                  int retries,
                                                  TF_Status *status,
                                                  bool clear_existing_contexts);

// Adds, removes and replaces tasks. Those that have not restarted or moved keep their handles and
// variables. After a failure, the cluster is as it was.
TF_CAPI_EXPORT
void TFE_ContextUpdateServerDef(struct TFE_Context *context,
                                int keep_alive_secs,
                                const void *proto,
                                size_t proto_len,
                                TF_Status *status);

// `TFE_ContextUpdateServerDef`, with a limit on the wait for the other tasks.
TF_CAPI_EXPORT
void TFE_ContextUpdateServerDefWithTimeout(struct TFE_Context *context,
                                           int keep_alive_secs,
                                           const void *proto,
                                           size_t proto_len,
                                           int64_t init_timeout_in_ms,
                                           TF_Status *status);

// Makes the context a task of the cluster that runs no op on the others, and asks nothing of them
// until a collective.
TF_CAPI_EXPORT
void TFE_EnableCollectiveOps(struct TFE_Context *context,
                             const void *proto,
                             size_t proto_len,
                             TF_Status *status);

// The same as `TFE_EnableCollectiveOps`: no worker gets a context, so there is none to keep alive.
TF_CAPI_EXPORT
void TFE_InitializeLocalOnlyContext(struct TFE_Context *context,
                                    int _keep_alive_secs,
                                    const void *proto,
                                    size_t proto_len,
                                    TF_Status *status);

// The number by which workers know the context, or 0 outside a cluster.
TF_CAPI_EXPORT uint64_t TFE_GetContextId(struct TFE_Context *context);

// Whether the task, such as "/job:worker/replica:0/task:1", answers. Only an unknown task is an
// error.
TF_CAPI_EXPORT
bool TFE_ContextCheckAlive(struct TFE_Context *context,
                           const char *worker_name,
                           TF_Status *status);

// Fails if the task does not answer in time, or has restarted since it took part in a collective.
TF_CAPI_EXPORT
void TFE_CollectiveOpsCheckPeerHealth(struct TFE_Context *context,
                                      const char *task,
                                      int64_t timeout_in_ms,
                                      TF_Status *status);

// Fails the context's collectives, those in progress and all later ones, with `reason`, which is
// read and not written.
TF_CAPI_EXPORT void TFE_AbortCollectiveOps(struct TFE_Context *context, TF_Status *reason);

// Needs the coordination service, which ferroflow lacks.
TF_CAPI_EXPORT
void TFE_InsertConfigKeyValue(struct TFE_Context *context,
                              const char *_key,
                              const char *_value,
                              TF_Status *status);

// Needs the coordination service, which ferroflow lacks.
TF_CAPI_EXPORT
void TFE_GetConfigKeyValue(struct TFE_Context *context,
                           const char *_key,
                           int64_t _timeout_in_ms,
                           struct TF_Buffer *_value_buf,
                           TF_Status *status);

// Needs the coordination service, which ferroflow lacks.
TF_CAPI_EXPORT
void TFE_DeleteConfigKeyValue(struct TFE_Context *context,
                              const char *_key,
                              TF_Status *status);

// Needs the coordination service, which ferroflow lacks.
TF_CAPI_EXPORT
void TFE_ReportErrorToCluster(struct TFE_Context *context,
                              int _error_code,
                              const char *_error_message,
                              TF_Status *status);

// Needs the coordination service, which ferroflow lacks.
TF_CAPI_EXPORT
void TFE_GetTaskStates(struct TFE_Context *context,
                       const struct TF_Buffer *_tasks,
                       void *_states,
                       TF_Status *status);

// Needs the coordination service, which ferroflow lacks.
TF_CAPI_EXPORT
void TFE_WaitAtBarrier(struct TFE_Context *context,
                       const char *_barrier_id,
                       int64_t _barrier_timeout_in_ms,
                       TF_Status *status);

// Takes a serialised `ServerDef`, and binds the address that its task has there.
TF_CAPI_EXPORT
struct TF_Server *TF_NewServer(const void *proto,
                               size_t proto_len,
                               TF_Status *status);

// Starts serving, on other threads.
TF_CAPI_EXPORT void TF_ServerStart(struct TF_Server *server, TF_Status *status);

// Frees the port, cancels the calls in progress and drops what clients have left. The server
// cannot start again.
TF_CAPI_EXPORT void TF_ServerStop(struct TF_Server *server, TF_Status *status);

// Waits until another thread has stopped the server.
TF_CAPI_EXPORT void TF_ServerJoin(struct TF_Server *server, TF_Status *status);

// What `TF_SetTarget` takes to make this server a session's master. It lives as long as the
// server.
TF_CAPI_EXPORT const char *TF_ServerTarget(struct TF_Server *server);

// Stops the server first.
TF_CAPI_EXPORT void TF_DeleteServer(struct TF_Server *server);

// A new buffer with the serialised form of a `ServerDef` in the text format.
TF_CAPI_EXPORT struct TF_Buffer *TFE_GetServerDef(const char *text_proto, TF_Status *status);

TF_CAPI_EXPORT void TF_DeleteDeviceList(struct TF_DeviceList *list);

TF_CAPI_EXPORT int TF_DeviceListCount(const struct TF_DeviceList *list);

// The full name, which lives as long as the list.
TF_CAPI_EXPORT
const char *TF_DeviceListName(const struct TF_DeviceList *list,
                              int index,
                              TF_Status *status);

// The type, such as "CPU", which lives as long as the list.
TF_CAPI_EXPORT
const char *TF_DeviceListType(const struct TF_DeviceList *list,
                              int index,
                              TF_Status *status);

// How much of a GPU's memory may be used. For a CPU the size is nominal: the device may use all of
// the host's memory.
TF_CAPI_EXPORT
int64_t TF_DeviceListMemoryBytes(const struct TF_DeviceList *list,
                                 int index,
                                 TF_Status *status);

// A number, never 0, that tells this device from others of the same name.
TF_CAPI_EXPORT
uint64_t TF_DeviceListIncarnation(const struct TF_DeviceList *list,
                                  int index,
                                  TF_Status *status);

TF_CAPI_EXPORT
void TFE_OpSetAttrString(struct TFE_Op *op,
                         const char *attr_name,
                         const void *value,
                         size_t length);

TF_CAPI_EXPORT void TFE_OpSetAttrInt(struct TFE_Op *op, const char *attr_name, int64_t value);

TF_CAPI_EXPORT void TFE_OpSetAttrFloat(struct TFE_Op *op, const char *attr_name, float value);

TF_CAPI_EXPORT
void TFE_OpSetAttrBool(struct TFE_Op *op,
                       const char *attr_name,
                       unsigned char value);

TF_CAPI_EXPORT void TFE_OpSetAttrType(struct TFE_Op *op, const char *attr_name, TF_DataType value);

// A negative `num_dims` is an unknown rank, and a size of -1 is unknown.
TF_CAPI_EXPORT
void TFE_OpSetAttrShape(struct TFE_Op *op,
                        const char *attr_name,
                        const int64_t *dims,
                        int num_dims,
                        TF_Status *status);

TF_CAPI_EXPORT
void TFE_OpSetAttrTensor(struct TFE_Op *op,
                         const char *attr_name,
                         struct TF_Tensor *tensor,
                         TF_Status *status);

// Refers to the function that `value` calls, with the attributes of `value`.
TF_CAPI_EXPORT
void TFE_OpSetAttrFunction(struct TFE_Op *op,
                           const char *attr_name,
                           const struct TFE_Op *value);

TF_CAPI_EXPORT
void TFE_OpSetAttrFunctionName(struct TFE_Op *op,
                               const char *attr_name,
                               const char *data,
                               size_t length);

TF_CAPI_EXPORT
void TFE_OpSetAttrStringList(struct TFE_Op *op,
                             const char *attr_name,
                             const void *const *values,
                             const size_t *lengths,
                             int num_values);

TF_CAPI_EXPORT
void TFE_OpSetAttrIntList(struct TFE_Op *op,
                          const char *attr_name,
                          const int64_t *values,
                          int num_values);

TF_CAPI_EXPORT
void TFE_OpSetAttrFloatList(struct TFE_Op *op,
                            const char *attr_name,
                            const float *values,
                            int num_values);

TF_CAPI_EXPORT
void TFE_OpSetAttrBoolList(struct TFE_Op *op,
                           const char *attr_name,
                           const unsigned char *values,
                           int num_values);

TF_CAPI_EXPORT
void TFE_OpSetAttrTypeList(struct TFE_Op *op,
                           const char *attr_name,
                           const TF_DataType *values,
                           int num_values);

TF_CAPI_EXPORT
void TFE_OpSetAttrShapeList(struct TFE_Op *op,
                            const char *attr_name,
                            const int64_t **dims,
                            const int *num_dims,
                            int num_values,
                            TF_Status *status);

TF_CAPI_EXPORT
void TFE_OpSetAttrFunctionList(struct TFE_Op *op,
                               const char *attr_name,
                               const struct TFE_Op **values,
                               int num_values);

// Takes a serialised AttrValue. The op is changed, despite the `const` that upstream gives it.
TF_CAPI_EXPORT
void TFE_OpSetAttrValueProto(const struct TFE_Op *op,
                             const char *attr_name,
                             const void *proto,
                             size_t proto_len,
                             TF_Status *status);

// The type that the op's signature gives an attribute.
TF_CAPI_EXPORT
TF_AttrType TFE_OpGetAttrType(struct TFE_Op *op,
                              const char *attr_name,
                              unsigned char *is_list,
                              TF_Status *status);

// `TFE_OpGetAttrType` without an op.
TF_CAPI_EXPORT
TF_AttrType TFE_OpNameGetAttrType(struct TFE_Context *context,
                                  const char *op_or_function_name,
                                  const char *attr_name,
                                  unsigned char *is_list,
                                  TF_Status *status);

// The op's attributes, which live as long as it does.
TF_CAPI_EXPORT const struct TFE_OpAttrs *TFE_OpGetAttrs(const struct TFE_Op *op);

// Sets those of `attrs` that the op has no value for.
TF_CAPI_EXPORT void TFE_OpAddAttrs(struct TFE_Op *op, const struct TFE_OpAttrs *attrs);

// Fills `buf` with a serialised NameAttrList: the op's name and its attributes, defaults included.
TF_CAPI_EXPORT
void TFE_OpAttrsSerialize(const struct TFE_OpAttrs *attrs,
                          struct TF_Buffer *buf,
                          TF_Status *status);

TF_CAPI_EXPORT struct TFE_CancellationManager *TFE_NewCancellationManager(void);

// Callbacks that are still registered run first.
TF_CAPI_EXPORT void TFE_DeleteCancellationManager(struct TFE_CancellationManager *manager);

// Stops the manager's ops, and runs its callbacks on the calling thread.
TF_CAPI_EXPORT void TFE_CancellationManagerStartCancel(struct TFE_CancellationManager *manager);

// Whether the callbacks are running.
TF_CAPI_EXPORT bool TFE_CancellationManagerIsCancelling(struct TFE_CancellationManager *manager);

// Whether cancellation is complete.
TF_CAPI_EXPORT bool TFE_CancellationManagerIsCancelled(struct TFE_CancellationManager *manager);

// A token that no other call has returned.
TF_CAPI_EXPORT
TFE_CancellationToken TFE_CancellationManagerGetToken(struct TFE_CancellationManager *manager);

// False, and the callback never runs, if cancellation has started.
TF_CAPI_EXPORT
bool TFE_CancellationManagerRegisterCallback(struct TFE_CancellationManager *manager,
                                             TFE_CancellationToken token,
                                             const struct TFE_CancelCallback *callback,
                                             const char *_callback_name);

// False if cancellation has started. It then waits for the callbacks, unless it is called from
// one.
TF_CAPI_EXPORT
bool TFE_CancellationManagerDeregisterCallback(struct TFE_CancellationManager *manager,
                                               TFE_CancellationToken token);

// False if cancellation has started. It never waits.
TF_CAPI_EXPORT
bool TFE_CancellationManagerTryDeregisterCallback(struct TFE_CancellationManager *manager,
                                                  TFE_CancellationToken token);

// Once the manager cancels, the op ends with `TF_CANCELLED` at its next function call, loop
// iteration or wait.
TF_CAPI_EXPORT
void TFE_OpSetCancellationManager(struct TFE_Op *op,
                                  struct TFE_CancellationManager *manager,
                                  TF_Status *status);

TF_CAPI_EXPORT struct TFE_ContextOptions *TFE_NewContextOptions(void);

TF_CAPI_EXPORT void TFE_DeleteContextOptions(struct TFE_ContextOptions *options);

// Takes a serialised ConfigProto, for its `device_count`, `intra_op_parallelism_threads`,
// `allow_soft_placement` and `log_device_placement`.
TF_CAPI_EXPORT
void TFE_ContextOptionsSetConfig(struct TFE_ContextOptions *options,
                                 const void *proto,
                                 size_t proto_len,
                                 TF_Status *status);

// As `FF_SessionOptionsSetThreads`. A later `TFE_ContextOptionsSetConfig` replaces this.
TF_CAPI_EXPORT
void FF_ContextOptionsSetThreads(struct TFE_ContextOptions *options,
                                 int threads,
                                 TF_Status *status);

// Makes the context's own executor asynchronous.
TF_CAPI_EXPORT
void TFE_ContextOptionsSetAsync(struct TFE_ContextOptions *options,
                                unsigned char enable);

TF_CAPI_EXPORT
void TFE_ContextOptionsSetDevicePlacementPolicy(struct TFE_ContextOptions *options,
                                                TFE_ContextDevicePlacementPolicy policy);

// Asking for the TFRT runtime makes `TFE_NewContext` fail, as it does in TensorFlow.
TF_CAPI_EXPORT void TFE_ContextOptionsSetTfrt(struct TFE_ContextOptions *options, bool use_tfrt);

TF_CAPI_EXPORT
struct TFE_Context *TFE_NewContext(const struct TFE_ContextOptions *options,
                                   TF_Status *status);

// Waits for pending ops, but for at most two seconds for those on other tasks. Handles and tensors
// of this process stay usable; the context's ops may only be deleted.
TF_CAPI_EXPORT void TFE_DeleteContext(struct TFE_Context *context);

// The physical devices, and then those of other tasks. Release the list with
// `TF_DeleteDeviceList`.
TF_CAPI_EXPORT
struct TF_DeviceList *TFE_ContextListDevices(struct TFE_Context *context,
                                             TF_Status *status);

// Adds CPU devices up to number `num_cpus - 1` to the task `prefix`, which is this process if
// empty.
TF_CAPI_EXPORT
void TFE_SetLogicalCpuDevices(struct TFE_Context *context,
                              int num_cpus,
                              const char *prefix,
                              TF_Status *status);

// Fills `buf`, which may be uninitialised, with the job, replica and task of the host.
TF_CAPI_EXPORT void TFE_HostAddressSpace(struct TFE_Context *context, struct TF_Buffer *buf);

// Drops the built kernels, which also restarts the sequences of seeded random ops.
TF_CAPI_EXPORT void TFE_ContextClearCaches(struct TFE_Context *context);

// Overrides the context's policy for the calling thread. A number that names no policy is ignored.
TF_CAPI_EXPORT
void TFE_ContextSetThreadLocalDevicePlacementPolicy(struct TFE_Context *context,
                                                    TFE_ContextDevicePlacementPolicy policy);

// The policy that applies to the calling thread.
TF_CAPI_EXPORT
TFE_ContextDevicePlacementPolicy TFE_ContextGetDevicePlacementPolicy(struct TFE_Context *context);

// With soft placement, an op that asks for an absent device runs on another instead of failing.
TF_CAPI_EXPORT
void TFE_ContextSetSoftDevicePlacement(struct TFE_Context *context,
                                       unsigned char enable,
                                       TF_Status *status);

// Prints the device of each op to standard error.
TF_CAPI_EXPORT
void TFE_ContextSetLogDevicePlacement(struct TFE_Context *context,
                                      unsigned char enable,
                                      TF_Status *status);

// Starts recording the time of each op and step, for `TFE_ContextExportRunMetadata`.
TF_CAPI_EXPORT void TFE_ContextEnableRunMetadata(struct TFE_Context *context);

TF_CAPI_EXPORT void TFE_ContextDisableRunMetadata(struct TFE_Context *context);

// The same switch as `TFE_ContextEnableRunMetadata`, as in TensorFlow.
TF_CAPI_EXPORT void TFE_ContextEnableGraphCollection(struct TFE_Context *context);

TF_CAPI_EXPORT void TFE_ContextDisableGraphCollection(struct TFE_Context *context);

// Waits for the calling thread's ops, then moves what has been recorded into `buf` as a serialised
// RunMetadata.
TF_CAPI_EXPORT
void TFE_ContextExportRunMetadata(struct TFE_Context *context,
                                  struct TF_Buffer *buf,
                                  TF_Status *status);

// Starts a step, which run metadata reports as `_Step`. Steps nest.
TF_CAPI_EXPORT void TFE_ContextStartStep(struct TFE_Context *context);

TF_CAPI_EXPORT void TFE_ContextEndStep(struct TFE_Context *context);

// Adds a device under a full name, such as "/job:localhost/replica:0/task:0/device:CUSTOM:0". Its
// `delete_device` runs when the context is deleted, or at once if this fails. No op may be using
// its handles then.
TF_CAPI_EXPORT
void TFE_RegisterCustomDevice(struct TFE_Context *context,
                              TFE_CustomDevice device,
                              const char *device_name,
                              void *device_info,
                              TF_Status *status);

TF_CAPI_EXPORT bool TFE_IsCustomDevice(struct TFE_Context *context, const char *device_name);

// A handle on a custom device. On success it owns `data`, and `methods.deallocator` runs when it
// is released.
TF_CAPI_EXPORT
struct TFE_TensorHandle *TFE_NewCustomDeviceTensorHandle(struct TFE_Context *context,
                                                         const char *device_name,
                                                         TF_DataType dtype,
                                                         void *data,
                                                         TFE_CustomDeviceTensorHandle methods,
                                                         TF_Status *status);

// A `DLManagedTensor` that shares the handle's memory and keeps it alive, until its deleter is
// called.
TF_CAPI_EXPORT void *TFE_HandleToDLPack(struct TFE_TensorHandle *handle, TF_Status *status);

// A handle over the memory of a row-major `DLManagedTensor` on a CPU or GPU. On success the
// library calls its deleter, when it has done with the memory; on failure the tensor stays the
// caller's. A `DLManagedTensorVersioned` has another layout, and must not be passed here.
TF_CAPI_EXPORT
struct TFE_TensorHandle *TFE_HandleFromDLPack(void *dlm,
                                              TF_Status *status,
                                              struct TFE_Context *context);

// Calls the deleter of a `DLManagedTensor`, if it has one.
TF_CAPI_EXPORT void TFE_CallDLManagedTensorDeleter(void *dlm);

// A `DLManagedTensorVersioned` that shares the handle's memory and keeps it alive, until its
// deleter is called. It is flagged read-only, and is never a copy.
TF_CAPI_EXPORT void *FF_HandleToDLPackVersioned(struct TFE_TensorHandle *handle, TF_Status *status);

// `TFE_HandleFromDLPack` for a `DLManagedTensorVersioned` of major version 1. It may be flagged
// read-only, since no op writes to imported memory.
TF_CAPI_EXPORT
struct TFE_TensorHandle *FF_HandleFromDLPackVersioned(void *dlm,
                                                      TF_Status *status,
                                                      struct TFE_Context *context);

// Calls the deleter of a `DLManagedTensorVersioned` of any version, if it has one.
TF_CAPI_EXPORT void FF_CallDLManagedTensorVersionedDeleter(void *dlm);

// With a positive `in_flight_nodes_limit`, issuing an op waits while that many are unfinished.
// `enable_streaming_enqueue` concerns only remote devices.
TF_CAPI_EXPORT
struct TFE_Executor *TFE_NewExecutor(bool is_async,
                                     bool enable_streaming_enqueue,
                                     int in_flight_nodes_limit);

// The executor itself lives until no context uses it either, and then finishes its ops.
TF_CAPI_EXPORT void TFE_DeleteExecutor(struct TFE_Executor *executor);

TF_CAPI_EXPORT bool TFE_ExecutorIsAsync(struct TFE_Executor *executor);

// Waits until no op is left, and reports the first that failed.
TF_CAPI_EXPORT
void TFE_ExecutorWaitForAllPendingNodes(struct TFE_Executor *executor,
                                        TF_Status *status);

// Lets ops run again after a failure. Handles that failed stay so.
TF_CAPI_EXPORT void TFE_ExecutorClearError(struct TFE_Executor *executor);

// Chooses the executor of the ops that the calling thread issues.
TF_CAPI_EXPORT
void TFE_ContextSetExecutorForThread(struct TFE_Context *context,
                                     struct TFE_Executor *executor);

// The calling thread's executor. Release the result with `TFE_DeleteExecutor`.
TF_CAPI_EXPORT struct TFE_Executor *TFE_ContextGetExecutorForThread(struct TFE_Context *context);

// Waits for the executors of all threads, and reports and clears their first failure.
TF_CAPI_EXPORT void TFE_ContextAsyncWait(struct TFE_Context *context, TF_Status *status);

// Adds a serialised FunctionDef, which `TFE_NewOp` then knows by name. Adding the same function
// again is allowed.
TF_CAPI_EXPORT
void TFE_ContextAddFunctionDef(struct TFE_Context *context,
                               const char *serialized_function_def,
                               size_t size,
                               TF_Status *status);

// Adds a copy of the function, as `TFE_ContextAddFunctionDef` does.
TF_CAPI_EXPORT
void TFE_ContextAddFunction(struct TFE_Context *context,
                            struct TF_Function *function,
                            TF_Status *status);

// A copy of the function. Release it with `TF_DeleteFunction`.
TF_CAPI_EXPORT
struct TF_Function *TFE_ContextGetFunction(struct TFE_Context *context,
                                           const char *name,
                                           TF_Status *status);

// Undoes one addition of the function, once the calling thread's ops have finished.
TF_CAPI_EXPORT
void TFE_ContextRemoveFunction(struct TFE_Context *context,
                               const char *name,
                               TF_Status *status);

TF_CAPI_EXPORT unsigned char TFE_ContextHasFunction(struct TFE_Context *context, const char *name);

// Fills `buf` with the serialised FunctionDef.
TF_CAPI_EXPORT
void TFE_ContextGetFunctionDef(struct TFE_Context *context,
                               const char *function_name,
                               struct TF_Buffer *buf,
                               TF_Status *status);

// Fills `buf` with a serialised GraphDebugInfo. It is empty, because only Python records stack
// traces.
TF_CAPI_EXPORT
void TFE_ContextGetGraphDebugInfo(struct TFE_Context *context,
                                  const char *function_name,
                                  struct TF_Buffer *buf,
                                  TF_Status *status);

// Runs each op as a function of one node, through the graph compiler. Results are the same, and
// calls are slower.
TF_CAPI_EXPORT
void TFE_ContextSetRunEagerOpAsFunction(struct TFE_Context *context,
                                        unsigned char enable,
                                        TF_Status *status);

// A switch for XLA, which ferroflow does not have: ops run the same either way.
TF_CAPI_EXPORT
void TFE_ContextSetJitCompileRewrite(struct TFE_Context *context,
                                     unsigned char _enable,
                                     TF_Status *status);

// Makes `buf` empty, as TensorFlow does: only its TFRT runtime kept this list.
TF_CAPI_EXPORT
void TFE_GetExecutedOpNames(struct TFE_Context *context,
                            struct TF_Buffer *buf,
                            TF_Status *status);

// A handle on the host that shares the tensor's memory.
TF_CAPI_EXPORT
struct TFE_TensorHandle *TFE_NewTensorHandle(const struct TF_Tensor *tensor,
                                             TF_Status *status);

// The same as `TFE_NewTensorHandle`: a handle on the host belongs to no context.
TF_CAPI_EXPORT
struct TFE_TensorHandle *TFE_NewTensorHandleFromTensor(struct TFE_Context *_context,
                                                       struct TF_Tensor *tensor,
                                                       TF_Status *status);

// A scalar on the host, copied from `data`.
TF_CAPI_EXPORT
struct TFE_TensorHandle *TFE_NewTensorHandleFromScalar(TF_DataType dtype,
                                                       void *data,
                                                       size_t len,
                                                       TF_Status *status);

// A handle over memory of the named device, without a copy if it is aligned for its type.
// `deallocator` runs once: when nothing uses the memory any more, or before a failed call returns.
TF_CAPI_EXPORT
struct TFE_TensorHandle *TFE_NewTensorHandleFromDeviceMemory(struct TFE_Context *context,
                                                             const char *device_name,
                                                             TF_DataType dtype,
                                                             const int64_t *dims,
                                                             int num_dims,
                                                             void *data,
                                                             size_t len,
                                                             void (*deallocator)(void *data,
                                                                                 size_t len,
                                                                                 void *arg),
                                                             void *deallocator_arg,
                                                             TF_Status *status);

// A tensor on the host for the caller to fill, as `TF_AllocateTensor` makes.
TF_CAPI_EXPORT
struct TF_Tensor *TFE_AllocateHostTensor(struct TFE_Context *_context,
                                         TF_DataType dtype,
                                         const int64_t *dims,
                                         int num_dims,
                                         TF_Status *status);

// Joins handles of one type and shape, on different devices. An op, or a node of a function, takes
// the part that is on its device. If a part is on a custom device, that device does the packing.
TF_CAPI_EXPORT
struct TFE_TensorHandle *TFE_CreatePackedTensorHandle(struct TFE_Context *context,
                                                      struct TFE_TensorHandle **handles,
                                                      int *num_handles,
                                                      TF_Status *status);

TF_CAPI_EXPORT void TFE_DeleteTensorHandle(struct TFE_TensorHandle *handle);

// Another reference to the same value, to be deleted separately.
TF_CAPI_EXPORT
struct TFE_TensorHandle *TFE_TensorHandleCopySharingTensor(struct TFE_TensorHandle *handle,
                                                           TF_Status *status);

// A handle on the named device, such as "CPU:1". CPU devices share the memory.
TF_CAPI_EXPORT
struct TFE_TensorHandle *TFE_TensorHandleCopyToDevice(struct TFE_TensorHandle *handle,
                                                      struct TFE_Context *context,
                                                      const char *device_name,
                                                      TF_Status *status);

// The value on the host. It shares the handle's memory, unless that belongs to a variable or a
// constant.
TF_CAPI_EXPORT
struct TF_Tensor *TFE_TensorHandleResolve(struct TFE_TensorHandle *handle,
                                          TF_Status *status);

// Reports the error of the op that makes the handle, if it has failed. Does not wait.
TF_CAPI_EXPORT void TFE_TensorHandleGetStatus(struct TFE_TensorHandle *handle, TF_Status *status);

TF_CAPI_EXPORT TF_DataType TFE_TensorHandleDataType(struct TFE_TensorHandle *handle);

TF_CAPI_EXPORT int TFE_TensorHandleNumDims(struct TFE_TensorHandle *handle, TF_Status *status);

TF_CAPI_EXPORT
int64_t TFE_TensorHandleDim(struct TFE_TensorHandle *handle,
                            int dim_index,
                            TF_Status *status);

TF_CAPI_EXPORT
int64_t TFE_TensorHandleNumElements(struct TFE_TensorHandle *handle,
                                    TF_Status *status);

// The full name of the device whose op made the handle. The text is never freed.
TF_CAPI_EXPORT
const char *TFE_TensorHandleDeviceName(struct TFE_TensorHandle *handle,
                                       TF_Status *status);

// The full name of the device whose memory holds the value: the handle's device, or the CPU for
// what a GPU keeps on the host, such as shapes.
TF_CAPI_EXPORT
const char *TFE_TensorHandleBackingDeviceName(struct TFE_TensorHandle *handle,
                                              TF_Status *status);

// The type of the handle's device, such as "CPU".
TF_CAPI_EXPORT
const char *TFE_TensorHandleDeviceType(struct TFE_TensorHandle *handle,
                                       TF_Status *status);

// The number of the handle's device among those of its type.
TF_CAPI_EXPORT int TFE_TensorHandleDeviceID(struct TFE_TensorHandle *handle, TF_Status *status);

// The address of the value in its backing device's memory, valid while the handle lives. It waits
// for a GPU to compute the value. On a custom device, it is the `data` that the handle was made
// with.
TF_CAPI_EXPORT
void *TFE_TensorHandleDevicePointer(struct TFE_TensorHandle *handle,
                                    TF_Status *status);

// The number of bytes at `TFE_TensorHandleDevicePointer`, for a handle on a physical device.
TF_CAPI_EXPORT
size_t TFE_TensorHandleDeviceMemorySize(struct TFE_TensorHandle *handle,
                                        TF_Status *status);

TF_CAPI_EXPORT
struct TFE_TensorDebugInfo *TFE_TensorHandleTensorDebugInfo(struct TFE_TensorHandle *handle,
                                                            TF_Status *status);

TF_CAPI_EXPORT void TFE_DeleteTensorDebugInfo(struct TFE_TensorDebugInfo *info);

TF_CAPI_EXPORT int TFE_TensorDebugInfoOnDeviceNumDims(struct TFE_TensorDebugInfo *info);

TF_CAPI_EXPORT
int64_t TFE_TensorDebugInfoOnDeviceDim(struct TFE_TensorDebugInfo *info,
                                       int dim_index);

// An op of this type, or a call of the context's function of this name.
TF_CAPI_EXPORT
struct TFE_Op *TFE_NewOp(struct TFE_Context *context,
                         const char *op_or_function_name,
                         TF_Status *status);

TF_CAPI_EXPORT void TFE_DeleteOp(struct TFE_Op *op);

// Makes `op` a new op of the same context. `device_name` may be null.
TF_CAPI_EXPORT
void TFE_OpReset(struct TFE_Op *op,
                 const char *op_or_function_name,
                 const char *device_name,
                 TF_Status *status);

// Asks for a device by a full or partial name, such as "/device:CPU:1". An empty name withdraws
// the request.
TF_CAPI_EXPORT void TFE_OpSetDevice(struct TFE_Op *op, const char *device_name, TF_Status *status);

// Adds the next input, and infers its type attribute. The op keeps the handle alive.
TF_CAPI_EXPORT
void TFE_OpAddInput(struct TFE_Op *op,
                    struct TFE_TensorHandle *input,
                    TF_Status *status);

// Adds the next input, which is a list, and infers its length and type attributes.
TF_CAPI_EXPORT
void TFE_OpAddInputList(struct TFE_Op *op,
                        struct TFE_TensorHandle **inputs,
                        int num_inputs,
                        TF_Status *status);

// Runs the op. `*num_retvals` gives the room in `retvals`, and becomes the number of handles
// stored there, which the caller deletes. The op may then be given new inputs. One that is refused
// before it starts keeps those that it has.
TF_CAPI_EXPORT
void TFE_Execute(struct TFE_Op *op,
                 struct TFE_TensorHandle **retvals,
                 int *num_retvals,
                 TF_Status *status);

// The op's type or function, valid until the op is reset or deleted.
TF_CAPI_EXPORT const char *TFE_OpGetName(const struct TFE_Op *op, TF_Status *status);

// The device that was asked for, or "". It is valid until the device is set again.
TF_CAPI_EXPORT const char *TFE_OpGetDevice(const struct TFE_Op *op, TF_Status *status);

TF_CAPI_EXPORT struct TFE_Context *TFE_OpGetContext(const struct TFE_Op *op, TF_Status *status);

// The number of input tensors, counting each item of a list.
TF_CAPI_EXPORT int TFE_OpGetFlatInputCount(const struct TFE_Op *op, TF_Status *status);

// One input tensor. The handle still belongs to the op.
TF_CAPI_EXPORT
struct TFE_TensorHandle *TFE_OpGetFlatInput(const struct TFE_Op *op,
                                            int index,
                                            TF_Status *status);

// The number of tensors in the named input argument, or -1 while the attributes that decide it are
// not set.
TF_CAPI_EXPORT
int TFE_OpGetInputLength(struct TFE_Op *op,
                         const char *input_name,
                         TF_Status *status);

// The number of tensors in the named output argument, or -1 while the attributes that decide it
// are not set.
TF_CAPI_EXPORT
int TFE_OpGetOutputLength(struct TFE_Op *op,
                          const char *output_name,
                          TF_Status *status);

// Adds, under a full name, a custom device that runs each op on all of its components at once. A
// component is any device of the context, another parallel one included. If an op fails on one, it
// is cancelled on the others.
TF_CAPI_EXPORT
void FF_RegisterParallelDevice(struct TFE_Context *context,
                               const char *device_name,
                               const char *const *component_names,
                               int num_components,
                               TF_Status *status);

// A handle on the parallel device, from a value for each component. Values are copied to their
// components.
TF_CAPI_EXPORT
struct TFE_TensorHandle *FF_ParallelPack(struct TFE_Context *context,
                                         const char *device_name,
                                         struct TFE_TensorHandle *const *values,
                                         int num_values,
                                         TF_Status *status);

// Stores a new handle for each component in `values`. `num_values` must be the number of
// components.
TF_CAPI_EXPORT
void FF_ParallelUnpack(struct TFE_TensorHandle *handle,
                       struct TFE_TensorHandle **values,
                       int num_values,
                       TF_Status *status);

// A list of scalars of unknown type.
TF_CAPI_EXPORT struct TF_ShapeAndTypeList *TF_NewShapeAndTypeList(int num_shapes);

TF_CAPI_EXPORT
void TF_ShapeAndTypeListSetShape(struct TF_ShapeAndTypeList *list,
                                 int index,
                                 const int64_t *dims,
                                 int num_dims);

TF_CAPI_EXPORT void TF_ShapeAndTypeListSetUnknownShape(struct TF_ShapeAndTypeList *list, int index);

TF_CAPI_EXPORT
void TF_ShapeAndTypeListSetDtype(struct TF_ShapeAndTypeList *list,
                                 int index,
                                 TF_DataType dtype);

TF_CAPI_EXPORT void TF_DeleteShapeAndTypeList(struct TF_ShapeAndTypeList *list);

// Deletes an array that `TFE_InferShapes` returned, and its lists.
TF_CAPI_EXPORT
void TF_DeleteShapeAndTypeListArray(struct TF_ShapeAndTypeList **lists,
                                    int num_items);

// Infers the shapes of the op's outputs without running it. The op needs neither inputs nor type
// attributes.
//
// These may be null, and otherwise have an entry for each input, which may be null too:
// `input_tensors`, its value; `input_tensor_as_shapes`, the shape that its elements spell;
// `input_resource_shapes_and_types`, what a resource holds. `output_resource_shapes_and_types`, if
// not null, receives a list for each output.
TF_CAPI_EXPORT
void TFE_InferShapes(struct TFE_Op *op,
                     struct TF_ShapeAndTypeList *input_shapes,
                     struct TF_Tensor **input_tensors,
                     struct TF_ShapeAndTypeList *input_tensor_as_shapes,
                     struct TF_ShapeAndTypeList **input_resource_shapes_and_types,
                     struct TF_ShapeAndTypeList **output_shapes,
                     struct TF_ShapeAndTypeList ***output_resource_shapes_and_types,
                     TF_Status *status);

// Its parent must exist.
TF_CAPI_EXPORT void TF_CreateDir(const char *dirname, TF_Status *status);

// It must be empty.
TF_CAPI_EXPORT void TF_DeleteDir(const char *dirname, TF_Status *status);

TF_CAPI_EXPORT void TF_DeleteFile(const char *filename, TF_Status *status);

// Deletes as much as it can, without following links, and counts what is left. Either count may be
// null.
TF_CAPI_EXPORT
void TF_DeleteRecursively(const char *dirname,
                          int64_t *undeleted_file_count,
                          int64_t *undeleted_dir_count,
                          TF_Status *status);

TF_CAPI_EXPORT
void TF_FileStat(const char *filename,
                 struct TF_FileStatistics *stats,
                 TF_Status *status);

// The bare names in a directory, in no particular order. After an error the stream is empty.
TF_CAPI_EXPORT struct TF_StringStream *TF_GetChildren(const char *filename, TF_Status *status);

// Writes the next string, which lives as long as the stream, or else null and returns false.
TF_CAPI_EXPORT bool TF_StringStreamNext(struct TF_StringStream *list, const char **result);

// Deletes the stream.
TF_CAPI_EXPORT void TF_StringStreamDone(struct TF_StringStream *list);

// Creates or empties a file, and writes a handle for `TF_CloseWritableFile`.
TF_CAPI_EXPORT
void TF_NewWritableFile(const char *filename,
                        struct TF_WritableFileHandle **handle,
                        TF_Status *status);

TF_CAPI_EXPORT
void TF_AppendWritableFile(struct TF_WritableFileHandle *handle,
                           const char *data,
                           size_t length,
                           TF_Status *status);

// Hands what has been appended to the file system.
TF_CAPI_EXPORT void TF_FlushWritableFile(struct TF_WritableFileHandle *handle, TF_Status *status);

// Flushes, and waits until the bytes are in lasting storage.
TF_CAPI_EXPORT void TF_SyncWritableFile(struct TF_WritableFileHandle *handle, TF_Status *status);

// Deletes the handle, whatever the outcome.
TF_CAPI_EXPORT void TF_CloseWritableFile(struct TF_WritableFileHandle *handle, TF_Status *status);

// The first of `TEST_TMPDIR`, `TMPDIR`, `TMP` and /tmp that is a directory, with a final slash.
TF_CAPI_EXPORT struct TF_StringStream *TF_GetLocalTempDirectories(void);

// Creates an empty file with a new name in the temporary directory. The caller releases the name
// with `free`. It is null if no file could be made.
TF_CAPI_EXPORT char *TF_GetTempFileName(const char *extension);

// The wall clock, since 1970.
TF_CAPI_EXPORT uint64_t TF_NowNanos(void);

// The wall clock, since 1970.
TF_CAPI_EXPORT uint64_t TF_NowMicros(void);

// The wall clock, since 1970.
TF_CAPI_EXPORT uint64_t TF_NowSeconds(void);

TF_CAPI_EXPORT void TF_DefaultThreadOptions(struct TF_ThreadOptions *options);

// Runs `work_func(param)` on a new thread, for `TF_JoinThread`. It is null if no thread could be
// started.
TF_CAPI_EXPORT
struct TF_Thread *TF_StartThread(const struct TF_ThreadOptions *options,
                                 const char *thread_name,
                                 void (*work_func)(void *param),
                                 void *param);

// Waits for the thread to end, and deletes it.
TF_CAPI_EXPORT void TF_JoinThread(struct TF_Thread *thread);

// Returns the handle that `dlopen` does.
TF_CAPI_EXPORT void *TF_LoadSharedLibrary(const char *library_filename, TF_Status *status);

TF_CAPI_EXPORT
void *TF_GetSymbolFromLibrary(void *handle,
                              const char *symbol_name,
                              TF_Status *status);

// Has nothing to set up, and leaves the arguments as they are.
TF_CAPI_EXPORT void TF_InitMain(const char *_usage, int *_argc, char ***_argv);

// A TCP port that is free now and was not picked lately, or -1. It never ends the process.
TF_CAPI_EXPORT int TF_PickUnusedPortOrDie(void);

// From now on, `PrintV2` gives its messages to every such listener instead of printing them.
TF_CAPI_EXPORT void TF_RegisterLogListener(void (*listener)(const char *message));

// Returns the previous value. Like all of XLA's switches, it has no effect.
TF_CAPI_EXPORT unsigned char TF_SetXlaEnableLazyCompilation(unsigned char enable);

// Returns the previous value.
TF_CAPI_EXPORT unsigned char TF_SetTfXlaCpuGlobalJit(unsigned char enable);

// Takes a level such as "2", "single-gpu(2)" or "fusible", and ignores anything else.
TF_CAPI_EXPORT void TF_SetXlaAutoJitMode(const char *mode);

// Whether the level that `TF_SetXlaAutoJitMode` set is above 0.
TF_CAPI_EXPORT unsigned char TF_GetXlaAutoJitEnabled(void);

// No function reads the size, so it is not kept.
TF_CAPI_EXPORT void TF_SetXlaMinClusterSize(int _size);

TF_CAPI_EXPORT void TF_SetXlaConstantFoldingDisabled(unsigned char should_enable);

TF_CAPI_EXPORT unsigned char TF_GetXlaConstantFoldingDisabled(void);

// `TF_AddGradientsWithPrefix` with no prefix.
TF_CAPI_EXPORT
void TF_AddGradients(struct TF_Graph *graph,
                     struct TF_Output *y,
                     int ny,
                     struct TF_Output *x,
                     int nx,
                     struct TF_Output *dx,
                     TF_Status *status,
                     struct TF_Output *dy);

// Adds operations that compute the gradient of the sum of all `y` by each `x`, and stores `nx`
// outputs in `dy`. One has a null `oper` if nothing flows back to that `x`. `dx` holds a gradient
// to start from for each `y`, or is null for ones. The new names lie under `prefix/`, which no
// operation may use yet; null picks a fresh prefix. A failure leaves the graph unchanged.
TF_CAPI_EXPORT
void TF_AddGradientsWithPrefix(struct TF_Graph *graph,
                               const char *prefix,
                               struct TF_Output *y,
                               int ny,
                               struct TF_Output *x,
                               int nx,
                               struct TF_Output *dx,
                               TF_Status *status,
                               struct TF_Output *dy);

// A tape that is not yet recording. Unless it is `persistent`, it gives gradients once. It
// computes them in `context`, and is deleted before it.
TF_CAPI_EXPORT
struct FF_Tape *FF_NewTape(struct TFE_Context *context,
                           bool persistent,
                           TF_Status *status);

// Stops the tape, and releases what it holds.
TF_CAPI_EXPORT void FF_DeleteTape(struct FF_Tape *tape);

// Starts or resumes recording the ops that the calling thread executes. Several tapes may record
// at once.
TF_CAPI_EXPORT void FF_TapeStart(struct FF_Tape *tape, TF_Status *status);

// Stops recording, and keeps what has been recorded.
TF_CAPI_EXPORT void FF_TapeStop(struct FF_Tape *tape);

// Makes a float or complex tensor, or the handle of a variable, a possible source of gradients.
TF_CAPI_EXPORT
void FF_TapeWatch(struct FF_Tape *tape,
                  struct TFE_TensorHandle *handle,
                  TF_Status *status);

// Stores in `gradients` the gradient of the sum of all `targets` by each of the `sources`, for the
// caller to delete. It is null for a source that reaches no target, and all are null after a
// failure. `target_gradients` holds a gradient to start from for each target; the array or any
// item may be null, for ones.
TF_CAPI_EXPORT
void FF_TapeGradient(struct FF_Tape *tape,
                     struct TFE_TensorHandle *const *targets,
                     int num_targets,
                     struct TFE_TensorHandle *const *sources,
                     int num_sources,
                     struct TFE_TensorHandle *const *target_gradients,
                     struct TFE_TensorHandle **gradients,
                     TF_Status *status);

// Gives `outputs`, which have just been computed from `inputs`, a custom gradient on the tapes
// that are recording on this thread. It takes the place of the gradients of the ops that computed
// them. `name` is for messages. `release_data` may be null; otherwise it is called once, when no
// tape needs `data` or when this call fails. Both callbacks run on whichever thread is using a
// tape.
TF_CAPI_EXPORT
void FF_RecordCustomGradient(const char *name,
                             struct TFE_TensorHandle *const *inputs,
                             int num_inputs,
                             struct TFE_TensorHandle *const *outputs,
                             int num_outputs,
                             FF_GradientFunction gradient_function,
                             void *data,
                             void (*release_data)(void *data),
                             TF_Status *status);

TF_CAPI_EXPORT struct TF_Graph *TF_NewGraph(void);

// The graph and its operations stay valid until every session on it is deleted too.
TF_CAPI_EXPORT void TF_DeleteGraph(struct TF_Graph *graph);

// Null if there is no such operation.
TF_CAPI_EXPORT
struct TF_Operation *TF_GraphOperationByName(struct TF_Graph *graph,
                                             const char *oper_name);

// Visits the operations in the order of their creation. `*pos` starts at 0; null marks the end.
TF_CAPI_EXPORT struct TF_Operation *TF_GraphNextOperation(struct TF_Graph *graph, size_t *pos);

// Writes a serialised `GraphDef`.
TF_CAPI_EXPORT
void TF_GraphToGraphDef(struct TF_Graph *graph,
                        struct TF_Buffer *output_graph_def,
                        TF_Status *status);

// Writes a serialised `VersionDef`.
TF_CAPI_EXPORT
void TF_GraphVersions(struct TF_Graph *graph,
                      struct TF_Buffer *output_version_def,
                      TF_Status *status);

// Writes the serialised `OpDef` of an op, or of a function of the graph.
TF_CAPI_EXPORT
void TF_GraphGetOpDef(struct TF_Graph *graph,
                      const char *op_name,
                      struct TF_Buffer *output_op_def,
                      TF_Status *status);

// The graph as text, which the caller releases with `free`.
TF_CAPI_EXPORT const char *TF_GraphDebugString(struct TF_Graph *graph, size_t *len);

// Starts an operation whose type is an op, or a function of the graph. `TF_FinishOperation`
// releases the result.
TF_CAPI_EXPORT
struct TF_OperationDescription *TF_NewOperation(struct TF_Graph *graph,
                                                const char *op_type,
                                                const char *oper_name);

// The same as `TF_NewOperation`.
TF_CAPI_EXPORT
struct TF_OperationDescription *TF_NewOperationLocked(struct TF_Graph *graph,
                                                      const char *op_type,
                                                      const char *oper_name);

TF_CAPI_EXPORT void TF_SetDevice(struct TF_OperationDescription *desc, const char *device);

// Passes the op's next argument, which takes one tensor.
TF_CAPI_EXPORT void TF_AddInput(struct TF_OperationDescription *desc, struct TF_Output input);

// Passes the op's next argument, which takes a list.
TF_CAPI_EXPORT
void TF_AddInputList(struct TF_OperationDescription *desc,
                     const struct TF_Output *inputs,
                     int num_inputs);

// Makes the operation run after `input`.
TF_CAPI_EXPORT
void TF_AddControlInput(struct TF_OperationDescription *desc,
                        struct TF_Operation *input);

// Asks for the same device as `op`, by adding to the attribute `_class`.
TF_CAPI_EXPORT void TF_ColocateWith(struct TF_OperationDescription *desc, struct TF_Operation *op);

// Checks the operation, infers its shapes and adds it to the graph. On failure the graph is
// unchanged and the result is null. Either way, `desc` is released.
TF_CAPI_EXPORT
struct TF_Operation *TF_FinishOperation(struct TF_OperationDescription *desc,
                                        TF_Status *status);

// The same as `TF_FinishOperation`.
TF_CAPI_EXPORT
struct TF_Operation *TF_FinishOperationLocked(struct TF_OperationDescription *desc,
                                              TF_Status *status);

// Feeds `dst` from `new_src` instead, whose type and shape must suit it.
TF_CAPI_EXPORT
void TF_UpdateEdge(struct TF_Graph *graph,
                   struct TF_Output new_src,
                   struct TF_Input dst,
                   TF_Status *status);

// Makes `op` run after `input`, unless that would close a cycle.
TF_CAPI_EXPORT
void TF_AddOperationControlInput(struct TF_Graph *graph,
                                 struct TF_Operation *op,
                                 struct TF_Operation *input);

TF_CAPI_EXPORT void TF_RemoveAllControlInputs(struct TF_Graph *graph, struct TF_Operation *op);

// Takes a serialised `AttrValue`, which must not change the types of the operation's inputs or
// outputs.
TF_CAPI_EXPORT
void TF_SetAttr(struct TF_Graph *graph,
                struct TF_Operation *op,
                const char *attr_name,
                struct TF_Buffer *attr_value_proto,
                TF_Status *status);

// An attribute that the op declares returns to its default, and must have one.
TF_CAPI_EXPORT
void TF_ClearAttr(struct TF_Graph *graph,
                  struct TF_Operation *op,
                  const char *attr_name,
                  TF_Status *status);

// Takes a serialised `FullTypeDef`, which is kept for export.
TF_CAPI_EXPORT
void TF_SetFullType(struct TF_Graph *graph,
                    struct TF_Operation *op,
                    const struct TF_Buffer *full_type_proto);

TF_CAPI_EXPORT
void TF_SetRequestedDevice(struct TF_Graph *graph,
                           struct TF_Operation *op,
                           const char *device);

// Gives the `While` operation `dst` one more input and output.
TF_CAPI_EXPORT
void TF_AddWhileInputHack(struct TF_Graph *graph,
                          struct TF_Output new_src,
                          struct TF_Operation *dst,
                          TF_Status *status);

// Makes a function whose body is `opers`, or with `num_opers` -1 every operation that is not an
// input. Edges into the body must come from `inputs`. `output_names` and `description` may be
// null.
TF_CAPI_EXPORT
struct TF_Function *TF_GraphToFunction(const struct TF_Graph *fn_body,
                                       const char *fn_name,
                                       unsigned char append_hash_to_fn_name,
                                       int num_opers,
                                       const struct TF_Operation *const *opers,
                                       int ninputs,
                                       const struct TF_Output *inputs,
                                       int noutputs,
                                       const struct TF_Output *outputs,
                                       const char *const *output_names,
                                       const struct TF_FunctionOptions *opts,
                                       const char *description,
                                       TF_Status *status);

// `TF_GraphToFunction`, with operations that every call runs. `control_output_names` may be null.
TF_CAPI_EXPORT
struct TF_Function *TF_GraphToFunctionWithControlOutputs(const struct TF_Graph *fn_body,
                                                         const char *fn_name,
                                                         unsigned char append_hash_to_fn_name,
                                                         int num_opers,
                                                         const struct TF_Operation *const *opers,
                                                         int ninputs,
                                                         const struct TF_Output *inputs,
                                                         int noutputs,
                                                         const struct TF_Output *outputs,
                                                         const char *const *output_names,
                                                         int ncontrol_outputs,
                                                         const struct TF_Operation *const *control_outputs,
                                                         const char *const *control_output_names,
                                                         const struct TF_FunctionOptions *_opts,
                                                         const char *description,
                                                         TF_Status *status);

// Takes a serialised `FunctionDef`. Its body is checked when it is first called.
TF_CAPI_EXPORT
struct TF_Function *TF_FunctionImportFunctionDef(const void *proto,
                                                 size_t proto_len,
                                                 TF_Status *status);

TF_CAPI_EXPORT void TF_DeleteFunction(struct TF_Function *func);

TF_CAPI_EXPORT const char *TF_FunctionName(struct TF_Function *func);

// Writes a serialised `FunctionDef`.
TF_CAPI_EXPORT
void TF_FunctionToFunctionDef(struct TF_Function *func,
                              struct TF_Buffer *output_func_def,
                              TF_Status *status);

// The definition as text, which the caller releases with `free`.
TF_CAPI_EXPORT char *TF_FunctionDebugString(struct TF_Function *func, size_t *len);

// Takes a serialised `AttrValue`, which replaces any earlier one.
TF_CAPI_EXPORT
void TF_FunctionSetAttrValueProto(struct TF_Function *func,
                                  const char *attr_name,
                                  const void *proto,
                                  size_t proto_len,
                                  TF_Status *status);

// Writes a serialised `AttrValue`.
TF_CAPI_EXPORT
void TF_FunctionGetAttrValueProto(struct TF_Function *func,
                                  const char *attr_name,
                                  struct TF_Buffer *output_attr_value,
                                  TF_Status *status);

// Lets operations of the graph call `func` by its name. `grad`, which may be null, is added too,
// as its gradient. Adding the same function again changes nothing.
TF_CAPI_EXPORT
void TF_GraphCopyFunction(struct TF_Graph *g,
                          const struct TF_Function *func,
                          const struct TF_Function *grad,
                          TF_Status *status);

TF_CAPI_EXPORT
void TF_GraphRemoveFunction(struct TF_Graph *g,
                            const char *func_name,
                            TF_Status *status);

TF_CAPI_EXPORT int TF_GraphNumFunctions(struct TF_Graph *g);

// Writes up to `max_func` new functions, which the caller deletes, and returns how many it wrote.
TF_CAPI_EXPORT
int TF_GraphGetFunctions(struct TF_Graph *g,
                         struct TF_Function **funcs,
                         int max_func,
                         TF_Status *status);

TF_CAPI_EXPORT
struct TF_AttrMetadata TF_OperationGetAttrMetadata(struct TF_Operation *oper,
                                                   const char *attr_name,
                                                   TF_Status *status);

// Copies up to `max_length` bytes, with no terminating zero.
TF_CAPI_EXPORT
void TF_OperationGetAttrString(struct TF_Operation *oper,
                               const char *attr_name,
                               void *value,
                               size_t max_length,
                               TF_Status *status);

// Copies up to `max_values` strings into `storage`, and points `values` at them.
TF_CAPI_EXPORT
void TF_OperationGetAttrStringList(struct TF_Operation *oper,
                                   const char *attr_name,
                                   void **values,
                                   size_t *lengths,
                                   int max_values,
                                   void *storage,
                                   size_t storage_size,
                                   TF_Status *status);

TF_CAPI_EXPORT
void TF_OperationGetAttrInt(struct TF_Operation *oper,
                            const char *attr_name,
                            int64_t *value,
                            TF_Status *status);

TF_CAPI_EXPORT
void TF_OperationGetAttrIntList(struct TF_Operation *oper,
                                const char *attr_name,
                                int64_t *values,
                                int max_values,
                                TF_Status *status);

TF_CAPI_EXPORT
void TF_OperationGetAttrFloat(struct TF_Operation *oper,
                              const char *attr_name,
                              float *value,
                              TF_Status *status);

TF_CAPI_EXPORT
void TF_OperationGetAttrFloatList(struct TF_Operation *oper,
                                  const char *attr_name,
                                  float *values,
                                  int max_values,
                                  TF_Status *status);

TF_CAPI_EXPORT
void TF_OperationGetAttrBool(struct TF_Operation *oper,
                             const char *attr_name,
                             unsigned char *value,
                             TF_Status *status);

TF_CAPI_EXPORT
void TF_OperationGetAttrBoolList(struct TF_Operation *oper,
                                 const char *attr_name,
                                 unsigned char *values,
                                 int max_values,
                                 TF_Status *status);

TF_CAPI_EXPORT
void TF_OperationGetAttrType(struct TF_Operation *oper,
                             const char *attr_name,
                             TF_DataType *value,
                             TF_Status *status);

TF_CAPI_EXPORT
void TF_OperationGetAttrTypeList(struct TF_Operation *oper,
                                 const char *attr_name,
                                 TF_DataType *values,
                                 int max_values,
                                 TF_Status *status);

// Writes up to `num_dims` sizes, with -1 for an unknown one.
TF_CAPI_EXPORT
void TF_OperationGetAttrShape(struct TF_Operation *oper,
                              const char *attr_name,
                              int64_t *value,
                              int num_dims,
                              TF_Status *status);

// Copies up to `num_shapes` shapes into `storage`, and points `dims` at them. An unknown rank is
// -1.
TF_CAPI_EXPORT
void TF_OperationGetAttrShapeList(struct TF_Operation *oper,
                                  const char *attr_name,
                                  int64_t **dims,
                                  int *num_dims,
                                  int num_shapes,
                                  int64_t *storage,
                                  int storage_size,
                                  TF_Status *status);

// Writes a serialised `TensorShapeProto`.
TF_CAPI_EXPORT
void TF_OperationGetAttrTensorShapeProto(struct TF_Operation *oper,
                                         const char *attr_name,
                                         struct TF_Buffer *value,
                                         TF_Status *status);

// Writes up to `max_values` new buffers, which the caller deletes.
TF_CAPI_EXPORT
void TF_OperationGetAttrTensorShapeProtoList(struct TF_Operation *oper,
                                             const char *attr_name,
                                             struct TF_Buffer **values,
                                             int max_values,
                                             TF_Status *status);

// Writes a new tensor, which the caller deletes.
TF_CAPI_EXPORT
void TF_OperationGetAttrTensor(struct TF_Operation *oper,
                               const char *attr_name,
                               struct TF_Tensor **value,
                               TF_Status *status);

// Writes up to `max_values` new tensors, which the caller deletes.
TF_CAPI_EXPORT
void TF_OperationGetAttrTensorList(struct TF_Operation *oper,
                                   const char *attr_name,
                                   struct TF_Tensor **values,
                                   int max_values,
                                   TF_Status *status);

// Writes a serialised `AttrValue`.
TF_CAPI_EXPORT
void TF_OperationGetAttrValueProto(struct TF_Operation *oper,
                                   const char *attr_name,
                                   struct TF_Buffer *output_attr_value,
                                   TF_Status *status);

TF_CAPI_EXPORT int TF_OperationGetNumAttrs(struct TF_Operation *oper);

// -1 if there is no such attribute.
TF_CAPI_EXPORT int TF_OperationGetAttrNameLength(struct TF_Operation *oper, int i);

// Copies the name of attribute `i`, with no terminating zero.
TF_CAPI_EXPORT
void TF_OperationGetAttrName(struct TF_Operation *oper,
                             int i,
                             char *output,
                             TF_Status *status);

TF_CAPI_EXPORT struct TF_ImportGraphDefOptions *TF_NewImportGraphDefOptions(void);

TF_CAPI_EXPORT void TF_DeleteImportGraphDefOptions(struct TF_ImportGraphDefOptions *opts);

// Imported operations are named `prefix/name`.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsSetPrefix(struct TF_ImportGraphDefOptions *opts,
                                       const char *prefix);

// For operations that name no device.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsSetDefaultDevice(struct TF_ImportGraphDefOptions *opts,
                                              const char *device);

// A name that is taken gains a suffix, instead of failing the import.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsSetUniquifyNames(struct TF_ImportGraphDefOptions *opts,
                                              unsigned char uniquify_names);

// A prefix that is taken gains a suffix.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsSetUniquifyPrefix(struct TF_ImportGraphDefOptions *opts,
                                               unsigned char uniquify_prefix);

// Whether colocation with a node that the `GraphDef` lacks is an error, as it is by default.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsSetValidateColocationConstraints(struct TF_ImportGraphDefOptions *opts,
                                                              unsigned char enable);

// Imported inputs that name `src_name:src_index` take the existing tensor `dst` instead.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsAddInputMapping(struct TF_ImportGraphDefOptions *opts,
                                             const char *src_name,
                                             int src_index,
                                             struct TF_Output dst);

// Imported operations that run after `src_name` run after the existing `dst` instead.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsRemapControlDependency(struct TF_ImportGraphDefOptions *opts,
                                                    const char *src_name,
                                                    struct TF_Operation *dst);

// Every imported operation runs after `oper`.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsAddControlDependency(struct TF_ImportGraphDefOptions *opts,
                                                  struct TF_Operation *oper);

// Asks for an output, by its name in the `GraphDef`. If it is mapped, what it maps to is returned.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsAddReturnOutput(struct TF_ImportGraphDefOptions *opts,
                                             const char *oper_name,
                                             int index);

// Asks for an operation, by its name in the `GraphDef`.
TF_CAPI_EXPORT
void TF_ImportGraphDefOptionsAddReturnOperation(struct TF_ImportGraphDefOptions *opts,
                                                const char *oper_name);

TF_CAPI_EXPORT
int TF_ImportGraphDefOptionsNumReturnOutputs(const struct TF_ImportGraphDefOptions *opts);

TF_CAPI_EXPORT
int TF_ImportGraphDefOptionsNumReturnOperations(const struct TF_ImportGraphDefOptions *opts);

TF_CAPI_EXPORT
void TF_ImportGraphDefResultsReturnOutputs(struct TF_ImportGraphDefResults *results,
                                           int *num_outputs,
                                           struct TF_Output **outputs);

TF_CAPI_EXPORT
void TF_ImportGraphDefResultsReturnOperations(struct TF_ImportGraphDefResults *results,
                                              int *num_opers,
                                              struct TF_Operation ***opers);

// The input mappings whose source is not in the `GraphDef`.
TF_CAPI_EXPORT
void TF_ImportGraphDefResultsMissingUnusedInputMappings(struct TF_ImportGraphDefResults *results,
                                                        int *num_missing_unused_input_mappings,
                                                        const char ***src_names,
                                                        int **src_indexes);

TF_CAPI_EXPORT void TF_DeleteImportGraphDefResults(struct TF_ImportGraphDefResults *results);

// Adds the operations and functions of a serialised `GraphDef`. On failure the graph is unchanged.
TF_CAPI_EXPORT
void TF_GraphImportGraphDef(struct TF_Graph *graph,
                            const struct TF_Buffer *graph_def,
                            const struct TF_ImportGraphDefOptions *options,
                            TF_Status *status);

// `TF_GraphImportGraphDef`, with what the options asked for.
TF_CAPI_EXPORT
struct TF_ImportGraphDefResults *TF_GraphImportGraphDefWithResults(struct TF_Graph *graph,
                                                                   const struct TF_Buffer *graph_def,
                                                                   const struct TF_ImportGraphDefOptions *options,
                                                                   TF_Status *status);

// `TF_GraphImportGraphDef`, writing the outputs that the options asked for.
TF_CAPI_EXPORT
void TF_GraphImportGraphDefWithReturnOutputs(struct TF_Graph *graph,
                                             const struct TF_Buffer *graph_def,
                                             const struct TF_ImportGraphDefOptions *options,
                                             struct TF_Output *return_outputs,
                                             int num_return_outputs,
                                             TF_Status *status);

// Gives `TF_UNIMPLEMENTED`: the buffer would hold an object of TensorFlow's C++.
TF_CAPI_EXPORT
struct TF_ImportGraphDefResults *TF_GraphImportGraphDefWithResultsNoSerialization(struct TF_Graph *_graph,
                                                                                  const struct TF_Buffer *_graph_def,
                                                                                  const struct TF_ImportGraphDefOptions *_options,
                                                                                  TF_Status *status);

// A new buffer with the serialised `OpList` of every op, whether or not it has a kernel.
TF_CAPI_EXPORT struct TF_Buffer *TF_GetAllOpList(void);

TF_CAPI_EXPORT int TF_OpIsStateful(const char *op_type, TF_Status *status);

// The name of the attribute that holds the length of a list argument.
TF_CAPI_EXPORT
const char *TF_GetNumberAttrForOpListInput(const char *op_name,
                                           int input_index,
                                           TF_Status *status);

// Takes a serialised `OpList`.
TF_CAPI_EXPORT
struct TF_ApiDefMap *TF_NewApiDefMap(struct TF_Buffer *op_list_buffer,
                                     TF_Status *status);

TF_CAPI_EXPORT void TF_DeleteApiDefMap(struct TF_ApiDefMap *apimap);

// Overrides entries with `ApiDefs` in the text format. It must come before any `TF_ApiDefMapGet`.
TF_CAPI_EXPORT
void TF_ApiDefMapPut(struct TF_ApiDefMap *api_def_map,
                     const char *text,
                     size_t text_len,
                     TF_Status *status);

// A new buffer with an op's serialised `ApiDef`, or null if the map has no such op.
TF_CAPI_EXPORT
struct TF_Buffer *TF_ApiDefMapGet(struct TF_ApiDefMap *api_def_map,
                                  const char *name,
                                  size_t name_len,
                                  TF_Status *status);

TF_CAPI_EXPORT const char *TF_OperationName(struct TF_Operation *oper);

TF_CAPI_EXPORT const char *TF_OperationOpType(struct TF_Operation *oper);

// The requested device, or "".
TF_CAPI_EXPORT const char *TF_OperationDevice(struct TF_Operation *oper);

TF_CAPI_EXPORT int TF_OperationNumOutputs(struct TF_Operation *oper);

// 0 if there is no such output. A reference to a variable is 100 above the variable's type.
TF_CAPI_EXPORT TF_DataType TF_OperationOutputType(struct TF_Output oper_out);

// How many tensors an output argument has, or -1.
TF_CAPI_EXPORT
int TF_OperationOutputListLength(struct TF_Operation *oper,
                                 const char *arg_name,
                                 TF_Status *status);

TF_CAPI_EXPORT int TF_OperationNumInputs(struct TF_Operation *oper);

// 0 if there is no such input.
TF_CAPI_EXPORT TF_DataType TF_OperationInputType(struct TF_Input oper_in);

// How many tensors an input argument has, or -1.
TF_CAPI_EXPORT
int TF_OperationInputListLength(struct TF_Operation *oper,
                                const char *arg_name,
                                TF_Status *status);

// What feeds an input, or `{NULL, -1}` if there is no such input.
TF_CAPI_EXPORT struct TF_Output TF_OperationInput(struct TF_Input oper_in);

// What feeds each of the first `max_inputs` inputs.
TF_CAPI_EXPORT
void TF_OperationAllInputs(struct TF_Operation *oper,
                           struct TF_Output *inputs,
                           int max_inputs);

TF_CAPI_EXPORT int TF_OperationOutputNumConsumers(struct TF_Output oper_out);

// Writes up to `max_consumers` of the inputs that take this output, and returns how many there
// are.
TF_CAPI_EXPORT
int TF_OperationOutputConsumers(struct TF_Output oper_out,
                                struct TF_Input *consumers,
                                int max_consumers);

TF_CAPI_EXPORT int TF_OperationNumControlInputs(struct TF_Operation *oper);

// Writes up to `max_control_inputs` of them, and returns how many there are.
TF_CAPI_EXPORT
int TF_OperationGetControlInputs(struct TF_Operation *oper,
                                 struct TF_Operation **control_inputs,
                                 int max_control_inputs);

TF_CAPI_EXPORT int TF_OperationNumControlOutputs(struct TF_Operation *oper);

// Writes up to `max_control_outputs` of the operations that wait for this one, and returns how
// many there are.
TF_CAPI_EXPORT
int TF_OperationGetControlOutputs(struct TF_Operation *oper,
                                  struct TF_Operation **control_outputs,
                                  int max_control_outputs);

// Writes a serialised `NodeDef`.
TF_CAPI_EXPORT
void TF_OperationToNodeDef(struct TF_Operation *oper,
                           struct TF_Buffer *output_node_def,
                           TF_Status *status);

TF_CAPI_EXPORT
void TF_SetAttrString(struct TF_OperationDescription *desc,
                      const char *attr_name,
                      const void *value,
                      size_t length);

// Setting `_class` replaces the colocations so far.
TF_CAPI_EXPORT
void TF_SetAttrStringList(struct TF_OperationDescription *desc,
                          const char *attr_name,
                          const void *const *values,
                          const size_t *lengths,
                          int num_values);

TF_CAPI_EXPORT
void TF_SetAttrInt(struct TF_OperationDescription *desc,
                   const char *attr_name,
                   int64_t value);

TF_CAPI_EXPORT
void TF_SetAttrIntList(struct TF_OperationDescription *desc,
                       const char *attr_name,
                       const int64_t *values,
                       int num_values);

TF_CAPI_EXPORT
void TF_SetAttrFloat(struct TF_OperationDescription *desc,
                     const char *attr_name,
                     float value);

TF_CAPI_EXPORT
void TF_SetAttrFloatList(struct TF_OperationDescription *desc,
                         const char *attr_name,
                         const float *values,
                         int num_values);

TF_CAPI_EXPORT
void TF_SetAttrBool(struct TF_OperationDescription *desc,
                    const char *attr_name,
                    unsigned char value);

TF_CAPI_EXPORT
void TF_SetAttrBoolList(struct TF_OperationDescription *desc,
                        const char *attr_name,
                        const unsigned char *values,
                        int num_values);

TF_CAPI_EXPORT
void TF_SetAttrType(struct TF_OperationDescription *desc,
                    const char *attr_name,
                    TF_DataType value);

TF_CAPI_EXPORT
void TF_SetAttrTypeList(struct TF_OperationDescription *desc,
                        const char *attr_name,
                        const TF_DataType *values,
                        int num_values);

// For the body of a function: the value is that of the function's attribute named `placeholder`.
TF_CAPI_EXPORT
void TF_SetAttrPlaceholder(struct TF_OperationDescription *desc,
                           const char *attr_name,
                           const char *placeholder);

// Refers to the function whose name is the `length` bytes at `value`.
TF_CAPI_EXPORT
void TF_SetAttrFuncName(struct TF_OperationDescription *desc,
                        const char *attr_name,
                        const char *value,
                        size_t length);

// A size of -1 is unknown, and so is a `num_dims` of -1.
TF_CAPI_EXPORT
void TF_SetAttrShape(struct TF_OperationDescription *desc,
                     const char *attr_name,
                     const int64_t *dims,
                     int num_dims);

TF_CAPI_EXPORT
void TF_SetAttrShapeList(struct TF_OperationDescription *desc,
                         const char *attr_name,
                         const int64_t *const *dims,
                         const int *num_dims,
                         int num_shapes);

// Takes a serialised `TensorShapeProto`.
TF_CAPI_EXPORT
void TF_SetAttrTensorShapeProto(struct TF_OperationDescription *desc,
                                const char *attr_name,
                                const void *proto,
                                size_t proto_len,
                                TF_Status *status);

TF_CAPI_EXPORT
void TF_SetAttrTensorShapeProtoList(struct TF_OperationDescription *desc,
                                    const char *attr_name,
                                    const void *const *protos,
                                    const size_t *proto_lens,
                                    int num_shapes,
                                    TF_Status *status);

// Copies the tensor.
TF_CAPI_EXPORT
void TF_SetAttrTensor(struct TF_OperationDescription *desc,
                      const char *attr_name,
                      struct TF_Tensor *value,
                      TF_Status *status);

TF_CAPI_EXPORT
void TF_SetAttrTensorList(struct TF_OperationDescription *desc,
                          const char *attr_name,
                          struct TF_Tensor *const *values,
                          int num_values,
                          TF_Status *status);

// Takes a serialised `AttrValue`.
TF_CAPI_EXPORT
void TF_SetAttrValueProto(struct TF_OperationDescription *desc,
                          const char *attr_name,
                          const void *proto,
                          size_t proto_len,
                          TF_Status *status);

// Adds to what is known of a shape, with which it must agree. A size of -1 is unknown, and so is a
// `num_dims` of -1.
TF_CAPI_EXPORT
void TF_GraphSetTensorShape(struct TF_Graph *graph,
                            struct TF_Output output,
                            const int64_t *dims,
                            int num_dims,
                            TF_Status *status);

// -1 if the rank is unknown.
TF_CAPI_EXPORT
int TF_GraphGetTensorNumDims(struct TF_Graph *graph,
                             struct TF_Output output,
                             TF_Status *status);

// Writes the sizes, with -1 for an unknown one. `num_dims` must be what `TF_GraphGetTensorNumDims`
// returns.
TF_CAPI_EXPORT
void TF_GraphGetTensorShape(struct TF_Graph *graph,
                            struct TF_Output output,
                            int64_t *dims,
                            int num_dims,
                            TF_Status *status);

// What a resource or variant holds, as a new buffer with a serialised `HandleData`; null if that
// is unknown.
TF_CAPI_EXPORT
struct TF_Buffer *TF_GetHandleShapeAndType(struct TF_Graph *graph,
                                           struct TF_Output output);

// States what a resource or variant holds: the first item of a serialised `HandleData`.
TF_CAPI_EXPORT
void TF_SetHandleShapeAndType(struct TF_Graph *graph,
                              struct TF_Output output,
                              const void *proto,
                              size_t proto_len,
                              TF_Status *status);

// Has no effect: an op without a shape function always has unknown shapes.
TF_CAPI_EXPORT void TF_SetRequireShapeInferenceFns(struct TF_Graph *_graph, bool _require);

// Starts a loop whose variables begin as `inputs`. `g` does not change until `TF_FinishWhile`; on
// success, that or `TF_AbortWhile` must follow.
TF_CAPI_EXPORT
struct TF_WhileParams TF_NewWhile(struct TF_Graph *g,
                                  struct TF_Output *inputs,
                                  int ninputs,
                                  TF_Status *status);

// Adds the loop to its graph, writes the variables' final values to `outputs`, and releases what
// `params` holds.
TF_CAPI_EXPORT
void TF_FinishWhile(const struct TF_WhileParams *params,
                    TF_Status *status,
                    struct TF_Output *outputs);

// `TF_FinishWhile` without releasing anything.
TF_CAPI_EXPORT
void TF_FinishWhileHelper(const struct TF_WhileParams *params,
                          TF_Status *status,
                          struct TF_Output *outputs);

// Releases what `params` holds, and adds no loop.
TF_CAPI_EXPORT void TF_AbortWhile(const struct TF_WhileParams *params);

// A new buffer with a serialised `KernelList`. A built-in op has one entry for all its types, with
// a constraint only where the kernel takes fewer than the signature allows. Plugins' kernels are
// listed as they were registered.
TF_CAPI_EXPORT struct TF_Buffer *TF_GetAllRegisteredKernels(TF_Status *status);

// `TF_GetAllRegisteredKernels` for one op. The list is empty if the op has no kernel or does not
// exist.
TF_CAPI_EXPORT struct TF_Buffer *TF_GetRegisteredKernelsForOp(const char *name, TF_Status *status);

TF_CAPI_EXPORT
void TFE_MonitoringCounterCellIncrementBy(struct TFE_MonitoringCounterCell *cell,
                                          int64_t value);

TF_CAPI_EXPORT int64_t TFE_MonitoringCounterCellValue(struct TFE_MonitoringCounterCell *cell);

TF_CAPI_EXPORT
struct TFE_MonitoringCounter0 *TFE_MonitoringNewCounter0(const char *name,
                                                         TF_Status *status,
                                                         const char *_description);

TF_CAPI_EXPORT void TFE_MonitoringDeleteCounter0(struct TFE_MonitoringCounter0 *counter);

TF_CAPI_EXPORT
struct TFE_MonitoringCounterCell *TFE_MonitoringGetCellCounter0(struct TFE_MonitoringCounter0 *counter);

TF_CAPI_EXPORT
struct TFE_MonitoringCounter1 *TFE_MonitoringNewCounter1(const char *name,
                                                         TF_Status *status,
                                                         const char *_description,
                                                         const char *_label1);

TF_CAPI_EXPORT void TFE_MonitoringDeleteCounter1(struct TFE_MonitoringCounter1 *counter);

TF_CAPI_EXPORT
struct TFE_MonitoringCounterCell *TFE_MonitoringGetCellCounter1(struct TFE_MonitoringCounter1 *counter,
                                                                const char *label1);

TF_CAPI_EXPORT
struct TFE_MonitoringCounter2 *TFE_MonitoringNewCounter2(const char *name,
                                                         TF_Status *status,
                                                         const char *_description,
                                                         const char *_label1,
                                                         const char *_label2);

TF_CAPI_EXPORT void TFE_MonitoringDeleteCounter2(struct TFE_MonitoringCounter2 *counter);

TF_CAPI_EXPORT
struct TFE_MonitoringCounterCell *TFE_MonitoringGetCellCounter2(struct TFE_MonitoringCounter2 *counter,
                                                                const char *label1,
                                                                const char *label2);

TF_CAPI_EXPORT
void TFE_MonitoringIntGaugeCellSet(struct TFE_MonitoringIntGaugeCell *cell,
                                   int64_t value);

TF_CAPI_EXPORT int64_t TFE_MonitoringIntGaugeCellValue(struct TFE_MonitoringIntGaugeCell *cell);

TF_CAPI_EXPORT
struct TFE_MonitoringIntGauge0 *TFE_MonitoringNewIntGauge0(const char *name,
                                                           TF_Status *status,
                                                           const char *_description);

TF_CAPI_EXPORT void TFE_MonitoringDeleteIntGauge0(struct TFE_MonitoringIntGauge0 *gauge);

TF_CAPI_EXPORT
struct TFE_MonitoringIntGaugeCell *TFE_MonitoringGetCellIntGauge0(struct TFE_MonitoringIntGauge0 *gauge);

TF_CAPI_EXPORT
struct TFE_MonitoringIntGauge1 *TFE_MonitoringNewIntGauge1(const char *name,
                                                           TF_Status *status,
                                                           const char *_description,
                                                           const char *_label1);

TF_CAPI_EXPORT void TFE_MonitoringDeleteIntGauge1(struct TFE_MonitoringIntGauge1 *gauge);

TF_CAPI_EXPORT
struct TFE_MonitoringIntGaugeCell *TFE_MonitoringGetCellIntGauge1(struct TFE_MonitoringIntGauge1 *gauge,
                                                                  const char *label1);

TF_CAPI_EXPORT
struct TFE_MonitoringIntGauge2 *TFE_MonitoringNewIntGauge2(const char *name,
                                                           TF_Status *status,
                                                           const char *_description,
                                                           const char *_label1,
                                                           const char *_label2);

TF_CAPI_EXPORT void TFE_MonitoringDeleteIntGauge2(struct TFE_MonitoringIntGauge2 *gauge);

TF_CAPI_EXPORT
struct TFE_MonitoringIntGaugeCell *TFE_MonitoringGetCellIntGauge2(struct TFE_MonitoringIntGauge2 *gauge,
                                                                  const char *label1,
                                                                  const char *label2);

TF_CAPI_EXPORT
void TFE_MonitoringBoolGaugeCellSet(struct TFE_MonitoringBoolGaugeCell *cell,
                                    bool value);

TF_CAPI_EXPORT bool TFE_MonitoringBoolGaugeCellValue(struct TFE_MonitoringBoolGaugeCell *cell);

TF_CAPI_EXPORT
struct TFE_MonitoringBoolGauge0 *TFE_MonitoringNewBoolGauge0(const char *name,
                                                             TF_Status *status,
                                                             const char *_description);

TF_CAPI_EXPORT void TFE_MonitoringDeleteBoolGauge0(struct TFE_MonitoringBoolGauge0 *gauge);

TF_CAPI_EXPORT
struct TFE_MonitoringBoolGaugeCell *TFE_MonitoringGetCellBoolGauge0(struct TFE_MonitoringBoolGauge0 *gauge);

TF_CAPI_EXPORT
struct TFE_MonitoringBoolGauge1 *TFE_MonitoringNewBoolGauge1(const char *name,
                                                             TF_Status *status,
                                                             const char *_description,
                                                             const char *_label1);

TF_CAPI_EXPORT void TFE_MonitoringDeleteBoolGauge1(struct TFE_MonitoringBoolGauge1 *gauge);

TF_CAPI_EXPORT
struct TFE_MonitoringBoolGaugeCell *TFE_MonitoringGetCellBoolGauge1(struct TFE_MonitoringBoolGauge1 *gauge,
                                                                    const char *label1);

TF_CAPI_EXPORT
struct TFE_MonitoringBoolGauge2 *TFE_MonitoringNewBoolGauge2(const char *name,
                                                             TF_Status *status,
                                                             const char *_description,
                                                             const char *_label1,
                                                             const char *_label2);

TF_CAPI_EXPORT void TFE_MonitoringDeleteBoolGauge2(struct TFE_MonitoringBoolGauge2 *gauge);

TF_CAPI_EXPORT
struct TFE_MonitoringBoolGaugeCell *TFE_MonitoringGetCellBoolGauge2(struct TFE_MonitoringBoolGauge2 *gauge,
                                                                    const char *label1,
                                                                    const char *label2);

// Buckets whose limits start at `scale` and grow by a factor, and a last one for all that is
// larger. Limits that do not rise are refused when a sampler is made from them.
TF_CAPI_EXPORT
struct TFE_MonitoringBuckets *TFE_MonitoringNewExponentialBuckets(double scale,
                                                                  double growth_factor,
                                                                  int bucket_count);

// Samplers that were made from them are not affected.
TF_CAPI_EXPORT void TFE_MonitoringDeleteBuckets(struct TFE_MonitoringBuckets *buckets);

TF_CAPI_EXPORT
void TFE_MonitoringSamplerCellAdd(struct TFE_MonitoringSamplerCell *cell,
                                  double value);

// Overwrites `buf`, which may be uninitialised, with a serialised `HistogramProto`.
TF_CAPI_EXPORT
void TFE_MonitoringSamplerCellValue(struct TFE_MonitoringSamplerCell *cell,
                                    struct TF_Buffer *buf);

TF_CAPI_EXPORT
struct TFE_MonitoringSampler0 *TFE_MonitoringNewSampler0(const char *name,
                                                         struct TFE_MonitoringBuckets *buckets,
                                                         TF_Status *status,
                                                         const char *_description);

TF_CAPI_EXPORT void TFE_MonitoringDeleteSampler0(struct TFE_MonitoringSampler0 *sampler);

TF_CAPI_EXPORT
struct TFE_MonitoringSamplerCell *TFE_MonitoringGetCellSampler0(struct TFE_MonitoringSampler0 *sampler);

TF_CAPI_EXPORT
struct TFE_MonitoringSampler1 *TFE_MonitoringNewSampler1(const char *name,
                                                         struct TFE_MonitoringBuckets *buckets,
                                                         TF_Status *status,
                                                         const char *_description,
                                                         const char *_label1);

TF_CAPI_EXPORT void TFE_MonitoringDeleteSampler1(struct TFE_MonitoringSampler1 *sampler);

TF_CAPI_EXPORT
struct TFE_MonitoringSamplerCell *TFE_MonitoringGetCellSampler1(struct TFE_MonitoringSampler1 *sampler,
                                                                const char *label1);

TF_CAPI_EXPORT
struct TFE_MonitoringSampler2 *TFE_MonitoringNewSampler2(const char *name,
                                                         struct TFE_MonitoringBuckets *buckets,
                                                         TF_Status *status,
                                                         const char *_description,
                                                         const char *_label1,
                                                         const char *_label2);

TF_CAPI_EXPORT void TFE_MonitoringDeleteSampler2(struct TFE_MonitoringSampler2 *sampler);

TF_CAPI_EXPORT
struct TFE_MonitoringSamplerCell *TFE_MonitoringGetCellSampler2(struct TFE_MonitoringSampler2 *sampler,
                                                                const char *label1,
                                                                const char *label2);

TF_CAPI_EXPORT
void TFE_MonitoringStringGaugeCellSet(struct TFE_MonitoringStringGaugeCell *cell,
                                      const char *value);

// Overwrites `buf`, which may be uninitialised, with a copy of the string.
TF_CAPI_EXPORT
void TFE_MonitoringStringGaugeCellValue(struct TFE_MonitoringStringGaugeCell *cell,
                                        struct TF_Buffer *buf);

TF_CAPI_EXPORT
struct TFE_MonitoringStringGauge0 *TFE_MonitoringNewStringGauge0(const char *name,
                                                                 TF_Status *status,
                                                                 const char *_description);

TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge0(struct TFE_MonitoringStringGauge0 *gauge);

TF_CAPI_EXPORT
struct TFE_MonitoringStringGaugeCell *TFE_MonitoringGetCellStringGauge0(struct TFE_MonitoringStringGauge0 *gauge);

TF_CAPI_EXPORT
struct TFE_MonitoringStringGauge1 *TFE_MonitoringNewStringGauge1(const char *name,
                                                                 TF_Status *status,
                                                                 const char *_description,
                                                                 const char *_label1);

TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge1(struct TFE_MonitoringStringGauge1 *gauge);

TF_CAPI_EXPORT
struct TFE_MonitoringStringGaugeCell *TFE_MonitoringGetCellStringGauge1(struct TFE_MonitoringStringGauge1 *gauge,
                                                                        const char *label1);

TF_CAPI_EXPORT
struct TFE_MonitoringStringGauge2 *TFE_MonitoringNewStringGauge2(const char *name,
                                                                 TF_Status *status,
                                                                 const char *_description,
                                                                 const char *_label1,
                                                                 const char *_label2);

TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge2(struct TFE_MonitoringStringGauge2 *gauge);

TF_CAPI_EXPORT
struct TFE_MonitoringStringGaugeCell *TFE_MonitoringGetCellStringGauge2(struct TFE_MonitoringStringGauge2 *gauge,
                                                                        const char *label1,
                                                                        const char *label2);

TF_CAPI_EXPORT
struct TFE_MonitoringStringGauge3 *TFE_MonitoringNewStringGauge3(const char *name,
                                                                 TF_Status *status,
                                                                 const char *_description,
                                                                 const char *_label1,
                                                                 const char *_label2,
                                                                 const char *_label3);

TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge3(struct TFE_MonitoringStringGauge3 *gauge);

TF_CAPI_EXPORT
struct TFE_MonitoringStringGaugeCell *TFE_MonitoringGetCellStringGauge3(struct TFE_MonitoringStringGauge3 *gauge,
                                                                        const char *label1,
                                                                        const char *label2,
                                                                        const char *label3);

TF_CAPI_EXPORT
struct TFE_MonitoringStringGauge4 *TFE_MonitoringNewStringGauge4(const char *name,
                                                                 TF_Status *status,
                                                                 const char *_description,
                                                                 const char *_label1,
                                                                 const char *_label2,
                                                                 const char *_label3,
                                                                 const char *_label4);

TF_CAPI_EXPORT void TFE_MonitoringDeleteStringGauge4(struct TFE_MonitoringStringGauge4 *gauge);

TF_CAPI_EXPORT
struct TFE_MonitoringStringGaugeCell *TFE_MonitoringGetCellStringGauge4(struct TFE_MonitoringStringGauge4 *gauge,
                                                                        const char *label1,
                                                                        const char *label2,
                                                                        const char *label3,
                                                                        const char *label4);

TF_CAPI_EXPORT struct TF_AttrBuilder *TF_NewAttrBuilder(const char *op_name);

TF_CAPI_EXPORT void TF_DeleteAttrBuilder(struct TF_AttrBuilder *builder);

TF_CAPI_EXPORT
void TF_AttrBuilderSetType(struct TF_AttrBuilder *builder,
                           const char *attr_name,
                           TF_DataType value);

TF_CAPI_EXPORT
void TF_AttrBuilderSetTypeList(struct TF_AttrBuilder *builder,
                               const char *attr_name,
                               const TF_DataType *values,
                               int num_values);

// `TF_NOT_FOUND` unless a kernel of those that `TF_GetRegisteredKernelsForOp` lists takes these
// types.
TF_CAPI_EXPORT
void TF_AttrBuilderCheckCanRunOnDevice(struct TF_AttrBuilder *builder,
                                       const char *device_type,
                                       TF_Status *status);

// Loads a library and registers the schemes that its `TF_InitPlugin` describes. A faulty one does
// not keep the others from being registered; the status is that of the first.
TF_CAPI_EXPORT void TF_RegisterFilesystemPlugin(const char *plugin_filename, TF_Status *status);

// A kernel for `op_name` on devices of the type `device_name`, such as "CPU". What `create_func`
// returns is passed to the other two. `compute_func` is required, and may be called from several
// threads at once.
TF_CAPI_EXPORT
struct TF_KernelBuilder *TF_NewKernelBuilder(const char *op_name,
                                             const char *device_name,
                                             void *(*create_func)(struct TF_OpKernelConstruction *ctx),
                                             void (*compute_func)(void *kernel,
                                                                  struct TF_OpKernelContext *ctx),
                                             void (*delete_func)(void *kernel));

// As `TF_NewKernelBuilder`, for a kernel that is finished only when it passes `done` to
// `TF_RunAsyncOpKernelDoneCallback`, on any thread. The thread that runs the op waits for that.
TF_CAPI_EXPORT
struct TF_KernelBuilder *TF_NewAsyncKernelBuilder(const char *op_name,
                                                  const char *device_name,
                                                  void *(*create_func)(struct TF_OpKernelConstruction *ctx),
                                                  void (*compute_async_func)(void *kernel,
                                                                             struct TF_OpKernelContext *ctx,
                                                                             struct TF_AsyncOpKernelDoneCallback *done),
                                                  void (*delete_func)(void *kernel));

// For a builder that will not be registered.
TF_CAPI_EXPORT void TF_DeleteKernelBuilder(struct TF_KernelBuilder *builder);

// The kernel serves only nodes whose attribute is this type. Each further type takes a kernel of
// its own.
TF_CAPI_EXPORT
void TF_KernelBuilder_TypeConstraint(struct TF_KernelBuilder *kernel_builder,
                                     const char *attr_name,
                                     TF_DataType dtype,
                                     TF_Status *status);

// Marks an argument as being in the host's memory, where those of a CPU kernel are anyway.
TF_CAPI_EXPORT
void TF_KernelBuilder_HostMemory(struct TF_KernelBuilder *kernel_builder,
                                 const char *arg_name);

// Of the kernels that suit a node, that of the highest priority runs. The default is 0, as for
// built-in kernels, which lose a tie.
TF_CAPI_EXPORT
void TF_KernelBuilder_Priority(struct TF_KernelBuilder *kernel_builder,
                               int32_t priority_number);

// The kernel serves only nodes whose attribute `_kernel` is `label`.
TF_CAPI_EXPORT
void TF_KernelBuilder_Label(struct TF_KernelBuilder *kernel_builder,
                            const char *label);

// Takes the builder, whatever the outcome. The name is not used.
TF_CAPI_EXPORT
void TF_RegisterKernelBuilder(const char *kernel_name,
                              struct TF_KernelBuilder *builder,
                              TF_Status *status);

// `TF_RegisterKernelBuilder` with only the builder's callbacks, if there is a serialised
// `KernelDef` to say the rest. That ends at its first zero byte.
TF_CAPI_EXPORT
void TF_RegisterKernelBuilderWithKernelDef(const char *serialized_kernel_def,
                                           const char *_name,
                                           struct TF_KernelBuilder *builder,
                                           TF_Status *status);

// Makes the kernel fail with `status`, unless that is `TF_OK`. The first failure stays.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_Failure(struct TF_OpKernelConstruction *ctx,
                                     TF_Status *status);

// The node's name, or the op's if it runs eagerly.
TF_CAPI_EXPORT
struct TF_StringView TF_OpKernelConstruction_GetName(struct TF_OpKernelConstruction *ctx);

// A new buffer with a serialised `NodeDef`, which has no control inputs.
TF_CAPI_EXPORT
struct TF_Buffer *TF_OpKernelConstruction_GetNodeDef(struct TF_OpKernelConstruction *ctx,
                                                     TF_Status *status);

TF_CAPI_EXPORT
bool TF_OpKernelConstruction_HasAttr(struct TF_OpKernelConstruction *ctx,
                                     const char *attr_name,
                                     TF_Status *status);

// Writes the two sizes that `TF_AttrMetadata` has.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrSize(struct TF_OpKernelConstruction *ctx,
                                         const char *attr_name,
                                         int32_t *list_size,
                                         int32_t *total_size,
                                         TF_Status *status);

TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrType(struct TF_OpKernelConstruction *ctx,
                                         const char *attr_name,
                                         TF_DataType *val,
                                         TF_Status *status);

TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrTypeList(struct TF_OpKernelConstruction *ctx,
                                             const char *attr_name,
                                             TF_DataType *vals,
                                             int max_vals,
                                             TF_Status *status);

TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrInt32(struct TF_OpKernelConstruction *ctx,
                                          const char *attr_name,
                                          int32_t *val,
                                          TF_Status *status);

TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrInt32List(struct TF_OpKernelConstruction *ctx,
                                              const char *attr_name,
                                              int32_t *vals,
                                              int max_vals,
                                              TF_Status *status);

TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrInt64(struct TF_OpKernelConstruction *ctx,
                                          const char *attr_name,
                                          int64_t *val,
                                          TF_Status *status);

TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrInt64List(struct TF_OpKernelConstruction *ctx,
                                              const char *attr_name,
                                              int64_t *vals,
                                              int max_vals,
                                              TF_Status *status);

TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrFloat(struct TF_OpKernelConstruction *ctx,
                                          const char *attr_name,
                                          float *val,
                                          TF_Status *status);

TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrFloatList(struct TF_OpKernelConstruction *ctx,
                                              const char *attr_name,
                                              float *vals,
                                              int max_vals,
                                              TF_Status *status);

TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrBool(struct TF_OpKernelConstruction *ctx,
                                         const char *attr_name,
                                         unsigned char *val,
                                         TF_Status *status);

TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrBoolList(struct TF_OpKernelConstruction *ctx,
                                             const char *attr_name,
                                             unsigned char *vals,
                                             int max_vals,
                                             TF_Status *status);

// Copies up to `max_length` bytes, with no terminating zero.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrString(struct TF_OpKernelConstruction *ctx,
                                           const char *attr_name,
                                           char *val,
                                           size_t max_length,
                                           TF_Status *status);

// Copies up to `max_values` strings into `storage`, and points `values` at them.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrStringList(struct TF_OpKernelConstruction *ctx,
                                               const char *attr_name,
                                               char **values,
                                               size_t *lengths,
                                               int max_values,
                                               void *storage,
                                               size_t storage_size,
                                               TF_Status *status);

// Writes a new tensor, which the caller deletes.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrTensor(struct TF_OpKernelConstruction *ctx,
                                           const char *attr_name,
                                           struct TF_Tensor **val,
                                           TF_Status *status);

// Writes up to `max_values` new tensors, which the caller deletes.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrTensorList(struct TF_OpKernelConstruction *ctx,
                                               const char *attr_name,
                                               struct TF_Tensor **vals,
                                               int max_values,
                                               TF_Status *status);

// The shape must be fully known, and of the rank `num_dims`.
TF_CAPI_EXPORT
void TF_OpKernelConstruction_GetAttrTensorShape(struct TF_OpKernelConstruction *ctx,
                                                const char *attr_name,
                                                int64_t *dims,
                                                size_t num_dims,
                                                TF_Status *status);

// A new buffer with a serialised `NameAttrList`.
TF_CAPI_EXPORT
struct TF_Buffer *TF_OpKernelConstruction_GetAttrFunction(struct TF_OpKernelConstruction *ctx,
                                                          const char *attr_name,
                                                          TF_Status *status);

// Makes the op fail with `status`, unless that is `TF_OK`. The first failure stays.
TF_CAPI_EXPORT void TF_OpKernelContext_Failure(struct TF_OpKernelContext *ctx, TF_Status *status);

TF_CAPI_EXPORT int TF_NumInputs(struct TF_OpKernelContext *ctx);

// Writes a new tensor, which the caller deletes. Its elements are only to be read, unless the
// input is a reference.
TF_CAPI_EXPORT
void TF_GetInput(struct TF_OpKernelContext *ctx,
                 int i,
                 struct TF_Tensor **tensor,
                 TF_Status *status);

// `TF_GetInput` for an argument of one tensor.
TF_CAPI_EXPORT
void TF_GetInputByName(struct TF_OpKernelContext *ctx,
                       const char *input_name,
                       struct TF_Tensor **tensor,
                       TF_Status *status);

// Writes where the tensors of an argument start among the inputs, and where they stop; -1 after an
// error.
TF_CAPI_EXPORT
void TF_InputRange(struct TF_OpKernelContext *ctx,
                   const char *name,
                   struct TF_InputRange_Args *args);

// 100 more for a reference, and 0 if there is no such input.
TF_CAPI_EXPORT TF_DataType TF_InputDatatype(struct TF_OpKernelContext *ctx, int index);

TF_CAPI_EXPORT bool TF_IsRefInput(struct TF_OpKernelContext *ctx, int i, TF_Status *status);

// Whether the input is a string or resource, or was marked by `TF_KernelBuilder_HostMemory`.
TF_CAPI_EXPORT bool TF_IsHostMemoryInput(struct TF_OpKernelContext *ctx, int i, TF_Status *status);

// The node's name, or the op's if it runs eagerly. It lives as long as the kernel.
TF_CAPI_EXPORT struct TF_StringView TF_GetOpKernelName(struct TF_OpKernelContext *ctx);

// An input as the node spells it, such as "split:1"; empty if there is none. It lives as long as
// the kernel.
TF_CAPI_EXPORT
struct TF_StringView TF_GetOpKernelRequestedInput(struct TF_OpKernelContext *ctx,
                                                  size_t index);

// The device's full name. It lives as long as the kernel.
TF_CAPI_EXPORT struct TF_StringView TF_GetDeviceName(struct TF_OpKernelContext *ctx);

// The number that ends the device's name.
TF_CAPI_EXPORT int TF_GetDeviceId(struct TF_OpKernelContext *ctx);

// The container of resources that name none.
TF_CAPI_EXPORT
struct TF_StringView TF_GetResourceMgrDefaultContainerName(struct TF_OpKernelContext *_ctx);

// Gives `TF_FAILED_PRECONDITION`, since a plugin's kernels run on the CPU.
TF_CAPI_EXPORT SP_Stream TF_GetStream(struct TF_OpKernelContext *ctx, TF_Status *status);

// The same for the kernels of one run of a session or function, and different for each run and
// each eager op.
TF_CAPI_EXPORT int64_t TF_GetStepId(struct TF_OpKernelContext *ctx);

// Another name for `TF_GetStepId`.
TF_CAPI_EXPORT int64_t TF_StepId(struct TF_OpKernelContext *ctx);

// 0, even in a loop: iterations run one after another, and are not numbered.
TF_CAPI_EXPORT uint64_t TF_GetFrameId(struct TF_OpKernelContext *_ctx);

// 0, as for `TF_GetFrameId`.
TF_CAPI_EXPORT int64_t TF_GetIterId(struct TF_OpKernelContext *_ctx);

// The version that the graph was written for.
TF_CAPI_EXPORT int TF_GetGraphDefVersion(struct TF_OpKernelContext *ctx);

// Writes the functions of the graph or context.
TF_CAPI_EXPORT
void TF_GetSerializedFunctionDefLibrary(struct TF_OpKernelContext *ctx,
                                        struct TF_Buffer *serialized_function_def_library,
                                        TF_Status *status);

// Writes the options of the session or context.
TF_CAPI_EXPORT
void TF_GetSerializedConfigProto(struct TF_OpKernelContext *ctx,
                                 struct TF_Buffer *serialized_config_proto,
                                 TF_Status *status);

// Has no effect. Only a live context can end what this begins, and a run outlasts its contexts
// anyway.
TF_CAPI_EXPORT void TF_IncNumDeferredOps(struct TF_OpKernelContext *_context);

// Has no effect, like `TF_IncNumDeferredOps`.
TF_CAPI_EXPORT void TF_DecNumDeferredOps(struct TF_OpKernelContext *_context);

// Ends an asynchronous kernel's computation. Neither `done` nor the context may be used
// afterwards.
TF_CAPI_EXPORT void TF_RunAsyncOpKernelDoneCallback(struct TF_AsyncOpKernelDoneCallback *done);

TF_CAPI_EXPORT int TF_NumOutputs(struct TF_OpKernelContext *ctx);

// 100 more for a reference, and 0 if there is no such output.
TF_CAPI_EXPORT TF_DataType TF_ExpectedOutputDataType(struct TF_OpKernelContext *ctx, int i);

// Whether the output is a string or resource, or was marked by `TF_KernelBuilder_HostMemory`.
TF_CAPI_EXPORT bool TF_IsHostMemoryOutput(struct TF_OpKernelContext *ctx, int i, TF_Status *status);

// The output shares the storage of `tensor`, which the caller still deletes. The op fails if, in
// the end, an output is missing or of the wrong type.
TF_CAPI_EXPORT
void TF_SetOutput(struct TF_OpKernelContext *ctx,
                  int i,
                  const struct TF_Tensor *tensor,
                  TF_Status *status);

// A new tensor over an output that has been set, to write to and then delete.
TF_CAPI_EXPORT
struct TF_Tensor *TF_GetMutableOutput(struct TF_OpKernelContext *ctx,
                                      int i,
                                      TF_Status *status);

// Sets an output to a new tensor, for the caller to fill and then delete. Its size follows from
// `dims`.
TF_CAPI_EXPORT
struct TF_Tensor *TF_AllocateOutput(struct TF_OpKernelContext *context,
                                    int index,
                                    TF_DataType dtype,
                                    const int64_t *dims,
                                    int num_dims,
                                    size_t _len,
                                    TF_Status *status);

// `TF_AllocateOutput`, in the storage of the first candidate that is of the same type and size and
// has no other holder, not even a `TF_Tensor`. `forwarded_input`, unless it is null, gets that
// input's index or -1.
TF_CAPI_EXPORT
struct TF_Tensor *TF_ForwardInputOrAllocateOutput(struct TF_OpKernelContext *context,
                                                  const int *candidate_input_indices,
                                                  int num_candidate_input_indices,
                                                  int output_index,
                                                  const int64_t *output_dims,
                                                  int output_num_dims,
                                                  int *forwarded_input,
                                                  TF_Status *status);

// A new tensor, which the caller deletes.
TF_CAPI_EXPORT
struct TF_Tensor *TF_AllocateTemp(struct TF_OpKernelContext *context,
                                  TF_DataType dtype,
                                  const int64_t *dims,
                                  int num_dims,
                                  TF_AllocatorAttributes *_alloc_attrs,
                                  TF_Status *status);

// Makes a reference output stand for the variable of a reference input. It does nothing for a
// resource input.
TF_CAPI_EXPORT
void TF_OpKernelContext_ForwardRefInputToRefOutput(struct TF_OpKernelContext *ctx,
                                                   int32_t input_index,
                                                   int32_t output_index);

// The rendezvous of the run, or of an eager op's context. A kernel that waits to receive from
// another of its run must be asynchronous, or come after the sender.
TF_CAPI_EXPORT struct TF_RendezvousThunk TF_GetRendezvous(struct TF_OpKernelContext *ctx);

// Writes a `ResourceHandleProto` with the device, container and name of input `i`.
TF_CAPI_EXPORT
void TF_GetSerializedResourceHandleProto(struct TF_OpKernelContext *ctx,
                                         int i,
                                         struct TF_Buffer *serialized_resource_handle_proto,
                                         TF_Status *status);

// Keeps `plugin_resource` under a name until the session or context is deleted. After a failure,
// such as a name that is taken, `delete_func` runs at once.
TF_CAPI_EXPORT
void TF_CreatePluginResource(struct TF_OpKernelContext *ctx,
                             const char *container_name,
                             const char *plugin_resource_name,
                             void *plugin_resource,
                             void (*delete_func)(void *resource),
                             TF_Status *status);

// Writes the resource of that name. If there is none, `create_func` makes it, and must not use
// other resources.
TF_CAPI_EXPORT
void TF_LookupOrCreatePluginResource(struct TF_OpKernelContext *ctx,
                                     const char *container_name,
                                     const char *plugin_resource_name,
                                     void **result_plugin_resource,
                                     void *(*create_func)(void *args),
                                     void *create_func_args,
                                     void (*delete_func)(void *resource),
                                     TF_Status *status);

TF_CAPI_EXPORT
struct TF_VariableInfo *TF_CreateVariableInfoFromContext(struct TF_OpKernelContext *ctx,
                                                         int index,
                                                         TF_Status *status);

// Locks the variables until they are deleted, or the kernel has finished.
TF_CAPI_EXPORT
void TF_LockVariableInfos(struct TF_VariableInfo **vars,
                          int num_vars,
                          TF_Status *status);

// Gives the variable new storage of the same type and shape, for the kernel to fill.
TF_CAPI_EXPORT
void TF_AllocateTempForVariableInfo(struct TF_OpKernelContext *ctx,
                                    struct TF_VariableInfo *var_info,
                                    TF_Status *status);

// A new tensor over the variable's storage, as from `TF_GetInputTensorFromVariable`.
TF_CAPI_EXPORT
struct TF_Tensor *TF_GetTensorFromVariableInfo(struct TF_VariableInfo *var_info,
                                               TF_Status *status);

TF_CAPI_EXPORT void TF_DeleteVariableInfo(struct TF_VariableInfo *var_info);

// Gives the resource variable of one input the value of another. If that takes a copy, the library
// makes it.
TF_CAPI_EXPORT
void TF_AssignVariable(struct TF_OpKernelContext *ctx,
                       int input_index,
                       int value_index,
                       bool validate_shape,
                       TF_TensorCopyFunc _copy_func,
                       TF_Status *status);

// `TF_AssignVariable` for a reference, which is also forwarded to an output. It always locks.
TF_CAPI_EXPORT
void TF_AssignRefVariable(struct TF_OpKernelContext *ctx,
                          int input_ref_index,
                          int output_ref_index,
                          int value_index,
                          bool _use_locking,
                          bool validate_shape,
                          TF_TensorCopyFunc _copy_func,
                          TF_Status *status);

// Calls `update_func` with a variable's storage, an input of the same type and shape, and `op`. It
// changes the first in place, and deletes both tensors. Storage that another tensor holds is
// copied first.
TF_CAPI_EXPORT
void TF_AssignUpdateVariable(struct TF_OpKernelContext *ctx,
                             int input_index,
                             int value_index,
                             int op,
                             int _is_variant_type,
                             TF_TensorCopyFunc copy_func,
                             void (*update_func)(struct TF_OpKernelContext *ctx,
                                                 struct TF_Tensor *tensor,
                                                 struct TF_Tensor *value,
                                                 int op),
                             TF_Status *status);

// Locks the kernel's variables, whatever the flags say, and writes a holder for
// `TF_ReleaseVariableInputLockHolder`.
TF_CAPI_EXPORT
void TF_MaybeLockVariableInputMutexesInOrder(struct TF_OpKernelContext *ctx,
                                             bool _do_lock,
                                             bool _sparse,
                                             const int *inputs,
                                             size_t len,
                                             TF_TensorCopyFunc _copy_func,
                                             struct TF_VariableInputLockHolder **lock_holder,
                                             TF_Status *status);

// The variables stay locked while the kernel has a tensor over any of them, but never after it has
// finished.
TF_CAPI_EXPORT
void TF_ReleaseVariableInputLockHolder(struct TF_VariableInputLockHolder *lock_holder);

// Writes a new tensor over the storage of a resource or reference variable, which the kernel may
// change in place until it has finished. Storage that another tensor holds is copied first.
TF_CAPI_EXPORT
void TF_GetInputTensorFromVariable(struct TF_OpKernelContext *ctx,
                                   int input,
                                   bool _lock_held,
                                   bool _is_variant_type,
                                   bool _sparse,
                                   TF_TensorCopyFunc copy_func,
                                   struct TF_Tensor **out,
                                   TF_Status *status);

// Makes output 0 a reference to a new variable. `plugin_allocator` may give the tensor other
// storage, with `TF_TensorBitcastFrom`, and does not delete it.
TF_CAPI_EXPORT
void TF_TemporaryVariable(struct TF_OpKernelContext *ctx,
                          TF_DataType dtype,
                          const int64_t *dims,
                          int num_dims,
                          struct TF_StringView *var_name,
                          void (*plugin_allocator)(struct TF_OpKernelContext *ctx,
                                                   struct TF_Tensor *tensor,
                                                   TF_DataType dtype,
                                                   const int64_t *dims,
                                                   int num_dims,
                                                   TF_Status *status),
                          TF_Status *status);

// Moves the value of the temporary variable that input `index` refers to into output 0.
TF_CAPI_EXPORT
void TF_DestroyTemporaryVariable(struct TF_OpKernelContext *ctx,
                                 int index,
                                 struct TF_StringView *var_name,
                                 TF_Status *status);

// Sets output 0 to the sum of the inputs, which are variants. `binary_add_func` adds two tensors
// in them into `out`, and deletes all three.
TF_CAPI_EXPORT
void TF_AddNVariant(struct TF_OpKernelContext *ctx,
                    void (*binary_add_func)(struct TF_OpKernelContext *ctx,
                                            struct TF_Tensor *a,
                                            struct TF_Tensor *b,
                                            struct TF_Tensor *out),
                    TF_Status *status);

// Sets output 0 to a variant like input 0. `zeros_like_func` fills `out` for each tensor in it,
// and deletes both.
TF_CAPI_EXPORT
void TF_ZerosLikeVariant(struct TF_OpKernelContext *ctx,
                         void (*zeros_like_func)(struct TF_OpKernelContext *ctx,
                                                 struct TF_Tensor *input,
                                                 struct TF_Tensor *out),
                         TF_Status *status);

// Loads a library whose constructors register ops and kernels through the C API. One that is built
// on TensorFlow's C++ gives `TF_UNIMPLEMENTED`, unless its ops are built in, as those of
// TensorFlow Text and Decision Forests are. Loading a library again repeats the first outcome.
TF_CAPI_EXPORT struct TF_Library *TF_LoadLibrary(const char *library_filename, TF_Status *status);

// `TF_LoadLibrary`, and then calls whichever of `SE_InitPlugin`, `TF_InitKernel` and
// `TF_InitGraph` the library has. Kernels and optimisers for the CPU take effect; the platform's
// own devices are not offered.
TF_CAPI_EXPORT
struct TF_Library *TF_LoadPluggableDeviceLibrary(const char *library_filename,
                                                 TF_Status *status);

// The serialised `OpList` of the ops that the library added. The bytes are not the caller's to
// free.
TF_CAPI_EXPORT struct TF_Buffer TF_GetOpList(struct TF_Library *lib_handle);

// The library stays loaded, and its ops registered.
TF_CAPI_EXPORT void TF_DeleteLibraryHandle(struct TF_Library *lib_handle);

// The library stays loaded, and its kernels and optimiser registered.
TF_CAPI_EXPORT void TF_DeletePluggableDeviceLibraryHandle(struct TF_Library *lib_handle);

// The result goes to `TF_RegisterOpDefinition` or `TF_DeleteOpDefinitionBuilder`.
TF_CAPI_EXPORT struct TF_OpDefinitionBuilder *TF_NewOpDefinitionBuilder(const char *op_name);

TF_CAPI_EXPORT void TF_DeleteOpDefinitionBuilder(struct TF_OpDefinitionBuilder *builder);

// Takes the builder, whatever the outcome. While a library loads, a bad definition fails the load
// instead of this call.
TF_CAPI_EXPORT
void TF_RegisterOpDefinition(struct TF_OpDefinitionBuilder *builder,
                             TF_Status *status);

// `name: kind`, then optionally `>= minimum` and `= default`, as in `axes: list(int) >= 1 = [0]`.
TF_CAPI_EXPORT
void TF_OpDefinitionBuilderAddAttr(struct TF_OpDefinitionBuilder *builder,
                                   const char *attr_spec);

// `name: type`, `name: N * type` or `name: Ref(type)`, where a type may be the name of an
// attribute.
TF_CAPI_EXPORT
void TF_OpDefinitionBuilderAddInput(struct TF_OpDefinitionBuilder *builder,
                                    const char *input_spec);

// The spec is like an input's.
TF_CAPI_EXPORT
void TF_OpDefinitionBuilderAddOutput(struct TF_OpDefinitionBuilder *builder,
                                     const char *output_spec);

TF_CAPI_EXPORT
void TF_OpDefinitionBuilderSetIsCommutative(struct TF_OpDefinitionBuilder *builder,
                                            bool is_commutative);

TF_CAPI_EXPORT
void TF_OpDefinitionBuilderSetIsAggregate(struct TF_OpDefinitionBuilder *builder,
                                          bool is_aggregate);

// A stateful op is never folded or merged with an equal node. One with a `resource` argument is
// stateful anyway.
TF_CAPI_EXPORT
void TF_OpDefinitionBuilderSetIsStateful(struct TF_OpDefinitionBuilder *builder,
                                         bool is_stateful);

TF_CAPI_EXPORT
void TF_OpDefinitionBuilderSetAllowsUninitializedInput(struct TF_OpDefinitionBuilder *builder,
                                                       bool allows_uninitialized_input);

// Graphs of this `GraphDef` version or later are refused if they have the op.
TF_CAPI_EXPORT
void TF_OpDefinitionBuilderDeprecated(struct TF_OpDefinitionBuilder *builder,
                                      int version,
                                      const char *explanation);

// Without one, the shapes of the outputs are unknown. The optimiser relies on what it says.
TF_CAPI_EXPORT
void TF_OpDefinitionBuilderSetShapeInferenceFunction(struct TF_OpDefinitionBuilder *builder,
                                                     TF_ShapeInferenceFunc shape_inference_func);

// A shape of unknown rank, for other functions to fill in.
TF_CAPI_EXPORT struct TF_ShapeHandle *TF_NewShapeHandle(void);

TF_CAPI_EXPORT void TF_DeleteShapeHandle(struct TF_ShapeHandle *handle);

// An unknown size, for `TF_ShapeInferenceContextDim` to fill in.
TF_CAPI_EXPORT struct TF_DimensionHandle *TF_NewDimensionHandle(void);

TF_CAPI_EXPORT void TF_DeleteDimensionHandle(struct TF_DimensionHandle *handle);

// The size, or -1 if it is unknown.
TF_CAPI_EXPORT int64_t TF_DimensionHandleValue(struct TF_DimensionHandle *dim_handle);

TF_CAPI_EXPORT int TF_DimensionHandleValueKnown(struct TF_DimensionHandle *dim_handle);

TF_CAPI_EXPORT int64_t TF_ShapeInferenceContextNumInputs(struct TF_ShapeInferenceContext *ctx);

// Makes `handle` the shape of input `i`.
TF_CAPI_EXPORT
void TF_ShapeInferenceContextGetInput(struct TF_ShapeInferenceContext *ctx,
                                      int i,
                                      struct TF_ShapeHandle *handle,
                                      TF_Status *status);

TF_CAPI_EXPORT
void TF_ShapeInferenceContextSetOutput(struct TF_ShapeInferenceContext *ctx,
                                       int i,
                                       struct TF_ShapeHandle *handle,
                                       TF_Status *status);

// Makes the rank of every output unknown.
TF_CAPI_EXPORT
void TF_ShapeInferenceContextSetUnknownShape(struct TF_ShapeInferenceContext *ctx,
                                             TF_Status *status);

// A new handle.
TF_CAPI_EXPORT
struct TF_ShapeHandle *TF_ShapeInferenceContextScalar(struct TF_ShapeInferenceContext *_ctx);

// A new handle. `(size_t)-1` is an unknown size.
TF_CAPI_EXPORT
struct TF_ShapeHandle *TF_ShapeInferenceContextVectorFromSize(struct TF_ShapeInferenceContext *_ctx,
                                                              size_t size);

TF_CAPI_EXPORT
void TF_ShapeInferenceContext_GetAttrType(struct TF_ShapeInferenceContext *ctx,
                                          const char *attr_name,
                                          TF_DataType *val,
                                          TF_Status *status);

// The rank, or -1 if it is unknown.
TF_CAPI_EXPORT
int64_t TF_ShapeInferenceContextRank(struct TF_ShapeInferenceContext *_ctx,
                                     struct TF_ShapeHandle *handle);

TF_CAPI_EXPORT
int TF_ShapeInferenceContextRankKnown(struct TF_ShapeInferenceContext *ctx,
                                      struct TF_ShapeHandle *handle);

// Fails if the shape has another rank. An unknown one becomes `rank`.
TF_CAPI_EXPORT
void TF_ShapeInferenceContextWithRank(struct TF_ShapeInferenceContext *_ctx,
                                      struct TF_ShapeHandle *handle,
                                      int64_t rank,
                                      struct TF_ShapeHandle *result,
                                      TF_Status *status);

TF_CAPI_EXPORT
void TF_ShapeInferenceContextWithRankAtLeast(struct TF_ShapeInferenceContext *_ctx,
                                             struct TF_ShapeHandle *handle,
                                             int64_t rank,
                                             struct TF_ShapeHandle *result,
                                             TF_Status *status);

TF_CAPI_EXPORT
void TF_ShapeInferenceContextWithRankAtMost(struct TF_ShapeInferenceContext *_ctx,
                                            struct TF_ShapeHandle *handle,
                                            int64_t rank,
                                            struct TF_ShapeHandle *result,
                                            TF_Status *status);

// A negative `i` counts from the back. The size of a dimension that is not there is unknown.
TF_CAPI_EXPORT
void TF_ShapeInferenceContextDim(struct TF_ShapeInferenceContext *ctx,
                                 struct TF_ShapeHandle *shape_handle,
                                 int64_t i,
                                 struct TF_DimensionHandle *result);

// The dimensions from `start` up to `end`. A negative bound counts from the back.
TF_CAPI_EXPORT
void TF_ShapeInferenceContextSubshape(struct TF_ShapeInferenceContext *_ctx,
                                      struct TF_ShapeHandle *shape_handle,
                                      int64_t start,
                                      int64_t end,
                                      struct TF_ShapeHandle *result,
                                      TF_Status *status);

TF_CAPI_EXPORT
void TF_ShapeInferenceContextConcatenateShapes(struct TF_ShapeInferenceContext *_ctx,
                                               struct TF_ShapeHandle *first,
                                               struct TF_ShapeHandle *second,
                                               struct TF_ShapeHandle *result,
                                               TF_Status *status);

// Writes how many nodes are fed, fetched or run for their effects, and the total length of their
// names.
TF_CAPI_EXPORT
void TF_GetNodesToPreserveListSize(const struct TF_GrapplerItem *item,
                                   int *num_values,
                                   size_t *storage_size,
                                   TF_Status *status);

// Copies up to `num_values` names into `storage`, with no terminating zeros, and points `values`
// at them.
TF_CAPI_EXPORT
void TF_GetNodesToPreserveList(const struct TF_GrapplerItem *item,
                               char **values,
                               size_t *lengths,
                               int num_values,
                               void *storage,
                               size_t storage_size,
                               TF_Status *status);

// As `TF_GetNodesToPreserveListSize`, for the fetched tensors ("y:0") and the nodes that run for
// their effects.
TF_CAPI_EXPORT
void TF_GetFetchNodesListSize(const struct TF_GrapplerItem *item,
                              int *num_values,
                              size_t *storage_size,
                              TF_Status *status);

// As `TF_GetNodesToPreserveList`, for the names that `TF_GetFetchNodesListSize` counts.
TF_CAPI_EXPORT
void TF_GetFetchNodesList(const struct TF_GrapplerItem *item,
                          char **values,
                          size_t *lengths,
                          int num_values,
                          void *storage,
                          size_t storage_size,
                          TF_Status *status);

// Takes a serialised `GraphDef`.
TF_CAPI_EXPORT
struct TF_FunctionLibraryDefinition *TF_NewFunctionLibraryDefinition(const struct TF_Buffer *graph_buf,
                                                                     TF_Status *status);

TF_CAPI_EXPORT void TF_DeleteFunctionLibraryDefinition(struct TF_FunctionLibraryDefinition *fn_lib);

// Writes the serialised `OpDef` of one of the functions, or of an op.
TF_CAPI_EXPORT
void TF_LookUpOpDef(struct TF_FunctionLibraryDefinition *fn_lib,
                    const char *name,
                    struct TF_Buffer *buf,
                    TF_Status *status);

TF_CAPI_EXPORT struct TF_GraphProperties *TF_NewGraphProperties(const struct TF_GrapplerItem *item);

TF_CAPI_EXPORT void TF_DeleteGraphProperties(struct TF_GraphProperties *graph_properties);

// Infers shapes without running anything. Unless `assume_valid_feeds`, those of fed tensors are
// unknown.
TF_CAPI_EXPORT
void TF_InferStatically(struct TF_GraphProperties *graph_properties,
                        unsigned char assume_valid_feeds,
                        unsigned char _aggressive_shape_inference,
                        unsigned char include_input_tensor_values,
                        unsigned char include_output_tensor_values,
                        TF_Status *status);

// Writes how many inputs the node has; 0 if there is no such node.
TF_CAPI_EXPORT
void TF_GetInputPropertiesListSize(struct TF_GraphProperties *graph_properties,
                                   const char *name,
                                   int *num_values,
                                   TF_Status *status);

// Writes how many outputs the node has; 0 if there is no such node.
TF_CAPI_EXPORT
void TF_GetOutputPropertiesListSize(struct TF_GraphProperties *graph_properties,
                                    const char *name,
                                    int *num_values,
                                    TF_Status *status);

// Fills up to `num_values` of the caller's empty buffers, each with an input's
// `OpInfo.TensorProperties`.
TF_CAPI_EXPORT
void TF_GetInputPropertiesList(struct TF_GraphProperties *graph_properties,
                               const char *name,
                               struct TF_Buffer **properties,
                               int num_values,
                               TF_Status *status);

// As `TF_GetInputPropertiesList`, for the node's outputs.
TF_CAPI_EXPORT
void TF_GetOutputPropertiesList(struct TF_GraphProperties *graph_properties,
                                const char *name,
                                struct TF_Buffer **properties,
                                int num_values,
                                TF_Status *status);

// Operations that are added to the graph later can be run too.
TF_CAPI_EXPORT
struct TF_Session *TF_NewSession(struct TF_Graph *graph,
                                 const struct TF_SessionOptions *opts,
                                 TF_Status *status);

// Imports into the empty `graph` the meta graph that has exactly these tags, restores its
// variables and runs its initialisers. `run_options` may be null. So may `meta_graph_def`, which
// receives the serialised `MetaGraphDef`.
TF_CAPI_EXPORT
struct TF_Session *TF_LoadSessionFromSavedModel(const struct TF_SessionOptions *session_options,
                                                const struct TF_Buffer *run_options,
                                                const char *export_dir,
                                                const char *const *tags,
                                                int tags_len,
                                                struct TF_Graph *graph,
                                                struct TF_Buffer *meta_graph_def,
                                                TF_Status *status);

// Cancels the runs in progress, and refuses later ones.
TF_CAPI_EXPORT void TF_CloseSession(struct TF_Session *session, TF_Status *status);

TF_CAPI_EXPORT void TF_DeleteSession(struct TF_Session *session, TF_Status *status);

// Has no effect, since a session always sees all of its graph.
TF_CAPI_EXPORT void TF_ExtendSession(struct TF_Session *session, TF_Status *status);

TF_CAPI_EXPORT
struct TF_DeviceList *TF_SessionListDevices(struct TF_Session *session,
                                            TF_Status *status);

// Closes every session of the process, as TensorFlow does for a local target, whichever containers
// are named. With a "grpc://" target it closes the sessions of that master instead, and drops the
// cluster's variables.
TF_CAPI_EXPORT
void TF_Reset(const struct TF_SessionOptions *opt,
              const char **containers,
              int ncontainers,
              TF_Status *status);

TF_CAPI_EXPORT
struct TF_DeprecatedSession *TF_NewDeprecatedSession(const struct TF_SessionOptions *options,
                                                     TF_Status *status);

TF_CAPI_EXPORT
void TF_CloseDeprecatedSession(struct TF_DeprecatedSession *session,
                               TF_Status *status);

TF_CAPI_EXPORT
void TF_DeleteDeprecatedSession(struct TF_DeprecatedSession *session,
                                TF_Status *status);

TF_CAPI_EXPORT
struct TF_DeviceList *TF_DeprecatedSessionListDevices(struct TF_DeprecatedSession *session,
                                                      TF_Status *status);

// Adds the nodes of a serialised `GraphDef`, whose inputs may name those added earlier.
TF_CAPI_EXPORT
void TF_ExtendGraph(struct TF_DeprecatedSession *session,
                    const void *proto,
                    size_t proto_len,
                    TF_Status *status);

// `TF_SessionRun`, with tensors and operations given by name.
TF_CAPI_EXPORT
void TF_Run(struct TF_DeprecatedSession *session,
            const struct TF_Buffer *run_options,
            const char **input_names,
            struct TF_Tensor **inputs,
            int ninputs,
            const char **output_names,
            struct TF_Tensor **outputs,
            int noutputs,
            const char **target_oper_names,
            int ntargets,
            struct TF_Buffer *run_metadata,
            TF_Status *status);

// `TF_SessionPRunSetup`, with tensors and operations given by name.
TF_CAPI_EXPORT
void TF_PRunSetup(struct TF_DeprecatedSession *session,
                  const char **input_names,
                  int ninputs,
                  const char **output_names,
                  int noutputs,
                  const char **target_oper_names,
                  int ntargets,
                  const char **handle,
                  TF_Status *status);

// `TF_SessionPRun`, with tensors and operations given by name.
TF_CAPI_EXPORT
void TF_PRun(struct TF_DeprecatedSession *session,
             const char *handle,
             const char **input_names,
             struct TF_Tensor **inputs,
             int ninputs,
             const char **output_names,
             struct TF_Tensor **outputs,
             int noutputs,
             const char **target_oper_names,
             int ntargets,
             TF_Status *status);

// As `FF_LoadSavedModel`, from the contents of the model's files, which the caller may free once
// it returns. The names may also be those of an archive that holds the model's directory.
TF_CAPI_EXPORT
struct TF_Session *FF_LoadSavedModelFromMemory(const struct FF_File *files,
                                               int num_files,
                                               const struct TF_SessionOptions *options,
                                               TF_Status *status);

TF_CAPI_EXPORT struct TF_SessionOptions *TF_NewSessionOptions(void);

TF_CAPI_EXPORT void TF_DeleteSessionOptions(struct TF_SessionOptions *options);

// Where sessions run: "" or "local" for this process, or "grpc://host:port" for the cluster with
// that master.
TF_CAPI_EXPORT void TF_SetTarget(struct TF_SessionOptions *options, const char *target);

// Takes a serialised `ConfigProto`.
TF_CAPI_EXPORT
void TF_SetConfig(struct TF_SessionOptions *options,
                  const void *proto,
                  size_t proto_len,
                  TF_Status *status);

// How many threads compute, counting the caller's. 0 restores the default, which is one for each
// CPU. A later `TF_SetConfig` replaces this.
TF_CAPI_EXPORT
void FF_SessionOptionsSetThreads(struct TF_SessionOptions *options,
                                 int threads,
                                 TF_Status *status);

// Ends a run that takes longer with `TF_DEADLINE_EXCEEDED`. 0 is no limit. A later `TF_SetConfig`
// replaces this.
TF_CAPI_EXPORT
void FF_SessionOptionsSetTimeout(struct TF_SessionOptions *options,
                                 int64_t milliseconds,
                                 TF_Status *status);

// `"fast"` lets products of `float32` run in the fastest arithmetic that the CPU has, and `"full"`
// keeps the model's own types. The default is `FERROFLOW_PRECISION`, or else `"full"`.
TF_CAPI_EXPORT
void FF_SessionOptionsSetPrecision(struct TF_SessionOptions *options,
                                   const char *precision,
                                   TF_Status *status);

// Records the wish in the options' `ConfigProto`. There is no XLA, so nothing is compiled with it.
TF_CAPI_EXPORT
void TF_EnableXLACompilation(struct TF_SessionOptions *options,
                             unsigned char enable);

// A new buffer with a serialised `ConfigProto` that has these settings and runs one op at a time.
TF_CAPI_EXPORT
struct TF_Buffer *TF_CreateConfig(unsigned char enable_xla_compilation,
                                  unsigned char gpu_memory_allow_growth,
                                  unsigned int num_cpu_devices);

// A new buffer with serialised `RunOptions`.
TF_CAPI_EXPORT struct TF_Buffer *TF_CreateRunOptions(unsigned char enable_full_trace);

// Starts a run that `TF_SessionPRun` feeds and fetches in stages, and names all that those will
// use. `handle` receives a string for `TF_DeletePRunHandle`, or null on failure.
TF_CAPI_EXPORT
void TF_SessionPRunSetup(struct TF_Session *session,
                         const struct TF_Output *inputs,
                         int ninputs,
                         const struct TF_Output *outputs,
                         int noutputs,
                         const struct TF_Operation *const *target_opers,
                         int ntargets,
                         const char **handle,
                         TF_Status *status);

// One stage of a partial run. Each input is fed once, each output fetched once, and no operation
// runs twice. The setup's targets run as soon as their inputs are fed, so `target_opers` adds
// nothing.
TF_CAPI_EXPORT
void TF_SessionPRun(struct TF_Session *session,
                    const char *handle,
                    const struct TF_Output *inputs,
                    struct TF_Tensor *const *input_values,
                    int ninputs,
                    const struct TF_Output *outputs,
                    struct TF_Tensor **output_values,
                    int noutputs,
                    const struct TF_Operation *const *target_opers,
                    int ntargets,
                    TF_Status *status);

// Frees the string. The partial run itself ends with its last stage, its first failure or its
// session.
TF_CAPI_EXPORT void TF_DeletePRunHandle(const char *handle);

// Computes `outputs` and runs `target_opers`, with `input_values` in place of `inputs`. The caller
// keeps its inputs, and deletes the new tensors in `output_values`, which are all null on failure.
// `run_options` and `run_metadata` may be null.
TF_CAPI_EXPORT
void TF_SessionRun(struct TF_Session *session,
                   const struct TF_Buffer *run_options,
                   const struct TF_Output *inputs,
                   struct TF_Tensor *const *input_values,
                   int ninputs,
                   const struct TF_Output *outputs,
                   struct TF_Tensor **output_values,
                   int noutputs,
                   const struct TF_Operation *const *target_opers,
                   int ntargets,
                   struct TF_Buffer *run_metadata,
                   TF_Status *status);

// Feeds `tensor` to the node `arg_tensor_enqueue_<tensor_id>`, and runs
// `fifo_queue_enqueue_<tensor_id>`.
TF_CAPI_EXPORT
void TF_EnqueueNamedTensor(struct TF_Session *session,
                           int tensor_id,
                           struct TF_Tensor *tensor,
                           TF_Status *status);

// Fetches the node `fifo_queue_dequeue_<tensor_id>`.
TF_CAPI_EXPORT
struct TF_Tensor *TF_DequeueNamedTensor(struct TF_Session *session,
                                        int tensor_id,
                                        TF_Status *status);

// If `output` depends on no placeholder and no state, writes its value as a new tensor and returns
// 1.
// Otherwise, or if computing it fails, returns 0.
TF_CAPI_EXPORT
unsigned char TF_TryEvaluateConstant(struct TF_Graph *graph,
                                     struct TF_Output output,
                                     struct TF_Tensor **result,
                                     TF_Status *status);

// Loads the graph tagged "serve" from a SavedModel's directory. `options` may be null.
// `TF_DeleteSession` releases it.
TF_CAPI_EXPORT
struct TF_Session *FF_LoadSavedModel(const char *directory,
                                     const struct TF_SessionOptions *options,
                                     TF_Status *status);

// 0 unless the session was loaded from a SavedModel, by `FF_LoadSavedModel` or
// `TF_LoadSessionFromSavedModel`.
TF_CAPI_EXPORT int FF_SessionNumSignatures(const struct TF_Session *session);

// Signatures are in the order of their names. Null if `index` is out of range.
TF_CAPI_EXPORT
const struct FF_Signature *FF_SessionSignature(const struct TF_Session *session,
                                               int index);

// A null `name` stands for "serving_default", or else for the only signature. `TF_NOT_FOUND` lists
// the names.
TF_CAPI_EXPORT
const struct FF_Signature *FF_SessionSignatureByName(const struct TF_Session *session,
                                                     const char *name,
                                                     TF_Status *status);

TF_CAPI_EXPORT const char *FF_SignatureName(const struct FF_Signature *signature);

TF_CAPI_EXPORT int FF_SignatureNumInputs(const struct FF_Signature *signature);

TF_CAPI_EXPORT int FF_SignatureNumOutputs(const struct FF_Signature *signature);

// Inputs are in the order of their names, with one for each part of a sparse or composite tensor.
// Null if `index` is out of range.
TF_CAPI_EXPORT
const struct FF_TensorSpec *FF_SignatureInput(const struct FF_Signature *signature,
                                              int index);

// As `FF_SignatureInput`, for outputs.
TF_CAPI_EXPORT
const struct FF_TensorSpec *FF_SignatureOutput(const struct FF_Signature *signature,
                                               int index);

// Runs the signature that `FF_SessionSignatureByName` finds, and computes the outputs named. Each
// input must have the declared type and shape, and be given unless it has a default. A null array
// of names stands for all of them, in order. The caller keeps its inputs, and deletes the new
// tensors in `outputs`, which are all null on failure.
TF_CAPI_EXPORT
void FF_SessionRunSignature(struct TF_Session *session,
                            const char *signature_name,
                            const char *const *input_names,
                            struct TF_Tensor *const *inputs,
                            int num_inputs,
                            const char *const *output_names,
                            struct TF_Tensor **outputs,
                            int num_outputs,
                            TF_Status *status);

// A status that is `TF_OK`.
TF_CAPI_EXPORT TF_Status *TF_NewStatus(void);

TF_CAPI_EXPORT void TF_DeleteStatus(TF_Status *status);

// Replaces the code, the message and the payloads. `TF_OK` keeps no message.
TF_CAPI_EXPORT void TF_SetStatus(TF_Status *status, TF_Code code, const char *message);

// Sets the code that suits an `errno` value, and the message "context; description".
TF_CAPI_EXPORT void TF_SetStatusFromIOError(TF_Status *status, int error_code, const char *context);

// Sets `TF_INTERNAL` with this message.
TF_CAPI_EXPORT void TF_MakeInternalErrorStatus(TF_Status *status, const char *message);

// Attaches a value to a failed status, replacing any with the same key.
TF_CAPI_EXPORT void TF_SetPayload(TF_Status *status, const char *key, const char *value);

TF_CAPI_EXPORT
void TF_ForEachPayload(const TF_Status *status,
                       TSL_PayloadVisitor visitor,
                       void *capture);

// A null status reads as `TF_INVALID_ARGUMENT`.
TF_CAPI_EXPORT TF_Code TF_GetCode(const TF_Status *status);

// The message, which is valid until the status changes. It is empty for `TF_OK`.
TF_CAPI_EXPORT const char *TF_Message(const TF_Status *status);

TF_CAPI_EXPORT TF_Status *TSL_NewStatus(void);

TF_CAPI_EXPORT void TSL_DeleteStatus(TF_Status *status);

TF_CAPI_EXPORT void TSL_SetStatus(TF_Status *status, TF_Code code, const char *message);

TF_CAPI_EXPORT
void TSL_SetStatusFromIOError(TF_Status *status,
                              int error_code,
                              const char *context);

TF_CAPI_EXPORT void TSL_SetPayload(TF_Status *status, const char *key, const char *value);

TF_CAPI_EXPORT
void TSL_ForEachPayload(const TF_Status *status,
                        TSL_PayloadVisitor visitor,
                        void *capture);

TF_CAPI_EXPORT TF_Code TSL_GetCode(const TF_Status *status);

TF_CAPI_EXPORT const char *TSL_Message(const TF_Status *status);

// Makes uninitialised memory an empty string.
TF_CAPI_EXPORT void TF_StringInit(TF_TString *string);

// Makes `dst` own a copy of the bytes.
TF_CAPI_EXPORT void TF_StringCopy(TF_TString *dst, const char *src, size_t size);

// Makes `dst` refer to bytes that the caller keeps alive.
TF_CAPI_EXPORT void TF_StringAssignView(TF_TString *dst, const char *src, size_t size);

// Frees the heap block, if the string owns one, and then leaves it empty.
TF_CAPI_EXPORT void TF_StringDealloc(TF_TString *string);

TF_CAPI_EXPORT const char *TF_StringGetDataPointer(const TF_TString *string);

TF_CAPI_EXPORT TF_TString_Type TF_StringGetType(const TF_TString *string);

TF_CAPI_EXPORT size_t TF_StringGetSize(const TF_TString *string);

// How many bytes fit without allocating; 0 for a string that owns nothing.
TF_CAPI_EXPORT size_t TF_StringGetCapacity(const TF_TString *string);

// A tensor over `data`, or null if the arguments do not describe one. Strings, and data aligned to
// 64 bytes, are used in place, and `deallocator` runs when the last tensor or handle that shares
// them is deleted. In any other case it runs before this returns.
TF_CAPI_EXPORT
struct TF_Tensor *TF_NewTensor(TF_DataType dtype,
                               const int64_t *dims,
                               int num_dims,
                               void *data,
                               size_t len,
                               void (*deallocator)(void *data, size_t len, void *arg),
                               void *deallocator_arg);

// A tensor with `len` bytes for the caller to fill, or null if the shape is impossible or needs
// more. Strings start empty; the caller releases those that it stores, with `TF_StringDealloc`.
// The bytes of a resource tensor that is fed to a session are a `ResourceHandleProto`.
TF_CAPI_EXPORT
struct TF_Tensor *TF_AllocateTensor(TF_DataType dtype,
                                    const int64_t *dims,
                                    int num_dims,
                                    size_t len);

TF_CAPI_EXPORT void TF_DeleteTensor(struct TF_Tensor *tensor);

// `tensor` if the library allocated its memory and nothing else shares it; otherwise null.
TF_CAPI_EXPORT struct TF_Tensor *TF_TensorMaybeMove(struct TF_Tensor *tensor);

TF_CAPI_EXPORT TF_DataType TF_TensorType(const struct TF_Tensor *tensor);

TF_CAPI_EXPORT int TF_NumDims(const struct TF_Tensor *tensor);

// The size of a dimension, or -1 if there is no such dimension.
TF_CAPI_EXPORT int64_t TF_Dim(const struct TF_Tensor *tensor, int dim_index);

TF_CAPI_EXPORT int64_t TF_TensorElementCount(const struct TF_Tensor *tensor);

// The size of the tensor's buffer, which may be more than its shape needs.
TF_CAPI_EXPORT size_t TF_TensorByteSize(const struct TF_Tensor *tensor);

// The elements, which the caller may read and write. Those of a string tensor are `TF_TString`s.
TF_CAPI_EXPORT void *TF_TensorData(const struct TF_Tensor *tensor);

// The alignment at which `TF_NewTensor` makes no copy.
TF_CAPI_EXPORT size_t TF_TensorDefaultAlignment(void);

TF_CAPI_EXPORT bool TF_TensorIsAligned(const struct TF_Tensor *tensor);

// Gives the tensor another shape, and keeps its buffer. A shape that needs more than that is
// ignored.
TF_CAPI_EXPORT void TF_SetShape(struct TF_Tensor *tensor, const int64_t *dims, int num_dims);

// Makes `to` share the bytes of `from`, under a type and shape of the same total size.
TF_CAPI_EXPORT
void TF_TensorBitcastFrom(const struct TF_Tensor *from,
                          TF_DataType dtype,
                          struct TF_Tensor *to,
                          const int64_t *new_dims,
                          int num_new_dims,
                          TF_Status *status);

// Makes `to` the tensor that a serialised TensorProto describes.
TF_CAPI_EXPORT
void TF_TensorFromProto(const struct TF_Buffer *from,
                        struct TF_Tensor *to,
                        TF_Status *status);

// Bytes in one element; 0 for strings, resources, variants and numbers that name no type.
TF_CAPI_EXPORT size_t TF_DataTypeSize(TF_DataType dt);

// Chooses how functions are traced. The only way is "graphdef", which is also the default.
TF_CAPI_EXPORT void TF_SetTracingImplementation(const char *name, TF_Status *status);

// A context that traces ops into a function of this name.
TF_CAPI_EXPORT
struct TF_ExecutionContext *TF_CreateFunction(const char *fn_name,
                                              TF_Status *status);

// A context that runs ops at once.
TF_CAPI_EXPORT
struct TF_ExecutionContext *TF_NewEagerExecutionContext(struct TFE_ContextOptions *options,
                                                        TF_Status *status);

TF_CAPI_EXPORT void TF_DeleteExecutionContext(struct TF_ExecutionContext *context);

// The eager context inside `context`, which keeps owning it.
TF_CAPI_EXPORT
struct TFE_Context *TF_ExecutionContextGetTFEContext(struct TF_ExecutionContext *context,
                                                     TF_Status *status);

// Adds the next parameter of the function that is being traced.
TF_CAPI_EXPORT
struct TF_AbstractTensor *TF_AddFunctionParameter(struct TF_ExecutionContext *func,
                                                  TF_DataType dtype,
                                                  struct TF_Shape shape,
                                                  TF_Status *status);

// Makes the function that returns `outputs`. A tracing context is deleted, even if this fails.
TF_CAPI_EXPORT
struct TF_AbstractFunction *TF_FinalizeFunction(struct TF_ExecutionContext *context,
                                                struct TF_OutputList *outputs,
                                                TF_Status *status);

TF_CAPI_EXPORT void TF_DeleteAbstractFunction(struct TF_AbstractFunction *function);

// Adds a copy of the function to an eager context, whose ops can then have its name as their type.
TF_CAPI_EXPORT
void TF_ExecutionContextRegisterFunction(struct TF_ExecutionContext *context,
                                         struct TF_AbstractFunction *function,
                                         TF_Status *status);

TF_CAPI_EXPORT struct TF_AbstractOp *TF_NewAbstractOp(struct TF_ExecutionContext *context);

TF_CAPI_EXPORT void TF_DeleteAbstractOp(struct TF_AbstractOp *op);

// Names an op type, or a registered function. It is too late once a traced op has its name.
TF_CAPI_EXPORT
void TF_AbstractOpSetOpType(struct TF_AbstractOp *op,
                            const char *op_type,
                            TF_Status *status);

// Names a traced op, once.
TF_CAPI_EXPORT
void TF_AbstractOpSetOpName(struct TF_AbstractOp *op,
                            const char *op_name,
                            TF_Status *status);

TF_CAPI_EXPORT
void TF_AbstractOpSetAttrType(struct TF_AbstractOp *op,
                              const char *attr_name,
                              TF_DataType value,
                              TF_Status *status);

// Runs or traces the op. Its outputs, which the caller deletes, go to the front of `outputs`,
// whose length must have been set.
TF_CAPI_EXPORT
void TF_ExecuteOperation(struct TF_AbstractOp *op,
                         int num_inputs,
                         struct TF_AbstractTensor *const *inputs,
                         struct TF_OutputList *outputs,
                         TF_Status *status);

// Wraps the handle, and takes it over.
TF_CAPI_EXPORT
struct TF_AbstractTensor *TF_CreateAbstractTensorFromEagerTensor(struct TFE_TensorHandle *handle,
                                                                 TF_Status *status);

// The handle inside an eager tensor, which keeps owning it.
TF_CAPI_EXPORT
struct TFE_TensorHandle *TF_AbstractTensorGetEagerTensor(struct TF_AbstractTensor *tensor,
                                                         TF_Status *status);

TF_CAPI_EXPORT void TF_DeleteAbstractTensor(struct TF_AbstractTensor *tensor);

TF_CAPI_EXPORT struct TF_OutputList *TF_NewOutputList(void);

TF_CAPI_EXPORT void TF_DeleteOutputList(struct TF_OutputList *list);

// Makes the list this many nulls, which is the room that `TF_ExecuteOperation` has.
TF_CAPI_EXPORT
void TF_OutputListSetNumOutputs(struct TF_OutputList *list,
                                int num_outputs,
                                TF_Status *status);

TF_CAPI_EXPORT int TF_OutputListNumOutputs(struct TF_OutputList *list);

// Null if there is no such item.
TF_CAPI_EXPORT struct TF_AbstractTensor *TF_OutputListGet(struct TF_OutputList *list, int index);

TF_CAPI_EXPORT
void TF_OutputListPushBack(struct TF_OutputList *list,
                           struct TF_AbstractTensor *tensor,
                           TF_Status *status);

// The version of TensorFlow whose API this library implements.
TF_CAPI_EXPORT const char *TF_Version(void);

// The version of ferroflow. Google's library has no such function.
TF_CAPI_EXPORT const char *FF_Version(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FERROFLOW_C_API_H_ */
