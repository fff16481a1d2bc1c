use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

use super::*;

fn try_update(
    crdt: &mut Crdt,
    actor: u64,
    op: &Json,
    context: Option<&Context>,
    now: u64,
) -> Result<(), Error> {
    let (op, _) = Op::from_json(crdt.kind(), op).unwrap();
    crdt.apply(&op, Actor(actor), context, now)
}

fn after(crdt: &Crdt, actor: u64, op: Json, context: Option<&Context>) -> Crdt {
    let mut crdt = crdt.clone();
    try_update(&mut crdt, actor, &op, context, 1).unwrap();
    crdt
}

fn merged(a: &Crdt, b: &Crdt) -> Crdt {
    let mut both = a.clone();
    both.merge(b);
    both
}

#[test]
fn an_add_wins_over_a_concurrent_remove() {
    let start = after(
        &Crdt::new(Kind::Set),
        1,
        json!({"add_all": ["b", "a"]}),
        None,
    );
    let removed = after(
        &start,
        1,
        json!({"remove_all": ["a", "b"]}),
        Some(&start.context()),
    );
    let added = after(&start, 2, json!({"add": "a"}), None);
    assert_eq!(merged(&removed, &added).value().to_json(), json!(["a"]));
}

#[test]
fn a_remove_that_arrives_before_its_add_waits_for_it() {
    let added = after(&Crdt::new(Kind::Set), 1, json!({"add": "a"}), None);
    let early = after(
        &Crdt::new(Kind::Set),
        2,
        json!({"remove": "a"}),
        Some(&added.context()),
    );
    assert_eq!(merged(&early, &added).value().to_json(), json!([]));
}

#[test]
fn a_refused_operation_changes_nothing_and_reads_as_riaks() {
    for (kind, op, error) in [
        (
            Kind::Set,
            json!({"add": "a", "remove": "z"}),
            r#"{precondition,{not_present,<<"z">>}}"#,
        ),
        (
            Kind::Map,
            json!({"remove": ["z_counter"]}),
            r#"{precondition,{not_present,{<<"z">>,riak_dt_emcntr}}}"#,
        ),
        (
            Kind::Map,
            json!({"update": {"n_counter": 1, "s_set": {"remove": "\u{1}"}}}),
            "{precondition,{not_present,<<1>>}}",
        ),
    ] {
        let mut crdt = Crdt::new(kind);
        assert_eq!(
            try_update(&mut crdt, 1, &op, None, 1)
                .unwrap_err()
                .to_string(),
            error
        );
        assert_eq!(crdt, Crdt::new(kind));
    }
}

#[test]
fn an_update_keeps_a_removed_field_with_only_the_unseen_changes() {
    let update =
        |member, amount| json!({"update": {"s_set": {"add": member}, "n_counter": amount}});
    let start = after(&Crdt::new(Kind::Map), 1, update("a", 5), None);
    let removed = after(
        &start,
        3,
        json!({"remove": ["s_set", "n_counter"]}),
        Some(&start.context()),
    );
    // The actor that made the removed increment brings its whole total back.
    for (actor, count) in [(2, 1), (1, 6)] {
        let updated = after(&start, actor, update("b", 1), None);
        assert_eq!(
            merged(&removed, &updated).value().to_json(),
            json!({"n_counter": count, "s_set": ["b"]})
        );
    }
}

#[test]
fn registers_follow_the_clock_and_flags_prefer_enabling() {
    let update =
        |name, flag| json!({"update": {"m_map": {"update": {"r_register": name, "f_flag": flag}}}});
    let mut a = Crdt::new(Kind::Map);
    try_update(&mut a, 1, &update("first", "enable"), None, 20).unwrap();
    let mut b = a.clone();
    try_update(&mut a, 1, &update("behind", "enable"), None, 10).unwrap();
    assert_eq!(a.value().to_json()["m_map"]["r_register"], "first");
    try_update(&mut b, 2, &update("last", "disable"), None, 30).unwrap();
    assert_eq!(
        merged(&a, &b).value().to_json(),
        json!({"m_map": {"f_flag": true, "r_register": "last"}})
    );
}

#[test]
fn bad_json_is_refused_in_riaks_words() {
    for (kind, op, error) in [
        (
            Kind::Counter,
            json!({"increment": "x"}),
            r#"Invalid operation on datatype 'counter': {"increment":"x"}"#,
        ),
        (
            Kind::Set,
            json!({"add": 5}),
            r#"Invalid operation on datatype 'set': {"add":5}"#,
        ),
        (
            Kind::Map,
            json!({"add": "x"}),
            r#"Invalid operation on datatype 'map': "add""#,
        ),
        (
            Kind::Map,
            json!({"update": {"f_flag": true}}),
            "Invalid operation on datatype 'flag': true",
        ),
        (
            Kind::Map,
            json!({"update": {"name": "x"}}),
            "Invalid map field name 'name'",
        ),
    ] {
        assert_eq!(Op::from_json(kind, &op).unwrap_err().to_string(), error);
    }
    assert_eq!(
        Op::from_json(Kind::Set, &json!({"context": "AAAA"})),
        Err(ParseError::Context)
    );
}

fn set_op() -> impl Strategy<Value = Json> {
    let change = ("add|remove", "[abc]").prop_map(|(verb, member)| json!({ verb: member }));
    prop::collection::vec(change, 1..4).prop_map(|changes| json!({ "update": changes }))
}

fn map_op() -> impl Strategy<Value = Json> {
    let update = |field: &str, op: Json| json!({"update": { field: op }});
    let leaf = prop_oneof![
        set_op().prop_map(move |op| update("s_set", op)),
        (-3..9).prop_map(move |amount| update("n_counter", json!(amount))),
        "[xy]".prop_map(move |value| update("r_register", json!(value))),
        "enable|disable".prop_map(move |verb| update("f_flag", json!(verb))),
        "s_set|n_counter|r_register|f_flag|m_map".prop_map(|field| json!({ "remove": field })),
    ];
    leaf.prop_recursive(2, 4, 1, move |inner| {
        inner.prop_map(move |op| update("m_map", op))
    })
}

/// Three replicas after operations, some with another replica's context, and merges.
fn replicas(kind: Kind, op: impl Strategy<Value = Json>) -> impl Strategy<Value = [Crdt; 3]> {
    prop::collection::vec((0..3usize, 0..3usize, 0..4, op, 1..5u64), 0..24).prop_map(move |steps| {
        let mut replicas = [(); 3].map(|()| Crdt::new(kind));
        for (at, other, action, op, now) in steps {
            let other = replicas[other].clone();
            let context = (action > 1).then(|| other.context());
            if action == 0 {
                replicas[at].merge(&other);
            } else if let Err(error) =
                try_update(&mut replicas[at], at as u64, &op, context.as_ref(), now)
            {
                assert_eq!((error.name(), context), ("precondition_not_present", None));
            }
        }
        replicas
    })
}

fn counters_and_sets() -> impl Strategy<Value = [Crdt; 3]> {
    prop_oneof![
        replicas(Kind::Counter, any::<i64>().prop_map(Json::from)),
        replicas(Kind::Set, set_op())
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn merging_is_commutative_and_idempotent([a, b, _] in prop_oneof![counters_and_sets(), replicas(Kind::Map, map_op())]) {
        let both = merged(&a, &b);
        prop_assert_eq!(&both, &merged(&b, &a));
        prop_assert_eq!(&both, &merged(&both, &both));
    }

    #[test]
    fn merging_counters_and_sets_is_associative([a, b, c] in counters_and_sets()) {
        prop_assert_eq!(merged(&merged(&a, &b), &c).value(), merged(&a, &merged(&b, &c)).value());
    }

    #[test]
    fn merging_maps_is_associative([a, b, c] in replicas(Kind::Map, map_op())) {
        prop_assert_eq!(merged(&merged(&a, &b), &c).value(), merged(&a, &merged(&b, &c)).value());
    }

    #[test]
    fn operations_and_contexts_survive_their_wire_forms(op in map_op(), [set, ..] in replicas(Kind::Set, set_op())) {
        let (op, _) = Op::from_json(Kind::Map, &op).unwrap();
        let mut json = op.to_json();
        json["context"] = set.context().to_base64().into();
        prop_assert_eq!(Op::from_json(Kind::Map, &json), Ok((op, Some(set.context()))));
    }

    #[test]
    fn a_damaged_context_is_refused_or_read_as_it_is(mut bytes in prop::collection::vec(any::<u8>(), 0..50)) {
        bytes.insert(0, 0x83);
        if let Ok(context) = Context::from_bytes(&bytes) {
            prop_assert_eq!(context.to_bytes(), bytes);
        }
    }
}
