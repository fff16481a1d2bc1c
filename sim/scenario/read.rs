//! Turns a parsed document into typed values, and says where it went wrong.
//!
//! This deserializer is where the format is forgiving: numbers and booleans may be quoted, text
//! may be a bare number, one item stands for a list of one, and names ignore case and hyphens.

use serde::de::{
    self, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, Unexpected, Visitor,
};
use serde_json::Value;

use super::{
    problem::{Problem, Within},
    table::{REST, TAG},
};

/// Reads `value` as a `T`.
pub(super) fn read<T: de::DeserializeOwned>(value: &Value) -> Result<T, Problem> {
    T::deserialize(Reader::new(value))
}

#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    value: &'a Value,
    /// The keys of this table that an enclosing type has taken.
    taken: &'static [&'static str],
    /// Those that the type around that one has taken: `drop` is within a step, and has `*`.
    taken_outside: &'static [&'static str],
}

impl<'a> Reader<'a> {
    pub(super) fn new(value: &'a Value) -> Self {
        Self {
            value,
            taken: &[],
            taken_outside: &[],
        }
    }

    fn entries(self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let all = self.value.as_object().into_iter().flatten();
        all.map(|(key, value)| (key.as_str(), value))
            .filter(move |(key, _)| !self.taken.contains(key) && !self.taken_outside.contains(key))
    }

    fn mismatch(self, expected: &str) -> Problem {
        let found = match self.value {
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "a table".to_owned(),
            scalar => scalar.to_string(),
        };
        Problem::custom(format!("expected {expected}, found {found}"))
    }

    fn text(self) -> Option<String> {
        match self.value {
            Value::String(text) => Some(text.clone()),
            Value::Number(_) | Value::Bool(_) => Some(self.value.to_string()),
            _ => None,
        }
    }

    fn number<T: std::str::FromStr>(self) -> Option<T> {
        let text = self.text()?.trim().replace('_', "");
        text.strip_suffix(".0").unwrap_or(&text).parse().ok()
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            match (self.number::<$type>(), self.number::<f64>()) {
                (Some(number), _) => visitor.$visit(number),
                (None, Some(large)) if large >= <$type>::MAX as f64 => {
                    Err(Problem::custom(format!("{} is far past the limit", self.value)))
                }
                (None, Some(negative)) if negative < 0.0 && <$type>::MIN == 0 => {
                    Err(self.mismatch("a whole number that is not negative"))
                }
                _ => Err(self.mismatch("a whole number")),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'de> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::Array(_) => self.deserialize_seq(visitor),
            Value::Object(_) => self.deserialize_map(visitor),
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Null => visitor.visit_unit(),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(number), _) => visitor.visit_u64(number),
                (_, Some(number)) => visitor.visit_i64(number),
                _ => visitor.visit_f64(number.as_f64().unwrap_or(f64::NAN)),
            },
        }
    }

    integers! {
        deserialize_u8 visit_u8 u8,
        deserialize_u16 visit_u16 u16,
        deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64,
        deserialize_i64 visit_i64 i64,
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let number = self.number::<f64>().filter(|number| number.is_finite());
        visitor.visit_f64(number.ok_or_else(|| self.mismatch("a number"))?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let text = self.text().unwrap_or_default();
        match text.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" => visitor.visit_bool(true),
            "false" | "no" | "off" => visitor.visit_bool(false),
            _ => Err(self.mismatch("true or false")),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_string(self.text().ok_or_else(|| self.mismatch("text"))?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::Array(items) => visitor.visit_seq(Items(items.iter().enumerate())),
            one => {
                let items = Items(std::slice::from_ref(one).iter().enumerate());
                visitor.visit_seq(items).map_err(Problem::outward)
            }
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, n: usize, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::Array(items) if items.len() == n => self.deserialize_seq(visitor),
            Value::Array(items) => Err(Problem::custom(format!(
                "expected a list of {n} items, found {}",
                items.len()
            ))),
            _ => Err(self.mismatch(&format!("a list of {n} items"))),
        }
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        n: usize,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.deserialize_tuple(n, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if !self.value.is_object() {
            return Err(self.mismatch("a table"));
        }
        let entries = self.entries().map(|(key, value)| (key, Reader::new(value)));
        visitor.visit_map(Entries(entries, None))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        if !self.value.is_object() {
            return Err(self.mismatch("a table"));
        }
        let inner = fields.iter().find(|field| [TAG, REST].contains(field));
        let remaining = Reader {
            taken: fields,
            taken_outside: self.taken,
            ..self
        };
        let rest = inner.map(|key| (*key, remaining));
        let own = self
            .entries()
            .filter(|(key, value)| !value.is_null() && inner != Some(key))
            .filter(|(key, _)| inner.is_none() || fields.contains(key))
            .map(|(key, value)| (key, Reader::new(value)));
        visitor.visit_map(Entries(rest.into_iter().chain(own), None))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let is_step = self.taken.contains(&TAG);
        let name = match self.value.get(TAG) {
            Some(name) if is_step => Reader::new(name),
            None if is_step => return Err(Problem::missing_field(TAG)),
            _ => self,
        };
        let written = name.text().ok_or_else(|| name.mismatch("a name"))?;
        let plain = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
        let wanted = plain(&written);
        match variants.iter().find(|known| plain(known) == wanted) {
            Some(variant) if is_step => visitor.visit_enum(Variant(variant, self)),
            Some(variant) => visitor.visit_enum(variant.into_deserializer()),
            None if is_step => Err(Problem::unknown_variant(&written, variants).within(TAG)),
            None => Err(Problem::unknown_variant(&written, variants)),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 f32 char str bytes byte_buf unit unit_struct identifier ignored_any
    }
}

struct Items<'a>(std::iter::Enumerate<std::slice::Iter<'a, Value>>);

impl<'de> de::SeqAccess<'de> for Items<'de> {
    type Error = Problem;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Problem> {
        let Some((index, item)) = self.0.next() else {
            return Ok(None);
        };
        let item = seed.deserialize(Reader::new(item));
        item.map(Some).within(index + 1)
    }
}

/// The entries to come, and the one whose key has been read.
struct Entries<'a, I>(I, Option<(&'a str, Reader<'a>)>);

impl<'de, I: Iterator<Item = (&'de str, Reader<'de>)>> de::MapAccess<'de> for Entries<'de, I> {
    type Error = Problem;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Problem> {
        self.1 = self.0.next();
        let Some((key, _)) = self.1 else {
            return Ok(None);
        };
        let read = seed.deserialize(key.into_deserializer());
        read.map(Some).within(key)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        let (key, reader) = self
            .1
            .ok_or_else(|| Problem::custom("a value has no key"))?;
        seed.deserialize(reader)
            .map_err(|problem| match reader.taken {
                [] => problem.within(key),
                siblings => problem.also_known(siblings),
            })
    }
}

/// A step's action: its name, and the keys that the step left to it.
struct Variant<'a>(&'static str, Reader<'a>);

impl<'de> de::EnumAccess<'de> for Variant<'de> {
    type Error = Problem;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self), Problem> {
        let name: de::value::StrDeserializer<Problem> = self.0.into_deserializer();
        Ok((seed.deserialize(name)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'de> {
    type Error = Problem;

    fn unit_variant(self) -> Result<(), Problem> {
        match self.1.entries().next() {
            Some((key, _)) => Err(Problem::unknown_field(key, &[]).within(key)),
            None => Ok(()),
        }
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Problem> {
        seed.deserialize(self.1)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Problem> {
        Err(Problem::invalid_type(Unexpected::Map, &visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.1.deserialize_struct(self.0, fields, visitor)
    }
}
