//! Search, from scenario to answer.

use serde_json::json;

use crate::scans::{keys, passes};

const PETS: &str = r#"
    bucket = "pets"
    buckets.pets = { search_index = "animals", w = "all" }
    steps = [
      { do = "put", key = "rex", content_type = "application/json", value = '{"name_s": "Rex", "age_i": 9}' },
      { do = "put", key = "tom", content_type = "application/json", value = '{"name_s": "Tom", "age_i": 2}' },
      { do = "put", key = "note", content_type = "text/plain", value = "Feed Tom" },"#;

#[test]
fn writes_and_deletes_show_about_a_second_later() {
    let steps = r#"
      { do = "wait", for = "900ms" },
      { do = "search", query = "*:*", expect = { count = 0 } },
      { do = "wait", for = "200ms" },
      { do = "search", query = "age_i:[1 TO *]", params = { sort = "age_i asc", fl = ["name_s"] } },
      { do = "search", index = "animals", query = "tom", params = { df = "text" }, expect = { keys = ["note"] } },
      { do = "delete", key = "rex" },
      { do = "put", key = "tom", content_type = "application/json", value = '{"name_s": "Thomas"}' },
      { do = "search", query = "name_s:(Rex Tom)", expect = { keys = ["rex", "tom"] } },
      { do = "wait", for = "1100ms" },
      { do = "search", query = "name_s:(Rex Tom)", expect = { keys = [] } },
      { do = "search", query = "name_s:T*", expect = { keys = ["tom"] } },
      { do = "search", query = "name_s:(", expect = { outcome = "invalid_query" } },
      { do = "search", index = "plants", query = "*:*", expect = { outcome = "no_index" } },
    ]"#;
    let run = passes(&[PETS, steps].concat(), 5);
    assert_eq!(keys(&run, 6), "tom rex");
    let docs = json!([{"name_s": "Tom"}, {"name_s": "Rex"}]);
    let expected = json!({"numFound": 2, "start": 0, "maxScore": 1.0, "docs": docs});
    assert_eq!(run.steps[6].answer.result, Some(expected));
}

#[test]
fn a_plan_is_kept_for_two_seconds_and_needs_a_primary_of_every_key() {
    let steps = r#"
      { do = "wait", for = "2s" },
      { do = "search", query = "*:*", expect = { count = 3 } },
      { do = "stop", node = [2, 3] },
      { do = "wait", until = "detection" },
      { do = "search", query = "*:*", expect = { outcome = "search_failed" } },
      { do = "wait", for = "2s" },
      { do = "search", query = "*:*", expect = { count = 3 } },
      { do = "stop", node = 4 },
      { do = "wait", for = "2s" },
      { do = "search", query = "*:*", expect = { outcome = "insufficient_vnodes_available" } },
    ]"#;
    passes(&[PETS, steps].concat(), 5);
}

#[test]
fn replicas_index_what_handoff_brings_and_pages_count_every_match() {
    let run = passes(
        r#"defaults.search_index = "all"
        steps = [
          { do = "stop", node = 2 },
          { do = "fill", count = 100, content_type = "text/plain" },
          { do = "hold", messages = "handoff" },
          { do = "start", node = 2 },
          { do = "wait", for = "2s" },
          { do = "search", query = "text:*", params = { rows = 100 } },
          { do = "release", messages = "handoff" },
          { do = "wait", until = "quiet" },
          { do = "wait", for = "2s" },
          { do = "search", query = "text:*", params = { start = 1, rows = 3, sort = "_yz_rk asc" } },
          { do = "search", query = "text:*", expect = { count = 10 } },
        ]"#,
        2,
    );
    assert!(run.steps[5].answer.keys.len() < 100);
    assert_eq!(keys(&run, 9), "10 100 11");
    assert_eq!(
        run.steps[9].answer.result.as_ref().unwrap()["numFound"],
        100
    );
}

#[test]
fn siblings_and_data_types_are_documents() {
    passes(
        r#"types.kept = { search_index = "i" }
        types.maps = { search_index = "i", datatype = "map", n_val = 5 }
        types.sets = { search_index = "i", datatype = "set" }
        steps = [
          { do = "put", type = "kept", key = "k", content_type = "text/plain", value = "tea" },
          { do = "put", type = "kept", key = "k", content_type = "text/plain", value = "green tea" },
          { do = "update", type = "maps", key = "m", op = { update = { name_register = "Ann", home_map = { update = { visits_counter = 3 } } } } },
          { do = "update", type = "sets", key = "s", op = { add_all = ["a", "b"] } },
          { do = "wait", for = "2s" },
          { do = "search", index = "i", query = "text:tea", expect = { keys = ["k", "k"] } },
          { do = "search", index = "i", query = "name_register:Ann AND home_map.visits_counter:[2 TO *]", expect = { keys = ["m"] } },
          { do = "search", index = "i", query = "set:b AND _yz_rt:sets", expect = { keys = ["s"] } },
        ]"#,
        5,
    );
}
