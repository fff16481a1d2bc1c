//! What the receiving node does before and after a put: the reads of deletes and of conditions.

use std::sync::Arc;

use super::{Coordinator, GRACE, Machine, Waiter, once, own_read};
use crate::object::Key;
use crate::object::datatype::Op;
use crate::props::{Params, Props, Quorum};
use crate::protocol::ensemble::Wish;
use crate::protocol::trace::Sequel;
use crate::protocol::{Caller, Change, Cx, Error, Owner, Response, Timer, Write};
use crate::time::{MILLISECOND, Nanos, nanos};

/// How long after a delete is answered its key is read, so that the tombstone gets reaped.
const TOMBSTONE_PAUSE: Nanos = 2 * MILLISECOND;

impl Coordinator {
    #[inline]
    pub fn write(&mut self, mut write: Arc<Write>, mut caller: Caller, cx: &mut Cx) {
        let Some(props) = cx.catalog.props(write.key.bucket()) else {
            return cx.answer(caller, Response::Refused(Error::NoType));
        };
        let reads_first = match &write.change {
            _ if props.consistent && write.params.read_first != Some(true) => {
                return self.write_by_leader(write, caller, cx);
            }
            _ if props.consistent => true,
            Change::Delete => {
                let params = &mut Arc::make_mut(&mut write).params;
                substitute_rw(params, props);
                // A delete's timeout ends only the wait. Its read and its put have the default.
                if let Some(timeout) = params.timeout.take() {
                    let id = cx.open(Owner::Coordinator, nanos(timeout) + GRACE);
                    self.machines.insert(id, Machine::Await(caller));
                    caller = Caller::Forwarder(cx.id, id);
                }
                write.context.is_none()
            }
            Change::Update(update) if !holds(props, &update.0) => {
                return cx.answer(caller, Response::Refused(Error::WrongDatatype));
            }
            _ => [write.params.if_none_match, write.params.if_not_modified].contains(&Some(true)),
        };
        if !reads_first && write.params.read_first != Some(true) {
            return self.dispatch(write, caller, cx);
        }
        let key = write.key.clone();
        let params = Params {
            node_confirms: None,
            ..write.params
        };
        self.start_get(key, &params, Waiter::Writer(write, caller), cx);
    }

    /// Goes on with a write whose read has been answered. Nothing stops another write from
    /// landing in between.
    pub(super) fn write_after_read(
        &mut self,
        mut write: Arc<Write>,
        caller: Caller,
        read: Response,
        cx: &mut Cx,
    ) {
        let deletes = matches!(write.change, Change::Delete);
        let unmodified = write.params.if_not_modified == Some(true);
        let is_consistent = cx.catalog.props_of(write.key.bucket()).consistent;
        let refusal = match read {
            _ if is_consistent && (!deletes || matches!(read, Response::Found(_))) => {
                return self.write_by_leader(write, caller, cx);
            }
            Response::Found(object) if deletes => {
                if write.context.is_none() {
                    let delete = cx.strand.op;
                    (cx.trace.read_by_deletes).extend(object.writes().map(|it| (it, delete)));
                    Arc::make_mut(&mut write).context = Some(object.clock().clone());
                }
                None
            }
            Response::NotFound(_) if deletes => {
                return self.reply(Waiter::Caller(caller), read, cx);
            }
            Response::Found(_) if write.params.if_none_match == Some(true) => {
                Some(Error::MatchFound)
            }
            Response::Found(object) => {
                let same = write.context.as_ref() == Some(object.clock());
                (unmodified && !same).then_some(Error::Modified)
            }
            Response::NotFound(_) => unmodified.then_some(Error::NotFound),
            other => other.error().filter(|_| deletes || unmodified).cloned(),
        };
        match refusal {
            Some(error) => self.reply(Waiter::Caller(caller), Response::Refused(error), cx),
            None => self.dispatch(write, caller, cx),
        }
    }

    fn write_by_leader(&mut self, write: Arc<Write>, caller: Caller, cx: &mut Cx) {
        let params = write.params;
        self.consult(Wish::Write(write), &params, Waiter::Caller(caller), cx);
    }

    #[inline]
    fn dispatch(&mut self, mut write: Arc<Write>, caller: Caller, cx: &mut Cx) {
        let caller = match write.change {
            Change::Delete if write.params.n_val.is_none() => {
                Waiter::Deleter(write.key.clone(), caller)
            }
            _ => Waiter::Caller(caller),
        };
        let props = cx.catalog.props_of(write.key.bucket());
        if props.write_once {
            once::simplify(&mut write, props);
        }
        self.route(write, caller, cx);
    }

    pub(super) fn finish_delete(&mut self, key: Key, caller: Caller, put: Response, cx: &mut Cx) {
        if put.error().is_none() {
            self.reap_reads += 1;
            cx.after(TOMBSTONE_PAUSE, Timer::ReapRead(key));
        }
        self.reply(Waiter::Caller(caller), put, cx);
    }

    pub fn on_reap_read(&mut self, key: Key, cx: &mut Cx) {
        self.reap_reads -= 1;
        let cause = cx.cause().named("reap");
        cx.continue_as(cause, Sequel::Reap);
        let params = Params {
            r: Some(Quorum::All),
            ..own_read()
        };
        self.get(key, &params, Caller::Nobody, cx);
    }
}

/// A delete's `rw` stands in for `w` when that is absent, and for `r` when both are.
fn substitute_rw(params: &mut Params, props: &Props) {
    if params.w.is_none() {
        params.w = Some(params.rw.unwrap_or(props.rw));
        params.r = params.r.or(params.w);
    }
}

/// Whether a bucket holds the data type that `op` is for.
fn holds(props: &Props, op: &Op) -> bool {
    props.allow_mult && !props.write_once && op.fits(props.data_kind())
}
