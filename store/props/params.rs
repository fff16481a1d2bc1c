//! A request's parameters.

use std::{str::FromStr, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Quorum, SyncOnWrite, scalar};

macro_rules! parameters {
    ($($(#[$attribute:meta])* $name:ident: $type:ty,)*) => {
        /// Riak's request parameters. Those left out come from the bucket, or Riak's defaults.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct Params {
            $(
                $(#[$attribute])*
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $name: Option<$type>,
            )*
        }
    };
}

parameters! {
    /// Replies that a read needs.
    #[serde(alias = "r_val")]
    r: Quorum,
    /// Replicas that must take up a write.
    #[serde(alias = "w_val")]
    w: Quorum,
    /// Replicas that must hand a write to their backend.
    dw: Quorum,
    /// Stands in for `r` and `w` in a delete.
    rw: Quorum,
    /// Replies from primaries that a read needs.
    pr: Quorum,
    /// Primaries that must store a write.
    pw: Quorum,
    /// Distinct nodes that must store a write.
    node_confirms: Quorum,
    /// Uses only this many of the bucket's replicas.
    n_val: u16,
    /// Whether a replica's not-found counts towards `r`.
    notfound_ok: bool,
    /// Whether a read gives up once a majority has not found the key.
    basic_quorum: bool,
    /// Whether fallbacks stand in for primaries that are down.
    sloppy_quorum: bool,
    /// When the coordinator gives up: milliseconds, or a duration. Riak's default is 60 s.
    #[serde(serialize_with = "write_timeout", deserialize_with = "read_timeout")]
    #[schemars(with = "Option<serde_json::Value>")]
    timeout: Duration,
    /// Whether a put answers with the stored object.
    #[serde(alias = "returnbody")]
    return_body: bool,
    /// Whether a put fails if the key exists.
    if_none_match: bool,
    /// Whether a put fails if the key has changed since its context was read.
    if_not_modified: bool,
    /// Whether a put or delete reads the key first, as over HTTP. The read starts read repair,
    /// and a delete of a missing key then writes nothing.
    read_first: bool,
    /// Whether reading a tombstone gives its context.
    #[serde(alias = "deleted_vclock")]
    deletedvclock: bool,
    /// Whether a put stores its object with the given clock, without a coordinator.
    asis: bool,
    /// Which replicas flush a write before they acknowledge it.
    sync_on_write: SyncOnWrite,
    /// Whether a forwarded put is sent to another coordinator when the first is silent.
    retry_put_coordinator_failure: bool,
    /// Whether a put polls the replicas for load before it is forwarded.
    mbox_check: bool,
}

struct Timeout(Duration);

impl FromStr for Timeout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unit = if text.trim().parse::<f64>().is_ok() {
            "ms"
        } else {
            ""
        };
        scalar::parse_duration(&format!("{text}{unit}")).map(Self)
    }
}

fn read_timeout<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let Timeout(timeout) = scalar::deserialize(deserializer, "milliseconds, or a duration")?;
    Ok(Some(timeout))
}

fn write_timeout<S: Serializer>(timeout: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
    timeout.map(scalar::format_duration).serialize(to)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_bare_timeout_is_milliseconds() {
        for written in [json!(1500), json!("1500"), json!("1.5s")] {
            let params: Params = from_value(json!({"timeout": written})).unwrap();
            assert_eq!(params.timeout, Some(Duration::from_millis(1500)));
            assert_eq!(json!(params), json!({"timeout": "1500ms"}));
        }
    }
}
