//! Riak's three styles of URL, and the encoding of their parts.

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use ringsim_store::{Key, mapreduce::url_decode};

/// The style of a request's URL, which the URLs in its reply follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `/riak/BUCKET/KEY`
    Old,
    /// `/buckets/BUCKET/keys/KEY`
    Untyped,
    /// `/types/TYPE/buckets/BUCKET/keys/KEY`
    Typed,
}

impl Style {
    /// What comes before a bucket's name in a link, and what comes between it and a key's.
    /// Links have no types.
    pub fn link_parts(self) -> (&'static str, &'static str) {
        match self {
            Style::Old => ("/riak/", "/"),
            Style::Untyped | Style::Typed => ("/buckets/", "/keys/"),
        }
    }

    /// The path in a link to an object.
    pub fn link(self, bucket: &[u8], key: &[u8]) -> String {
        let (before, between) = self.link_parts();
        [before, &encode(bucket), between, &encode(key)].concat()
    }

    /// The path of an object.
    pub fn location(self, key: &Key) -> String {
        let path = self.link(key.bucket().name(), key.name());
        if self != Style::Typed {
            return path;
        }
        let kind = key.bucket().bucket_type();
        let kind = kind.map_or_else(|| "default".into(), |name| encode(name));
        format!("/types/{kind}{path}")
    }
}

/// The bytes that part of a URL stands for. As in a form, `+` is a space, even in a path.
pub fn decode(text: impl AsRef<[u8]>) -> Bytes {
    url_decode(text.as_ref()).into()
}

/// As [`decode`], for a part that is text.
pub fn decode_text(text: impl AsRef<[u8]>) -> String {
    String::from_utf8_lossy(&url_decode(text.as_ref())).into_owned()
}

/// The inverse of [`decode`].
pub fn encode(bytes: &[u8]) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~')
        .remove(b' ');
    percent_encode(bytes, UNSAFE).to_string().replace(' ', "+")
}

/// The names and values of a query string or a form.
pub fn form(text: &[u8]) -> Vec<(String, String)> {
    let pairs = text.split(|byte| b"&;".contains(byte));
    let pair = |pair: &[u8]| {
        let mut sides = pair.splitn(2, |&byte| byte == b'=').map(decode_text);
        let mut side = || sides.next().unwrap_or_default();
        (side(), side())
    };
    pairs.filter(|pair| !pair.is_empty()).map(pair).collect()
}
