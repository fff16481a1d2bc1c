//! Checks, figures and profiles of single buckets.

use serde_json::Value;

use crate::support::Sandbox;

/// Clients of `carts` overwrite each other, and the one of `names` is alone.
fn shop() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "shop.toml",
        "workloads = [
          { kind = 'update', bucket = 'carts', keys = 1, operations = 40 },
          { kind = 'update', bucket = 'names', clients = 1, operations = 10 },
        ]",
    );
    sandbox
}

#[test]
fn a_run_of_several_buckets_has_the_checks_and_figures_of_each() {
    let json = shop().run("run shop.toml --json").exits(0).json();
    let [carts, names] = ["carts", "names"].map(|name| &json["buckets"][name]);
    assert_eq!(
        carts["checks"]["no-lost-updates"],
        json["checks"]["no-lost-updates"]
    );
    assert_eq!(carts["checks"]["no-lost-updates"]["verdict"], "violated");
    assert_eq!(names["checks"]["no-lost-updates"]["verdict"], "holds");
    let writes = [carts, names, &json].map(|it| it["metrics"]["writes"].as_u64().unwrap());
    assert_eq!(writes, [40, 10, 50]);
    let one = shop().run("run shop.toml --json --set workloads.bucket=carts");
    assert_eq!(one.exits(0).json()["buckets"], Value::Null);
}

#[test]
fn an_expectation_or_a_search_may_be_of_one_bucket() {
    let shop = shop();
    for (expectation, status) in [
        ("holds=names:no-lost-updates", 0),
        ("holds=carts:no-lost-updates", 1),
        ("violated=carts:no-lost-updates", 0),
        ("holds=nowhere:no-lost-updates", 3),
        ("sometimes=carts:no-lost-updates --seeds 2", 0),
        ("sometimes=names:no-lost-updates --seeds 2", 1),
    ] {
        shop.run(&format!("run shop.toml --set expect.{expectation}"))
            .exits(status);
    }
    shop.run("explore shop.toml --seeds 2 --check names:no-lost-updates")
        .exits(0);
    shop.run("explore shop.toml --seeds 2 --check carts:no-lost-updates")
        .exits(1);
    shop.run("shrink shop.toml --check names:no-lost-updates")
        .exits(2);
    shop.run("shrink shop.toml --check carts:no-lost-updates --out small.toml")
        .exits(0);
    shop.run("run small.toml").exits(0);
}

#[test]
fn a_profile_or_a_requirement_may_be_of_one_bucket() {
    let shop = shop();
    let siblings = "carts:allow_mult=true+carts:dvv_enabled=true";
    let line = format!(
        "compare shop.toml --profiles riak,{siblings}+riak,names:ca --seeds 3 --json --no-verify"
    );
    let json = shop.run(&line).exits(0).json();
    let figure = |cell: usize, bucket: &str, metric: &str| {
        json["cells"][cell]["buckets"][bucket]["metrics"][metric]["mean"]
            .as_f64()
            .unwrap()
    };
    assert!(figure(0, "carts", "lost_updates") > 0.0 && figure(1, "carts", "lost_updates") == 0.0);
    assert!(figure(2, "names", "read_p50_ms") < 0.8 * figure(0, "names", "read_p50_ms"));
    assert_eq!(figure(2, "carts", "max_siblings"), 1.0);
    let replay = &json["cells"][1]["buckets"]["carts"]["checks"]["linearizable"]["replay"];
    let replay = replay
        .as_str()
        .unwrap()
        .replace("ringsim ", "")
        .replace('\'', "");
    let run = shop.run(&format!("{replay} --json")).exits(0).json();
    assert!(run["buckets"]["carts"]["metrics"]["max_siblings"].as_u64() > Some(1));

    let tune = |more: &str| {
        let line = "tune shop.toml --sweep allow_mult=false,true --seeds 2 --json --no-verify";
        shop.run(&format!("{line} {more}")).exits(0).json()
    };
    let siblings_of = |tuning: &Value| {
        ["carts", "names"].map(|name| tuning["best"]["buckets"][name]["allow_mult"] == true)
    };
    assert_eq!(
        siblings_of(&tune("--require carts:no-lost-updates --out out")),
        [true, false]
    );
    let run = shop
        .run("run shop.toml --profile out/best.toml --json")
        .exits(0)
        .json();
    assert_eq!(run["checks"]["no-lost-updates"]["verdict"], "holds");
    let apart = tune("--require names:no-lost-updates names:write_p99_ms<1s max_siblings<=1");
    assert_eq!(siblings_of(&apart), [false, false]);
    assert!(apart["confirmation"]["metrics"]["names:write_p99_ms"]["mean"].is_f64());
    let fixed = tune(&format!("--require no-lost-updates --profile {siblings}"));
    assert_eq!(siblings_of(&fixed), [true, false]);
    shop.run("tune shop.toml --require nowhere:available")
        .exits(2);
    shop.run("run shop.toml --profile nowhere:strict").exits(2);
}
