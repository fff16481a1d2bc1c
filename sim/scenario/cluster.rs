//! `[cluster]`: the nodes and their settings.

use std::{collections::BTreeMap, str::FromStr};

use derive_more::Display;
use ringsim_store::{
    Backend, Bug, Config, Coordinator,
    ring::{Locations, NodeId, Ring},
};

use super::{
    Latency, Size, Time, TimeRange,
    table::{scalar, table},
};

table! {
    /// The nodes and their settings.
    pub struct Cluster {
        /// How many nodes there are at the start.
        nodes: u16 = 5,
        /// The number of partitions: a power of two from 8 to 1024.
        ring_size: u16 = 32,
        /// The node that owns each partition. Empty means Riak's claim.
        owners: Vec<NodeId>,
        /// Where vnodes keep their data.
        backend: Backend,
        /// When tombstones are removed.
        delete_mode: DeleteMode = DeleteMode::After(Time::seconds(3)),
        /// Whether replicas compare hash trees and mend differences.
        anti_entropy: bool = true,
        /// Whether reads mend stale replicas.
        read_repair: bool = true,
        /// How long a node takes to notice that a peer has gone silent.
        detect_after: TimeRange = TimeRange::seconds(45, 75),
        /// How a put reaches the replicas.
        coordinator: Coordinator,
        /// Riak's fixed bugs to bring back.
        bugs: Vec<Bug>,
        /// Nodes that scans and listings leave out.
        not_in_coverage: Vec<NodeId>,
        /// A put that would make more siblings than this fails.
        max_siblings: u32 = 100,
        /// A put that would make a larger object than this fails.
        max_object_size: Size = Size(50 << 20),
        /// How long a backend keeps a copy after it was last written there.
        expiry: Option<Time>,
        /// Whether a forwarded put is sent to another coordinator when the first is silent.
        retry_put_coordinator_failure: bool = true,
        /// Whether a put polls the replicas for load before it is forwarded.
        mbox_check: bool = true,
        /// How long a write to disk takes.
        disk_latency: Option<Latency>,
        /// How old unsynced writes get before they reach the disk.
        sync_every: Time = Time::seconds(30),
        /// How many transfers a node has at once, those that it sends and receives together.
        transfer_limit: u16 = 2,
        /// A vnode's proxy refuses requests while it believes the mailbox to be longer than this.
        vnode_overload_threshold: u32 = 10_000,
        /// How many gets a node runs at once, and how many puts. One more is refused.
        max_concurrent_requests: u32 = 50_000,
        /// Named groups of nodes.
        zones: BTreeMap<String, Vec<NodeId>>,
        /// Whether the zones are Riak's locations, which take turns when the ring is dealt.
        locations: bool,
    }
}

impl Cluster {
    /// The settings that the store's nodes are given.
    pub(crate) fn config(&self) -> Config {
        Config {
            backend: self.backend,
            coordinator: self.coordinator,
            delete_mode: match self.delete_mode {
                DeleteMode::Keep => ringsim_store::DeleteMode::Keep,
                DeleteMode::Immediate => ringsim_store::DeleteMode::Immediate,
                DeleteMode::After(delay) => ringsim_store::DeleteMode::After(delay.nanos()),
            },
            anti_entropy: self.anti_entropy,
            read_repair: self.read_repair,
            max_siblings: self.max_siblings as usize,
            max_object_size: usize::try_from(self.max_object_size.0).unwrap_or(usize::MAX),
            expiry: self.expiry.map(|it| it.nanos()),
            retry_put_coordinator_failure: self.retry_put_coordinator_failure,
            mbox_check: self.mbox_check,
            sync_every: self.sync_every.nanos(),
            transfer_limit: self.transfer_limit.into(),
            vnode_overload_threshold: self.vnode_overload_threshold,
            max_concurrent_requests: self.max_concurrent_requests as usize,
            bugs: self.bugs.clone(),
        }
    }

    /// The ring at the start.
    pub fn ring(&self) -> Ring {
        match self.owners.as_slice() {
            [] => Ring::located(self.ring_size.into(), self.nodes, &self.claim_locations()),
            owners => Ring::from_owners(owners.to_vec()),
        }
    }

    /// The zone of each node.
    pub(super) fn zone_labels(&self) -> Locations {
        let zones = self.zones.values();
        zones.map(|zone| zone.iter().copied().collect()).collect()
    }

    /// By node: the place of its zone among them all, if it is in one.
    pub(crate) fn zone_places(&self) -> Vec<Option<u16>> {
        let mut places = Vec::new();
        for (place, nodes) in (0..).zip(self.zones.values()) {
            for node in nodes {
                places.resize(places.len().max(node.index() + 1), None);
                places[node.index()] = Some(place);
            }
        }
        places
    }

    /// What claim knows of the zones.
    pub(crate) fn claim_locations(&self) -> Locations {
        match self.locations {
            true => self.zone_labels(),
            false => Locations::default(),
        }
    }

    /// The name of the zone that `node` is in.
    pub(crate) fn zone_of(&self, node: NodeId) -> Option<&str> {
        let mut zones = self.zones.iter();
        Some(zones.find(|(_, nodes)| nodes.contains(&node))?.0)
    }

    /// The nodes of a zone; none if there is no such zone.
    pub(crate) fn zone(&self, name: &str) -> &[NodeId] {
        self.zones.get(name).map_or(&[], Vec::as_slice)
    }
}

/// When tombstones are removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[display(rename_all = "lowercase")]
pub enum DeleteMode {
    /// Never.
    Keep,
    /// As soon as every primary is seen to hold one.
    Immediate,
    /// This long after that.
    After(Time),
}

impl FromStr for DeleteMode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "keep" => Ok(Self::Keep),
            "immediate" => Ok(Self::Immediate),
            _ => (text.parse().map(Self::After))
                .map_err(|cause| format!("{cause}; or write \"keep\" or \"immediate\"")),
        }
    }
}

scalar!(DeleteMode, "a duration, \"keep\" or \"immediate\"", {
    "type": "string", "examples": ["3s", "keep", "immediate"]
});
