//! Many runs, one line a scenario: for a terminal, as JSON and as JUnit XML.

use std::fmt::Write;

use itertools::Itertools;
use minijinja::{Environment, context};
use serde_json::{Value, json};

use super::paint::{Paint, printable, widest};
use crate::explore::suite::{Case, FailureKind, Note};
use crate::words::counted;

/// The cases for a terminal, in colour.
pub fn text(cases: &[Case]) -> String {
    let width = widest(cases.iter().map(|case| &case.scenario));
    let mut text = String::new();
    for case in cases {
        let (mark, paint) = match case.worst() {
            None => ('✓', Paint::Green),
            Some(FailureKind::Unknown) => ('?', Paint::Yellow),
            Some(_) => ('✗', Paint::Red),
        };
        let name = Paint::Plain.on(format!("{:width$}", case.scenario));
        let _ = writeln!(text, "{} {name}  {}", paint.on(mark), summary(case));
        text += &notes(&case.warnings, Paint::Yellow, 4);
        text += &notes(&case.never_violated, paint, 4);
        if let Some(failure) = &case.first_failure {
            text += &notes(&failure.notes, paint, 4);
            text += &output(&failure.output, 6);
            let _ = writeln!(text, "    Replay: {}", Paint::Plain.on(&failure.replay));
        }
        // With one scenario there is room for what its seeds found.
        for (check, seeds) in case.violated.iter().filter(|_| cases.len() == 1) {
            let (count, first) = (seeds.violated_seeds, seeds.first_seed);
            text += &format!("    {check:22} violated on {count}, first on seed {first}\n");
        }
    }
    let passed = cases.iter().filter(|case| case.passed).count();
    let paint = if passed == cases.len() {
        Paint::Green
    } else {
        Paint::Red
    };
    let all = counted(cases.len() as u64, "scenario");
    text + "\n" + &paint.on(format!("{passed} of {all} passed.")) + "\n"
}

pub(super) fn notes(notes: &[Note], paint: Paint, indent: usize) -> String {
    let line = |note: &Note| {
        let (at, message) = (paint.on(&note.at), printable(&note.message));
        format!("{:indent$}{at}: {message}\n", "")
    };
    notes.iter().map(line).collect()
}

/// What users' own code printed.
pub(super) fn output(lines: &[String], indent: usize) -> String {
    let line = |line: &String| format!("{:indent$}{}\n", "", printable(line));
    lines.iter().map(line).collect()
}

fn summary(case: &Case) -> String {
    let kinds = [
        (case.failed_seeds, "failed"),
        (case.unknown_seeds, "unknown"),
        (case.broken_seeds, "could not finish"),
    ];
    let troubles = kinds.iter().filter(|(count, _)| *count > 0);
    troubles.fold(counted(case.seeds, "seed"), |text, (count, what)| {
        format!("{text}, {count} {what}")
    })
}

/// The document of `run --json` for many runs.
pub fn json(cases: &[Case]) -> Value {
    json!({
        "format": super::run::FORMAT,
        "version": env!("CARGO_PKG_VERSION"),
        "passed": cases.iter().all(|case| case.passed),
        "scenarios": cases,
    })
}

const JUNIT: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="ringsim" tests="{{ tests }}" failures="{{ failures }}" errors="{{ errors }}">
  {%- for case in cases %}
    <testcase classname="ringsim" name="{{ case.name }}">
    {%- if case.element %}
      <{{ case.element }} message="{{ case.message }}">{{ case.details }}</{{ case.element }}>
    {%- endif %}
    {%- if case.warnings %}
      <system-err>{{ case.warnings }}</system-err>
    {%- endif %}
    </testcase>
  {%- endfor %}
  </testsuite>
</testsuites>
"#;

/// JUnit XML with one test case a scenario. An unknown verdict is a failure, and a run that
/// could not finish is an error. It has no times, so it is the same on every run.
pub fn junit(cases: &[Case]) -> String {
    let line = |note: &Note| printable(&format!("{}: {}", note.at, note.message));
    let element = |case: &Case| match case.worst()? {
        FailureKind::Broken => Some("error"),
        _ => Some("failure"),
    };
    let test_case = |case: &Case| {
        let failure = case.first_failure.iter();
        let notes = failure.clone().flat_map(|failure| &failure.notes);
        let mut details: Vec<_> = notes.chain(&case.never_violated).map(line).collect();
        let message = details.first().cloned();
        details.extend(
            failure
                .clone()
                .flat_map(|it| &it.output)
                .map(|it| printable(it)),
        );
        details.push(summary(case));
        details.extend(failure.map(|failure| format!("Replay: {}", printable(&failure.replay))));
        context! {
            name => printable(&case.scenario),
            element => element(case),
            message,
            details => details.join("\n"),
            warnings => case.warnings.iter().map(line).join("\n"),
        }
    };
    let count = |name| cases.iter().filter(|it| element(it) == Some(name)).count();
    let suite = context! {
        tests => cases.len(),
        failures => count("failure"),
        errors => count("error"),
        cases => cases.iter().map(test_case).collect::<Vec<_>>(),
    };
    // The name's extension turns escaping on.
    let xml = Environment::new().render_named_str("junit.xml", JUNIT, suite);
    xml.expect("the template is valid") + "\n"
}
