use super::functions::Meeting;
use super::*;

fn parallel_map(input: &Tensor, function: &str) -> Call {
    on(input)
        .function("f", function)
        .int("num_parallel_calls", 3)
        .attr("preserve_cardinality", true)
}

#[test]
fn a_parallel_map_works_on_two_elements_at_once() {
    // A pool of its own, since one that is busy runs a job on its caller.
    let tester = OpTester::new(crate::KERNELS);
    let env = RunEnv { device: tester.device(), ..env() };
    let met = parallel_map(&range(0, 5), "meet")
        .with("other_arguments", Meeting::tensor())
        .make("ParallelMapDatasetV2");
    assert_eq!(
        show_result(on(&batches(&met, 9)).run_in(&env, "DatasetToSingleElement")),
        "[0,1,2,3,4]"
    );
}

#[test]
fn a_prefetch_works_while_a_reduction_does() {
    let meeting = Meeting::tensor();
    let signalling =
        on(&range(0, 5)).function("f", "signal_at_1").with("other_arguments", meeting.clone());
    let ahead = on(&signalling.make("MapDataset")).int("buffer_size", 1).make("PrefetchDataset");
    let reduce = on(&ahead)
        .function("f", "wait_at_0")
        .int("initial_state", 0)
        .with("other_arguments", meeting);
    assert_eq!(reduce.shown("ReduceDataset"), "4");
}

#[test]
fn a_prefetch_works_between_the_requests_to_an_iterator() {
    let meeting = Meeting::tensor();
    let signalling =
        on(&range(0, 5)).function("f", "signal_at_1").with("other_arguments", meeting.clone());
    let iterator = iterating(&prefetched(&signalling.make("MapDataset"), 1));
    assert_eq!(iterator.shown("IteratorGetNext"), "0");
    Meeting::of(&meeting).wait();
    assert_eq!([(); 2].map(|()| iterator.shown("IteratorGetNext")), ["1", "2"]);
}

#[test]
fn a_prefetch_takes_no_more_than_its_buffer_holds() {
    let counter = iterating(&range(0, 99));
    let counting =
        on(&range(0, 99)).with("other_arguments", counter.inputs.last().unwrap().1.clone());
    let iterator = iterating(&prefetched(&counting.function("f", "count").make("MapDataset"), 3));
    iterator.make("IteratorGetNext");
    std::thread::sleep(std::time::Duration::from_millis(20));
    drop(iterator);
    assert!(counter.make("IteratorGetNext").to_index().unwrap() <= 4);
}

#[test]
fn a_parallel_interleave_reads_two_datasets_at_once() {
    let sizes = on(&range(0, 4)).int("cycle_length", 2).int("block_length", 1);
    let met = sizes.function("f", "meeting_range").with("other_arguments", Meeting::tensor());
    assert_eq!(
        elements(&met.int("num_parallel_calls", 2).make("ParallelInterleaveDatasetV3")),
        "0 1 2 3"
    );
}

#[test]
fn a_worker_that_asks_its_own_iterator_is_refused() {
    let handle = call().make("AnonymousIterator");
    let asking = on(&range(0, 9)).function("f", "count").with("other_arguments", handle.clone());
    let iterator = on(&prefetched(&asking.make("MapDataset"), 2)).with("iterator", handle);
    iterator.run("MakeIterator").unwrap();
    assert_eq!([(); 4].map(|()| iterator.shown("IteratorGetNext")), ["FailedPrecondition"; 4]);
}

#[test]
fn a_prefetch_ends_with_its_consumer() {
    let endless = on(&repeated(&flawed(), -1)).int("buffer_size", -1).make("PrefetchDataset");
    for (count, want) in [(2, "1"), (9, "InvalidArgument")] {
        assert_eq!(
            on(&taken(&endless, count))
                .function("f", "add")
                .int("initial_state", 0)
                .shown("ReduceDataset"),
            want
        );
    }
}

#[test]
fn a_prefetch_that_finds_nothing_more_is_stopped() {
    let few = on(&range(0, i64::MAX)).function("predicate", "is_small").make("FilterDataset");
    let ahead = on(&few).int("buffer_size", 2).make("PrefetchDataset");
    assert_eq!(
        on(&taken(&ahead, 3)).function("f", "add").int("initial_state", 0).shown("ReduceDataset"),
        "3"
    );
}

#[test]
fn a_cancelled_request_leaves_the_iterator_usable() {
    let squares = parallel_map(&range(0, 9), "square").make("ParallelMapDatasetV2");
    let iterator = on(&squares).with("iterator", call().make("AnonymousIterator"));
    iterator.run("MakeIterator").unwrap();
    let signal = ff_framework::Signal::default();
    signal.raise();
    let cancellation = Cancellation::on(&signal);
    assert_eq!(
        show_result(iterator.run_in(&env_with(&cancellation), "IteratorGetNext")),
        "Cancelled"
    );
    assert_eq!([(); 2].map(|()| iterator.shown("IteratorGetNext")), ["0", "1"]);
}

#[test]
fn an_endless_search_meets_its_deadline() {
    let failing = mapped(&repeated(&range(2, 3), -1), "refuse_2");
    let deadline = Some(std::time::Instant::now() + std::time::Duration::from_millis(5));
    let search = on(&on(&failing).make("IgnoreErrorsDataset"));
    let found = search.run_in(
        &env_with(&Cancellation { deadline, ..Cancellation::default() }),
        "DatasetToSingleElement",
    );
    assert_eq!(show_result(found), "DeadlineExceeded");
}

/// Runs `op`, and cancels it from another thread once it is about to sleep and `meanwhile` is over.
fn cancelled_in_its_sleep(call: &Call, op: &str, meanwhile: &(dyn Fn() + Sync)) -> String {
    let signal = ff_framework::Signal::default();
    std::thread::scope(|scope| {
        let on_block = || {
            scope.spawn(|| {
                meanwhile();
                signal.raise();
            });
        };
        show_result(call.run_in(
            &env_with(&Cancellation { on_block: Some(&on_block), ..Cancellation::on(&signal) }),
            op,
        ))
    })
}

fn sleeping() -> Tensor {
    on(&range(0, 1)).int("sleep_microseconds", i64::MAX).make("SleepDataset")
}

#[test]
fn cancelling_wakes_a_prefetch_and_its_consumer() {
    let ahead = on(&sleeping()).int("buffer_size", 1).make("PrefetchDataset");
    let reduce = on(&ahead).function("f", "add").int("initial_state", 0);
    assert_eq!(cancelled_in_its_sleep(&reduce, "ReduceDataset", &|| ()), "Cancelled");
}

#[test]
fn cancelling_wakes_a_request_that_is_behind_another() {
    let iterator = on(&sleeping()).with("iterator", call().make("AnonymousIterator"));
    iterator.run("MakeIterator").unwrap();
    let second = std::sync::OnceLock::new();
    let ask_again = || _ = second.set(cancelled_in_its_sleep(&iterator, "IteratorGetNext", &|| ()));
    assert_eq!(cancelled_in_its_sleep(&iterator, "IteratorGetNext", &ask_again), "Cancelled");
    assert_eq!(second.get().unwrap(), "Cancelled");
}
