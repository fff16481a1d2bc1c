//! What a vnode does for the leader of an ensemble.

use super::Vnode;
use crate::object::{Discards, Object, Rule};
use crate::protocol::ensemble::{Answer, Body, Message, Topic};
use crate::protocol::trace::{Note, Why};
use crate::protocol::{Cx, Error};

impl Vnode<'_> {
    /// Carries out a get or a put that its peer has accepted.
    #[inline]
    pub(super) fn serve(&mut self, question: &Message, cx: &mut Cx) -> Option<Answer> {
        let partition = self.data.partition;
        let is_coming = || (cx.cluster.transfer(partition)).is_some_and(|it| it.to == cx.id);
        // A peer with an old ring must not take a vnode that has moved on for an empty one.
        if cx.cluster.holder(partition) != cx.id && !is_coming() {
            return None;
        }
        match &question.body {
            Body::Get(_, key) => Some(Answer::Held(self.data.get(key).cloned())),
            Body::Put(_) if cx.hardware.is_failing(partition) => {
                cx.note(|| Note::Refused(partition, Error::DiskFailed));
                None
            }
            Body::Put(object) => {
                self.take_version(object, question.topic == Topic::Write, cx);
                Some(Answer::Done)
            }
            _ => None,
        }
    }

    /// Riak does not compare versions here, since its transport neither repeats nor reorders.
    #[inline]
    fn take_version(&mut self, object: &Object, is_new: bool, cx: &mut Cx) {
        // Nothing gives way to the tombstone of a missing key: it is lost for another reason.
        let is_written = object.writes().any(|it| it.known().is_some());
        let (key, discards) = (object.key(), &mut Discards::only_if(is_written));
        let (place, stored) = self.data.find(key);
        if stored.is_some_and(|it| it.clock().version() > object.clock().version() || it.is(object))
        {
            return;
        }
        stored.inspect(|it| _ = object.in_place_of(it, Rule::Version, discards));
        let why = if is_new {
            Why::Replicated
        } else {
            Why::Repaired
        };
        (self.data).record(key, why, Some(object), Some(object), discards, cx);
        self.write_unindexed(object.clone(), place, cx);
    }
}
