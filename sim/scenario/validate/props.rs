//! Bucket properties, checked as they resolve and blamed on the layer that set them.

use ringsim_store::{
    Catalog, Map, Set,
    props::{Props, PropsPatch},
};
use serde_json::json;

use crate::scenario::{
    Action, Error, Scenario, bucket_named, problem::Problem, source::join, suggest,
};

/// A patch, and its path in the scenario.
type Layer<'a> = (String, &'a PropsPatch);

pub(super) fn check(scenario: &Scenario, catalog: &Catalog) -> Result<(), Error> {
    if scenario.types.contains_key("default") {
        let error = scenario.error_at("types.default", "the type `default` always exists");
        return Err(error.with_help("set its properties under [defaults]"));
    }
    let types = scenario.types.keys().map(|name| Some(name.as_str()));
    for name in [None].into_iter().chain(types) {
        let props = catalog.type_props(name.map(str::as_bytes));
        check_layers(scenario, name, props, &layers(scenario, name, None))?;
    }
    let of_steps = scenario.known_steps().map(|step| scenario.target(step));
    let of_steps = of_steps.map(|(bucket_type, bucket, _)| (bucket_type, bucket));
    let of_workloads = (scenario.plain_workloads()).map(|load| scenario.workload_target(load));
    let mut types_of: Map<&[u8], Set<Option<&str>>> = Map::default();
    for (bucket_type, bucket) in of_steps.chain(of_workloads) {
        types_of.entry(&bucket[..]).or_default().insert(bucket_type);
    }
    let of_profile = (scenario.origin.profile.iter()).flat_map(|it| {
        it.buckets
            .keys()
            .filter(|name| !it.optional.contains(*name))
    });
    for name in of_profile.filter(|_| scenario.knows_its_buckets()) {
        if !types_of.contains_key(name.as_bytes()) {
            let known = Vec::from_iter(types_of.keys().map(|it| String::from_utf8_lossy(it)));
            let message = format!(
                "the profile is for the bucket `{name}`, which {} does not use",
                scenario.name()
            );
            return Err(Error::new(message).with_help(suggest(name, &known)));
        }
    }
    let untyped = Set::from_iter([None]);
    for bucket in scenario.buckets.keys().map(String::as_bytes) {
        for &bucket_type in types_of.get(bucket).unwrap_or(&untyped) {
            let props = catalog.props(&bucket_named(bucket_type, bucket.to_vec()));
            let layers = layers(scenario, bucket_type, Some(bucket));
            check_layers(scenario, bucket_type, props, &layers)?;
        }
    }
    check_steps(scenario, catalog)
}

/// Follows each bucket's changes for as long as they are made on one node. Two nodes may have
/// different views, so what a change on another comes to is known only in the run.
fn check_steps(scenario: &Scenario, catalog: &Catalog) -> Result<(), Error> {
    let mut changes: Map<_, (_, Option<PropsPatch>, bool)> = Map::default();
    // A step that expects something may be there to show the refusal.
    for step in scenario.all_steps().filter(|step| step.expect.is_none()) {
        let Action::Props {
            props,
            reset,
            whole_type: false,
        } = &step.action
        else {
            continue;
        };
        let (bucket_type, name, _) = scenario.target(step);
        let bucket = bucket_named(bucket_type, name.0.clone());
        let first = (&step.via, Some(PropsPatch::default()), false);
        let (via, so_far, was_reset) = changes.entry(bucket.clone()).or_insert(first);
        so_far.take_if(|_| *via != &step.via);
        let Some(so_far) = so_far else { continue };
        if *reset {
            (*so_far, *was_reset) = (PropsPatch::default(), true);
        }
        so_far.merge(props);
        let base = match was_reset {
            true => catalog.type_props(bucket_type.map(str::as_bytes)),
            false => catalog.props(&bucket),
        };
        let now = base.map(|it| it.clone().with(so_far, scenario.cluster.nodes));
        let mut layers = layers(scenario, bucket_type, Some(name));
        layers.push((step.place.key("props"), so_far));
        check_layers(scenario, bucket_type, now.as_ref(), &layers)?;
    }
    Ok(())
}

/// The layers of a bucket type, or of one of its buckets.
fn layers<'a>(
    scenario: &'a Scenario,
    bucket_type: Option<&str>,
    bucket: Option<&[u8]>,
) -> Vec<Layer<'a>> {
    let of_type = match bucket_type {
        None => Some(("defaults".to_owned(), &scenario.defaults)),
        Some(name) => (scenario.types.get(name)).map(|own| (join("types", name), own)),
    };
    let name = bucket.map(String::from_utf8_lossy);
    let own = name.and_then(|name| Some((join("buckets", &name), scenario.buckets.get(&*name)?)));
    of_type.into_iter().chain(own).collect()
}

/// `props` are what `layers` resolve to. A type that is not declared has none, and is reported
/// where it is used.
fn check_layers(
    scenario: &Scenario,
    bucket_type: Option<&str>,
    props: Option<&Props>,
    layers: &[Layer],
) -> Result<(), Error> {
    let objection = props.and_then(|it| objection(it, bucket_type, scenario.cluster.ring_size));
    let Some((names, mut problem)) = objection else {
        return Ok(());
    };
    let set_by = |patch: &PropsPatch| names.iter().find(|name| json!(patch).get(name).is_some());
    if let Some(profile) = &scenario.origin.profile
        && let Some(name) = set_by(&profile.props)
    {
        return Err(profile.error(&problem.within(name)));
    }
    let blamed = (layers.iter().rev()).find_map(|(path, patch)| Some(join(path, set_by(patch)?)));
    problem.path = blamed.unwrap_or_default();
    Err(scenario.origin.error(&problem))
}

/// What is wrong with `props`, and the two properties that may be at fault, likeliest first.
fn objection(
    props: &Props,
    bucket_type: Option<&str>,
    ring_size: u16,
) -> Option<([&'static str; 2], Problem)> {
    let n = props.n_val;
    let say =
        |names, message: &str, help: &str| Some((names, Problem::new("", message).help(help)));
    if let Some((name, quorum)) = props.quorums().into_iter().find(|(_, q)| q.resolve(n) > n) {
        let message =
            format!("{name} = {quorum} is above n_val = {n}, so every request would fail");
        let advice = format!("lower {name} to {n} or less, or raise n_val");
        return say([name, "n_val"], &message, &advice);
    }
    if n > ring_size {
        let message = format!("n_val = {n} is above the ring's {ring_size} partitions");
        let advice = "lower n_val, or raise cluster.ring_size";
        return say(["n_val"; 2], &message, advice);
    }
    if props.datatype.is_some() && bucket_type.is_none() {
        let message = "only a bucket type can have a datatype";
        return say(["datatype"; 2], message, "set it under [types.NAME]");
    }
    match props.problems().first()?.name {
        "dvv_enabled" => say(
            ["last_write_wins", "dvv_enabled"],
            "Riak refuses last_write_wins together with dvv_enabled",
            "add dvv_enabled = false; bucket types have it on by default",
        ),
        "consistent" => say(
            ["write_once", "consistent"],
            "a write-once bucket cannot be consistent",
            "remove write_once or consistent",
        ),
        "datatype" => say(
            ["write_once", "datatype"],
            "a write-once bucket cannot hold a data type",
            "remove write_once or datatype",
        ),
        "allow_mult" => say(
            ["allow_mult", "datatype"],
            "a data type needs allow_mult",
            "remove allow_mult = false",
        ),
        name => say([name; 2], &format!("{name} cannot be 0"), "use 1 or more"),
    }
}
