//! Gives what is left short names, and says once what every step would repeat.

use ringsim_store::{Map, Set};

use super::{Goal, SHORT, Shrinker, remove};
use crate::scenario::{Action, NodeRef, Scenario, Step, Time, Until, Wait};

impl Shrinker {
    /// While there are too many steps, has a wait become the next step's `at`.
    pub(super) fn fold_waits(&mut self) {
        for at in (1..self.len()).rev() {
            let step = &self.scenario.steps[at - 1];
            if self.len() > SHORT && matches!(step.action, Action::Wait(_)) && step.expect.is_none()
            {
                let time = Time::from_nanos(self.run.steps[at].started);
                self.attempt(|it| {
                    it.steps[at].at = Some(time);
                    it.steps.remove(at - 1);
                });
            }
        }
    }

    pub(super) fn tidy(&mut self) {
        self.attempt(hoist_target);
        self.attempt(drop_unused_buckets);
        self.attempt(|it| rename_contexts(&mut it.steps));
        self.attempt(|it| rename_backgrounds(&mut it.steps));
        if matches!(self.judge.goal(), Goal::Check(_)) {
            self.attempt(|it| rename_values(&mut it.steps));
        }
    }
}

fn has_a_key(step: &Step) -> bool {
    use Action::{Delete, Get, Peek, Ping, Put, Update, Walk};
    let mut nodes = step
        .action
        .nodes()
        .into_iter()
        .flat_map(|(_, listed)| listed)
        .chain(&step.via);
    matches!(
        step.action,
        Put(_) | Get { .. } | Delete { .. } | Update { .. } | Walk { .. } | Ping | Peek
    ) || nodes.any(|node| matches!(node, NodeRef::Role(_)))
}

/// Makes the first request's bucket and key the file's, unless a step relies on the file's own.
fn hoist_target(scenario: &mut Scenario) {
    let keyed: Vec<_> = scenario
        .all_steps()
        .filter(|s| has_a_key(s))
        .cloned()
        .collect();
    if let Some(first) = keyed.first() {
        if let Some(key) = first
            .key
            .clone()
            .filter(|_| keyed.iter().all(|s| s.key.is_some()))
        {
            scenario.key = key;
        }
        let all_say = keyed.iter().all(|step| step.bucket.is_some());
        if let Some(bucket) = first.bucket.clone().filter(|_| all_say) {
            scenario.bucket = bucket;
        }
    }
    let own_type = scenario.bucket_type.as_deref().unwrap_or("default");
    for step in &mut scenario.steps {
        // On a wipe, a key narrows what is erased.
        let is_wipe = matches!(step.action, Action::Wipe { .. });
        step.key.take_if(|key| *key == scenario.key && !is_wipe);
        step.bucket.take_if(|bucket| *bucket == scenario.bucket);
        step.bucket_type.take_if(|name| name == own_type);
    }
}

/// Numbers the contexts that are sent, and saves no other.
fn rename_contexts(steps: &mut [Step]) {
    if steps
        .iter()
        .any(|step| step.action.nested().next().is_some())
    {
        return;
    }
    let sent: Set<_> = steps
        .iter()
        .filter_map(|s| s.action.context().map(str::to_owned))
        .collect();
    for name in steps.iter_mut().flat_map(remove::context_names).flatten() {
        *name = name
            .take()
            .and_then(|name| match sent.get_index_of(&name)? {
                _ if name.starts_with(char::is_alphabetic) => Some(name),
                number => Some(format!("seen{}", number + 1)),
            });
    }
}

fn rename_backgrounds(steps: &mut [Step]) {
    let mut names = Map::default();
    for step in steps {
        if let Some(name) = &mut step.background {
            let short = format!("{}{}", step.action.name(), names.len() + 1);
            names.insert(std::mem::replace(name, short.clone()), short);
        }
        if let Action::Wait(Wait::Until(Until::Background(name))) = &mut step.action {
            *name = names.get(name).unwrap_or(name).clone();
        }
    }
}

/// Forgets the properties of the buckets that no step can reach.
fn drop_unused_buckets(scenario: &mut Scenario) {
    let names_its_own = |step: &Step| {
        matches!(
            step.action,
            Action::Mapred { .. } | Action::Walk { .. } | Action::Search(_)
        )
    };
    if !scenario.all_steps().any(names_its_own) {
        let used = scenario
            .all_steps()
            .map(|step| scenario.target(step).1.to_string());
        let used: Set<_> = used.collect();
        scenario.buckets.retain(|name, _| used.contains(name));
    }
}

/// A workload's values become v1, v2 and so on, and a set's elements 1, 2 and so on.
fn rename_values(steps: &mut [Step]) {
    let puts = steps.iter_mut().filter_map(|step| match &mut step.action {
        Action::Put(put) => Some(put),
        _ => None,
    });
    for (number, put) in (1..).zip(puts) {
        put.add = put.add.map(|_| number);
        if matches!(&put.value[..], [b'w', digits @ ..] if digits.iter().all(u8::is_ascii_digit)) {
            put.value = format!("v{number}").into();
        }
    }
}
