//! Runs the same seed again with one setting changed at a time.

use rayon::prelude::*;
use ringsim_store::Backend;
use ringsim_store::props::Props;
use serde::Serialize;

use super::subject::{Subject, answer};
use crate::check::Verdict;
use crate::registry::Metric;
use crate::run::{Run, StepReport, run};
use crate::scenario::{Check, Cluster, DeleteMode, Profile, Scenario, TimeRange};

/// Bucket properties to try. Those that only work together count as one setting.
const PROPERTIES: [&str; 14] = [
    "r = \"quorum\"",
    "r = \"all\"",
    "w = \"quorum\", dw = \"quorum\"",
    "w = \"all\", dw = \"all\"",
    "pr = \"quorum\", pw = \"quorum\"",
    "pr = \"all\", pw = \"all\"",
    "pr = 0, pw = 0",
    "r = 1, w = 1, dw = 1",
    "notfound_ok = false",
    "r = 1, notfound_ok = false",
    "allow_mult = true, dvv_enabled = true, last_write_wins = false",
    "dvv_enabled = true",
    "last_write_wins = false",
    "sync_on_write = \"all\"",
];

/// What one change of setting does to the same seed.
#[derive(Clone, Debug, Serialize)]
pub struct Rerun {
    /// The change, as a scenario would spell it.
    pub setting: String,
    /// What it does to the subject.
    pub effect: Effect,
    /// How often the check is violated, or what a step now answers, or why it cannot run.
    pub detail: String,
    /// The share of reads that succeed, without the change and with it.
    pub read_availability: Option<[f64; 2]>,
    /// The same for writes.
    pub write_availability: Option<[f64; 2]>,
    /// The checks that are violated with the change, and not without.
    pub newly_violated: Vec<Check>,
}

/// What a change of setting does to the subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// The check holds, or the step meets its expectation.
    Prevents,
    /// The check is violated at most half as often or, for `linearizable`, by half as many siblings.
    Lessens,
    /// No check was violated, and some step's answer is different.
    Changes,
    /// None of those.
    None,
    /// The scenario cannot run with it, or the check cannot tell.
    Unknown,
}

pub(super) fn try_settings(
    scenario: &Scenario,
    base: &Run,
    subject: &Subject,
    props: &Props,
) -> Vec<Rerun> {
    if subject.ops.is_empty() && subject.check.is_none() {
        return Vec::new();
    }
    let mut candidates = property_changes(scenario, props);
    candidates.extend(cluster_changes(scenario));
    let rerun = |(setting, scenario): (String, Scenario)| {
        let changed = run(&scenario, base.seed);
        let (effect, detail) = match &changed {
            Ok(changed) => judge(base, changed, subject),
            Err(error) => (Effect::Unknown, error.message().to_owned()),
        };
        let changed = changed.ok();
        let both = |metric: Metric| {
            Some([
                *base.metrics.get(&metric)?,
                *changed.as_ref()?.metrics.get(&metric)?,
            ])
        };
        let is_new = |check: &Check| {
            !base.violates(*check) && changed.as_ref().is_some_and(|it| it.violates(*check))
        };
        Rerun {
            setting,
            effect,
            detail,
            read_availability: both(Metric::ReadAvailability),
            write_availability: both(Metric::WriteAvailability),
            newly_violated: Check::ALL.into_iter().filter(is_new).collect(),
        }
    };
    candidates.into_par_iter().map(rerun).collect()
}

/// Each change that the bucket allows and does not already have, named by what it alters.
fn property_changes(scenario: &Scenario, props: &Props) -> Vec<(String, Scenario)> {
    let sloppy = format!("sloppy_quorum = {}", !props.sloppy_quorum);
    let profile = |text: &str| Profile::parse("rerun", &text.replace(", ", "\n")).ok();
    let alters = |assignment: &&str| {
        profile(assignment).is_some_and(|profile| {
            let mut changed = props.clone().with(&profile.props, scenario.cluster.nodes);
            let quorums = |it: &Props| it.quorums().map(|(_, quorum)| quorum.resolve(it.n_val));
            let same_quorums = quorums(&changed) == quorums(props);
            (changed.r, changed.w, changed.dw) = (props.r, props.w, props.dw);
            (changed.pr, changed.pw) = (props.pr, props.pw);
            !same_quorums || changed != *props
        })
    };
    let mut changes: Vec<(String, Scenario)> = Vec::new();
    for text in PROPERTIES.into_iter().chain([&*sloppy]) {
        let name = Vec::from_iter(text.split(", ").filter(alters)).join(", ");
        if !name.is_empty() && changes.iter().all(|it| it.0 != name) {
            let changed = profile(&name).and_then(|it| scenario.with_profile(&it).ok());
            changes.extend(changed.map(|changed| (name, changed)));
        }
    }
    changes
}

fn cluster_changes(scenario: &Scenario) -> Vec<(String, Scenario)> {
    let mut changes = Vec::new();
    let mut offer = |name: &str, change: &dyn Fn(&mut Cluster)| {
        let mut changed = scenario.clone();
        change(&mut changed.cluster);
        if changed.cluster != scenario.cluster {
            changes.push((format!("cluster.{name}"), changed));
        }
    };
    offer("delete_mode = \"keep\"", &|it| {
        it.delete_mode = DeleteMode::Keep
    });
    offer("delete_mode = \"immediate\"", &|it| {
        it.delete_mode = DeleteMode::Immediate
    });
    offer("anti_entropy = true", &|it| it.anti_entropy = true);
    let repairs = !scenario.cluster.read_repair;
    offer(&format!("read_repair = {repairs}"), &|it| {
        it.read_repair = repairs
    });
    offer("detect_after = \"2s\"", &|it| {
        it.detect_after = TimeRange::seconds(2, 2)
    });
    offer("backend = \"leveldb\"", &|it| it.backend = Backend::Leveldb);
    offer("retry_put_coordinator_failure = false", &|it| {
        it.retry_put_coordinator_failure = false
    });
    for bug in &scenario.cluster.bugs {
        offer(&format!("bugs without \"{bug}\""), &|it| {
            it.bugs.retain(|other| other != bug)
        });
    }
    changes
}

fn judge(base: &Run, changed: &Run, subject: &Subject) -> (Effect, String) {
    if let Some(check) = subject.check {
        let before = base.checks[&check].count;
        return match (changed.checks.get(&check)).and_then(|it| Some((it.judged()?, it.count))) {
            None | Some((Verdict::Holds, _)) => (Effect::Prevents, String::new()),
            Some((Verdict::Unknown, _)) => (
                Effect::Unknown,
                "the check ran out of its budget".to_owned(),
            ),
            Some((_, count)) => {
                let effect = if count * 2 <= before {
                    Effect::Lessens
                } else {
                    Effect::None
                };
                let siblings =
                    [base, changed].map(|it| it.metrics.get(&Metric::MaxSiblings).copied());
                match siblings {
                    [Some(old), Some(new)]
                        if effect == Effect::None
                            && old > 2.0
                            && new * 2.0 <= old
                            && check == Check::Linearizable =>
                    {
                        (
                            Effect::Lessens,
                            format!("at most {new} siblings instead of {old}"),
                        )
                    }
                    _ => (effect, format!("{count} instead of {before}")),
                }
            }
        };
    }
    if subject
        .step
        .is_some_and(|step| changed.steps.get(step).is_some_and(|it| it.met))
    {
        return (Effect::Prevents, String::new());
    }
    let differs =
        |(_, (old, new)): &(usize, (&StepReport, &StepReport))| answer(old) != answer(new);
    let steps = base.steps.iter().zip(&changed.steps).enumerate();
    let mut steps = steps.filter(|(at, _)| subject.step.is_none_or(|step| step == *at));
    match steps.rfind(differs) {
        Some((at, (old, new))) => {
            let (number, action) = (at + 1, new.action);
            let detail = format!(
                "step {number} (`{action}`) gives {} instead of {}",
                answer(new),
                answer(old)
            );
            (Effect::Changes, detail)
        }
        None => (Effect::None, String::new()),
    }
}
