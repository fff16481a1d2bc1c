//! Pairs invocations with completions, and finds each operation's key.

use ringsim_store::Map;

use super::datum::Datum;
use super::edn::{Problem, problem};
use super::events::{Event, Syntax};
use super::meaning::{Function, function, has_pairs, restate_for_set};
use super::{FORMAT_VERSION, Format, Model, Options};
use crate::history::intern::Interner;

/// How an operation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Ok,
    /// It failed, and no error says why.
    Declined,
    /// It failed with an error.
    Failed,
    /// It ended in `info`, or never.
    Unknown,
}

/// An invocation, with what its completion added.
pub(super) struct Operation<'a> {
    pub function: Function,
    pub process: Datum<'a>,
    pub key: u32,
    /// How many operations were invoked before it.
    pub number: usize,
    /// The byte at which its invocation starts.
    at: usize,
    /// The line of its invocation.
    pub line: u32,
    /// The position of its invocation among all events, from 1.
    pub invoked: u32,
    /// The position of its completion, or `u32::MAX` if the ending is unknown.
    pub completed: u32,
    pub ending: Ending,
    /// What a read returned, or what anything else was given; `None` if no event has a value.
    pub value: Option<Datum<'a>>,
    /// What a conditional put of a run expects to replace.
    pub condition: Option<Datum<'a>>,
    /// Whether the file marks it as coming after the system has settled.
    pub is_final: bool,
}

/// How much of each kind a file has.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Census {
    /// Events, with those of the nemesis.
    pub events: u32,
    /// Operations of any kind.
    pub invoked: usize,
    /// Those that the model has a part in, and that succeeded.
    pub succeeded: usize,
    /// Those that the model has a part in, and that failed.
    pub failed: usize,
    /// The line of the first write that succeeded with another value than it was invoked with.
    pub changed_write: Option<u32>,
}

pub(super) struct Pairing<'a> {
    pub census: Census,
    pub keys: Interner,
    text: &'a str,
    syntax: Syntax,
    model: Model,
    /// Whether each value is a pair of key and value.
    independent: bool,
    open: Map<Datum<'a>, Operation<'a>>,
    key: Vec<u8>,
}

impl<'a> Pairing<'a> {
    pub fn new(text: &'a str, syntax: Syntax, options: &Options) -> Self {
        Pairing {
            census: Census::default(),
            keys: Interner::default(),
            text,
            syntax,
            model: options.model,
            independent: options.independent || has_pairs(text, syntax),
            open: Map::default(),
            key: Vec::new(),
        }
    }

    /// Gives `take` each operation of the model as it ends, and then those that never did.
    pub fn read(
        &mut self,
        mut take: impl FnMut(Operation<'a>) -> Result<(), String>,
    ) -> Result<(), Problem> {
        let bytes = self.text.as_bytes();
        let mut take = |operation: Operation<'a>| match operation.function {
            Function::Unrelated => Ok(()),
            _ => take(operation),
        };
        let (mut line, mut counted) = (1, 0);
        self.syntax.read(self.text, |at, event| {
            (line, counted) = (line + newlines(&bytes[counted..at]), at);
            let ended = self.event(at, line, event);
            let taken = ended.and_then(|ended| ended.map_or(Ok(()), &mut take));
            taken.or_else(|cause| problem(at, cause))
        })?;
        self.open.drain(..).try_for_each(|(_, operation)| {
            let at = operation.at;
            take(operation).or_else(|cause| problem(at, cause))
        })
    }

    /// The operation that this event ends, if any.
    fn event(
        &mut self,
        at: usize,
        line: u32,
        mut event: Event<'a>,
    ) -> Result<Option<Operation<'a>>, String> {
        if matches!(event.format, Datum::Int(version) if version > FORMAT_VERSION) {
            return Err(format!(
                "this history has format {}, and this ringsim reads up to {FORMAT_VERSION}; use a newer one",
                event.format
            ));
        }
        self.census.events += 1;
        if event.is_nemesis() {
            return Ok(None);
        }
        if event.process == Datum::Nil {
            return Err("this event has no `process`".into());
        }
        if self.model == Model::Set {
            restate_for_set(&mut event)?;
        }
        // A value that is one word, such as `:timed-out`, stands for an error.
        let has_error =
            || event.error != Datum::Nil || event.value.as_ref().and_then(Datum::name).is_some();
        let ending = match event.kind.name() {
            Some("invoke") => return self.invoke(at, line, event).map(|()| None),
            Some("ok") => Ending::Ok,
            Some("fail") if has_error() => Ending::Failed,
            Some("fail") => Ending::Declined,
            Some("info") => Ending::Unknown,
            _ => {
                return Err(format!(
                    "the `type` is {}, and must be invoke, ok, fail or info",
                    event.kind
                ));
            }
        };
        match self.open.swap_remove(&event.process) {
            Some(operation) => self.complete(operation, ending, event).map(Some),
            // Only Jepsen's clients have numbers. Its other processes leave remarks, as the nemesis does.
            None if ending == Ending::Unknown && !matches!(event.process, Datum::Int(0..)) => {
                Ok(None)
            }
            None => Err(format!(
                "process {} ends an operation that it did not invoke",
                event.process
            )),
        }
    }

    fn invoke(&mut self, at: usize, line: u32, mut event: Event<'a>) -> Result<(), String> {
        let function = function(self.model, &event)?;
        let mut key = 0;
        if function != Function::Unrelated {
            self.unpair(&mut event)?;
            self.key.clear();
            for part in [&event.bucket_type, &event.bucket, &event.key] {
                if *part != Datum::Nil {
                    self.key.extend((!self.key.is_empty()).then_some(b'/'));
                    part.write(Format::Edn, &mut self.key);
                }
            }
            key = self.keys.intern(&self.key);
        }
        let operation = Operation {
            function,
            process: event.process.clone(),
            key,
            number: self.census.invoked,
            at,
            line,
            invoked: self.census.events,
            completed: u32::MAX,
            ending: Ending::Unknown,
            value: event.value,
            condition: event.condition,
            is_final: matches!(&event.is_final, Datum::Token(mark) if mark == "true"),
        };
        self.census.invoked += 1;
        match self.open.insert(event.process, operation) {
            None => Ok(()),
            Some(open) => Err(format!(
                "process {} invokes again, but its operation of line {} has not ended",
                open.process, open.line
            )),
        }
    }

    fn complete(
        &mut self,
        mut operation: Operation<'a>,
        ending: Ending,
        mut event: Event<'a>,
    ) -> Result<Operation<'a>, String> {
        if function(self.model, &event)? != operation.function {
            return Err(format!(
                "process {} ends a {}, but invoked something else on line {}",
                event.process, event.f, operation.line
            ));
        }
        if operation.function == Function::Unrelated {
            return Ok(operation);
        }
        let reads = operation.function == Function::Read;
        if ending == Ending::Ok && (reads || !matches!(event.value, None | Some(Datum::Nil))) {
            self.unpair(&mut event)?;
        }
        if self.contradicts(operation.key, &event.key) {
            return Err(format!(
                "process {} ends an operation on the key {}, but invoked one on another on line {}",
                event.process, event.key, operation.line
            ));
        }
        match ending {
            Ending::Unknown => return Ok(operation),
            Ending::Declined | Ending::Failed => self.census.failed += 1,
            Ending::Ok => {
                self.census.succeeded += 1;
                let f = std::mem::take(&mut event.f);
                self.take_value(&mut operation, event);
                if operation.value.is_none() && !reads && operation.function != Function::Delete {
                    return Err(format!("this {f} has no `value`"));
                }
            }
        }
        (operation.ending, operation.completed) = (ending, self.census.events);
        Ok(operation)
    }

    /// Gives an operation that succeeded the value of its completion, if that has one to give.
    fn take_value(&mut self, operation: &mut Operation<'a>, event: Event<'a>) {
        match (operation.function, event.siblings, event.value) {
            // Nothing can have written this, so it fits no order.
            (Function::Read, Datum::List(siblings), _) if siblings.len() > 1 => {
                let siblings = format!("siblings {}", Datum::List(siblings));
                operation.value = Some(Datum::Token(siblings.into()));
            }
            (Function::Read, _, value) => operation.value = value,
            (Function::Delete, ..) | (.., None) => {}
            (Function::Cas, _, Some(value)) if !matches!(value, Datum::List(_)) => {}
            (.., value) if value == operation.value => {}
            (.., value) => {
                if !matches!(operation.value, None | Some(Datum::Nil)) {
                    self.census.changed_write.get_or_insert(operation.line);
                }
                if value != Some(Datum::Nil) {
                    operation.value = value;
                }
            }
        }
    }

    /// Moves the key out of the value, if values are pairs.
    fn unpair(&self, event: &mut Event<'a>) -> Result<(), String> {
        if self.independent {
            let pair = event.value.take().unwrap_or_default();
            let (key, value) = pair.into_pair("[key value]")?;
            (event.key, event.value) = (key, Some(value));
        }
        Ok(())
    }

    /// A completion may leave out the key, or its bucket, but not name another than the invocation.
    fn contradicts(&mut self, invoked: u32, key: &Datum<'_>) -> bool {
        if *key == Datum::Nil {
            return false;
        }
        self.key.clear();
        key.write(Format::Edn, &mut self.key);
        let bucket = self.keys.get(invoked).strip_suffix(&self.key[..]);
        !matches!(bucket, Some([] | [.., b'/']))
    }
}

pub(super) fn newlines(bytes: &[u8]) -> u32 {
    // Counting in bytes lets the compiler do many at once.
    let in_chunk = |chunk: &[u8]| chunk.iter().map(|&it| u8::from(it == b'\n')).sum::<u8>();
    bytes.chunks(255).map(in_chunk).map(u32::from).sum()
}
