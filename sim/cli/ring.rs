//! `ringsim ring`

use std::{ffi::OsString, path::PathBuf};

use itertools::Itertools;
use ringsim_store::ring::{Hash, NodeId, NodeSet, Ring};
use serde::Serialize;

use super::{
    Error, Outcome, Status,
    args::{Format, Overrides},
};
use crate::scenario::Scenario;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  ringsim ring --set cluster.nodes=4
  ringsim ring carts ann --down 2,3
  ringsim ring users bob --type maps --set cluster.ring_size=64 --json")]
pub(super) struct Args {
    /// The key's bucket
    #[arg(requires = "key")]
    bucket: Option<OsString>,
    /// The key to place
    key: Option<OsString>,
    /// The bucket's type, declared or not
    #[arg(long = "type", value_name = "TYPE", requires = "key")]
    bucket_type: Option<String>,
    /// Read KEY as hex digits
    #[arg(long, requires = "key")]
    hex: bool,
    /// Nodes that are down, so that fallbacks stand in
    #[arg(long, value_name = "NODES", value_delimiter = ',')]
    down: Vec<u16>,
    /// Use this scenario's cluster and buckets
    #[arg(long, value_name = "SCENARIO")]
    scenario: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report<'a> {
    owners: &'a [NodeId],
    #[serde(flatten)]
    placement: Option<Placement>,
}

#[derive(Serialize)]
struct Placement {
    hash: String,
    preflist: Vec<Vnode>,
}

#[derive(Serialize)]
struct Vnode {
    partition: u16,
    index: String,
    node: NodeId,
    primary: bool,
}

pub(super) fn run(args: Args) -> Outcome {
    let scenario = args.overrides.load_or_empty(args.scenario.as_deref())?;
    let ring = scenario.cluster.ring();
    let nodes = scenario.cluster.nodes;
    let mut up = NodeSet::first(nodes);
    for &node in &args.down {
        if !(1..=nodes).contains(&node) {
            let error = Error::new(format!("--down: there is no node {node}"));
            return Err(error.with_help(format!("the nodes are 1 to {nodes}")));
        }
        up.remove(NodeId(node));
    }
    let report = Report {
        owners: ring.owners(),
        placement: place(&args, &scenario, &ring, &up)?,
    };
    args.format.print(&report, || {
        let placement = report.placement.as_ref().map(Placement::text);
        ownership(&ring, nodes, &up) + &placement.unwrap_or_default()
    })?;
    Ok(Status::Passed)
}

fn place(
    args: &Args,
    scenario: &Scenario,
    ring: &Ring,
    up: &NodeSet,
) -> Result<Option<Placement>, Error> {
    let (Some(bucket), Some(key)) = (&args.bucket, &args.key) else {
        return Ok(None);
    };
    let (bucket, mut key) = (bucket.as_encoded_bytes(), key.as_encoded_bytes().to_vec());
    if args.hex {
        key =
            hex::decode(key).map_err(|cause| Error::new(format!("the key is not hex: {cause}")))?;
    }
    let bucket_type = scenario.type_or_default(&args.bucket_type);
    let props = scenario.props_of_any_type(bucket_type, bucket);
    let hash = Hash::of(bucket_type.map(str::as_bytes), bucket, &key);
    let first = ring.partition_of(hash.position());
    let preflist = ring.preflist(first, props.n_val.into(), up, props.sloppy_quorum);
    let preflist = preflist.iter().map(|replica| Vnode {
        partition: replica.partition,
        index: ring.index_of(replica.partition),
        node: replica.node,
        primary: replica.primary,
    });
    Ok(Some(Placement {
        hash: hash.to_string(),
        preflist: preflist.collect(),
    }))
}

fn ownership(ring: &Ring, nodes: u16, up: &NodeSet) -> String {
    let size = ring.size();
    let mut text = format!("Ring of {size} partitions\n  node   share  partitions\n");
    for node in (1..=nodes).map(NodeId) {
        let owned = ring.owned_by(node).join(" ");
        let share = 100.0 * ring.owned_by(node).count() as f64 / size as f64;
        let state = if up.contains(node) { "" } else { " (down)" };
        text += &format!("  {:>4}  {share:>5.1}%  {owned}{state}\n", node.0);
    }
    text
}

impl Placement {
    fn text(&self) -> String {
        let mut text = format!("\nHash {}\n  partition  node  role      index\n", self.hash);
        for vnode in &self.preflist {
            let (partition, node, index) = (vnode.partition, vnode.node.0, &vnode.index);
            let role = if vnode.primary { "primary" } else { "fallback" };
            text += &format!("  {partition:>9}  {node:>4}  {role:8}  {index}\n");
        }
        text
    }
}
