// How often a loop makes the host wait for the card.
#include "machine.h"

namespace {

using namespace graphs;
using GpuLoops = MachineTest;

TEST_F(GpuLoops, ARecurrenceIsDownloadedOnce) {
  constexpr int kSteps = 50;
  Graph graph;
  const TF_Output x = Placeholder(graph, "x", TF_FLOAT),
                  shape = Const(graph, "shape", MakeTensor<int32_t>({1}, {2}));
  const TF_Output list =
      Node(graph, "TensorListReserve", "list", {shape, Const(graph, "steps", Scalar(kSteps))})
          .Type("element_dtype", TF_FLOAT)
          .Add();
  Outputs variables = {Const(graph, "zero", Scalar(0)), x, list};
  TF_WhileParams loop = TF_NewWhile(graph, variables.data(), 3, status);
  ASSERT_OK(status);
  const auto is_below = [&](const std::string& name, int limit) {
    const TF_Output bound = Const(loop.cond_graph, name + "/bound", Scalar(limit));
    return Node(loop.cond_graph, "Less", name, {loop.cond_inputs[0], bound}).Add();
  };
  const Outputs tests = {is_below("a", kSteps), is_below("b", 1000)};
  loop.cond_output = Node(loop.cond_graph, "LogicalAnd", "both", tests).Add();
  TF_Graph* body = loop.body_graph;
  const TF_Output step = loop.body_inputs[0];
  const TF_Output state = Node(body, "Neg", "state", {loop.body_inputs[1]}).Add();
  loop.body_outputs[0] = Node(body, "AddV2", "next", {step, Const(body, "one", Scalar(1))}).Add();
  loop.body_outputs[1] = state;
  loop.body_outputs[2] =
      Node(body, "TensorListSetItem", "set", {loop.body_inputs[2], step, state}).Add();
  loop.name = "loop";
  TF_FinishWhile(&loop, status, variables.data());
  ASSERT_OK(status);
  Node stack(graph, "TensorListStack", "stack", {variables[2], shape});
  const TF_Output states = stack.Type("element_dtype", TF_FLOAT).Add();
  Node anchor(graph, "NoOp", "anchor");
  TF_SetDevice(anchor, "/device:GPU:0");
  anchor.Add();

  Floats want;
  for (int pair = 0; pair < kSteps / 2; pair++) want.insert(want.end(), {-1, -2, 1, 2});
  const long launches = DoubleCalls("cuLaunchKernel"),
             downloads = DoubleCalls("cuMemcpyDtoHAsync_v2");
  Session session(graph.get());
  EXPECT_EQ(session.Fetch<float>({states}, {{x, MakeTensor<float>({2}, {1, 2})}}), want);
  EXPECT_EQ(DoubleCalls("cuLaunchKernel") - launches, kSteps);
  EXPECT_EQ(DoubleCalls("cuMemcpyDtoHAsync_v2") - downloads, 1);
}

}  // namespace
