//! Queues in the plans of a session.

use std::time::Duration;

use ff_framework::testing::scalar;
use ff_graph::Output;
use ff_tensor::DType;

use super::net::{Net, run_target};
use crate::RunRequest;

fn with_floats<const N: usize>(n: &Net, op: &str, inputs: [Output; N]) -> Output {
    n.with(op, inputs, &[("component_types", [DType::F32].into())])
}

#[test]
fn a_run_fills_its_queues_before_it_waits_on_them() {
    let n = Net::new();
    let [first, second, third] = [(); 3].map(|()| with_floats(&n, "FIFOQueueV2", []));
    let pass = |from, to| n.op("QueueEnqueueV2", [to, n.op("Neg", [with_floats(&n, "QueueDequeueV2", [from])])]);
    let last = with_floats(&n, "QueueDequeueV2", [third]);
    let targets = [pass(second, third), pass(first, second), n.op("QueueEnqueueV2", [first, n.number(3.0)])];
    let (targets, timeout) = (&targets.map(|target| target.node), Some(Duration::from_secs(20)));
    for optimizes in [false, true] {
        let request = RunRequest { feeds: &[], fetches: &[last], targets, timeout };
        assert_eq!(n.session(optimizes).run(&request, vec![]), Ok(vec![scalar(3f32)]));
    }
}

#[test]
fn only_a_dequeue_stops_variables_from_being_constants() {
    let n = Net::new();
    let (variable, handle) = (n.variable("v"), with_floats(&n, "FIFOQueueV2", []));
    let session = n.session(true);
    run_target(&session, n.op("AssignVariableOp", [variable, n.number(2.0)]), &[], vec![]).unwrap();
    let fed = n.fed(n.run_on(&session, &[handle]).unwrap().remove(0));
    let value = n.read(variable);
    assert_eq!(n.plan_on(&session, &[value, n.op("QueueSizeV2", [fed])]), ["QueueSizeV2"]);
    let dequeue = with_floats(&n, "QueueDequeueV2", [fed]);
    let later = n.node("ReadVariableOp", &[variable], &[("dtype", DType::F32.into())], &[dequeue]);
    assert_eq!(n.plan_on(&session, &[later]), ["QueueDequeueV2", "ReadVariableOp"]);
}
