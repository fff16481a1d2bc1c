//! Profiles: named bucket properties that override a scenario's.

use std::collections::{BTreeMap, BTreeSet};
use std::{path::Path, sync::Arc};

use itertools::Itertools;
use ringsim_store::{Coordinator, Map, props::PropsPatch};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::problem::{Problem, Within};
use super::riak::printed::Printed;
use super::source::join;
use super::{
    Action, Blob, Cluster, DeleteMode, Error, Location, Scenario, Setting, Step, bucket_named,
    builtin, read::read, source::Source,
};
use crate::registry::split_bucket;

/// A tuning: a file of bucket properties, or those that Riak printed. It serialises as such a file.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Profile {
    /// The path or built-in name that it was loaded by.
    #[serde(skip)]
    pub name: String,
    /// Its properties.
    #[serde(flatten)]
    pub props: PropsPatch,
    /// What it sets on every node.
    #[serde(flatten)]
    pub(crate) cluster: ClusterPatch,
    /// The properties of single buckets, which win over the others.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub buckets: BTreeMap<String, PropsPatch>,
    /// Those of them that a scenario need not use, since one file may serve several.
    #[serde(skip)]
    pub(crate) optional: BTreeSet<String>,
    /// What Riak printed that it does not have.
    #[serde(skip)]
    pub(super) warnings: Vec<(Location, String)>,
    /// Its file, and the table there that has the properties.
    #[serde(skip)]
    source: Option<(Arc<Source>, &'static str)>,
}

/// The keys of `[cluster]` that a profile may replace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ClusterPatch {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coordinator: Option<Coordinator>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_put_coordinator_failure: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delete_mode: Option<DeleteMode>,
}

impl ClusterPatch {
    const KEYS: [&str; 3] = [
        "coordinator",
        "retry_put_coordinator_failure",
        "delete_mode",
    ];

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// These keys, and those that only `below` sets.
    pub fn over(self, below: Self) -> Self {
        Self {
            coordinator: self.coordinator.or(below.coordinator),
            retry_put_coordinator_failure: (self.retry_put_coordinator_failure)
                .or(below.retry_put_coordinator_failure),
            delete_mode: self.delete_mode.or(below.delete_mode),
        }
    }

    fn apply(self, cluster: &mut Cluster) {
        cluster.coordinator = self.coordinator.unwrap_or(cluster.coordinator);
        cluster.retry_put_coordinator_failure =
            (self.retry_put_coordinator_failure).unwrap_or(cluster.retry_put_coordinator_failure);
        cluster.delete_mode = self.delete_mode.unwrap_or(cluster.delete_mode);
    }
}

impl Profile {
    /// A profile that has no file.
    pub fn new(name: impl Into<String>, props: PropsPatch) -> Self {
        Self {
            name: name.into(),
            props,
            ..Self::default()
        }
    }

    /// A profile that has no file, under a name that loads as the same.
    pub(crate) fn of(
        props: PropsPatch,
        cluster: ClusterPatch,
        buckets: BTreeMap<String, PropsPatch>,
    ) -> Self {
        let mut profile = Self {
            props,
            cluster,
            optional: buckets.keys().cloned().collect(),
            buckets,
            ..Self::default()
        };
        let assignment = |(key, value)| format!("{key}={value}");
        profile.name = profile.values().into_iter().map(assignment).join(",");
        profile
    }

    /// All that it sets, as text, under keys such as `r` and `carts:r`.
    pub(crate) fn values(&self) -> Map<String, String> {
        let of_buckets = (self.buckets.iter()).map(|(name, it)| (format!("{name}:"), json!(it)));
        let of_all = [json!(self.props), json!(self.cluster)].map(|it| (String::new(), it));
        let mut values = Map::default();
        for (prefix, table) in of_all.into_iter().chain(of_buckets) {
            for (key, value) in table.as_object().into_iter().flatten() {
                let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
                values.insert(format!("{prefix}{key}"), text);
            }
        }
        values
    }

    /// Loads a file or, if there is no such file, the built-in profile of that name.
    /// The name may also join profiles and single properties by `,` or `+`, as in `strict,r=1`.
    /// `BUCKET:` before any of them applies it to that bucket alone.
    pub fn load(name: impl AsRef<Path>) -> Result<Self, Error> {
        let open = |path: &Path| Self::from_source(builtin::open(path, builtin::Kind::Profile)?.0);
        let text = name.as_ref().to_string_lossy();
        if name.as_ref().exists() || !text.contains(['=', ',', '+', ':']) {
            return open(name.as_ref());
        }
        let mut joined = Self::new("", PropsPatch::default());
        for part in text.split([',', '+']).map(str::trim) {
            let part = match split_bucket(part) {
                _ if Path::new(part).exists() => open(Path::new(part))?,
                _ if part.contains('=') => Self::inline(part)?,
                (bucket, name) => open(Path::new(name))?.only_for(bucket)?,
            };
            joined = part.over(Some(&joined));
        }
        joined.name = text.into_owned();
        Ok(joined)
    }

    /// A profile of one property, such as `r=2` or `carts:r=2`.
    pub fn inline(assignment: &str) -> Result<Self, Error> {
        let (bucket, property) = split_bucket(assignment);
        let setting: Setting = property.parse()?;
        let profile = Self::from_document(property, setting.patch);
        (profile.map_err(|problem| problem.at(Location::whole(assignment)))?).only_for(bucket)
    }

    fn only_for(self, bucket: Option<&str>) -> Result<Self, Error> {
        let Some(bucket) = bucket else {
            return Ok(self);
        };
        let name = format!("{bucket}:{}", self.name);
        if !self.buckets.is_empty() {
            let message = format!("`{}` already names its buckets", self.name);
            return Err(Error::new(message).with_help(format!("leave out `{bucket}:`")));
        }
        let cluster = json!(self.cluster);
        if let Some(key) = ClusterPatch::KEYS.iter().find(|it| !cluster[it].is_null()) {
            let message = format!("`{name}` sets `{key}`, which is the cluster's");
            let advice = format!("give it to every bucket, or leave it out for `{bucket}`");
            return Err(Error::new(message).with_help(advice));
        }
        Ok(Self {
            buckets: BTreeMap::from([(bucket.to_owned(), self.props)]),
            warnings: self.warnings,
            ..Self::new(name, PropsPatch::default())
        })
    }

    /// This profile with what `below` sets and it does not, under a name that loads as the same.
    #[must_use]
    pub(crate) fn over(self, below: Option<&Self>) -> Self {
        let Some(below) = below else { return self };
        let mut joined = Self::new(format!("{},{}", below.name, self.name), below.props.clone());
        joined.props.merge(&self.props);
        for (bucket, props) in below.buckets.iter().chain(&self.buckets) {
            let own = joined.buckets.entry(bucket.clone()).or_default();
            own.merge(props);
        }
        joined.warnings = [&below.warnings[..], &self.warnings].concat();
        joined.cluster = self.cluster.over(below.cluster);
        joined.optional = &self.optional | &below.optional;
        joined
    }

    /// Reads `text`, which is JSON if `name` ends in `.json` and otherwise TOML.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        Self::from_source(Source::new(name, text))
    }

    fn from_source(mut source: Source) -> Result<Self, Error> {
        let printed = match Printed::from_status(&mut source) {
            Some(printed) => printed,
            None => Printed::from_document(source.parse()?),
        };
        let Printed {
            props,
            table,
            left_out,
        } = printed;
        let profile = Self::from_document(&source.name, props.into());
        let mut profile = profile.map_err(|problem| error_in(&source, table, &problem))?;
        let warn = |(name, why)| {
            let at = source.locate(&join(table, &name), true);
            (
                at,
                format!("the property `{name}` of {} {why}", source.name),
            )
        };
        profile.warnings = left_out.into_iter().map(warn).collect();
        profile.source = Some((Arc::new(source), table));
        Ok(profile)
    }

    fn from_document(name: &str, mut document: Value) -> Result<Self, Problem> {
        const BUCKETS: &str = "buckets";
        let cluster = read(&document)?;
        let mut take = |key| (document.as_object_mut()).and_then(|table| table.shift_remove(key));
        let buckets = take(BUCKETS).unwrap_or(json!({}));
        let buckets: BTreeMap<String, PropsPatch> = read(&buckets).within(BUCKETS)?;
        for key in ClusterPatch::KEYS {
            take(key);
        }
        let known = |it: Problem| it.also_known(&ClusterPatch::KEYS).also_known(&[BUCKETS]);
        Ok(Self {
            name: name.into(),
            ..Self::of(read(&document).map_err(known)?, cluster, buckets)
        })
    }

    /// Its file's first line, if that is a comment.
    pub(crate) fn title(&self) -> &str {
        let first = self.source.as_ref().and_then(|it| it.0.text.lines().next());
        let comment = first.and_then(|line| line.strip_prefix('#'));
        comment.unwrap_or_default().trim()
    }

    pub(super) fn error(&self, problem: &Problem) -> Error {
        match &self.source {
            Some((source, table)) => error_in(source, table, problem),
            None => problem.at(Location::whole(&format!("profile {}", self.name))),
        }
    }
}

/// `problem` is with a property of `table`.
fn error_in(source: &Source, table: &str, problem: &Problem) -> Error {
    problem.at(source.locate(&join(table, &problem.path), problem.on_key))
}

impl Scenario {
    /// This scenario with `profile`'s properties over those of its defaults, types, buckets and
    /// `props` steps. Requests' own `params` still win.
    pub fn with_profile(&self, profile: &Profile) -> Result<Self, Error> {
        let mut scenario = self.clone();
        scenario.apply_profile(profile);
        scenario.validate()?;
        Ok(scenario)
    }

    /// The warning that a bucket of the profile is not in use, or that one in use is consistent
    /// against the profile's intent, or is not.
    pub(super) fn idle_profile(&self) -> Option<String> {
        let profile @ Profile { name, props, .. } = self.origin.profile.as_ref()?;
        let is_idle = |name: &&String| self.knows_its_buckets() && !self.uses(name);
        if let Some(bucket) = profile.optional.iter().find(is_idle) {
            return Some(format!(
                "no request is for the bucket `{bucket}` of `{name}`"
            ));
        }
        let catalog = self.catalog();
        let buckets = (self.buckets_in_use()).map(|(it, name)| bucket_named(it, name.to_vec()));
        let mut used = buckets.filter_map(|it| catalog.props(&it).map(|it| it.consistent));
        let has_quorums = props.r.or(props.w).or(props.pr).or(props.pw).is_some();
        match props.consistent {
            Some(true) if self.has_counter_workload() || used.any(|it| !it) => Some(format!(
                "counters, other data types and write-once types cannot be consistent, so under `{name}` they stay on quorums"
            )),
            None if has_quorums && used.any(|it| it) => Some(format!(
                "a consistent bucket ignores the quorums of `{name}`; to try them, use `{name}+consistent=false`"
            )),
            _ => None,
        }
    }

    /// Whether a step or a workload makes requests of a bucket of this name.
    pub(crate) fn uses(&self, bucket: &str) -> bool {
        (self.buckets_in_use()).any(|(_, name)| name[..] == *bucket.as_bytes())
    }

    /// Whether a bucket of this name is of a type that holds a data type.
    pub(crate) fn holds_data_type(&self, name: &str) -> bool {
        self.buckets_in_use().any(|(bucket_type, bucket)| {
            bucket[..] == *name.as_bytes()
                && (self.type_props(bucket_type)).is_some_and(|it| it.datatype.is_some())
        })
    }

    pub(super) fn apply_profile(&mut self, profile: &Profile) {
        let suited = |props: &PropsPatch, holds_data_type| match holds_data_type {
            true => without_conflict_rules(props),
            false => props.clone(),
        };
        profile.cluster.apply(&mut self.cluster);
        self.defaults.merge(&profile.props);
        for props in self.types.values_mut() {
            let is_write_once = props.write_once == Some(true);
            let mut patch = suited(&profile.props, props.datatype.is_some());
            patch.consistent.take_if(|_| is_write_once);
            props.merge(&patch);
        }
        // Buckets inherit the profile from their type, once they stop overriding it.
        self.buckets
            .values_mut()
            .for_each(|props| props.unset(&profile.props));
        for (name, props) in &profile.buckets {
            let holds_data_type = self.holds_data_type(name);
            let own = self.buckets.entry(name.clone()).or_default();
            own.merge(&suited(props, holds_data_type));
        }
        yield_to(&mut self.steps, &self.bucket, profile);
        self.origin.profile = Some(profile.clone());
    }
}

/// A data type cannot do without siblings, nor be consistent, so there a profile only tunes the rest.
pub(crate) fn without_conflict_rules(props: &PropsPatch) -> PropsPatch {
    PropsPatch {
        allow_mult: None,
        last_write_wins: None,
        dvv_enabled: None,
        consistent: None,
        ..props.clone()
    }
}

/// `bucket` is that of the steps which name none.
fn yield_to(steps: &mut [Step], bucket: &Blob, profile: &Profile) {
    for step in steps {
        if let Action::Props { props, .. } = &mut step.action {
            props.unset(&profile.props);
            let name = String::from_utf8_lossy(step.bucket.as_ref().unwrap_or(bucket));
            (profile.buckets.get(&*name).iter()).for_each(|own| props.unset(own));
        }
        for (_, nested) in step.action.nested_mut() {
            yield_to(nested, bucket, profile);
        }
    }
}
