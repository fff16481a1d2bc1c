//! A node: a value that takes one input at a time and emits messages, timers and responses.
//!
//! It knows only what it has been told: its own ring, its own view of who is up, its own disk.

pub mod entropy;
mod error;
pub mod gossip;
pub mod handoff;
mod io;
mod life;
mod message;
mod ownership;
mod pending;
mod request;
mod tasks;

pub use error::{Error, Threshold};
pub use io::{Effect, Io, Note, Sequel, Why};
pub use life::{Ending, Wipe};
pub use message::{Message, MessageKind, Progress, Task, Timer};
pub use ownership::Relayed;
pub use pending::RequestId;
pub use request::{Change, Request, Response, Ticket, Write};

use crate::coordinator::Caller;
use crate::object::{Key, Object};
use crate::props::Params;
use crate::ring::{Membership, NodeId, NodeSet, Partition, Preflist, Ring};
use crate::vnode::Vnodes;
use pending::Pending;

/// One member of the cluster.
#[derive(Debug)]
pub struct Node {
    pub(crate) id: NodeId,
    /// The gossiped state. `ring` and `members` are copies of its parts.
    cluster: Membership,
    pub(crate) ring: Ring,
    /// The nodes that this one announces itself to.
    pub(crate) members: NodeSet,
    /// The nodes that this one believes to be up, itself included.
    pub(crate) up: NodeSet,
    pub(crate) vnodes: Vnodes,
    pub(crate) pending: Pending,
    departures: ownership::Departures,
    exchanges: entropy::Exchanges,
    pub(crate) search_plans: crate::search::Plans,
    pub(crate) jobs: crate::mapreduce::Jobs,
    /// How many timers are set that lead to a tombstone's removal.
    pub(crate) reaps: usize,
    /// Counts the transfers that this node has begun, and the writes that it has stamped itself.
    pub(crate) serial: u32,
}

impl Node {
    /// A node of a cluster that has been running for a while, with empty disks and every member
    /// up. Call [`Node::boot`] before anything else.
    pub fn new(id: NodeId, ring: Ring, members: NodeSet) -> Node {
        Node {
            id,
            vnodes: Vnodes::new(id, ring.size()),
            cluster: Membership::settled(ring.clone(), members),
            ring,
            members,
            up: members,
            pending: Pending::default(),
            departures: ownership::Departures::default(),
            exchanges: entropy::Exchanges::default(),
            search_plans: Default::default(),
            jobs: Default::default(),
            reaps: 0,
            serial: 0,
        }
    }

    /// Takes a client's request.
    #[inline]
    pub fn request(&mut self, ticket: Ticket, request: Request, io: &mut Io) {
        let (caller, catalog) = (Caller::Client(ticket), io.catalog);
        io.note(|| Note::Asked {
            request: request.clone(),
            props: (request.key()).map(|key| catalog.props_of(key.bucket()).clone().into()),
            ring: self.ring.clone(),
            up: self.up,
        });
        match request {
            Request::Get { key, params } => self.start_get(key, &params, caller, io),
            Request::Write(write) => self.start_write(write, caller, io),
            Request::Ping(key) => self.start_ping(&key, caller, io),
            Request::Scan(scan) => _ = self.start_scan(&scan, caller, io),
            Request::Resume { scan, hold_after } => self.resume(scan, hold_after, caller, io),
            Request::MapReduce(job) => self.start_job(job, caller, io),
            Request::Walk(walk) => self.start_walk(walk, caller, io),
            Request::Search(query) => self.start_search(&query, caller, io),
        }
    }

    /// Takes a message.
    #[inline]
    pub fn receive(&mut self, from: NodeId, message: Message, io: &mut Io) {
        match message {
            Message::Vnode {
                id,
                partition,
                task,
            } => self.on_task(from, id, partition, task, io),
            Message::Held {
                id,
                partition,
                object,
            } => self.on_held(id, partition, object, io),
            Message::Coordinated {
                id,
                partition,
                result,
            } => self.on_coordinated(id, partition, result, io),
            Message::Written {
                id,
                partition,
                progress,
                object,
            } => self.on_written(id, partition, progress, object, io),
            Message::Poll(id) => io.send(from, Message::Polled(id)),
            Message::Polled(id) => self.on_polled(from, id, io),
            Message::Forward {
                id,
                hops,
                write,
                avoid,
            } => self.on_forward(from, id, hops, write, avoid, io),
            Message::Accepted(id) => self.on_accepted(from, id),
            Message::Outcome(id, response) => self.on_outcome(id, *response, io),
            Message::Gossip(cluster) => self.on_gossip(from, &cluster, io),
            Message::Relayed(task) => self.on_relayed(*task, io),
            Message::Exchange(message) => self.on_exchange(from, *message, io),
            Message::Scan(message) => self.on_scan(from, *message, io),
            Message::Job(message) => self.on_job_message(from, *message, io),
            Message::Announce => self.on_announce(from, io),
            Message::Handoff(message) => self.on_handoff(from, *message, io),
        }
    }

    /// Takes a timer that has fired.
    pub fn wake(&mut self, timer: Timer, io: &mut Io) {
        match timer {
            Timer::Deadline => self.on_deadline(io),
            Timer::Tick => self.on_tick(io),
            Timer::Exchange => self.on_exchange_timer(io),
            Timer::Mended => self.on_mended(io),
            Timer::Announce => self.on_announce_timer(io),
            Timer::ReapRead(key) => self.on_reap_read(key, io),
            Timer::Reap(partition, tombstone) => self.on_reap(partition, &tombstone, io),
            Timer::Scan(reply) => self.on_scan_read(*reply, io),
            Timer::Disk(partition) => self.on_disk(partition, io),
        }
    }

    /// The node's number.
    pub fn id(&self) -> NodeId {
        self.id
    }

    /// The ring, as this node last heard it.
    pub fn ring(&self) -> &Ring {
        &self.ring
    }

    /// The nodes that this one believes to be up, itself included.
    pub fn sees_up(&self) -> &NodeSet {
        &self.up
    }

    /// The vnodes that this node would send a request for `key` to.
    pub fn preflist(&self, key: &Key, n: u16, sloppy: bool) -> Preflist {
        let first = self.ring.partition_of(key.position());
        self.ring.preflist(first, n.into(), &self.up, sloppy)
    }

    /// This node's copy of `key` for `partition`. Looking changes nothing.
    pub fn stored(&self, partition: Partition, key: &Key) -> Option<&Object> {
        self.vnodes.get(partition)?.get(key)
    }

    /// Every copy that this node holds, with its partition.
    pub fn contents(&self) -> impl Iterator<Item = (Partition, &Object)> {
        let vnodes = self.vnodes.iter();
        vnodes.flat_map(|vnode| vnode.objects().map(|object| (vnode.partition, object)))
    }

    /// Whether a request, a repair or a reap is under way here.
    pub fn is_busy(&self) -> bool {
        self.pending.is_busy()
            || self.exchanges.is_busy()
            || self.reaps > 0
            || self.vnodes.iter().any(|v| v.is_busy())
    }

    /// Reads `key` for the sake of the repairs that follow.
    pub(crate) fn repair(&mut self, key: Key, io: &mut Io) {
        io.cause = io.cause.named("repair").with(key.position());
        self.start_get(key, &Params::default(), Caller::Nobody, io);
    }
}
