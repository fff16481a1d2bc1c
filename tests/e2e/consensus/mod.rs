//! Consistent buckets: what they promise, what they cost, and what breaks them.

mod explained;

use ringsim::history::{Kind, Op, Side};
use ringsim::run::{Run, run};
use ringsim::scenario::{LoadOptions, Profile};
use ringsim::{Check, Scenario, Verdict};

use crate::support::{Sandbox, misses_on_seeds, passes, scenario};

const CONSISTENT: &str = "type = 'sc'\ntypes.sc = { consistent = true, n_val = 5 }\n";
const SECOND: f64 = 1e9;

fn chaos(variant: Option<&str>) -> Scenario {
    let options = LoadOptions {
        variant: variant.map(Into::into),
        ..LoadOptions::default()
    };
    Scenario::load_with("bugs/none-consistent", &options).unwrap()
}

fn holds(run: &Run, check: Check) -> bool {
    run.verdict(check) == Some(Verdict::Holds)
}

#[test]
fn chaos_leaves_it_linearizable_and_mostly_available_unlike_strict_quorums() {
    let (consistent, strict) = (chaos(None), chaos(Some("strict")));
    let runs = Vec::from_iter((1..=40).map(|seed| run(&consistent, seed).unwrap()));
    assert!(runs.iter().all(|it| it.misses.is_empty()));
    let ops = Vec::from_iter(runs.iter().flat_map(|it| it.history.ops()));
    assert!(2 * ops.iter().filter(|it| it.is_ok()).count() > ops.len());
    assert!((1..=40).any(|seed| !holds(&run(&strict, seed).unwrap(), Check::Linearizable)));
}

#[test]
fn puts_work_again_some_8_seconds_after_the_leader_is_killed_and_no_other_node_matters() {
    let writer = "workloads = [{ kind = 'update', clients = 1, keys = 1, reads = 0, rate = 20, \
                  arrivals = 'even', duration = '25s', routing = 'failover' }]";
    let longest_gap = |seed, node| {
        let steps = format!("wait for = '2s'\nkill node = {node}");
        let run = run(&scenario(&steps, &format!("{CONSISTENT}{writer}")), seed).unwrap();
        let is_put = |it: &&Op| it.kind == Kind::Write && it.is_ok();
        let ends = Vec::from_iter(run.history.ops().iter().filter(is_put).map(|it| it.end));
        assert!(*ends.last().unwrap() as f64 > 24.0 * SECOND);
        ends.windows(2).map(|it| it[1] - it[0]).max().unwrap() as f64 / SECOND
    };
    let mut outages = Vec::new();
    for seed in 1..=36 {
        let gaps = (1..=5).map(|node| longest_gap(seed, node));
        outages.extend(gaps.filter(|it| *it > 0.5));
        assert_eq!(outages.len() as u64, seed);
    }
    outages.sort_by(f64::total_cmp);
    let as_recorded = outages.iter().filter(|it| (6.0..=10.0).contains(*it));
    assert!(as_recorded.count() >= 31, "{outages:?}");
    assert!((7.0..8.5).contains(&outages[18]), "{outages:?}");
}

#[test]
fn a_split_leaves_each_key_to_the_majority_and_no_read_stale() {
    let split = Scenario::load("cap/split").unwrap();
    let split = split.with_profile(&Profile::load("consensus").unwrap());
    let run = run(&split.unwrap(), 1).unwrap();
    assert!(holds(&run, Check::Linearizable) && holds(&run, Check::NoLostUpdates));
    let fault = &run.history.faults[0];
    // A lease that began before the split outlasts it by a moment.
    let during = |it: &&Op| it.start > fault.start + SECOND as u64 && Some(it.end) < fault.end;
    let mut sides = std::collections::BTreeMap::new();
    let served = run.history.ops().iter().filter(|it| it.is_ok());
    for op in served.filter(during) {
        assert_eq!(*sides.entry(op.key()).or_insert(op.side), op.side, "{op:?}");
    }
    assert!(sides.values().filter(|it| **it == Side::Majority).count() > 1000);
}

#[test]
fn a_failed_compare_and_set_is_a_conflict_and_neither_a_loss_nor_an_outage() {
    let run = passes(
        "put value = 'a'
         get save = 'c'
         put value = 'b', context = 'c', expect = { outcome = 'ok' }
         put value = 'c', context = 'c', expect = { outcome = 'failed' }
         put value = 'd', expect = { outcome = 'failed' }
         get expect = { values = ['b'] }",
        CONSISTENT,
    );
    assert_eq!(run.metrics["conflicts"], 2.0);
    assert_eq!(run.metrics["write_availability"], 1.0);
    assert!(holds(&run, Check::Available) && holds(&run, Check::NoLostUpdates));
}

#[test]
fn an_ensemble_that_nothing_uses_changes_nothing() {
    let steps = "put value = 'a'\nwait for = '10m'\nget";
    let plain = passes(steps, "");
    let beside = passes(steps, "types.sc.consistent = true");
    assert_eq!(plain.metrics, beside.metrics);
}

#[test]
fn an_idle_day_takes_few_messages_and_keeps_contexts_good() {
    let run = passes(
        "put value = 'a'
         get save = 'c'
         wait for = '1d'
         put value = 'b', context = 'c', expect = { outcome = 'ok' }",
        CONSISTENT,
    );
    assert!(run.metrics["messages"] < 100_000.0);
}

#[test]
fn an_ensemble_follows_its_partitions_to_other_nodes() {
    passes(
        "put value = 'a'
         replace node = 2, with = 6
         replace node = 3, with = 7
         replace node = 4, with = 8
         wait until = 'quiet'
         kill node = 5
         wait for = '30s'
         get via = 6, save = 'c', expect = { values = ['a'] }
         put via = 7, value = 'b', context = 'c', expect = { outcome = 'ok' }",
        CONSISTENT,
    );
}

#[test]
fn a_minority_of_wiped_disks_loses_nothing_and_all_of_them_lose_the_key() {
    let wiped = |nodes: &str, values: &str| {
        let steps = format!(
            "put value = 'a'
             wait for = '1s'
             kill node = {nodes}
             wipe node = {nodes}
             start node = {nodes}
             wait for = '1m'
             get expect = {{ values = {values} }}"
        );
        passes(&steps, CONSISTENT)
    };
    assert!(holds(&wiped("[1]", "['a']"), Check::NoLostWrites));
    assert!(!holds(&wiped("[1, 2, 3, 4, 5]", "[]"), Check::NoLostWrites));
}

#[test]
fn a_cluster_comes_to_rest_though_an_ensemble_has_lost_its_majority_for_good() {
    let steps = "put value = 'a'\nforce_remove node = 2\nlose node = [4, 5]\nget";
    let run = passes(steps, CONSISTENT);
    assert!(run.metrics["messages"] < 10_000.0);
}

#[test]
fn a_write_that_only_a_refresh_overwrote_still_follows_what_it_had_seen() {
    passes(
        "put value = 'a'
         get save = 's'
         drop messages = 'put', to = 'primary:3'
         put value = 'b', context = 's'
         get save = 's'
         release
         disk node = ['primary:1', 'primary:2'], fail = true
         put value = 'c', context = 's'
         disk node = ['primary:1', 'primary:2']
         wait for = '30s'
         get",
        "type = 'c'\ntypes.c.consistent = true\nexpect.holds = ['no-lost-updates']",
    );
}

#[test]
fn a_consistent_data_type_is_warned_of() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sets.toml",
        "types.sets = { consistent = true, datatype = 'set' }",
    );
    let it = sandbox.run("run sets.toml").exits(0);
    assert!((it.stdout + &it.stderr).contains("stores no update"));
}

#[test]
fn a_slow_clock_stretches_a_lease_past_the_next_election() {
    let drifting = |rate: f64| {
        let steps = format!(
            "wait for = '1s'\nskew node = 1, rate = {rate}\npartition groups = [[1], 'rest'], silent = true"
        );
        let load = "workloads = [{ kind = 'update', keys = 8, rate = 10, duration = '15s', \
                    reads = 0.9, params = { timeout = '100ms' } }]\n\
                    expect.holds = ['linearizable']";
        scenario(&steps, &format!("{CONSISTENT}{load}"))
    };
    assert_eq!(misses_on_seeds(&drifting(0.5), 1..=10), None);
    assert!(misses_on_seeds(&drifting(0.01), 1..=20).is_some());
}

#[test]
fn a_profile_whose_quorums_do_nothing_is_warned_of() {
    let sandbox = Sandbox::new();
    sandbox.write("sc.toml", format!("{CONSISTENT}steps = [{{ do = 'get' }}]"));
    let said = |profile: &str| {
        let it = sandbox.run(&format!("run sc.toml --profile {profile}"));
        (it.stdout + &it.stderr).contains("ignores the quorums")
    };
    assert!(said("ap") && !said("ap+consistent=false") && !said("consensus"));
    sandbox.write(
        "count.toml",
        "workloads = [{ kind = 'counter', operations = 5 }]",
    );
    let it = sandbox.run("run count.toml --profile consensus");
    assert!((it.stdout + &it.stderr).contains("stay on quorums"));
}

#[test]
fn the_tuner_finds_that_only_consensus_is_linearizable() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "race.toml",
        "workloads = [{ kind = 'update', keys = 1, reads = 0.3, operations = 60 }]",
    );
    let line = "tune race.toml --profile n_val=3 --require linearizable no-lost-updates --seeds 3";
    let tuning = sandbox.run(&format!("{line} --json")).exits(0).json();
    assert_eq!(tuning["best"]["consistent"], true);
    let report = sandbox.run(line).exits(0).stdout;
    assert!(report.contains("riak admin bucket-type create consistent"));
}

#[cfg(madsim)]
#[madsim::test]
async fn the_library_writes_by_compare_and_set() {
    let cluster = ringsim::Cluster::start(CONSISTENT.parse().unwrap()).unwrap();
    let client = cluster.client("ann").with_type("sc");
    client.put("b", "k", "a", None).await.unwrap();
    let read = client.get("b", "k").await.unwrap().context;
    client.put("b", "k", "b", read.as_ref()).await.unwrap();
    let late = client.put("b", "k", "c", read.as_ref()).await;
    assert_eq!(late.unwrap_err(), ringsim::store::Error::Conflict);
    assert_eq!(client.get("b", "k").await.unwrap().values, ["b"]);
    assert!(holds(&cluster.finish().await.unwrap(), Check::Linearizable));
}
