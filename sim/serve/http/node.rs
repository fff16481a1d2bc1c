//! What a node says about itself: `/`, `/ping`, `/stats` and preflists.

use ringsim_store::{Key, ring::Replica};
use serde_json::{Value, json};

use super::{
    Answer, Call, Reply,
    reply::{JSON, TEXT},
};
use crate::serve::{Session, node_name};

const HTML: &str = "text/html";

/// Clients choose their URLs, and their features, by these names.
const RESOURCES: &[(&str, &str)] = &[
    ("riak_kv_wm_bucket_type", "/types"),
    ("riak_kv_wm_buckets", "/types"),
    ("riak_kv_wm_counter", "/buckets"),
    ("riak_kv_wm_crdt", "/types"),
    ("riak_kv_wm_index", "/types"),
    ("riak_kv_wm_keylist", "/types"),
    ("riak_kv_wm_link_walker", "/types"),
    ("riak_kv_wm_mapred", "/mapred"),
    ("riak_kv_wm_object", "/types"),
    ("riak_kv_wm_ping", "/ping"),
    ("riak_kv_wm_preflist", "/types"),
    ("riak_kv_wm_props", "/types"),
    ("riak_kv_wm_stats", "/stats"),
    ("yz_wm_index", "/search"),
    ("yz_wm_schema", "/search"),
    ("yz_wm_search", "/search"),
];

pub fn resources(call: &Call) -> Answer {
    call.allow("GET, HEAD")?;
    if call.accept(&[HTML, JSON])? == JSON {
        return Ok(Reply::json(Value::from_iter(RESOURCES.iter().copied())));
    }
    let item = |(name, path): &(&str, &str)| format!("<li><a href=\"{path}\">{name}</a></li>");
    let items: String = RESOURCES.iter().map(item).collect();
    let page = format!("<html><body><ul>{items}</ul></body></html>");
    Ok(Reply::ok(HTML, page))
}

pub fn ping(call: &Call) -> Answer {
    call.allow("GET, HEAD")?;
    Ok(Reply::ok(call.accept(&[HTML])?, "OK"))
}

pub fn stats(call: &Call, session: &Session) -> Answer {
    call.allow("GET, HEAD")?;
    Ok(match call.accept(&[JSON, TEXT])? {
        JSON => Reply::json(session.stats()),
        _ => Reply::ok(TEXT, format!("{:#}\n", session.stats())),
    })
}

pub fn preflist(call: &Call, session: &Session, key: &Key) -> Answer {
    call.allow("GET, HEAD")?;
    call.accept(&[JSON])?;
    let show = |it: &Replica| json!({"partition": it.partition, "node": node_name(it.node), "primary": it.primary});
    let preflist = session.preflist(key).ok_or_else(Reply::not_found)?;
    let preflist = Value::from_iter(preflist.iter().map(show));
    Ok(Reply::json(json!({ "preflist": preflist })))
}
