//! `[machines]`: what each node runs on, and what its work costs there.

use std::str::FromStr;

use derive_more::Display;

use super::table::{scalar, table};
use super::{Latency, Size, Time};

table! {
    /// What each node runs on. Its vnodes share one disk. What is left out sets no limit.
    pub struct Machines {
        /// The cores that a node's vnodes and coordinators share. It may be a fraction.
        cores: Option<f64>,
        /// What a node's link carries, each way.
        bandwidth: Option<Bandwidth>,
        /// What a node's disk writes, and reads for a transfer.
        disk_bandwidth: Option<Bandwidth>,
        /// How long work takes on one core.
        cpu: Costs,
    }
}

table! {
    /// How long work takes on one core. The defaults were measured on Riak.
    pub struct Costs {
        /// A get, on the node that was asked.
        get: Latency = microseconds(500),
        /// A put, on the node that was asked.
        put: Latency = microseconds(600),
        /// A read, on each vnode.
        replica_get: Latency = microseconds(150),
        /// A write, on each vnode.
        replica_put: Latency = microseconds(280),
    }
}

fn microseconds(count: u64) -> Latency {
    Latency::Uniform(Time::from_nanos(count * 1000).into())
}

/// Bytes a second. `"1Gbit"` is 1,000,000,000 bits, and `"1MB"` is a [`Size`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub struct Bandwidth(pub u64);

impl Bandwidth {
    /// How many nanoseconds `bytes` take.
    #[inline]
    pub(crate) fn time_for(self, bytes: usize) -> u64 {
        (bytes as f64 * 1e9 / self.0 as f64) as u64
    }
}

impl FromStr for Bandwidth {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount = text.trim().trim_end_matches("/s");
        let number = amount.trim_end_matches(char::is_alphabetic);
        let unit = &amount[number.len()..];
        if ["kb", "Kb", "mb", "Mb", "gb", "Gb"].contains(&unit) {
            return Err(format!(
                "`{text}` could be bits or bytes: write `{amount}it` or `{}`",
                amount.to_uppercase()
            ));
        }
        let bits = ["bit", "bits", "bps"]
            .iter()
            .find_map(|end| unit.strip_suffix(end));
        let bytes = match bits.map(str::to_lowercase) {
            Some(prefix) => {
                let power = ["", "k", "m", "g"].iter().position(|it| *it == prefix);
                let bits = power.zip(number.trim().parse::<f64>().ok());
                bits.map(|(power, bits)| (bits * 1000u64.pow(power as u32) as f64 / 8.0) as u64)
            }
            None => amount.parse().ok().map(|size: Size| size.0),
        };
        bytes.filter(|bytes| *bytes > 0).map(Self).ok_or_else(|| {
            format!("`{text}` is not a bandwidth: write what passes in a second, such as \"1Gbit\" or \"200MB\"")
        })
    }
}

scalar!(Bandwidth, "a bandwidth such as \"1Gbit\" or \"200MB\"", {"anyOf": [
    {"type": "integer", "minimum": 1},
    {"type": "string", "examples": ["1Gbit", "200MB"]}
]});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bandwidths_are_read_as_people_write_them() {
        for text in ["1Gbit", "1 Gbit/s", "1000Mbps", "0.125e9", "1000000 kbit"] {
            assert_eq!(text.parse(), Ok(Bandwidth(125_000_000)), "{text}");
        }
        assert_eq!("2MB/s".parse(), Ok(Bandwidth(2 << 20)));
        for text in ["1Gb", "1gb", "0", "-1Gbit", "fast", "1Xbit", "NaNbit", ""] {
            assert!(text.parse::<Bandwidth>().is_err(), "{text}");
        }
    }
}
