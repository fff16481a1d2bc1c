//! Writes a run's history as Jepsen events.

use std::io::{self, Write};

use super::datum::{Datum, write_map};
use super::{FORMAT_VERSION, Format};
use crate::history::{
    Answer, Context, Data, History, KeyId, Kind, Op, OpId, Outcome, Over, Query, Term, ValueId,
};

/// How much is gathered before each write.
const BUFFER: usize = 1 << 16;

pub(crate) fn write(history: &History, format: Format, mut out: impl Write) -> io::Result<()> {
    let mut events = vec![OpId(0); history.events as usize];
    for (id, op) in history.iter() {
        for event in [op.invoked, op.completed]
            .into_iter()
            .filter(|&event| event != u32::MAX)
        {
            events[event as usize - 1] = id;
        }
    }
    let mut processes = Processes::new(history);
    let (mut line, mut buffer) = (
        Line {
            history,
            fields: Vec::new(),
        },
        Vec::new(),
    );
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

fn number<'a>(number: u64) -> Datum<'a> {
    i64::try_from(number).map_or_else(|_| Datum::Token(number.to_string().into()), Datum::Int)
}

impl<'h> Line<'h> {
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
        self.add("f", Datum::Keyword(function(op.kind)));
        self.place(op);
        self.add("value", self.main_value(op, !invokes && op.is_ok()));
        self.add("time", number(if invokes { op.start } else { op.end }));
        self.add("client", Datum::Text(history.client_name(op.client).into()));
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
            self.add(
                "bucket_type",
                (*bucket.bucket_type != *b"default").then(|| Datum::bytes(&bucket.bucket_type)),
            );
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
        self.add("due", (op.due < op.start).then(|| number(op.due)));
        self.add(
            "element",
            history
                .number(op)
                .filter(|_| op.kind == Kind::Write)
                .map(Datum::Int),
        );
        let terms = history
            .terms(op)
            .iter()
            .map(|&(index, term)| Datum::List(vec![self.term(Term::Bin(index)), self.term(term)]));
        let terms: Vec<_> = terms.collect();
        self.add("indexes", (!terms.is_empty()).then_some(Datum::List(terms)));
        self.add(
            "query",
            history.scan(op).map(|scan| self.query(&scan.query)),
        );
        let inputs = history.job(op).and_then(|job| job.inputs.as_ref());
        self.add(
            "inputs",
            inputs.map(|keys| Datum::List(keys.iter().map(|&key| self.key(key)).collect())),
        );
    }

    fn reply(&mut self, op: &'h Op) {
        let returned = self.history.returned(op);
        self.add(
            "siblings",
            (returned.len() > 1).then(|| self.values(returned)),
        );
        self.add(
            "returned",
            (op.kind.writes() && returned.len() == 1).then(|| self.values(returned)),
        );
        self.add(
            "error",
            self.history
                .error(op)
                .map(|error| Datum::Text(error.into())),
        );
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
                let hits = scan.hits.iter().map(|hit| match hit.term {
                    Some(term) => Datum::List(vec![self.term(term), self.key(hit.key)]),
                    None => self.key(hit.key),
                });
                Datum::List(hits.collect())
            }),
            Kind::Job => history
                .job(op)
                .and_then(|job| job.answer.as_ref())
                .map(|answer| self.answer(answer)),
            Kind::Delete | Kind::Update | Kind::Other => None,
        };
        value.unwrap_or_default()
    }

    fn answer(&self, answer: &Answer) -> Datum<'h> {
        let pair = |&(key, value)| Datum::List(vec![self.key(key), self.values(&[value])]);
        Datum::List(answer.iter().map(pair).collect())
    }

    fn query(&self, query: &Query) -> Datum<'h> {
        let (index, range) = match query.over {
            Over::Bucket => (Datum::Text("$bucket".into()), None),
            Over::Keys(low, high) => (Datum::Text("$key".into()), Some([low, high].map(Term::Bin))),
            Over::Index { index, low, high } => (self.term(Term::Bin(index)), Some([low, high])),
        };
        let mut line = Line {
            history: self.history,
            fields: Vec::new(),
        };
        line.add("index", index);
        line.add(
            "range",
            range.map(|range| Datum::List(range.map(|term| self.term(term)).into())),
        );
        line.add(
            "regex",
            query
                .regex
                .as_ref()
                .map(|regex| Datum::Text(regex.as_str().to_owned().into())),
        );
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
        let one = |&value: &ValueId| {
            self.history
                .value_bytes(value)
                .map_or(Datum::Nil, Datum::bytes)
        };
        match values {
            [value] => one(value),
            values => Datum::List(values.iter().map(one).collect()),
        }
    }
}

fn function(kind: Kind) -> &'static str {
    match kind {
        Kind::Read => "read",
        Kind::Write => "write",
        Kind::Delete => "delete",
        Kind::Increment => "increment",
        Kind::ReadCounter => "read-counter",
        Kind::Update => "update",
        Kind::Scan => "scan",
        Kind::Job => "job",
        Kind::Other => "other",
    }
}
