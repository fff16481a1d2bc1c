//! Placement, compared with what a real Riak answered.

use serde::Deserialize;

use super::*;

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Recording {
    Hash {
        r#type: Option<String>,
        bucket: String,
        key: String,
        hash: String,
        ring_size: usize,
        preflist: Vec<Partition>,
    },
    Claim {
        ring_size: usize,
        nodes: u16,
        owners: Vec<NodeId>,
    },
    Fallback {
        owners: Vec<NodeId>,
        down: Vec<NodeId>,
        bucket: String,
        key: String,
        n: usize,
        preflist: Vec<(Partition, NodeId, String)>,
    },
}

#[test]
fn every_recorded_placement_matches() {
    let lines: Vec<&str> = include_str!("../../tests/recordings/placement.jsonl")
        .lines()
        .collect();
    assert_eq!(lines.len(), 408);
    for line in lines {
        match serde_json::from_str(line).unwrap() {
            Recording::Hash {
                r#type,
                bucket,
                key,
                hash,
                ring_size,
                preflist,
            } => {
                let ours = Hash::of(
                    r#type.as_deref().map(str::as_bytes),
                    bucket.as_bytes(),
                    key.as_bytes(),
                );
                assert_eq!(ours.to_string(), hash, "{line}");
                let ring = Ring::claimed(ring_size, 1);
                let ours = ring.preflist(
                    ring.partition_of(ours.position()),
                    3,
                    &NodeSet::first(1),
                    true,
                );
                assert!(
                    ours.iter().map(|replica| replica.partition).eq(preflist),
                    "{line}"
                );
            }
            Recording::Claim {
                ring_size,
                nodes,
                owners,
            } => {
                assert_eq!(
                    Ring::claimed(ring_size, nodes).owners(),
                    owners,
                    "{nodes} nodes"
                );
            }
            Recording::Fallback {
                owners,
                down,
                bucket,
                key,
                n,
                preflist,
            } => {
                let up = owners
                    .iter()
                    .copied()
                    .filter(|node| !down.contains(node))
                    .collect();
                let ring = Ring::from_owners(owners);
                let first =
                    ring.partition_of(Hash::of(None, bucket.as_bytes(), key.as_bytes()).position());
                let theirs = preflist.into_iter().map(|(partition, node, role)| Replica {
                    partition,
                    node,
                    primary: role == "primary",
                });
                assert!(theirs.eq(ring.preflist(first, n, &up, true)), "{line}");
            }
        }
    }
}

#[test]
fn a_partition_has_riaks_index() {
    let ring = Ring::claimed(64, 1);
    let partition = ring.partition_of(Hash::of(None, b"ping", b"same").position());
    assert_eq!(partition, 41);
    assert_eq!(
        ring.index_of(partition),
        "936274486415109681974235595958868809467081785344"
    );
    assert_eq!(ring.index_of(0), "0");
}

#[test]
fn claim_gives_every_node_its_share() {
    for size in [8, 16, 32, 64, 256, 1024] {
        for nodes in (1..=40)
            .chain([100, MAX_NODES])
            .filter(|&nodes| usize::from(nodes) <= size)
        {
            let ring = Ring::claimed(size, nodes);
            let share = size / usize::from(nodes);
            for node in NodeSet::first(nodes) {
                assert!(
                    ring.owned_by(node).count() >= share,
                    "node {node} of {nodes} on {size}"
                );
            }
        }
    }
}
