//! What a vnode does with a write that it coordinates, and with one that it is sent.

use std::sync::Arc;

use super::{Data, Vnode};
use crate::config::Bug;
use crate::object::datatype::{Actor, Applied, Crdt};
use crate::object::{Clock, Content, Discards, NewValue, Object, Rule, Sibling};
use crate::props::{Props, SyncOnWrite};
use crate::protocol::trace::{Note, Stamped, Why};
use crate::protocol::{Change, Cx, Errand, Error, Write};
use crate::time::Micros;

impl Vnode<'_> {
    /// Gives a write its clock, stores it, and returns the object for the other replicas.
    pub(super) fn coordinate(
        &mut self,
        write: &Write,
        modified: Micros,
        cx: &mut Cx,
    ) -> Result<Object, Error> {
        let (data, key, nothing_seen) = (&mut *self.data, &write.key, Clock::default());
        let props = cx.catalog.props_of(key.bucket());
        let context = write.context.as_ref().unwrap_or(&nothing_seen);
        let (place, stored) = data.find(key);
        let new_epoch = !cx.config.has(Bug::NoKeyEpochs)
            && stored.is_none_or(|stored| data.has_forgotten(Some(stored), context));
        let actor = match stored.and_then(|stored| stored.clock().latest_by(data.id)) {
            _ if new_epoch => data.id.actor(data.epoch + 1),
            Some(latest) => latest.actor,
            None => data.id.actor(0),
        };
        let op = cx.strand.op;
        let (content, applied) = new_content(&write.change, stored, props, actor, modified, cx)?;
        let sibling = Sibling::new(content, modified, op, cx.cause().with(actor.0));
        let traced = cx.trace.is_full().then(|| sibling.clone());
        let (seconds, discards) = (cx.seconds(), &mut Discards::default());
        let value = NewValue {
            key,
            context,
            sibling,
            actor,
            seconds,
        };
        let (object, dot) = value.over(stored, props, discards);
        admit(&object, cx)?;
        if cx.hardware.is_failing(data.partition) {
            return Err(Error::DiskFailed);
        }
        data.epoch += u32::from(new_epoch);
        cx.trace.applied.extend(applied);
        let alone = |it: Sibling| Object::new(key.clone(), context.clone(), [it].into());
        let offered = traced.clone().map(alone);
        if let Some(sibling) = traced {
            let stamped = Stamped {
                partition: Some(data.partition),
                key: key.clone(),
                sibling,
                context: context.clone(),
                dot: Some(dot),
                skew: cx.clock_error(),
            };
            cx.strand.after = cx.note(|| Note::Stamped(stamped));
        }
        data.record(
            key,
            Why::Coordinated,
            offered.as_ref(),
            Some(&object),
            discards,
            cx,
        );
        self.write(key, place, Some(object.clone()), cx);
        if write.params.sync_on_write.unwrap_or(props.sync_on_write) != SyncOnWrite::Backend {
            self.data.sync();
        }
        Ok(object)
    }

    /// Merges in another vnode's version, by `props` if it came with some. Returns whether it could.
    pub(super) fn absorb(
        &mut self,
        incoming: &Object,
        why: Why,
        props: Option<&Props>,
        cx: &mut Cx,
    ) -> bool {
        let (data, key, discards) = (&mut *self.data, incoming.key(), &mut Discards::default());
        if cx.hardware.is_failing(data.partition) {
            cx.note(|| Note::Refused(data.partition, Error::DiskFailed));
            return false;
        }
        let props = props.unwrap_or_else(|| cx.catalog.props_of(key.bucket()));
        let (place, stored) = data.find(key);
        if props.write_once && why == Why::Replicated {
            stored.inspect(|old| _ = incoming.in_place_of(old, Rule::Overwrite, discards));
            data.record(key, why, Some(incoming), Some(incoming), discards, cx);
            self.write_unindexed(incoming.clone(), place, cx);
            return true;
        }
        let overwrite = props.last_write_wins && !props.write_once && !why.is_transfer();
        let mut object = match stored {
            Some(stored) if overwrite => incoming.in_place_of(stored, Rule::Arrival, discards),
            Some(stored) => stored.merge(incoming, props, discards),
            None => incoming.clone(),
        };
        if stored.is_some_and(|stored| !stored.is(&object)) {
            object = object.resolved(props, discards);
        }
        // Repair and handoff are exempt, so that replicas can still be made to agree.
        if why == Why::Replicated
            && stored.is_none_or(|stored| !stored.is(&object))
            && let Err(error) = admit(&object, cx)
        {
            cx.note(|| Note::Refused(data.partition, error));
            return false;
        }
        let merges = !overwrite || stored.is_none();
        let new_epoch = merges
            && data.has_forgotten(stored, incoming.clock())
            && !(cx.config.has(Bug::NoKeyEpochs) || cx.config.has(Bug::NoEpochOnRepair));
        if new_epoch {
            let actor = data.id.actor(data.epoch + 1);
            object = object.with_clock(|clock| _ = clock.increment(actor, cx.seconds()));
            // Its clock is now ahead of the other replicas'.
            cx.pass_on(Errand::Repair(key.clone()));
        }
        let unchanged = stored.is_some_and(|stored| stored.is(&object));
        if !unchanged && why == Why::Replicated && object.clock().is_prunable(props) {
            object = object.with_clock(|clock| clock.prune(props, cx.seconds()));
        }
        data.epoch += u32::from(new_epoch);
        data.record(key, why, Some(incoming), Some(&object), discards, cx);
        if !unchanged {
            self.write(key, place, Some(object), cx);
        }
        true
    }

    /// Removes a tombstone, unless the key has changed.
    pub(super) fn reap(&mut self, tombstone: &Object, cx: &mut Cx) {
        let key = tombstone.key();
        let (place, stored) = self.data.find(key);
        if stored != Some(tombstone) {
            return;
        }
        if cx.hardware.is_failing(self.data.partition) {
            cx.note(|| Note::Refused(self.data.partition, Error::DiskFailed));
        } else {
            self.data.record_removal(key, Why::Reaped, None, cx);
            self.write(key, place, None, cx);
        }
    }
}

impl Data {
    /// Whether `clock` shows a write of this vnode's that its own copy does not.
    #[inline]
    fn has_forgotten(&self, stored: Option<&Object>, clock: &Clock) -> bool {
        clock.latest_by(self.id).is_some_and(|theirs| {
            Some(theirs) > stored.and_then(|stored| stored.clock().latest_by(self.id))
        })
    }
}

/// Refuses an object that is past the limits.
#[inline]
fn admit(object: &Object, cx: &Cx) -> Result<(), Error> {
    let siblings = object.siblings();
    let bytes = object.size();
    if siblings.len() > cx.config.max_siblings {
        Err(Error::TooManySiblings(siblings.len()))
    } else if bytes > cx.config.max_object_size {
        Err(Error::TooLarge(bytes))
    } else {
        Ok(())
    }
}

/// What the present operation stores, and for a data type what that builds on.
#[inline]
fn new_content(
    change: &Change,
    stored: Option<&Object>,
    props: &Props,
    actor: Actor,
    now: Micros,
    cx: &Cx,
) -> Result<(Arc<Content>, Option<Applied>), Error> {
    let Change::Update(update) = change else {
        return Ok((change.content(), None));
    };
    let (op, context) = &**update;
    // With `last_write_wins` the vnode builds on what the client sent, which holds no state.
    let state = stored
        .filter(|_| !props.last_write_wins)
        .and_then(Object::crdt)
        .cloned();
    let mut state = state.unwrap_or_else(|| Crdt::new(props.data_kind()));
    let applied = state.apply(op, actor, context.as_ref(), now);
    applied.map_err(|error| Error::Datatype(Box::new(error)))?;
    let applied =
        (cx.strand.op.known()).map(|write| state.credit(write, op, actor, cx.agenda.boot()));
    Ok((Arc::new(state.into()), applied))
}
