//! Reads request bodies within a fixed amount of memory, however many arrive at once.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

/// The API server takes 3 MiB in a request, and an UPDATE review has the stored object as well.
pub const MAX_BYTES: usize = 8 << 20;
/// An ordinary review needs no share of the pool, so large ones cannot hold it up.
const FREE_BYTES: usize = 64 << 10;
const POOL_BYTES: usize = 2 * MAX_BYTES;
/// The API server has given up by then.
const DEADLINE: Duration = Duration::from_secs(5);
/// A body that holds a share of the pool must keep coming.
const STALL: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("the review is larger than 8 MiB")]
    TooLarge,
    #[error("the review did not arrive in time")]
    TooSlow,
    #[error("too many large reviews at once")]
    Busy,
    #[error("the review broke off: {0}")]
    Broken(axum::Error),
}

impl BodyError {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            Self::Broken(_) => StatusCode::BAD_REQUEST,
        }
    }
}

pub struct BodyPool(Semaphore);

impl Default for BodyPool {
    fn default() -> Self {
        Self(Semaphore::new(POOL_BYTES))
    }
}

pub struct Buffered<'a> {
    pub bytes: Vec<u8>,
    share: Option<SemaphorePermit<'a>>,
}

impl BodyPool {
    pub async fn read(&self, mut body: Body) -> Result<Buffered<'_>, BodyError> {
        let mut is_queued = false;
        let outcome = timeout(DEADLINE, self.buffer(&mut body, &mut is_queued)).await;
        let outcome =
            outcome.unwrap_or(Err(if is_queued { BodyError::Busy } else { BodyError::TooSlow }));
        if matches!(outcome, Err(BodyError::TooLarge | BodyError::Busy)) {
            discard(body).await;
        }
        outcome
    }

    async fn buffer(
        &self,
        body: &mut Body,
        is_queued: &mut bool,
    ) -> Result<Buffered<'_>, BodyError> {
        let expected = match body.size_hint().exact() {
            Some(length) => usize::try_from(length).unwrap_or(usize::MAX),
            // Without a Content-Length, the body may be as large as any.
            None => MAX_BYTES,
        };
        if expected > MAX_BYTES {
            return Err(BodyError::TooLarge);
        }
        let mut buffered =
            Buffered { bytes: Vec::with_capacity(expected.min(FREE_BYTES)), share: None };
        loop {
            let longest_wait = if buffered.share.is_some() { STALL } else { DEADLINE };
            let arrived = timeout(longest_wait, next_chunk(body)).await;
            let Some(chunk) = arrived.map_err(|_| BodyError::TooSlow)?? else {
                return Ok(buffered);
            };
            let length = buffered.bytes.len() + chunk.len();
            if length > expected {
                return Err(BodyError::TooLarge);
            }
            if length > FREE_BYTES && buffered.share.is_none() {
                // The whole share at once: bodies that each held a part could wait on one another.
                *is_queued = true;
                buffered.share =
                    self.0.acquire_many(u32::try_from(expected).unwrap_or(u32::MAX)).await.ok();
                *is_queued = false;
                buffered.bytes.reserve_exact(expected - buffered.bytes.len());
            }
            buffered.bytes.extend_from_slice(&chunk);
        }
    }
}

async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>, BodyError> {
    let frame = body.frame().await.transpose().map_err(BodyError::Broken)?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

/// A client that is still sending would see a reset instead of the answer.
pub async fn discard(mut body: Body) {
    timeout(DEADLINE, async { while let Ok(Some(_)) = next_chunk(&mut body).await {} }).await.ok();
}
