//! Whether the final value of a set or map shows what an update did to it.
//!
//! A state can have been given an update and still not show it: a register ignores a clock that is
//! behind, and a merge drops members whose dots were issued twice.

use bytes::Bytes;
use ringsim_store::Map;
use ringsim_store::object::datatype::{Field, FieldKind, MapOp, Op, SetOp, Value};

use super::Fates;
use crate::history::{History, OpId};

/// What the final value has of an update.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Shown,
    /// An update that is not older has changed the same part.
    Overridden,
    /// Such updates have assigned the same register, this one last, and none had seen the update.
    Overwritten(OpId),
    /// It lacks a part, in which this older update may have prevailed.
    Lacking(Option<OpId>),
}

/// A field, or a member, with the fields that it is in.
type Path = Vec<Field>;

/// What an update leaves at a path.
#[derive(Clone, PartialEq, Eq)]
enum Want {
    Nothing,
    /// A register's bytes. A member or a flag has none.
    Holds(Bytes),
    /// A part of a sum, which no value shows by itself.
    Counted,
}

/// The final value of one key, and what its updates wanted.
pub(super) struct Effects<'h> {
    history: &'h History,
    value: Option<&'h Value>,
    wants: Map<OpId, Map<Path, Want>>,
    /// The updates of each path, from the one that was done last.
    writers: Map<Path, Vec<(u32, OpId)>>,
}

impl<'h> Effects<'h> {
    pub fn new(fates: &Fates<'h>, updates: impl Iterator<Item = OpId>) -> Self {
        let collections = &fates.history.collections;
        let mut effects = Effects {
            history: fates.history,
            value: collections.finals.get(&fates.key),
            wants: Map::default(),
            writers: Map::default(),
        };
        for (id, op) in updates.filter_map(|id| Some((id, collections.updates.get(&id)?))) {
            let wants = effects.wants.entry(id).or_default();
            list_wants(op, &[], wants);
            let done = fates.get(id).map_or(u32::MAX, |it| it.done);
            for path in wants.keys() {
                let writers = effects.writers.entry(path.clone()).or_default();
                writers.push((done, id));
            }
        }
        (effects.writers.values_mut()).for_each(|all| all.sort_unstable_by(|a, b| b.cmp(a)));
        effects
    }

    /// `is_joined` says whether the final state was given the update. Then a sum has it, and what
    /// it removed can be there only for an addition that it had not seen. Another update
    /// `is_unaware` of it if that has a context which lacks it.
    pub fn of(&self, update: OpId, is_joined: bool, is_unaware: impl Fn(OpId) -> bool) -> Effect {
        let (Some(wants), Some(value)) = (self.wants.get(&update), self.value) else {
            return match is_joined {
                true => Effect::Shown,
                false => Effect::Lacking(None),
            };
        };
        let mut effect = Effect::Shown;
        for (path, want) in wants {
            let is_shown = match want {
                Want::Nothing => is_joined || find(value, path).is_none(),
                Want::Holds(bytes) => find(value, path) == Some(bytes),
                Want::Counted if is_joined => true,
                Want::Counted => return Effect::Lacking(None),
            };
            if is_shown {
                continue;
            }
            let invoked = self.history[update].invoked;
            let rivals = || self.rivals(update, path, want);
            let newer = || rivals().flat_map(|it| it.take_while(|it| it.0 > invoked));
            let latest = rivals().filter_map(|mut it| it.next()).max();
            match latest.map(|(done, rival)| (done > invoked, rival)) {
                Some((true, rival))
                    if find(value, path).is_some() && newer().all(|it| is_unaware(it.1)) =>
                {
                    return Effect::Overwritten(rival);
                }
                Some((true, _)) => effect = Effect::Overridden,
                rival => return Effect::Lacking(rival.map(|it| it.1)),
            }
        }
        effect
    }

    /// For `path` and each field that it is in, the other updates that want something else there,
    /// from the one that was done last.
    fn rivals(
        &self,
        update: OpId,
        path: &Path,
        want: &Want,
    ) -> impl Iterator<Item = impl Iterator<Item = (u32, OpId)>> {
        let is_rival =
            move |it: &(u32, OpId)| it.1 != update && self.wants[&it.1].get(path) != Some(want);
        let writers = (1..=path.len()).filter_map(|length| self.writers.get(&path[..length]));
        writers.map(move |all| all.iter().copied().filter(is_rival))
    }
}

fn list_wants(op: &Op, path: &[Field], wants: &mut Map<Path, Want>) {
    let within = |field: Field| Vec::from_iter(path.iter().cloned().chain([field]));
    let presence = |present| match present {
        true => Want::Holds(Bytes::new()),
        false => Want::Nothing,
    };
    match op {
        Op::Counter(_) => _ = wants.insert(path.into(), Want::Counted),
        Op::Register(bytes) => _ = wants.insert(path.into(), Want::Holds(bytes.clone())),
        Op::Flag(enabled) => _ = wants.insert(path.into(), presence(*enabled)),
        Op::Set(ops) => {
            for op in ops {
                let (SetOp::Add(name) | SetOp::Remove(name)) = op;
                let (name, kind) = (name.clone(), FieldKind::Flag);
                let want = presence(matches!(op, SetOp::Add(_)));
                wants.insert(within(Field { name, kind }), want);
            }
        }
        Op::Map(ops) => {
            for op in ops {
                match op {
                    MapOp::Update(field, op) => list_wants(op, &within(field.clone()), wants),
                    MapOp::Remove(field) => {
                        let field = within(field.clone());
                        wants.retain(|path, _| !path.starts_with(&field));
                        wants.insert(field, Want::Nothing);
                    }
                }
            }
        }
    }
}

/// What `value` has at `path`, as [`Want::Holds`] spells it.
fn find<'v>(value: &'v Value, path: &[Field]) -> Option<&'v Bytes> {
    static PRESENT: Bytes = Bytes::new();
    match (value, path) {
        (Value::Register(bytes), []) => Some(bytes),
        (Value::Flag(false), []) => None,
        (_, []) => Some(&PRESENT),
        (Value::Set(members), [member]) => {
            members.binary_search(&member.name).ok().map(|_| &PRESENT)
        }
        (Value::Map(fields), [field, rest @ ..]) => {
            let at = fields.binary_search_by(|it| it.0.cmp(field)).ok()?;
            find(&fields[at].1, rest)
        }
        _ => None,
    }
}
