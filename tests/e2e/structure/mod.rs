//! The shape of the source: modules import one way, and a type's methods are in one folder.

mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::support::Sandbox;
use source::Source;

/// Each import of one top-level module by another that leads back to the first.
fn cycles(source: &Source) -> Vec<String> {
    let is_top_level = |name: &str| source.modules.contains(&[name.to_owned()][..]);
    let mut imports = BTreeMap::new();
    for (name, module, file) in &source.mentions {
        let (Some(from), Some(first)) = (module.first(), name.get(..1)) else {
            continue;
        };
        let targets = match first[0].as_str() {
            "*" => Vec::from_iter(source.modules.iter().map(|it| it[0].clone())),
            _ => source.definition(first).into_iter().take(1).collect(),
        };
        for to in targets {
            if to != *from && is_top_level(&to) {
                imports.entry((from, to)).or_insert(file);
            }
        }
    }
    let leads = |start: &String, goal: &String| {
        let (mut open, mut seen) = (vec![start], BTreeSet::new());
        while let Some(module) = open.pop() {
            let next = imports.keys().filter(|(from, _)| *from == module);
            open.extend(next.map(|(_, to)| to).filter(|to| seen.insert(*to)));
        }
        seen.contains(goal)
    };
    let in_cycles = imports.iter().filter(|((from, to), _)| leads(to, from));
    in_cycles
        .map(|((from, to), file)| format!("cycle: {from} imports {to} in {}", file.display()))
        .collect()
}

/// Each type that has inherent methods in several folders.
fn scattered(source: &Source) -> Vec<String> {
    let mut folders = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, file) in &source.impls {
        let folder = file.parent().unwrap();
        let of_type = folders.entry(source.definition(name)).or_default();
        of_type.insert(format!("{}/", folder.display()));
    }
    folders.retain(|_, folders| folders.len() > 1);
    let complaint = |(name, folders): (Vec<String>, BTreeSet<String>)| {
        let folders = Vec::from_iter(folders).join(" and ");
        format!("{} has methods in {folders}", name[name.len() - 1])
    };
    folders.into_iter().map(complaint).collect()
}

fn complaints(root: &Path) -> Vec<String> {
    let source = Source::read(root);
    [cycles(&source), scattered(&source)].concat()
}

#[test]
fn modules_import_one_way_and_methods_stay_together() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut found = Vec::new();
    for (name, complaints) in [
        ("store", complaints(&root.join("store"))),
        ("sim", complaints(&root.join("sim"))),
        // An interpreter's values, code and evaluation are defined by each other.
        (
            "clojure",
            scattered(&Source::read(&root.join("sim/clojure"))),
        ),
    ] {
        found.extend(complaints.iter().map(|it| format!("{name}: {it}")));
    }

    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

/// The complaints about a crate in which `a` imports `b` and `b` imports `c`, with `more` in `c/`.
fn complaints_with(more: &str) -> Vec<String> {
    let tree = Sandbox::new();
    tree.write(
        "lib.rs",
        "mod a; mod b; mod c; pub use a::A as Top; pub type Id = u8;",
    )
    .write("a.rs", "pub struct A(crate::b::B); impl A {}")
    .write("b.rs", "use crate::{Id, c::C}; pub struct B(Id, C);")
    .write(
        "c/mod.rs",
        "mod inner; pub use inner::*; impl Own {} struct Own;",
    )
    .write("c/inner/mod.rs", format!("pub struct C; {more}"));
    complaints(tree.path())
}

#[test]
fn a_cycle_is_found_however_it_is_written() {
    for back in [
        "use crate::a::A;",
        "use crate::{Id, a::{self}};",
        "use super::super::a::*;",
        "fn f(_: Vec<crate::Top>) {}",
        "mod deep { type T = super::super::super::Top; }",
        "fn f() { println!(\"{}\", crate::a::f::<u8>()); }",
        "macro_rules! m { () => { use $crate::{Id, Top}; } }",
    ] {
        let expected = [
            "cycle: a imports b in a.rs",
            "cycle: b imports c in b.rs",
            "cycle: c imports a in c/inner/mod.rs",
        ];
        assert_eq!(complaints_with(back), expected, "{back}");
    }
    assert_eq!(complaints_with("use crate::b::B;").len(), 2);
    assert_eq!(complaints_with("use crate::*;").len(), 4);
}

#[test]
fn methods_in_two_folders_are_found_under_any_name() {
    for more in [
        "use super::Own; impl Own {}",
        "use super::*; impl Own {}",
        "use crate::c::Own as Theirs; impl Theirs {}",
        "impl super::Own {}",
    ] {
        let expected = ["Own has methods in c/ and c/inner/"];
        assert_eq!(complaints_with(more), expected, "{more}");
    }
}

#[test]
fn what_only_looks_like_either_is_allowed() {
    for more in [
        "use crate::Id; fn a() {} mod b { use super::a; }",
        "/// See [`crate::a::A`].\npub(crate) const TEXT: &str = \"crate::a\";",
        "struct Own; impl Own {}",
        "impl Default for super::Own {}",
    ] {
        assert_eq!(complaints_with(more), [""; 0], "{more}");
    }
}
