// Versions, statuses, buffers, data types, tensors and strings.
#include <cerrno>
#include <cstring>
#include <map>

#include "support/tensors.h"
#include "support/wire.h"
#include "tensorflow/c/c_api_experimental.h"

namespace {

TEST(Core, Version) { EXPECT_STREQ(TF_Version(), "2.19.1"); }

TEST(Core, FerroflowVersion) {
  FERROFLOW_ONLY("has no FF_ functions");
  EXPECT_STREQ(LOOK_UP(FF_Version)(), FERROFLOW_VERSION);
}

TEST(Core, Status) {
  Status status;
  EXPECT_EQ(TF_GetCode(status), TF_OK);
  EXPECT_STREQ(TF_Message(status), "");
  for (int code = TF_CANCELLED; code <= TF_UNAUTHENTICATED; code++) {
    TF_SetStatus(status, static_cast<TF_Code>(code), "why");
    EXPECT_EQ(TF_GetCode(status), code);
    EXPECT_STREQ(TF_Message(status), "why");
  }
  TF_SetStatus(status, TF_OK, "dropped");
  EXPECT_STREQ(TF_Message(status), "");
  TF_MakeInternalErrorStatus(status, "broken");
  EXPECT_STATUS(status, TF_INTERNAL, "broken");
}

TEST(Core, StatusKeepsBytesThatAreNotUtf8) {
  Status status;
  TF_SetStatus(status, TF_NOT_FOUND, "caf\xe9");
  EXPECT_STREQ(TF_Message(status), "caf\xe9");
  TF_SetStatus(status, TF_ABORTED, TF_Message(status));
  EXPECT_STATUS(status, TF_ABORTED, "caf\xe9");
}

TEST(Core, StatusPayloads) {
  using Payloads = std::map<std::string, std::string>;
  Status status;
  const auto payloads = [&] {
    Payloads found;
    TF_ForEachPayload(
        status,
        [](const char* key, const char* value, void* to) {
          (*static_cast<Payloads*>(to))[key] = value;
        },
        &found);
    return found;
  };
  TF_SetPayload(status, "ignored", "while OK");
  EXPECT_EQ(payloads(), Payloads{});
  TF_SetStatus(status, TF_ABORTED, "");
  TF_SetPayload(status, "a", "1");
  TF_SetPayload(status, "b", "2");
  TF_SetPayload(status, "a", "3");
  EXPECT_EQ(payloads(), (Payloads{{"a", "3"}, {"b", "2"}}));
  TF_SetStatus(status, TF_ABORTED, "");
  EXPECT_EQ(payloads(), Payloads{});
}

TEST(Core, StatusFromIOError) {
  const std::pair<int, TF_Code> cases[] = {
      {ENOENT, TF_NOT_FOUND},
      {EACCES, TF_PERMISSION_DENIED},
      {EEXIST, TF_ALREADY_EXISTS},
      {ENOSPC, TF_RESOURCE_EXHAUSTED},
      {EINVAL, TF_INVALID_ARGUMENT},
      {EISDIR, TF_FAILED_PRECONDITION},
      {ERANGE, TF_OUT_OF_RANGE},
      {ETIMEDOUT, TF_DEADLINE_EXCEEDED},
      {ENOSYS, TF_UNIMPLEMENTED},
      {EAGAIN, TF_UNAVAILABLE},
      {EDEADLK, TF_ABORTED},
      {ECANCELED, TF_CANCELLED},
      {EIO, TF_UNKNOWN},
  };
  Status status;
  for (const auto& [error, code] : cases) {
    TF_SetStatusFromIOError(status, error, "some/file");
    EXPECT_STATUS(status, code, std::string("some/file; ") + strerror(error));
  }
  TF_SetStatusFromIOError(status, 0, "some/file");
  EXPECT_OK(status);
}

TEST(Core, TslStatusIsTheSameType) {
  TSL_Status* status = LOOK_UP(TSL_NewStatus)();
  LOOK_UP(TSL_SetStatus)(status, TSL_DATA_LOSS, "torn");
  EXPECT_STATUS(status, TF_DATA_LOSS, "torn");
  EXPECT_EQ(LOOK_UP(TSL_GetCode)(status), TSL_DATA_LOSS);
  EXPECT_STREQ(LOOK_UP(TSL_Message)(status), "torn");
  LOOK_UP(TSL_DeleteStatus)(status);
}

TEST(Core, Buffer) {
  Buffer empty;
  EXPECT_EQ(empty->data, nullptr);
  EXPECT_EQ(empty->length, 0u);
  std::string source("a\0b", 3);
  Buffer copy(source);
  source[0] = 'x';
  EXPECT_EQ(copy.bytes(), std::string("a\0b", 3));
  EXPECT_EQ(TF_GetBuffer(copy).data, copy->data);

  int released = 0;
  *empty = {&released, 7, [](void* count, size_t length) { *static_cast<int*>(count) += length; }};
  empty.reset();
  EXPECT_EQ(released, 7);
}

TEST(Core, DataTypeEnum) {
  const std::pair<TF_DataType, size_t> sizes[] = {
      {TF_FLOAT, 4},       {TF_DOUBLE, 8}, {TF_INT32, 4},   {TF_UINT8, 1},       {TF_INT16, 2},
      {TF_INT64, 8},       {TF_BOOL, 1},   {TF_COMPLEX, 8}, {TF_COMPLEX128, 16}, {TF_HALF, 2},
      {TF_BFLOAT16, 2},    {TF_QINT32, 4}, {TF_STRING, 0},  {TF_RESOURCE, 0},    {TF_VARIANT, 0},
      {TF_FLOAT8_E5M2, 1}, {TF_INT4, 1},   {TF_UINT64, 8},
  };
  for (const auto& [type, size] : sizes) EXPECT_EQ(TF_DataTypeSize(type), size) << type;
  EXPECT_EQ(TF_DataTypeSize(static_cast<TF_DataType>(0)), 0u);
}

TEST(Core, Tensor) {
  alignas(64) float values[6] = {};
  int released = 0;
  Tensor tensor(
      TF_NewTensor(TF_FLOAT, Dims{2, 3}.data(), 2, values, sizeof values, CountRelease, &released));
  EXPECT_EQ(TF_TensorType(tensor), TF_FLOAT);
  EXPECT_EQ(DimsOf(tensor), (Dims{2, 3}));
  EXPECT_EQ(TF_TensorByteSize(tensor), sizeof values);
  EXPECT_EQ(TF_TensorData(tensor), values);
  EXPECT_EQ(released, 0);
  tensor.reset();
  EXPECT_EQ(released, 1);
}

TEST(Core, UnalignedDataIsCopiedAndReleasedAtOnce) {
  alignas(64) float values[] = {0, 1, 2};
  int released = 0;
  Tensor tensor(TF_NewTensor(TF_FLOAT, Dims{2}.data(), 1, values + 1, 8, CountRelease, &released));
  EXPECT_EQ(released, 1);
  EXPECT_TRUE(TF_TensorIsAligned(tensor));
  EXPECT_EQ(ValuesOf<float>(tensor), (Floats{1, 2}));
}

TEST(Core, StringDataIsNeverCopied) {
  alignas(64) TF_TString cells[2] = {};
  int released = 0;
  Tensor tensor(
      TF_NewTensor(TF_STRING, nullptr, 0, cells + 1, sizeof(TF_TString), CountRelease, &released));
  const std::string text(100, 'x');
  TF_StringCopy(cells + 1, text.data(), text.size());
  EXPECT_EQ(ValuesOf<std::string>(tensor), Strings{text});
  tensor.reset();
  EXPECT_EQ(released, 1);
  EXPECT_EQ(TF_StringGetSize(cells + 1), 100u);
  TF_StringDealloc(cells + 1);
}

TEST(Core, EmptyTensorNeedsNoData) {
  int released = 0;
  Tensor tensor(TF_NewTensor(TF_FLOAT, Dims{0, 3}.data(), 2, nullptr, 0, CountRelease, &released));
  EXPECT_EQ(DimsOf(tensor), (Dims{0, 3}));
  EXPECT_EQ(TF_TensorElementCount(tensor), 0);
  tensor.reset();
  EXPECT_EQ(released, 1);
}

TEST(Core, MalformedTensor) {
  alignas(64) float values[2] = {};
  int released = 0;
  EXPECT_EQ(
      TF_NewTensor(TF_FLOAT, Dims{3}.data(), 1, values, sizeof values, CountRelease, &released),
      nullptr);
  EXPECT_EQ(released, 1);
  EXPECT_EQ(TF_AllocateTensor(TF_FLOAT, Dims{3}.data(), 1, 8), nullptr);
}

TEST(Core, AllocateTensor) {
  Tensor tensor(TF_AllocateTensor(TF_INT64, Dims{2, 3}.data(), 2, 48));
  EXPECT_EQ(TF_TensorType(tensor), TF_INT64);
  EXPECT_EQ(DimsOf(tensor), (Dims{2, 3}));
  EXPECT_EQ(TF_TensorByteSize(tensor), 48u);
  EXPECT_EQ(TF_TensorElementCount(tensor), 6);
}

TEST(Core, TestTensorAligned) {
  EXPECT_EQ(TF_TensorDefaultAlignment(), 64u);
  for (int64_t size : {1, 7, 64, 1000}) {
    Tensor tensor(TF_AllocateTensor(TF_UINT8, &size, 1, size));
    EXPECT_TRUE(TF_TensorIsAligned(tensor));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(TF_TensorData(tensor)) % 64, 0u);
  }
}

TEST(Core, MaybeMove) {
  alignas(64) float value = 0;
  int released = 0;
  Tensor borrowed(
      TF_NewTensor(TF_FLOAT, nullptr, 0, &value, sizeof value, CountRelease, &released));
  EXPECT_EQ(TF_TensorMaybeMove(borrowed), nullptr);
  Tensor owned = Scalar(1.0f);
  EXPECT_EQ(TF_TensorMaybeMove(owned), owned.get());
}

TEST(Core, SetShape) {
  Tensor tensor = MakeTensor<float>({4}, {1, 2, 3, 4});
  TF_SetShape(tensor, Dims{2, 2}.data(), 2);
  EXPECT_EQ(DimsOf(tensor), (Dims{2, 2}));
  EXPECT_EQ(ValuesOf<float>(tensor), (Floats{1, 2, 3, 4}));
}

TEST(Core, TestBitcastFrom_Reshape) {
  Status status;
  Tensor from = MakeTensor<int32_t>({2, 2}, {1, 2, 3, 4}), to = Scalar(0.0f);
  TF_TensorBitcastFrom(from, TF_UINT8, to, Dims{4, 4}.data(), 2, status);
  ASSERT_OK(status);
  EXPECT_EQ(TF_TensorType(to), TF_UINT8);
  EXPECT_EQ(DimsOf(to), (Dims{4, 4}));
  EXPECT_EQ(TF_TensorData(to), TF_TensorData(from));
  EXPECT_EQ(TF_TensorMaybeMove(from), nullptr);

  TF_TensorBitcastFrom(from, TF_UINT8, to, Dims{5}.data(), 1, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT);
  EXPECT_EQ(DimsOf(to), (Dims{4, 4}));
}

TEST(Core, TensorFromProto) {
  const std::string shape = wire::Bytes(2, wire::Bytes(2, wire::Int(1, 3)));
  Status status;
  Tensor tensor = Scalar(0.0f);
  TF_TensorFromProto(Buffer(wire::Int(1, TF_INT32) + shape + wire::Int(7, 5) + wire::Int(7, 6)),
                     tensor, status);
  ASSERT_OK(status);
  EXPECT_EQ(ValuesOf<int32_t>(tensor), (Ints{5, 6, 6}));
  TF_TensorFromProto(Buffer("\xff\xff"), tensor, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT);
}

TEST(Core, Strings) {
  for (size_t size : {0, 22, 23, 1000}) {
    const std::string text(size, 'q');
    TF_TString cell;
    TF_StringInit(&cell);
    TF_StringCopy(&cell, text.data(), size);
    EXPECT_EQ(TF_StringGetType(&cell), size <= 22 ? TF_TSTR_SMALL : TF_TSTR_LARGE);
    EXPECT_GE(TF_StringGetCapacity(&cell), size);
    EXPECT_EQ(TF_StringGetDataPointer(&cell), text);

    // The inline functions and the library's must be able to grow and free each other's strings.
    TF_TString_AppendN(&cell, text.data(), size);
    EXPECT_EQ(TF_StringGetDataPointer(&cell), text + text);
    EXPECT_EQ(TF_StringGetSize(&cell), 2 * size);

    TF_StringAssignView(&cell, text.data(), size);
    EXPECT_EQ(TF_StringGetType(&cell), TF_TSTR_VIEW);
    EXPECT_EQ(TF_StringGetDataPointer(&cell), text.data());
    EXPECT_EQ(TF_StringGetCapacity(&cell), 0u);
    EXPECT_NE(TF_TString_GetMutableDataPointer(&cell), text.data());
    EXPECT_EQ(TF_StringGetDataPointer(&cell), text);
    TF_StringDealloc(&cell);
  }
}

TEST(Core, InlineStringsResizeAssignAndMove) {
  TF_TString a = {}, b = {};
  TF_TString_Copy(&a, "abc", 3);
  TF_TString_Resize(&a, 30, '.');
  const std::string grown = "abc" + std::string(27, '.');
  TF_TString_Assign(&b, &a);
  EXPECT_NE(TF_TString_GetDataPointer(&b), TF_TString_GetDataPointer(&a));
  TF_TString_Resize(&a, 2, '.');
  EXPECT_STREQ(TF_TString_GetDataPointer(&a), "ab");
  TF_TString_Move(&a, &b);
  EXPECT_EQ(TF_TString_GetDataPointer(&a), grown);
  EXPECT_EQ(TF_TString_GetSize(&b), 0u);
  TF_TString_Dealloc(&a);
}

TEST(Core, TheStringHeadersArithmetic) {
  EXPECT_EQ(TF_swap32(0x01020304), 0x04030201u);
  EXPECT_EQ((std::vector{TF_align16(0), TF_align16(17), TF_min(2, 3), TF_max(2, 3)}),
            (std::vector<size_t>{0, 32, 2, 3}));
  EXPECT_EQ(TF_TString_ToInternalSizeT(5, TF_TSTR_VIEW), 23u);
  EXPECT_EQ(TF_TString_ToActualSizeT(23), 5u);
}

TEST(Core, PluginsCanLog) {
  FERROFLOW_ONLY("logs in its own format");
  if (getenv("TF_CPP_MIN_LOG_LEVEL") || getenv("TF_CPP_MAX_VLOG_LEVEL"))
    GTEST_SKIP() << "a log level is set";
  using Log = void (*)(int, const char*, ...);
  testing::internal::CaptureStderr();
  reinterpret_cast<Log>(dlsym(RTLD_DEFAULT, "TF_Log"))(1, "%s %d", "kept", 7);
  reinterpret_cast<Log>(dlsym(RTLD_DEFAULT, "TF_VLog"))(2, "too verbose");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "W kept 7\n");
}

TEST(Core, DeletingNullPointerIsSafe) {
  Status status;
  TF_DeleteStatus(nullptr);
  TF_DeleteBuffer(nullptr);
  TF_DeleteTensor(nullptr);
  TF_DeleteDeviceList(nullptr);
  TFE_DeleteContextOptions(nullptr);
  TFE_DeleteContext(nullptr);
  TFE_DeleteTensorHandle(nullptr);
  TFE_DeleteOp(nullptr);
  EXPECT_OK(status);
}

TEST(Core, ImpossibleTensorsAreRefused) {
  FERROFLOW_ONLY("aborts");
  const int64_t huge = int64_t{1} << 40;
  EXPECT_EQ(TF_AllocateTensor(TF_FLOAT, Dims{-1, 3}.data(), 2, 12), nullptr);
  EXPECT_EQ(TF_AllocateTensor(TF_FLOAT, Dims{huge, huge}.data(), 2, 0), nullptr);
  EXPECT_EQ(TF_AllocateTensor(TF_FLOAT, Dims{huge, 1024}.data(), 2, huge * 4096), nullptr);
  EXPECT_EQ(TF_AllocateTensor(TF_FLOAT, nullptr, 2, 4), nullptr);
  EXPECT_EQ(TF_AllocateTensor(TF_FLOAT, nullptr, -1, 4), nullptr);
  EXPECT_EQ(TF_AllocateTensor(static_cast<TF_DataType>(0), nullptr, 0, 4), nullptr);
  int released = 0;
  EXPECT_EQ(TF_NewTensor(TF_FLOAT, nullptr, 0, nullptr, 4, CountRelease, &released), nullptr);
  EXPECT_EQ(released, 1);
}

TEST(Core, NullAndOutOfRangeArgumentsGiveHarmlessValues) {
  FERROFLOW_ONLY("crashes");
  EXPECT_EQ(TF_GetCode(nullptr), TF_INVALID_ARGUMENT);
  EXPECT_STREQ(TF_Message(nullptr), "status is null");
  EXPECT_EQ(TF_NumDims(nullptr), -1);
  EXPECT_EQ(TF_TensorData(nullptr), nullptr);
  EXPECT_EQ(TF_TensorByteSize(nullptr), 0u);
  EXPECT_EQ(TF_GetBuffer(nullptr).length, 0u);
  EXPECT_EQ(TF_StringGetSize(nullptr), 0u);

  Tensor tensor = MakeTensor<float>({2}, {1, 2});
  EXPECT_EQ(TF_Dim(tensor, 1), -1);
  EXPECT_EQ(TF_Dim(tensor, -1), -1);
  TF_SetShape(tensor, Dims{3}.data(), 1);
  EXPECT_EQ(DimsOf(tensor), Dims{2});

  Status status;
  TF_TensorBitcastFrom(nullptr, TF_FLOAT, tensor, nullptr, 0, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "is null");
  TF_TensorBitcastFrom(nullptr, TF_FLOAT, tensor, nullptr, 0, nullptr);
  TF_SetStatus(status, TF_ABORTED, nullptr);
  EXPECT_STATUS(status, TF_ABORTED);
}

}  // namespace
