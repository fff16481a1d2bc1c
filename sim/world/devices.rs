//! What a machine's work shares and waits for: its cores, its disk, and each way of its link.

use std::collections::VecDeque;

use ringsim_store::protocol::trace::Strand;
use ringsim_store::protocol::{Timer, Work};
use ringsim_store::ring::Partition;
use ringsim_store::time::{MILLISECOND, Nanos};
use ringsim_store::{MessageKind, OpId, Ticket};

use crate::trace::Queue;

/// The grain of the record of how busy a device was.
const BIN: Nanos = 100 * MILLISECOND;
/// The most of one job that is entered in it.
const LONGEST_ENTRY: Nanos = 36_000 * BIN;

/// The devices at which jobs take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Device {
    Cpu,
    Disk,
}

impl Device {
    /// The trace's name for the jobs that wait for it.
    pub fn queue(self) -> Queue {
        match self {
            Device::Cpu => Queue::Cpu,
            Device::Disk => Queue::Disk,
        }
    }
}

#[derive(Debug)]
pub(super) struct Job {
    pub strand: Strand,
    pub purpose: Purpose,
}

#[derive(Debug)]
pub(super) enum Purpose {
    /// A vnode's work, after which its timer fires.
    Vnode(Partition, Work, Timer),
    /// Coordinating a client's request, as so many gets and puts.
    Request { ticket: Ticket, gets: u8, puts: u8 },
    /// Work of this length that nothing waits for.
    Chore(MessageKind, Nanos),
}

impl Job {
    #[inline]
    fn is_request(&self) -> bool {
        matches!(self.purpose, Purpose::Request { .. })
    }
}

/// Some servers, and the jobs that wait for the first of them to be free.
///
/// New requests wait in a line of their own, and while both lines have jobs each gets half of the
/// time. In one line, a flood of requests would starve the vnodes, each of which has only one
/// place in it, where Erlang lets a process go through many messages in its turn.
#[derive(Debug, Default)]
pub(super) struct Servers {
    count: usize,
    busy: usize,
    /// Other jobs, and requests.
    lines: [VecDeque<Job>; 2],
    /// How much more time the requests have had, since both lines last began to have jobs.
    lead: i64,
    /// A running mean of its jobs' lengths.
    usual: Nanos,
    /// The time of the jobs in each bin that had any, in order. A short job counts where it began.
    record: Vec<(u64, Nanos)>,
}

impl Servers {
    pub fn new(count: usize) -> Servers {
        Servers {
            count,
            ..Servers::default()
        }
    }

    /// Gives the job back if there is a server for it now.
    #[inline]
    pub fn admit(&mut self, job: Job) -> Option<Job> {
        if self.busy == self.count {
            self.lines[usize::from(job.is_request())].push_back(job);
            return None;
        }
        self.busy += 1;
        Some(job)
    }

    /// A job has ended. Gives the one that takes its server.
    #[inline]
    pub fn release(&mut self) -> Option<Job> {
        let [others, requests] = &mut self.lines;
        let next = match (others.is_empty(), requests.is_empty()) {
            (false, false) if self.lead < 0 => requests.pop_front(),
            (false, false) => others.pop_front(),
            _ => {
                self.lead = 0;
                others.pop_front().or_else(|| requests.pop_front())
            }
        };
        self.busy -= usize::from(next.is_none());
        next
    }

    /// Forgets every job, and the time that they would have taken after `now`.
    pub fn clear(&mut self, now: Nanos) {
        while self.record.pop_if(|it| it.0 > now / BIN).is_some() {}
        self.busy = 0;
        self.lines = Default::default();
    }

    pub fn waiting(&self) -> impl Iterator<Item = &Job> {
        self.lines.iter().flatten()
    }

    #[inline]
    pub fn length(&self) -> usize {
        self.lines[0].len() + self.lines[1].len()
    }

    /// A job begins `now`, and takes this long.
    #[inline]
    pub fn note(&mut self, job: &Job, now: Nanos, time: Nanos) {
        self.lead += if job.is_request() { 1 } else { -1 } * time.cast_signed();
        self.usual = self.usual - self.usual / 8 + time / 8;
        match self.record.last_mut() {
            Some((bin, busy)) if *bin == now / BIN && time <= BIN => *busy += time,
            _ => self.enter(now, time),
        }
    }

    #[cold]
    fn enter(&mut self, now: Nanos, time: Nanos) {
        let mut add = |bin, busy| match self.record.binary_search_by_key(&bin, |it| it.0) {
            Ok(at) => self.record[at].1 += busy,
            Err(at) => self.record.insert(at, (bin, busy)),
        };
        if time <= BIN {
            return add(now / BIN, time);
        }
        let end = now + time.min(LONGEST_ENTRY);
        for bin in now / BIN..end.div_ceil(BIN) {
            add(bin, end.min((bin + 1) * BIN) - now.max(bin * BIN));
        }
    }

    /// About how long the last job will wait.
    #[inline]
    pub fn backlog(&self) -> Nanos {
        match self.length() {
            0 => 0,
            jobs => self.usual.saturating_mul(jobs as u64) / self.count as u64,
        }
    }

    fn share(&self, busy: Nanos, stretch: Nanos) -> f64 {
        (busy as f64 / stretch as f64 / self.count as f64).min(1.0)
    }

    /// The share of the `stretch` before `now` for which it was busy.
    pub fn recent_share(&self, now: Nanos, stretch: Nanos) -> f64 {
        let bins = now.saturating_sub(stretch) / BIN..now / BIN;
        let recent = self.record.iter().rev().take_while(|it| it.0 >= bins.start);
        let busy = recent.filter(|it| it.0 < bins.end).map(|it| it.1).sum();
        self.share(busy, (bins.end - bins.start).max(1) * BIN)
    }

    /// The same, of its busiest stretch.
    pub fn peak_share(&self, stretch: Nanos) -> f64 {
        let (bins, stretch) = match stretch {
            0 => (1, BIN),
            // It may lie across two bins.
            1..BIN => (2, stretch),
            _ => (stretch / BIN, stretch / BIN * BIN),
        };
        let (mut first, mut busy, mut most) = (0, 0, 0);
        for &(bin, time) in &self.record {
            busy += time;
            while self.record[first].0 + bins <= bin {
                busy -= self.record[first].1;
                first += 1;
            }
            most = most.max(busy);
        }
        self.share(most, stretch)
    }
}

/// One way of a link. It carries messages in turn, and its speed never changes.
#[derive(Debug, Default)]
pub(super) struct Pipe {
    free_at: Nanos,
    /// When each message that has a long wait will have passed, and how many events came before it.
    late: VecDeque<(Nanos, u64)>,
    /// For the trace: when each message will have passed, and what it is.
    pub messages: VecDeque<(Nanos, MessageKind, OpId, Nanos)>,
}

impl Pipe {
    /// How long from `now` until a message that needs `time` has passed.
    #[inline]
    pub fn carry(&mut self, now: Nanos, time: Nanos) -> Nanos {
        self.free_at = self.free_at.max(now).saturating_add(time);
        self.free_at - now
    }

    /// The last message has a long wait. It is the event after the first `pushed`.
    #[cold]
    pub fn note_late(&mut self, now: Nanos, pushed: u64) {
        while self.late.pop_front_if(|it| it.0 <= now).is_some() {}
        self.late.push_back((self.free_at, pushed));
    }

    /// How many events came before the first such message that has yet to pass.
    pub fn first_unsent(&self, now: Nanos) -> Option<u64> {
        self.late.iter().find(|it| it.0 > now).map(|it| it.1)
    }
}
