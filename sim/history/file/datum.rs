//! The values that JSON and EDN have in common.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::Format;

/// How deeply values may nest. It is also serde_json's limit.
pub const NESTING_LIMIT: usize = 128;

/// A value in a history file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Datum<'a> {
    #[default]
    Nil,
    Int(i64),
    Text(Cow<'a, str>),
    /// An EDN keyword, without its colon. JSON has a string for it.
    Keyword(&'a str),
    /// Any other single token, as it is spelled: `true`, `1.5`, a symbol.
    Token(Cow<'a, str>),
    List(Vec<Datum<'a>>),
    Map(Vec<(Datum<'a>, Datum<'a>)>),
}

impl<'a> Datum<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Datum::Text(text.into())
    }

    pub fn unsigned(number: u64) -> Self {
        i64::try_from(number).map_or_else(|_| Datum::Token(number.to_string().into()), Datum::Int)
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Datum::List(items.into_iter().collect())
    }

    /// Text, or `{hex: "…"}` for bytes that are not UTF-8.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Datum::Text(text.into()),
            Err(_) => Datum::Map(vec![(
                Datum::Keyword("hex"),
                Datum::text(hex::encode(bytes)),
            )]),
        }
    }

    /// A map whose order of entries does not matter.
    pub fn map(mut entries: Vec<(Datum<'a>, Datum<'a>)>) -> Self {
        entries.sort();
        Datum::Map(entries)
    }

    /// The text of a keyword, or of a string in its place.
    pub fn name(&self) -> Option<&str> {
        match self {
            Datum::Keyword(name) => Some(name),
            Datum::Text(name) => Some(name.strip_prefix(':').unwrap_or(name)),
            _ => None,
        }
    }

    /// The two items of a list of two. An error names the `shape` that was expected.
    pub fn into_pair(self, shape: &str) -> Result<(Self, Self), String> {
        match self {
            Datum::List(mut items) if items.len() == 2 => {
                Ok((std::mem::take(&mut items[0]), std::mem::take(&mut items[1])))
            }
            other => Err(format!("the value is {other}, and must be a pair: {shape}")),
        }
    }

    /// Appends its text in `format`. In EDN, equal values and only those have equal text.
    pub fn write(&self, format: Format, out: &mut Vec<u8>) {
        let edn = format == Format::Edn;
        match self {
            Datum::Nil => out.extend(if edn { &b"nil"[..] } else { b"null" }),
            Datum::Int(number) => out.extend(itoa::Buffer::new().format(*number).as_bytes()),
            Datum::Keyword(name) if edn => {
                out.push(b':');
                out.extend(name.as_bytes());
            }
            Datum::Keyword(text) => write_string(text, out),
            Datum::Text(text) => write_string(text, out),
            Datum::Token(token) => out.extend(token.as_bytes()),
            Datum::List(items) => {
                out.push(b'[');
                for (position, item) in items.iter().enumerate() {
                    out.extend((position > 0).then_some(if edn { b' ' } else { b',' }));
                    item.write(format, out);
                }
                out.push(b']');
            }
            Datum::Map(entries) => write_map(entries, format, out),
        }
    }
}

/// Clojure's reader takes all of JSON's escapes.
fn write_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("writing a string to memory cannot fail");
}

pub(super) fn write_map(entries: &[(Datum<'_>, Datum<'_>)], format: Format, out: &mut Vec<u8>) {
    let (between, within): (&[u8], u8) = match format {
        Format::Edn => (b", ", b' '),
        Format::JsonLines => (b",", b':'),
    };
    out.push(b'{');
    for (position, (key, value)) in entries.iter().enumerate() {
        out.extend(if position > 0 { between } else { b"" });
        key.write(format, out);
        out.push(within);
        value.write(format, out);
    }
    out.push(b'}');
}

/// EDN, cut short to suit a message.
impl fmt::Display for Datum<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write(Format::Edn, &mut text);
        f.write_str(&crate::words::shortened(&text))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Datum<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DatumVisitor)
    }
}

struct DatumVisitor;

impl<'de> Visitor<'de> for DatumVisitor {
    type Value = Datum<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Datum::Nil)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self::Value, E> {
        Ok(Datum::Token(if value { "true" } else { "false" }.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self::Value, E> {
        Ok(Datum::Int(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self::Value, E> {
        Ok(Datum::unsigned(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
        // JSON has one kind of number, so 3.0 is 3.
        let text = value.to_string();
        Ok(text.parse().map_or(Datum::Token(text.into()), Datum::Int))
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Self::Value, E> {
        Ok(Datum::Text(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Self::Value, E> {
        Ok(Datum::Text(value.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Datum::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Datum::map)
    }
}
