use std::panic::catch_unwind;
use std::sync::Barrier;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use super::ThreadPool;

/// Runs two tasks that end only if they are on different threads.
fn meet(pool: &ThreadPool, then: impl Fn(usize) + Sync) {
    let barrier = Barrier::new(2);
    pool.run(2, |task| {
        barrier.wait();
        then(task);
    });
}

#[test]
fn every_task_runs_once() {
    for threads in [1, 2, 5] {
        let pool = ThreadPool::new(threads);
        for tasks in (0..40).chain([1000]) {
            let counts: Vec<_> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
            pool.run(tasks, |task| _ = counts[task].fetch_add(1, Relaxed));
            assert!(
                counts.iter().all(|count| count.load(Relaxed) == 1),
                "{threads} threads, {tasks} tasks"
            );
        }
    }
}

#[test]
fn one_thread_is_the_caller() {
    let caller = thread::current().id();
    ThreadPool::new(1).run(100, |_| assert_eq!(thread::current().id(), caller));
}

#[test]
fn nested_and_concurrent_jobs_finish() {
    let pool = ThreadPool::new(3);
    let total = AtomicUsize::new(0);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                (0..50)
                    .for_each(|_| pool.run(4, |_| pool.run(5, |_| _ = total.fetch_add(1, Relaxed))))
            });
        }
    });
    assert_eq!(total.into_inner(), 3 * 50 * 4 * 5);
}

#[test]
fn a_workers_panic_reaches_the_caller_and_the_pool_survives() {
    let pool = ThreadPool::new(2);
    let caught = catch_unwind(|| meet(&pool, |task| assert!(task == 0, "from a worker")));
    assert_eq!(caught.unwrap_err().downcast_ref::<&str>(), Some(&"from a worker"));
    meet(&pool, |_| ());
}

#[test]
fn a_parked_worker_wakes() {
    let pool = ThreadPool::new(2);
    let total = AtomicUsize::new(0);
    for _ in 0..2 {
        meet(&pool, |_| _ = total.fetch_add(1, Relaxed));
        thread::sleep(std::time::Duration::from_millis(20));
    }
    assert_eq!(total.into_inner(), 4);
}

#[cfg(unix)]
#[test]
fn a_forked_child_gets_new_workers() {
    let pool = ThreadPool::new(2);
    meet(&pool, |_| ());
    // SAFETY: the child uses only the pool, and leaves without running the parent's destructors.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            meet(&pool, |_| ());
            libc::_exit(0);
        }
        let mut status = -1;
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        assert_eq!(status, 0);
    }
}

#[test]
fn rows_are_whole_and_cover_the_output() {
    let pool = ThreadPool::new(3);
    for (rows, row_len, cost) in
        [(0, 4, 1), (5, 0, 1), (7, 3, 1), (7, 3, usize::MAX), (1000, 5, 1000)]
    {
        let mut out = vec![usize::MAX; rows * row_len];
        pool.for_rows(&mut out, row_len, cost, |first, rows| {
            rows.chunks_exact_mut(row_len).zip(first..).for_each(|(row, index)| row.fill(index));
        });
        assert!(
            out.iter().enumerate().all(|(i, row)| *row == i / row_len),
            "{rows} rows of {row_len}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_pinned_first_caller_does_not_pin_the_workers() {
    let all = super::Affinity::of_this_thread().unwrap();
    let pool = ThreadPool::new(2).on_these_cpus();
    let both_started = std::sync::Barrier::new(2);
    let first_job = || {
        all.only_first_cpu().apply_to_this_thread();
        let caller = std::thread::current().id();
        pool.run(2, |_| {
            both_started.wait();
            assert!(
                std::thread::current().id() == caller
                    || super::Affinity::of_this_thread() == Some(all)
            );
        });
    };
    std::thread::scope(|scope| scope.spawn(first_job).join().unwrap());
}

#[test]
fn a_failing_task_gives_its_error_and_the_others_still_run() {
    let pool = ThreadPool::new(2);
    for bad_row in [None, Some(0), Some(63)] {
        let mut out = [0; 128];
        let outcome = pool.try_for_rows(&mut out, 2, 1 << 20, |first, rows| {
            rows.fill(1);
            bad_row.filter(|row| (first..first + rows.len() / 2).contains(row)).map_or(Ok(()), Err)
        });
        assert_eq!((outcome.err(), out), (bad_row, [1; 128]));
    }
}
