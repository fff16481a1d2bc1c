//! Tests of the file format.

mod errors;
mod fuzz;
mod overrides;

use std::time::Duration;

use ringsim_store::props::Quorum;
use serde_json::json;

use super::*;

const FIXTURE: &str = include_str!("../../../tests/fixtures/scenario-format-1.toml");

#[track_caller]
fn parse(text: &str) -> Scenario {
    text.parse()
        .unwrap_or_else(|error: Error| panic!("{error}"))
}

#[test]
fn an_empty_file_is_the_default_scenario() {
    assert_eq!(parse(""), Scenario::default());
    assert_eq!(parse("").to_toml(), "format = 2\n");
}

#[test]
fn a_rate_of_format_1_stays_even() {
    let arrivals = |text: &str| parse(text).workloads[0].arrivals;
    let old = "format = 1\n[[workloads]]\nrate = 5";
    assert_eq!(arrivals(old), super::Arrivals::Even);
    assert_eq!(arrivals(&parse(old).to_toml()), super::Arrivals::Even);
    for random in [
        &format!("{old}\narrivals = 'poisson'"),
        "[[workloads]]\nrate = 5",
    ] {
        assert_eq!(arrivals(random), super::Arrivals::Poisson);
    }
}

#[test]
fn format_1_opens_and_survives_writing_as_toml_and_json() {
    let scenario = parse(FIXTURE);
    assert_eq!(scenario.key.0, [0xff, 0][..]);
    assert_eq!(scenario.props(None, b"odd name").unwrap().n_val, 5);
    assert_eq!(
        scenario.steps[1].params.store.timeout,
        Some(Duration::from_secs(1))
    );
    assert_eq!(parse(&scenario.to_toml()), scenario);
    assert_eq!(
        serde_json::from_value::<Scenario>(json!(scenario)).unwrap(),
        scenario
    );
    insta::assert_snapshot!(scenario.to_toml());
}

#[test]
fn each_step_reads_alone_and_is_named_as_it_is_written() {
    for step in parse(FIXTURE).all_steps() {
        assert_eq!(json!(step)["do"], step.action.name());
        assert_eq!(&Step::from_json(&json!(step)).unwrap(), step);
    }
    let error = Step::from_json(&json!({"do": "get", "params": {"rr": 1}})).unwrap_err();
    assert_eq!(
        error.to_string(),
        "params.rr: unknown key `rr`; did you mean `r`?"
    );
}

#[test]
fn steps_know_their_lines() {
    let scenario = parse("steps = [\n{ do = 'repeat', times = 2, steps = [\n{ do = 'get' }] }]");
    let inner = scenario.all_steps().last().unwrap();
    assert_eq!(inner.place.as_ref(), "steps.1.steps.1");
    assert_eq!(scenario.locate(&inner.place).line, Some(3));
}

#[test]
fn files_as_people_save_and_type_them_mean_the_same() {
    let clean = "gap = '30s'\nabout = '''a\nb'''\nsteps = [{ do = 'power_off', node = [2] }]\n\
                 [defaults]\nn_val = 'all'\nr = 2\nw = 'quorum'\nallow_mult = true\n";
    let typed = "\u{feff}gap = '30 s'\r\nabout = '''a\r\nb'''\r\n[[steps]]\r\nnode = '2'\r\ndo = 'Power-Off'\r\n\
                 [defaults]\r\nn_val = '<all>'\r\nr_val = '2'\r\nw = 'QUORUM'\r\nallow_mult = 'True'\r\n";
    assert_eq!(parse(typed), parse(clean));
    let expecting =
        |outcome| Step::from_json(&json!({"do": "get", "expect": {"outcome": outcome}}));
    assert_eq!(
        expecting("Not Found").unwrap(),
        expecting("notfound").unwrap()
    );
}

#[test]
fn a_bucket_beats_its_type_and_defaults_leave_types_alone() {
    let scenario = parse("defaults = { r = 1, w = 1 }\ntypes.t.w = 3\nbuckets.b.r = 3");
    let quorums = |bucket_type, bucket| scenario.props(bucket_type, bucket).map(|p| (p.r, p.w));
    assert_eq!(
        quorums(None, b"b"),
        Some((Quorum::Count(3), Quorum::Count(1)))
    );
    assert_eq!(
        quorums(Some("t"), b"a"),
        Some((Quorum::Quorum, Quorum::Count(3)))
    );
    assert_eq!(quorums(Some("other"), b"a"), None);
}

#[test]
fn percentiles_are_sorted_and_closed_at_both_ends() {
    let scenario = parse("network.latency.percentiles = { p999 = '9s', p50 = '1s' }");
    let points = [(0.0, 1), (50.0, 1), (99.9, 9), (100.0, 9)].map(|(at, s)| (at, Time::seconds(s)));
    assert_eq!(
        scenario.network.latency,
        Latency::Percentiles(points.to_vec())
    );
}

#[test]
fn everything_built_in_loads_with_each_variant() {
    for file in builtin::scenarios() {
        let scenario = file.scenario(&LoadOptions::default()).unwrap();
        assert!(!scenario.title.is_empty(), "{}", file.name);
        assert_eq!(
            parse(&scenario.to_toml()).steps,
            scenario.steps,
            "{}",
            file.name
        );
        for variant in scenario.origin.variants {
            file.scenario(&LoadOptions {
                variant: Some(variant),
                ..Default::default()
            })
            .unwrap();
        }
    }
    for file in builtin::profiles() {
        Scenario::default()
            .with_profile(&Profile::load(file.name).unwrap())
            .unwrap();
    }
}

#[test]
fn scripts_are_relative_to_the_file_and_go_inline_when_it_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("s.toml");
    std::fs::write(&path, "scripts = 'f.js'\njavascript = 'var b'").unwrap();
    assert_eq!(
        Scenario::load(&path).unwrap_err().location().unwrap().line,
        Some(1)
    );
    std::fs::write(folder.path().join("f.js"), "\u{feff}var a").unwrap();
    let written = parse(&Scenario::load(&path).unwrap().to_toml());
    let texts = Vec::from_iter(written.javascript_sources().map(|it| it.text));
    assert_eq!(texts, ["var a", "\n\nvar b"]);
}

#[test]
fn seeds_and_shards() {
    assert_eq!("20".parse(), Ok(Seeds { first: 1, last: 20 }));
    assert_eq!("5..5".parse::<Seeds>().unwrap().count(), 1);
    for bad in ["0", "9..1", "0..18446744073709551615", "x"] {
        assert!(bad.parse::<Seeds>().is_err(), "{bad}");
    }
    let shards: [Shard; 3] = ["1/3", "2/3", "3/3"].map(|text| text.parse().unwrap());
    assert!((0..10).all(|job| shards.iter().filter(|shard| shard.has(job)).count() == 1));
    assert!("0/3".parse::<Shard>().is_err() && "4/3".parse::<Shard>().is_err());
}

#[test]
fn room_is_made_for_a_workloads_requests_but_not_for_all_of_a_very_long_one() {
    for (keys, room) in [
        ("operations = 500, kind = 'update'", 1000),
        ("rate = 100, duration = '100s'", 10_400),
        ("rate = 1e6, duration = '40s'", 4_000_000),
        ("duration = '40s'", 0),
    ] {
        let scenario = parse(&format!("workloads = [{{ {keys} }}]"));
        assert_eq!(scenario.workloads[0].likely_requests(), room, "{keys}");
    }
}
