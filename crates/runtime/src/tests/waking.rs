//! Kernels that sleep for another op or a peer say so first, and wake as soon as they must stop.

use std::thread;

use ff_framework::testing::{OpTester, scalar, vector};
use ff_framework::{AttrValue, Attrs, Cancellation, RunEnv, Signal, Transfer};
use ff_graph::FunctionLibrary;
use ff_kernels_common::Compose;
use ff_tensor::DType::{self, F32, I32};
use ff_tensor::{Code, Tensor, status};

use crate::{Compiler, Exchange, registry};

#[derive(Clone)]
struct Call(&'static str, Attrs, Vec<Tensor>);

impl Call {
    /// Does `meanwhile` on another thread whenever the kernel is about to sleep.
    fn run(
        mut self,
        tester: &OpTester,
        signal: &Signal,
        meanwhile: &(dyn Fn() + Sync),
    ) -> Result<Tensor, Code> {
        let functions = Compiler::new(FunctionLibrary::default());
        thread::scope(|scope| {
            let on_block = || drop(scope.spawn(meanwhile));
            let cancellation =
                Cancellation { on_block: Some(&on_block), ..Cancellation::on(signal) };
            let env = RunEnv::new(tester.device(), &functions, &cancellation);
            env.call(self.0, self.1, &mut self.2).map_err(|error| error.code())
        })
    }

    fn cancel_when_asleep(self, tester: &OpTester) -> Result<Tensor, Code> {
        let signal = Signal::default();
        self.run(tester, &signal, &|| signal.raise())
    }
}

fn summing() -> Attrs {
    Attrs::new().with("T", F32).with("merge_op", "Add").with("final_op", "Id")
}

fn reduction_of(group_size: i32, attrs: Attrs) -> Call {
    let inputs = vec![scalar(1f32), scalar(group_size), scalar(1), scalar(1)];
    Call("CollectiveReduceV2", attrs, inputs)
}

fn reduction() -> Call {
    reduction_of(2, summing())
}

#[test]
fn cancelling_the_run_wakes_its_kernel() {
    let device = || "/device:CPU:0".into();
    let transfer = Transfer {
        send_device: device(),
        incarnation: 1,
        recv_device: device(),
        name: "a".into(),
        frame: (0, 0),
    };
    let batching = Attrs::new()
        .with("num_batch_threads", 1)
        .with("max_batch_size", 2)
        .with("grad_timeout_micros", 0);
    let index = || Tensor::from_slice(&[1, 3], &[1i64, 0, 1]).unwrap();
    let typed = || Attrs::new().with("T", I32);
    let calls = [
        Call("_Recv", transfer.to_attrs().with("tensor_type", F32), vec![]),
        reduction(),
        Call(
            "Batch",
            batching.with("batch_timeout_micros", i64::MAX).with("T", [I32]),
            vec![vector([1])],
        ),
        Call(
            "Unbatch",
            typed().with("timeout_micros", i64::MAX),
            vec![vector([1]), index(), scalar(2i64)],
        ),
        Call("UnbatchGrad", typed(), vec![vector([1]), index(), vector([1]), scalar(2i64)]),
    ];
    for call in calls {
        let op = call.0;
        assert_eq!(
            call.cancel_when_asleep(&OpTester::with_registry(registry())),
            Err(Code::Cancelled),
            "{op}"
        );
    }
}

#[test]
fn a_collective_goes_on_after_a_member_gives_up_and_not_after_an_abortion() {
    let tester = &OpTester::with_registry(registry());
    let never = &Signal::default();
    assert_eq!(reduction().cancel_when_asleep(tester), Err(Code::Cancelled));
    let join = || assert_eq!(reduction().run(tester, never, &|| ()), Ok(scalar(2f32)));
    assert_eq!(reduction().run(tester, never, &join), Ok(scalar(2f32)));

    let exchange = Exchange::of(tester.device().shared_resources()).unwrap();
    let abort = || exchange.abort_collectives(status!(Unavailable, "a peer is down"));
    assert_eq!(reduction().run(tester, never, &abort), Err(Code::Unavailable));
}

#[test]
fn nobody_waits_for_a_member_that_has_timed_out_or_cannot_be_cancelled() {
    let never = &Signal::default();
    let tester = &OpTester::with_registry(registry());
    let hasty = reduction_of(2, summing().with("timeout_seconds", 0.01f32));
    assert_eq!(hasty.run(tester, never, &|| ()), Err(Code::DeadlineExceeded));
    assert_eq!(reduction().run(tester, never, &|| ()), Err(Code::DeadlineExceeded));

    let tester = &OpTester::with_registry(registry());
    let keys = summing().with("group_size", 2).with("group_key", 1).with("instance_key", 1);
    let attrs = keys.with("subdiv_offsets", AttrValue::List(vec![]));
    let first_version = Call("CollectiveReduce", attrs, vec![scalar(1f32)]);
    assert_eq!(first_version.cancel_when_asleep(tester), Err(Code::Cancelled));
    assert_eq!(reduction().run(tester, never, &|| ()), Err(Code::Cancelled));
}

#[test]
fn members_must_agree_on_the_size_of_their_group() {
    let never = &Signal::default();
    let tester = &OpTester::with_registry(registry());
    let join =
        || assert_eq!(reduction_of(3, summing()).run(tester, never, &|| ()), Err(Code::Internal));
    assert_eq!(reduction().run(tester, never, &join), Err(Code::Internal));
}

#[test]
fn a_reader_that_waits_for_a_name_holds_up_only_other_reads() {
    let tester = &OpTester::with_registry(registry());
    let reader = tester.op("IdentityReaderV2").run([]).unwrap();
    let queue = tester.op("FIFOQueueV2").attr("component_types", [DType::String]).run([]).unwrap();
    let read = Call("ReaderReadV2", Attrs::new(), vec![reader.clone(), queue]);
    let signal = Signal::default();
    let meanwhile = || {
        let second = read.clone().cancel_when_asleep(tester);
        let count = tester.op("ReaderNumRecordsProducedV2").run([reader.clone()]);
        signal.raise();
        assert_eq!(second, Err(Code::Cancelled));
        assert_eq!(count, Ok(scalar(0i64)));
    };
    assert_eq!(read.clone().run(tester, &signal, &meanwhile), Err(Code::Cancelled));
}
