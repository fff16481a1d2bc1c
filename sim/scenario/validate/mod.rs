//! What a well-formed scenario must also get right: references, consistency and limits.

mod own;
mod payload;
mod props;
mod steps;

use itertools::Itertools;
use ringsim_store::ring::{NodeId, NodeSet};
use ringsim_store::time::MICROSECOND;
pub(super) use steps::lone_step;

use super::{
    Cluster, Error, NodeRef, Scenario, Size, Workload, WorkloadKind, limits,
    problem::{Problem, Within, suggest},
    source::join,
};

type Checked = Result<(), Problem>;

/// Fails with `message` about `key` unless `ok`.
fn require(ok: bool, key: &str, message: &str) -> Checked {
    ok.then_some(()).ok_or_else(|| Problem::new(key, message))
}

/// Fails with `message` about `key`, and says what to do about it.
fn refuse(key: &str, message: impl Into<String>, advice: impl Into<String>) -> Checked {
    Err(Problem::new(key, message).help(advice))
}

pub(super) fn check(scenario: &Scenario) -> Result<(), Error> {
    let located = |problem| scenario.origin.error(&problem);
    (cluster(&scenario.cluster).within("cluster")).map_err(located)?;
    let catalog = scenario.catalog();
    props::check(scenario, &catalog)?;
    let nodes = steps::check(scenario, &catalog).map_err(located)?;
    (network(scenario, &nodes).within("network"))
        .and_then(|()| zones(&scenario.cluster, &nodes))
        .and_then(|()| machines(scenario))
        .and_then(|()| workloads(scenario))
        .and_then(|()| own::check(scenario))
        .and_then(|()| chaos(scenario))
        .and_then(|()| expectations(scenario))
        .map_err(located)
}

fn cluster(cluster: &Cluster) -> Checked {
    let (nodes, size, owners) = (cluster.nodes, cluster.ring_size, cluster.owners.len());
    if !(1..=limits::NODES).contains(&nodes) {
        let message = format!("a cluster cannot have {nodes} nodes");
        let advice = format!("use from 1 to the limit of {}", limits::NODES);
        return refuse("nodes", message, advice);
    }
    if !limits::RING_SIZE.contains(&size) || !size.is_power_of_two() {
        let (least, most) = limits::RING_SIZE.into_inner();
        let message = format!("a ring cannot have {size} partitions");
        let advice = format!("use a power of two from {least} to the limit of {most}");
        return refuse("ring_size", message, advice);
    }
    if owners > 0 && owners != usize::from(size) {
        let message = format!("{owners} owners are listed for {size} partitions");
        let advice = "list one node for each partition, or set ring_size";
        return refuse("owners", message, advice);
    }
    if cluster.max_siblings == 0 {
        return Err(Problem::new("max_siblings", "a key needs room for 1 value"));
    }
    let has_places = cluster.max_concurrent_requests > 0;
    require(
        has_places,
        "max_concurrent_requests",
        "a node needs room for 1 request",
    )?;
    if cluster.max_object_size.0 == 0 {
        return Err(Problem::new(
            "max_object_size",
            "an object needs room for 1 byte",
        ));
    }
    if cluster.expiry.is_some_and(|it| it.nanos() < MICROSECOND) {
        let advice = "leave `expiry` out to keep keys for ever";
        return refuse("expiry", "keys would expire as they are written", advice);
    }
    if cluster.locations && cluster.zones.is_empty() {
        let advice = "add zones = { a = [1, 2], b = [3, 4], c = [5] } to [cluster]";
        return refuse("locations", "the cluster has no zones", advice);
    }
    let present = NodeSet::first(nodes);
    all_exist(&cluster.owners, &present).within("owners")?;
    all_exist(&cluster.not_in_coverage, &present).within("not_in_coverage")
}

fn machines(scenario: &Scenario) -> Checked {
    match scenario.machines.as_ref().and_then(|it| it.cores) {
        Some(cores) if !limits::CORES.contains(&cores) => {
            let (least, most) = limits::CORES.into_inner();
            let advice = format!("use from {least} to the limit of {most}");
            refuse(
                "machines.cores",
                format!("a node cannot have {cores} cores"),
                advice,
            )
        }
        _ => Ok(()),
    }
}

fn value_size(size: Size) -> Checked {
    require(
        size.0 <= limits::VALUE_SIZE,
        "value_size",
        "this is past the limit of 1GB",
    )
}

fn client_zone(load: &Workload, cluster: &Cluster) -> Checked {
    let Some(name) = load.zone.as_ref().filter(|it| cluster.zone(it).is_empty()) else {
        return Ok(());
    };
    let advice = match Vec::from_iter(cluster.zones.keys().filter(|it| *it != name)) {
        known if known.is_empty() => format!("add zones = {{ {name} = [1, 2] }} to [cluster]"),
        known => suggest(name, &known),
    };
    refuse("zone", format!("no node is in a zone `{name}`"), advice)
}

fn all_exist(listed: &[NodeId], nodes: &NodeSet) -> Checked {
    let mut numbered = (1..).zip(listed);
    numbered.try_for_each(|(number, node)| exists(*node, nodes).within(number))
}

fn exists(node: NodeId, nodes: &NodeSet) -> Checked {
    if (1..=limits::NODES).contains(&node.0) && nodes.contains(node) {
        return Ok(());
    }
    let present = match nodes.len() {
        count if *nodes == NodeSet::first(count as u16) => format!("1 to {count}"),
        _ => nodes.iter().join(", "),
    };
    let advice = format!("the nodes are {present}; for more, raise cluster.nodes or join one");
    refuse("", format!("there is no node {node}"), advice)
}

fn node_ref(node: &NodeRef, cluster: &Cluster, nodes: &NodeSet) -> Checked {
    match node {
        NodeRef::Number(node) => exists(*node, nodes),
        NodeRef::Zone(name) if !cluster.zones.contains_key(name) => {
            let others = ["rest", "primary:1", "fallback:1", "outsider:1"];
            let known = cluster.zones.keys().map(String::as_str).chain(others);
            let guess = suggest(name, &Vec::from_iter(known));
            let advice = format!("write a number from 1, a role or a zone; {guess}");
            refuse("", format!("there is no node or zone `{name}`"), advice)
        }
        NodeRef::Zone(_) | NodeRef::Role(_) | NodeRef::Rest => Ok(()),
    }
}

fn zones(cluster: &Cluster, nodes: &NodeSet) -> Checked {
    let mut placed = NodeSet::new();
    for (name, members) in &cluster.zones {
        let path = join("cluster.zones", name);
        all_exist(members, nodes).within(&path)?;
        if let Some(node) = members.iter().find(|node| !placed.insert(**node)) {
            let message = format!("node {node} is already in a zone");
            return Err(Problem::new(path, message));
        }
    }
    Ok(())
}

fn network(scenario: &Scenario, nodes: &NodeSet) -> Checked {
    let (network, cluster) = (&scenario.network, &scenario.cluster);
    if network.cross_zone_latency.is_some() && cluster.zones.is_empty() {
        let advice = "add zones = { east = [1, 2], west = [3, 4, 5] } to [cluster]";
        return refuse("cross_zone_latency", "the cluster has no zones", advice);
    }
    let check = |node: &NodeRef| match node {
        NodeRef::Role(_) => {
            let advice = "use a number or a zone here, or a `link` step";
            refuse("", "only a step can name a node by its role", advice)
        }
        _ => node_ref(node, cluster, nodes),
    };
    for (number, rule) in (1..).zip(&network.links) {
        for (key, listed) in [
            ("from", &rule.from),
            ("to", &rule.to),
            ("between", &rule.between),
        ] {
            (listed.iter().try_for_each(check)).within(format_args!("links.{number}.{key}"))?;
        }
    }
    Ok(())
}

fn workloads(scenario: &Scenario) -> Checked {
    let (mut operations, mut clients) = (0.0, 0);
    for (number, load) in (1..).zip(&scenario.workloads) {
        operations += load.expected_operations();
        clients += u64::from(load.clients);
        let key = load.operation_limit().map_or("rate", |_| "operations");
        (workload(load))
            .and_then(|()| value_size(load.value_size))
            .and_then(|()| client_zone(load, &scenario.cluster))
            .and_then(|()| within_limit(key, "operations", operations as u64, limits::OPERATIONS))
            .and_then(|()| within_limit("clients", "clients", clients, limits::CLIENTS))
            .and_then(|()| within_limit("keys", "keys", load.keys.into(), limits::KEYS))
            .and_then(|()| declared(scenario, scenario.workload_target(load).0))
            .within(join("workloads", number))?;
    }
    Ok(())
}

fn within_limit(key: &str, what: &str, count: u64, limit: u64) -> Checked {
    if count <= limit {
        return Ok(());
    }
    let advice = "make the run smaller, and try more seeds instead";
    let message = format!("this makes {count} {what}, past the limit of {limit}");
    refuse(key, message, advice)
}

fn declared(scenario: &Scenario, bucket_type: Option<&str>) -> Checked {
    let Some(name) = bucket_type.filter(|name| !scenario.types.contains_key(*name)) else {
        return Ok(());
    };
    let known = scenario.types.keys().map(String::as_str).chain(["default"]);
    let guess = suggest(name, &Vec::from_iter(known));
    let advice = format!("declare it with [types.{name}], or {guess}");
    refuse("type", format!("there is no bucket type `{name}`"), advice)
}

fn workload(load: &Workload) -> Checked {
    use WorkloadKind::{Set, Update, Visibility};
    let positive = |key, ok| require(ok, key, &format!("`{key}` must be above 0"));
    positive("clients", load.clients > 0)?;
    positive("keys", load.keys > 0)?;
    positive("rate", load.rate.is_none_or(|rate| rate > 0.0))?;
    positive("timeout", load.timeout.is_none_or(|time| !time.is_zero()))?;
    if let (Some(rate), Some(count), None) = (load.rate, load.operation_limit(), load.duration)
        && count as f64 / rate > limits::SIMULATED_TIME.as_secs_f64()
    {
        let message = "at this rate the run is past the limit of 3650d of simulated time";
        return Err(Problem::new("rate", message));
    }
    let (reads, deletes) = (load.read_share(), load.deletes.0);
    let shares_fit = reads + deletes <= 1.0 + 1e-9;
    if !shares_fit {
        let message = format!("reads ({reads}) and deletes ({deletes}) add up to more than 1");
        let advice = "both are shares of all operations; lower one";
        return refuse("deletes", message, advice);
    }
    let only_for = |kind, owner, key, is_given: bool| {
        let message = format!("only {owner} workload takes `{key}`");
        require(!is_given || load.kind == kind, key, &message)
    };
    let has_delays = !load.after.is_empty();
    only_for(Set, "a `set`", "lock", load.lock)?;
    only_for(Update, "an `update`", "indexed", load.indexed)?;
    only_for(Visibility, "a `visibility`", "after", has_delays)?;
    let has_values = !matches!(load.kind, WorkloadKind::Counter | Set);
    require(
        has_values || load.value_size.0 == 0,
        "value_size",
        "the values of this kind of workload have their own size",
    )?;
    if load.kind == Visibility && !has_delays {
        let advice = "add after = [\"0ms\", \"10ms\"]";
        return refuse("kind", "a `visibility` workload needs delays", advice);
    }
    Ok(())
}

fn chaos(scenario: &Scenario) -> Checked {
    let least = limits::CHAOS_INTERVAL;
    if scenario.chaos.iter().all(|it| *it.every.high >= least) {
        return Ok(());
    }
    let message = format!("faults need time between them: at least {least:?}");
    refuse("chaos.every", message, "write every = \"10s..60s\"")
}

fn expectations(scenario: &Scenario) -> Checked {
    let expect = &scenario.expect;
    for (key, checks) in [
        ("violated", &expect.violated),
        ("sometimes", &expect.sometimes),
    ] {
        if let Some(check) = checks.iter().find(|check| expect.holds.contains(check)) {
            let message = format!("`{check}` is under both `holds` and `{key}`");
            return refuse(&join("expect", key), message, "keep it under one");
        }
    }
    Ok(())
}
