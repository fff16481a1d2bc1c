//! `[network]`: the links between nodes.

use ringsim_store::MessageKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Fraction, Latency, NodeRef, table::table};

table! {
    /// The links between nodes, and between clients and nodes.
    pub struct Network {
        /// The one-way delay of a message.
        latency: Latency,
        /// The delay between a client and its node, if it is not `latency`.
        client_latency: Option<Latency>,
        /// The delay between nodes of different zones, if it is not `latency`.
        #[serde(alias = "between_zones")]
        cross_zone_latency: Option<Latency>,
        /// The share of messages between nodes that are lost. An ordered network sends them again.
        loss: Fraction,
        /// The share of messages between nodes that arrive twice, unless the network is ordered.
        duplicate: Fraction,
        /// Whether messages between two nodes keep their order. On, unless there is a preset.
        ordered: Option<bool>,
        /// Measured delays from the Probabilistically Bounded Staleness paper.
        preset: Option<Preset>,
        /// Exceptions for some links, zones or kinds of message. The last that matches wins.
        #[serde(alias = "rules")]
        links: Vec<LinkRule>,
    }
}

impl Network {
    /// Whether messages between two nodes keep their order.
    pub(crate) fn is_ordered(&self) -> bool {
        self.ordered.unwrap_or(self.preset.is_none())
    }
}

table! {
    /// An exception to the network's settings. Each selector that is left out matches everything.
    pub struct LinkRule {
        /// Selects messages from these nodes or zones.
        from: Vec<NodeRef>,
        /// Selects messages to these nodes or zones.
        to: Vec<NodeRef>,
        /// Selects messages between any two of these nodes or zones, in both directions. One
        /// zone alone stands for the links within it.
        between: Vec<NodeRef>,
        /// Selects these kinds of message.
        messages: Vec<MessageKind>,
        /// The one-way delay.
        latency: Option<Latency>,
        /// The share of messages that are lost.
        loss: Option<Fraction>,
        /// The share of messages that arrive twice.
        duplicate: Option<Fraction>,
    }
}

/// The delays that Bailis et al. fitted to production clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    /// LinkedIn's Voldemort on solid-state disks.
    LnkdSsd,
    /// LinkedIn's Voldemort on spinning disks.
    LnkdDisk,
    /// Yammer's Riak.
    Ymmr,
    /// Spinning disks, with each replica in its own data centre, 75 ms apart.
    Wan,
}
