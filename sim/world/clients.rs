//! The hop between a client and its node. Partitions never cut it.

use ringsim_store::protocol::GRACE;
use ringsim_store::protocol::trace::{Note, Strand};
use ringsim_store::ring::NodeId;
use ringsim_store::time::{Nanos, SECOND};
use ringsim_store::{
    Cause, Change, Error, EventId, MessageKind, OpId, Request, Response, Set, Ticket,
};
use slotmap::{DefaultKey, Key, KeyData, SlotMap};

use super::devices::{Device, Job, Purpose};
use super::queue::Event;
use super::work::NOTABLE_WAIT;
use super::{Notice, State, Token, World, latency};
use crate::scenario::Preset;
use crate::trace::{Loss, Queue, What};

/// How much longer than its request's own timeout a client waits for a node that says nothing.
const PATIENCE: Nanos = SECOND;

/// What the world needs to know of a request's client.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sender {
    /// When it gives up.
    pub timeout: Option<Nanos>,
    /// A node of its zone, if it is in one.
    pub beside: Option<NodeId>,
    /// Whether it has sent the same before.
    pub is_retry: bool,
}

#[derive(Debug)]
struct Open {
    node: NodeId,
    /// A node of the client's zone, if that is another than its node's.
    afar: Option<NodeId>,
    /// Whether the request has reached its node, and waits for a core.
    is_queued: bool,
    /// It follows the sending of the request.
    strand: Strand,
    /// `None` once the client has given up.
    token: Option<Token>,
    /// `None` once the node has it.
    request: Option<Request>,
    /// When the client gives up, should a fault keep its node from answering. A healthy node
    /// always answers, so until then no timer is spent on this.
    patience: Option<Nanos>,
    responses: u32,
    last_arrival: Nanos,
}

#[derive(Debug, Default)]
pub(super) struct Clients {
    open: SlotMap<DefaultKey, Open>,
    /// The operations whose clients have given up, until that has been asked.
    given_up: Set<OpId>,
}

#[inline]
fn slot(ticket: Ticket) -> DefaultKey {
    KeyData::from_ffi(ticket.0).into()
}

#[inline]
fn ticket_for(slot: DefaultKey) -> Ticket {
    Ticket(slot.data().as_ffi())
}

impl Clients {
    #[inline]
    fn get(&mut self, ticket: Ticket) -> Option<&mut Open> {
        self.open.get_mut(slot(ticket))
    }

    #[inline]
    fn close(&mut self, ticket: Ticket) {
        self.open.remove(slot(ticket));
    }

    /// Takes a request that has come to the end of its way.
    #[inline]
    fn take_request(&mut self, ticket: Ticket) -> Option<Request> {
        let open = self.get(ticket)?;
        open.is_queued = false;
        let request = open.request.take();
        if open.token.is_none() {
            self.close(ticket);
        }
        request
    }

    fn at(&self, node: NodeId) -> Vec<Ticket> {
        let there = self.open.iter().filter(|(_, open)| open.node == node);
        there.map(|(slot, _)| ticket_for(slot)).collect()
    }

    /// The node that a request was sent to.
    pub fn node_of(&self, ticket: Ticket) -> Option<NodeId> {
        self.open.get(slot(ticket)).map(|open| open.node)
    }

    /// A response will never be sent, so the next need not wait for it.
    pub fn withdraw_response(&mut self, ticket: Ticket) {
        if let Some(open) = self.get(ticket) {
            open.last_arrival = 0;
        }
    }

    /// Forgets the requests that waited for a core of `node`.
    pub fn drop_queued(&mut self, node: NodeId) {
        self.open.retain(|_, open| {
            let is_dropped = open.node == node && std::mem::take(&mut open.is_queued);
            open.request.take_if(|_| is_dropped);
            !is_dropped || open.token.is_some()
        });
    }

    /// The operations that have yet to be answered.
    pub fn open_ops(&self) -> Set<OpId> {
        self.open.values().map(|open| open.strand.op).collect()
    }

    /// Whether a client is waiting for a response.
    pub fn any_waiting(&self) -> bool {
        self.open.iter().any(|(_, open)| open.token.is_some())
    }
}

impl World {
    /// Sends a request to a node. Its responses come back as notices with `token`, and the last
    /// one is a timeout if its sender gives up.
    #[inline]
    pub fn submit(
        &mut self,
        node: NodeId,
        request: Request,
        mut strand: Strand,
        sender: Sender,
        token: Token,
    ) -> Ticket {
        let timeout = sender.timeout;
        let afar = sender.beside.filter(|it| self.crosses_zones(*it, node));
        if sender.is_retry && self.trace.is_full() {
            self.surveys.retries.insert(strand.op);
        }
        self.touch_request(node, &request);
        self.last_stir = self.now;
        let cause = strand.cause;
        if let (Some(Preset::Wan), Some(key)) = (self.network.preset, request.key()) {
            let mut primaries = self.node(node).primaries(key);
            let rank = (strand.cause.named("home")).below(primaries.clone().count() as u64);
            let home = primaries.nth(rank as usize).map_or(0, |it| it.partition);
            strand.cause = latency::at_home(strand.cause, home);
        }
        self.record(&mut strand, node, |_| {
            (What::Requested(request.clone(), cause), None)
        });
        let kind = MessageKind::Request;
        let transit = match self.bandwidth {
            Some(_) if self.state(node).is_alive() => {
                self.carry(node, Queue::LinkIn, request.bytes(), kind, strand)
            }
            _ => 0,
        };
        let arrives = self.now + transit + self.hop(node, afar, kind, strand.cause);
        let slot = self.clients.open.insert(Open {
            node,
            afar,
            is_queued: false,
            strand,
            token: Some(token),
            patience: (timeout.is_none()).then(|| self.now + request.timeout() + PATIENCE),
            request: Some(request),
            responses: 0,
            last_arrival: 0,
        });
        let ticket = ticket_for(slot);
        if let Some(timeout) = timeout {
            let give_up = Event::GiveUp(ticket);
            self.queue.push_timer(self.now + timeout, give_up);
        }
        if transit >= NOTABLE_WAIT {
            self.limit_patience(ticket);
        }
        self.queue.push_message(arrives, Event::Request(ticket));
        ticket
    }

    #[inline]
    fn hop(&self, node: NodeId, afar: Option<NodeId>, kind: MessageKind, cause: Cause) -> Nanos {
        let network = &self.network;
        let usual = network.preset.is_none().then_some(&network.latency);
        let across = afar.and_then(|afar| {
            let (from, to) = if kind == MessageKind::Request {
                (afar, node)
            } else {
                (node, afar)
            };
            let rules = self
                .rules
                .iter()
                .filter(|it| it.selector.matches(from, to, kind));
            let mut latencies = rules.filter_map(|it| it.quality.latency.as_ref());
            latencies.next_back().or(self.across_zones(from, to))
        });
        let latency = (across.or(self.terms(node, node, kind).latency))
            .or(network.client_latency.as_ref())
            .or(usual);
        latency.map_or(0, |latency| latency::draw(latency, cause.with(kind as u64)))
    }

    #[inline]
    pub(super) fn on_request(&mut self, ticket: Ticket) {
        let Some(&mut Open {
            node, mut strand, ..
        }) = self.clients.get(ticket)
        else {
            return;
        };
        let (state, kind) = (self.state(node), MessageKind::Request);
        if state == State::Paused {
            self.record(&mut strand, node, |world| {
                (What::Held(node, kind), world.outage(node))
            });
            let event = Event::Request(ticket);
            self.machines[node.index()].inbox.push(event);
            return self.limit_patience(ticket);
        }
        if !self.filters.is_empty() {
            let event = Event::Request(ticket);
            if (self.filter(node, node, kind, strand, event)).is_none() {
                return self.limit_patience(ticket);
            }
        }
        if state != State::Running {
            let lost = What::Lost(node, kind, Loss::Disconnected);
            self.record(&mut strand, node, |world| (lost, world.outage(node)));
            return self.turn_away(ticket, strand, Error::ConnectionRefused);
        }
        self.record(&mut strand, node, |_| (What::Arrived(node, kind), None));
        match self.machines[node.index()].hardware.cpu {
            Some(_) => self.queue_request(ticket, node, strand),
            None => self.hand_over(ticket, node, strand),
        }
    }

    /// Has a request wait for a core. It holds one of its node's places meanwhile.
    fn queue_request(&mut self, ticket: Ticket, node: NodeId, mut strand: Strand) {
        let Some(open) = self.clients.get(ticket) else {
            return;
        };
        let (gets, puts) = open.request.as_ref().map_or((0, 0), gets_and_puts);
        let machine = &mut self.machines[node.index()];
        let waiting = &mut machine.hardware.requests[usize::from(puts > 0)];
        let running = *waiting + machine.node.requests_running(puts > 0);
        if running >= self.config.max_concurrent_requests {
            self.record(&mut strand, node, |_| {
                (What::Noted(Note::TurnedAway(running)), None)
            });
            if self.trace.is_full() {
                self.record_wait(node, Device::Cpu, strand);
            }
            return self.turn_away(ticket, strand, Error::Overload);
        }
        (*waiting, open.is_queued) = (*waiting + 1, true);
        if machine.hardware.servers(Device::Cpu).backlog() >= NOTABLE_WAIT
            && let Some(at) = open.patience.take()
        {
            let at = self.now.max(at - PATIENCE + GRACE);
            self.queue.push_timer(at, Event::GiveUp(ticket));
        }
        let purpose = Purpose::Request { ticket, gets, puts };
        self.enqueue(node, Device::Cpu, Job { strand, purpose });
    }

    /// Gives a request to its node, even if its client has given up.
    #[inline]
    pub(super) fn hand_over(&mut self, ticket: Ticket, node: NodeId, strand: Strand) {
        if let Some(request) = self.clients.take_request(ticket) {
            self.with_node(node, strand, |node, io| node.request(ticket, request, io));
        }
    }

    fn turn_away(&mut self, ticket: Ticket, strand: Strand, error: Error) {
        self.clients.take_request(ticket);
        self.respond(ticket, strand.after, Response::Refused(error));
    }

    /// Sends a client a response, which the event `after` led to.
    #[inline]
    pub(super) fn respond(&mut self, ticket: Ticket, after: EventId, response: Response) {
        let Some(open) = self.clients.get(ticket) else {
            return;
        };
        open.responses += 1;
        let afar = open.afar;
        let (node, mut strand) = (
            open.node,
            Strand {
                after,
                ..open.strand
            },
        );
        let cause = Cause(strand.cause.0 ^ u64::from(open.responses));
        self.record(&mut strand, node, |world| {
            (What::Responded(response.clone()), world.faults.being_caused)
        });
        if self.trace.is_full() && response.error() == Some(&Error::Timeout) {
            self.surveys.timed_out.insert(strand.op);
        }
        let kind = MessageKind::Response;
        let mut arrives = self.now + self.hop(node, afar, kind, cause);
        if self.bandwidth.is_some() && self.state(node).is_alive() {
            let transit = self.carry(node, Queue::LinkOut, response.bytes(), kind, strand);
            if transit >= NOTABLE_WAIT && response.is_last() {
                self.limit_patience(ticket);
            }
            arrives += transit;
        }
        if let Some(open) = self.clients.get(ticket) {
            arrives = arrives.max(open.last_arrival);
            open.last_arrival = arrives;
        }
        let event = Event::Response(ticket, strand.after, response);
        self.queue.push_message(arrives, event);
    }

    #[inline]
    pub(super) fn on_response(
        &mut self,
        ticket: Ticket,
        after: EventId,
        mut response: Response,
    ) -> Option<Notice> {
        let open = self.clients.get(ticket)?;
        let (node, token, mut strand) = (
            open.node,
            open.token,
            Strand {
                after,
                ..open.strand
            },
        );
        if !self.filters.is_empty() {
            let event = Event::Response(ticket, after, response);
            let passed = self.filter(node, node, MessageKind::Response, strand, event);
            let Some(Event::Response(.., passed)) = passed else {
                self.limit_patience(ticket);
                return None;
            };
            response = passed;
        }
        self.record(&mut strand, node, |_| {
            (What::Arrived(node, MessageKind::Response), None)
        });
        if response.is_last() {
            self.clients.close(ticket);
        }
        Some(Notice::Response(token?, response))
    }

    pub(super) fn on_give_up(&mut self, ticket: Ticket) -> Option<Notice> {
        let open = self.clients.get(ticket)?;
        let (token, node, mut strand) = (open.token.take()?, open.node, open.strand);
        // A request that is still on its way takes effect when it arrives.
        if open.request.is_none() {
            self.clients.close(ticket);
        }
        self.record(&mut strand, node, |world| {
            (What::GaveUp, world.outage(node))
        });
        self.clients.given_up.insert(strand.op);
        (self.surveys.timed_out).extend(self.trace.is_full().then_some(strand.op));
        Some(Notice::Response(token, Response::Failed(Error::Timeout)))
    }

    /// Whether the timeout that has just ended `op` was its client's, and no answer of its node.
    pub(crate) fn was_given_up(&mut self, op: OpId) -> bool {
        self.clients.given_up.swap_remove(&op)
    }

    fn limit_patience(&mut self, ticket: Ticket) {
        if let Some(at) = self.clients.get(ticket).and_then(|o| o.patience.take()) {
            let give_up = Event::GiveUp(ticket);
            self.queue.push_timer(at.max(self.now), give_up);
        }
    }

    pub(super) fn limit_patience_at(&mut self, node: NodeId) {
        for ticket in self.clients.at(node) {
            self.limit_patience(ticket);
        }
    }

    /// Fails the requests that a node had taken when its process ended.
    pub(super) fn disconnect_clients(&mut self, node: NodeId) {
        for ticket in self.clients.at(node) {
            if let Some(open) = self.clients.get(ticket).filter(|it| it.request.is_none()) {
                let after = open.strand.after;
                self.respond(ticket, after, Response::Failed(Error::ConnectionClosed));
            }
        }
    }
}

/// How many gets and puts a request costs the node that is asked. A delete reads its key again.
#[inline]
fn gets_and_puts(request: &Request) -> (u8, u8) {
    let Request::Write(write) = request else {
        return (1, 0);
    };
    let params = &write.params;
    let deletes = matches!(write.change, Change::Delete);
    let reads_first = deletes && write.context.is_none()
        || [
            params.if_none_match,
            params.if_not_modified,
            params.read_first,
        ]
        .contains(&Some(true));
    (u8::from(reads_first) + u8::from(deletes), 1)
}
