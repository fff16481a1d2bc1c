//! Finds the events in Jepsen's `history.txt`, and among the other lines of its `jepsen.log`.

use super::datum::Datum;
use super::edn::{Problem, Reader, problem};
use super::events::{Event, Sink};

/// The loggers through which Jepsen has written events.
const LOGGERS: [&str; 2] = ["jepsen.util", "jepsen.print"];

const MALFORMED: &str = "expected a process, type, function and value, as in `0 :invoke :write 4`";

pub(super) fn read_log<'a>(text: &'a str, mut sink: impl Sink<'a>) -> Result<(), Problem> {
    let is_logged = |line: &str| line.contains("INFO") && line.contains("jepsen.");
    let is_log = !begins_event(text.trim_ascii_start()) && text.lines().any(is_logged);
    // Whether the last line was an event, and whether the last event's text may go on for more lines.
    let (mut after_event, mut runs_on) = (false, false);
    let (mut end, mut any_event) = (0, false);
    for line in text.split_inclusive('\n') {
        let at = end;
        end += line.len();
        let line = line.trim_ascii_start();
        if line.is_empty() {
            continue;
        }
        let message = if begins_event(line) {
            // A log's analysis may list operations again, without the logger's part.
            Some(line).filter(|_| !is_log || after_event)
        } else {
            logged(line).filter(|message| begins_event(message))
        };
        after_event = message.is_some();
        if let Some(message) = message {
            let event = read_event(&text[..end], end - message.len())
                .map_err(|problem| Problem { at, ..problem })?;
            (any_event, runs_on) = (true, event.is_nemesis() || event.error != Datum::Nil);
            sink(at, event)?;
        } else if !is_log && !runs_on {
            return problem(at, MALFORMED);
        } else if any_event && line.contains("jepsen.core") && line.contains("Running test") {
            return problem(
                at,
                "another test begins here; check each test's log by itself",
            );
        }
    }
    Ok(())
}

/// What follows the name of one of the [`LOGGERS`] in a line.
fn logged(line: &str) -> Option<&str> {
    let (_, rest) = LOGGERS.iter().find_map(|logger| line.split_once(logger))?;
    let message = rest.strip_prefix(" -").or(rest.strip_prefix(": "));
    Some(message.unwrap_or(rest).trim_ascii_start())
}

/// Whether `text` starts with a number and a keyword, or with a keyword and a type of event.
fn begins_event(text: &str) -> bool {
    if text.starts_with(':') {
        let kind = text.split_ascii_whitespace().nth(1);
        return matches!(kind, Some(":invoke" | ":ok" | ":fail" | ":info"));
    }
    let mut rest = text.as_bytes();
    while let [b'0'..=b'9' | b'-', more @ ..] = rest {
        rest = more;
    }
    matches!(rest, [b' ' | b'\t', ..]) && matches!(rest.trim_ascii_start(), [b':', ..])
}

/// A line has no brackets to show damage, so a token that no client would write must.
fn bare_word<'d>(value: &'d Datum<'_>) -> Option<&'d str> {
    match value {
        Datum::Token(word) if word.parse::<f64>().is_err() && word.parse::<bool>().is_err() => {
            Some(word)
        }
        Datum::List(items) => items.iter().find_map(bare_word),
        _ => None,
    }
}

/// The event that takes up `text` from `at` on.
fn read_event(text: &str, at: usize) -> Result<Event<'_>, Problem> {
    let mut reader = Reader::new(text, at);
    let mut event = Event {
        process: reader.value()?,
        kind: reader.value()?,
        ..Event::default()
    };
    if event.is_nemesis() {
        return Ok(event);
    }
    let (Ok(f @ Datum::Keyword(_)), Ok(Some(_))) = (reader.value(), reader.peek()) else {
        return problem(at, MALFORMED);
    };
    let value = reader.value()?;
    if let Some(word) = bare_word(&value) {
        return problem(
            at,
            format!("`{word}` is no value, such as nil, 4, [1 2] or :timed-out"),
        );
    }
    (event.f, event.value) = (f, Some(value));
    // The rest is the error, which is printed as any text. After a success, a number is a stray value.
    match (&event.kind, reader.peek().unwrap_or(Some(b'#'))) {
        (_, None) => {}
        (Datum::Keyword("invoke"), _) | (Datum::Keyword("ok"), Some(b'0'..=b'9')) => {
            return problem(at, MALFORMED);
        }
        _ => event.error = Datum::Text(text[reader.at..].into()),
    }
    Ok(event)
}
