//! Runs a seed again, and keeps a bounded part of its trace: what concerns the subject's keys.

use std::cell::RefCell;
use std::rc::Rc;

use ringsim_store::protocol::Timer;
use ringsim_store::protocol::entropy::Range;
use ringsim_store::protocol::trace::{Note, Sequel};
use ringsim_store::ring::{NodeId, Partition};
use ringsim_store::time::Nanos;
use ringsim_store::{Cause, EventId, Key, Map, Message, Set};

use super::record::{Record, node_of, placed, stored};
use super::subject::Subject;
use crate::history::{History, OpId};
use crate::run::{Options, Run, run_with};
use crate::scenario::{Error, Scenario};
use crate::trace::{Event, What};

/// The record begins this many operations before the subject's first, shared among its keys.
const LEAD: usize = 1500;
const LEAD_OF_EACH_KEY: usize = 30;
/// Further than this from the subject's operations, a read is followed only if it gave a context.
const NEAR: usize = 200;
/// The most events in a record, and how many more the subject's own operations may add.
const EVENTS: usize = 200_000;
const SPARE_EVENTS: usize = 50_000;

/// Runs a seed without some steps, and shows each event to `see`, which keeps its `state`.
pub(super) fn watched<T: Default + 'static>(
    (scenario, seed): (&Scenario, u64),
    without: Vec<Cause>,
    state: T,
    see: fn(&mut T, &Event),
) -> Result<(Run, T), Error> {
    let state = Rc::new(RefCell::new(state));
    let shared = state.clone();
    let see = move |event: &Event| see(&mut shared.borrow_mut(), event);
    let options = Options {
        observer: Some(Box::new(see)),
        without,
        ..Options::default()
    };
    Ok((run_with(scenario, seed, options)?, state.take()))
}

pub(super) fn record(scenario: &Scenario, run: &Run, subject: &Subject) -> Result<Record, Error> {
    let mut watcher = Watcher::new(&run.history, subject);
    let (ring, catalog) = (scenario.cluster.ring(), scenario.catalog());
    let ensembles = subject
        .keys
        .values()
        .map(|key| Range::of(key, &ring, &catalog));
    watcher.ensembles = ensembles.collect();
    let (_, mut it) = watched((scenario, run.seed), Vec::new(), watcher, Watcher::see)?;
    it.kept.extend(it.early.into_values());
    let longest_queue = it.longest_queue.map(|(_, event)| event);
    Ok(Record::new(it.kept, it.full_at, longest_queue))
}

#[derive(Default)]
struct Watcher {
    /// When the record of each key begins, and the earliest of those times.
    keys: Map<Key, Nanos>,
    begins: Nanos,
    /// The partitions that have had to do with the keys.
    partitions: Set<Partition>,
    /// Those that the keys would have if their buckets were consistent.
    ensembles: Set<Range>,
    /// The subject's operations, of which everything is kept.
    own: Vec<OpId>,
    /// By operation: whether its messages are kept.
    followed: Vec<bool>,
    kept: Vec<Event>,
    /// The last change to each copy before its key's record begins.
    early: Map<(NodeId, Partition, Key), Event>,
    full_at: Option<EventId>,
    /// Of the whole run, with its length.
    longest_queue: Option<(usize, Event)>,
}

impl Watcher {
    fn new(history: &History, subject: &Subject) -> Watcher {
        let mut it = Watcher {
            own: subject.ops.iter().map(|it| it.op).collect(),
            followed: vec![false; history.ops().len()],
            ..Watcher::default()
        };
        let lead = LEAD_OF_EACH_KEY.max(LEAD / subject.keys.len().max(1));
        for (&id, key) in &subject.keys {
            let ops = history.iter().filter(|(_, op)| op.key() == Some(id));
            let ops = Vec::from_iter(ops.map(|(id, _)| id));
            let places = it.own.iter().map(|op| ops.partition_point(|it| it < op));
            let places = Vec::from_iter(places.chain([ops.len()]));
            let first = places.iter().min().map_or(0, |at| at.saturating_sub(lead));
            let begins = ops[..first].last().map_or(0, |&op| history[op].start);
            it.keys.insert(key.clone(), begins);
            for (at, &op) in ops.iter().enumerate().skip(first) {
                if history[op].kind.writes() || places.iter().any(|it| it.abs_diff(at) <= NEAR) {
                    it.followed[op.index()] = true;
                    it.followed[history[op].context_source().unwrap_or(op).index()] = true;
                }
            }
        }
        let starts = it.own.iter().map(|&op| history[op].start);
        it.begins = starts.chain(it.keys.values().copied()).min().unwrap_or(0);
        it
    }

    fn see(&mut self, event: &Event) {
        if let What::Queued(it) = &event.what
            && self
                .longest_queue
                .as_ref()
                .is_none_or(|longest| longest.0 < it.length)
        {
            self.longest_queue = Some((it.length, event.clone()));
        }
        let is_own = event.op.is_some_and(|op| self.own.contains(&op));
        let is_vital = is_own || matches!(event.what, What::Remained(_));
        let Some(begins) = self.begins_for(event, is_own) else {
            return;
        };
        let primaries = placed(event).into_iter().flat_map(|(_, it)| &it.primaries);
        self.partitions.extend(primaries.map(|it| it.partition));
        if event.at < begins {
            let copy = stored(event).map(|(_, it)| (node_of(event), it.partition, it.key.clone()));
            self.early.extend(copy.map(|copy| (copy, event.clone())));
        } else if self.kept.len() < EVENTS + SPARE_EVENTS * usize::from(is_vital) {
            self.kept.push(event.clone());
        } else {
            self.full_at.get_or_insert(event.id);
        }
    }

    /// From when on the likes of `event` are kept, if they ever are.
    fn begins_for(&self, event: &Event, is_own: bool) -> Option<Nanos> {
        let is_followed = event.op.is_none_or(|op| self.followed[op.index()]);
        let is_kept = |id| self.kept.binary_search_by_key(&id, |it| it.id).is_ok();
        let wanted = match &event.what {
            What::Woke(Timer::Deadline) => false,
            _ if is_own => return Some(0),
            What::Noted(Note::Unheard(_)) => return event.after.is_some_and(is_kept).then_some(0),
            What::Noted(Note::Ensemble(it)) if !it.what.is_routine() => {
                return self.ensembles.contains(&it.ensemble).then_some(0);
            }
            _ if let Some(key) = event.key() => {
                let begins = self.keys.get(key).copied();
                return begins.filter(|_| is_followed || stored(event).is_some());
            }
            What::Ended | What::Paused | What::Resumed => return Some(0),
            What::Started | What::Retired => return Some(0),
            What::Noticed(_) | What::FaultBegan(_) | What::FaultEnded => true,
            What::Noted(Note::Continued(Sequel::Mend)) => true,
            What::Sent(_, Message::Handoff(it)) => self.partitions.contains(&it.partition),
            What::Sent(_, message) if message.identity().0.is_routine() => false,
            What::Slowed(partition, _) => self.partitions.contains(partition),
            _ => is_followed && event.after.is_some_and(is_kept),
        };
        wanted.then_some(self.begins)
    }
}
