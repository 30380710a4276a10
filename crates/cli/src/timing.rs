//! Repeating a call for a while, and showing times.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ferroflow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use crate::call::Call;
use crate::text::{Dims, dtype_name};

/// A plan settles how to run its branches in its first few runs.
const WARM_UP_RUNS: usize = 10;
const MIN_RUNS: usize = 3;
const MAX_RUNS: usize = 1_000_000;

/// Warms up, and then calls `run` until `budget` is spent. A terminal is shown a progress bar
/// meanwhile.
pub fn repeat(
    budget: Duration,
    warm_up: impl Fn() -> Result<()>,
    mut run: impl FnMut() -> Result<()>,
) -> Result<()> {
    let start = Instant::now();
    (0..WARM_UP_RUNS).take_while(|_| start.elapsed() < budget).try_for_each(|_| warm_up())?;
    let style = ProgressStyle::with_template("Timing {wide_bar} {percent}%")
        .unwrap_or(ProgressStyle::default_bar());
    let bar = ProgressBar::new(budget.as_millis() as u64).with_style(style);
    let start = Instant::now();
    let outcome = (0..MAX_RUNS)
        .take_while(|&runs| runs < MIN_RUNS || start.elapsed() < budget)
        .try_for_each(|_| {
            bar.set_position(start.elapsed().as_millis() as u64);
            run()
        });
    bar.finish_and_clear();
    outcome
}

/// How often a run took each time, to one part in a thousand. A list of a quick model's times would
/// outweigh it in the peak memory.
#[derive(Default)]
pub struct Latencies(BTreeMap<Duration, usize>);

impl Latencies {
    pub fn of(budget: Duration, run: impl Fn() -> Result<()>) -> Result<Latencies> {
        let mut latencies = Latencies::default();
        repeat(budget, &run, || latencies.time(&run))?;
        Ok(latencies)
    }

    pub fn time(&mut self, run: impl Fn() -> Result<()>) -> Result<()> {
        let start = Instant::now();
        run().map(|()| self.add(start.elapsed()))
    }

    pub fn merge(&mut self, other: Latencies) {
        other.0.into_iter().for_each(|(time, count)| *self.0.entry(time).or_default() += count);
    }

    pub fn add(&mut self, time: Duration) {
        const KEPT_BITS: u32 = 10;
        let nanos = time.as_nanos() as u64;
        let dropped = nanos.max(1).ilog2().saturating_sub(KEPT_BITS);
        *self.0.entry(Duration::from_nanos(nanos >> dropped << dropped)).or_default() += 1;
    }

    pub fn runs(&self) -> usize {
        self.0.values().sum()
    }

    /// The time that `percent` of the runs do not exceed.
    pub fn percentile(&self, percent: usize) -> Duration {
        let wanted = rank(self.runs(), percent);
        let mut seen = 0;
        let reaches = |&(_, count): &(_, &usize)| {
            seen += count;
            seen >= wanted
        };
        self.0.iter().find(reaches).map_or(Duration::ZERO, |(&time, _)| time)
    }
}

/// Counting from 1.
fn rank(count: usize, percent: usize) -> usize {
    (count * percent).div_ceil(100).max(1)
}

/// The time that `percent` of the sorted `times` do not exceed. There is at least one.
pub fn percentile(times: &[Duration], percent: usize) -> Duration {
    times[rank(times.len(), percent) - 1]
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

pub fn shown(time: Duration) -> String {
    format!("{time:.1?}")
}

pub fn input_lines(call: &Call) -> impl Iterator<Item = String> {
    call.feeds.iter().map(|feed| {
        let note = feed.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
        format!(
            "Input {}: {} {}{note}",
            feed.port.name,
            dtype_name(feed.value.dtype()),
            Dims(feed.value.shape())
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_of_many_runs_take_little_memory() {
        let mut latencies = Latencies::default();
        (1..=100_000).for_each(|nanos| latencies.add(Duration::from_nanos(nanos)));
        let nanos = [0, 1, 50, 100].map(|percent| latencies.percentile(percent).as_nanos());
        assert_eq!((latencies.runs(), nanos), (100_000, [1, 1000, 49_984, 99_968]));
        assert!(latencies.0.len() < 8000);
    }
}
