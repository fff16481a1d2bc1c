//! What may shorten a queue: twice the hardware, or less of the clients' load.

use itertools::chain;

use super::remedies::Remedy;
use crate::scenario::{Bandwidth, Machines, Scenario, Workload, limits};

type Upgrade = fn(&mut Machines);

const UPGRADES: [(&str, Upgrade); 3] = [
    ("cores", |it| {
        it.cores = it.cores.map(|it| (it * 2.0).min(*limits::CORES.end()));
    }),
    ("bandwidth", |it| double(&mut it.bandwidth)),
    ("disk_bandwidth", |it| double(&mut it.disk_bandwidth)),
];

fn double(bandwidth: &mut Option<Bandwidth>) {
    *bandwidth = bandwidth.map(|it| Bandwidth(it.0.saturating_mul(2)));
}

/// Those that change `scenario`.
pub(super) fn reliefs(scenario: &Scenario) -> impl Iterator<Item = Remedy> {
    let with = |name: String, change: &dyn Fn(&mut Scenario)| {
        let mut changed = scenario.clone();
        change(&mut changed);
        (changed != *scenario).then_some((name, changed))
    };
    let upgrades = UPGRADES.map(|(key, upgrade)| {
        let change = |it: &mut Scenario| it.machines.iter_mut().for_each(upgrade);
        with(format!("twice machines.{key}"), &change)
    });
    let no_retries = with("retries = 0".into(), &|it| {
        it.workloads.iter_mut().for_each(|it| it.retries = 0);
    });
    let limit = places(scenario).and_then(|places| {
        let change = |it: &mut Scenario| it.cluster.max_concurrent_requests = places;
        with(
            format!("cluster.max_concurrent_requests = {places}"),
            &change,
        )
    });
    chain(upgrades, [no_retries, limit]).flatten()
}

/// A lower limit on a node's gets and on its puts: together, what it is usually sent within its
/// clients' timeout. If it can keep up with their rate, it then answers in time all that it lets in.
fn places(scenario: &Scenario) -> Option<u32> {
    let awaited = |load: &Workload| {
        let timeouts = chain(load.timeout.map(|it| *it), load.params.store.timeout);
        Some(load.rate? * timeouts.min()?.as_secs_f64())
    };
    let awaited: f64 = scenario.workloads.iter().filter_map(awaited).sum();
    let places = (awaited / 2.0 / f64::from(scenario.cluster.nodes)).ceil() as u32;
    (1..scenario.cluster.max_concurrent_requests)
        .contains(&places)
        .then_some(places)
}
