//! Random scripts on one key, which reach further than any bound and run on the simulator itself.
//!
//! A script is a row of turns, in the order that one of the `plots` gives them.

mod plots;

use rand::RngExt;
use rand::seq::IndexedRandom;
use ringsim_store::ring::NodeId;
use ringsim_store::time::{MILLISECOND, Nanos, SECOND};
use ringsim_store::{Cause, MessageKind};

use super::faults::{Faults, Kind};
use super::stage::{Call, Cast, HOP, INDEX, Scan, Stage, Verb};
use crate::scenario::{
    Action, IndexQuery, Messages, NodeRef, Offset, Release, Scenario, Step, Time, Wait,
};

/// The names under which clients keep their last contexts.
const CLIENTS: [&str; 2] = ["ann", "bob"];
/// Under delays alone, everything is released once a link has been held up for this long.
const LONGEST_HOLD: Nanos = 70 * MILLISECOND;

/// Something that a script does next.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Read,
    Write,
    /// A read, and a write with its context.
    Modify,
    Delete,
    Scan(Scan),
    Hold,
    Release,
    Sleep,
    /// For long enough that tombstones are reaped and forwards retried, and no request times out.
    Nap,
    Fault(Kind),
    Undo,
    /// A fault, a write that goes round it, and reads at its node before and after its end.
    Episode,
}

struct Script<'a> {
    stage: &'a Stage,
    cast: &'a Cast,
    faults: Faults,
    draws: Cause,
    steps: Vec<Step>,
    /// What undoes each hold and each fault that is in force.
    holds: Vec<Action>,
    troubles: Vec<Action>,
    /// For how long some link has been held up.
    held_for: Nanos,
    down: Vec<NodeId>,
    is_consistent: bool,
    deletes: bool,
    /// The node that faults favour, by this chance, and requests by half of it.
    suspect: NodeId,
    bias: f64,
}

/// The script of one seed. Half of them have no delete, whatever the stage allows.
pub(super) fn script(stage: &Stage, cast: &Cast, faults: Faults, seed: u64) -> Scenario {
    let mut draws = Cause(seed).named("script");
    let mut script = Script {
        stage,
        cast,
        faults,
        suspect: cast.leads[draws.random_range(0..cast.leads.len())],
        bias: [0.0, 0.5, 0.9][draws.random_range(0..3)],
        draws,
        steps: Vec::new(),
        holds: Vec::new(),
        troubles: Vec::new(),
        held_for: 0,
        down: Vec::new(),
        deletes: stage.has(Verb::Delete) && seed.is_multiple_of(2),
        is_consistent: stage.props().consistent,
    };
    script.plot(seed / 2);
    script.release_all();
    script.pause(10 * HOP);
    script
        .steps
        .extend(script.troubles.drain(..).map(Step::from));
    script.down.clear();
    for turn in [Turn::Sleep, Turn::Read, Turn::Read] {
        script.take(turn);
    }
    Scenario {
        timing: Some(seed),
        ..stage.playing(script.steps)
    }
}

impl Script<'_> {
    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        *from.choose(&mut self.draws).expect("no list is empty")
    }

    fn lead(&mut self) -> NodeId {
        match self.draws.random_bool(self.bias.min(1.0)) {
            true => self.suspect,
            false => self.pick(&self.cast.leads),
        }
    }

    /// Mostly one node, and now and then any number.
    fn some_nodes(&mut self) -> Vec<NodeId> {
        let (first, share) = (self.lead(), self.pick(&[0.0, 0.0, 0.3, 0.7]));
        let all = self.cast.extras.iter().copied();
        all.filter(|&it| it == first || self.draws.random_bool(share))
            .collect()
    }

    fn pause(&mut self, time: Nanos) {
        if !self.holds.is_empty() && !self.faults.has(Kind::Stall) {
            self.held_for += time;
            if self.held_for > LONGEST_HOLD {
                self.release_all();
            }
        }
        (self.steps).push(Action::Wait(Wait::For(Time::from_nanos(time).into())).into());
    }

    fn release_all(&mut self) {
        self.steps.extend(self.holds.drain(..).map(Step::from));
        self.held_for = 0;
    }

    /// A request like `verb`, which saves or sends the context of the client `name`.
    fn step(&mut self, verb: Verb, name: Option<&str>) -> Step {
        let is_like = |it: &&Call| {
            it.verb == verb || verb == Verb::Put && matches!(it.verb, Verb::Add | Verb::Update)
        };
        let calls = Vec::from_iter(self.stage.calls.iter().filter(is_like).copied());
        let (call, number) = (self.pick(&calls), self.steps.len() + 1);
        let mut step = self.stage.step(call, number, name.map(str::to_owned));
        if let Action::Get { save } = &mut step.action {
            *save = name.map(str::to_owned);
        }
        step.background = Some(number.to_string());
        self.sent(step)
    }

    fn sent(&mut self, mut step: Step) -> Step {
        let running = self.cast.extras.iter().filter(|it| !self.down.contains(it));
        let running = Vec::from_iter(running.take(self.cast.leads.len() + 1).copied());
        let is_suspect = running.contains(&self.suspect) && self.draws.random_bool(self.bias / 2.0);
        let via = running.choose(&mut self.draws).copied();
        step.via = via.map(|it| self.cast.name(if is_suspect { self.suspect } else { it }));
        step.pin_draws(Cause(self.draws.random_range(0..1 << 32)));
        step
    }

    fn request(&mut self, verb: Verb, name: Option<&str>) {
        let step = self.step(verb, name);
        self.steps.push(step);
    }

    fn take(&mut self, turn: Turn) {
        let client = self.pick(&CLIENTS);
        // An addition to a set needs a read behind it that is known to have been answered.
        let is_careful = self.stage.has(Verb::Add);
        let context = (is_careful || self.draws.random_bool(0.6)).then_some(client);
        match turn {
            Turn::Read => self.request(Verb::Get, Some(client)),
            Turn::Write => self.request(Verb::Put, context),
            Turn::Delete => self.request(Verb::Delete, context),
            Turn::Modify => {
                self.request(Verb::Get, Some(client));
                self.pause(10 * HOP);
                self.request(Verb::Put, Some(client));
            }
            Turn::Scan(scan) => {
                let action = match scan {
                    Scan::Listing => Action::Keys { during: Vec::new() },
                    // Each put has its own term, so that a replica that lags shows.
                    Scan::Index => Action::Index(IndexQuery {
                        index: INDEX.into(),
                        range: Some(("0".into(), "1000000".into())),
                        ..IndexQuery::default()
                    }),
                };
                let mut step = self.sent(action.into());
                step.params.return_terms = (scan == Scan::Index).then_some(true);
                step.params.store.timeout = Some(std::time::Duration::from_secs(5));
                step.background = Some(self.steps.len().to_string());
                self.steps.push(step);
            }
            Turn::Hold => return self.hold(),
            Turn::Release if !self.holds.is_empty() => {
                let at = self.draws.random_range(0..self.holds.len());
                self.steps.push(self.holds.remove(at).into());
                self.held_for *= Nanos::from(!self.holds.is_empty());
            }
            Turn::Undo if !self.troubles.is_empty() => {
                let undoing = self
                    .troubles
                    .remove(self.draws.random_range(0..self.troubles.len()));
                if let Action::Start { node, .. } = &undoing {
                    self.down.retain(|&it| !node.contains(&self.cast.name(it)));
                }
                self.steps.push(undoing.into());
            }
            Turn::Release | Turn::Undo => return,
            Turn::Sleep => {
                let seconds = match self.is_consistent {
                    true => self.pick(&[1, 4, 12, 12, 12]),
                    false => self.pick(&[4, 4, 4, 7, 65, 135]),
                };
                return self.pause(seconds * SECOND);
            }
            Turn::Nap => return self.pause(4 * SECOND),
            Turn::Fault(kind) => self.fault(kind),
            Turn::Episode => return self.episode(),
        }
        let hops = self.pick(&[1, 3, 5, 15, 15, 15, 15, 15]);
        self.pause(hops * HOP / 2 + HOP / 4);
    }

    fn episode(&mut self) {
        let (bias, kinds) = (self.bias, Vec::from_iter(self.faults.kinds()));
        let trouble = (kinds.choose(&mut self.draws)).map_or(Turn::Hold, |&it| Turn::Fault(it));
        let write = match self.deletes && self.draws.random() {
            true => Turn::Delete,
            false => self.pick(&[Turn::Modify, Turn::Modify, Turn::Write]),
        };
        let (wait, read) = ((Turn::Sleep, 0.0), (Turn::Read, 2.0));
        let (undo, again) = ((Turn::Undo, 0.0), (Turn::Write, 2.0));
        for (turn, bias) in [(trouble, 1.0), wait, (write, 0.0), read, undo, read, again] {
            self.bias = bias;
            if turn == trouble || self.draws.random_bool(0.8) {
                self.take(turn);
            }
        }
        self.bias = bias;
    }

    fn hold(&mut self) {
        use MessageKind::*;
        let (from, to) = (self.some_nodes(), self.some_nodes());
        let (from, to) = match self.draws.random_range(0..5) {
            0 => (vec![from[0]], Vec::new()),
            1 => (Vec::new(), vec![to[0]]),
            _ => (from, to),
        };
        let kinds = [
            Get, GetReply, Put, Put, PutReply, Forward, ForwardAck, Repair, Reap,
        ];
        // With a kind and no sender or receiver, it would hold messages within a node too.
        let is_apart = !from.is_empty() && !to.is_empty() && !from.iter().any(|it| to.contains(it));
        let kind = (is_apart && self.draws.random_bool(0.4)).then(|| self.pick(&kinds));
        let which = Messages {
            messages: Vec::from_iter(kind),
            from: self.cast.names(from),
            to: self.cast.names(to),
            ..Messages::default()
        };
        self.hold_up(which);
    }

    fn hold_up(&mut self, which: Messages) {
        self.steps.push(Action::Hold(which.clone()).into());
        self.holds
            .push(Action::Release(Release { which, count: None }));
    }

    fn fault(&mut self, kind: Kind) {
        let (nodes, silent) = (self.some_nodes(), false);
        let node = self.cast.names(nodes.iter().copied());
        let skew = |node: &[NodeRef], seconds: i64| Action::Skew {
            node: node.to_vec(),
            by: Some(Offset {
                nanos: seconds * SECOND as i64,
            }),
            rate: None,
        };
        let start = Action::Start {
            node: node.clone(),
            silent,
        };
        let (fault, undoing) = match kind {
            Kind::Stall => {
                let node = self.cast.names([self.lead()]);
                // A node that thaws may hear its clients before its peers.
                if self.draws.random() {
                    let to = node.clone();
                    self.hold_up(Messages {
                        to,
                        ..Messages::default()
                    });
                }
                (
                    Action::Pause { node: node.clone() },
                    Some(Action::Resume { node, silent }),
                )
            }
            Kind::Partition if nodes.len() == usize::from(self.stage.scenario().cluster.nodes) => {
                return;
            }
            Kind::Partition => {
                let (groups, (from, to)) = (vec![node, vec![NodeRef::Rest]], Default::default());
                let heal = Action::Heal {
                    from,
                    to,
                    silent: self.draws.random_bool(0.2),
                };
                self.troubles
                    .retain(|it| !matches!(it, Action::Heal { .. }));
                (Action::Partition { groups, silent }, Some(heal))
            }
            Kind::Kill => (Action::Kill { node }, Some(start)),
            Kind::PowerOff => (Action::PowerOff { node }, Some(start)),
            Kind::Wipe => {
                let (node, keep_id) = (self.cast.names([self.pick(&nodes)]), self.draws.random());
                let partition = None;
                (
                    Action::Wipe {
                        node,
                        partition,
                        keep_id,
                    },
                    None,
                )
            }
            Kind::Skew => (
                skew(&node, self.pick(&[-3600, -60, 60, 3600])),
                Some(skew(&node, 0)),
            ),
        };
        if matches!(kind, Kind::Kill | Kind::PowerOff) {
            self.down.extend(nodes);
        }
        self.steps.push(fault.into());
        self.troubles.extend(undoing);
    }
}
