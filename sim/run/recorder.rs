//! Translates the store's requests, responses and final state into a history's terms.

use std::borrow::Cow;

use ringsim_store::object::datatype::{Kind, Op, Value};
use ringsim_store::object::{Discard, Discards};
use ringsim_store::props::Props;
use ringsim_store::ring::Replica;
use ringsim_store::{
    Bucket, Catalog, Change, Key, Map, Object, Request, Response, Sibling, Term, Write,
};
use smallvec::SmallVec;

use super::{Lookup, Origin};
use crate::history::{
    self, Action, BucketId, Context, Data, Ending, History, KeyId, NameId, OpId, ValueId,
};
use crate::scenario::Step;
use crate::trace::Remains;
use crate::world::{State, World};

/// A request as it was sent, for writing a run out again as steps.
#[derive(Clone, Debug)]
pub struct Sent {
    /// Its operation in the history.
    pub op: OpId,
    /// Who sent it, to whom, and with which draws.
    pub origin: Origin,
    /// The request.
    pub request: Request,
}

/// A history, and the store's names for what is in it.
#[derive(Clone, Default)]
pub struct Recorder {
    /// The history so far.
    pub history: History,
    keys: Lookup<Key, KeyId>,
    buckets: Map<Bucket, BucketId>,
    /// Whether a pre-commit hook may have stored other bytes than a put had.
    has_hooks: bool,
    /// The operation that ended last.
    pub(super) last_ended: Option<OpId>,
    pub(super) journal: Option<Vec<Sent>>,
    /// The steps that chaos has taken, if there is a journal.
    pub(super) chaos: Vec<Step>,
}

impl Recorder {
    pub(super) fn new(journal: bool) -> Recorder {
        Recorder {
            journal: journal.then(Vec::new),
            ..Recorder::default()
        }
    }

    /// A bucket's id in the history.
    pub fn bucket(&mut self, bucket: &Bucket, catalog: &Catalog) -> BucketId {
        match self.buckets.get(bucket) {
            Some(&id) => id,
            None => self.note_props(bucket, catalog),
        }
    }

    fn note_props(&mut self, bucket: &Bucket, catalog: &Catalog) -> BucketId {
        let bucket_type = bucket.bucket_type().map_or(&b"default"[..], |name| name);
        let props = catalog.props_of(bucket);
        self.has_hooks |= !props.precommit.is_empty();
        let id = (self.history).bucket(
            bucket_type,
            bucket.name(),
            props.allow_mult && !props.write_once,
        );
        if props.write_once {
            self.history.leave_unindexed(id);
        }
        self.buckets.insert(bucket.clone(), id);
        id
    }

    /// Takes note that properties have changed.
    pub fn props_changed(&mut self, catalog: &Catalog) {
        for bucket in Vec::from_iter(self.buckets.keys().cloned()) {
            self.note_props(&bucket, catalog);
        }
    }

    /// A key's id in the history.
    #[inline]
    pub fn key(&mut self, key: &Key, catalog: &Catalog) -> KeyId {
        if let Some(&id) = self.keys.get(key) {
            return id;
        }
        let props = catalog.props_of(key.bucket());
        let data = match props.datatype {
            Some(Kind::Counter) => Data::Counter,
            Some(_) => Data::Collection,
            // A pre-commit hook may store something other than what was written.
            None if props.precommit.is_empty() || props.write_once => Data::Register,
            None => Data::Other,
        };
        let bucket = self.bucket(key.bucket(), catalog);
        let id = self.history.key(bucket, key.name(), data);
        self.keys.insert(key.clone(), id);
        id
    }

    /// An index term as the history has it. Integers beyond 64 bits become the nearest that fit.
    pub fn term(&mut self, term: &Term) -> history::Term {
        match term {
            Term::Int(number) => history::Term::Int(nearest_i64(*number)),
            Term::Bin(bytes) => history::Term::Bin(self.history.name(bytes)),
        }
    }

    /// What a request asks for. `terms` is where a put's index entries are kept.
    #[inline]
    pub fn action<'a>(
        &mut self,
        request: &Request,
        context: Context,
        catalog: &Catalog,
        terms: &'a mut Vec<(NameId, history::Term)>,
    ) -> Action<'a> {
        let write = match request {
            Request::Write(write) => write,
            Request::Get { key, .. } => {
                let key = self.key(key, catalog);
                return match self.history[key].data {
                    Data::Counter => Action::ReadCounter { key },
                    _ => Action::Read { key },
                };
            }
            _ => return Action::Other { key: None },
        };
        let key = self.key(&write.key, catalog);
        match &write.change {
            Change::Put(content) => {
                for (index, term) in &content.metadata().indexes {
                    terms.push((self.history.name(index), self.term(term)));
                }
                Action::Write {
                    key,
                    value: self.history.value(&content.value),
                    context,
                    terms,
                }
            }
            Change::Delete => Action::Delete { key, context },
            Change::Update(update) => match update.0 {
                Op::Counter(by) => Action::Increment {
                    key,
                    by: nearest_i64(by),
                },
                _ => Action::Update { key, context },
            },
            Change::Restore(_) => Action::Other { key: Some(key) },
        }
    }

    /// Enters what the operation of a write does not hold: a condition, or what an update
    /// does to a set or map.
    #[inline]
    pub fn detail(&mut self, op: OpId, write: &Write, is_consistent: bool) {
        let (history, params) = (&mut self.history, &write.params);
        let is_blind = write.context.is_none();
        let (creates, replaces) = match is_consistent {
            true => (is_blind, !is_blind),
            false => (
                params.if_none_match == Some(true),
                params.if_not_modified == Some(true),
            ),
        };
        match &write.change {
            Change::Put(_) if creates => history.make_conditional(op, ValueId::ABSENT),
            Change::Put(_) | Change::Delete
                if replaces && (is_consistent || write.change != Change::Delete) =>
            {
                let read = history[op].context_source().map(|read| &history[read]);
                let read = read.filter(|read| read.key() == history[op].key());
                if let Some(&[value]) = read.map(|read| history.returned(read)) {
                    history.make_conditional(op, value);
                }
            }
            Change::Update(update) if !matches!(update.0, Op::Counter(_)) => {
                history.collections.updates.insert(op, update.0.clone());
            }
            _ => {}
        }
    }

    /// Enters a response that is an error. If the node `is_silent`, it did not give that itself.
    pub fn fail(&mut self, op: OpId, now: u64, response: &Response, is_silent: bool) {
        let history = &mut self.history;
        let Some(error) = response.error() else {
            return;
        };
        let name = error.name();
        match response {
            _ if error.is_conflict() => history.conflict(op, now, name),
            _ if is_silent && history[op].node_running => history.disconnected(op, now, name),
            Response::Refused(_) => history.fail(op, now, name),
            _ => history.info(op, now, name),
        }
    }

    /// Enters any other response.
    #[inline]
    pub fn succeed(&mut self, op: OpId, now: u64, response: &Response) {
        let history = &mut self.history;
        if let Some(object) = response.object() {
            history.shown.set(op, object.writes());
        }
        let found = match response {
            Response::Found(object) => Some(object),
            _ => None,
        };
        if history[op].kind == history::Kind::ReadCounter {
            let count = match found.and_then(Object::crdt).map(|state| state.value()) {
                Some(Value::Counter(count)) => nearest_i64(count),
                _ => 0,
            };
            return history.ok_counter(op, now, count);
        }
        let mut ids = SmallVec::<[ValueId; 8]>::new();
        for sibling in found.into_iter().flat_map(shown) {
            // A value's put has named it already, which spares looking it up.
            let put = (history.ops().get(sibling.write.index())).filter(|_| !self.has_hooks);
            let known = put.map(|it| it.value).filter(|it| *it != ValueId::ABSENT);
            let named = || Some(history.value(&value_of(sibling)?));
            ids.push(known.or_else(named).unwrap_or(ValueId::ABSENT));
        }
        history.ok(op, now, &ids);
    }

    /// Enters what each key's preflist holds, as the lowest running node would find it.
    pub(super) fn record_final_state(&mut self, world: &mut World) {
        // With every node lost, any of them shows that nothing is left.
        let all = world.nodes();
        let all_lost = all.iter().all(|node| world.state(node) == State::Lost);
        let viewers = if all_lost { all } else { world.running() };
        let Some(via) = viewers.iter().next() else {
            return;
        };
        let (mut kept, mut all_remains) = (Vec::new(), Vec::new());
        let mut keys = Vec::from_iter(self.keys.iter().map(|(key, &id)| (id, key)));
        keys.sort_unstable_by_key(|it| it.0);
        for (id, key) in keys {
            let props = world.catalog().props_of(key.bucket());
            let replicas: SmallVec<[_; 8]> = world.peek(via, key).collect();
            let (merged, discards) =
                record_copies(&mut self.history, id, props, &replicas, world.now());
            kept.extend(merged.iter().flat_map(Object::writes));
            let remains = world.is_watched().then(|| Remains {
                key: key.clone(),
                replicas: replicas
                    .iter()
                    .map(|&(at, held)| (at, held.cloned()))
                    .collect(),
                merged,
                discards: discards.to_vec(),
            });
            all_remains.extend(remains);
        }
        all_remains
            .into_iter()
            .for_each(|it| world.record_remains(it));
        self.history.endings.set_kept(kept);
    }
}

/// Enters what the `replicas` of a key hold at the end. Returns their merge, and what that left out.
#[inline]
pub fn record_copies(
    history: &mut History,
    key: KeyId,
    props: &Props,
    replicas: &[(Replica, Option<&Object>)],
    now: u64,
) -> (Option<Object>, Discards) {
    let copies: SmallVec<[_; 8]> = replicas.iter().filter_map(|(_, held)| *held).collect();
    let mut discards = Discards::default();
    let merged = Object::merge_all(&copies, props, &mut discards);
    let merged = merged.map(|merged| merged.resolved(props, &mut discards));
    for &Discard { lost, kept, rule } in discards.iter() {
        let ending = Ending::GaveWay { to: kept.0, rule };
        history.endings.add(lost.0, ending, now);
    }
    if let Some(state) = merged.as_ref().and_then(Object::crdt) {
        history.collections.finals.insert(key, state.value());
    }
    history.final_merge(key, values(merged.as_ref()).iter().map(Option::as_deref));
    for (replica, held) in replicas.iter().filter(|(at, _)| at.primary) {
        let held = values(*held);
        history.final_replica(key, replica.node.0, held.iter().map(Option::as_deref));
    }
    (merged, discards)
}

/// The nearest number that fits in 64 bits.
#[inline]
pub fn nearest_i64(number: i128) -> i64 {
    number.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// The siblings that readers see. Of a data type that is its state, and no tombstone beside it.
#[inline]
fn shown(object: &Object) -> impl Iterator<Item = &Sibling> {
    let is_datatype = object.crdt().is_some();
    (object.siblings().iter()).filter(move |it| it.content.crdt.is_some() == is_datatype)
}

/// A sibling's bytes: `None` for a tombstone, and JSON for a data type.
#[inline]
fn value_of(Sibling { content, .. }: &Sibling) -> Option<Cow<'_, [u8]>> {
    match &content.crdt {
        Some(state) => Some(state.value().to_json().to_string().into_bytes().into()),
        None => (!content.deleted).then(|| Cow::from(&content.value[..])),
    }
}

fn values(object: Option<&Object>) -> SmallVec<[Option<Cow<'_, [u8]>>; 2]> {
    let mut all = SmallVec::new();
    object.inspect(|it| all.extend(shown(it).map(value_of)));
    all
}
