//! Pairs invocations with completions, and gives them their meaning in a model and dialect.

use ringsim_store::Map;

use super::datum::Datum;
use super::edn::Reader;
use super::events::Event;
use super::{
    Dialect, FORMAT_VERSION, FailedCas, Format, Imported, Model, NilRead, Options, ReadError,
};
use crate::history::intern::Interner;
use crate::history::{Access, Effect};

/// What an event's `f` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Function {
    Read,
    Write,
    Delete,
    Cas,
    Append,
    /// One of ringsim's that does not act on a register.
    Unrelated,
}

/// An operation that has been invoked and has not ended.
struct Open {
    function: Function,
    line: u32,
    /// Its place in [`Imported::accesses`], if it has one.
    access: Option<usize>,
}

pub(super) struct Importer {
    imported: Imported,
    nil_read: NilRead,
    failed_cas: FailedCas,
    independent: bool,
    open: Map<u32, Open>,
    processes: Interner,
    events: u32,
    text: Vec<u8>,
}

/// The `invoked` of an access that turned out not to have happened.
const DROPPED: u32 = 0;

impl Importer {
    pub fn new(options: &Options, dialect: Dialect) -> Result<Importer, ReadError> {
        let (knossos, model) = (
            dialect == Dialect::Knossos && options.model != Model::Kv,
            options.model,
        );
        let (keys, values) = Default::default();
        let mut importer = Importer {
            imported: Imported {
                dialect,
                operations: 0,
                accesses: Vec::new(),
                keys,
                values,
                model,
            },
            nil_read: options.nil_read.unwrap_or(if knossos {
                NilRead::Any
            } else {
                NilRead::Empty
            }),
            failed_cas: options.failed_cas.unwrap_or(if dialect == Dialect::Etcd {
                FailedCas::Mismatch
            } else {
                FailedCas::Ignored
            }),
            independent: options.independent,
            open: Map::default(),
            processes: Interner::default(),
            events: 0,
            text: Vec::new(),
        };
        let initial = options
            .initial
            .as_deref()
            .unwrap_or(if knossos { "0" } else { "nil" });
        let mut reader = Reader::new(initial, 0);
        match (reader.value(), reader.peek()) {
            (Ok(value), Ok(None)) => importer.value(&value),
            _ => return Err(ReadError::Initial(initial.into())),
        };
        Ok(importer)
    }

    fn value(&mut self, value: &Datum<'_>) -> u32 {
        self.text.clear();
        match (self.imported.model, value) {
            (Model::Kv, Datum::Nil) => {}
            (Model::Kv, Datum::Text(text)) => self.text.extend(text.as_bytes()),
            _ => value.write(Format::Edn, &mut self.text),
        }
        self.imported.values.intern(&self.text)
    }

    fn function(&self, event: &Event<'_>) -> Result<Function, String> {
        let model = self.imported.model;
        match event.f.name() {
            Some("increment" | "read-counter" | "update" | "scan" | "job" | "other")
                if event.bucket != Datum::Nil =>
            {
                Ok(Function::Unrelated)
            }
            Some("other") => Ok(Function::Unrelated),
            _ if matches!(event.data.name(), Some("counter" | "other")) => Ok(Function::Unrelated),
            Some("read" | "get") => Ok(Function::Read),
            Some("write" | "put") => Ok(Function::Write),
            Some("delete") => Ok(Function::Delete),
            Some("cas") if model == Model::CasRegister => Ok(Function::Cas),
            Some("cas") => Err("this model has no cas; use the model cas-register".into()),
            Some("append") if model == Model::Kv => Ok(Function::Append),
            Some("append") => Err("this model has no append; use the model kv".into()),
            _ if event.f == Datum::Nil => Err("this event has no `f`".into()),
            _ => Err(format!(
                "unknown function {}; the models have read or get, write or put, delete, cas and append",
                event.f
            )),
        }
    }

    pub fn event(&mut self, line: u32, mut event: Event<'_>) -> Result<(), String> {
        if matches!(event.format, Datum::Int(version) if version > FORMAT_VERSION) {
            return Err(format!(
                "this history has format {}, and this ringsim reads up to {FORMAT_VERSION}; use a newer one",
                event.format
            ));
        }
        if event.is_nemesis() {
            return Ok(());
        }
        if event.process == Datum::Nil {
            return Err("this event has no `process`".into());
        }
        self.events += 1;
        self.text.clear();
        event.process.write(Format::Edn, &mut self.text);
        let (process, function) = (self.processes.intern(&self.text), self.function(&event)?);
        if self.independent
            && function != Function::Unrelated
            && matches!(event.kind.name(), Some("invoke" | "ok"))
        {
            let (key, value) = pair(event.value.take(), "[key value]")?;
            (event.key, event.value) = (key, Some(value));
        }
        match event.kind.name() {
            Some("invoke") => {
                let access = self.invoke(line, function, &mut event)?;
                self.imported.operations += 1;
                self.open
                    .insert(
                        process,
                        Open {
                            function,
                            line,
                            access,
                        },
                    )
                    .map_or(Ok(()), |open| {
                        Err(format!(
                            "process {} invokes again, but its operation of line {} has not ended",
                            event.process, open.line
                        ))
                    })
            }
            Some("ok" | "fail" | "info") => match self.open.swap_remove(&process) {
                None => Err(format!(
                    "process {} ends an operation that it did not invoke",
                    event.process
                )),
                Some(open) if open.function != function => Err(format!(
                    "process {} ends a {}, but invoked something else on line {}",
                    event.process, event.f, open.line
                )),
                Some(open) if self.names_another_key(&open, &event) => Err(format!(
                    "process {} ends an operation on the key {}, but invoked one on another on line {}",
                    event.process, event.key, open.line
                )),
                Some(open) => open
                    .access
                    .map_or(Ok(()), |access| self.complete(access, event)),
            },
            _ => Err(format!(
                "the `type` is {}, and must be invoke, ok, fail or info",
                event.kind
            )),
        }
    }

    /// A completion may leave out the key, or its bucket, but not contradict the invocation.
    fn names_another_key(&mut self, open: &Open, event: &Event<'_>) -> bool {
        let Some(access) = open.access.filter(|_| event.key != Datum::Nil) else {
            return false;
        };
        self.text.clear();
        event.key.write(Format::Edn, &mut self.text);
        let invoked = self.imported.keys.get(self.imported.accesses[access].0);
        !matches!(invoked.strip_suffix(&self.text[..]), Some([] | [.., b'/']))
    }

    fn invoke(
        &mut self,
        line: u32,
        function: Function,
        event: &mut Event<'_>,
    ) -> Result<Option<usize>, String> {
        let effect = match (function, event.value.take()) {
            (Function::Unrelated, _) => return Ok(None),
            (Function::Read, _) => Effect::Read(0),
            (Function::Delete, _) => Effect::Write(self.value(&Datum::Nil)),
            (_, None) => return Err(format!("this {} has no `value`", event.f)),
            (Function::Write, Some(value)) => match &event.condition {
                Some(old) => Effect::Swap(self.value(old), self.value(&value)),
                None => Effect::Write(self.value(&value)),
            },
            (Function::Append, Some(value)) => Effect::Append(self.value(&value)),
            (Function::Cas, value) => {
                let (old, new) = pair(value, "[expected new]")?;
                Effect::Swap(self.value(&old), self.value(&new))
            }
        };
        self.text.clear();
        for part in [&event.bucket_type, &event.bucket, &event.key]
            .into_iter()
            .filter(|part| **part != Datum::Nil)
        {
            self.text.extend((!self.text.is_empty()).then_some(b'/'));
            part.write(Format::Edn, &mut self.text);
        }
        let key = self.imported.keys.intern(&self.text);
        self.imported.accesses.push((
            key,
            Access {
                op: line,
                invoked: self.events,
                completed: u32::MAX,
                effect,
            },
        ));
        Ok(Some(self.imported.accesses.len() - 1))
    }

    fn complete(&mut self, position: usize, event: Event<'_>) -> Result<(), String> {
        let effect = match (event.kind.name(), self.imported.accesses[position].1.effect) {
            (Some("info"), _) => return Ok(()),
            (Some("ok"), Effect::Read(_)) => self.observed(event)?.map(Effect::Read),
            (Some("ok"), effect) => Some(effect),
            // An error in place of the pair, such as `:timed-out`, says nothing of the register.
            _ if matches!(event.value, Some(Datum::Keyword(_))) => None,
            (_, Effect::Swap(old, _)) if self.failed_cas == FailedCas::Mismatch => {
                Some(Effect::Differs(old))
            }
            _ => None,
        };
        let access = &mut self.imported.accesses[position].1;
        match effect {
            Some(effect) => (access.effect, access.completed) = (effect, self.events),
            None => access.invoked = DROPPED,
        }
        Ok(())
    }

    /// The value that a successful read saw, if it tells.
    fn observed(&mut self, event: Event<'_>) -> Result<Option<u32>, String> {
        match (event.siblings, event.value) {
            // Nothing can have written this, so it fits no order.
            (Datum::List(siblings), _) if siblings.len() > 1 => Ok(Some(self.value(
                &Datum::Token(format!("siblings {}", Datum::List(siblings)).into()),
            ))),
            (_, None | Some(Datum::Nil)) if self.nil_read == NilRead::Any => Ok(None),
            (_, None) => Err(
                "this successful read has no `value`; a missing key reads as null or nil".into(),
            ),
            (_, Some(value)) => Ok(Some(self.value(&value))),
        }
    }

    pub fn finish(mut self) -> Imported {
        // A read that never succeeded says nothing.
        let tells = |access: &Access| {
            access.invoked != DROPPED && (access.is_certain() || !access.effect.only_observes())
        };
        self.imported.accesses.retain(|(_, access)| tells(access));
        self.imported
    }
}

fn pair<'a>(value: Option<Datum<'a>>, shape: &str) -> Result<(Datum<'a>, Datum<'a>), String> {
    match value.unwrap_or_default() {
        Datum::List(mut items) if items.len() == 2 => {
            Ok((std::mem::take(&mut items[0]), std::mem::take(&mut items[1])))
        }
        other => Err(format!("the value is {other}, and must be a pair: {shape}")),
    }
}
