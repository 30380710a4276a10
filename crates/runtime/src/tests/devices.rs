//! Sessions with several CPU devices.

use ff_framework::ResourceHandle;
use ff_framework::testing::{scalar, strings, vector};
use ff_graph::{NodeSpec, Output};
use ff_proto::ConfigProto;
use ff_tensor::DType::F32;
use ff_tensor::PartialShape;

use super::net::{Net, numbers, run_target};
use crate::{Session, SessionConfig};

fn session(n: &Net, cpus: i32, optimizes: bool) -> Session {
    let config =
        ConfigProto { device_count: [("CPU".into(), cpus)].into(), ..ConfigProto::default() };
    Session::new(
        n.graph.clone(),
        &SessionConfig { optimizes, ..SessionConfig::from_proto(&config) },
    )
}

fn variable_on(n: &Net, device: &str) -> Output {
    let mut graph = n.graph.write();
    let spec = NodeSpec::new("VarHandleOp", format!("v{}", graph.nodes().len())).device(device);
    let spec =
        spec.attr("dtype", F32).attr("shape", PartialShape::scalar()).attr("shared_name", "v");
    Output::new(graph.add_node(spec).unwrap(), 0)
}

#[test]
fn each_device_has_its_own_variables() {
    for (cpus, optimizes, want) in
        [(2, true, [1.0, 2.0]), (2, false, [1.0, 2.0]), (1, true, [2.0, 2.0])]
    {
        let n = Net::new();
        let session = session(&n, cpus, optimizes);
        let variables = ["", "/cpu:1"].map(|device| variable_on(&n, device));
        for (variable, value) in variables.into_iter().zip([1.0, 2.0]) {
            run_target(
                &session,
                n.op("AssignVariableOp", [variable, n.number(value)]),
                &[],
                vec![],
            )
            .unwrap();
        }
        assert_eq!(numbers(&session, &variables.map(|variable| n.read(variable))), want);
        let handle = n.run_on(&session, &variables[1..]).unwrap().remove(0);
        let last = session.devices().unwrap()[cpus as usize - 1].name().to_owned();
        assert_eq!(*ResourceHandle::of(&handle).unwrap().device, last);
    }
}

#[test]
fn a_remote_call_reaches_another_device_of_the_session() {
    let n = Net::new();
    let double = n.function("double", &[F32], |n, args| vec![n.op("AddV2", [args[0], args[0]])]);
    let target = n.constant(strings([], ["/job:localhost/replica:0/task:0/device:CPU:1"]));
    let result =
        [n.with("RemoteCall", [target, n.number(4.0)], &[("f", double), ("Tout", [F32].into())])];
    assert_eq!(n.run_on(&session(&n, 2, true), &result), Ok(vec![scalar(8f32)]));
    assert!(
        n.run_on(&session(&n, 1, true), &result).unwrap_err().message().contains("unknown device")
    );
}

#[test]
fn a_group_is_in_the_order_of_the_devices_that_its_nodes_ask_for() {
    let n = Net::new();
    let gather = |id: i32| {
        let value = n.ints(&[id]);
        let spec = NodeSpec::new("CollectiveGather", format!("gather{id}")).input(value);
        let spec = spec.attr("group_size", 3).attr("group_key", 1).attr("instance_key", 1);
        let spec = spec.attr("shape", PartialShape::UNKNOWN).device(format!("/cpu:{id}"));
        Output::new(n.graph.write().add_node(spec).unwrap(), 0)
    };
    let gathered = n.run_on(&session(&n, 1, true), &[10, 0, 2].map(gather)).unwrap();
    assert_eq!(gathered, vec![vector([0, 2, 10]); 3]);
}
