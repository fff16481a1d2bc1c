//! The keys of the steps that degrade cores, disks, links and messages.

use ringsim_store::MessageKind;

use super::{Fraction, Latency, NodeRef, table::table};

table! {
    /// Sets how nodes' disks behave. With neither `fail` nor `latency`, it mends them.
    pub struct Disk {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
        /// Only this partition's vnode.
        partition: Option<u16>,
        /// Whether writes fail.
        #[serde(alias = "failing")]
        fail: bool,
        /// How long a write takes.
        #[serde(alias = "slow")]
        latency: Option<Latency>,
    }
}

table! {
    /// Slows nodes' cores. With no `speed`, it mends them.
    pub struct Cpu {
        /// One node or several.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
        /// The share of their speed that they keep.
        speed: Fraction = Fraction(1.0),
    }
}

table! {
    /// Sets how links behave. With no `latency`, `loss` or `duplicate`, it mends them.
    pub struct Link {
        /// The senders; by default all.
        from: Vec<NodeRef>,
        /// The receivers; by default all.
        to: Vec<NodeRef>,
        /// Instead of `from` and `to`: every link to or from these nodes.
        #[serde(alias = "nodes")]
        node: Vec<NodeRef>,
        /// The one-way delay.
        latency: Option<Latency>,
        /// The share of messages that are lost.
        loss: Option<Fraction>,
        /// The share of messages that arrive twice.
        #[serde(alias = "duplication")]
        duplicate: Option<Fraction>,
    }
}

table! {
    /// Selects messages. Each selector that is left out matches everything.
    pub struct Messages {
        /// The kinds of message.
        #[serde(alias = "message")]
        messages: Vec<MessageKind>,
        /// The senders.
        from: Vec<NodeRef>,
        /// The receivers.
        to: Vec<NodeRef>,
        /// Only the reads, writes and handoff of this partition's vnodes, and their answers.
        partition: Option<u16>,
    }
}

table! {
    /// Drops messages until they are released, or `count` have been dropped.
    pub struct DropMessages {
        /// Which messages.
        #[schemars(flatten)]
        which as "*": Messages,
        /// How many to drop.
        count: Option<u64>,
        /// The chance that each is dropped.
        chance: Fraction = Fraction(1.0),
    }
}

table! {
    /// Ends holds and drops, and delivers what was held.
    pub struct Release {
        /// Which messages.
        #[schemars(flatten)]
        which as "*": Messages,
        /// Delivers only this many of those that are held, oldest first, and ends nothing.
        count: Option<u64>,
    }
}
