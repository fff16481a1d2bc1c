//! Telling the trace of long queues, and of what is in them.

use std::sync::Arc;

use ringsim_store::protocol::trace::Strand;
use ringsim_store::protocol::{Message, WorkClass};
use ringsim_store::ring::{NodeId, Partition};
use ringsim_store::time::{Nanos, SECOND};
use ringsim_store::{Key, Map, MessageKind, OpId, Set};

use super::World;
use super::devices::{Device, Job, Purpose, Servers};
use super::work::NOTABLE_WAIT;
use crate::trace::{Backlog, Contents, Queue, What};

/// A shorter mailbox is not worth a word, unless it is slow or its proxy may refuse.
const NOTABLE_LENGTH: usize = 8;

/// One thing in a queue, and its weight.
type Item<'a> = (MessageKind, Option<&'a Key>, OpId, f64);

/// What is known of the queues while the trace is kept in full.
#[derive(Debug, Default)]
pub(super) struct Surveys {
    /// Each queue's contents, how often they have been told since, and how long it then was.
    latest: Map<(NodeId, Queue), (Arc<Contents>, usize, usize)>,
    pub retries: Set<OpId>,
    pub timed_out: Set<OpId>,
}

impl Surveys {
    fn of<'a>(&self, items: impl Iterator<Item = Item<'a>>) -> Contents {
        let (mut it, mut all) = (Contents::default(), 0.0);
        let (mut kinds, mut keys) = (Map::<_, f64>::default(), Map::<_, f64>::default());
        for (mut kind, key, op, weight) in items {
            if kind == MessageKind::Coordinate {
                kind = MessageKind::Put;
            }
            all += weight;
            *kinds.entry(kind).or_default() += weight;
            key.into_iter()
                .for_each(|key| *keys.entry(key).or_default() += weight);
            it.retries += weight * f64::from(self.retries.contains(&op));
            it.abandoned += weight * f64::from(self.timed_out.contains(&op));
        }
        let share = |part: f64| part / f64::max(all, f64::MIN_POSITIVE);
        it.kinds = kinds
            .into_iter()
            .map(|(kind, part)| (kind, share(part)))
            .collect();
        it.kinds.sort_by(|a, b| b.1.total_cmp(&a.1));
        let hottest = keys.into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
        let hottest = hottest.filter(|(_, count)| *count >= NOTABLE_LENGTH as f64);
        it.hottest = hottest.map(|(key, part)| (key.clone(), share(part)));
        (it.retries, it.abandoned) = (share(it.retries), share(it.abandoned));
        it
    }
}

impl World {
    /// Tells of the mailbox that a message has come to, if that is long.
    #[cold]
    pub(super) fn record_mailbox(&mut self, node: NodeId, message: &Message, strand: Strand) {
        let partition = match message {
            Message::Vnode { partition, .. } => *partition,
            Message::Relayed(it) => it.partition,
            _ => return,
        };
        let length = self.node(node).mailbox(partition).len();
        let is_slow = self.machines[node.index()].hardware.backlog() >= NOTABLE_WAIT;
        let may_refuse = self.config.vnode_overload_threshold < 100;
        if length >= NOTABLE_LENGTH || length > 0 && (is_slow || may_refuse) {
            self.record_backlog(node, Queue::Mailbox(partition), length, strand);
        }
    }

    /// Tells of the queue for a device, if that is long.
    #[cold]
    pub(super) fn record_wait(&mut self, node: NodeId, device: Device, strand: Strand) {
        let servers = self.machines[node.index()].hardware.servers(device);
        if servers.backlog() >= NOTABLE_WAIT {
            let (queue, length) = (device.queue(), servers.length());
            self.record_backlog(node, queue, length, strand);
        }
    }

    /// Enters a message in one `way` of a link, and tells of those before it if they take long.
    #[cold]
    pub(super) fn record_transit(
        &mut self,
        node: NodeId,
        way: Queue,
        message: (Nanos, MessageKind, OpId, Nanos),
        strand: Strand,
    ) {
        let (now, pipe) = (self.now, self.machines[node.index()].hardware.pipe_mut(way));
        while pipe.messages.pop_front_if(|it| it.0 <= now).is_some() {}
        pipe.messages.push_back(message);
        let length = pipe.messages.len();
        if message.0 - now >= NOTABLE_WAIT {
            self.record_backlog(node, way, length, strand);
        }
    }

    /// Tells of a write that a faulty disk works on `until` then.
    #[cold]
    pub(super) fn record_slowness(&mut self, node: NodeId, until: Nanos, job: &Job) {
        if let Purpose::Vnode(partition, work, _) = job.purpose
            && matches!(work.class, WorkClass::Write | WorkClass::Open)
            && let Some(fault) = self.machines[node.index()]
                .hardware
                .slowed_by(Some(partition))
        {
            self.record(&mut { job.strand }, node, |_| {
                (What::Slowed(partition, until), Some(fault))
            });
        }
    }

    fn record_backlog(&mut self, node: NodeId, queue: Queue, length: usize, mut strand: Strand) {
        let contents = match self.surveys.latest.get_mut(&(node, queue)) {
            Some((contents, told, was)) if (*told + was.abs_diff(length)) * 8 < length => {
                *told += 1;
                contents.clone()
            }
            _ => {
                let contents = Arc::new(self.survey(node, queue));
                (self.surveys.latest).insert((node, queue), (contents.clone(), 1, length));
                contents
            }
        };
        let hardware = &self.machines[node.index()].hardware;
        let (mut busy, slow_cpu) = (Vec::new(), hardware.slow_cpu.flatten());
        let fault = match queue {
            Queue::Mailbox(partition) => {
                let cpu = hardware.cpu.as_ref().map(|it| (Queue::Cpu, it));
                let disk = hardware.shares_disk(partition, WorkClass::Write);
                let devices = cpu
                    .into_iter()
                    .chain(disk.then_some((Queue::Disk, &hardware.disk)));
                busy.extend(devices.map(|(name, it)| (name, it.recent_share(self.now, SECOND))));
                hardware.slowed_by(Some(partition)).or(slow_cpu)
            }
            Queue::Cpu => slow_cpu,
            Queue::Disk => hardware.slowed_by(None),
            Queue::LinkOut | Queue::LinkIn => None,
        };
        let backlog = Backlog {
            queue,
            length,
            contents,
            busy,
        };
        self.record(&mut strand, node, |_| {
            (What::Queued(Box::new(backlog)), fault)
        });
    }

    fn survey(&self, node: NodeId, queue: Queue) -> Contents {
        let (hardware, surveys) = (&self.machines[node.index()].hardware, &self.surveys);
        let tasks = |partition: Partition| {
            let mailbox = self.node(node).mailbox(partition);
            mailbox.map(|(task, op)| (task.kind(), task.key(), op, 1.0))
        };
        let item = |job: &Job| match job.purpose {
            Purpose::Vnode(_, work, _) if work.class == WorkClass::Fold => {
                Some((MessageKind::Scan, None, job.strand.op, 1.0))
            }
            Purpose::Vnode(partition, ..) => tasks(partition).next(),
            Purpose::Request { .. } => Some((MessageKind::Request, None, job.strand.op, 1.0)),
            Purpose::Chore(kind, _) => Some((kind, None, job.strand.op, 1.0)),
        };
        match queue {
            Queue::Mailbox(partition) => surveys.of(tasks(partition)),
            Queue::Cpu => {
                let jobs = hardware.cpu.iter().flat_map(Servers::waiting);
                surveys.of(jobs.filter_map(item))
            }
            Queue::Disk => surveys.of(hardware.disk.waiting().filter_map(item)),
            way => {
                let messages = hardware.pipe(way).messages.iter();
                surveys.of(messages.map(|&(_, kind, op, time)| (kind, None, op, time as f64)))
            }
        }
    }
}
