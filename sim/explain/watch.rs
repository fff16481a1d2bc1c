//! Runs a seed again, and keeps what concerns the subject.

use std::cell::RefCell;
use std::rc::Rc;

use ringsim_store::protocol::trace::{self, Note};
use ringsim_store::protocol::{Task, handoff};
use ringsim_store::ring::NodeId;
use ringsim_store::time::Nanos;
use ringsim_store::{EventId, Key, Map, Message};

use super::record::{Asked, Change, Decision, Flight, Mapped, Record, Reduced, Strand, Vnode};
use super::subject::{Subject, store_key};
use crate::history::{History, KeyId, OpId};
use crate::run::{Options, Run, run_with};
use crate::scenario::{Error, Scenario};
use crate::trace::{Event, What};

/// A record begins this many operations on its key before the subject's first.
const LEAD: usize = 500;
/// When a record has this many entries, it takes only those of the subject's operations.
const ENTRIES: usize = 200_000;
/// The most entries that the subject's operations add after that.
const SPARE_ENTRIES: usize = 50_000;
/// How many keys beside the subject's are watched, in a run of steps alone.
const OTHER_KEYS: usize = 3;

/// The record of the subject's key, and those of the other keys that were used last.
pub(super) fn record(
    scenario: &Scenario,
    run: &Run,
    subject: &Subject,
) -> Result<(Record, Vec<Record>), Error> {
    let history = &run.history;
    let mut keys = vec![subject.key];
    if scenario.workloads.is_empty() && subject.key.is_some() {
        for key in history.ops().iter().rev().filter_map(|op| op.key()) {
            if keys.len() <= OTHER_KEYS && !keys.contains(&Some(key)) {
                keys.push(Some(key));
            }
        }
    }
    let watchers = keys.into_iter();
    let watchers = watchers.map(|key| Watcher::new(scenario, history, subject, key));
    let watchers = Rc::new(RefCell::new(Vec::from_iter(watchers)));
    let shared = watchers.clone();
    let see = move |event: &Event| shared.borrow_mut().iter_mut().for_each(|it| it.see(event));
    let options = Options {
        observer: Some(Box::new(see)),
        ..Options::default()
    };
    run_with(scenario, run.seed, options)?;
    let mut records: Vec<_> = watchers.take().into_iter().map(|it| it.record).collect();
    Ok((records.remove(0), records))
}

struct Watcher {
    record: Record,
    begins: Nanos,
    entries: usize,
    subject: Vec<OpId>,
    subject_ends: Nanos,
    /// The strand that each event which concerns the key is in.
    strands: Map<EventId, Strand>,
    /// The position among the record's flights of each message on its way.
    in_flight: Map<EventId, usize>,
}

impl Watcher {
    fn new(
        scenario: &Scenario,
        history: &History,
        subject: &Subject,
        key: Option<KeyId>,
    ) -> Watcher {
        let on_key = |op: OpId| key.is_some() && history[op].key() == key;
        let concerns = |op: &OpId| on_key(*op) || subject.has(*op) && history[*op].key().is_none();
        let ops: Vec<_> = history.iter().map(|(op, _)| op).filter(concerns).collect();
        let first = ops.iter().position(|op| subject.has(*op));
        let skipped = first.unwrap_or(ops.len()).saturating_sub(LEAD);
        let ends = subject.ops.iter().map(|it| history[it.op].end);
        Watcher {
            record: Record::new(
                key.map(|key| (key, store_key(history, key))),
                scenario.cluster.ring(),
            ),
            begins: match skipped {
                0 => 0,
                _ => history[ops[skipped]].start,
            },
            entries: 0,
            subject: subject.ops.iter().map(|it| it.op).collect(),
            subject_ends: ends.max().unwrap_or(Nanos::MAX),
            strands: Map::default(),
            in_flight: Map::default(),
        }
    }

    fn is_ours(&self, key: &Key) -> bool {
        self.record.key.as_ref() == Some(key)
    }

    /// The strand of an event. If `ours`, one in none begins work of the store's own on the key.
    fn strand(&mut self, event: &Event, ours: bool) -> Option<Strand> {
        let known = event.after.and_then(|after| self.strands.get(&after));
        let own = Strand {
            id: event.after.unwrap_or(event.id),
            ..Strand::default()
        };
        let strand = known.copied().or(ours.then_some(own))?;
        self.follow(event.id, strand);
        Some(strand)
    }

    fn follow(&mut self, event: EventId, strand: Strand) {
        if self.record.full_at.is_none() || self.is_subject(strand) {
            self.strands.insert(event, strand);
        }
    }

    fn is_subject(&self, strand: Strand) -> bool {
        strand.op.is_some_and(|op| self.subject.contains(&op))
    }

    /// Counts an entry, if there is room for it.
    fn admits(&mut self, now: Nanos, strand: Strand) -> bool {
        if self.entries >= ENTRIES {
            self.record.full_at.get_or_insert(now);
        }
        let room = ENTRIES + SPARE_ENTRIES * usize::from(self.is_subject(strand));
        self.entries += usize::from(self.entries < room);
        self.entries < room
    }

    fn see(&mut self, event: &Event) {
        let (now, Some(node)) = (event.at, event.node) else {
            return;
        };
        match &event.what {
            What::Noted(note) if now < self.begins => self.catch_up(node, note),
            _ if now < self.begins => {}
            What::Sent(to, message) => self.sent(event, node, *to, message),
            What::Arrived(..) | What::Lost(..) => {
                self.strand(event, false);
                if let Some(at) = event.after.and_then(|it| self.in_flight.swap_remove(&it)) {
                    self.record.flights[at].ended = Some(now);
                    if let What::Lost(.., loss) = event.what {
                        self.record.flights[at].loss = Some(loss);
                    }
                }
            }
            What::Noted(note @ Note::Asked { .. }) => self.asked(event, node, note),
            What::Noted(note) => self.noted(event, node, note),
            What::Noticed(of) if self.admits(now, Strand::default()) => {
                self.record.noticed.push((now, *of, node));
            }
            _ => _ = self.strand(event, false),
        }
    }

    /// Before the record begins, only the latest state is kept.
    fn catch_up(&mut self, node: NodeId, note: &Note) {
        match note {
            Note::Asked { ring, .. } => self.record.rings[0].1 = ring.clone(),
            Note::Stored(trace::Stored {
                partition,
                key,
                after,
                ..
            }) if self.is_ours(key) => {
                let (partition, record) = (*partition, &mut self.record);
                let vnode = Vnode { partition, node };
                let Some(object) = after else {
                    record.initial.swap_remove(&vnode);
                    return;
                };
                record
                    .vtags
                    .extend(object.siblings().iter().map(|it| (it.vtag, None)));
                record.initial.insert(vnode, object.clone());
            }
            _ => {}
        }
    }

    fn asked(&mut self, event: &Event, node: NodeId, note: &Note) {
        let now = event.at;
        let Note::Asked {
            request,
            props,
            ring,
            up,
            ..
        } = note
        else {
            return;
        };
        if self.record.ring_at(now) != ring && self.admits(now, Strand::default()) {
            self.record.rings.push((now, ring.clone()));
        }
        let strand = Strand {
            id: event.id,
            op: event.op,
            sequel: None,
        };
        if !request
            .key()
            .map_or(self.is_subject(strand), |key| self.is_ours(key))
        {
            return;
        }
        self.follow(event.id, strand);
        if let Some(props) = props.as_ref().filter(|_| now <= self.subject_ends) {
            self.record.props.clone_from(props);
        }
        if self.admits(now, strand) {
            self.record.requests.push(Asked {
                at: now,
                node,
                strand,
                request: request.clone(),
                props: props.clone(),
                ring: ring.clone(),
                up: *up,
            });
        }
    }

    fn noted(&mut self, event: &Event, node: NodeId, note: &Note) {
        let key = match note {
            Note::Stored(it) => Some(&it.key),
            Note::Stamped(it) => Some(&it.key),
            Note::Decided(it) => Some(&it.key),
            Note::Mapped(it) if it.object.is_some() => Some(&it.key),
            _ => None,
        };
        if key.is_some_and(|key| !self.is_ours(key)) {
            return;
        }
        let (at, ours) = (event.at, key.is_some() && !matches!(note, Note::Mapped(_)));
        let Some(strand) = self.strand(event, ours).filter(|it| self.admits(at, *it)) else {
            return;
        };
        let (record, vnode) = (&mut self.record, |partition| Vnode { partition, node });
        match (note.clone(), strand.op) {
            (Note::Continued(sequel), op) => {
                let (id, op) = (event.id, op.filter(|_| sequel != trace::Sequel::Epoch));
                self.follow(
                    id,
                    Strand {
                        id,
                        op,
                        sequel: op.map(|_| sequel),
                    },
                );
            }
            (Note::Stamped(it), _) => record.add_birth(at, node, strand, it),
            (Note::Stored(it), _) => record.add_change(Change {
                at,
                vnode: vnode(it.partition),
                strand,
                why: it.why,
                incoming: it.incoming,
                before: it.before,
                after: it.after,
            }),
            (Note::Decided(it), _) => record.decisions.push(Decision {
                at,
                node,
                strand,
                write: it.write,
                replicas: it.replicas,
                response: it.response,
            }),
            (Note::Covered(plan), Some(op)) => record.plans.push((at, op, plan)),
            (Note::Mapped(it), Some(op)) => record.mapped.push(Mapped {
                at,
                op,
                vnode: vnode(it.partition),
                key: it.key,
                object: it.object,
                outputs: it.outputs,
            }),
            (Note::Reduced(it), Some(op)) => record.reduced.push(Reduced {
                at,
                op,
                node,
                inputs: it.inputs,
                fresh: it.fresh,
                outputs: it.outputs,
            }),
            _ => {}
        }
    }

    fn sent(&mut self, event: &Event, from: NodeId, to: NodeId, message: &Message) {
        let strand = match message {
            Message::Vnode {
                task: Task::Get(key),
                ..
            } => self
                .is_ours(key)
                .then(|| self.strand(event, true))
                .flatten(),
            Message::Handoff(transfer) => match &transfer.body {
                handoff::Body::Objects(all) if all.iter().any(|it| self.is_ours(it.key())) => {
                    Some(Strand::default())
                }
                _ => None,
            },
            Message::Announce | Message::Gossip(_) | Message::Exchange(_) => None,
            _ => self.strand(event, false),
        };
        if let Some(strand) = strand.filter(|it| self.admits(event.at, *it)) {
            self.in_flight.insert(event.id, self.record.flights.len());
            self.record.flights.push(Flight {
                sent: event.at,
                from,
                to,
                strand,
                message: message.clone(),
                ended: None,
                loss: None,
            });
        }
    }
}
