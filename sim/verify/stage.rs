//! The cluster, the one key and the kinds of request on which counterexamples are played.

use itertools::{Itertools, chain};
use ringsim_store::object::datatype::Kind;
use ringsim_store::props::{Params, Props, PropsPatch};
use ringsim_store::ring::{NodeId, NodeSet};
use ringsim_store::time::{MILLISECOND, Nanos};
use ringsim_store::{Key, Set};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::scenario::{
    Action, Blob, Check, Latency, NodeRef, Put, Role, Scenario, Step, Time, Workload, WorkloadKind,
    bucket_named,
};
use crate::sweep::Packed;

/// How long every message takes, so that a counterexample can say when each arrives.
pub(super) const HOP: Nanos = MILLISECOND;
/// The most sets of parameters that are tried for one verb.
const VARIETIES: usize = 50;
/// The index that puts feed, where clients scan.
pub(super) const INDEX: &str = "n_int";

/// What a request does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Verb {
    Get,
    Put,
    /// Writes back the set that it has read, with one more element.
    Add,
    /// Changes a counter, set or map.
    Update,
    Delete,
}

/// A way to ask for many keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Scan {
    /// By the terms that puts give.
    Index,
    /// By key alone, which also finds tombstones.
    Listing,
}

/// A kind of request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Call {
    pub verb: Verb,
    pub params: Params,
}

/// What is left of a scenario for one of its buckets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Stage {
    /// With no steps.
    scenario: Packed,
    pub calls: Vec<Call>,
    /// How clients scan the bucket.
    pub scans: Vec<Scan>,
    /// Whether some of the scenario's requests have other parameters or properties than these.
    pub is_partial: bool,
}

impl Stage {
    /// For the bucket of this type and name. Unless `deletes` says, clients delete if they do in
    /// `scenario`, or if that has no requests for the bucket.
    pub fn new(scenario: &Scenario, target: (Option<&str>, &Blob), deletes: Option<bool>) -> Stage {
        let loads = scenario.plain_workloads();
        let loads = Vec::from_iter(loads.filter(|it| scenario.workload_target(it) == target));
        let steps = Vec::from_iter(scenario.known_steps().filter(|step| {
            let (bucket_type, bucket, _) = scenario.target(step);
            (bucket_type, bucket) == target
        }));
        let counts = loads.iter().any(|it| it.kind == WorkloadKind::Counter);
        let bare = bare(scenario, target, &steps, counts);
        let is_typed = (bare.props(target.0, target.1)).is_some_and(|it| it.datatype.is_some());
        let of_loads = loads.iter().flat_map(|it| {
            let params = it.params.store;
            (verbs_of(it).into_iter()).map(move |verb| Call { verb, params })
        });
        let of_steps = steps.iter().filter_map(|it| {
            let (verb, params) = (verb_of(&it.action)?, it.params.store);
            Some(Call { verb, params })
        });
        let mut calls = Vec::from_iter(chain(of_loads, of_steps));
        let has = |calls: &[Call], verbs: &[Verb]| calls.iter().any(|it| verbs.contains(&it.verb));
        let deletes = deletes.unwrap_or(calls.is_empty() || has(&calls, &[Verb::Delete]));
        calls.retain(|it| deletes || it.verb != Verb::Delete);
        // Whoever writes is taken to read too, and the other way round.
        let params = calls.first().map(|it| it.params).unwrap_or_default();
        let writes = [Verb::Put, Verb::Add, Verb::Update];
        for verbs in [&[Verb::Get][..], &writes, &[Verb::Delete]] {
            if !has(&calls, verbs) && (deletes || verbs != [Verb::Delete]) {
                let verb = verbs[0];
                calls.push(Call { verb, params });
            }
        }
        let is_props = |it: &&Step| matches!(it.action, Action::Props { .. });
        let is_early =
            |it: &&Step| is_props(it) || loads.is_empty() && verb_of(&it.action).is_none();
        let mut is_partial = (steps.iter().copied().skip_while(is_early)).any(|it| is_props(&it));
        let mut distinct: Vec<Call> = Vec::new();
        for mut call in calls {
            if is_typed && writes.contains(&call.verb) {
                call.verb = Verb::Update;
            }
            let alike = distinct.iter().filter(|it| it.verb == call.verb).count();
            if !distinct.contains(&call) {
                is_partial |= alike == VARIETIES;
                distinct.extend((alike < VARIETIES).then_some(call));
            }
        }
        let queries = loads.iter().any(|it| it.kind == WorkloadKind::Index);
        let scans = steps.iter().filter_map(|it| scan_of(&it.action));
        let scans = scans.chain(queries.then_some(Scan::Index));
        Stage {
            scenario: Packed(bare),
            calls: distinct,
            is_partial,
            scans: scans.sorted().dedup().collect(),
        }
    }

    pub fn scenario(&self) -> &Scenario {
        &self.scenario.0
    }

    /// The scenario in which `steps` are played.
    pub fn playing(&self, steps: Vec<Step>) -> Scenario {
        Scenario {
            steps,
            ..self.scenario().clone()
        }
    }

    pub fn key(&self) -> Key {
        let scenario = self.scenario();
        let bucket = bucket_named(scenario.bucket_type.as_deref(), scenario.bucket.0.clone());
        bucket.key(scenario.key.0.clone())
    }

    pub fn props(&self) -> Props {
        let catalog = self.scenario().catalog();
        catalog.props_of(self.key().bucket()).clone()
    }

    pub fn has(&self, verb: Verb) -> bool {
        self.calls.iter().any(|it| it.verb == verb)
    }

    /// Whether a stall can set off more than a timeout: a reap, a retried forward or an election.
    pub fn has_short_timers(&self) -> bool {
        self.has(Verb::Delete) || self.props().consistent || !self.cast().outsiders.is_empty()
    }

    /// Whether the systematic search puts `check` to the test, and leaves out no kind of request.
    pub fn covers(&self, check: &Check) -> bool {
        !self.is_partial && self.judges(check)
    }

    /// Whether the systematic search can find a violation of `check`.
    pub fn judges(&self, check: &Check) -> bool {
        use Check::*;
        match check {
            NoStaleReads | ReadYourWrites | MonotonicReads => true,
            NoLostWrites | NoLostUpdates | Converges | Available => true,
            Linearizable | NoFailedWritesRead | NoResurrection => !self.has(Verb::Update),
            CountersExact => self.has(Verb::Update) && self.props().data_kind() == Kind::Counter,
            _ => false,
        }
    }

    /// The step of a request. Its `number` makes its value unique.
    pub fn step(&self, call: Call, number: usize, context: Option<String>) -> Step {
        let save = None;
        let action = match call.verb {
            Verb::Get => Action::Get { save },
            Verb::Delete => Action::Delete { context, save },
            Verb::Put | Verb::Add => {
                let mut put = Put::default();
                match call.verb {
                    Verb::Add => put.add = Some(number as i64),
                    _ => put.value = format!("w{number}").into(),
                }
                let entry = (INDEX.to_owned(), vec![number.to_string().into()]);
                (put.indexes).extend(self.scans.contains(&Scan::Index).then_some(entry));
                Action::Put(Put { context, ..put })
            }
            Verb::Update => Action::Update {
                op: match self.props().data_kind() {
                    Kind::Counter => json!({ "increment": 1 }),
                    Kind::Set | Kind::Gset => json!({ "add": format!("e{number}") }),
                    Kind::Map => json!({ "update": { "field_register": format!("v{number}") } }),
                },
                context: None,
                save,
            },
        };
        Step {
            params: call.params.into(),
            ..action.into()
        }
    }

    /// The nodes that matter to the key.
    pub fn cast(&self) -> Cast {
        let (ring, key) = (self.scenario().cluster.ring(), self.key());
        let first = ring.partition_of(key.position());
        let walk =
            Vec::from_iter((0..ring.size()).map(|steps| ring.owner(ring.after(first, steps))));
        let n = usize::from(self.props().n_val).min(walk.len());
        let primaries = walk[..n].to_vec();
        let all = NodeSet::first(self.scenario().cluster.nodes);
        let nodes = Vec::from_iter(chain(walk, all).collect::<Set<_>>());
        let owners = primaries.iter().unique().count();
        Cast {
            outsiders: all.difference(&primaries.iter().copied().collect()),
            leads: nodes[..nodes.len().min(owners + 1)].to_vec(),
            extras: nodes[..nodes.len().min(owners + n)].to_vec(),
            primaries,
        }
    }
}

/// The nodes around one key.
pub(super) struct Cast {
    /// By partition, so a node may be there twice.
    pub primaries: Vec<NodeId>,
    outsiders: NodeSet,
    /// The primaries and the first node to stand in for one. Clients ask these, and faults hit them.
    pub leads: Vec<NodeId>,
    /// Those, and as many more as could stand in for all of them.
    pub extras: Vec<NodeId>,
}

impl Cast {
    /// A node by its role, which reads better than a number and suits other clusters too.
    pub fn name(&self, node: NodeId) -> NodeRef {
        let rank = |at: usize| at as u16 + 1;
        let primary = self.primaries.iter().position(|&it| it == node);
        let outsider = || self.outsiders.iter().position(|it| it == node);
        let role = (primary.map(|at| Role::Primary(rank(at))))
            .or_else(|| outsider().map(|at| Role::Outsider(rank(at))));
        role.map_or(node.into(), NodeRef::Role)
    }

    pub fn names(&self, nodes: impl IntoIterator<Item = NodeId>) -> Vec<NodeRef> {
        nodes.into_iter().map(|it| self.name(it)).sorted().collect()
    }
}

fn verbs_of(load: &Workload) -> Vec<Verb> {
    let write = match load.kind {
        WorkloadKind::Set => return vec![Verb::Get, Verb::Add],
        WorkloadKind::Counter => return vec![Verb::Get, Verb::Update],
        _ => Verb::Put,
    };
    let is_reading = load.read_share() > 0.0 || load.kind != WorkloadKind::Register;
    let (read, delete) = (is_reading, load.deletes.0 > 0.0);
    chain!(
        read.then_some(Verb::Get),
        [write],
        delete.then_some(Verb::Delete)
    )
    .collect()
}

fn verb_of(action: &Action) -> Option<Verb> {
    Some(match action {
        Action::Get { .. } => Verb::Get,
        Action::Put(Put { add: Some(_), .. }) => Verb::Add,
        Action::Put(_) | Action::Fill(_) => Verb::Put,
        Action::Update { .. } => Verb::Update,
        Action::Delete { .. } => Verb::Delete,
        _ => return None,
    })
}

fn scan_of(action: &Action) -> Option<Scan> {
    match action {
        Action::Index(query) if !query.index.starts_with('$') => Some(Scan::Index),
        Action::Index(_) | Action::Keys { .. } => Some(Scan::Listing),
        _ => None,
    }
}

/// The cluster and one bucket's properties, as its `steps` leave them, without what would need
/// users' code or would take time by itself.
fn bare(
    scenario: &Scenario,
    target: (Option<&str>, &Blob),
    steps: &[&Step],
    counts: bool,
) -> Scenario {
    let (bucket_type, name) = (target.0, target.1.to_string());
    let mut bare = Scenario {
        bucket: target.1.clone(),
        bucket_type: bucket_type.map(str::to_owned),
        key: scenario.key.clone(),
        cluster: scenario.cluster.clone(),
        ..Scenario::default()
    };
    (bare.cluster.expiry, bare.cluster.disk_latency) = (None, None);
    bare.network.latency = Latency::Uniform(Time::from_nanos(HOP).into());
    let mut own = scenario.buckets.get(&name).cloned().unwrap_or_default();
    for step in steps {
        match &step.action {
            Action::Props { props, reset, .. } if *reset => own = (**props).clone(),
            Action::Props { props, .. } => own.merge(props),
            _ => {}
        }
    }
    if counts && bucket_type.is_none() {
        (own.allow_mult, own.consistent) = (Some(true), own.consistent.map(|_| false));
    }
    let mut props = match bucket_type {
        Some(name) => scenario.types.get(name).cloned().unwrap_or_default(),
        None => scenario.defaults.clone(),
    };
    props.merge(&own);
    let props = PropsPatch {
        consistent: props.consistent.filter(|_| !counts),
        precommit: None,
        postcommit: None,
        search_index: None,
        ..props
    };
    match bucket_type {
        Some(name) => _ = bare.types.insert(name.to_owned(), props),
        None => bare.defaults = props,
    }
    bare
}
