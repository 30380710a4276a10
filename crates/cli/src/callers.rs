//! Calls a model from several threads at once.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Builder, ScopedJoinHandle};
use std::time::{Duration, Instant};

use ferroflow::Result;

use crate::error::error;
use crate::timing::{Latencies, repeat};

/// The latencies of all the callers, and their runs a second. This thread is one of them. A run
/// counts if it ends while this one is timing, which begins once each has had its first result.
pub fn serve(
    callers: usize,
    budget: Duration,
    run: &(dyn Fn() -> Result<()> + Sync),
) -> Result<(Latencies, f64)> {
    let (warm, start, is_over) = (AtomicUsize::new(1), OnceLock::new(), AtomicBool::new(false));
    let other = || -> Result<Latencies> {
        let mut latencies = Latencies::default();
        run()?;
        warm.fetch_add(1, Relaxed);
        loop {
            let began = Instant::now();
            run()?;
            if is_over.load(Relaxed) {
                return Ok(latencies);
            }
            start.get().inspect(|_| latencies.add(began.elapsed()));
        }
    };
    thread::scope(|scope| {
        let mut others = Vec::new();
        let mut all = Latencies::default();
        let mut lead = || {
            for _ in 1..callers {
                let spawned = Builder::new().spawn_scoped(scope, other);
                others.push(spawned.map_err(|e| error!(ResourceExhausted, "--callers: {e}"))?);
            }
            while warm.load(Relaxed) < callers && !others.iter().any(ScopedJoinHandle::is_finished)
            {
                run()?;
            }
            repeat(budget, run, || {
                start.get_or_init(Instant::now);
                all.time(run)
            })
        };
        let outcome = lead();
        is_over.store(true, Relaxed);
        let seconds = start.get().map_or(f64::INFINITY, |start| start.elapsed().as_secs_f64());
        for thread in others {
            all.merge(thread.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload))?);
        }
        let rate = all.runs() as f64 / seconds;
        outcome.map(|()| (all, rate))
    })
}
