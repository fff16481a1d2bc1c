//! The scenario file format and its validation. This is data only: `run` gives it meaning.
//!
//! [`Scenario::load`] reads a file or a built-in scenario, and [`Scenario::to_toml`] writes one.
//! Whatever is loaded has been validated. After building or changing a scenario in code, call
//! [`Scenario::validate`].

mod action;
pub mod builtin;
mod cluster;
mod distribution;
mod error;
mod expect;
mod fault;
mod latency;
pub(crate) mod limits;
mod load;
mod machines;
mod network;
mod node;
mod origin;
mod overrides;
mod own;
mod problem;
mod profile;
mod read;
mod request;
pub(crate) mod riak;
mod schema;
mod seeds;
mod sharing;
mod source;
mod step;
mod table;
mod time;
mod transcribe;
mod validate;
mod value;
mod wait;
mod warnings;
mod workload;
mod write;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use bytes::Bytes;
use ringsim_store::props::{Props, PropsPatch};
use ringsim_store::{Bucket, Catalog};

pub use crate::registry::{Check, ScopedCheck, UnknownCheck};
pub use action::Action;
pub use cluster::{Cluster, DeleteMode};
pub use distribution::Distribution;
pub use error::{Error, Location};
pub use expect::{Expect, Expected, ExpectedReplica, ReplicaKind, StepExpect};
pub use fault::{Cpu, Disk, DropMessages, Link, Messages, Release};
pub use latency::Latency;
pub use load::{LoadOptions, Script};
pub use machines::{Bandwidth, Costs, Machines};
pub use network::{LinkRule, Network, Preset};
pub use node::{NodeRef, Role};
pub use origin::{Origin, Place};
pub use overrides::Setting;
pub use own::{Program, Turn};
pub(crate) use problem::suggest;
pub use profile::Profile;
pub(crate) use profile::{ClusterPatch, without_conflict_rules};
pub use request::{During, Fill, IndexQuery, Put, Search, StepParams, WalkPhase};
pub(crate) use seeds::shell_quote;
pub use seeds::{Seeds, Shard};
pub use step::Step;
use table::table;
pub use time::{ClockRate, Delay, Offset, Time, TimeRange};
pub(crate) use transcribe::timing_of;
pub use value::{Blob, Fraction, Size};
pub use wait::{Until, Wait};
pub use workload::{Arrivals, Chaos, FaultKind, Routing, Workload, WorkloadKind};

/// The newest version of the scenario format, which this build reads and writes.
pub const FORMAT: u32 = 2;

table! {
    /// A cluster, what happens to it, and what is expected. An empty one is a cluster at rest.
    #[serde(remote = "Self")]
    #[schemars(rename = "Scenario")]
    pub struct Scenario {
        /// The version of the file format.
        format: u32 = FORMAT,
        /// One line that says what it shows.
        title: String,
        /// A longer explanation.
        #[serde(alias = "description")]
        about: String,
        /// Decides every random draw.
        seed: u64 = 1,
        /// Pins the draws that belong to no step, whatever the seed.
        timing: Option<u64>,
        /// The default bucket of steps, workloads and roles.
        bucket: Blob = "test".into(),
        /// The default bucket type.
        bucket_type as "type": Option<String>,
        /// The default key of steps and roles.
        key: Blob = "key".into(),
        /// The time left between steps.
        gap: TimeRange,
        /// JavaScript files to preload, relative to the scenario's file.
        scripts: Vec<String>,
        /// JavaScript to preload, after `scripts`.
        javascript: Option<String>,
        /// Functions of the scripts that run once the cluster is quiet. Each is a check.
        invariants: Vec<String>,
        /// Whether the steps' `expect`s are what a served session was answered. `explore` drops them.
        recorded: bool,
        /// What happens, in order.
        #[serde(deserialize_with = "step::list")]
        steps: Vec<Step>,
        /// The nodes and their settings.
        cluster: Cluster,
        /// What the nodes run on. Without it, work takes no time.
        machines: Option<Machines>,
        /// The properties of buckets without a type.
        defaults: PropsPatch,
        /// Bucket types, and their properties.
        types: BTreeMap<String, PropsPatch>,
        /// The properties of single buckets, of whatever type.
        buckets: BTreeMap<String, PropsPatch>,
        /// The links between nodes.
        network: Network,
        /// Clients that run beside the steps.
        workloads: Vec<Workload>,
        /// Random faults.
        chaos: Option<Chaos>,
        /// The verdicts that are expected.
        expect: Expect,
    }
    unwritten {
        /// The text of each of `scripts`.
        loaded_scripts: Vec<Script>,
        /// One of each kind of request that its script workloads make, once runs have shown that.
        script_requests: Option<Vec<Step>>,
        /// The program that is run as its clients. No file can name one.
        program: Option<Program>,
        /// Where it came from.
        origin: Origin,
    }
}

impl Scenario {
    /// The path or built-in name that it was loaded by.
    pub fn name(&self) -> &str {
        self.origin.name()
    }

    /// Finds the first thing that would keep this scenario from running as it is written.
    pub fn validate(&self) -> Result<(), Error> {
        validate::check(self)
    }

    /// The properties that every type and bucket starts with.
    pub(crate) fn catalog(&self) -> Catalog {
        let nodes = self.cluster.nodes;
        let mut catalog = Catalog::new(nodes, Props::untyped().with(&self.defaults, nodes));
        catalog.not_in_coverage = self.cluster.not_in_coverage.iter().copied().collect();
        for (name, patch) in &self.types {
            catalog.define_type(name.clone().into(), Props::typed().with(patch, nodes));
        }
        for (name, patch) in &self.buckets {
            let types = self.types.keys().map(|name| Some(name.as_str()));
            for bucket_type in types.chain([None]) {
                catalog.define(&bucket_named(bucket_type, name.clone()), patch);
            }
        }
        catalog
    }

    /// The properties that a bucket starts with, or `None` if its type is not declared.
    pub fn props(&self, bucket_type: Option<&str>, bucket: &[u8]) -> Option<Props> {
        let bucket = bucket_named(bucket_type, bucket.to_vec());
        self.catalog().props(&bucket).cloned()
    }

    /// As [`Scenario::props`], but a type that is not declared is taken to set nothing itself.
    pub(crate) fn props_of_any_type(&self, bucket_type: Option<&str>, bucket: &[u8]) -> Props {
        let mut scenario = self.clone();
        if let Some(name) = bucket_type.filter(|name| *name != "default") {
            let of_profile = self.origin.profile.as_ref().map(|it| it.props.clone());
            let patch = scenario.types.entry(name.to_owned());
            patch.or_insert(of_profile.unwrap_or_default());
        }
        let bucket = bucket_named(bucket_type, bucket.to_vec());
        scenario.catalog().props_of(&bucket).clone()
    }

    /// The properties of a bucket type, or `None` if it is not declared.
    /// The type `default` is the same as none.
    pub(crate) fn type_props(&self, bucket_type: Option<&str>) -> Option<Props> {
        let name = bucket_type.map(str::as_bytes);
        self.catalog().type_props(name).cloned()
    }

    /// The bucket type, if any, and the bucket and key that `step` addresses.
    pub(crate) fn target<'a>(&'a self, step: &'a Step) -> (Option<&'a str>, &'a Blob, &'a Blob) {
        (
            self.type_or_default(&step.bucket_type),
            step.bucket.as_ref().unwrap_or(&self.bucket),
            step.key.as_ref().unwrap_or(&self.key),
        )
    }

    /// The bucket type, if any, and the bucket that `workload` uses.
    pub(crate) fn workload_target<'a>(
        &'a self,
        workload: &'a Workload,
    ) -> (Option<&'a str>, &'a Blob) {
        let bucket = workload.bucket.as_ref().unwrap_or(&self.bucket);
        (self.type_or_default(&workload.bucket_type), bucket)
    }

    /// The bucket type, if any, and the bucket of each workload, and of each step that is a request.
    pub(crate) fn buckets_in_use(&self) -> impl Iterator<Item = (Option<&str>, &Blob)> {
        let requests = self.known_steps().filter(|step| step.is_request());
        let of_steps = requests
            .map(|step| self.target(step))
            .map(|it| (it.0, it.1));
        (self
            .plain_workloads()
            .map(|load| self.workload_target(load)))
        .chain(of_steps)
    }

    fn has_counter_workload(&self) -> bool {
        (self.workloads.iter()).any(|it| it.kind == WorkloadKind::Counter)
    }

    /// Whether all that it stores, or stores in one `bucket`, is plain values, which a consistent
    /// bucket can hold.
    pub(crate) fn could_be_consistent(&self, bucket: Option<&str>) -> bool {
        let counters = (self
            .workloads
            .iter()
            .filter(|it| it.kind == WorkloadKind::Counter))
        .map(|it| self.workload_target(it).1);
        let updates = (self.known_steps())
            .filter(|it| matches!(it.action, Action::Update { .. }))
            .map(|it| self.target(it).1);
        let is_special = |it: &PropsPatch| it.datatype.is_some() || it.write_once == Some(true);
        let of_types = (self.buckets_in_use())
            .filter(|it| {
                it.0.and_then(|name| self.types.get(name))
                    .is_some_and(is_special)
            })
            .map(|it| it.1);
        let mut special = counters.chain(updates).chain(of_types);
        !special.any(|it| bucket.is_none_or(|name| it[..] == *name.as_bytes()))
    }

    /// The bucket type, if any, of something whose `own` may be left out.
    pub(crate) fn type_or_default<'a>(&'a self, own: &'a Option<String>) -> Option<&'a str> {
        own.as_deref()
            .or(self.bucket_type.as_deref())
            .filter(|name| *name != "default")
    }

    /// Every step in the order written, nested ones included.
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        let mut pending: Vec<&Step> = self.steps.iter().rev().collect();
        std::iter::from_fn(move || {
            let step = pending.pop()?;
            pending.extend(step.action.nested().rev());
            Some(step)
        })
    }

    /// Takes out the steps' expectations.
    pub(crate) fn forget_answers(&mut self) {
        fn forget(steps: &mut [Step]) {
            for step in steps {
                step.expect = None;
                (step.action.nested_mut().into_iter()).for_each(|(_, nested)| forget(nested));
            }
        }
        forget(&mut self.steps);
    }

    /// The JavaScript to preload, in order, each with a name for its errors.
    pub(crate) fn javascript_sources(&self) -> impl Iterator<Item = Script> {
        let parts = self.javascript.iter().flat_map(|it| it.split(NEXT_SCRIPT));
        // Lines count on through the whole text.
        let own = parts.scan(0, |lines, part| {
            let (name, text) = ("javascript".to_owned(), "\n".repeat(*lines) + part);
            *lines += part.matches('\n').count() + NEXT_SCRIPT.matches('\n').count();
            Some(Script { name, text })
        });
        self.loaded_scripts.iter().cloned().chain(own)
    }

    /// An error that points at a step's `place`, or at any path such as `"workloads.1.rate"`.
    pub(crate) fn error_at(&self, place: impl AsRef<str>, message: impl Into<String>) -> Error {
        Error::new(message).at(self.locate(place))
    }

    /// The file and line of a step's `place`, or of any path.
    pub fn locate(&self, place: impl AsRef<str>) -> Location {
        self.origin.locate(place.as_ref(), false)
    }
}

/// Parts the scripts within `javascript`. Each is loaded by itself, so its `"use strict"` is its own.
const NEXT_SCRIPT: &str = "\n// ringsim: next script\n";

/// The store's name for a bucket.
pub(crate) fn bucket_named(bucket_type: Option<&str>, name: impl Into<Bytes>) -> Bucket {
    Bucket::typed(bucket_type.map(|name| name.to_owned().into()), name.into())
}
