//! When each write could have been a key's current value: what scans and jobs are judged against.
//!
//! An *instant* `n` is the time between events `n` and `n + 1`.

use std::ops::Range;

use ringsim_store::Map;

use super::grouping::Groups;
use super::key_log::{KeyLog, NEVER};
use crate::history::{BucketId, Context, History, KeyId, Kind, OpId, Outcome, ValueId};

/// One state that a key may have been in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Version {
    /// The write; `None` for the initial state, and for what expiry leaves.
    pub op: Option<OpId>,
    /// False for those, and for a delete.
    pub exists: bool,
    /// The first instant at which it could be there.
    pub from: u32,
    /// The first instant at which it had certainly been made.
    done: u32,
    /// The first instant at which a newer write had certainly taken effect.
    pub latest_until: u32,
    /// The first instant at which it was certainly not even a sibling.
    pub sibling_until: u32,
}

impl Version {
    pub fn value(&self, history: &History) -> ValueId {
        self.op.map_or(ValueId::ABSENT, |op| history[op].value)
    }

    /// The instants at which it could have been the key's latest write.
    pub fn as_latest(&self) -> Range<u32> {
        self.from..self.latest_until
    }

    /// The instants at which it could have been among the key's siblings.
    pub fn as_sibling(&self) -> Range<u32> {
        self.from..self.sibling_until
    }
}

/// The versions of every key, for questions that are asked in order of their start.
pub(super) struct Lifetimes<'h> {
    history: &'h History,
    by_key: &'h Groups<OpId>,
    log: KeyLog<'h>,
    keys_by_bucket: Groups<KeyId>,
    versions: Vec<Version>,
    /// For each key that has been asked about, those of its versions that may still matter.
    open: Vec<Range<u32>>,
    current: Vec<Version>,
}

impl<'h> Lifetimes<'h> {
    pub fn new(history: &'h History, by_key: &'h Groups<OpId>) -> Self {
        let buckets = history.keys().iter().map(|key| key.bucket.index());
        let keys = buckets.zip((0..).map(KeyId));
        Lifetimes {
            history,
            by_key,
            log: KeyLog::new(history),
            keys_by_bucket: Groups::new(history.buckets().len(), keys),
            versions: Vec::new(),
            open: vec![0..0; history.keys().len()],
            current: Vec::new(),
        }
    }

    pub fn keys_of(&self, bucket: BucketId) -> &[KeyId] {
        self.keys_by_bucket.get(bucket.index())
    }

    /// The versions that `key` could have had at some of `instants`, in order of invocation.
    /// `instants` must not start earlier than in the last call.
    pub fn during(&mut self, key: KeyId, instants: &Range<u32>) -> &[Version] {
        if self.open[key.index()].end == 0 {
            self.open[key.index()] = self.trace(key);
        }
        let open = &mut self.open[key.index()];
        let versions = &mut self.versions[open.start as usize..open.end as usize];
        let has_begun = |version: &&Version| version.from < instants.end;
        let is_left = |version: &&Version| version.sibling_until > instants.start;
        let begun = versions.iter().take_while(has_begun).count();
        self.current.clear();
        self.current
            .extend(versions[..begun].iter().filter(is_left));
        // Those that are gone for good are dropped, by moving the others up over them.
        let gone = begun - self.current.len();
        versions[gone..begun].copy_from_slice(&self.current);
        open.start += gone as u32;
        &self.current
    }

    fn trace(&mut self, key: KeyId) -> Range<u32> {
        let (history, start) = (self.history, self.versions.len());
        let ops = self.by_key.get(key.index());
        self.log.load(key, ops);
        let version = |op: Option<OpId>, exists, from| Version {
            op,
            exists,
            from,
            done: op.map_or(0, |op| self.log.done(op)),
            latest_until: NEVER,
            sibling_until: NEVER,
        };
        let writes = ops.iter().map(|&id| (id, &history[id]));
        let writes = writes.filter(|(_, op)| op.kind.writes() && op.outcome != Outcome::Fail);
        self.versions.push(version(None, false, 0));
        self.versions
            .extend(writes.map(|(id, op)| version(Some(id), op.kind != Kind::Delete, op.invoked)));

        let versions = &mut self.versions[start..];
        let replaced = first_newer(history, versions, |_| true);
        for (version, replaced) in versions.iter_mut().zip(replaced) {
            (version.latest_until, version.sibling_until) = (replaced, replaced);
        }
        if versions.len() > 2 && history[history[key].bucket].ever_allow_mult {
            extend_siblings(history, &mut versions[1..]);
        }
        if history.endings.expiries(ops).next().is_some() {
            self.add_expiries(start);
        }
        start as u32..self.versions.len() as u32
    }

    /// From when a copy of a version has expired, the key may be absent in its place.
    fn add_expiries(&mut self, start: usize) {
        let gaps = self.versions[start..].iter().filter_map(|version| {
            let from = self.history.endings.expiry(version.op?)?;
            (from < version.latest_until).then_some(Version {
                op: None,
                exists: false,
                from,
                sibling_until: version.latest_until,
                ..*version
            })
        });
        let gaps = Vec::from_iter(gaps);
        self.versions.extend(gaps);
        self.versions[start..].sort_by_key(|version| version.from);
    }
}

/// For each version, the first acknowledgement of a newer write that `replaces` it.
fn first_newer(
    history: &History,
    versions: &[Version],
    replaces: impl Fn(&Version) -> bool,
) -> Vec<u32> {
    let mut first = vec![NEVER; versions.len() + 1];
    for (at, version) in versions.iter().enumerate().rev() {
        first[at] = first[at + 1];
        if replaces(version) {
            first[at] = first[at].min(version.op.map_or(0, |op| history[op].acknowledged()));
        }
    }
    // Each entry is computed from a later one, so they can be overwritten in order.
    for (at, version) in versions.iter().enumerate() {
        first[at] = first[versions.partition_point(|other| other.from <= version.done)];
    }
    first
}

/// The reply that gave `write` its context, with the values in it.
fn followed(history: &History, write: OpId) -> Option<(OpId, &[ValueId])> {
    let source = history[write].context_source()?;
    let (reply, write) = (&history[source], &history[write]);
    let is_its_own = reply.key() == write.key() && reply.acknowledged() < write.invoked;
    is_its_own.then(|| (source, history.returned(reply)))
}

/// With siblings, a write stays until one that follows it, or a newer delete that read for itself.
fn extend_siblings(history: &History, versions: &mut [Version]) {
    let context = |version: &Version| version.op.map(|op| history[op].context());
    let deleted = first_newer(history, versions, |version| {
        !version.exists && context(version) == Some(Context::None)
    });
    let mut by_value: Map<ValueId, (usize, Vec<usize>)> = Map::default();
    for (at, version) in versions.iter_mut().enumerate() {
        version.sibling_until = deleted[at];
        let (writers, waiting) = by_value.entry(version.value(history)).or_default();
        *writers += 1;
        waiting.push(at);
    }
    let mut followers: Vec<_> = versions.iter().filter_map(|version| version.op).collect();
    followers.retain(|&op| history[op].is_ok());
    followers.sort_unstable_by_key(|&op| history[op].completed);
    for follower in followers {
        let Some((source, values)) = followed(history, follower) else {
            continue;
        };
        for value in values {
            let Some((writers, waiting)) = by_value.get_mut(value) else {
                continue;
            };
            // Of several writes of the value, the reply covers those that were there when it was asked for.
            let only = *writers == 1 && *value != ValueId::ABSENT;
            let begun =
                waiting.partition_point(|&at| versions[at].from < history[source].completed);
            let covered = |at: &mut usize| only || versions[*at].done < history[source].invoked;
            for at in waiting.extract_if(..begun, covered).collect::<Vec<_>>() {
                versions[at].sibling_until =
                    versions[at].sibling_until.min(history[follower].completed);
            }
        }
    }
    for version in versions {
        version.sibling_until = version.sibling_until.max(version.latest_until);
    }
}
