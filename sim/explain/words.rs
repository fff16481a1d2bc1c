//! The words for each kind of event, and the names of vnodes, values, operations and faults.

use std::time::Duration;

use ringsim_store::protocol::trace::{Decided, Note, Sequel, Stored, Why};
use ringsim_store::time::Nanos;
use ringsim_store::{Map, MessageKind, Object, Request, Set, Sibling};

use super::case::{Case, siblings};
use super::record::{Vnode, node_of, vnode_of};
use crate::history::{FaultId, FaultPeriod, Kind, OpId};
use crate::trace::{Event, What, words};
use crate::words::{capital, counted, listed, seconds, shortened};

/// The most items of a list that a sentence names.
const NAMED: usize = 5;

/// `a, b and c`, cut short.
pub(super) fn some_of(items: impl IntoIterator<Item = String>) -> String {
    let mut items = Vec::from_iter(items);
    if items.len() > NAMED {
        let rest = items.split_off(NAMED - 1);
        items.push(format!("{} more", rest.len()));
    }
    listed(&items)
}

pub(super) fn length(nanoseconds: Nanos) -> String {
    format!("{:.1?}", Duration::from_nanos(nanoseconds))
}

pub(super) fn json(value: &impl serde::Serialize) -> String {
    shortened(&serde_json::to_vec(value).unwrap_or_default())
}

/// Sentences, in which all of whom the same is said come together.
#[derive(Default)]
pub(super) struct Prose(pub Map<String, Set<String>>);

impl Prose {
    pub fn add(&mut self, (subject, said): (String, String)) {
        self.0.entry(said).or_default().insert(subject);
    }

    pub fn text(self) -> String {
        let (mut text, mut last) = (String::new(), String::new());
        for (mut said, subjects) in self.0 {
            if subjects.len() > 1 && said.starts_with("was ") {
                said.replace_range(..3, "were");
            }
            let subject = some_of(subjects);
            match subject == last && !subject.is_empty() {
                true => text.insert_str(text.len() - 1, &format!(", and {said}")),
                false => text += &format!(" {}.", capital(format!("{subject} {said}").trim())),
            }
            last = subject;
        }
        text.trim().to_owned()
    }
}

impl<'a> Case<'a> {
    /// An event as the subject of a sentence and the rest, unless it says nothing by itself.
    /// The sending and the arrival of a message are worded for a time before it was dealt with.
    pub fn phrase(&self, event: &'a Event) -> Option<(String, String)> {
        let (node, work) = (format!("node {}", node_of(event)), self.work(event));
        let vnode = |partition| self.vnode((partition, node_of(event)), event);
        let of_node = |said: &str| (node.clone(), said.to_owned());
        let of_message = |said: &str| Some((self.message(event)?, format!("was {said}")));
        let of_fault = |said| Some((format!("fault {}", self.fault(event.fault?)), said));
        Some(match &event.what {
            What::Sent(..) if event.fault.is_some() => of_message("on a slow link")?,
            What::Sent(..) | What::Requested(..) | What::Responded(_) => of_message("on the way")?,
            What::Arrived(..) => of_message("waiting for its vnode")?,
            What::Held(..) => of_message("held up")?,
            What::Lost(.., loss) => of_message(words::loss(*loss))?,
            What::Doubled(..) => of_message("delivered twice")?,
            What::Slowed(at, _) => (vnode(*at), "was busy with a slow disk".into()),
            What::Queued(it) => (format!("{} on {node}", it.queue), it.to_string()),
            What::Noticed(peer) => of_node(&format!("found node {peer} down")),
            What::Ended => of_node("went down"),
            What::Paused => of_node("froze"),
            What::Retired => of_node("was taken out of the cluster"),
            What::FaultBegan(_) => of_fault("began".into())?,
            What::FaultEnded => of_fault("ended".into())?,
            What::GaveUp | What::Woke(_) | What::Resumed | What::Started => return None,
            What::Remained(_) => return None,
            What::Noted(note) => match note {
                Note::PassedOver(peer) => {
                    let fault = event.fault.map(|it| &self.history.faults[it.index()]);
                    let mut said = format!("looked down to {node} for {work}");
                    if fault.is_some_and(|it| {
                        !moves_partitions(it) && it.end.is_some_and(|end| end <= event.at)
                    }) {
                        said += ", not having been heard from since the fault ended";
                    }
                    (format!("node {peer}"), said)
                }
                Note::Uncovered(nodes) if !nodes.is_empty() => {
                    let said = "had been left out of scans by `not_in_coverage` or a step";
                    let nodes = nodes.iter().map(|it| format!("node {it}"));
                    (some_of(nodes), said.into())
                }
                Note::Uncommitted(at, _) => (
                    vnode(*at),
                    "had not committed that to its search index yet".into(),
                ),
                Note::Refused(at, error) => {
                    let what = match self.path(event).find_map(Event::sends) {
                        Some(MessageKind::Repair) => format!("the repair after {work}"),
                        Some(MessageKind::Reap) => "a reap".to_owned(),
                        Some(MessageKind::Handoff) => "a handoff".to_owned(),
                        _ => work,
                    };
                    (vnode(*at), format!("refused {what} with `{error}`"))
                }
                Note::TurnedAway(count) => of_node(&format!(
                    "had {} of that kind under way, which is `max_concurrent_requests`",
                    counted(*count as u64, "request")
                )),
                Note::Continued(Sequel::Retry) => of_node("tried another coordinator"),
                Note::Stamped(it) => {
                    let way = if it.skew < 0 { "behind" } else { "ahead" };
                    let by = length(it.skew.unsigned_abs());
                    of_node(&format!("stamped {work} by a clock that was {by} {way}"))
                }
                Note::Stored(it) => (vnode(it.partition), self.deed(it, event, &work)),
                Note::Merged(_) => of_node(&format!("merged the answers to {work}")),
                Note::Decided(it) => of_node(&self.tally(it, event)),
                Note::Mapped(it) => {
                    let (found, outputs) = (self.values(it.object.as_ref()), json(&it.outputs));
                    of_node(&format!("mapped {found} of {} to {outputs}", it.key))
                }
                Note::Reduced(it) => {
                    let own = json(&&it.inputs[..it.inputs.len() - it.fresh]);
                    let (new, outputs) = (counted(it.fresh as u64, "new input"), json(&it.outputs));
                    of_node(&format!("reduced its own {own} and {new} to {outputs}"))
                }
                Note::Ensemble(it) => {
                    let who = it
                        .peer
                        .map_or(node, |at| format!("p{at} on node {}", node_of(event)));
                    let said = crate::trace::ensembles::happened(&it.what);
                    match it.what.is_routine() && event.op == self.subject.offender() {
                        true => (who, said),
                        false => (
                            format!("at {} {who}", crate::words::seconds(event.at)),
                            said,
                        ),
                    }
                }
                Note::Unheard(peer) => (format!("node {peer}"), format!("was not heard by {node}")),
                Note::Asked(_) | Note::Continued(_) | Note::SawUp(_) => return None,
                Note::Catalog(_) | Note::Placed(_) | Note::Covered(_) => return None,
                Note::Uncovered(_) | Note::Folded(_) => return None,
            },
        })
    }

    /// The message that `event` sends, or that it befalls.
    fn message(&self, event: &'a Event) -> Option<String> {
        let sent = self.path(event).find(|it| it.sends().is_some())?;
        let (kind, from) = (sent.sends()?, node_of(sent));
        let What::Sent(to, message) = &sent.what else {
            return Some(format!("the {kind} between the client and node {from}"));
        };
        let of = message.partition().map(|it| format!(" of p{it}"));
        let of = of.unwrap_or_default();
        Some(match from == *to {
            true => format!("the `{kind}`{of} within node {from}"),
            false => format!("the `{kind}`{of} from node {from} to {to}"),
        })
    }

    fn deed(&self, change: &Stored, event: &Event, work: &str) -> String {
        let versions = [&change.incoming, &change.before, &change.after];
        let [given, old, new] = versions.map(|it| self.values(it.as_ref()));
        let result = match change.before {
            None => String::new(),
            Some(_) if old == new => format!(", and kept {new}"),
            Some(_) => format!(", and went from {old} to {new}"),
        };
        match change.why {
            Why::Coordinated => format!("coordinated {work}{result}"),
            Why::Replicated if event.op.is_some() => format!("got {given} by replication{result}"),
            Why::Replicated => format!("got {given} by the restore of a backup{result}"),
            Why::Repaired => format!("got {given} by read repair after {work}{result}"),
            Why::Received => format!("got {given} by handoff{result}"),
            Why::Refilled => format!("got {given} from a neighbour, by `repair`{result}"),
            Why::Expired => format!("let {old} expire"),
            Why::HandedOff => format!("handed {old} off"),
            Why::Reaped => "reaped the tombstone".to_owned(),
            Why::Wiped => format!("lost {old} to a wiped or lost disk"),
            Why::Forgotten => format!("lost {old}, which the memory backend keeps over no restart"),
            Why::PowerLost if change.after.is_some() => {
                format!(
                    "went back from {old}, which had not been synced when the power went, to {new}"
                )
            }
            Why::PowerLost => format!("lost {old}, which had not been synced when the power went"),
        }
    }

    /// What a coordinator had heard when it decided.
    fn tally(&self, it: &Decided, event: &'a Event) -> String {
        let stored = it.replicas.iter().filter(|(_, heard)| *heard && it.write);
        let stored = stored.map(|(at, _)| self.vnode(vnode_of(at), event));
        let answers = self.answers(event).into_iter();
        let answers = answers.map(|it| (self.vnode(it.0, event), self.values(it.2)));
        let heard = some_of(stored.chain(answers.map(|(at, held)| format!("{at} ({held})"))));
        let heard = if heard.is_empty() { "none" } else { &heard };
        let (need, all) = (it.need, it.replicas.len());
        let how = if it.write {
            "knew it to be stored on"
        } else {
            "had heard from"
        };
        format!("needed {need} of {all} replicas, and {how} {heard}")
    }

    /// The operation, or the store's own work, that `event` is part of.
    pub fn work(&self, event: &'a Event) -> String {
        let own = self.path(event).find_map(|it| match &it.what {
            What::Noted(Note::Continued(Sequel::Reap)) => Some("the read that follows the delete"),
            What::Noted(Note::Continued(Sequel::Mend)) => Some("a read by anti-entropy"),
            What::Noted(Note::Continued(Sequel::Epoch)) => Some("a read that spreads a new epoch"),
            _ => None,
        });
        own.map_or_else(|| self.op(event.op.unwrap_or(OpId::NONE)), str::to_owned)
    }

    /// `the put of "tea"`, or `the read at 0.001200s`. An operation's time is when it was sent.
    pub fn op(&self, op: OpId) -> String {
        let Some(own) = self.history.ops().get(op.index()) else {
            return "an earlier request".to_owned();
        };
        let is_alike = |other: &OpId| *other != op && self.history[*other].value == own.value;
        match own.kind == Kind::Write && !self.ops.iter().any(is_alike) {
            true => format!("the {}", self.kind(op)),
            false => format!("the {} at {}", self.kind(op), seconds(own.start)),
        }
    }

    /// `put of "tea"`, `read` or `job`.
    pub fn kind(&self, op: OpId) -> String {
        match self.request(op) {
            Some(Request::MapReduce(_)) => "job".to_owned(),
            Some(Request::Search(_)) => "search".to_owned(),
            _ => self.history.describe_briefly(op),
        }
    }

    /// What a client was told.
    pub fn outcome(&self, id: OpId) -> String {
        let (history, op) = (self.history, &self.history[id]);
        let found = self.seen_by(id).filter(|it| !it.is_tombstone());
        match (history.error(op), history.scan(op)) {
            (Some(error), _) => error.to_owned(),
            (_, Some(scan)) => counted(scan.hits.len() as u64, "key"),
            _ if op.kind.writes() || op.key().is_none() => "ok".to_owned(),
            _ if found.is_some() => self.values(found),
            _ => history.describe_values(history.returned(op)),
        }
    }

    /// `primary p13 on node 4`.
    pub fn vnode(&self, vnode: Vnode, event: &Event) -> String {
        let role = match self.is_primary(vnode, event) {
            Some(true) => "primary",
            Some(false) => "fallback",
            None => "vnode",
        };
        format!("{role} p{} on node {}", vnode.0, vnode.1)
    }

    /// The element that a `set` workload's write added.
    pub fn element(&self, op: OpId) -> Option<i64> {
        let op = &self.history[op.known()?];
        self.history.number(op).filter(|_| op.kind == Kind::Write)
    }

    pub fn value(&self, sibling: &Sibling) -> String {
        // Sets of many elements would all be cut short to the same words.
        match self.element(sibling.write) {
            Some(last) if sibling.content.value.len() > 24 => format!("the set that added {last}"),
            _ => words::value(sibling),
        }
    }

    pub fn values(&self, object: Option<&Object>) -> String {
        match siblings(object) {
            [] => "nothing".to_owned(),
            [only] => self.value(only),
            all @ [_, _, _, _, ..] => counted(all.len() as u64, "sibling"),
            all => format!("siblings {}", some_of(all.iter().map(|it| self.value(it)))),
        }
    }

    /// A fault as its step would say it: `` `partition 1,2 | 3,4,5` ``.
    pub fn fault(&self, id: FaultId) -> String {
        fault_words(&self.history.faults[id.index()])
    }
}

/// Whether a fault is a change of members, which is over at once, and has its effects afterwards.
pub(super) fn moves_partitions(fault: &FaultPeriod) -> bool {
    ["join", "leave", "replace", "force_remove"].contains(&&*fault.kind)
}

/// `` `stop 2` at 1.500000s ``.
pub(super) fn dated(fault: &FaultPeriod) -> String {
    format!("{} at {}", fault_words(fault), seconds(fault.start))
}

/// A fault as its step would say it.
pub(super) fn fault_words(fault: &FaultPeriod) -> String {
    let words = format!("{} {}", fault.kind, shortened(fault.label.as_bytes()));
    format!("`{}`", words.trim_end())
}
