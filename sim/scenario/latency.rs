//! Distributions of delay. These are data: the world draws from them.

use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::{Map, Value, json};

use super::{
    Time, TimeRange,
    problem::{Problem, suggest},
    read::read,
    table::schema,
};

/// How long something takes.
#[derive(Clone, Debug, PartialEq)]
pub enum Latency {
    /// Fixed, or uniform over a range: `"1ms..5ms"`.
    Uniform(TimeRange),
    /// `{ exponential = { mean = "2ms" } }`
    Exponential {
        /// The mean.
        mean: Time,
    },
    /// `{ pareto = { scale = "1ms", shape = 1.5 } }`: `scale / U^(1/shape)`.
    Pareto {
        /// The least value.
        scale: Time,
        /// Above 0; the lower, the heavier the tail.
        shape: f64,
    },
    /// `{ lognormal = { median = "1ms", sigma = 0.5 } }`: `median * exp(sigma * Z)`.
    LogNormal {
        /// The median.
        median: Time,
        /// The standard deviation of the logarithm.
        sigma: f64,
    },
    /// `{ mixture = [{ weight = 0.9, latency = "1ms" }, …] }`. Weights are above 0, and relative.
    Mixture(Vec<(f64, Latency)>),
    /// `{ percentiles = { p50 = "1ms", p99 = "20ms" } }`, as points (percentile, delay) that
    /// ascend in both. They always run from 0 to 100; the delay is linear between them.
    Percentiles(Vec<(f64, Time)>),
}

impl Default for Latency {
    fn default() -> Self {
        Self::Uniform(TimeRange {
            low: Time::from_nanos(200_000),
            high: Time::from_nanos(1_000_000),
        })
    }
}

const KINDS: [&str; 6] = [
    "uniform",
    "exponential",
    "pareto",
    "lognormal",
    "mixture",
    "percentiles",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Exponential {
    mean: Time,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pareto {
    #[serde(alias = "xm", alias = "min")]
    scale: Time,
    #[serde(alias = "alpha")]
    shape: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LogNormal {
    median: Time,
    sigma: f64,
}

fn refuse<T>(message: impl Into<String>) -> Result<T, Problem> {
    Err(Problem::new("", message))
}

impl Latency {
    fn from_json(value: &Value) -> Result<Self, Problem> {
        let Value::Object(table) = value else {
            return read(value).map(Self::Uniform);
        };
        let (kind, settings) = kind_and_settings(table)?;
        match kind.to_lowercase().replace(['-', '_'], "").as_str() {
            "uniform" | "fixed" | "latency" => Self::from_json(&settings),
            "exponential" if settings.is_object() => {
                read(&settings).map(|Exponential { mean }| Self::Exponential { mean })
            }
            "exponential" => read(&settings).map(|mean| Self::Exponential { mean }),
            "pareto" => match read(&settings)? {
                Pareto { scale, shape } if shape > 0.0 => Ok(Self::Pareto { scale, shape }),
                _ => refuse("a Pareto distribution's shape must be above 0"),
            },
            "lognormal" => match read(&settings)? {
                LogNormal { median, sigma } if sigma >= 0.0 => {
                    Ok(Self::LogNormal { median, sigma })
                }
                _ => refuse("a log-normal distribution's sigma cannot be negative"),
            },
            "mixture" => mixture(read(&settings)?),
            "percentiles" => percentiles(read(&settings)?),
            _ => {
                let advice = suggest(&kind, &KINDS);
                refuse(format!("unknown distribution `{kind}`; {advice}"))
            }
        }
    }

    fn to_json(&self) -> Value {
        match self {
            Self::Uniform(range) => json!(range),
            Self::Exponential { mean } => json!({"exponential": {"mean": mean}}),
            Self::Pareto { scale, shape } => json!({"pareto": {"scale": scale, "shape": shape}}),
            Self::LogNormal { median, sigma } => {
                json!({"lognormal": {"median": median, "sigma": sigma}})
            }
            Self::Mixture(parts) => {
                let part =
                    |(weight, part): &(f64, Self)| json!({"weight": weight, "latency": part});
                json!({"mixture": parts.iter().map(part).collect::<Value>()})
            }
            Self::Percentiles(points) => {
                let points = points
                    .iter()
                    .map(|(at, time)| (at.to_string(), json!(time)));
                json!({"percentiles": points.collect::<Value>()})
            }
        }
    }
}

/// Splits `{ pareto = { … } }`, or `{ kind = "pareto", … }`.
fn kind_and_settings(table: &Map<String, Value>) -> Result<(String, Value), Problem> {
    let mut rest = table.clone();
    let mut take = |key| rest.shift_remove(key);
    if let Some(kind) = take("kind").or_else(|| take("distribution")) {
        return Ok((read(&kind)?, rest.into()));
    }
    let only = rest.into_iter().exactly_one();
    only.or_else(|_| {
        let kinds = KINDS.join(", ");
        refuse(format!("a latency table has one key, one of: {kinds}"))
    })
}

fn mixture(parts: Vec<Map<String, Value>>) -> Result<Latency, Problem> {
    if parts.is_empty() {
        return refuse("a mixture needs parts, such as { weight = 0.9, latency = \"1ms\" }");
    }
    let mut mixed = Vec::new();
    for mut part in parts {
        let weight: f64 = read(&part.shift_remove("weight").unwrap_or(json!(1)))?;
        if weight <= 0.0 || weight >= 1e18 {
            return refuse("a mixture's weights must be above 0 and below 1e18");
        }
        mixed.push((weight, Latency::from_json(&part.into())?));
    }
    Ok(Latency::Mixture(mixed))
}

fn percentiles(table: Map<String, Value>) -> Result<Latency, Problem> {
    let mut points = Vec::new();
    for (name, time) in &table {
        let Some(at) = percentile(name) else {
            return refuse(format!(
                "`{name}` is no percentile: write min, p50, p99, p999 or max"
            ));
        };
        if time.is_object() {
            return refuse("quote a percentile that has a dot: \"p99.9\", or write p999");
        }
        points.push((at, read::<Time>(time)?));
    }
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (Some(&first), Some(&last)) = (points.first(), points.last()) else {
        return refuse("give at least one percentile, such as p50 = \"1ms\"");
    };
    if !points.is_sorted_by(|a, b| a.0 < b.0 && a.1 <= b.1) {
        return refuse("give each percentile once, and no higher one a shorter delay");
    }
    if first.0 > 0.0 {
        points.insert(0, (0.0, first.1));
    }
    if last.0 < 100.0 {
        points.push((100.0, last.1));
    }
    Ok(Latency::Percentiles(points))
}

fn percentile(name: &str) -> Option<f64> {
    let digits = match name {
        "min" => "0",
        "median" => "50",
        "max" => "100",
        other => other.trim_start_matches(['p', 'P']),
    };
    // p999 is the 99.9th.
    let digits = match digits.strip_prefix("99") {
        Some(decimals) if !decimals.starts_with('.') => format!("99.{decimals}"),
        _ => digits.to_owned(),
    };
    digits.parse().ok().filter(|at| (0.0..=100.0).contains(at))
}

impl Serialize for Latency {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Latency {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(&Value::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

schema!(Latency, {
    "type": ["string", "object"],
    "examples": [
        "1ms..5ms",
        {"exponential": {"mean": "2ms"}},
        {"pareto": {"scale": "1ms", "shape": 1.5}},
        {"lognormal": {"median": "1ms", "sigma": 0.5}},
        {"mixture": [{"weight": 0.9, "latency": "1ms"}, {"weight": 0.1, "latency": "50ms"}]},
        {"percentiles": {"min": "200us", "p50": "1ms", "p99": "20ms"}}
    ]
});
