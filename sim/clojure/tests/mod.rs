//! The interpreter against real Clojure's answers, and against arbitrary input.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ringsim_sandbox::Limits;

use super::*;

fn engine(limits: Limits) -> Clojure {
    Clojure::new(Rc::new(Surroundings::new(1, limits)))
}

fn evaluate(clojure: &mut Clojure, source: &str) -> Result<Value> {
    let program = clojure.run(Kind::Syntax, |m| compile::program(m, source))?;
    clojure.run(Kind::Exception, |m| m.call(&program, &mut []))
}

fn printed(clojure: &mut Clojure, source: &str) -> Result<String> {
    let value = evaluate(clojure, source)?;
    let mut out = String::new();
    clojure
        .run(Kind::Exception, |m| m.print(&mut out, &value))
        .map(|()| out)
}

/// `record.clj` refreshes the answers.
#[test]
fn expressions_give_what_real_clojure_gave() {
    let mut differences = Vec::new();
    for line in include_str!("recorded.tsv").lines() {
        let (source, expected) = line.split_once('\t').unwrap();
        let clojure = &mut engine(Limits::default());
        let answer = printed(clojure, source);
        let agrees = match &answer {
            Err(error) => expected == "ERROR" && error.kind != Kind::Limit,
            // Clojure orders a set by its members' hashes, and marks big integers with N.
            Ok(answer) if expected.contains("#{") || expected.ends_with('N') => {
                printed(clojure, &format!("(= '{answer} '{expected})")).unwrap() == "true"
            }
            Ok(answer) => answer == expected,
        };
        if !agrees {
            differences.push(format!("{source}\n  expected {expected}\n  got {answer:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn the_whole_library_compiles_and_is_in_the_manual() {
    let manual = include_str!("../../../docs/scripts.md");
    let listed: Vec<_> = manual
        .split(|c: char| c.is_whitespace() || c == '`')
        .collect();
    for name in library::names() {
        let compiled = evaluate(&mut engine(Limits::default()), name);
        assert_eq!(compiled.err(), None, "{name}");
        let short = name
            .split_once('/')
            .filter(|_| name != "/")
            .map_or(name, |(_, short)| short);
        let internal = name.ends_with('*') && !matches!(name, "*" | "list*");
        assert!(
            internal || listed.contains(&short) || listed.contains(&name),
            "{name} is not listed"
        );
    }
}

#[test]
fn building_a_map_or_vector_is_not_quadratic() {
    for step in ["{} #(assoc %1 %2 %2)", "[] conj", "#{} conj"] {
        let (start, add) = step.split_once(' ').unwrap();
        let limits = Limits {
            steps: 50 * 20_000,
            ..Limits::default()
        };
        let source = format!("(count (reduce {add} {start} (range 20000)))");
        assert_eq!(printed(&mut engine(limits), &source).unwrap(), "20000");
    }
}

#[test]
fn deep_structures_do_not_overflow_the_stack() {
    for wrap in [
        "[x]",
        "{:k x}",
        "(list x)",
        "(atom x)",
        "(fn [] x)",
        "(map inc x)",
        "(concat x [1])",
    ] {
        for usage in [
            "1",
            "(str x)",
            "(= x x)",
            "#{x}",
            "(first x)",
            "(json/write-str x)",
            "(flatten x)",
        ] {
            let source =
                format!("(loop [x [] i 0] (if (< i 25000) (recur {wrap} (inc i)) {usage}))");
            let outcome = printed(&mut engine(Limits::default()), &source);
            assert!(usage != "1" || outcome.is_ok(), "{source}: {outcome:?}");
        }
    }
}

/// Well-formed calls of the library and the special forms, with awkward arguments.
fn expression() -> impl Strategy<Value = String> {
    let atoms = r#"nil true 0 1 -1 3 2.5 1/3 ##NaN ##-Inf 9223372036854775807 -9223372036854775808 "" "aé" "%5.2f%s" "$1" \é :k x & [] [x] {} #{} () (range) #"" #"(a)|é" inc list"#;
    let heads = "if let loop recur fn for cond case -> ->> try catch def letfn quote and doseq";
    let heads: Vec<_> = library::names()
        .chain(heads.split(' ').cycle().take(100))
        .collect();
    let heads = prop::sample::select(heads);
    let atoms = prop::sample::select(atoms.split(' ').collect::<Vec<_>>());
    atoms.prop_map(String::from).prop_recursive(3, 16, 3, move |inner| {
        let items = prop::collection::vec(inner, 1..4).prop_map(|items| items.join(" "));
        prop_oneof![
            4 => (heads.clone(), items.clone()).prop_map(|(head, items)| format!("({head} {items})")),
            1 => items.prop_map(|items| format!("[{items}]")),
        ]
    })
}

/// Any outcome will do but a panic, or an engine that is left broken.
fn survives(source: &str) {
    let clojure = &mut engine(Limits {
        steps: 20_000,
        memory: 1 << 20,
        ..Limits::default()
    });
    if printed(clojure, source).is_err_and(|error| error.kind == Kind::Limit) {
        return;
    }
    clojure
        .machine
        .surroundings
        .begin_call(0, &[], Limits::default());
    assert_eq!(printed(clojure, "(reduce + (range 4))").unwrap(), "6");
    assert!(clojure.machine.stack.is_empty());
}

proptest! {
    #![proptest_config(Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn no_text_makes_the_reader_panic(source in r##"[()\[\]{}#"\\'@^%&:;_/.+ 0-3a-fruxé\n-]{0,24}"##) {
        survives(&source);
    }

    #[test]
    fn no_expression_makes_the_evaluator_panic(source in expression()) {
        survives(&format!("(let [x [1 2]] {source})"));
    }
}
