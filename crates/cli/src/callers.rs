//! Calls a model from several threads at once.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Builder};
use std::time::{Duration, Instant};

use ferroflow::Result;

use crate::error::error;
use crate::timing::{Latencies, repeat};

/// The latencies of all the callers, and their runs a second. This thread is one of them.
pub fn serve(
    callers: usize,
    budget: Duration,
    run: &(dyn Fn() -> Result<()> + Sync),
) -> Result<(Latencies, f64)> {
    let is_over = AtomicBool::new(false);
    let other = || {
        let mut latencies = Latencies::default();
        while !is_over.load(Relaxed) {
            latencies.time(run)?;
        }
        Ok(latencies)
    };
    thread::scope(|scope| {
        let mut others = Vec::new();
        let mut all = Latencies::default();
        let mut start = None;
        let outcome = repeat(budget, run, || {
            start.get_or_insert_with(Instant::now);
            // The others begin when this one has warmed up.
            while others.len() + 1 < callers {
                let spawned = Builder::new().spawn_scoped(scope, other);
                others.push(spawned.map_err(|e| error!(ResourceExhausted, "--callers: {e}"))?);
            }
            all.time(run)
        });
        is_over.store(true, Relaxed);
        for thread in others {
            let joined: Result<_> =
                thread.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload));
            all.merge(joined?);
        }
        outcome?;
        let seconds = start.map_or(f64::INFINITY, |start| start.elapsed().as_secs_f64());
        let rate = all.runs() as f64 / seconds;
        Ok((all, rate))
    })
}
