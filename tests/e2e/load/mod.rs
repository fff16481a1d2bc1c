//! Machines: what work costs, and what it waits for.

mod capacity;
mod clients;
mod protection;
mod transport;

use ringsim::explain::Mechanism;
use ringsim::run::{Run, run};
use ringsim::store::MessageKind;
use ringsim::trace::What;

use crate::support::{Sandbox, assert_cause, passes, scenario, traced};

fn ran(steps: &str, tables: &str) -> Run {
    run(&scenario(steps, tables), 1).unwrap()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64) {
    assert!(
        (found / expected - 1.0).abs() <= share,
        "{found} is not within {share} of {expected}"
    );
}

/// What clients that never pause get through in a second, of `seconds`.
fn saturated(tables: &str, keys: u32, seconds: f64) -> f64 {
    let load = format!("workloads = [{{ clients = 100, keys = {keys}, duration = '{seconds}s' }}]");
    ran("", &format!("{load}\n{tables}")).metrics["throughput"]
}

#[test]
fn one_vnode_waits_as_m_d_1_says() {
    // The mean of a busier queue takes longer to settle.
    for (load, operations) in [(0.3, 40_000), (0.6, 60_000), (0.9, 400_000)] {
        let tables = format!(
            "cluster = {{ nodes = 1, ring_size = 8 }}
            defaults.n_val = 1
            network.client_latency = '0ms'
            machines = {{ cores = 2, cpu = {{ get = '0ms', replica_get = '100ms' }} }}
            workloads = [{{ keys = 1, reads = 1, rate = {}, operations = {operations} }}]",
            load * 10.0
        );
        let waited = ran("", &tables).metrics["read_mean_ms"] - 100.0;
        assert_near(waited, 100.0 * load / 2.0 / (1.0 - load), 0.05);
    }
}

#[test]
fn five_small_nodes_saturate_near_riaks_recorded_rates() {
    for (n, r, w, recorded) in [
        (3, 1, 1, [1360.0, 1490.0]),
        (3, 2, 2, [1380.0, 1640.0]),
        (5, 3, 3, [990.0, 1100.0]),
        (5, 1, 5, [940.0, 970.0]),
    ] {
        let tables = format!(
            "machines.cores = 0.32\ndefaults = {{ n_val = {n}, r = {r}, w = {w}, dw = {w} }}"
        );
        let found = saturated(&tables, 1000, 4.0);
        recorded
            .into_iter()
            .for_each(|rate| assert_near(found, rate, 0.25));
    }
}

#[test]
fn a_flood_of_requests_does_not_starve_the_vnodes() {
    let run = ran(
        "",
        "machines.cores = 0.32\nworkloads = [{ keys = 1000, rate = 4000, duration = '2s' }]",
    );
    assert_near(run.metrics["throughput"], 1330.0, 0.15);
    assert!(run.metrics["cpu_peak"] > 0.99);
}

#[test]
fn capacity_follows_the_cores_and_not_the_ring_unless_one_key_is_hot() {
    let with = |cores: f64, ring: u32, keys| {
        saturated(
            &format!("machines.cores = {cores}\ncluster.ring_size = {ring}"),
            keys,
            1.5 / cores.min(2.0),
        )
    };
    let one = with(1.0, 64, 1000);
    assert_near(with(0.5, 64, 1000), one / 2.0, 0.05);
    assert_near(with(2.0, 64, 1000), one * 2.0, 0.05);
    assert_near(with(1.0, 16, 1000), one, 0.1);
    assert_near(with(1.0, 256, 1000), one, 0.1);
    assert_near(with(8.0, 64, 1), with(4.0, 64, 1), 0.05);
}

#[test]
fn a_nodes_vnodes_share_one_disk() {
    let writes = |machines: &str, cluster: &str| {
        let tables = format!(
            "machines = {{ {machines} }}
            cluster = {{ nodes = 4, {cluster} }}
            workloads = [{{ clients = 50, keys = 1000, reads = 0, value_size = '1MB', duration = '20s' }}]"
        );
        ran("", &tables).metrics["throughput"]
    };
    for ring in [8, 256] {
        let cluster = format!("ring_size = {ring}, disk_latency = '20ms'");
        assert_near(writes("", &cluster), 4.0 * 50.0 / 3.0, 0.1);
    }
    assert_near(writes("disk_bandwidth = '50MB'", ""), 4.0 * 50.0 / 3.0, 0.1);
}

#[test]
fn a_hundred_times_the_data_takes_a_hundred_times_as_long_to_hand_off() {
    let time = |count: u32| {
        let steps = format!(
            "fill count = {count}, value_size = '1MB'\njoin node = 4\nwait until = 'handoff'"
        );
        let tables = "cluster = { nodes = 3, ring_size = 8, anti_entropy = false }\nmachines.bandwidth = '10Mbit'";
        let run = ran(&steps, tables);
        assert_eq!(run.metrics["write_availability"], 1.0);
        run.steps[2].elapsed_ms
    };
    assert_near(time(20_000) / time(200), 100.0, 0.1);
}

#[test]
fn transfers_scans_and_jobs_take_from_the_clients() {
    let slowest = |step: &str| {
        let steps = format!(
            "fill bucket = 'big', count = 2000, value_size = '10KB'\nwait for = '1s', at = '20s'\n{step}"
        );
        let tables = "cluster = { nodes = 3, ring_size = 8, anti_entropy = false }
            machines = { cores = 1, bandwidth = '100Mbit' }
            workloads = [{ start = '20s', duration = '15s', rate = 200, reads = 1 }]";
        ran(&steps, tables).buckets["test"].metrics["read_p999_ms"]
    };
    let calm = slowest("wait for = '1s'");
    let job = "mapred job = { inputs = 'big', query = [{ map = { language = 'erlang', module = 'riak_kv_mapreduce', function = 'map_object_value' } }] }";
    assert!(slowest("join node = 4") > 5.0 * calm);
    assert!(slowest(job) > 5.0 * calm);
    let listing = |cores| {
        let run = ran(
            "fill count = 2000\nkeys",
            &format!("machines.cores = {cores}\nnetwork.latency = '0ms'"),
        );
        run.steps[1].elapsed_ms
    };
    assert_near(listing(0.01), listing(0.1) * 10.0, 0.2);
}

#[test]
fn a_slow_cpu_is_slow_until_it_is_mended_and_a_crash_ends_its_queue() {
    let tables = "cluster.nodes = 3\nmachines.cores = 1";
    let steps = "cpu node = 1, speed = 0.001
        get via = 2, expect = { within = '10ms' }
        get via = 1, client_timeout = '400ms', expect = { outcome = 'timeout' }
        put via = 1, value = 'v', background = 'p', expect = { outcome = 'connection_closed' }
        wait for = '50ms'
        kill node = 1
        start node = 1
        cpu node = 1
        wait until = 'detection'
        get via = 1, expect = { outcome = 'notfound', within = '10ms' }";
    let run = passes(steps, tables);
    assert!(run.history.faults.iter().all(|it| it.end.is_some()));
}

#[test]
fn what_waits_for_a_link_ends_with_its_node() {
    let link = "machines.bandwidth = '1MB'";
    for ending in ["kill", "power_off"] {
        // The answer needs 10 s.
        let steps = format!(
            "fill count = 1, value_size = '10MB'
            get key = '1', background = 'g', expect = {{ outcome = 'connection_closed', within = '1.1s' }}
            wait for = '1s'
            {ending} node = 1
            wait until = 'g'"
        );
        passes(
            &steps,
            &format!("{link}\ncluster.nodes = 1\ndefaults.n_val = 1"),
        );
        let load = "cluster = { nodes = 3, ring_size = 8 }
            defaults = { w = 1, dw = 1 }
            workloads = [{ clients = 1, keys = 100000, reads = 0, value_size = '100KB', rate = 9, duration = '5s' }]";
        let steps = format!("{ending} node = 1, at = '5s'");
        let (run, events) = traced(&scenario(&steps, &format!("{link}\n{load}")), 1);
        let is_late = |at: u64| (5_020_000_000..7_000_000_000).contains(&at);
        let ops = run.history.ops();
        assert!(ops.iter().filter(|op| !op.is_ok()).count() > 10);
        assert!(!ops.iter().any(|op| op.is_ok() && is_late(op.end)));
        let is_copy =
            |it: &What| matches!(it, What::Arrived(from, MessageKind::Put) if from.0 == 1);
        assert!(!events.iter().any(|it| is_late(it.at) && is_copy(&it.what)));
        assert_eq!(run.metrics["lost_writes"], 0.0);
    }
}

#[test]
fn cpu_peak_is_right_for_a_short_run_and_for_long_work() {
    let short = "machines.cores = 1\nworkloads = [{ clients = 100, operations = 150 }]";
    assert!(ran("", short).metrics["cpu_peak"] > 0.9);
    let long = "cluster.nodes = 1
        defaults.n_val = 1
        machines = { cores = 4, cpu.replica_get = '30s' }";
    assert_near(ran("get", long).metrics["cpu_peak"], 0.25, 0.01);
    let cut = "get background = 'g'\nkill node = 1, at = '4s'\nget at = '20s'";
    assert_near(ran(cut, long).metrics["cpu_peak"], 0.1, 0.05);
}

#[test]
fn too_few_clients_to_ask_every_node_get_a_warning() {
    let text = "cluster.nodes = 8\nmachines.cores = 1\nworkloads = [{ rate = 10, operations = 5 }]";
    for (setting, is_warned) in [
        ("clients=5", true),
        ("clients=8", false),
        ("routing=random", false),
    ] {
        let line = format!("run s.toml --set workloads.{setting}");
        let report = Sandbox::new().write("s.toml", text).run(&line).stdout;
        assert_eq!(report.contains("so 5 of 8 nodes"), is_warned, "{report}");
    }
}

#[test]
fn costs_are_counted_by_size_and_by_zone() {
    let tables = "cluster = { nodes = 3, ring_size = 8, owners = [1, 2, 3, 1, 2, 3, 1, 2], zones = { a = [1, 2], b = [3] } }
        machines.cores = 0.1
        workloads = [{ keys = 1000, reads = 0, value_size = '100KB', rate = 100, duration = '20s' }]";
    let metrics = ran("", tables).metrics;
    assert_near(metrics["throughput"], 100.0, 0.05);
    assert_near(metrics["bytes_sent"], 2000.0 * 2.0 * 102_400.0, 0.15);
    assert_near(
        metrics["cross_zone_bytes"],
        metrics["bytes_sent"] * 0.6,
        0.2,
    );
    assert_near(
        metrics["cpu_peak"],
        100.0 * (0.4 * 0.6 + 9.0 / 8.0 * 0.28) / 100.0,
        0.1,
    );
    assert!(!ran("put value = 'v'", "").metrics.contains_key("cpu_peak"));
}

#[test]
fn explain_names_the_queue_and_what_filled_it() {
    let check = Some(ringsim::Check::Available);
    let hot = "cluster.vnode_overload_threshold = 200
        machines.cores = 8
        workloads = [{ keys = 1, reads = 1, rate = 12000, duration = '0.2s' }]";
    let phrases = [
        "refused",
        "mailbox of p",
        "100% `get`",
        "100% for the key test/1",
        "vnode_overload_threshold",
    ];
    assert_cause(&scenario("", hot), 1, check, Mechanism::Overload, &phrases);
    let wide = "machines.bandwidth = '8Mbit'
        workloads = [{ value_size = '100KB', rate = 100, duration = '2s', timeout = '1s' }]";
    assert_cause(
        &scenario("", wide),
        1,
        check,
        Mechanism::Overload,
        &["link on node"],
    );
    let storm =
        ringsim::scenario::Scenario::load("incidents/retries-keep-the-cluster-down").unwrap();
    let phrases = [
        "CPU on node",
        "at speed 0.1",
        "after the last fault had ended",
        "for clients' retries",
    ];
    assert_cause(&storm, 1, check, Mechanism::Overload, &phrases);
    let grey = ringsim::scenario::Scenario::load("cap/grey-node").unwrap();
    let phrases = ["mailbox of p", "on node 5", "at speed 0.1"];
    assert_cause(&grey, 1, check, Mechanism::Overload, &phrases);
}

#[test]
fn explain_finds_that_a_limit_on_requests_ends_a_storm_of_retries() {
    let line = "explain incidents/retries-keep-the-cluster-down --json";
    let found = Sandbox::new().run(line).exits(0).json();
    let mut reruns = found["reruns"].as_array().unwrap().iter();
    let limit = reruns.find(|it| it["setting"] == "cluster.max_concurrent_requests = 2");
    assert_eq!(limit.unwrap()["effect"], "lessens");
}

#[test]
fn bad_load_settings_name_their_cause() {
    for (text, cause) in [
        ("machines.cores = 0", "cannot have 0 cores"),
        ("machines.cores = nan", "cores"),
        ("machines.bandwidth = '1Gb'", "bits or bytes"),
        ("machines.cpu.gets = '1ms'", "did you mean `get`"),
        (
            "steps = [{ do = 'cpu', node = 1, speed = 0.5 }]",
            "no CPU to slow",
        ),
        (
            "machines.cores = 1\nsteps = [{ do = 'cpu', node = 1, speed = 0 }]",
            "`pause`",
        ),
        ("workloads = [{ zone = 'east' }]", "no node is in a zone"),
        (
            "workloads = [{ distribution = { zipf = -1 } }]",
            "from 0 to 10",
        ),
        ("workloads = [{ value_size = '2GB' }]", "limit of 1GB"),
        ("cluster.max_concurrent_requests = 0", "room for 1"),
        (
            "javascript = 'function f() {}'\nworkloads = [{ kind = 'script', function = 'f', retries = 1 }]",
            "takes no `retries`",
        ),
    ] {
        let stderr = Sandbox::new()
            .write("s.toml", text)
            .run("run s.toml")
            .exits(2)
            .stderr;
        assert!(
            stderr.contains(cause) && stderr.contains("s.toml"),
            "{stderr}"
        );
    }
}
