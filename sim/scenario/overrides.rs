//! Variants and `--set`, which change a document before it is read.

use std::str::FromStr;

use derive_more::Display;
use serde_json::{Map, Value};
use toml::de::DeValue;

use super::{
    Error, ScopedCheck,
    problem::{Problem, Within, suggest},
    read::read,
    source::{from_toml, join},
};

/// An override of one key: `cluster.nodes=7`, `steps.3.params.r=all`.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
#[display("{text}")]
pub struct Setting {
    text: String,
    /// Tables nested along the key's path, around the value.
    pub(super) patch: Value,
    /// How many tables those are.
    pub(super) depth: usize,
}

impl FromStr for Setting {
    type Err = Error;

    /// The key is TOML's dotted key. The value is TOML, or else text.
    fn from_str(text: &str) -> Result<Self, Error> {
        let malformed =
            || Error::new(format!("`{text}` is not KEY=VALUE")).with_help("write cluster.nodes=7");
        let (key, written) = text.split_once('=').ok_or_else(malformed)?;
        let line = format!("{}=0", key.replace('[', ".").replace(']', ""));
        let table = toml::de::DeTable::parse(&line).map_err(|_| malformed())?;
        let mut patch = from_toml(&DeValue::Table(table.into_inner()));
        let (mut slot, mut depth) = (&mut patch, 0);
        while let Value::Object(table) = slot {
            slot = table.values_mut().next().ok_or_else(malformed)?;
            depth += 1;
        }
        *slot = loose_value(written.trim());
        Ok(Self {
            text: text.to_owned(),
            patch,
            depth,
        })
    }
}

/// Shells eat quotes, so `[kill,stop]` is a list of text.
fn loose_value(written: &str) -> Value {
    if let Ok(value) = DeValue::parse(written) {
        return from_toml(value.get_ref());
    }
    let list = written.strip_prefix('[');
    match list.and_then(|list| list.strip_suffix(']')) {
        Some(list) if !list.contains(['[', '{']) => {
            list.split(',').map(str::trim).map(loose_value).collect()
        }
        _ => written.into(),
    }
}

/// Keys whose tables are one value, which a variant replaces rather than merges.
const WHOLE: [&str; 7] = [
    "job",
    "op",
    "result",
    "latency",
    "client_latency",
    "cross_zone_latency",
    "disk_latency",
];

/// Each replaced path in the document, with the path in the patch that replaced it.
type Replaced = Vec<(String, String)>;

/// Lays a patch over a document. Tables merge key by key. A table over a list changes the items
/// that its keys pick, by number or by `name`. Anything else replaces what was there.
///
/// A problem's path is in the patch.
pub fn overlay(document: &mut Value, patch: &Value, forced: usize) -> Result<Replaced, Problem> {
    if !patch.is_object() {
        return Err(Problem::new("", "expected a table of overrides"));
    }
    let replaced = Replaced::new();
    let mut merge = Merge { forced, replaced };
    move_checks(document, patch);
    merge.value(document, patch, ["", ""], 0)?;
    Ok(merge.replaced)
}

struct Merge {
    /// The depth to which tables merge even where they are one value.
    forced: usize,
    replaced: Replaced,
}

impl Merge {
    fn value(
        &mut self,
        slot: &mut Value,
        patch: &Value,
        [path, written]: [&str; 2],
        depth: usize,
    ) -> Result<(), Problem> {
        let key = path.rsplit('.').next().unwrap_or_default();
        let is_step_expect = key == "expect" && depth > 1;
        let is_whole = WHOLE.contains(&key)
            || is_step_expect
            || patch.get("do").is_some()
            || patch.get("hex").is_some();
        let mergeable = patch
            .as_object()
            .filter(|_| !is_whole || depth < self.forced);
        match (slot, mergeable) {
            // A list that the file leaves out is an empty one.
            (slot @ Value::Null, Some(_)) if ["steps", "workloads"].contains(&path) => {
                *slot = Value::Array(Vec::new());
                self.value(slot, patch, [path, written], depth)?;
            }
            (Value::Object(table), Some(patch)) => {
                for (key, inner) in patch {
                    let (path, written) = (join(path, key), join(written, key));
                    self.value(entry(table, key), inner, [&path, &written], depth + 1)?;
                }
            }
            // `workloads.rate` is every workload's.
            (Value::Array(items), Some(keys))
                if path == "workloads" && keys.keys().all(|key| key.parse::<usize>().is_err()) =>
            {
                items.resize(items.len().max(1), Value::Null);
                for (number, item) in (1..).zip(items) {
                    self.value(item, patch, [&join(path, number), written], depth)?;
                }
            }
            (Value::Array(items), Some(patch)) => {
                for (key, inner) in patch {
                    let written = join(written, key);
                    let index = pick(items, key).within(&written)?;
                    let paths = [&join(path, index + 1), written.as_str()];
                    self.value(&mut items[index], inner, paths, depth + 1)?;
                }
            }
            (slot, _) => {
                *slot = patch.clone();
                self.replaced.push((path.to_owned(), written.to_owned()));
            }
        }
        Ok(())
    }
}

/// The slot for `key`, without the key's other spelling: `r` replaces `r_val`.
fn entry<'a>(table: &'a mut Map<String, Value>, key: &str) -> &'a mut Value {
    let short = key.strip_suffix("_val").unwrap_or(key);
    if ["n", "r", "w", "dw", "rw", "pr", "pw"].contains(&short) {
        let long = format!("{short}_val");
        table.shift_remove(if short == key { long.as_str() } else { short });
    }
    table.entry(key).or_insert(Value::Null)
}

/// The index of the item that `key` picks. One past the last adds an item.
fn pick(items: &mut Vec<Value>, key: &str) -> Result<usize, Problem> {
    let count = items.len();
    let Ok(number) = key.parse::<usize>() else {
        let names = || items.iter().map(|item| item["name"].as_str());
        return names().position(|name| name == Some(key)).ok_or_else(|| {
            let advice = match &Vec::from_iter(names().flatten())[..] {
                [] => format!("pick an item by its number, from 1 to {count}"),
                names => suggest(key, names),
            };
            Problem::new("", format!("no item of this list is named `{key}`")).help(advice)
        });
    };
    // With one item, it does not matter where the writer counts from.
    if number == 0 && count == 1 {
        return Ok(0);
    }
    if !(1..=count + 1).contains(&number) {
        let message = format!("there is no item {key} in a list of {count}");
        return Err(Problem::new("", message).help("items count from 1"));
    }
    items.resize(count.max(number), Value::Null);
    Ok(number - 1)
}

/// A check that the patch expects something of leaves the document's other lists.
fn move_checks(document: &mut Value, patch: &Value) {
    let checks = |list: &Value| read::<Vec<ScopedCheck>>(list).unwrap_or_default();
    let (Some(Value::Object(expect)), Value::Object(lists)) =
        (document.get_mut("expect"), &patch["expect"])
    else {
        return;
    };
    let named: Vec<ScopedCheck> = lists.values().flat_map(checks).collect();
    for list in expect.values_mut() {
        let (moved, kept): (Vec<_>, _) = checks(list).into_iter().partition(|c| named.contains(c));
        if !moved.is_empty() {
            *list = kept.into_iter().map(String::from).collect();
        }
    }
}
