use super::*;
use FunctionErrorKind as Kind;

const COUNT_MAP: &str = r#"#(for [word (re-seq #"\w+" %)]
    (closerl/otp-tuple (closerl/otp-binary word) (closerl/otp-long 1)))"#;
const COUNT_REDUCE: &str = "(fn [items]
    (as-proplist (->> items remove-not-found remove-struct (apply concat)
                      (reduce (fn [counts [word n]] (update counts word (fnil + 0) n)) {}))
                 closerl/otp-binary closerl/otp-long))";

fn clj(source: &str) -> Function {
    Function::ClojureSource(source.into())
}

#[test]
fn a_word_count_survives_missing_keys_and_a_second_reduce() {
    let engines = &mut seeded(1);
    let (mapper, reducer) = (clj(COUNT_MAP), clj(COUNT_REDUCE));
    let mut items = map(engines, &mapper, "to be, or").unwrap();
    assert_eq!(items, [json!([["to", 1], ["be", 1], ["or", 1]])]);
    items.extend(engines.map(call(&mapper), &input(None)).unwrap());
    let mut items = engines.reduce(call(&reducer), items).unwrap();
    items.extend(map(engines, &mapper, "not to be").unwrap());
    let counts = engines.reduce(call(&reducer), items).unwrap();
    assert_eq!(counts, [json!({"to": 2, "be": 2, "or": 1, "not": 1})]);
    assert_eq!(reduce(&reducer, json!([])), Ok(json!([{}])));
}

#[test]
fn results_of_any_shape_become_outputs() {
    for (source, values, expected) in [
        ("#(reduce + %)", json!([1, 2]), json!([3])),
        ("(fn [vs] [(apply max vs)])", json!([1, 2]), json!([2])),
        (
            "#(apply merge-with + %)",
            json!([{"n": 1}, {"n": 2}]),
            json!([{"n": 3}]),
        ),
        (
            "(fn [vs] {:n (reduce + (map :n vs))})",
            json!([{"n": 1}, {"n": 2}]),
            json!([{"n": 3}]),
        ),
        (
            "#(reduce (fn [a b] (update a :n + (b \"n\"))) %)",
            json!([{"n": 1}, {"n": 2}]),
            json!([{"n": 3}]),
        ),
        (
            "remove-not-found",
            json!([{"not_found": {}}, 1]),
            json!([1]),
        ),
        (
            "(fn [vs] [[:a 1] [:a 2]])",
            json!([]),
            json!([[["a", 1], ["a", 2]]]),
        ),
        (
            "(fn [vs] [(= \"struct\" (ffirst vs)) (first vs)])",
            json!([{"a": 1}]),
            json!([true, {"a": 1}]),
        ),
        (
            "(ns job (:require [clojure.string :refer [join]])) (defn f [vs] (join vs))",
            json!([1, 2]),
            json!(["12"]),
        ),
    ] {
        assert_eq!(reduce(&clj(source), values), Ok(expected), "{source}");
    }
}

#[test]
fn maps_read_json() {
    for parse in [
        "json/read-str %",
        "json/read-str % :key-fn keyword",
        "cheshire.core/parse-string % true",
    ] {
        let function = clj(&format!("#(-> ({parse}) :a :b (/ 2))"));
        assert_eq!(
            map(&mut seeded(1), &function, r#"{"a": {"b": 3}}"#).unwrap(),
            [1.5]
        );
    }
}

#[test]
fn draws_and_time_are_simulated() {
    let function = clj("(fn [_] [(rand) (shuffle (range 9)) (System/currentTimeMillis)])");
    let result = |seed| map(&mut seeded(seed), &function, "").unwrap();
    assert_eq!(result(1), result(1));
    assert_ne!(result(1), result(2));
    assert_eq!(result(1)[0][2], NOW / 1000);
}

#[test]
fn bad_scripts_fail_and_the_engine_goes_on() {
    let engines = &mut tight();
    let nested = "(".repeat(5000);
    for (body, kind, message) in [
        ("(loop [] (recur))", Kind::Limit, "too many steps"),
        (
            "(loop [] (try (loop [] (recur)) (catch Throwable e 1)) (recur))",
            Kind::Limit,
            "too many steps",
        ),
        ("((fn f [] (inc (f))))", Kind::Limit, "too much recursion"),
        ("(range)", Kind::Limit, "out of memory"),
        (
            "(loop [s \"x\"] (recur (str s s)))",
            Kind::Limit,
            "out of memory",
        ),
        (
            "(loop [v []] (recur (conj v [1 2 3 4])))",
            Kind::Limit,
            "out of memory",
        ),
        (
            "(nth (iterate #(vector % %) 1) 60)",
            Kind::Limit,
            "out of memory",
        ),
        (
            "\n(+ 1",
            Kind::Syntax,
            "line 2: the source ends before a closing )",
        ),
        (
            &nested,
            Kind::Syntax,
            "line 1: forms are nested more than 100 deep",
        ),
        (
            "(inc (recur 1))",
            Kind::Syntax,
            "recur must be in tail position",
        ),
        ("(cond 1)", Kind::Syntax, "malformed (cond ...)"),
        (
            "(slurp \"notes.txt\")",
            Kind::Syntax,
            "unable to resolve symbol: slurp",
        ),
        (
            "(System/getenv)",
            Kind::Syntax,
            "unable to resolve symbol: System/getenv",
        ),
        (
            "(throw (Exception. \"boom\"))",
            Kind::Exception,
            "Exception: boom",
        ),
        (
            "(map inc [nil])",
            Kind::Exception,
            "NullPointerException: expected a number, got nil",
        ),
        ("inc", Kind::InvalidReturn, "a function cannot become JSON"),
    ] {
        let error = map(engines, &clj(&format!("(fn [data] {body})")), "").unwrap_err();
        assert!(
            error.kind == kind && error.message.starts_with(message),
            "{body}: {error:?}"
        );
        assert_eq!(map(engines, &clj("count"), "abc").unwrap(), [3]);
    }
}

#[test]
fn ordinary_recursion_fits() {
    let function = clj("(fn [_] ((fn f [n] (if (zero? n) 0 (inc (f (dec n))))) 5000))");
    assert_eq!(reduce(&function, json!([])), Ok(json!([5000])));
}
