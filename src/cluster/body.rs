//! Reads response bodies: small ones whole, large ones as they arrive.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use flate2::read::MultiGzDecoder;
use http::{Response, header::CONTENT_ENCODING};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use tokio::sync::mpsc;

use crate::text::with_causes;

/// Above any one object that the API server stores.
pub const MAX_OBJECT_BYTES: usize = 16 << 20;

fn is_gzipped(response: &Response<Body>) -> bool {
    let encoding = response.headers().get(CONTENT_ENCODING);
    encoding.is_some_and(|encoding| encoding.as_bytes().eq_ignore_ascii_case(b"gzip"))
}

pub async fn whole_body(response: Response<Body>) -> Result<String, String> {
    if is_gzipped(&response) {
        return stream(response, |body| io::read_to_string(body.take(MAX_OBJECT_BYTES as u64)))
            .await;
    }
    let body = Limited::new(response.into_body(), MAX_OBJECT_BYTES)
        .collect()
        .await
        .map_err(|error| with_causes(&*error))?;
    String::from_utf8(body.to_bytes().into()).map_err(|error| error.to_string())
}

/// A response body as a blocking reader, unpacked if it came in gzip.
pub type BodyReader = Box<dyn Read>;

struct Chunks {
    chunks: mpsc::Receiver<io::Result<Bytes>>,
    current: Bytes,
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            let Some(chunk) = self.chunks.blocking_recv() else { return Ok(0) };
            self.current = chunk?;
        }
        (&mut self.current).reader().read(buffer)
    }
}

/// Runs `parse` on a thread of its own as the body arrives. If this future is dropped, as on a
/// timeout, the reader sees the end of its input and the thread finishes.
pub async fn stream<T, E>(
    response: Response<Body>,
    parse: impl FnOnce(BodyReader) -> Result<T, E> + Send + 'static,
) -> Result<T, String>
where
    T: Send + 'static,
    E: ToString + Send + 'static,
{
    let (sender, chunks) = mpsc::channel(1);
    let is_gzipped = is_gzipped(&response);
    let parser = tokio::task::spawn_blocking(move || {
        let body = Chunks { chunks, current: Bytes::new() };
        parse(if is_gzipped { Box::new(MultiGzDecoder::new(body)) } else { Box::new(body) })
    });
    let mut body = response.into_body();
    while let Some(frame) = body.frame().await {
        let chunk = frame
            .map(|frame| frame.into_data().unwrap_or_default())
            .map_err(|error| io::Error::other(with_causes(&error)));
        if sender.send(chunk).await.is_err() {
            break;
        }
    }
    drop(sender);
    parser.await.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};

    use super::*;
    use crate::cluster::page;

    fn gzipped(text: &str) -> Response<Body> {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(text.as_bytes()).unwrap();
        let response = Response::builder().header(CONTENT_ENCODING, "gzip");
        response.body(packer.finish().unwrap().into()).unwrap()
    }

    #[tokio::test]
    async fn gzip_is_unpacked_and_the_limit_counts_what_comes_out() {
        assert_eq!(whole_body(gzipped("forbidden")).await.unwrap(), "forbidden");
        let bomb = format!(r#"{{"items":["{}"]}}"#, "x".repeat(2 * MAX_OBJECT_BYTES));
        let refusal = stream(gzipped(&bomb), |body| page::read(body, |_| {})).await.unwrap_err();
        assert!(refusal.contains("16 MiB"), "{refusal}");
    }
}
