// Loops built with TF_NewWhile.
#include "support/graph.h"

namespace graphs {
namespace {

// Google's library reads `inputs` again when the loop is finished.
TF_WhileParams NewWhile(TF_Graph* graph, Outputs& inputs, const char* name) {
  Status status;
  TF_WhileParams loop = TF_NewWhile(graph, inputs.data(), inputs.size(), status);
  EXPECT_OK(status);
  loop.name = name;
  return loop;
}

// Makes variable 0 count up while it is below `limit`, and every other variable stay as it is.
void CountTo(int32_t limit, TF_WhileParams& loop) {
  const TF_Output end = Const(loop.cond_graph, "limit", Scalar(limit));
  loop.cond_output = Node(loop.cond_graph, "Less", "less", {loop.cond_inputs[0], end}).Add();
  std::copy_n(loop.body_inputs, loop.ninputs, loop.body_outputs);
  loop.body_outputs[0] =
      Sum(loop.body_graph, "next", loop.body_inputs[0], Const(loop.body_graph, "one", Scalar(1)));
}

class GraphWhileTest : public testing::Test {
 protected:
  Graph graph;
  Status status;
  const TF_Output counter = Placeholder(graph, "counter"), total = Placeholder(graph, "total");
  Outputs inputs = {counter, total};
  TF_WhileParams loop = NewWhile(graph, inputs, "loop");
  Outputs outputs = Outputs(2);

  GraphWhileTest() { CountTo(4, loop); }

  Ints RunFrom(int32_t start) {
    return Session(graph).Fetch(outputs, {{counter, Scalar(start)}, {total, Scalar(0)}});
  }

  void ExpectRefusal(const char* message) {
    TF_FinishWhile(&loop, status, outputs.data());
    EXPECT_STATUS(status, TF_INVALID_ARGUMENT);
    EXPECT_STREQ(TF_Message(status), message);
  }
};

TEST_F(GraphWhileTest, Computes) {
  loop.body_outputs[1] = Sum(loop.body_graph, "sum", loop.body_inputs[0], loop.body_inputs[1]);
  EXPECT_EQ(NamesIn(graph), (Strings{"counter", "total"}));
  TF_FinishWhile(&loop, status, outputs.data());
  ASSERT_OK(status);
  EXPECT_EQ(RunFrom(1), (Ints{4, 6}));
  EXPECT_EQ(RunFrom(9), (Ints{9, 0}));
  EXPECT_NE(TF_GraphOperationByName(graph, "loop/cond/less"), nullptr);
  EXPECT_NE(TF_GraphOperationByName(graph, "loop/body/sum"), nullptr);
  for (const auto& name : NamesIn(graph)) EXPECT_EQ(name.find("_input"), name.npos) << name;
}

TEST_F(GraphWhileTest, Nests) {
  Outputs inner_inputs(loop.body_inputs, loop.body_inputs + 2);
  TF_WhileParams inner = NewWhile(loop.body_graph, inner_inputs, "inner");
  CountTo(5, inner);
  inner.body_outputs[1] = Sum(inner.body_graph, "sum", inner.body_inputs[0], inner.body_inputs[1]);
  TF_Output inner_outputs[2];
  TF_FinishWhile(&inner, status, inner_outputs);
  ASSERT_OK(status);
  loop.body_outputs[1] = inner_outputs[1];
  TF_FinishWhile(&loop, status, outputs.data());
  ASSERT_OK(status);
  EXPECT_NE(TF_GraphOperationByName(graph, "loop/body/inner/cond/less"), nullptr);
  EXPECT_EQ(RunFrom(2), (Ints{4, (2 + 3 + 4) + (3 + 4)}));
}

TEST_F(GraphWhileTest, SurvivesExportAndBecomesAFunction) {
  TF_FinishWhile(&loop, status, outputs.data());
  ASSERT_OK(status);
  const Owned<TF_Function, TF_DeleteFunction> function(
      TF_GraphToFunction(graph, "count", 0, -1, nullptr, 2, inputs.data(), 1, outputs.data(),
                         nullptr, nullptr, "", status));
  ASSERT_OK(status);

  Graph copy;
  TF_GraphImportGraphDef(copy, Buffer(GraphDefOf(graph)), ImportOptions(), status);
  ASSERT_OK(status);
  TF_GraphCopyFunction(copy, function, nullptr, status);
  const auto find = [&](const char* name) {
    return TF_Output{TF_GraphOperationByName(copy, name), 0};
  };
  const TF_Output call = Node(copy, "count", "call", {find("counter"), find("total")}).Add();
  const Outputs fetches = {find(TF_OperationName(outputs[0].oper)), call};
  EXPECT_EQ(
      Session(copy).Fetch(fetches, {{find("counter"), Scalar(0)}, {find("total"), Scalar(0)}}),
      (Ints{4, 4}));
}

TEST(GraphWhile, AnIntegerCounterHasAGradient) {
  Graph graph;
  Status status;
  Outputs start = {Placeholder(graph, "start")};
  TF_WhileParams loop = NewWhile(graph, start, "loop");
  CountTo(6, loop);
  TF_Output end = {}, slope = {};
  TF_FinishWhile(&loop, status, &end);
  ASSERT_OK(status);
  TF_AddGradients(graph, &end, 1, start.data(), 1, nullptr, status, &slope);
  ASSERT_OK(status);
  EXPECT_EQ(Session(graph).Fetch({end, slope}, {{start[0], Scalar(2)}}), (Ints{6, 1}));
}

TEST_F(GraphWhileTest, NeedsACondition) {
  loop.cond_output.oper = nullptr;
  ExpectRefusal("TF_WhileParams `cond_output` field isn't set");
}

TEST_F(GraphWhileTest, NeedsABooleanCondition) {
  loop.cond_output = loop.cond_inputs[1];
  ExpectRefusal("BuildWhileLoop: 'cond' argument must return a boolean output, got int32");
}

TEST_F(GraphWhileTest, RefusesAConditionThatItsNodeLacks) {
  loop.cond_output.index = 7;
  ExpectRefusal("Invalid return output 7 of node 'less', which has 1 output(s)");
}

TEST_F(GraphWhileTest, RefusesABodyOutputThatItsNodeLacks) {
  loop.body_outputs[0].index = 1;
  ExpectRefusal("Invalid return output 1 of node 'next', which has 1 output(s)");
}

TEST_F(GraphWhileTest, NeedsEveryBodyOutput) {
  loop.body_outputs[1].oper = nullptr;
  ExpectRefusal("TF_WhileParams `body_outputs[1]` field isn't set");
}

TEST_F(GraphWhileTest, NeedsAName) {
  loop.name = nullptr;
  ExpectRefusal("TF_WhileParams `name` field is null");
}

TEST_F(GraphWhileTest, RefusesAnOuterNodeAsOutput) {
  loop.body_outputs[0] = counter;
  ExpectRefusal("Requested return tensor 'counter:0' not found in graph def");
}

TEST_F(GraphWhileTest, VariablesHaveTheTypesOfTheInputs) {
  Node(loop.body_graph, "FakeQuantWithMinMaxArgs", "wants_float", {loop.body_inputs[0]})
      .Finish(status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT,
                "Input 'inputs' passed int32 expected float while building NodeDef");
  TF_AbortWhile(&loop);
  EXPECT_EQ(NamesIn(graph), (Strings{"counter", "total"}));
}

TEST_F(GraphWhileTest, AVariableThatChangesTypeAddsNothing) {
  loop.body_outputs[1] = Const(loop.body_graph, "real", Scalar(1.0f));
  TF_FinishWhile(&loop, status, outputs.data());
  FERROFLOW_ONLY("it accepts the loop");
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "passed float from loop/body/real:0");
  EXPECT_EQ(NamesIn(graph), (Strings{"counter", "total"}));
}

}  // namespace
}  // namespace graphs
