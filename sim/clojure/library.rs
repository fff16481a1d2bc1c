//! Finding the library's functions by name.

use std::sync::LazyLock;

use ringsim_store::Map;

use super::builtins::{self, Native};

pub enum Definition {
    Native(&'static Native),
    /// The name, and the text of a `def` or `defn`.
    Source(&'static str, &'static str),
}

const SOURCES: [&str; 5] = [
    include_str!("library/core.clj"),
    include_str!("library/collections.clj"),
    include_str!("library/sequences.clj"),
    include_str!("library/strings.clj"),
    include_str!("library/riak.clj"),
];

static DEFINITIONS: LazyLock<Map<&str, Definition>> = LazyLock::new(|| {
    let natives = builtins::all().map(|native| (native.name, Definition::Native(native)));
    let sources = SOURCES
        .into_iter()
        .flat_map(definitions_in)
        .filter_map(|text| {
            let name = text.split_whitespace().nth(1)?;
            Some((name, Definition::Source(name, text)))
        });
    natives.chain(sources).collect()
});

/// Splits a file before each line that starts with `(def`, without parsing it.
fn definitions_in(file: &str) -> Vec<&str> {
    let starts = file.match_indices("\n(def").map(|(start, _)| start);
    let bounds: Vec<usize> = starts.chain([file.len()]).collect();
    bounds
        .windows(2)
        .map(|pair| &file[pair[0]..pair[1]])
        .collect()
}

/// `name` is bare for `clojure.core`, and otherwise starts with a [`prefix`].
pub fn find(name: &str) -> Option<&'static Definition> {
    DEFINITIONS.get(name)
}

#[cfg(test)]
pub fn names() -> impl Iterator<Item = &'static str> {
    DEFINITIONS.keys().copied()
}

/// The prefix of the library's names for a namespace, or for its customary alias.
pub fn prefix(namespace: &str) -> String {
    match namespace {
        "clojure.core" | "clojure.edn" | "edn" => "",
        "clojure.string" | "string" | "s" => "str/",
        "clojure.set" => "set/",
        "clojure.walk" => "walk/",
        "clojure.math" | "math" => "Math/",
        "clojure.data.json" | "clojure.contrib.json" | "cheshire.core" => "json/",
        "closerl.core" => "closerl/",
        other => return format!("{}/", other.trim_start_matches("java.lang.")),
    }
    .to_owned()
}
