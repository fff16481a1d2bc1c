//! What Riak makes of two concurrent lists of a typed bucket's properties.

use std::cmp::max_by_key;

use super::{Hook, Props, Quorum, SyncOnWrite};

impl Props {
    /// Each property by its own rule, whichever list is the later. Both lists are full, so a side
    /// that never touched a property votes with its old value.
    pub(crate) fn resolve(&self, other: &Props) -> Props {
        let quorum = |of: fn(&Props) -> Quorum| max_by_key(of(self), of(other), erlang_order);
        let mut custom = self.custom.clone();
        for (name, theirs) in &other.custom {
            let ours = custom.get(name).unwrap_or(theirs);
            custom.insert(
                name.clone(),
                max_by_key(ours, theirs, |it| it.to_string()).clone(),
            );
        }
        Props {
            n_val: self.n_val.max(other.n_val),
            r: quorum(|it| it.r),
            w: quorum(|it| it.w),
            dw: quorum(|it| it.dw),
            rw: quorum(|it| it.rw),
            pr: quorum(|it| it.pr),
            pw: quorum(|it| it.pw),
            node_confirms: quorum(|it| it.node_confirms),
            notfound_ok: self.notfound_ok || other.notfound_ok,
            allow_mult: self.allow_mult || other.allow_mult,
            basic_quorum: self.basic_quorum && other.basic_quorum,
            last_write_wins: self.last_write_wins && other.last_write_wins,
            small_vclock: self.small_vclock.max(other.small_vclock),
            big_vclock: self.big_vclock.max(other.big_vclock),
            young_vclock: self.young_vclock.max(other.young_vclock),
            old_vclock: self.old_vclock.max(other.old_vclock),
            sync_on_write: match (self.sync_on_write, other.sync_on_write) {
                (SyncOnWrite::Backend, SyncOnWrite::Backend) => SyncOnWrite::Backend,
                (SyncOnWrite::All, _) | (_, SyncOnWrite::All) => SyncOnWrite::All,
                _ => SyncOnWrite::One,
            },
            precommit: union(&self.precommit, &other.precommit),
            postcommit: union(&self.postcommit, &other.postcommit),
            // Of the rest Riak keeps one side's, regardless of time. Here it is the greater.
            sloppy_quorum: self.sloppy_quorum || other.sloppy_quorum,
            dvv_enabled: self.dvv_enabled || other.dvv_enabled,
            consistent: self.consistent || other.consistent,
            write_once: self.write_once || other.write_once,
            datatype: self.datatype.or(other.datatype),
            search_index: self.search_index.clone().max(other.search_index.clone()),
            custom,
        }
    }
}

/// Numbers sort before atoms, and atoms by their names.
fn erlang_order(quorum: &Quorum) -> (u8, u16) {
    match *quorum {
        Quorum::Count(count) => (0, count),
        Quorum::All => (1, 0),
        Quorum::One => (2, 0),
        Quorum::Quorum => (3, 0),
    }
}

fn union(ours: &[Hook], theirs: &[Hook]) -> Vec<Hook> {
    let mut hooks = ours.to_vec();
    if ours != theirs {
        hooks.extend_from_slice(theirs);
        hooks.sort();
        hooks.dedup();
    }
    hooks
}
