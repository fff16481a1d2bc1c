//! Splits a history file into events, whichever syntax it has.

use serde::{Deserialize, Deserializer};

use super::Dialect;
use super::datum::Datum;
use super::edn::{Problem, Reader, problem};

/// The fields of an event that linearizability depends on. Others are ignored.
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
    pub format: Datum<'a>,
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
            "format" => &mut self.format,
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
    /// Jepsen's log lines.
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
        let mut marks = text
            .bytes()
            .skip(reader.at)
            .filter(|byte| !byte.is_ascii_whitespace() && !b"[{".contains(byte));
        match first {
            Some(b'[' | b'{') if marks.next() == Some(b'"') => Syntax::Json,
            Some(b'[' | b'(') => Syntax::EdnList,
            Some(b'{') | None => Syntax::EdnMaps,
            Some(_) => Syntax::Log,
        }
    }

    /// The conventions of the tools that write this syntax.
    pub fn dialect(self) -> Dialect {
        match self {
            Syntax::Json | Syntax::EdnMaps => Dialect::Jepsen,
            Syntax::EdnList => Dialect::Knossos,
            Syntax::Log => Dialect::Etcd,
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
    let skip_space = |at: usize| {
        text.len()
            - text[at..]
                .trim_start_matches([' ', '\n', '\r', '\t', ','])
                .len()
    };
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
                let cause = message
                    .rsplit_once(" at line ")
                    .map_or(&*message, |(cause, _)| cause);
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

fn read_log<'a>(text: &'a str, mut sink: impl Sink<'a>) -> Result<(), Problem> {
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let (at, end) = (start, start + line.len());
        start = end;
        if line.trim_ascii().is_empty() {
            continue;
        }
        let event = read_log_line(&text[..end], at + logger_prefix(line));
        sink(at, event.map_err(|problem| Problem { at, ..problem })?)?;
    }
    Ok(())
}

/// The length of the logger's part of a line, which Jepsen's `history.txt` does not have.
fn logger_prefix(line: &str) -> usize {
    let rest = ["jepsen.util", "jepsen.print"]
        .iter()
        .find_map(|logger| line.split_once(logger));
    rest.map_or(0, |(_, rest)| {
        line.len()
            - rest
                .strip_prefix(" -")
                .or(rest.strip_prefix(": "))
                .unwrap_or(rest)
                .len()
    })
}

/// A log line has no brackets to show damage, so a token that no client would write must.
fn bare_word<'d>(value: &'d Datum<'_>) -> Option<&'d str> {
    match value {
        Datum::Token(word) if word.parse::<f64>().is_err() && word.parse::<bool>().is_err() => {
            Some(word)
        }
        Datum::List(items) => items.iter().find_map(bare_word),
        _ => None,
    }
}

fn read_log_line(text: &str, at: usize) -> Result<Event<'_>, Problem> {
    let malformed = || {
        problem(
            at,
            "expected a process, type, function and value, as in `INFO  jepsen.util - 0 :invoke :write 4`",
        )
    };
    let mut reader = Reader::new(text, at);
    let (
        Ok(process @ (Datum::Int(_) | Datum::Keyword(_))),
        Ok(kind @ Datum::Keyword(_)),
        Ok(f @ Datum::Keyword(_)),
    ) = (reader.value(), reader.value(), reader.value())
    else {
        return malformed();
    };
    let mut event = Event {
        process,
        kind,
        f,
        ..Event::default()
    };
    if !event.is_nemesis() {
        if reader.peek()?.is_none() {
            return malformed();
        }
        let value = reader.value()?;
        if let Some(word) = bare_word(&value) {
            return problem(
                at,
                format!("`{word}` is no value, such as nil, 4, [1 2] or :timed-out"),
            );
        }
        event.value = Some(value);
        // Only a failure may be followed by its error.
        if matches!(event.kind, Datum::Keyword("invoke" | "ok")) && reader.peek()?.is_some() {
            return malformed();
        }
    }
    Ok(event)
}
