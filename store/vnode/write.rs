//! What a vnode does with a write that it coordinates, and with one that it is sent.

use std::sync::Arc;

use super::Vnode;
use crate::node::{Change, Error, Io, Why, Write};
use crate::object::datatype::{Actor, Crdt};
use crate::object::{Clock, Content, NewValue, Object, Sibling};
use crate::props::{Props, SyncOnWrite};
use crate::time::Micros;
use crate::{Bug, Cause};

/// The largest object that a coordinator stores.
const MAX_OBJECT_BYTES: usize = 50 << 20;

/// A value with its last-modified time and a vtag that is new for each attempt to write it.
#[inline]
pub(crate) fn stamp(content: Arc<Content>, modified: Micros, cause: Cause) -> Sibling {
    Sibling {
        content,
        modified,
        vtag: cause.with(modified).0,
        dot: None,
    }
}

impl Vnode {
    /// Gives a write its clock, stores it, and returns the object for the other replicas.
    pub fn coordinate(
        &mut self,
        write: &Write,
        modified: Micros,
        io: &mut Io,
    ) -> Result<Object, Error> {
        let (key, nothing_seen) = (&write.key, Clock::default());
        let props = io.catalog.props_of(key.bucket());
        let context = write.context.as_ref().unwrap_or(&nothing_seen);
        let (place, stored) = self.find(key);
        let new_epoch = !io.config.has(Bug::NoKeyEpochs)
            && stored.is_none_or(|stored| self.has_forgotten(Some(stored), context));
        let actor = match stored.and_then(|stored| stored.clock().latest_by(self.id)) {
            _ if new_epoch => self.id.actor(self.epoch + 1),
            Some(latest) => latest.actor,
            None => self.id.actor(0),
        };
        let content = new_content(&write.change, stored, props, actor, modified)?;
        let value = NewValue {
            key,
            context,
            sibling: stamp(content, modified, io.cause.with(actor.0)),
            actor,
            seconds: io.seconds(),
        };
        let object = value.over(stored, props);
        self.admit(&object, io)?;
        self.epoch += u32::from(new_epoch);
        self.record(key, Why::Coordinated, None, Some(&object), io);
        self.write(key, place, Some(object.clone()), io);
        if write.params.sync_on_write.unwrap_or(props.sync_on_write) != SyncOnWrite::Backend {
            self.sync();
        }
        Ok(object)
    }

    fn admit(&self, object: &Object, io: &Io) -> Result<(), Error> {
        let siblings = object.siblings();
        let bytes = siblings.iter().map(|s| s.content.value.len()).sum();
        if siblings.len() > io.config.max_siblings {
            Err(Error::TooManySiblings(siblings.len()))
        } else if bytes > MAX_OBJECT_BYTES {
            Err(Error::TooLarge(bytes))
        } else if self.disk.failing {
            Err(Error::DiskFailed)
        } else {
            Ok(())
        }
    }

    /// Merges in another vnode's version. Returns whether that made this one take a new epoch.
    pub fn absorb(&mut self, incoming: &Object, why: Why, io: &mut Io) -> bool {
        let key = incoming.key();
        let props = io.catalog.props_of(key.bucket());
        let (place, stored) = self.find(key);
        let overwrite = props.last_write_wins && why != Why::Received;
        let mut object = match stored {
            Some(stored) if !overwrite => stored.merge(incoming, props),
            _ => incoming.clone(),
        };
        let merges = !overwrite || stored.is_none();
        let new_epoch = merges
            && self.has_forgotten(stored, incoming.clock())
            && !(io.config.has(Bug::NoKeyEpochs) || io.config.has(Bug::NoEpochOnRepair));
        if new_epoch {
            let actor = self.id.actor(self.epoch + 1);
            object = object.with_clock(|clock| _ = clock.increment(actor, io.seconds()));
        }
        let unchanged = stored.is_some_and(|stored| stored.is(&object));
        if !unchanged && why == Why::Replicated && object.clock().is_prunable(props) {
            object = object.with_clock(|clock| clock.prune(props, io.seconds()));
        }
        self.epoch += u32::from(new_epoch);
        self.record(key, why, Some(incoming), Some(&object), io);
        if !unchanged {
            self.write(key, place, Some(object), io);
        }
        new_epoch
    }

    /// Whether `clock` shows a write of this vnode's that its own copy does not.
    #[inline]
    fn has_forgotten(&self, stored: Option<&Object>, clock: &Clock) -> bool {
        clock.latest_by(self.id).is_some_and(|theirs| {
            Some(theirs) > stored.and_then(|stored| stored.clock().latest_by(self.id))
        })
    }

    /// Removes a tombstone, unless the key has changed.
    pub fn reap(&mut self, tombstone: &Object, io: &mut Io) {
        let key = tombstone.key();
        let (place, stored) = self.find(key);
        if stored == Some(tombstone) && !self.disk.failing {
            self.record(key, Why::Reaped, None, None, io);
            self.write(key, place, None, io);
        }
    }
}

#[inline]
fn new_content(
    change: &Change,
    stored: Option<&Object>,
    props: &Props,
    actor: Actor,
    now: Micros,
) -> Result<Arc<Content>, Error> {
    let Change::Update(update) = change else {
        return Ok(change.content());
    };
    let (op, context) = &**update;
    let state = stored.and_then(Object::crdt).cloned();
    let mut state = state.unwrap_or_else(|| Crdt::new(props.data_kind()));
    let applied = state.apply(op, actor, context.as_ref(), now);
    applied.map_err(|error| Error::Datatype(Box::new(error)))?;
    Ok(Arc::new(state.into()))
}
