//! Runs the built binary in a scratch folder, and short scenarios in the test itself.

use std::{cell::RefCell, fs, path::Path, process::Command, rc::Rc};

use ringsim::Check;
use ringsim::explain::{Mechanism, Question, explain};
use ringsim::run::{Options, Run, run, run_with};
use ringsim::scenario::Scenario;
use ringsim::trace::Event;
use serde_json::Value;
use tempfile::TempDir;

/// An empty folder, removed when it is dropped.
pub struct Sandbox(TempDir);

/// What a command printed, and how it exited.
pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    /// The binary, ready to run in this folder, whatever the caller's environment.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ringsim"));
        command
            .current_dir(self.path())
            .env_remove("RUST_LOG")
            .env_remove("CLICOLOR_FORCE");
        command
    }

    /// Runs `ringsim` with the words of `line` as its arguments.
    pub fn run(&self, line: &str) -> Finished {
        Finished::of(self.command().args(line.split_whitespace()))
    }
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            status: output.status.code().expect("it was not killed"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        self
    }

    /// Standard output, which must be one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// The first expectation that `scenario` misses on any of `seeds`, with its place and seed.
pub fn misses_on_seeds(
    scenario: &Scenario,
    seeds: impl IntoIterator<Item = u64>,
) -> Option<String> {
    seeds.into_iter().find_map(|seed| {
        let miss = match run(scenario, seed) {
            Ok(run) => {
                let miss = run.misses.first()?;
                format!("{}: {}", scenario.locate(&miss.place), miss.message)
            }
            Err(error) => error.to_string(),
        };
        let variant = scenario.origin.variant.as_deref().unwrap_or("no variant");
        Some(format!("{miss} (seed {seed}, {variant})"))
    })
}

/// A scenario of `tables`, and of one step a line: its `do`, a space, and its other keys.
pub fn scenario(steps: &str, tables: &str) -> Scenario {
    let steps = steps.lines().map(|line| {
        let (action, keys) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        format!("{{ do = '{action}', {keys} }},\n")
    });
    let text = format!("steps = [\n{}]\n{tables}", steps.collect::<String>());
    text.parse().unwrap()
}

/// Asserts that every expectation is met on a few seeds, and gives the first seed's run.
#[track_caller]
pub fn passes(steps: &str, tables: &str) -> Run {
    let scenario = scenario(steps, tables);
    assert_eq!(misses_on_seeds(&scenario, 1..=5), None, "{steps}");
    run(&scenario, 1).unwrap()
}

/// A run, and every event of it.
pub fn traced(scenario: &Scenario, seed: u64) -> (Run, Vec<Event>) {
    let events = Rc::new(RefCell::new(Vec::new()));
    let seen = events.clone();
    let options = Options {
        observer: Some(Box::new(move |it: &Event| {
            seen.borrow_mut().push(it.clone())
        })),
        ..Options::default()
    };
    let (run, events) = (run_with(scenario, seed, options).unwrap(), events.take());
    for event in &events {
        let fault = event.fault.map(|it| &run.history.faults[it.index()]);
        assert!(fault.is_none_or(|it| it.start <= event.at), "{event:?}");
    }
    (run, events)
}

/// The nearest cause of a check's violation, or of the run's own subject, and the words of all causes.
pub fn causes(scenario: &Scenario, seed: u64, check: Option<Check>) -> (Mechanism, String) {
    let (check, reruns) = (check.map(Into::into), false);
    let why = explain(scenario, seed, Question { check, reruns })
        .unwrap()
        .why;
    let words = Vec::from_iter(why.iter().map(|it| it.text.as_str())).join("\n");
    (why[0].mechanism, words)
}

/// Asserts the nearest of the [`causes`], and words that they have.
#[track_caller]
pub fn assert_cause(
    scenario: &Scenario,
    seed: u64,
    check: impl Into<Option<Check>>,
    cause: Mechanism,
    phrases: &[&str],
) {
    let (found, words) = causes(scenario, seed, check.into());
    assert_eq!(found, cause, "{words}");
    for phrase in phrases {
        assert!(words.contains(phrase), "no `{phrase}` in {words}");
    }
}
