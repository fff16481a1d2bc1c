//! Commands that tune or verify buckets take those that the scripts use, which no file states.

use crate::support::Sandbox;

fn app() -> Sandbox {
    let script = "async function turn(client) {
        const { context } = await client.get('carts', 'k', { r: 1 });
        await client.put('carts', 'k', client.turn, { context, w: 1 });
        await client.get('prices', 'k');
    }
    function sound() {}";
    let scenario = "scripts = ['app.js']
        invariants = ['sound']
        workloads = [{ kind = 'script', function = 'turn', clients = 1, operations = 2 }]";
    let sandbox = Sandbox::new();
    sandbox.write("app.js", script).write("app.toml", scenario);
    sandbox
}

#[test]
fn verify_searches_the_scripts_buckets_with_their_parameters() {
    let line = "verify app.toml --check carts:no-stale-reads --requests 2 --json";
    let cell = app().run(line).exits(1).json()["cells"][0].take();
    let text = cell["counterexample"].as_str().unwrap();
    assert!(
        text.contains("bucket = \"carts\"") && text.contains("r = 1"),
        "{text}"
    );
}

#[test]
fn tune_gives_commands_for_the_scripts_buckets() {
    let line = "tune app.toml --require sound --seeds 1 --screen 1 --no-verify";
    let text = app().run(line).exits(0).stdout;
    assert!(
        text.contains("buckets/carts/props") && text.contains("buckets/prices/props"),
        "{text}"
    );
    assert!(!text.contains("buckets/test"), "{text}");
}

#[test]
fn a_profile_may_name_a_bucket_that_only_a_script_uses() {
    let ran = |bucket| {
        app()
            .run(&format!("run app.toml --profile {bucket}:ap"))
            .exits(0)
            .stdout
    };
    assert!(!ran("carts").contains("no request"));
    assert!(ran("cats").contains("no request was for the bucket `cats`"));
}
