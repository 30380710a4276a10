// Files under ram://, and models that are loaded from memory.
#include "support/graph.h"
#include "tensorflow/c/env.h"

namespace graphs {
namespace {

TF_Output Text(TF_Graph* graph, const std::string& name, const Dims& dims, const Strings& texts) {
  return Const(graph, name, MakeTensor(dims, texts));
}

Strings Matches(const std::string& pattern) {
  Graph graph;
  const auto found = Node(graph, "MatchingFiles", "found", {Text(graph, "p", {}, {pattern})}).Add();
  return Session(graph).Fetch<std::string>({found});
}

std::string Contents(const std::string& path) {
  Graph graph;
  const auto read = Node(graph, "ReadFile", "read", {Text(graph, "path", {}, {path})}).Add();
  return Session(graph).Fetch<std::string>({read}).at(0);
}

// Saves the tensor `w` with `op`, which is Save or SaveV2.
void Save(const std::string& op, const std::string& path, const Floats& values) {
  Graph graph;
  Outputs inputs = {Text(graph, "path", {}, {path}), Text(graph, "names", {1}, {"w"})};
  if (op == "SaveV2") inputs.push_back(Text(graph, "slices", {1}, {""}));
  const auto w = Const(graph, "w", MakeTensor({2}, values));
  Session(graph).Fetch({}, {}, {Node(graph, op, "save", inputs).List({w}).Add().oper});
}

TEST(RamFiles, CheckpointsOfBothFormatsAreReadBack) {
  Status status;
  for (const std::string op : {"Save", "SaveV2"}) {
    const std::string path = "ram://checkpoints/" + op;
    Save(op, path, {1, 2});
    Save(op, path, {3, 4});
    const Owned<TF_CheckpointReader, TF_DeleteCheckpointReader> reader(
        TF_NewCheckpointReader(path.c_str(), status));
    ASSERT_OK(status);
    ASSERT_EQ(TF_CheckpointReaderSize(reader), 1);
    EXPECT_STREQ(TF_CheckpointReaderGetVariable(reader, 0), "w");
    EXPECT_EQ(TF_CheckpointReaderGetVariableDataType(reader, "w"), TF_FLOAT);
    EXPECT_EQ(ValuesOf<float>(Tensor(TF_CheckpointReaderGetTensor(reader, "w", status))),
              (Floats{3, 4}));
  }
  EXPECT_EQ(Matches("ram://checkpoints/*"),
            (Strings{"ram://checkpoints/Save", "ram://checkpoints/SaveV2.data-00000-of-00001",
                     "ram://checkpoints/SaveV2.index"}));
}

TEST(RamFiles, AFileNeedsNoDirectory) {
  Status status;
  TF_WritableFileHandle* file = nullptr;
  TF_NewWritableFile("ram://loose/dir/file", &file, status);
  ASSERT_OK(status);
  TF_AppendWritableFile(file, "abc", 3, status);
  TF_CloseWritableFile(file, status);
  EXPECT_EQ(Contents("ram://loose/dir/file"), "abc");
  TF_FileStatistics stats;
  TF_FileStat("ram://loose/dir", &stats, status);
  EXPECT_TRUE(stats.is_directory);
  TF_CreateDir("ram://loose/dir/file", status);
  EXPECT_STATUS(status, TF_ALREADY_EXISTS, "");
  TF_DeleteFile("ram://loose/dir/file", status);
  EXPECT_OK(status);
  TF_FileStat("ram://loose/dir", &stats, status);
  EXPECT_STATUS(status, TF_NOT_FOUND, "");
}

// Its outputs are the restored variable `w`, and an asset that each run reads.
constexpr char kModel[] = R"(meta_graphs {
  meta_info_def { tags: "serve" }
  graph_def {
    node { name: "file" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
    node { name: "asset" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
    node { name: "w" op: "VariableV2" attr { key: "dtype" value { type: DT_FLOAT } }
           attr { key: "shape" value { shape { dim { size: 2 } } } } }
    node { name: "path" op: "VariableV2" attr { key: "dtype" value { type: DT_STRING } }
           attr { key: "shape" value { shape {} } } }
    node { name: "names" op: "Const" attr { key: "dtype" value { type: DT_STRING } }
           attr { key: "value" value { tensor {
             dtype: DT_STRING tensor_shape { dim { size: 1 } } string_val: "w" } } } }
    node { name: "slices" op: "ZerosLike" input: "names"
           attr { key: "T" value { type: DT_STRING } } }
    node { name: "saved" op: "RestoreV2" input: ["file", "names", "slices"]
           attr { key: "dtypes" value { list { type: DT_FLOAT } } } }
    node { name: "keep" op: "Assign" input: ["path", "asset"]
           attr { key: "T" value { type: DT_STRING } } }
    node { name: "restore" op: "Assign" input: ["w", "saved", "^keep"]
           attr { key: "T" value { type: DT_FLOAT } } }
    node { name: "read" op: "ReadFile" input: "path" }
  }
  saver_def { filename_tensor_name: "file:0" restore_op_name: "restore" }
  asset_file_def { tensor_info { name: "asset:0" } filename: "note.txt" }
  signature_def { key: "serving_default" value {
    outputs { key: "note" value { name: "read:0" dtype: DT_STRING } }
    outputs { key: "w" value { name: "w:0" dtype: DT_FLOAT } } } }
})";

TF_Session* Load(const std::vector<std::pair<std::string, std::string>>& files, TF_Status* status) {
  std::vector<FF_File> items;
  for (const auto& [name, data] : files) items.push_back({name.c_str(), data.data(), data.size()});
  return LOOK_UP(FF_LoadSavedModelFromMemory)(items.data(), items.size(), nullptr, status);
}

TEST(ModelInMemory, HasItsVariablesAndAssets) {
  FERROFLOW_ONLY("has no FF_ functions");
  Status status;
  Save("SaveV2", "ram://weights", {5, 6});
  const std::string data = ".data-00000-of-00001";
  Session session(Load({{"saved_model.pbtxt", kModel},
                        {"assets/note.txt", "hello"},
                        {"variables/variables.index", Contents("ram://weights.index")},
                        {"variables/variables" + data, Contents("ram://weights" + data)}},
                       status));
  ASSERT_OK(status);
  TF_Tensor* outputs[2];
  const auto run = LOOK_UP(FF_SessionRunSignature);
  run(session, nullptr, nullptr, nullptr, 0, nullptr, outputs, 2, status);
  ASSERT_OK(status);
  EXPECT_EQ(ValuesOf<std::string>(Tensor(outputs[0])), Strings{"hello"});
  EXPECT_EQ(ValuesOf<float>(Tensor(outputs[1])), (Floats{5, 6}));
  EXPECT_EQ(Matches("ram://.models/*/*").size(), 1u);
  session.reset();
  EXPECT_EQ(Matches("ram://.models/*"), Strings{});
}

TEST(ModelInMemory, AFailureKeepsNothing) {
  FERROFLOW_ONLY("has no FF_ functions");
  Status status;
  EXPECT_EQ(Load({}, status), nullptr);
  EXPECT_STATUS(status, TF_NOT_FOUND, "saved_model.pb");
  EXPECT_EQ(Load({{"saved_model.pbtxt", "meta_grahps {}"}}, status), nullptr);
  EXPECT_STATUS(status, TF_DATA_LOSS, "saved_model.pbtxt");
  LOOK_UP(FF_LoadSavedModelFromMemory)(nullptr, 1, nullptr, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "null");
  EXPECT_EQ(Matches("ram://.models/*"), Strings{});
}

}  // namespace
}  // namespace graphs
