//! Each kind of event in words, for the log, and the words that explanations share with it.

use std::fmt::{self, Display, Formatter};

use ringsim_store::MessageKind;
use ringsim_store::object::{Discard, Rule};
use ringsim_store::protocol::trace::{Note, Sequel, Stored, Why};
use ringsim_store::{Change, Object, OpId, Request, Response, Sibling};

use super::{Event, Loss, What};
use crate::words::{listed, quoted, seconds, shortened};

impl Display for Event {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.what {
            What::Requested(asked, _) => write!(f, "is sent {}", request(asked)),
            What::Responded(answer) => write!(f, "answers {}", response(answer)),
            What::GaveUp => write!(f, "its client gives up"),
            What::Sent(to, message) => {
                write!(f, "sends node {to} `{}`", message.identity().0)?;
                (message.partition()).map_or(Ok(()), |partition| write!(f, " of p{partition}"))
            }
            What::Arrived(_, MessageKind::Request) => write!(f, "gets the client's request"),
            What::Arrived(_, MessageKind::Response) => write!(f, "its response reaches the client"),
            What::Arrived(from, kind) => write!(f, "gets `{kind}` from node {from}"),
            What::Held(from, kind) => write!(f, "`{kind}` from node {from} is held up"),
            What::Lost(from, kind, how) => write!(f, "`{kind}` from node {from} is {}", loss(*how)),
            What::Doubled(from, kind) => write!(f, "`{kind}` from node {from} is doubled"),
            What::Slowed(partition, until) => {
                write!(f, "p{partition} is busy until {}", seconds(*until))
            }
            What::Queued(it) => write!(f, "{} {it}", it.queue),
            What::Woke(timer) => write!(f, "wakes for {timer:?}"),
            What::Noted(note) => f.write_str(&noted(note)),
            What::Noticed(peer) => write!(f, "finds node {peer} down"),
            What::Ended => write!(f, "goes down"),
            What::Paused => write!(f, "freezes"),
            What::Resumed => write!(f, "thaws"),
            What::Retired => write!(f, "is taken out of the cluster"),
            What::Started => write!(f, "starts"),
            What::FaultBegan(fault) => write!(f, "`{} {}` begins", fault.kind, fault.label),
            What::FaultEnded => write!(f, "the fault ends"),
            What::Remained(it) => {
                let discarded = discards(&it.discards, it.replicas.iter().flat_map(|it| &it.1));
                write!(
                    f,
                    "{} ends as {}{discarded}",
                    it.key,
                    values(it.merged.as_ref())
                )
            }
        }
    }
}

fn noted(note: &Note) -> String {
    match note {
        Note::Asked(it) => format!("takes the request, with nodes {:?} up", it.up),
        Note::Continued(sequel) => match sequel {
            Sequel::Retry => "tries another coordinator",
            Sequel::Reap => "reads the deleted key, to have it reaped",
            Sequel::Fetch => "reads what the job needs first",
            Sequel::Epoch => "reads the key, to spread a new epoch",
            Sequel::Mend => "reads a key that anti-entropy found to differ",
        }
        .into(),
        Note::Ensemble(it) => super::ensembles::logged(it),
        Note::Unheard(peer) => format!("has no word from node {peer}"),
        Note::SawUp(peer) => format!("finds node {peer} up"),
        Note::Catalog(_) => "has new bucket properties".into(),
        Note::Placed(it) => format!("chooses {} vnodes for {}", it.replicas.len(), it.key),
        Note::PassedOver(peer) => format!("does without node {peer}, which looks down"),
        Note::Uncovered(_) => "has no primary for some keys of a scan".into(),
        Note::Folded(partition) => format!("p{partition} reads its keys for a scan"),
        Note::Uncommitted(partition, key) => format!("p{partition} has yet to commit {key}"),
        Note::Refused(partition, error) => format!("p{partition} refuses with `{error}`"),
        Note::TurnedAway(count) => format!("has no place for it beside {count} others"),
        Note::Covered(plan) => format!("covers the ring with {} vnodes", plan.len()),
        Note::Mapped(it) => format!(
            "p{} maps {} to {} outputs",
            it.partition,
            it.key,
            it.outputs.len()
        ),
        Note::Reduced(it) => format!("reduces {} values to {}", it.inputs.len(), it.outputs.len()),
        Note::Stamped(it) => format!(
            "stamps {} of {} at {} µs",
            written(&it.sibling),
            it.key,
            it.sibling.modified
        ),
        Note::Stored(it) => stored(it),
        Note::Merged(it) => {
            let discarded = discards(&it.discards, it.versions.iter());
            format!("merges answers for {}{discarded}", it.versions[0].key())
        }
        Note::Decided(it) => {
            let heard = it.replicas.iter().filter(|(_, heard)| *heard).count();
            let (of, answer) = (it.replicas.len(), response(&it.response));
            format!(
                "decides on {answer} for {}, with {heard} of {of} replicas",
                it.key
            )
        }
    }
}

fn stored(change: &Stored) -> String {
    let does = match change.why {
        Why::Coordinated => "coordinates a write to",
        Why::Replicated => "merges a write to",
        Why::Repaired => "merges a read repair of",
        Why::Received => "merges a handoff of",
        Why::Refilled => "merges a neighbour's copy of",
        Why::Expired => "lets expire",
        Why::HandedOff => "has handed off",
        Why::Reaped => "reaps",
        Why::Wiped => "is wiped of",
        Why::Forgotten => "had only in memory",
        Why::PowerLost => "had not synced",
    };
    let versions = [&change.before, &change.incoming, &change.after];
    let discarded = discards(&change.discards, versions.into_iter().flatten());
    let (partition, key, holds) = (change.partition, &change.key, values(change.after.as_ref()));
    format!("p{partition} {does} {key}{discarded}; it holds {holds}")
}

/// A clause for each discard. Values that are in none of `versions` are known by their writes.
fn discards<'a>(
    discards: &[Discard],
    versions: impl Iterator<Item = &'a Object> + Clone,
) -> String {
    let find = |(write, vtag): (OpId, u64)| {
        let found = (versions.clone().flat_map(Object::siblings)).find(|it| it.vtag == vtag);
        found.map_or_else(|| format!("the value{}", of(write)), written)
    };
    let clause = |discard: &Discard| {
        let rule = rule(discard.rule);
        let (lost, kept) = (find(discard.lost), find(discard.kept));
        format!(", and discards {lost} for {kept} by the rule that {rule}")
    };
    discards.iter().map(clause).collect()
}

fn of(write: OpId) -> String {
    (write.known()).map_or_else(String::new, |op| format!(" (op {})", op.0))
}

/// Why a merge left a value out.
pub(crate) fn rule(rule: Rule) -> &'static str {
    match rule {
        Rule::Context => "the write's context covers it",
        Rule::Clock => "the other version's clock dominates",
        Rule::Dot => "the other version's clock covers its dot",
        Rule::Timestamp => "the later timestamp wins, without allow_mult",
        Rule::EqualClock => "the first of two equal clocks answers a read",
        Rule::Overwrite => "a put to a write-once bucket overwrites whatever is there",
        Rule::Hash => "the lower hash wins in a write-once bucket, whichever is newer",
        Rule::Version => "the leader's later version wins",
        Rule::Arrival => "the later arrival wins, with last_write_wins",
    }
}

/// How a message was lost, to follow "is" or "was".
pub(crate) fn loss(loss: Loss) -> &'static str {
    match loss {
        Loss::Disconnected => "lost with the connection",
        Loss::Lossy => "lost on a lossy link",
        Loss::Dropped => "dropped",
        Loss::Wiped => "lost on the way to a disk that was wiped",
    }
}

/// A value, a data type's state or a tombstone.
pub(crate) fn value(sibling: &Sibling) -> String {
    match (&sibling.content.crdt, sibling.content.deleted) {
        (_, true) => "a tombstone".into(),
        (Some(state), _) => shortened(state.value().to_json().to_string().as_bytes()),
        (None, _) => quoted(&sibling.content.value),
    }
}

fn written(sibling: &Sibling) -> String {
    value(sibling) + &of(sibling.write)
}

fn values(object: Option<&Object>) -> String {
    object.map_or("nothing".into(), |it| {
        listed(it.siblings().iter().map(written))
    })
}

fn request(request: &Request) -> String {
    match request {
        Request::Get { key, .. } => format!("a get of {key}"),
        Request::Write(write) => match &write.change {
            Change::Put(it) => format!("a put of {} to {}", quoted(&it.value), write.key),
            Change::Delete => format!("a delete of {}", write.key),
            Change::Update(_) => format!("an update of {}", write.key),
            Change::Restore(_) => format!("a saved copy of {}", write.key),
        },
        Request::Ping(key) => format!("a ping for {key}"),
        Request::Scan(_) => "a scan".into(),
        Request::Resume { .. } => "the word to go on".into(),
        Request::Search(_) => "a search".into(),
        Request::MapReduce(_) => "a job".into(),
        Request::Walk(_) => "a link walk".into(),
    }
}

fn response(response: &Response) -> String {
    match (response, response.error()) {
        (Response::Found(object), _) => values(Some(object)),
        (_, Some(error)) => format!("`{error}`"),
        _ => format!("`{}`", outcome(response)),
    }
}

/// A response in a word.
pub(crate) fn outcome(response: &Response) -> &'static str {
    match response {
        Response::NotFound(_) => "notfound",
        Response::Refused(error) | Response::Failed(error) => error.name(),
        _ if response.is_last() => "ok",
        _ => "some results",
    }
}
