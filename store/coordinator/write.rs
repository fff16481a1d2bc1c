//! What the receiving node does before and after a put: the reads of deletes and of conditions.

use std::sync::Arc;

use super::Caller;
use super::forward::Route;
use crate::node::{Change, Error, Io, Node, Response, Sequel, Timer, Write};
use crate::object::Key;
use crate::object::datatype::Op;
use crate::props::{Params, Props, Quorum};
use crate::time::{MILLISECOND, Nanos};

/// How long after a delete is answered its key is read, so that the tombstone gets reaped.
const TOMBSTONE_PAUSE: Nanos = 2 * MILLISECOND;

impl Node {
    #[inline]
    pub(crate) fn start_write(&mut self, mut write: Arc<Write>, caller: Caller, io: &mut Io) {
        let Some(props) = io.catalog.props(write.key.bucket()) else {
            return self.answer(caller, Response::Refused(Error::NoType), io);
        };
        let reads_first = match &write.change {
            Change::Delete => {
                substitute_rw(&mut Arc::make_mut(&mut write).params, props);
                write.context.is_none()
            }
            Change::Update(update) if !holds(props, &update.0) => {
                return self.answer(caller, Response::Refused(Error::WrongDatatype), io);
            }
            _ => [write.params.if_none_match, write.params.if_not_modified].contains(&Some(true)),
        };
        if !reads_first && write.params.read_first != Some(true) {
            return self.dispatch(write, caller, io);
        }
        let key = write.key.clone();
        let params = Params {
            node_confirms: None,
            ..write.params
        };
        self.start_get(key, &params, Caller::Writer(Box::new((write, caller))), io);
    }

    /// Goes on with a write whose read has been answered. Nothing stops another write from
    /// landing in between.
    pub(super) fn write_after_read(
        &mut self,
        mut write: Arc<Write>,
        caller: Caller,
        read: Response,
        io: &mut Io,
    ) {
        let deletes = matches!(write.change, Change::Delete);
        let unmodified = write.params.if_not_modified == Some(true);
        let refusal = match read {
            Response::Found(object) if deletes => {
                let context = &mut Arc::make_mut(&mut write).context;
                context.get_or_insert_with(|| object.clock().clone());
                None
            }
            Response::NotFound(_) if deletes => return self.answer(caller, read, io),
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
            Some(error) => self.answer(caller, Response::Refused(error), io),
            None => self.dispatch(write, caller, io),
        }
    }

    #[inline]
    fn dispatch(&mut self, write: Arc<Write>, mut caller: Caller, io: &mut Io) {
        if matches!(write.change, Change::Delete) && write.params.n_val.is_none() {
            caller = Caller::Deleter(Box::new((write.key.clone(), caller)));
        }
        self.route(write, caller, Route::default(), io);
    }

    pub(super) fn finish_delete(&mut self, key: Key, caller: Caller, put: Response, io: &mut Io) {
        if put.error().is_none() {
            self.reaps += 1;
            io.after(TOMBSTONE_PAUSE, Timer::ReapRead(key));
        }
        self.answer(caller, put, io);
    }

    pub(crate) fn on_reap_read(&mut self, key: Key, io: &mut Io) {
        self.reaps -= 1;
        io.continue_as(io.cause.named("reap"), Sequel::Reap);
        let params = Params {
            r: Some(Quorum::All),
            ..Params::default()
        };
        self.start_get(key, &params, Caller::Nobody, io);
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
    props.allow_mult && props.data_kind().name() == op.kind().name()
}
