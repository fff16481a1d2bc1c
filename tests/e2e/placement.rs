//! Zones, locations, and the warnings of replicas that share a node or a zone.

use ringsim::run::run;
use ringsim::scenario::Scenario;

use crate::support::{Sandbox, passes};

const RACKS: &str = "--set cluster.nodes=6 --set cluster.ring_size=64 \
    --set cluster.zones={a=[1,2],b=[3,4],c=[5,6]}";

fn warnings(sandbox: &Sandbox, line: &str) -> Vec<String> {
    let report = sandbox.run(&format!("{line} --json")).exits(0).json();
    let all = report["warnings"].as_array().unwrap().iter();
    all.map(|it| it["message"].as_str().unwrap().into())
        .collect()
}

#[test]
fn ring_shows_zones_and_warns() {
    let shown = Sandbox::new().run(&format!(
        "ring carts ann {RACKS} --set cluster.locations=true"
    ));
    insta::assert_snapshot!(shown.stdout + &shown.stderr);
    assert_eq!(Sandbox::new().run("ring").exits(0).stderr, "");
    let refused = Sandbox::new().run("ring --set cluster.locations=true");
    assert!(refused.exits(2).stderr.contains("no zones"));
}

#[test]
fn each_remedy_that_is_a_setting_ends_its_warning() {
    let sandbox = Sandbox::new();
    let mut tried = 0;
    for options in [
        "--set cluster.nodes=1",
        "--set cluster.nodes=3 --set cluster.ring_size=64",
        "--set defaults.n_val=5",
        "--set defaults.n_val=all --set cluster.nodes=6",
        "--scenario cap/zone-loss --variant no-locations",
    ] {
        let [warning] = &warnings(&sandbox, &format!("ring {options}"))[..] else {
            panic!("{options}");
        };
        for remedy in warning.split('`').skip(1).step_by(2) {
            let setting = remedy.replace(' ', "").replace("n_val", "defaults.n_val");
            let left = warnings(&sandbox, &format!("ring {options} --set {setting}"));
            assert!(left.is_empty(), "{warning}: {left:?}");
            tried += 1;
        }
    }
    assert!(tried >= 7, "{tried}");
}

#[test]
fn run_and_compare_warn_of_each_n_val_in_use() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.toml",
        "steps = [{ do = 'put', value = 'x' }, { do = 'put', bucket = 'wide', value = 'x' }]
        cluster = { nodes = 3, ring_size = 64 }
        buckets = { wide.n_val = 4, unused.n_val = 5 }",
    );
    let found = warnings(&sandbox, "run s.toml");
    assert_eq!(found.len(), 2, "{found:?}");
    assert!(found[0].starts_with("32 of the 64") && found[1].starts_with("64 of the 64"));
    for line in [
        "run s.toml --seeds 2",
        "compare s.toml --profiles riak --seeds 1 --no-verify",
    ] {
        let said = sandbox.run(line).exits(0).stdout;
        assert!(said.contains("32 of the 64 preflists"), "{said}");
    }
}

#[test]
fn a_leave_that_crowds_the_rest_is_warned_of() {
    let run = passes("put value = 'x'\nleave node = [3, 4, 5]", "");
    let [warning] = &run.warnings[..] else {
        panic!("{:?}", run.warnings);
    };
    assert!(
        warning
            .message
            .starts_with("after the changes of members, 32 of the 32")
    );
}

#[test]
fn locations_keep_primary_quorums_through_the_loss_of_a_zone() {
    let written = |locations| {
        let mut scenario = Scenario::load("cap/zone-loss").unwrap();
        scenario.cluster.locations = locations;
        scenario.defaults.pw = Some("quorum".parse().unwrap());
        run(&scenario, 1).unwrap().metrics["fault_write_availability"]
    };
    assert!(written(true) > written(false) + 0.1);
}

#[test]
fn between_one_zone_is_the_links_within_it() {
    let tables = "cluster = { nodes = 4, zones = { east = [1, 2], west = [3, 4] } }
        defaults = { n_val = 4, r = 3 }
        network.links = [{ between = ['east'], latency = '35ms' }]";
    passes("get via = 1, expect = { within = '10ms' }", tables);
    let slow = passes("get via = 1, params = { r = 4 }", tables);
    assert!(slow.metrics["read_p50_ms"] > 70.0);
}
