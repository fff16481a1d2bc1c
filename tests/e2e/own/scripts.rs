//! What a script client can do, and how one that goes wrong is stopped.

use itertools::Itertools;
use ringsim::explore::shrink;
use ringsim::run::{Options, Run, run, run_with};
use ringsim::scenario::{Error, Scenario};
use ringsim::script::Limits;
use ringsim::{Check, Verdict};

use crate::support::Sandbox;

const WORKLOAD: &str = "[[workloads]]\nkind = 'script'\nfunction = 'turn'\n";

/// `script` as `app.js`, with `top` before the workload and `keys` in it.
fn scenario(script: &str, top: &str, keys: &str) -> Result<Scenario, Error> {
    let sandbox = Sandbox::new();
    let text = format!("scripts = ['app.js']\n{top}\n{WORKLOAD}{keys}");
    sandbox.write("app.js", script).write("app.toml", text);
    Scenario::load(sandbox.path().join("app.toml"))
}

fn ran(script: &str, top: &str, keys: &str) -> Run {
    run(&scenario(script, top, keys).unwrap(), 1).unwrap()
}

fn printed(run: &Run) -> String {
    run.own.output.iter().map(|it| &*it.text).collect()
}

fn witness(run: &Run, check: Check) -> &str {
    &run.checks[&check].witness.as_ref().unwrap().text
}

#[test]
fn a_client_sends_every_kind_of_request() {
    let script = r#"async function turn(client) {
        const show = (reply) => console.log(reply.outcome, reply.values, reply.result);
        show(await client.get("b", "k"));
        const first = await client.put("b", "k", "tea");
        await client.put("b", "k", { n: 1 });
        show(await client.put("b", "k", 7, { context: first.context, w: "all" }));
        const { context } = await client.get("b", "k");
        await client.step({ do: "put", bucket: "b", key: "k", value: "x", context, indexes: { n_int: 4 } });
        console.log((await client.step({ do: "index", bucket: "b", index: "n_int", term: 4 })).keys);
        show(await client.delete("b", "k"));
        show(await client.get("b", "k", { r: 9 }));
        const seen = await client.update("s", 1, { add_all: ["a", "b"] }, { type: "sets" });
        await client.update("s", 1, { add: "b" }, { type: "sets" });
        show(await client.update("s", 1, { remove_all: ["a", "b"] }, { type: "sets", context: seen.context }));
    }"#;
    let top = "defaults = { allow_mult = true, dvv_enabled = true }\ntypes.sets.datatype = 'set'";
    let run = ran(script, top, "clients = 1\noperations = 1\nparams.w = 'all'");
    let expected = r#"notfound [] null
ok ["{\"n\":1}","7"] null
["k"]
ok [] null
n_val_violation [] null
ok ["b"] ["b"]
"#;
    assert_eq!(printed(&run), expected);
    assert!(run.passed());
}

#[test]
fn each_client_has_its_own_state_and_the_seeds_chance_and_time() {
    let script = "let count = 0;
    async function turn(client) {
        const began = Date.now();
        await Promise.all([client.sleep(1500), client.get('b', 'k')]);
        client.kept = (client.kept ?? 0) + 1;
        console.log(client.id, client.turn, ++count, client.kept, Date.now() - began, Math.random());
    }";
    for pace in ["", "rate = 100\narrivals = 'even'"] {
        let scenario =
            scenario(script, "", &format!("clients = 2\noperations = 4\n{pace}")).unwrap();
        let [one, again, other] = [1, 1, 2].map(|seed| printed(&run(&scenario, seed).unwrap()));
        let mut facts = Vec::from_iter(one.lines().map(|it| it.rsplit_once(' ').unwrap().0));
        facts.sort_unstable();
        assert_eq!(
            facts,
            [
                "1 1 1 1 1500",
                "1 2 2 2 1500",
                "2 1 1 1 1500",
                "2 2 2 2 1500"
            ]
        );
        assert!(one == again && one != other);
    }
}

#[test]
fn a_throw_fails_the_run_with_its_line() {
    for body in [
        "await client.get('b', 'k');\nthrow new Error('boom');",
        "[1].forEach(async () => { await client.get('b', 'k');\nthrow new Error('boom'); });",
        "\nawait client.get('b', 'k', { boom: 1 });",
        "\nawait client.step({ do: 'kill', node: 1 });",
        "\nawait client.put('b', 'k');",
        "\nawait client.get('b', 'k', { type: 'absent' });",
        "await client.sleep(1);\nconst reply = await client.put('b', 'k', 1, { context: 'x' });",
        "\nawait client.step({ do: 'get', via: 99 });",
    ] {
        let run = ran(
            &format!("async function turn(client) {{\n{body}\n}}"),
            "",
            "operations = 5",
        );
        let text = witness(&run, Check::ClientsPass);
        assert!(text.contains("app.js:3: Error: "), "{text}");
        assert_eq!(
            (run.passed(), run.checks[&Check::ClientsPass].count),
            (false, 5)
        );
    }
}

#[test]
fn a_script_that_runs_away_is_stopped_with_its_line() {
    let script_limits = Limits {
        steps: 1_000_000,
        memory: 8 << 20,
        ..Limits::default()
    };
    for (body, expected) in [
        ("while (true) {}", "too many steps"),
        ("while (true) await 0;", "too many steps"),
        (
            "while (true) try { await client.sleep(1); } catch {}",
            "too many requests",
        ),
        (
            "await new Promise(() => {});",
            "it waits for a promise that never resolves",
        ),
        ("for (let all = []; ; ) all.push({});", "out of memory"),
        (
            "for (let all = []; ; await client.sleep(1)) all.push(Array(9999).fill(1));",
            "out of memory",
        ),
        (
            "for (const big = 'x'.repeat(4e6); ; ) client.put('b', 'k', big);",
            "too much data",
        ),
        ("while (true) await client.sleep(1e9);", "too much sleep"),
        ("await turn(client);", "too much recursion"),
    ] {
        let scenario = scenario(
            &format!("\nasync function turn(client) {{ {body} }}"),
            "",
            "clients = 1",
        );
        let options = Options {
            script_limits,
            ..Options::default()
        };
        let error = run_with(&scenario.unwrap(), 1, options).unwrap_err();
        assert!(
            error.message().contains(&format!("app.js:2: {expected}")),
            "{body}: {error}"
        );
    }
}

#[test]
fn a_script_that_runs_away_as_it_loads_is_stopped_with_its_line() {
    let script = "function turn() {}\nfor (const all = []; ; ) all.push('x'.repeat(1e7));";
    let error = run(&scenario(script, "", "").unwrap(), 1).unwrap_err();
    assert!(
        error.message().contains("app.js, line 2: out of memory"),
        "{error}"
    );
}

#[test]
fn anything_can_be_printed() {
    let script = "function turn() {
        const cycle = {};
        cycle.next = cycle;
        console.log(cycle, [1n], new Set([1]), new Map([['a', 2]]), null);
    }";
    let run = ran(script, "", "operations = 1");
    assert_eq!(printed(&run), "[object] [\"1\"] [1] [[\"a\",2]] null\n");
}

#[test]
fn a_script_reaches_nothing_outside_and_a_file_starts_no_program() {
    let script = "async function turn() {
        const names = ['require', 'process', 'std', 'os', 'fetch', 'WebSocket', 'performance', 'Da' + 'te'];
        console.log(names.filter((it) => it in globalThis), await import('os').catch(() => 'refused'));
    }";
    assert_eq!(printed(&ran(script, "", "operations = 1")), "[] refused\n");
    for (top, keys) in [
        ("program = ['sh']", ""),
        ("command = 'sh'", ""),
        ("", "command = 'sh'"),
    ] {
        let error = scenario(script, top, keys).unwrap_err();
        assert!(error.message().contains("unknown key"), "{error}");
    }
}

#[test]
fn invariants_are_checks_and_their_requests_count_for_nothing_else() {
    let script = "function turn(client) { return client.put('b', 'k', 'v'); }
    async function sound(client) { return (await client.get('b', 'k')).values[0] === 'v'; }
    async function isFalse(client) { await client.delete('b', 'k'); return false; }
    function throws() { throw new Error('no'); }";
    let plain = ran(script, "", "operations = 3");
    let run = ran(
        script,
        "invariants = ['sound', 'isFalse', 'throws']",
        "operations = 3",
    );
    assert_eq!(run.verdict(Check::invariant("sound")), Some(Verdict::Holds));
    assert!(witness(&run, Check::invariant("isFalse")).ends_with("app.js:3) returned false."));
    assert!(witness(&run, Check::invariant("throws")).ends_with("app.js:4: Error: no"));
    assert_eq!(run.history.fingerprint(), plain.history.fingerprint());
}

#[test]
fn mistakes_in_the_scenario_name_their_cause() {
    for (top, keys, expected) in [
        (
            "invariants = ['totl']",
            "",
            "app.toml:2: no script defines a function `totl`",
        ),
        (
            "invariants = ['converges']",
            "",
            "the name of a built-in check",
        ),
        ("invariants = ['turn()']", "", "not a function's name"),
        (
            "expect.holds = ['turn']",
            "",
            "app.toml:2: unknown check `turn`; list it under",
        ),
        (
            "invariants = ['turn']\nexpect.holds = ['b:turn']",
            "",
            "about the whole run",
        ),
        ("", "reads = 0.5", "its function decides that"),
        ("", "clients = 1001", "past the limit of 1000"),
    ] {
        let error = scenario("function turn() {}", top, keys).and_then(|it| run(&it, 1));
        let error = error.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

/// With no setup or with too few turns, the invariant would fail as well.
#[test]
fn chaos_and_shrinking_spare_what_the_invariant_counts_on() {
    let script = "async function turn(client) {
        const { values, context } = await client.get('b', 'k');
        await client.put('b', 'k', +values[0] + 1, { context });
    }
    async function counted(client) { return (await client.get('b', 'k')).values[0] >= 13; }";
    let top = "invariants = ['counted']\nchaos.faults = ['kill']
        steps = [{ do = 'put', bucket = 'b', key = 'k', value = '10' }]";
    let scenario = scenario(script, top, "clients = 4\noperations = 4\nstart = '1s'").unwrap();
    for seed in 1..=5 {
        let faults = run(&scenario, seed).unwrap().history.faults;
        assert!(faults.iter().all(|it| it.start >= 1_000_000_000));
    }
    let goal = ringsim::explore::Goal::Check(Check::invariant("counted").into());
    let small = shrink(&scenario, 1, Some(goal)).unwrap().scenario;
    assert_eq!((small.steps.len(), small.workloads[0].turns.len()), (1, 3));
}

/// The fourth turn of all fails, whoever takes it.
#[test]
fn a_shrunk_file_has_only_ids_and_turns_that_a_run_can_have() {
    let script = "async function turn(client) {
        const { result } = await client.update('b', 'k', { add: `${Math.random()}` }, { type: 's' });
        if (result.length > 3) throw new Error('full');
    }";
    let keys =
        format!("clients = 2\noperations = 2\n{WORKLOAD}clients = 2\noperations = 2\nstart = '1s'");
    let scenario = scenario(script, "types.s.datatype = 'set'", &keys).unwrap();
    let goal = ringsim::explore::Goal::Check(Check::ClientsPass.into());
    let small = shrink(&scenario, 1, Some(goal)).unwrap().scenario;
    let turns = small.workloads.iter().flat_map(|it| &it.turns);
    let names = Vec::from_iter(turns.map(|it| (it.client, it.turn)));
    assert_eq!(names, [(1, 1), (1, 2), (2, 1), (2, 2)]);
}

#[test]
fn scripts_stay_apart_in_shards_and_shrunk_files() {
    let sandbox = Sandbox::new();
    let top = "scripts = ['strict.js', 'sloppy.js']\njavascript = 'other = 1'";
    sandbox
        .write(
            "strict.js",
            "'use strict';\nfunction fail() { undeclared = 1; }",
        )
        .write("sloppy.js", "implicit = 1;\nfunction turn() { fail(); }")
        .write("app.toml", format!("{top}\n{WORKLOAD}operations = 1"));
    let whole = sandbox.run("explore app.toml --seeds 2 --json").exits(1);
    for shard in [1, 2] {
        sandbox.run(&format!(
            "explore app.toml --seeds 2 --shard {shard}/2 --out {shard}"
        ));
    }
    let merged = sandbox.run("merge 1 2 --json").exits(1).json();
    assert_eq!(merged, whole.json());

    sandbox.write(
        "small.toml",
        merged["failures"][0]["shrunk_toml"].as_str().unwrap(),
    );
    let again = sandbox.run("run small.toml").exits(0).stdout;
    assert!(
        again.contains("threw at javascript:2: ReferenceError"),
        "{again}"
    );
}

#[test]
fn a_client_that_fails_over_comes_back_to_its_node() {
    let script = "async function turn(client) { await client.get('b', 'k'); }";
    let top = "steps = [{ do = 'kill', node = 1 }, { do = 'start', node = 1, at = '2s' }]";
    let keys = "clients = 1\nrate = 1\narrivals = 'even'\nduration = '40s'\nrouting = 'failover'";
    let run = ran(script, top, keys);
    let nodes = run.history.ops().iter().map(|it| it.node);
    assert_eq!(Vec::from_iter(nodes.dedup()), [1, 2, 1]);
}
