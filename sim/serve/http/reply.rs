//! Replies, whole or streamed.

use std::{
    convert::Infallible,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use hyper::{
    StatusCode,
    body::{Frame, SizeHint},
    header::{self, HeaderName, HeaderValue},
};
use ringsim_store::Response;
use serde_json::Value;

use crate::serve::Responses;

pub const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain";

/// A resource's reply. `Err` is one that cuts the resource short.
pub type Answer = Result<Reply, Reply>;

/// A reply that is being put together.
pub struct Reply(pub Box<hyper::Response<Body>>);

/// What is left to send of a reply's body.
#[derive(Default)]
pub struct Body {
    ready: Bytes,
    more: Option<(Responses, Encoder)>,
}

/// Turns each response of a stream into the next piece of a body.
type Encoder = Box<dyn FnMut(Response) -> Vec<u8>>;

impl Reply {
    /// A reply with no body.
    pub fn empty(status: StatusCode) -> Reply {
        Reply(Box::default()).with_status(status)
    }

    /// A 200.
    pub fn ok(media_type: impl AsRef<[u8]>, body: impl Into<Bytes>) -> Reply {
        let mut reply = Reply::empty(StatusCode::OK).with(header::CONTENT_TYPE, media_type);
        reply.0.body_mut().ready = body.into();
        reply
    }

    /// A 200 whose `headers` include its type.
    pub fn described(headers: Vec<(HeaderName, HeaderValue)>, body: Bytes) -> Reply {
        let mut reply = Reply::empty(StatusCode::OK);
        reply.0.body_mut().ready = body;
        let add = |reply: Reply, (name, value)| reply.with_value(name, value);
        headers.into_iter().fold(reply, add)
    }

    /// A 204.
    pub fn done() -> Reply {
        Reply::empty(StatusCode::NO_CONTENT)
    }

    pub fn json(document: impl Into<Value>) -> Reply {
        Reply::ok(JSON, document.into().to_string())
    }

    pub fn text(status: StatusCode, text: impl Into<Bytes>) -> Reply {
        Reply::ok(TEXT, text).with_status(status)
    }

    /// An error that says only what its status does.
    pub fn plain(status: StatusCode) -> Reply {
        Reply::text(status, format!("{status}\n"))
    }

    /// A 400.
    pub fn bad(text: impl Into<Bytes>) -> Reply {
        Reply::text(StatusCode::BAD_REQUEST, text)
    }

    /// A 404.
    pub fn not_found() -> Reply {
        Reply::text(StatusCode::NOT_FOUND, "not found\n")
    }

    pub fn with_status(mut self, status: StatusCode) -> Reply {
        *self.0.status_mut() = status;
        self
    }

    /// Adds a header, unless its value cannot be one: a value that came over Protocol Buffers
    /// may hold a line break.
    pub fn with(self, name: HeaderName, value: impl AsRef<[u8]>) -> Reply {
        match HeaderValue::from_bytes(value.as_ref()) {
            Ok(value) => self.with_value(name, value),
            Err(_) => self,
        }
    }

    fn with_value(mut self, name: HeaderName, value: HeaderValue) -> Reply {
        // It fails only past tens of thousands of headers, which no client would read.
        let _ = self.0.headers_mut().try_append(name, value);
        self
    }

    /// Continues the body with what `encode` makes of each of `responses`.
    pub fn followed_by(
        mut self,
        responses: Responses,
        encode: impl FnMut(Response) -> Vec<u8> + 'static,
    ) -> Reply {
        self.0.body_mut().more = Some((responses, Box::new(encode)));
        self
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        while self.ready.is_empty() {
            let Some((responses, encode)) = &mut self.more else {
                return Poll::Ready(None);
            };
            match ready!(responses.poll_recv(context)) {
                Some(response) => self.ready = encode(response).into(),
                None => self.more = None,
            }
        }
        Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.ready)))))
    }

    fn is_end_stream(&self) -> bool {
        self.ready.is_empty() && self.more.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        match self.more {
            Some(_) => SizeHint::new(),
            None => SizeHint::with_exact(self.ready.len() as u64),
        }
    }
}
