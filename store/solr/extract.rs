//! From a stored value to named fields, by its content type.

use roxmltree::{Document, Node};
use serde_json::Value;

use crate::Content;
use crate::object::datatype::Kind;

/// Deeper XML is refused, as deeper JSON is by its parser.
const MAX_XML_DEPTH: usize = 128;

/// Names and values, with a name repeated for each of its values.
pub(super) type Fields = Vec<(String, String)>;

/// The fields of a value. One that its extractor cannot read gives only `_yz_err`.
pub(super) fn extract(content: &Content) -> Fields {
    let mut fields = Fields::new();
    if read(content, &mut fields).is_none() {
        fields = vec![("_yz_err".into(), "1".into())];
    }
    fields
}

fn read(content: &Content, fields: &mut Fields) -> Option<()> {
    if let Some(state) = &content.crdt {
        let name = match state.kind() {
            Kind::Map => "",
            other => other.name(),
        };
        flatten_json(name, &state.value().to_json(), fields);
        return Some(());
    }
    let content_type = content
        .metadata()
        .content_type
        .as_deref()
        .unwrap_or_default();
    let media_type = content_type
        .split(|&byte| byte == b';')
        .next()?
        .trim_ascii();
    match &media_type.to_ascii_lowercase()[..] {
        b"application/json" => {
            flatten_json("", &serde_json::from_slice(&content.value).ok()?, fields)
        }
        b"application/xml" | b"text/xml" => {
            flatten_xml("", parse_xml(&content.value).ok()?.root_element(), fields);
        }
        b"text/plain" => fields.push(("text".into(), str::from_utf8(&content.value).ok()?.into())),
        _ => {}
    }
    Some(())
}

fn joined(outer: &str, inner: &str) -> String {
    match outer {
        "" => inner.into(),
        _ => format!("{outer}.{inner}"),
    }
}

fn flatten_json(name: &str, value: &Value, fields: &mut Fields) {
    match value {
        Value::Null => {}
        Value::Object(members) => {
            for (inner, value) in members {
                flatten_json(&joined(name, inner), value, fields);
            }
        }
        Value::Array(items) => items
            .iter()
            .for_each(|item| flatten_json(name, item, fields)),
        Value::String(text) => fields.push((name.into(), text.clone())),
        scalar => fields.push((name.into(), scalar.to_string())),
    }
}

fn flatten_xml(outer: &str, element: Node, fields: &mut Fields) {
    let name = joined(outer, element.tag_name().name());
    for attribute in element.attributes() {
        fields.push((
            format!("{name}@{}", attribute.name()),
            attribute.value().into(),
        ));
    }
    for child in element.children() {
        if child.is_element() {
            flatten_xml(&name, child, fields);
        } else if let Some(text) = child
            .text()
            .filter(|t| child.is_text() && !t.trim().is_empty())
        {
            fields.push((name.clone(), text.into()));
        }
    }
}

/// Parses XML with no DTD and a bounded depth.
pub(super) fn parse_xml(bytes: &[u8]) -> Result<Document<'_>, String> {
    let text = str::from_utf8(bytes)
        .map_err(|error| format!("bad_character: the XML is not UTF-8: {error}"))?;
    let document = Document::parse(text).map_err(|error| error.to_string())?;
    let too_deep = |node: Node| node.ancestors().nth(MAX_XML_DEPTH).is_some();
    if document.descendants().any(too_deep) {
        return Err(format!(
            "the XML nests more than {MAX_XML_DEPTH} elements deep"
        ));
    }
    Ok(document)
}
