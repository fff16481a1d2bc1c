//! Keys, values, sizes and probabilities.

use std::{fmt, ops::Deref, str::FromStr};

use bytes::Bytes;
use derive_more::{Display, From};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::{Value, json};

use super::{
    limits,
    table::{scalar, schema},
};

/// Bytes, written as text or as `{ hex = "…" }`. A bare number stands for its digits.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, From)]
#[from(Bytes, String)]
pub struct Blob(pub Bytes);

impl Blob {
    /// The bytes that a JSON value spells.
    pub(crate) fn from_json(value: &Value) -> Result<Self, String> {
        let bytes = match (value, value.get("hex")) {
            (Value::String(text), _) => text.clone().into_bytes(),
            (Value::Number(_) | Value::Bool(_), _) => value.to_string().into_bytes(),
            (Value::Object(table), Some(Value::String(digits))) if table.len() == 1 => {
                let digits: String = digits.split_whitespace().collect();
                hex::decode(digits.trim_start_matches("0x"))
                    .map_err(|cause| format!("bad hex: {cause}; write two hex digits a byte"))?
            }
            _ => return Err("expected text or { hex = \"…\" }; put JSON in 'quotes'".to_owned()),
        };
        if bytes.len() > limits::VALUE_BYTES {
            let (size, limit) = (bytes.len(), limits::VALUE_BYTES >> 20);
            return Err(format!("{size} bytes are past the limit of {limit} MiB"));
        }
        Ok(Self(bytes.into()))
    }

    /// Text if the bytes are UTF-8, and otherwise `{"hex": "…"}`.
    pub(crate) fn to_json(&self) -> Value {
        match std::str::from_utf8(self) {
            Ok(text) => text.into(),
            Err(_) => json!({"hex": hex::encode(&self.0)}),
        }
    }
}

impl Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<&str> for Blob {
    fn from(text: &str) -> Self {
        Self(Bytes::copy_from_slice(text.as_bytes()))
    }
}

impl fmt::Display for Blob {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match std::str::from_utf8(self) {
            Ok(text) => f.pad(text),
            Err(_) => write!(f, "0x{}", hex::encode(&self.0)),
        }
    }
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(&Value::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

schema!(Blob, {"anyOf": [
    {"type": ["string", "number"]},
    {"type": "object", "properties": {"hex": {"type": "string"}}, "required": ["hex"]}
]});

/// A probability or share, from 0 to 1. `"5%"` is 0.05.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Display)]
pub struct Fraction(pub f64);

impl FromStr for Fraction {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let share = match text.trim().strip_suffix('%') {
            Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
            None => text.trim().parse(),
        };
        let share = share.ok().filter(|share| (0.0..=1.0).contains(share));
        share.map(Self).ok_or_else(|| {
            format!("`{text}` is not a share: write 0 to 1, or a percentage such as \"5%\"")
        })
    }
}

scalar!(Fraction, "a number from 0 to 1", {"anyOf": [
    {"type": "number", "minimum": 0, "maximum": 1},
    {"type": "string", "pattern": "%$"}
]});

/// A number of bytes. As in `riak.conf`, `"1KB"` is 1,024.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        let number = lower.trim_end_matches(char::is_alphabetic);
        let shift = match &lower[number.len()..] {
            "" | "b" => Some(0),
            "kb" | "kib" => Some(10),
            "mb" | "mib" => Some(20),
            "gb" | "gib" => Some(30),
            _ => None,
        };
        let size = shift.zip(number.trim().parse::<f64>().ok());
        let size = size.map(|(shift, number)| number * f64::from(1u32 << shift));
        let size = size.filter(|size| (0.0..=u64::MAX as f64).contains(size));
        size.map(|size| Self(size as u64)).ok_or_else(|| {
            format!("`{text}` is not a size: write bytes, or a number with KB, MB or GB")
        })
    }
}

scalar!(Size, "bytes, or a size such as \"50MB\"", {"anyOf": [
    {"type": "integer", "minimum": 0},
    {"type": "string", "examples": ["50MB"]}
]});
