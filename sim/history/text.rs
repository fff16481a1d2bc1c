//! A history's contents in words, for witnesses and explanations.

use super::{History, KeyId, Kind, OpId, ValueId};
use crate::words::{quoted, seconds};

impl History {
    /// A key with its bucket, as in `"carts/ann"`.
    pub fn describe_key(&self, key: KeyId) -> String {
        quoted(&[&self[self[key].bucket].name[..], b"/", self.key_name(key)].concat())
    }

    /// A reply's values, as in `"tea"`, `not-found` or `siblings "tea" and a tombstone`.
    pub fn describe_values(&self, values: &[ValueId]) -> String {
        let one = |value: &ValueId| {
            self.value_bytes(*value)
                .map_or_else(|| "a tombstone".to_owned(), quoted)
        };
        match values {
            [] | [ValueId::ABSENT] => "not-found".to_owned(),
            [value] => one(value),
            [a, b] => format!("siblings {} and {}", one(a), one(b)),
            [a, b, rest @ ..] => format!("siblings {}, {} and {} more", one(a), one(b), rest.len()),
        }
    }

    /// An operation and its answer, as a line of a log.
    pub(crate) fn account(&self, id: OpId) -> String {
        let (op, what) = (&self[id], self.describe_briefly(id));
        let answer = match (self.error(op), op.kind, self.number(op)) {
            (Some(error), ..) => error.to_owned(),
            (_, Kind::ReadCounter, Some(count)) => count.to_string(),
            (_, Kind::Read, _) => self.describe_values(self.returned(op)),
            _ => "ok".to_owned(),
        };
        let key = op.key().map(|key| format!(" {}", self.describe_key(key)));
        let (time, client, node) = (seconds(op.start), self.client_name(op.client), op.node);
        format!(
            "{time} {client} via node {node}{}: {what} → {answer}",
            key.unwrap_or_default()
        )
    }

    /// An operation, as in `put of "tea"`.
    pub(crate) fn describe_briefly(&self, id: OpId) -> String {
        let op = &self[id];
        match (op.kind, self.number(op)) {
            (Kind::Write, Some(element)) => format!("put that added {element}"),
            (Kind::Write, None) => {
                let value = |value| self.describe_values(&[value]);
                match self.condition(id) {
                    Some(old) => format!("put of {} in place of {}", value(op.value), value(old)),
                    None => format!("put of {}", value(op.value)),
                }
            }
            (Kind::Increment, by) => format!("increment by {}", by.unwrap_or_default()),
            (Kind::Read | Kind::ReadCounter, _) => "read".to_owned(),
            (Kind::Delete | Kind::Update | Kind::Scan | Kind::Job, _) => {
                <&str>::from(op.kind).to_owned()
            }
            (Kind::Other, _) => "request".to_owned(),
        }
    }

    /// An operation, as in `the put of "tea" (client ann, node 2, at 0.001200s)`.
    pub fn describe(&self, id: OpId) -> String {
        let (op, what) = (&self[id], self.describe_briefly(id));
        let (client, node, time) = (self.client_name(op.client), op.node, seconds(op.start));
        format!("the {what} (client {client}, node {node}, at {time})")
    }
}
