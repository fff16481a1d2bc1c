//! The machine under each node: its process, its disk and its clock.

use ringsim_store::node::{ANNOUNCE_EVERY, Ending, Wipe};
use ringsim_store::protocol::trace::Strand;
use ringsim_store::protocol::{Message, Task, Timer};
use ringsim_store::ring::{NodeId, NodeSet, Partition};
use ringsim_store::time::Nanos;
use ringsim_store::{Io, MessageKind, Node};

use super::World;
use super::clock::Clock;
use super::connections::Link;
use super::hardware::{DiskFault, Hardware};
use super::queue::Event;
use crate::trace::{Loss, What};

/// The state of a node's process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// There has never been a node of this number.
    Absent,
    /// It is running.
    Running,
    /// It is frozen. What reaches it waits.
    Paused,
    /// It is not running, and can be started.
    Stopped,
    /// It is gone for good.
    Lost,
}

impl State {
    /// Whether the process exists.
    #[inline]
    pub fn is_alive(self) -> bool {
        matches!(self, State::Running | State::Paused)
    }
}

#[derive(Debug)]
pub(super) struct Machine {
    pub node: Node,
    pub state: State,
    /// Counts the ends of its process.
    pub boot: u32,
    pub clock: Clock,
    /// What has reached it while paused.
    pub inbox: Vec<Event>,
    pub hardware: Hardware,
}

impl World {
    /// A node, to look at.
    ///
    /// # Panics
    /// If its number is above all that there have been.
    #[inline]
    pub fn node(&self, id: NodeId) -> &Node {
        &self.machines[id.index()].node
    }

    /// The state of a node's process.
    #[inline]
    pub fn state(&self, id: NodeId) -> State {
        let machine = self.machines.get(id.index());
        machine.map_or(State::Absent, |machine| machine.state)
    }

    /// How many times a node's process has ended.
    #[cfg(madsim)]
    pub(crate) fn deaths(&self, id: NodeId) -> u32 {
        self.machines[id.index()].boot
    }

    fn nodes_where(&self, wanted: impl Fn(State) -> bool) -> NodeSet {
        let machines = self.machines.iter().filter(|m| wanted(m.state));
        machines.map(|machine| machine.node.id()).collect()
    }

    /// The highest number that a node has had.
    #[inline]
    pub fn highest_node(&self) -> NodeId {
        NodeId(self.machines.len() as u16)
    }

    /// Every node that there has been.
    pub fn nodes(&self) -> NodeSet {
        self.nodes_where(|state| state != State::Absent)
    }

    /// The nodes that are running, and not paused.
    pub fn running(&self) -> NodeSet {
        self.nodes_where(|state| state == State::Running)
    }

    /// Gives `node` a machine, in place of any of its number. It is not yet running.
    pub(super) fn install(&mut self, node: Node) {
        let id = node.id();
        while self.machines.len() <= id.index() {
            let spare = NodeId::from_index(self.machines.len());
            self.machines.push(Machine {
                node: Node::new(
                    spare,
                    node.ring().clone(),
                    NodeSet::from_iter([spare]),
                    node.catalog().clone(),
                ),
                state: State::Absent,
                boot: 0,
                clock: Clock::default(),
                inbox: Vec::new(),
                hardware: Hardware::new(self.disk_latency.clone(), self.hardware.clone()),
            });
        }
        let count = self.machines.len();
        self.links.resize_with(count * count, Link::default);
        for peer in self.nodes().iter() {
            let split = self.are_split(id, peer);
            self.link_mut(id, peer).split = split;
            self.link_mut(peer, id).split = split;
        }
        let machine = &mut self.machines[id.index()];
        (machine.node, machine.state) = (node, State::Stopped);
        self.set_disk(id, None, DiskFault::default());
        self.set_cpu(id, 1.0);
    }

    pub(super) fn switch_on(&mut self, id: NodeId, boot: fn(&mut Node, &mut Io)) {
        let machine = &mut self.machines[id.index()];
        machine.state = State::Running;
        let run = u64::from(id.0) << 32 | u64::from(machine.boot);
        self.link_mut(id, id).open = true;
        self.with_node(id, Strand::new(self.cause.named("boot").with(run)), boot);
    }

    /// Starts a stopped node. Returns whether it was stopped.
    pub fn start(&mut self, id: NodeId, silent: bool) -> bool {
        let stopped = self.state(id) == State::Stopped;
        if stopped {
            self.record_change(id, What::Started, self.outage(id));
            self.switch_on(id, Node::restart);
            self.reconnect(silent);
        }
        stopped
    }

    /// Ends a node's process. Returns whether there was one. Its peers hear at once that its
    /// connections have closed, unless the power went or a link is blocked.
    pub fn end(&mut self, id: NodeId, ending: Ending) -> bool {
        if !self.state(id).is_alive() {
            return false;
        }
        self.record_change(id, What::Ended, self.faults.being_caused);
        let closes = ending != Ending::PowerOff;
        for peer in self.nodes().iter() {
            let link = self.link_mut(id, peer);
            let parting = closes && peer != id && link.open;
            link.draining = parting.then_some(link.connection);
            self.link_mut(peer, id).draining = None;
            self.close(id, peer);
        }
        let busy = !self.node(id).is_idle() || self.node(id).has_seats();
        if self.with_node(id, Strand::new(self.cause), |node, io| node.end(ending, io)) || busy {
            self.faults.harmed.insert(id);
        }
        let machine = &mut self.machines[id.index()];
        (machine.state, machine.boot) = (State::Stopped, machine.boot + 1);
        self.engines.forget(id.index());
        self.empty_inbox(id);
        self.drop_work(id);
        self.disconnect_clients(id);
        self.rewire(|world, of, by| closes && of == id && !world.link(of, by).is_blocked());
        true
    }

    /// Kills a node and destroys its disk. Returns whether it was still there.
    pub fn destroy(&mut self, id: NodeId) -> bool {
        if matches!(self.state(id), State::Absent | State::Lost) {
            return false;
        }
        self.end(id, Ending::Kill);
        if self.wipe(id, &Wipe::default()) > 0 {
            self.faults.harmed.insert(id);
        }
        self.machines[id.index()].state = State::Lost;
        true
    }

    /// Freezes a node. Returns whether it was running.
    pub fn pause(&mut self, id: NodeId) -> bool {
        let running = self.state(id) == State::Running;
        if running {
            self.record_change(id, What::Paused, self.faults.being_caused);
            self.machines[id.index()].state = State::Paused;
            self.limit_patience_at(id);
            self.rewire(|_, _, _| false);
        }
        running
    }

    /// Thaws a node. Returns whether it was paused.
    pub fn resume(&mut self, id: NodeId, silent: bool) -> bool {
        let paused = self.state(id) == State::Paused;
        if paused {
            self.record_change(id, What::Resumed, self.outage(id));
            self.machines[id.index()].state = State::Running;
            if silent {
                self.put_off_announcement(id);
            }
            self.empty_inbox(id);
            self.reconnect(silent);
        }
        paused
    }

    /// An announcement that is overdue would reach the peers at once. Real ones go out before the
    /// connections are back.
    fn put_off_announcement(&mut self, id: NodeId) {
        let inbox = &mut self.machines[id.index()].inbox;
        let is_it =
            |it: &mut Event| matches!(it, Event::Timer { timer, .. } if *timer == Timer::Announce);
        for event in inbox.extract_if(.., is_it) {
            let draw = self.cause.named("thaw").with(id.0.into()).with(self.now);
            self.queue
                .push_timer(self.now + draw.below(ANNOUNCE_EVERY), event);
        }
    }

    fn empty_inbox(&mut self, id: NodeId) {
        for event in std::mem::take(&mut self.machines[id.index()].inbox) {
            self.queue.push_message(self.now, event);
        }
    }

    /// Erases data from a node, with the copies of finished writes that are still on their way
    /// there. Returns how many objects that was.
    pub fn wipe(&mut self, id: NodeId, wipe: &Wipe) -> usize {
        self.touch_node(id);
        let open = self.clients.open_ops();
        let late = self.take_packets(|packet| match &packet.message {
            Message::Vnode {
                partition,
                task: Task::Put { object, .. },
                ..
            } if packet.to == id && !open.contains(&packet.strand.op) => {
                wipe.partition.is_none_or(|only| only == *partition)
                    && wipe.key.as_ref().is_none_or(|only| only == object.key())
            }
            _ => false,
        });
        late.iter().for_each(|it| self.lose(it, Loss::Wiped));
        late.len() + self.with_node(id, Strand::new(self.cause), |node, io| node.wipe(wipe, io))
    }

    /// Sets what is wrong with the disk of one of a node's vnodes, or of all.
    pub fn set_disk(&mut self, id: NodeId, partition: Option<Partition>, fault: DiskFault) {
        self.machines[id.index()]
            .hardware
            .set(partition, (fault, self.faults.being_caused));
        self.review_faults();
    }

    /// `at` is a reading of the node's own clock.
    pub(super) fn set_timer(&mut self, node: NodeId, at: Nanos, strand: Strand, timer: Timer) {
        let at = self.machines[node.index()].clock.time_of(at).max(self.now);
        let event = Event::Timer {
            node,
            boot: self.machines[node.index()].boot,
            strand,
            timer,
        };
        self.queue.push_timer(at, event);
    }

    pub(super) fn on_timer(&mut self, node: NodeId, boot: u32, mut strand: Strand, timer: Timer) {
        let machine = &mut self.machines[node.index()];
        match machine.state {
            _ if machine.boot != boot => {}
            State::Paused => machine.inbox.push(Event::Timer {
                node,
                boot,
                strand,
                timer,
            }),
            _ => {
                self.record(&mut strand, node, |_| (What::Woke(timer.clone()), None));
                match timer {
                    Timer::Exchange if self.node(node).is_mending() => self.poll_mailboxes(node),
                    Timer::Mended => {
                        let time = self.machines[node.index()]
                            .hardware
                            .time_for_own_read(strand.cause);
                        self.start_chore(node, MessageKind::AntiEntropy, time, strand);
                    }
                    _ => {}
                }
                match timer {
                    Timer::Pulse if self.is_calm() => self.with_node(node, strand, Node::doze),
                    _ => self.with_node(node, strand, |node, io| node.wake(timer, io)),
                }
            }
        }
    }
}
