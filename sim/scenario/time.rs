//! Durations, ranges of them, and signed ones.

use std::{fmt, str::FromStr, time::Duration};

use derive_more::{Deref, Display, From};
use ringsim_store::props::scalar::{format_duration, parse_duration};

use super::table::scalar;

/// A duration, written as text: `"150us"`, `"1m 30s"`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deref, Display, From,
)]
#[display("{}", format_duration(*_0))]
pub struct Time(pub Duration);

impl Time {
    /// That many seconds.
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    /// That many nanoseconds.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(Duration::from_nanos(nanos))
    }

    /// Its length in nanoseconds.
    pub fn nanos(self) -> u64 {
        self.0.as_nanos().try_into().unwrap_or(u64::MAX)
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains("..") {
            return Err(format!("`{text}` is a range, and this takes one duration"));
        }
        parse_duration(text).map(Self)
    }
}

scalar!(Time, "a duration such as \"30s\"", {"type": "string", "examples": ["30s"]});

/// One duration, or a uniform draw between two: `"1ms..5ms"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TimeRange {
    /// The shortest.
    pub low: Time,
    /// The longest; at least `low`.
    pub high: Time,
}

impl TimeRange {
    /// From `low` to `high` seconds.
    pub const fn seconds(low: u64, high: u64) -> Self {
        Self {
            low: Time::seconds(low),
            high: Time::seconds(high),
        }
    }
}

impl From<Time> for TimeRange {
    fn from(time: Time) -> Self {
        Self {
            low: time,
            high: time,
        }
    }
}

impl FromStr for TimeRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((low, high)) = text.split_once("..") else {
            return text.parse::<Time>().map(Self::from);
        };
        let (low, high) = (low.parse()?, high.trim_start_matches('=').parse()?);
        if low > high {
            return Err(format!(
                "the range `{text}` runs backwards: write \"{high}..{low}\""
            ));
        }
        Ok(Self { low, high })
    }
}

impl fmt::Display for TimeRange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.low == self.high {
            return self.low.fmt(f);
        }
        write!(f, "{}..{}", self.low, self.high)
    }
}

scalar!(TimeRange, "a duration such as \"30s\", or a range such as \"1s..5s\"", {
    "type": "string", "examples": ["30s", "1ms..5ms"]
});

/// How many seconds a clock counts in each true one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClockRate {
    billionths: u64,
}

impl ClockRate {
    /// That of a clock which keeps time.
    pub const TRUE: Self = Self {
        billionths: 1_000_000_000,
    };

    /// The nanoseconds that the clock counts in a true `span`.
    #[inline]
    pub(crate) fn ticks_in(self, span: u64) -> u64 {
        if self == Self::TRUE {
            return span;
        }
        let ticks = u128::from(span) * u128::from(self.billionths);
        (ticks / u128::from(Self::TRUE.billionths)).min(u64::MAX.into()) as u64
    }

    /// The shortest true span in which it counts `ticks`.
    #[inline]
    pub(crate) fn time_for(self, ticks: u64) -> u64 {
        if self == Self::TRUE {
            return ticks;
        }
        let span = u128::from(ticks) * u128::from(Self::TRUE.billionths);
        (span.div_ceil(self.billionths.into())).min(u64::MAX.into()) as u64
    }
}

impl Default for ClockRate {
    fn default() -> Self {
        Self::TRUE
    }
}

impl FromStr for ClockRate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (slowest, fastest) = super::limits::CLOCK_RATE.into_inner();
        match text.trim().parse::<f64>() {
            Ok(rate) if (slowest..=fastest).contains(&rate) => Ok(Self {
                billionths: (rate * Self::TRUE.billionths as f64).round() as u64,
            }),
            _ => Err(format!(
                "`{text}` is not a clock's rate: write {slowest} to {fastest}, where 1 keeps time"
            )),
        }
    }
}

impl fmt::Display for ClockRate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (self.billionths as f64 / Self::TRUE.billionths as f64).fmt(f)
    }
}

scalar!(ClockRate, "a number, where 1 keeps time", {"type": "number", "minimum": 0.001, "maximum": 20});

/// A signed duration: `"-30s"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Offset {
    /// Its length in nanoseconds.
    pub nanos: i64,
}

impl FromStr for Offset {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (sign, size) = match text.strip_prefix(['-', '−']) {
            Some(size) => (-1, size),
            None => (1, text.strip_prefix('+').unwrap_or(text)),
        };
        Ok(Self {
            nanos: sign * size.parse::<Time>()?.nanos().cast_signed(),
        })
    }
}

impl fmt::Display for Offset {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sign = if self.nanos < 0 { "-" } else { "" };
        write!(f, "{sign}{}", Time::from_nanos(self.nanos.unsigned_abs()))
    }
}

scalar!(Offset, "a duration such as \"-30s\"", {"type": "string", "examples": ["-30s"]});

/// A duration that keeps its spelling, because a metric is named after it.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
#[display("{text}")]
pub struct Delay {
    /// The duration.
    pub time: Time,
    /// As it was written.
    pub text: String,
}

impl FromStr for Delay {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self {
            time: text.parse()?,
            text: text.trim().to_owned(),
        })
    }
}

scalar!(Delay, "a duration such as \"10ms\"", {"type": "string", "examples": ["10ms"]});
