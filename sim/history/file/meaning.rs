//! What the events of a file ask for, and how they name their keys.

use super::Model;
use super::datum::Datum;
use super::edn::problem;
use super::events::{Event, Syntax};

/// What an event's `f` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    Read,
    Write,
    Delete,
    Cas,
    Append,
    Add,
    /// One of ringsim's that the model has no part in.
    Unrelated,
}

/// What an event asks of `model`.
pub(super) fn function(model: Model, event: &Event<'_>) -> Result<Function, String> {
    let name = event.f.name().unwrap_or_default();
    let own = event.bucket != Datum::Nil;
    let unrelated = match (model, event.data.name()) {
        _ if name == "other" => true,
        (Model::Set | Model::Counter, _) if name == "add" => false,
        (Model::Counter, data) => own && data != Some("counter"),
        (Model::Set, data) => own && (data != Some("set") || !["read", "add"].contains(&name)),
        (_, Some("counter" | "other")) => true,
        _ => own && ["increment", "read-counter", "update", "scan", "job"].contains(&name),
    };
    let needs = |models| Err(format!("this model has no {name}; use the model {models}"));
    match (name, model) {
        _ if unrelated => Ok(Function::Unrelated),
        ("read" | "get", _) | ("read-counter", Model::Counter) => Ok(Function::Read),
        ("add", Model::Set) | ("add" | "increment", Model::Counter) => Ok(Function::Add),
        ("add", _) => needs("set or counter"),
        ("write" | "put" | "delete", Model::Set | Model::Counter) => needs("register"),
        ("write" | "put", _) => Ok(Function::Write),
        ("delete", _) => Ok(Function::Delete),
        ("cas", Model::CasRegister) => Ok(Function::Cas),
        ("cas", _) => needs("cas-register"),
        ("append", Model::Kv) => Ok(Function::Append),
        ("append", _) => needs("kv"),
        _ if event.f == Datum::Nil => Err("this event has no `f`".into()),
        _ => Err(format!(
            "unknown function {}; the models have read or get, write or put, delete, cas, append and add",
            event.f
        )),
    }
}

/// Restates an event of a run's `set` workload, which reads and writes JSON arrays, as Jepsen's
/// `add` of its element, or `read` of the elements of all its siblings.
pub(super) fn restate_for_set(event: &mut Event<'_>) -> Result<(), String> {
    if event.bucket == Datum::Nil || event.data.name() != Some("set") {
        return Ok(());
    }
    if event.f.name() == Some("write") {
        let element = std::mem::take(&mut event.element);
        if element == Datum::Nil && event.kind.name() == Some("invoke") {
            return Err("this write replaces a whole set; use the model register".into());
        }
        (event.f, event.value) = (
            Datum::Keyword("add"),
            Some(element).filter(|it| *it != Datum::Nil),
        );
        return Ok(());
    }
    let arrays = match event.value.take() {
        Some(Datum::List(siblings)) => siblings,
        value => Vec::from_iter(value),
    };
    let mut elements = Vec::new();
    for array in arrays.iter().filter(|it| **it != Datum::Nil) {
        let members = array
            .name()
            .and_then(|it| serde_json::from_str::<Vec<i64>>(it).ok());
        let cause = "this set is no JSON array of numbers; a run records only the start of one that is over 1,024 bytes, so judge that by `no-lost-writes`";
        elements.extend(members.ok_or(cause)?.into_iter().map(Datum::Int));
    }
    (event.value, event.siblings) = (Some(Datum::List(elements)), Datum::Nil);
    Ok(())
}

/// Whether values are pairs of key and value, as `jepsen.independent` writes them. The first read
/// tells, by being invoked with `[key nil]`. With no read, a cas of `[key [expected new]]` does.
pub(super) fn has_pairs(text: &str, syntax: Syntax) -> bool {
    let mut pairs = false;
    // The error only stops the reading. One in the file is met again when the events are paired.
    let _ = syntax.read(text, |at, event| {
        if event.is_nemesis() || event.kind.name() != Some("invoke") {
            return Ok(());
        }
        let second = match &event.value {
            Some(Datum::List(pair)) if pair.len() == 2 && event.key == Datum::Nil => Some(&pair[1]),
            _ => None,
        };
        match (event.f.name(), second) {
            (Some("read" | "get"), _) | (_, None) => {
                pairs = second == Some(&Datum::Nil);
                return problem(at, "");
            }
            (Some("cas"), Some(second)) => {
                pairs = matches!(second, Datum::List(swap) if swap.len() == 2)
            }
            _ => {}
        }
        Ok(())
    });
    pairs
}
