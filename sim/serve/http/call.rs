//! A request that has arrived in full.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use hyper::{HeaderMap, Method, StatusCode, header, http::request::Parts};
use md5::{Digest, Md5};

use super::{Reply, url};

/// A request's head, parameters and body.
pub struct Call {
    head: Parts,
    /// The parameters of the query string, in order.
    pub params: Vec<(String, String)>,
    /// The body.
    pub body: Bytes,
}

impl Call {
    pub fn new(head: Parts, body: Bytes) -> Call {
        let params = url::form(head.uri.query().unwrap_or_default().as_bytes());
        Call { head, params, body }
    }

    pub fn method(&self) -> &Method {
        &self.head.method
    }

    /// Whether it is a GET or a HEAD.
    pub fn reads(&self) -> bool {
        matches!(*self.method(), Method::GET | Method::HEAD)
    }

    /// The path's segments, still encoded, without the empty ones.
    pub fn segments(&self) -> impl Iterator<Item = &str> {
        let segments = self.head.uri.path().split('/');
        segments.filter(|segment| !segment.is_empty())
    }

    /// The first parameter called `name`.
    pub fn param(&self, name: &str) -> Option<&str> {
        let found = self.params.iter().find(|(given, _)| given == name);
        found.map(|(_, value)| value.as_str())
    }

    pub fn param_is(&self, name: &str, value: &str) -> bool {
        self.param(name) == Some(value)
    }

    pub fn headers(&self) -> &HeaderMap {
        &self.head.headers
    }

    /// A header's bytes. Repeats are joined by commas.
    pub fn header_bytes(&self, name: &str) -> Option<Cow<'_, [u8]>> {
        let mut values = self.headers().get_all(name).into_iter();
        let mut joined = Cow::Borrowed(values.next()?.as_bytes());
        for value in values {
            joined.to_mut().extend(b", ");
            joined.to_mut().extend(value.as_bytes());
        }
        Some(joined)
    }

    /// A header's text.
    pub fn header(&self, name: &str) -> Option<Cow<'_, str>> {
        Some(match self.header_bytes(name)? {
            Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        })
    }

    /// Whether the body is declared to be of this type, whatever its parameters.
    pub fn sends(&self, media_type: &str) -> bool {
        self.header("content-type").is_some_and(|given| {
            let given = given.split(';').next().unwrap_or_default();
            given.trim().eq_ignore_ascii_case(media_type)
        })
    }

    /// Refuses a body of any other type.
    pub fn must_send(&self, media_type: &str) -> Result<(), Reply> {
        if self.sends(media_type) {
            return Ok(());
        }
        let message = format!("The Content-Type must be {media_type}\n");
        Err(Reply::text(StatusCode::UNSUPPORTED_MEDIA_TYPE, message))
    }

    /// The tests that every resource begins with: that the method is one of `allowed`, such as
    /// `"GET, HEAD"`, and that the body fits its checksum.
    pub fn allow(&self, allowed: &'static str) -> Result<(), Reply> {
        let method = self.method().as_str();
        let is_in = |list: &str| list.split(", ").any(|known| known == method);
        if !is_in(allowed) {
            if !is_in("GET, HEAD, POST, PUT, DELETE, TRACE, CONNECT, OPTIONS") {
                return Err(Reply::plain(StatusCode::NOT_IMPLEMENTED));
            }
            return Err(Reply::plain(StatusCode::METHOD_NOT_ALLOWED).with(header::ALLOW, allowed));
        }
        match self.header("content-md5") {
            Some(sum) if sum != BASE64_STANDARD.encode(Md5::digest(&self.body)) => {
                Err(Reply::bad("The body does not match its Content-MD5\n"))
            }
            _ => Ok(()),
        }
    }
}
