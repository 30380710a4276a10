// A lack of memory, libraries that decline or fail, and forks.
#include "machine.h"

namespace {

using GpuFaults = MachineTest;

constexpr int kAlways = 1 << 30;
constexpr size_t kMiB = 1 << 20;

TEST_F(GpuFaults, RecordingsTakeAtMostAQuarterOfTheCard) {
  ON_MACHINE({"GPU_DOUBLE_MIB", "128"});
  ExpectGpuToCompute();
  const size_t before = DoubleBytesHeld();
  // A run needs 4 MiB.
  Layer layer(8192);
  for (int rows = 52; rows < 64; rows++) EXPECT_TRUE(layer.ComesToBeReplayed(rows, 3));
  // Deleting a context frees the blocks that are only cached.
  Open(false);
  EXPECT_LE(DoubleBytesHeld() - before, 32 * kMiB);
}

TEST_F(GpuFaults, ManyShapesFitInMemoryAndRecentOnesAreReplayed) {
  ON_MACHINE({"GPU_DOUBLE_MIB", "48"});
  // cuBLASLt's workspace leaves 16 MiB, and each recording holds about 1 MiB.
  Layer layer(4096);
  for (int rows = 20; rows < 50; rows++) EXPECT_TRUE(layer.ComesToBeReplayed(rows, 3)) << rows;
  EXPECT_TRUE(layer.ExpectRight(48));
  EXPECT_FALSE(layer.ExpectRight(20));
  EXPECT_TRUE(layer.ComesToBeReplayed(20));
}

TEST_F(GpuFaults, RecordingsMakeWayForTensors) {
  ON_MACHINE({"GPU_DOUBLE_MIB", "48"});
  Layer layer(16384);
  EXPECT_TRUE(layer.ComesToBeReplayed(32));
  Handle large = Run("Fill", {Make<int32_t>({1}, {14 << 18}), Float(1)}, Gpu());
  ASSERT_OK(status);
  large.reset();
  EXPECT_FALSE(layer.ExpectRight(32));
  EXPECT_TRUE(layer.ComesToBeReplayed(32, 30));
}

TEST_F(GpuFaults, PlansThatDoNotFitTogetherAreSeldomRecorded) {
  ON_MACHINE({"GPU_DOUBLE_MIB", "40"});
  // The budget is 10 MiB, and a recording is charged at least one.
  Layer layer;
  for (int round = 0; round < 40; round++) {
    for (int rows = 1; rows <= 12; rows++) layer.ExpectRight(rows);
  }
  EXPECT_LT(DoubleCalls("cuStreamBeginCapture_v2"), 12 * 7);
  EXPECT_GT(DoubleCalls("cuGraphLaunch"), 12 * 20);
}

TEST_F(GpuFaults, ADeletedSessionGivesItsMemoryBack) {
  ON_MACHINE();
  ExpectGpuToCompute();
  const size_t before = DoubleBytesHeld();
  EXPECT_TRUE(Layer(8192).ComesToBeReplayed(32));
  EXPECT_LE(DoubleBytesHeld(), before);
  EXPECT_EQ(DoubleCalls("cuGraphExecDestroy"), DoubleCalls("cuGraphInstantiateWithFlags"));
}

TEST_F(GpuFaults, TheCacheMakesWayForTheLibraries) {
  ON_MACHINE({"GPU_DOUBLE_MIB", "48"});
  Run("Fill", {Make<int32_t>({1}, {20 << 18}), Float(1)}, Gpu());
  ASSERT_OK(status);
  ExpectGpuToCompute();
}

TEST_F(GpuFaults, TheCpuTakesAProductThatIsDeclined) {
  ON_MACHINE();
  for (const char* function : {"cublasLtMatmulAlgoGetHeuristic", "cublasLtMatmul"}) {
    for (const int code : {7, 8, 15}) {
      DoubleFail(function, code, kAlways);
      EXPECT_EQ(Read(Run("MatMul", {Matrix(), Matrix()}, Gpu())), MatrixSquared());
      Layer layer;
      for (int run = 0; run < 3; run++) layer.ExpectRight();
      DoubleFail(function, 0, 0);
    }
  }
  ExpectGpuToCompute();
}

TEST_F(GpuFaults, ACudnnThatDoesNotStartIsLeftOut) {
  ON_MACHINE();
  DoubleFail("cudnnCreate", 1008, kAlways);
  ExpectGpuToConvolve();
  EXPECT_EQ(DoubleCalls("cudnnCreate"), 1);
}

TEST_F(GpuFaults, AnotherMethodTakesOverFromCudnn) {
  ON_MACHINE();
  ExpectGpuToConvolve();
  const long calls = DoubleCalls("cudnnConvolutionForward");
  DoubleFail("cudnnConvolutionForward", 5000, kAlways);
  ExpectGpuToConvolve();
  EXPECT_EQ(DoubleCalls("cudnnConvolutionForward"), calls + 1);
}

TEST_F(GpuFaults, AFaultIsNotReportedAsALackOfMemory) {
  ON_MACHINE();
  DoubleFail("cuMemAlloc_v2", 700, 1);
  Run("Neg", {Matrix()}, Gpu());
  EXPECT_STATUS(status, TF_INTERNAL, "cuMemAlloc_v2 with error 700: a kernel has faulted");
}

TEST_F(GpuFaults, CodesOfLaterReleasesAreReported) {
  ON_MACHINE();
  for (const auto& [function, code] :
       {std::pair("nvrtcCompileProgram", 18), {"cuModuleLoadData", 227}, {"cuLaunchKernel", 919}}) {
    DoubleFail(function, code, 1);
    Run("Neg", {Matrix()}, Gpu());
    EXPECT_STATUS(status, TF_INTERNAL, function + (" with error " + std::to_string(code)));
  }
  ExpectGpuToCompute();
}

TEST_F(GpuFaults, AForkedChildComputesOnTheCpu) {
  ON_MACHINE();
  Layer layer;
  EXPECT_TRUE(layer.ComesToBeReplayed());
  Handle there = CopyTo(Matrix(), Gpu());
  const auto in_child = [&] {
    const long calls = DoubleCalls("cuCtxPushCurrent_v2");
    for (const int rows : {2, 2, 5, 5, 5}) layer.ExpectRight(rows);
    EXPECT_EQ(Read(Run("MatMul", {Matrix(), Matrix()}, Gpu())), MatrixSquared());
    Resolve(there);
    EXPECT_STATUS(status, TF_FAILED_PRECONDITION, "forked");
    there.reset();
    Open(false);
    EXPECT_EQ(CountGpus(), 0);
    EXPECT_EQ(DoubleCalls("cuCtxPushCurrent_v2"), calls);
  };
  EXPECT_EQ(InChild(in_child), 0);
  EXPECT_TRUE(layer.ExpectRight());
}

}  // namespace
