//! `BUCKET:` before a name, which applies it to that bucket alone.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Check, UnknownCheck};

/// Parts `carts:r=1` into its bucket, if it has one, and the rest. A bucket's name may have colons,
/// and so may what follows a `=`, `<` or `>`.
pub fn split_bucket(text: &str) -> (Option<&str>, &str) {
    let name = text.split(['=', '<', '>']).next().unwrap_or(text);
    match name.rfind(':') {
        Some(at) => (Some(text[..at].trim()), &text[at + 1..]),
        None => (None, text),
    }
}

/// A check of a whole run, or of one bucket: `no-lost-updates`, or `carts:no-lost-updates`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub struct ScopedCheck {
    /// The check.
    pub check: Check,
    /// The bucket's name, whatever its type.
    pub bucket: Option<String>,
}

impl From<Check> for ScopedCheck {
    fn from(check: Check) -> Self {
        let bucket = None;
        ScopedCheck { check, bucket }
    }
}

impl PartialEq<Check> for ScopedCheck {
    fn eq(&self, check: &Check) -> bool {
        self.check == *check && self.bucket.is_none()
    }
}

impl FromStr for ScopedCheck {
    type Err = UnknownCheck;

    fn from_str(text: &str) -> Result<Self, UnknownCheck> {
        let (bucket, name) = split_bucket(text);
        Ok(ScopedCheck {
            check: name.parse()?,
            bucket: bucket.map(String::from),
        })
    }
}

impl From<String> for ScopedCheck {
    /// Takes a name that is no check's for an invariant's, which the scenario has yet to vouch for.
    fn from(text: String) -> Self {
        let (bucket, name) = split_bucket(&text);
        ScopedCheck {
            check: Check::or_invariant(name),
            bucket: bucket.map(String::from),
        }
    }
}

impl From<ScopedCheck> for String {
    fn from(scoped: ScopedCheck) -> String {
        scoped.to_string()
    }
}

impl fmt::Display for ScopedCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.bucket {
            Some(bucket) => f.pad(&format!("{bucket}:{}", self.check)),
            None => self.check.fmt(f),
        }
    }
}

impl schemars::JsonSchema for ScopedCheck {
    fn schema_name() -> Cow<'static, str> {
        "Check".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let names = Check::ALL.map(Check::name);
        let scoped = format!(":({})$", names.join("|"));
        let invariant = "^[A-Za-z_$][A-Za-z0-9_$]*$";
        schemars::json_schema!({
            "type": "string",
            "anyOf": [{ "enum": names }, { "pattern": scoped }, { "pattern": invariant }],
        })
    }
}
