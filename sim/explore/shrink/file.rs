//! The shrunk file: what it expects, and comments that say what to look at.

use std::fmt::Write;

use super::{Goal, Shrunk, run_with_journal};
use crate::check::Role;
use crate::explore::cause::witness;
use crate::run::StepReport;
use crate::scenario::{Action, Error, Step, shell_quote};
use crate::words::{capital, wrapping};

/// The longest line of a comment, and of an answer in one.
const WIDTH: usize = 96;
const ANSWER_WIDTH: usize = 60;

impl Shrunk {
    /// Gives the scenario its title and expectation, and runs it as it now is.
    pub(super) fn describe(&mut self) -> Result<(), Error> {
        self.scenario.about.clear();
        self.scenario.title = match &self.goal {
            Goal::Check(check) => {
                self.scenario.expect.violated = vec![check.clone()];
                format!("A small violation of {check}")
            }
            Goal::Step(_) => "A step that misses its expectation".to_owned(),
        };
        self.run = run_with_journal(&self.scenario, self.scenario.seed)?;
        Ok(())
    }

    /// What goes wrong, in one sentence.
    pub fn summary(&self) -> &str {
        self.goal.describe(&self.run).unwrap_or_default()
    }

    /// The file to save under `name`: commented TOML, or JSON if the name says so.
    pub fn to_text(&self, name: &str) -> String {
        let text = self.scenario.to_text(name);
        if text.starts_with('{') {
            let mut scenario = self.scenario.clone();
            scenario.about = self.preamble(name).join("\n");
            return scenario.to_text(name);
        }
        let mut file = String::new();
        for paragraph in self.preamble(name) {
            comment(&mut file, "", &paragraph);
        }
        // A script may hold the same words, and comes earlier.
        let (head, list) = text.rsplit_once("\nsteps = [\n").unwrap_or((&text, ""));
        _ = write!(file, "\n{head}\n");
        file.push_str(if list.is_empty() { "" } else { "steps = [\n" });
        let steps = self.scenario.steps.iter().zip(&self.run.steps);
        let mut notes = steps.map(|(step, report)| self.note(step, report));
        for line in list.lines() {
            if let Some(note) = notes.next().flatten() {
                comment(&mut file, "  ", &note);
            }
            _ = writeln!(file, "{line}");
        }
        file
    }

    /// The command that runs it, once it is saved under `name`.
    pub(crate) fn command(&self, name: &str) -> String {
        let program = self.scenario.program.as_ref().map(|it| format!(" {it}"));
        let name = if name.is_empty() { "FILE" } else { name };
        format!(
            "ringsim run {}{}",
            shell_quote(name),
            program.unwrap_or_default()
        )
    }

    fn preamble(&self, name: &str) -> Vec<String> {
        let (operations, faults) = self.before;
        let mut paragraphs = vec![self.summary().to_owned()];
        if !self.source.is_empty() {
            paragraphs.extend([
                format!("Shrunk from a run with operations: {operations}, faults: {faults}."),
                self.source.clone(),
            ]);
        }
        if self.scenario.program.is_some() {
            paragraphs.extend(["It needs its program:".to_owned(), self.command(name)]);
        }
        let steps = &self.scenario.steps;
        if self.scenario.timing.is_some() || steps.iter().any(|step| step.timing.is_some()) {
            paragraphs
                .push("`timing` pins the delays that the failure needs, whatever the seed.".into());
        }
        paragraphs.extend(self.why_not_shorter().map(|why| capital(&why) + "."));
        paragraphs
    }

    /// A step's part in the failure, and its answer if that is news.
    fn note(&self, step: &Step, report: &StepReport) -> Option<String> {
        let part = match report.unmet {
            Some(_) => Some("This misses its expectation."),
            None => self.part_in_witness(report),
        };
        match (part, answer(step, report)) {
            (Some(part), Some(answer)) => Some(format!("{part} {answer}")),
            (part, answer) => answer.or(part.map(str::to_owned)),
        }
    }

    fn part_in_witness(&self, report: &StepReport) -> Option<&'static str> {
        let Goal::Check(check) = &self.goal else {
            return None;
        };
        let sent = (self.run.journal.iter()).find(|it| it.origin.cause == report.cause)?;
        let involved = &witness(&self.run, check)?.operations;
        part(involved.iter().find(|it| it.op == sent.op)?.role)
    }
}

fn part(role: Role) -> Option<&'static str> {
    Some(match role {
        Role::Read => "This answer is wrong.",
        Role::Returned => "This is the write that is read.",
        Role::Missed => "This is the write that is missed.",
        Role::EarlierRead => "This has already seen the newer state.",
        Role::Lost => "This is acknowledged, and then lost.",
        Role::Survivor => "This remains at the end.",
        Role::Failed => "This request fails.",
        Role::Related => return None,
    })
}

fn answer(step: &Step, report: &StepReport) -> Option<String> {
    let answer = &report.answer;
    let shown = match (&step.action, answer.outcome) {
        (Action::Index(_) | Action::Keys { .. }, "ok") => serde_json::json!(answer.keys),
        (Action::Get { .. } | Action::Mapred { .. }, "ok") => {
            (answer.result.clone()).unwrap_or_else(|| answer.values.clone().into())
        }
        (_, "ok") => return None,
        (_, outcome) => return Some(format!("It ends in `{outcome}`.")),
    };
    let shown = shown.to_string();
    (shown.len() <= ANSWER_WIDTH).then(|| format!("It returns {shown}."))
}

/// Adds `text` as comment lines. Nothing in it can end the comment early.
fn comment(file: &mut String, indent: &str, text: &str) {
    let text = text.replace(char::is_control, " ");
    let width = if text.starts_with("ringsim ") {
        usize::MAX
    } else {
        WIDTH - 1
    };
    for line in textwrap::wrap(&text, wrapping(width)) {
        _ = writeln!(file, "{indent}# {line}");
    }
}
