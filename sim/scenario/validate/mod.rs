//! What a well-formed scenario must also get right: references, consistency and limits.

mod payload;
mod props;
mod steps;

use ringsim_store::ring::{NodeId, NodeSet};
pub(super) use steps::lone_step;

use super::{
    Cluster, Error, NodeRef, Scenario, Workload, WorkloadKind, limits,
    problem::{Problem, suggest},
    source::join,
};

type Checked = Result<(), Problem>;

/// Fails with `problem` unless `ok`.
fn require(ok: bool, problem: impl FnOnce() -> Problem) -> Checked {
    if ok { Ok(()) } else { Err(problem()) }
}

pub(super) fn check(scenario: &Scenario) -> Result<(), Error> {
    let located = |problem| scenario.origin.error(&problem);
    cluster(&scenario.cluster).map_err(|problem| located(problem.within("cluster")))?;
    let catalog = scenario.catalog();
    props::check(scenario, &catalog)?;
    let nodes = steps::check(scenario, &catalog).map_err(located)?;
    network(scenario, &nodes).map_err(|problem| located(problem.within("network")))?;
    (zones(&scenario.cluster, &nodes))
        .and_then(|()| workloads(scenario))
        .and_then(|()| chaos(scenario))
        .and_then(|()| expectations(scenario))
        .map_err(located)
}

fn cluster(cluster: &Cluster) -> Checked {
    let Cluster {
        nodes,
        ring_size,
        owners,
        ..
    } = cluster;
    require((1..=limits::NODES).contains(nodes), || {
        Problem::new("nodes", format!("a cluster cannot have {nodes} nodes"))
            .help(format!("use from 1 to the limit of {}", limits::NODES))
    })?;
    require(
        limits::RING_SIZE.contains(ring_size) && ring_size.is_power_of_two(),
        || {
            let (least, most) = limits::RING_SIZE.into_inner();
            Problem::new(
                "ring_size",
                format!("a ring cannot have {ring_size} partitions"),
            )
            .help(format!(
                "use a power of two from {least} to the limit of {most}"
            ))
        },
    )?;
    require(
        owners.is_empty() || owners.len() == usize::from(*ring_size),
        || {
            let message = format!(
                "{} owners are listed for {ring_size} partitions",
                owners.len()
            );
            Problem::new("owners", message)
                .help("list one node for each partition, or set ring_size")
        },
    )?;
    require(cluster.max_siblings > 0, || {
        Problem::new("max_siblings", "a key needs room for 1 value")
    })?;
    let present = NodeSet::first(*nodes);
    all_exist(owners, &present).map_err(|problem| problem.within("owners"))?;
    all_exist(&cluster.not_in_coverage, &present)
        .map_err(|problem| problem.within("not_in_coverage"))
}

fn all_exist(listed: &[NodeId], nodes: &NodeSet) -> Checked {
    (1..)
        .zip(listed)
        .try_for_each(|(n, node)| exists(*node, nodes).map_err(|p| p.within(n)))
}

fn exists(node: NodeId, nodes: &NodeSet) -> Checked {
    let is_valid = (1..=limits::NODES).contains(&node.0);
    require(is_valid && nodes.contains(node), || {
        let count = nodes.len();
        let present = if *nodes == NodeSet::first(count as u16) {
            format!("1 to {count}")
        } else {
            nodes
                .iter()
                .map(|node| node.0.to_string())
                .collect::<Vec<_>>()
                .join(", ")
        };
        Problem::new("", format!("there is no node {}", node.0)).help(format!(
            "the nodes are {present}; for more, raise cluster.nodes or join one"
        ))
    })
}

fn node_ref(node: &NodeRef, cluster: &Cluster, nodes: &NodeSet) -> Checked {
    match node {
        NodeRef::Number(node) => exists(*node, nodes),
        NodeRef::Zone(name) => require(cluster.zones.contains_key(name), || {
            let others = ["rest", "primary:1", "fallback:1", "outsider:1"];
            let known: Vec<_> = cluster
                .zones
                .keys()
                .map(String::as_str)
                .chain(others)
                .collect();
            let advice = format!(
                "write a number from 1, a role or a zone; {}",
                suggest(name, &known)
            );
            Problem::new("", format!("there is no node or zone `{name}`")).help(advice)
        }),
        NodeRef::Role(_) | NodeRef::Rest => Ok(()),
    }
}

fn zones(cluster: &Cluster, nodes: &NodeSet) -> Checked {
    let mut placed = NodeSet::new();
    for (name, members) in &cluster.zones {
        let path = join("cluster.zones", name);
        all_exist(members, nodes).map_err(|problem| problem.within(&path))?;
        if let Some(node) = members.iter().find(|node| !placed.insert(**node)) {
            return Err(Problem::new(
                path,
                format!("node {} is already in a zone", node.0),
            ));
        }
    }
    Ok(())
}

fn network(scenario: &Scenario, nodes: &NodeSet) -> Checked {
    let Scenario {
        network, cluster, ..
    } = scenario;
    require(
        network.cross_zone_latency.is_none() || !cluster.zones.is_empty(),
        || {
            Problem::new("cross_zone_latency", "the cluster has no zones")
                .help("add zones = { east = [1, 2], west = [3, 4, 5] } to [cluster]")
        },
    )?;
    for (number, rule) in (1..).zip(&network.links) {
        for (key, listed) in [
            ("from", &rule.from),
            ("to", &rule.to),
            ("between", &rule.between),
        ] {
            let check = |node: &NodeRef| match node {
                NodeRef::Role(_) => {
                    Err(Problem::new("", "only a step can name a node by its role")
                        .help("use a number or a zone here, or a `link` step"))
                }
                _ => node_ref(node, cluster, nodes),
            };
            let checked = listed.iter().try_for_each(check);
            checked.map_err(|problem| problem.within(format!("links.{number}.{key}")))?;
        }
    }
    Ok(())
}

fn workloads(scenario: &Scenario) -> Checked {
    let (mut operations, mut clients) = (0.0, 0);
    for (number, load) in (1..).zip(&scenario.workloads) {
        let by_rate = load
            .rate
            .zip(load.duration)
            .map(|(rate, time)| rate * time.as_secs_f64());
        let by_count = load.operation_limit().map(|count| count as f64);
        operations += by_rate
            .into_iter()
            .chain(by_count)
            .reduce(f64::min)
            .unwrap_or(0.0);
        clients += u64::from(load.clients);
        let size_key = if by_count.is_some() {
            "operations"
        } else {
            "rate"
        };
        (workload(load))
            .and_then(|()| {
                within_limit(
                    size_key,
                    "operations",
                    operations as u64,
                    limits::OPERATIONS,
                )
            })
            .and_then(|()| within_limit("clients", "clients", clients, limits::CLIENTS))
            .and_then(|()| within_limit("keys", "keys", load.keys.into(), limits::KEYS))
            .and_then(|()| declared(scenario, scenario.workload_target(load).0))
            .map_err(|problem| problem.within(join("workloads", number)))?;
    }
    Ok(())
}

fn within_limit(key: &str, what: &str, count: u64, limit: u64) -> Checked {
    require(count <= limit, || {
        Problem::new(
            key,
            format!("this makes {count} {what}, past the limit of {limit}"),
        )
        .help("make the run smaller, and try more seeds instead")
    })
}

fn declared(scenario: &Scenario, bucket_type: Option<&str>) -> Checked {
    let Some(name) = bucket_type.filter(|name| !scenario.types.contains_key(*name)) else {
        return Ok(());
    };
    let known: Vec<_> = scenario
        .types
        .keys()
        .map(String::as_str)
        .chain(["default"])
        .collect();
    let advice = format!(
        "declare it with [types.{name}], or {}",
        suggest(name, &known)
    );
    Err(Problem::new("type", format!("there is no bucket type `{name}`")).help(advice))
}

fn workload(load: &Workload) -> Checked {
    let positive =
        |key: &str, ok| require(ok, || Problem::new(key, format!("`{key}` must be above 0")));
    positive("clients", load.clients > 0)?;
    positive("keys", load.keys > 0)?;
    positive("rate", load.rate.is_none_or(|rate| rate > 0.0))?;
    positive("timeout", load.timeout.is_none_or(|time| !time.is_zero()))?;
    if let (Some(rate), Some(count), None) = (load.rate, load.operation_limit(), load.duration) {
        require(
            count as f64 / rate <= limits::SIMULATED_TIME.as_secs_f64(),
            || {
                Problem::new(
                    "rate",
                    "at this rate the run is past the limit of 3650d of simulated time",
                )
            },
        )?;
    }
    require(load.read_share() + load.deletes.0 <= 1.0 + 1e-9, || {
        let message = format!(
            "reads ({}) and deletes ({}) add up to more than 1",
            load.read_share(),
            load.deletes
        );
        Problem::new("deletes", message).help("both are shares of all operations; lower one")
    })?;
    require(!load.lock || load.kind == WorkloadKind::Set, || {
        Problem::new("lock", "only a `set` workload takes `lock`")
    })?;
    require(!load.indexed || load.kind == WorkloadKind::Update, || {
        Problem::new("indexed", "only an `update` workload takes `indexed`")
    })?;
    match (load.kind == WorkloadKind::Visibility, load.after.is_empty()) {
        (true, true) => Err(Problem::new("kind", "a `visibility` workload needs delays")
            .help("add after = [\"0ms\", \"10ms\"]")),
        (false, false) => Err(Problem::new(
            "after",
            "only a `visibility` workload takes `after`",
        )),
        _ => Ok(()),
    }
}

fn chaos(scenario: &Scenario) -> Checked {
    require(
        scenario.chaos.as_ref().is_none_or(|chaos| {
            u128::from(chaos.every.high.nanos()) >= limits::CHAOS_INTERVAL.as_nanos()
        }),
        || {
            let least = limits::CHAOS_INTERVAL;
            Problem::new(
                "chaos.every",
                format!("faults need time between them: at least {least:?}"),
            )
            .help("write every = \"10s..60s\"")
        },
    )
}

fn expectations(scenario: &Scenario) -> Checked {
    let expect = &scenario.expect;
    for (key, checks) in [
        ("violated", &expect.violated),
        ("sometimes", &expect.sometimes),
    ] {
        if let Some(check) = checks.iter().find(|check| expect.holds.contains(check)) {
            let message = format!("`{check}` is under both `holds` and `{key}`");
            return Err(Problem::new(join("expect", key), message).help("keep it under one"));
        }
    }
    Ok(())
}
