use std::time::Duration;

use super::*;
use FunctionErrorKind as Kind;

fn named(name: &str) -> Function {
    Function::JavaScriptName(name.into())
}

fn value_of(expression: &str) -> Value {
    reduce(
        &js(&format!("function () {{ return [{expression}]; }}")),
        json!([]),
    )
    .unwrap()[0]
        .take()
}

fn with_file(source: &str) -> Engines {
    let file = Script {
        name: "shop.js".into(),
        text: source.into(),
    };
    Engines::new(1, vec![file], Registry::new(), Limits::default())
}

#[test]
fn a_map_sees_the_object_as_riak_gives_it() {
    let mut object = object(b"hi");
    object.values[0]
        .links
        .push([b"b2".into(), b"k2".into(), b"tag".into()]);
    object.values[0]
        .user_meta
        .push((b"X-Riak-Meta-A".into(), b"1".into()));
    object.values[0].indexes = vec![("n_int".into(), json!(1)), ("n_int".into(), json!(2))];
    object.values.push(SiblingView {
        deleted: true,
        ..SiblingView::default()
    });
    let echo =
        js("function (v, keyData, arg) { return [v.bucket, v.key, v.values, keyData, arg] }");
    let seen = seeded(1).map(call(&echo), &input(Some(&object))).unwrap();
    let live = json!({"data": "hi", "metadata": {
        "Links": [["b2", "k2", "tag"]],
        "X-Riak-VTag": "4v5xOg4bVwUYZdMkqf0d6I",
        "content-type": "application/json",
        "index": {"n_int": [1, 2]},
        "X-Riak-Last-Modified": "Sat, 14 Aug 2010 12:30:45 GMT",
        "X-Riak-Meta": {"X-Riak-Meta-A": "1"},
    }});
    let tombstone = json!({"data": "", "metadata": {"index": [], "X-Riak-Deleted": "true"}});
    assert_eq!(
        Value::from(seen),
        json!(["b", "k", [live, tombstone], "undefined", "none"])
    );
}

#[test]
fn sources_run_as_people_write_them() {
    for source in [
        "function(v){ total = 0\n for (i in v) total += v[i]\n ejsLog('f.log', total)\n return [total] }",
        "\n // adds\n function add(v) { with (Riak) return reduceSum(v); };\n // done",
        "Riak.reduceSum",
    ] {
        assert_eq!(
            reduce(&js(source), json!([1, 2])),
            Ok(json!([3])),
            "{source}"
        );
    }
}

#[test]
fn built_in_reduces_keep_riaks_oddities() {
    let missing = json!({"not_found": {}});
    for (name, values, arg, expected) in [
        ("reduceSum", json!([1, missing, 2.5]), None, json!([3.5])),
        ("reduceSum", json!(["a", "b"]), None, json!(["ab"])),
        ("reduceSum", json!([]), None, json!([0])),
        ("reduceMin", json!([3, 1, 2]), None, json!([1])),
        ("reduceMax", json!([3, missing]), None, json!([missing])),
        ("reduceMax", json!([]), None, json!([])),
        ("filterNotFound", json!([missing, 1]), None, json!([1])),
        ("reduceSort", json!([9, 10]), None, json!([10, 9])),
        (
            "reduceSort",
            json!([1, 9, 10]),
            Some(json!("function(a,b){return b-a}")),
            json!([10, 9, 1]),
        ),
        ("reduceNumericSort", json!([10, 9]), None, json!([9, 10])),
        (
            "reduceLimit",
            json!([1, 2, 3]),
            Some(json!(3)),
            json!([1, 2]),
        ),
        (
            "reduceSlice",
            json!([1, 2, 3]),
            Some(json!([1, 2])),
            json!([2]),
        ),
        (
            "reduceSlice",
            json!([1, 2, 3]),
            Some(json!([1, 4])),
            json!([1, 2, 3]),
        ),
    ] {
        let function = named(&format!("Riak.{name}"));
        let call = Call {
            arg: arg.as_ref(),
            ..call(&function)
        };
        let result = seeded(1).reduce(call, serde_json::from_value(values).unwrap());
        assert_eq!(Value::from(result.unwrap()), expected, "{name}");
    }
    assert!(reduce(&named("Riak.filterNotFound"), json!([null])).is_err());
    assert_eq!(value_of("Riak.getClassName([])"), "Array");
}

#[test]
fn built_in_maps_read_the_first_sibling() {
    let engines = &mut seeded(1);
    assert_eq!(
        map(engines, &named("Riak.mapValues"), "[1]").unwrap(),
        ["[1]"]
    );
    assert_eq!(
        map(engines, &named("Riak.mapValuesJson"), "[1]").unwrap(),
        [json!([1])]
    );
    assert_eq!(
        map(engines, &named("Riak.mapValuesJson"), "")
            .unwrap_err()
            .kind,
        Kind::Exception
    );
    let (by_fields, object) = (named("Riak.mapByFields"), object(br#"{"n": 1}"#));
    for (wanted, count) in [(json!({"n": "1"}), 1), (json!({"n": 2}), 0)] {
        let call = Call {
            arg: Some(&wanted),
            ..call(&by_fields)
        };
        assert_eq!(
            engines.map(call, &input(Some(&object))).unwrap().len(),
            count
        );
    }
}

#[test]
fn data_must_be_utf8() {
    let result = seeded(1).map(
        call(&named("Riak.mapValues")),
        &input(Some(&object(b"\xff"))),
    );
    assert_eq!(result.unwrap_err().kind, Kind::BadUtf8);
}

#[test]
fn named_functions_come_from_files() {
    let engines =
        &mut with_file("\u{feff}var Shop = {rate: 2, cost: function () { return [this.rate] }}");
    assert_eq!(map(engines, &named("Shop.cost"), "").unwrap(), [2]);
    for name in ["Shop.price", "Shop.rate", "Mall.cost", "", "1+"] {
        let error = map(engines, &named(name), "").unwrap_err();
        assert_eq!(
            error.message,
            format!("no JavaScript function is named {name}")
        );
    }
    let error = with_file("var a;\nvar = ;").load().unwrap_err();
    assert!(
        error.message.starts_with("shop.js, line 2: SyntaxError"),
        "{error}"
    );
}

#[test]
fn hooks_accept_change_or_refuse() {
    let object = object(b"x");
    let hook = |body: &str| {
        with_file(&format!("function hook(o) {{ {body} }}"))
            .precommit(call(&named("hook")), &object)
    };
    assert_eq!(hook("return o"), Ok(Precommit::Accept));
    assert_eq!(hook("return 'fail'"), Ok(Precommit::Fail(None)));
    assert_eq!(
        hook("return {fail: 'no'}"),
        Ok(Precommit::Fail(Some("no".into())))
    );
    assert_eq!(hook("return 1").unwrap_err().kind, Kind::InvalidReturn);
    assert_eq!(hook("").unwrap_err().kind, Kind::InvalidReturn);
    let mut changed = object.to_static();
    changed.values[0].data = b"xy".into();
    changed.values[0].indexes.push(("n_int".into(), json!(2)));
    let body = "o.values[0].data += 'y'; o.values[0].metadata.index = {n_int: 2}; return o";
    assert_eq!(hook(body), Ok(Precommit::Replace(changed)));
}

#[test]
fn dates_follow_simulated_time_in_utc() {
    for (expression, expected) in [
        ("Date.now()", json!(NOW / 1000)),
        ("new Date()", json!("2010-08-14T12:30:45.678Z")),
        ("new (new Date().constructor)().getHours()", json!(12)),
        ("Date()", json!("Sat Aug 14 2010 12:30:45 GMT+0000 (UTC)")),
        ("new Date(1970, 0, 2).getTime()", json!(86_400_000)),
        ("new Date(new Date(5)).getTime()", json!(5)),
        ("new Date(0).setHours(1)", json!(3_600_000)),
        ("Date.parse('1970-01-02')", json!(86_400_000)),
        ("Date.parse('1970-01-01T01:00')", json!(3_600_000)),
        ("Date.parse('1970-01-01T01:00:00+01:00')", json!(0)),
        ("Date.parse('1970-01-01 01:00:00')", json!(3_600_000)),
        ("Date.parse('January 2, 1970')", json!(86_400_000)),
        ("Date.parse('Thu, 01 Jan 1970 00:00:01 GMT')", json!(1000)),
        ("Date.parse('Jan 1 1970 00:00 EST')", json!(18_000_000)),
        ("Date.parse(String(new Date(7000)))", json!(7000)),
        ("String(new Date('soon'))", json!("Invalid Date")),
        (
            "[new Date() instanceof Date, new Date().getTimezoneOffset()]",
            json!([true, 0]),
        ),
    ] {
        assert_eq!(value_of(expression), expected, "{expression}");
    }
}

#[test]
fn random_follows_the_seed() {
    let function = js("function () { return [Math.random(), Math.random()] }");
    let draws = |seed| {
        let engines = &mut seeded(seed);
        [(); 2].map(|()| map(engines, &function, "").unwrap())
    };
    let [first, second] = draws(1);
    assert!(first != second && first[0] != first[1]);
    assert_eq!(draws(1), [first, second]);
    assert_ne!(draws(1), draws(2));
}

#[test]
fn scripts_reach_nothing_outside() {
    for name in [
        "require",
        "process",
        "std",
        "os",
        "fetch",
        "load",
        "performance",
        "WeakRef",
    ] {
        assert_eq!(value_of(&format!("typeof {name}")), "undefined");
    }
}

#[test]
fn bad_scripts_fail_and_the_engine_goes_on() {
    let engines = &mut tight();
    for (body, kind, message) in [
        ("while (true) {}", Kind::Limit, "too many steps"),
        (
            "try { Array(1e9).join('x') } catch (e) {} return []",
            Kind::Limit,
            "too many steps",
        ),
        (
            "for (;;) try { for (;;); } catch (e) {}",
            Kind::Limit,
            "too many steps",
        ),
        (
            "/(a+)+b/.test('a'.repeat(50))",
            Kind::Limit,
            "too many steps",
        ),
        (
            "return (function f() { return f() + 1 })()",
            Kind::Limit,
            "too much recursion",
        ),
        (
            "JSON.parse('['.repeat(1e5))",
            Kind::Limit,
            "too much recursion",
        ),
        ("return ['x'.repeat(1e9)]", Kind::Limit, "out of memory"),
        ("for (s = 'x';;) s += s", Kind::Limit, "out of memory"),
        (
            "for (a = [];;) a.push({a: [1, 2, 3]})",
            Kind::Limit,
            "out of memory",
        ),
        (
            "\nreturn [1 +]",
            Kind::Syntax,
            "source, line 2: SyntaxError",
        ),
        ("throw new Error('boom')", Kind::Exception, "Error: boom"),
        ("throw {code: 7}", Kind::Exception, r#"{"code":7}"#),
        ("throw 'text'", Kind::Exception, "text"),
        (
            "var a = []; a.push(a); return a",
            Kind::Exception,
            "TypeError: circular",
        ),
        (
            "return 1",
            Kind::InvalidReturn,
            "a map function must return an array, not a number",
        ),
    ] {
        let error = map(engines, &js(&format!("function () {{ {body} }}")), "").unwrap_err();
        assert!(
            error.kind == kind && error.message.starts_with(message),
            "{body}: {error:?}"
        );
        assert_eq!(map(engines, &named("Riak.mapValues"), "x").unwrap(), ["x"]);
    }
    assert_eq!(engines.fatal(), None);
}

#[test]
fn ordinary_recursion_fits() {
    assert_eq!(
        value_of("(function f(n) { return n ? 1 + f(n - 1) : 0 })(800)"),
        800
    );
}

#[test]
fn the_watchdog_is_fatal() {
    start_watchdog();
    let limits = Limits {
        steps: u64::MAX,
        real_time: Duration::ZERO,
        ..Limits::default()
    };
    let engines = &mut limited(limits);
    let error = map(engines, &js("function () { for (;;); }"), "").unwrap_err();
    assert_eq!(error.kind, Kind::Fatal);
    assert_eq!(engines.fatal(), Some(&error));
    assert_eq!(map(engines, &named("Riak.mapValues"), ""), Err(error));
}

#[test]
fn the_usual_extensions_of_spidermonkey_work() {
    let run = |body: &str| value_of(&format!("(function () {{ {body} }})()"));
    let each = "var all = ['for each (x in y)']; // it's for each (one in turn)
        for each (var n in [1, 2]) all.push(n);
        for each(inner in {a: 3}) for (var name in {b: 4}) all.push(inner, name);
        return all";
    assert_eq!(run(each), json!(["for each (x in y)", 1, 2, 3, "b"]));
    let groups = r"'on 2010-08 or so'.match(/(\d+)-(\d+)(x)?/); /none/.test('');
        return [RegExp.$1, RegExp.$2, RegExp.$3, RegExp.lastMatch, RegExp.leftContext, RegExp.rightContext]";
    assert_eq!(
        run(groups),
        json!(["2010", "08", "", "2010-08", "on ", " or so"])
    );
    assert_eq!(run("return /a(.)/.test('ab') && RegExp.$1"), "b");
    assert_eq!(
        run("return Array.map('ab', function (c) { return c + c; })"),
        json!(["aa", "bb"])
    );
}
