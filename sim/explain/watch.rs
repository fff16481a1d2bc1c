//! Runs a seed again, and keeps what concerns the subject.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use ringsim_store::node::{Note, Task, handoff};
use ringsim_store::ring::NodeId;
use ringsim_store::time::Nanos;
use ringsim_store::{Cause, Key, Map, Message, MessageKind, Request};

use super::record::{Asked, Change, Decision, Flight, Mapped, Record, Reduced, Strand, Vnode};
use super::subject::{Subject, store_key};
use crate::history::{History, KeyId, OpId};
use crate::run::{Options, Origin, Run, Sent, run_with};
use crate::scenario::{Error, Scenario};
use crate::world::{Loss, Observer, Packet, Seen};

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
    journal: Vec<Sent>,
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
    let watchers = watchers.map(|key| Watcher::new(scenario, history, subject, key, &journal));
    let watchers = Rc::new(RefCell::new(Vec::from_iter(watchers)));
    drop(journal);
    let options = Options {
        observer: Some(Box::new(Shared(watchers.clone()))),
        ..Options::default()
    };
    run_with(scenario, run.seed, options)?;
    let mut records: Vec<_> = watchers.take().into_iter().map(|it| it.record).collect();
    Ok((records.remove(0), records))
}

struct Shared(Rc<RefCell<Vec<Watcher>>>);

impl Observer for Shared {
    fn see(&mut self, now: Nanos, seen: Seen<'_>) {
        (self.0.borrow_mut().iter_mut()).for_each(|watcher| watcher.see(now, seen));
    }
}

/// What stays of a cause on its way: the `wan` preset rewrites its lowest bits.
fn identity(cause: Cause) -> u64 {
    cause.0 >> 16
}

/// What pairs a message's arrival with its sending.
type Route = (Cause, NodeId, NodeId, (MessageKind, u32));

struct Watcher {
    record: Record,
    begins: Nanos,
    entries: usize,
    subject: Vec<OpId>,
    subject_ends: Nanos,
    /// The operations that will use each cause. Steps with one `timing` share theirs.
    expected: Map<u64, Vec<(Nanos, OpId, Origin)>>,
    strands: Map<u64, Strand>,
    in_flight: Map<Route, VecDeque<usize>>,
}

impl Watcher {
    fn new(
        scenario: &Scenario,
        history: &History,
        subject: &Subject,
        key: Option<KeyId>,
        journal: &[Sent],
    ) -> Watcher {
        let on_key = |op: OpId| key.is_some() && history[op].key() == key;
        let concerns = |op| on_key(op) || subject.has(op) && history[op].key().is_none();
        let ops: Vec<_> = journal.iter().filter(|sent| concerns(sent.op)).collect();
        let first = ops.iter().position(|sent| subject.has(sent.op));
        let skipped = first.unwrap_or(ops.len()).saturating_sub(LEAD);
        let mut expected: Map<_, Vec<_>> = Map::default();
        for Sent { op, origin, .. } in &ops[skipped..] {
            let entry = expected.entry(identity(origin.cause)).or_default();
            entry.push((history[*op].start, *op, *origin));
        }
        let ends = subject.ops.iter().map(|it| history[it.op].end);
        Watcher {
            record: Record::new(
                key.map(|key| (key, store_key(history, key))),
                scenario.cluster.ring(),
            ),
            begins: match skipped {
                0 => 0,
                _ => history[ops[skipped].op].start,
            },
            entries: 0,
            subject: subject.ops.iter().map(|it| it.op).collect(),
            subject_ends: ends.max().unwrap_or(Nanos::MAX),
            expected,
            strands: Map::default(),
            in_flight: Map::default(),
        }
    }

    fn is_ours(&self, key: &Key) -> bool {
        self.record.key.as_ref() == Some(key)
    }

    /// The strand of a cause. If `ours`, an unknown one is work of the store's own on the key.
    fn strand(&mut self, cause: Cause, ours: bool) -> Option<Strand> {
        let known = self.strands.get(&identity(cause)).copied();
        known.or_else(|| {
            let strand = ours.then(|| Strand {
                cause,
                ..Strand::default()
            })?;
            self.follow(strand);
            Some(strand)
        })
    }

    fn follow(&mut self, strand: Strand) {
        if self.record.full_at.is_none() || self.is_subject(strand) {
            self.strands.insert(identity(strand.cause), strand);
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

    fn see(&mut self, now: Nanos, seen: Seen<'_>) {
        match seen {
            Seen::Note(node, _, note) if now < self.begins => self.catch_up(node, note),
            _ if now < self.begins => {}
            Seen::Sent(packet) => self.sent(now, packet),
            Seen::Delivered(packet) => self.ended(now, packet, None),
            Seen::Lost(packet, loss) => self.ended(now, packet, Some(loss)),
            Seen::Note(node, cause, note @ Note::Asked { .. }) => {
                self.asked(now, node, cause, note)
            }
            Seen::Note(node, cause, note) => self.noted(now, node, cause, note),
            Seen::Noticed { of, by } => {
                if self.admits(now, Strand::default()) {
                    self.record.noticed.push((now, of, by));
                }
            }
        }
    }

    /// Before the record begins, only the latest state is kept.
    fn catch_up(&mut self, node: NodeId, note: &Note) {
        match note {
            Note::Asked { ring, .. } => self.record.rings[0].1 = ring.clone(),
            Note::Stored {
                partition,
                key,
                after,
                ..
            } if self.is_ours(key) => {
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

    fn asked(&mut self, now: Nanos, node: NodeId, cause: Cause, note: &Note) {
        let Note::Asked {
            request,
            props,
            ring,
            up,
        } = note
        else {
            return;
        };
        if self.record.ring_at(now) != ring && self.admits(now, Strand::default()) {
            self.record.rings.push((now, ring.clone()));
        }
        let ours = request.key().map(|key| self.is_ours(key));
        let candidates = self.expected.get(&identity(cause)).into_iter().flatten();
        let expected = candidates.rev().find(|(start, ..)| *start <= now).copied();
        if ours == Some(false) || ours.is_none() && expected.is_none() {
            self.strands.swap_remove(&identity(cause));
            return;
        }
        if let (Some((_, op, origin)), Request::Scan(_) | Request::Resume { .. }) =
            (expected, request)
        {
            let next_page = origin.then(1);
            (self.expected).insert(identity(next_page.cause), vec![(now, op, next_page)]);
        }
        let strand = Strand {
            cause,
            op: expected.map(|(_, op, _)| op),
            sequel: None,
        };
        self.follow(strand);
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

    fn noted(&mut self, at: Nanos, node: NodeId, cause: Cause, note: &Note) {
        let ours = match note {
            Note::Stored { key, .. } | Note::Decided { key, .. } if !self.is_ours(key) => return,
            Note::Stored { .. } | Note::Decided { .. } => true,
            Note::Mapped {
                key,
                object: Some(_),
                ..
            } if !self.is_ours(key) => return,
            _ => false,
        };
        let Some(strand) = self.strand(cause, ours).filter(|it| self.admits(at, *it)) else {
            return;
        };
        let record = &mut self.record;
        match (note.clone(), strand.op) {
            (Note::Continued(cause, sequel), op) => {
                let sequel = Some(sequel);
                self.follow(Strand { cause, op, sequel });
            }
            (
                Note::Stored {
                    partition,
                    why,
                    incoming,
                    before,
                    after,
                    skew,
                    ..
                },
                _,
            ) => {
                let vnode = Vnode { partition, node };
                record.add_change(Change {
                    at,
                    vnode,
                    strand,
                    why,
                    incoming,
                    before,
                    after,
                    skew,
                });
            }
            (
                Note::Decided {
                    write,
                    replicas,
                    response,
                    ..
                },
                _,
            ) => {
                (record.decisions).push(Decision {
                    at,
                    node,
                    strand,
                    write,
                    replicas,
                    response,
                });
            }
            (Note::Covered(plan), Some(op)) => record.plans.push((at, op, plan)),
            (
                Note::Mapped {
                    partition,
                    key,
                    object,
                    outputs,
                },
                Some(op),
            ) => {
                let vnode = Vnode { partition, node };
                record.mapped.push(Mapped {
                    at,
                    op,
                    vnode,
                    key,
                    object,
                    outputs,
                });
            }
            (
                Note::Reduced {
                    inputs,
                    fresh,
                    outputs,
                },
                Some(op),
            ) => {
                record.reduced.push(Reduced {
                    at,
                    op,
                    node,
                    inputs,
                    fresh,
                    outputs,
                });
            }
            _ => {}
        }
    }

    fn sent(&mut self, now: Nanos, packet: &Packet) {
        let strand = match &packet.message {
            Message::Vnode {
                task: Task::Get(key),
                ..
            } if !self.is_ours(key) => None,
            Message::Vnode {
                task: Task::Get(_), ..
            } => self.strand(packet.cause, true),
            Message::Handoff(transfer) => match &transfer.body {
                handoff::Body::Objects(all) if all.iter().any(|it| self.is_ours(it.key())) => {
                    Some(Strand::default())
                }
                _ => None,
            },
            Message::Announce | Message::Gossip(_) | Message::Exchange(_) => None,
            _ => self.strand(packet.cause, false),
        };
        if let Some(strand) = strand.filter(|it| self.admits(now, *it)) {
            let queue = self.in_flight.entry(route(packet)).or_default();
            queue.push_back(self.record.flights.len());
            self.record.flights.push(Flight {
                sent: now,
                from: packet.from,
                to: packet.to,
                strand,
                message: packet.message.clone(),
                ended: None,
                loss: None,
            });
        }
    }

    fn ended(&mut self, now: Nanos, packet: &Packet, loss: Option<Loss>) {
        let queue = self.in_flight.get_mut(&route(packet));
        if let Some(position) = queue.and_then(VecDeque::pop_front) {
            let flight = &mut self.record.flights[position];
            (flight.ended, flight.loss) = (Some(now), loss);
        }
    }
}

fn route(packet: &Packet) -> Route {
    let identity = packet.message.identity();
    (packet.cause, packet.from, packet.to, identity)
}
