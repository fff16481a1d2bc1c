//! The hop between a client and its node. Partitions never cut it.

use ringsim_store::ring::NodeId;
use ringsim_store::time::{Nanos, SECOND};
use ringsim_store::{Cause, Error, MessageKind, Request, Response, Ticket};
use slab::Slab;

use super::queue::Event;
use super::{Notice, State, Token, World, latency};
use crate::scenario::Preset;

/// How much longer than its request's own timeout a client waits for a node that says nothing.
const PATIENCE: Nanos = SECOND;

#[derive(Debug)]
struct Open {
    serial: u32,
    node: NodeId,
    cause: Cause,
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
    open: Slab<Open>,
    serial: u32,
}

fn ticket_for(slot: usize, serial: u32) -> Ticket {
    Ticket(u64::from(serial) << 32 | slot as u64)
}

impl Clients {
    #[inline]
    fn get(&mut self, ticket: Ticket) -> Option<&mut Open> {
        let open = self.open.get_mut(ticket.0 as u32 as usize)?;
        (u64::from(open.serial) == ticket.0 >> 32).then_some(open)
    }

    #[inline]
    fn close(&mut self, ticket: Ticket) {
        self.open.remove(ticket.0 as u32 as usize);
    }

    fn at(&self, node: NodeId) -> Vec<Ticket> {
        let there = self.open.iter().filter(|(_, open)| open.node == node);
        there.map(|(slot, o)| ticket_for(slot, o.serial)).collect()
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
        mut cause: Cause,
        timeout: Option<Nanos>,
        token: Token,
    ) -> Ticket {
        self.touch_request(node, &request);
        if let (Some(Preset::Wan), Some(key)) = (self.network.preset, request.key()) {
            let (ring, n) = (self.node(node).ring(), self.n_val(key));
            let rank = cause.named("home").below(n.into()) as usize;
            cause = latency::at_home(cause, ring.after(ring.partition_of(key.position()), rank));
        }
        let arrives = self.now + self.hop(node, MessageKind::Request, cause);
        let clients = &mut self.clients;
        clients.serial = clients.serial.wrapping_add(1);
        let slot = clients.open.insert(Open {
            serial: clients.serial,
            node,
            cause,
            token: Some(token),
            patience: (timeout.is_none()).then(|| self.now + request.timeout() + PATIENCE),
            request: Some(request),
            responses: 0,
            last_arrival: 0,
        });
        let ticket = ticket_for(slot, clients.serial);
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
        let Some(&mut Open { node, cause, .. }) = self.clients.get(ticket) else {
            return;
        };
        let state = self.state(node);
        if state == State::Paused {
            let event = Event::Request(ticket);
            self.machines[node.index()].inbox.push(event);
            return self.limit_patience(ticket);
        }
        if !self.filters.is_empty() {
            let event = Event::Request(ticket);
            if (self.filter(node, node, MessageKind::Request, cause, event)).is_none() {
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
        match request.filter(|_| state == State::Running) {
            Some(request) => self.with_node(node, cause, |n, io| n.request(ticket, request, io)),
            None => self.respond(ticket, Response::Refused(Error::ConnectionRefused)),
        }
    }

    #[inline]
    pub(super) fn respond(&mut self, ticket: Ticket, response: Response) {
        let Some(open) = self.clients.get(ticket) else {
            return;
        };
        open.responses += 1;
        let (node, cause) = (open.node, Cause(open.cause.0 ^ u64::from(open.responses)));
        let mut arrives = self.now + self.hop(node, MessageKind::Response, cause);
        if let Some(open) = self.clients.get(ticket) {
            arrives = arrives.max(open.last_arrival);
            open.last_arrival = arrives;
        }
        let event = Event::Response(ticket, response);
        self.queue.push_message(arrives, event);
    }

    #[inline]
    pub(super) fn on_response(&mut self, ticket: Ticket, mut response: Response) -> Option<Notice> {
        let &mut Open {
            node, cause, token, ..
        } = self.clients.get(ticket)?;
        if !self.filters.is_empty() {
            let event = Event::Response(ticket, response);
            let passed = self.filter(node, node, MessageKind::Response, cause, event);
            let Some(Event::Response(_, passed)) = passed else {
                self.limit_patience(ticket);
                return None;
            };
            response = passed;
        }
        if response.is_last() {
            self.clients.close(ticket);
        }
        Some(Notice::Response(token?, response))
    }

    pub(super) fn on_give_up(&mut self, ticket: Ticket) -> Option<Notice> {
        let open = self.clients.get(ticket)?;
        let token = open.token.take()?;
        // A request that is still on its way takes effect when it arrives.
        if open.request.is_none() {
            self.clients.close(ticket);
        }
        Some(Notice::Response(token, Response::Failed(Error::Timeout)))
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
            if (self.clients.get(ticket)).is_some_and(|open| open.request.is_none()) {
                self.respond(ticket, Response::Failed(Error::ConnectionClosed));
            }
        }
    }
}
