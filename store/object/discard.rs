//! What a merge leaves out, for what, and by which rule.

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
}

/// One value that a merge left out. The states of a data type are joined, and so are left out
/// only for what is no state, once for each of their [writes](Sibling::writes).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Discard {
    /// The write that made the value, and the value's vtag.
    pub lost: (OpId, u64),
    /// The same for what was kept: the newest value that its own version did not have.
    pub kept: (OpId, u64),
    /// The rule.
    pub rule: Rule,
}

/// Where a merge lists what it leaves out.
pub type Discards = SmallVec<[Discard; 2]>;

impl Discard {
    /// Lists the values of one `side` of a merge that are not in its `result`.
    #[inline]
    pub(crate) fn list(
        side: &[Sibling],
        result: &[Sibling],
        rule: impl Fn(&Sibling) -> Rule,
        discards: &mut Discards,
    ) {
        let is_state = |sibling: &Sibling| sibling.content.crdt.is_some();
        for lost in side.iter().filter(|it| !it.is_among(result)) {
            let kept = result.iter().rfind(|it| !it.is_among(side));
            let joined = is_state(lost) && result.iter().any(is_state);
            if let Some(kept) = kept.or(result.last()).filter(|_| !joined) {
                let (kept, rule) = ((kept.write, kept.vtag), rule(lost));
                lost.writes().for_each(|write| {
                    let lost = (write, lost.vtag);
                    discards.push(Discard { lost, kept, rule });
                });
            }
        }
    }
}
