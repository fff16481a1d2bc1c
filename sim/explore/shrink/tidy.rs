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
        if matches!(self.judge.goal, Goal::Check(_)) {
            self.attempt(|it| rename_values(&mut it.steps));
        }
    }
}

fn has_a_key(step: &Step) -> bool {
    use Action::{Delete, Get, Peek, Ping, Put, Update, Walk};
    let listed = step.action.nodes().into_iter().flat_map(|(_, nodes)| nodes);
    let mut nodes = listed.chain(&step.via);
    matches!(
        step.action,
        Put(_) | Get { .. } | Delete { .. } | Update { .. } | Walk { .. } | Ping | Peek
    ) || nodes.any(|node| matches!(node, NodeRef::Role(_)))
}

fn first_if_all<T>(mut items: impl Iterator<Item = Option<T>>) -> Option<T> {
    items.next()?.filter(|_| items.all(|it| it.is_some()))
}

/// Makes the first request's bucket and key the file's, unless a step relies on the file's own.
fn hoist_target(scenario: &mut Scenario) {
    let keyed = || scenario.all_steps().filter(|step| has_a_key(step));
    let key = first_if_all(keyed().map(|step| step.key.clone()));
    let bucket = first_if_all(keyed().map(|step| step.bucket.clone()));
    if let Some(key) = key {
        scenario.key = key;
    }
    if let Some(bucket) = bucket {
        scenario.bucket = bucket;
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
    if steps.iter().any(|it| it.action.nested().next().is_some()) {
        return;
    }
    let sent = steps.iter().filter_map(|step| step.action.context());
    let sent: Set<_> = sent.map(str::to_owned).collect();
    for name in steps.iter_mut().flat_map(remove::context_names).flatten() {
        *name = name
            .take()
            .and_then(|name| match sent.get_index_of(&name)? {
                _ if name.starts_with(char::is_alphabetic) => Some(name),
                number => Some(format!("seen{}", number + 1)),
            });
    }
}

pub(super) fn rename_backgrounds(steps: &mut [Step]) {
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
        let bucket = |step| scenario.target(step).1.to_string();
        let used: Set<_> = scenario.all_steps().map(bucket).collect();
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
