//! `compare`, its files, and merging its shards.

use std::{collections::BTreeMap, fs, path::Path};

use serde_json::{Value, json};

use crate::support::Sandbox;

/// A short, noticed split.
pub const SPLIT: &str = r#"
steps = [
  { do = "wait", for = "1s" },
  { do = "partition", groups = [[1, 2], [3, 4, 5]] },
  { do = "wait", for = "3s" },
  { do = "heal" },
]
[[workloads]]
keys = 5
rate = 40
duration = "5s"
params = { timeout = "200ms" }
"#;

pub fn with_split() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("split.toml", SPLIT);
    sandbox
}

/// Every file under `folder`, by its path within it.
pub fn contents(folder: &Path) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            let inner = contents(&entry.path()).into_iter();
            files.extend(inner.map(|(file, text)| (format!("{name}/{file}"), text)));
        } else {
            files.insert(name, fs::read_to_string(entry.path()).unwrap());
        }
    }
    files
}

fn mean(cell: &Value, metric: &str) -> f64 {
    cell["metrics"][metric]["mean"].as_f64().unwrap()
}

#[test]
fn a_cell_adds_up_the_runs_that_its_commands_replay() {
    let sandbox = with_split();
    let line = "compare --no-verify split.toml --profiles ap --sweep r=1,3 --seeds 4..6 --json";
    let cell = &sandbox.run(line).exits(0).json()["cells"][1];
    assert_eq!(
        (&cell["profile"], &cell["seeds"]),
        (&json!("ap,r=3"), &json!(3))
    );
    let stale = &cell["checks"]["no-stale-reads"];
    assert_eq!(
        (&stale["violated_seeds"], &stale["first_seed"]),
        (&json!(3), &json!(4))
    );
    let command = stale["replay"].as_str().unwrap();
    let command = command
        .strip_prefix("ringsim ")
        .unwrap()
        .strip_suffix('4')
        .unwrap();
    let shares = [4, 5, 6].map(|seed| {
        let run = sandbox.run(&format!("{command}{seed} --json")).json();
        run["metrics"]["stale_reads"].as_f64().unwrap()
    });
    let average = shares.iter().sum::<f64>() / 3.0;
    let variance = shares
        .iter()
        .map(|it| (it - average) * (it - average))
        .sum::<f64>()
        / 2.0;
    let high = cell["metrics"]["stale_reads"]["high"].as_f64().unwrap();
    assert!((mean(cell, "stale_reads") - average).abs() < 1e-12);
    assert!((4.3026..9.0).contains(&((high - average) / (variance / 3.0).sqrt())));
    let bound = cell["checks"]["converges"]["violation_rate_below"].as_f64();
    assert!((bound.unwrap() - 0.6316).abs() < 1e-4);
}

#[test]
fn the_text_fits_a_terminal_and_says_what_each_profile_costs() {
    let text = with_split()
        .run("compare --no-verify split.toml --profiles all --seeds 2")
        .exits(0)
        .stdout;
    assert!(
        text.lines().all(|line| line.chars().count() <= 100),
        "{text}"
    );
    let summary = |name: &str| {
        let paragraph = text.split("\n\n").find(|it| it.starts_with(name)).unwrap();
        paragraph.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let (ap, strict) = (summary("ap "), summary("strict "));
    assert!(
        ap.contains("Over whole runs with a partition")
            && ap.contains("reads are stale")
            && !ap.contains(" fail")
    );
    assert!(
        strict.contains("of reads fail") && !strict.contains("reads are stale"),
        "{strict}"
    );
    assert!(text.contains("not a guarantee"));
}

/// The first profile's sentences of one `kind`.
fn sentences(sandbox: &Sandbox, arguments: &str, kind: &str) -> String {
    let report = sandbox.run(&format!("compare --no-verify {arguments} --seeds 2 --json"));
    report.exits(0).json()["profiles"][0][kind].to_string()
}

/// Requests that never overlap, on links that are only slow.
const QUIET: &str =
    "workloads = [{ kind = 'update', keys = 3, clients = 2, rate = 1, operations = 8 }]";

#[test]
fn what_no_seed_violates_is_possible_or_holds_and_shards_say_the_same() {
    let sandbox = Sandbox::new();
    let line = "compare quiet.toml --profiles pr=2+pw=2 --seeds 2";
    let whole = sandbox
        .write("quiet.toml", QUIET)
        .run(&format!("{line} --out whole"));
    let report: Value = sandbox.read("whole/report.json").parse().unwrap();
    let [linearizable, fresh] =
        ["linearizable", "no-stale-reads"].map(|name| &report["cells"][0]["checks"][name]);
    assert_eq!(linearizable["violated_seeds"], 0);
    assert_eq!(linearizable["verified"], "violated");
    assert_eq!(fresh["verified"], "holds");
    assert!(fresh["counterexample"].is_null() && fresh["bound"]["requests"].as_u64() >= Some(3));

    let said = |kind: &str| report["profiles"][0][kind].to_string();
    assert!(said("can_break").contains("linearizable") && !said("keeps").contains("linearizable"));
    assert!(said("keeps").contains("no-stale-reads") && said("latency").contains("at p99"));

    let file = "whole/counterexamples/quiet-pr-2-pw-2-linearizable.toml";
    assert_eq!(linearizable["counterexample"], sandbox.read(file));
    let replayed = sandbox.run(&format!("run {file} --json")).exits(0).json();
    assert_eq!(replayed["checks"]["linearizable"]["verdict"], "violated");
    let text = whole.exits(0).stdout;
    let hint = text.split_once("Get a possible one: ringsim ").unwrap().1;
    sandbox
        .run(&hint.lines().next().unwrap().replace('\'', ""))
        .exits(1);

    for shard in 1..=2 {
        sandbox
            .run(&format!("{line} --shard {shard}/2 --out shards"))
            .exits(0);
    }
    assert_eq!(
        sandbox.run("merge shards --out merged").exits(0).stdout,
        text
    );
    assert!(contents(&sandbox.path().join("whole")) == contents(&sandbox.path().join("merged")));
}

#[test]
fn nothing_is_said_to_be_kept_that_was_not_verified() {
    let sandbox = Sandbox::new();
    sandbox.write("quiet.toml", QUIET);
    assert_eq!(
        sentences(&sandbox, "quiet.toml --profile riak", "keeps"),
        "[]"
    );
    assert!(sentences(&sandbox, "quiet.toml --profile riak", "not_seen").contains("linearizable"));
}

#[test]
fn each_bucket_is_verified_under_its_own_properties() {
    let sandbox = Sandbox::new();
    let load = |bucket| format!("{{ bucket = '{bucket}', clients = 1, rate = 1, operations = 6 }}");
    sandbox.write(
        "two.toml",
        format!("workloads = [{}, {}]", load("a"), load("b")),
    );
    sandbox.write(
        "mine.toml",
        "[buckets.a]\nr = 1\nw = 1\ndw = 1\n[buckets.elsewhere]\nr = 1",
    );
    let report = sandbox
        .run("compare two.toml --profile mine.toml --seeds 1 --json")
        .exits(0)
        .json();
    let cell = &report["cells"][0];
    let parts = [&cell["buckets"]["a"], &cell["buckets"]["b"], cell];
    let verdicts = parts.map(|it| it["checks"]["no-stale-reads"]["verified"].as_str().unwrap());
    assert_eq!(verdicts, ["violated", "holds", "violated"]);
    assert!(report["notes"].to_string().contains("`elsewhere`"));
}

#[test]
fn a_fault_is_not_blamed_for_what_happens_without_it() {
    let text = sentences(&with_split(), "split.toml --profile strict", "gives_up");
    let (with, without) = text.split_once("Even without the faults").expect(&text);
    assert!(
        with.contains("a partition") && with.contains("fail"),
        "{text}"
    );
    assert!(without.contains("overwritten unseen") && !with.contains("overwritten"));
}

#[test]
fn chaos_is_not_named_after_its_first_seed() {
    let line = "split.toml --profile strict --set chaos.faults=[kill]";
    let text = sentences(&with_split(), line, "gives_up");
    assert!(
        text.contains("Over whole runs with random faults"),
        "{text}"
    );
}

#[test]
fn stale_counters_are_in_the_sentences_and_the_main_figures() {
    let line =
        "compare --no-verify split.toml --profile ap --set workloads.1.kind=counter --seeds 1";
    let text = with_split().run(line).exits(0).stdout;
    let (before, _) = text.split_once(" of reads are stale").expect(&text);
    let share = before.rsplit(' ').next().unwrap();
    let row = text.lines().rfind(|line| line.starts_with("ap ")).unwrap();
    assert_eq!(row.split_whitespace().nth(3), Some(share), "{text}");
}

#[test]
fn a_check_held_only_in_the_runs_that_tested_it() {
    let sandbox = with_split();
    sandbox.write(
        "count.toml",
        "workloads = [{ kind = 'counter', operations = 20 }]",
    );
    let text = sentences(&sandbox, "split.toml count.toml --profile riak", "not_seen");
    let runs = |check: &str| {
        let (before, _) = text.split_once(check).expect(&text);
        before.rsplit("Held in ").next().unwrap()[..6].to_owned()
    };
    assert_eq!(
        [runs("converges"), runs("counters-exact")],
        ["4 runs", "2 runs"]
    );
}

#[test]
fn threads_and_shards_change_no_byte() {
    let sandbox = with_split();
    let line =
        "compare --no-verify split.toml --profiles ap,strict --seeds 22 --set workloads.1.rate=10";
    let whole = sandbox
        .run(&format!("{line} --jobs 1 --out whole"))
        .exits(0);
    for shard in 1..=3 {
        sandbox
            .run(&format!("{line} --jobs 3 --shard {shard}/3 --out s{shard}"))
            .exits(0);
    }
    fs::remove_file(sandbox.path().join("split.toml")).unwrap();
    assert!(
        sandbox
            .run("merge s1 s3 --out merged")
            .exits(2)
            .stderr
            .contains("2/3 is missing")
    );
    assert!(!sandbox.path().join("merged").exists());
    assert_eq!(
        sandbox.run("merge s3 s1 s2 --out merged").exits(0).stdout,
        whole.stdout
    );
    let files = contents(&sandbox.path().join("whole"));
    assert!(files == contents(&sandbox.path().join("merged")));
    assert_eq!(files.len(), 4 + 7, "{:?}", files.keys());
}

#[test]
fn titles_and_names_stay_text() {
    let sandbox = Sandbox::new();
    let title = "title = \"=cmd() <script>alert(1)</script> | [x](y)\\u001b[2J\"";
    sandbox
        .write("<script>.toml", format!("{title}\n{SPLIT}"))
        .write("@<script>", "r = 1");
    let printed =
        sandbox.run("compare --no-verify <script>.toml --profiles @<script> --seeds 1 --out out");
    assert!(!printed.exits(0).stdout.contains('\u{1b}'));
    for (name, text) in contents(&sandbox.path().join("out")) {
        let is_code = |line: &&str| name == "report.md" && line.starts_with("    ringsim run");
        match name.as_str() {
            "report.json" => {}
            "report.csv" => assert!(text.contains(",'=cmd()") && text.contains(",'@<script>,")),
            _ => {
                assert!(
                    text.contains("&lt;script&gt;") && !text.contains('\u{1b}'),
                    "{name}"
                );
                assert!(
                    !text
                        .lines()
                        .filter(|it| !is_code(it))
                        .any(|it| it.contains("<script"))
                );
            }
        }
    }
    assert!(sandbox.read("out/report.md").contains(r"\| \[x\](y)"));
}

#[test]
fn a_sweep_leaves_out_impossible_combinations_but_refuses_an_impossible_value() {
    let sandbox = with_split();
    let report = sandbox
        .run("compare --no-verify split.toml --sweep n=1,2 --sweep r=1..2 --seeds 1 --json")
        .json();
    let cells = report["cells"].as_array().unwrap().iter();
    let names: Vec<_> = cells
        .map(|cell| cell["profile"].as_str().unwrap())
        .collect();
    assert_eq!(names, ["n=1,r=1", "n=2,r=1", "n=2,r=2"]);
    assert!(
        report["notes"][0]
            .as_str()
            .unwrap()
            .contains("left out 1 combination")
    );
    for (options, refusal) in [
        ("--sweep r=1..4", "r = 4 is above n_val = 3"),
        ("--sweep notfund_ok=true", "notfound_ok"),
        ("--sweep r=1,most", "most"),
        ("--profiles strcit", "strict"),
        ("--shard 1/2", "--out"),
    ] {
        let error = sandbox
            .run(&format!("compare --no-verify split.toml {options}"))
            .exits(2)
            .stderr;
        assert!(error.contains(refusal), "{error}");
    }
}

#[test]
fn the_plots_of_a_large_sweep_keep_its_stalest_profile() {
    let sandbox = Sandbox::new();
    let line = "compare --no-verify pbs/lnkd-disk --set workloads.1.operations=100 \
                --set workloads.1.after=[0ms] --sweep r=3,2,1 --sweep w=3,2,1 --seeds 1 --out out";
    sandbox.run(line).exits(0);
    let plot = sandbox.read("out/plots/pbs-lnkd-disk-freshness.svg");
    assert!(plot.contains("8 of 9 profiles") && plot.contains("r=1,w=1"));
}

#[test]
fn a_scenario_with_no_requests_still_gets_a_report() {
    let sandbox = Sandbox::new();
    sandbox
        .write("rest.toml", "")
        .run("compare --no-verify rest.toml --seeds 1 --out out")
        .exits(0);
    let page = sandbox.read("out/report.html");
    assert!(!page.contains("NaN") && page.contains("makes no requests"));
}

/// Expected figures are from five million trials of the paper's model.
#[test]
fn the_store_reproduces_the_pbs_model() {
    let line = "compare --no-verify pbs/lnkd-disk pbs/wan --profile r=1,w=1 --seeds 2 --json \
                --set workloads.1.operations=8000 --set workloads.1.after=[0ms,10ms]";
    let report = Sandbox::new().run(line).exits(0).json();
    for (cell, expected) in [
        (0, [0.437, 0.926, 0.489, 1.505]),
        (1, [0.333, 0.333, 0.515, 2.769]),
    ] {
        let cell = &report["cells"][cell];
        let names = [
            "fresh_after_0ms",
            "fresh_after_10ms",
            "read_p50_ms",
            "write_p50_ms",
        ];
        for (name, expected) in names.into_iter().zip(expected) {
            let allowed = if name.starts_with("fresh") {
                0.02
            } else {
                0.05 * expected
            };
            assert!(
                (mean(cell, name) - expected).abs() < allowed,
                "{name}: {}",
                mean(cell, name)
            );
        }
    }
}

/// Whether `now` has every field of `then`, of the same type or null.
pub fn has_the_fields_of(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => (then.iter()).all(|(name, then)| {
            now.get(name)
                .is_some_and(|now| has_the_fields_of(now, then))
        }),
        (Value::Array(now), Value::Array(then)) => (then.iter().enumerate())
            .all(|(at, then)| now.get(at).is_some_and(|now| has_the_fields_of(now, then))),
        (Value::Null, _) | (_, Value::Null) => true,
        _ => std::mem::discriminant(now) == std::mem::discriminant(then),
    }
}

/// What `merge` makes of a shard that ringsim 0.1.0 wrote; `None` if this version refuses it.
pub fn merge_old(shard: &str) -> Option<Value> {
    let merged = (Sandbox::new().write("old/shard-1-of-1.jsonl", shard)).run("merge old --json");
    if env!("CARGO_PKG_VERSION") == "0.1.0" {
        return Some(merged.json());
    }
    let refusal = merged.exits(2).stderr;
    assert!(refusal.contains("another version: ringsim 0.1.0"));
    None
}

#[test]
fn format_2_has_the_fields_of_format_1_whose_shards_still_merge() {
    let report = with_split()
        .run("compare --no-verify split.toml --profiles ap --seeds 2 --json")
        .json();
    let fixture: Value = serde_json::from_str(include_str!("fixtures/report-1.json")).unwrap();
    assert_eq!(report["format"], 2);
    // Which checks hold depends on the seeds, and only those that do have a bound. None is kept
    // unless it is verified.
    let mut fields = fixture.clone();
    fields["profiles"][0]["keeps"] = Value::Array(Vec::new());
    for (name, check) in fields["cells"][0]["checks"].as_object_mut().unwrap() {
        if !report["cells"][0]["checks"][name]["first_seed"].is_null() {
            check
                .as_object_mut()
                .unwrap()
                .remove("violation_rate_below");
        }
    }
    assert!(has_the_fields_of(&report, &fields), "{report:#}");
    if let Some(merged) = merge_old(include_str!("fixtures/shard-1.jsonl")) {
        assert_eq!(merged["format"], 1);
        // A merge works the intervals out anew, and they have only grown.
        let (new, old) = (&merged["cells"][0], &fixture["cells"][0]);
        for (name, was) in old["checks"].as_object().unwrap() {
            let mut fields = was.as_object().unwrap().iter();
            assert!(
                fields.all(|(key, it)| new["checks"][name][key] == *it),
                "{name}"
            );
        }
        for (name, was) in old["metrics"].as_object().unwrap() {
            let ends = |it: &Value| ["low", "mean", "high"].map(|key| it[key].as_f64().unwrap());
            let (is, was) = (ends(&new["metrics"][name]), ends(was));
            assert!(
                is[0] <= was[0] && is[1] == was[1] && is[2] >= was[2],
                "{name}"
            );
        }
    }
}

#[test]
fn shards_of_format_1_are_still_plotted() {
    let sandbox = Sandbox::new();
    let shard = include_str!("fixtures/shard-1.jsonl");
    if merge_old(shard).is_some() {
        let merged = sandbox
            .write("old.jsonl", shard)
            .run("merge old.jsonl --out out");
        assert!(!merged.exits(0).stdout.contains("percentiles are of all"));
        assert!(
            sandbox
                .read("out/plots/split-read-latency.svg")
                .contains("p99.9")
        );
    }
}

#[test]
fn percentiles_are_of_the_requests_of_all_the_seeds() {
    let text = "network.latency = '1ms..50ms'\nworkloads = [{ operations = 30 }]";
    let (scenario, mut reads) = (text.parse().unwrap(), Vec::new());
    for seed in 1..=25 {
        let history = ringsim::run::run(&scenario, seed).unwrap().history;
        let own = history.ops().iter().filter(|op| !op.kind.writes());
        reads.extend(own.map(|op| (op.end - op.due) as f64 / 1e6));
    }
    reads.sort_by(f64::total_cmp);
    let sandbox = Sandbox::new();
    let report = (sandbox.write("a.toml", text))
        .run("compare --no-verify a.toml --profile n_val=3 --seeds 25 --json");
    let cell = &report.exits(0).json()["cells"][0];
    for (metric, percent) in [("read_p50_ms", 50), ("read_p99_ms", 99)] {
        let exact = reads[(reads.len() * percent).div_ceil(100) - 1];
        assert!((mean(cell, metric) / exact - 1.0).abs() < 0.001, "{metric}");
    }
}

#[test]
fn replicas_that_never_agree_have_no_time_to_converge() {
    let sandbox = Sandbox::new();
    let steps =
        "steps = [{ do = 'fill', count = 20, params = { w = 3 } }, { do = 'wipe', node = 1 }]";
    sandbox.write("wipe.toml", steps);
    let line =
        "compare --no-verify wipe.toml --sweep cluster.anti_entropy=true,false --seeds 1 --json";
    let cells = &sandbox.run(line).exits(0).json()["cells"];
    assert!(mean(&cells[0], "converge_ms") > 0.0);
    assert_eq!(cells[1]["checks"]["converges"]["violated_seeds"], 1);
    assert!(cells[1]["metrics"]["converge_ms"].is_null());
}

#[test]
fn the_time_to_converge_does_not_depend_on_how_long_the_workload_goes_on() {
    let converge = |duration: &str| {
        let line = "compare --no-verify split.toml --profiles riak --seeds 1 --json --set workloads.1.rate=5 \
                    --set cluster.anti_entropy=false --set workloads.1.duration=";
        mean(
            &with_split().run(&format!("{line}{duration}")).json()["cells"][0],
            "converge_ms",
        )
    };
    let (short, long) = (converge("5s"), converge("10m"));
    assert!(
        short > 1000.0 && (short - long).abs() < 100.0,
        "{short} {long}"
    );
}
