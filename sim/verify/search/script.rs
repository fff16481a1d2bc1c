//! Writes a run of the search as a scenario's steps, timed so that the simulator does the same.

use ringsim_store::time::{MILLISECOND, Nanos, SECOND};
use ringsim_store::{MessageKind, OpId};

use super::flow::{Choice, Flow, SKEW};
use super::moves::{Move, id};
use super::state::{State, Troubles};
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
    /// Whether each stall begins with its move, which is simpler and often does the same.
    is_early: bool,
}

impl Search<'_> {
    /// Two ways to write the run of `find`, the simpler first.
    pub fn scripts(&mut self, find: &Find) -> [Scenario; 2] {
        let (mut state, mut moves) = (self.cluster.first.clone(), Vec::new());
        for (what, nth, stalls_left) in self.path(find) {
            let (mut flow, mut ends) = (Flow::new(state.clone(), stalls_left), Vec::new());
            flow.choices = Some(Vec::new());
            self.cluster.make(flow, what, self.rung.faults, &mut ends);
            let end = ends.swap_remove(nth as usize);
            moves.push((std::mem::replace(&mut state, end.state.clone()), what, end));
        }
        [true, false].map(|is_early| {
            let mut script = Script {
                cluster: self.cluster,
                steps: Vec::new(),
                now: HOP,
                requests: 0,
                is_early,
            };
            (moves.iter()).for_each(|(before, what, end)| script.add(before, *what, end));
            script.finish(&state)
        })
    }
}

impl Script<'_> {
    fn nodes(&self, node: impl Into<Option<u8>>) -> Vec<NodeRef> {
        self.cluster.cast.names(node.into().map(id))
    }

    fn messages(&self, from: u8, to: Option<u8>, kind: Option<MessageKind>) -> Messages {
        Messages {
            messages: Vec::from_iter(kind),
            from: self.nodes(from),
            to: self.nodes(to),
            ..Messages::default()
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
        let mut stays_stalled = false;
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
            let is_timed = what != Move::Wait && (!self.is_early || !passed.is_empty());
            if *round == 0 && what == Move::Release(*from, None)
                || what == Move::Release(*from, *to) && *round == 0
            {
                stays_stalled = true;
            } else {
                let at = if is_timed {
                    arrives.saturating_sub(HOP / 2).max(began)
                } else {
                    began - 1
                };
                self.push(at, Action::Hold(self.messages(*from, *to, None)));
            }
            for &kind in passed {
                self.release(
                    arrives + HOP / 4,
                    self.messages(*from, *to, Some(kind)),
                    Some(1),
                );
            }
        }
        for choice in choices {
            if let &Choice::PassOver([from, to]) = choice {
                let polls = self.messages(from, Some(to), Some(MessageKind::Poll));
                self.push(began - 1, Action::Hold(polls.clone()));
                self.release(self.now - HOP, polls, None);
            }
        }
        if stays_stalled {
            for &[from, to] in before
                .stalled
                .iter()
                .filter(|it| !end.state.stalled.contains(it))
            {
                self.release(began, self.messages(from, Some(to), None), None);
            }
        } else if let Some(step) = self.step(what) {
            self.push(began, step);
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
            Move::Silence(node) => Action::Hold(self.messages(node, None, None)),
            Move::Release(from, to) => {
                let (which, count) = (self.messages(from, to, None), None);
                Action::Release(Release { which, count })
            }
            Move::Wait => return None,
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
    fn finish(mut self, end: &State) -> Scenario {
        if !end.stalled.is_empty() {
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
