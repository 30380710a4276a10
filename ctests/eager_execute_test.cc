// Running eager ops: results, errors, reuse of buffers, variables and tracing.
#include <thread>

#include "support/eager.h"

namespace {

using EagerExecute = BothModesTest;
RUN_IN_BOTH_MODES(EagerExecute);

TEST_P(EagerExecute, Execute_MatMul_CPU) {
  Handle matrix = Matrix();
  auto outputs = ExecuteAll(NewOp("MatMul", {matrix, matrix}), 3);
  ASSERT_EQ(outputs.size(), 1u) << TF_Message(status);
  EXPECT_EQ(TFE_TensorHandleDataType(outputs[0]), TF_FLOAT);
  EXPECT_EQ(TFE_TensorHandleDim(outputs[0], 1, status), 2);
  EXPECT_EQ(Read(outputs[0]), MatrixSquared());
}

TEST_P(EagerExecute, Execute_Min_CPU) {
  for (bool keep_dims : {false, true, false}) {
    Op op = NewOp("Min", {Matrix(), Make<int32_t>({}, {1})});
    TFE_OpSetAttrBool(op, "keep_dims", keep_dims);
    Handle result = Execute(op);
    EXPECT_EQ(Read(result), (Floats{1, 3}));
    EXPECT_EQ(TFE_TensorHandleNumDims(result, status), 1 + keep_dims);
  }
}

TEST_P(EagerExecute, ExecuteAdd) {
  Handle kept = Make({100, 100}, Floats(10000, 1));
  Handle sum = Run("AddV2", {kept, kept});
  EXPECT_EQ(Read(sum), Floats(10000, 2));
  EXPECT_EQ(Read(kept), Floats(10000, 1));
}

TEST_P(EagerExecute, ExecuteAddForward) {
  Handle released = Make({100, 100}, Floats(10000, 1)), kept = Make({100, 100}, Floats(10000, 2));
  const void* address = TF_TensorData(Resolve(released));
  Op op = NewOp("AddV2", {released, kept});
  released.reset();
  Handle sum = Execute(op);
  EXPECT_EQ(Read(sum), Floats(10000, 3));
  if (OnFerroflow() || !async()) {
    EXPECT_EQ(TF_TensorData(Resolve(sum)), address);
  }
}

TEST_P(EagerExecute, ABufferThatTheCallerCanSeeIsNeverOverwritten) {
  Tensor held = MakeTensor({1000}, Floats(1000, 1));
  Op op = NewOp("Neg", {Handle(TFE_NewTensorHandle(held, status))});
  EXPECT_EQ(Read(Execute(op)), Floats(1000, -1));
  EXPECT_EQ(ValuesOf<float>(held), Floats(1000, 1));
}

TEST_P(EagerExecute, Execute_MatMul_CPU_Runtime_Error) {
  const char* mismatch = "Matrix size-incompatible: In[0]: [2,2], In[1]: [3,2]";
  Handle matrix = Matrix(), failed = Run("MatMul", {matrix, Make({3, 2}, Floats(6, 1))});
  if (async()) {
    ASSERT_OK(status);
    EXPECT_FALSE(Resolve(failed));
    EXPECT_STATUS(status, TF_INVALID_ARGUMENT, mismatch);
    Wait();
    EXPECT_STATUS(status, TF_INVALID_ARGUMENT, mismatch);
    EXPECT_FALSE(Run("MatMul", {matrix, matrix}));
    EXPECT_STATUS(status, TF_INVALID_ARGUMENT, mismatch);
    TFE_ExecutorClearError(Executor(TFE_ContextGetExecutorForThread(context)));
    EXPECT_FALSE(Resolve(failed));
  }
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, mismatch);
  EXPECT_EQ(Read(Run("MatMul", {matrix, matrix})), MatrixSquared());
}

TEST_P(EagerExecute, Execute_MatMul_CPU_Type_Error) {
  Handle matrix = Matrix();
  EXPECT_EQ(Read(Run("MatMul", {matrix, matrix})), MatrixSquared());
  EXPECT_FALSE(Run("MatMul", {matrix, Make<double>({2, 2}, {1, 2, 3, 4})}));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT,
                "was expected to be a float tensor but is a double tensor");
}

// A thread remembers how it ran a small op, which must not outlast what it was true of.
TEST_P(EagerExecute, TheSameOpOnOtherOperands) {
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(Read(Run("Sub", {Matrix(), Matrix()})), Floats(4, 0));
    EXPECT_EQ(Read(Run("Sub", {Matrix(), Float(1)})), (Floats{0, 1, 2, 3}));
    EXPECT_EQ(Read(Run("Sub", {Matrix(), Make<float>({2, 1}, {1, 2})})), (Floats{0, 1, 1, 2}));
    EXPECT_EQ(Read<int32_t>(Run("Sub", {Make<int32_t>({}, {5}), Make<int32_t>({}, {7})}))[0], -2);
    EXPECT_EQ(DeviceOf(Run("Sub", {Float(1), Float(2)}, Cpu(1))), Cpu(1));
    EXPECT_EQ(DeviceOf(Run("Sub", {CopyTo(Float(1), Cpu(1)), Float(2)}, Cpu(0))), Cpu(0));
    Op transposed = NewOp("MatMul", {Matrix(), Matrix()});
    TFE_OpSetAttrBool(transposed, "transpose_a", true);
    EXPECT_EQ(Read(Execute(transposed)), (Floats{10, 14, 14, 20}));
    EXPECT_EQ(Read(Run("MatMul", {Matrix(), Matrix()})), MatrixSquared());
  }
}

TEST_P(EagerExecute, ANewOpHasNothingOfADeletedOne) {
  Op old = NewOp("MatMul", {Matrix(), Matrix()}, Cpu(1));
  TFE_OpSetAttrBool(old, "transpose_a", true);
  TFE_OpSetAttrInt(old, "transpose_b", 1);
  old.reset();
  Handle product = Run("MatMul", {Matrix(), Matrix()});
  EXPECT_EQ(Read(product), MatrixSquared());
  EXPECT_EQ(DeviceOf(product), Cpu(0));
}

TEST_P(EagerExecute, MistakesInTheOp) {
  EXPECT_FALSE(Run("AddV2", {Float(1)}));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "1 inputs");
  EXPECT_FALSE(Run("Cast", {Float(1)}));
  EXPECT_NE(TF_GetCode(status), TF_OK);
  EXPECT_STATUS(status, TF_GetCode(status), "DstT");
  EXPECT_FALSE(Run("Neg", {Make<bool>({}, {true})}));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "not in the list of allowed values");

  Op mistyped = NewOp("MatMul", {Matrix(), Matrix()});
  TFE_OpSetAttrInt(mistyped, "transpose_a", 1);
  EXPECT_FALSE(Execute(mistyped));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "transpose_a");
}

TEST_P(EagerExecute, AnUnknownNameIsNotFound) {
  Op op(TFE_NewOp(context, "MatMull", status));
  if (op) Execute(op);
  EXPECT_STATUS(status, TF_NOT_FOUND, "MatMull");
}

TEST_P(EagerExecute, TooFewOutputSlots) {
  Op op = NewOp("Unpack", {Make<float>({3}, {1, 2, 3})});
  TFE_OpSetAttrInt(op, "num", 3);
  ExecuteAll(op, 2);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Expecting 3 outputs");
}

TEST_P(EagerExecute, Variables) {
  Handle variable = NewVariable("v");
  Assign(variable, Float(12));
  Handle before = ReadVariable(variable);
  Run("AssignAddVariableOp", {variable, Float(1)});
  EXPECT_EQ(Read(ReadVariable(variable)), Floats{13});
  EXPECT_EQ(Read(before), Floats{12});
  EXPECT_EQ(Read(ReadVariable(NewVariable("v"))), Floats{13});
}

TEST_P(EagerExecute, ExecuteWithTracing) {
  const auto traced_ops = [&] {
    Buffer metadata;
    TFE_ContextExportRunMetadata(context, metadata, status);
    EXPECT_OK(status);
    const std::string device = wire::Get(wire::Get(metadata.bytes(), 1), 1);
    return wire::All(device, 2);
  };
  TFE_ContextEnableRunMetadata(context);
  EXPECT_EQ(Read(Run("MatMul", {Matrix(), Matrix()})), MatrixSquared());
  const Strings ops = traced_ops();
  // Google's library leaves timings to its profiler.
  if (OnFerroflow()) {
    ASSERT_EQ(ops.size(), 1u);
    EXPECT_EQ(wire::Get(ops[0], 1), "MatMul");
    EXPECT_GT(wire::GetInt(ops[0], 2), 0);
  }
  TFE_ContextDisableRunMetadata(context);
  Run("Neg", {Matrix()});
  EXPECT_EQ(traced_ops(), Strings{});
}

TEST_P(EagerExecute, OpsRunAsFunctionsGiveTheSameResults) {
  TFE_ContextSetRunEagerOpAsFunction(context, 1, status);
  TFE_ContextSetJitCompileRewrite(context, 0, status);
  Handle variable = NewVariable("v");
  Assign(variable, Float(2));
  Op op = NewOp("AddN");
  TFE_OpAddInputList(op, Inputs{ReadVariable(variable), Float(3)}.data(), 2, status);
  EXPECT_EQ(Read(Execute(op)), Floats{5});
}

TEST_P(EagerExecute, StepsAreTraced) {
  FERROFLOW_ONLY("leaves timings to its profiler");
  TFE_ContextEnableGraphCollection(context);
  TFE_ContextStartStep(context);
  TFE_ContextEndStep(context);
  TFE_ContextEndStep(context);
  TFE_ContextDisableGraphCollection(context);
  Run("Neg", {Float(1)});
  Buffer metadata;
  TFE_ContextExportRunMetadata(context, metadata, status);
  EXPECT_EQ(wire::Get(wire::Get(wire::Get(wire::Get(metadata.bytes(), 1), 1), 2), 1), "_Step");
}

TEST_P(EagerExecute, ThreadsShareAContext) {
  Handle one = Float(1);
  const auto count_up = [&](float* total) {
    Status own;
    Handle sum(TFE_TensorHandleCopySharingTensor(one, own));
    for (int i = 1; i < 200; i++) {
      Op op(TFE_NewOp(context, "AddV2", own));
      TFE_OpAddInput(op, sum, own);
      TFE_OpAddInput(op, one, own);
      TFE_TensorHandle* output = nullptr;
      int count = 1;
      TFE_Execute(op, &output, &count, own);
      sum.reset(output);
    }
    *total = ValuesOf<float>(Tensor(TFE_TensorHandleResolve(sum, own))).at(0);
  };
  Floats totals(4);
  std::vector<std::thread> threads;
  for (float& total : totals) threads.emplace_back(count_up, &total);
  for (auto& thread : threads) thread.join();
  EXPECT_EQ(totals, Floats(4, 200));
}

using EagerVariable = EagerTest;

TEST_F(EagerVariable, UnsetOrDestroyed) {
  Handle variable = NewVariable("gone");
  ReadVariable(variable);
  EXPECT_STATUS(status, TF_FAILED_PRECONDITION, "Could not find variable gone");
  Assign(variable, Float(1));
  Run("DestroyResourceOp", {variable});
  ASSERT_OK(status);
  ReadVariable(variable);
  EXPECT_STATUS(status, TF_FAILED_PRECONDITION, "Could not find variable gone");
}

TEST_F(EagerVariable, WrongTypeOrShape) {
  Handle variable = NewVariable("v");
  Assign(variable, Float(1));
  ReadVariable(variable, "", TF_INT32);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "wrong dtype");
  Run("AssignAddVariableOp", {variable, Matrix()});
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "shapes must be equal");
}

TEST_F(EagerVariable, UpdatesLeaveTheAssignedTensorAlone) {
  Handle variable = NewVariable("v"), start = Float(1);
  Assign(variable, start);
  Run("AssignAddVariableOp", {variable, Float(1)});
  EXPECT_EQ(Read(start), Floats{1});
}

TEST_F(EagerVariable, AnonymousVariablesAreDistinct) {
  const std::string anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  Handle first = NewVariable(anonymous), second = NewVariable(anonymous);
  Assign(first, Float(1));
  Assign(second, Float(2));
  EXPECT_EQ(Read(ReadVariable(first)), Floats{1});
}

}  // namespace
