// Files under names that are not ASCII, which the API takes as UTF-8 on every system.
#include <filesystem>
#include <set>
#include <thread>

#include "support/eager.h"
#include "tensorflow/c/c_api_experimental.h"

namespace {

namespace fs = std::filesystem;

class Paths : public EagerTest {
 protected:
  fs::path top, dir;

  Paths() {
    std::string pattern = testing::TempDir() + "paths_XXXXXX";
    top = mkdtemp(pattern.data());
    dir = top / fs::u8path("модель 模型 🙂");
    fs::create_directory(dir);
  }
  ~Paths() override { fs::remove_all(top); }

  // With the system's own separator.
  std::string In(const char* name) const { return (dir / fs::u8path(name)).u8string(); }

  void Save(float value, TF_Status* outcome) {
    const Tensor prefix = MakeTensor({}, Strings{In("é")}), names = MakeTensor({1}, Strings{"w"});
    const Tensor slices = MakeTensor({1}, Strings{""});
    const Tensor values = MakeTensor({1000}, Floats(1000, value));
    const Op op(TFE_NewOp(context, "SaveV2", outcome));
    for (TF_Tensor* input : {prefix.get(), names.get(), slices.get()})
      TFE_OpAddInput(op, Handle(TFE_NewTensorHandle(input, outcome)), outcome);
    const Handle saved(TFE_NewTensorHandle(values, outcome));
    TFE_TensorHandle* list = saved;
    TFE_OpAddInputList(op, &list, 1, outcome);
    int count = 0;
    TFE_Execute(op, nullptr, &count, outcome);
  }

  Floats Saved() {
    const Owned<TF_CheckpointReader, TF_DeleteCheckpointReader> reader(
        TF_NewCheckpointReader(In("é").c_str(), status));
    EXPECT_OK(status);
    return ValuesOf<float>(Tensor(TF_CheckpointReaderGetTensor(reader, "w", status)));
  }

  std::set<std::string> Names() const {
    std::set<std::string> names;
    for (const auto& entry : fs::directory_iterator(dir))
      names.insert(entry.path().filename().u8string());
    return names;
  }
};

TEST_F(Paths, ASaveReplacesTheLastAndLeavesNothingElse) {
  for (float value : {1.0f, 2.0f}) {
    Save(value, status);
    ASSERT_OK(status);
    EXPECT_EQ(Saved(), Floats(1000, value));
  }
  EXPECT_EQ(Names(), (std::set<std::string>{"é.data-00000-of-00001", "é.index"}));
}

TEST_F(Paths, SavesFromTwoThreadsLeaveOneWhole) {
  FERROFLOW_ONLY("may pair one save's index with the other's data");
  const auto save_often = [&](float value) {
    const Status outcome;
    for (int i = 0; i < 10; i++) {
      Save(value, outcome);
      EXPECT_OK(outcome);
    }
  };
  std::thread other(save_often, 1.0f);
  save_often(2.0f);
  other.join();
  const Floats saved = Saved();
  EXPECT_TRUE(saved == Floats(1000, 1) || saved == Floats(1000, 2));
  EXPECT_EQ(Names().size(), 2u);
}

TEST_F(Paths, APatternFindsThem) {
  Save(1, status);
  const Handle pattern(TFE_NewTensorHandle(MakeTensor({}, Strings{In("*.index")}), status));
  const Strings found = Read<std::string>(Run("MatchingFiles", {pattern}));
  ASSERT_EQ(found.size(), 1u);
  EXPECT_TRUE(fs::equivalent(fs::u8path(found[0]), dir / fs::u8path("é.index")));
}

}  // namespace
