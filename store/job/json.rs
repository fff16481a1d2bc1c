//! A stored object in the JSON form that Riak gives to JavaScript, and back.

use std::borrow::Cow;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::functions::{FunctionError, FunctionErrorKind, ObjectView, Precommit, SiblingView};

type Result<T> = std::result::Result<T, FunctionError>;
type Text<'a> = Cow<'a, str>;

/// The last second of the year 9999, which is as far as an HTTP date goes.
const LAST_HTTP_SECOND: u64 = 253_402_300_799;

/// An object that serialises as a JavaScript map function or hook sees it.
#[derive(Serialize, Deserialize, PartialEq)]
pub struct JsonObject<'a> {
    bucket_type: Option<Text<'a>>,
    bucket: Text<'a>,
    key: Text<'a>,
    #[serde(default)]
    vclock: Text<'a>,
    values: Vec<Sibling<'a>>,
}

#[derive(Serialize, Deserialize, PartialEq)]
struct Sibling<'a> {
    #[serde(default)]
    metadata: Metadata<'a>,
    data: Text<'a>,
}

#[derive(Serialize, Deserialize, Default, PartialEq)]
#[serde(default)]
struct Metadata<'a> {
    #[serde(rename = "Links", skip_serializing_if = "Option::is_none")]
    links: Option<Vec<[Text<'a>; 3]>>,
    #[serde(rename = "X-Riak-VTag", skip_serializing_if = "Option::is_none")]
    vtag: Option<Text<'a>>,
    #[serde(rename = "content-type", skip_serializing_if = "Option::is_none")]
    content_type: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    charset: Option<Text<'a>>,
    #[serde(rename = "content-encoding", skip_serializing_if = "Option::is_none")]
    content_encoding: Option<Text<'a>>,
    index: Value,
    #[serde(
        rename = "X-Riak-Last-Modified",
        skip_serializing_if = "Option::is_none"
    )]
    last_modified: Option<String>,
    #[serde(rename = "X-Riak-Meta", skip_serializing_if = "Value::is_null")]
    user_meta: Value,
    #[serde(rename = "X-Riak-Deleted", skip_serializing_if = "Option::is_none")]
    deleted: Option<Value>,
}

impl<'a> JsonObject<'a> {
    /// Fails if any part of the object is not UTF-8.
    pub fn new(object: &'a ObjectView<'_>) -> Result<Self> {
        Ok(Self {
            bucket_type: object.bucket_type.as_deref().map(text).transpose()?,
            bucket: text(&object.bucket)?,
            key: text(&object.key)?,
            vclock: Cow::Borrowed(&object.vclock),
            values: object
                .values
                .iter()
                .map(Sibling::new)
                .collect::<Result<_>>()?,
        })
    }
}

impl<'a> Sibling<'a> {
    fn new(sibling: &'a SiblingView<'_>) -> Result<Self> {
        let links = sibling
            .links
            .iter()
            .map(|[b, k, tag]| Ok([text(b)?, text(k)?, text(tag)?]));
        let links = links.collect::<Result<_>>()?;
        let mut user_meta = Map::new();
        for (name, value) in &sibling.user_meta {
            add_entry(&mut user_meta, utf8(name)?, utf8(value)?.into());
        }
        let mut index = Map::new();
        for (name, value) in &sibling.indexes {
            add_entry(&mut index, name, value.clone());
        }
        let http_date = |micros: u64| {
            let seconds = (micros / 1_000_000).min(LAST_HTTP_SECOND);
            httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(seconds))
        };
        let live = !sibling.deleted;
        let metadata = Metadata {
            links: live.then_some(links),
            vtag: sibling.vtag.as_deref().map(Cow::Borrowed),
            content_type: sibling.content_type.as_deref().map(Cow::Borrowed),
            charset: sibling.charset.as_deref().map(Cow::Borrowed),
            content_encoding: sibling.content_encoding.as_deref().map(Cow::Borrowed),
            // Erlang cannot tell an empty object from an empty list.
            index: if index.is_empty() {
                Value::Array(Vec::new())
            } else {
                index.into()
            },
            last_modified: sibling.last_modified_micros.map(http_date),
            user_meta: if live { user_meta.into() } else { Value::Null },
            deleted: sibling.deleted.then(|| "true".into()),
        };
        Ok(Self {
            metadata,
            data: text(&sibling.data)?,
        })
    }

    /// The tag and the time are the store's to set, so they come from `original`.
    fn into_view(self, original: Option<&SiblingView<'_>>) -> SiblingView<'static> {
        let Self { metadata, data } = self;
        let owned = |text: Text<'_>| Cow::Owned(text.into_owned());
        let user_meta = entries(metadata.user_meta).map(|(k, v)| (bytes(k), bytes(plain(v))));
        let links = metadata.links.into_iter().flatten();
        SiblingView {
            data: bytes(data),
            content_type: metadata.content_type.map(owned),
            charset: metadata.charset.map(owned),
            content_encoding: metadata.content_encoding.map(owned),
            vtag: original.and_then(|sibling| sibling.vtag.clone()).map(owned),
            last_modified_micros: original.and_then(|sibling| sibling.last_modified_micros),
            links: links.map(|link| link.map(bytes)).collect(),
            user_meta: user_meta.collect(),
            indexes: entries(metadata.index)
                .map(|(name, value)| (name.into(), value))
                .collect(),
            deleted: metadata.deleted.is_some(),
        }
    }
}

/// Reads what a pre-commit hook returned for `original`.
pub fn hook_answer(original: &ObjectView<'_>, answer: Option<Value>) -> Result<Precommit> {
    let mut answer = answer.unwrap_or_default();
    if answer == "fail" {
        return Ok(Precommit::Fail(None));
    }
    if let Some(reason) = answer.get_mut("fail") {
        return Ok(Precommit::Fail(Some(plain(reason.take()))));
    }
    let invalid = |message: String| FunctionError::new(FunctionErrorKind::InvalidReturn, message);
    let expected = r#"a pre-commit hook must return the object, "fail" or {"fail": reason}"#;
    let object: JsonObject =
        serde_json::from_value(answer).map_err(|error| invalid(format!("{expected}: {error}")))?;
    if object == JsonObject::new(original)? {
        return Ok(Precommit::Accept);
    }
    if object.values.is_empty() {
        return Err(invalid(format!("{expected}: the object has no values")));
    }
    let values = object.values.into_iter().enumerate();
    Ok(Precommit::Replace(ObjectView {
        bucket_type: object.bucket_type.map(bytes),
        bucket: bytes(object.bucket),
        key: bytes(object.key),
        vclock: object.vclock.into_owned().into(),
        values: values
            .map(|(i, sibling)| sibling.into_view(original.values.get(i)))
            .collect(),
    }))
}

/// A name with one value has that value, and a name with several has a list.
fn add_entry(entries: &mut Map<String, Value>, name: &str, value: Value) {
    match entries.get_mut(name) {
        Some(Value::Array(values)) => values.push(value),
        Some(first) => *first = Value::Array(vec![first.take(), value]),
        None => drop(entries.insert(name.to_owned(), value)),
    }
}

/// The inverse of [`add_entry`].
fn entries(object: Value) -> impl Iterator<Item = (String, Value)> {
    let fields = if let Value::Object(fields) = object {
        fields
    } else {
        Map::new()
    };
    fields.into_iter().flat_map(|(name, value)| {
        let values = if let Value::Array(values) = value {
            values
        } else {
            vec![value]
        };
        values.into_iter().map(move |value| (name.clone(), value))
    })
}

fn plain(value: Value) -> String {
    if let Value::String(text) = value {
        text
    } else {
        value.to_string()
    }
}

/// Scripts get text, and Riak refuses to give them any that is not UTF-8.
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes)
        .map_err(|_| FunctionError::new(FunctionErrorKind::BadUtf8, "bad_utf8_character_code"))
}

fn text(bytes: &[u8]) -> Result<Text<'_>> {
    utf8(bytes).map(Cow::Borrowed)
}

fn bytes(text: impl Into<String>) -> Cow<'static, [u8]> {
    Cow::Owned(text.into().into_bytes())
}
