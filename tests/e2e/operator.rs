//! Starting from what an operator has: `riak.conf`, and properties as Riak prints them.

use ringsim::scenario::{Profile, Scenario};
use serde_json::{Value, json};

use crate::support::Sandbox;

const CONF: &str = "\u{feff}## Riak\r
nodename = riak@127.0.0.1\r
distributed_cookie = hunter2\r
ring_size = 16\r
\tring_size=128   # the last wins\r
copies = 5\r
buckets.default.n_val = $(copies)\r
buckets.default.r = all\r
buckets.default.allow_mult = true\r
buckets.default.merge_strategy = 2\r
buckets.default.precommit = checks:validate\r
bitcask.data_root = $(platform_data_dir)/bitcask\r
bitcask.expiry = 1f1d12h\r
bitcask.sync.strategy = interval\r
bitcask.sync.interval = 1.5m\r
memory_backend.ttl = 5s\r
anti_entropy = passive\r
tictacaae_active = active\r
object.size.maximum = 2mb\r
object.siblings.maximun = 40\r
erlang.distribution.net_ticktime = 20\r
include conf.d/*.conf\r
include absent.conf";

fn scenario_of(conf: &str) -> Value {
    let sandbox = Sandbox::new();
    let made = sandbox.write("riak.conf", conf).run("new --from riak.conf");
    json!(made.exits(0).stdout.parse::<Scenario>().unwrap())
}

#[test]
fn a_riak_conf_gives_a_scenario_that_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("etc/riak.conf", CONF);
    sandbox.write("etc/conf.d/b.conf", "transfer_limit = 4");
    sandbox.write(
        "etc/conf.d/a.conf",
        "transfer_limit = 3\nmbox_check_enabled = off",
    );
    for file in ["mine.toml", "mine.json"] {
        sandbox
            .run(&format!("new {file} --from etc/riak.conf"))
            .exits(0);
        assert!(sandbox.read(file).contains("not modelled: nodename"));
    }
    insta::assert_snapshot!(sandbox.read("mine.toml"));
    let report = sandbox.run("run mine.toml --json").exits(0).json();
    assert!(report["metrics"]["acknowledged_writes"].as_f64() > Some(100.0));
    sandbox
        .run("new etc/conf.d/a.conf --from etc/riak.conf --force")
        .exits(2);
}

#[test]
fn the_backend_decides_which_settings_count() {
    let common = "bitcask.expiry = 1h\nleveled.sync_strategy = sync\nmemory_backend.ttl = 2s\n";
    let multi = "storage_backend = multi\nmulti_backend.default = b
        multi_backend.a.storage_backend = leveldb\nmulti_backend.b.storage_backend = memory
        multi_backend.b.memory_backend.ttl = 9s";
    for (conf, cluster) in [
        ("", json!({"backend": "bitcask", "expiry": "1h"})),
        (
            "storage_backend = leveldb\nleveldb.expiration = on\nleveldb.expiration.retention_time = 2s",
            json!({"expiry": "2s"}),
        ),
        ("bitcask.expiry = off", json!({"backend": "bitcask"})),
        ("storage_backend = leveled", json!({"sync_every": "0s"})),
        (multi, json!({"backend": "memory", "expiry": "9s"})),
    ] {
        let mut found = scenario_of(&format!("{common}{conf}"))["cluster"].take();
        assert_eq!(
            found.as_object_mut().unwrap().remove("ring_size"),
            Some(json!(64))
        );
        assert_eq!(found, cluster, "{conf}");
    }
}

#[test]
fn a_bad_riak_conf_is_refused_at_its_line() {
    for (line, cause) in [
        ("ring_size 64", "expected `key = value`"),
        ("[{riak_core, []}].", "advanced.config"),
        ("# ring\rring_size = 8", "carriage return"),
        ("ring_size =", "has no value"),
        ("ring_size = many", "not a whole number"),
        ("ring_size = 100", "power of two"),
        ("ring_size = $(size)", "`size` is not set"),
        ("ring_size = $(ring_size)$(ring_size)", "do not end"),
        ("storage_backend = levledb", "did you mean `leveldb`?"),
        ("bitcask.expiry = 30", "not a duration"),
        ("bitcask.expiry = 99999999999999999999999w", "out of range"),
        ("buckets.default.r = 4", "above n_val"),
        ("include riak.conf", "include itself"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("riak.conf", format!("log.console = file\n{line}\n"));
        let said = sandbox
            .run("new mine.toml --from riak.conf")
            .exits(2)
            .stderr;
        assert!(
            said.contains("riak.conf:2") && said.contains(cause),
            "{said}"
        );
        assert!(!sandbox.path().join("mine.toml").exists());
    }
}

const PROPS: &str = r#"{"props":{"name":"orders","n_val":5,"r":"all","allow_mult":"false",
"chash_keyfun":{"mod":"riak_core_util","fun":"chash_std_keyfun"},"search":false,
"precommit":[{"mod":"checks","fun":"validate"}],"postcommit":[{"name":"log"}],"datatype":"set"}}"#;

const STATUS: &str = r#"orders is active

n_val: 5
r: <<"all">>
allow_mult: false
claimant: 'riak@127.0.0.1'
chash_keyfun: {riak_core_util,chash_std_keyfun}
precommit: [{struct,[{<<"mod">>,<<"checks">>},
                     {<<"fun">>,<<"validate">>}]}]
postcommit: [{struct,[{<<"name">>,<<"log">>}]}]
datatype: set
ok
"#;

#[test]
fn properties_as_riak_prints_them_are_a_profile() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.toml",
        "steps = [{ do = 'put', value = 'x' }]\ncluster.nodes = 8",
    );
    for (name, text, line) in [("p.json", PROPS, 1), ("p", PROPS, 1), ("p.txt", STATUS, 4)] {
        assert_eq!(
            json!(Profile::parse(name, text).unwrap().props),
            json!({"n_val": 5, "r": "all", "allow_mult": false, "precommit": [], "postcommit": [{"name": "log"}]})
        );
        let line_of_run = format!("run s.toml --profile {name},w=1 --json");
        let report = sandbox.write(name, text).run(&line_of_run).exits(0).json();
        let warnings = report["warnings"].as_array().unwrap();
        assert_eq!(warnings.len(), 2, "{warnings:?}");
        assert!(warnings[1]["message"].to_string().contains("`datatype`"));

        for bad in ["most", "6"] {
            sandbox.write(name, text.replacen("\"all\"", &format!("\"{bad}\""), 1));
            let said = sandbox
                .run(&format!("run s.toml --profile {name}"))
                .exits(2)
                .stderr;
            assert!(said.contains(&format!("{name}:{line}: ")), "{said}");
        }
    }
}

#[test]
fn a_profiles_old_name_gives_its_new_one() {
    let said = Sandbox::new().run("compare cap/healthy --profiles riak,cassandra-quorum+r=1");
    assert!(said.exits(2).stderr.contains("now named `dynamo-quorum`"));
}
