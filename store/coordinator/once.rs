//! How a put to a write-once bucket differs: no vnode coordinates it, and none reads before it writes.

use std::sync::Arc;

use super::quorum::unsatisfied;
use crate::object::datatype::Actor;
use crate::object::{Clock, Dot};
use crate::props::{Params, Props, Quorum, SyncOnWrite};
use crate::protocol::{Response, Threshold, Write};

/// Takes out of a write all that this path ignores. It has one quorum, of stored copies.
pub(super) fn simplify(write: &mut Arc<Write>, props: &Props) {
    let write = Arc::make_mut(write);
    let given = write.params;
    let quorums = [given.w.unwrap_or(props.w), given.dw.unwrap_or(props.dw)];
    let w = quorums.into_iter().max_by_key(|it| it.resolve(props.n_val));
    write.context = None;
    write.params = Params {
        w,
        dw: w,
        pw: given.pw,
        sloppy_quorum: given.sloppy_quorum,
        timeout: given.timeout.filter(|it| !it.is_zero()),
        asis: Some(true),
        node_confirms: Some(Quorum::Count(0)),
        sync_on_write: Some(SyncOnWrite::Backend),
        ..Params::default()
    };
}

/// The clock of every version, so that none ever follows another.
pub(super) fn clock() -> Clock {
    let (actor, counter) = (Actor(0), 1);
    Clock::of(Dot { actor, counter }, 0)
}

/// The failure of a put for which only `possible` replicas are left. The pairs are what it needs
/// and what it has. Where there is a `pw`, only that is looked at.
pub(super) fn failure(w: (u16, u16), pw: (u16, u16), possible: u16) -> Option<Response> {
    let (threshold, (need, got)) = match pw.0 {
        0 => (Threshold::W, w),
        _ => (Threshold::Pw, pw),
    };
    (possible < need).then(|| Response::Failed(unsatisfied(threshold, need, got)))
}
