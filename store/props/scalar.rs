//! Values that people write either bare or in quotes, such as `2` and `"2"`.

use std::{fmt, marker::PhantomData, str::FromStr, time::Duration};

use serde::de::{Deserializer, Error, Visitor};

/// Reads a number or a string through `T`'s [`FromStr`]. `expecting` describes a good value.
pub fn deserialize<'de, D, T>(deserializer: D, expecting: &'static str) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: fmt::Display>,
{
    deserializer.deserialize_any(Scalar(expecting, PhantomData))
}

struct Scalar<T>(&'static str, PhantomData<T>);

impl<T: FromStr<Err: fmt::Display>> Visitor<'_> for Scalar<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

/// The longest duration that may be written: ten years.
pub const MAX_DURATION: Duration = Duration::from_secs(3650 * 86_400);

/// Parses a duration such as `150us`, `1m 30s` or `30 s`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    // The longest duration has 18 digits in nanoseconds. With many more, humantime can panic.
    let parsed = match text.bytes().filter(u8::is_ascii_digit).count() {
        // It reads `M` as months, which nobody who writes `5M` here means.
        ..=18 => humantime::parse_duration(&text.to_lowercase()),
        _ => Err(humantime::DurationError::NumberOverflow),
    };
    match parsed {
        Ok(duration) if duration <= MAX_DURATION => Ok(duration),
        Ok(_) | Err(humantime::DurationError::NumberOverflow) => Err(format!(
            "the duration `{text}` is out of range: use whole nanoseconds, up to 3650d"
        )),
        Err(_) if text.parse::<f64>().is_ok_and(|n| n > 0.0 && n.is_finite()) => Err(format!(
            "the duration `{text}` needs a unit: write \"{text}s\" or \"{text}ms\""
        )),
        Err(_) => Err(format!(
            "`{text}` is not a duration: write a number and a unit \
             (ns, us, ms, s, m, h or d), such as \"150ms\" or \"1m 30s\""
        )),
    }
}

/// Writes a duration exactly, in the largest unit that divides it.
pub fn format_duration(duration: Duration) -> String {
    const SECOND: u128 = 1_000_000_000;
    const UNITS: [(u128, &str); 6] = [
        (86_400 * SECOND, "d"),
        (3_600 * SECOND, "h"),
        (60 * SECOND, "m"),
        (SECOND, "s"),
        (1_000_000, "ms"),
        (1_000, "us"),
    ];
    let nanos = duration.as_nanos();
    if nanos == 0 {
        return "0s".to_owned();
    }
    let fits = UNITS
        .into_iter()
        .find(|(size, _)| nanos.is_multiple_of(*size));
    let (size, unit) = fits.unwrap_or((1, "ns"));
    format!("{}{unit}", nanos / size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_as_people_type_them() {
        for (text, micros) in [
            ("150us", 150),
            ("150µs", 150),
            ("30 s", 30_000_000),
            (" 1m 30s ", 90_000_000),
            ("1.5S", 1_500_000),
            ("2M", 120_000_000),
            ("2 seconds", 2_000_000),
            ("0", 0),
        ] {
            let duration = Duration::from_micros(micros);
            assert_eq!(parse_duration(text), Ok(duration), "{text}");
            assert_eq!(parse_duration(&format_duration(duration)), Ok(duration));
        }
        assert!(parse_duration("18446744073709551615s 1000ms").is_err());
        assert!(parse_duration("30").unwrap_err().contains("needs a unit"));
        assert!(
            parse_duration("9999d")
                .unwrap_err()
                .contains("out of range")
        );
        assert!(
            parse_duration("-1s")
                .unwrap_err()
                .contains("not a duration")
        );
    }
}
