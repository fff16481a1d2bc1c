//! What the peers of an ensemble agree on, and what they send each other.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::sync::Arc;

use smallvec::SmallVec;

use super::entropy::Range;
use super::{MessageKind, RequestId, Write};
use crate::Map;
use crate::object::{Key, Object, Version};
use crate::ring::{NodeId, Partition, Ring};

/// One peer of an ensemble: a primary partition, on one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    /// The partition.
    pub partition: Partition,
    /// The node.
    pub node: NodeId,
}

/// The peers that decide for an ensemble. While they change there are two lists, and a round
/// needs a majority of both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Views {
    /// The latest list.
    pub current: SmallVec<[Seat; 5]>,
    /// The one that it is replacing, or none.
    pub outgoing: SmallVec<[Seat; 5]>,
}

impl Views {
    /// The owners that `ring` gives an ensemble.
    pub(crate) fn of(ensemble: Range, ring: &Ring) -> Views {
        let seat = |step| {
            let partition = ring.after(ensemble.first, step);
            let node = ring.owner(partition);
            Seat { partition, node }
        };
        Views {
            current: (0..ensemble.n.into()).map(seat).collect(),
            outgoing: SmallVec::new(),
        }
    }

    /// Each peer, once.
    pub fn seats(&self) -> impl Iterator<Item = Seat> {
        let leaving = (self.outgoing.iter()).filter(|it| !self.current.contains(it));
        self.current.iter().chain(leaving).copied()
    }

    pub(crate) fn contains(&self, seat: Seat) -> bool {
        self.current.contains(&seat) || self.outgoing.contains(&seat)
    }
}

/// What a peer knows of its ensemble. Of two, the one of the higher version is the later.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fact {
    /// The epoch, and how many commits its leader has begun.
    pub version: Version,
    /// The leader of that epoch.
    pub leader: Seat,
    /// The peers.
    pub views: Arc<Views>,
}

/// The version of each key that a peer knows a majority to have stored.
pub type Tree = Arc<Map<Key, Version>>;

/// The leader of every ensemble, as one node has heard.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Directory {
    pub(crate) facts: Map<Range, Fact>,
    /// Equal for directories that have heard the same.
    pub(crate) digest: u64,
}

/// A client's request, on its way to a leader.
#[derive(Clone, Debug, PartialEq)]
pub struct Ask {
    /// The node that the client asked, which waits for the outcome.
    pub origin: NodeId,
    /// That node's request.
    pub id: RequestId,
    /// What is wanted.
    pub wish: Wish,
}

/// See [`Ask`].
#[derive(Clone, Debug, PartialEq)]
pub enum Wish {
    /// A client's read.
    Get(Key),
    /// Anti-entropy's read, after which every peer is sent the object.
    Mend(Key),
    /// A put or a delete.
    Write(Arc<Write>),
}

impl Wish {
    /// The key.
    pub fn key(&self) -> &Key {
        match self {
            Wish::Get(key) | Wish::Mend(key) => key,
            Wish::Write(write) => &write.key,
        }
    }
}

/// What a [`Message`] is about. A question and its answers have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// A peer without a leader collects facts.
    Probe,
    /// A candidate proposes an epoch.
    Prepare,
    /// It announces the epoch that a majority accepted.
    NewEpoch,
    /// A leader's heartbeat, which renews its lease.
    Commit,
    /// A peer asks the trusted ones for their trees.
    Exchange,
    /// Too few were trusted, so it asks all.
    ExchangeWithAll,
    /// A leader without a lease asks whether it still leads.
    Confirm,
    /// It reads its own vnode.
    Look,
    /// It reads a key from a majority, to refresh it.
    Read,
    /// It stores what it read under a new version.
    Rewrite,
    /// It stores a client's value.
    Write,
    /// It tells which version a majority has stored.
    Stored,
    /// A client's request goes to the leader that its node knows of.
    Request,
    /// A follower passes that on.
    Forward,
}

/// A message from one peer to another.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// The ensemble.
    pub ensemble: Range,
    /// The sender. Its vnode may answer for it, even from another node.
    pub from: Seat,
    /// The receiver.
    pub to: Seat,
    /// The asker's number for its round.
    pub round: u32,
    /// What it is about.
    pub topic: Topic,
    /// What it says.
    pub body: Body,
}

/// What a [`Message`] says.
#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    /// The asker's fact, or the one that it proposes.
    Fact(Fact),
    /// A leader's epoch.
    Epoch(u32),
    /// A key to read, for the leader of this epoch.
    Get(u32, Key),
    /// An object to store, for the leader of its epoch.
    Put(Object),
    /// A key's entry in the tree.
    Entry(Key, Version),
    /// A client's request.
    Ask(Ask),
    /// An answer that counts.
    Yes(Answer),
    /// A refusal.
    No,
}

/// What comes with a [`Body::Yes`].
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// Nothing.
    Done,
    /// The peer's fact, and whether it leads or follows by it.
    Fact(Fact, bool),
    /// Its tree.
    Tree(Tree),
    /// Its vnode's copy.
    Held(Option<Object>),
}

/// Covers what differs most often.
impl Hash for Ask {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.origin, self.id).hash(state);
        if let Wish::Write(write) = &self.wish {
            (discriminant(&write.change), &write.context).hash(state);
        }
    }
}

impl Hash for Message {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.to.partition, self.round, discriminant(&self.body)).hash(state);
        match &self.body {
            Body::Fact(fact) | Body::Yes(Answer::Fact(fact, _)) => fact.version.hash(state),
            Body::Epoch(epoch) | Body::Get(epoch, _) => epoch.hash(state),
            Body::Put(object) | Body::Yes(Answer::Held(Some(object))) => object.hash(state),
            Body::Ask(ask) => ask.hash(state),
            _ => {}
        }
    }
}

impl Message {
    /// Whether it answers another.
    pub fn is_answer(&self) -> bool {
        matches!(self.body, Body::Yes(_) | Body::No)
    }

    /// The version that it brings to be stored.
    #[inline]
    pub(super) fn cargo(&self) -> &[Object] {
        match &self.body {
            Body::Put(object) => std::slice::from_ref(object),
            _ => &[],
        }
    }

    /// The answer to this question.
    pub(crate) fn answered(&self, answer: Option<Answer>) -> Message {
        Message {
            from: self.to,
            to: self.from,
            body: answer.map_or(Body::No, Body::Yes),
            ..*self
        }
    }

    #[inline]
    pub(super) fn kind(&self) -> MessageKind {
        use Topic::*;
        match (self.topic, self.is_answer()) {
            (Probe | Commit, _) => MessageKind::Heartbeat,
            (Prepare | NewEpoch | Exchange | ExchangeWithAll, _) => MessageKind::Election,
            (Confirm | Look | Read, false) => MessageKind::Get,
            (Confirm | Look | Read, true) => MessageKind::GetReply,
            (Rewrite | Write | Stored, false) => MessageKind::Put,
            (Rewrite | Write | Stored, true) => MessageKind::PutReply,
            (Request | Forward, _) => MessageKind::Forward,
        }
    }

    pub(super) fn salt(&self) -> u32 {
        let [first, from, to] =
            [self.ensemble.first, self.from.partition, self.to.partition].map(u32::from);
        (self.topic as u32) << 28 ^ u32::from(self.is_answer()) << 27 ^ first << 17 ^ from << 8 ^ to
    }
}

impl From<Message> for super::Message {
    fn from(message: Message) -> super::Message {
        super::Message::Peer(Box::new(message))
    }
}

/// Something that happened in an ensemble, for the trace.
#[derive(Clone, Debug)]
pub struct Milestone {
    /// The ensemble.
    pub ensemble: Range,
    /// The peer's partition. A node that turns a request away has none.
    pub peer: Option<Partition>,
    /// The key of the request that it was part of.
    pub key: Option<Key>,
    /// What happened.
    pub what: Happening,
}

/// See [`Milestone`]. Each node that one went without is named in a
/// [`Note::Unheard`](super::trace::Note::Unheard) after it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Happening {
    /// A peer started, or lost its disk, and is not trusted before it has exchanged trees.
    Started,
    /// A follower gave up on this leader.
    Abandoned(Seat),
    /// A round did not get the answers that it needed.
    RoundFailed {
        /// What it was for.
        topic: Topic,
        /// The peers that agreed, the asker included where it counts.
        agreed: usize,
        /// Those that refused.
        refused: usize,
        /// How many peers there are.
        of: usize,
        /// Whether it needed a majority of the old peers and one of the new.
        is_joint: bool,
    },
    /// A peer began to lead in this epoch.
    Elected(u32),
    /// A leader gave up, with this many requests unanswered.
    SteppedDown(usize),
    /// A leader's own vnode did not answer in time, or refused.
    VnodeFailed,
    /// A leader began to commit these views.
    Reseated(Arc<Views>),
    /// A leader was not sure of its copy, and read this from a majority.
    Refreshed(Option<Object>),
    /// No peer that answered had a copy as new as this entry of the leader's tree.
    CopyMissing(Version),
    /// A leader answered a read from its own copy.
    Read {
        /// Its epoch.
        epoch: u32,
        /// Whether it did so on its lease, and asked no one.
        leased: bool,
    },
    /// A write's context was not the version that its key had.
    Conflict {
        /// The context's version.
        context: Option<Version>,
        /// The key's, unless it was missing or deleted.
        held: Option<Version>,
    },
    /// A node had no connection to the last leader that it had heard of, or had heard of none.
    Unreachable(Option<Seat>),
    /// A request came to a peer that did not lead, and could not pass it on.
    NotLeading,
    /// A request came to a leader that had not yet exchanged trees.
    NotReady,
}

impl Happening {
    /// Whether it befalls one request, and leaves its ensemble as it was.
    pub fn is_routine(&self) -> bool {
        use Happening::*;
        matches!(
            self,
            Refreshed(_) | Read { .. } | Conflict { .. } | Unreachable(_) | NotLeading | NotReady
        )
    }
}
