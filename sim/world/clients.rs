//! The hop between a client and its node. Partitions never cut it.

use ringsim_store::protocol::trace::Strand;
use ringsim_store::ring::NodeId;
use ringsim_store::time::{Nanos, SECOND};
use ringsim_store::{Cause, Error, EventId, MessageKind, OpId, Request, Response, Set, Ticket};
use slotmap::{DefaultKey, Key, KeyData, SlotMap};

use super::queue::Event;
use super::{Notice, State, Token, World, latency};
use crate::scenario::Preset;
use crate::trace::{Loss, What};

/// How much longer than its request's own timeout a client waits for a node that says nothing.
const PATIENCE: Nanos = SECOND;

#[derive(Debug)]
struct Open {
    node: NodeId,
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

    fn at(&self, node: NodeId) -> Vec<Ticket> {
        let there = self.open.iter().filter(|(_, open)| open.node == node);
        there.map(|(slot, _)| ticket_for(slot)).collect()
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
    /// one is a timeout if the client gives up after `timeout`.
    #[inline]
    pub fn submit(
        &mut self,
        node: NodeId,
        request: Request,
        mut strand: Strand,
        timeout: Option<Nanos>,
        token: Token,
    ) -> Ticket {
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
        let arrives = self.now + self.hop(node, MessageKind::Request, strand.cause);
        let slot = self.clients.open.insert(Open {
            node,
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
        self.queue.push_message(arrives, Event::Request(ticket));
        ticket
    }

    #[inline]
    fn hop(&self, node: NodeId, kind: MessageKind, cause: Cause) -> Nanos {
        let network = &self.network;
        let usual = network.preset.is_none().then_some(&network.latency);
        let latency = (self.terms(node, node, kind).latency)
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
        let Some(open) = self.clients.get(ticket) else {
            return;
        };
        let request = open.request.take();
        if open.token.is_none() {
            self.clients.close(ticket);
        }
        let Some(request) = request.filter(|_| state == State::Running) else {
            let lost = What::Lost(node, kind, Loss::Disconnected);
            self.record(&mut strand, node, |world| (lost, world.outage(node)));
            return self.respond(
                ticket,
                strand.after,
                Response::Refused(Error::ConnectionRefused),
            );
        };
        self.record(&mut strand, node, |_| (What::Arrived(node, kind), None));
        self.with_node(node, strand, |node, io| node.request(ticket, request, io));
    }

    /// Sends a client a response, which the event `after` led to.
    #[inline]
    pub(super) fn respond(&mut self, ticket: Ticket, after: EventId, response: Response) {
        let Some(open) = self.clients.get(ticket) else {
            return;
        };
        open.responses += 1;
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
        let mut arrives = self.now + self.hop(node, MessageKind::Response, cause);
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
