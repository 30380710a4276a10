//! A file of events, under the kind of name that TensorBoard looks for.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use ff_formats::fs::{self, WritableFile};
use ff_formats::records::tfrecord;
use ff_framework::wire;
use ff_proto::Event;
use ff_tensor::Result;

/// Seconds since 1970.
pub fn wall_time() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

pub struct EventFile {
    file: Box<dyn WritableFile>,
    /// It is flushed when more events than this wait, or at an event that comes this long after the
    /// last flush.
    patience: (usize, Duration),
    waiting: usize,
    last_flush: Instant,
}

impl EventFile {
    pub fn create(dir: &[u8], suffix: &[u8], patience: (usize, Duration)) -> Result<EventFile> {
        static CREATED: AtomicU64 = AtomicU64::new(0);
        let system = fs::of(fs::path_from_bytes(dir))?;
        fs::if_supported(system.create_dir_all(fs::path_from_bytes(dir)))?;
        let host = ff_os::machine::name().unwrap_or_else(|| "localhost".into());
        let now = wall_time().floor();
        let process = std::process::id();
        let serial = CREATED.fetch_add(1, Relaxed);
        let name = format!("events.out.tfevents.{now:010}.{}.{process}.{serial}.", host.display());
        let name = [name.as_bytes(), suffix.strip_prefix(b".").unwrap_or(suffix)].concat();
        let file = system.create(&fs::path_from_bytes(dir).join(fs::path_from_bytes(&name)))?;
        let mut events = EventFile { file, patience, waiting: 0, last_flush: Instant::now() };
        events.write(&Event {
            wall_time: now,
            file_version: Some("brain.Event:2".into()),
            ..Event::default()
        })?;
        events.flush().map(|()| events)
    }

    pub fn write(&mut self, event: &Event) -> Result<()> {
        tfrecord::frame(&wire::encode(event, "an event")?, |piece| self.file.append(piece))?;
        self.waiting += 1;
        if self.waiting > self.patience.0 || self.last_flush.elapsed() > self.patience.1 {
            self.flush()
        } else {
            Ok(())
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        (self.waiting, self.last_flush) = (0, Instant::now());
        self.file.flush()
    }

    /// Dropping it closes the file too, but with no word of a failure.
    pub fn close(self) -> Result<()> {
        self.file.close()
    }
}
