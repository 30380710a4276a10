// Tests that each have a machine of their own: the library looks for GPUs once in a process.
#ifndef FERROFLOW_CTESTS_GPU_DOUBLE_MACHINE_H_
#define FERROFLOW_CTESTS_GPU_DOUBLE_MACHINE_H_

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>

#include "control.h"
#include "support/eager.h"
#include "support/graph.h"

namespace fs = std::filesystem;
using Variables = std::map<std::string, std::string>;

inline std::string Gpu() { return LocalDevice("GPU", 0); }

// Where the double's files are, such as cuda13/libnvrtc.so.13.
inline fs::path Built(const std::string& name) {
  return fs::read_symlink("/proc/self/exe").parent_path() / name;
}

// An LD_LIBRARY_PATH with the driver and these directories.
inline Variables::value_type Libraries(const Strings& directories) {
  std::string path = Built("driver");
  for (const std::string& directory : directories) path += ":" + Built(directory).string();
  return {"LD_LIBRARY_PATH", path};
}

// The exit code of `work` in a forked child.
template <typename Work>
int InChild(Work work) {
  fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    alarm(300);
    work();
    fflush(stdout);
    _exit(testing::Test::HasFailure());
  }
  int outcome = -1;
  waitpid(child, &outcome, 0);
  return outcome;
}

class MachineTest : public EagerTest {
 protected:
  static bool IsOnMachine() { return getenv("GPU_DOUBLE_TEST") != nullptr; }

  // Runs this test again in a new process with these variables, which finds no Python packages
  // but those of the test.
  static void RunOnMachine(const Variables& variables) {
    const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
    const std::string filter =
        std::string("--gtest_filter=") + test.test_suite_name() + "." + test.name();
    const auto start = [&] {
      for (const char* name : {"PYTHONPATH", "VIRTUAL_ENV", "HOME", "GTEST_OUTPUT"}) unsetenv(name);
      setenv("PATH", "/usr/bin:/bin", 1);
      setenv("GPU_DOUBLE_TEST", "1", 1);
      for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
      execl("/proc/self/exe", "gpu_ctests", filter.c_str(), "--gtest_brief=1", nullptr);
      ADD_FAILURE() << "the test cannot be started";
    };
    EXPECT_EQ(InChild(start), 0) << testing::PrintToString(variables);
  }

  // A new directory, with links to some of the double's files in `inside`.
  static fs::path Directory(const std::string& name, const std::string& inside = "",
                            const Strings& files = {}) {
    fs::path directory = Built("scratch") / name;
    if (IsOnMachine()) return directory;
    fs::remove_all(directory);
    fs::create_directories(directory / inside);
    for (const fs::path file : files)
      fs::create_symlink(Built(file), directory / inside / file.filename());
    return directory;
  }

  int CountGpus() {
    const Owned<TF_DeviceList, TF_DeleteDeviceList> list(TFE_ContextListDevices(context, status));
    return TF_DeviceListCount(list) - 2;
  }

  // One of ferroflow's own kernels, and a product, give the right values on the GPU.
  void ExpectGpuToCompute() {
    const long launches = DoubleCalls("cuLaunchKernel"), products = DoubleCalls("cublasLtMatmul");
    Handle negated = Run("Neg", {Matrix()}, Gpu());
    ASSERT_OK(status);
    EXPECT_EQ(Read(Run("MatMul", {negated, negated}, Gpu())), MatrixSquared());
    EXPECT_GT(DoubleCalls("cuLaunchKernel"), launches);
    EXPECT_GT(DoubleCalls("cublasLtMatmul"), products);
  }

  void ExpectGpuToConvolve() {
    Op op = NewOp(
        "Conv2D",
        {Make({1, 3, 2, 1}, Floats{1, 2, 3, 4, 5, 6}), Make({2, 2, 1, 1}, Floats{1, 2, 3, 4})},
        Gpu());
    TFE_OpSetAttrIntList(op, "strides", Dims(4, 1).data(), 4);
    TFE_OpSetAttrString(op, "padding", "VALID", 5);
    Handle result = Execute(op);
    EXPECT_EQ(Read(result), (Floats{30, 50}));
    EXPECT_EQ(TFE_TensorHandleBackingDeviceName(result, status), Gpu());
  }
};

// Starts a test: the rest of it runs in a new process, with these variables.
#define ON_MACHINE(...) \
  if (!IsOnMachine()) return RunOnMachine({__VA_ARGS__})

// For a test in which a library must be missing.
#define SKIP_IF_INSTALLED(library) \
  if (!IsOnMachine() && IsInstalled(library)) GTEST_SKIP() << "this machine has a real " library

inline bool IsInstalled(const std::string& library) {
  return system(("/sbin/ldconfig -p | grep -qF " + library).c_str()) == 0;
}

// A session on the GPU whose layer has `width` units. Its result for each row is their sum.
class Layer {
 public:
  explicit Layer(int width = 4) : width_(width), x_(graphs::Placeholder(graph_, "x", TF_FLOAT)) {
    using graphs::Const, graphs::Node;
    const TF_Output weights = Const(graph_, "w", MakeTensor({1, width}, Floats(width, 1)));
    const TF_Output units = Node(graph_, "MatMul", "units", {x_, weights}).Add();
    const TF_Output sizes = Node(graph_, "Abs", "sizes", {units}).Add();
    Node sum(graph_, "Sum", "sum", {sizes, Const(graph_, "axis", Scalar(1))});
    TF_SetDevice(sum, "/device:GPU:0");
    sum_ = sum.Add();
  }

  // Each run has other values. Returns whether it was replayed.
  bool ExpectRight(int rows = 2) {
    Floats x(rows), want(rows);
    for (int i = 0; i < rows; i++) x[i] = (i + runs_) % 100, want[i] = x[i] * width_;
    runs_++;
    const long launches = DoubleCalls("cuLaunchKernel"), replays = DoubleCalls("cuGraphLaunch");
    EXPECT_EQ(session_.Fetch<float>({sum_}, {{x_, MakeTensor({rows, 1}, x)}}), want);
    return DoubleCalls("cuLaunchKernel") == launches && DoubleCalls("cuGraphLaunch") > replays;
  }

  // Whether any of these runs was replayed.
  bool ComesToBeReplayed(int rows = 2, int runs = 10) {
    while (runs-- > 0) {
      if (ExpectRight(rows)) return true;
    }
    return false;
  }

 private:
  int width_, runs_ = 0;
  graphs::Graph graph_;
  TF_Output x_, sum_{};
  graphs::Session session_{graph_.get()};
};

#endif  // FERROFLOW_CTESTS_GPU_DOUBLE_MACHINE_H_
