// Which libraries and cards are used, and what happens without them.
#include <dlfcn.h>

#include "machine.h"

namespace {

class GpuLibraries : public MachineTest {
 protected:
  // An op that names the GPU gives the reason, and a session says it and runs on the CPU.
  void ExpectNoGpu(const std::string& reason) {
    EXPECT_EQ(CountGpus(), 0);
    Run("Neg", {Matrix()}, Gpu());
    EXPECT_STATUS(status, TF_INVALID_ARGUMENT, reason);
    testing::internal::CaptureStderr();
    Layer().ExpectRight();
    const std::string warning = testing::internal::GetCapturedStderr();
    EXPECT_NE(warning.find(reason), warning.npos) << warning;
  }
};

TEST_F(GpuLibraries, TheDoubleHasTwoCards) {
  EXPECT_EQ(CountGpus(), 2) << "without them, the other tests of the GPU are skipped";
}

TEST_F(GpuLibraries, ADriverForCuda12TakesItsOwnLibraries) {
  ON_MACHINE({"GPU_DOUBLE_DRIVER", "12000"}, Libraries({"cuda13", "cuda12"}));
  ExpectGpuToCompute();
  EXPECT_TRUE(Layer().ComesToBeReplayed());
  EXPECT_GT(DoubleCalls("cuEventElapsedTime"), 0);
}

TEST_F(GpuLibraries, ANewerDriverTakesOlderLibraries) {
  SKIP_IF_INSTALLED("libnvrtc.so.13");
  ON_MACHINE({"GPU_DOUBLE_DRIVER", "14000"}, Libraries({"cuda12"}));
  ExpectGpuToCompute();
}

TEST_F(GpuLibraries, AnOlderDriverDoesNotTakeNewerLibraries) {
  SKIP_IF_INSTALLED("libnvrtc.so.12");
  ON_MACHINE({"GPU_DOUBLE_DRIVER", "12080"});
  ExpectNoGpu("libnvrtc.so.12 cannot be loaded");
}

TEST_F(GpuLibraries, ADriverForCuda11IsRefused) {
  ON_MACHINE({"GPU_DOUBLE_DRIVER", "11080"});
  ExpectNoGpu("the driver is for CUDA 11");
}

TEST_F(GpuLibraries, AStubIsNoDriver) {
  ON_MACHINE();
  DoubleFail("cuDriverGetVersion", 34, 1);
  ExpectNoGpu("stub");
}

TEST_F(GpuLibraries, ADriverMayHaveNoCard) {
  ON_MACHINE({"GPU_DOUBLE_CARDS", ""});
  ExpectNoGpu("no card is visible");
}

TEST_F(GpuLibraries, ANameWithoutAVersionIsIgnored) {
  ON_MACHINE(Libraries({"cuda11", "cuda13"}));
  ExpectGpuToCompute();
}

TEST_F(GpuLibraries, AnOldLibraryUnderANewNameIsPassedOver) {
  const fs::path links = Directory("renamed");
  if (!IsOnMachine()) fs::create_symlink(Built("cuda11/libnvrtc.so"), links / "libnvrtc.so.13");
  ON_MACHINE(Libraries({links, "cuda13", "cuda12"}));
  ExpectGpuToCompute();
}

TEST_F(GpuLibraries, PythonPackagesAreSearched) {
  if (IsOnMachine()) {
    ExpectGpuToCompute();
    ExpectGpuToConvolve();
    EXPECT_GT(DoubleCalls("cudnnConvolutionForward"), 0);
    return;
  }
  SKIP_IF_INSTALLED("libnvrtc.so.13");
  const fs::path prefix = Directory("a café") / ".local",
                 site = prefix / "lib/python3.12/site-packages";
  for (const auto& [package, files] : Variables{{"cu13", "cuda13"}, {"cudnn", "cudnn"}}) {
    fs::create_directories(site / "nvidia" / package);
    fs::create_directory_symlink(Built(files), site / "nvidia" / package / "lib");
  }
  RunOnMachine({Libraries({}), {"VIRTUAL_ENV", prefix}});
  RunOnMachine({Libraries({}), {"PYTHONPATH", "/nowhere:" + site.string()}});
  RunOnMachine({Libraries({}), {"PATH", "/usr/bin:" + (prefix / "bin").string()}});
  RunOnMachine({Libraries({}), {"HOME", prefix.parent_path()}});
}

TEST_F(GpuLibraries, ACardThatIsTooOldIsNoDevice) {
  SKIP_IF_INSTALLED("libnvrtc.so.12");
  ON_MACHINE({"GPU_DOUBLE_CARDS", "70"});
  ExpectNoGpu("compute capability 7.0");
}

TEST_F(GpuLibraries, AnOldCardTakesAnOldCompiler) {
  ON_MACHINE({"GPU_DOUBLE_CARDS", "70"}, Libraries({"cuda13", "cuda12"}));
  ExpectGpuToCompute();
}

TEST_F(GpuLibraries, AnOldCardDoesNotHideTheNext) {
  ON_MACHINE({"GPU_DOUBLE_CARDS", "52 90"});
  EXPECT_EQ(CountGpus(), 1);
  ExpectGpuToCompute();
}

TEST_F(GpuLibraries, ACardThatIsNewerThanTheCompilerGetsPtx) {
  ON_MACHINE({"GPU_DOUBLE_CARDS", "120"});
  ExpectGpuToCompute();
}

TEST_F(GpuLibraries, AnIncompleteCudnnIsNotCalled) {
  if (IsOnMachine()) {
    ExpectGpuToConvolve();
    EXPECT_EQ(DoubleCalls("cudnnCreate"), 0);
    return;
  }
  SKIP_IF_INSTALLED("libcudnn.so.9");
  Strings files;
  for (const char* part : {"", "_graph", "_ops"}) {
    files.push_back(std::string("cudnn/libcudnn") + part + ".so.9");
    RunOnMachine({Libraries({"cuda13", Directory("incomplete", "", files)})});
  }
  // It is whole, but for another CUDA.
  RunOnMachine({{"GPU_DOUBLE_DRIVER", "12040"}, Libraries({"cuda12", "cudnn"})});
}

TEST_F(GpuLibraries, TheProgramsCudnnKeepsItsOwnParts) {
  const fs::path other = Directory("other cudnn");
  if (!IsOnMachine()) fs::copy(Built("cudnn"), other);
  ON_MACHINE(Libraries({"cuda13", other}));
  ASSERT_NE(dlopen(Built("cudnn/libcudnn.so.9").c_str(), RTLD_NOW), nullptr);
  ExpectGpuToConvolve();
  EXPECT_GT(DoubleCalls("cudnnConvolutionForward"), 0);
  for (const fs::path& part : fs::directory_iterator(other))
    EXPECT_EQ(dlopen(part.c_str(), RTLD_NOW | RTLD_NOLOAD), nullptr) << part;
}

TEST_F(GpuLibraries, KernelsAreKeptBetweenProcesses) {
  if (IsOnMachine()) {
    ExpectGpuToCompute();
    EXPECT_EQ(std::to_string(DoubleCalls("nvrtcCompileProgram")), getenv("COMPILATIONS"));
    return;
  }
  const fs::path cache = Directory("cache") / "new";
  const auto expect_compilations = [&](const char* count, Variables variables = {}) {
    variables.insert({{"FERROFLOW_GPU_CACHE", cache}, {"COMPILATIONS", count}});
    RunOnMachine(variables);
  };
  expect_compilations("1");
  expect_compilations("0");
  const fs::path file = *fs::directory_iterator(cache);
  fs::resize_file(file, fs::file_size(file) - 3);
  expect_compilations("1");
  expect_compilations("0");
  expect_compilations("1", {{"GPU_DOUBLE_CARDS", "80"}});
  expect_compilations("1", {{"GPU_DOUBLE_DRIVER", "12000"}, Libraries({"cuda12"})});
  expect_compilations("1", {{"FERROFLOW_GPU_CACHE", file / "not a directory"}});
}

}  // namespace
