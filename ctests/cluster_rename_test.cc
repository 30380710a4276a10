// A context whose task changes its name.

#include "support/cluster.h"

namespace {

using cluster::Device;

// A context that is the only task of its cluster.
class ClusterOfOne : public cluster::Test {
 protected:
  // Its device takes the job's name each time. The second host fails to resolve without any query.
  void ExpectRenaming(const std::string& first_job) {
    const cluster::Variable impatient("GRPC_FAIL_FAST", "TRUE");
    const Handle original = VariableOf(1, Cpu(0));
    EXPECT_EQ(DeviceOf(original), Cpu(0));
    const Handle first = JoinAs(first_job, "localhost"), second = JoinAs("last", "no..host");
    EXPECT_EQ(Read(ReadVariable(second)), Floats{2});
  }

  // Gives a variable on the new device.
  Handle JoinAs(const std::string& job, const std::string& host) {
    const std::string def = cluster::ServerBytes(
        "cluster { job { name: '" + job + "' tasks { key: 0 value: '" + host + ":" +
        std::to_string(free_port()) + "' } } } job_name: '" + job + "' protocol: 'grpc'");
    TFE_ContextSetServerDef(context, 0, def.data(), def.size(), status);
    EXPECT_OK(status);
    Handle variable = VariableOf(2, Device(0, job));
    EXPECT_EQ(DeviceOf(variable), Device(0, job));
    return variable;
  }
};

RUN_IN_BOTH_MODES(ClusterOfOne);

TEST_P(ClusterOfOne, KeepsItsLocalNameAndThenChangesIt) { ExpectRenaming("localhost"); }

TEST_P(ClusterOfOne, ChangesItsNameTwice) { ExpectRenaming("first"); }

}  // namespace
