//! Takes steps out: whole keys, clients and kinds, then ever shorter stretches, then pairs.

use std::hash::Hash;
use std::ops::Range;

use ringsim_store::Set;

use super::Shrinker;
use crate::scenario::{Action, Put, Step, Until, Wait};

/// Trying each pair is worth its cost up to this many steps, and trying classes beyond that.
const FEW: usize = 24;
/// How the name of a context starts if it was read for one write, which makes no sense without it.
pub(super) const PRELUDE: char = '#';

impl Shrinker {
    /// Returns whether any step went.
    pub(super) fn remove_steps(&mut self) -> bool {
        let before = self.len();
        self.remove_classes(|step| step.key.as_ref().map(|key| key.0.clone()));
        self.remove_classes(|step| Some(step.action.name()));
        self.remove_classes(|step| step.client.clone());
        while self.remove_stretches() || self.remove_a_pair() {}
        self.len() < before
    }

    fn remove_classes<C: Hash + Eq>(&mut self, class: impl Fn(&Step) -> Option<C>) {
        if self.len() <= FEW {
            return;
        }
        let classes: Set<_> = self.scenario.steps.iter().filter_map(&class).collect();
        let mut left = Vec::from_iter(classes);
        self.in_halves(left.len(), |shrinker, stretch| {
            let doomed: Set<_> = left[stretch.clone()].iter().collect();
            let stays = |step: &Step| class(step).is_none_or(|class| !doomed.contains(&class));
            if shrinker.attempt(|it| it.steps.retain(stays)) {
                left.drain(stretch);
            }
            left.len()
        });
    }

    fn remove_stretches(&mut self) -> bool {
        let before = self.len();
        self.in_halves(before, |shrinker, stretch| {
            shrinker.attempt(|it| _ = it.steps.drain(stretch));
            shrinker.len()
        });
        self.len() < before
    }

    /// Offers ever shorter stretches of `count` things to `remove`, which says how many are left.
    /// It starts at the end, since what comes after the failure can always go.
    pub(super) fn in_halves(
        &mut self,
        mut count: usize,
        mut remove: impl FnMut(&mut Self, Range<usize>) -> usize,
    ) {
        let mut size = count;
        while size > 1 && !self.judge.is_spent() {
            size = size.min(count).div_ceil(2);
            let mut end = count;
            while end > 0 {
                let start = end.saturating_sub(size);
                count = remove(self, start..end);
                end = start.min(count);
            }
        }
    }

    /// A fault and its lifting, or a put and its delete, may go together when neither can alone.
    fn remove_a_pair(&mut self) -> bool {
        let count = self.len();
        let mut pairs = (0..count).flat_map(|later| (0..later).map(move |first| (first, later)));
        count <= FEW
            && pairs.any(|(first, later)| {
                self.attempt(|it| {
                    it.steps.remove(later);
                    it.steps.remove(first);
                })
            })
    }
}

/// Whether a step would mean something quite different without the context that it sends.
pub(super) fn needs_its_context(step: &Step) -> bool {
    match &step.action {
        Action::Delete { .. } | Action::Put(Put { add: Some(_), .. }) => true,
        action => action.context().is_some_and(|it| it.starts_with(PRELUDE)),
    }
}

/// The names of the context that a step sends, and of the one that it saves.
pub(super) fn context_names(step: &mut Step) -> [Option<&mut Option<String>>; 2] {
    match &mut step.action {
        Action::Put(Put { context, save, .. })
        | Action::Delete { context, save }
        | Action::Update { context, save, .. } => [Some(context), Some(save)],
        Action::Get { save } => [None, Some(save)],
        _ => [None, None],
    }
}

pub(super) fn drop_context(step: &mut Step) {
    if let [Some(context), _] = context_names(step) {
        *context = None;
    }
}

/// A step whose context is no longer saved goes without it, or goes too. So does a wait for a
/// step that is no longer in the background.
pub(super) fn mend_contexts(steps: &mut Vec<Step>) {
    mend(steps, &mut Set::default(), &mut Set::default());
}

fn mend(steps: &mut Vec<Step>, saved: &mut Set<String>, open: &mut Set<String>) {
    steps.retain_mut(|step| {
        if let Action::Wait(Wait::Until(Until::Background(name))) = &step.action {
            return open.contains(name);
        }
        if step.action.context().is_some_and(|it| !saved.contains(it)) {
            if needs_its_context(step) {
                return false;
            }
            drop_context(step);
        }
        saved.extend(step.action.save().map(str::to_owned));
        open.extend(step.background.clone());
        for (_, nested) in step.action.nested_mut() {
            mend(nested, saved, open);
        }
        true
    });
}
