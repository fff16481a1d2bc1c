//! A bucket's or a type's properties, as `GET …/props` or `riak-admin bucket-type status` prints them.

use std::sync::LazyLock;

use regex::Regex;
use ringsim_store::props::PropsPatch;
use serde_json::{Map, Value, json};

use crate::scenario::source::Source;

/// Properties that say what a bucket is called or where it is kept, and nothing of its answers.
const INERT: [&str; 8] = [
    "active",
    "backend",
    "claimant",
    "hll_precision",
    "linkfun",
    "name",
    "repl",
    "stat_tracked",
];

/// Properties that Riak printed.
pub(in crate::scenario) struct Printed {
    /// Those that a profile takes.
    pub props: Map<String, Value>,
    /// The table of the file that has them.
    pub table: &'static str,
    /// The name of each other one that might have mattered, and why it was left out.
    pub left_out: Vec<(String, &'static str)>,
}

impl Printed {
    /// Sifts Riak's JSON, with or without the `props` around it. Any other document stays whole.
    pub fn from_document(document: Value) -> Printed {
        let props = document.as_object().cloned().unwrap_or_default();
        match document["props"].as_object() {
            Some(props) => Printed::sift(props.clone(), "props"),
            None if props.contains_key("chash_keyfun") => Printed::sift(props, ""),
            None => Printed {
                props,
                table: "",
                left_out: Vec::new(),
            },
        }
    }

    /// Reads lines of `name: term`, and tells `source` where they are. No TOML looks like them.
    pub fn from_status(source: &mut Source) -> Option<Printed> {
        static PROPERTY: LazyLock<Regex> = LazyLock::new(|| {
            // A long term goes on over lines that are indented further.
            Regex::new(r"(?m)^ {0,4}(\w+):[ \t]+(\S.*(?:\n[ \t]{5,}\S.*)*)")
                .expect("the pattern is valid")
        });
        let first = PROPERTY.find(&source.text)?;
        let is_heading = |line: &str| !line.contains(['=', '{']);
        if !source.text[..first.start()].lines().all(is_heading) {
            return None;
        }
        let (mut props, mut spans) = (Map::new(), Vec::new());
        for found in PROPERTY.captures_iter(&source.text) {
            let (name, term) = (found.get(1)?, found.get(2)?);
            props.insert(
                name.as_str().into(),
                from_term(name.as_str(), term.as_str().trim()),
            );
            spans.push((name.as_str().to_owned(), [name.range(), term.range()]));
        }
        source.set_spans(spans);
        Some(Printed::sift(props, ""))
    }

    fn sift(mut props: Map<String, Value>, table: &'static str) -> Printed {
        let mut left_out = Vec::new();
        props.retain(|name, value| {
            let why = match name.as_str() {
                "precommit" | "postcommit" if drop_erlang_hooks(value) => {
                    left_out.push((name.clone(), "has hooks in Erlang, which are not run"));
                    return true;
                }
                "datatype" => "belongs under the scenario's [types], and is left out",
                "sloppy_quorum" => "is left out, because Riak ignores it as a property",
                name if PropsPatch::NAMES.contains(&name) => return true,
                name if INERT.contains(&name) => return false,
                "chash_keyfun" if value.to_string().contains("chash_std_keyfun") => return false,
                _ if *value == false || *value == "false" => return false,
                _ => "is not modelled",
            };
            left_out.push((name.clone(), why));
            false
        });
        Printed {
            props,
            table,
            left_out,
        }
    }
}

/// Returns whether there were any. A hook with no function would refuse every write.
fn drop_erlang_hooks(hooks: &mut Value) -> bool {
    hooks.as_array_mut().is_some_and(|hooks| {
        let all = hooks.len();
        hooks.retain(|hook| hook.get("mod").is_none());
        hooks.len() < all
    })
}

/// An Erlang term as JSON. A profile's reader takes numbers and booleans as text.
fn from_term(name: &str, term: &str) -> Value {
    if !name.ends_with("commit") {
        return json!(term.trim_matches(['<', '>', '"', '\'']));
    }
    let hook = |text: &str| {
        let strings = Vec::from_iter(text.split('"').skip(1).step_by(2));
        Value::from_iter(strings.chunks_exact(2).map(|pair| (pair[0], pair[1])))
    };
    term.split("{struct,").skip(1).map(hook).collect()
}
