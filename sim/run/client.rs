//! Sending requests. Steps, workloads, the library and the served ports all come through here.

use ringsim_store::protocol::trace::Strand;
use ringsim_store::ring::NodeId;
use ringsim_store::scan::Hit;
use ringsim_store::time::Nanos;
use ringsim_store::{Cause, Error, Request, Response};

use super::Sim;
use super::recorder::Sent;
use super::tasks::Mailbox;
use crate::history::{Action, Call, ClientId, Context, OpId};
use crate::scenario::timing_of;
use crate::world::{Sender, State};

/// Who sends a request, to which node, and with which draws.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    /// The client.
    pub client: ClientId,
    /// The node.
    pub via: NodeId,
    /// The key of the request's draws. It fits in 63 bits, so that a step's `timing` can pin it.
    pub cause: Cause,
    /// When the client gives up.
    pub timeout: Option<Nanos>,
    /// When the request should have been sent, if that was earlier.
    pub due: Option<Nanos>,
    /// A node of the client's zone, if it is in one.
    pub beside: Option<NodeId>,
    /// Whether it is part of a retry.
    pub is_retry: bool,
}

impl Origin {
    /// A punctual and patient client's request.
    #[inline]
    pub(crate) fn new(client: ClientId, via: NodeId, cause: Cause) -> Origin {
        Origin {
            client,
            via,
            cause: Cause(timing_of(cause)),
            timeout: None,
            due: None,
            beside: None,
            is_retry: false,
        }
    }

    /// The origin of a further request by the same client, with draws of its own.
    #[must_use]
    pub(crate) fn then(&self, number: u64) -> Origin {
        Origin {
            cause: Cause(timing_of(self.cause.with(number))),
            due: None,
            ..*self
        }
    }
}

/// A request that has been sent.
pub struct Exchange(Mailbox);

impl Exchange {
    /// Waits for the next response. None comes after the one that [`Response::is_last`].
    #[inline]
    pub fn response(&self) -> impl Future<Output = Response> {
        self.0.response()
    }

    /// Waits for the last response, and passes over the others.
    #[inline]
    pub async fn last(self) -> Response {
        loop {
            let response = self.response().await;
            if response.is_last() {
                return response;
            }
        }
    }

    /// Waits for the last response, shows each to `watch`, and puts a stream's parts together: a
    /// scan's results are moved to `hits`, and a job's outputs to its answer.
    pub(crate) async fn gather(
        self,
        hits: &mut Vec<Hit>,
        mut watch: impl FnMut(&Response),
    ) -> Response {
        let mut outputs = Vec::new();
        loop {
            let mut response = self.response().await;
            watch(&response);
            match response {
                Response::Chunk(chunk) => hits.extend(chunk),
                Response::Outputs(part) => outputs.push(*part),
                Response::Page(ref mut page) => {
                    hits.append(&mut page.hits);
                    return response;
                }
                Response::Answer(ref mut answer) => {
                    answer.outputs.append(&mut outputs);
                    return response;
                }
                _ => return response,
            }
        }
    }
}

impl Sim {
    /// The client of this name.
    pub fn client(&self, name: &str) -> ClientId {
        self.recorder().history.client(name)
    }

    /// Sends a request of the operation `op`, or with [`OpId::NONE`] one that the history lacks.
    #[inline]
    pub fn send(&self, origin: &Origin, op: OpId, request: Request) -> Exchange {
        let mailbox = Mailbox::new(self.tasks());
        let mut world = self.world();
        self.expect_by(world.now() + origin.timeout.unwrap_or_else(|| request.timeout()));
        world.submit(
            origin.via,
            request,
            Strand {
                op,
                ..Strand::new(origin.cause)
            },
            Sender {
                timeout: origin.timeout,
                beside: origin.beside,
                is_retry: origin.is_retry,
            },
            mailbox.token,
        );
        Exchange(mailbox)
    }

    /// Enters the start of an operation in the history, for a request that [`Sim::send`] sends.
    #[inline]
    pub fn invoke(&self, origin: &Origin, action: Action<'_>, request: &Request) -> OpId {
        let (world, mut recorder) = (self.world(), self.recorder());
        let call = Call {
            client: origin.client,
            node: origin.via.0,
            node_running: world.state(origin.via) == State::Running,
            side: world.side(origin.via),
            due: origin.due,
        };
        let op = recorder.history.invoke(world.now(), call, action);
        if let Request::Write(write) = request {
            let props = || {
                world
                    .node(origin.via)
                    .catalog()
                    .props_of(write.key.bucket())
            };
            recorder.detail(op, write, world.has_ensembles() && props().consistent);
        }
        if let Some(journal) = &mut recorder.journal {
            journal.push(Sent {
                op,
                origin: *origin,
                request: request.clone(),
            });
        }
        op
    }

    /// As [`Sim::invoke`], with the action that the request itself spells.
    #[inline]
    pub fn enter(&self, origin: &Origin, request: &Request, context: Context) -> OpId {
        let mut terms = Vec::new();
        let world = self.world();
        let action = (self.recorder()).action(
            request,
            context,
            world.node(origin.via).catalog(),
            &mut terms,
        );
        drop(world);
        self.invoke(origin, action, request)
    }

    /// Enters the end of an operation in the history. A success is entered with the values that
    /// it returned, so a scan's or a job's results have to be entered first.
    #[inline]
    pub fn complete(&self, op: OpId, response: &Response) {
        let (mut world, mut recorder) = (self.world(), self.recorder());
        let (now, client) = (world.now(), recorder.history[op].client);
        let node = NodeId(recorder.history[op].node);
        recorder.last_ended = Some(op);
        let Some(error) = response.error() else {
            self.failover().note(client, node, true, now);
            return recorder.succeed(op, now, response);
        };
        let is_cut_off = matches!(error, Error::ConnectionRefused | Error::ConnectionClosed);
        let answered = !is_cut_off && !world.was_given_up(op);
        self.failover().note(client, node, answered, now);
        let is_silent = is_cut_off || world.state(node) == State::Paused;
        recorder.fail(op, now, response, is_silent);
    }

    /// Sends a request, waits for its last response, and enters both in the history. `context`
    /// says which reply the request's causal context came from.
    #[inline]
    pub async fn request(
        &self,
        origin: &Origin,
        request: Request,
        context: Context,
    ) -> (Response, OpId) {
        let op = self.enter(origin, &request, context);
        self.transact(origin, op, request).await
    }

    /// As [`Sim::request`], for an operation whose start has been entered.
    #[inline]
    pub(super) async fn transact(
        &self,
        origin: &Origin,
        op: OpId,
        request: Request,
    ) -> (Response, OpId) {
        let response = self.send(origin, op, request).last().await;
        self.complete(op, &response);
        (response, op)
    }
}
