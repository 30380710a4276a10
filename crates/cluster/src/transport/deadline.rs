//! The time that a caller gives its call, in the header `grpc-timeout`.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

const MAX_DIGITS: usize = 8;

#[derive(Clone, Copy)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    /// As in gRPC's own servers, a malformed header sets none.
    pub fn of(headers: &http::HeaderMap) -> Deadline {
        let limit = headers.get("grpc-timeout").and_then(|value| parse(value.to_str().ok()?));
        Deadline(limit.and_then(|limit| Instant::now().checked_add(limit)))
    }

    /// Drops `work` when the time is up, which cancels it.
    pub async fn bound<T>(
        self,
        work: impl Future<Output = Result<T, tonic::Status>>,
    ) -> Result<T, tonic::Status> {
        let Some(deadline) = self.0 else { return work.await };
        let late = |_| Err(tonic::Status::deadline_exceeded("the call's deadline has passed"));
        timeout_at(deadline, work).await.unwrap_or_else(late)
    }
}

fn parse(text: &str) -> Option<Duration> {
    let (digits, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    let is_count = digits.len() <= MAX_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
    digits.parse().ok().filter(|_| is_count).map(|count: u32| unit * count)
}

#[test]
fn a_timeout_is_a_count_and_a_unit() {
    let nanos = |text| parse(text).map(|limit| limit.as_nanos());
    let seconds = 1_000_000_000;
    let wanted = [99_999_999 * 3600 * seconds, 120 * seconds, 3 * seconds, 4_000_000, 5000, 0];
    assert_eq!(["99999999H", "2M", "3S", "4m", "5u", "0n"].map(nanos), wanted.map(Some));
    assert_eq!(["", "S", "1", "+1S", "1.5S", "100000000n", "1é"].map(nanos), [None; 7]);
}
