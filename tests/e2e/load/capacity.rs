//! `ringsim capacity`, and the costs that `tune` can be asked about.

use super::assert_near;
use crate::support::Sandbox;

const SMALL: &str = "machines.cores = 0.05
workloads = [
  { bucket = 'a', keys = 500, rate = 30, duration = '10s', routing = 'random' },
  { bucket = 'b', keys = 500, rate = 10, duration = '10s', routing = 'random' },
]";

#[test]
fn capacity_finds_each_profiles_rate_and_plots_it() {
    let sandbox = Sandbox::new();
    let line = "capacity s.toml --profiles riak,strict --seeds 1 --require cpu_peak<60% a:available --json --out out";
    let found = sandbox.write("s.toml", SMALL).run(line).exits(0).json();
    for (at, profile, n) in [(0, "riak", 3.0), (1, "strict", 5.0)] {
        let cell = &found["cells"][at];
        assert_eq!(
            (&cell["scenario"], &cell["profile"]),
            (&"s.toml".into(), &profile.into())
        );
        let rate = cell["rate"].as_f64().unwrap();
        // The busiest node has a fifth of the clients, and 7 of the 32 partitions.
        let milliseconds = 0.55 / 5.0 + 0.215 * n * 7.0 / 32.0;
        assert_near(rate, 0.6 * 50.0 / milliseconds, 0.15);
        assert_near(cell["missed_at"].as_f64().unwrap(), rate, 0.03);
        let point = cell["points"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["rate"] == rate)
            .unwrap();
        let replay = point["replay"]
            .as_str()
            .unwrap()
            .trim_start_matches("ringsim ");
        let again = sandbox.run(&format!("{replay} --json")).exits(0).json();
        assert_eq!(
            again["metrics"]["cpu_peak"],
            point["metrics"]["cpu_peak"]["mean"]
        );
    }
    let plot = sandbox.read("out/s-write-latency.svg");
    assert!(
        plot.contains("riak") && plot.contains("strict") && plot.contains("Operations a second")
    );
}

#[test]
fn capacity_says_when_it_has_no_answer() {
    let sandbox = Sandbox::new();
    sandbox
        .write("s.toml", SMALL)
        .write("idle.toml", "machines.cores = 1");
    let text = sandbox
        .run("capacity s.toml --require write_mean_ms<1")
        .exits(1)
        .stdout;
    assert!(
        text.contains("no rate will do") && text.contains("write_mean_ms<1"),
        "{text}"
    );
    for (line, cause) in [
        ("cap/healthy", "work takes no time"),
        ("idle.toml", "no workload"),
        ("s.toml --require throughput>=100", "no upper limit"),
        ("s.toml --require availible", "did you mean `available`"),
        (
            "s.toml --require c:available",
            "has a figure for `c:available`",
        ),
    ] {
        let stderr = sandbox.run(&format!("capacity {line}")).exits(2).stderr;
        assert!(stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn capacity_says_what_bends_its_answer() {
    let bent = "cluster.disk_latency = '20ms'
        steps = [{ do = 'fill', count = 5 }, { do = 'kill', node = 1 }]
        workloads = [{ rate = 100, duration = '20s' }]";
    let notes = |text, status| {
        let sandbox = Sandbox::new();
        let line = "capacity s.toml --seeds 1 --json";
        sandbox.write("s.toml", text).run(line).exits(status).json()["notes"].to_string()
    };
    let (bent, plain) = (notes(bent, 1), notes(SMALL, 0));
    for phrase in ["grows with `ring_size`", "a `fill`", "a node that is down"] {
        assert!(bent.contains(phrase) && !plain.contains(phrase), "{bent}");
    }
}

#[test]
fn tune_can_require_a_cost_and_minimise_one() {
    let line = "tune s.toml --sweep n_val=2..4 --seeds 2 --require bytes_sent<1MB throughput>30 --minimize cpu_peak";
    let text = Sandbox::new()
        .write("s.toml", SMALL)
        .run(line)
        .exits(0)
        .stdout;
    assert!(text.contains("n_val = 2"), "{text}");
}
