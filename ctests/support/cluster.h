// Workers in processes of their own, on loopback.
//
// FERROFLOW_TEST_WORKER is the command that starts one, and FERROFLOW_TEST_SECOND_WORKER that for
// task 2 if it differs. Each is given a ServerDef as text, prints a line when it is ready, and ends
// with its standard input.
#ifndef FERROFLOW_CTESTS_SUPPORT_CLUSTER_H_
#define FERROFLOW_CTESTS_SUPPORT_CLUSTER_H_

#include <cstdlib>
#include <map>
#include <memory>
#include <string>

#include "free_port.h"
#include "support/eager.h"
#include "support/process.h"

namespace cluster {

// The port of each task of a job.
using Ports = std::map<int, int>;

inline std::string Task(int index, const std::string& job = "worker") {
  return "/job:" + job + "/replica:0/task:" + std::to_string(index);
}

inline std::string Device(int index, const std::string& job = "worker") {
  return Task(index, job) + "/device:CPU:0";
}

// Task 1 leads the collectives.
inline std::string ServerText(const Ports& ports, int index, const std::string& config = "",
                              const std::string& job = "worker") {
  std::string text = "cluster { job { name: '" + job + "'";
  for (const auto& [task, port] : ports) {
    text += " tasks { key: " + std::to_string(task) + " value: '127.0.0.1:" + std::to_string(port) +
            "' }";
  }
  const std::string leader =
      ports.count(1) ? " experimental { collective_group_leader: '" + Task(1, job) + "' }" : "";
  return text + " } } job_name: '" + job + "' task_index: " + std::to_string(index) +
         " protocol: 'grpc' default_session_config { " + config + leader + " }";
}

inline std::string ServerBytes(const std::string& text) {
  Status status;
  Buffer def(TFE_GetServerDef(text.c_str(), status));
  EXPECT_OK(status);
  return def ? def.bytes() : "";
}

// Sets an environment variable while it lives.
class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ~Variable() { unsetenv(name_); }

 private:
  const char* name_;
};

class Worker : public Process {
 public:
  Worker(const Ports& ports, int index) : Process(Command(index), ServerText(ports, index)) {}

 private:
  static const char* Command(int index) {
    const char* command = index == 2 ? getenv("FERROFLOW_TEST_SECOND_WORKER") : nullptr;
    if (!command) command = getenv("FERROFLOW_TEST_WORKER");
    return command ? command : CLUSTER_WORKER;
  }
};

// Tasks 1 and 2 of a cluster of their own, for all the tests that do them no harm.
inline const Ports& SharedPorts() {
  static const Ports ports = {{1, free_port()}, {2, free_port()}};
  static const Worker first(ports, 1), second(ports, 2);
  return ports;
}

// The context is task 0.
class Test : public BothModesTest {
 protected:
  void Join(const Ports& workers, const std::string& config = "",
            const std::string& job = "worker") {
    const std::string def = DefWith(workers, config, job);
    TFE_ContextSetServerDef(context, 0, def.data(), def.size(), status);
  }

  void Update(const Ports& workers) {
    const std::string def = DefWith(workers);
    TFE_ContextUpdateServerDef(context, 0, def.data(), def.size(), status);
  }

  std::string DefWith(Ports workers, const std::string& config = "",
                      const std::string& job = "worker") const {
    workers[0] = port;
    return ServerBytes(ServerText(workers, 0, config, job));
  }

  // Starts again with a context that has no cluster. Google's keeps its port for ever.
  void Reopen() {
    context.reset();
    port = free_port();
    Open(async());
  }

  // A variable whose name no other test has.
  Handle VariableOf(float value, const std::string& device) {
    static int count = 0;
    Handle variable = NewVariable("variable" + std::to_string(count++), device);
    Assign(variable, Float(value));
    EXPECT_OK(status);
    TFE_ContextAsyncWait(context, status);
    return variable;
  }

  void ExpectMatMulOn(const std::string& device) {
    Handle matrix = CopyTo(Matrix(), device);
    Handle product = Run("MatMul", {matrix, matrix}, device);
    EXPECT_EQ(Read(product), MatrixSquared());
    EXPECT_EQ(DeviceOf(product), device);
  }

  // Leaves in `status` the failure of an op, whether that came when it was issued or comes with its
  // value.
  void FindFailure(const Handle& output) {
    if (!output) return;
    // Google's library may report only that it has cancelled the copy.
    if (async() && !OnFerroflow()) return Wait();
    Resolve(output);
  }

  int port = free_port();
};

}  // namespace cluster

#endif  // FERROFLOW_CTESTS_SUPPORT_CLUSTER_H_
