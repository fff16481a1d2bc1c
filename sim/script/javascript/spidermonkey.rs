//! Running users' scripts, which may use extensions of SpiderMonkey 1.8 that QuickJS lacks.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use rquickjs::{Ctx, Function, Object, Result, Value};

use super::evaluate;

/// Strings and comments, which are passed over, and the uses of each extension. A group is named
/// after its part of `spidermonkey.js`.
static USES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)*' | //.* | /\*(?s:.)*?\*/ | \\.
        | \b for (?<gap>\s+) each (?<forEach> \s* \( [^()]+? \b ) in \b
        | \b (?<lastMatch> RegExp \. (?: \$[1-9] | lastMatch | leftContext | rightContext ) )
        | \b (?<generics> Array \. (?: forEach | map | filter | some | every | reduce | indexOf | slice | join | concat | sort ) )"#;
    Regex::new(pattern).expect("a valid pattern")
});

/// Evaluates `source`, after installing the extensions that it uses.
pub(super) fn run<'js>(ctx: &Ctx<'js>, file: &str, source: &str) -> Result<Value<'js>> {
    let (source, parts) = translate(source);
    for part in parts {
        let all: Object =
            evaluate(ctx, "spidermonkey.js", include_str!("spidermonkey.js"))?.get()?;
        all.get::<_, Function>(part)?.call::<_, ()>(())?;
    }
    evaluate(ctx, file, &source)
}

/// The source as QuickJS can read it, with its lines where they were, and the parts that it needs.
fn translate(source: &str) -> (Cow<'_, str>, Vec<&'static str>) {
    let mut parts = Vec::new();
    // Most scripts are spared the compiling of the pattern.
    if !["each", "RegExp.", "Array."]
        .iter()
        .any(|word| source.contains(word))
    {
        return (source.into(), parts);
    }
    let source = USES.replace_all(source, |found: &Captures<'_>| {
        let used = ["forEach", "lastMatch", "generics"]
            .into_iter()
            .find(|part| found.name(part).is_some());
        parts.extend(used.filter(|part| !parts.contains(part)));
        match found.name("forEach") {
            Some(head) => format!("for{}{}of", &found["gap"], head.as_str()),
            None => found[0].to_owned(),
        }
    });
    (source, parts)
}
