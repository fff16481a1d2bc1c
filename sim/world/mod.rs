//! The simulated world: nodes, the links and clients around them, their faults, and one clock.
//!
//! A [`World`] is a plain value. [`World::step`] moves it on, and nothing else does.

mod backlogs;
mod clients;
mod clock;
mod conditions;
mod connections;
mod devices;
mod ensembles;
mod faults;
mod filters;
mod hardware;
mod idle;
mod latency;
mod machines;
mod membership;
mod properties;
mod queue;
mod resends;
mod trace;
mod wire;
mod work;

use std::collections::VecDeque;

use ringsim_store::protocol::trace::{Strand, Trace};
use ringsim_store::ring::{NodeId, NodeSet};
use ringsim_store::time::Nanos;
use ringsim_store::{Cause, Config, Effect, Io, Node, Response};

pub use clients::Sender;
pub use faults::Scope;
pub use filters::{Filter, Selector};
pub use hardware::DiskFault;
pub use latency::draw_from;
pub use machines::State;
pub use wire::{Quality, Rule};

use crate::history::{Endings, FaultId};
use crate::scenario::{self, Network, Scenario, TimeRange};
use crate::script::Engines;
use crate::trace::Observer;
use clients::Clients;
use connections::Link;
use faults::Faults;
use filters::Passage;
use machines::Machine;
use queue::{Event, Packet, Queue};

/// Tells the world's driver what a [`Notice`] is for. The driver chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token(pub u64);

/// Something that the world's driver is waiting for.
#[derive(Debug)]
pub enum Notice {
    /// A response has reached its client.
    Response(Token, Response),
    /// The time of an alarm has come.
    Alarm(Token),
}

/// A cluster and its surroundings.
pub struct World {
    now: Nanos,
    /// The key of the draws that belong to no operation.
    cause: Cause,
    queue: Queue,
    machines: Vec<Machine>,
    /// One for each sender and receiver.
    links: Vec<Link>,
    /// The groups of the current partition.
    groups: Vec<NodeSet>,
    /// The nodes that are being taken out of the cluster, or have been, each with its
    /// replacement and the fault that does it.
    retired: ringsim_store::Map<NodeId, (Option<NodeId>, FaultId)>,
    network: Network,
    rules: Vec<Rule>,
    /// Whether there is a rule, or a degraded link.
    has_exceptions: bool,
    filters: Vec<Filter>,
    /// Held messages that have been let through singly, and have yet to arrive.
    passes: Vec<Passage>,
    detect_after: TimeRange,
    disk_latency: Option<scenario::Latency>,
    hardware: Option<scenario::Machines>,
    bandwidth: Option<scenario::Bandwidth>,
    /// By node: the place of its zone, if it is in one.
    zones: Vec<Option<u16>>,
    /// Whether a link has ever had to send a message again.
    has_stalled: bool,
    clients: Clients,
    faults: Faults,
    config: Config,
    /// Runs users' functions, in a context of its own for each node.
    pub engines: Engines,
    effects: VecDeque<(Strand, Effect)>,
    trace: Trace,
    observers: Vec<Box<dyn Observer>>,
    endings: Endings,
    traffic: work::Traffic,
    surveys: backlogs::Surveys,
    last_mended: Nanos,
    /// When a fault last began or ended, a connection was given up, or the ring was on the move.
    last_upheaval: Nanos,
    /// When a client's request or a message of an election was last sent.
    last_stir: Nanos,
    has_ensembles: bool,
    /// When to ask next whether there is idle time to pass over.
    next_look: Nanos,
}

impl World {
    /// A cluster at rest, as `scenario` describes it. Its steps and workloads are the driver's.
    pub fn new(scenario: &Scenario, seed: u64, engines: Engines) -> World {
        let cluster = &scenario.cluster;
        let mut world = World {
            now: 0,
            cause: Cause(scenario.timing.unwrap_or(seed)).named("world"),
            queue: Queue::default(),
            machines: Vec::new(),
            links: Vec::new(),
            groups: Vec::new(),
            retired: Default::default(),
            network: scenario.network.clone(),
            rules: Vec::new(),
            has_exceptions: false,
            filters: Vec::new(),
            passes: Vec::new(),
            detect_after: cluster.detect_after,
            disk_latency: cluster.disk_latency.clone(),
            hardware: scenario.machines.clone(),
            bandwidth: scenario.machines.as_ref().and_then(|it| it.bandwidth),
            zones: cluster.zone_places(),
            has_stalled: false,
            clients: Clients::default(),
            faults: Faults::default(),
            config: cluster.config(),
            engines,
            effects: VecDeque::new(),
            trace: Trace::default(),
            observers: Vec::new(),
            endings: Endings::default(),
            traffic: Default::default(),
            surveys: Default::default(),
            last_mended: 0,
            last_upheaval: 0,
            last_stir: 0,
            has_ensembles: false,
            next_look: idle::LOOK_EVERY,
        };
        if tracing::enabled!(target: "ringsim::trace", tracing::Level::DEBUG) {
            world.watch(Box::new(move |event: &crate::trace::Event| {
                trace::log(seed, event)
            }));
        }
        let (ring, members) = (cluster.ring(), NodeSet::first(cluster.nodes));
        let (catalog, locations) = (scenario.catalog(), cluster.claim_locations());
        for id in members.iter() {
            let node = Node::new(id, ring.clone(), members, catalog.clone());
            world.install(node.with_locations(locations.clone()));
        }
        for id in members.iter() {
            world.switch_on(id, Node::boot);
        }
        for link in &mut world.links {
            link.open = true;
        }
        world
    }

    /// The time since the run began.
    #[inline]
    pub fn now(&self) -> Nanos {
        self.now
    }

    /// When the next event is due.
    pub fn next_time(&self) -> Option<Nanos> {
        self.queue.next_time()
    }

    /// The cluster's settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// When handoff last moved anything, or anti-entropy last found a difference.
    pub fn last_mended(&self) -> Nanos {
        self.last_mended
    }

    /// Asks for a [`Notice::Alarm`] at a time.
    pub fn alarm(&mut self, at: Nanos, token: Token) {
        self.queue.push_timer(at.max(self.now), Event::Alarm(token));
    }

    /// Runs events until there is something to tell the driver. If there is nothing up to `limit`,
    /// the clock is left there.
    #[inline]
    pub fn step(&mut self, limit: Nanos) -> Option<Notice> {
        while let Some((time, event)) = self.queue.pop(limit) {
            self.now = time;
            match event {
                Event::Deliver(packet) => self.deliver(packet),
                Event::Served {
                    node,
                    boot,
                    device,
                    job,
                } => self.on_served(node, boot, device, job),
                Event::Missing(lost) => self.on_missing(lost.0, lost.1),
                Event::Resend { from, to } => self.on_resend(from, to),
                Event::Request(ticket) => self.on_request(ticket),
                Event::Response(ticket, sent, response) => {
                    if let Some(notice) = self.on_response(ticket, sent, response) {
                        return Some(notice);
                    }
                }
                Event::GiveUp(ticket) => {
                    if let Some(notice) = self.on_give_up(ticket) {
                        return Some(notice);
                    }
                }
                Event::Timer {
                    node,
                    boot,
                    strand,
                    timer,
                } => {
                    self.on_timer(node, boot, strand, timer);
                    if time >= self.next_look {
                        self.skip_idle_time(limit);
                    }
                }
                Event::Notice { of, by } => self.on_notice(of, by),
                Event::Exit(node) => self.exit(node),
                Event::Alarm(token) => return Some(Notice::Alarm(token)),
            }
        }
        self.now = self.now.max(limit);
        None
    }

    /// Gives one input to a node, and carries out what it asks for.
    #[inline]
    pub fn with_node<T>(
        &mut self,
        id: NodeId,
        strand: Strand,
        input: impl FnOnce(&mut Node, &mut Io) -> T,
    ) -> T {
        let machine = &mut self.machines[id.index()];
        let mut io = Io {
            now: machine.clock.read(self.now),
            skew: machine.clock.skew,
            true_time: self.now,
            strand,
            config: &self.config,
            hardware: &mut machine.hardware,
            functions: self.engines.on(id.index()),
            effects: &mut self.effects,
            trace: &mut self.trace,
        };
        let result = input(&mut machine.node, &mut io);
        if !self.trace.ends.is_empty() || self.trace.is_full() {
            self.take_report(id);
        }
        if !self.effects.is_empty() {
            self.carry_out(id);
        }
        result
    }

    fn carry_out(&mut self, node: NodeId) {
        while let Some((strand, effect)) = self.effects.pop_front() {
            match effect {
                Effect::Send(to, message) => self.send(node, to, strand, message),
                Effect::Respond(ticket, response) => self.respond(ticket, strand.after, response),
                Effect::Timer(at, timer) => self.set_timer(node, at, strand, timer),
                Effect::Work(partition, work, timer) => {
                    self.start_work(node, strand, (partition, work, timer))
                }
                Effect::Exit => self.queue.push_message(self.now, Event::Exit(node)),
            }
        }
    }
}
