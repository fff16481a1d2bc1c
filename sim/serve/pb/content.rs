//! A value and its metadata, to and from a message.

use std::sync::Arc;

use bytes::Bytes;
use ringsim_store::{Change, Content, Link, Metadata, Object, Sibling, Term, scan::QueryError};

use super::{Refusal, wire};
use crate::serve::forms;

/// What a put of `content` does. The node sets the vtag and the time itself.
pub fn change(content: wire::Content) -> Result<Change, Refusal> {
    if content.deleted() {
        return Ok(Change::Delete);
    }
    let link = |link: wire::Link| Link {
        bucket: link.bucket.unwrap_or_default(),
        key: link.key.unwrap_or_default(),
        tag: link.tag.unwrap_or_default(),
    };
    let user = |pair: wire::Pair| (pair.key, pair.value.unwrap_or_default());
    let metadata = Metadata {
        content_type: content.content_type,
        charset: content.charset,
        encoding: content.content_encoding,
        indexes: index_entries(content.indexes)?,
        links: content.links.into_iter().map(link).collect(),
        user: content.usermeta.into_iter().map(user).collect(),
    };
    let content = Content::new(content.value).with_metadata(metadata);
    Ok(Change::Put(Arc::new(content)))
}

/// Riak parses indexes in a last pre-commit hook, and complains as a hook does.
fn index_entries(pairs: Vec<wire::Pair>) -> Result<Vec<(Bytes, Term)>, Refusal> {
    let entry = |pair: wire::Pair| {
        let index = Bytes::from(pair.key.to_ascii_lowercase());
        Term::parse(&index, pair.value.unwrap_or_default()).map(|term| (index, term))
    };
    let entries: Result<Vec<_>, _> = pairs.into_iter().map(entry).collect();
    let mut entries = entries.map_err(|error| format!("{{precommit_fail,[{}]}}", term(&error)))?;
    entries.sort();
    entries.dedup();
    Ok(entries)
}

/// An error about an index, without the words that HTTP puts before Erlang's term.
pub fn term(error: &QueryError) -> String {
    let text = error.to_string();
    text.trim_start_matches("Invalid query: ").into()
}

pub fn pair(key: impl Into<Bytes>, value: impl Into<Bytes>) -> wire::Pair {
    let (key, value) = (key.into(), Some(value.into()));
    wire::Pair { key, value }
}

/// An object's siblings. For a `head` their values are blank.
pub fn siblings(object: &Object, head: bool) -> Vec<wire::Content> {
    let siblings = object.siblings().iter();
    siblings.map(|it| sibling(it, head)).collect()
}

fn sibling(sibling: &Sibling, head: bool) -> wire::Content {
    const MICROS: u64 = 1_000_000;
    let (content, metadata) = (&sibling.content, sibling.content.metadata());
    let link = |link: &Link| wire::Link {
        bucket: Some(link.bucket.clone()),
        key: Some(link.key.clone()),
        tag: Some(link.tag.clone()),
    };
    let user = |(name, value): &(Bytes, Bytes)| pair(name.clone(), value.clone());
    let entry = |(index, term): &(Bytes, Term)| pair(index.clone(), forms::term_bytes(term));
    wire::Content {
        value: if head {
            Bytes::new()
        } else {
            forms::body(content)
        },
        content_type: forms::content_type(content),
        charset: metadata.charset.clone(),
        content_encoding: metadata.encoding.clone(),
        vtag: Some(sibling.etag().into()),
        links: metadata.links.iter().map(link).collect(),
        last_mod: Some((sibling.modified / MICROS).try_into().unwrap_or(u32::MAX)),
        last_mod_usecs: Some((sibling.modified % MICROS) as u32),
        usermeta: metadata.user.iter().map(user).collect(),
        indexes: metadata.indexes.iter().map(entry).collect(),
        deleted: content.deleted.then_some(true),
    }
}
