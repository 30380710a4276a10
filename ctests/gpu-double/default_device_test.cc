// Where that runs which names no device.
#include "machine.h"

namespace {

using namespace graphs;

class GpuByDefault : public MachineTest {
 protected:
  // Whether a session of one product, with `depth` by 512 weights, computes on the GPU.
  static bool IsOnGpu(int depth, const char* device = "") {
    Graph graph;
    const TF_Output x = Placeholder(graph, "x", TF_FLOAT);
    const Tensor weights = MakeTensor({depth, 512}, Floats(depth * 512L, 1));
    Node product(graph, "MatMul", "product", {x, Const(graph, "weights", weights)});
    TF_SetDevice(product, device);
    const TF_Output sums = product.Add();
    const long downloads = DoubleCalls("cuMemcpyDtoHAsync_v2");
    const Tensor ones = MakeTensor({1, depth}, Floats(depth, 1));
    EXPECT_EQ(Session(graph.get()).Fetch<float>({sums}, {{x, ones}}), Floats(512, depth));
    return DoubleCalls("cuMemcpyDtoHAsync_v2") > downloads;
  }

  void ExpectAllOnTheCpu() {
    Handle product = Run("MatMul", {Matrix(), Matrix()});
    EXPECT_EQ(Read(product), MatrixSquared());
    EXPECT_EQ(DeviceOf(product), Cpu(0));
    EXPECT_FALSE(IsOnGpu(512));
  }
};

TEST_F(GpuByDefault, AnOpTakesTheGpuIfThatHasItsKernel) {
  Handle product = Run("MatMul", {Matrix(), Matrix()});
  EXPECT_EQ(DeviceOf(product), Gpu());
  EXPECT_EQ(Read(product), MatrixSquared());
  Handle sums = Run("Cumsum", {product, Make<int32_t>({}, {0})});
  EXPECT_EQ(DeviceOf(sums), Cpu(0));
  EXPECT_EQ(Read(sums), (Floats{7, 10, 22, 32}));
}

TEST_F(GpuByDefault, OnlyALargeModelStartsTheDriver) {
  ON_MACHINE({"GPU_DOUBLE_CARDS", "75"});
  EXPECT_FALSE(IsOnGpu(8));
  EXPECT_FALSE(IsOnGpu(512, "/device:CPU:0"));
  EXPECT_EQ(DoubleCalls("cuInit"), 0);
  EXPECT_TRUE(IsOnGpu(512));
}

TEST_F(GpuByDefault, TheCpuCanBeTheDefault) {
  ON_MACHINE({"FERROFLOW_DEVICE", "CPU:0"});
  ExpectAllOnTheCpu();
  EXPECT_EQ(DoubleCalls("cuInit"), 0);
  ExpectGpuToCompute();
}

TEST_F(GpuByDefault, GpusCanBeTurnedOff) {
  ON_MACHINE({"FERROFLOW_GPU", "0"});
  ExpectAllOnTheCpu();
  EXPECT_EQ(CountGpus(), 0);
  Layer().ExpectRight();
  Run("Neg", {Matrix()}, Gpu());
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "FERROFLOW_GPU");
  EXPECT_EQ(DoubleCalls("cuDriverGetVersion"), 0);
}

TEST_F(GpuByDefault, ACardThatIsReservedIsPassedOver) {
  ON_MACHINE();
  DoubleFail("cuDevicePrimaryCtxRetain", 46, 1);
  ExpectAllOnTheCpu();
}

TEST_F(GpuByDefault, ADriverWithoutACompilerIsNotStarted) {
  SKIP_IF_INSTALLED("libnvrtc.so");
  ON_MACHINE(Libraries({}));
  ExpectAllOnTheCpu();
  EXPECT_EQ(DoubleCalls("cuInit"), 0);
}

}  // namespace
