//! Two values of one key in a write-once bucket, which has no clocks to choose by.

use ringsim_store::Object;
use ringsim_store::object::Rule;

use super::trail::Defeat;
use super::{Found, Walk};
use crate::explain::case::Change;
use crate::explain::reason::Mechanism;

impl<'a> Walk<'a> {
    pub(super) fn is_write_once(&self, defeat: Defeat) -> bool {
        let props = self
            .settings(defeat.lost.write)
            .and_then(|it| it.props.as_ref());
        props.is_some_and(|it| it.write_once)
    }

    /// Why a version of a write-once key met another, and lost.
    pub(super) fn written_twice(&self, defeat: Defeat<'a>) -> Found {
        self.say("the key was written more than once, and all versions of a write-once key have one clock");
        if defeat.rule == Rule::Overwrite {
            self.delays(defeat.event);
            return Some(Mechanism::WrittenTwice);
        }
        // Where the later write had arrived, it would have overwritten the earlier one.
        let (ours, theirs) = (defeat.lost.write, defeat.kept.write);
        let (earlier, later) = (ours.min(theirs), ours.max(theirs));
        let made = self.stamp(later)?.event;
        let trail = self.descent(later, defeat.event);
        let has_earlier = |held: &Object| held.writes().any(|it| it == earlier);
        for (vnode, held) in self.copies(made) {
            let has_had = |it: &Change| it.vnode == vnode && it.event.op == Some(later);
            if has_earlier(held) && !self.past(defeat.event).any(|it| has_had(&it)) {
                self.say_of(vnode, made, format!("kept {}", self.values(Some(held))));
                self.stood_in(vnode, made);
                self.lack(vnode, &trail, defeat.event);
            }
        }
        Some(Mechanism::WrittenTwice)
    }
}
