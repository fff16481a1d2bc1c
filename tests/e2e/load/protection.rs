//! Riak's protection from overload, against what was recorded of it.

use ringsim::store::protocol::trace::{Note, Sequel};
use ringsim::store::time::{MILLISECOND, SECOND};
use ringsim::trace::What;

use super::ran;
use crate::support::{passes, scenario, traced};

/// Has the first `count` primaries of the key stand still, each with a write in hand.
fn stuck(count: usize) -> String {
    let node = |rank| format!("disk node = 'primary:{rank}', latency = '1h'\n");
    let stick = "put value = 'v', params = { asis = true, timeout = '1ms' }\nwait for = '10ms'\n";
    (1..=count).map(node).collect::<String>() + stick
}

/// Sends each of the key's vnodes so many reads.
fn reads(times: u32) -> String {
    format!("repeat times = {times}, steps = [{{ do = 'get', params = {{ timeout = '5ms' }} }}]\n")
}

#[test]
fn full_vnodes_give_the_recorded_answers() {
    let tables =
        "cluster.vnode_overload_threshold = 200\nmachines.cores = 8\nnetwork.latency = '100us'";
    let requests = [
        "get params = { r = 2 }",
        "get params = { r = 3 }",
        "put value = 'v', params = { w = 2 }",
        "put value = 'v', params = { w = 3 }",
        "put value = 'v', params = { w = 3, dw = 3 }",
    ];
    let (two, three) = ("{dw_val_unsatisfied,2,1}", "{dw_val_unsatisfied,3,1}");
    for (full, recorded) in [
        (1, ["", "overload", "", "timeout", three]),
        (2, ["overload", "overload", two, two, three]),
        (3, ["overload"; 5]),
    ] {
        for via in ["primary:1", "primary:3", "outsider:1"] {
            let own = requests.map(|it| format!("{it}, via = '{via}'")).join("\n");
            let run = ran(&(stuck(full) + &reads(210) + &own), tables);
            let errors = run.steps.iter().rev().take(5).rev();
            let errors =
                Vec::from_iter(errors.map(|it| it.answer.error.as_deref().unwrap_or_default()));
            assert_eq!(errors, recorded, "{full} full, through {via}");
        }
    }
}

#[test]
fn a_stuck_vnode_coordinates_with_90_messages_and_is_passed_over_with_110() {
    for (queued, outcome) in [(90, "timeout"), (110, "ok")] {
        let put =
            format!("put via = 'primary:1', value = 'v', expect = {{ outcome = '{outcome}' }}");
        passes(&(stuck(1) + &reads(queued) + &put), "");
    }
}

#[test]
fn an_answered_get_keeps_its_place_until_every_replica_has_replied() {
    let steps = "repeat times = 40, steps = [{ do = 'get', expect = { values = ['v'] } }]
        get expect = { outcome = 'overload', within = '5ms' }
        put via = 'primary:2', value = 'v', expect = { outcome = 'ok' }
        wait for = '61s'
        get expect = { values = ['v'] }";
    let run = passes(&(stuck(1) + steps), "cluster.max_concurrent_requests = 40");
    assert_eq!(run.metrics["overloaded"], 1.0);
}

#[test]
fn a_refused_scan_is_mailbox_overload() {
    let steps = stuck(1) + &reads(20) + "keys expect = { outcome = 'mailbox_overload' }";
    passes(
        &steps,
        "defaults.n_val = 1\ncluster.vnode_overload_threshold = 10",
    );
}

#[test]
fn a_request_that_waits_for_a_core_holds_a_place_and_is_done_after_its_client_has_gone() {
    let steps = "put value = 'v', client_timeout = '10ms', expect = { outcome = 'timeout' }
        put value = 'w', expect = { outcome = 'overload', within = '5ms' }
        wait until = 'quiet'
        get params = { r = 3 }, expect = { values = ['v'] }";
    passes(
        steps,
        "machines.cores = 0.01\ncluster.max_concurrent_requests = 1\ncluster.coordinator = 'dynamo'",
    );
}

#[test]
fn anti_entropy_pauses_between_keys_while_some_mailbox_is_long() {
    let pause = |queued| {
        let steps = format!(
            "fill bucket = 'other', count = 300\nwipe node = 'outsider:1'\n{}{}wait for = '10m'",
            stuck(1),
            reads(queued)
        );
        let (_, events) = traced(&scenario(&steps, "cluster.ring_size = 8"), 1);
        let mends = events
            .iter()
            .filter(|it| matches!(it.what, What::Noted(Note::Continued(Sequel::Mend))));
        let times = Vec::from_iter(
            mends
                .filter(|it| (20..600).contains(&(it.at / SECOND)))
                .map(|it| (it.node, it.at)),
        );
        let gaps = times
            .array_windows()
            .filter(|[a, b]| a.0 == b.0)
            .map(|[a, b]| b.1 - a.1);
        gaps.min().unwrap() / MILLISECOND
    };
    assert!(pause(150) < 5);
    assert!((50..55).contains(&pause(600)));
    assert!((5000..5005).contains(&pause(1200)));
}
