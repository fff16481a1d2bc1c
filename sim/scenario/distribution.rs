//! How a workload's clients choose among its keys.

use ringsim_store::Cause;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::{Value, json};

use super::{read::read, table::schema};

/// How often each key is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Distribution {
    /// All alike.
    #[default]
    Uniform,
    /// Key k in proportion to 1 / k to this power.
    Zipf(f64),
}

impl Distribution {
    /// One of `keys`, from 0.
    #[inline]
    pub(crate) fn draw(self, keys: u32, cause: Cause) -> u32 {
        match self {
            Distribution::Uniform => cause.below(keys.into()) as u32,
            Distribution::Zipf(exponent) => zipf(keys, exponent, cause),
        }
    }
}

/// Draws from a curve that lies over the steps, and rejects what falls between the two.
/// `rand_distr` would use the platform's mathematics.
fn zipf(keys: u32, exponent: f64, cause: Cause) -> u32 {
    let (rest, log_keys) = (1.0 - exponent, libm::log(keys.into()));
    // The curve is 1 up to 1, and x to the minus exponent from there.
    let tail = if rest == 0.0 {
        log_keys
    } else {
        libm::expm1(rest * log_keys) / rest
    };
    let attempt = |attempt: u64| {
        let (draw, chance) = (cause.with(2 * attempt), cause.with(2 * attempt + 1));
        let area = draw.fraction() * (1.0 + tail) - 1.0;
        if area < 0.0 {
            return Some(0);
        }
        let x = libm::exp(if rest == 0.0 {
            area
        } else {
            libm::log1p(rest * area) / rest
        });
        let key = (x as u32).min(keys - 1);
        (chance.fraction() < libm::pow(x / f64::from(key + 1), exponent)).then_some(key)
    };
    (0..).find_map(attempt).unwrap_or(0)
}

impl Serialize for Distribution {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Distribution::Uniform => json!("uniform"),
            Distribution::Zipf(exponent) => json!({ "zipf": exponent }),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Distribution {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let table = value.as_object().filter(|it| it.len() == 1);
        let exponent = table.and_then(|it| read::<f64>(it.get("zipf")?).ok());
        let name = value.as_str().map(|it| it.trim().to_lowercase());
        match (name.as_deref(), exponent) {
            (Some("uniform"), _) => Ok(Distribution::Uniform),
            (Some("zipf" | "zipfian"), _) => Ok(Distribution::Zipf(1.0)),
            (_, Some(exponent @ 0.0..=10.0)) => Ok(Distribution::Zipf(exponent)),
            _ => Err(D::Error::custom(
                "expected \"uniform\", \"zipf\", or { zipf = 1.2 } with an exponent from 0 to 10",
            )),
        }
    }
}

schema!(Distribution, {"anyOf": [
    {"enum": ["uniform", "zipf"]},
    {
        "type": "object",
        "properties": {"zipf": {"type": "number", "minimum": 0, "maximum": 10}},
        "required": ["zipf"],
        "additionalProperties": false
    }
]});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_read_as_other_names_and_numbers_are() {
        for (written, exponent) in [(json!("Zipf"), 1.0), (json!({"zipf": "1.2"}), 1.2)] {
            assert_eq!(read(&written).ok(), Some(Distribution::Zipf(exponent)));
        }
    }

    #[test]
    fn zipf_keys_have_their_shares() {
        for exponent in [0.0, 0.5, 1.0, 1.2, 3.0] {
            let mut counts = [0.0; 5];
            for n in 0..50_000 {
                counts[Distribution::Zipf(exponent).draw(5, Cause(1).with(n)) as usize] += 1.0;
            }
            let weights = [1.0, 2.0, 3.0, 4.0, 5.0].map(|rank| libm::pow(rank, -exponent));
            for (count, weight) in counts.iter().zip(weights) {
                let error = count / 50_000.0 - weight / weights.iter().sum::<f64>();
                assert!(error.abs() < 0.007, "{exponent}: {counts:?}");
            }
        }
        assert_eq!(Distribution::Zipf(1.0).draw(1, Cause(1)), 0);
    }
}
