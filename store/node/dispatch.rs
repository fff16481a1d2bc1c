//! Gives each input to the subsystem that it is for.

use super::Node;
use super::state::Subsystems;
use crate::ensemble::Consensus;
use crate::gossip::Gossip;
use crate::handoff::{self, TICK};
use crate::protocol::trace::{Asked, Note};
use crate::protocol::{
    self, Caller, Cx, Errand, Error, Io, Message, Owner, Relayed, Request, Response, Ticket, Timer,
    scan,
};
use crate::ring::{NodeId, Partition};
use crate::vnode::{Letter, Vnodes};

impl Node {
    /// Takes a client's request.
    #[inline]
    pub fn request(&mut self, ticket: Ticket, request: Request, io: &mut Io) {
        let config = io.config;
        io.strand.after = io.note(|| {
            Note::Asked(Asked {
                request: request.clone(),
                props: (request.key())
                    .map(|key| self.catalog().props_of(key.bucket()).clone().into()),
                config: config.clone().into(),
                ring: self.ring().clone(),
                up: *self.sees_up(),
            })
        });
        self.turn(io, |parts, vnodes, cx| {
            let caller = Caller::Client(ticket);
            if let Err(error) = parts.start(request, caller, vnodes, cx) {
                cx.answer(caller, Response::Refused(error));
            }
        });
    }

    /// Takes a message.
    #[inline]
    pub fn receive(&mut self, from: NodeId, message: Message, io: &mut Io) {
        let (parts, ref mut vnodes, ref mut cx, _) = self.process.lend(&mut self.disk, io);
        let coordinator = &mut parts.coordinator;
        match message {
            Message::Vnode {
                id,
                partition,
                task,
            } => parts.deliver(partition, Letter::new(from, id, task, cx), vnodes, cx),
            Message::Relayed(it) => {
                vnodes.post(it.partition, Letter::new(it.origin, it.id, it.task, cx), cx)
            }
            Message::Reply(id, partition, reply) => coordinator.on_reply(id, partition, reply, cx),
            Message::Poll(id, partition) => {
                let load = cx.proxies.load(partition);
                cx.send(from, Message::Polled(id, load));
            }
            Message::Polled(id, load) => coordinator.on_polled(from, id, load, cx),
            Message::Forward(forwarded) => coordinator.on_forward(forwarded, cx),
            Message::Accepted(id) => coordinator.on_accepted(id, cx),
            Message::Outcome(id, response) => coordinator.on_outcome(id, *response, cx),
            Message::Scan(it) => match it.body {
                scan::Body::Part(_) => parts.scans.on_part(from, *it, cx),
                scan::Body::Next | scan::Body::Stop => vnodes.steer_fold(from, &it, cx),
            },
            Message::Job(it) => parts.pipeline(vnodes).on_message(from, *it, cx),
            Message::Exchange(it) => {
                (parts.entropy).on_message(from, *it, vnodes.stored, coordinator, cx)
            }
            Message::Handoff(it) => return self.on_handoff(from, *it, io),
            Message::Peer(it) => return self.consensus(io, |all| all.on_message(*it)),
            Message::Heartbeats(it) => return self.consensus(io, |all| all.on_heartbeats(it)),
            Message::Leaders(it) => return self.consensus(io, |all| all.on_leaders(from, &it)),
            Message::Announce => return self.on_announce(from, io),
            Message::Rumour(theirs) => {
                return self.gossip(io, |gossip| gossip.on_rumour(from, &theirs));
            }
            Message::Gossip(theirs) => {
                return self.gossip(io, |gossip| gossip.on_membership(from, &theirs));
            }
        }
        parts.run_errands(vnodes, cx);
    }

    /// Takes a timer that has fired.
    pub fn wake(&mut self, timer: Timer, io: &mut Io) {
        let (parts, ref mut vnodes, ref mut cx, _) = self.process.lend(&mut self.disk, io);
        match timer {
            Timer::Deadline => parts.on_deadline(vnodes, cx),
            Timer::Exchange => parts.entropy.on_timer(vnodes.stored, cx),
            Timer::Mended => parts.entropy.on_mended(&mut parts.coordinator, cx),
            Timer::ReapRead(key) => parts.coordinator.on_reap_read(key, cx),
            Timer::Reap(partition, tombstone) => vnodes.on_reap(partition, tombstone, cx),
            Timer::Scan(reply) => vnodes.on_folded(*reply, cx),
            Timer::Worked(partition) => vnodes.on_worked(partition, cx),
            Timer::Expire(partition) => vnodes.on_expiry(partition, cx),
            Timer::Pulse => return self.consensus(io, |all| all.on_pulse(false)),
            Timer::Peer(at) => return self.consensus(io, |all| all.on_timer(at)),
            Timer::Announce => return self.on_announce_timer(io),
            Timer::Tick => return self.on_tick(io),
        }
        parts.run_errands(vnodes, cx);
    }

    /// Lends the node's parts to `work`, and then runs the errands that it left.
    #[inline]
    pub(super) fn turn<T>(
        &mut self,
        io: &mut Io,
        work: impl FnOnce(&mut Subsystems, &mut Vnodes, &mut Cx) -> T,
    ) -> T {
        let (parts, ref mut vnodes, ref mut cx, _) = self.process.lend(&mut self.disk, io);
        let result = work(parts, vnodes, cx);
        parts.run_errands(vnodes, cx);
        result
    }

    /// Lends the node's ensembles to `work`.
    #[inline]
    pub(super) fn consensus(&mut self, io: &mut Io, work: impl FnOnce(&mut Consensus)) {
        let (parts, ref mut vnodes, ref mut cx, ledger) = self.process.lend(&mut self.disk, io);
        let own = &mut parts.ensembles;
        work(&mut Consensus {
            own,
            ledger,
            vnodes,
            cx,
        });
        parts.run_errands(vnodes, cx);
    }

    /// Lends the node's view of its cluster to `change`, and has handoff follow what that does.
    pub(super) fn gossip<T>(&mut self, io: &mut Io, change: impl FnOnce(&mut Gossip) -> T) -> T {
        let (before, disk, process) =
            (self.membership().clone(), &mut self.disk, &mut self.process);
        let mut gossip = Gossip {
            io,
            id: disk.id,
            cluster: &mut disk.cluster,
            catalog: &mut disk.catalog,
            answered: &mut process.parts.gossip,
            up: &process.up,
            stored: &disk.vnodes,
            running: &process.vnodes,
            has_seats: process.parts.ensembles.has_seats(),
        };
        let result = change(&mut gossip);
        if self.membership().version() != before.version() {
            self.turn(io, |parts, vnodes, cx| {
                parts.handoff.adopt(&before, vnodes, cx)
            });
        }
        result
    }

    fn on_tick(&mut self, io: &mut Io) {
        io.repeat(TICK, Timer::Tick);
        self.turn(io, |parts, vnodes, cx| parts.handoff.expire(vnodes, cx));
        self.gossip(io, |gossip| gossip.on_tick());
        self.turn(io, |parts, vnodes, cx| parts.handoff.on_tick(vnodes, cx));
    }

    fn on_handoff(&mut self, from: NodeId, message: protocol::handoff::Message, io: &mut Io) {
        let partition = message.partition;
        let left = self.turn(io, |parts, vnodes, cx| {
            let done = parts.handoff.on_message(from, message, vnodes, cx);
            done.then(|| vnodes.remove(partition, cx))
        });
        let Some(letters) = left else { return };
        if handoff::next_owner(self.view(), partition).is_some() {
            self.gossip(io, |gossip| gossip.complete(partition));
        }
        self.turn(io, |parts, vnodes, cx| {
            parts.handoff.start_waiting(vnodes, cx);
            for letter in letters {
                cx.strand = letter.strand;
                let letter = Letter::new(letter.from, letter.id, letter.task, cx);
                parts.deliver(partition, letter, vnodes, cx);
            }
        });
    }
}

impl Subsystems {
    #[inline]
    fn start(
        &mut self,
        request: Request,
        caller: Caller,
        vnodes: &Vnodes,
        cx: &mut Cx,
    ) -> Result<(), Error> {
        match request {
            Request::Get { key, params } => self.coordinator.get(key, &params, caller, cx),
            Request::Write(write) => self.coordinator.write(write, caller, cx),
            Request::Ping(key) => self.coordinator.ping(&key, caller, cx),
            Request::Scan(scan) => _ = self.scans.start(&scan, caller, cx)?,
            Request::Search(query) => self.searches.start(&query, caller, &mut self.scans, cx)?,
            Request::MapReduce(job) => self.pipeline(vnodes).start_job(job, caller, cx),
            Request::Walk(walk) => self.pipeline(vnodes).start_walk(walk, caller, cx),
            Request::Resume { scan, hold_after } => match cx.agenda.resume(scan, cx.io) {
                Some(Owner::Scans) => self.scans.resume(scan, hold_after, caller, cx),
                Some(Owner::Jobs) => self.pipeline(vnodes).resume(scan, hold_after, caller, cx),
                // The node has restarted, and the request went with its process.
                _ => cx.answer(caller, Response::Failed(Error::ConnectionClosed)),
            },
        }
        Ok(())
    }

    /// Gives a task to its vnode, or passes it on to the node that has just taken that over.
    #[inline]
    fn deliver(&self, partition: Partition, letter: Letter, vnodes: &mut Vnodes, cx: &mut Cx) {
        match self.handoff.successor(cx.view(), partition) {
            None => vnodes.post(partition, letter, cx),
            Some(to) => {
                let relayed = Relayed {
                    origin: letter.from,
                    id: letter.id,
                    partition,
                    task: letter.task,
                };
                cx.send(to, Message::Relayed(Box::new(relayed)));
            }
        }
    }

    fn on_deadline(&mut self, vnodes: &mut Vnodes, cx: &mut Cx) {
        while let Some((id, owner)) = cx.agenda.expired(cx.io) {
            let timeout = Response::Failed(Error::Timeout);
            match owner {
                Owner::Coordinator => self.coordinator.on_deadline(id, cx),
                Owner::Scans => self.scans.finish(id, timeout, cx),
                Owner::Jobs => self.pipeline(vnodes).finish_job(id, timeout, cx),
            }
            self.run_errands(vnodes, cx);
        }
    }

    #[inline]
    fn run_errands(&mut self, vnodes: &Vnodes, cx: &mut Cx) {
        while !cx.errands.is_empty() {
            self.run_errands_so_far(vnodes, cx);
        }
    }

    #[cold]
    fn run_errands_so_far(&mut self, vnodes: &Vnodes, cx: &mut Cx) {
        for (strand, errand) in std::mem::take(cx.errands) {
            cx.strand = strand;
            match errand {
                Errand::Repair(key) => self.coordinator.repair(key, cx),
                Errand::Route(ask) => self.ensembles.router.route(ask, cx),
                Errand::Answer(id, response) => self.pipeline(vnodes).on_response(id, response, cx),
            }
        }
    }
}
