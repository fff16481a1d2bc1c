//! Writes a run of the search as a scenario's steps, timed so that the simulator does the same.

use itertools::Itertools;
use ringsim_store::time::{MILLISECOND, Nanos, SECOND};
use ringsim_store::{MessageKind, OpId};

use super::flow::{Choice, Flow, SKEW};
use super::moves::{Move, id};
use super::state::{Link, State, Troubles};
use super::{Cluster, Find, Search, TIMING, cause_of};
use crate::scenario::{Action, Messages, NodeRef, Offset, Release, Scenario, Step, Time};
use crate::verify::stage::HOP;

/// Longer than a fallback takes to start, which in the search takes no time.
const SLACK: Nanos = 7 * MILLISECOND;

/// Steps, each with its time.
struct Script<'a> {
    cluster: &'a Cluster,
    steps: Vec<(Nanos, Step)>,
    now: Nanos,
    requests: usize,
    /// The links that are being held.
    held: Vec<Link>,
    /// Whether each stall begins with its move, which is simpler and often does the same.
    is_early: bool,
}

impl Search<'_> {
    /// Two ways to write the run of `find`, the simpler first.
    pub fn scripts(&mut self, find: &Find) -> [Scenario; 2] {
        let (mut state, mut moves) = (self.cluster.first.clone(), Vec::new());
        for (way, stalls_left) in self.path(find) {
            let (mut flow, mut ends) = (Flow::new(state.clone(), stalls_left), Vec::new());
            (flow.choices, flow.is_last) = (Some(Vec::new()), way.is_last);
            (self.cluster).make(flow, way.what, self.rung.faults, &mut ends);
            let end = ends.swap_remove(way.nth as usize);
            let before = std::mem::replace(&mut state, end.state.clone());
            moves.push((before, way.what, end));
        }
        [true, false].map(|is_early| {
            let mut script = Script {
                cluster: self.cluster,
                steps: Vec::new(),
                now: HOP,
                requests: 0,
                held: Vec::new(),
                is_early,
            };
            (moves.iter()).for_each(|(before, what, end)| script.add(before, *what, end));
            script.finish()
        })
    }
}

impl Script<'_> {
    fn nodes(&self, node: u8) -> Vec<NodeRef> {
        self.cluster.cast.names([id(node)])
    }

    /// With no node to go `to`, they go to any.
    fn messages(&self, from: u8, to: &[u8], kind: Option<MessageKind>) -> Messages {
        Messages {
            messages: Vec::from_iter(kind),
            from: self.nodes(from),
            to: self.cluster.cast.names(to.iter().copied().map(id)),
            ..Messages::default()
        }
    }

    /// Ends the holds on the links that are `over`.
    fn free(&mut self, at: Nanos, over: impl Fn(&Link) -> bool) {
        let links = Vec::from_iter(self.held.extract_if(.., |it| over(it)).sorted().dedup());
        for links in links.chunk_by(|a, b| a[0] == b[0]) {
            let from = links[0][0];
            let is_part = self.held.iter().any(|it| it[0] == from);
            let to = Vec::from_iter(links.iter().filter(|_| is_part).map(|it| it[1]));
            self.release(at, self.messages(from, &to, None), None);
        }
    }

    fn push(&mut self, at: Nanos, step: impl Into<Step>) {
        self.steps.push((at, step.into()));
    }

    fn release(&mut self, at: Nanos, which: Messages, count: Option<u64>) {
        self.push(at, Action::Release(Release { which, count }));
    }

    fn add(&mut self, before: &State, what: Move, end: &Flow) {
        let (began, choices) = (self.now, end.choices.as_deref().unwrap_or_default());
        // A request takes one hop to reach its node.
        let first_round = began + HOP * Nanos::from(matches!(what, Move::Ask { .. }));
        self.now += match what {
            Move::Wait => self.cluster.wait_in(before).unwrap_or_default(),
            _ => 0,
        };
        self.now += (Nanos::from(end.round) + 4) * HOP;
        self.now += SLACK * Nanos::from(before.troubles != Troubles::NONE);
        let is_released = |link: &Link| match what {
            Move::Release(from, to) => link[0] == from && to.is_none_or(|to| link[1] == to),
            _ => false,
        };
        // Those of the released links that stall again at once, or from a later round.
        let (mut kept, mut again) = (Vec::new(), Vec::new());
        for choice in choices {
            let Choice::Stall {
                from,
                to,
                round,
                passed,
            } = choice
            else {
                continue;
            };
            let arrives = first_round + Nanos::from(*round) * HOP;
            let links = to.iter().map(|&to| [*from, to]);
            let is_renewed = links.clone().any(|it| is_released(&it));
            let is_timed = what != Move::Wait && (!self.is_early || !passed.is_empty());
            if is_renewed && *round == 0 {
                kept.extend(links);
            } else {
                let at = match is_timed || is_renewed {
                    true => arrives.saturating_sub(HOP / 2).max(began),
                    false => began - 1,
                };
                self.push(at, Action::Hold(self.messages(*from, to, None)));
                again.extend(links.clone().filter(is_released));
                self.held.extend(links);
            }
            for &kind in passed {
                let which = self.messages(*from, &to[..1], Some(kind));
                self.release(arrives + HOP / 4, which, Some(1));
            }
        }
        for choice in choices {
            if let &Choice::PassOver([from, to]) = choice {
                let polls = self.messages(from, &[to], Some(MessageKind::Poll));
                self.push(began + 1, Action::Hold(polls.clone()));
                self.release(self.now - HOP, polls, None);
            }
        }
        self.free(began, |it| is_released(it) && !kept.contains(it));
        self.held.extend(again);
        if let Some(step) = self.step(what) {
            self.push(began, step);
        }
        if !end.is_last {
            self.free(self.now - HOP, |it| !end.state.stalled.contains(it));
        }
    }

    fn step(&mut self, what: Move) -> Option<Step> {
        let (stage, cast, silent) = (&self.cluster.stage, &self.cluster.cast, false);
        Some(Step::from(match what {
            Move::Ask { via, call, context } => {
                let (op, name) = (self.requests, |op: usize| format!("{op}"));
                let context = context.map(|it| name(it.into()));
                let mut step = stage.step(stage.calls[usize::from(call)], op + 1, context);
                if let Action::Get { save } = &mut step.action {
                    *save = Some(name(op));
                }
                (step.via, step.background) = (Some(cast.name(id(via))), Some(name(op)));
                step.pin_draws(cause_of(OpId(op as u32)));
                self.requests += 1;
                return Some(step);
            }
            Move::Silence(node) => {
                let peers = self.cluster.peers_of(node);
                self.held.extend(peers.iter().map(|&to| [node, to]));
                Action::Hold(self.messages(node, &[], None))
            }
            Move::Release(..) | Move::Wait => return None,
            Move::Partition(bits) => {
                let groups = vec![cast.names(self.cluster.side(bits)), vec![NodeRef::Rest]];
                Action::Partition { groups, silent }
            }
            Move::Heal => {
                let (from, to) = Default::default();
                Action::Heal { from, to, silent }
            }
            Move::Kill(node) => Action::Kill {
                node: self.nodes(node),
            },
            Move::PowerOff(node) => Action::PowerOff {
                node: self.nodes(node),
            },
            Move::Start(node) => Action::Start {
                node: self.nodes(node),
                silent,
            },
            Move::Wipe { node, keep_id } => Action::Wipe {
                node: self.nodes(node),
                partition: None,
                keep_id,
            },
            Move::Skew(node, by) => Action::Skew {
                node: self.nodes(node),
                by: Some(Offset {
                    nanos: i64::from(by) * i64::from(SKEW) * SECOND as i64,
                }),
                rate: None,
            },
        }))
    }

    /// A request that is still open would otherwise keep a stall in force until it timed out.
    fn finish(mut self) -> Scenario {
        if !self.held.is_empty() {
            self.release(self.now, Messages::default(), None);
        }
        self.steps.sort_by_key(|it| it.0);
        let timed = self.steps.into_iter().map(|(at, step)| Step {
            at: Some(Time::from_nanos(at.next_multiple_of(HOP / 4))),
            ..step
        });
        Scenario {
            timing: Some(TIMING),
            ..self.cluster.stage.playing(timed.collect())
        }
    }
}
