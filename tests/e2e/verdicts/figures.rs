//! Availability, and the workloads that it is measured with.

use ringsim::history::{Context, Kind, ValueId};
use ringsim::run::{Run, run};

use crate::support::scenario;

fn loaded(steps: &str, workload: &str) -> Run {
    let load = format!("workloads = [{{ rate = 20, duration = '60s', {workload} }}]");
    run(&scenario(steps, &load), 1).unwrap()
}

#[test]
fn every_request_counts_whatever_state_its_node_was_in() {
    let frozen = loaded(
        "pause node = [1, 2, 3, 4, 5]\nwait for = '70s'",
        "timeout = '1s'",
    );
    for metric in [
        "read_availability",
        "write_availability",
        "worst_read_availability",
    ] {
        assert_eq!(frozen.metrics[metric], 0.0);
    }
    assert_eq!(frozen.metrics["read_p50_ms"], 1000.0);

    // One client in five has no node for half of the time.
    let outage = "wait for = '15s'\nkill node = 2\nwait for = '30s'\nstart node = 2";
    let run = loaded(outage, "reads = 1, arrivals = 'even'");
    for (metric, share) in [
        ("read_availability", 0.9),
        ("fault_read_availability", 0.8),
        ("worst_read_availability", 0.8),
    ] {
        assert!(
            (run.metrics[metric] - share).abs() < 0.002,
            "{metric}: {:?}",
            run.metrics
        );
    }
    assert!(!run.metrics.contains_key("fault_write_availability"));
}

#[test]
fn a_client_that_gets_no_answer_moves_to_the_next_node_and_back() {
    for (down, up) in [("kill", "start"), ("pause", "resume")] {
        let steps = format!("wait for = '5s'\n{down} node = 1\nwait for = '30s'\n{up} node = 1");
        let run = loaded(
            &steps,
            "clients = 1, reads = 1, routing = 'failover', timeout = '200ms'",
        );
        let during = |from: u64, to: u64| {
            let ops = run.history.ops().iter();
            Vec::from_iter(ops.filter(|op| (from..to).contains(&(op.start / 1_000_000_000))))
        };
        let tries = during(6, 35).iter().filter(|op| op.node == 1).count();
        assert_eq!(tries, 2, "{down}");
        assert!(during(6, 35).iter().all(|op| op.node <= 2));
        assert!(during(47, 60).iter().all(|op| op.node == 1 && op.is_ok()));
    }
    // A node that says that a request timed out has answered.
    let isolated = loaded(
        "partition groups = [[1], 'rest'], silent = true\nwait for = '60s'",
        "clients = 1, routing = 'failover', params = { timeout = '200ms' }",
    );
    assert!(isolated.metrics["read_availability"] < 0.5);
    assert!(isolated.history.ops().iter().all(|op| op.node == 1));
}

#[test]
fn a_rate_sends_at_random_times_unless_it_is_even() {
    let gaps = |arrivals: &str| {
        let run = loaded("wait for = '1s'", &format!("arrivals = '{arrivals}'"));
        let ops = run.history.ops().windows(2);
        Vec::from_iter(ops.map(|pair| (pair[1].start - pair[0].start) as f64 / 50e6))
    };
    assert!(gaps("even").iter().all(|gap| (gap - 1.0).abs() < 1e-6));
    let random = gaps("poisson");
    assert!(random.len().abs_diff(1200) < 120);
    for length in [0.2_f64, 1.0, 3.0] {
        let longer = random.iter().filter(|&&gap| gap > length).count() as f64;
        assert!((longer / random.len() as f64 - libm::exp(-length)).abs() < 0.05);
    }
}

#[test]
fn an_update_writes_back_with_the_context_that_it_has_just_read() {
    let alone = "workloads = [{ kind = 'update', clients = 1, keys = 5, operations = 50, prefix = '{seed}-' }]";
    let run = run(&alone.parse().unwrap(), 7).unwrap();
    let (history, ops) = (&run.history, Vec::from_iter(run.history.iter()));
    assert_eq!(ops.len(), 100);
    for [(id, read), (_, write)] in ops.as_chunks().0 {
        assert_eq!(
            (read.kind, write.kind, read.key()),
            (Kind::Read, Kind::Write, write.key())
        );
        let found = history.returned(read) != [ValueId::ABSENT];
        assert_eq!(
            write.context(),
            if found {
                Context::From(*id)
            } else {
                Context::None
            }
        );
        assert!(history.key_name(read.key().unwrap()).starts_with(b"7-"));
    }
    assert_eq!(run.metrics["lost_updates"], 0.0);
}
