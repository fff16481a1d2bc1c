//! Which updates a data type's state is made of. Only the run's record reads this.
//!
//! An actor's updates build on each other, so a state need only name each actor's latest. The record
//! is told what each update built on, and finds the rest from there.

use smallvec::SmallVec;

use super::{Actor, Op};
use crate::id::OpId;

/// The updates of one actor. A counter sums its decrements apart, so they have a line of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line(Actor, bool);

/// An update, as it was applied to a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Applied {
    /// Its operation.
    pub write: OpId,
    /// Its line.
    pub line: Line,
    /// The latest update of that line which the state had.
    pub after: Option<OpId>,
}

/// The latest update of a line. They are ordered as a merge prefers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Tip {
    line: Line,
    /// How far the line has come: a counter's sum, or else the number of its updates.
    progress: u64,
    write: OpId,
}

/// A tip for each line, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Lineage(SmallVec<[Tip; 1]>);

impl Lineage {
    pub fn tips(&self) -> impl Iterator<Item = OpId> {
        self.0.iter().map(|tip| tip.write)
    }

    fn place(&self, line: Line) -> Result<usize, usize> {
        self.0.binary_search_by_key(&line, |tip| tip.line)
    }

    pub fn extend(&mut self, write: OpId, op: &Op, actor: Actor) -> Applied {
        let amount = match op {
            Op::Counter(amount) => *amount,
            _ => 1,
        };
        let line = Line(actor, amount < 0);
        let before = self.place(line).ok().map(|at| self.0.remove(at));
        let step = u64::try_from(amount.unsigned_abs()).map_or(u64::MAX, |step| step.max(1));
        self.raise(Tip {
            line,
            progress: before.map_or(step, |tip| tip.progress.saturating_add(step)),
            write,
        });
        let after = before.map(|tip| tip.write);
        Applied { write, line, after }
    }

    /// An actor that forgot some updates has two versions of its line. Like the state, this keeps
    /// the one that has come further.
    pub fn merge(&mut self, other: &Lineage) {
        other.0.iter().for_each(|&tip| self.raise(tip));
    }

    fn raise(&mut self, tip: Tip) {
        match self.place(tip.line) {
            Ok(at) => self.0[at] = self.0[at].max(tip),
            Err(at) => self.0.insert(at, tip),
        }
    }
}
