// DLPack, which Google's library declares but does not export.
#include "support/dlpack.h"

#include "support/eager.h"

namespace {

constexpr uint64_t kReadOnly = 1;

class DLPack : public BothModesTest {
 protected:
  void SetUp() override {
    FERROFLOW_ONLY("does not export DLPack");
    BothModesTest::SetUp();
  }

  // Floats over `values`, whose deleter counts its calls in `released`.
  DLManagedTensor Describe(Dims& shape, int64_t* strides = nullptr) {
    const auto count = [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); };
    const int rank = shape.size();
    return {{values, {1, 0}, rank, {2, 32, 1}, shape.data(), strides, 0}, &released, count};
  }

  DLManagedTensorVersioned DescribeReadOnly(Dims& shape) {
    const auto count = [](auto* self) { ++*static_cast<int*>(self->manager_ctx); };
    return {1, 0, &released, count, kReadOnly, DLTensor(Describe(shape))};
  }

  Handle ImportVersioned(void* managed) {
    return Handle(LOOK_UP(FF_HandleFromDLPackVersioned)(managed, status, context));
  }

  DLManagedTensorVersioned* ExportVersioned(TFE_TensorHandle* handle) {
    return static_cast<DLManagedTensorVersioned*>(
        LOOK_UP(FF_HandleToDLPackVersioned)(handle, status));
  }

  Handle Import(void* managed) {
    return Handle(LOOK_UP(TFE_HandleFromDLPack)(managed, status, context));
  }

  DLManagedTensor* Export(TFE_TensorHandle* handle) {
    return static_cast<DLManagedTensor*>(LOOK_UP(TFE_HandleToDLPack)(handle, status));
  }

  float values[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  int released = 0;
};
RUN_IN_BOTH_MODES(DLPack);

TEST_P(DLPack, HandleFromDLPackStrides) {
  std::pair<Dims, Dims> cases[] = {
      {{}, {}},          {{4}, {}},        {{2, 3}, {3, 1}}, {{2, 1, 3}, {3, 99, 1}},
      {{1, 4}, {-7, 1}}, {{2, 0}, {5, 5}},
  };
  for (auto& [shape, strides] : cases) {
    released = 0;
    DLManagedTensor in = Describe(shape, strides.empty() ? nullptr : strides.data());
    DLManagedTensor* out = Export(Import(&in));
    ASSERT_OK(status);
    EXPECT_EQ(out->data, shape == Dims({2, 0}) ? nullptr : values);
    EXPECT_EQ(Dims(out->shape, out->shape + out->ndim), shape);
    EXPECT_EQ(std::tuple(out->device.type, out->dtype.code, out->dtype.bits), std::tuple(1, 2, 32));
    EXPECT_EQ(released, 0);
    LOOK_UP(TFE_CallDLManagedTensorDeleter)(out);
    EXPECT_EQ(released, 1);
  }
}

TEST_P(DLPack, ATensorThatCannotBeCopiedStaysTheCallers) {
  Dims shape = {int64_t{1} << 58};
  DLManagedTensor misaligned = Describe(shape);
  misaligned.byte_offset = 1;
  EXPECT_FALSE(Import(&misaligned));
  EXPECT_STATUS(status, TF_RESOURCE_EXHAUSTED);
  EXPECT_EQ(released, 0);
}

TEST_P(DLPack, OffsetsDevicesAndANullDeleter) {
  Dims shape = {2};
  DLManagedTensor in = Describe(shape);
  in.byte_offset = 4, in.device.id = 1, in.deleter = nullptr;
  Handle handle = Import(&in);
  EXPECT_EQ(DeviceOf(handle), Cpu(1));
  EXPECT_EQ(Read(handle), (Floats{2, 3}));
}

TEST_P(DLPack, TheHostIsOneDevice) {
  DLManagedTensor* out = Export(CopyTo(Float(3), Cpu(1)));
  ASSERT_OK(status);
  EXPECT_EQ(std::pair(out->device.type, out->device.id), std::pair(1, 0));
  out->device = {3, 5};  // Pinned for the sixth GPU.
  Handle pinned = Import(out);
  EXPECT_EQ(DeviceOf(pinned), Cpu(0));
  EXPECT_EQ(Read(pinned), Floats{3});
}

TEST_P(DLPack, AnEmptyTensorHasNoData) {
  DLManagedTensor* out = Export(Make<float>({0, 3}, {}));
  ASSERT_OK(status);
  EXPECT_EQ(out->data, nullptr);
  EXPECT_EQ(DimsOf(Resolve(Import(out))), (Dims{0, 3}));
}

TEST_P(DLPack, EightBitFloats) {
  Dims shape = {4};
  for (const auto& [code, type] : {std::pair(9, TF_FLOAT8_E4M3B11FNUZ),
                                   {10, TF_FLOAT8_E4M3FN},
                                   {11, TF_FLOAT8_E4M3FNUZ},
                                   {12, TF_FLOAT8_E5M2},
                                   {13, TF_FLOAT8_E5M2FNUZ}}) {
    DLManagedTensor in = Describe(shape);
    in.dtype.code = code, in.dtype.bits = 8;
    Handle handle = Import(&in);
    EXPECT_EQ(TFE_TensorHandleDataType(handle), type);
    DLManagedTensor* out = Export(handle);
    ASSERT_OK(status);
    EXPECT_EQ(out->dtype.code, code);
    out->deleter(out);
  }
}

TEST_P(DLPack, ReadOnlyMemoryIsSharedAndNeverWritten) {
  Dims shape = {2};
  DLManagedTensorVersioned in = DescribeReadOnly(shape);
  DLManagedTensorVersioned* out = ExportVersioned(ImportVersioned(&in));
  ASSERT_OK(status);
  EXPECT_EQ(std::tuple(out->major, out->flags, out->tensor.data),
            std::tuple(1u, kReadOnly, values));
  EXPECT_EQ(released, 0);
  // The op holds the only reference, and could otherwise work in place.
  Op negate = NewOp("Neg", {ImportVersioned(out)});
  EXPECT_EQ(Read(Execute(negate)), (Floats{-1, -2}));
  EXPECT_EQ(values[0], 1);
  negate.reset(), context.reset();
  EXPECT_EQ(released, 1);
}

TEST_P(DLPack, AReadOnlyExportOfAVariableKeepsItsValue) {
  Handle variable = NewVariable("exported");
  Assign(variable, Float(1));
  DLManagedTensorVersioned *first = ExportVersioned(ReadVariable(variable)),
                           *second = ExportVersioned(ReadVariable(variable));
  ASSERT_OK(status);
  EXPECT_EQ(first->tensor.data, second->tensor.data);
  second->deleter(second);
  ExecuteAll(NewOp("AssignAddVariableOp", {variable, Float(1)}), 0);
  EXPECT_EQ(Read(ReadVariable(variable)), Floats{2});
  EXPECT_EQ(Read(ImportVersioned(first)), Floats{1});
}

TEST_P(DLPack, AnotherMajorVersionStaysTheCallers) {
  Dims shape = {2};
  DLManagedTensorVersioned in = DescribeReadOnly(shape);
  in.major = 2;
  EXPECT_FALSE(ImportVersioned(&in));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "version 2.0");
  EXPECT_EQ(released, 0);
  LOOK_UP(FF_CallDLManagedTensorVersionedDeleter)(&in);
  EXPECT_EQ(released, 1);
}

TEST_P(DLPack, AnExportOutlivesItsHandle) {
  DLManagedTensor* out = Export(Run("Neg", {Make<int64_t>({2, 2}, {1, 2, 3, 4})}));
  ASSERT_OK(status);
  EXPECT_EQ(Dims(out->strides, out->strides + 2), (Dims{2, 1}));
  EXPECT_EQ(Read<int64_t>(Import(out)), (Dims{-1, -2, -3, -4}));
}

TEST_P(DLPack, HandleFromDLPackRejectsOverflowingDims) {
  for (Dims shape : {Dims{-1}, Dims{int64_t{1} << 40, int64_t{1} << 40}, Dims{int64_t{1} << 62}}) {
    DLManagedTensor in = Describe(shape);
    EXPECT_FALSE(Import(&in));
    EXPECT_STATUS(status, TF_INVALID_ARGUMENT);
  }
  EXPECT_EQ(released, 0);
}

TEST_P(DLPack, WhatCannotBeImportedStaysTheCallers) {
  Dims shape = {2, 3}, transposed = {1, 2};
  DLManagedTensor strided = Describe(shape, transposed.data()), opencl = Describe(shape),
                  vectors = Describe(shape), no_data = Describe(shape);
  opencl.device.type = 4, vectors.dtype.lanes = 4, no_data.data = nullptr;
  for (auto [in, fragment] : {std::pair(&strided, "strides"),
                              {&opencl, "device type 4"},
                              {&vectors, "4 lanes"},
                              {&no_data, "is null"},
                              {nullptr, "is null"}}) {
    EXPECT_FALSE(Import(in));
    EXPECT_STATUS(status, TF_INVALID_ARGUMENT, fragment);
  }
  EXPECT_EQ(released, 0);
}

TEST_P(DLPack, WhatCannotBeExported) {
  EXPECT_FALSE(Export(nullptr));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Invalid handle");
  EXPECT_FALSE(Export(Make<std::string>({}, {"text"})));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "DLPack doesn't support");
  int count = 1;
  EXPECT_FALSE(Export(
      Handle(TFE_CreatePackedTensorHandle(context, Inputs{Float(1)}.data(), &count, status))));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "DLPack doesn't support");
}

TEST_P(DLPack, UpstreamsMangledNames) {
  const auto to = reinterpret_cast<decltype(&tensorflow::TFE_HandleToDLPack)>(
      dlsym(RTLD_DEFAULT, "_ZN10tensorflow18TFE_HandleToDLPackEP16TFE_TensorHandleP10TSL_Status"));
  const auto from = reinterpret_cast<decltype(&tensorflow::TFE_HandleFromDLPack)>(
      dlsym(RTLD_DEFAULT, "_ZN10tensorflow20TFE_HandleFromDLPackEPvP10TSL_StatusP11TFE_Context"));
  const auto release = reinterpret_cast<decltype(&tensorflow::TFE_CallDLManagedTensorDeleter)>(
      dlsym(RTLD_DEFAULT, "_ZN10tensorflow30TFE_CallDLManagedTensorDeleterEPv"));
  ASSERT_TRUE(to && from && release);
  EXPECT_EQ(Read(Handle(from(to(Float(5), status), status, context))), Floats{5});
  release(to(Float(5), status));
}

}  // namespace
