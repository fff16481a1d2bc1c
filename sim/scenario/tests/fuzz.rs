//! No input panics, and whatever is accepted is written back as itself.

use std::{fmt::Debug, fmt::Display, str::FromStr};

use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::Value;

use super::*;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Pieces of the format, and the numbers at which arithmetic breaks.
fn text() -> impl Strategy<Value = String> {
    const PIECES: [&str; 34] = [
        "0",
        "1",
        "999999999",
        "18446744073709551615",
        "1e308",
        "nan",
        "-",
        "+",
        ".",
        "..",
        " ",
        "ns",
        "µs",
        "ms",
        "s",
        "d",
        "%",
        ":",
        "/",
        "=",
        "[",
        "]",
        "{",
        "}",
        "\"",
        "\n",
        "\t",
        "é",
        "\u{7f}",
        "primary",
        "rest",
        "steps",
        "<all>",
        ",",
    ];
    prop::collection::vec(prop::sample::select(&PIECES[..]), 0..6)
        .prop_map(|pieces| pieces.concat())
}

fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        text().prop_map(Value::from),
        prop::sample::select(vec![
            json!(0),
            json!(-1),
            json!(300),
            json!(u64::MAX),
            json!(0.5),
            json!(true),
            json!(null)
        ]),
    ];
    scalar.prop_flat_map(|v| {
        prop::sample::select(vec![
            v.clone(),
            v.clone(),
            json!([v]),
            json!({"hex": v}),
            json!([]),
        ])
    })
}

fn round_trips<T: FromStr + Display + PartialEq + Debug>(text: &str) {
    if let Ok(value) = text.parse::<T>() {
        assert_eq!(value.to_string().parse().ok(), Some(value), "{text:?}");
    }
}

fn pointers(value: &Value, path: String, found: &mut Vec<String>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        pointers(inner, format!("{path}/{key}"), found);
    }
    for (index, inner) in value.as_array().into_iter().flatten().enumerate() {
        pointers(inner, format!("{path}/{index}"), found);
    }
    found.push(path);
}

fn loads_or_explains(name: &str, text: &str, options: &LoadOptions) {
    match Scenario::parse(name, text, options) {
        Ok(scenario) => assert_eq!(parse(&scenario.to_toml()), scenario),
        Err(error) => assert!(error.render(false).contains('×'), "{error}"),
    }
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn scalars(text in text()) {
        round_trips::<Time>(&text);
        round_trips::<TimeRange>(&text);
        round_trips::<Offset>(&text);
        round_trips::<Fraction>(&text);
        round_trips::<NodeRef>(&text);
        round_trips::<DeleteMode>(&text);
        round_trips::<Quorum>(&text);
        round_trips::<Seeds>(&text);
        round_trips::<Shard>(&text);
        round_trips::<Setting>(&text);
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_value_anywhere(at: Index, value in value()) {
        let mut document = json!(parse(FIXTURE));
        let mut paths = Vec::new();
        pointers(&document, String::new(), &mut paths);
        *document.pointer_mut(at.get::<String>(&paths)).unwrap() = value;
        loads_or_explains("s.json", &format!("{document:#}"), &LoadOptions::default());
    }

    #[test]
    fn damaged_text(at: Index, cut in 0..20usize, text in text()) {
        let start = at.index(FIXTURE.len() - cut);
        let damaged = format!("{}{text}{}", &FIXTURE[..start], &FIXTURE[start + cut..]);
        loads_or_explains("s.toml", &damaged, &LoadOptions::default());
        loads_or_explains("s.toml", &text, &LoadOptions::default());
        loads_or_explains("s.json", &text, &LoadOptions::default());
    }

    #[test]
    fn any_setting(key in "(steps|expect|cluster|workloads|variants|seed)(\\.(1|2|0|do|nodes|holds)){0,3}", value in text()) {
        let settings = Vec::from_iter(format!("{key}={value}").parse());
        loads_or_explains("s.toml", "steps = [{ do = 'get' }]", &LoadOptions { settings, ..Default::default() });
    }
}
