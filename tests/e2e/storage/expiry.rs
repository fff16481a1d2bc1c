//! `[cluster] expiry`.

use ringsim::Check;
use ringsim::explain::Mechanism;
use ringsim::run::run;

use super::{assert_cause, violated};
use crate::support::{passes, scenario};

const HOUR: &str = "cluster.expiry = '1h'";
const GONE: &str = "get params.r = 3, expect.outcome = 'notfound'";

#[test]
fn a_write_renews_a_key_and_a_read_does_not() {
    let steps = format!(
        "put value = 'a'
        wait for = '50m'
        put value = 'b'
        wait for = '59m'
        get expect.values = ['b']
        wait for = '2m'
        peek expect.values = []
        {GONE}
        put value = 'c', params.if_none_match = true, expect.outcome = 'ok'
        get expect.values = ['c']"
    );
    for backend in ["leveldb", "bitcask", "memory"] {
        let run = passes(&steps, &format!("{HOUR}\ncluster.backend = '{backend}'"));
        assert_eq!(violated(&run), [], "{backend}");
    }
}

#[test]
fn the_memory_backend_lists_an_expired_key_until_it_is_read() {
    for (backend, listed) in [("leveldb", "[]"), ("memory", "['key']")] {
        let steps = format!(
            "put indexes.n_int = [1]
            keys expect.keys = ['key']
            wait for = '2h'
            keys expect.keys = {listed}
            index index = 'n_int', term = 1, expect.keys = {listed}
            {GONE}
            keys expect.keys = []
            index index = 'n_int', term = 1, expect.keys = []"
        );
        let run = passes(&steps, &format!("{HOUR}\ncluster.backend = '{backend}'"));
        assert_eq!(violated(&run), [], "{backend}");
    }
}

#[test]
fn a_key_expires_by_its_nodes_date_even_while_that_is_off() {
    let all = "node = [3, 4, 5]";
    for (between, values) in [
        (format!("skew {all}, by = '2h'"), "[]"),
        (format!("skew {all}, by = '-2h'\nwait for = '2h'"), "['a']"),
        (format!("skew {all}, rate = 4\nwait for = '16m'"), "[]"),
        (
            format!("stop {all}\nwait for = '30m'\nstart {all}"),
            "['a']",
        ),
        (
            format!("stop {all}\nwait for = '30m'\nstart {all}\nwait for = '31m'"),
            "[]",
        ),
        (format!("stop {all}\nwait for = '2h'\nstart {all}"), "[]"),
        // The copy that survives a loss of power is as old as it was.
        (
            format!(
                "wait for = '59m'\nput value = 'b'\npower_off {all}\nstart {all}\nwait for = '2m'"
            ),
            "[]",
        ),
    ] {
        let steps = format!(
            "put value = 'a', params.dw = 3\n{between}\npeek via = 3, expect.values = {values}"
        );
        passes(&steps, HOUR);
    }
}

/// Node 5 gets its copy half an hour late, so it alone has one in the end.
const LATE_COPY: &str = "stop node = 5
    put value = 'a', params.sloppy_quorum = false
    wait for = '30m'
    start node = 5
    wait for = '1s'
    get params.r = 3
    wait for = '40m'";

#[test]
fn read_repair_brings_an_expired_key_back() {
    let steps = format!(
        "{LATE_COPY}
        hold messages = 'get_reply', from = 5
        get expect.outcome = 'notfound'
        release
        wait for = '45m'
        get expect.values = ['a']"
    );
    let tables = format!("{HOUR}\ncluster.anti_entropy = false");
    assert_eq!(violated(&passes(&steps, &tables)), [Check::Linearizable]);
    let words = ["p9 on node 5 still had it", "by read repair"];
    assert_cause(
        &scenario(&steps, &tables),
        1,
        Check::Linearizable,
        Mechanism::Expired,
        &words,
    );
}

#[test]
fn anti_entropy_misses_an_expiry_until_its_trees_are_rebuilt() {
    // Node 3's clock jumps, so that its copy expires 20 days before the others.
    let peek = |first| {
        format!(
            "peek expect.replicas = [[7, 3, 'primary', {first}], [8, 4, 'primary', ['a']], [9, 5, 'primary', ['a']]]"
        )
    };
    let steps = format!(
        "put value = 'a', params.dw = 3\nskew node = 3, by = '20d'\nwait for = '6d'\n{}",
        peek("[]")
    );
    assert_eq!(violated(&passes(&steps, "cluster.expiry = '20d'")), []);
    let later = format!("{steps}\nwait for = '2d'\n{}", peek("['a']"));
    passes(&later, "cluster.expiry = '20d'");
}

#[test]
fn an_expiry_excuses_no_miss_of_a_later_write() {
    let steps = format!(
        "put value = 'a'
        wait for = '2h'
        partition groups = [[1, 2], 'rest']
        put via = 3, value = 'b'
        {GONE}, via = 1"
    );
    let checks = violated(&passes(&steps, HOUR));
    assert!(checks.contains(&Check::NoStaleReads) && checks.contains(&Check::Linearizable));
    let wiped = passes(
        "put params.dw = 3\nwipe node = [3, 4, 5]\nwait for = '2h'",
        HOUR,
    );
    assert_eq!(violated(&wiped), [Check::NoLostWrites]);
}

#[test]
fn keys_that_expire_under_a_workload_break_no_check() {
    // One replica, so that no expiry is half done, and one client, so that nothing races.
    for (kind, tables) in [
        ("register", ""),
        ("update", ""),
        ("set", ""),
        ("counter", ""),
        ("index", ""),
        ("mapreduce", ""),
        (
            "set",
            "type = 't'\ntypes.t = { datatype = 'gset', n_val = 1 }",
        ),
    ] {
        let tables = format!(
            "{tables}
            cluster.expiry = '2s'
            defaults = {{ n_val = 1 }}
            workloads = [{{ kind = '{kind}', clients = 1, keys = 6, rate = 4, arrivals = 'even', duration = '60s' }}]"
        );
        for seed in 1..=5 {
            let run = run(&scenario("", &tables), seed).unwrap();
            // A client's put gives it no context, so its next has not seen that one.
            let mut checks = violated(&run);
            checks.retain(|it| *it != Check::NoLostUpdates);
            assert_eq!(checks, [], "{kind}, seed {seed}");
            assert!(run.history.totals.copies_stored < 6, "{kind}, seed {seed}");
        }
    }
}
