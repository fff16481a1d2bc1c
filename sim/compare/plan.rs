//! Which scenarios to run under which profiles, and running them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use ringsim_store::{Coordinator, Map, Set, props::PropsPatch};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Axis, Cell, Comparison, Summary,
    axis::Combination,
    cell::{Sample, Totals},
    verification::verify,
};
use crate::{
    run::Remark,
    scenario::{Action, ClusterPatch, Error, LoadOptions, Profile, Scenario, Seeds, Step},
    sweep::{Jobs, Packed, Sweep},
    words::{counted, listed},
};

/// The seeds of each cell whose runs are plotted over time, and whose witnesses are kept.
const DETAILED_SEEDS: u64 = 20;
/// The most cells in a comparison.
const CELLS: usize = 20_000;

/// What to compare: each profile with each combination of the axes' values.
#[derive(Clone, Debug, Default)]
pub struct Tunings {
    /// With none, the axes vary each scenario's own properties.
    pub profiles: Vec<Profile>,
    /// Properties or keys to vary.
    pub axes: Vec<Axis>,
}

/// One scenario under one profile.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub scenario: Packed,
    pub profile: String,
    pub profile_title: String,
    pub props: PropsPatch,
    #[serde(default, skip_serializing_if = "ClusterPatch::is_empty")]
    cluster: ClusterPatch,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    buckets: BTreeMap<String, PropsPatch>,
}

impl Entry {
    /// All that the profile sets.
    pub fn properties(&self) -> Profile {
        Profile::of(self.props.clone(), self.cluster, self.buckets.clone())
    }
}

/// All that decides a comparison.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The first, and how many.
    pub(super) seeds: (u64, u64),
    #[serde(rename = "scenarios or profiles")]
    pub(super) entries: Vec<Entry>,
    pub(super) notes: Vec<String>,
    /// Whether to leave out the systematic search.
    #[serde(default, rename = "--no-verify options")]
    pub no_verify: bool,
    /// Whether to leave out the witnesses, the plots and the runs without faults.
    #[serde(skip)]
    only_figures: bool,
}

/// A column of the comparison, before it meets a scenario.
struct Column<'a> {
    title: &'a str,
    options: LoadOptions,
    swept: &'a Combination,
}

impl Tunings {
    /// Each by its label.
    fn columns<'a>(
        &'a self,
        combinations: &'a [Combination],
        options: &LoadOptions,
    ) -> Result<Map<String, Column<'a>>, Error> {
        let profiles = match self.profiles.as_slice() {
            [] => vec![None],
            profiles => profiles.iter().map(Some).collect(),
        };
        let mut columns = Map::default();
        for profile in profiles {
            let below = options.profile.as_ref();
            let base = profile.map(|own| own.clone().over(below));
            for swept in combinations {
                let mut options = options.clone();
                options.profile = swept.profile(base.as_ref().or(below))?;
                for setting in swept.settings() {
                    options.settings.push(setting.parse()?);
                }
                let names = profile.map(|profile| &profile.name).into_iter();
                let names = names.chain(&swept.assignments).collect_vec();
                let label = match names.is_empty() {
                    true => "as written".into(),
                    false => names.iter().join(","),
                };
                let title = profile
                    .filter(|_| self.axes.is_empty())
                    .map_or("", Profile::title);
                columns.entry(label).or_insert(Column {
                    title,
                    options,
                    swept,
                });
            }
        }
        Ok(columns)
    }
}

impl Plan {
    /// Loads each of `scenarios` with `options`, under each of `tunings`.
    pub fn new(
        scenarios: &[PathBuf],
        options: &LoadOptions,
        tunings: &Tunings,
        seeds: Seeds,
    ) -> Result<Self, Error> {
        let combinations = Combination::all(&tunings.axes)?;
        if scenarios.len() * tunings.profiles.len().max(1) * combinations.len() > CELLS {
            return Err(Error::new(format!(
                "the comparison is past the limit of {CELLS} cells"
            )));
        }
        let columns = tunings.columns(&combinations, options)?;
        let mut plan = Self {
            seeds: (seeds.first, seeds.count()),
            entries: Vec::new(),
            notes: Vec::new(),
            no_verify: false,
            only_figures: false,
        };
        for scenario in scenarios.iter().collect::<Set<_>>() {
            plan.add(scenario, &columns)?;
        }
        plan.notes.extend(plan.entries.iter().find_map(dw_note));
        plan.notes.extend(scenario_notes(&plan.entries));
        Ok(plan)
    }

    /// A sweep leaves out impossible combinations, such as `n=2,r=3`, but not a whole value.
    fn add(&mut self, name: &Path, columns: &Map<String, Column>) -> Result<(), Error> {
        let (mut possible, mut refused) = (Set::default(), Vec::new());
        let first = self.entries.len();
        for (label, column) in columns {
            match Scenario::load_with(name, &column.options) {
                Ok(scenario) => {
                    possible.extend(&column.swept.assignments);
                    let profile = column.options.profile.clone().unwrap_or_default();
                    self.entries.push(Entry {
                        scenario: Packed(scenario),
                        profile: label.clone(),
                        profile_title: column.title.to_owned(),
                        props: profile.props,
                        cluster: profile.cluster,
                        buckets: profile.buckets,
                    });
                }
                Err(error) => refused.push((column.swept, error)),
            }
        }
        for (swept, error) in &refused {
            let values = &swept.assignments;
            if values.is_empty() || values.iter().any(|value| !possible.contains(value)) {
                return Err(error.clone());
            }
        }
        if let Some((_, error)) = refused.first() {
            let (name, count) = (name.display(), counted(refused.len() as u64, "combination"));
            let cause = error.message();
            self.notes.push(format!(
                "{name}: left out {count} that cannot run ({cause})."
            ));
        }
        self.notes.extend(params_note(&self.entries[first..]));
        Ok(())
    }

    /// Each scenario, with its profile applied.
    pub fn scenarios(&self) -> impl Iterator<Item = &Scenario> {
        self.entries.iter().map(|entry| &entry.scenario.0)
    }

    /// Runs every cell on the same seeds. A shard's comparison has only its own runs.
    pub fn run(&self, sweep: &mut Sweep) -> Result<Comparison, Error> {
        let (first_seed, seeds) = self.seeds;
        let (mut cells, warnings) = self.cells(sweep)?;
        if !self.no_verify {
            verify(&mut cells, self.scenarios(), sweep)?;
        }
        Ok(Comparison {
            format: sweep.format(),
            version: env!("CARGO_PKG_VERSION"),
            seeds,
            first_seed,
            periods: (cells.iter().flat_map(|it: &Cell| it.metrics.keys()))
                .map(|metric| (metric.clone(), metric.period()))
                .collect(),
            profiles: Summary::all(&self.entries, &cells),
            cells,
            notes: warnings.into_iter().collect(),
        })
    }

    /// The figures of other `entries`, on the same seeds.
    pub(super) fn figures(&self, entries: &[Entry], sweep: &mut Sweep) -> Result<Vec<Cell>, Error> {
        let plan = Plan {
            seeds: self.seeds,
            entries: entries.to_vec(),
            notes: Vec::new(),
            no_verify: true,
            only_figures: true,
        };
        Ok(plan.cells(sweep)?.0)
    }

    /// Each cell, and the notes with the runs' warnings.
    fn cells(&self, sweep: &mut Sweep) -> Result<(Vec<Cell>, Set<String>), Error> {
        let (first_seed, seeds) = self.seeds;
        let mut cells = Vec::new();
        let mut totals = Totals::default();
        let mut warnings: Set<String> = self.notes.iter().cloned().collect();
        let is_shard = sweep.shard().is_some();
        sweep.run(self, |job, sample| {
            if is_shard {
                return;
            }
            let (entry, seed) = self.locate(job);
            warnings.extend(sample.warnings.iter().cloned());
            totals.add(seed, sample);
            if seed - first_seed + 1 == seeds {
                cells.push(std::mem::take(&mut totals).finish(entry));
            }
        })?;
        Ok((cells, warnings))
    }

    fn locate(&self, job: u64) -> (&Entry, u64) {
        let (first, count) = self.seeds;
        (&self.entries[(job / count) as usize], first + job % count)
    }
}

impl Jobs for Plan {
    type Output = Sample;

    fn count(&self) -> u64 {
        self.entries.len() as u64 * self.seeds.1
    }

    fn run(&self, job: u64) -> Result<Sample, Error> {
        let (entry, seed) = self.locate(job);
        let run = crate::run::run(&entry.scenario.0, seed)?;
        if self.only_figures {
            return Ok(Sample::of(&run, false));
        }
        let mut sample = Sample::of(&run, seed - self.seeds.0 < DETAILED_SEEDS);
        if seed == self.seeds.0 {
            // Not the line, which a merge no longer knows.
            let name = entry.scenario.0.name();
            let note = |it: &Remark| format!("{name}, {}: {}.", it.place, it.message);
            sample.warnings = run.warnings.iter().map(note).collect();
            if run.history.ops().is_empty() {
                let idle = format!("{name} makes no requests, so there is nothing to compare.");
                sample.warnings.push(idle);
            }
            if let Some(calm) = without_faults(&entry.scenario.0) {
                sample.control = crate::run::run(&calm, seed)?.metrics;
            }
        }
        Ok(sample)
    }

    fn describe(&self, job: u64) -> String {
        let (entry, seed) = self.locate(job);
        entry.scenario.0.command("run", seed)
    }
}

/// The workloads alone, which show what the faults are not to blame for. `None` if there is nothing
/// to take out, or if some steps are part of the load or its set-up.
fn without_faults(scenario: &Scenario) -> Option<Scenario> {
    let is_needed = |step: &Step| {
        step.is_request()
            || matches!(
                step.action,
                Action::Props { .. } | Action::SearchIndex { .. }
            )
    };
    let has_faults = scenario.chaos.is_some() || !scenario.steps.is_empty();
    (has_faults && !scenario.all_steps().any(is_needed)).then(|| {
        let mut calm = scenario.clone();
        (calm.steps, calm.chaos) = (Vec::new(), None);
        calm
    })
}

/// A request's own parameters beat any profile, which can make all columns alike.
pub(super) fn overridden(scenario: &Scenario, props: &PropsPatch) -> Option<String> {
    let of_steps = scenario.known_steps().map(|step| &step.params);
    let params = of_steps.chain(scenario.workloads.iter().map(|load| &load.params));
    let params: Vec<_> = params.map(|params| json!(params)).collect();
    let props = json!(props);
    let names = props.as_object().into_iter().flat_map(|props| props.keys());
    let fixed = names.filter(|name| params.iter().any(|params| !params[name].is_null()));
    let (name, fixed) = (scenario.name(), listed(fixed));
    (!fixed.is_empty())
        .then(|| format!("{name}: some requests set {fixed} themselves, which no profile changes."))
}

fn params_note(entries: &[Entry]) -> Option<String> {
    let scenario = &entries.first()?.scenario.0;
    let mut props = PropsPatch::default();
    entries.iter().for_each(|entry| props.merge(&entry.props));
    overridden(scenario, &props)
}

/// Each warning once, after the scenarios that give it.
fn scenario_notes(entries: &[Entry]) -> Vec<String> {
    let mut givers: Map<String, Set<&str>> = Map::default();
    for Packed(scenario) in entries.iter().map(|entry| &entry.scenario) {
        for (_, warning) in scenario.warnings() {
            givers.entry(warning).or_default().insert(scenario.name());
        }
    }
    let note = |(warning, names)| format!("{}: {warning}.", listed(names));
    givers.into_iter().map(note).collect()
}

fn dw_note(entry: &Entry) -> Option<String> {
    let scenario = &entry.scenario.0;
    let props = scenario.props(scenario.bucket_type.as_deref(), &scenario.bucket)?;
    let w = entry.props.w?.resolve(props.n_val);
    let dw = props.dw.resolve(props.n_val);
    let applies = scenario.cluster.coordinator != Coordinator::Dynamo && entry.props.dw.is_none();
    (applies && w < dw).then(|| {
        format!(
            "With w = {w}, a write still waits for dw = {dw}, as in Riak. \
             Set dw too, or vary both with --sweep w+dw=1..3."
        )
    })
}
