//! A store in which every operation takes effect at one instant, and clients that use it at random.

use ringsim_store::object::Rule;
use ringsim_store::object::datatype::{self, Actor, Crdt};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::history::{
    Action, Answer, BucketId, Call, Context, Data, Ending, History, Hit, KeyId, Kind, NameId, OpId,
    Over, Query, Term, ValueId,
};

/// What the store does with a write whose context misses the current value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    /// Turns it down, and so is linearizable and loses nothing.
    Refuses,
    /// Keeps both as siblings.
    KeepsSiblings,
    /// Lets it through, and also forgets writes, and applies those that it refused.
    Faulty,
}

const KEYS: u64 = 3;

pub struct ModelStore {
    history: History,
    behaviour: Behaviour,
    seed: u64,
    draws: u64,
    bucket: BucketId,
    index: NameId,
    counter: (KeyId, i64),
    /// Knows which increments the counter has.
    state: Crdt,
    /// For each key, the writes that it holds now, last, and those that it held before.
    states: Vec<Vec<Vec<OpId>>>,
    /// For each key, the finished reads.
    contexts: Vec<Vec<OpId>>,
    /// For each operation that has taken effect, what it saw.
    replies: Vec<Option<Reply>>,
    unapplied: Vec<OpId>,
    open: Vec<OpId>,
}

#[derive(Clone)]
enum Reply {
    Done,
    Refused,
    Writes(Vec<OpId>),
    Count(i64, Vec<OpId>),
    Hits(Vec<Hit>),
    Answer(Answer),
}

impl ModelStore {
    /// The history of about forty overlapping operations.
    pub fn run(seed: u64, behaviour: Behaviour) -> History {
        let mut history = History::default();
        let bucket = history.bucket(b"default", b"b", behaviour == Behaviour::KeepsSiblings);
        for key in 0..KEYS {
            history.key(bucket, key.to_string().as_bytes(), Data::Register);
        }
        let counters = history.bucket(b"default", b"counters", true);
        let mut store = ModelStore {
            index: history.name(b"n_int"),
            counter: (history.key(counters, b"c", Data::Counter), 0),
            state: Crdt::new(datatype::Kind::Counter),
            history,
            behaviour,
            seed,
            draws: 0,
            bucket,
            states: vec![vec![Vec::new()]; KEYS as usize],
            contexts: vec![Vec::new(); KEYS as usize],
            replies: Vec::new(),
            unapplied: Vec::new(),
            open: Vec::new(),
        };
        for _ in 0..200 {
            match store.draw(5) {
                0 => store.invoke(),
                1 | 2 => store.apply_one(),
                _ => store.complete_one(),
            }
        }
        store.finish()
    }

    fn draw(&mut self, below: u64) -> u64 {
        self.draws += 1;
        xxh3_64_with_seed(&self.draws.to_le_bytes(), self.seed) % below
    }

    fn invoke(&mut self) {
        let (bucket, index, key) = (self.bucket, self.index, KeyId(self.draw(KEYS) as u32));
        let back = self.draw(3) as usize;
        let context = self.contexts[key.index()]
            .iter()
            .rev()
            .nth(back)
            .map_or(Context::None, |&read| Context::From(read));
        let context = if self.draw(4) == 0 {
            Context::None
        } else {
            context
        };
        // Values repeat in half of the runs.
        let number = self.draw(if self.seed.is_multiple_of(2) {
            3
        } else {
            1 << 40
        });
        let terms: Vec<_> = (0..self.draw(3))
            .map(|_| (index, Term::Int(self.draw(4) as i64)))
            .collect();
        let scan = |over| {
            Action::Scan(Query {
                bucket,
                over,
                regex: None,
                sorted: true,
            })
        };
        let action = match self.draw(16) {
            0..5 => Action::Read { key },
            5..9 => Action::Write {
                key,
                value: self.history.value(number.to_string().as_bytes()),
                context,
                terms: &terms,
            },
            9 | 10 => Action::Delete { key, context },
            11 => Action::Increment {
                key: self.counter.0,
                by: self.draw(7) as i64 - 2,
            },
            12 => Action::ReadCounter {
                key: self.counter.0,
            },
            13 => scan(Over::Index {
                index,
                low: Term::Int(1),
                high: Term::Int(1 + self.draw(3) as i64),
            }),
            14 => scan(Over::Bucket),
            _ => Action::Job {
                bucket,
                inputs: None,
            },
        };
        let client = self.draw(2).to_string();
        let call = Call::new(self.history.client(&client), 1);
        // Time mostly stands still, so only the order of events can tell.
        let op = self.history.invoke(self.draws / 100, call, action);
        self.replies.push(None);
        self.unapplied.push(op);
        self.open.push(op);
    }

    fn held(&self, key: KeyId) -> &[OpId] {
        self.states[key.index()].last().unwrap()
    }

    fn puts(&self, key: KeyId) -> impl Iterator<Item = OpId> {
        self.held(key)
            .iter()
            .copied()
            .filter(|&write| self.history[write].kind == Kind::Write)
    }

    fn apply_one(&mut self) {
        if self.unapplied.is_empty() {
            return;
        }
        let position = self.draw(self.unapplied.len() as u64) as usize;
        let id = self.unapplied.swap_remove(position);
        let op = self.history[id].clone();
        if self.behaviour == Behaviour::Faulty && self.draw(4) == 0 {
            let key = self.draw(KEYS) as usize;
            let earlier = self.draw(self.states[key].len() as u64) as usize;
            self.states[key].extend_from_within(earlier..=earlier);
        }
        self.replies[id.index()] = Some(match (op.kind, op.key()) {
            (Kind::Read, Some(key)) => Reply::Writes(self.held(key).to_vec()),
            (Kind::Write | Kind::Delete, Some(key)) => self.write(id, key),
            (Kind::Increment, _) => {
                let by = self.history.number(&op).unwrap();
                let applied =
                    (self.state).credit(id, &datatype::Op::Counter(by.into()), Actor(0), 0);
                self.history.endings.applied.push(applied);
                self.counter.1 += by;
                Reply::Done
            }
            (Kind::ReadCounter, _) => Reply::Count(self.counter.1, self.state.tips().collect()),
            (Kind::Scan, _) => Reply::Hits(self.scan(id)),
            _ => Reply::Answer(self.job()),
        });
    }

    fn write(&mut self, id: OpId, key: KeyId) -> Reply {
        let op = &self.history[id];
        let mut unseen = self.held(key).to_vec();
        match op
            .context_source()
            .and_then(|read| self.replies[read.index()].as_ref())
        {
            Some(Reply::Writes(seen)) => unseen.retain(|write| !seen.contains(write)),
            _ if op.kind == Kind::Write && self.behaviour == Behaviour::KeepsSiblings => {}
            _ => unseen.clear(),
        }
        let mut reply = Reply::Done;
        match self.behaviour {
            Behaviour::Refuses if !unseen.is_empty() => return Reply::Refused,
            Behaviour::Faulty => {
                unseen.truncate(usize::from(self.draw(4) == 0));
                reply = if self.draw(8) == 0 {
                    Reply::Refused
                } else {
                    reply
                };
            }
            _ => {}
        }
        for gone in self
            .held(key)
            .to_vec()
            .into_iter()
            .filter(|it| !unseen.contains(it))
        {
            let (to, rule) = (id, Rule::Context);
            (self.history.endings).add(gone, Ending::GaveWay { to, rule }, self.draws / 100);
        }
        unseen.push(id);
        self.states[key.index()].push(unseen);
        reply
    }

    fn scan(&self, id: OpId) -> Vec<Hit> {
        let mut entries = Vec::new();
        for (key, put) in
            (0..KEYS as u32).flat_map(|key| self.puts(KeyId(key)).map(move |put| (KeyId(key), put)))
        {
            let Over::Index {
                low: Term::Int(low),
                high: Term::Int(high),
                ..
            } = self.history.scan(&self.history[id]).unwrap().query.over
            else {
                entries.push((None, key));
                continue;
            };
            let has = |term: &i64| {
                self.history
                    .terms(&self.history[put])
                    .contains(&(self.index, Term::Int(*term)))
            };
            entries.extend((low..=high).filter(has).map(|term| (Some(term), key)));
        }
        entries.sort_unstable();
        entries.dedup();
        let with_terms = id.0.is_multiple_of(2);
        entries
            .into_iter()
            .map(|(term, key)| Hit {
                key,
                term: term.filter(|_| with_terms).map(Term::Int),
            })
            .collect()
    }

    fn job(&self) -> Answer {
        let rows = |key| {
            self.puts(key)
                .map(move |put| (key, self.history[put].value))
        };
        (0..KEYS as u32).map(KeyId).flat_map(rows).collect()
    }

    fn values(&self, writes: &[OpId]) -> Vec<ValueId> {
        writes
            .iter()
            .map(|&write| self.history[write].value)
            .collect()
    }

    fn complete_one(&mut self) {
        if self.open.is_empty() {
            return;
        }
        let position = self.draw(self.open.len() as u64) as usize;
        let (op, now) = (self.open[position], self.draws / 100);
        let times_out = self.draw(12) == 0;
        match self.replies[op.index()].clone() {
            // It may still take effect later.
            _ if times_out => self.history.info(op, now, "timeout"),
            None => return,
            Some(Reply::Done) => self.history.ok(op, now, &[]),
            Some(Reply::Refused) if op.0.is_multiple_of(2) => {
                self.history.fail(op, now, "modified")
            }
            Some(Reply::Refused) => self.history.info(op, now, "modified"),
            Some(Reply::Writes(writes)) => {
                self.history.ok(op, now, &self.values(&writes));
                self.history.shown.set(op, writes.into_iter());
                self.contexts[self.history[op].key().unwrap().index()].push(op);
            }
            Some(Reply::Count(count, tips)) => {
                self.history.ok_counter(op, now, count);
                self.history.shown.set(op, tips.into_iter());
            }
            Some(Reply::Hits(hits)) => self.history.ok_scan(op, now, hits),
            Some(Reply::Answer(answer)) => self.history.ok_job(op, now, answer),
        }
        self.open.swap_remove(position);
    }

    fn finish(mut self) -> History {
        for key in (0..KEYS as u32).map(KeyId) {
            let values = self.values(self.held(key)).into_iter();
            let siblings: Vec<_> = values
                .map(|value| self.history.value_bytes(value).map(<[u8]>::to_vec))
                .collect();
            self.history
                .final_merge(key, siblings.iter().map(Option::as_deref));
            (1..=3).for_each(|node| {
                self.history
                    .final_replica(key, node, siblings.iter().map(Option::as_deref))
            });
        }
        self.history.final_merge(
            self.counter.0,
            [Some(self.counter.1.to_string().as_bytes())],
        );
        let held = (0..KEYS as u32).flat_map(|key| self.held(KeyId(key)));
        let kept = held.copied().chain(self.state.tips()).collect();
        self.history.endings.set_kept(kept);
        self.history
    }
}
