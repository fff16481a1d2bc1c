//! Solr schemas: which fields are indexed, and as what.

use std::cmp::Ordering;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use roxmltree::Node;

use super::kind::Kind;
use crate::Map;

/// The name of the schema that an index has unless it names another.
pub const DEFAULT_SCHEMA: &str = "_yz_default";

/// The fields that Riak adds to every document, and that a schema must therefore have.
const RIAK_FIELDS: [&str; 4] = ["_yz_id", "_yz_rt", "_yz_rb", "_yz_rk"];

/// How a field is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Field {
    pub kind: Kind,
    pub indexed: bool,
    pub stored: bool,
    pub multi_valued: bool,
    /// Where documents without it sort in either direction, beside those with it.
    pub missing: Option<Ordering>,
}

/// A Solr schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    xml: Bytes,
    fields: Map<String, Field>,
    /// Patterns with a `*` at one end, longest first.
    dynamic: Vec<(String, Field)>,
    /// `copyField` rules: a pattern and a destination.
    copies: Vec<(String, String)>,
    pub(super) default_field: Option<String>,
}

impl Schema {
    /// The default schema, which types fields by their suffixes.
    pub fn standard() -> Arc<Schema> {
        static STANDARD: LazyLock<Arc<Schema>> = LazyLock::new(|| {
            let xml = Bytes::from_static(include_bytes!("default_schema.xml"));
            Arc::new(Schema::parse(xml).expect("the default schema is valid"))
        });
        STANDARD.clone()
    }

    /// Reads a `schema.xml`.
    ///
    /// # Errors
    /// Says what is wrong with the XML, a field's type, or the fields that Riak needs.
    pub fn parse(xml: Bytes) -> Result<Schema, String> {
        let document = super::extract::parse_xml(&xml)?;
        let tagged = |tag: &'static str| {
            let has_tag = move |node: &Node| node.tag_name().name().eq_ignore_ascii_case(tag);
            document.descendants().filter(has_tag)
        };
        let types: Map<_, _> = tagged("fieldType")
            .filter_map(|node| Some((node.attribute("name")?, node)))
            .collect();
        let read = |node| read_field(node, &types);
        let mut dynamic: Vec<_> = tagged("dynamicField").map(read).collect::<Result<_, _>>()?;
        dynamic.sort_by_key(|(pattern, _)| std::cmp::Reverse(pattern.len()));
        let copy = |node| {
            Ok((
                attribute(node, "source")?.into(),
                attribute(node, "dest")?.into(),
            ))
        };
        let default_field = tagged("defaultSearchField").find_map(|node| node.text());
        let schema = Schema {
            fields: tagged("field").map(read).collect::<Result<_, _>>()?,
            dynamic,
            copies: tagged("copyField")
                .map(copy)
                .collect::<Result<_, String>>()?,
            default_field: default_field.map(|name| name.trim().into()),
            xml: xml.clone(),
        };
        match RIAK_FIELDS
            .iter()
            .find(|name| !schema.fields.contains_key(**name))
        {
            Some(name) => Err(format!(
                "the schema lacks the field {name}, which Riak needs"
            )),
            None => Ok(schema),
        }
    }

    /// The text that the schema was read from.
    pub fn xml(&self) -> &Bytes {
        &self.xml
    }

    /// How the field `name` is kept, unless the schema has no place for it.
    pub(super) fn field(&self, name: &str) -> Option<Field> {
        let dynamic = || self.dynamic.iter().find(|(pattern, _)| fits(pattern, name));
        let field = self.fields.get(name).or_else(|| Some(&dynamic()?.1));
        field.copied()
    }

    /// The fields that also receive the values of `name`.
    pub(super) fn copies_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let rules = self.copies.iter().filter(move |(from, _)| fits(from, name));
        rules.map(|(_, to)| to.as_str())
    }
}

/// Whether `name` fits a pattern, which may have a `*` at one end.
pub(super) fn fits(pattern: &str, name: &str) -> bool {
    match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(suffix), _) => name.ends_with(suffix),
        (_, Some(prefix)) => name.starts_with(prefix),
        _ => pattern == name,
    }
}

fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Result<&'a str, String> {
    node.attribute(name).ok_or_else(|| {
        let line = node.document().text_pos_at(node.range().start).row;
        format!("line {line}: <{}> has no {name}", node.tag_name().name())
    })
}

fn read_field(node: Node, types: &Map<&str, Node>) -> Result<(String, Field), String> {
    let (name, type_name) = (attribute(node, "name")?, attribute(node, "type")?);
    let Some(&field_type) = types.get(type_name) else {
        return Err(format!("the field {name} has the unknown type {type_name}"));
    };
    let flag = |flag, default| {
        let written = node.attribute(flag).or(field_type.attribute(flag));
        written.map_or(default, |text| text.eq_ignore_ascii_case("true"))
    };
    let field = Field {
        kind: Kind::of_class(attribute(field_type, "class")?),
        indexed: flag("indexed", true),
        stored: flag("stored", true),
        multi_valued: flag("multiValued", false),
        missing: (flag("sortMissingLast", false).then_some(Ordering::Greater)).or(flag(
            "sortMissingFirst",
            false,
        )
        .then_some(Ordering::Less)),
    };
    Ok((name.into(), field))
}
