// The GPU device. Each test is skipped where there is no GPU.
#include "support/dlpack.h"
#include "support/eager.h"
#include "support/graph.h"

namespace {

using DeviceList = Owned<TF_DeviceList, TF_DeleteDeviceList>;

std::string Gpu(int id) { return LocalDevice("GPU", id); }

int CountGpus(const DeviceList& devices) {
  int count = 0;
  for (int i = 0; i < TF_DeviceListCount(devices); i++) {
    count += TF_DeviceListType(devices, i, Status()) == std::string("GPU");
  }
  return count;
}

class OnGpu : public BothModesTest {
 protected:
  void SetUp() override {
    BothModesTest::SetUp();
    gpus = CountGpus(DeviceList(TFE_ContextListDevices(context, status)));
    if (gpus == 0) GTEST_SKIP() << "there is no GPU";
  }

  std::string BackingOf(TFE_TensorHandle* handle) {
    return TFE_TensorHandleBackingDeviceName(handle, status);
  }

  Handle Wrap(void* data, size_t size) {
    const Dims dims = {2, 2};
    return Handle(TFE_NewTensorHandleFromDeviceMemory(context, Gpu(0).c_str(), TF_FLOAT,
                                                      dims.data(), 2, data, size, CountRelease,
                                                      &released, status));
  }

  int gpus = 0, released = 0;
};
RUN_IN_BOTH_MODES(OnGpu);

TEST_P(OnGpu, TensorHandleCopyBetweenDevices) {
  Handle there = CopyTo(Matrix(), "GPU:0"), again = CopyTo(there, Gpu(0)),
         back = CopyTo(again, "CPU:0");
  EXPECT_EQ(BackingOf(again), Gpu(0));
  EXPECT_EQ(BackingOf(back), Cpu(0));
  for (Handle* each : {&there, &again, &back}) EXPECT_EQ(Read(*each), (Floats{1, 2, 3, 4}));
}

TEST_P(OnGpu, TensorHandleCopyBetweenTwoGPUDevices) {
  if (gpus < 2) GTEST_SKIP() << "there is only one GPU";
  Handle second = CopyTo(CopyTo(Matrix(), Gpu(0)), Gpu(1));
  EXPECT_EQ(BackingOf(second), Gpu(1));
  EXPECT_EQ(Read(Run("MatMul", {second, second}, Gpu(1))), MatrixSquared());
}

TEST_P(OnGpu, TensorHandleDevices) {
  Handle matrix = CopyTo(Matrix(), Gpu(0)), shape = Run("Shape", {matrix}, Gpu(0));
  EXPECT_STREQ(TFE_TensorHandleDeviceType(matrix, status), "GPU");
  EXPECT_EQ(TFE_TensorHandleDeviceID(matrix, status), 0);
  EXPECT_EQ(DeviceOf(shape), Gpu(0));
  EXPECT_EQ(BackingOf(shape), Cpu(0));
  EXPECT_EQ(Read<int32_t>(shape), (Ints{2, 2}));
}

TEST_P(OnGpu, IntegersStringsAndEmptyTensorsStayOnTheHost) {
  const Handle kept[] = {Make<int32_t>({1}, {7}), Make<std::string>({}, {"text"}),
                         Make<float>({0}, {})};
  for (const Handle& handle : kept) {
    Handle copy = CopyTo(handle, Gpu(0));
    EXPECT_EQ(DeviceOf(copy), Gpu(0));
    EXPECT_EQ(BackingOf(copy), Cpu(0));
  }
  Handle sum = Run("AddV2", {kept[0], kept[0]}, Gpu(0));
  EXPECT_EQ(BackingOf(sum), Cpu(0));
  EXPECT_EQ(Read<int32_t>(sum), Ints{14});
  EXPECT_EQ(BackingOf(Run("AddV2", {Float(1), Float(2)}, Gpu(0))), Gpu(0));
  EXPECT_EQ(BackingOf(CopyTo(Make<int64_t>({1}, {7}), Gpu(0))), Gpu(0));
}

TEST_P(OnGpu, TensorHandleSilentCopy) {
  Handle here = Matrix(), there = CopyTo(here, Gpu(0));
  for (const std::string& device : {Gpu(0), Cpu(0)}) {
    Handle product = Run("MatMul", {here, there}, device);
    EXPECT_EQ(Read(product), MatrixSquared());
    EXPECT_EQ(BackingOf(product), device);
  }
  EXPECT_EQ(DeviceOf(here), Cpu(0));
}

TEST_P(OnGpu, TensorHandleSilentCopyLocalPolicy) {
  Open(async(), TFE_DEVICE_PLACEMENT_EXPLICIT);
  Handle here = Matrix(), there = CopyTo(here, Gpu(0));
  Run("MatMul", {here, there}, Gpu(0));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "conflicting devices");
  TFE_ContextSetThreadLocalDevicePlacementPolicy(context, TFE_DEVICE_PLACEMENT_SILENT);
  EXPECT_EQ(Read(Run("MatMul", {here, there}, Gpu(0))), MatrixSquared());
}

TEST_P(OnGpu, TensorHandleOnDeviceMemory) {
  Handle owner = CopyTo(Matrix(), Gpu(0));
  void* data = TFE_TensorHandleDevicePointer(owner, status);
  Handle alias = Wrap(data, TFE_TensorHandleDeviceMemorySize(owner, status));
  ASSERT_OK(status);
  EXPECT_EQ(TFE_TensorHandleDevicePointer(alias, status), data);
  EXPECT_EQ(Read(Run("MatMul", {alias, alias}, Gpu(0))), MatrixSquared());
  Wait();
  EXPECT_EQ(released, 0);
  alias.reset();
  EXPECT_EQ(released, 1);
}

TEST_P(OnGpu, HostMemoryIsNotDeviceMemory) {
  FERROFLOW_ONLY("does not check the address");
  float values[4] = {};
  EXPECT_FALSE(Wrap(values, sizeof values));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "not in the GPU's memory");
  EXPECT_EQ(released, 1);
}

TEST_P(OnGpu, DLPackSharesMemory) {
  FERROFLOW_ONLY("does not export DLPack");
  Handle owner = CopyTo(Matrix(), Gpu(0));
  auto* managed = static_cast<DLManagedTensor*>(LOOK_UP(TFE_HandleToDLPack)(owner, status));
  ASSERT_OK(status);
  EXPECT_EQ(managed->device.type, 2);
  void* data = TFE_TensorHandleDevicePointer(owner, status);
  owner.reset();
  Handle imported(LOOK_UP(TFE_HandleFromDLPack)(managed, status, context));
  EXPECT_EQ(DeviceOf(imported), Gpu(0));
  EXPECT_EQ(TFE_TensorHandleDevicePointer(imported, status), data);
  EXPECT_EQ(Read(imported), (Floats{1, 2, 3, 4}));
}

TEST_P(OnGpu, AnOpWithoutAKernelNeedsSoftPlacement) {
  Handle text = Make<std::string>({}, {"four"});
  Run("StringLength", {text}, Gpu(0));
  EXPECT_STATUS(status, TF_NOT_FOUND, "StringLength");
  TFE_ContextSetSoftDevicePlacement(context, true, status);
  Handle length = Run("StringLength", {text}, Gpu(0));
  EXPECT_EQ(DeviceOf(length), Cpu(0));
  EXPECT_EQ(Read<int32_t>(length), Ints{4});
}

TEST_P(OnGpu, RunningOutOfMemoryLeavesTheContextUsable) {
  Handle huge = Run("Fill", {Make<int32_t>({2}, {1 << 20, 1 << 20}), Float(1)}, Gpu(0));
  if (async()) TFE_ContextAsyncWait(context, status);
  EXPECT_STATUS(status, TF_RESOURCE_EXHAUSTED, "OOM");
  EXPECT_EQ(Read(Run("MatMul", {Matrix(), Matrix()}, Gpu(0))), MatrixSquared());
}

TEST_P(OnGpu, AVariableLivesThere) {
  Handle variable = NewVariable("v", Gpu(0));
  Assign(variable, Float(2));
  Handle before = ReadVariable(variable);
  ExecuteAll(NewOp("AssignAddVariableOp", {variable, Float(3)}), 0);
  Handle after = ReadVariable(variable);
  EXPECT_EQ(BackingOf(after), Gpu(0));
  EXPECT_EQ(Read(before), Floats{2});
  EXPECT_EQ(Read(after), Floats{5});
}

class GpuSession : public testing::Test {
 protected:
  void SetUp() override {
    if (GpusWith("") == 0) GTEST_SKIP() << "there is no GPU";
  }

  graphs::Session Open(const std::string& config) {
    graphs::SessionOptions options;
    TF_SetConfig(options, config.data(), config.size(), status);
    return graphs::Session(TF_NewSession(graph, options, status));
  }

  int GpusWith(const std::string& config) {
    return CountGpus(DeviceList(TF_SessionListDevices(Open(config), status)));
  }

  // The op over the first axis of a fed matrix, on the GPU.
  template <typename T>
  TF_Output OverRows(const std::string& op) {
    const std::string name = op + std::to_string(DataTypeOf<T>());
    const TF_Output matrix = graphs::Placeholder(graph, name + "/matrix", DataTypeOf<T>());
    graphs::Node node(graph, op, name, {matrix, graphs::Const(graph, name + "/axis", Scalar(0))});
    TF_SetDevice(node, "/device:GPU:0");
    fed = MakeTensor<T>({2, 2}, {1, 7, 4, 3});
    feeds = {{matrix, fed}};
    return node.Add();
  }

  Status status;
  graphs::Graph graph;
  Tensor fed;
  graphs::Session::Feeds feeds;
};

TEST_F(GpuSession, Min) {
  for (const std::string& config :
       {std::string(), std::string(Buffer(TF_CreateConfig(1, 1, 1)).bytes())}) {
    graph = graphs::Graph();
    const TF_Output of_ints = OverRows<int32_t>("Min");
    EXPECT_EQ(Open(config).Fetch({of_ints}, feeds), (Ints{1, 3}));
    const TF_Output of_floats = OverRows<float>("Min");
    EXPECT_EQ(Open(config).Fetch<float>({of_floats}, feeds), (Floats{1, 3}));
  }
}

TEST_F(GpuSession, AnOpWithoutAKernelNeedsSoftPlacement) {
  FERROFLOW_ONLY("has a GPU kernel for Cumsum");
  const TF_Output sums = OverRows<float>("Cumsum");
  Open("").Run(feeds, {sums}, {}, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Cannot assign a device for operation Cumsum");
  EXPECT_EQ(Open(wire::Int(7, 1)).Fetch<float>({sums}, feeds), (Floats{1, 7, 5, 10}));
}

TEST_F(GpuSession, TheConfigChoosesTheGpus) {
  FERROFLOW_ONLY("fixes its GPUs with the first session");
  EXPECT_EQ(GpusWith(wire::Bytes(1, wire::Bytes(1, "GPU") + wire::Int(2, 0))), 0);
  EXPECT_EQ(GpusWith(wire::Bytes(6, wire::Bytes(5, "0"))), 1);
  GpusWith(wire::Bytes(6, wire::Bytes(5, "99")));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "visible_device_list");
}

}  // namespace
