// What a dataset's functions outlive, and when they run.
#ifndef _WIN32
#include <sys/wait.h>
#endif

#include "support/eager.h"
#include "support/function_def.h"

namespace {

class DatasetTest : public EagerTest {
 protected:
  // The op's elements are scalar floats.
  Op OfFloats(const char* name, const Inputs& inputs = {}) {
    Op op = NewOp(name, inputs);
    const TF_DataType type = TF_FLOAT;
    const int64_t* dims = nullptr;
    const int rank = 0;
    TFE_OpSetAttrTypeList(op, "output_types", &type, 1);
    TFE_OpSetAttrShapeList(op, "output_shapes", &dims, &rank, 1, status);
    return op;
  }

  // Gives the op its next function, and what that captures.
  void Give(TFE_Op* op, const char* attr, const std::string& function, Inputs captured) {
    TFE_OpSetAttrFunctionName(op, attr, function.data(), function.size());
    TFE_OpAddInputList(op, captured.data(), static_cast<int>(captured.size()), status);
  }

  Handle Long(int64_t value) { return Make<int64_t>({}, {value}); }

  Handle Mapped(const std::string& function, const Inputs& captured = {}) {
    Op map =
        OfFloats("MapDataset", {Execute(OfFloats("RangeDataset", {Long(1), Long(9), Long(1)}))});
    Give(map, "f", function, captured);
    return Execute(map);
  }

  Handle Iterate(TFE_TensorHandle* dataset) {
    Handle iterator = Execute(OfFloats("AnonymousIteratorV3"));
    ExecuteAll(NewOp("MakeIterator", {dataset, iterator}), 0);
    EXPECT_OK(status);
    return iterator;
  }

  Handle Next(TFE_TensorHandle* iterator) {
    return Execute(OfFloats("IteratorGetNext", {iterator}));
  }
};

TEST_F(DatasetTest, KeepsAFunctionThatIsRemovedOrReplaced) {
  FunctionDef("f").Input("x").Node("y", "Neg", {"x"}).Output("out", "y:y:0").AddTo(context, status);
  const Handle dataset = Mapped("f");
  TFE_ContextRemoveFunction(context, "f", status);
  const Handle iterator = Iterate(dataset);
  EXPECT_EQ(Read(Next(iterator)), Floats{-1});
  FunctionDef("f")
      .Input("x")
      .Node("y", "Square", {"x"})
      .Output("out", "y:y:0")
      .AddTo(context, status);
  EXPECT_EQ(Read(Next(iterator)), Floats{-2});
}

TEST_F(DatasetTest, AFunctionMayCaptureAHandleOnlyToKeepItAlive) {
  FERROFLOW_ONLY("only its generators are known to allow it");
  FunctionDef("f").Input("x").Node("y", "Neg", {"x"}).Output("out", "y:y:0").AddTo(context, status);
  const Handle spare = NewVariable("spare");
  EXPECT_EQ(Read(Next(Iterate(Mapped("f", {spare})))), Floats{-1});
}

TEST_F(DatasetTest, AGeneratorIsFinalizedOnceHoweverItsPassEnds) {
  FunctionDef("same")
      .Input("x")
      .Node("y", "Identity", {"x"})
      .Output("out", "y:output:0")
      .AddTo(context, status);
  FunctionDef("sum")
      .Input("x")
      .Input("z")
      .Node("y", "AddV2", {"x", "z"})
      .Output("out", "y:z:0")
      .AddTo(context, status);
  FunctionDef("count")
      .Input("x")
      .Input("total", TF_RESOURCE)
      .Node("add", "AssignAddVariableOp", {"total", "x"}, FunctionDef::TypeAttr("dtype", TF_FLOAT))
      .Node("y", "Neg", {"x", "^add"})
      .Output("out", "y:y:0")
      .AddTo(context, status);
  const Handle total = NewVariable("total"), one = Float(1);
  Assign(total, Float(0));
  Op op = OfFloats("GeneratorDataset");
  Give(op, "init_func", "same", {one});
  Give(op, "next_func", "sum", {one});
  Give(op, "finalize_func", "count", {total});
  const Handle generator = Execute(op);

  Iterate(generator);
  EXPECT_EQ(Read(ReadVariable(total)), Floats{0}) << "it never started";
  const Handle first = Iterate(Execute(OfFloats("TakeDataset", {generator, Long(1)})));
  EXPECT_EQ(Read(Next(first)), Floats{2});
  EXPECT_FALSE(Next(first));
  EXPECT_EQ(Read(ReadVariable(total)), Floats{1}) << "a later stage has ended";
  EXPECT_EQ(Read(Next(Iterate(generator))), Floats{2});
  EXPECT_EQ(Read(ReadVariable(total)), Floats{2}) << "its iterator has gone";
}

TEST_F(DatasetTest, AParallelMapDoesNotWaitForLaterElementsOfAQueue) {
  const std::string floats =
      wire::Entry(5, "component_types", wire::Bytes(1, wire::Int(6, TF_FLOAT)));
  FunctionDef("same")
      .Input("x")
      .Node("y", "Identity", {"x"})
      .Output("out", "y:output:0")
      .AddTo(context, status);
  FunctionDef("take")
      .Input("x")
      .Input("queue", TF_RESOURCE)
      .Node("y", "QueueDequeueV2", {"queue"}, floats)
      .Output("out", "y:components:0")
      .AddTo(context, status);
  Op make = NewOp("FIFOQueueV2");
  const TF_DataType type = TF_FLOAT;
  TFE_OpSetAttrTypeList(make, "component_types", &type, 1);
  const Handle queue = Execute(make), calls = Long(4);
  Op map = OfFloats("ParallelMapDatasetV2", {Mapped("take", {queue})});
  Give(map, "f", "same", {});
  TFE_OpAddInput(map, calls, status);
  const Handle iterator = Iterate(Execute(map));
  for (const float value : {5.0f, 6.0f}) {
    const Handle element = Float(value);
    Op enqueue = NewOp("QueueEnqueueV2", {queue});
    TFE_OpAddInputList(enqueue, Inputs{element}.data(), 1, status);
    ExecuteAll(enqueue, 0);
    EXPECT_EQ(Read(Next(iterator)), Floats{value});
  }
  ExecuteAll(NewOp("QueueCloseV2", {queue}), 0);
}

#ifndef _WIN32
TEST_F(DatasetTest, AForkedChildGoesOnWithAnIteratorThatWorksAhead) {
  FERROFLOW_ONLY("its threads do not survive a fork");
  FunctionDef("f").Input("x").Node("y", "Neg", {"x"}).Output("out", "y:y:0").AddTo(context, status);
  const Handle slow = Execute(OfFloats("SleepDataset", {Mapped("f"), Long(5000)}));
  const Handle iterator = Iterate(Execute(OfFloats("PrefetchDataset", {slow, Long(2)})));
  EXPECT_EQ(Read(Next(iterator)), Floats{-1});
  const auto gives_the_rest = [&] {
    int next = 2;
    while (next < 9 && Read(Next(iterator)) == Floats{static_cast<float>(-next)}) next++;
    return next == 9;
  };
  usleep(1000);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(gives_the_rest() ? 0 : 1);
  }
  int outcome = -1;
  waitpid(child, &outcome, 0);
  EXPECT_EQ(outcome, 0);
  EXPECT_TRUE(gives_the_rest());
}
#endif

}  // namespace
