// The GPUs of other tasks.
#include "support/cluster.h"

namespace {

class GpuCluster : public cluster::Test {
 protected:
  void SetUp() override {
    Open(async());
    Join(cluster::SharedPorts());
    ASSERT_OK(status);
  }

  static std::string Gpu(int task) { return cluster::Task(task) + "/device:GPU:0"; }
};

TEST_P(GpuCluster, TensorsPassBetweenTheGpusOfTasks) {
  Handle negated = Run("Neg", {Matrix()}, Gpu(1));
  for (const std::string& device : {Gpu(2), cluster::Device(2), Gpu(0)}) {
    Handle product = Run("MatMul", {negated, negated}, device);
    EXPECT_EQ(Read(product), MatrixSquared());
    EXPECT_EQ(DeviceOf(product), device);
    EXPECT_EQ(Read(CopyTo(product, Gpu(1))), MatrixSquared());
  }
}

RUN_IN_BOTH_MODES(GpuCluster);

}  // namespace
