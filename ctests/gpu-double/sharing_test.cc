// A program that uses the card itself, through the driver.
#include <thread>

#include "machine.h"
#include "support/dlpack.h"

extern "C" {
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void** out, int card);
int cuCtxPushCurrent_v2(void* context);
int cuCtxSynchronize();
int cuStreamCreate(void** out, unsigned flags);
int cuStreamSynchronize(void* stream);
int cuStreamBeginCapture_v2(void* stream, int mode);
int cuStreamEndCapture(void* stream, void** graph);
int cuThreadExchangeStreamCaptureMode(int* mode);
int cuMemAlloc_v2(void** out, size_t bytes);
int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, void* stream);
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, void* stream);
}

namespace {

constexpr int kGlobalMode = 0;
constexpr size_t kMatrixBytes = 4 * sizeof(float);

class GpuSharing : public MachineTest {
 protected:
  void StartCuda() {
    void* primary = nullptr;
    ASSERT_EQ(cuInit(0), 0);
    ASSERT_EQ(cuDevicePrimaryCtxRetain(&primary, 0), 0);
    ASSERT_EQ(cuCtxPushCurrent_v2(primary), 0);
    ASSERT_EQ(cuStreamCreate(&stream, 1), 0);
    ASSERT_EQ(cuMemAlloc_v2(&memory, kMatrixBytes), 0);
  }

  Handle Import() {
    const Dims dims = {2, 2};
    return Handle(TFE_NewTensorHandleFromDeviceMemory(context, Gpu().c_str(), TF_FLOAT, dims.data(),
                                                      2, memory, kMatrixBytes, CountRelease,
                                                      &released, status));
  }

  int EndCapture() {
    void* graph = nullptr;
    return cuStreamEndCapture(stream, &graph);
  }

  // `release` gives `data` back while a read of it is still queued on the program's stream.
  template <typename Release>
  void ExpectLateReadToSucceed(const void* data, Release release) {
    Floats seen(4);
    ASSERT_EQ(cuMemcpyDtoHAsync_v2(seen.data(), data, kMatrixBytes, stream), 0);
    release();
    EXPECT_EQ(Read(Run("Square", {Make({4}, Floats(4, 3))}, Gpu())), Floats(4, 9));
    // This frees all that is cached.
    Open(false);
    ASSERT_EQ(cuStreamSynchronize(stream), 0);
    EXPECT_EQ(seen, (Floats{-1, -2, -3, -4}));
  }

  Handle Negated() { return Run("Neg", {Matrix()}, Gpu()); }

  void *stream = nullptr, *memory = nullptr;
  int released = 0;
};

TEST_F(GpuSharing, LentMemoryIsNotReusedWhileTheProgramMayReadIt) {
  ON_MACHINE();
  StartCuda();
  auto* plain = static_cast<DLManagedTensor*>(TFE_HandleToDLPack(Negated(), status));
  ExpectLateReadToSucceed(plain->data, [&] { plain->deleter(plain); });
  auto* versioned =
      static_cast<DLManagedTensorVersioned*>(FF_HandleToDLPackVersioned(Negated(), status));
  ExpectLateReadToSucceed(versioned->tensor.data, [&] { versioned->deleter(versioned); });
  Handle handle = Negated();
  ExpectLateReadToSucceed(TFE_TensorHandleDevicePointer(handle, status), [&] { handle.reset(); });
}

TEST_F(GpuSharing, LentMemoryIsReusedInTheEnd) {
  ON_MACHINE({"GPU_DOUBLE_MIB", "4"});
  for (int round = 0; round < 10; round++) {
    Handle large = Run("Fill", {Make<int32_t>({1}, {3 << 18}), Float(1)}, Gpu());
    ASSERT_OK(status);
    TFE_TensorHandleDevicePointer(large, status);
  }
  const long allocations = DoubleCalls("cuMemAlloc_v2"), waits = DoubleCalls("cuCtxSynchronize");
  for (int round = 0; round < 1000; round++) TFE_TensorHandleDevicePointer(Negated(), status);
  EXPECT_LT(DoubleCalls("cuMemAlloc_v2") - allocations, 300);
  EXPECT_LT(DoubleCalls("cuCtxSynchronize") - waits, 10);
}

TEST_F(GpuSharing, AnImportWaitsForTheProgramsWrites) {
  ON_MACHINE();
  StartCuda();
  const Floats values = {5, 6, 7, 8};
  ASSERT_EQ(cuMemcpyHtoDAsync_v2(memory, values.data(), kMatrixBytes, stream), 0);
  EXPECT_EQ(Read(Import()), values);
}

TEST_F(GpuSharing, NothingIsCapturedOnACardThatTheProgramStarted) {
  ON_MACHINE();
  StartCuda();
  EXPECT_FALSE(Layer().ComesToBeReplayed());
  ExpectGpuToConvolve();
  EXPECT_EQ(DoubleCalls("cuStreamBeginCapture_v2"), 0);
}

TEST_F(GpuSharing, NothingIsCapturedOnceMemoryHasBeenLent) {
  ON_MACHINE();
  TFE_TensorHandleDevicePointer(Negated(), status);
  EXPECT_FALSE(Layer().ComesToBeReplayed());
  EXPECT_EQ(DoubleCalls("cuStreamBeginCapture_v2"), 0);
}

TEST_F(GpuSharing, OtherThreadsHaveTheCardWhileAKernelIsCompiled) {
  ON_MACHINE();
  static Layer* layer;
  static bool has_run;
  Layer other;
  layer = &other;
  DoubleOnCompile([] { std::thread([] { has_run = layer->ComesToBeReplayed(); }).join(); });
  ExpectGpuToCompute();
  EXPECT_TRUE(has_run);
}

TEST_F(GpuSharing, ThreadsThatWantOneKernelShareItsCompilation) {
  ON_MACHINE();
  static Layer* layer;
  static std::thread thread;
  Layer other;
  layer = &other;
  DoubleOnCompile([] {
    thread = std::thread([] { layer->ExpectRight(); });
    usleep(200'000);
  });
  Layer().ExpectRight();
  thread.join();
  // One each transposes the weights, takes the sizes, and sums them.
  EXPECT_EQ(DoubleCalls("nvrtcCompileProgram"), 3);
  EXPECT_EQ(DoubleCalls("cuModuleLoadData"), 3);
}

TEST_F(GpuSharing, CapturingCanBeTurnedOff) {
  ON_MACHINE({"FERROFLOW_GPU_REPLAY", "0"});
  EXPECT_FALSE(Layer().ComesToBeReplayed());
  EXPECT_EQ(DoubleCalls("cuStreamBeginCapture_v2"), 0);
}

TEST_F(GpuSharing, CapturingCanBeTurnedOn) {
  ON_MACHINE({"FERROFLOW_GPU_REPLAY", "1"});
  StartCuda();
  EXPECT_TRUE(Layer().ComesToBeReplayed());
}

TEST_F(GpuSharing, ASpoiltCaptureCostsNoMethodAndIsTriedAgain) {
  ON_MACHINE();
  DoubleOnCapture([] { cuCtxSynchronize(); });
  ExpectGpuToConvolve();
  const long calls = DoubleCalls("cudnnConvolutionForward");
  ExpectGpuToConvolve();
  EXPECT_EQ(DoubleCalls("cudnnConvolutionForward"), calls + 1);
  Layer layer;
  EXPECT_FALSE(layer.ComesToBeReplayed(2, 3));
  DoubleOnCapture(nullptr);
  EXPECT_TRUE(layer.ComesToBeReplayed());
}

TEST_F(GpuSharing, OpsLeaveTheProgramsCaptureAlone) {
  ON_MACHINE();
  StartCuda();
  ASSERT_EQ(cuStreamBeginCapture_v2(stream, kGlobalMode), 0);
  ExpectGpuToCompute();
  Layer().ExpectRight();
  TFE_TensorHandleDevicePointer(Negated(), status);
  ExpectGpuToCompute();
  EXPECT_EQ(EndCapture(), 0);
  int mode = kGlobalMode;
  cuThreadExchangeStreamCaptureMode(&mode);
  EXPECT_EQ(mode, kGlobalMode);
}

TEST_F(GpuSharing, AnImportDuringACaptureNamesTheSetting) {
  ON_MACHINE();
  StartCuda();
  ASSERT_EQ(cuStreamBeginCapture_v2(stream, kGlobalMode), 0);
  EXPECT_FALSE(Import());
  EXPECT_STATUS(status, TF_FAILED_PRECONDITION, "FERROFLOW_GPU_WAIT=0");
}

TEST_F(GpuSharing, AProgramMayOrderItsOwnWork) {
  ON_MACHINE({"FERROFLOW_GPU_WAIT", "0"});
  StartCuda();
  ASSERT_EQ(cuStreamBeginCapture_v2(stream, kGlobalMode), 0);
  EXPECT_TRUE(Import());
  TFE_TensorHandleDevicePointer(Negated(), status);
  Open(false);
  EXPECT_EQ(EndCapture(), 0);
}

}  // namespace
