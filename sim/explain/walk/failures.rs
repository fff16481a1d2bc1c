//! Requests that failed, or were slow.

use ringsim_store::MessageKind::{ForwardAck, Get, GetReply, Poll, Put, PutReply, Reap, Repair};
use ringsim_store::mapreduce::JobError;
use ringsim_store::protocol::trace::Note;
use ringsim_store::time::{MILLISECOND, Nanos};
use ringsim_store::{Bug, Error, Message, Request, Set};

use super::{Found, RECENT, Walk};
use crate::explain::case::Change;
use crate::explain::reason::Mechanism;
use crate::explain::record::{answer, asked, decided, node_of, placed};
use crate::explain::words::length;
use crate::history::OpId;
use crate::trace::{Event, What};
use crate::words::seconds;

/// A request that succeeds within this is not slow.
const PROMPT: Nanos = 100 * MILLISECOND;

fn is_refusal(event: &&Event) -> bool {
    matches!(event.what, What::Noted(Note::Refused(..)))
}

impl<'a> Walk<'a> {
    /// Why an operation failed and, if it is a write that matters later, that it was stored.
    pub(super) fn failure(&self, op: OpId) -> Found {
        self.end(op).filter(|_| !self.history[op].is_ok())?;
        let mechanism = self.error(op);
        let is_offender = self.subject.offender() == Some(op);
        let has_it = |it: &&Change| it.after.is_some_and(|it| it.writes().any(|it| it == op));
        let Some(first) = self.changes.iter().find(has_it).filter(|_| !is_offender) else {
            return mechanism;
        };
        self.delays(first.event);
        let (vnode, at) = (
            self.vnode(first.vnode, first.event),
            seconds(first.event.at),
        );
        self.say(format!("but {vnode} stored it at {at}"));
        self.say("nothing is rolled back");
        Some(Mechanism::FailedWriteStored)
    }

    /// Why an operation failed.
    fn error(&self, op: OpId) -> Found {
        let (end, own) = (self.end(op)?, &self.history[op]);
        let error = (self.response(op)).map_or(Some(&Error::Timeout), |it| it.error())?;
        let (name, took) = (self.name(op), length(own.end - own.start));
        self.say(match end.what {
            What::GaveUp => {
                format!("{name} ended with `{error}` after {took}, when its client gave up")
            }
            _ => format!("{name} ended with `{error}` after {took}"),
        });
        self.cause(op, error, end)
    }

    fn cause(&self, op: OpId, error: &Error, end: &'a Event) -> Found {
        let mut own = self.of(op).filter(|it| it.id < end.id);
        match error {
            Error::Timeout if self.is_consistent() && self.history[op].key().is_some() => {
                self.turned_down(op, end)
            }
            Error::Conflict | Error::LeaderFailed | Error::Unavailable => self.turned_down(op, end),
            Error::Timeout => {
                let open =
                    (own.clone().filter_map(decided)).find(|it| it.1.response.error().is_some());
                self.tell(open.map(|(event, _)| event));
                let overload = self.refusals(op, end).or(self.queues(op, end));
                self.obstacles(op, end);
                let choices = own.filter(|it| it.key().is_some()).filter_map(placed);
                let mut short = choices.filter(|(_, it)| it.replicas.len() < it.primaries.len());
                (short.next_back()).map(|(choice, _)| self.absences(choice, None));
                overload.or(Some(Mechanism::Stall))
            }
            Error::Overload | Error::MailboxOverload => self.refusals(op, end),
            Error::Unsatisfied { .. } if let Some(overload) = self.refusals(op, end) => {
                Some(overload)
            }
            Error::ConnectionRefused | Error::ConnectionClosed => {
                let mut own = self.before(end).filter(|it| it.node == end.node);
                self.tell(own.find(|it| matches!(it.what, What::Ended)));
                let waited = end.at - self.history[op].start;
                (waited > PROMPT).then(|| self.obstacles(op, end));
                Some(Mechanism::NodeDown)
            }
            Error::AllNodesDown | Error::Unsatisfied { .. } => self.shortage(end),
            Error::InsufficientVnodes { .. } | Error::InsufficientNodes { .. } => {
                self.shortage(end)
            }
            Error::InsufficientVnodesAvailable | Error::SearchFailed => self.gap(end),
            Error::Job(it) if matches!(**it, JobError::PreflistExhausted { .. }) => self.gap(end),
            Error::DiskFailed
            | Error::TooManySiblings(_)
            | Error::TooLarge(_)
            | Error::Datatype(_) => {
                self.say("one vnode stores a write first, and its refusal is the answer");
                let refusal = own.rfind(is_refusal)?;
                self.tell([refusal]);
                if let What::Noted(Note::Refused(at, Error::Datatype(_))) = &refusal.what {
                    let held = self.values(self.copy((*at, node_of(refusal)), refusal));
                    self.say(format!("it held {held}"));
                }
                Some(Mechanism::CoordinatorRefused)
            }
            Error::MatchFound | Error::Modified | Error::NotFound => {
                self.say("an ordinary read tests its condition");
                self.ask(move |it| it.stale(op));
                self.tell([self.read(op)?.0]).then_some(Mechanism::Rejected)
            }
            Error::NoType
            | Error::NValViolation(_)
            | Error::WrongDatatype
            | Error::NoSearchIndex(_)
            | Error::IndexesNotSupported => {
                self.say("it does not fit the settings, as the node that refused it knew them");
                Some(Mechanism::Rejected)
            }
            Error::Job(_) => {
                self.say(
                    "that comes from what it asks, or from what its functions make of their inputs",
                );
                Some(Mechanism::Rejected)
            }
            Error::Precommit(_) | Error::Query(_) | Error::InvalidSearch(_) => {
                self.say("that comes from what it asks, or from its own functions");
                Some(Mechanism::Rejected)
            }
        }
    }

    /// Tells what an operation was still waiting for at `end`, and what had held that up.
    pub(super) fn obstacles(&self, op: OpId, end: &'a Event) {
        let mut own = Vec::from_iter(self.of(op).filter(|it| it.id < end.id));
        let is_page = |it: &&Event| matches!(&it.what, What::Requested(Request::Scan(_), _));
        let own = own.split_off(own.iter().rposition(is_page).unwrap_or(0));
        let exchange = |event: &'a Event| self.placement(event).map(|(choice, _)| choice.id);
        let decisions = own.iter().copied().filter_map(decided);
        let settled = decisions.filter(|(_, it)| it.response.error().is_none());
        let settled = Set::from_iter(settled.map(|(event, _)| exchange(event)));
        let mut polled =
            (own.iter()).filter(|it| matches!(it.message(), Some(Message::Polled(..))));
        let is_polled = polled.any(|it| self.arrival(it, end).is_some());
        let awaited = own.iter().filter(|sent| match sent.sends() {
            Some(Repair | Reap | ForwardAck) => false,
            // What goes out with the answer only calls the work off.
            _ if sent.at == end.at => false,
            Some(Poll) => !is_polled,
            Some(Get | GetReply | Put | PutReply) => !settled.contains(&exchange(sent)),
            _ => true,
        });
        let mut is_explained = self.delays(end);
        for (sent, hindrance) in awaited.filter_map(|it| Some((it, self.hindrance(it, end)?))) {
            is_explained |= self.delays(sent) || hindrance.fault.is_some();
            self.tell([hindrance]);
        }
        let visits =
            (own.iter()).filter(|it| !is_explained && matches!(it.what, What::Arrived(..)));
        self.tell(visits.filter_map(|it| self.halt(node_of(it), it, end)));
    }

    /// Why a quorum was out of reach.
    fn shortage(&self, end: &'a Event) -> Found {
        let (choice, placed) = self.placement(end)?;
        let (all, n) = (placed.replicas.len(), placed.primaries.len());
        let own = placed.replicas.iter().filter(|it| it.primary).count();
        let nodes = Set::from_iter(placed.replicas.iter().map(|it| it.node)).len();
        if own < n || nodes < n {
            self.say(format!("it could use {own} of the key's {n} primaries; with fallbacks its vnodes came to {all}, and their nodes to {nodes}"));
            self.absences(choice, None);
            self.delays(choice);
        }
        let exchange = self.exchange(choice, end).into_iter();
        self.tell(exchange.clone().filter(is_refusal));
        let newest = self.stamps.iter().rfind(|it| it.event.id < choice.id);
        let newest = newest.map(|it| self.trail(it.op, end, |_, _| true));
        let asked = self.path(end).find_map(asked).map(|(_, it)| it);
        let counts_nothing = asked.is_some_and(|it| {
            let own = match &it.request {
                Request::Get { params, .. } => params.notfound_ok,
                Request::Write(write) => write.params.notfound_ok,
                _ => None,
            };
            own.or(it.props.as_ref().map(|it| it.notfound_ok)) == Some(true)
        });
        for (vnode, read, held) in exchange.filter_map(answer) {
            if held.is_none() && !counts_nothing && self.arrival(read, end).is_some() {
                let said = "held nothing, which counts only with notfound_ok";
                self.say_of(vnode, read, said);
                newest.iter().for_each(|it| self.lack(vnode, it, read));
            }
        }
        Some(Mechanism::TooFewReplicas)
    }

    /// Why some keys had no vnode for a scan or a job to read them from.
    fn gap(&self, end: &'a Event) -> Found {
        self.say("scans and jobs use no fallbacks, and a part of this one had no vnode to go to");
        let is_gap =
            |it: &&Event| matches!(it.what, What::Noticed(_) | What::Noted(Note::Uncovered(_)));
        (self.path(end)).any(|it| self.tell(Some(it).filter(is_gap)) | self.absences(it, None));
        Some(Mechanism::NoCoverage)
    }

    /// Why a write failed that no vnode had stored in time, and that a step's `request` would have shown.
    pub(super) fn unwritten(&self, request: OpId) -> Found {
        self.subject
            .failure
            .as_ref()
            .filter(|_| self.subject.check().is_none())?;
        let end = self.end(request)?;
        let writes = self
            .ops
            .iter()
            .copied()
            .filter(|&op| op < request && self.history[op].kind.writes());
        let is_overwritten = |op: OpId| {
            writes
                .clone()
                .any(|it| it > op && self.history[it].is_ok() && !self.is_change(it))
        };
        let is_lost = |&op: &OpId| {
            !self.history[op].is_ok()
                && self.stamp(op).is_none_or(|it| it.event.id > end.id)
                && !is_overwritten(op)
        };
        for op in writes.clone().rev().take(RECENT).filter(is_lost) {
            self.ask(move |it| {
                let mechanism = it.error(op);
                it.say(format!(
                    "no vnode had stored it by the end of {}",
                    it.op(request)
                ));
                // Only a fault shows that the write was meant to work.
                let reason = &it.draft.borrow().reason;
                let is_faulty = !it.verdicts.needs_any && it.cites_a_fault(reason);
                mechanism.filter(|_| is_faulty || !reason.harms.is_empty())
            });
        }
        None
    }

    /// Why a request that succeeded took long.
    pub(super) fn slow(&self, op: OpId) -> Found {
        let own = Some(&self.history[op]).filter(|it| it.is_ok() && it.end - it.start > PROMPT)?;
        self.subject.is_timed.then_some(())?;
        let (name, took) = (self.name(op), length(own.end - own.start));
        self.say(format!("{name} took {took}"));
        let arrival = self.next(self.end(op)?).next_back()?;
        let overload = self.queues(op, self.end(op)?);
        overload.or(self.delays(arrival).then_some(Mechanism::Stall))
    }

    /// A success on the replies of fewer primaries than the request asked for.
    pub(super) fn too_few_primaries(&self, op: OpId) -> Found {
        let (settings, bug) = (self.settings(op)?, Bug::PrimaryQuorumsIgnoreReplies);
        let (event, decision) = self.of(op).find_map(decided)?;
        let props = (settings.props.as_ref()).filter(|_| settings.config.has(bug))?;
        let (name, wanted) = match self.request(op).filter(|_| self.history[op].is_ok())? {
            Request::Get { params, .. } => ("pr", params.pr.unwrap_or(props.pr)),
            Request::Write(it) if decision.write => ("pw", it.params.pw.unwrap_or(props.pw)),
            _ => return None,
        };
        let heard = (decision.replicas.iter()).filter(|(it, heard)| it.primary && *heard);
        let (op, wanted, heard) = (self.name(op), wanted.resolve(props.n_val), heard.count());
        self.say(format!("{op} met {name} = {wanted} on the replies of {heard}: with the bug `{bug}` only the preflist counts"));
        self.hindrances(&self.exchange(event, event), event);
        (heard < wanted.into()).then_some(Mechanism::TooFewPrimaries)
    }
}
