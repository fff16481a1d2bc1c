//! Workloads' keys, sizes, retries and zones.

use ringsim::history::Op;

use super::{assert_near, ran};

#[test]
fn zipf_clients_favour_the_first_keys() {
    let run = ran(
        "",
        "workloads = [{ keys = 1000, operations = 4000, distribution = { zipf = 2 } }]",
    );
    let is_first = |op: &&Op| run.history.key_name(op.key().unwrap()) == b"1";
    assert_near(
        run.history.ops().iter().filter(is_first).count() as f64,
        4000.0 / 1.644,
        0.05,
    );
}

#[test]
fn a_values_size_counts_towards_the_limit() {
    for (size, availability) in [("10KB", 1.0), ("11KB", 0.0)] {
        let tables = format!(
            "cluster.max_object_size = '10KB'\nworkloads = [{{ value_size = '{size}', operations = 20 }}]"
        );
        assert_eq!(ran("", &tables).metrics["write_availability"], availability);
    }
}

#[test]
fn a_retry_is_for_the_same_key_after_a_wait_that_doubles() {
    let tables = "network.client_latency = '0ms'
        workloads = [{ clients = 1, keys = 1000, operations = 1, start = '1s', retries = 5, backoff = '100ms' }]";
    let run = ran("kill node = 1\nstart node = 1, at = '1650ms'", tables);
    let ops = run.history.ops();
    let sent = Vec::from_iter(ops.iter().map(|op| (op.start / 1_000_000, op.is_ok())));
    assert_eq!(
        sent,
        [(1000, false), (1100, false), (1300, false), (1700, true)]
    );
    assert!(
        ops.iter()
            .all(|op| (op.key(), op.kind) == (ops[0].key(), ops[0].kind))
    );
    assert_eq!(ran("kill node = 1", tables).history.ops().len(), 6);
}

#[test]
fn clients_use_their_own_zone_until_it_is_lost_and_then_pay_for_the_distance() {
    for routing in ["random", "failover"] {
        let tables = format!(
            "cluster.zones = {{ east = [1, 2, 3], west = [4, 5] }}
            network.cross_zone_latency = '20ms'
            workloads = [{{ zone = 'west', routing = '{routing}', reads = 1, rate = 50, duration = '4s' }}]"
        );
        let run = ran("kill node = 'west', at = '2s'", &tables);
        let answered = run.history.ops().iter().filter(|op| op.is_ok());
        let (before, after): (Vec<&Op>, Vec<_>) = answered.partition(|op| op.start < 2_000_000_000);
        assert!(before.iter().all(|op| op.node >= 4) && before.len() > 50);
        assert!(
            after
                .iter()
                .all(|op| op.node < 4 && op.end - op.start >= 40_000_000)
                && after.len() > 50
        );
    }
}

#[test]
fn a_script_client_far_from_its_node_pays_for_the_distance() {
    let tables = "javascript = 'async function f(client) { await client.get(\"b\", \"k\"); }'
        cluster.zones = { east = [1, 2, 3], west = [4, 5] }
        network.cross_zone_latency = '20ms'
        workloads = [{ kind = 'script', function = 'f', zone = 'west', routing = 'random', start = '1s', operations = 5 }]";
    assert!(ran("kill node = 'west'", tables).metrics["read_p50_ms"] >= 40.0);
}
