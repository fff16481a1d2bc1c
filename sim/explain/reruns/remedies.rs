//! The changes that are worth trying: to a bucket, to the cluster, and to what its operator does.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use ringsim_store::mapreduce::Job;
use ringsim_store::props::{Props, Quorum};
use ringsim_store::time::{Nanos, SECOND};
use ringsim_store::{Backend, OpId};

use super::reliefs::reliefs;
use crate::check::{Check, Role};
use crate::explain::blame::Trial;
use crate::explain::subject::Subject;
use crate::scenario::{
    Action, Blob, Cluster, DeleteMode, Profile, Scenario, Step, Time, TimeRange, Until, Wait,
};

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

/// The cluster's settings to try.
#[rustfmt::skip]
const SETTINGS: [(&str, Setting); 8] = [
    ("delete_mode = \"keep\"", |it| it.delete_mode = DeleteMode::Keep),
    ("delete_mode = \"immediate\"", |it| it.delete_mode = DeleteMode::Immediate),
    ("anti_entropy = true", |it| it.anti_entropy = true),
    ("read_repair = true", |it| it.read_repair = true),
    ("detect_after = \"2s\"", |it| it.detect_after = TimeRange::seconds(2, 2)),
    ("not_in_coverage = []", |it| it.not_in_coverage.clear()),
    ("backend = \"leveldb\"", |it| it.backend = Backend::Leveldb),
    ("retry_put_coordinator_failure = false", |it| it.retry_put_coordinator_failure = false),
];

/// Before how many steps an operator's remedies are tried.
const PLACES: usize = 2;
/// How long repairs, and the reaps that they set off, are given.
const REPAIR_TIME: Nanos = 5 * SECOND;

type Setting = fn(&mut Cluster);

/// A change in words, and the scenario with it.
pub(super) type Remedy = (String, Scenario);

pub(super) fn all(trial: Trial) -> Vec<Remedy> {
    let (scenario, case, subject) = (trial.scenario, trial.case, trial.case.subject);
    let settings = case.settings(case.ops.last().copied().unwrap_or(OpId::NONE));
    let props = settings.and_then(|it| it.props.clone()).unwrap_or_default();
    // To wait for fewer replicas helps only against failed requests. Anything else is its timing.
    let is_outage = subject.failure.is_none() || subject.named(Role::Failed).is_some();
    let may_lower = is_outage || subject.check() == Some(Check::NoFailedWritesRead);
    // No quorum or rule of conflict applies to a consistent bucket.
    let mut all = match props.consistent {
        true => Vec::new(),
        false => property_changes(scenario, &props, may_lower),
    };
    all.extend(cluster_changes(scenario));
    all.extend(reliefs(scenario).filter(|_| case.longest_queue.is_some()));
    all.extend(reducing_once(scenario).map(|it| ("reduce_phase_only_1 = true".to_owned(), it)));
    // An operator acts after a fault, and before one of a failure's steps.
    let fault = (subject.failure.as_ref()).and(case.history.faults.iter().find_map(|it| it.step));
    let has = |op: OpId| trial.run.steps.iter().position(|it| it.ops.contains(&op.0));
    let own = (subject.ops.iter()).filter(|it| it.role != Role::Returned);
    let places = own.filter_map(|it| has(it.op).filter(|&at| fault.is_some_and(|it| it <= at)));
    let places = BTreeSet::from_iter(places.take(PLACES)).into_iter();
    all.extend(places.flat_map(|at| operations(scenario, subject, at)));
    all
}

/// Each change that the bucket allows and does not already have, named by what it alters.
fn property_changes(scenario: &Scenario, props: &Props, may_lower: bool) -> Vec<Remedy> {
    let sloppy = format!("sloppy_quorum = {}", !props.sloppy_quorum);
    let profile = |text: &str| Profile::parse("rerun", &text.replace(", ", "\n")).ok();
    // How a change compares in each quorum, and whether it alters anything else.
    let effect = |text: &str| {
        let mut changed = props
            .clone()
            .with(&profile(text)?.props, scenario.cluster.nodes);
        let quorums = |it: &Props| it.quorums().map(|(_, quorum)| quorum.resolve(it.n_val));
        let both = quorums(&changed).into_iter().zip(quorums(props));
        let orders = Vec::from_iter(both.map(|(new, old)| new.cmp(&old)));
        (changed.r, changed.w, changed.dw) = (props.r, props.w, props.dw);
        (changed.pr, changed.pw) = (props.pr, props.pw);
        Some((orders, changed != *props))
    };
    let has = |text: &str, wanted: fn(&Ordering) -> bool| {
        effect(text).is_some_and(|(orders, other)| other || orders.iter().any(wanted))
    };
    let alters = |assignment: &&str| has(assignment, |it| it.is_ne());
    let mut changes: Vec<Remedy> = Vec::new();
    for text in PROPERTIES.into_iter().chain([&*sloppy]) {
        let name = Vec::from_iter(text.split(", ").filter(alters)).join(", ");
        let is_apt = may_lower || has(&name, |it| it.is_gt());
        if !name.is_empty() && is_apt && changes.iter().all(|it| it.0 != name) {
            let changed = profile(&name).and_then(|it| scenario.with_profile(&it).ok());
            changes.extend(changed.map(|changed| (name, changed)));
        }
    }
    for (name, _) in changes.iter_mut().filter(|it| it.1.steps != scenario.steps) {
        *name += ", in the `props` steps too";
    }
    changes
}

fn cluster_changes(scenario: &Scenario) -> Vec<Remedy> {
    let changed = |name: &str, change: &dyn Fn(&mut Cluster)| {
        let mut changed = scenario.clone();
        change(&mut changed.cluster);
        (changed.cluster != scenario.cluster).then(|| (format!("cluster.{name}"), changed))
    };
    let bugs = scenario.cluster.bugs.iter().map(|bug| {
        let without = |it: &mut Cluster| it.bugs.retain(|other| other != bug);
        changed(&format!("bugs without \"{bug}\""), &without)
    });
    let settings = SETTINGS.iter().map(|(name, change)| changed(name, change));
    settings.chain(bugs).flatten().collect()
}

/// What an operator could do before the step at position `at`.
fn operations(scenario: &Scenario, subject: &Subject, at: usize) -> [Remedy; 5] {
    let wait = |until| Step::from(Action::Wait(Wait::Until(until)));
    let keys = subject.keys.values().take(subject.scanned.len().max(1));
    let reads = keys.map(|key| {
        let (mut read, bucket) = (Step::from(Action::Get { save: None }), key.bucket());
        read.bucket_type = (bucket.bucket_type()).map(|it| String::from_utf8_lossy(it).into());
        [read.bucket, read.key] = [bucket.name(), key.name()].map(|it| Some(Blob(it.clone())));
        (read.client, read.params.store.r) = (Some("operator".to_owned()), Some(Quorum::All));
        read
    });
    let time = Time::from_nanos(REPAIR_TIME);
    let pause = Step::from(Action::Wait(Wait::For(time.into())));
    let reads = reads.chain([pause.clone()]).collect();
    let repairing = format!("waiting for detection, a repairing read and {time} more");
    let waiting = format!("waiting for detection and {time} more");
    let remedy = |name: &str, anti_entropy: bool, steps: Vec<Step>| {
        let mut changed = scenario.clone();
        let steps = [vec![wait(Until::Detection)], steps].concat();
        changed.steps.splice(at..at, steps);
        changed.cluster.anti_entropy |= anti_entropy;
        (format!("{name} before step {}", at + 1), changed)
    };
    let anti_entropy = match scenario.cluster.anti_entropy {
        true => "waiting for detection and anti-entropy",
        false => "turning anti-entropy on, and waiting for it",
    };
    [
        remedy("waiting for detection", false, Vec::new()),
        remedy(
            "waiting for detection and handoff",
            false,
            vec![wait(Until::Handoff)],
        ),
        remedy(anti_entropy, true, vec![wait(Until::Quiet)]),
        remedy(&waiting, false, vec![pause]),
        remedy(&repairing, false, reads),
    ]
}

/// The scenario with each reduce function of its top-level jobs called once, if it has any.
pub(in crate::explain) fn reducing_once(scenario: &Scenario) -> Option<Scenario> {
    let mut changed = scenario.clone();
    for step in &mut changed.steps {
        if let Action::Mapred { job, .. } = &mut step.action
            && let Ok(mut json) = Job::from_json_or_text(job).map(|it| it.to_json())
        {
            let phases = json["query"].as_array_mut().into_iter().flatten();
            let args = phases.filter_map(|it| Some(&mut it.get_mut("reduce")?["arg"]));
            let args = args.filter(|arg| arg.is_null() || arg.is_object());
            let changes = args.map(|it| it["reduce_phase_only_1"] = true.into());
            (changes.count() > 0).then(|| *job = json);
        }
    }
    (changed.steps != scenario.steps).then_some(changed)
}
