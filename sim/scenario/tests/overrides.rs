//! Variants, `--set` and profiles.

use super::*;

const BASE: &str = "\
steps = [
  { do = 'props', props = { r = 3, allow_mult = true } },
  { do = 'get', name = 'last', params = { r = 1 }, expect = { outcome = 'notfound' } },
]
defaults.r_val = 2
types.sets.datatype = 'set'
buckets.b.w = 3
expect.violated = ['converges', 'available']
[variants.fixed]
steps.last.expect = { values = ['v'] }
steps.2.params.pr = 2
steps.3 = { do = 'heal' }
expect.holds = ['converges']
[variants.broken]
steps.2.via = 9
";

fn load(
    variant: Option<&str>,
    settings: &[&str],
    profile: Option<&str>,
) -> Result<Scenario, Error> {
    let options = LoadOptions {
        variant: variant.map(str::to_owned),
        settings: settings
            .iter()
            .map(|text| text.parse())
            .collect::<Result<_, _>>()?,
        profile: profile
            .map(|text| Profile::parse("p.toml", text))
            .transpose()?,
    };
    Scenario::parse("my file.toml", BASE, &options)
}

#[test]
fn a_variant_merges_tables_and_replaces_a_steps_expectation() {
    let scenario = load(Some("fixed"), &[], None).unwrap();
    let step = json!(scenario.steps[1]);
    assert_eq!(step["expect"], json!({"values": ["v"]}));
    assert_eq!(step["params"], json!({"r": 1, "pr": 2}));
    assert_eq!(scenario.steps[2].action.name(), "heal");
    assert_eq!(
        json!(scenario.expect),
        json!({"holds": ["converges"], "violated": ["available"]})
    );
    assert_eq!(scenario.locate("steps.2.expect.values").line, Some(10));
}

#[test]
fn a_setting_changes_one_key() {
    let settings = [
        "cluster.nodes=7",
        "defaults.r=all",
        "steps.2.expect.within=1s",
        "chaos.faults=[kill,stop]",
        "workloads.1.operations=5",
        "workloads.2.kind=set",
        "workloads.clients=2",
        "title=a = b",
    ];
    let scenario = load(None, &settings, None).unwrap();
    assert_eq!(
        (scenario.cluster.nodes, scenario.defaults.r),
        (7, Some(Quorum::All))
    );
    assert_eq!(
        json!(scenario.steps[1].expect),
        json!({"outcome": "notfound", "within": "1s"})
    );
    assert_eq!(
        scenario.chaos.unwrap().faults,
        [FaultKind::Kill, FaultKind::Stop]
    );
    assert_eq!(
        json!(scenario.workloads),
        json!([{"clients": 2, "operations": 5}, {"kind": "set", "clients": 2}])
    );
    assert_eq!(scenario.title, "a = b");
}

#[test]
fn a_profile_beats_every_layer_but_a_requests_parameters() {
    let scenario = load(None, &[], Some("r = 1\nw = 1\nallow_mult = false")).unwrap();
    for bucket_type in [None, Some("sets")] {
        let props = scenario.props(bucket_type, b"b").unwrap();
        assert_eq!((props.r, props.w), (Quorum::Count(1), Quorum::Count(1)));
        assert_eq!(props.allow_mult, bucket_type.is_some());
    }
    assert_eq!(json!(scenario.steps[0])["props"], json!({}));
}

#[test]
fn errors_point_at_the_override() {
    for (loaded, start) in [
        (
            load(Some("broken"), &[], None),
            "my file.toml:15: there is no node 9",
        ),
        (
            load(Some("fixd"), &[], None),
            "my file.toml: there is no variant `fixd`; did you mean `fixed`?",
        ),
        (
            load(None, &["cluster.nods=1"], None),
            "--set cluster.nods=1: unknown key",
        ),
        (
            load(None, &["steps.0.via=1"], None),
            "--set steps.0.via=1: there is no item 0",
        ),
        (load(None, &["nodes"], None), "`nodes` is not KEY=VALUE"),
        (
            load(None, &[], Some("n_val = 3\nr_val = 4")),
            "p.toml:2: r = 4 is above n_val = 3",
        ),
        (
            load(None, &[], Some("n_val = 1")),
            "p.toml:1: r = 2 is above n_val = 1",
        ),
    ] {
        let error = loaded.unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn a_command_repeats_the_overrides_and_quotes_them() {
    let scenario = load(Some("fixed"), &["title=it's $HOME"], Some("")).unwrap();
    assert_eq!(
        scenario.command("run", 4),
        r"ringsim run 'my file.toml' --variant fixed --set 'title=it'\''s $HOME' --profile p.toml --seed 4"
    );
}
