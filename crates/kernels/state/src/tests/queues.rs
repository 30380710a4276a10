use ff_framework::AttrValue;
use ff_tensor::DType;

use super::*;

struct Queue {
    tester: OpTester,
    handle: Tensor,
    dtypes: Vec<DType>,
}

impl Queue {
    /// A queue with one int32 component, besides any priority.
    fn new(op: &str, shapes: &[&[i64]], attrs: &[(&'static str, i64)]) -> Result<Queue, Code> {
        let tester = tester();
        let shapes = shapes.iter().map(|shape| partial(shape)).collect::<AttrValue>();
        let create = tester.op(op).attr("component_types", [DType::I32]).attr("shapes", shapes);
        let handle =
            code(attrs.iter().fold(create, |op, &(name, value)| op.attr(name, value)).run([]))?;
        let dtypes = if op.starts_with("Priority") {
            vec![DType::I64, DType::I32]
        } else {
            vec![DType::I32]
        };
        Ok(Queue { tester, handle, dtypes })
    }

    fn put(&self, op: &str, inputs: &[Tensor]) -> Result<(), Code> {
        code(
            self.tester
                .op(op)
                .run_all([std::slice::from_ref(&self.handle), inputs].concat())
                .map(drop),
        )
    }

    /// The last component.
    fn take(&self, op: &str, count: Option<i32>) -> Result<Tensor, Code> {
        let op = self
            .tester
            .op(op)
            .attr("component_types", self.dtypes.iter().copied().collect::<AttrValue>());
        let inputs: Vec<_> =
            std::iter::once(self.handle.clone()).chain(count.map(scalar)).collect();
        code(op.run_all(inputs)).map(|mut components| components.pop().unwrap())
    }
}

#[test]
fn each_kind_has_its_order() {
    let cases = [
        ("FIFOQueueV2", vec![], [1, 2, 3, 4]),
        ("PaddingFIFOQueueV2", vec![], [1, 2, 3, 4]),
        ("PriorityQueueV2", vec![vector([7i64, -1, 7, 0])], [2, 4, 1, 3]),
    ];
    for (op, priorities, want) in cases {
        let queue = Queue::new(op, &[&[]], &[]).unwrap();
        queue
            .put("QueueEnqueueManyV2", &[priorities, vec![vector([1, 2, 3, 4])]].concat())
            .unwrap();
        assert_eq!(queue.take("QueueDequeueV2", None), Ok(scalar(want[0])), "{op}");
        assert_eq!(queue.take("QueueDequeueManyV2", Some(3)), Ok(vector(&want[1..])), "{op}");
    }
}

#[test]
fn both_versions_fill_close_and_drain() {
    for version in ["", "V2"] {
        for kind in ["FIFOQueue", "PaddingFIFOQueue", "PriorityQueue", "RandomShuffleQueue"] {
            let named = |op: &str| format!("{op}{version}");
            let queue = Queue::new(&named(kind), &[&[]], &[]).unwrap();
            let ask = |op| queue.tester.op(&named(op)).run([queue.handle.clone()]).unwrap();
            let state = || [ask("QueueSize"), ask("QueueIsClosed")];
            let columns = [vector([0i64; 4]), vector([7; 4])];
            queue.put(&named("QueueEnqueueMany"), &columns[2 - queue.dtypes.len()..]).unwrap();
            assert_eq!(state(), [scalar(4), bools([], [false])], "{kind}{version}");
            queue.put(&named("QueueClose"), &[]).unwrap();
            let taken = [
                ("QueueDequeue", None),
                ("QueueDequeueMany", Some(2)),
                ("QueueDequeueUpTo", Some(5)),
            ];
            let want = [scalar(7), vector([7, 7]), vector([7])];
            assert_eq!(
                taken.map(|(op, count)| queue.take(&named(op), count)),
                want.map(Ok),
                "{kind}{version}"
            );
            assert_eq!(state(), [scalar(0), bools([], [true])], "{kind}{version}");
        }
    }
}

#[test]
fn a_shuffle_follows_its_seeds_and_keeps_every_element() {
    let sorted: Vec<i32> = (0..20).collect();
    let shuffled = |seed| {
        let queue =
            Queue::new("RandomShuffleQueueV2", &[&[]], &[("seed", seed), ("min_after_dequeue", 5)])
                .unwrap();
        queue.put("QueueEnqueueManyV2", &[vector(&sorted)]).unwrap();
        queue.put("QueueCloseV2", &[]).unwrap();
        queue.take("QueueDequeueManyV2", Some(20)).unwrap().data::<i32>().unwrap().to_vec()
    };
    let mut got = shuffled(1);
    assert!(got == shuffled(1) && got != shuffled(2) && shuffled(0) != shuffled(0));
    got.sort_unstable();
    assert_eq!(got, sorted);
}

#[test]
fn padding_fills_every_axis_with_zeros() {
    let queue = Queue::new("PaddingFIFOQueueV2", &[&[-1, -1]], &[]).unwrap();
    for element in [tensor([2, 1], [1, 2]), tensor([1, 2], [3, 4]), tensor([1, 0], [0; 0])] {
        queue.put("QueueEnqueueV2", &[element]).unwrap();
    }
    assert_eq!(queue.take("QueueDequeueManyV2", Some(0)), Ok(tensor([0, 0, 0], [0; 0])));
    assert_eq!(
        queue.take("QueueDequeueManyV2", Some(3)),
        Ok(tensor([3, 2, 2], [1, 0, 2, 0, 3, 4, 0, 0, 0, 0, 0, 0]))
    );
}

#[test]
fn a_batch_may_be_larger_than_the_queue() {
    let queue = Queue::new("FIFOQueueV2", &[&[]], &[("capacity", 2)]).unwrap();
    let values = [1, 2, 3, 4, 5, 6, 7];
    std::thread::scope(|scope| {
        scope.spawn(|| queue.put("QueueEnqueueManyV2", &[vector(values)]).unwrap());
        assert_eq!(queue.take("QueueDequeueManyV2", Some(5)), Ok(vector(&values[..5])));
    });
    assert_eq!(queue.take("QueueDequeueManyV2", Some(2)), Ok(vector(&values[5..])));
}

#[test]
fn bad_attributes_are_refused() {
    let cases = [
        ("too many shapes", Queue::new("FIFOQueueV2", &[&[], &[]], &[])),
        ("unknown size", Queue::new("FIFOQueueV2", &[&[-1]], &[])),
        ("nothing to pad to", Queue::new("PaddingFIFOQueueV2", &[], &[])),
        ("negative reserve", Queue::new("RandomShuffleQueueV2", &[], &[("min_after_dequeue", -1)])),
        (
            "all in reserve",
            Queue::new("RandomShuffleQueueV2", &[], &[("min_after_dequeue", 2), ("capacity", 2)]),
        ),
    ];
    for (name, queue) in cases {
        assert_eq!(queue.err(), Some(Code::InvalidArgument), "{name}");
    }
}

#[test]
fn bad_elements_are_refused() {
    let queue = Queue::new("PriorityQueueV2", &[], &[]).unwrap();
    let cases = [
        ("no priority", queue.put("QueueEnqueueV2", &[scalar(1)])),
        ("two priorities", queue.put("QueueEnqueueV2", &[vector([1i64, 2]), scalar(1)])),
        ("no rows", queue.put("QueueEnqueueManyV2", &[scalar(1i64), scalar(1)])),
        ("uneven rows", queue.put("QueueEnqueueManyV2", &[vector([1i64, 2]), vector([1])])),
        ("a batch without shapes", queue.take("QueueDequeueManyV2", Some(1)).map(drop)),
        ("a negative count", queue.take("QueueDequeueUpToV2", Some(-1)).map(drop)),
    ];
    for (name, result) in cases {
        assert_eq!(result, Err(Code::InvalidArgument), "{name}");
    }
    assert_eq!(queue.tester.op("QueueSizeV2").run([queue.handle.clone()]), Ok(scalar(0)));
}

#[test]
fn a_node_without_seeds_shares_a_seeded_queue() {
    let tester = tester();
    let open = |seed: i64| {
        let op = tester.op("RandomShuffleQueueV2").attr("component_types", [DType::I32]);
        code(op.attr("shared_name", "q").attr("seed", seed).run([]))
    };
    let first = open(5);
    assert_eq!(open(0), first);
    assert_eq!(open(6), Err(Code::InvalidArgument));
}
