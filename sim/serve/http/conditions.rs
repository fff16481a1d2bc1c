//! Conditional requests.

use std::{
    iter::once,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use bytes::Bytes;
use hyper::{StatusCode, header};
use ringsim_store::{Clock, Object, Sibling};

use super::{Call, Reply, content};

const IF_NOT_MODIFIED: &str = "x-riak-if-not-modified";

/// What conditions are tested against.
pub struct Version {
    etag: String,
    modified: SystemTime,
}

impl Version {
    /// The version of one value.
    pub fn of(sibling: &Sibling) -> Version {
        /// The last second that an HTTP date can name.
        const YEAR_9999: u64 = 253_402_300_799;
        let seconds = (sibling.modified / 1_000_000).min(YEAR_9999);
        Version {
            etag: sibling.etag(),
            modified: UNIX_EPOCH + Duration::from_secs(seconds),
        }
    }

    /// The version of an object, with all its siblings.
    pub fn of_all(object: &Object) -> Version {
        let siblings = object.siblings();
        let mut newest = siblings[siblings.len() - 1].clone();
        newest.vtag = siblings.iter().fold(0, |sum, it| sum ^ it.vtag);
        Version::of(&newest)
    }

    pub fn etag(&self) -> &str {
        &self.etag
    }

    pub fn date(&self) -> String {
        httpdate::fmt_http_date(self.modified)
    }

    /// Adds `ETag` and `Last-Modified`.
    pub fn stamp(&self, reply: Reply) -> Reply {
        let reply = reply.with(header::ETAG, ["\"", &self.etag, "\""].concat());
        reply.with(header::LAST_MODIFIED, self.date())
    }

    /// Only quoted tags count.
    fn is_among(&self, tags: &str) -> bool {
        let mut quoted = tags.split('"').skip(1).step_by(2);
        tags == "*" || quoted.any(|tag| tag == self.etag)
    }
}

/// Riak passes over the day of the week, so a wrong one does not void a condition.
fn parse_date(text: &str) -> Option<SystemTime> {
    let (days, rest) = (
        ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
        text.get(3..)?,
    );
    let mut texts = once(text.into()).chain(days.iter().map(|day| format!("{day}{rest}")));
    texts.find_map(|text: String| httpdate::parse_http_date(&text).ok())
}

impl Call {
    /// Whether the request must see the object before it may change it.
    pub fn is_conditional(&self) -> bool {
        let names = [
            "if-match",
            "if-none-match",
            "if-unmodified-since",
            IF_NOT_MODIFIED,
        ];
        names.iter().any(|name| self.headers().contains_key(*name))
    }

    /// The value of `current`, or that there is none, if conditions that it met allow no other.
    pub fn pinned(&self, current: Option<&Object>) -> Option<Option<Bytes>> {
        let Some(current) = current else {
            return self
                .header("if-none-match")
                .is_some_and(|tags| tags == "*")
                .then_some(None);
        };
        let is_named = self.header("if-match").is_some_and(|tags| tags != "*")
            || self.headers().contains_key(IF_NOT_MODIFIED);
        match current.siblings() {
            [only] if is_named => Some(Some(only.content.value.clone())),
            _ => None,
        }
    }

    /// Tests the standard conditions against the current version, if there is one.
    pub fn meet_conditions(&self, current: Option<&Version>) -> Result<(), Reply> {
        let failed = || Err(Reply::plain(StatusCode::PRECONDITION_FAILED));
        let wanted = self.header("if-match");
        if wanted.is_some_and(|tags| !current.is_some_and(|it| it.is_among(&tags))) {
            return failed();
        }
        let Some(current) = current else {
            return Ok(());
        };
        let date = |name| parse_date(&self.header(name)?);
        if date("if-unmodified-since").is_some_and(|since| current.modified > since) {
            return failed();
        }
        let unchanged = || Err(current.stamp(Reply::empty(StatusCode::NOT_MODIFIED)));
        let known = self.header("if-none-match");
        if known.is_some_and(|tags| current.is_among(&tags)) {
            return if self.reads() { unchanged() } else { failed() };
        }
        // A date in the future is ignored. The simulated clock may be ahead of the wall's.
        let has_come = |since: SystemTime| since == current.modified || since.elapsed().is_ok();
        match date("if-modified-since") {
            Some(since) if self.reads() && current.modified <= since && has_come(since) => {
                unchanged()
            }
            _ => Ok(()),
        }
    }

    /// Tests `X-Riak-If-Not-Modified` against the current clock, if there is one.
    pub fn meet_clock(&self, current: Option<&Clock>) -> Result<(), Reply> {
        match content::clock(self, IF_NOT_MODIFIED)? {
            Some(clock) if Some(&clock) != current => Err(Reply::plain(StatusCode::CONFLICT)),
            _ => Ok(()),
        }
    }
}
