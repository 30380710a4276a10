// Asynchronous executors and cancellation.
#include <thread>

#include "support/eager.h"
#include "support/function_def.h"

namespace {

using Manager = Owned<TFE_CancellationManager, TFE_DeleteCancellationManager>;

using EagerAsyncContext = EagerTest;

class EagerExecutor : public EagerTest {
 protected:
  Executor UseNew(bool async, int limit = 0) {
    Executor executor(TFE_NewExecutor(async, true, limit));
    TFE_ContextSetExecutorForThread(context, executor);
    return executor;
  }

  // An op that waits until another device runs its twin.
  Op Meeting(int cpu, int instance = 1) {
    Op op = NewOp("CollectiveReduce", {CopyTo(Float(cpu + 1), Cpu(cpu))}, Cpu(cpu));
    SetSumOfTwo(op, instance);
    return op;
  }

  // Google's library reads freed memory if an executor that was replaced outlives its context.
  // These go first.
  void TearDown() override {
    if (context) TFE_ContextSetExecutorForThread(context, initial);
  }
  void SetUp() override {
    EagerTest::SetUp();
    initial.reset(TFE_ContextGetExecutorForThread(context));
  }
  Executor initial, first, second;
};

TEST_F(EagerExecutor, Executor_MatMul_CPU) {
  for (bool async : {false, true}) {
    Executor original(TFE_ContextGetExecutorForThread(context)), executor = UseNew(async);
    EXPECT_EQ(TFE_ExecutorIsAsync(Executor(TFE_ContextGetExecutorForThread(context))), async);
    std::thread([&] {
      EXPECT_FALSE(TFE_ExecutorIsAsync(Executor(TFE_ContextGetExecutorForThread(context))));
    }).join();
    Handle product = Run("MatMul", {Matrix(), Matrix()});
    TFE_ContextSetExecutorForThread(context, original);
    TFE_ExecutorWaitForAllPendingNodes(executor, status);
    EXPECT_OK(status);
    EXPECT_EQ(Read(product), MatrixSquared());
  }
}

#ifndef _WIN32
TEST_F(EagerExecutor, WorksInAForkedChild) {
  FERROFLOW_ONLY("hangs");
  first = UseNew(true);
  EXPECT_EQ(Read(Run("MatMul", {Matrix(), Matrix()})), MatrixSquared());
  const auto in_child = [&] {
    alarm(60);
    const bool is_right = Read(Run("MatMul", {Matrix(), Matrix()})) == MatrixSquared();
    TFE_ExecutorWaitForAllPendingNodes(first, status);
    TFE_ContextSetExecutorForThread(context, initial);
    first.reset();
    _exit(is_right && TF_GetCode(status) == TF_OK ? 0 : 1);
  };
  EXPECT_EXIT(in_child(), testing::ExitedWithCode(0), "");
}
#endif

TEST_F(EagerExecutor, ExecutorContextDestructionOrder) {
  for (bool context_first : {true, false}) {
    Open(false);
    Executor executor = UseNew(true);
    if (context_first) context.reset();
    TFE_ExecutorWaitForAllPendingNodes(executor, status);
    EXPECT_OK(status);
    executor.reset();
    context.reset();
  }
}

TEST_F(EagerExecutor, PendingOpsFinishWhateverIsDeleted) {
  FERROFLOW_ONLY("reads freed memory");
  first = UseNew(true);
  Handle value = Float(1);
  for (int i = 0; i < 1001; i++) value = Run("Neg", {value});
  first.reset();
  context.reset();
  EXPECT_EQ(Read(value), Floats{-1});
}

TEST_F(EagerExecutor, ALimitOnOpsInFlightKeepsTheirOrder) {
  first = UseNew(true, 2);
  Handle variable = NewVariable("v");
  Assign(variable, Float(0));
  for (int i = 0; i < 100; i++) Run("AssignAddVariableOp", {variable, Float(1)});
  EXPECT_EQ(Read(ReadVariable(variable)), Floats{100});
}

// Neither op can finish before the other starts, so the first must be running on another thread.
TEST_F(EagerExecutor, OpsReallyRunInTheBackground) {
  first = UseNew(true);
  Handle waiting = Execute(Meeting(0)), dependent = Run("Neg", {waiting});
  EXPECT_EQ(TFE_TensorHandleDataType(dependent), TF_FLOAT);
  second = UseNew(true);
  EXPECT_EQ(Read(Execute(Meeting(1))), Floats{3});
  EXPECT_EQ(Read(dependent), Floats{-3});
  Wait();
}

TEST_F(EagerExecutor, AFailedHandleFailsItsConsumers) {
  first = UseNew(true);
  Handle failed = Run("MatMul", {Matrix(), Make({3, 2}, Floats(6, 1))});
  Wait();
  TFE_ExecutorClearError(first);
  second = UseNew(false);
  EXPECT_FALSE(Run("Neg", {failed}));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Matrix size-incompatible");
  if (OnFerroflow()) {
    TFE_TensorHandleGetStatus(failed, status);
    EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Matrix size-incompatible");
  }
}

TEST_F(EagerExecutor, AnOpRefusedForAnEarlierFailureKeepsItsInputs) {
  first = UseNew(true);
  Op op = NewOp("Neg", {Float(1)});
  Run("MatMul", {Matrix(), Make({3, 2}, Floats(6, 1))});
  Wait();
  EXPECT_FALSE(Execute(op));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Matrix size-incompatible");
  TFE_ExecutorClearError(first);
  EXPECT_EQ(Read(Execute(op)), Floats{-1});
}

TEST_F(EagerAsyncContext, AFailureLastsUntilItIsCleared) {
  Open(true);
  const Executor executor(TFE_ContextGetExecutorForThread(context));
  Op square = NewOp("MatMul", {Matrix(), Matrix()}, Cpu(0));
  EXPECT_FALSE(Resolve(Run("MatMul", {Matrix(), Make({3, 2}, Floats(6, 1))}, Cpu(0))));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "size-incompatible: In[0]: [2,2], In[1]: [3,2]");
  Wait();
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT);
  EXPECT_FALSE(Execute(square));
  TFE_ExecutorClearError(executor);
  Wait();
  EXPECT_OK(status);
  EXPECT_EQ(Read(Execute(square)), MatrixSquared());
}

TEST_F(EagerAsyncContext, AsyncWaitReportsAndClearsAFailure) {
  Open(true);
  Run("MatMul", {Matrix(), Make({3, 2}, Floats(6, 1))});
  TFE_ContextAsyncWait(context, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Matrix size-incompatible");
  EXPECT_EQ(Read(Run("Neg", {Float(1)})), Floats{-1});
}

TEST_F(EagerExecutor, CancellationStopsAWaitingOp) {
  Manager manager(TFE_NewCancellationManager());
  first = UseNew(true);
  Op op = Meeting(0);
  TFE_OpSetCancellationManager(op, manager, status);
  Handle never = Execute(op);
  TFE_CancellationManagerStartCancel(manager);
  EXPECT_FALSE(Resolve(never));
  EXPECT_STATUS(status, TF_CANCELLED);
  Wait();
}

TEST_F(EagerExecutor, ACancelledFunctionDoesNotRun) {
  FunctionDef("Negate")
      .Input("x")
      .Node("n", "Neg", {"x"})
      .Output("y", "n:y:0")
      .AddTo(context, status);
  Manager manager(TFE_NewCancellationManager());
  TFE_CancellationManagerStartCancel(manager);
  Op op = NewOp("Negate", {Float(1)});
  TFE_OpSetCancellationManager(op, manager, status);
  EXPECT_FALSE(Execute(op));
  EXPECT_STATUS(status, TF_CANCELLED);
}

TEST(EagerCancellation, CancellationManager) {
  struct Watcher {
    TFE_CancellationManager* manager;
    int calls = 0;
  };
  const auto watch = [](void* context) {
    auto* watcher = static_cast<Watcher*>(context);
    EXPECT_TRUE(TFE_CancellationManagerIsCancelling(watcher->manager));
    EXPECT_FALSE(TFE_CancellationManagerTryDeregisterCallback(watcher->manager, 0));
    watcher->calls++;
  };
  Manager manager(TFE_NewCancellationManager());
  Watcher kept{manager}, removed{manager};
  const TFE_CancelCallback on_kept{watch, &kept}, on_removed{watch, &removed};
  const TFE_CancellationToken tokens[] = {TFE_CancellationManagerGetToken(manager),
                                          TFE_CancellationManagerGetToken(manager)};
  EXPECT_TRUE(TFE_CancellationManagerRegisterCallback(manager, tokens[0], &on_kept, "kept"));
  EXPECT_TRUE(TFE_CancellationManagerRegisterCallback(manager, tokens[1], &on_removed, "removed"));
  EXPECT_TRUE(TFE_CancellationManagerDeregisterCallback(manager, tokens[1]));
  EXPECT_FALSE(TFE_CancellationManagerIsCancelled(manager));

  TFE_CancellationManagerStartCancel(manager);
  TFE_CancellationManagerStartCancel(manager);
  EXPECT_TRUE(TFE_CancellationManagerIsCancelled(manager));
  EXPECT_FALSE(TFE_CancellationManagerIsCancelling(manager));
  EXPECT_FALSE(TFE_CancellationManagerRegisterCallback(manager, tokens[1], &on_removed, "late"));
  EXPECT_FALSE(TFE_CancellationManagerDeregisterCallback(manager, tokens[0]));
  EXPECT_EQ(kept.calls, 1);
  EXPECT_EQ(removed.calls, 0);
}

TEST_F(EagerExecutor, BadArguments) {
  FERROFLOW_ONLY("crashes");
  TFE_ExecutorWaitForAllPendingNodes(nullptr, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "is null");
  TFE_OpSetCancellationManager(NewOp("NoOp"), nullptr, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "is null");
  TFE_ContextSetExecutorForThread(context, nullptr);
  EXPECT_FALSE(TFE_ContextGetExecutorForThread(nullptr));
  EXPECT_FALSE(TFE_CancellationManagerRegisterCallback(Manager(TFE_NewCancellationManager()), 0,
                                                       nullptr, nullptr));
  EXPECT_EQ(Read(Run("Neg", {Float(1)})), Floats{-1});
}

}  // namespace
