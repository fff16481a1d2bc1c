//! How many more requests a run needs before it could break each check.

use super::Checks;
use crate::scenario::Check;
use crate::verify::stage::Verb;

/// What a run's clients have done so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub writes: u8,
    pub deletes: u8,
    /// The writes that have failed, or still could.
    pub doubtful_writes: u8,
    pub reads: u8,
    pub open_reads: u8,
    /// The reads that had not ended when the first delete began.
    pub reads_since_delete: u8,
}

impl Tally {
    pub fn asking(mut self, verb: Verb) -> Tally {
        match verb {
            Verb::Get => {
                self.reads += 1;
                self.open_reads += 1;
                self.reads_since_delete += u8::from(self.deletes > 0);
            }
            Verb::Delete => {
                if self.deletes == 0 {
                    self.reads_since_delete = self.open_reads;
                }
                self.deletes += 1;
            }
            Verb::Put | Verb::Add | Verb::Update => {
                self.writes += 1;
                self.doubtful_writes += 1;
            }
        }
        self
    }

    pub fn answering(mut self, verb: Verb, has_failed: bool) -> Tally {
        match verb {
            Verb::Get => self.open_reads -= 1,
            Verb::Delete => {}
            _ => self.doubtful_writes -= u8::from(!has_failed),
        }
        self
    }

    /// The fewest further requests with which `check` could be broken.
    fn lacks(self, check: Check) -> u8 {
        let one = |count: u8| u8::from(count == 0);
        let reads = |count: u8| 2u8.saturating_sub(count).max(one(self.open_reads));
        match check {
            Check::Linearizable | Check::NoStaleReads | Check::ReadYourWrites => {
                one(self.writes) + one(self.open_reads)
            }
            Check::MonotonicReads => one(self.writes) + reads(self.reads),
            Check::NoFailedWritesRead => one(self.doubtful_writes) + one(self.open_reads),
            Check::NoResurrection => {
                one(self.writes) + one(self.deletes) + reads(self.reads_since_delete)
            }
            _ => 0,
        }
    }

    /// Those of `checks` that so many more `requests` could break.
    pub fn exposes(self, checks: Checks, requests: u8) -> Checks {
        let exposed = checks.iter().filter(|&it| self.lacks(it) <= requests);
        exposed
            .map(|it| Checks::of(&it))
            .fold(Checks::default(), Checks::or)
    }
}
