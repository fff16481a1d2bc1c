//! A value's metadata, to and from headers.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use hyper::header::{self, HeaderName, HeaderValue};
use ringsim_store::{Bucket, Clock, Content, Link, Metadata, Term, scan::QueryError};

use super::{
    Call, Reply,
    url::{Style, decode, encode},
};
use crate::serve::forms::{content_type, term_bytes};

pub const VCLOCK: HeaderName = HeaderName::from_static("x-riak-vclock");
pub const DELETED: HeaderName = HeaderName::from_static("x-riak-deleted");
const META: &str = "x-riak-meta-";
const INDEX: &str = "x-riak-index-";

/// The clock in the header called `name`.
pub fn clock(call: &Call, name: &str) -> Result<Option<Clock>, Reply> {
    let read = |text| Clock::from_bytes(&BASE64_STANDARD.decode(text).ok()?);
    let complaint = || format!("Invalid {name} header: send it exactly as a read returned it\n");
    let text = call.header_bytes(name).filter(|text| !text.is_empty());
    text.map(|text| read(text).ok_or_else(|| Reply::bad(complaint())))
        .transpose()
}

/// The media type and charset of a put. Other parameters are dropped, as in Riak.
pub fn declared_type(call: &Call) -> Result<(String, Option<String>), Reply> {
    let header = call.header("content-type").unwrap_or_default();
    let mut words = header.split([';', ' ']).filter(|word| !word.is_empty());
    let media_type = words.next();
    let media_type = media_type.ok_or_else(|| Reply::bad("Missing Content-Type request header"))?;
    let charset = words.find_map(|word| word.strip_prefix("charset="));
    Ok((media_type.into(), charset.map(Into::into)))
}

/// What a put's headers say about its value, other than its type.
pub fn read_metadata(call: &Call, bucket: &Bucket, style: Style) -> Result<Metadata, Reply> {
    let owned = |name: &str| Some(Bytes::copy_from_slice(&call.header_bytes(name)?));
    let names = call.headers().keys().map(HeaderName::as_str);
    let user = names.filter(|name| name.starts_with(META));
    Ok(Metadata {
        encoding: owned("content-encoding"),
        links: read_links(call, bucket, style)?,
        indexes: read_indexes(call)?,
        user: user
            .filter_map(|name| Some((capitalised(name).into(), owned(name)?)))
            .collect(),
        ..Metadata::default()
    })
}

/// A header's name as Erlang's HTTP parser spells it, which is how Riak stores it.
pub fn capitalised(name: &str) -> Vec<u8> {
    let mut name = name.as_bytes().to_vec();
    for word in name.split_inclusive_mut(|&byte| byte == b'-') {
        word[0].make_ascii_uppercase();
    }
    name
}

fn read_links(call: &Call, bucket: &Bucket, style: Style) -> Result<Vec<Link>, Reply> {
    let (before, between) = style.link_parts();
    let is_name = |text: &str| !text.is_empty() && !text.contains('/');
    // The link to the object's own bucket, which every reply has, is accepted and dropped.
    let read = |text: &str| {
        let (path, label) = text
            .split_once('<')?
            .1
            .strip_prefix(before)?
            .split_once(">;")?;
        let (kind, tag) = label.trim_start().split_once("=\"")?;
        let tag = tag.split_once('"').filter(|(tag, _)| !tag.is_empty())?.0;
        if kind == "rel" {
            return (tag == "up" && decode(path) == bucket.name()).then_some(None);
        }
        let (bucket, key) = path.split_once(between)?;
        (kind == "riaktag" && is_name(bucket) && is_name(key)).then(|| {
            let [bucket, key, tag] = [bucket, key, tag].map(decode);
            Some(Link { bucket, key, tag })
        })
    };
    let header = call.header("link").unwrap_or_default();
    let items = header.split(',').filter(|item| !item.is_empty());
    let links: Vec<_> = items.map(read).collect::<Option<_>>().ok_or_else(|| {
        Reply::bad(format!(
            "Invalid Link header. Links must be of the form\n\
             <{before}BUCKET{between}KEY>; riaktag=\"TAG\"\n"
        ))
    })?;
    Ok(links.into_iter().flatten().collect())
}

fn read_indexes(call: &Call) -> Result<Vec<(Bytes, Term)>, Reply> {
    let (mut entries, mut complaints) = (Vec::new(), BTreeSet::new());
    for (name, terms) in call.headers() {
        let Some(index) = name.as_str().strip_prefix(INDEX) else {
            continue;
        };
        for term in split_terms(terms.as_bytes()) {
            match Term::parse(index.as_bytes(), Bytes::copy_from_slice(term)) {
                Ok(term) => entries.push((index.to_owned().into(), term)),
                Err(QueryError::FieldParsingFailed { index, term }) => {
                    complaints.insert(format!(
                        "Could not parse field '{index}', value '{term}'.\n"
                    ));
                }
                Err(_) => {
                    _ = complaints.insert(format!("Unknown field type for field: '{index}'.\n"))
                }
            }
        }
    }
    if !complaints.is_empty() {
        return Err(Reply::bad(String::from_iter(complaints)));
    }
    entries.sort();
    entries.dedup();
    Ok(entries)
}

/// Terms are separated by a comma and one blank. A comma alone is part of a term.
fn split_terms(mut text: &[u8]) -> Vec<&[u8]> {
    let mut terms = Vec::new();
    while let Some(at) = text
        .windows(2)
        .position(|two| matches!(two, b", " | b",\t"))
    {
        terms.push(&text[..at]);
        text = &text[at + 2..];
    }
    terms.push(text);
    terms
}

/// A stored value's media type, without its charset.
pub fn media_type(content: &Content) -> String {
    let known = content_type(content).unwrap_or("application/octet-stream".into());
    String::from_utf8_lossy(&known).into_owned()
}

/// The headers that describe a stored value. Protocol Buffers can store metadata that no header
/// can hold, and that is left out.
pub fn headers(content: &Content, bucket: &Bucket, style: Style) -> Vec<(HeaderName, HeaderValue)> {
    let metadata = content.metadata();
    let mut headers = Vec::new();
    let mut add = |name: Option<HeaderName>, value: &[u8]| {
        headers.extend(name.zip(HeaderValue::from_bytes(value).ok()));
    };
    let mut full_type = media_type(content).into_bytes();
    if let Some(charset) = &metadata.charset {
        full_type.extend([b"; charset=", &charset[..]].concat());
    }
    add(Some(header::CONTENT_TYPE), &full_type);
    if let Some(encoding) = &metadata.encoding {
        add(Some(header::CONTENT_ENCODING), encoding);
    }
    let links = link_header(&metadata.links, bucket, style);
    add(Some(header::LINK), links.as_bytes());
    if content.deleted {
        add(Some(DELETED), b"true");
    }
    let named =
        |prefix: &str, name| HeaderName::from_bytes(&[prefix.as_bytes(), name].concat()).ok();
    for (name, value) in &metadata.user {
        // A bare name, as Protocol Buffers stores, must not pass for a header such as Location.
        let start = name.get(..META.len()).unwrap_or_default();
        let is_whole = start.eq_ignore_ascii_case(META.as_bytes());
        add(named(if is_whole { "" } else { META }, name), value);
    }
    for entries in metadata.indexes.chunk_by(|a, b| a.0 == b.0) {
        let terms: Vec<_> = entries.iter().map(|(_, term)| term_bytes(term)).collect();
        add(named(INDEX, &entries[0].0), &terms.join(&b", "[..]));
    }
    headers
}

fn link_header(links: &[Link], bucket: &Bucket, style: Style) -> String {
    let mut header = String::new();
    for link in links {
        let (path, tag) = (style.link(&link.bucket, &link.key), encode(&link.tag));
        header += &format!("<{path}>; riaktag=\"{tag}\", ");
    }
    let (before, _) = style.link_parts();
    header + "<" + before + &encode(bucket.name()) + ">; rel=\"up\""
}
