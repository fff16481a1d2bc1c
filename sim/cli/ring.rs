//! `ringsim ring`

use std::{collections::BTreeMap, ffi::OsString, path::PathBuf};

use itertools::{Itertools, chain};
use ringsim_store::ring::{Hash, NodeId, NodeSet, Ring};
use serde::Serialize;

use super::{
    Error, Outcome, Status,
    args::{Format, Overrides},
    output,
};
use crate::explore::suite::Note;
use crate::scenario::{Cluster, Scenario};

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
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    zones: &'a BTreeMap<String, Vec<NodeId>>,
    #[serde(flatten)]
    placement: Option<Placement>,
    warnings: Vec<Note>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    zone: Option<String>,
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
        zones: &scenario.cluster.zones,
        placement: place(&args, &scenario, &ring, &up)?,
        warnings: warnings(&args, &scenario),
    };
    args.format.print(&report, || {
        let placement = report.placement.as_ref().map(Placement::text);
        ownership(&ring, &scenario.cluster, &up) + &placement.unwrap_or_default()
    })?;
    for warning in &report.warnings {
        output::note(format_args!("warning: {}", warning.message));
    }
    Ok(Status::Passed)
}

/// Those of the key's bucket or, with no key, of the whole scenario.
fn warnings(args: &Args, scenario: &Scenario) -> Vec<Note> {
    let Some(bucket) = &args.bucket else {
        return Note::of_scenario(scenario);
    };
    let bucket_type = scenario.type_or_default(&args.bucket_type);
    let n_val = scenario.n_val_of(bucket_type, Some(bucket.as_encoded_bytes()));
    let note = |message| Note {
        at: scenario.locate("cluster").to_string(),
        message,
    };
    let warnings = scenario.cluster.sharing([n_val]);
    warnings.into_iter().map(note).collect()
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
        zone: scenario.cluster.zone_of(replica.node).map(Into::into),
        primary: replica.primary,
    });
    Ok(Some(Placement {
        hash: hash.to_string(),
        preflist: preflist.collect(),
    }))
}

/// The cells of a column of zones, its heading first. They are empty if no row has a zone.
fn zone_column<'a>(zones: impl Iterator<Item = Option<&'a str>>) -> impl Iterator<Item = String> {
    let zones = zones.collect_vec();
    let is_needed = zones.iter().any(Option::is_some);
    let names = zones
        .iter()
        .map(|zone| zone.unwrap_or("-").escape_debug().to_string());
    let cells = chain!(["zone".to_owned()], names).collect_vec();
    let width = cells.iter().map(|it| it.chars().count()).max().unwrap_or(0);
    cells.into_iter().map(move |cell| match is_needed {
        true => format!("{cell:width$}  "),
        false => String::new(),
    })
}

fn ownership(ring: &Ring, cluster: &Cluster, up: &NodeSet) -> String {
    let (size, nodes) = (ring.size(), NodeSet::first(cluster.nodes));
    let mut zones = zone_column(nodes.iter().map(|node| cluster.zone_of(node)));
    let zone = zones.next().unwrap_or_default();
    let mut text = format!("Ring of {size} partitions\n  node  {zone} share  partitions\n");
    for (node, zone) in nodes.iter().zip(zones) {
        let owned = ring.owned_by(node).join(" ");
        let share = 100.0 * ring.owned_by(node).count() as f64 / size as f64;
        let state = if up.contains(node) { "" } else { " (down)" };
        text += &format!("  {:>4}  {zone}{share:>5.1}%  {owned}{state}\n", node.0);
    }
    text
}

impl Placement {
    fn text(&self) -> String {
        let mut zones = zone_column(self.preflist.iter().map(|it| it.zone.as_deref()));
        let (hash, zone) = (&self.hash, zones.next().unwrap_or_default());
        let mut text = format!("\nHash {hash}\n  partition  node  {zone}role      index\n");
        for (vnode, zone) in self.preflist.iter().zip(zones) {
            let (partition, node, index) = (vnode.partition, vnode.node.0, &vnode.index);
            let role = if vnode.primary { "primary" } else { "fallback" };
            text += &format!("  {partition:>9}  {node:>4}  {zone}{role:8}  {index}\n");
        }
        text
    }
}
