//! Version vectors, whose actors are vnodes.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use smallvec::SmallVec;

use super::datatype::Actor;
use crate::props::Props;
use crate::ring::NodeId;

/// Identifies one incarnation of a vnode. A vnode that loses its disk gets another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VnodeId(u32);

impl VnodeId {
    const SERIAL_BITS: u32 = 24;
    /// Stands for the leader of an ensemble.
    const LEADER: VnodeId = VnodeId(u32::MAX);

    /// The `serial`th id that `node` has handed out.
    pub(crate) fn new(node: NodeId, serial: u32) -> VnodeId {
        VnodeId(((node.index() as u32) << Self::SERIAL_BITS) | (serial % (1 << Self::SERIAL_BITS)))
    }

    /// The vnode behind an actor.
    pub(crate) fn of(actor: Actor) -> VnodeId {
        VnodeId((actor.0 >> 32) as u32)
    }

    /// The node that ran this vnode.
    pub(crate) fn node(self) -> NodeId {
        NodeId::from_index((self.0 >> Self::SERIAL_BITS) as usize)
    }

    /// This vnode's actor for one per-key epoch. Later epochs sort later.
    pub(crate) fn actor(self, epoch: u32) -> Actor {
        Actor(u64::from(self.0) << 32 | u64::from(epoch))
    }
}

/// The event that created a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dot {
    /// The vnode, in one epoch, that coordinated the write.
    pub actor: Actor,
    /// Which of that actor's writes to the key it was, from 1.
    pub counter: u32,
}

/// One actor's part of a [`Clock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    /// The vnode, in one epoch.
    pub actor: Actor,
    /// How many of its writes the clock covers.
    pub counter: u32,
    /// When it last wrote, in seconds since 1970. Only pruning reads this.
    pub seconds: u32,
}

/// A place in the order that the leaders of an ensemble give its writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// Rises with each election.
    pub epoch: u32,
    /// Rises within an epoch.
    pub seq: u32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "version {} of epoch {}", self.seq, self.epoch)
    }
}

/// How one clock relates to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Causality {
    /// They cover the same writes.
    Equal,
    /// The other covers all that this one does, and more.
    Before,
    /// This one covers all that the other does, and more.
    After,
    /// Each covers a write that the other does not.
    Concurrent,
}

/// A version vector: the causal context that a client reads and sends back.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Clock(SmallVec<[Entry; 3]>);

impl Clone for Clock {
    #[inline]
    fn clone(&self) -> Clock {
        Clock(SmallVec::from_slice(&self.0))
    }
}

impl Clock {
    const ENTRY_BYTES: usize = 16;

    /// The entries, sorted by actor.
    #[inline]
    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    fn find(&self, actor: Actor) -> Result<usize, usize> {
        self.0.binary_search_by_key(&actor.0, |entry| entry.actor.0)
    }

    /// Whether the clock has seen the write `dot`.
    pub fn covers(&self, dot: Dot) -> bool {
        let found = self.find(dot.actor);
        found.is_ok_and(|at| self.0[at].counter >= dot.counter)
    }

    /// How this clock relates to `other`.
    pub fn compare(&self, other: &Clock) -> Causality {
        let (mut ours, mut theirs) = (self.entries(), other.entries());
        let (mut ahead, mut behind) = (false, false);
        while let ([a, our_rest @ ..], [b, their_rest @ ..]) = (ours, theirs) {
            if a.actor == b.actor {
                ahead |= a.counter > b.counter;
                behind |= a.counter < b.counter;
                (ours, theirs) = (our_rest, their_rest);
            } else if a.actor.0 < b.actor.0 {
                (ahead, ours) = (true, our_rest);
            } else {
                (behind, theirs) = (true, their_rest);
            }
        }
        match (ahead || !ours.is_empty(), behind || !theirs.is_empty()) {
            (false, false) => Causality::Equal,
            (false, true) => Causality::Before,
            (true, false) => Causality::After,
            (true, true) => Causality::Concurrent,
        }
    }

    /// Whether this clock covers every write that `other` does.
    pub fn descends(&self, other: &Clock) -> bool {
        matches!(self.compare(other), Causality::Equal | Causality::After)
    }

    /// Makes this clock cover `other` as well.
    pub(crate) fn merge(&mut self, other: &Clock) {
        let mut at = 0;
        for entry in other.entries() {
            at += self.0[at..]
                .iter()
                .take_while(|own| own.actor.0 < entry.actor.0)
                .count();
            match self.0.get_mut(at) {
                Some(own) if own.actor == entry.actor => {
                    if (entry.counter, entry.seconds) > (own.counter, own.seconds) {
                        *own = *entry;
                    }
                }
                _ => self.0.insert(at, *entry),
            }
        }
    }

    /// Records another write by `actor`.
    pub(crate) fn increment(&mut self, actor: Actor, seconds: u32) -> Dot {
        let at = self.find(actor).unwrap_or_else(|at| {
            let entry = Entry {
                actor,
                counter: 0,
                seconds,
            };
            self.0.insert(at, entry);
            at
        });
        let entry = &mut self.0[at];
        entry.counter = entry.counter.saturating_add(1);
        entry.seconds = seconds;
        Dot {
            actor,
            counter: entry.counter,
        }
    }

    /// The clock of one write alone.
    pub(crate) fn of(dot: Dot, seconds: u32) -> Clock {
        let Dot { actor, counter } = dot;
        Clock(smallvec::smallvec![Entry {
            actor,
            counter,
            seconds
        }])
    }

    /// The clock of an object in a consistent bucket, which is nothing but its version.
    #[inline]
    pub(crate) fn of_version(Version { epoch, seq }: Version) -> Clock {
        let (actor, counter) = (VnodeId::LEADER.actor(epoch), seq);
        Clock::of(Dot { actor, counter }, 0)
    }

    /// The version that it stands for, if it is that of an object in a consistent bucket.
    #[inline]
    pub fn version(&self) -> Option<Version> {
        let [only] = self.entries() else { return None };
        let (epoch, seq) = (only.actor.0 as u32, only.counter);
        (VnodeId::of(only.actor) == VnodeId::LEADER).then_some(Version { epoch, seq })
    }

    /// The last write of `vnode`, in its latest epoch, that the clock has seen.
    #[inline]
    pub(crate) fn latest_by(&self, vnode: VnodeId) -> Option<Dot> {
        let entry = self.0.iter().rfind(|e| VnodeId::of(e.actor) == vnode)?;
        Some(Dot {
            actor: entry.actor,
            counter: entry.counter,
        })
    }

    /// Drops the oldest entries of a long clock, as the bucket's `*_vclock` properties say.
    pub(crate) fn prune(&mut self, props: &Props, seconds: u32) {
        while self.is_prunable(props) {
            let by_age = self.0.iter().enumerate().min_by_key(|(_, e)| e.seconds);
            let Some((at, oldest)) = by_age else { return };
            let age = u64::from(seconds.saturating_sub(oldest.seconds));
            let too_long = self.0.len() as u64 > u64::from(props.big_vclock);
            if age < u64::from(props.young_vclock)
                || !(too_long || age > u64::from(props.old_vclock))
            {
                return;
            }
            self.0.remove(at);
        }
    }

    /// Whether the clock is long enough for [`Clock::prune`] to look at.
    #[inline]
    pub(crate) fn is_prunable(&self, props: &Props) -> bool {
        self.0.len() as u64 > u64::from(props.small_vclock)
    }

    /// An actor as a clock displays it.
    pub fn name(actor: Actor) -> String {
        let id = VnodeId::of(actor);
        let vnode = format!("n{}.{}", id.node(), id.0 % (1 << VnodeId::SERIAL_BITS));
        match actor.0 as u32 {
            epoch if id == VnodeId::LEADER => format!("epoch {epoch}"),
            0 => vnode,
            epoch => format!("{vnode}e{epoch}"),
        }
    }

    /// The opaque form that clients hold.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.0.len() * Self::ENTRY_BYTES);
        for entry in self.entries() {
            bytes.extend(entry.actor.0.to_be_bytes());
            bytes.extend(entry.counter.to_be_bytes());
            bytes.extend(entry.seconds.to_be_bytes());
        }
        bytes
    }

    /// The opaque form as text, as HTTP clients and scripts see it.
    pub fn to_base64(&self) -> String {
        STANDARD.encode(self.to_bytes())
    }

    /// Reads what [`Clock::to_bytes`] wrote, and refuses anything else.
    pub fn from_bytes(bytes: &[u8]) -> Option<Clock> {
        let (chunks, []) = bytes.as_chunks::<{ Self::ENTRY_BYTES }>() else {
            return None;
        };
        let entry = |chunk: &[u8; 16]| {
            let bits = u128::from_be_bytes(*chunk);
            Entry {
                actor: Actor((bits >> 64) as u64),
                counter: (bits >> 32) as u32,
                seconds: bits as u32,
            }
        };
        let clock = Clock(chunks.iter().map(entry).collect());
        let sorted = clock.0.is_sorted_by(|a, b| a.actor.0 < b.actor.0);
        sorted.then_some(clock)
    }
}

impl fmt::Display for Clock {
    /// Writes `{n1.4e2: 3}` for three writes by node 1's fourth vnode in its second epoch.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{")?;
        for (at, entry) in self.0.iter().enumerate() {
            let separator = if at == 0 { "" } else { ", " };
            write!(
                f,
                "{separator}{}: {}",
                Clock::name(entry.actor),
                entry.counter
            )?;
        }
        f.write_str("}")
    }
}
