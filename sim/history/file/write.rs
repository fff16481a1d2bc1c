//! Writes a run's history as Jepsen events.

use std::io::{self, Write};

use super::datum::{Datum, write_map};
use super::{FORMAT_VERSION, Format};
use crate::history::{
    Context, Data, History, KeyId, Kind, Op, OpId, Outcome, Over, Query, Term, ValueId,
};

/// How much is gathered before each write.
const BUFFER: usize = 1 << 16;

pub(crate) fn write(history: &History, format: Format, mut out: impl Write) -> io::Result<()> {
    let mut events = vec![OpId(0); history.events as usize];
    for (id, op) in history.iter() {
        events[op.invoked as usize - 1] = id;
        if op.has_ended() {
            events[op.completed as usize - 1] = id;
        }
    }
    let mut processes = Processes::new(history);
    let (mut line, mut buffer) = (Line::new(history), Vec::new());
    for (id, index) in events.into_iter().zip(0..) {
        let invokes = history[id].invoked == index + 1;
        let process = if invokes {
            processes.start(id, &history[id])
        } else {
            processes.end(id, &history[id])
        };
        line.event(index, process, id, invokes);
        write_map(&line.fields, format, &mut buffer);
        buffer.push(b'\n');
        if buffer.len() >= BUFFER {
            out.write_all(&buffer)?;
            buffer.clear();
        }
    }
    out.write_all(&buffer)?;
    out.flush()
}

/// Jepsen's processes have one request open at a time, and retire after one with an unknown outcome.
/// So a client starts as the process with its own number, and takes fresh ones as it needs them.
struct Processes {
    idle: Vec<Vec<u32>>,
    of_op: Vec<u32>,
    count: u32,
}

impl Processes {
    fn new(history: &History) -> Self {
        let count = history.client_count() as u32;
        Processes {
            idle: (0..count).map(|client| vec![client]).collect(),
            of_op: vec![0; history.ops().len()],
            count,
        }
    }

    fn start(&mut self, id: OpId, op: &Op) -> u32 {
        let process = self.idle[op.client.index()].pop().unwrap_or(self.count);
        self.count = self.count.max(process + 1);
        self.of_op[id.index()] = process;
        process
    }

    fn end(&mut self, id: OpId, op: &Op) -> u32 {
        let process = self.of_op[id.index()];
        if op.outcome != Outcome::Info {
            self.idle[op.client.index()].push(process);
        }
        process
    }
}

/// The fields of one event.
struct Line<'h> {
    history: &'h History,
    fields: Vec<(Datum<'h>, Datum<'h>)>,
}

impl<'h> Line<'h> {
    fn new(history: &'h History) -> Self {
        let fields = Vec::new();
        Line { history, fields }
    }

    fn add(&mut self, name: &'static str, datum: impl Into<Option<Datum<'h>>>) {
        self.fields
            .extend(datum.into().map(|datum| (Datum::Keyword(name), datum)));
    }

    fn event(&mut self, index: u32, process: u32, id: OpId, invokes: bool) {
        let (history, op) = (self.history, &self.history[id]);
        let kind = match op.outcome {
            _ if invokes => "invoke",
            Outcome::Ok => "ok",
            Outcome::Fail => "fail",
            Outcome::Info | Outcome::Open => "info",
        };
        self.fields.clear();
        self.add("index", Datum::Int(index.into()));
        self.add("process", Datum::Int(process.into()));
        self.add("type", Datum::Keyword(kind));
        self.add("f", Datum::Keyword(op.kind.into()));
        self.place(op);
        self.add("value", self.main_value(op, !invokes && op.is_ok()));
        let time = if invokes { op.start } else { op.end };
        self.add("time", Datum::unsigned(time));
        self.add("client", Datum::text(history.client_name(op.client)));
        self.add("node", Datum::Int(op.node.into()));
        let context = match op.context() {
            Context::None => None,
            Context::From(source) if history[source].completed < op.invoked => {
                Some(Datum::Int((history[source].completed - 1).into()))
            }
            Context::From(_) | Context::Unknown => Some(Datum::Keyword("unknown")),
        };
        self.add("context", context);
        self.add("if", history.condition(id).map(|it| self.values(&[it])));
        if invokes {
            self.request(op)
        } else {
            self.reply(op)
        }
        self.add("format", (index == 0).then_some(Datum::Int(FORMAT_VERSION)));
    }

    fn place(&mut self, op: &Op) {
        let history = self.history;
        if let Some(bucket) = history.bucket_of(op).map(|bucket| &history[bucket]) {
            let bucket_type = Some(&*bucket.bucket_type).filter(|name| *name != b"default");
            self.add("bucket_type", bucket_type.map(Datum::bytes));
            self.add("bucket", Datum::bytes(&bucket.name));
        }
        self.add("key", op.key().map_or(Datum::Nil, |key| self.key(key)));
        let data = op.key().and_then(|key| match history[key].data {
            Data::Register => None,
            Data::Set => Some("set"),
            Data::Counter => Some("counter"),
            Data::Collection | Data::Other => Some("other"),
        });
        self.add("data", data.map(Datum::Keyword));
    }

    fn request(&mut self, op: &Op) {
        let history = self.history;
        self.add("due", (op.due < op.start).then(|| Datum::unsigned(op.due)));
        let element = history.number(op).filter(|_| op.kind == Kind::Write);
        self.add("element", element.map(Datum::Int));
        let entry = |&(index, term)| Datum::list([self.term(Term::Bin(index)), self.term(term)]);
        let terms: Vec<_> = history.terms(op).iter().map(entry).collect();
        self.add("indexes", (!terms.is_empty()).then_some(Datum::List(terms)));
        self.add("query", history.scan(op).map(|it| self.query(&it.query)));
        let inputs = history.job(op).and_then(|job| job.inputs.as_ref());
        let inputs = inputs.map(|keys| Datum::list(keys.iter().map(|&key| self.key(key))));
        self.add("inputs", inputs);
    }

    fn reply(&mut self, op: &'h Op) {
        match self.history.returned(op) {
            siblings @ [_, _, ..] => self.add("siblings", self.values(siblings)),
            value @ [_] if op.kind.writes() => self.add("returned", self.values(value)),
            _ => {}
        }
        self.add("error", self.history.error(op).map(Datum::text));
    }

    /// What a write wrote, or what anything else answered.
    fn main_value(&self, op: &'h Op, answered: bool) -> Datum<'h> {
        let history = self.history;
        let value = match op.kind {
            Kind::Write => Some(self.values(&[op.value])),
            Kind::Increment => history.number(op).map(Datum::Int),
            _ if !answered => None,
            Kind::Read => Some(self.values(history.returned(op))),
            Kind::ReadCounter => history.number(op).map(Datum::Int),
            Kind::Scan => history.scan(op).map(|scan| {
                Datum::list(scan.hits.iter().map(|hit| match hit.term {
                    Some(term) => Datum::list([self.term(term), self.key(hit.key)]),
                    None => self.key(hit.key),
                }))
            }),
            Kind::Job => history.job(op).and_then(|job| {
                let pair = |&(key, value)| Datum::list([self.key(key), self.values(&[value])]);
                Some(Datum::list(job.answer.as_ref()?.iter().map(pair)))
            }),
            Kind::Delete | Kind::Update | Kind::Other => None,
        };
        value.unwrap_or_default()
    }

    fn query(&self, query: &Query) -> Datum<'h> {
        let (index, range) = match query.over {
            Over::Bucket => (Datum::text("$bucket"), None),
            Over::Keys(low, high) => (Datum::text("$key"), Some([low, high].map(Term::Bin))),
            Over::Index { index, low, high } => (self.term(Term::Bin(index)), Some([low, high])),
        };
        let range = range.map(|ends| Datum::list(ends.map(|term| self.term(term))));
        let regex = query.regex.as_ref().map(|it| Datum::text(it.to_string()));
        let mut line = Line::new(self.history);
        line.add("index", index);
        line.add("range", range);
        line.add("regex", regex);
        line.add("sorted", Datum::Token(query.sorted.to_string().into()));
        Datum::Map(line.fields)
    }

    fn key(&self, key: KeyId) -> Datum<'h> {
        Datum::bytes(self.history.key_name(key))
    }

    fn term(&self, term: Term) -> Datum<'h> {
        match term {
            Term::Int(number) => Datum::Int(number),
            Term::Bin(name) => Datum::bytes(self.history.name_bytes(name)),
        }
    }

    /// One value as itself, and several as a list.
    fn values(&self, values: &[ValueId]) -> Datum<'h> {
        let history = self.history;
        let one = |&value: &ValueId| history.value_bytes(value).map_or(Datum::Nil, Datum::bytes);
        match values {
            [value] => one(value),
            values => Datum::list(values.iter().map(one)),
        }
    }
}
