// Servers and their definitions, and workers that are absent, killed, stalled or restarted.

#include <csignal>
#include <optional>
#include <thread>

#include "support/cluster.h"

namespace {

using cluster::Device;
using cluster::Task;
using Server = Owned<TF_Server, TF_DeleteServer>;

TEST(ClusterServer, GetServerDefTest) {
  Status status;
  const std::string def = cluster::ServerBytes(cluster::ServerText({{0, 1234}}, 0));
  EXPECT_EQ(wire::Get(def, 2), "worker");
  EXPECT_EQ(wire::Get(wire::Get(wire::Get(wire::Get(def, 1), 1), 2), 2), "127.0.0.1:1234");
  EXPECT_FALSE(TFE_GetServerDef("cluster { jbo {} }", status));
  EXPECT_STATUS(status, TF_INTERNAL, "Invalid text proto for ServerDef");
}

TEST(ClusterServer, RefusesABadDefinition) {
  Status status;
  const std::string good = cluster::ServerBytes(cluster::ServerText({{0, free_port()}}, 0));
  const std::pair<std::string, TF_Code> cases[] = {
      {"\xff\xff", TF_INVALID_ARGUMENT},
      {good + wire::Bytes(5, "smoke"), TF_NOT_FOUND},
      {good + wire::Bytes(2, "other"), TF_INTERNAL},
      {good + wire::Int(3, 7), TF_INTERNAL},
  };
  for (const auto& [def, code] : cases) {
    EXPECT_FALSE(TF_NewServer(def.data(), def.size(), status));
    EXPECT_STATUS(status, code);
  }
}

TEST(ClusterServer, StopsAndFreesItsPort) {
  FERROFLOW_ONLY("its server cannot stop");
  Status status;
  const int port = free_port();
  const std::string def = cluster::ServerBytes(cluster::ServerText({{0, port}}, 0));
  Server server(TF_NewServer(def.data(), def.size(), status));
  TF_ServerStart(server, status);
  ASSERT_OK(status);
  EXPECT_EQ(TF_ServerTarget(server), "grpc://127.0.0.1:" + std::to_string(port));
  EXPECT_FALSE(TF_NewServer(def.data(), def.size(), status));
  EXPECT_STATUS(status, TF_UNKNOWN, "Could not start gRPC server");

  std::thread waiter([&] { TF_ServerJoin(server, Status()); });
  TF_ServerStop(server, status);
  EXPECT_OK(status);
  waiter.join();
  TF_ServerStart(server, status);
  EXPECT_STATUS(status, TF_FAILED_PRECONDITION);
  EXPECT_TRUE(Server(TF_NewServer(def.data(), def.size(), status)));
}

// Task 1 is a worker of the test's own.
class ClusterFault : public cluster::Test {
 protected:
  void Connect() {
    worker.emplace(ports, 1);
    Join(ports);
    ASSERT_OK(status);
  }

  // Issues an op on the worker that never ends.
  Handle WaitForEver() {
    Op op = NewOp("_Recv", {}, Device(1));
    TFE_OpSetAttrType(op, "tensor_type", TF_FLOAT);
    TFE_OpSetAttrInt(op, "send_device_incarnation", 1);
    TFE_OpSetAttrString(op, "tensor_name", "never", 5);
    for (const char* end : {"send_device", "recv_device"})
      TFE_OpSetAttrString(op, end, Device(1).data(), Device(1).size());
    return Execute(op);
  }

  const cluster::Ports ports = {{1, free_port()}};
  std::optional<cluster::Worker> worker;
};

RUN_IN_BOTH_MODES(ClusterFault);

TEST_P(ClusterFault, RefusesBytesThatDoNotParse) {
  TFE_ContextSetServerDef(context, 0, "\xff\xff", 2, status);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Invalid tensorflow.ServerDef");
  FERROFLOW_ONLY("an update without a cluster crashes");
  Update(ports);
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "Trying to update a context with invalid context id");
}

TEST_P(ClusterFault, GivesUpOnAnAbsentWorker) {
  FERROFLOW_ONLY("it waits for ever");
  const std::string def = DefWith(ports);
  TFE_ContextSetServerDefWithTimeout(context, 0, def.data(), def.size(), 100, status, false);
  EXPECT_STATUS(status, TF_DEADLINE_EXCEEDED, Task(1));
  TFE_ContextSetServerDefWithTimeoutAndRetries(context, 0, def.data(), def.size(), 30, 2, status,
                                               false);
  EXPECT_STATUS(status, TF_DEADLINE_EXCEEDED, Task(1));
  EXPECT_EQ(DeviceOf(Run("Neg", {Float(1)})), Cpu(0));
}

#ifndef _WIN32
TEST_P(ClusterFault, IsRefusedInAForkedChild) {
  FERROFLOW_ONLY("hangs");
  Connect();
  Handle remote = CopyTo(Float(3), Device(1));
  EXPECT_EQ(Read(Run("Neg", {remote}, Device(1))), Floats{-3});
  const auto in_child = [&] {
    alarm(60);
    Run("Neg", {remote}, Device(1));
    const TF_Code code = TF_GetCode(status);
    remote.reset();
    context.reset();
    _exit(code);
  };
  EXPECT_EXIT(in_child(), testing::ExitedWithCode(TF_FAILED_PRECONDITION), "");
  ExpectMatMulOn(Device(1));
}
#endif

TEST_P(ClusterFault, RemoteExecuteUpdateServerDefWithFailures) {
  const cluster::Variable fail_fast("GRPC_FAIL_FAST", "TRUE");
  const int first = cluster::SharedPorts().at(1), second = cluster::SharedPorts().at(2);
  Join({{1, first}});
  ASSERT_OK(status);
  Handle variable = VariableOf(4, Device(1));
  Update({{1, first}, {2, free_port()}});
  EXPECT_STATUS(status, TF_UNAVAILABLE, OnFerroflow() ? Task(2) : "");
  if (OnFerroflow()) ExpectMatMulOn(Device(1));
  Update({{1, first}, {2, second}});
  ASSERT_OK(status);
  ExpectMatMulOn(Device(2));
  EXPECT_EQ(Read(ReadVariable(variable)), Floats{4});
}

TEST_P(ClusterFault, TestRemoteExecuteUpdateServerDefResourceAccess) {
  Connect();
  Handle local = VariableOf(1, Device(0)), remote = VariableOf(2, Device(1));
  Update({{1, cluster::SharedPorts().at(1)}});
  ASSERT_OK(status);
  FindFailure(ReadVariable(remote, Device(1)));
  EXPECT_STATUS(status, TF_INVALID_ARGUMENT, "contains an invalid device");
  TFE_ContextAsyncWait(context, status);
  EXPECT_EQ(Read(ReadVariable(local)), Floats{1});
  ExpectMatMulOn(Device(1));
}

TEST_P(ClusterFault, SurvivesAWorkerThatIsKilledAndRestarted) {
  FERROFLOW_ONLY("it waits for the worker to return");
  Connect();
  Handle local = VariableOf(1, Device(0)), mirrored = CopyTo(Float(3), Device(1));
  EXPECT_EQ(Read(Run("Neg", {mirrored}, Device(0))), Floats{-3});
  Handle never = WaitForEver();
  worker.reset();
  FindFailure(never);
  EXPECT_STATUS(status, TF_UNAVAILABLE, Task(1));
  TFE_ContextAsyncWait(context, status);
  EXPECT_FALSE(TFE_ContextCheckAlive(context, Task(1).c_str(), status));
  EXPECT_EQ(Read(ReadVariable(local)), Floats{1});
  EXPECT_EQ(Read(Run("Square", {mirrored}, Device(0))), Floats{9});

  worker.emplace(ports, 1);
  FindFailure(CopyTo(Float(1), Device(1)));
  EXPECT_STATUS(status, TF_ABORTED, Task(1));
  Update(ports);
  ASSERT_OK(status);
  ExpectMatMulOn(Device(1));
}

#ifndef _WIN32
TEST_P(ClusterFault, GivesUpOnAStalledWorker) {
  FERROFLOW_ONLY("it waits for ever");
  worker.emplace(ports, 1);
  const cluster::Variable timeout("FERROFLOW_CLUSTER_TIMEOUT", "1");
  Join(ports);
  Handle variable = VariableOf(8, Device(1));
  worker->Stall();
  FindFailure(ReadVariable(variable));
  EXPECT_STATUS(status, TF_UNAVAILABLE, Task(1));
  TFE_ContextAsyncWait(context, status);
  worker->Signal(SIGCONT);
  EXPECT_EQ(Read(ReadVariable(variable)), Floats{8});
}
#endif

TEST_P(ClusterFault, DeletesAContextWhoseOpNeverEnds) {
  FERROFLOW_ONLY("it waits for ever");
  Join(cluster::SharedPorts());
  Handle never = WaitForEver();
  ASSERT_OK(status);
  context.reset();
  Resolve(never);
  EXPECT_STATUS(status, TF_CANCELLED, Task(1));
}

}  // namespace
