//! What can be done to a cluster at rest: a request, a release, a fault, its undoing, or a wait.

use itertools::iproduct;
use ringsim_store::node::has_entropy;
use ringsim_store::protocol::trace::Strand;
use ringsim_store::ring::{NodeId, NodeSet, Replica};
use ringsim_store::time::{Nanos, SECOND};
use ringsim_store::{Error, OpId, Response};

use super::flow::{Flow, Peers};
use super::nodes::{Input, Signal};
use super::pool::Ix;
use super::state::{State, Troubles};
use super::story::Happening;
use super::{Checks, Cluster, cause_of};
use crate::run::request_of;
use crate::verify::bound::Bound;
use crate::verify::faults::{Faults, Kind};
use crate::verify::stage::Verb;

/// A timer that is further off than this is waited for in a [`MINUTE`].
const SOON: Nanos = 30 * SECOND;
/// Long enough for every request to time out, every disk to be flushed and every death to be noticed.
const MINUTE: Nanos = 80 * SECOND;
/// Long enough for every fallback to hand off.
pub const HANDOFF: Nanos = 135 * SECOND;
/// Long enough for an ensemble to elect a leader, and for the nodes to hear of it.
const ELECTION: Nanos = 12 * SECOND;
/// A run that has not settled after so many waits, or reads of anti-entropy, is judged as it is.
const SETTLING: usize = 8;

/// Nodes are given by their indexes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// One of the stage's calls, with the context of an earlier read.
    Ask {
        via: u8,
        call: u8,
        context: Option<u8>,
    },
    /// Stalls all the links from a node, heartbeats and all.
    Silence(u8),
    /// Ends the stall of one link, or of all from a node.
    Release(u8, Option<u8>),
    Wait,
    /// Cuts some of the cast's leads off. Each has a bit.
    Partition(u16),
    Heal,
    Kill(u8),
    PowerOff(u8),
    Start(u8),
    Wipe {
        node: u8,
        keep_id: bool,
    },
    /// Sets a date ahead, back, or right again.
    Skew(u8, i8),
}

impl Move {
    /// Whether it counts towards a bound's faults.
    pub fn is_fault(self) -> bool {
        use Move::*;
        matches!(
            self,
            Partition(_) | Kill(_) | PowerOff(_) | Wipe { .. } | Skew(_, -1 | 1)
        )
    }
}

pub fn id(index: u8) -> NodeId {
    NodeId::from_index(index.into())
}

impl Cluster {
    /// Adds the moves from `state`, for which so much of a bound is `left`.
    pub(super) fn moves(&self, state: &State, faults: Faults, left: Bound, moves: &mut Vec<Move>) {
        let troubles = &self.troubles[state.troubles];
        let leads = self.cast.leads.iter().map(|it| it.index() as u8);
        let running = leads.clone().filter(|&it| !troubles.down.contains(id(it)));
        if left.requests > 0 {
            let reads = &self.stories.gist(state.story).reads;
            for (call, it) in (0..).zip(&self.stage.calls) {
                let takes_context = matches!(it.verb, Verb::Put | Verb::Add | Verb::Delete);
                let found = reads.iter().filter(|it| takes_context && it.1.is_some());
                // An addition to a set that has not been read would be the client's own fault.
                let may_be_blind = it.verb != Verb::Add || reads.iter().any(|it| it.1.is_none());
                let contexts =
                    (may_be_blind.then_some(None).into_iter()).chain(found.map(|it| Some(it.0)));
                let asks = iproduct!(contexts, running.clone());
                moves.extend(asks.map(|(context, via)| Move::Ask { via, call, context }));
            }
        }
        for links in state.stalled.chunk_by(|a, b| a[0] == b[0]) {
            let busy = (links.iter()).filter(|link| state.held.iter().any(|it| it.link == **link));
            let first = moves.len();
            moves.extend(busy.map(|it| Move::Release(it[0], Some(it[1]))));
            if moves.len() - first < links.len() {
                moves.push(Move::Release(links[0][0], None));
            }
        }
        if (faults.has(Kind::Stall) || state.stalled.is_empty()) && self.wait_in(state).is_some() {
            moves.push(Move::Wait);
        }
        if self.has_ensembles && faults.has(Kind::Stall) && left.stalls > 0 {
            moves.extend(running.clone().map(Move::Silence));
        }
        moves.extend((!troubles.apart.is_empty()).then_some(Move::Heal));
        moves.extend(troubles.down.iter().map(|it| Move::Start(it.index() as u8)));
        let wrong = troubles.ahead.union(&troubles.behind);
        moves.extend(wrong.iter().map(|it| Move::Skew(it.index() as u8, 0)));
        for kind in faults.counted().filter(|_| left.faults > 0) {
            let running = running.clone();
            match kind {
                Kind::Partition => moves.extend(self.sides().map(Move::Partition)),
                Kind::Kill => moves.extend(running.map(Move::Kill)),
                Kind::PowerOff => moves.extend(running.map(Move::PowerOff)),
                Kind::Wipe => moves.extend(
                    iproduct!(leads.clone(), [false, true])
                        .map(|(node, keep_id)| Move::Wipe { node, keep_id }),
                ),
                Kind::Skew => {
                    moves.extend(iproduct!(running, [1, -1]).map(|(node, by)| Move::Skew(node, by)))
                }
                Kind::Stall => {}
            }
        }
    }

    /// The other nodes that matter to the key.
    pub(super) fn peers_of(&self, node: u8) -> Peers {
        let all = self.cast.extras.iter().map(|it| it.index() as u8);
        all.filter(|&it| it != node).collect()
    }

    /// Each way to part the leads. The other nodes stay with the last of them.
    fn sides(&self) -> impl Iterator<Item = u16> + use<> {
        let leads = self.cast.leads.len().min(u16::BITS as usize - 1);
        1..1 << (leads - 1)
    }

    pub(super) fn side(&self, bits: u16) -> NodeSet {
        let leads = (0..u16::BITS).zip(&self.cast.leads);
        leads
            .filter(|it| bits & 1 << it.0 != 0)
            .map(|it| *it.1)
            .collect()
    }

    /// How long the next wait lasts, if time would change anything.
    pub(super) fn wait_in(&self, state: &State) -> Option<Nanos> {
        if self.has_ensembles {
            return (state.is_stirred || !state.open.is_empty()).then_some(ELECTION);
        }
        let owes_handoff = |&it: &Ix| self.nodes.summaries[it as usize].owes_handoff;
        match self
            .next_timer(state)
            .map(|it| it.0.saturating_sub(state.now))
        {
            Some(soon @ ..SOON) => Some(soon),
            Some(later) => Some(later.max(MINUTE)),
            None if !self.troubles[state.troubles].unnoticed.is_empty() => Some(MINUTE),
            None => state.nodes.iter().any(owes_handoff).then_some(HANDOFF),
        }
    }

    /// Adds to `ends` every state that a move can lead to.
    pub(super) fn make(
        &mut self,
        mut flow: Flow,
        what: Move,
        faults: Faults,
        ends: &mut Vec<Flow>,
    ) {
        let mut troubles = self.troubles[flow.state.troubles];
        let (stalls_left, first) = (flow.stalls_left, ends.len());
        match what {
            Move::Ask { via, call, context } => self.ask(&mut flow, via, call, context),
            Move::Silence(node) => self.stall(&mut flow, node, &self.peers_of(node)),
            Move::Release(from, to) => {
                let is_freed = |link: [u8; 2]| link[0] == from && to.is_none_or(|to| link[1] == to);
                flow.state.stalled.retain(|it| !is_freed(*it));
                for letter in std::mem::take(&mut flow.state.held) {
                    match is_freed(letter.link) {
                        true => flow.post(letter, 0),
                        false => flow.state.held.push(letter),
                    }
                }
                flow.state.is_stirred = self.has_ensembles;
            }
            Move::Wait => {
                if self.has_ensembles || !faults.has(Kind::Stall) {
                    flow.stalls_left = 0;
                }
                let unspent = stalls_left - flow.stalls_left;
                self.wait(flow, ends);
                return ends[first..]
                    .iter_mut()
                    .for_each(|it| it.stalls_left += unspent);
            }
            Move::Partition(bits) => troubles.apart = self.side(bits),
            Move::Heal => troubles.apart = NodeSet::new(),
            Move::Kill(node) | Move::PowerOff(node) => {
                troubles.down.insert(id(node));
                if what == Move::PowerOff(node) {
                    troubles.unnoticed.insert(id(node));
                }
            }
            Move::Start(node) => {
                troubles.down.remove(id(node));
                troubles.unnoticed.remove(id(node));
            }
            Move::Wipe { node, keep_id } => {
                flow.state.is_stirred = self.has_ensembles;
                self.signal(&mut flow, id(node), Signal::Wipe { keep_id });
            }
            Move::Skew(node, by) => {
                for (set, sign) in [(&mut troubles.ahead, 1), (&mut troubles.behind, -1)] {
                    _ = if by == sign {
                        set.insert(id(node))
                    } else {
                        set.remove(id(node))
                    };
                }
            }
        }
        if troubles != self.troubles[flow.state.troubles] {
            self.change(&mut flow, troubles);
        }
        self.drain(flow, ends);
    }

    fn ask(&mut self, flow: &mut Flow, via: u8, call: u8, context: Option<u8>) {
        let story = flow.state.story;
        let op = self.stories.gist(story).verbs.len() as u8;
        let (happening, input) = match self.requests.get(&(story, call, context)) {
            Some(known) => *known,
            None => {
                let reads = &self.stories.gist(story).reads;
                let read = reads.iter().find(|it| Some(it.0) == context);
                let it = self.stage.calls[usize::from(call)];
                let step = self.steps[usize::from(call)][usize::from(op)].clone();
                let (key, read) = (self.key.clone(), read.and_then(|it| it.1.as_ref()));
                let request = request_of(&step, key, it.params, read, self.props.data_kind());
                let request = request.expect("the stage's steps are sound");
                let strand = Strand {
                    op: OpId(op.into()),
                    ..Strand::new(cause_of(OpId(op.into())))
                };
                let asked = Happening::Ask(it.verb, request.clone(), context);
                let made = (
                    self.nodes.happenings.intern(asked),
                    self.nodes.input(Input::Request(strand, request)),
                );
                *self.requests.entry((story, call, context)).or_insert(made)
            }
        };
        flow.state.story = self.stories.tell(story, happening, &self.nodes.happenings);
        flow.state.open.push([op, via]);
        self.give(flow, via, input);
    }

    fn wait(&mut self, mut flow: Flow, ends: &mut Vec<Flow>) {
        let time = self.wait_in(&flow.state).unwrap_or_default();
        let nodes = NodeSet::first(flow.state.nodes.len() as u16);
        let troubles = self.troubles[flow.state.troubles];
        flow.state.is_stirred = false;
        // A clock's entries tell seconds apart.
        flow.state.date = flow.state.date.next_multiple_of(1000);
        if time >= MINUTE {
            for node in nodes.difference(&troubles.down) {
                self.signal(&mut flow, node, Signal::Flush);
            }
            let unnoticed = NodeSet::new();
            self.change(
                &mut flow,
                Troubles {
                    unnoticed,
                    ..troubles
                },
            );
        }
        if time == HANDOFF && self.next_timer(&flow.state).is_none() {
            flow.state.now += time;
            for node in nodes.difference(&troubles.down) {
                if self.nodes.summaries[flow.state.nodes[node.index()] as usize].owes_handoff {
                    self.signal(&mut flow, node, Signal::Tick);
                }
            }
        } else {
            flow.until = Some(flow.state.now + time);
        }
        self.drain(flow, ends);
    }

    /// Ends and starts processes and connections, so that they are as `new` has them.
    fn change(&mut self, flow: &mut Flow, new: Troubles) {
        let old = self.troubles[flow.state.troubles];
        flow.state.troubles = self.troubles.intern(new);
        flow.state.is_stirred |=
            self.has_ensembles && (old.down, old.apart) != (new.down, new.apart);
        // What a process had sent before it was killed still arrives.
        let killed = new.down.difference(&new.unnoticed);
        flow.state.held.retain(|it| {
            let [from, to] = it.link.map(id);
            let is_cut = new.apart.contains(from) != new.apart.contains(to);
            !is_cut && !new.down.contains(to) && (!new.down.contains(from) || killed.contains(from))
        });
        for node in new.down.difference(&old.down) {
            self.end(flow, node, new.unnoticed.contains(node));
        }
        for node in old.down.difference(&new.down) {
            self.signal(flow, node, Signal::Restart);
        }
        let nodes = NodeSet::first(flow.state.nodes.len() as u16);
        let believed = |it: &Troubles, node, peer| {
            let down = it.down.difference(&it.unnoticed);
            Troubles { down, ..*it }.joins(node, peer)
        };
        for (node, peer) in iproduct!(nodes.difference(&new.down), nodes).filter(|it| it.0 != it.1)
        {
            if !old.joins(node, peer) && new.joins(node, peer) {
                self.signal(flow, node, Signal::Connected(peer));
            } else if believed(&old, node, peer) && !believed(&new, node, peer) {
                self.signal(flow, node, Signal::Disconnected(peer));
            }
        }
    }

    fn end(&mut self, flow: &mut Flow, node: NodeId, loses_power: bool) {
        let signal = if loses_power {
            Signal::PowerOff
        } else {
            Signal::Kill
        };
        self.signal(flow, node, signal);
        let (state, all) = (&mut flow.state, &mut self.nodes.happenings);
        state.alarms.retain(|it| id(it.node) != node);
        for [op, via] in std::mem::take(&mut state.open) {
            if id(via) == node {
                let closed = Happening::Answer(op, Response::Failed(Error::ConnectionClosed));
                state.story = self.stories.tell(state.story, all.intern(closed), all);
            } else {
                state.open.push([op, via]);
            }
        }
    }

    /// The checks that are broken if a run ends in `state`, which has no fault and no stall.
    pub(super) fn settle(&mut self, state: &State) -> Checks {
        let (mut flow, mut ends) = (Flow::new(state.clone(), 0), Vec::new());
        for round in 0..SETTLING {
            if self.wait_in(&flow.state).is_some() {
                self.wait(flow, &mut ends);
            } else if self.has_entropy(&flow.state) {
                let primaries = &self.cast.primaries;
                self.signal(&mut flow, primaries[round % primaries.len()], Signal::Mend);
                self.drain(flow, &mut ends);
            } else {
                break;
            }
            flow = ends.swap_remove(0);
            ends.clear();
            if flow.is_endless {
                return Checks::default();
            }
        }
        let state = flow.state;
        let copy = |it: &Replica| self.nodes.copy(state.nodes[it.node.index()], it.partition);
        let copies = Vec::from_iter(self.primaries.iter().map(|it| (*it, copy(it))));
        let ending = Vec::from_iter(copies.iter().map(|it| it.1.cloned()));
        *(self.endings.entry((state.story, ending))).or_insert_with(|| {
            (self.stories).judge_ending(state.story, &copies, &self.nodes.happenings)
        })
    }

    /// Whether anti-entropy has something to mend.
    fn has_entropy(&mut self, state: &State) -> bool {
        let copy = |it: &Replica| self.nodes.copy(state.nodes[it.node.index()], it.partition);
        let mut clocks = (self.primaries.iter()).map(|it| copy(it).map(|it| it.clock()));
        let first = clocks.next();
        if !self.stage.scenario().cluster.anti_entropy || clocks.all(|it| Some(it) == first) {
            return false;
        }
        let owners = NodeSet::from_iter(self.primaries.iter().map(|it| it.node));
        let numbers = Vec::from_iter(owners.iter().map(|it| state.nodes[it.index()]));
        *self.entropies.entry(numbers).or_insert_with_key(|numbers| {
            let mut nodes = Vec::from_iter(numbers.iter().map(|&it| self.nodes.node(it)));
            has_entropy(&mut Vec::from_iter(&mut nodes), |_, _| false)
        })
    }
}
