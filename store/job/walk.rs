//! Which links a link phase or a step of a link walk follows.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::Input;
use super::filter::url_decode;
use crate::{Bucket, Key, Link, Object};

/// Selects links by their bucket and tag. `None` matches any.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LinkFilter {
    /// The bucket that a link must lead to.
    pub bucket: Option<Bytes>,
    /// The tag that it must have.
    pub tag: Option<Bytes>,
}

impl LinkFilter {
    /// A filter in which `_` matches anything.
    pub fn new(bucket: &[u8], tag: &[u8]) -> LinkFilter {
        let exact = |text: &[u8]| (text != b"_").then(|| Bytes::copy_from_slice(text));
        LinkFilter {
            bucket: exact(bucket),
            tag: exact(tag),
        }
    }

    /// The targets of all siblings' matching links, in order, with the tags as keydata. As in
    /// Riak, a link that two siblings share comes once, and one that a sibling repeats is repeated.
    pub(crate) fn follow(&self, object: &Object) -> Vec<Input> {
        let fits = |wanted: &Option<Bytes>, text| wanted.as_ref().is_none_or(|it| it == text);
        let mut selected = Vec::new();
        for sibling in object.siblings() {
            let earlier: BTreeSet<&Link> = selected.iter().copied().collect();
            let links = sibling.content.metadata().links.iter();
            let links =
                links.filter(|link| fits(&self.bucket, &link.bucket) && fits(&self.tag, &link.tag));
            selected.extend(links.filter(|link| !earlier.contains(link)));
        }
        selected.sort();
        let input = |link: &Link| Input {
            key: Bucket::new(link.bucket.clone()).key(link.key.clone()),
            keydata: Some(String::from_utf8_lossy(&link.tag).into()),
        };
        selected.into_iter().map(input).collect()
    }
}

/// A link walk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Walk {
    /// The object whose links the first step follows.
    pub start: Key,
    /// The steps. With none, the walk finds nothing.
    pub steps: Vec<WalkStep>,
}

/// One step of a link walk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WalkStep {
    /// The links to follow.
    pub links: LinkFilter,
    /// Whether to return the objects that they lead to. The last step's are always returned.
    pub keep: bool,
}

/// The text is not a link walk. The message is Riak's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "Invalid link walk query submitted. Valid link walk query format is: \
     /riak/some_bucket/some_key/<bucket>,<riaktag>,0|1/..."
)]
pub struct BadWalk;

impl WalkStep {
    /// Reads the end of a walk's URL, still percent-encoded: `bucket,tag,keep/bucket,tag,keep`.
    pub fn parse_path(path: &str) -> Result<Vec<WalkStep>, BadWalk> {
        let exact = |text: &str| (text != "_").then(|| url_decode(text.as_bytes()).into());
        let step = |text| match tokens(text, ',').collect::<Vec<_>>()[..] {
            [bucket, tag, keep] => Ok(WalkStep {
                links: LinkFilter {
                    bucket: exact(bucket),
                    tag: exact(tag),
                },
                keep: keep == "1",
            }),
            _ => Err(BadWalk),
        };
        let steps: Vec<_> = tokens(path, '/').map(step).collect::<Result<_, _>>()?;
        let sized = (1..=super::MAX_PHASES).contains(&steps.len());
        sized.then_some(steps).ok_or(BadWalk)
    }
}

fn tokens(text: &str, separator: char) -> impl Iterator<Item = &str> {
    text.split(separator).filter(|token| !token.is_empty())
}
