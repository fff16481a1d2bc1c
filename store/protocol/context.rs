//! What a node lends a subsystem for one input, and how a subsystem reaches those above it.

use std::ops::{Deref, DerefMut};

use super::ensemble::Ask;
use super::entropy;
use super::trace::{Note, Placed, Strand};
use super::{
    Agenda, Effect, Io, Message, Owner, Proxies, RequestId, Response, Task, Ticket, Timer,
};
use crate::catalog::Catalog;
use crate::object::Key;
use crate::ring::{Membership, NodeId, NodeSet, Preflist, Replica, Ring};
use crate::time::Nanos;

/// The host's [`Io`], which it dereferences to, and what the node knows of its cluster.
pub(crate) struct Cx<'a, 'io> {
    pub io: &'a mut Io<'io>,
    pub id: NodeId,
    pub cluster: &'a Membership,
    /// The nodes that this one believes to be up, itself included.
    pub up: &'a NodeSet,
    pub catalog: &'a Catalog,
    pub agenda: &'a mut Agenda,
    pub proxies: &'a mut Proxies,
    pub errands: &'a mut Vec<(Strand, Errand)>,
    /// Gives numbers that the node never gives twice, whatever becomes of its process.
    pub serial: &'a mut u32,
}

/// A node, and what it believes of its cluster.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub id: NodeId,
    pub cluster: &'a Membership,
    pub up: &'a NodeSet,
}

/// Who waits for a request's response.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Caller {
    /// No one: the request is made for its side effects, or has been answered.
    #[default]
    Nobody,
    Client(Ticket),
    /// Anti-entropy, which reads one key at a time.
    Exchange,
    /// A job or a link walk, which is gathering its functions or its inputs.
    Job(RequestId),
    /// A node, perhaps this one, that forwarded a write.
    Forwarder(NodeId, RequestId),
}

/// Work for a subsystem above the one that asks. The node passes it on within the same input.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Errand {
    /// Reads a key for the sake of the repairs that follow.
    Repair(Key),
    /// Gives a job the answer to a get, scan or search of its own.
    Answer(RequestId, Response),
    /// Sends a request on a consistent bucket to its leader.
    Route(Ask),
}

impl<'io> Deref for Cx<'_, 'io> {
    type Target = Io<'io>;

    #[inline]
    fn deref(&self) -> &Io<'io> {
        self.io
    }
}

impl DerefMut for Cx<'_, '_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.io
    }
}

impl<'a> Cx<'a, '_> {
    #[inline]
    pub fn ring(&self) -> &'a Ring {
        self.cluster.ring()
    }

    #[inline]
    pub fn view(&self) -> View<'a> {
        let (id, cluster, up) = (self.id, self.cluster, self.up);
        View { id, cluster, up }
    }

    /// The vnodes that this node would send a request for `key` to.
    #[inline]
    pub fn preflist(&mut self, key: &Key, n: u16, sloppy: bool) -> Preflist {
        self.preflist_among(self.up, key, n, sloppy)
    }

    /// The same, using only the nodes of `up`.
    #[inline]
    pub fn preflist_among(&mut self, up: &NodeSet, key: &Key, n: u16, sloppy: bool) -> Preflist {
        let replicas = (self.ring()).preflist_at(key.position(), n, up, sloppy);
        if self.trace.is_full() {
            self.note_placed(key, n, replicas.clone());
        }
        replicas
    }

    #[cold]
    fn note_placed(&mut self, key: &Key, n: u16, replicas: Preflist) {
        let primaries: Preflist = self.ring().primaries(key.position(), n).collect();
        let owners = primaries.iter().map(|it| it.node).collect();
        let key = key.clone();
        self.strand.after = self.note(|| {
            Note::Placed(Placed {
                key,
                primaries,
                replicas,
            })
        });
        self.pass_over(owners);
    }

    /// Tells the trace which of the `wanted` nodes look down. Returns whether any does.
    pub fn pass_over(&mut self, wanted: NodeSet) -> bool {
        let down = wanted.difference(self.up);
        for node in down {
            self.note(|| Note::PassedOver(node));
        }
        !down.is_empty()
    }

    pub fn next_serial(&mut self) -> u32 {
        *self.serial += 1;
        *self.serial
    }

    /// Puts a request on the agenda.
    #[inline]
    pub fn open(&mut self, owner: Owner, timeout: Nanos) -> RequestId {
        self.agenda.open(owner, self.io.now + timeout, self.io)
    }

    /// Sends a vnode a task.
    #[inline]
    pub fn ask(&mut self, vnode: Replica, id: RequestId, task: Task) {
        let partition = vnode.partition;
        let message = Message::Vnode {
            id,
            partition,
            task,
        };
        self.send(vnode.node, message);
    }

    #[inline]
    pub fn answer(&mut self, caller: Caller, response: Response) {
        match caller {
            Caller::Nobody => {}
            Caller::Client(ticket) => self.emit(Effect::Respond(ticket, response)),
            Caller::Exchange => {
                let pause = entropy::pause(self.hardware.longest_mailbox());
                self.after(pause, Timer::Mended);
            }
            Caller::Job(id) => self.pass_on(Errand::Answer(id, response)),
            Caller::Forwarder(node, id) => self.send(node, Message::Outcome(id, response.into())),
        }
    }

    pub fn pass_on(&mut self, errand: Errand) {
        self.errands.push((self.io.strand, errand));
    }
}
