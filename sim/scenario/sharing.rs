//! Replicas that share a node or a zone, and the settings that would part them.
//!
//! Each remedy is tried on the ring that it would give before it is named.

use std::collections::BTreeSet;

use itertools::{Itertools, chain, iproduct};
use ringsim_store::props::{NVal, Props};
use ringsim_store::ring::{NodeId, Ring};

use super::{Action, Cluster, Scenario, limits};

/// What the replicas of a key may have in common.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Domain {
    Node,
    Zone,
}

impl Domain {
    /// How many preflists of `n` on `ring` have two replicas in one domain.
    fn count(self, cluster: &Cluster, ring: &Ring, n: u16) -> usize {
        let zones = cluster.zone_labels();
        let domain = |node: NodeId| match self {
            Domain::Node => Some(node.index()),
            // To Riak, the nodes with no location are all in one.
            Domain::Zone => (zones.of(node)).or(cluster.locations.then_some(usize::MAX)),
        };
        ring.sharing(n, domain).count()
    }

    fn count_at_start(self, cluster: &Cluster, n_val: NVal) -> usize {
        self.count(cluster, &cluster.ring(), n_val.resolve(cluster.nodes))
    }

    /// The nearest cluster in which no replicas share one, in words.
    fn better_cluster(self, cluster: &Cluster, n_val: NVal) -> Option<String> {
        let mut other = Cluster {
            owners: Vec::new(),
            ..cluster.clone()
        };
        let parts = |other: &Cluster| self.count_at_start(other, n_val) == 0;
        if parts(&other) {
            return Some("Riak's claim in place of `owners`".into());
        }
        let most = limits::NODES.min(cluster.ring_size).max(cluster.nodes);
        let words = match self {
            Domain::Node => (cluster.nodes + 1..=most).find_map(|nodes| {
                other.nodes = nodes;
                parts(&other).then(|| format!("`cluster.nodes = {nodes}`"))
            }),
            Domain::Zone => {
                other.locations = true;
                let as_they_are = parts(&other).then(|| "`cluster.locations = true`".to_owned());
                let least = n_val.resolve(cluster.nodes);
                as_they_are.or_else(|| {
                    iproduct!(least..=most, 0..2).find_map(|(zones, more)| {
                        let each = cluster.nodes.div_ceil(zones) + more;
                        other.nodes = Some(zones * each).filter(|nodes| *nodes <= most)?;
                        let groups = (1..=other.nodes).map(NodeId).chunks(each.into());
                        let named = groups.into_iter().enumerate();
                        other.zones = (named.map(|(at, it)| (at.to_string(), it.collect()))).collect();
                        parts(&other).then(|| {
                            let nodes = other.nodes;
                            format!("{nodes} nodes in {zones} equal zones and `cluster.locations = true`")
                        })
                    })
                })
            }
        };
        match cluster.owners.is_empty() {
            true => words,
            false => Some(words? + " and no `owners`"),
        }
    }

    /// The warning for `ring`, if it needs one. `remedy` is asked for only then.
    fn warning(
        self,
        cluster: &Cluster,
        ring: &Ring,
        n_val: NVal,
        remedy: impl FnOnce() -> Option<String>,
    ) -> Option<String> {
        let n = n_val.resolve(cluster.nodes);
        let count = Some(self.count(cluster, ring, n)).filter(|count| *count > 0)?;
        let remedy = remedy();
        let fewer = (2..n).take_while(|&n| self.count(cluster, ring, n) == 0);
        let fewer = fewer.last().or(remedy.is_none().then_some(1));
        let remedies = chain!(remedy, fewer.map(|n| format!("`n_val = {n}`"))).join(", or with ");
        let (size, nodes) = (ring.size(), ring.owners().iter().unique().count());
        let nodes = crate::words::counted(nodes as u64, "node");
        let have = if count == 1 { "has" } else { "have" };
        let n = match n_val {
            NVal::All => "all".to_owned(),
            NVal::Count(n) => n.to_string(),
        };
        Some(format!(
            "{count} of the {size} preflists {have} replicas that share a {self}, at n_val = {n} \
             on {nodes}; all are on distinct {self}s with {remedies}"
        ))
    }
}

impl Scenario {
    /// The `n_val` that a bucket starts with, as it is written.
    pub(crate) fn n_val_of(&self, bucket_type: Option<&str>, bucket: Option<&[u8]>) -> NVal {
        let own = bucket.and_then(|name| self.buckets.get(str::from_utf8(name).ok()?));
        let of_profile = self.origin.profile.as_ref().map(|it| &it.props);
        let of_type = match bucket_type {
            Some(name) => self.types.get(name).or(of_profile),
            None => Some(&self.defaults),
        };
        let written = chain!(own, of_type).find_map(|props| props.n_val);
        written.unwrap_or(NVal::Count(Props::untyped().n_val))
    }

    /// Each `n_val` of the buckets in use or, with none in use, of all that are declared.
    pub(crate) fn n_vals(&self) -> BTreeSet<NVal> {
        let in_use = self.buckets_in_use();
        let mut all = BTreeSet::from_iter(in_use.map(|it| self.n_val_of(it.0, Some(it.1))));
        if all.is_empty() {
            let types = self.types.keys().map(|name| Some(name.as_str()));
            all.extend(chain!([None], types).map(|name| self.n_val_of(name, None)));
            all.extend(self.buckets.values().filter_map(|props| props.n_val));
        }
        all.extend(self.all_steps().filter_map(|step| match &step.action {
            Action::Props { props, .. } => props.n_val,
            _ => None,
        }));
        all
    }
}

impl Cluster {
    /// A warning for each of `n_vals` at which replicas share a node or a zone at the start.
    pub(crate) fn sharing(&self, n_vals: impl IntoIterator<Item = NVal>) -> Vec<String> {
        let ring = self.ring();
        let warn = |(n_val, domain): (NVal, Domain)| {
            domain.warning(self, &ring, n_val, || domain.better_cluster(self, n_val))
        };
        let cases = iproduct!(n_vals, [Domain::Node, Domain::Zone]);
        cases.filter_map(warn).collect()
    }

    /// The same for a later `ring`, where it is worse than the first.
    pub(crate) fn sharing_on(&self, ring: &Ring, n_vals: BTreeSet<NVal>) -> Vec<String> {
        let warn = |(n_val, domain): (NVal, Domain)| {
            let before = domain.count_at_start(self, n_val);
            let is_worse = domain.count(self, ring, n_val.resolve(self.nodes)) > before;
            let remedy = || (before == 0).then(|| "the members that it began with".to_owned());
            is_worse.then(|| domain.warning(self, ring, n_val, remedy))?
        };
        let cases = iproduct!(n_vals, [Domain::Node, Domain::Zone]);
        let late = |warning| format!("after the changes of members, {warning}");
        cases.filter_map(warn).map(late).collect()
    }
}
