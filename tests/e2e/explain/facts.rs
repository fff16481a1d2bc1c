//! The sentences of an explanation that can be looked up in the trace, each by its wording.

use regex::{Captures, Regex};
use ringsim::store::Object;
use ringsim::store::protocol::trace::{Note, Stored, Why};
use ringsim::trace::{Event, Loss, What};
use serde_json::Value;

/// A name for a kind of claim, its wording, and whether one event bears it out.
type Claim = (&'static str, &'static str, fn(&Captures, &Event) -> bool);

#[rustfmt::skip]
const CLAIMS: [Claim; 13] = [
    ("a time", r"(\d+\.\d{6})s", |it, event| is_at(&it[1], event)),
    ("a fault", r"`(\w+) ?([^`…]*)` at (\d+\.\d{6})s", |it, event| {
        matches!(&event.what, What::FaultBegan(fault) if fault.kind == it[1] && fault.label == it[2])
            && is_at(&it[3], event)
    }),
    ("a node that looked down", r"[Nn]ode (\d+) looked down to node (\d+)", |it, event| {
        matches!(event.what, What::Noted(Note::PassedOver(peer)) if peer.to_string() == it[1])
            && is_on(&it[2], event)
    }),
    ("a node that went down", r"Node (\d+) went down", |it, event| {
        matches!(event.what, What::Ended) && is_on(&it[1], event)
    }),
    ("a stopped message", r"`(\w+)`(?: of p\d+)? from node (\d+) to (\d+) (?:was|were) (held|dropped|lost)", |it, event| {
        let (from, kind, how) = match event.what {
            What::Held(from, kind) => (from, kind, "held"),
            What::Lost(from, kind, Loss::Dropped) => (from, kind, "dropped"),
            What::Lost(from, kind, _) => (from, kind, "lost"),
            _ => return false,
        };
        kind.to_string() == it[1] && from.to_string() == it[2] && is_on(&it[3], event) && how == &it[4]
    }),
    ("a copy", r#"p(\d+) on node (\d+) (?:still |had )?held "(\w+)""#, |it, event| {
        change(it, event).is_some_and(|change| has(&change.after, &it[3]))
    }),
    ("a lost copy", r#"p(\d+) on node (\d+) lost "(\w+)""#, |it, event| {
        change(it, event).is_some_and(|change| has(&change.before, &it[3]) && change.after.is_none())
    }),
    ("a delivery", r#"p(\d+) on node (\d+) got "(\w+)" by (replication|read repair|handoff)"#, |it, event| {
        let why = match &it[4] {
            "replication" => Why::Replicated,
            "handoff" => Why::Received,
            _ => Why::Repaired,
        };
        change(it, event).is_some_and(|change| change.why == why && has(&change.incoming, &it[3]))
    }),
    ("a reap", r"p(\d+) on node (\d+) reaped", |it, event| {
        change(it, event).is_some_and(|change| change.why == Why::Reaped)
    }),
    ("a defeat", r"At (\d+\.\d{6})s [^:]* gave way to", |it, event| {
        let discards = match &event.what {
            What::Noted(Note::Stored(it)) => it.discards.len(),
            What::Noted(Note::Merged(it)) => it.discards.len(),
            What::Remained(it) => it.discards.len(),
            _ => 0,
        };
        discards > 0 && is_at(&it[1], event)
    }),
    ("a final value", r#"he key ends as "(\w+)""#, |it, event| {
        matches!(&event.what, What::Remained(end) if has(&end.merged, &it[1]))
    }),
    ("a final absence", r"he key ends as not-found", |_, event| {
        matches!(&event.what, What::Remained(end) if end.merged.as_ref().is_none_or(Object::is_tombstone))
    }),
    ("a write that stayed away", r#"It lasted: the key ends as .*, without the put of "(\w+)"\."#, |it, event| {
        matches!(&event.what, What::Remained(end) if !has(&end.merged, &it[1]))
    }),
];

fn is_at(seconds: &str, event: &Event) -> bool {
    let micros: u64 = seconds.replace('.', "").parse().unwrap();
    micros.abs_diff(event.at / 1000) <= 1
}

fn is_on(node: &str, event: &Event) -> bool {
    event.node.is_some_and(|it| it.to_string() == node)
}

/// The change that `event` makes to the vnode whose partition and node were captured first.
fn change<'e>(vnode: &Captures, event: &'e Event) -> Option<&'e Stored> {
    let What::Noted(Note::Stored(it)) = &event.what else {
        return None;
    };
    (it.partition.to_string() == vnode[1] && is_on(&vnode[2], event)).then_some(it)
}

fn has(copy: &Option<Object>, value: &str) -> bool {
    let mut values = copy.iter().flat_map(Object::siblings);
    values.any(|it| it.content.value == value.as_bytes())
}

/// Looks up the claims of an explanation's JSON. Returns the kind of each, or the first false one.
pub fn verify(explanation: &Value, events: &[Event]) -> Result<Vec<String>, String> {
    let why = explanation["why"].as_array().unwrap().iter();
    let texts = why
        .map(|it| &it["text"])
        .chain([&explanation["afterwards"]]);
    let mut checked = Vec::new();
    for text in texts.filter_map(Value::as_str) {
        // Only the final state of the explanation's own key counts.
        let key = explanation["key"]
            .as_str()
            .unwrap_or_default()
            .trim_matches('"');
        let is_apt = |event: &&Event| !matches!(&event.what, What::Remained(it) if it.key.to_string() != key);
        for (kind, wording, is_borne_out) in CLAIMS {
            for claim in Regex::new(wording).unwrap().captures_iter(text) {
                if !events
                    .iter()
                    .filter(is_apt)
                    .any(|it| is_borne_out(&claim, it))
                {
                    return Err(format!("the trace does not show: {}", &claim[0]));
                }
                checked.push(format!("claim: {kind}"));
            }
        }
    }
    Ok(checked)
}
