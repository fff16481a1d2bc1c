//! Splits a history file into events, whichever syntax it has.

use serde::{Deserialize, Deserializer};

use super::Dialect;
use super::datum::Datum;
use super::edn::{Problem, Reader, problem};
use super::log::read_log;

/// The fields of an event that a verdict depends on. Others are ignored.
#[derive(Debug, Default, Deserialize)]
#[serde(
    default,
    expecting = "an event, such as {\"process\": 0, \"type\": \"invoke\", \"f\": \"read\"}"
)]
pub(super) struct Event<'a> {
    #[serde(borrow)]
    pub process: Datum<'a>,
    #[serde(rename = "type")]
    pub kind: Datum<'a>,
    pub f: Datum<'a>,
    /// `None` if the field is not there at all.
    #[serde(deserialize_with = "present")]
    pub value: Option<Datum<'a>>,
    /// What a conditional put of a run expects to replace.
    #[serde(rename = "if", deserialize_with = "present")]
    pub condition: Option<Datum<'a>>,
    pub key: Datum<'a>,
    pub bucket: Datum<'a>,
    pub bucket_type: Datum<'a>,
    pub siblings: Datum<'a>,
    pub data: Datum<'a>,
    /// What a put of a run's `set` workload added.
    pub element: Datum<'a>,
    pub format: Datum<'a>,
    pub error: Datum<'a>,
    /// Maelstrom's mark on the reads that it sends once the system has had time to settle.
    #[serde(rename = "final?")]
    pub is_final: Datum<'a>,
}

fn present<'de: 'a, 'a, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Datum<'a>>, D::Error> {
    Datum::deserialize(deserializer).map(Some)
}

impl<'a> Event<'a> {
    /// Returns whether the field already had a value.
    fn set(&mut self, field: &Datum<'_>, datum: Datum<'a>) -> bool {
        let slot = match field.name().unwrap_or_default() {
            "process" => &mut self.process,
            "type" => &mut self.kind,
            "f" => &mut self.f,
            "value" => return self.value.replace(datum).is_some(),
            "if" => return self.condition.replace(datum).is_some(),
            "key" => &mut self.key,
            "bucket" => &mut self.bucket,
            "bucket_type" => &mut self.bucket_type,
            "siblings" => &mut self.siblings,
            "data" => &mut self.data,
            "element" => &mut self.element,
            "format" => &mut self.format,
            "error" => &mut self.error,
            "final?" => &mut self.is_final,
            _ => return false,
        };
        !matches!(std::mem::replace(slot, datum), Datum::Nil)
    }

    /// Whether it records a fault, not a client's request.
    pub fn is_nemesis(&self) -> bool {
        self.process.name() == Some("nemesis")
    }
}

/// How a file spells its events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Syntax {
    /// JSON objects, one after another or in one array.
    Json,
    /// EDN maps, one after another.
    EdnMaps,
    /// One EDN vector or list of maps.
    EdnList,
    /// Jepsen's `history.txt` or `jepsen.log`.
    Log,
}

/// Takes each event, with the offset at which it starts.
pub(super) trait Sink<'a>: FnMut(usize, Event<'a>) -> Result<(), Problem> {}

impl<'a, F: FnMut(usize, Event<'a>) -> Result<(), Problem>> Sink<'a> for F {}

impl Syntax {
    /// Tells by the first characters.
    pub fn of(text: &str) -> Syntax {
        let mut reader = Reader::new(text, 0);
        let first = reader.peek_untagged().unwrap_or_default();
        let mut rest = text.bytes().skip(reader.at);
        let second = rest.find(|byte| !byte.is_ascii_whitespace() && !b"[{".contains(byte));
        match first {
            Some(b'[' | b'{') if second == Some(b'"') => Syntax::Json,
            // A logger may begin its lines with a bracket, as in `[main]` or `[2020-01-01]`.
            Some(b'[') if second.is_some_and(|mark| mark.is_ascii_alphanumeric()) => Syntax::Log,
            Some(b'[' | b'(') => Syntax::EdnList,
            Some(b'{') | None => Syntax::EdnMaps,
            Some(_) => Syntax::Log,
        }
    }

    /// The conventions of the tools that write this syntax.
    pub fn dialect(self) -> Dialect {
        match self {
            Syntax::Json | Syntax::EdnMaps | Syntax::Log => Dialect::Jepsen,
            Syntax::EdnList => Dialect::Knossos,
        }
    }

    pub fn read<'a>(self, text: &'a str, mut sink: impl Sink<'a>) -> Result<(), Problem> {
        let mut reader = Reader::new(text, 0);
        match self {
            Syntax::Json => return read_json(text, sink),
            Syntax::Log => return read_log(text, sink),
            Syntax::EdnMaps => {
                while reader.peek()?.is_some() {
                    read_edn_event(&mut reader, &mut sink)?;
                }
            }
            Syntax::EdnList => {
                reader.peek_untagged()?;
                reader.sequence(|reader| read_edn_event(reader, &mut sink))?;
            }
        }
        reader
            .peek()?
            .map_or(Ok(()), |_| problem(reader.at, TRAILING))
    }
}

const TRAILING: &str = "there is more text after the end of the list of events";

fn read_edn_event<'a>(reader: &mut Reader<'a>, sink: &mut impl Sink<'a>) -> Result<(), Problem> {
    if reader.peek_untagged()? != Some(b'{') {
        return problem(
            reader.at,
            "expected an event, such as {:process 0, :type :invoke, :f :read, :value nil}",
        );
    }
    let (start, mut event) = (reader.at, Event::default());
    let (mut unclosed, mut repeated) = (false, None);
    let read = reader.map(|field, datum| {
        unclosed |= matches!(field, Datum::Map(_));
        if event.set(&field, datum) {
            repeated = Some(field);
        }
    });
    // An event that lacks its brace swallows the next ones, and the fault would show far below.
    if unclosed {
        return problem(start, "this event lacks its closing `}`");
    }
    // So does one that is cut short in a value or a string.
    read.or_else(|it| problem(start, format!("this event is not valid EDN: {}", it.cause)))?;
    match repeated {
        Some(field) => problem(start, format!("this event has {field} twice")),
        None => sink(start, event),
    }
}

fn read_json<'a>(text: &'a str, mut sink: impl Sink<'a>) -> Result<(), Problem> {
    const SPACE: [char; 5] = [' ', '\n', '\r', '\t', ','];
    let skip_space = |at: usize| text.len() - text[at..].trim_start_matches(SPACE).len();
    let opening = skip_space(0);
    let in_array = text[opening..].starts_with('[');
    let mut at = skip_space(opening + usize::from(in_array));
    while text[at..].starts_with('{') {
        let mut events = serde_json::Deserializer::from_str(&text[at..]).into_iter();
        match events.next() {
            Some(Ok(event)) => sink(at, event)?,
            Some(Err(error)) => {
                // serde_json's position is relative to the event.
                let message = error.to_string();
                let (cause, _) = message.rsplit_once(" at line ").unwrap_or((&message, ""));
                return problem(at, format!("this event is not valid JSON: {cause}"));
            }
            None => break,
        }
        at = skip_space(at + events.byte_offset());
    }
    match &text.as_bytes()[at..] {
        [] if in_array => problem(opening, "this `[` is never closed"),
        [] => Ok(()),
        [b']', rest @ ..] if in_array && rest.trim_ascii().is_empty() => Ok(()),
        [b']', ..] if in_array => problem(skip_space(at + 1), TRAILING),
        _ => problem(
            at,
            r#"expected an event, such as {"process": 0, "type": "invoke", "f": "read", "value": null}"#,
        ),
    }
}
