//! From the vnodes' batches to a client's chunks and pages.

use super::merge::Merge;
use super::{Continuation, End, Hit, Page};
use crate::index::Batch;
use crate::protocol::{RequestId, Response};

/// The results of an index query or key listing, on their way through the coordinator.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Results {
    /// Absent where no order is promised.
    merge: Option<Merge<Hit>>,
    /// What could be sent now.
    ready: Vec<Hit>,
    /// How many more results fit on the page.
    room: usize,
    last_sent: Option<Hit>,
    stream: bool,
    /// How many more results to send before standing still.
    pub hold_after: Option<usize>,
}

impl Results {
    /// For a page of at most `room` results, sorted from `sorted` vnodes if that is given.
    pub fn new(scan: &super::Scan, sorted: Option<usize>, room: usize) -> Results {
        Results {
            merge: sorted.map(Merge::new),
            ready: Vec::new(),
            room,
            last_sent: None,
            stream: scan.stream,
            hold_after: scan.hold_after,
        }
    }

    pub(super) fn add(&mut self, vnode: usize, batch: Batch) {
        match &mut self.merge {
            Some(merge) => {
                merge.add(vnode, batch.hits, batch.last);
                self.ready.extend(merge.take());
            }
            None => self.ready.extend(batch.hits),
        }
        self.ready.truncate(self.room);
    }

    /// Whether to acknowledge a vnode's batch now. Riak always does. A sorted scan that is going
    /// to stand still waits until the merge has used the batch, so that no cursor runs far ahead
    /// of the place where it stops.
    pub fn wants(&self, vnode: usize) -> bool {
        self.hold_after.is_none() || self.merge.as_ref().is_none_or(|merge| merge.needs(vnode))
    }

    /// What to tell the client of the scan `id` now, given whether all vnodes have `ended`.
    pub fn response(&mut self, id: RequestId, ended: bool) -> Option<Response> {
        let count = self.ready.len();
        let (hits, end) = if let Some(hold) = self.hold_after.filter(|&hold| hold <= count) {
            (self.take(hold), End::Held(id))
        } else if count == self.room {
            let hits = self.take(count);
            let Hit { term, key } = self.last_sent.take()?;
            let key = key.name().clone();
            (hits, End::More(Continuation { term, key }.encode()))
        } else if ended {
            (self.take(count), End::Done)
        } else {
            return (self.stream && count > 0).then(|| Response::Chunk(self.take(count).into()));
        };
        Some(Response::Page(Box::new(Page { hits, end })))
    }

    fn take(&mut self, count: usize) -> Vec<Hit> {
        let later = self.ready.split_off(count);
        let hits = std::mem::replace(&mut self.ready, later);
        self.room -= count;
        self.hold_after = self.hold_after.map(|hold| hold - count);
        self.last_sent = hits.last().cloned().or(self.last_sent.take());
        hits
    }
}
