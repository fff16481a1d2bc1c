//! The small commands, and the plumbing that all commands share.

use serde_json::json;

use crate::support::{Finished, Sandbox};

#[test]
fn ring_places_a_key_of_an_undeclared_type() {
    let line = "ring users bob --type maps --set cluster.ring_size=64 --json";
    let report = Sandbox::new().run(line).exits(0).json();
    assert_eq!(report["preflist"][0]["partition"], 39);
    assert_eq!(report["owners"].as_array().unwrap().len(), 64);
}

#[test]
fn ring_shows_fallbacks() {
    insta::assert_snapshot!(
        Sandbox::new()
            .run("ring carts ann --down 2,3")
            .exits(0)
            .stdout
    );
    let refused = Sandbox::new().run("ring carts ann --down 6").exits(2);
    assert!(refused.stderr.contains("there is no node 6"));
}

#[test]
fn list_says_how_to_read_the_checks_and_metrics() {
    let listing = Sandbox::new().run("list availab --json").exits(0).json();
    let title = "Every request succeeds.";
    assert_eq!(
        listing["checks"],
        json!([{ "name": "available", "title": title }])
    );
    let first = &listing["metrics"][0];
    assert_eq!(
        [&first["name"], &first["unit"], &first["better"]],
        ["read_availability", "share", "more"]
    );
}

#[test]
fn list_names_the_profiles() {
    let listing = Sandbox::new().run("list --json").exits(0).json();
    let profiles = listing["profiles"].as_array().unwrap();
    for name in ["ca", "cp", "ap", "riak", "strict"] {
        assert!(
            profiles
                .iter()
                .any(|profile| profile["name"] == json!(name)),
            "{name}"
        );
    }
}

#[test]
fn new_never_replaces_a_file_unasked() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.toml", "# mine");
    sandbox.run("new mine.toml").exits(2);
    sandbox.run("new cap/split").exits(2);
    sandbox
        .run("new mine.toml --force --from mine.toml")
        .exits(2);
    assert_eq!(sandbox.read("mine.toml"), "# mine");
    sandbox.run("new mine.toml --force").exits(0);
    sandbox.run("new mine.json --from mine.toml").exits(0);
    sandbox
        .run("ring --scenario mine.json --variant siblings")
        .exits(0);
}

#[test]
fn completions_and_schema_cover_the_commands_and_steps() {
    assert!(
        Sandbox::new()
            .run("completions bash")
            .exits(0)
            .stdout
            .contains("--variant")
    );
    assert!(
        Sandbox::new()
            .run("schema")
            .exits(0)
            .json()
            .to_string()
            .contains("power_off")
    );
}

#[test]
fn a_closed_pipe_is_a_clean_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let failed = Finished::of(Sandbox::new().command().arg("list").stdout(writer)).exits(2);
    assert!(failed.stderr.contains("cannot write to standard output"));
}
