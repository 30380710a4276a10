//! The settings of models, sessions and contexts.

use std::time::Duration;

use ff_framework::wire;
use ff_proto::ConfigProto;
use ff_runtime::SessionConfig;

use crate::Result;
use crate::guard::guard;

/// How a model's `float32` products are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// In the model's own types.
    Full,
    /// In the fastest arithmetic that the CPU has, which keeps about three digits of each layer's
    /// output.
    Fast,
}

/// How to load and run. The `FERROFLOW_*` environment variables apply too, as they do to the C
/// library.
///
/// ```
/// use std::time::Duration;
/// use ferroflow::{Model, Options};
///
/// let options = Options::new().threads(1).timeout(Duration::from_secs(60)).tags(["serve"]);
/// let model = Model::load_with("testdata/linear", &options)?;
/// assert_eq!(model.session().threads(), 1);
/// # Ok::<(), ferroflow::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    threads: usize,
    timeout: Option<Duration>,
    precision: Option<Precision>,
    pub(crate) tags: Option<Vec<String>>,
}

impl Options {
    /// The defaults.
    pub fn new() -> Options {
        Options::default()
    }

    /// The threads that compute, counting the caller's. The default, 0, is `TF_NUM_INTRAOP_THREADS`
    /// or one for each CPU.
    pub fn threads(self, threads: usize) -> Options {
        Options { threads, ..self }
    }

    /// Ends each run of a session that takes longer with `DeadlineExceeded`. It is rounded up to a
    /// millisecond.
    pub fn timeout(self, timeout: Duration) -> Options {
        Options { timeout: Some(timeout), ..self }
    }

    /// For models and sessions. The default is `FERROFLOW_PRECISION`, or else [`Precision::Full`].
    pub fn precision(self, precision: Precision) -> Options {
        Options { precision: Some(precision), ..self }
    }

    /// Chooses the graph of a SavedModel that has exactly these tags. The default is `serve`, or
    /// else the only graph.
    pub fn tags(self, tags: impl IntoIterator<Item: Into<String>>) -> Options {
        Options { tags: Some(tags.into_iter().map(Into::into).collect()), ..self }
    }

    /// The threads and the timeout as a serialised `ConfigProto`, which sets up TensorFlow alike.
    pub fn to_config_proto(&self) -> Result<Vec<u8>> {
        guard(|| wire::encode(&self.config_proto(), "ConfigProto"))
    }

    pub(crate) fn config_proto(&self) -> ConfigProto {
        let threads = self.threads.try_into().unwrap_or(i32::MAX);
        // In the message, 0 means no limit.
        let millis =
            self.timeout.map_or(0, |timeout| timeout.as_nanos().div_ceil(1_000_000).max(1));
        ConfigProto {
            intra_op_parallelism_threads: threads,
            inter_op_parallelism_threads: threads,
            operation_timeout_in_ms: millis.try_into().unwrap_or(i64::MAX),
            ..ConfigProto::default()
        }
    }

    pub(crate) fn session_config(&self) -> SessionConfig {
        let config = SessionConfig::from_proto(&self.config_proto());
        let precision = match self.precision {
            Some(Precision::Full) => Ok(ff_runtime::Precision::Full),
            Some(Precision::Fast) => Ok(ff_runtime::Precision::Fast),
            None => config.precision.clone(),
        };
        SessionConfig { precision, ..config }
    }
}
