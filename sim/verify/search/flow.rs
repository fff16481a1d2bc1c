//! Messages move in the order of their sending until none does. Before each, its link may stall.

use ringsim_store::MessageKind;
use ringsim_store::ring::NodeId;
use ringsim_store::time::{Nanos, SECOND};
use smallvec::{SmallVec, smallvec};

use super::Cluster;
use super::nodes::{Input, Moment, Out, Party, Signal};
use super::pool::Ix;
use super::state::{Alarm, Letter, Link, State, Troubles};
use super::story::Happening;

/// How wrong a wrong clock is, in seconds: more than any counterexample lasts.
pub const SKEW: i32 = 3600;
const _: () = assert!(SKEW as Nanos * SECOND > 10 * super::moves::HANDOFF);

/// The most repairs in one move, for each replica. Reaps, repairs and new epochs can set each other
/// off for ever, and with `delete_mode = "immediate"` no timer comes between them.
const REPAIRS: usize = 4;

/// Nodes, by their indexes.
pub type Peers = SmallVec<[u8; 8]>;

#[derive(Clone, Copy)]
struct Moving {
    letter: Letter,
    /// How many hops after the move began it arrives.
    round: u8,
    has_arrived: bool,
}

/// A choice that was made on the way.
#[derive(Clone, Debug)]
pub enum Choice {
    /// From this round on, some links from a node stall. Some messages of the round get through first.
    Stall {
        from: u8,
        to: Peers,
        round: u8,
        passed: Vec<MessageKind>,
    },
    /// An answer to a poll comes too late to make its sender the coordinator.
    PassOver(Link),
}

/// A state, with the messages that are moving in it.
pub struct Flow {
    pub state: State,
    queue: SmallVec<[Moving; 24]>,
    /// The next of them to arrive.
    head: usize,
    /// That of the latest to have arrived.
    pub round: u8,
    pub stalls_left: u8,
    pub has_retried: bool,
    repairs: u16,
    /// Whether it was cut off, so that its state is none that a run comes to.
    pub is_endless: bool,
    /// Whether nothing matters once no read is open.
    pub is_last: bool,
    /// The timers up to this time fire, each once nothing moves.
    pub until: Option<Nanos>,
    /// Kept only while a counterexample is being written out.
    pub choices: Option<Vec<Choice>>,
}

impl Clone for Flow {
    #[inline]
    fn clone(&self) -> Flow {
        Flow {
            state: self.state.clone(),
            queue: SmallVec::from_slice(&self.queue),
            choices: self.choices.clone(),
            ..*self
        }
    }
}

impl Flow {
    pub fn new(state: State, stalls_left: u8) -> Flow {
        Flow {
            state,
            queue: SmallVec::new(),
            head: 0,
            round: 0,
            stalls_left,
            has_retried: false,
            repairs: 0,
            is_endless: false,
            is_last: false,
            until: None,
            choices: None,
        }
    }

    /// Has a letter arrive so many `hops` from now.
    #[inline]
    pub fn post(&mut self, letter: Letter, hops: u8) {
        let round = self.round.saturating_add(hops);
        let later = self.queue[self.head..]
            .iter()
            .rev()
            .take_while(|it| it.round > round);
        let moving = Moving {
            letter,
            round,
            has_arrived: false,
        };
        match later.count() {
            0 => self.queue.push(moving),
            count => self.queue.insert(self.queue.len() - count, moving),
        }
    }

    /// What has arrived in the same round as the next letter.
    fn arrived(&self) -> impl Iterator<Item = Letter> {
        let round = self.queue[self.head].round;
        let earlier = self.queue[..self.head].iter();
        (earlier.filter(move |it| it.has_arrived && it.round == round)).map(|it| it.letter)
    }

    fn coming(&self) -> impl Iterator<Item = Letter> {
        self.queue[self.head + 1..].iter().map(|it| it.letter)
    }
}

impl Cluster {
    /// Gives a node an input, and sets off what it leads to.
    #[inline]
    pub(super) fn give(&mut self, flow: &mut Flow, node: u8, input: Ix) {
        let (state, id) = (&mut flow.state, NodeId::from_index(node.into()));
        let troubles = (state.troubles != Troubles::NONE).then(|| &self.troubles[state.troubles]);
        let skew = troubles.map_or(0, |it| {
            i32::from(it.ahead.contains(id)) - i32::from(it.behind.contains(id))
        });
        let moment = Moment {
            now: state.now,
            date: i32::from(state.date) + skew * SKEW * 1000,
        };
        let own = &mut state.nodes[usize::from(node)];
        let transition = self.nodes.step(*own, input, moment);
        *own = transition.node;
        state.date += u16::from(transition.has_stamped);
        flow.has_retried |= transition.has_retried;
        for at in transition.outs {
            match self.nodes.outs[at as usize] {
                Out::Send(to, input) => {
                    if troubles.is_none_or(|it| it.joins(id, NodeId::from_index(to.into()))) {
                        let link = [node, to];
                        flow.post(Letter { link, input }, 1);
                    }
                }
                Out::Soon(hops, input) => {
                    let link = [node, node];
                    flow.post(Letter { link, input }, hops);
                }
                Out::Alarm(at, input) => {
                    let (alarms, alarm) = (&mut flow.state.alarms, Alarm { at, node, input });
                    alarms.insert(alarms.partition_point(|it| *it < alarm), alarm);
                }
                Out::Tell(happening) => {
                    let (state, all) = (&mut flow.state, &self.nodes.happenings);
                    if let Happening::Answer(op, _) = all[happening] {
                        state.open.retain(|it| it[0] != op);
                    }
                    state.story = self.stories.tell(state.story, happening, all);
                }
            }
        }
    }

    pub(super) fn signal(&mut self, flow: &mut Flow, node: NodeId, signal: Signal) {
        let input = self.nodes.input(Input::Signal(signal));
        self.give(flow, node.index() as u8, input);
    }

    /// Whether a letter is a question or an answer of a request that has ended.
    #[inline]
    fn is_moot(&self, state: &State, letter: Letter) -> bool {
        let purpose = self.nodes.envelopes[letter.input as usize].purpose;
        purpose.is_some_and(|(party, id)| {
            let node = letter.link[usize::from(party == Party::Receiver)];
            let open = &self.nodes.summaries[state.nodes[usize::from(node)] as usize].open;
            self.reduces && !open.contains(&id)
        })
    }

    fn kind_of(&self, letter: Letter) -> MessageKind {
        self.nodes.envelopes[letter.input as usize].kind
    }

    /// Adds to `ends` every way in which `flow` can come to rest.
    pub(super) fn drain(&mut self, mut flow: Flow, ends: &mut Vec<Flow>) {
        while flow.head < flow.queue.len() || self.fire_timer(&mut flow) {
            let Some(&Moving { letter, round, .. }) = flow.queue.get(flow.head) else {
                continue;
            };
            flow.round = round;
            if flow.is_last && self.stories.gist(flow.state.story).tally.open_reads == 0 {
                break;
            } else if usize::from(flow.repairs) > REPAIRS * self.primaries.len() {
                flow.is_endless = true;
                break;
            } else if self.is_moot(&flow.state, letter) {
                flow.head += 1;
            } else if flow.state.stalled.contains(&letter.link) {
                flow.state.held.push(letter);
                flow.head += 1;
            } else {
                let kind = self.kind_of(letter);
                match kind {
                    MessageKind::Poll => self.try_passing_over(&flow, letter, ends),
                    MessageKind::Request => {}
                    _ if flow.stalls_left == 0 || kind.is_routine() => {}
                    _ => self.try_stalling(&flow, letter, ends),
                }
                flow.repairs += u16::from(kind == MessageKind::Repair);
                flow.queue[flow.head].has_arrived = true;
                flow.head += 1;
                self.give(&mut flow, letter.link[1], letter.input);
            }
        }
        self.come_to_rest(&mut flow);
        ends.push(flow);
    }

    fn try_stalling(&mut self, flow: &Flow, letter: Letter, ends: &mut Vec<Flow>) {
        let [from, to] = letter.link;
        // An earlier message that is part of what was released has shown the link to be open.
        if flow.round == 0 && flow.arrived().all(|it| it.link != letter.link) {
            return;
        }
        // A write on its way to the replicas may be held up on all its links at once, as by a pause.
        let is_copy = |it: &Letter| it.link[0] == from && self.kind_of(*it) == MessageKind::Put;
        let mut fan = Peers::new();
        if flow.round > 0 && is_copy(&letter) && !flow.arrived().any(|it| is_copy(&it)) {
            let links = flow.coming().filter(is_copy).map(|it| it.link);
            fan.extend(links.filter(|it| it[1] != to).map(|it| it[1]));
        }
        fan.extend((!fan.is_empty()).then_some(to));
        for to in [smallvec![to], fan].into_iter().filter(|it| !it.is_empty()) {
            let mut branch = flow.clone();
            self.stall(&mut branch, from, &to);
            if let Some(choices) = &mut branch.choices {
                let passed = flow.arrived().filter(|it| it.link == letter.link);
                choices.push(Choice::Stall {
                    from,
                    to,
                    round: flow.round,
                    passed: passed.map(|it| self.kind_of(it)).collect(),
                });
            }
            self.drain(branch, ends);
        }
    }

    pub(super) fn stall(&self, flow: &mut Flow, from: u8, to: &[u8]) {
        to.iter().for_each(|&to| flow.state.stall([from, to]));
        flow.stalls_left -= 1;
        flow.state.is_stirred = self.has_ensembles;
    }

    /// Which answer to a poll comes first is chance, and so costs no stall.
    fn try_passing_over(&mut self, flow: &Flow, letter: Letter, ends: &mut Vec<Flow>) {
        let purpose = |it: Letter| self.nodes.envelopes[it.input as usize].purpose;
        let is_rival = |it: Letter| {
            self.kind_of(it) == MessageKind::Poll
                && it.link[1] == letter.link[1]
                && purpose(it) == purpose(letter)
                && !flow.state.stalled.contains(&it.link)
        };
        let is_answer = purpose(letter).is_some_and(|it| it.0 == Party::Receiver);
        let is_first = || flow.arrived().all(|it| !is_rival(it));
        if is_answer && flow.coming().any(is_rival) && is_first() {
            let mut branch = flow.clone();
            branch.head += 1;
            (branch.choices.iter_mut()).for_each(|it| it.push(Choice::PassOver(letter.link)));
            self.drain(branch, ends);
        }
    }

    /// When the next timer or deadline is due, and on which node.
    pub(super) fn next_timer(&self, state: &State) -> Option<(Nanos, u8, Option<Ix>)> {
        let deadlines = (0..=u8::MAX).zip(&state.nodes).filter_map(|(node, &it)| {
            Some((self.nodes.summaries[it as usize].deadline?, node, None))
        });
        let alarm = state
            .alarms
            .first()
            .map(|it| (it.at, it.node, Some(it.input)));
        deadlines.chain(alarm).min()
    }

    /// Returns whether one was due.
    fn fire_timer(&mut self, flow: &mut Flow) -> bool {
        let Some(until) = flow.until else {
            return false;
        };
        let Some((at, node, input)) = self.next_timer(&flow.state).filter(|it| it.0 <= until)
        else {
            flow.state.now = until;
            return false;
        };
        flow.state.now = flow.state.now.max(at);
        (flow.head, flow.round) = (0, 0);
        flow.queue.clear();
        match input {
            Some(input) => {
                flow.state.alarms.remove(0);
                self.give(flow, node, input);
            }
            None => self.signal(flow, NodeId::from_index(node.into()), Signal::Deadline),
        }
        true
    }

    fn come_to_rest(&self, flow: &mut Flow) {
        let mut held = std::mem::take(&mut flow.state.held);
        held.retain(|it| !self.is_moot(&flow.state, *it));
        held.sort_by_key(|it| it.link);
        // A stall is over once nothing waits behind it. Ensembles' heartbeats soon would.
        if !self.has_ensembles {
            (flow.state.stalled).retain(|link| held.iter().any(|it| it.link == *link));
        }
        flow.state.held = held;
        if self.reduces && flow.state.now > 0 && self.next_timer(&flow.state).is_none() {
            flow.state.now = 0;
        }
        (flow.head, flow.until, flow.repairs) = (0, None, 0);
        flow.queue.clear();
    }
}
