//! The settings of a session or context that have an effect.

use std::num::NonZero;
use std::sync::{Arc, Weak};
use std::time::Duration;

use ff_proto::ConfigProto;
use ff_simd::ThreadPool;
use parking_lot::Mutex;

const MAX_THREADS: usize = 1024;

#[derive(Clone, Debug)]
pub struct SessionConfig {
    /// How many threads may work on one op, counting the caller's. By default, `TF_NUM_INTRAOP_THREADS` or one per CPU.
    pub threads: Option<NonZero<usize>>,
    /// For each run that sets none of its own.
    pub timeout: Option<Duration>,
    /// On unless `FERROFLOW_OPTIMIZE` is 0.
    pub optimizes: bool,
}

impl Default for SessionConfig {
    fn default() -> SessionConfig {
        let optimizes = std::env::var_os("FERROFLOW_OPTIMIZE").is_none_or(|value| value != "0");
        SessionConfig { threads: None, timeout: None, optimizes }
    }
}

impl SessionConfig {
    /// Ops run one after another on the caller's thread, which is within any inter-op limit.
    pub fn from_proto(config: &ConfigProto) -> SessionConfig {
        SessionConfig {
            threads: usize::try_from(config.intra_op_parallelism_threads).ok().and_then(NonZero::new),
            timeout: timeout_from_millis(config.operation_timeout_in_ms),
            ..SessionConfig::default()
        }
    }

    /// Sessions and contexts that want as many threads share them, so that loading more models adds none.
    pub fn thread_pool(&self) -> Arc<ThreadPool> {
        static POOLS: Mutex<Vec<Weak<ThreadPool>>> = Mutex::new(Vec::new());
        let from_environment = || std::env::var("TF_NUM_INTRAOP_THREADS").ok()?.parse().ok();
        let threads = self.threads.or_else(from_environment).or_else(|| std::thread::available_parallelism().ok());
        let threads = threads.map_or(1, NonZero::get).min(MAX_THREADS);
        let mut pools = POOLS.lock();
        pools.retain(|pool| pool.strong_count() > 0);
        let shared = pools.iter().filter_map(Weak::upgrade).find(|pool| pool.threads() == threads);
        shared.unwrap_or_else(|| {
            let pool = Arc::new(ThreadPool::new(threads));
            pools.push(Arc::downgrade(&pool));
            pool
        })
    }
}

/// In TensorFlow's options, zero or less means no limit.
pub fn timeout_from_millis(millis: i64) -> Option<Duration> {
    (millis > 0).then(|| Duration::from_millis(millis.unsigned_abs()))
}
