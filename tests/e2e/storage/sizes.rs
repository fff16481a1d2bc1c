//! `[cluster] max_object_size`.

use ringsim::Scenario;

use crate::support::passes;

#[test]
fn siblings_metadata_and_members_all_count() {
    let steps = "put value = '123456', save = 'c', params.return_body = true
        put value = '12345', expect.outcome = 'too_large'
        put value = '1234', expect.outcome = 'ok'
        put key = 'm', value = '123456', meta.name = 'x', expect.outcome = 'too_large'
        update type = 's', op.add = '123456', expect.outcome = 'ok'
        update type = 's', op.add = '12345', expect.outcome = 'too_large'
        put type = 'once', value = '12345678901', expect.outcome = 'ok'
        get expect.values = ['123456', '1234']";
    let tables = "gap = '10ms'
        cluster.max_object_size = 10
        defaults.allow_mult = true
        types = { s.datatype = 'set', once.write_once = true }";
    passes(steps, tables);
}

#[test]
fn each_replica_refuses_where_no_vnode_coordinates() {
    let steps = "put value = '12345678901', expect.outcome = 'dw_val_unsatisfied'
        peek expect.values = []";
    passes(
        steps,
        "cluster = { max_object_size = 10, coordinator = 'dynamo' }",
    );
}

#[test]
fn a_size_has_riaks_units() {
    let size = |text: &str| {
        let scenario = format!("cluster.max_object_size = {text}").parse::<Scenario>();
        scenario
            .map(|it| it.cluster.max_object_size.0)
            .map_err(|it| it.to_string())
    };
    assert_eq!(size("'1.5 KB'"), Ok(1536));
    assert_eq!(
        size("'50MB'"),
        Ok(Scenario::default().cluster.max_object_size.0)
    );
    for (bad, cause) in [
        ("'5 bits'", "not a size"),
        ("-1", "not a size"),
        ("0", "room"),
    ] {
        assert!(size(bad).unwrap_err().contains(cause), "{bad}");
    }
}
