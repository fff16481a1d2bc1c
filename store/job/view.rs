//! Stored objects as users' functions see them, and back.

use std::borrow::Cow;

use bytes::Bytes;
use serde_json::{Number, Value};

use super::functions::{ObjectView, SiblingView};
use crate::object::QueryError;
use crate::{Clock, Content, Key, Link, Metadata, Object, Sibling, Term};

pub(crate) fn of_object(object: &Object) -> ObjectView<'_> {
    let stamped = |sibling| SiblingView {
        vtag: Some(Sibling::etag(sibling).into()),
        last_modified_micros: Some(sibling.modified),
        ..of_content(&sibling.content)
    };
    let values = object.siblings().iter().map(stamped).collect();
    of_parts(object.key(), object.clock(), values)
}

pub(crate) fn of_parts<'a>(
    key: &'a Key,
    clock: &Clock,
    values: Vec<SiblingView<'a>>,
) -> ObjectView<'a> {
    ObjectView {
        bucket_type: key.bucket().bucket_type().map(borrowed),
        bucket: borrowed(key.bucket().name()),
        key: borrowed(key.name()),
        vclock: clock.to_base64().into(),
        values,
    }
}

pub(crate) fn of_content(content: &Content) -> SiblingView<'_> {
    let metadata = content.metadata();
    let text = String::from_utf8_lossy;
    let (links, user, indexes) = (&metadata.links, &metadata.user, &metadata.indexes);
    let term = |term: &Term| match term {
        Term::Int(n) => Number::from_i128(*n).map_or_else(|| n.to_string().into(), Value::Number),
        Term::Bin(bytes) => String::from_utf8_lossy(bytes).into(),
    };
    SiblingView {
        data: match &content.crdt {
            Some(state) => state.value().to_json().to_string().into_bytes().into(),
            None => borrowed(&content.value),
        },
        content_type: metadata.content_type.as_deref().map(text),
        charset: metadata.charset.as_deref().map(text),
        content_encoding: metadata.encoding.as_deref().map(text),
        vtag: None,
        last_modified_micros: None,
        links: links
            .iter()
            .map(|it| [&it.bucket, &it.key, &it.tag].map(borrowed))
            .collect(),
        user_meta: user
            .iter()
            .map(|(k, v)| (borrowed(k), borrowed(v)))
            .collect(),
        indexes: indexes.iter().map(|(k, v)| (text(k), term(v))).collect(),
        deleted: content.deleted,
    }
}

/// What a pre-commit hook made. Fails, as Riak does, on an index entry that does not parse.
pub(crate) fn to_content(view: &SiblingView<'_>) -> Result<Content, QueryError> {
    let copy = Bytes::copy_from_slice;
    let text = |text: &Option<Cow<str>>| text.as_deref().map(|text| copy(text.as_bytes()));
    let link = |[bucket, key, tag]: &[Cow<[u8]>; 3]| Link {
        bucket: copy(bucket),
        key: copy(key),
        tag: copy(tag),
    };
    let entry = |(name, term): &(Cow<str>, Value)| {
        let term = term.as_str().map_or_else(|| term.to_string(), Into::into);
        let name = Bytes::from(name.to_ascii_lowercase());
        Term::parse(&name, term.into()).map(|term| (name, term))
    };
    let metadata = Metadata {
        content_type: text(&view.content_type),
        charset: text(&view.charset),
        encoding: text(&view.content_encoding),
        indexes: view.indexes.iter().map(entry).collect::<Result<_, _>>()?,
        links: view.links.iter().map(link).collect(),
        user: (view.user_meta.iter().map(|(k, v)| (copy(k), copy(v)))).collect(),
    };
    Ok(Content::new(copy(&view.data)).with_metadata(metadata))
}

fn borrowed(bytes: &Bytes) -> Cow<'_, [u8]> {
    Cow::Borrowed(bytes)
}
