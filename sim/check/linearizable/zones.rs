//! Linearizability of reads and writes in O(n log n), when at most one value that is read was
//! written more than once. That value is usually not-found, which every delete writes.
//!
//! A value written once must hold the register from the first completion among its write and reads
//! to the last invocation among them (Gibbons and Korach, 1997). If the completion comes first, that
//! is a *block* of time which nothing else may enter. Otherwise any *point* between the two will do.
//! The operations on the repeated value are then placed around the blocks, each as late as it can be.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Conflict;
use crate::history::{Access, Effect};

/// An event, and the operation that it belongs to; `None` for the initial state.
type Event = (u32, Option<u32>);

/// The operations on one value.
#[derive(Clone, Copy, Debug)]
struct Cluster {
    writes: u32,
    read: bool,
    first_write: Event,
    first_completion: Event,
    last_invocation: Event,
}

impl Cluster {
    const EMPTY: Cluster = Cluster {
        writes: 0,
        read: false,
        first_write: (u32::MAX, None),
        first_completion: (u32::MAX, None),
        last_invocation: (0, None),
    };

    fn of(access: &Access) -> Cluster {
        let mut cluster = Cluster::EMPTY;
        cluster.add(access);
        cluster
    }

    fn add(&mut self, access: &Access) {
        let op = Some(access.op);
        if access.effect.only_observes() {
            self.read = true;
        } else {
            if self.writes == 0 {
                self.first_write = (access.invoked, op);
            }
            self.writes += 1;
        }
        if access.completed < self.first_completion.0 {
            self.first_completion = (access.completed, op);
        }
        self.last_invocation = (access.invoked, op);
    }

    /// Whether its value was written once, and must hold the register for a time.
    fn is_block(&self) -> bool {
        self.writes == 1 && self.first_completion.0 < self.last_invocation.0
    }

    fn is_repeated(&self) -> bool {
        self.read && self.writes > 1
    }

    /// The conflict of `intruder` having to take effect within this block.
    fn entered_by(&self, intruder: &Cluster) -> Conflict {
        // The write itself is the plainest evidence, when it began late enough.
        let late_write = intruder.first_write.0 > self.first_completion.0;
        let begins = match late_write {
            true => intruder.first_write,
            false => intruder.last_invocation,
        };
        Conflict::Interrupted {
            read: self.last_invocation.1.unwrap_or_default(),
            write: self.first_write.1,
            established: self.first_completion.1,
            other_write: intruder.first_write.1,
            other_begins: begins.1.unwrap_or_default(),
            other_ends: intruder.first_completion.1.unwrap_or_default(),
        }
    }
}

/// A moment in the placing of the repeated value. A block comes after all that was moved to its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Moment {
    WriteBegins { due: u32 },
    WriteDue,
    ReadDue { since: u32, op: u32 },
    PointDue { since: u32 },
    Block,
}

/// Working memory, which is reused from key to key.
#[derive(Default)]
pub(super) struct Zones {
    clusters: Vec<Cluster>,
    blocks: Vec<Cluster>,
    moments: Vec<(u32, Moment)>,
}

fn value_of(access: &Access) -> Option<usize> {
    match access.effect {
        Effect::Read(value) | Effect::Write(value) => Some(value as usize),
        _ => None,
    }
}

impl Zones {
    /// Finds a conflict among `accesses`, which are in order of invocation and use `values` values.
    /// With none, it says whether that settles the question.
    pub fn check(&mut self, accesses: &[Access], values: usize) -> Result<bool, Conflict> {
        self.clusters.clear();
        self.clusters.resize(values, Cluster::EMPTY);
        self.clusters[0] = Cluster {
            writes: 1,
            first_write: (0, None),
            first_completion: (0, None),
            ..Cluster::EMPTY
        };
        for access in accesses {
            let Some(value) = value_of(access) else {
                return Ok(false);
            };
            self.clusters[value].add(access);
        }
        let is_early = |cluster: &&Cluster| cluster.first_completion.0 < cluster.first_write.0;
        if let Some(early) = self.clusters.iter().find(is_early) {
            let read = early.first_completion.1.unwrap_or_default();
            return Err(Conflict::Unwritten { read });
        }
        self.find_blocks()?;

        // Reads of any further repeated value are left out, which can only hide a conflict.
        let mut repeated = (0..values).filter(|&value| self.clusters[value].is_repeated());
        let (common, settled) = (repeated.next(), repeated.next().is_none());
        self.moments.clear();
        for access in accesses {
            let Some(value) = value_of(access) else {
                continue;
            };
            let (cluster, writes) = (self.clusters[value], !access.effect.only_observes());
            if Some(value) == common {
                self.schedule_common(access)?;
            } else if writes && !cluster.is_block() {
                let (since, due) = self.window(&match cluster.writes {
                    1 => cluster,
                    _ => Cluster::of(access),
                })?;
                if common.is_some() {
                    self.moments.push((due, Moment::PointDue { since }));
                }
            }
        }
        if let Some(common) = common {
            self.place_common(common == 0)?;
        }
        Ok(settled)
    }

    fn find_blocks(&mut self) -> Result<(), Conflict> {
        let blocks = &mut self.blocks;
        blocks.clear();
        blocks.extend(self.clusters.iter().filter(|it| it.is_block()));
        blocks.sort_unstable_by_key(|block| block.first_completion.0);
        let overlap = |pair: &&[Cluster]| pair[1].first_completion.0 < pair[0].last_invocation.0;
        match blocks.windows(2).find(overlap) {
            Some(pair) => Err(pair[0].entered_by(&pair[1])),
            None => Ok(()),
        }
    }

    fn block_around(&self, event: u32) -> Option<&Cluster> {
        let begun = (self.blocks).partition_point(|block| block.first_completion.0 < event);
        let last = self.blocks[..begun].last();
        last.filter(|block| event < block.last_invocation.0)
    }

    /// The time in which a point may be placed, with both its ends moved out of any block.
    fn window(&self, point: &Cluster) -> Result<(u32, u32), Conflict> {
        let (since, due) = (point.last_invocation.0, point.first_completion.0);
        let since = match self.block_around(since) {
            Some(block) if due < block.last_invocation.0 => return Err(block.entered_by(point)),
            Some(block) => block.last_invocation.0,
            None => since,
        };
        let block = self.block_around(due);
        Ok((since, block.map_or(due, |block| block.first_completion.0)))
    }

    fn schedule_common(&mut self, access: &Access) -> Result<(), Conflict> {
        let (since, due) = self.window(&Cluster::of(access))?;
        if access.effect.only_observes() {
            let op = access.op;
            self.moments.push((due, Moment::ReadDue { since, op }));
        } else {
            self.moments.push((since, Moment::WriteBegins { due }));
            self.moments.push((due, Moment::WriteDue));
        }
        Ok(())
    }

    /// Sweeps through time, changing the register only when something is due.
    ///
    /// Waiting is never worse: a later write of the common value serves every waiting read, and hides
    /// every waiting point just before itself. When a read needs one, the write due soonest is spent.
    fn place_common(&mut self, initially: bool) -> Result<(), Conflict> {
        let starts = self.blocks.iter().map(|block| block.first_completion.0);
        self.moments.extend(starts.map(|at| (at, Moment::Block)));
        self.moments.sort_unstable();
        let mut waiting_writes = BinaryHeap::new();
        // Whether the register holds the common value, when that was last written, and when it last gave way.
        let (mut holds, mut written, mut left) = (initially, 0, 0);
        for &(now, moment) in &self.moments {
            match moment {
                Moment::WriteBegins { due } => waiting_writes.push(Reverse(due)),
                Moment::WriteDue if waiting_writes.peek() == Some(&Reverse(now)) => {
                    waiting_writes.pop();
                    (holds, written) = (true, now);
                }
                Moment::ReadDue { since, op } if !holds && left < since => {
                    waiting_writes.pop().ok_or(Conflict::Stuck { op })?;
                    (holds, written) = (true, now);
                }
                Moment::PointDue { since } if holds && written < since => {
                    (holds, left) = (false, now)
                }
                Moment::Block if holds => (holds, left) = (false, now),
                _ => {}
            }
        }
        Ok(())
    }
}
