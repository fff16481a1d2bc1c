//! The macro that declares a table of the file format.

use serde::Serialize;
use serde_json::{Map, Value};

/// The key whose value names a step's action. The action takes the step's other keys.
pub(super) const TAG: &str = "do";
/// Stands for the keys that a table leaves to a table within it.
pub(super) const REST: &str = "*";

/// Keys that take one item or a list.
const SELECTORS: [&str; 4] = ["node", "from", "to", "messages"];

/// Declares a table in which every key has a default and an unknown key is an error.
/// It serialises without the keys that are at their default.
///
/// A field is `name [as "key"]: Type [= default]`. Those after `unwritten` are not in the file.
macro_rules! table {
    (
        $(#[$table_attribute:meta])*
        pub struct $table:ident {
            $($(#[$attribute:meta])* $field:ident $(as $key:literal)?: $type:ty $(= $default:expr)?,)*
        }
        $(unwritten { $($(#[$extra_attribute:meta])* $extra:ident: $extra_type:ty,)* })?
    ) => {
        #[derive(Clone, Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        $(#[$table_attribute])*
        pub struct $table {
            $($(#[$attribute])* $(#[serde(rename = $key)])? pub $field: $type,)*
            $($($(#[$extra_attribute])* #[serde(skip)] pub $extra: $extra_type,)*)?
        }

        impl Default for $table {
            fn default() -> Self {
                Self {
                    $($field: table!(@first $($default,)? Default::default()),)*
                    $($($extra: Default::default(),)*)?
                }
            }
        }

        impl serde::Serialize for $table {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let defaults = Self::default();
                let mut map = serde_json::Map::new();
                $(
                    let key = table!(@first $($key,)? stringify!($field));
                    if self.$field != defaults.$field || key == $crate::scenario::table::TAG {
                        $crate::scenario::table::insert(&mut map, key, &self.$field)
                            .map_err(serde::ser::Error::custom)?;
                    }
                )*
                map.serialize(serializer)
            }
        }
    };
    (@first $first:expr $(, $other:expr)?) => {
        $first
    };
}
pub(super) use table;

/// Adds a field to a table that is being written, flattening [`TAG`] and [`REST`].
pub(super) fn insert(
    map: &mut Map<String, Value>,
    key: &str,
    field: &impl Serialize,
) -> serde_json::Result<()> {
    match (key, serde_json::to_value(field)?) {
        (TAG, Value::Object(variant)) => {
            for (name, own_keys) in variant {
                map.insert(TAG.to_owned(), name.into());
                insert(map, REST, &own_keys)?;
            }
        }
        (REST, Value::Object(inner)) => {
            map.extend(inner.into_iter().map(|(key, value)| match value {
                // People write `node = 2`, not `node = [2]`.
                Value::Array(mut one) if one.len() == 1 && SELECTORS.contains(&&*key) => {
                    (key, one.remove(0))
                }
                value => (key, value),
            }));
        }
        (_, value) => drop(map.insert(key.to_owned(), value)),
    }
    Ok(())
}

/// For `skip_serializing_if`.
pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Gives a type that has `FromStr` and `Display` its serde and schema, as one scalar.
macro_rules! scalar {
    ($type:ident, $expecting:literal, $schema:tt) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let text = self.to_string();
                match text.parse::<serde_json::Number>() {
                    Ok(number) => number.serialize(serializer),
                    Err(_) => serializer.serialize_str(&text),
                }
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                ringsim_store::props::scalar::deserialize(from, $expecting)
            }
        }

        $crate::scenario::table::schema!($type, $schema);
    };
}
pub(super) use scalar;

/// Gives a type a literal JSON Schema.
macro_rules! schema {
    ($type:ident, $schema:tt) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(super) use schema;
