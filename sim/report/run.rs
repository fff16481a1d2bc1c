//! One run, for a terminal and as JSON.

use std::{collections::BTreeMap, fmt::Write, time::Duration};

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::paint::{Paint, widest};
use super::suite::{notes, output};
use crate::check::{Analysis, Checks, Finding, Metrics, Verdict};
use crate::explore::suite::Note;
use crate::registry::Metric;
use crate::run::{Answer, Judgement, Printed, Run, Status, StepReport};
use crate::scenario::{Scenario, ScopedCheck, Step};
use crate::words::{counted, listed, milliseconds, shortened, wrapping};

/// The version of the JSON that `run` prints.
pub const FORMAT: u32 = 2;

/// A run, ready to show. It serialises as the document of `run --json`.
#[derive(Serialize)]
pub struct RunReport<'a> {
    format: u32,
    scenario: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<&'a str>,
    seed: u64,
    version: &'static str,
    /// The digest of the whole history.
    pub fingerprint: String,
    passed: bool,
    simulated_seconds: f64,
    steps: &'a [StepReport],
    checks: &'a Checks,
    metrics: serde_json::Map<String, Value>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    buckets: BTreeMap<&'a str, Value>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    output: &'a [Printed],
    unmet: Vec<Note>,
    warnings: Vec<Note>,
    replay: String,
    #[serde(skip)]
    of: (&'a Scenario, &'a Run),
}

impl<'a> RunReport<'a> {
    /// The report of `run`, which was of `scenario`.
    pub fn new(scenario: &'a Scenario, run: &'a Run) -> Self {
        let fingerprint = run.history.fingerprint();
        let bucket = |it: &Analysis| json!({"checks": it.checks, "metrics": numbers(&it.metrics)});
        RunReport {
            format: FORMAT,
            scenario: scenario.name(),
            variant: scenario.origin.variant.as_deref(),
            profile: scenario.origin.profile.as_ref().map(|it| it.name.as_str()),
            seed: run.seed,
            version: env!("CARGO_PKG_VERSION"),
            passed: run.passed(),
            simulated_seconds: run.elapsed as f64 / 1e9,
            steps: &run.steps,
            checks: &run.checks,
            metrics: numbers(&run.metrics),
            buckets: (run.buckets.iter())
                .map(|(name, it)| (name.as_str(), bucket(it)))
                .collect(),
            output: &run.own.output,
            unmet: Note::all(scenario, &run.misses),
            warnings: [
                Note::of_scenario(scenario),
                Note::all(scenario, &run.warnings),
            ]
            .concat(),
            replay: scenario.replay_command(run.seed, &fingerprint),
            fingerprint,
            of: (scenario, run),
        }
    }

    /// The report for a terminal, in colour.
    pub fn text(&self) -> String {
        let (scenario, run) = self.of;
        let sections = [
            ("Steps", steps(&scenario.steps, &run.steps)),
            ("Checks", checks(scenario, run)),
            ("Buckets", buckets(run)),
            (
                "Metrics, of the whole run unless a name says otherwise",
                metrics(&run.metrics),
            ),
            ("Output", output(&run.own.shown_output(), 2)),
            ("Warnings", notes(&self.warnings, Paint::Yellow, 2)),
            ("Not met", notes(&self.unmet, Paint::Red, 2)),
        ];
        let mut text = self.heading();
        for (heading, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
            let _ = write!(text, "\n{}\n{body}", Paint::Bold.on(heading));
        }
        text + &self.conclusion()
    }

    fn heading(&self) -> String {
        let (scenario, run) = self.of;
        let mut facts = vec![self.scenario.to_owned()];
        facts.extend(self.variant.map(|name| format!("variant {name}")));
        facts.extend(self.profile.map(|name| format!("profile {name}")));
        facts.push(format!("seed {}", self.seed));
        facts.push(format!("{} simulated", time(milliseconds(run.elapsed))));
        let facts = Paint::Dim.on(facts.join(", "));
        match scenario.title.as_str() {
            "" => format!("{facts}\n"),
            title => format!("{}\n{facts}\n", Paint::Bold.on(title)),
        }
    }

    fn conclusion(&self) -> String {
        let (scenario, run) = self.of;
        let expects = !(scenario.expect.holds.is_empty() && scenario.expect.violated.is_empty())
            || scenario.all_steps().any(|step| step.expect.is_some());
        let verdict = match run.status {
            Status::Passed if expects => Paint::Green.on("Passed: every expectation was met."),
            Status::Passed => "Done: nothing was expected of a single run.".to_owned(),
            Status::Unknown => Paint::Yellow.on("Unknown: an expected check was not decided."),
            Status::Failed => Paint::Red.on("Failed: not every expectation was met."),
        };
        format!("\n{verdict}\nReplay: {}\n", Paint::Plain.on(&self.replay))
    }
}

/// Counts are written as whole numbers.
fn numbers(metrics: &Metrics) -> serde_json::Map<String, Value> {
    let number = |value: f64| match is_count(value) {
        true => json!(value as i64),
        false => json!(value),
    };
    let named = |(name, value): (&Metric, &f64)| (name.to_string(), number(*value));
    metrics.iter().map(named).collect()
}

fn is_count(value: f64) -> bool {
    value.fract() == 0.0 && value.abs() < 1e15
}

fn time(millis: f64) -> String {
    format!("{:.2?}", Duration::from_nanos((millis * 1e6) as u64))
}

fn clip(text: String, most: usize) -> String {
    match text.chars().nth(most) {
        Some(_) => text.chars().take(most - 1).chain(['…']).collect(),
        None => text,
    }
}

fn steps(steps: &[Step], reports: &[StepReport]) -> String {
    /// Of a long list, this many are shown at each end, beside those that were not met.
    const ENDS: usize = 40;
    let numbered = (1..).zip(steps.iter().zip(reports));
    let shown: Vec<_> = numbered
        .filter(|(n, (_, report))| *n <= ENDS || n + ENDS > steps.len() || !report.met)
        .map(|(n, (step, report))| (n, describe(step), step, report))
        .collect();
    let width = widest(shown.iter().map(|row| &row.1));
    let (mut text, mut last) = (String::new(), 0);
    for (number, description, step, report) in shown {
        if let skipped @ 1.. = number - last - 1 {
            let _ = writeln!(text, "      … {skipped} steps; --json has them all");
        }
        last = number;
        let mark = match (report.met, &step.expect) {
            (false, _) => Paint::Red.on('✗'),
            (true, Some(_)) => Paint::Green.on('✓'),
            (true, None) => " ".to_owned(),
        };
        let took = if report.elapsed_ms > 0.0 {
            time(report.elapsed_ms)
        } else {
            String::new()
        };
        let answer = answer(step, &report.answer);
        let line = format!("{description:width$}  {took:>8}  {answer}");
        let line = Paint::Plain.on(line.trim_end());
        let _ = writeln!(text, "  {mark} {number:>2} {line}");
        let classes = report.answer.scan.iter().map(ToString::to_string);
        let held = (report.answer.replicas.iter()).map(|(partition, node, kind, values)| {
            let (kind, values) = (bare(&json!(kind)), list(values));
            format!("partition {partition} on node {node}, {kind}: {values}")
        });
        for detail in classes.chain(held) {
            let _ = writeln!(text, "         {}", Paint::Dim.on(detail));
        }
    }
    text
}

/// A step's `do` and its keys, as far as they fit.
fn describe(step: &Step) -> String {
    let mut words = step.action.name().to_owned();
    for (key, value) in json!(step).as_object().into_iter().flatten() {
        let _ = match (key.as_str(), value) {
            ("do" | "expect" | "timing" | "name" | "steps" | "during", _) => Ok(()),
            ("params" | "props", Value::Object(table)) => table
                .iter()
                .try_for_each(|(key, value)| write!(words, " {key}={}", bare(value))),
            ("value", _) => write!(words, " {}", clip(value.to_string(), 24)),
            ("groups", Value::Array(groups)) => {
                write!(words, " {}", groups.iter().map(bare).join(" | "))
            }
            _ => write!(words, " {key}={}", clip(bare(value), 24)),
        };
    }
    clip(words, 58)
}

/// A value without the quotation marks and brackets that a reader can do without.
fn bare(value: &Value) -> String {
    match value {
        Value::String(word) if !word.is_empty() && !word.contains([' ', ',']) => word.clone(),
        Value::Array(items) => items.iter().map(bare).join(","),
        other => other.to_string(),
    }
}

fn list(items: &[impl Serialize]) -> String {
    const SHOWN: usize = 5;
    let show = |item| clip(json!(item).to_string(), 40);
    let shown = items.iter().take(SHOWN).map(show).join(", ");
    match items.len() {
        0 => "nothing".to_owned(),
        1..=SHOWN => shown,
        count => format!("{shown}, … ({count} in all)"),
    }
}

fn answer(step: &Step, answer: &Answer) -> String {
    match (&answer.error, &answer.result) {
        (Some(error), _) => clip(error.clone(), 100),
        _ if !step.is_request() || !answer.replicas.is_empty() => String::new(),
        _ if !answer.keys.is_empty() => format!("{} {}", answer.outcome, list(&answer.keys)),
        (_, Some(result)) => format!("{} {}", answer.outcome, clip(result.to_string(), 100)),
        _ if !answer.values.is_empty() => format!("{} {}", answer.outcome, list(&answer.values)),
        _ => answer.outcome.to_owned(),
    }
}

/// Those of the whole run, and then those of single buckets that something is expected of.
fn checks(scenario: &Scenario, run: &Run) -> String {
    let whole = run.checks.keys().map(|&check| check.into());
    let all = whole.chain(scenario.expect.of_buckets().cloned());
    let idle = Finding::idle();
    all.map(|it| check(scenario, &it, run.finding(&it).unwrap_or(&idle)))
        .collect()
}

/// A line for each of the first few; the JSON has them all.
fn buckets(run: &Run) -> String {
    const SHOWN: usize = 12;
    let line = |(name, part): (&String, &Analysis)| {
        let violated = (part.checks.iter()).filter(|it| it.1.verdict == Verdict::Violated);
        let violated = match &Vec::from_iter(violated.map(|it| it.0.name()))[..] {
            [] => "nothing".to_owned(),
            names => listed(names),
        };
        let operations = counted(part.metrics[&Metric::Operations] as u64, "operation");
        let name = shortened(name.as_bytes());
        let line = format!("{name}: {operations}; violates {violated}");
        let lines = textwrap::wrap(&line, wrapping(96).subsequent_indent("    "));
        let indented = |line| format!("    {}\n", Paint::Plain.on(line));
        String::from_iter(lines.iter().map(indented))
    };
    let more = (run.buckets.len().checked_sub(SHOWN + 1))
        .map(|more| format!("    … {} more; --json has them all\n", more + 1));
    String::from_iter(run.buckets.iter().take(SHOWN).map(line).chain(more))
}

fn check(scenario: &Scenario, name: &ScopedCheck, found: &Finding) -> String {
    let judgement = Judgement::of(&scenario.expect, name, found.judged());
    let (mark, paint) = match judgement.status() {
        Status::Failed => ('✗', Paint::Red),
        Status::Unknown => ('?', Paint::Yellow),
        Status::Passed if judgement == Judgement::Met => ('✓', Paint::Green),
        Status::Passed if found.verdict == Verdict::Holds => (' ', Paint::Plain),
        Status::Passed => (' ', Paint::Yellow),
    };
    let count = match found.count {
        _ if found.nothing_to_judge => " (nothing to judge)".to_owned(),
        0 => String::new(),
        count => format!(" ({count})"),
    };
    let verdict = paint.on(format!("{mark} {name:22} {}{count}", found.verdict));
    let mut text = format!("  {verdict}\n");
    for line in (found.witness.iter()).flat_map(|it| textwrap::wrap(&it.text, wrapping(92))) {
        let _ = writeln!(text, "        {}", Paint::Dim.on(line));
    }
    text
}

/// In two columns, under the names that `tune` and the JSON use.
fn metrics(metrics: &Metrics) -> String {
    if metrics.get(&Metric::Operations).is_none_or(|it| *it == 0.0) {
        return String::new();
    }
    let width = widest(metrics.keys().map(Metric::name));
    let cell = |(name, &value): (_, &f64)| match value {
        _ if is_count(value) => format!("{name:width$} {value:>10}"),
        // A share of 0.99996 must not read as 1, nor one of 0.00004 as 0.
        ..0.001 | 0.999..1.0 => format!("{name:width$} {value:>10.8}"),
        _ => format!("{name:width$} {value:>10.3}"),
    };
    let cells: Vec<_> = metrics.iter().map(cell).collect();
    let (left, right) = cells.split_at(cells.len().div_ceil(2));
    let row = |(at, left)| {
        let right = right.get(at).map_or("", String::as_str);
        Paint::Plain.on(format!("    {left}      {right}").trim_end()) + "\n"
    };
    left.iter().enumerate().map(row).collect()
}
