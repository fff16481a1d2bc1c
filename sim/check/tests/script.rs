//! A small language for writing histories down.
//!
//! Statements are separated by `;`. Each is `CLIENT VERB ARGUMENTS`, and takes a millisecond.
//!
//! - `put V`, `del`, `inc N`; `get V,V`, `count N`; `scan K,K`, `list K,K`;
//!   `values K=V,K=V`. `-` is not-found, or an empty list.
//! - `@K` names the key, `^N` takes the context of operation N, `#T` adds an index term.
//! - `!ERROR` ends it as info and `?ERROR` as fail. `(` leaves it open until `CLIENT )`.
//! - `end V,V [| V,V]…` gives the final merge, and then each primary's values.

use crate::check::{Check, Checks, Verdict, analyse};
use crate::history::{
    Action, BucketId, Call, Context, Data, History, Hit, KeyId, OpId, Over, Query, Term, ValueId,
};

const MILLISECOND: u64 = 1_000_000;

struct Script<'a> {
    history: History,
    bucket: BucketId,
    now: u64,
    open: Vec<(OpId, Vec<&'a str>)>,
}

pub fn history(text: &str) -> History {
    let mut history = History::default();
    let (allow_mult, text) = text
        .strip_prefix("allow_mult;")
        .map_or((false, text), |rest| (true, rest));
    let bucket = history.bucket(b"default", b"b", allow_mult);
    let mut script = Script {
        history,
        bucket,
        now: 0,
        open: Vec::new(),
    };
    text.split(';')
        .for_each(|statement| script.run(statement.split_whitespace().collect()));
    script.history
}

pub fn checks(text: &str) -> Checks {
    analyse(&history(text)).0
}

/// Asserts that `check` counts this many offences in each history.
#[track_caller]
pub fn counts(check: Check, cases: &[(u64, &str)]) {
    for &(count, text) in cases {
        let finding = &checks(text)[&check];
        let verdict = if count == 0 {
            Verdict::Holds
        } else {
            Verdict::Violated
        };
        assert_eq!(
            (finding.verdict, finding.count),
            (verdict, count),
            "{check} on `{text}`: {:?}",
            finding.witness
        );
        assert_eq!(finding.witness.is_some(), count > 0);
    }
}

fn marked<'a>(words: &[&'a str], mark: char) -> impl Iterator<Item = &'a str> {
    words.iter().filter_map(move |word| word.strip_prefix(mark))
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').filter(|item| *item != "-")
}

impl<'a> Script<'a> {
    fn key(&mut self, name: &str) -> KeyId {
        self.history
            .key(self.bucket, name.as_bytes(), Data::Register)
    }

    fn value(&mut self, text: &str) -> ValueId {
        if text == "-" {
            ValueId::ABSENT
        } else {
            self.history.value(text.as_bytes())
        }
    }

    fn run(&mut self, words: Vec<&'a str>) {
        match words[..] {
            ["end", ..] => self.end(&words),
            [client, ")"] => {
                let position = self
                    .open
                    .iter()
                    .position(|open| open.1[0] == client)
                    .unwrap();
                let (op, words) = self.open.remove(position);
                self.complete(op, &words);
            }
            _ => match self.invoke(&words) {
                op if words.contains(&"(") => self.open.push((op, words)),
                op => self.complete(op, &words),
            },
        }
    }

    fn end(&mut self, words: &[&str]) {
        let key = self.key(marked(words, '@').next().unwrap_or("k"));
        let siblings = |list: &str| -> Vec<Option<Vec<u8>>> {
            list.split(',')
                .map(|text| (text != "-").then(|| text.into()))
                .collect()
        };
        self.history
            .final_merge(key, siblings(words[1]).iter().map(Option::as_deref));
        for (replica, node) in words.windows(2).filter(|pair| pair[0] == "|").zip(1..) {
            self.history.final_replica(
                key,
                node,
                siblings(replica[1]).iter().map(Option::as_deref),
            );
        }
    }

    fn invoke(&mut self, words: &[&str]) -> OpId {
        let (bucket, index) = (self.bucket, self.history.name(b"n_int"));
        let mut key = || self.key(marked(words, '@').next().unwrap_or("k"));
        let context = marked(words, '^').next().map_or(Context::None, |op| {
            op.parse()
                .map_or(Context::Unknown, |op| Context::From(OpId(op)))
        });
        let terms: Vec<_> = marked(words, '#')
            .map(|term| (index, Term::Int(term.parse().unwrap())))
            .collect();
        let scan = |over| {
            Action::Scan(Query {
                bucket,
                over,
                regex: None,
                sorted: words.contains(&"sorted"),
            })
        };
        let action = match words[1] {
            "put" => Action::Write {
                key: key(),
                value: self.value(words[2]),
                context,
                terms: &terms,
            },
            "del" => Action::Delete {
                key: key(),
                context,
            },
            "inc" => Action::Increment {
                key: key(),
                by: words[2].parse().unwrap(),
            },
            "get" => Action::Read { key: key() },
            "count" => Action::ReadCounter { key: key() },
            "scan" => scan(Over::Index {
                index,
                low: Term::Int(0),
                high: Term::Int(9),
            }),
            "list" => scan(Over::Bucket),
            "values" => Action::Job {
                bucket,
                inputs: None,
            },
            verb => panic!("unknown verb {verb}"),
        };
        let call = Call {
            node_running: !words.contains(&"down"),
            ..Call::new(self.history.client(words[0]), 1)
        };
        self.history.invoke(self.now, call, action)
    }

    fn complete(&mut self, op: OpId, words: &[&str]) {
        self.now += MILLISECOND;
        let now = self.now;
        if let Some(error) = marked(words, '!').next() {
            return self.history.info(op, now, error);
        }
        if let Some(error) = marked(words, '?').next() {
            return self.history.fail(op, now, error);
        }
        match words[1] {
            "get" => {
                let values: Vec<_> = words[2].split(',').map(|text| self.value(text)).collect();
                self.history.ok(op, now, &values);
            }
            "count" => self.history.ok_counter(op, now, words[2].parse().unwrap()),
            "scan" | "list" => {
                let hits = items(words[2]).map(|hit| match hit.split_once('=') {
                    Some((key, term)) => Hit {
                        key: self.key(key),
                        term: Some(Term::Int(term.parse().unwrap())),
                    },
                    None => Hit {
                        key: self.key(hit),
                        term: None,
                    },
                });
                let hits = hits.collect();
                self.history.ok_scan(op, now, hits);
            }
            "values" => {
                let pairs = items(words[2]).filter_map(|pair| pair.split_once('='));
                let pairs = pairs
                    .map(|(key, value)| (self.key(key), self.value(value)))
                    .collect();
                self.history.ok_job(op, now, pairs);
            }
            _ => self.history.ok(op, now, &[]),
        }
    }
}
