// Generated from the headers by ../generate; do not edit.

use std::ffi::*;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TSL_Status {
    _unused: [u8; 0],
}
pub type TF_Status = TSL_Status;
#[repr(u32)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub enum TF_Code {
    TF_OK = 0,
    TF_CANCELLED = 1,
    TF_UNKNOWN = 2,
    TF_INVALID_ARGUMENT = 3,
    TF_DEADLINE_EXCEEDED = 4,
    TF_NOT_FOUND = 5,
    TF_ALREADY_EXISTS = 6,
    TF_PERMISSION_DENIED = 7,
    TF_RESOURCE_EXHAUSTED = 8,
    TF_FAILED_PRECONDITION = 9,
    TF_ABORTED = 10,
    TF_OUT_OF_RANGE = 11,
    TF_UNIMPLEMENTED = 12,
    TF_INTERNAL = 13,
    TF_UNAVAILABLE = 14,
    TF_DATA_LOSS = 15,
    TF_UNAUTHENTICATED = 16,
}
impl TF_DataType {
    pub const TF_COMPLEX: TF_DataType = TF_DataType::TF_COMPLEX64;
}
#[repr(u32)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub enum TF_DataType {
    TF_FLOAT = 1,
    TF_DOUBLE = 2,
    TF_INT32 = 3,
    TF_UINT8 = 4,
    TF_INT16 = 5,
    TF_INT8 = 6,
    TF_STRING = 7,
    TF_COMPLEX64 = 8,
    TF_INT64 = 9,
    TF_BOOL = 10,
    TF_QINT8 = 11,
    TF_QUINT8 = 12,
    TF_QINT32 = 13,
    TF_BFLOAT16 = 14,
    TF_QINT16 = 15,
    TF_QUINT16 = 16,
    TF_UINT16 = 17,
    TF_COMPLEX128 = 18,
    TF_HALF = 19,
    TF_RESOURCE = 20,
    TF_VARIANT = 21,
    TF_UINT32 = 22,
    TF_UINT64 = 23,
    TF_FLOAT8_E5M2 = 24,
    TF_FLOAT8_E4M3FN = 25,
    TF_FLOAT8_E4M3FNUZ = 26,
    TF_FLOAT8_E4M3B11FNUZ = 27,
    TF_FLOAT8_E5M2FNUZ = 28,
    TF_INT4 = 29,
    TF_UINT4 = 30,
    TF_INT2 = 31,
    TF_UINT2 = 32,
    TF_FLOAT4_E2M1FN = 33,
}
#[repr(u32)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub enum TF_AttrType {
    TF_ATTR_STRING = 0,
    TF_ATTR_INT = 1,
    TF_ATTR_FLOAT = 2,
    TF_ATTR_BOOL = 3,
    TF_ATTR_TYPE = 4,
    TF_ATTR_SHAPE = 5,
    TF_ATTR_TENSOR = 6,
    TF_ATTR_PLACEHOLDER = 7,
    TF_ATTR_FUNC = 8,
}
#[repr(u32)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub enum TFE_ContextDevicePlacementPolicy {
    TFE_DEVICE_PLACEMENT_EXPLICIT = 0,
    TFE_DEVICE_PLACEMENT_WARN = 1,
    TFE_DEVICE_PLACEMENT_SILENT = 2,
    TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32 = 3,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_AllocatorAttributes {
    pub struct_size: usize,
    pub on_host: c_uchar,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_Context {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_Op {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_TensorHandle {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_CustomDevice {
    pub version: c_int,
    pub copy_tensor_to_device: Option<
        unsafe extern "C" fn(
            context: *mut TFE_Context,
            tensor: *mut TFE_TensorHandle,
            status: *mut TF_Status,
            device_info: *mut c_void,
        ) -> *mut TFE_TensorHandle,
    >,
    pub copy_tensor_from_device: Option<
        unsafe extern "C" fn(
            context: *mut TFE_Context,
            tensor: *mut TFE_TensorHandle,
            target_device_name: *const c_char,
            status: *mut TF_Status,
            device_info: *mut c_void,
        ) -> *mut TFE_TensorHandle,
    >,
    pub execute: Option<
        unsafe extern "C" fn(
            op: *const TFE_Op,
            num_outputs: *mut c_int,
            outputs: *mut *mut TFE_TensorHandle,
            status: *mut TF_Status,
            device_info: *mut c_void,
        ),
    >,
    pub delete_device: Option<unsafe extern "C" fn(device_info: *mut c_void)>,
    pub pack: Option<
        unsafe extern "C" fn(
            context: *mut TFE_Context,
            handles: *mut *mut TFE_TensorHandle,
            num_handles: c_int,
            status: *mut TF_Status,
            device_info: *mut c_void,
        ) -> *mut TFE_TensorHandle,
    >,
    pub shall_pin_to_this_device:
        Option<unsafe extern "C" fn(op: *const TFE_Op, status: *mut TF_Status) -> bool>,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_CustomDeviceTensorHandleMethods {
    pub version: c_int,
    pub num_dims: Option<unsafe extern "C" fn(data: *mut c_void, status: *mut TF_Status) -> c_int>,
    pub dim: Option<
        unsafe extern "C" fn(data: *mut c_void, dim_index: c_int, status: *mut TF_Status) -> i64,
    >,
    pub deallocator: Option<unsafe extern "C" fn(data: *mut c_void)>,
    pub summarize:
        Option<unsafe extern "C" fn(data: *mut c_void, status: *mut TF_Status) -> *mut TF_Buffer>,
}
pub type TFE_CustomDeviceTensorHandle = TFE_CustomDeviceTensorHandleMethods;
impl TF_TString_Type {
    pub const TF_TSTR_TYPE_MASK: TF_TString_Type = TF_TString_Type::TF_TSTR_VIEW;
}
#[repr(u32)]
#[derive(Debug, Copy, Clone, Hash, PartialEq, Eq)]
pub enum TF_TString_Type {
    TF_TSTR_SMALL = 0,
    TF_TSTR_LARGE = 1,
    TF_TSTR_OFFSET = 2,
    TF_TSTR_VIEW = 3,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_TString_Small {
    pub size: u8,
    pub str_: [c_char; 23usize],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_TString_Large {
    pub size: usize,
    pub cap: usize,
    pub ptr: *mut c_char,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_TString_Offset {
    pub size: u32,
    pub offset: u32,
    pub count: u32,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_TString_View {
    pub size: usize,
    pub ptr: *const c_char,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_TString_Raw {
    pub raw: [u8; 24usize],
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_TString {
    pub u: TF_TString__bindgen_ty_1,
}
#[repr(C)]
#[derive(Copy, Clone)]
pub union TF_TString__bindgen_ty_1 {
    pub smll: TF_TString_Small,
    pub large: TF_TString_Large,
    pub offset: TF_TString_Offset,
    pub view: TF_TString_View,
    pub raw: TF_TString_Raw,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct SP_Stream_st {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_CancellationManager {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_ContextOptions {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_Executor {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringBoolGauge0 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringBoolGauge1 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringBoolGauge2 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringBoolGaugeCell {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringBuckets {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringCounter0 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringCounter1 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringCounter2 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringCounterCell {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringIntGauge0 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringIntGauge1 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringIntGauge2 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringIntGaugeCell {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringSampler0 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringSampler1 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringSampler2 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringSamplerCell {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringStringGauge0 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringStringGauge1 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringStringGauge2 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringStringGauge3 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringStringGauge4 {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_MonitoringStringGaugeCell {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_OpAttrs {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_TensorDebugInfo {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_AbstractFunction {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_AbstractOp {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_AbstractTensor {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_ApiDefMap {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_AsyncOpKernelDoneCallback {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_AttrBuilder {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_CheckpointReader {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_DeprecatedSession {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_DeviceContext {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_DeviceList {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_DimensionHandle {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_ExecutionContext {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_Function {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_FunctionLibraryDefinition {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_FunctionOptions {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_Graph {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_GraphProperties {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_GrapplerItem {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_ImportGraphDefOptions {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_ImportGraphDefResults {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_KernelBuilder {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_Library {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_OpDefinitionBuilder {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_OpKernelConstruction {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_OpKernelContext {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_Operation {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_OperationDescription {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_OutputList {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_Server {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_Session {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_SessionOptions {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_ShapeHandle {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_ShapeInferenceContext {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_StringStream {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_Tensor {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_Thread {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_VariableInfo {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_VariableInputLockHolder {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_WritableFileHandle {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_Buffer {
    pub data: *const c_void,
    pub length: usize,
    pub data_deallocator: Option<unsafe extern "C" fn(data: *mut c_void, length: usize)>,
}
pub type TFE_CancellationToken = i64;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFE_CancelCallback {
    pub callback: Option<unsafe extern "C" fn(context: *mut c_void)>,
    pub context: *mut c_void,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_ShapeAndType {
    pub num_dims: c_int,
    pub dims: *mut i64,
    pub dtype: TF_DataType,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_ShapeAndTypeList {
    pub num_items: c_int,
    pub items: *mut TF_ShapeAndType,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_FileStatistics {
    pub length: i64,
    pub mtime_nsec: i64,
    pub is_directory: bool,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_ThreadOptions {
    pub stack_size: usize,
    pub guard_size: usize,
    pub numa_node: c_int,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_Output {
    pub oper: *mut TF_Operation,
    pub index: c_int,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_Input {
    pub oper: *mut TF_Operation,
    pub index: c_int,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_AttrMetadata {
    pub is_list: c_uchar,
    pub list_size: i64,
    pub type_: TF_AttrType,
    pub total_size: i64,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_WhileParams {
    pub ninputs: c_int,
    pub cond_graph: *mut TF_Graph,
    pub cond_inputs: *const TF_Output,
    pub cond_output: TF_Output,
    pub body_graph: *mut TF_Graph,
    pub body_inputs: *const TF_Output,
    pub body_outputs: *mut TF_Output,
    pub name: *const c_char,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_StringView {
    pub data: *const c_char,
    pub len: usize,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_InputRange_Args {
    pub struct_size: usize,
    pub priv_: *mut c_void,
    pub start: c_int,
    pub stop: c_int,
    pub status: *mut TF_Status,
}
pub type SP_Stream = *mut SP_Stream_st;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_RendezvousParsedKey {
    pub full_key: *mut c_char,
    pub full_key_size: u32,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TFDevice_AllocatorAttributes {
    pub value: u32,
    pub scope_id: i32,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_RendezvousArgsStruct {
    pub device_context: *mut TF_DeviceContext,
    pub alloc_attrs: TFDevice_AllocatorAttributes,
    pub cancellation_manager: *mut TFE_CancellationManager,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_RendezvousSend_Params {
    pub key: *const TF_RendezvousParsedKey,
    pub args: *const TF_RendezvousArgsStruct,
    pub tensor: *mut TF_Tensor,
    pub is_dead: bool,
    pub status: *mut TF_Status,
}
pub type TF_RendezvousSend_Function =
    Option<unsafe extern "C" fn(rendezvous: *mut c_void, params: *mut TF_RendezvousSend_Params)>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_RendezvousDoneCallback_Params {
    pub context: *mut c_void,
    pub status: *const TF_Status,
    pub tensor: *const TF_Tensor,
    pub is_dead: bool,
}
pub type TF_RendezvousDoneCallback_Function = Option<
    unsafe extern "C" fn(context: *mut c_void, params: *mut TF_RendezvousDoneCallback_Params),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_RendezvousDoneCallbackImpl {
    pub context: *mut c_void,
    pub callback: TF_RendezvousDoneCallback_Function,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_RendezvousAsyncRecv_Params {
    pub context: *mut c_void,
    pub key: *const TF_RendezvousParsedKey,
    pub args: *const TF_RendezvousArgsStruct,
    pub on_done: TF_RendezvousDoneCallbackImpl,
}
pub type TF_RendezvousAsyncRecv_Function = Option<
    unsafe extern "C" fn(rendezvous: *mut c_void, params: *mut TF_RendezvousAsyncRecv_Params),
>;
pub type TF_RendezvousStartAbort_Function =
    Option<unsafe extern "C" fn(rendezvous: *mut c_void, status: *const TF_Status)>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_RendezvousThunk {
    pub rendezvous: *mut c_void,
    pub send_func: TF_RendezvousSend_Function,
    pub async_recv_func: TF_RendezvousAsyncRecv_Function,
    pub start_abort_func: TF_RendezvousStartAbort_Function,
}
pub type TF_TensorCopyFunc = Option<
    unsafe extern "C" fn(
        ctx: *mut TF_OpKernelContext,
        source: *mut TF_Tensor,
        dest: *mut TF_Tensor,
    ),
>;
pub type TF_ShapeInferenceFunc =
    Option<unsafe extern "C" fn(ctx: *mut TF_ShapeInferenceContext, status: *mut TF_Status)>;
pub type TSL_PayloadVisitor =
    Option<unsafe extern "C" fn(key: *const c_char, value: *const c_char, capture: *mut c_void)>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct TF_Shape {
    pub num_dims: c_int,
    pub dim_sizes: *mut i64,
}
unsafe extern "C" {
    pub fn TF_NewBuffer() -> *mut TF_Buffer;
    pub fn TF_NewBufferFromString(proto: *const c_void, proto_len: usize) -> *mut TF_Buffer;
    pub fn TF_DeleteBuffer(buffer: *mut TF_Buffer);
    pub fn TF_GetBuffer(buffer: *mut TF_Buffer) -> TF_Buffer;
    pub fn TF_NewCheckpointReader(
        filename: *const c_char,
        status: *mut TF_Status,
    ) -> *mut TF_CheckpointReader;
    pub fn TF_DeleteCheckpointReader(reader: *mut TF_CheckpointReader);
    pub fn TF_CheckpointReaderHasTensor(
        reader: *mut TF_CheckpointReader,
        name: *const c_char,
    ) -> c_int;
    pub fn TF_CheckpointReaderSize(reader: *mut TF_CheckpointReader) -> c_int;
    pub fn TF_CheckpointReaderGetVariable(
        reader: *mut TF_CheckpointReader,
        index: c_int,
    ) -> *const c_char;
    pub fn TF_CheckpointReaderGetVariableDataType(
        reader: *mut TF_CheckpointReader,
        name: *const c_char,
    ) -> TF_DataType;
    pub fn TF_CheckpointReaderGetVariableNumDims(
        reader: *mut TF_CheckpointReader,
        name: *const c_char,
    ) -> c_int;
    pub fn TF_CheckpointReaderGetVariableShape(
        reader: *mut TF_CheckpointReader,
        name: *const c_char,
        dims: *mut i64,
        num_dims: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_CheckpointReaderGetTensor(
        reader: *mut TF_CheckpointReader,
        name: *const c_char,
        status: *mut TF_Status,
    ) -> *mut TF_Tensor;
    pub fn TFE_ContextSetServerDef(
        context: *mut TFE_Context,
        keep_alive_secs: c_int,
        proto: *const c_void,
        proto_len: usize,
        status: *mut TF_Status,
    );
    pub fn TFE_ContextSetServerDefWithTimeout(
        context: *mut TFE_Context,
        keep_alive_secs: c_int,
        proto: *const c_void,
        proto_len: usize,
        init_timeout_in_ms: i64,
        status: *mut TF_Status,
        clear_existing_contexts: bool,
    );
    pub fn TFE_ContextSetServerDefWithTimeoutAndRetries(
        context: *mut TFE_Context,
        keep_alive_secs: c_int,
        proto: *const c_void,
        proto_len: usize,
        init_timeout_in_ms: i64,
        retries: c_int,
        status: *mut TF_Status,
        clear_existing_contexts: bool,
    );
    pub fn TFE_ContextUpdateServerDef(
        context: *mut TFE_Context,
        keep_alive_secs: c_int,
        proto: *const c_void,
        proto_len: usize,
        status: *mut TF_Status,
    );
    pub fn TFE_ContextUpdateServerDefWithTimeout(
        context: *mut TFE_Context,
        keep_alive_secs: c_int,
        proto: *const c_void,
        proto_len: usize,
        init_timeout_in_ms: i64,
        status: *mut TF_Status,
    );
    pub fn TFE_EnableCollectiveOps(
        context: *mut TFE_Context,
        proto: *const c_void,
        proto_len: usize,
        status: *mut TF_Status,
    );
    pub fn TFE_InitializeLocalOnlyContext(
        context: *mut TFE_Context,
        _keep_alive_secs: c_int,
        proto: *const c_void,
        proto_len: usize,
        status: *mut TF_Status,
    );
    pub fn TFE_GetContextId(context: *mut TFE_Context) -> u64;
    pub fn TFE_ContextCheckAlive(
        context: *mut TFE_Context,
        worker_name: *const c_char,
        status: *mut TF_Status,
    ) -> bool;
    pub fn TFE_CollectiveOpsCheckPeerHealth(
        context: *mut TFE_Context,
        task: *const c_char,
        timeout_in_ms: i64,
        status: *mut TF_Status,
    );
    pub fn TFE_AbortCollectiveOps(context: *mut TFE_Context, reason: *mut TF_Status);
    pub fn TFE_InsertConfigKeyValue(
        context: *mut TFE_Context,
        _key: *const c_char,
        _value: *const c_char,
        status: *mut TF_Status,
    );
    pub fn TFE_GetConfigKeyValue(
        context: *mut TFE_Context,
        _key: *const c_char,
        _timeout_in_ms: i64,
        _value_buf: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TFE_DeleteConfigKeyValue(
        context: *mut TFE_Context,
        _key: *const c_char,
        status: *mut TF_Status,
    );
    pub fn TFE_ReportErrorToCluster(
        context: *mut TFE_Context,
        _error_code: c_int,
        _error_message: *const c_char,
        status: *mut TF_Status,
    );
    pub fn TFE_GetTaskStates(
        context: *mut TFE_Context,
        _tasks: *const TF_Buffer,
        _states: *mut c_void,
        status: *mut TF_Status,
    );
    pub fn TFE_WaitAtBarrier(
        context: *mut TFE_Context,
        _barrier_id: *const c_char,
        _barrier_timeout_in_ms: i64,
        status: *mut TF_Status,
    );
    pub fn TF_NewServer(
        proto: *const c_void,
        proto_len: usize,
        status: *mut TF_Status,
    ) -> *mut TF_Server;
    pub fn TF_ServerStart(server: *mut TF_Server, status: *mut TF_Status);
    pub fn TF_ServerStop(server: *mut TF_Server, status: *mut TF_Status);
    pub fn TF_ServerJoin(server: *mut TF_Server, status: *mut TF_Status);
    pub fn TF_ServerTarget(server: *mut TF_Server) -> *const c_char;
    pub fn TF_DeleteServer(server: *mut TF_Server);
    pub fn TFE_GetServerDef(text_proto: *const c_char, status: *mut TF_Status) -> *mut TF_Buffer;
    pub fn TF_DeleteDeviceList(list: *mut TF_DeviceList);
    pub fn TF_DeviceListCount(list: *const TF_DeviceList) -> c_int;
    pub fn TF_DeviceListName(
        list: *const TF_DeviceList,
        index: c_int,
        status: *mut TF_Status,
    ) -> *const c_char;
    pub fn TF_DeviceListType(
        list: *const TF_DeviceList,
        index: c_int,
        status: *mut TF_Status,
    ) -> *const c_char;
    pub fn TF_DeviceListMemoryBytes(
        list: *const TF_DeviceList,
        index: c_int,
        status: *mut TF_Status,
    ) -> i64;
    pub fn TF_DeviceListIncarnation(
        list: *const TF_DeviceList,
        index: c_int,
        status: *mut TF_Status,
    ) -> u64;
    pub fn TFE_OpSetAttrString(
        op: *mut TFE_Op,
        attr_name: *const c_char,
        value: *const c_void,
        length: usize,
    );
    pub fn TFE_OpSetAttrInt(op: *mut TFE_Op, attr_name: *const c_char, value: i64);
    pub fn TFE_OpSetAttrFloat(op: *mut TFE_Op, attr_name: *const c_char, value: f32);
    pub fn TFE_OpSetAttrBool(op: *mut TFE_Op, attr_name: *const c_char, value: c_uchar);
    pub fn TFE_OpSetAttrType(op: *mut TFE_Op, attr_name: *const c_char, value: TF_DataType);
    pub fn TFE_OpSetAttrShape(
        op: *mut TFE_Op,
        attr_name: *const c_char,
        dims: *const i64,
        num_dims: c_int,
        status: *mut TF_Status,
    );
    pub fn TFE_OpSetAttrTensor(
        op: *mut TFE_Op,
        attr_name: *const c_char,
        tensor: *mut TF_Tensor,
        status: *mut TF_Status,
    );
    pub fn TFE_OpSetAttrFunction(op: *mut TFE_Op, attr_name: *const c_char, value: *const TFE_Op);
    pub fn TFE_OpSetAttrFunctionName(
        op: *mut TFE_Op,
        attr_name: *const c_char,
        data: *const c_char,
        length: usize,
    );
    pub fn TFE_OpSetAttrStringList(
        op: *mut TFE_Op,
        attr_name: *const c_char,
        values: *const *const c_void,
        lengths: *const usize,
        num_values: c_int,
    );
    pub fn TFE_OpSetAttrIntList(
        op: *mut TFE_Op,
        attr_name: *const c_char,
        values: *const i64,
        num_values: c_int,
    );
    pub fn TFE_OpSetAttrFloatList(
        op: *mut TFE_Op,
        attr_name: *const c_char,
        values: *const f32,
        num_values: c_int,
    );
    pub fn TFE_OpSetAttrBoolList(
        op: *mut TFE_Op,
        attr_name: *const c_char,
        values: *const c_uchar,
        num_values: c_int,
    );
    pub fn TFE_OpSetAttrTypeList(
        op: *mut TFE_Op,
        attr_name: *const c_char,
        values: *const TF_DataType,
        num_values: c_int,
    );
    pub fn TFE_OpSetAttrShapeList(
        op: *mut TFE_Op,
        attr_name: *const c_char,
        dims: *mut *const i64,
        num_dims: *const c_int,
        num_values: c_int,
        status: *mut TF_Status,
    );
    pub fn TFE_OpSetAttrFunctionList(
        op: *mut TFE_Op,
        attr_name: *const c_char,
        values: *mut *const TFE_Op,
        num_values: c_int,
    );
    pub fn TFE_OpSetAttrValueProto(
        op: *const TFE_Op,
        attr_name: *const c_char,
        proto: *const c_void,
        proto_len: usize,
        status: *mut TF_Status,
    );
    pub fn TFE_OpGetAttrType(
        op: *mut TFE_Op,
        attr_name: *const c_char,
        is_list: *mut c_uchar,
        status: *mut TF_Status,
    ) -> TF_AttrType;
    pub fn TFE_OpNameGetAttrType(
        context: *mut TFE_Context,
        op_or_function_name: *const c_char,
        attr_name: *const c_char,
        is_list: *mut c_uchar,
        status: *mut TF_Status,
    ) -> TF_AttrType;
    pub fn TFE_OpGetAttrs(op: *const TFE_Op) -> *const TFE_OpAttrs;
    pub fn TFE_OpAddAttrs(op: *mut TFE_Op, attrs: *const TFE_OpAttrs);
    pub fn TFE_OpAttrsSerialize(
        attrs: *const TFE_OpAttrs,
        buf: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TFE_NewCancellationManager() -> *mut TFE_CancellationManager;
    pub fn TFE_DeleteCancellationManager(manager: *mut TFE_CancellationManager);
    pub fn TFE_CancellationManagerStartCancel(manager: *mut TFE_CancellationManager);
    pub fn TFE_CancellationManagerIsCancelling(manager: *mut TFE_CancellationManager) -> bool;
    pub fn TFE_CancellationManagerIsCancelled(manager: *mut TFE_CancellationManager) -> bool;
    pub fn TFE_CancellationManagerGetToken(
        manager: *mut TFE_CancellationManager,
    ) -> TFE_CancellationToken;
    pub fn TFE_CancellationManagerRegisterCallback(
        manager: *mut TFE_CancellationManager,
        token: TFE_CancellationToken,
        callback: *const TFE_CancelCallback,
        _callback_name: *const c_char,
    ) -> bool;
    pub fn TFE_CancellationManagerDeregisterCallback(
        manager: *mut TFE_CancellationManager,
        token: TFE_CancellationToken,
    ) -> bool;
    pub fn TFE_CancellationManagerTryDeregisterCallback(
        manager: *mut TFE_CancellationManager,
        token: TFE_CancellationToken,
    ) -> bool;
    pub fn TFE_OpSetCancellationManager(
        op: *mut TFE_Op,
        manager: *mut TFE_CancellationManager,
        status: *mut TF_Status,
    );
    pub fn TFE_NewContextOptions() -> *mut TFE_ContextOptions;
    pub fn TFE_DeleteContextOptions(options: *mut TFE_ContextOptions);
    pub fn TFE_ContextOptionsSetConfig(
        options: *mut TFE_ContextOptions,
        proto: *const c_void,
        proto_len: usize,
        status: *mut TF_Status,
    );
    pub fn TFE_ContextOptionsSetAsync(options: *mut TFE_ContextOptions, enable: c_uchar);
    pub fn TFE_ContextOptionsSetDevicePlacementPolicy(
        options: *mut TFE_ContextOptions,
        policy: TFE_ContextDevicePlacementPolicy,
    );
    pub fn TFE_ContextOptionsSetTfrt(options: *mut TFE_ContextOptions, use_tfrt: bool);
    pub fn TFE_NewContext(
        options: *const TFE_ContextOptions,
        status: *mut TF_Status,
    ) -> *mut TFE_Context;
    pub fn TFE_DeleteContext(context: *mut TFE_Context);
    pub fn TFE_ContextListDevices(
        context: *mut TFE_Context,
        status: *mut TF_Status,
    ) -> *mut TF_DeviceList;
    pub fn TFE_SetLogicalCpuDevices(
        context: *mut TFE_Context,
        num_cpus: c_int,
        prefix: *const c_char,
        status: *mut TF_Status,
    );
    pub fn TFE_HostAddressSpace(context: *mut TFE_Context, buf: *mut TF_Buffer);
    pub fn TFE_ContextClearCaches(context: *mut TFE_Context);
    pub fn TFE_ContextSetThreadLocalDevicePlacementPolicy(
        context: *mut TFE_Context,
        policy: TFE_ContextDevicePlacementPolicy,
    );
    pub fn TFE_ContextGetDevicePlacementPolicy(
        context: *mut TFE_Context,
    ) -> TFE_ContextDevicePlacementPolicy;
    pub fn TFE_ContextSetSoftDevicePlacement(
        context: *mut TFE_Context,
        enable: c_uchar,
        status: *mut TF_Status,
    );
    pub fn TFE_ContextSetLogDevicePlacement(
        context: *mut TFE_Context,
        enable: c_uchar,
        status: *mut TF_Status,
    );
    pub fn TFE_ContextEnableRunMetadata(context: *mut TFE_Context);
    pub fn TFE_ContextDisableRunMetadata(context: *mut TFE_Context);
    pub fn TFE_ContextEnableGraphCollection(context: *mut TFE_Context);
    pub fn TFE_ContextDisableGraphCollection(context: *mut TFE_Context);
    pub fn TFE_ContextExportRunMetadata(
        context: *mut TFE_Context,
        buf: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TFE_ContextStartStep(context: *mut TFE_Context);
    pub fn TFE_ContextEndStep(context: *mut TFE_Context);
    pub fn TFE_RegisterCustomDevice(
        context: *mut TFE_Context,
        device: TFE_CustomDevice,
        device_name: *const c_char,
        device_info: *mut c_void,
        status: *mut TF_Status,
    );
    pub fn TFE_IsCustomDevice(context: *mut TFE_Context, device_name: *const c_char) -> bool;
    pub fn TFE_NewCustomDeviceTensorHandle(
        context: *mut TFE_Context,
        device_name: *const c_char,
        dtype: TF_DataType,
        data: *mut c_void,
        methods: TFE_CustomDeviceTensorHandle,
        status: *mut TF_Status,
    ) -> *mut TFE_TensorHandle;
    pub fn TFE_HandleToDLPack(handle: *mut TFE_TensorHandle, status: *mut TF_Status)
    -> *mut c_void;
    pub fn TFE_HandleFromDLPack(
        dlm: *mut c_void,
        status: *mut TF_Status,
        context: *mut TFE_Context,
    ) -> *mut TFE_TensorHandle;
    pub fn TFE_CallDLManagedTensorDeleter(dlm: *mut c_void);
    pub fn TFE_NewExecutor(
        is_async: bool,
        enable_streaming_enqueue: bool,
        in_flight_nodes_limit: c_int,
    ) -> *mut TFE_Executor;
    pub fn TFE_DeleteExecutor(executor: *mut TFE_Executor);
    pub fn TFE_ExecutorIsAsync(executor: *mut TFE_Executor) -> bool;
    pub fn TFE_ExecutorWaitForAllPendingNodes(executor: *mut TFE_Executor, status: *mut TF_Status);
    pub fn TFE_ExecutorClearError(executor: *mut TFE_Executor);
    pub fn TFE_ContextSetExecutorForThread(context: *mut TFE_Context, executor: *mut TFE_Executor);
    pub fn TFE_ContextGetExecutorForThread(context: *mut TFE_Context) -> *mut TFE_Executor;
    pub fn TFE_ContextAsyncWait(context: *mut TFE_Context, status: *mut TF_Status);
    pub fn TFE_ContextAddFunctionDef(
        context: *mut TFE_Context,
        serialized_function_def: *const c_char,
        size: usize,
        status: *mut TF_Status,
    );
    pub fn TFE_ContextAddFunction(
        context: *mut TFE_Context,
        function: *mut TF_Function,
        status: *mut TF_Status,
    );
    pub fn TFE_ContextGetFunction(
        context: *mut TFE_Context,
        name: *const c_char,
        status: *mut TF_Status,
    ) -> *mut TF_Function;
    pub fn TFE_ContextRemoveFunction(
        context: *mut TFE_Context,
        name: *const c_char,
        status: *mut TF_Status,
    );
    pub fn TFE_ContextHasFunction(context: *mut TFE_Context, name: *const c_char) -> c_uchar;
    pub fn TFE_ContextGetFunctionDef(
        context: *mut TFE_Context,
        function_name: *const c_char,
        buf: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TFE_ContextGetGraphDebugInfo(
        context: *mut TFE_Context,
        function_name: *const c_char,
        buf: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TFE_ContextSetRunEagerOpAsFunction(
        context: *mut TFE_Context,
        enable: c_uchar,
        status: *mut TF_Status,
    );
    pub fn TFE_ContextSetJitCompileRewrite(
        context: *mut TFE_Context,
        _enable: c_uchar,
        status: *mut TF_Status,
    );
    pub fn TFE_GetExecutedOpNames(
        context: *mut TFE_Context,
        buf: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TFE_NewTensorHandle(
        tensor: *const TF_Tensor,
        status: *mut TF_Status,
    ) -> *mut TFE_TensorHandle;
    pub fn TFE_NewTensorHandleFromTensor(
        _context: *mut TFE_Context,
        tensor: *mut TF_Tensor,
        status: *mut TF_Status,
    ) -> *mut TFE_TensorHandle;
    pub fn TFE_NewTensorHandleFromScalar(
        dtype: TF_DataType,
        data: *mut c_void,
        len: usize,
        status: *mut TF_Status,
    ) -> *mut TFE_TensorHandle;
    pub fn TFE_NewTensorHandleFromDeviceMemory(
        context: *mut TFE_Context,
        device_name: *const c_char,
        dtype: TF_DataType,
        dims: *const i64,
        num_dims: c_int,
        data: *mut c_void,
        len: usize,
        deallocator: Option<unsafe extern "C" fn(data: *mut c_void, len: usize, arg: *mut c_void)>,
        deallocator_arg: *mut c_void,
        status: *mut TF_Status,
    ) -> *mut TFE_TensorHandle;
    pub fn TFE_AllocateHostTensor(
        _context: *mut TFE_Context,
        dtype: TF_DataType,
        dims: *const i64,
        num_dims: c_int,
        status: *mut TF_Status,
    ) -> *mut TF_Tensor;
    pub fn TFE_CreatePackedTensorHandle(
        context: *mut TFE_Context,
        handles: *mut *mut TFE_TensorHandle,
        num_handles: *mut c_int,
        status: *mut TF_Status,
    ) -> *mut TFE_TensorHandle;
    pub fn TFE_DeleteTensorHandle(handle: *mut TFE_TensorHandle);
    pub fn TFE_TensorHandleCopySharingTensor(
        handle: *mut TFE_TensorHandle,
        status: *mut TF_Status,
    ) -> *mut TFE_TensorHandle;
    pub fn TFE_TensorHandleCopyToDevice(
        handle: *mut TFE_TensorHandle,
        context: *mut TFE_Context,
        device_name: *const c_char,
        status: *mut TF_Status,
    ) -> *mut TFE_TensorHandle;
    pub fn TFE_TensorHandleResolve(
        handle: *mut TFE_TensorHandle,
        status: *mut TF_Status,
    ) -> *mut TF_Tensor;
    pub fn TFE_TensorHandleGetStatus(handle: *mut TFE_TensorHandle, status: *mut TF_Status);
    pub fn TFE_TensorHandleDataType(handle: *mut TFE_TensorHandle) -> TF_DataType;
    pub fn TFE_TensorHandleNumDims(handle: *mut TFE_TensorHandle, status: *mut TF_Status) -> c_int;
    pub fn TFE_TensorHandleDim(
        handle: *mut TFE_TensorHandle,
        dim_index: c_int,
        status: *mut TF_Status,
    ) -> i64;
    pub fn TFE_TensorHandleNumElements(
        handle: *mut TFE_TensorHandle,
        status: *mut TF_Status,
    ) -> i64;
    pub fn TFE_TensorHandleDeviceName(
        handle: *mut TFE_TensorHandle,
        status: *mut TF_Status,
    ) -> *const c_char;
    pub fn TFE_TensorHandleBackingDeviceName(
        handle: *mut TFE_TensorHandle,
        status: *mut TF_Status,
    ) -> *const c_char;
    pub fn TFE_TensorHandleDeviceType(
        handle: *mut TFE_TensorHandle,
        status: *mut TF_Status,
    ) -> *const c_char;
    pub fn TFE_TensorHandleDeviceID(handle: *mut TFE_TensorHandle, status: *mut TF_Status)
    -> c_int;
    pub fn TFE_TensorHandleDevicePointer(
        handle: *mut TFE_TensorHandle,
        status: *mut TF_Status,
    ) -> *mut c_void;
    pub fn TFE_TensorHandleDeviceMemorySize(
        handle: *mut TFE_TensorHandle,
        status: *mut TF_Status,
    ) -> usize;
    pub fn TFE_TensorHandleTensorDebugInfo(
        handle: *mut TFE_TensorHandle,
        status: *mut TF_Status,
    ) -> *mut TFE_TensorDebugInfo;
    pub fn TFE_DeleteTensorDebugInfo(info: *mut TFE_TensorDebugInfo);
    pub fn TFE_TensorDebugInfoOnDeviceNumDims(info: *mut TFE_TensorDebugInfo) -> c_int;
    pub fn TFE_TensorDebugInfoOnDeviceDim(info: *mut TFE_TensorDebugInfo, dim_index: c_int) -> i64;
    pub fn TFE_NewOp(
        context: *mut TFE_Context,
        op_or_function_name: *const c_char,
        status: *mut TF_Status,
    ) -> *mut TFE_Op;
    pub fn TFE_DeleteOp(op: *mut TFE_Op);
    pub fn TFE_OpReset(
        op: *mut TFE_Op,
        op_or_function_name: *const c_char,
        device_name: *const c_char,
        status: *mut TF_Status,
    );
    pub fn TFE_OpSetDevice(op: *mut TFE_Op, device_name: *const c_char, status: *mut TF_Status);
    pub fn TFE_OpAddInput(op: *mut TFE_Op, input: *mut TFE_TensorHandle, status: *mut TF_Status);
    pub fn TFE_OpAddInputList(
        op: *mut TFE_Op,
        inputs: *mut *mut TFE_TensorHandle,
        num_inputs: c_int,
        status: *mut TF_Status,
    );
    pub fn TFE_Execute(
        op: *mut TFE_Op,
        retvals: *mut *mut TFE_TensorHandle,
        num_retvals: *mut c_int,
        status: *mut TF_Status,
    );
    pub fn TFE_OpGetName(op: *const TFE_Op, status: *mut TF_Status) -> *const c_char;
    pub fn TFE_OpGetDevice(op: *const TFE_Op, status: *mut TF_Status) -> *const c_char;
    pub fn TFE_OpGetContext(op: *const TFE_Op, status: *mut TF_Status) -> *mut TFE_Context;
    pub fn TFE_OpGetFlatInputCount(op: *const TFE_Op, status: *mut TF_Status) -> c_int;
    pub fn TFE_OpGetFlatInput(
        op: *const TFE_Op,
        index: c_int,
        status: *mut TF_Status,
    ) -> *mut TFE_TensorHandle;
    pub fn TFE_OpGetInputLength(
        op: *mut TFE_Op,
        input_name: *const c_char,
        status: *mut TF_Status,
    ) -> c_int;
    pub fn TFE_OpGetOutputLength(
        op: *mut TFE_Op,
        output_name: *const c_char,
        status: *mut TF_Status,
    ) -> c_int;
    pub fn TF_NewShapeAndTypeList(num_shapes: c_int) -> *mut TF_ShapeAndTypeList;
    pub fn TF_ShapeAndTypeListSetShape(
        list: *mut TF_ShapeAndTypeList,
        index: c_int,
        dims: *const i64,
        num_dims: c_int,
    );
    pub fn TF_ShapeAndTypeListSetUnknownShape(list: *mut TF_ShapeAndTypeList, index: c_int);
    pub fn TF_ShapeAndTypeListSetDtype(
        list: *mut TF_ShapeAndTypeList,
        index: c_int,
        dtype: TF_DataType,
    );
    pub fn TF_DeleteShapeAndTypeList(list: *mut TF_ShapeAndTypeList);
    pub fn TF_DeleteShapeAndTypeListArray(lists: *mut *mut TF_ShapeAndTypeList, num_items: c_int);
    pub fn TFE_InferShapes(
        op: *mut TFE_Op,
        input_shapes: *mut TF_ShapeAndTypeList,
        input_tensors: *mut *mut TF_Tensor,
        input_tensor_as_shapes: *mut TF_ShapeAndTypeList,
        input_resource_shapes_and_types: *mut *mut TF_ShapeAndTypeList,
        output_shapes: *mut *mut TF_ShapeAndTypeList,
        output_resource_shapes_and_types: *mut *mut *mut TF_ShapeAndTypeList,
        status: *mut TF_Status,
    );
    pub fn TF_CreateDir(dirname: *const c_char, status: *mut TF_Status);
    pub fn TF_DeleteDir(dirname: *const c_char, status: *mut TF_Status);
    pub fn TF_DeleteFile(filename: *const c_char, status: *mut TF_Status);
    pub fn TF_DeleteRecursively(
        dirname: *const c_char,
        undeleted_file_count: *mut i64,
        undeleted_dir_count: *mut i64,
        status: *mut TF_Status,
    );
    pub fn TF_FileStat(
        filename: *const c_char,
        stats: *mut TF_FileStatistics,
        status: *mut TF_Status,
    );
    pub fn TF_GetChildren(filename: *const c_char, status: *mut TF_Status) -> *mut TF_StringStream;
    pub fn TF_StringStreamNext(list: *mut TF_StringStream, result: *mut *const c_char) -> bool;
    pub fn TF_StringStreamDone(list: *mut TF_StringStream);
    pub fn TF_NewWritableFile(
        filename: *const c_char,
        handle: *mut *mut TF_WritableFileHandle,
        status: *mut TF_Status,
    );
    pub fn TF_AppendWritableFile(
        handle: *mut TF_WritableFileHandle,
        data: *const c_char,
        length: usize,
        status: *mut TF_Status,
    );
    pub fn TF_FlushWritableFile(handle: *mut TF_WritableFileHandle, status: *mut TF_Status);
    pub fn TF_SyncWritableFile(handle: *mut TF_WritableFileHandle, status: *mut TF_Status);
    pub fn TF_CloseWritableFile(handle: *mut TF_WritableFileHandle, status: *mut TF_Status);
    pub fn TF_GetLocalTempDirectories() -> *mut TF_StringStream;
    pub fn TF_GetTempFileName(extension: *const c_char) -> *mut c_char;
    pub fn TF_NowNanos() -> u64;
    pub fn TF_NowMicros() -> u64;
    pub fn TF_NowSeconds() -> u64;
    pub fn TF_DefaultThreadOptions(options: *mut TF_ThreadOptions);
    pub fn TF_StartThread(
        options: *const TF_ThreadOptions,
        thread_name: *const c_char,
        work_func: Option<unsafe extern "C" fn(param: *mut c_void)>,
        param: *mut c_void,
    ) -> *mut TF_Thread;
    pub fn TF_JoinThread(thread: *mut TF_Thread);
    pub fn TF_LoadSharedLibrary(
        library_filename: *const c_char,
        status: *mut TF_Status,
    ) -> *mut c_void;
    pub fn TF_GetSymbolFromLibrary(
        handle: *mut c_void,
        symbol_name: *const c_char,
        status: *mut TF_Status,
    ) -> *mut c_void;
    pub fn TF_InitMain(_usage: *const c_char, _argc: *mut c_int, _argv: *mut *mut *mut c_char);
    pub fn TF_PickUnusedPortOrDie() -> c_int;
    pub fn TF_RegisterLogListener(listener: Option<unsafe extern "C" fn(message: *const c_char)>);
    pub fn TF_SetXlaEnableLazyCompilation(enable: c_uchar) -> c_uchar;
    pub fn TF_SetTfXlaCpuGlobalJit(enable: c_uchar) -> c_uchar;
    pub fn TF_SetXlaAutoJitMode(mode: *const c_char);
    pub fn TF_GetXlaAutoJitEnabled() -> c_uchar;
    pub fn TF_SetXlaMinClusterSize(_size: c_int);
    pub fn TF_SetXlaConstantFoldingDisabled(should_enable: c_uchar);
    pub fn TF_GetXlaConstantFoldingDisabled() -> c_uchar;
    pub fn TF_AddGradients(
        graph: *mut TF_Graph,
        y: *mut TF_Output,
        ny: c_int,
        x: *mut TF_Output,
        nx: c_int,
        dx: *mut TF_Output,
        status: *mut TF_Status,
        dy: *mut TF_Output,
    );
    pub fn TF_AddGradientsWithPrefix(
        graph: *mut TF_Graph,
        prefix: *const c_char,
        y: *mut TF_Output,
        ny: c_int,
        x: *mut TF_Output,
        nx: c_int,
        dx: *mut TF_Output,
        status: *mut TF_Status,
        dy: *mut TF_Output,
    );
    pub fn TF_NewGraph() -> *mut TF_Graph;
    pub fn TF_DeleteGraph(graph: *mut TF_Graph);
    pub fn TF_GraphOperationByName(
        graph: *mut TF_Graph,
        oper_name: *const c_char,
    ) -> *mut TF_Operation;
    pub fn TF_GraphNextOperation(graph: *mut TF_Graph, pos: *mut usize) -> *mut TF_Operation;
    pub fn TF_GraphToGraphDef(
        graph: *mut TF_Graph,
        output_graph_def: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TF_GraphVersions(
        graph: *mut TF_Graph,
        output_version_def: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TF_GraphGetOpDef(
        graph: *mut TF_Graph,
        op_name: *const c_char,
        output_op_def: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TF_GraphDebugString(graph: *mut TF_Graph, len: *mut usize) -> *const c_char;
    pub fn TF_NewOperation(
        graph: *mut TF_Graph,
        op_type: *const c_char,
        oper_name: *const c_char,
    ) -> *mut TF_OperationDescription;
    pub fn TF_NewOperationLocked(
        graph: *mut TF_Graph,
        op_type: *const c_char,
        oper_name: *const c_char,
    ) -> *mut TF_OperationDescription;
    pub fn TF_SetDevice(desc: *mut TF_OperationDescription, device: *const c_char);
    pub fn TF_AddInput(desc: *mut TF_OperationDescription, input: TF_Output);
    pub fn TF_AddInputList(
        desc: *mut TF_OperationDescription,
        inputs: *const TF_Output,
        num_inputs: c_int,
    );
    pub fn TF_AddControlInput(desc: *mut TF_OperationDescription, input: *mut TF_Operation);
    pub fn TF_ColocateWith(desc: *mut TF_OperationDescription, op: *mut TF_Operation);
    pub fn TF_FinishOperation(
        desc: *mut TF_OperationDescription,
        status: *mut TF_Status,
    ) -> *mut TF_Operation;
    pub fn TF_FinishOperationLocked(
        desc: *mut TF_OperationDescription,
        status: *mut TF_Status,
    ) -> *mut TF_Operation;
    pub fn TF_UpdateEdge(
        graph: *mut TF_Graph,
        new_src: TF_Output,
        dst: TF_Input,
        status: *mut TF_Status,
    );
    pub fn TF_AddOperationControlInput(
        graph: *mut TF_Graph,
        op: *mut TF_Operation,
        input: *mut TF_Operation,
    );
    pub fn TF_RemoveAllControlInputs(graph: *mut TF_Graph, op: *mut TF_Operation);
    pub fn TF_SetAttr(
        graph: *mut TF_Graph,
        op: *mut TF_Operation,
        attr_name: *const c_char,
        attr_value_proto: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TF_ClearAttr(
        graph: *mut TF_Graph,
        op: *mut TF_Operation,
        attr_name: *const c_char,
        status: *mut TF_Status,
    );
    pub fn TF_SetFullType(
        graph: *mut TF_Graph,
        op: *mut TF_Operation,
        full_type_proto: *const TF_Buffer,
    );
    pub fn TF_SetRequestedDevice(
        graph: *mut TF_Graph,
        op: *mut TF_Operation,
        device: *const c_char,
    );
    pub fn TF_AddWhileInputHack(
        graph: *mut TF_Graph,
        new_src: TF_Output,
        dst: *mut TF_Operation,
        status: *mut TF_Status,
    );
    pub fn TF_GraphToFunction(
        fn_body: *const TF_Graph,
        fn_name: *const c_char,
        append_hash_to_fn_name: c_uchar,
        num_opers: c_int,
        opers: *const *const TF_Operation,
        ninputs: c_int,
        inputs: *const TF_Output,
        noutputs: c_int,
        outputs: *const TF_Output,
        output_names: *const *const c_char,
        opts: *const TF_FunctionOptions,
        description: *const c_char,
        status: *mut TF_Status,
    ) -> *mut TF_Function;
    pub fn TF_GraphToFunctionWithControlOutputs(
        fn_body: *const TF_Graph,
        fn_name: *const c_char,
        append_hash_to_fn_name: c_uchar,
        num_opers: c_int,
        opers: *const *const TF_Operation,
        ninputs: c_int,
        inputs: *const TF_Output,
        noutputs: c_int,
        outputs: *const TF_Output,
        output_names: *const *const c_char,
        ncontrol_outputs: c_int,
        control_outputs: *const *const TF_Operation,
        control_output_names: *const *const c_char,
        _opts: *const TF_FunctionOptions,
        description: *const c_char,
        status: *mut TF_Status,
    ) -> *mut TF_Function;
    pub fn TF_FunctionImportFunctionDef(
        proto: *const c_void,
        proto_len: usize,
        status: *mut TF_Status,
    ) -> *mut TF_Function;
    pub fn TF_DeleteFunction(func: *mut TF_Function);
    pub fn TF_FunctionName(func: *mut TF_Function) -> *const c_char;
    pub fn TF_FunctionToFunctionDef(
        func: *mut TF_Function,
        output_func_def: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TF_FunctionDebugString(func: *mut TF_Function, len: *mut usize) -> *mut c_char;
    pub fn TF_FunctionSetAttrValueProto(
        func: *mut TF_Function,
        attr_name: *const c_char,
        proto: *const c_void,
        proto_len: usize,
        status: *mut TF_Status,
    );
    pub fn TF_FunctionGetAttrValueProto(
        func: *mut TF_Function,
        attr_name: *const c_char,
        output_attr_value: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TF_GraphCopyFunction(
        g: *mut TF_Graph,
        func: *const TF_Function,
        grad: *const TF_Function,
        status: *mut TF_Status,
    );
    pub fn TF_GraphRemoveFunction(
        g: *mut TF_Graph,
        func_name: *const c_char,
        status: *mut TF_Status,
    );
    pub fn TF_GraphNumFunctions(g: *mut TF_Graph) -> c_int;
    pub fn TF_GraphGetFunctions(
        g: *mut TF_Graph,
        funcs: *mut *mut TF_Function,
        max_func: c_int,
        status: *mut TF_Status,
    ) -> c_int;
    pub fn TF_OperationGetAttrMetadata(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        status: *mut TF_Status,
    ) -> TF_AttrMetadata;
    pub fn TF_OperationGetAttrString(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        value: *mut c_void,
        max_length: usize,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrStringList(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        values: *mut *mut c_void,
        lengths: *mut usize,
        max_values: c_int,
        storage: *mut c_void,
        storage_size: usize,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrInt(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        value: *mut i64,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrIntList(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        values: *mut i64,
        max_values: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrFloat(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        value: *mut f32,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrFloatList(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        values: *mut f32,
        max_values: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrBool(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        value: *mut c_uchar,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrBoolList(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        values: *mut c_uchar,
        max_values: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrType(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        value: *mut TF_DataType,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrTypeList(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        values: *mut TF_DataType,
        max_values: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrShape(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        value: *mut i64,
        num_dims: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrShapeList(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        dims: *mut *mut i64,
        num_dims: *mut c_int,
        num_shapes: c_int,
        storage: *mut i64,
        storage_size: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrTensorShapeProto(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        value: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrTensorShapeProtoList(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        values: *mut *mut TF_Buffer,
        max_values: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrTensor(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        value: *mut *mut TF_Tensor,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrTensorList(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        values: *mut *mut TF_Tensor,
        max_values: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetAttrValueProto(
        oper: *mut TF_Operation,
        attr_name: *const c_char,
        output_attr_value: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TF_OperationGetNumAttrs(oper: *mut TF_Operation) -> c_int;
    pub fn TF_OperationGetAttrNameLength(oper: *mut TF_Operation, i: c_int) -> c_int;
    pub fn TF_OperationGetAttrName(
        oper: *mut TF_Operation,
        i: c_int,
        output: *mut c_char,
        status: *mut TF_Status,
    );
    pub fn TF_NewImportGraphDefOptions() -> *mut TF_ImportGraphDefOptions;
    pub fn TF_DeleteImportGraphDefOptions(opts: *mut TF_ImportGraphDefOptions);
    pub fn TF_ImportGraphDefOptionsSetPrefix(
        opts: *mut TF_ImportGraphDefOptions,
        prefix: *const c_char,
    );
    pub fn TF_ImportGraphDefOptionsSetDefaultDevice(
        opts: *mut TF_ImportGraphDefOptions,
        device: *const c_char,
    );
    pub fn TF_ImportGraphDefOptionsSetUniquifyNames(
        opts: *mut TF_ImportGraphDefOptions,
        uniquify_names: c_uchar,
    );
    pub fn TF_ImportGraphDefOptionsSetUniquifyPrefix(
        opts: *mut TF_ImportGraphDefOptions,
        uniquify_prefix: c_uchar,
    );
    pub fn TF_ImportGraphDefOptionsSetValidateColocationConstraints(
        opts: *mut TF_ImportGraphDefOptions,
        enable: c_uchar,
    );
    pub fn TF_ImportGraphDefOptionsAddInputMapping(
        opts: *mut TF_ImportGraphDefOptions,
        src_name: *const c_char,
        src_index: c_int,
        dst: TF_Output,
    );
    pub fn TF_ImportGraphDefOptionsRemapControlDependency(
        opts: *mut TF_ImportGraphDefOptions,
        src_name: *const c_char,
        dst: *mut TF_Operation,
    );
    pub fn TF_ImportGraphDefOptionsAddControlDependency(
        opts: *mut TF_ImportGraphDefOptions,
        oper: *mut TF_Operation,
    );
    pub fn TF_ImportGraphDefOptionsAddReturnOutput(
        opts: *mut TF_ImportGraphDefOptions,
        oper_name: *const c_char,
        index: c_int,
    );
    pub fn TF_ImportGraphDefOptionsAddReturnOperation(
        opts: *mut TF_ImportGraphDefOptions,
        oper_name: *const c_char,
    );
    pub fn TF_ImportGraphDefOptionsNumReturnOutputs(opts: *const TF_ImportGraphDefOptions)
    -> c_int;
    pub fn TF_ImportGraphDefOptionsNumReturnOperations(
        opts: *const TF_ImportGraphDefOptions,
    ) -> c_int;
    pub fn TF_ImportGraphDefResultsReturnOutputs(
        results: *mut TF_ImportGraphDefResults,
        num_outputs: *mut c_int,
        outputs: *mut *mut TF_Output,
    );
    pub fn TF_ImportGraphDefResultsReturnOperations(
        results: *mut TF_ImportGraphDefResults,
        num_opers: *mut c_int,
        opers: *mut *mut *mut TF_Operation,
    );
    pub fn TF_ImportGraphDefResultsMissingUnusedInputMappings(
        results: *mut TF_ImportGraphDefResults,
        num_missing_unused_input_mappings: *mut c_int,
        src_names: *mut *mut *const c_char,
        src_indexes: *mut *mut c_int,
    );
    pub fn TF_DeleteImportGraphDefResults(results: *mut TF_ImportGraphDefResults);
    pub fn TF_GraphImportGraphDef(
        graph: *mut TF_Graph,
        graph_def: *const TF_Buffer,
        options: *const TF_ImportGraphDefOptions,
        status: *mut TF_Status,
    );
    pub fn TF_GraphImportGraphDefWithResults(
        graph: *mut TF_Graph,
        graph_def: *const TF_Buffer,
        options: *const TF_ImportGraphDefOptions,
        status: *mut TF_Status,
    ) -> *mut TF_ImportGraphDefResults;
    pub fn TF_GraphImportGraphDefWithReturnOutputs(
        graph: *mut TF_Graph,
        graph_def: *const TF_Buffer,
        options: *const TF_ImportGraphDefOptions,
        return_outputs: *mut TF_Output,
        num_return_outputs: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_GraphImportGraphDefWithResultsNoSerialization(
        _graph: *mut TF_Graph,
        _graph_def: *const TF_Buffer,
        _options: *const TF_ImportGraphDefOptions,
        status: *mut TF_Status,
    ) -> *mut TF_ImportGraphDefResults;
    pub fn TF_GetAllOpList() -> *mut TF_Buffer;
    pub fn TF_OpIsStateful(op_type: *const c_char, status: *mut TF_Status) -> c_int;
    pub fn TF_GetNumberAttrForOpListInput(
        op_name: *const c_char,
        input_index: c_int,
        status: *mut TF_Status,
    ) -> *const c_char;
    pub fn TF_NewApiDefMap(
        op_list_buffer: *mut TF_Buffer,
        status: *mut TF_Status,
    ) -> *mut TF_ApiDefMap;
    pub fn TF_DeleteApiDefMap(apimap: *mut TF_ApiDefMap);
    pub fn TF_ApiDefMapPut(
        api_def_map: *mut TF_ApiDefMap,
        text: *const c_char,
        text_len: usize,
        status: *mut TF_Status,
    );
    pub fn TF_ApiDefMapGet(
        api_def_map: *mut TF_ApiDefMap,
        name: *const c_char,
        name_len: usize,
        status: *mut TF_Status,
    ) -> *mut TF_Buffer;
    pub fn TF_OperationName(oper: *mut TF_Operation) -> *const c_char;
    pub fn TF_OperationOpType(oper: *mut TF_Operation) -> *const c_char;
    pub fn TF_OperationDevice(oper: *mut TF_Operation) -> *const c_char;
    pub fn TF_OperationNumOutputs(oper: *mut TF_Operation) -> c_int;
    pub fn TF_OperationOutputType(oper_out: TF_Output) -> TF_DataType;
    pub fn TF_OperationOutputListLength(
        oper: *mut TF_Operation,
        arg_name: *const c_char,
        status: *mut TF_Status,
    ) -> c_int;
    pub fn TF_OperationNumInputs(oper: *mut TF_Operation) -> c_int;
    pub fn TF_OperationInputType(oper_in: TF_Input) -> TF_DataType;
    pub fn TF_OperationInputListLength(
        oper: *mut TF_Operation,
        arg_name: *const c_char,
        status: *mut TF_Status,
    ) -> c_int;
    pub fn TF_OperationInput(oper_in: TF_Input) -> TF_Output;
    pub fn TF_OperationAllInputs(
        oper: *mut TF_Operation,
        inputs: *mut TF_Output,
        max_inputs: c_int,
    );
    pub fn TF_OperationOutputNumConsumers(oper_out: TF_Output) -> c_int;
    pub fn TF_OperationOutputConsumers(
        oper_out: TF_Output,
        consumers: *mut TF_Input,
        max_consumers: c_int,
    ) -> c_int;
    pub fn TF_OperationNumControlInputs(oper: *mut TF_Operation) -> c_int;
    pub fn TF_OperationGetControlInputs(
        oper: *mut TF_Operation,
        control_inputs: *mut *mut TF_Operation,
        max_control_inputs: c_int,
    ) -> c_int;
    pub fn TF_OperationNumControlOutputs(oper: *mut TF_Operation) -> c_int;
    pub fn TF_OperationGetControlOutputs(
        oper: *mut TF_Operation,
        control_outputs: *mut *mut TF_Operation,
        max_control_outputs: c_int,
    ) -> c_int;
    pub fn TF_OperationToNodeDef(
        oper: *mut TF_Operation,
        output_node_def: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TF_SetAttrString(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        value: *const c_void,
        length: usize,
    );
    pub fn TF_SetAttrStringList(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        values: *const *const c_void,
        lengths: *const usize,
        num_values: c_int,
    );
    pub fn TF_SetAttrInt(desc: *mut TF_OperationDescription, attr_name: *const c_char, value: i64);
    pub fn TF_SetAttrIntList(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        values: *const i64,
        num_values: c_int,
    );
    pub fn TF_SetAttrFloat(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        value: f32,
    );
    pub fn TF_SetAttrFloatList(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        values: *const f32,
        num_values: c_int,
    );
    pub fn TF_SetAttrBool(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        value: c_uchar,
    );
    pub fn TF_SetAttrBoolList(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        values: *const c_uchar,
        num_values: c_int,
    );
    pub fn TF_SetAttrType(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        value: TF_DataType,
    );
    pub fn TF_SetAttrTypeList(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        values: *const TF_DataType,
        num_values: c_int,
    );
    pub fn TF_SetAttrPlaceholder(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        placeholder: *const c_char,
    );
    pub fn TF_SetAttrFuncName(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        value: *const c_char,
        length: usize,
    );
    pub fn TF_SetAttrShape(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        dims: *const i64,
        num_dims: c_int,
    );
    pub fn TF_SetAttrShapeList(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        dims: *const *const i64,
        num_dims: *const c_int,
        num_shapes: c_int,
    );
    pub fn TF_SetAttrTensorShapeProto(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        proto: *const c_void,
        proto_len: usize,
        status: *mut TF_Status,
    );
    pub fn TF_SetAttrTensorShapeProtoList(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        protos: *const *const c_void,
        proto_lens: *const usize,
        num_shapes: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_SetAttrTensor(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        value: *mut TF_Tensor,
        status: *mut TF_Status,
    );
    pub fn TF_SetAttrTensorList(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        values: *const *mut TF_Tensor,
        num_values: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_SetAttrValueProto(
        desc: *mut TF_OperationDescription,
        attr_name: *const c_char,
        proto: *const c_void,
        proto_len: usize,
        status: *mut TF_Status,
    );
    pub fn TF_GraphSetTensorShape(
        graph: *mut TF_Graph,
        output: TF_Output,
        dims: *const i64,
        num_dims: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_GraphGetTensorNumDims(
        graph: *mut TF_Graph,
        output: TF_Output,
        status: *mut TF_Status,
    ) -> c_int;
    pub fn TF_GraphGetTensorShape(
        graph: *mut TF_Graph,
        output: TF_Output,
        dims: *mut i64,
        num_dims: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_GetHandleShapeAndType(graph: *mut TF_Graph, output: TF_Output) -> *mut TF_Buffer;
    pub fn TF_SetHandleShapeAndType(
        graph: *mut TF_Graph,
        output: TF_Output,
        proto: *const c_void,
        proto_len: usize,
        status: *mut TF_Status,
    );
    pub fn TF_SetRequireShapeInferenceFns(_graph: *mut TF_Graph, _require: bool);
    pub fn TF_NewWhile(
        g: *mut TF_Graph,
        inputs: *mut TF_Output,
        ninputs: c_int,
        status: *mut TF_Status,
    ) -> TF_WhileParams;
    pub fn TF_FinishWhile(
        params: *const TF_WhileParams,
        status: *mut TF_Status,
        outputs: *mut TF_Output,
    );
    pub fn TF_FinishWhileHelper(
        params: *const TF_WhileParams,
        status: *mut TF_Status,
        outputs: *mut TF_Output,
    );
    pub fn TF_AbortWhile(params: *const TF_WhileParams);
    pub fn TF_GetAllRegisteredKernels(status: *mut TF_Status) -> *mut TF_Buffer;
    pub fn TF_GetRegisteredKernelsForOp(
        name: *const c_char,
        status: *mut TF_Status,
    ) -> *mut TF_Buffer;
    pub fn TFE_MonitoringCounterCellIncrementBy(cell: *mut TFE_MonitoringCounterCell, value: i64);
    pub fn TFE_MonitoringCounterCellValue(cell: *mut TFE_MonitoringCounterCell) -> i64;
    pub fn TFE_MonitoringNewCounter0(
        name: *const c_char,
        status: *mut TF_Status,
        _description: *const c_char,
    ) -> *mut TFE_MonitoringCounter0;
    pub fn TFE_MonitoringDeleteCounter0(counter: *mut TFE_MonitoringCounter0);
    pub fn TFE_MonitoringGetCellCounter0(
        counter: *mut TFE_MonitoringCounter0,
    ) -> *mut TFE_MonitoringCounterCell;
    pub fn TFE_MonitoringNewCounter1(
        name: *const c_char,
        status: *mut TF_Status,
        _description: *const c_char,
        _label1: *const c_char,
    ) -> *mut TFE_MonitoringCounter1;
    pub fn TFE_MonitoringDeleteCounter1(counter: *mut TFE_MonitoringCounter1);
    pub fn TFE_MonitoringGetCellCounter1(
        counter: *mut TFE_MonitoringCounter1,
        label1: *const c_char,
    ) -> *mut TFE_MonitoringCounterCell;
    pub fn TFE_MonitoringNewCounter2(
        name: *const c_char,
        status: *mut TF_Status,
        _description: *const c_char,
        _label1: *const c_char,
        _label2: *const c_char,
    ) -> *mut TFE_MonitoringCounter2;
    pub fn TFE_MonitoringDeleteCounter2(counter: *mut TFE_MonitoringCounter2);
    pub fn TFE_MonitoringGetCellCounter2(
        counter: *mut TFE_MonitoringCounter2,
        label1: *const c_char,
        label2: *const c_char,
    ) -> *mut TFE_MonitoringCounterCell;
    pub fn TFE_MonitoringIntGaugeCellSet(cell: *mut TFE_MonitoringIntGaugeCell, value: i64);
    pub fn TFE_MonitoringIntGaugeCellValue(cell: *mut TFE_MonitoringIntGaugeCell) -> i64;
    pub fn TFE_MonitoringNewIntGauge0(
        name: *const c_char,
        status: *mut TF_Status,
        _description: *const c_char,
    ) -> *mut TFE_MonitoringIntGauge0;
    pub fn TFE_MonitoringDeleteIntGauge0(gauge: *mut TFE_MonitoringIntGauge0);
    pub fn TFE_MonitoringGetCellIntGauge0(
        gauge: *mut TFE_MonitoringIntGauge0,
    ) -> *mut TFE_MonitoringIntGaugeCell;
    pub fn TFE_MonitoringNewIntGauge1(
        name: *const c_char,
        status: *mut TF_Status,
        _description: *const c_char,
        _label1: *const c_char,
    ) -> *mut TFE_MonitoringIntGauge1;
    pub fn TFE_MonitoringDeleteIntGauge1(gauge: *mut TFE_MonitoringIntGauge1);
    pub fn TFE_MonitoringGetCellIntGauge1(
        gauge: *mut TFE_MonitoringIntGauge1,
        label1: *const c_char,
    ) -> *mut TFE_MonitoringIntGaugeCell;
    pub fn TFE_MonitoringNewIntGauge2(
        name: *const c_char,
        status: *mut TF_Status,
        _description: *const c_char,
        _label1: *const c_char,
        _label2: *const c_char,
    ) -> *mut TFE_MonitoringIntGauge2;
    pub fn TFE_MonitoringDeleteIntGauge2(gauge: *mut TFE_MonitoringIntGauge2);
    pub fn TFE_MonitoringGetCellIntGauge2(
        gauge: *mut TFE_MonitoringIntGauge2,
        label1: *const c_char,
        label2: *const c_char,
    ) -> *mut TFE_MonitoringIntGaugeCell;
    pub fn TFE_MonitoringBoolGaugeCellSet(cell: *mut TFE_MonitoringBoolGaugeCell, value: bool);
    pub fn TFE_MonitoringBoolGaugeCellValue(cell: *mut TFE_MonitoringBoolGaugeCell) -> bool;
    pub fn TFE_MonitoringNewBoolGauge0(
        name: *const c_char,
        status: *mut TF_Status,
        _description: *const c_char,
    ) -> *mut TFE_MonitoringBoolGauge0;
    pub fn TFE_MonitoringDeleteBoolGauge0(gauge: *mut TFE_MonitoringBoolGauge0);
    pub fn TFE_MonitoringGetCellBoolGauge0(
        gauge: *mut TFE_MonitoringBoolGauge0,
    ) -> *mut TFE_MonitoringBoolGaugeCell;
    pub fn TFE_MonitoringNewBoolGauge1(
        name: *const c_char,
        status: *mut TF_Status,
        _description: *const c_char,
        _label1: *const c_char,
    ) -> *mut TFE_MonitoringBoolGauge1;
    pub fn TFE_MonitoringDeleteBoolGauge1(gauge: *mut TFE_MonitoringBoolGauge1);
    pub fn TFE_MonitoringGetCellBoolGauge1(
        gauge: *mut TFE_MonitoringBoolGauge1,
        label1: *const c_char,
    ) -> *mut TFE_MonitoringBoolGaugeCell;
    pub fn TFE_MonitoringNewBoolGauge2(
        name: *const c_char,
        status: *mut TF_Status,
        _description: *const c_char,
        _label1: *const c_char,
        _label2: *const c_char,
    ) -> *mut TFE_MonitoringBoolGauge2;
    pub fn TFE_MonitoringDeleteBoolGauge2(gauge: *mut TFE_MonitoringBoolGauge2);
    pub fn TFE_MonitoringGetCellBoolGauge2(
        gauge: *mut TFE_MonitoringBoolGauge2,
        label1: *const c_char,
        label2: *const c_char,
    ) -> *mut TFE_MonitoringBoolGaugeCell;
    pub fn TFE_MonitoringNewExponentialBuckets(
        scale: f64,
        growth_factor: f64,
        bucket_count: c_int,
    ) -> *mut TFE_MonitoringBuckets;
    pub fn TFE_MonitoringDeleteBuckets(buckets: *mut TFE_MonitoringBuckets);
    pub fn TFE_MonitoringSamplerCellAdd(cell: *mut TFE_MonitoringSamplerCell, value: f64);
    pub fn TFE_MonitoringSamplerCellValue(
        cell: *mut TFE_MonitoringSamplerCell,
        buf: *mut TF_Buffer,
    );
    pub fn TFE_MonitoringNewSampler0(
        name: *const c_char,
        buckets: *mut TFE_MonitoringBuckets,
        status: *mut TF_Status,
        _description: *const c_char,
    ) -> *mut TFE_MonitoringSampler0;
    pub fn TFE_MonitoringDeleteSampler0(sampler: *mut TFE_MonitoringSampler0);
    pub fn TFE_MonitoringGetCellSampler0(
        sampler: *mut TFE_MonitoringSampler0,
    ) -> *mut TFE_MonitoringSamplerCell;
    pub fn TFE_MonitoringNewSampler1(
        name: *const c_char,
        buckets: *mut TFE_MonitoringBuckets,
        status: *mut TF_Status,
        _description: *const c_char,
        _label1: *const c_char,
    ) -> *mut TFE_MonitoringSampler1;
    pub fn TFE_MonitoringDeleteSampler1(sampler: *mut TFE_MonitoringSampler1);
    pub fn TFE_MonitoringGetCellSampler1(
        sampler: *mut TFE_MonitoringSampler1,
        label1: *const c_char,
    ) -> *mut TFE_MonitoringSamplerCell;
    pub fn TFE_MonitoringNewSampler2(
        name: *const c_char,
        buckets: *mut TFE_MonitoringBuckets,
        status: *mut TF_Status,
        _description: *const c_char,
        _label1: *const c_char,
        _label2: *const c_char,
    ) -> *mut TFE_MonitoringSampler2;
    pub fn TFE_MonitoringDeleteSampler2(sampler: *mut TFE_MonitoringSampler2);
    pub fn TFE_MonitoringGetCellSampler2(
        sampler: *mut TFE_MonitoringSampler2,
        label1: *const c_char,
        label2: *const c_char,
    ) -> *mut TFE_MonitoringSamplerCell;
    pub fn TFE_MonitoringStringGaugeCellSet(
        cell: *mut TFE_MonitoringStringGaugeCell,
        value: *const c_char,
    );
    pub fn TFE_MonitoringStringGaugeCellValue(
        cell: *mut TFE_MonitoringStringGaugeCell,
        buf: *mut TF_Buffer,
    );
    pub fn TFE_MonitoringNewStringGauge0(
        name: *const c_char,
        status: *mut TF_Status,
        _description: *const c_char,
    ) -> *mut TFE_MonitoringStringGauge0;
    pub fn TFE_MonitoringDeleteStringGauge0(gauge: *mut TFE_MonitoringStringGauge0);
    pub fn TFE_MonitoringGetCellStringGauge0(
        gauge: *mut TFE_MonitoringStringGauge0,
    ) -> *mut TFE_MonitoringStringGaugeCell;
    pub fn TFE_MonitoringNewStringGauge1(
        name: *const c_char,
        status: *mut TF_Status,
        _description: *const c_char,
        _label1: *const c_char,
    ) -> *mut TFE_MonitoringStringGauge1;
    pub fn TFE_MonitoringDeleteStringGauge1(gauge: *mut TFE_MonitoringStringGauge1);
    pub fn TFE_MonitoringGetCellStringGauge1(
        gauge: *mut TFE_MonitoringStringGauge1,
        label1: *const c_char,
    ) -> *mut TFE_MonitoringStringGaugeCell;
    pub fn TFE_MonitoringNewStringGauge2(
        name: *const c_char,
        status: *mut TF_Status,
        _description: *const c_char,
        _label1: *const c_char,
        _label2: *const c_char,
    ) -> *mut TFE_MonitoringStringGauge2;
    pub fn TFE_MonitoringDeleteStringGauge2(gauge: *mut TFE_MonitoringStringGauge2);
    pub fn TFE_MonitoringGetCellStringGauge2(
        gauge: *mut TFE_MonitoringStringGauge2,
        label1: *const c_char,
        label2: *const c_char,
    ) -> *mut TFE_MonitoringStringGaugeCell;
    pub fn TFE_MonitoringNewStringGauge3(
        name: *const c_char,
        status: *mut TF_Status,
        _description: *const c_char,
        _label1: *const c_char,
        _label2: *const c_char,
        _label3: *const c_char,
    ) -> *mut TFE_MonitoringStringGauge3;
    pub fn TFE_MonitoringDeleteStringGauge3(gauge: *mut TFE_MonitoringStringGauge3);
    pub fn TFE_MonitoringGetCellStringGauge3(
        gauge: *mut TFE_MonitoringStringGauge3,
        label1: *const c_char,
        label2: *const c_char,
        label3: *const c_char,
    ) -> *mut TFE_MonitoringStringGaugeCell;
    pub fn TFE_MonitoringNewStringGauge4(
        name: *const c_char,
        status: *mut TF_Status,
        _description: *const c_char,
        _label1: *const c_char,
        _label2: *const c_char,
        _label3: *const c_char,
        _label4: *const c_char,
    ) -> *mut TFE_MonitoringStringGauge4;
    pub fn TFE_MonitoringDeleteStringGauge4(gauge: *mut TFE_MonitoringStringGauge4);
    pub fn TFE_MonitoringGetCellStringGauge4(
        gauge: *mut TFE_MonitoringStringGauge4,
        label1: *const c_char,
        label2: *const c_char,
        label3: *const c_char,
        label4: *const c_char,
    ) -> *mut TFE_MonitoringStringGaugeCell;
    pub fn TF_NewAttrBuilder(op_name: *const c_char) -> *mut TF_AttrBuilder;
    pub fn TF_DeleteAttrBuilder(builder: *mut TF_AttrBuilder);
    pub fn TF_AttrBuilderSetType(
        builder: *mut TF_AttrBuilder,
        attr_name: *const c_char,
        value: TF_DataType,
    );
    pub fn TF_AttrBuilderSetTypeList(
        builder: *mut TF_AttrBuilder,
        attr_name: *const c_char,
        values: *const TF_DataType,
        num_values: c_int,
    );
    pub fn TF_AttrBuilderCheckCanRunOnDevice(
        builder: *mut TF_AttrBuilder,
        device_type: *const c_char,
        status: *mut TF_Status,
    );
    pub fn TF_RegisterFilesystemPlugin(plugin_filename: *const c_char, status: *mut TF_Status);
    pub fn TF_NewKernelBuilder(
        op_name: *const c_char,
        device_name: *const c_char,
        create_func: Option<unsafe extern "C" fn(ctx: *mut TF_OpKernelConstruction) -> *mut c_void>,
        compute_func: Option<
            unsafe extern "C" fn(kernel: *mut c_void, ctx: *mut TF_OpKernelContext),
        >,
        delete_func: Option<unsafe extern "C" fn(kernel: *mut c_void)>,
    ) -> *mut TF_KernelBuilder;
    pub fn TF_NewAsyncKernelBuilder(
        op_name: *const c_char,
        device_name: *const c_char,
        create_func: Option<unsafe extern "C" fn(ctx: *mut TF_OpKernelConstruction) -> *mut c_void>,
        compute_async_func: Option<
            unsafe extern "C" fn(
                kernel: *mut c_void,
                ctx: *mut TF_OpKernelContext,
                done: *mut TF_AsyncOpKernelDoneCallback,
            ),
        >,
        delete_func: Option<unsafe extern "C" fn(kernel: *mut c_void)>,
    ) -> *mut TF_KernelBuilder;
    pub fn TF_DeleteKernelBuilder(builder: *mut TF_KernelBuilder);
    pub fn TF_KernelBuilder_TypeConstraint(
        kernel_builder: *mut TF_KernelBuilder,
        attr_name: *const c_char,
        dtype: TF_DataType,
        status: *mut TF_Status,
    );
    pub fn TF_KernelBuilder_HostMemory(
        kernel_builder: *mut TF_KernelBuilder,
        arg_name: *const c_char,
    );
    pub fn TF_KernelBuilder_Priority(kernel_builder: *mut TF_KernelBuilder, priority_number: i32);
    pub fn TF_KernelBuilder_Label(kernel_builder: *mut TF_KernelBuilder, label: *const c_char);
    pub fn TF_RegisterKernelBuilder(
        kernel_name: *const c_char,
        builder: *mut TF_KernelBuilder,
        status: *mut TF_Status,
    );
    pub fn TF_RegisterKernelBuilderWithKernelDef(
        serialized_kernel_def: *const c_char,
        _name: *const c_char,
        builder: *mut TF_KernelBuilder,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_Failure(
        ctx: *mut TF_OpKernelConstruction,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetName(ctx: *mut TF_OpKernelConstruction) -> TF_StringView;
    pub fn TF_OpKernelConstruction_GetNodeDef(
        ctx: *mut TF_OpKernelConstruction,
        status: *mut TF_Status,
    ) -> *mut TF_Buffer;
    pub fn TF_OpKernelConstruction_HasAttr(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        status: *mut TF_Status,
    ) -> bool;
    pub fn TF_OpKernelConstruction_GetAttrSize(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        list_size: *mut i32,
        total_size: *mut i32,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrType(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        val: *mut TF_DataType,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrTypeList(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        vals: *mut TF_DataType,
        max_vals: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrInt32(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        val: *mut i32,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrInt32List(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        vals: *mut i32,
        max_vals: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrInt64(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        val: *mut i64,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrInt64List(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        vals: *mut i64,
        max_vals: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrFloat(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        val: *mut f32,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrFloatList(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        vals: *mut f32,
        max_vals: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrBool(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        val: *mut c_uchar,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrBoolList(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        vals: *mut c_uchar,
        max_vals: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrString(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        val: *mut c_char,
        max_length: usize,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrStringList(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        values: *mut *mut c_char,
        lengths: *mut usize,
        max_values: c_int,
        storage: *mut c_void,
        storage_size: usize,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrTensor(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        val: *mut *mut TF_Tensor,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrTensorList(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        vals: *mut *mut TF_Tensor,
        max_values: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrTensorShape(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        dims: *mut i64,
        num_dims: usize,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrFunction(
        ctx: *mut TF_OpKernelConstruction,
        attr_name: *const c_char,
        status: *mut TF_Status,
    ) -> *mut TF_Buffer;
    pub fn TF_OpKernelContext_Failure(ctx: *mut TF_OpKernelContext, status: *mut TF_Status);
    pub fn TF_NumInputs(ctx: *mut TF_OpKernelContext) -> c_int;
    pub fn TF_GetInput(
        ctx: *mut TF_OpKernelContext,
        i: c_int,
        tensor: *mut *mut TF_Tensor,
        status: *mut TF_Status,
    );
    pub fn TF_GetInputByName(
        ctx: *mut TF_OpKernelContext,
        input_name: *const c_char,
        tensor: *mut *mut TF_Tensor,
        status: *mut TF_Status,
    );
    pub fn TF_InputRange(
        ctx: *mut TF_OpKernelContext,
        name: *const c_char,
        args: *mut TF_InputRange_Args,
    );
    pub fn TF_InputDatatype(ctx: *mut TF_OpKernelContext, index: c_int) -> TF_DataType;
    pub fn TF_IsRefInput(ctx: *mut TF_OpKernelContext, i: c_int, status: *mut TF_Status) -> bool;
    pub fn TF_IsHostMemoryInput(
        ctx: *mut TF_OpKernelContext,
        i: c_int,
        status: *mut TF_Status,
    ) -> bool;
    pub fn TF_GetOpKernelName(ctx: *mut TF_OpKernelContext) -> TF_StringView;
    pub fn TF_GetOpKernelRequestedInput(
        ctx: *mut TF_OpKernelContext,
        index: usize,
    ) -> TF_StringView;
    pub fn TF_GetDeviceName(ctx: *mut TF_OpKernelContext) -> TF_StringView;
    pub fn TF_GetDeviceId(ctx: *mut TF_OpKernelContext) -> c_int;
    pub fn TF_GetResourceMgrDefaultContainerName(_ctx: *mut TF_OpKernelContext) -> TF_StringView;
    pub fn TF_GetStream(ctx: *mut TF_OpKernelContext, status: *mut TF_Status) -> SP_Stream;
    pub fn TF_GetStepId(ctx: *mut TF_OpKernelContext) -> i64;
    pub fn TF_StepId(ctx: *mut TF_OpKernelContext) -> i64;
    pub fn TF_GetFrameId(_ctx: *mut TF_OpKernelContext) -> u64;
    pub fn TF_GetIterId(_ctx: *mut TF_OpKernelContext) -> i64;
    pub fn TF_GetGraphDefVersion(ctx: *mut TF_OpKernelContext) -> c_int;
    pub fn TF_GetSerializedFunctionDefLibrary(
        ctx: *mut TF_OpKernelContext,
        serialized_function_def_library: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TF_GetSerializedConfigProto(
        ctx: *mut TF_OpKernelContext,
        serialized_config_proto: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TF_IncNumDeferredOps(_context: *mut TF_OpKernelContext);
    pub fn TF_DecNumDeferredOps(_context: *mut TF_OpKernelContext);
    pub fn TF_RunAsyncOpKernelDoneCallback(done: *mut TF_AsyncOpKernelDoneCallback);
    pub fn TF_NumOutputs(ctx: *mut TF_OpKernelContext) -> c_int;
    pub fn TF_ExpectedOutputDataType(ctx: *mut TF_OpKernelContext, i: c_int) -> TF_DataType;
    pub fn TF_IsHostMemoryOutput(
        ctx: *mut TF_OpKernelContext,
        i: c_int,
        status: *mut TF_Status,
    ) -> bool;
    pub fn TF_SetOutput(
        ctx: *mut TF_OpKernelContext,
        i: c_int,
        tensor: *const TF_Tensor,
        status: *mut TF_Status,
    );
    pub fn TF_GetMutableOutput(
        ctx: *mut TF_OpKernelContext,
        i: c_int,
        status: *mut TF_Status,
    ) -> *mut TF_Tensor;
    pub fn TF_AllocateOutput(
        context: *mut TF_OpKernelContext,
        index: c_int,
        dtype: TF_DataType,
        dims: *const i64,
        num_dims: c_int,
        _len: usize,
        status: *mut TF_Status,
    ) -> *mut TF_Tensor;
    pub fn TF_ForwardInputOrAllocateOutput(
        context: *mut TF_OpKernelContext,
        candidate_input_indices: *const c_int,
        num_candidate_input_indices: c_int,
        output_index: c_int,
        output_dims: *const i64,
        output_num_dims: c_int,
        forwarded_input: *mut c_int,
        status: *mut TF_Status,
    ) -> *mut TF_Tensor;
    pub fn TF_AllocateTemp(
        context: *mut TF_OpKernelContext,
        dtype: TF_DataType,
        dims: *const i64,
        num_dims: c_int,
        _alloc_attrs: *mut TF_AllocatorAttributes,
        status: *mut TF_Status,
    ) -> *mut TF_Tensor;
    pub fn TF_OpKernelContext_ForwardRefInputToRefOutput(
        ctx: *mut TF_OpKernelContext,
        input_index: i32,
        output_index: i32,
    );
    pub fn TF_GetRendezvous(ctx: *mut TF_OpKernelContext) -> TF_RendezvousThunk;
    pub fn TF_GetSerializedResourceHandleProto(
        ctx: *mut TF_OpKernelContext,
        i: c_int,
        serialized_resource_handle_proto: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TF_CreatePluginResource(
        ctx: *mut TF_OpKernelContext,
        container_name: *const c_char,
        plugin_resource_name: *const c_char,
        plugin_resource: *mut c_void,
        delete_func: Option<unsafe extern "C" fn(resource: *mut c_void)>,
        status: *mut TF_Status,
    );
    pub fn TF_LookupOrCreatePluginResource(
        ctx: *mut TF_OpKernelContext,
        container_name: *const c_char,
        plugin_resource_name: *const c_char,
        result_plugin_resource: *mut *mut c_void,
        create_func: Option<unsafe extern "C" fn(args: *mut c_void) -> *mut c_void>,
        create_func_args: *mut c_void,
        delete_func: Option<unsafe extern "C" fn(resource: *mut c_void)>,
        status: *mut TF_Status,
    );
    pub fn TF_CreateVariableInfoFromContext(
        ctx: *mut TF_OpKernelContext,
        index: c_int,
        status: *mut TF_Status,
    ) -> *mut TF_VariableInfo;
    pub fn TF_LockVariableInfos(
        vars: *mut *mut TF_VariableInfo,
        num_vars: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_AllocateTempForVariableInfo(
        ctx: *mut TF_OpKernelContext,
        var_info: *mut TF_VariableInfo,
        status: *mut TF_Status,
    );
    pub fn TF_GetTensorFromVariableInfo(
        var_info: *mut TF_VariableInfo,
        status: *mut TF_Status,
    ) -> *mut TF_Tensor;
    pub fn TF_DeleteVariableInfo(var_info: *mut TF_VariableInfo);
    pub fn TF_AssignVariable(
        ctx: *mut TF_OpKernelContext,
        input_index: c_int,
        value_index: c_int,
        validate_shape: bool,
        _copy_func: TF_TensorCopyFunc,
        status: *mut TF_Status,
    );
    pub fn TF_AssignRefVariable(
        ctx: *mut TF_OpKernelContext,
        input_ref_index: c_int,
        output_ref_index: c_int,
        value_index: c_int,
        _use_locking: bool,
        validate_shape: bool,
        _copy_func: TF_TensorCopyFunc,
        status: *mut TF_Status,
    );
    pub fn TF_AssignUpdateVariable(
        ctx: *mut TF_OpKernelContext,
        input_index: c_int,
        value_index: c_int,
        op: c_int,
        _is_variant_type: c_int,
        copy_func: TF_TensorCopyFunc,
        update_func: Option<
            unsafe extern "C" fn(
                ctx: *mut TF_OpKernelContext,
                tensor: *mut TF_Tensor,
                value: *mut TF_Tensor,
                op: c_int,
            ),
        >,
        status: *mut TF_Status,
    );
    pub fn TF_MaybeLockVariableInputMutexesInOrder(
        ctx: *mut TF_OpKernelContext,
        _do_lock: bool,
        _sparse: bool,
        inputs: *const c_int,
        len: usize,
        _copy_func: TF_TensorCopyFunc,
        lock_holder: *mut *mut TF_VariableInputLockHolder,
        status: *mut TF_Status,
    );
    pub fn TF_ReleaseVariableInputLockHolder(lock_holder: *mut TF_VariableInputLockHolder);
    pub fn TF_GetInputTensorFromVariable(
        ctx: *mut TF_OpKernelContext,
        input: c_int,
        _lock_held: bool,
        _is_variant_type: bool,
        _sparse: bool,
        copy_func: TF_TensorCopyFunc,
        out: *mut *mut TF_Tensor,
        status: *mut TF_Status,
    );
    pub fn TF_TemporaryVariable(
        ctx: *mut TF_OpKernelContext,
        dtype: TF_DataType,
        dims: *const i64,
        num_dims: c_int,
        var_name: *mut TF_StringView,
        plugin_allocator: Option<
            unsafe extern "C" fn(
                ctx: *mut TF_OpKernelContext,
                tensor: *mut TF_Tensor,
                dtype: TF_DataType,
                dims: *const i64,
                num_dims: c_int,
                status: *mut TF_Status,
            ),
        >,
        status: *mut TF_Status,
    );
    pub fn TF_DestroyTemporaryVariable(
        ctx: *mut TF_OpKernelContext,
        index: c_int,
        var_name: *mut TF_StringView,
        status: *mut TF_Status,
    );
    pub fn TF_AddNVariant(
        ctx: *mut TF_OpKernelContext,
        binary_add_func: Option<
            unsafe extern "C" fn(
                ctx: *mut TF_OpKernelContext,
                a: *mut TF_Tensor,
                b: *mut TF_Tensor,
                out: *mut TF_Tensor,
            ),
        >,
        status: *mut TF_Status,
    );
    pub fn TF_ZerosLikeVariant(
        ctx: *mut TF_OpKernelContext,
        zeros_like_func: Option<
            unsafe extern "C" fn(
                ctx: *mut TF_OpKernelContext,
                input: *mut TF_Tensor,
                out: *mut TF_Tensor,
            ),
        >,
        status: *mut TF_Status,
    );
    pub fn TF_LoadLibrary(
        library_filename: *const c_char,
        status: *mut TF_Status,
    ) -> *mut TF_Library;
    pub fn TF_LoadPluggableDeviceLibrary(
        library_filename: *const c_char,
        status: *mut TF_Status,
    ) -> *mut TF_Library;
    pub fn TF_GetOpList(lib_handle: *mut TF_Library) -> TF_Buffer;
    pub fn TF_DeleteLibraryHandle(lib_handle: *mut TF_Library);
    pub fn TF_DeletePluggableDeviceLibraryHandle(lib_handle: *mut TF_Library);
    pub fn TF_NewOpDefinitionBuilder(op_name: *const c_char) -> *mut TF_OpDefinitionBuilder;
    pub fn TF_DeleteOpDefinitionBuilder(builder: *mut TF_OpDefinitionBuilder);
    pub fn TF_RegisterOpDefinition(builder: *mut TF_OpDefinitionBuilder, status: *mut TF_Status);
    pub fn TF_OpDefinitionBuilderAddAttr(
        builder: *mut TF_OpDefinitionBuilder,
        attr_spec: *const c_char,
    );
    pub fn TF_OpDefinitionBuilderAddInput(
        builder: *mut TF_OpDefinitionBuilder,
        input_spec: *const c_char,
    );
    pub fn TF_OpDefinitionBuilderAddOutput(
        builder: *mut TF_OpDefinitionBuilder,
        output_spec: *const c_char,
    );
    pub fn TF_OpDefinitionBuilderSetIsCommutative(
        builder: *mut TF_OpDefinitionBuilder,
        is_commutative: bool,
    );
    pub fn TF_OpDefinitionBuilderSetIsAggregate(
        builder: *mut TF_OpDefinitionBuilder,
        is_aggregate: bool,
    );
    pub fn TF_OpDefinitionBuilderSetIsStateful(
        builder: *mut TF_OpDefinitionBuilder,
        is_stateful: bool,
    );
    pub fn TF_OpDefinitionBuilderSetAllowsUninitializedInput(
        builder: *mut TF_OpDefinitionBuilder,
        allows_uninitialized_input: bool,
    );
    pub fn TF_OpDefinitionBuilderDeprecated(
        builder: *mut TF_OpDefinitionBuilder,
        version: c_int,
        explanation: *const c_char,
    );
    pub fn TF_OpDefinitionBuilderSetShapeInferenceFunction(
        builder: *mut TF_OpDefinitionBuilder,
        shape_inference_func: TF_ShapeInferenceFunc,
    );
    pub fn TF_NewShapeHandle() -> *mut TF_ShapeHandle;
    pub fn TF_DeleteShapeHandle(handle: *mut TF_ShapeHandle);
    pub fn TF_NewDimensionHandle() -> *mut TF_DimensionHandle;
    pub fn TF_DeleteDimensionHandle(handle: *mut TF_DimensionHandle);
    pub fn TF_DimensionHandleValue(dim_handle: *mut TF_DimensionHandle) -> i64;
    pub fn TF_DimensionHandleValueKnown(dim_handle: *mut TF_DimensionHandle) -> c_int;
    pub fn TF_ShapeInferenceContextNumInputs(ctx: *mut TF_ShapeInferenceContext) -> i64;
    pub fn TF_ShapeInferenceContextGetInput(
        ctx: *mut TF_ShapeInferenceContext,
        i: c_int,
        handle: *mut TF_ShapeHandle,
        status: *mut TF_Status,
    );
    pub fn TF_ShapeInferenceContextSetOutput(
        ctx: *mut TF_ShapeInferenceContext,
        i: c_int,
        handle: *mut TF_ShapeHandle,
        status: *mut TF_Status,
    );
    pub fn TF_ShapeInferenceContextSetUnknownShape(
        ctx: *mut TF_ShapeInferenceContext,
        status: *mut TF_Status,
    );
    pub fn TF_ShapeInferenceContextScalar(
        _ctx: *mut TF_ShapeInferenceContext,
    ) -> *mut TF_ShapeHandle;
    pub fn TF_ShapeInferenceContextVectorFromSize(
        _ctx: *mut TF_ShapeInferenceContext,
        size: usize,
    ) -> *mut TF_ShapeHandle;
    pub fn TF_ShapeInferenceContext_GetAttrType(
        ctx: *mut TF_ShapeInferenceContext,
        attr_name: *const c_char,
        val: *mut TF_DataType,
        status: *mut TF_Status,
    );
    pub fn TF_ShapeInferenceContextRank(
        _ctx: *mut TF_ShapeInferenceContext,
        handle: *mut TF_ShapeHandle,
    ) -> i64;
    pub fn TF_ShapeInferenceContextRankKnown(
        ctx: *mut TF_ShapeInferenceContext,
        handle: *mut TF_ShapeHandle,
    ) -> c_int;
    pub fn TF_ShapeInferenceContextWithRank(
        _ctx: *mut TF_ShapeInferenceContext,
        handle: *mut TF_ShapeHandle,
        rank: i64,
        result: *mut TF_ShapeHandle,
        status: *mut TF_Status,
    );
    pub fn TF_ShapeInferenceContextWithRankAtLeast(
        _ctx: *mut TF_ShapeInferenceContext,
        handle: *mut TF_ShapeHandle,
        rank: i64,
        result: *mut TF_ShapeHandle,
        status: *mut TF_Status,
    );
    pub fn TF_ShapeInferenceContextWithRankAtMost(
        _ctx: *mut TF_ShapeInferenceContext,
        handle: *mut TF_ShapeHandle,
        rank: i64,
        result: *mut TF_ShapeHandle,
        status: *mut TF_Status,
    );
    pub fn TF_ShapeInferenceContextDim(
        ctx: *mut TF_ShapeInferenceContext,
        shape_handle: *mut TF_ShapeHandle,
        i: i64,
        result: *mut TF_DimensionHandle,
    );
    pub fn TF_ShapeInferenceContextSubshape(
        _ctx: *mut TF_ShapeInferenceContext,
        shape_handle: *mut TF_ShapeHandle,
        start: i64,
        end: i64,
        result: *mut TF_ShapeHandle,
        status: *mut TF_Status,
    );
    pub fn TF_ShapeInferenceContextConcatenateShapes(
        _ctx: *mut TF_ShapeInferenceContext,
        first: *mut TF_ShapeHandle,
        second: *mut TF_ShapeHandle,
        result: *mut TF_ShapeHandle,
        status: *mut TF_Status,
    );
    pub fn TF_GetNodesToPreserveListSize(
        item: *const TF_GrapplerItem,
        num_values: *mut c_int,
        storage_size: *mut usize,
        status: *mut TF_Status,
    );
    pub fn TF_GetNodesToPreserveList(
        item: *const TF_GrapplerItem,
        values: *mut *mut c_char,
        lengths: *mut usize,
        num_values: c_int,
        storage: *mut c_void,
        storage_size: usize,
        status: *mut TF_Status,
    );
    pub fn TF_GetFetchNodesListSize(
        item: *const TF_GrapplerItem,
        num_values: *mut c_int,
        storage_size: *mut usize,
        status: *mut TF_Status,
    );
    pub fn TF_GetFetchNodesList(
        item: *const TF_GrapplerItem,
        values: *mut *mut c_char,
        lengths: *mut usize,
        num_values: c_int,
        storage: *mut c_void,
        storage_size: usize,
        status: *mut TF_Status,
    );
    pub fn TF_NewFunctionLibraryDefinition(
        graph_buf: *const TF_Buffer,
        status: *mut TF_Status,
    ) -> *mut TF_FunctionLibraryDefinition;
    pub fn TF_DeleteFunctionLibraryDefinition(fn_lib: *mut TF_FunctionLibraryDefinition);
    pub fn TF_LookUpOpDef(
        fn_lib: *mut TF_FunctionLibraryDefinition,
        name: *const c_char,
        buf: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TF_NewGraphProperties(item: *const TF_GrapplerItem) -> *mut TF_GraphProperties;
    pub fn TF_DeleteGraphProperties(graph_properties: *mut TF_GraphProperties);
    pub fn TF_InferStatically(
        graph_properties: *mut TF_GraphProperties,
        assume_valid_feeds: c_uchar,
        _aggressive_shape_inference: c_uchar,
        include_input_tensor_values: c_uchar,
        include_output_tensor_values: c_uchar,
        status: *mut TF_Status,
    );
    pub fn TF_GetInputPropertiesListSize(
        graph_properties: *mut TF_GraphProperties,
        name: *const c_char,
        num_values: *mut c_int,
        status: *mut TF_Status,
    );
    pub fn TF_GetOutputPropertiesListSize(
        graph_properties: *mut TF_GraphProperties,
        name: *const c_char,
        num_values: *mut c_int,
        status: *mut TF_Status,
    );
    pub fn TF_GetInputPropertiesList(
        graph_properties: *mut TF_GraphProperties,
        name: *const c_char,
        properties: *mut *mut TF_Buffer,
        num_values: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_GetOutputPropertiesList(
        graph_properties: *mut TF_GraphProperties,
        name: *const c_char,
        properties: *mut *mut TF_Buffer,
        num_values: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_NewSession(
        graph: *mut TF_Graph,
        opts: *const TF_SessionOptions,
        status: *mut TF_Status,
    ) -> *mut TF_Session;
    pub fn TF_LoadSessionFromSavedModel(
        session_options: *const TF_SessionOptions,
        run_options: *const TF_Buffer,
        export_dir: *const c_char,
        tags: *const *const c_char,
        tags_len: c_int,
        graph: *mut TF_Graph,
        meta_graph_def: *mut TF_Buffer,
        status: *mut TF_Status,
    ) -> *mut TF_Session;
    pub fn TF_CloseSession(session: *mut TF_Session, status: *mut TF_Status);
    pub fn TF_DeleteSession(session: *mut TF_Session, status: *mut TF_Status);
    pub fn TF_ExtendSession(session: *mut TF_Session, status: *mut TF_Status);
    pub fn TF_SessionListDevices(
        session: *mut TF_Session,
        status: *mut TF_Status,
    ) -> *mut TF_DeviceList;
    pub fn TF_Reset(
        opt: *const TF_SessionOptions,
        containers: *mut *const c_char,
        ncontainers: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_NewDeprecatedSession(
        options: *const TF_SessionOptions,
        status: *mut TF_Status,
    ) -> *mut TF_DeprecatedSession;
    pub fn TF_CloseDeprecatedSession(session: *mut TF_DeprecatedSession, status: *mut TF_Status);
    pub fn TF_DeleteDeprecatedSession(session: *mut TF_DeprecatedSession, status: *mut TF_Status);
    pub fn TF_DeprecatedSessionListDevices(
        session: *mut TF_DeprecatedSession,
        status: *mut TF_Status,
    ) -> *mut TF_DeviceList;
    pub fn TF_ExtendGraph(
        session: *mut TF_DeprecatedSession,
        proto: *const c_void,
        proto_len: usize,
        status: *mut TF_Status,
    );
    pub fn TF_Run(
        session: *mut TF_DeprecatedSession,
        run_options: *const TF_Buffer,
        input_names: *mut *const c_char,
        inputs: *mut *mut TF_Tensor,
        ninputs: c_int,
        output_names: *mut *const c_char,
        outputs: *mut *mut TF_Tensor,
        noutputs: c_int,
        target_oper_names: *mut *const c_char,
        ntargets: c_int,
        run_metadata: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TF_PRunSetup(
        session: *mut TF_DeprecatedSession,
        input_names: *mut *const c_char,
        ninputs: c_int,
        output_names: *mut *const c_char,
        noutputs: c_int,
        target_oper_names: *mut *const c_char,
        ntargets: c_int,
        handle: *mut *const c_char,
        status: *mut TF_Status,
    );
    pub fn TF_PRun(
        session: *mut TF_DeprecatedSession,
        handle: *const c_char,
        input_names: *mut *const c_char,
        inputs: *mut *mut TF_Tensor,
        ninputs: c_int,
        output_names: *mut *const c_char,
        outputs: *mut *mut TF_Tensor,
        noutputs: c_int,
        target_oper_names: *mut *const c_char,
        ntargets: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_NewSessionOptions() -> *mut TF_SessionOptions;
    pub fn TF_DeleteSessionOptions(options: *mut TF_SessionOptions);
    pub fn TF_SetTarget(options: *mut TF_SessionOptions, target: *const c_char);
    pub fn TF_SetConfig(
        options: *mut TF_SessionOptions,
        proto: *const c_void,
        proto_len: usize,
        status: *mut TF_Status,
    );
    pub fn TF_EnableXLACompilation(options: *mut TF_SessionOptions, enable: c_uchar);
    pub fn TF_CreateConfig(
        enable_xla_compilation: c_uchar,
        gpu_memory_allow_growth: c_uchar,
        num_cpu_devices: c_uint,
    ) -> *mut TF_Buffer;
    pub fn TF_CreateRunOptions(enable_full_trace: c_uchar) -> *mut TF_Buffer;
    pub fn TF_SessionPRunSetup(
        session: *mut TF_Session,
        inputs: *const TF_Output,
        ninputs: c_int,
        outputs: *const TF_Output,
        noutputs: c_int,
        target_opers: *const *const TF_Operation,
        ntargets: c_int,
        handle: *mut *const c_char,
        status: *mut TF_Status,
    );
    pub fn TF_SessionPRun(
        session: *mut TF_Session,
        handle: *const c_char,
        inputs: *const TF_Output,
        input_values: *const *mut TF_Tensor,
        ninputs: c_int,
        outputs: *const TF_Output,
        output_values: *mut *mut TF_Tensor,
        noutputs: c_int,
        target_opers: *const *const TF_Operation,
        ntargets: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_DeletePRunHandle(handle: *const c_char);
    pub fn TF_SessionRun(
        session: *mut TF_Session,
        run_options: *const TF_Buffer,
        inputs: *const TF_Output,
        input_values: *const *mut TF_Tensor,
        ninputs: c_int,
        outputs: *const TF_Output,
        output_values: *mut *mut TF_Tensor,
        noutputs: c_int,
        target_opers: *const *const TF_Operation,
        ntargets: c_int,
        run_metadata: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn TF_EnqueueNamedTensor(
        session: *mut TF_Session,
        tensor_id: c_int,
        tensor: *mut TF_Tensor,
        status: *mut TF_Status,
    );
    pub fn TF_DequeueNamedTensor(
        session: *mut TF_Session,
        tensor_id: c_int,
        status: *mut TF_Status,
    ) -> *mut TF_Tensor;
    pub fn TF_TryEvaluateConstant(
        graph: *mut TF_Graph,
        output: TF_Output,
        result: *mut *mut TF_Tensor,
        status: *mut TF_Status,
    ) -> c_uchar;
    pub fn TF_NewStatus() -> *mut TF_Status;
    pub fn TF_DeleteStatus(status: *mut TF_Status);
    pub fn TF_SetStatus(status: *mut TF_Status, code: TF_Code, message: *const c_char);
    pub fn TF_SetStatusFromIOError(
        status: *mut TF_Status,
        error_code: c_int,
        context: *const c_char,
    );
    pub fn TF_MakeInternalErrorStatus(status: *mut TF_Status, message: *const c_char);
    pub fn TF_SetPayload(status: *mut TF_Status, key: *const c_char, value: *const c_char);
    pub fn TF_ForEachPayload(
        status: *const TF_Status,
        visitor: TSL_PayloadVisitor,
        capture: *mut c_void,
    );
    pub fn TF_GetCode(status: *const TF_Status) -> TF_Code;
    pub fn TF_Message(status: *const TF_Status) -> *const c_char;
    pub fn TF_StringInit(string: *mut TF_TString);
    pub fn TF_StringCopy(dst: *mut TF_TString, src: *const c_char, size: usize);
    pub fn TF_StringAssignView(dst: *mut TF_TString, src: *const c_char, size: usize);
    pub fn TF_StringDealloc(string: *mut TF_TString);
    pub fn TF_StringGetDataPointer(string: *const TF_TString) -> *const c_char;
    pub fn TF_StringGetType(string: *const TF_TString) -> TF_TString_Type;
    pub fn TF_StringGetSize(string: *const TF_TString) -> usize;
    pub fn TF_StringGetCapacity(string: *const TF_TString) -> usize;
    pub fn TF_NewTensor(
        dtype: TF_DataType,
        dims: *const i64,
        num_dims: c_int,
        data: *mut c_void,
        len: usize,
        deallocator: Option<unsafe extern "C" fn(data: *mut c_void, len: usize, arg: *mut c_void)>,
        deallocator_arg: *mut c_void,
    ) -> *mut TF_Tensor;
    pub fn TF_AllocateTensor(
        dtype: TF_DataType,
        dims: *const i64,
        num_dims: c_int,
        len: usize,
    ) -> *mut TF_Tensor;
    pub fn TF_DeleteTensor(tensor: *mut TF_Tensor);
    pub fn TF_TensorMaybeMove(tensor: *mut TF_Tensor) -> *mut TF_Tensor;
    pub fn TF_TensorType(tensor: *const TF_Tensor) -> TF_DataType;
    pub fn TF_NumDims(tensor: *const TF_Tensor) -> c_int;
    pub fn TF_Dim(tensor: *const TF_Tensor, dim_index: c_int) -> i64;
    pub fn TF_TensorElementCount(tensor: *const TF_Tensor) -> i64;
    pub fn TF_TensorByteSize(tensor: *const TF_Tensor) -> usize;
    pub fn TF_TensorData(tensor: *const TF_Tensor) -> *mut c_void;
    pub fn TF_TensorDefaultAlignment() -> usize;
    pub fn TF_TensorIsAligned(tensor: *const TF_Tensor) -> bool;
    pub fn TF_SetShape(tensor: *mut TF_Tensor, dims: *const i64, num_dims: c_int);
    pub fn TF_TensorBitcastFrom(
        from: *const TF_Tensor,
        dtype: TF_DataType,
        to: *mut TF_Tensor,
        new_dims: *const i64,
        num_new_dims: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_TensorFromProto(from: *const TF_Buffer, to: *mut TF_Tensor, status: *mut TF_Status);
    pub fn TF_DataTypeSize(dt: TF_DataType) -> usize;
    pub fn TF_SetTracingImplementation(name: *const c_char, status: *mut TF_Status);
    pub fn TF_CreateFunction(
        fn_name: *const c_char,
        status: *mut TF_Status,
    ) -> *mut TF_ExecutionContext;
    pub fn TF_NewEagerExecutionContext(
        options: *mut TFE_ContextOptions,
        status: *mut TF_Status,
    ) -> *mut TF_ExecutionContext;
    pub fn TF_DeleteExecutionContext(context: *mut TF_ExecutionContext);
    pub fn TF_ExecutionContextGetTFEContext(
        context: *mut TF_ExecutionContext,
        status: *mut TF_Status,
    ) -> *mut TFE_Context;
    pub fn TF_AddFunctionParameter(
        func: *mut TF_ExecutionContext,
        dtype: TF_DataType,
        shape: TF_Shape,
        status: *mut TF_Status,
    ) -> *mut TF_AbstractTensor;
    pub fn TF_FinalizeFunction(
        context: *mut TF_ExecutionContext,
        outputs: *mut TF_OutputList,
        status: *mut TF_Status,
    ) -> *mut TF_AbstractFunction;
    pub fn TF_DeleteAbstractFunction(function: *mut TF_AbstractFunction);
    pub fn TF_ExecutionContextRegisterFunction(
        context: *mut TF_ExecutionContext,
        function: *mut TF_AbstractFunction,
        status: *mut TF_Status,
    );
    pub fn TF_NewAbstractOp(context: *mut TF_ExecutionContext) -> *mut TF_AbstractOp;
    pub fn TF_DeleteAbstractOp(op: *mut TF_AbstractOp);
    pub fn TF_AbstractOpSetOpType(
        op: *mut TF_AbstractOp,
        op_type: *const c_char,
        status: *mut TF_Status,
    );
    pub fn TF_AbstractOpSetOpName(
        op: *mut TF_AbstractOp,
        op_name: *const c_char,
        status: *mut TF_Status,
    );
    pub fn TF_AbstractOpSetAttrType(
        op: *mut TF_AbstractOp,
        attr_name: *const c_char,
        value: TF_DataType,
        status: *mut TF_Status,
    );
    pub fn TF_ExecuteOperation(
        op: *mut TF_AbstractOp,
        num_inputs: c_int,
        inputs: *const *mut TF_AbstractTensor,
        outputs: *mut TF_OutputList,
        status: *mut TF_Status,
    );
    pub fn TF_CreateAbstractTensorFromEagerTensor(
        handle: *mut TFE_TensorHandle,
        status: *mut TF_Status,
    ) -> *mut TF_AbstractTensor;
    pub fn TF_AbstractTensorGetEagerTensor(
        tensor: *mut TF_AbstractTensor,
        status: *mut TF_Status,
    ) -> *mut TFE_TensorHandle;
    pub fn TF_DeleteAbstractTensor(tensor: *mut TF_AbstractTensor);
    pub fn TF_NewOutputList() -> *mut TF_OutputList;
    pub fn TF_DeleteOutputList(list: *mut TF_OutputList);
    pub fn TF_OutputListSetNumOutputs(
        list: *mut TF_OutputList,
        num_outputs: c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OutputListNumOutputs(list: *mut TF_OutputList) -> c_int;
    pub fn TF_OutputListGet(list: *mut TF_OutputList, index: c_int) -> *mut TF_AbstractTensor;
    pub fn TF_OutputListPushBack(
        list: *mut TF_OutputList,
        tensor: *mut TF_AbstractTensor,
        status: *mut TF_Status,
    );
    pub fn TF_Version() -> *const c_char;
}
