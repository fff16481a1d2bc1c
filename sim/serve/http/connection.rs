//! One HTTP connection, with its limits.

use std::{convert::Infallible, time::Duration};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{
    Request, StatusCode,
    body::{Body, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{net::TcpStream, time::timeout};

use super::{Answer, Call, Guard, Reply};
use crate::serve::{MAX_REQUEST_BYTES, ports::linger};

/// How long a client may stay silent, within a request or between two. It is Riak's.
const PATIENCE: Duration = Duration::from_secs(300);
/// Riak's limit.
const MAX_HEADERS: usize = 1000;
/// Of the request line and the headers together.
const MAX_HEAD_BYTES: usize = 256 << 10;

/// Gives each request that `guard` admits to `answer`, until the connection ends.
pub async fn serve(mut stream: TcpStream, guard: &Guard, answer: impl AsyncFn(Call) -> Answer) {
    let answer = &answer;
    let service = service_fn(|request| async move {
        let (Ok(reply) | Err(reply)) = match receive(request, guard).await {
            Ok(call) => answer(call).await,
            Err(refusal) => Err(refusal),
        };
        Ok::<_, Infallible>(*reply.0)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_headers(MAX_HEADERS)
        .max_buf_size(MAX_HEAD_BYTES)
        .title_case_headers(true)
        // As with Riak, a request takes effect although its client has stopped waiting.
        .half_close(true)
        .serve_connection(TokioIo::new(&mut stream), service);
    if let Err(error) = connection.await {
        tracing::debug!(%error, "an HTTP connection failed");
    }
    linger(stream).await;
}

async fn receive(request: Request<Incoming>, guard: &Guard) -> Result<Call, Reply> {
    let (head, mut body) = request.into_parts();
    guard.admit(&head.headers)?;
    // The body is copied, so that a stored value does not keep a connection's buffer alive.
    let mut bytes = Vec::new();
    while !body.is_end_stream() {
        if body.size_hint().lower() > (MAX_REQUEST_BYTES.saturating_sub(bytes.len())) as u64 {
            return Err(too_large());
        }
        let frame = timeout(PATIENCE, body.frame()).await;
        let Some(frame) = frame.map_err(|_| Reply::plain(StatusCode::REQUEST_TIMEOUT))? else {
            break;
        };
        let frame = frame.map_err(|cause| Reply::bad(format!("Malformed body: {cause}\n")))?;
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        if bytes.len() > MAX_REQUEST_BYTES {
            return Err(too_large());
        }
    }
    Ok(Call::new(head, Bytes::from(bytes.into_boxed_slice())))
}

fn too_large() -> Reply {
    let limit = MAX_REQUEST_BYTES >> 20;
    let message = format!("The body is past the limit of {limit} MiB\n");
    Reply::text(StatusCode::PAYLOAD_TOO_LARGE, message)
}
