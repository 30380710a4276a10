// The checkpoint reader, on a checkpoint that ferroflow 0.1 wrote.
#include <filesystem>

#include "support/tensors.h"
#include "tensorflow/c/c_api_experimental.h"

namespace {

class CheckpointReaderTest : public testing::Test {
 protected:
  Status status;
  const std::filesystem::path prefix = std::filesystem::path(__FILE__).parent_path().parent_path() /
                                       "crates/formats/fixtures/0.1/ckpt";
  const Owned<TF_CheckpointReader, TF_DeleteCheckpointReader> reader{
      TF_NewCheckpointReader(prefix.u8string().c_str(), status)};

  void SetUp() override { ASSERT_OK(status); }
  Tensor Read(const char* name) {
    return Tensor(TF_CheckpointReaderGetTensor(reader, name, status));
  }
};

TEST_F(CheckpointReaderTest, ListsNamesInOrderAndNoSlices) {
  Strings names;
  for (int i = 0; i < TF_CheckpointReaderSize(reader); i++)
    names.push_back(TF_CheckpointReaderGetVariable(reader, i));
  EXPECT_EQ(names, (Strings{"grid", "layer/mask", "none", "step", "words"}));
  EXPECT_TRUE(TF_CheckpointReaderHasTensor(reader, "layer/mask"));
  EXPECT_FALSE(TF_CheckpointReaderHasTensor(reader, "layer"));
}

TEST_F(CheckpointReaderTest, DescribesTensors) {
  EXPECT_EQ(TF_CheckpointReaderGetVariableDataType(reader, "grid"), TF_FLOAT);
  EXPECT_EQ(TF_CheckpointReaderGetVariableDataType(reader, "words"), TF_STRING);
  EXPECT_EQ(TF_CheckpointReaderGetVariableNumDims(reader, "grid"), 2);
  EXPECT_EQ(TF_CheckpointReaderGetVariableNumDims(reader, "step"), 0);
  Dims dims(2);
  TF_CheckpointReaderGetVariableShape(reader, "grid", dims.data(), 2, status);
  EXPECT_OK(status);
  EXPECT_EQ(dims, (Dims{3, 4}));
  TF_CheckpointReaderGetVariableShape(reader, "grid", dims.data(), 1, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Expected rank is 1 but actual rank is 2");
}

TEST_F(CheckpointReaderTest, ReadsAcrossShardsAndSlices) {
  EXPECT_EQ(ValuesOf<float>(Read("grid")), (Floats{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}));
  EXPECT_EQ(ValuesOf<bool>(Read("layer/mask")), (std::vector<bool>{true, false}));
  EXPECT_EQ(DimsOf(Read("none")), (Dims{0, 4}));
  EXPECT_EQ(ValuesOf<int64_t>(Read("step")), std::vector<int64_t>{int64_t{1} << 40});
  EXPECT_EQ(ValuesOf<std::string>(Read("words")),
            (Strings{"ab", "", "a string too long to be stored inline"}));
}

TEST_F(CheckpointReaderTest, WhatIsMissingIsNotFound) {
  EXPECT_EQ(Read("absent").get(), nullptr);
  EXPECT_STATUS(status, TF_NOT_FOUND, "Key absent not found in checkpoint");
  EXPECT_EQ(TF_NewCheckpointReader((prefix.parent_path() / "absent").u8string().c_str(), status),
            nullptr);
  EXPECT_STATUS(status, TF_NOT_FOUND, "Failed to find any matching files");
}

TEST_F(CheckpointReaderTest, BadArgumentsGiveHarmlessValues) {
  FERROFLOW_ONLY("it aborts");
  for (const int index : {-1, 5}) EXPECT_EQ(TF_CheckpointReaderGetVariable(reader, index), nullptr);
  EXPECT_EQ(TF_CheckpointReaderGetVariableDataType(reader, "absent"), 0);
  EXPECT_EQ(TF_CheckpointReaderGetVariableNumDims(reader, "absent"), -1);
  EXPECT_EQ(TF_CheckpointReaderSize(nullptr), 0);
  TF_CheckpointReaderGetVariableShape(reader, "absent", nullptr, 0, status);
  EXPECT_STATUS(status, TF_NOT_FOUND, "absent");
  EXPECT_EQ(Read(nullptr).get(), nullptr);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "null");
}

}  // namespace
