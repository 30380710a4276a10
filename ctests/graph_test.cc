// Building graphs, reading them back, shapes, and edits.
#include "support/graph.h"

#include <cstdlib>

namespace graphs {
namespace {

class GraphTest : public testing::Test {
 protected:
  Graph graph;
  Status status;
  const TF_Output feed = Placeholder(graph, "feed");
  const TF_Output three = Const(graph, "three", Scalar(3));
  const TF_Output sum = Sum(graph, "sum", feed, three);

  void SetShape(TF_Output output, const Dims& dims) {
    TF_GraphSetTensorShape(graph, output, dims.data(), dims.size(), status);
  }
};

TEST_F(GraphTest, OperationsReadBack) {
  EXPECT_STREQ(TF_OperationName(sum.oper), "sum");
  EXPECT_STREQ(TF_OperationOpType(sum.oper), "AddN");
  EXPECT_STREQ(TF_OperationDevice(sum.oper), "");
  EXPECT_EQ(TF_OperationNumInputs(sum.oper), 2);
  EXPECT_EQ(TF_OperationNumOutputs(sum.oper), 1);
  EXPECT_EQ(TF_OperationInputType({sum.oper, 1}), TF_INT32);
  EXPECT_EQ(TF_OperationOutputType(sum), TF_INT32);
  EXPECT_EQ(TF_OperationInput({sum.oper, 1}), three);
  Outputs inputs(2);
  TF_OperationAllInputs(sum.oper, inputs.data(), 2);
  EXPECT_EQ(inputs, (Outputs{feed, three}));
  EXPECT_EQ(wire::GetInt(AttrOf(sum.oper, "N"), 3), 2);
  EXPECT_EQ(wire::GetInt(AttrOf(sum.oper, "T"), 6), TF_INT32);

  Node placed(graph, "NoOp", "placed");
  TF_SetDevice(placed, "/cpu:0");
  EXPECT_STREQ(TF_OperationDevice(placed.Add().oper), "/cpu:0");
}

TEST_F(GraphTest, ListLengths) {
  EXPECT_EQ(TF_OperationInputListLength(sum.oper, "inputs", status), 2);
  EXPECT_EQ(TF_OperationOutputListLength(sum.oper, "sum", status), 1);
  EXPECT_OK(status);
  EXPECT_EQ(TF_OperationInputListLength(sum.oper, "bogus", status), -1);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "bogus");
  EXPECT_EQ(TF_OperationOutputListLength(sum.oper, "bogus", status), -1);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "bogus");
}

TEST_F(GraphTest, ConsumersAndControlEdges) {
  TF_Operation* last =
      Node(graph, "Neg", "last", {sum}).After(feed.oper).After(feed.oper).Add().oper;
  ASSERT_EQ(TF_OperationOutputNumConsumers(three), 1);
  TF_Input consumer;
  EXPECT_EQ(TF_OperationOutputConsumers(three, &consumer, 1), 1);
  EXPECT_EQ(consumer.oper, sum.oper);
  EXPECT_EQ(consumer.index, 1);
  EXPECT_EQ(TF_OperationOutputNumConsumers({last, 0}), 0);

  TF_Operation* other = nullptr;
  EXPECT_EQ(TF_OperationNumControlInputs(last), 1);
  EXPECT_EQ(TF_OperationGetControlInputs(last, &other, 1), 1);
  EXPECT_EQ(other, feed.oper);
  EXPECT_EQ(TF_OperationNumControlOutputs(feed.oper), 1);
  EXPECT_EQ(TF_OperationGetControlOutputs(feed.oper, &other, 1), 1);
  EXPECT_EQ(other, last);
  EXPECT_EQ(TF_OperationNumControlInputs(feed.oper), 0);
  EXPECT_EQ(TF_OperationNumControlOutputs(last), 0);
}

TEST_F(GraphTest, LookupIterationAndExport) {
  EXPECT_EQ(TF_GraphOperationByName(graph, "sum"), sum.oper);
  EXPECT_EQ(TF_GraphOperationByName(graph, "missing"), nullptr);
  EXPECT_EQ(NamesIn(graph), (Strings{"feed", "three", "sum"}));
  Strings exported;
  for (const auto& node : wire::All(GraphDefOf(graph), 1)) exported.push_back(wire::Get(node, 1));
  EXPECT_EQ(exported, NamesIn(graph));
  EXPECT_EQ(wire::All(NodeDefOf(sum.oper), 3), (Strings{"feed", "three"}));

  const auto versions =
      Written([&](TF_Buffer* buffer, TF_Status* s) { TF_GraphVersions(graph, buffer, s); });
  EXPECT_EQ(wire::GetInt(versions, 1), 2129);
  size_t length = 0;
  const char* text = TF_GraphDebugString(graph, &length);
  EXPECT_NE(std::string(text, length).find("AddN"), std::string::npos);
  std::free(const_cast<char*>(text));

  Buffer full("bytes");
  TF_GraphToGraphDef(graph, full, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "non-empty");
}

TEST_F(GraphTest, ReferenceTypesAreNumberedAbove100) {
  const TF_Output variable =
      Node(graph, "VariableV2", "v").Type("dtype", TF_INT32).Shape("shape", {}).Add();
  EXPECT_EQ(static_cast<int>(TF_OperationOutputType(variable)), TF_INT32 + 100);
  EXPECT_EQ(TF_OperationOutputType(Node(graph, "Identity", "read", {variable}).Add()), TF_INT32);
  Node(graph, "Assign", "bad", {feed, three}).Finish(status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "passed int32 expected");
}

TEST_F(GraphTest, RefusedOperationsLeaveTheGraphUnchanged) {
  const TF_Output real = Placeholder(graph, "real", TF_FLOAT);
  const TF_Output pair = Const(graph, "pair", MakeTensor<int32_t>({2}, {1, 2}));
  const TF_Output triple = Const(graph, "triple", MakeTensor<int32_t>({3}, {1, 2, 3}));
  const Strings before = NamesIn(graph);
  const auto refused = [&](Node node, TF_Code code, const char* fragment) {
    EXPECT_EQ(node.Finish(status), nullptr) << fragment;
    EXPECT_STATUS(status, code, fragment);
  };
  const auto invalid = [&](Node node, const char* fragment) {
    refused(node, TF_INVALID_ARGUMENT, fragment);
  };
  invalid(Node(graph, "Bogus", "x"), "Op type not registered 'Bogus' in binary");
  invalid(Node(graph, "NoOp", "sum"), "Duplicate node name in graph: 'sum'");
  invalid(Node(graph, "Add", "x", {pair, triple}), "Dimensions must be equal, but are 2 and 3");
  invalid(Node(graph, "Add", "x", {feed}), "1 inputs specified of 2 inputs in Op");
  invalid(Node(graph, "Neg", "x", {feed, feed}), "More Input() calls than the 1 input_args");
  invalid(Node(graph, "Add", "x", {feed, real}),
          "Inconsistent values for attr 'T' DT_INT32 vs. DT_FLOAT");
  invalid(Node(graph, "AddN", "x", {feed}), "Single tensor passed to 'inputs', expected list");
  invalid(Node(graph, "Neg", "x").List({feed}),
          "List provided to input 'x' when single Tensor expected");
  invalid(Node(graph, "AddN", "x").List({feed, real}),
          "Input 'inputs' passed float expected int32");
  invalid(Node(graph, "Neg", "x", {{feed.oper, 1}}), "1");
  invalid(Node(graph, "Sqrt", "x", {feed}), "not in the list of allowed values");
  invalid(Node(graph, "Placeholder", "x"), "missing attr 'dtype'");
  invalid(Node(graph, "Placeholder", "x").Int("dtype", 1), "'type' expected");
  invalid(Node(graph, "Placeholder", "x").Type("dtype", TF_FLOAT).Type("dtype", TF_BOOL),
          "Inconsistent values");
  refused(Node(graph, "TopK", "x", {real}).Int("k", 1), TF_UNIMPLEMENTED, "removed in version 7");
  EXPECT_EQ(NamesIn(graph), before);
  EXPECT_EQ(TF_OperationOutputNumConsumers(pair), 0);
  EXPECT_NE(Node(graph, "Add", "x", {pair, pair}).Add().oper, nullptr);
}

TEST_F(GraphTest, NullAndForeignOperationsGiveStatuses) {
  FERROFLOW_ONLY("it follows the pointers");
  Graph other;
  Node(other, "Neg", "x", {feed}).Finish(status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "another graph");
  Node(graph, "Neg", "x", {{nullptr, 0}}).Finish(status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "null");
  Node(graph, "NoOp", "x").After(nullptr).Finish(status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "null");
  Node(nullptr, "NoOp", "x").Finish(status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "null");
  for (const int index : {-1, 1}) {
    EXPECT_EQ(TF_GraphGetTensorNumDims(graph, {feed.oper, index}, status), -1);
    EXPECT_STATUS(status, TF_OUT_OF_RANGE, "does not have output");
    EXPECT_EQ(static_cast<int>(TF_OperationOutputType({feed.oper, index})), 0);
  }
  EXPECT_EQ(TF_OperationInput({sum.oper, 2}).oper, nullptr);
  EXPECT_STREQ(TF_OperationName(nullptr), "");
  EXPECT_EQ(TF_OperationNumOutputs(nullptr), 0);
}

TEST_F(GraphTest, SettingAShapeOnlyRefinesIt) {
  EXPECT_EQ(ShapeOf(graph, feed), Dims{-2});
  EXPECT_EQ(ShapeOf(graph, three), Dims{});
  SetShape(feed, {2, -1});
  EXPECT_EQ(ShapeOf(graph, feed), (Dims{2, -1}));
  SetShape(feed, {-1, 3});
  TF_GraphSetTensorShape(graph, feed, nullptr, -1, status);
  EXPECT_OK(status);
  EXPECT_EQ(ShapeOf(graph, feed), (Dims{2, 3}));
  EXPECT_EQ(ShapeOf(graph, Node(graph, "Neg", "later", {feed}).Add()), (Dims{2, 3}));

  for (const Dims& conflicting : {Dims{2, 4}, Dims{2}}) {
    SetShape(feed, conflicting);
    EXPECT_STATUS(status, TF_INVALID_ARGUMENT);
  }
  int64_t dims[3];
  TF_GraphGetTensorShape(graph, feed, dims, 3, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Expected rank is 3 but actual rank is 2");
}

TEST_F(GraphTest, HandlesKnowWhatTheyHold) {
  const TF_Output variable =
      Node(graph, "VarHandleOp", "v").Type("dtype", TF_FLOAT).Shape("shape", {5}).Add();
  const Buffer held(TF_GetHandleShapeAndType(graph, variable));
  ASSERT_NE(held.get(), nullptr);
  const TF_Output handle = Placeholder(graph, "handle", TF_RESOURCE);
  EXPECT_EQ(TF_GetHandleShapeAndType(graph, handle), nullptr);
  TF_SetHandleShapeAndType(graph, handle, held->data, held->length, status);
  EXPECT_OK(status);
  EXPECT_EQ(
      ShapeOf(graph, Node(graph, "ReadVariableOp", "read", {handle}).Type("dtype", TF_FLOAT).Add()),
      Dims{5});
}

TEST_F(GraphTest, ConstantsAreEvaluated) {
  const auto evaluate = [&](TF_Output output) {
    TF_Tensor* result = nullptr;
    const bool is_constant = TF_TryEvaluateConstant(graph, output, &result, status);
    EXPECT_OK(status);
    return is_constant ? ValuesOf<int32_t>(Tensor(result)) : Ints{};
  };
  EXPECT_EQ(evaluate(Node(graph, "Mul", "nine", {three, three}).Add()), Ints{9});
  EXPECT_EQ(evaluate(sum), Ints{});
  SetShape(feed, {4, 5});
  EXPECT_EQ(evaluate(Node(graph, "Shape", "shape", {feed}).Add()), (Ints{4, 5}));
}

TEST_F(GraphTest, EdgesCanBeEdited) {
  const TF_Output four = Const(graph, "four", Scalar(4));
  TF_UpdateEdge(graph, four, {sum.oper, 0}, status);
  EXPECT_OK(status);
  TF_AddOperationControlInput(graph, sum.oper, three.oper);
  EXPECT_EQ(InputsOf(graph, "sum"), (Strings{"four", "three", "^three"}));
  TF_RemoveAllControlInputs(graph, sum.oper);
  EXPECT_EQ(InputsOf(graph, "sum"), (Strings{"four", "three"}));
  EXPECT_EQ(TF_OperationOutputNumConsumers(feed), 0);
  EXPECT_EQ(TF_OperationNumControlOutputs(three.oper), 0);
  EXPECT_EQ(Session(graph).Fetch({sum}), Ints{7});

  TF_UpdateEdge(graph, Const(graph, "pair", MakeTensor<int32_t>({2}, {1, 2})), {sum.oper, 1},
                status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "incompatible shapes");
}

TEST_F(GraphTest, AnOperationSpellsAReplacedInputWithItsIndex) {
  TF_UpdateEdge(graph, Const(graph, "four", Scalar(4)), {sum.oper, 0}, status);
  ASSERT_OK(status);
  EXPECT_EQ(wire::All(NodeDefOf(sum.oper), 3), (Strings{"four:0", "three"}));
}

TEST_F(GraphTest, AttributesCanBeEdited) {
  TF_SetAttr(graph, sum.oper, "_note", Buffer(wire::Int(3, 8)), status);
  EXPECT_OK(status);
  EXPECT_EQ(wire::GetInt(AttrOf(sum.oper, "_note"), 3), 8);
  TF_ClearAttr(graph, sum.oper, "_note", status);
  EXPECT_EQ(AttrOf(sum.oper, "_note"), "");
  TF_SetRequestedDevice(graph, sum.oper, "/cpu:0");
  EXPECT_STREQ(TF_OperationDevice(sum.oper), "/cpu:0");
}

TEST_F(GraphTest, EditsKeepTheGraphValidAndReachSessions) {
  FERROFLOW_ONLY("it checks edits only when a session starts, and ignores later ones");
  const TF_Output negated = Node(graph, "Neg", "negated", {sum}).Add();
  TF_UpdateEdge(graph, negated, {sum.oper, 0}, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "cycle");
  TF_UpdateEdge(graph, three, {sum.oper, 2}, status);
  EXPECT_STATUS(status, TF_OUT_OF_RANGE, "does not have input 2");
  TF_SetAttr(graph, sum.oper, "N", Buffer(wire::Int(3, 8)), status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "'N'");
  TF_SetFullType(graph, sum.oper, Buffer(wire::Int(1, 3)));
  EXPECT_EQ(wire::Get(NodeDefOf(sum.oper), 7), wire::Int(1, 3));

  Session session(graph);
  EXPECT_EQ(session.Fetch({negated}, {{feed, Scalar(1)}}), Ints{-4});
  TF_UpdateEdge(graph, feed, {sum.oper, 1}, status);
  EXPECT_EQ(session.Fetch({negated}, {{feed, Scalar(1)}}), Ints{-2});
}

TEST(OpList, DefinitionsParse) {
  Graph graph;
  Status status;
  const Buffer list(TF_GetAllOpList());
  const Strings ops = wire::All(list.bytes(), 1);
  EXPECT_GT(ops.size(), 1700u);
  EXPECT_TRUE(std::any_of(ops.begin(), ops.end(),
                          [](const auto& op) { return wire::Get(op, 1) == "MatMul"; }));
  const auto add =
      Written([&](TF_Buffer* buffer, TF_Status* s) { TF_GraphGetOpDef(graph, "Add", buffer, s); });
  EXPECT_EQ(wire::Get(add, 1), "Add");
  EXPECT_EQ(wire::All(add, 2).size(), 2u);
  TF_GraphGetOpDef(graph, "X", Buffer(), status);
  EXPECT_STATUS(status, TF_NOT_FOUND, "Op type not registered 'X' in binary");
}

TEST(OpList, StatefulnessAndListLengths) {
  Status status;
  EXPECT_EQ(TF_OpIsStateful("AssignAddVariableOp", status), 1);
  EXPECT_EQ(TF_OpIsStateful("Identity", status), 0);
  EXPECT_STREQ(TF_GetNumberAttrForOpListInput("ConcatV2", 0, status), "N");
  EXPECT_OK(status);
  EXPECT_EQ(TF_GetNumberAttrForOpListInput("ConcatV2", 1, status), nullptr);
  EXPECT_STATUS(status, TF_NOT_FOUND);
  EXPECT_EQ(TF_GetNumberAttrForOpListInput("ConcatV2", 2, status), nullptr);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT);
}

TEST(OpList, ApiDefsCanBeOverridden) {
  Status status;
  const auto op = [](const char* name) {
    return wire::Bytes(1, wire::Bytes(1, name) + wire::Bytes(2, wire::Bytes(1, "x")) +
                              wire::Bytes(5, "Reads `x`."));
  };
  const Owned<TF_ApiDefMap, TF_DeleteApiDefMap> map(
      TF_NewApiDefMap(Buffer(op("A") + op("B")), status));
  ASSERT_OK(status);
  const auto put = [&](const std::string& text) {
    TF_ApiDefMapPut(map, text.data(), text.size(), status);
  };
  put("op { graph_op_name: 'B' in_arg { name: 'bogus' } }");
  EXPECT_STATUS(status, TF_FAILED_PRECONDITION, "bogus");
  put("op {\n graph_op_name: 'B'\n in_arg { name: 'x' rename_to: 'y' }\n description: "
      "<<END\n\"One\"\ntwo\nEND\n}");
  EXPECT_OK(status);

  const auto get = [&](const char* name) {
    return Buffer(TF_ApiDefMapGet(map, name, 1, status)).bytes();
  };
  EXPECT_EQ(wire::Get(get("A"), 1), "A");
  EXPECT_EQ(wire::Get(get("A"), 7), "Reads `x`.");
  EXPECT_EQ(wire::Get(get("B"), 7), "Reads `y`.");
  EXPECT_EQ(wire::Get(get("B"), 8), "\"One\"\ntwo");
  EXPECT_EQ(TF_ApiDefMapGet(map, "C", 1, status), nullptr);
  put("");
  EXPECT_STATUS(status, TF_FAILED_PRECONDITION);
}

}  // namespace
}  // namespace graphs
