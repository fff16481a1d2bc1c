//! Makes steps follow one another, and gives each as few keys and as round a time as it can have.

use ringsim_store::Map;
use ringsim_store::time::{MILLISECOND, Nanos, SECOND};

use super::transcript::unrolled;
use super::{Shrinker, remove, wait, wait_until};
use crate::run::StepReport;
use crate::scenario::{Action, NodeRef, Step, TimeRange, Until, Wait};

/// The lengths of wait that read best.
const ROUND: [Nanos; 9] = [
    MILLISECOND,
    10 * MILLISECOND,
    100 * MILLISECOND,
    SECOND,
    5 * SECOND,
    30 * SECOND,
    60 * SECOND,
    120 * SECOND,
    300 * SECOND,
];

impl Shrinker {
    /// Turns each `at` into a wait, and keeps in the background only what overlaps the next step.
    pub(super) fn put_in_sequence(&mut self) {
        self.attempt(|it| it.gap = TimeRange::default());
        let (mut steps, mut now, reports) = (Vec::new(), 0, &self.run.steps);
        // The background steps, by when they end.
        let mut ending = Map::default();
        for (at, (step, report)) in self.scenario.steps.iter().zip(reports).enumerate() {
            if report.started > now {
                steps.push(match ending.get(&report.started).cloned() {
                    Some(name) => wait_until(Until::Background(name)),
                    None => wait(report.started - now),
                });
            }
            let ended = end(report);
            let overlaps = reports.get(at + 1).is_some_and(|next| next.started < ended);
            now = if overlaps { report.started } else { ended };
            let background = step.background.clone().filter(|_| overlaps);
            ending.extend(background.clone().map(|name| (ended, name)));
            steps.push(Step {
                at: None,
                background,
                ..step.clone()
            });
        }
        let (mut back_to_back, exact) = (steps.clone(), steps);
        back_to_back.retain(|step| length(step).is_none());
        back_to_back.iter_mut().for_each(|it| it.background = None);
        _ = self.attempt(|it| it.steps = back_to_back) || self.attempt(|it| it.steps = exact);
    }

    /// Returns whether anything changed.
    pub(super) fn simplify_steps(&mut self) -> bool {
        let mut changed = false;
        for at in (0..self.len()).rev() {
            while at < self.len() && (self.merge_with_next(at) || self.simplify_step(at)) {
                changed = true;
            }
        }
        changed
    }

    fn simplify_step(&mut self, at: usize) -> bool {
        let step = &self.scenario.steps[at];
        let simpler = [
            fewer_keys(step),
            plainer_waits(step),
            less_work(step),
            fewer_inputs(step),
            fewer_groups(step),
        ]
        .concat();
        let simpler = simpler.into_iter().filter(|other| other != step);
        let choices = Vec::from_iter(simpler.map(|step| vec![step]).chain(unrolled(step)));
        (choices.into_iter()).any(|steps| self.attempt(|it| _ = it.steps.splice(at..=at, steps)))
    }

    fn merge_with_next(&mut self, at: usize) -> bool {
        let Some(merged) = self.scenario.steps[at..].first_chunk().and_then(merged) else {
            return false;
        };
        self.attempt(|it| _ = it.steps.splice(at..at + 2, [merged]))
    }
}

pub(super) fn end(report: &StepReport) -> Nanos {
    report.started + (report.elapsed_ms * MILLISECOND as f64).round() as Nanos
}

/// The length of a step that only lets a fixed time pass.
pub(super) fn length(step: &Step) -> Option<Nanos> {
    match &step.action {
        Action::Wait(Wait::For(time)) if time.low == time.high && step.expect.is_none() => {
            Some(time.low.nanos())
        }
        _ => None,
    }
}

/// One step that does what two do.
fn merged([first, second]: &[Step; 2]) -> Option<Step> {
    if let (Some(first), Some(second)) = (length(first), length(second)) {
        return Some(wait(first + second));
    }
    if first.action.name() != second.action.name() {
        return None;
    }
    let (mut merged, mut second) = (first.clone(), second.clone());
    let nodes = mergeable_nodes(&mut merged)?;
    nodes.append(mergeable_nodes(&mut second)?);
    nodes.sort();
    nodes.dedup();
    Some(merged)
}

fn mergeable_nodes(step: &mut Step) -> Option<&mut Vec<NodeRef>> {
    match &mut step.action {
        Action::Stop { node }
        | Action::Kill { node }
        | Action::PowerOff { node }
        | Action::Pause { node }
        | Action::Lose { node } => Some(node),
        Action::Start { node, silent } | Action::Resume { node, silent } if !*silent => Some(node),
        _ => None,
    }
}

/// The step with one key less. Quorums stay, since the failure is of interest under them.
fn fewer_keys(step: &Step) -> Vec<Step> {
    let changes: [fn(&mut Step); 10] = [
        |step| step.background = None,
        |step| step.at = None,
        |step| step.client = None,
        |step| step.client_timeout = None,
        |step| step.params.store.timeout = None,
        |step| step.via = None,
        |step| {
            if let [_, Some(save)] = remove::context_names(step) {
                *save = None;
            }
        },
        |step| {
            if !matches!(step.action, Action::Backup | Action::Restore) {
                step.name = None;
            }
        },
        |step| {
            if let Action::Partition { silent, .. } | Action::Cut { silent, .. } = &mut step.action
            {
                *silent = false;
            }
        },
        |step| {
            if !remove::needs_its_context(step) {
                remove::drop_context(step);
            }
        },
    ];
    let mut steps = vec![step.clone(); changes.len()];
    (steps.iter_mut().zip(changes)).for_each(|(step, change)| change(step));
    steps
}

/// Waits for a state say why they are there, so they come before waits for a rounder time.
fn plainer_waits(step: &Step) -> Vec<Step> {
    let Some(time) = length(step).filter(|time| *time > 0) else {
        return Vec::new();
    };
    let states = [Until::Detection, Until::Handoff, Until::Quiet].map(wait_until);
    let is_round = ROUND.contains(&time);
    let round = ROUND
        .into_iter()
        .filter(|&round| round < time || !is_round && round < 10 * time);
    let units = (1..=time.ilog10()).rev().map(|power| 10u64.pow(power));
    let units = units
        .take_while(|unit| !is_round && time % unit != 0)
        .take(4);
    let nearby = units.flat_map(|unit| [time / unit * unit, time.next_multiple_of(unit)]);
    itertools::chain(states, round.chain(nearby).map(wait)).collect()
}

/// The step with a smaller count, or with one of the steps within it left out.
fn less_work(step: &Step) -> Vec<Step> {
    fn count(step: &mut Step) -> Option<&mut u64> {
        match &mut step.action {
            Action::Fill(fill) => Some(&mut fill.count),
            Action::Repeat { times, .. } => Some(times),
            _ => None,
        }
    }
    let (mut steps, mut scratch) = (Vec::new(), step.clone());
    let now = count(&mut scratch).map_or(0, |count| *count);
    for fewer in [1, now / 2, now - now.div_ceil(8)] {
        if let Some(count) = count(&mut scratch).filter(|_| (1..now).contains(&fewer)) {
            *count = fewer;
            steps.push(scratch.clone());
        }
    }
    for (list, (_, nested)) in scratch.action.nested_mut().into_iter().enumerate() {
        for at in 0..nested.len() {
            let mut shorter = step.clone();
            shorter.action.nested_mut()[list].1.remove(at);
            steps.push(shorter);
        }
    }
    steps
}

/// A job with only the first or the second half of its listed inputs.
fn fewer_inputs(step: &Step) -> Vec<Step> {
    let half = |is_first: bool| {
        let mut shorter = step.clone();
        let Action::Mapred { job, .. } = &mut shorter.action else {
            return None;
        };
        let inputs = job.get_mut("inputs")?.as_array_mut();
        let inputs = inputs.filter(|inputs| inputs.len() > 1)?;
        let second = inputs.split_off(inputs.len() / 2);
        if !is_first {
            *inputs = second;
        }
        Some(shorter)
    };
    [true, false].into_iter().filter_map(half).collect()
}

/// A partition into three or more groups, with only one of them set apart.
fn fewer_groups(step: &Step) -> Vec<Step> {
    let Action::Partition { groups, silent } = &step.action else {
        return Vec::new();
    };
    let listed = groups
        .iter()
        .filter(|it| groups.len() > 2 && !it.contains(&NodeRef::Rest));
    let apart = |group: &Vec<NodeRef>| Step {
        action: Action::Partition {
            groups: vec![group.clone(), vec![NodeRef::Rest]],
            silent: *silent,
        },
        ..step.clone()
    };
    listed.map(apart).collect()
}
