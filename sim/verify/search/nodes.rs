//! The store's own nodes, each state kept once and each of its transitions made once.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::ops::Range;

use ringsim_store::node::{AtRest, AtWork, Ending, Wipe};
use ringsim_store::protocol::trace::{Strand, Trace};
use ringsim_store::protocol::{Hardware, Reply, RequestId, Task, Timer, WorkClass};
use ringsim_store::ring::{NodeId, NodeSet, Partition};
use ringsim_store::time::{EPOCH, MICROSECOND, MILLISECOND, Nanos};
use ringsim_store::{
    Cause, Config, Effect, Io, Key, Message, MessageKind, Node, Object, OpId, Request, Ticket,
};
use smallvec::SmallVec;

use super::pool::{Ix, Pool};
use super::story::Happening;
use super::{Lookup, cause_of};
use crate::script::Engines;
use crate::verify::stage::HOP;

/// Something that a node is given.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Message(NodeId, Strand, Message),
    Request(Strand, Request),
    Timer(Strand, Timer),
    Signal(Signal),
}

/// What happens to a node from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    Deadline,
    Tick,
    Mend,
    Flush,
    Kill,
    PowerOff,
    Restart,
    Wipe { keep_id: bool },
    Connected(NodeId),
    Disconnected(NodeId),
}

impl Hash for Input {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Input::Message(from, strand, message) => {
                (from, strand, message.identity(), message.cargo()).hash(state);
                match message {
                    Message::Vnode { id, .. } | Message::Outcome(id, _) => id.hash(state),
                    Message::Reply(id, _, Reply::Held(held)) => (id, held).hash(state),
                    Message::Reply(id, ..) => id.hash(state),
                    Message::Forward(it) => (it.id, &it.write.context).hash(state),
                    Message::Peer(it) => it.hash(state),
                    Message::Heartbeats(all) => all.hash(state),
                    _ => {}
                }
            }
            Input::Request(strand, Request::Write(write)) => (strand, &write.context).hash(state),
            Input::Timer(strand, Timer::Reap(at, object)) => (strand, at, object).hash(state),
            Input::Timer(strand, timer) => (strand, discriminant(timer)).hash(state),
            Input::Request(strand, _) => strand.hash(state),
            Input::Signal(signal) => signal.hash(state),
        }
    }
}

/// What the network needs to know of a message.
#[derive(Clone, Copy)]
pub struct Envelope {
    pub kind: MessageKind,
    /// A request of the sender's, or of the receiver's, once which has ended it changes nothing.
    pub purpose: Option<(Party, RequestId)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Party {
    Sender,
    Receiver,
}

/// What a transition leads to.
#[derive(Clone, Copy)]
pub enum Out {
    /// A message, for the node with this index.
    Send(u8, Ix),
    /// A timer that fires within this many hops.
    Soon(u8, Ix),
    Alarm(Nanos, Ix),
    /// Something for the history.
    Tell(Ix),
}

#[derive(Clone)]
pub struct Transition {
    pub node: Ix,
    pub outs: Range<u32>,
    /// Whether it gave a write the present date.
    pub has_stamped: bool,
    /// Whether it sent a forwarded put to a second coordinator.
    pub has_retried: bool,
}

/// What is often asked of a node.
pub struct Summary {
    pub open: SmallVec<[RequestId; 2]>,
    pub deadline: Option<Nanos>,
    pub owes_handoff: bool,
}

/// A node's clock, and its date in milliseconds. That moves on only when a write takes it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Moment {
    pub now: Nanos,
    pub date: i32,
}

pub struct Nodes {
    pub disks: Pool<AtRest>,
    pub processes: Pool<AtWork>,
    /// Each is a disk, a process and the nodes that it sees up.
    pub states: Pool<(Ix, Ix, NodeSet)>,
    pub summaries: Vec<Summary>,
    pub inputs: Pool<Input>,
    pub envelopes: Vec<Envelope>,
    pub happenings: Pool<Happening>,
    pub outs: Vec<Out>,
    transitions: Lookup<(Ix, Ix, Moment), Transition>,
    /// How many have been asked for.
    pub count: u64,
    key: Key,
    config: Config,
    engines: Engines,
    /// Whether no write is left for a loss of power to take.
    flushes: bool,
    is_tidy: bool,
}

/// Work takes no time, and no disk fails.
struct Ideal;

impl Hardware for Ideal {
    fn takes_time(&self, _: Partition, _: WorkClass) -> bool {
        false
    }

    fn is_failing(&self, _: Partition) -> bool {
        false
    }
}

impl Nodes {
    pub fn new(key: Key, config: Config, flushes: bool, is_tidy: bool) -> Nodes {
        Nodes {
            disks: Pool::default(),
            processes: Pool::default(),
            states: Pool::default(),
            summaries: Vec::new(),
            inputs: Pool::default(),
            envelopes: Vec::new(),
            happenings: Pool::default(),
            outs: Vec::new(),
            transitions: Lookup::default(),
            count: 0,
            key,
            config,
            engines: Engines::default(),
            flushes,
            is_tidy,
        }
    }

    /// How many transitions the store has had to make.
    pub fn made(&self) -> usize {
        self.transitions.len()
    }

    /// See [`Pool::collisions`].
    pub fn collisions(&self) -> u64 {
        self.disks.collisions + self.processes.collisions + self.inputs.collisions
    }

    pub fn add(&mut self, mut node: Node) -> Ix {
        if self.is_tidy {
            node.tidy(self.flushes);
        }
        let summary = Summary {
            open: node.open_requests().collect(),
            deadline: node.next_deadline(),
            owes_handoff: node.has_transfers_due(),
        };
        let (disk, process, up) = node.split();
        let parts = (self.disks.intern(disk), self.processes.intern(process), up);
        let number = self.states.intern(parts);
        if number as usize == self.summaries.len() {
            self.summaries.push(summary);
        }
        number
    }

    pub fn node(&self, number: Ix) -> Node {
        let (disk, process, up) = self.states[number];
        let (disk, process) = (&self.disks[disk], &self.processes[process]);
        Node::join(disk.clone(), process.clone(), up)
    }

    /// The copy of the key that a node has for `partition`.
    pub fn copy(&self, node: Ix, partition: Partition) -> Option<&Object> {
        self.disks[self.states[node].0].stored(partition, &self.key)
    }

    pub fn input(&mut self, input: Input) -> Ix {
        let number = self.inputs.intern(input);
        if number as usize == self.envelopes.len() {
            self.envelopes.push(envelope(&self.inputs[number]));
        }
        number
    }

    #[inline]
    pub fn step(&mut self, node: Ix, input: Ix, moment: Moment) -> Transition {
        self.count += 1;
        if let Some(known) = self.transitions.get(&(node, input, moment)) {
            return known.clone();
        }
        let made = self.make(node, input, moment);
        self.transitions.insert((node, input, moment), made.clone());
        made
    }

    /// Gives a node an input, and then all that it sends itself.
    #[inline(never)]
    fn make(&mut self, node: Ix, input: Ix, moment: Moment) -> Transition {
        let (mut node, first) = (self.node(node), self.outs.len() as u32);
        if self.is_tidy {
            node.begin_series(input + 1);
        }
        let is_deadline = self.inputs[input] == Input::Signal(Signal::Deadline);
        let (mut next, mut own) = (Some(self.inputs[input].clone()), VecDeque::new());
        let (mut effects, mut trace) = (VecDeque::new(), Trace::default());
        let date = EPOCH.saturating_add_signed(i64::from(moment.date) * 1000);
        let is_new = |it: &Object| it.siblings().iter().any(|it| it.modified == date);
        let (mut has_stamped, mut has_retried) = (false, false);
        while let Some(input) = next {
            self.give(&mut node, input, moment, &mut effects, &mut trace);
            if let Some(report) = Happening::report(&mut trace) {
                self.outs.push(Out::Tell(self.happenings.intern(report)));
            }
            for (strand, effect) in effects.drain(..) {
                let out = match effect {
                    Effect::Send(to, message) => {
                        has_stamped |= message.cargo().iter().any(is_new);
                        has_retried |= is_deadline && is_retry(strand, &message);
                        let input = Input::Message(node.id(), strand, message);
                        if to == node.id() {
                            own.push_back(input);
                            continue;
                        }
                        Out::Send(to.index() as u8, self.input(input))
                    }
                    Effect::Respond(Ticket(op), response) => {
                        Out::Tell((self.happenings).intern(Happening::Answer(op as u8, response)))
                    }
                    Effect::Timer(at, timer @ Timer::ReapRead(_)) => {
                        let hops = (at - moment.now).div_ceil(HOP) as u8;
                        Out::Soon(hops, self.input(Input::Timer(strand, timer)))
                    }
                    Effect::Timer(
                        _,
                        Timer::Deadline | Timer::Tick | Timer::Announce | Timer::Exchange,
                    )
                    | Effect::Work(..)
                    | Effect::Exit => continue,
                    Effect::Timer(at, timer) => {
                        Out::Alarm(at, self.input(Input::Timer(strand, timer)))
                    }
                };
                self.outs.push(out);
            }
            next = own.pop_front();
        }
        Transition {
            has_stamped: has_stamped || node.contents().any(|it| is_new(it.1)),
            has_retried,
            outs: first..self.outs.len() as u32,
            node: self.add(node),
        }
    }

    fn give(
        &mut self,
        node: &mut Node,
        input: Input,
        Moment { now, date }: Moment,
        effects: &mut VecDeque<(Strand, Effect)>,
        trace: &mut Trace,
    ) {
        let strand = match &input {
            Input::Message(_, strand, _) | Input::Request(strand, _) | Input::Timer(strand, _) => {
                *strand
            }
            Input::Signal(_) => Strand::new(Cause(node.id().0.into())),
        };
        let io = &mut Io {
            now,
            skew: i64::from(date) * MILLISECOND as i64 - (now - now % MICROSECOND) as i64,
            true_time: now,
            strand,
            config: &self.config,
            functions: &mut self.engines,
            hardware: &mut Ideal,
            effects,
            trace,
        };
        match input {
            Input::Message(from, _, message) => node.receive(from, message, io),
            Input::Request(_, request) => node.request(Ticket(strand.op.0.into()), request, io),
            Input::Timer(_, timer) => node.wake(timer, io),
            Input::Signal(Signal::Deadline) => node.wake(Timer::Deadline, io),
            Input::Signal(Signal::Tick) => node.wake(Timer::Tick, io),
            Input::Signal(Signal::Mend) => node.mend(&self.key, io),
            Input::Signal(Signal::Flush) if self.is_tidy => node.tidy(true),
            Input::Signal(Signal::Flush) => {}
            Input::Signal(Signal::Kill) => _ = node.end(Ending::Kill, io),
            Input::Signal(Signal::PowerOff) => _ = node.end(Ending::PowerOff, io),
            Input::Signal(Signal::Restart) => node.restart(io),
            Input::Signal(Signal::Wipe { keep_id }) => {
                let whole = Wipe::default();
                node.wipe(&Wipe { keep_id, ..whole }, io);
            }
            Input::Signal(Signal::Connected(peer)) => node.connected(peer, io),
            Input::Signal(Signal::Disconnected(peer)) => node.disconnected(peer, io),
        }
    }
}

/// Whether a message that a deadline led to belongs to a put's second attempt, which has draws of its own.
fn is_retry(strand: Strand, message: &Message) -> bool {
    use MessageKind::{Coordinate, Forward, Poll};
    matches!(message.identity().0, Poll | Forward | Coordinate)
        && strand.op != OpId::NONE
        && strand.cause != cause_of(strand.op)
}

fn envelope(input: &Input) -> Envelope {
    let Input::Message(_, _, message) = input else {
        let (kind, purpose) = (MessageKind::Request, None);
        return Envelope { kind, purpose };
    };
    let purpose = match message {
        Message::Poll(id, _)
        | Message::Vnode {
            id,
            task: Task::Get(_),
            ..
        } => Some((Party::Sender, *id)),
        Message::Reply(id, ..)
        | Message::Polled(id, _)
        | Message::Accepted(id)
        | Message::Outcome(id, _) => Some((Party::Receiver, *id)),
        _ => None,
    };
    let kind = message.identity().0;
    Envelope { kind, purpose }
}
