//! `ringsim run`.

use serde_json::json;

use crate::support::{Finished, Sandbox};

/// Fixed latency keeps what it shows the same whatever the seed.
const MISSES: &str = r#"title = "A <miss>"
network.latency = "1ms"
steps = [
  { do = "put", value = "tea" },
  { do = "hold", messages = "handoff" },
  { do = "get", expect = { values = ["<rice> & \u0001"] } },
]
[expect]
holds = ["converges"]
violated = ["linearizable"]
"#;

/// Hides what any change to the model's timing or messages would change.
fn steady(text: &str) -> String {
    let varying =
        r"(?m) +\d+\.\d\d(µs|ms|s)\b|\d+\.\d{6}s|\d+\.\d+\.\d+:\w+|^    \w+ +[\d.]+(  .*)?\n";
    regex::Regex::new(varying)
        .unwrap()
        .replace_all(text, "")
        .into_owned()
}

fn with_template() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("new mine.toml").exits(0);
    sandbox
}

#[test]
fn the_template_passes_with_and_without_its_variant() {
    let sandbox = with_template();
    insta::assert_snapshot!(steady(&sandbox.run("run mine.toml").exits(0).stdout));
    sandbox.run("run mine.toml --seeds 20").exits(0);
    sandbox
        .run("run mine.toml --variant siblings --seeds 20")
        .exits(0);
}

#[test]
fn misses_and_idle_faults_name_their_lines() {
    let sandbox = Sandbox::new();
    sandbox.write("miss.toml", MISSES);
    insta::assert_snapshot!(steady(&sandbox.run("run miss.toml").exits(1).stdout));
    let report = sandbox.run("run miss.toml --json").exits(1).json();
    assert_eq!(
        (&report["passed"], &report["steps"][2]["met"]),
        (&json!(false), &json!(false))
    );
    assert_eq!(report["steps"][2]["values"], json!(["tea"]));
    assert_eq!(report["unmet"][0]["at"], "miss.toml:6");
    assert_eq!(report["warnings"][0]["at"], "miss.toml:5");
    assert_eq!(report["checks"]["linearizable"]["verdict"], "holds");
    assert_eq!(report["metrics"]["operations"], 2);
}

#[test]
fn bad_input_shows_its_line_and_exits_with_2() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.toml", "steps = [\n  { do = \"get\", vai = 2 },\n]\n");
    let failed = sandbox.run("run bad.toml --json").exits(2);
    assert_eq!(failed.stdout, "");
    insta::assert_snapshot!(failed.stderr);
}

#[cfg(unix)]
#[test]
fn the_replay_command_repeats_the_run_in_a_shell_and_notices_a_change() {
    let sandbox = Sandbox::new();
    sandbox.write("it's $mine.toml", "[[workloads]]\noperations = 50");
    let options = [
        "--seed",
        "9",
        "--profile",
        "ap",
        "--set",
        "title=a; b",
        "--json",
    ];
    let first = Finished::of(
        sandbox
            .command()
            .args(["run", "it's $mine.toml"])
            .args(options),
    );
    let replay = first.json()["replay"]
        .as_str()
        .unwrap()
        .replacen("ringsim", "\"$0\"", 1);
    let again = || {
        let mut shell = std::process::Command::new("sh");
        shell.args([
            "-c",
            &format!("{replay} --json"),
            env!("CARGO_BIN_EXE_ringsim"),
        ]);
        Finished::of(shell.current_dir(sandbox.path()).env_remove("RUST_LOG")).exits(0)
    };
    let same = again();
    assert_eq!((same.stdout, same.stderr.as_str()), (first.stdout, ""));
    sandbox.write("it's $mine.toml", "[[workloads]]\noperations = 51");
    assert!(again().stderr.contains("this run differs"));
}

#[test]
fn a_history_is_written_but_never_over_an_input() {
    let sandbox = with_template();
    let before = sandbox.read("mine.toml");
    sandbox.run("run mine.toml --history ./mine.toml").exits(2);
    sandbox.run("run mine.toml --junit mine.toml").exits(2);
    assert_eq!(sandbox.read("mine.toml"), before);
    sandbox.run("run mine.toml --history out/h.edn").exits(0);
    assert!(sandbox.read("out/h.edn").contains(":invoke"));
}

#[test]
fn a_folder_is_a_suite_with_the_same_bytes_on_any_number_of_threads() {
    let sandbox = Sandbox::new();
    sandbox
        .write("suite/a.json", "{}")
        .write("suite/more/b&c.toml", MISSES);
    sandbox.write(
        "suite/z.toml",
        "steps = [{ do = 'get', via = 'primary:9' }]",
    );
    let finished = sandbox.run("run suite --seeds 3 --junit out.xml").exits(2);
    insta::assert_snapshot!(steady(&(finished.stdout + &sandbox.read("out.xml"))));
    let json = |jobs| {
        sandbox
            .run(&format!("run suite/more --seeds 4..9 --json --jobs {jobs}"))
            .exits(1)
    };
    assert_eq!(json(1).stdout, json(3).stdout);
    assert_eq!(json(2).json()["scenarios"][0]["first_failure"]["seed"], 4);
}

#[test]
fn sometimes_is_judged_over_a_sweep() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.toml",
        "steps = [{ do = 'get' }]\nexpect.sometimes = ['available']",
    );
    sandbox.run("run s.toml").exits(0);
    assert!(
        sandbox
            .run("run s.toml --seeds 2")
            .exits(1)
            .stdout
            .contains("s.toml:2")
    );
    with_template()
        .run("run mine.toml --seeds 2 --set expect.sometimes=no-lost-updates")
        .exits(0);
}

#[test]
fn colour_is_only_for_those_who_want_it() {
    let sandbox = with_template();
    let has_colour = |variables: &[&str]| {
        let mut command = sandbox.command();
        command.args(["run", "mine.toml"]).env_remove("NO_COLOR");
        Finished::of(command.envs(variables.iter().map(|name| (name, "1"))))
            .stdout
            .contains('\x1b')
    };
    assert!(has_colour(&["CLICOLOR_FORCE"]));
    assert!(!has_colour(&[]) && !has_colour(&["CLICOLOR_FORCE", "NO_COLOR"]));
}
