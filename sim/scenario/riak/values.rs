//! The types of `riak.conf`'s values, each read as a scenario writes it.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use ringsim_store::props::Quorum;
use serde_json::{Value, json};

use crate::scenario::{Size, Time, TimeRange, suggest};

/// A value, or what is wrong with it.
pub(super) type Read<T = Value> = Result<T, String>;

/// The meaning that `words` gives to `text`.
pub(super) fn word<T: Clone>(text: &str, words: &[(&str, T)]) -> Read<T> {
    let found = words
        .iter()
        .find(|(word, _)| word.eq_ignore_ascii_case(text));
    found.map(|(_, meaning)| meaning.clone()).ok_or_else(|| {
        let known = Vec::from_iter(words.iter().map(|(word, _)| word));
        format!(
            "`{text}` is not one of its values; {}",
            suggest(text, &known)
        )
    })
}

/// Riak's settings have three pairs of words between them.
pub(super) fn flag(text: &str) -> Read {
    let words = [("on", "off"), ("true", "false"), ("enabled", "disabled")];
    word(
        text,
        &words.map(|(yes, no)| [(yes, true), (no, false)]).concat(),
    )
    .map(Value::from)
}

fn whole(text: &str) -> Read<u32> {
    (text.parse()).map_err(|_| format!("`{text}` is not a whole number from 0 to {}", u32::MAX))
}

pub(super) fn integer(text: &str) -> Read {
    whole(text).map(Value::from)
}

pub(super) fn quorum(text: &str) -> Read {
    text.parse::<Quorum>().map(|it| json!(it))
}

pub(super) fn size(text: &str) -> Read {
    text.parse::<Size>().map(|_| text.into())
}

/// Such as `1w2d` or `1.5h`. An `f` is a fortnight.
pub(super) fn duration(text: &str) -> Read {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)([0-9]*\.?[0-9]+)\s*(ms|[fwdhms])").expect("the pattern is valid")
    });
    const DAY: f64 = 86_400e3;
    const UNITS: [(&str, f64); 7] = [
        ("f", 14.0 * DAY),
        ("w", 7.0 * DAY),
        ("d", DAY),
        ("h", 3600e3),
        ("m", 60e3),
        ("s", 1e3),
        ("ms", 1.0),
    ];
    if !PART.replace_all(text, "").trim().is_empty() {
        return Err(format!(
            "`{text}` is not a duration: write numbers with f, w, d, h, m, s or ms, such as 1d12h"
        ));
    }
    let part = |it: regex::Captures| Ok(it[1].parse().unwrap_or(0.0) * word(&it[2], &UNITS)?);
    let millis: f64 = PART.captures_iter(text).map(part).sum::<Read<_>>()?;
    Ok(json!(Time(Duration::from_millis(millis.round() as u64))))
}

/// A duration, or `off` for none.
pub(super) fn lifetime(text: &str) -> Read {
    word(text, &["off", "unlimited"].map(|it| (it, Value::Null))).or_else(|_| duration(text))
}

/// `keep`, `immediate` or milliseconds.
pub(super) fn delete_mode(text: &str) -> Read {
    match text.parse::<u32>() {
        Ok(millis) => duration(&format!("{millis}ms")),
        Err(_) => word(text, &["keep", "immediate"].map(|it| (it, json!(it)))),
    }
}

/// Erlang notices silence within a quarter of its tick time, either way.
pub(super) fn tick_time(text: &str) -> Read {
    let tick = Duration::from_secs(whole(text)?.into());
    let (low, high) = (Time(tick * 3 / 4), Time(tick * 5 / 4));
    Ok(json!(TimeRange { low, high }))
}
