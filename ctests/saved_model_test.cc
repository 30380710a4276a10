// Loading SavedModels, which the tests write themselves.
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "support/graph.h"

namespace graphs {
namespace {

namespace fs = std::filesystem;

class SavedModelTest : public testing::Test {
 protected:
  Graph source, graph;
  Status status;
  fs::path dir;

  SavedModelTest() {
    std::string pattern = testing::TempDir() + "saved_model_XXXXXX";
    dir = mkdtemp(pattern.data());
  }
  ~SavedModelTest() override { fs::remove_all(dir); }

  void Write(const fs::path& name, const std::string& contents) {
    fs::create_directories((dir / name).parent_path());
    std::ofstream(dir / name, std::ios::binary) << contents;
  }

  // A field of a SavedModel that holds `source`, and further `fields` of the MetaGraphDef.
  std::string MetaGraph(const Strings& tags, const std::string& fields = "") {
    std::string info;
    for (const auto& tag : tags) info += wire::Bytes(4, tag);
    return wire::Bytes(2, wire::Bytes(1, info) + wire::Bytes(2, GraphDefOf(source)) + fields);
  }

  Session Load(const std::vector<const char*>& tags = {"serve"}, TF_Buffer* meta_graph = nullptr) {
    return Session(TF_LoadSessionFromSavedModel(SessionOptions(), nullptr, dir.u8string().c_str(),
                                                tags.data(), tags.size(), graph, meta_graph,
                                                status));
  }

  TF_Output Find(const char* name) { return {TF_GraphOperationByName(graph, name), 0}; }

  // Adds a variable named `name`, and its value as `name/read`.
  TF_Output Variable(const std::string& name, TF_DataType type) {
    const TF_Output handle = Node(source, "VarHandleOp", name)
                                 .Type("dtype", type)
                                 .Shape("shape", {})
                                 .Text("shared_name", name)
                                 .Add();
    Node(source, "ReadVariableOp", name + "/read", {handle}).Type("dtype", type).Add();
    return handle;
  }

  // Writes a model that computes y = x * weight, whose checkpoint has a weight of one half.
  void WriteHalver() {
    const TF_Output weight = Variable("weight", TF_FLOAT),
                    path = Placeholder(source, "path", TF_STRING);
    const TF_Output read = {TF_GraphOperationByName(source, "weight/read"), 0};
    Node(source, "Mul", "y", {Placeholder(source, "x", TF_FLOAT), read}).Add();
    const Outputs entry = {path, Const(source, "names", MakeTensor<std::string>({1}, {"weight"})),
                           Const(source, "slices", MakeTensor<std::string>({1}, {""}))};
    const TF_Output stored =
        Node(source, "RestoreV2", "stored", entry).Types("dtypes", {TF_FLOAT}).Add();
    Node(source, "AssignVariableOp", "restore", {weight, stored}).Add();
    TF_Operation* save = Node(source, "SaveV2", "save", entry)
                             .List({Const(source, "half", Scalar(0.5f))})
                             .Add()
                             .oper;
    fs::create_directories(dir / "variables");
    Session(source).Fetch({}, {{path, Scalar((dir / "variables/variables").string())}}, {save});

    const std::string saver = wire::Bytes(3, wire::Bytes(1, "path:0") + wire::Bytes(3, "restore"));
    const std::string signature =
        wire::Entry(5, "serving_default", wire::Entry(2, "y", wire::Bytes(1, "y:0")));
    Write("saved_model.pb", MetaGraph({"serve"}, saver + signature));
  }

  // Adds the node `init`, which copies the file named by `asset` into the variable `text`, and
  // returns its AssetFileDef.
  std::string AddAssetReader() {
    Write("assets/words.txt", "oats");
    const TF_Output contents =
        Node(source, "ReadFile", "contents", {Placeholder(source, "asset", TF_STRING)}).Add();
    Node(source, "AssignVariableOp", "init", {Variable("text", TF_STRING), contents}).Add();
    return wire::Bytes(1, wire::Bytes(1, "asset:0")) + wire::Bytes(2, "words.txt");
  }

  void ExpectAssetRead(const std::string& fields) {
    Write("saved_model.pb", MetaGraph({"serve"}, fields));
    Session session = Load();
    ASSERT_OK(status);
    EXPECT_EQ(session.Fetch<std::string>({Find("text/read")}), Strings{"oats"});
  }
};

TEST_F(SavedModelTest, RestoresVariablesAndReturnsTheMetaGraph) {
  WriteHalver();
  Buffer meta_graph;
  Session session = Load({"serve"}, meta_graph);
  ASSERT_OK(status);
  EXPECT_EQ(session.Fetch<float>({Find("y")}, {{Find("x"), MakeTensor<float>({2}, {1, 6})}}),
            (Floats{0.5f, 3}));
  const std::string signature = wire::Lookup(meta_graph.bytes(), 5, "serving_default");
  EXPECT_EQ(wire::Get(wire::Lookup(signature, 2, "y"), 1), "y:0");
  EXPECT_EQ(wire::All(wire::Get(meta_graph.bytes(), 2), 1).size(), NamesIn(source).size());

  const TF_Output later = Node(graph, "Neg", "later", {Find("weight/read")}).Add();
  EXPECT_EQ(session.Fetch<float>({later}), Floats{-0.5f});
}

TEST_F(SavedModelTest, FeedsAssetsToTheInitOpOfASignature) {
  const std::string asset = wire::Bytes(6, AddAssetReader()), key = "__saved_model_init_op";
  ExpectAssetRead(asset + wire::Entry(5, key, wire::Entry(2, key, wire::Bytes(1, "init"))));
}

TEST_F(SavedModelTest, FeedsAssetsToTheInitOpOfACollection) {
  const std::string any = wire::Bytes(1, "type.googleapis.com/tensorflow.AssetFileDef") +
                          wire::Bytes(2, AddAssetReader());
  ExpectAssetRead(wire::Entry(4, "saved_model_assets", wire::Bytes(5, wire::Bytes(1, any))) +
                  wire::Entry(4, "legacy_init_op", wire::Bytes(1, wire::Bytes(1, "init"))));
}

TEST_F(SavedModelTest, ReadsTheTextFormat) {
  Write("saved_model.pbtxt", R"(meta_graphs {
    meta_info_def { tags: "serve" }
    graph_def { node { name: "answer" op: "Const"
      attr { key: "dtype" value { type: DT_INT32 } }
      attr { key: "value" value { tensor {
        dtype: DT_INT32 tensor_shape { dim { size: 2 } } int_val: 42 } } } } } })");
  Session session = Load();
  ASSERT_OK(status);
  EXPECT_EQ(session.Fetch({Find("answer")}), (Ints{42, 42}));
}

TEST_F(SavedModelTest, ChoosesByTheExactSetOfTags) {
  Placeholder(source, "in_both");
  const std::string first = MetaGraph({"serve"});
  Placeholder(source, "in_second");
  Write("saved_model.pb", first + MetaGraph({"serve", "gpu"}));
  EXPECT_EQ(Load({"gpu"}).get(), nullptr);
  EXPECT_STATUS(status, TF_NOT_FOUND, "gpu");
  Load({"gpu", "serve"});
  EXPECT_OK(status);
  EXPECT_EQ(NamesIn(graph), (Strings{"in_both", "in_second"}));
  EXPECT_EQ(Load().get(), nullptr);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Graph is non-empty");
}

TEST_F(SavedModelTest, AFailedLoadLeavesTheGraphEmpty) {
  EXPECT_EQ(Load().get(), nullptr);
  EXPECT_STATUS(status, TF_NOT_FOUND, dir.string());
  WriteHalver();
  Write("variables/variables.data-00000-of-00001", "junk");
  EXPECT_EQ(Load().get(), nullptr);
  EXPECT_STATUS(status, TF_DATA_LOSS);
  EXPECT_EQ(NamesIn(graph), Strings{});
}

}  // namespace
}  // namespace graphs
