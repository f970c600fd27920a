//! Pauses between attempts, and whether to make another.

use std::time::Duration;

use http::StatusCode;

use super::error::ApiError;

const FIRST: Duration = Duration::from_millis(200);
const LONGEST: Duration = Duration::from_secs(30);
/// A `Retry-After` past this is taken for a mistake.
const LONGEST_ASKED: Duration = Duration::from_secs(60);

/// Doubles with each pause. Jitter keeps the watches and replicas that failed together from
/// coming back together.
pub struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(FIRST)
    }
}

impl Backoff {
    /// `asked` is the server's `Retry-After`.
    pub async fn wait(&mut self, asked: Option<Duration>) {
        tokio::time::sleep(self.next_pause(asked)).await;
    }

    fn next_pause(&mut self, asked: Option<Duration>) -> Duration {
        let own = self.0.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.0 = (self.0 * 2).min(LONGEST);
        asked.unwrap_or_default().min(LONGEST_ASKED) + own
    }
}

/// Decides whether a read is sent again. Throttling is waited out a few times, and any other
/// failure that may pass gets one more try.
#[derive(Default)]
pub struct Retry {
    backoff: Backoff,
    throttled: u32,
    has_failed: bool,
}

const MOST_THROTTLED: u32 = 5;

impl Retry {
    /// Returns true after the pause, or false at once.
    pub async fn again(&mut self, error: &ApiError) -> bool {
        let status = error.status();
        let goes_on =
            if status == Some(StatusCode::TOO_MANY_REQUESTS) || error.retry_after().is_some() {
                self.throttled += 1;
                self.throttled <= MOST_THROTTLED
            } else {
                status.is_none_or(|status| status.is_server_error())
                    && !std::mem::replace(&mut self.has_failed, true)
            };
        if goes_on {
            self.backoff.wait(error.retry_after()).await;
        }
        goes_on
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_a_bound_and_differ() {
        fastrand::seed(1);
        let pauses = || {
            let mut backoff = Backoff::default();
            [(); 12].map(|()| backoff.next_pause(None))
        };
        let (one, other) = (pauses(), pauses());
        assert!(one[0] <= FIRST && one[..8].is_sorted(), "{one:?}");
        assert!((LONGEST / 2..=LONGEST).contains(&one[11]));
        assert_ne!(one, other);
    }

    #[test]
    fn retry_after_is_waited_out_within_reason() {
        let pause = |asked| Backoff::default().next_pause(Some(Duration::from_secs(asked)));
        assert_eq!([pause(7).as_secs(), pause(u64::MAX).as_secs()], [7, 60]);
    }
}
