// Importing GraphDefs.
#include "support/graph.h"

namespace graphs {
namespace {

using Results = Owned<TF_ImportGraphDefResults, TF_DeleteImportGraphDefResults>;

// One node of a GraphDef.
std::string Def(const std::string& name, const std::string& op, const Strings& inputs = {},
                std::string fields = "") {
  for (const auto& input : inputs) fields += wire::Bytes(3, input);
  return wire::Bytes(1, wire::Bytes(1, name) + wire::Bytes(2, op) + fields);
}

std::string Typed(const char* attr, TF_DataType type = TF_INT32) {
  return wire::Entry(5, attr, wire::Int(6, type));
}
std::string Feed(const std::string& name, const std::string& more = "") {
  return Def(name, "Placeholder", {}, Typed("dtype") + more);
}
std::string Neg(const std::string& name, const Strings& inputs) {
  return Def(name, "Neg", inputs, Typed("T"));
}
std::string Vector(int size) { return wire::Bytes(7, wire::Bytes(2, wire::Int(1, size))); }
std::string OutputShapes(const std::string& shapes) {
  return wire::Entry(5, "_output_shapes", wire::Bytes(1, shapes));
}
std::string ColocatedWith(const std::string& name) {
  return wire::Entry(5, "_class", wire::Bytes(1, wire::Bytes(2, "loc:@" + name)));
}
std::string Producer(int version) { return wire::Bytes(4, wire::Int(1, version)); }

class GraphImportTest : public testing::Test {
 protected:
  Graph graph;
  Status status;
  ImportOptions options;
  const std::string chain = Feed("in") + Neg("out", {"in"});

  Results Import(const std::string& def) {
    return Results(TF_GraphImportGraphDefWithResults(graph, Buffer(def), options, status));
  }
  TF_Output Find(const char* name) { return {TF_GraphOperationByName(graph, name), 0}; }
};

TEST_F(GraphImportTest, AnExportedGraphRuns) {
  Graph source;
  const TF_Output feed = Placeholder(source, "feed");
  Sum(source, "sum", feed, Const(source, "two", Scalar(2)));
  TF_ImportGraphDefOptionsSetPrefix(options, "copy");
  TF_ImportGraphDefOptionsSetDefaultDevice(options, "/cpu:0");
  TF_GraphImportGraphDef(graph, Buffer(GraphDefOf(source)), options, status);
  ASSERT_OK(status);
  EXPECT_EQ(NamesIn(graph), (Strings{"copy/feed", "copy/two", "copy/sum"}));
  EXPECT_STREQ(TF_OperationDevice(Find("copy/sum").oper), "/cpu:0");
  EXPECT_EQ(TF_OperationNumControlInputs(Find("copy/feed").oper), 0);
  EXPECT_EQ(TF_OperationNumControlOutputs(Find("copy/sum").oper), 0);
  EXPECT_EQ(Session(graph).Fetch({Find("copy/sum")}, {{Find("copy/feed"), Scalar(5)}}), Ints{7});
}

TEST_F(GraphImportTest, NodesAreSorted) {
  Import(Neg("c", {"b:0", "^a"}) + Neg("b", {"a"}) + Feed("a"));
  ASSERT_OK(status);
  EXPECT_EQ(NamesIn(graph), (Strings{"a", "b", "c"}));
  EXPECT_EQ(InputsOf(graph, "c"), (Strings{"b", "^a"}));
}

TEST_F(GraphImportTest, ReturnedOutputsFollowAMappingButOperationsDoNot) {
  const TF_Output existing = Const(graph, "existing", Scalar(4));
  TF_ImportGraphDefOptionsAddInputMapping(options, "in", 0, existing);
  TF_ImportGraphDefOptionsAddInputMapping(options, "absent", 3, existing);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "out", 0);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "in", 0);
  TF_ImportGraphDefOptionsAddReturnOperation(options, "in");
  EXPECT_EQ(TF_ImportGraphDefOptionsNumReturnOutputs(options), 2);
  EXPECT_EQ(TF_ImportGraphDefOptionsNumReturnOperations(options), 1);
  const Results results = Import(chain);
  ASSERT_OK(status);
  EXPECT_EQ(InputsOf(graph, "out"), Strings{"existing"});

  int count;
  TF_Output* outputs;
  TF_ImportGraphDefResultsReturnOutputs(results, &count, &outputs);
  EXPECT_EQ(Outputs(outputs, outputs + count), (Outputs{Find("out"), existing}));
  TF_Operation** opers;
  TF_ImportGraphDefResultsReturnOperations(results, &count, &opers);
  EXPECT_EQ(Operations(opers, opers + count), Operations{Find("in").oper});
  const char** names;
  int* indices;
  TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &count, &names, &indices);
  ASSERT_EQ(count, 1);
  EXPECT_STREQ(names[0], "absent");
  EXPECT_EQ(indices[0], 3);
}

TEST_F(GraphImportTest, ReturnOutputsIntoAnArray) {
  TF_ImportGraphDefOptionsAddReturnOutput(options, "out", 0);
  TF_Output outputs[2];
  TF_GraphImportGraphDefWithReturnOutputs(graph, Buffer(chain), options, outputs, 2, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "num_return_outputs");
  TF_GraphImportGraphDefWithReturnOutputs(graph, Buffer(chain), options, outputs, 1, status);
  ASSERT_OK(status);
  EXPECT_EQ(outputs[0], Find("out"));
}

TEST_F(GraphImportTest, ControlDependenciesAreAddedAndRemapped) {
  TF_ImportGraphDefOptionsAddControlDependency(options, Node(graph, "NoOp", "first").Add().oper);
  TF_ImportGraphDefOptionsRemapControlDependency(options, "in",
                                                 Node(graph, "NoOp", "other").Add().oper);
  Import(chain + Def("waits", "NoOp", {"^in"}));
  ASSERT_OK(status);
  EXPECT_EQ(InputsOf(graph, "in"), Strings{"^first"});
  EXPECT_EQ(InputsOf(graph, "out"), Strings{"in"});
  EXPECT_EQ(InputsOf(graph, "waits"), (Strings{"^first", "^other"}));
}

TEST_F(GraphImportTest, TakenNamesAreRefusedOrMadeUnique) {
  Placeholder(graph, "in/scoped");
  Import(chain);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Node name 'in' already exists in the Graph");
  TF_ImportGraphDefOptionsSetUniquifyNames(options, 1);
  Import(chain + Feed("in_1", ColocatedWith("in")));
  ASSERT_OK(status);
  EXPECT_EQ(InputsOf(graph, "out"), Strings{"in_2"});
  EXPECT_EQ(wire::Get(wire::Get(AttrOf(Find("in_1").oper, "_class"), 1), 2), "loc:@in_2");

  TF_ImportGraphDefOptionsSetPrefix(options, "out");
  TF_ImportGraphDefOptionsSetUniquifyPrefix(options, 1);
  Import(chain);
  EXPECT_EQ(InputsOf(graph, "out_1/out"), Strings{"out_1/in"});
}

TEST_F(GraphImportTest, AFaultyGraphAddsNothing) {
  const std::string sized = Feed("sized", wire::Entry(5, "shape", Vector(2)));
  const std::pair<std::string, const char*> cases[] = {
      {"\xff", "Invalid GraphDef"},
      {Feed("in"), "'in' is not unique"},
      {Feed("bad name"), "invalid characters"},
      {Def("x", ""), "does not specify an operation"},
      {Neg("x", {"absent"}), "Unknown input node 'absent'"},
      {Neg("x", {"in:1"}), "Connecting to invalid output 1"},
      {Neg("x", {"^out", "in"}), "Control dependencies must come after"},
      {Neg("x", {"in", "in"}), "do not match 2 inputs specified"},
      {Neg("x", {"y"}) + Neg("y", {"x"}), "2 nodes in a cycle"},
      {Def("x", "Neg", {"in"}, Typed("T", TF_FLOAT)),
       "was passed int32 from in:0 incompatible with expected float"},
      {Def("x", "Assign", {"in", "in"}, Typed("T")), "incompatible with expected int32_ref"},
      {Def("x", "Neg", {"in"}), "missing attr 'T'"},
      {Feed("x", ColocatedWith("absent")), "colocated with unknown node 'absent'"},
      {Feed("x", OutputShapes("")), "specifies shapes for 0 outputs"},
      {sized + Def("x", "Neg", {"sized"}, Typed("T") + OutputShapes(Vector(3))),
       "inconsistent with the GraphDef"},
      {wire::Bytes(4, wire::Int(2, 1 << 20)), "min consumer version"},
  };
  for (const auto& [fault, fragment] : cases) {
    EXPECT_EQ(Import(chain + fault).get(), nullptr) << fragment;
    EXPECT_STATUS(status, TF_INVALID_ARGUMENT, fragment);
    EXPECT_EQ(NamesIn(graph), Strings{}) << fragment;
  }
  Import(chain + Def("x", "Bogus"));
  EXPECT_STATUS(status, TF_NOT_FOUND, "Op type not registered 'Bogus'");
  TF_ImportGraphDefOptionsAddReturnOutput(options, "x", 0);
  Import(chain);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT,
                "Requested return tensor 'x:0' not found in graph def");
  TF_ImportGraphDefOptionsSetValidateColocationConstraints(options, 0);
  Import(chain + Feed("x", ColocatedWith("absent")));
  EXPECT_OK(status);
}

TEST_F(GraphImportTest, RecordedShapesRefineInferredOnes) {
  Import(Feed("in", OutputShapes(Vector(3))) + Neg("out", {"in"}));
  ASSERT_OK(status);
  EXPECT_EQ(ShapeOf(graph, Find("out")), Dims{3});
  EXPECT_EQ(AttrOf(Find("in").oper, "_output_shapes"), "");
}

TEST_F(GraphImportTest, OldGraphsKeepTheirMeaning) {
  const std::string top =
      Def("top", "TopK", {"in"}, Typed("T") + wire::Entry(5, "k", wire::Int(3, 1)));
  Import(Feed("in", wire::Entry(5, "shape", wire::Bytes(7, ""))) + top);
  ASSERT_OK(status);
  EXPECT_EQ(ShapeOf(graph, Find("in")), Dims{-2});
  EXPECT_EQ(wire::GetInt(wire::Get(GraphDefOf(graph), 4), 1), 0);
}

TEST_F(GraphImportTest, ARemovedOpRunsInANewerGraph) {
  FERROFLOW_ONLY("refuses the graph");
  Import(Feed("in") +
         Def("top", "TopK", {"in"}, Typed("T") + wire::Entry(5, "k", wire::Int(3, 1))) +
         Producer(21));
  ASSERT_OK(status);
  const Tensor values = MakeTensor<int32_t>({3}, {4, 9, 2});
  EXPECT_EQ(Session(graph).Fetch({Find("top")}, {{Find("in"), values}}), Ints{9});
}

TEST_F(GraphImportTest, AFrozenVariableCanBeReadButNotChanged) {
  FERROFLOW_ONLY("refuses the graph");
  Graph frozen;
  Const(frozen, "v", Scalar(7));
  const std::string result =
      Def("y", "Merge", {"branch", "update"}, Typed("T") + wire::Entry(5, "N", wire::Int(3, 2)));
  Import(GraphDefOf(frozen) + Feed("in") +
         Def("training", "Placeholder", {}, Typed("dtype", TF_BOOL)) +
         Def("branch", "Switch", {"in", "training"}, Typed("T")) +
         Def("ref", "RefSwitch", {"v", "training"}, Typed("T")) +
         Def("update", "AssignSub", {"ref:1", "branch:1"}, Typed("T")) + result +
         Def("read", "ReadVariableOp", {"v"}, Typed("dtype")) +
         Def("assign", "AssignVariableOp", {"v", "in"}, Typed("dtype")));
  ASSERT_OK(status);
  Session session(graph);
  const Tensor in = Scalar(1), no = Scalar(false), yes = Scalar(true);
  EXPECT_EQ(session.Fetch({Find("y"), Find("read")}, {{Find("in"), in}, {Find("training"), no}}),
            (Ints{1, 7}));
  for (const char* name : {"y", "assign"}) {
    session.Run({{Find("in"), in}, {Find("training"), yes}}, {}, {Find(name).oper}, status);
    EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "'v' cannot be changed");
  }
  EXPECT_EQ(session.Fetch({Find("v"), Find("read")}), (Ints{7, 7}));
}

TEST_F(GraphImportTest, NewerGraphsMayHaveUnknownAttributes) {
  Import(Feed("in", wire::Entry(5, "from_the_future", wire::Int(3, 1))) + Neg("out", {"in"}) +
         Producer(9999));
  ASSERT_OK(status);
  EXPECT_EQ(Session(graph).Fetch({Find("out")}, {{Find("in"), Scalar(5)}}), Ints{-5});
}

}  // namespace
}  // namespace graphs
