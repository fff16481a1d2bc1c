//! What a merge leaves out, for what, and by which rule.

use std::ops::Deref;

use smallvec::SmallVec;

use super::Sibling;
use crate::id::OpId;

/// Why a merge left a value out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// A new write's context covered it.
    Context,
    /// The other version's clock descended from that of its own.
    Clock,
    /// The other version's clock covered its dot, and that version did not hold it.
    Dot,
    /// It was concurrent with a value of a later timestamp, and the bucket keeps no siblings.
    Timestamp,
    /// The other version came later, and the bucket has `last_write_wins`.
    Arrival,
    /// A read had been answered first with another version of the same clock.
    EqualClock,
    /// A put to a write-once bucket arrived later.
    Overwrite,
    /// The other version had the lower hash, and the bucket is write-once.
    Hash,
    /// A leader gave the other a later version.
    Version,
}

/// One value that a merge left out. The states of a data type are joined, and so are left out
/// only for what is no state or by [`Rule::Arrival`], once for each of their [writes](Sibling::writes).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Discard {
    /// The write that made the value, and the value's vtag.
    pub lost: (OpId, u64),
    /// The same for what was kept: the newest value that its own version did not have.
    pub kept: (OpId, u64),
    /// The rule.
    pub rule: Rule,
}

/// Where a merge lists what it leaves out. It dereferences to the list.
#[derive(Debug, Default)]
pub struct Discards {
    list: SmallVec<[Discard; 2]>,
    is_ignored: bool,
}

impl Discards {
    /// A list that stays empty unless it is `wanted`.
    #[inline]
    pub(crate) fn only_if(wanted: bool) -> Discards {
        let (list, is_ignored) = (SmallVec::new(), !wanted);
        Discards { list, is_ignored }
    }
}

impl Deref for Discards {
    type Target = [Discard];

    #[inline]
    fn deref(&self) -> &[Discard] {
        &self.list
    }
}

impl Discard {
    /// Lists the values of one `side` of a merge that are not in its `result`.
    #[inline]
    pub(crate) fn list(
        side: &[Sibling],
        result: &[Sibling],
        rule: impl Fn(&Sibling) -> Rule,
        discards: &mut Discards,
    ) {
        if discards.is_ignored {
            return;
        }
        let is_state = |sibling: &Sibling| sibling.content.crdt.is_some();
        // Both are in order, so one pass finds those that only the side has.
        let (mut rest, mut newest) = (result.iter().peekable(), None);
        for lost in side {
            while rest.next_if(|it| it.stamp() < lost.stamp()).is_some() {}
            let is_kept = rest.peek().is_some_and(|it| it.stamp() == lost.stamp());
            let meets_state = is_state(lost) && result.iter().any(is_state);
            if is_kept || meets_state && rule(lost) != Rule::Arrival {
                continue;
            }
            let find = || result.iter().rfind(|it| !it.is_among(side));
            newest = newest.or_else(find).or(result.last());
            if let Some(kept) = newest {
                let (kept, rule) = ((kept.write, kept.vtag), rule(lost));
                let lives_on = |write| {
                    result
                        .iter()
                        .flat_map(Sibling::writes)
                        .any(|it| it == write)
                };
                lost.writes()
                    .filter(|&it| !(meets_state && lives_on(it)))
                    .for_each(|write| {
                        let lost = (write, lost.vtag);
                        discards.list.push(Discard { lost, kept, rule });
                    });
            }
        }
    }
}
