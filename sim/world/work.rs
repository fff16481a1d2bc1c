//! The way of work through a machine: its turn on a core, then on the disk, and a message's on a link.

use ringsim_store::protocol::trace::Strand;
use ringsim_store::protocol::{Timer, Work, WorkClass};
use ringsim_store::ring::{NodeId, Partition};
use ringsim_store::time::{MILLISECOND, Nanos, SECOND};
use ringsim_store::{Message, MessageKind};

use super::devices::{Device, Job, Purpose};
use super::queue::Event;
use super::{State, World};
use crate::history::History;
use crate::trace::{Loss, Queue};

/// A shorter wait for a device is not worth a word in the trace, or a client's timer.
pub(super) const NOTABLE_WAIT: Nanos = 10 * MILLISECOND;
/// The stretch over which `cpu_peak` is taken.
const PEAK: Nanos = 10 * SECOND;

/// What has been sent from one node to another.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traffic {
    pub messages: u64,
    pub bytes: u64,
    pub cross_zone_bytes: u64,
}

impl World {
    /// Sets the speed of a node's cores, as a share of their own. Work in hand keeps its pace.
    pub fn set_cpu(&mut self, id: NodeId, speed: f64) {
        let fault = self.faults.being_caused;
        self.machines[id.index()].hardware.set_speed(speed, fault);
        if speed < 1.0 {
            self.limit_patience_at(id);
        }
        self.review_faults();
    }

    /// Enters in `history` what the run has cost so far.
    pub fn enter_costs(&self, history: &mut History) {
        let stretch = history.working_time().min(PEAK);
        let cpus = self
            .machines
            .iter()
            .filter_map(|it| it.hardware.cpu.as_ref());
        let totals = &mut history.totals;
        totals.cpu_peak = cpus.map(|it| it.peak_share(stretch)).reduce(f64::max);
        totals.messages = self.traffic.messages;
        totals.bytes_sent = self.traffic.bytes;
        totals.cross_zone_bytes = self.traffic.cross_zone_bytes;
    }

    /// Has a vnode's work done, and then fires its timer.
    #[inline]
    pub(super) fn start_work(
        &mut self,
        node: NodeId,
        strand: Strand,
        (partition, work, timer): (Partition, Work, Timer),
    ) {
        if work.class != WorkClass::Fold {
            self.touch_hardware(node);
        }
        let purpose = Purpose::Vnode(partition, work, timer);
        let has_cpu = self.machines[node.index()].hardware.cpu.is_some();
        match has_cpu && work.class != WorkClass::Open {
            true => self.enqueue(node, Device::Cpu, Job { strand, purpose }),
            false => self.go_to_disk(node, Job { strand, purpose }, false),
        }
    }

    /// Takes a share of a node's cores for the entries of a message that it has been sent.
    #[inline]
    pub(super) fn charge_for(&mut self, node: NodeId, message: &Message, strand: Strand) {
        if let Message::Scan(_) | Message::Job(_) | Message::Exchange(_) = message {
            let (kind, hardware) = (message.identity().0, &self.machines[node.index()].hardware);
            let time = hardware.time_for_entries(kind, message.entries(), strand.cause);
            self.start_chore(node, kind, time, strand);
        }
    }

    pub(super) fn start_chore(
        &mut self,
        node: NodeId,
        kind: MessageKind,
        time: Nanos,
        strand: Strand,
    ) {
        if time > 0 && self.machines[node.index()].hardware.cpu.is_some() {
            let purpose = Purpose::Chore(kind, time);
            self.enqueue(node, Device::Cpu, Job { strand, purpose });
        }
    }

    #[inline]
    pub(super) fn enqueue(&mut self, node: NodeId, device: Device, job: Job) {
        let strand = job.strand;
        match self.machines[node.index()]
            .hardware
            .servers(device)
            .admit(job)
        {
            Some(job) => self.serve(node, device, job),
            None if self.trace.is_full() => self.record_wait(node, device, strand),
            None => {}
        }
    }

    #[inline]
    fn serve(&mut self, node: NodeId, device: Device, job: Job) {
        let machine = &mut self.machines[node.index()];
        let (boot, time) = (machine.boot, machine.hardware.time_on(device, &job));
        machine.hardware.servers(device).note(&job, self.now, time);
        if device == Device::Disk && self.trace.is_full() {
            self.record_slowness(node, self.now + time, &job);
        }
        let event = Event::Served {
            node,
            boot,
            device,
            job,
        };
        self.queue.push_message(self.now + time, event);
    }

    #[inline]
    pub(super) fn on_served(&mut self, node: NodeId, boot: u32, device: Device, job: Job) {
        let machine = &mut self.machines[node.index()];
        if machine.boot != boot {
            return;
        }
        if machine.state == State::Paused {
            return machine.inbox.push(Event::Served {
                node,
                boot,
                device,
                job,
            });
        }
        if let Some(next) = machine.hardware.servers(device).release() {
            self.serve(node, device, next);
        }
        match job.purpose {
            Purpose::Vnode(..) if device == Device::Cpu => self.go_to_disk(node, job, true),
            Purpose::Vnode(.., timer) => self.on_timer(node, boot, job.strand, timer),
            Purpose::Request { ticket, puts, .. } => {
                self.machines[node.index()].hardware.requests[usize::from(puts > 0)] -= 1;
                self.hand_over(ticket, node, job.strand);
            }
            Purpose::Chore(..) => {}
        }
    }

    /// Takes a vnode's work on from the core, if it `has_run` on one.
    #[inline]
    fn go_to_disk(&mut self, node: NodeId, job: Job, has_run: bool) {
        let machine = &self.machines[node.index()];
        let (Purpose::Vnode(partition, work, _), boot) = (&job.purpose, machine.boot) else {
            return;
        };
        if machine.hardware.shares_disk(*partition, work.class) {
            return self.enqueue(node, Device::Disk, job);
        }
        let time = machine.hardware.time_on(Device::Disk, &job);
        if self.trace.is_full() {
            self.record_slowness(node, self.now + time, &job);
        }
        let (Purpose::Vnode(.., timer), strand) = (job.purpose, job.strand) else {
            return;
        };
        match time {
            0 if has_run => self.on_timer(node, boot, strand, timer),
            _ => self.queue.push_timer(
                self.now + time,
                Event::Timer {
                    node,
                    boot,
                    strand,
                    timer,
                },
            ),
        }
    }

    /// How long a message of `bytes` takes to pass one way of a node's link, with its wait.
    #[inline]
    pub(super) fn carry(
        &mut self,
        node: NodeId,
        way: Queue,
        bytes: usize,
        kind: MessageKind,
        strand: Strand,
    ) -> Nanos {
        let Some(bandwidth) = self.bandwidth else {
            return 0;
        };
        let (time, hardware) = (
            bandwidth.time_for(bytes),
            &mut self.machines[node.index()].hardware,
        );
        let delay = hardware.pipe_mut(way).carry(self.now, time);
        if delay >= NOTABLE_WAIT && way == Queue::LinkOut {
            (hardware.pipe_mut(way)).note_late(self.now, self.queue.pushed());
        }
        if self.trace.is_full() {
            self.record_transit(node, way, (self.now + delay, kind, strand.op, time), strand);
        }
        delay
    }

    /// Ends the work of a node whose process has ended.
    pub(super) fn drop_work(&mut self, node: NodeId) {
        self.drop_unsent(node);
        self.machines[node.index()].hardware.reset(self.now);
        self.clients.drop_queued(node);
    }

    /// Loses the messages and responses that still wait for a node's link. Those with only a short
    /// wait count as sent, as what is in a socket's buffer does.
    fn drop_unsent(&mut self, node: NodeId) {
        let pipe = self.machines[node.index()].hardware.pipe(Queue::LinkOut);
        let Some(pushed) = pipe.first_unsent(self.now) else {
            return;
        };
        let unsent = self.queue.take_since(pushed, |event| match event {
            Event::Response(ticket, ..) => self.clients.node_of(*ticket) == Some(node),
            _ => (event.packet()).is_some_and(|it| it.from == node && it.to != node),
        });
        for event in unsent {
            if let Event::Response(ticket, ..) = event {
                self.clients.withdraw_response(ticket);
            } else if let Some(packet) = event.packet() {
                self.lose(packet, Loss::Disconnected);
            }
        }
    }

    /// Lets a node's anti-entropy ask every connected node for its longest mailbox. A machine that
    /// does not answer counts as the worst.
    #[cold]
    pub(super) fn poll_mailboxes(&mut self, node: NodeId) {
        let longest = |peer| match self.hardware.is_some() && !self.can_talk(node, peer) {
            true => usize::MAX,
            false => self.node(peer).longest_mailbox(),
        };
        let longest = self.node(node).sees_up().iter().map(longest).max();
        self.machines[node.index()].hardware.longest_mailbox = longest.unwrap_or(0);
    }
}
