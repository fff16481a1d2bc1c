//! The highest rate at which each profile meets some requirements.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use ringsim_store::{Map, Set};
use serde::Serialize;

use super::{Cell, Estimate, Plan, plan::Entry, tune::Requirement};
use crate::{
    registry::Metric,
    scenario::{Action, Error, Scenario, Step, Workload},
    sweep::{Packed, Sweep},
    words::Unit,
};

/// The search ends when the rates that pass and fail are this close.
const CLOSE: f64 = 1.025;
/// It goes no further than this factor above the scenario's own rate, or below it.
const REACH: f64 = 128.0;
/// It makes no run of more operations than this, unless the scenario's own has more.
const OPERATIONS: f64 = 5e6;
/// Where it begins if no workload has a rate.
const FIRST_RATE: f64 = 1000.0;
/// The shares of the highest rate at which the curve needs a point.
const CURVE: [f64; 3] = [0.25, 0.5, 0.75];

/// What each profile can take in each scenario.
#[derive(Debug, Serialize)]
pub struct Capacity {
    /// The version of its layout in JSON.
    pub format: u32,
    /// The version of ringsim that ran it.
    pub version: &'static str,
    /// The number of seeds at each rate.
    pub seeds: u64,
    /// As they were written.
    pub requirements: Vec<String>,
    /// By scenario, and then by profile.
    pub cells: Vec<Limit>,
    /// What a reader could otherwise misread.
    pub notes: Vec<String>,
}

/// One scenario under one profile.
#[derive(Debug, Serialize)]
pub struct Limit {
    /// The scenario's name.
    pub scenario: String,
    /// The profile's.
    pub profile: String,
    /// The highest rate, of all workloads together, that met the requirements; 0 if none did.
    pub rate: f64,
    /// The lowest rate above that which missed them. Without one, the limit was not reached.
    pub missed_at: Option<f64>,
    /// Every rate that was tried, the lowest first.
    pub points: Vec<Point>,
}

/// What one rate gave.
#[derive(Debug, Serialize)]
pub struct Point {
    /// Operations a second.
    pub rate: f64,
    /// The requirements that it missed, each with its figure.
    pub missed: BTreeMap<String, String>,
    /// Each metric, across the seeds.
    pub metrics: Map<Metric, Estimate>,
    /// The command that runs the first seed.
    pub replay: String,
}

impl Point {
    /// A metric's mean, if the runs had it.
    pub fn mean(&self, metric: Metric) -> Option<f64> {
        Some(self.metrics.get(&metric)?.mean)
    }
}

impl Limit {
    /// What `rate` gave, if it was tried.
    pub fn at(&self, rate: f64) -> Option<&Point> {
        self.points.iter().find(|it| it.rate == rate)
    }

    fn add(&mut self, point: Point) {
        if point.missed.is_empty() {
            self.rate = self.rate.max(point.rate);
        }
        self.points.push(point);
        self.points.sort_by(|a, b| a.rate.total_cmp(&b.rate));
        self.missed_at = (self.points.iter().map(|it| it.rate)).find(|rate| *rate > self.rate);
    }

    /// Doubles or halves until the limit lies between two rates, closes in, and then fills the curve.
    fn next_rate(&self, scenario: &Scenario) -> Option<f64> {
        let (own, shares) = shares(scenario);
        let seconds = |(load, share): (&Workload, f64)| {
            let duration = load.duration.filter(|_| load.operations.is_none());
            duration.map_or(0.0, |it| it.as_secs_f64() * share)
        };
        let seconds: f64 = scenario.workloads.iter().zip(shares).map(seconds).sum();
        let next = match (self.rate, self.missed_at) {
            (0.0, None) => return Some(own),
            (0.0, Some(high)) => Some(high / 4.0).filter(|rate| rate * REACH >= own),
            (low, None) => {
                Some(low * 2.0).filter(|it| *it <= own * REACH && it * seconds <= OPERATIONS)
            }
            (low, Some(high)) => (high > low * CLOSE).then(|| (low * high).sqrt()),
        };
        let is_near = |it: &Point, rate: f64| (it.rate - rate).abs() <= self.rate / 8.0;
        let is_bare = |&rate: &f64| rate > 0.0 && !self.points.iter().any(|it| is_near(it, rate));
        let gap = || CURVE.iter().map(|share| share * self.rate).find(is_bare);
        next.or_else(gap).map(|rate| rounded(rate, 3))
    }

    fn notes(&self) -> Vec<String> {
        let name = format!("{} under {}", self.scenario, self.profile);
        let rate = Unit::Count.show(self.rate);
        let mut notes = Vec::new();
        let mut lower = self.points.iter().filter(|it| it.rate < self.rate);
        if let Some(low) = lower.find(|it| !it.missed.is_empty()) {
            let low = Unit::Count.show(low.rate);
            notes.push(format!(
                "{name} also misses at {low} a second, so luck has a part: give more --seeds."
            ));
        }
        let unreachable = (self.points.first()).and_then(|it| it.mean(Metric::UnreachableRequests));
        if self.rate == 0.0 && unreachable > Some(0.0) {
            notes.push(format!("{name} sends requests to a node that is down, even at its lowest rate; with routing = \"random\", clients pass over one that has stopped."));
        }
        if self.missed_at.is_none() {
            notes.push(format!("{name} misses at no rate up to {rate}: raise its rate and shorten its duration, or require more."));
        } else if self.at(self.rate).and_then(|it| it.mean(Metric::CpuPeak)) > Some(0.99) {
            notes.push(format!("{name} has a CPU that is never idle at {rate} a second, so a longer run may give less."));
        }
        notes
    }
}

/// The rate of all workloads together, and the share of each. One without a rate goes on as it is,
/// unless none has any: then they share by their clients.
fn shares(scenario: &Scenario) -> (f64, Vec<f64>) {
    let loads = &scenario.workloads;
    let own = loads.iter().filter_map(|it| it.rate).sum1::<f64>();
    let weights = loads.iter().map(|it| match own {
        Some(_) => it.rate.unwrap_or(0.0),
        None => it.clients.into(),
    });
    let all: f64 = weights.clone().sum();
    (
        own.unwrap_or(FIRST_RATE),
        weights.map(|it| it / all).collect(),
    )
}

/// To so many significant digits.
fn rounded(rate: f64, digits: usize) -> f64 {
    format!("{rate:.*e}", digits - 1).parse().unwrap_or(rate)
}

fn at_rate(entry: &Entry, rate: f64) -> Result<Entry, Error> {
    let mut entry = entry.clone();
    let Packed(scenario) = &mut entry.scenario;
    let (_, shares) = shares(scenario);
    for (at, share) in shares.into_iter().enumerate().filter(|it| it.1 > 0.0) {
        let rate = rounded(rate * share, 6);
        scenario.workloads[at].rate = Some(rate);
        let setting = format!("workloads.{}.rate={rate}", at + 1);
        scenario.origin.settings.push(setting.parse()?);
    }
    scenario.validate()?;
    Ok(entry)
}

fn check(scenario: &Scenario) -> Result<(), Error> {
    let name = scenario.name();
    let is_slow_disk = |it: &Step| matches!(it.action, Action::Disk(_));
    let takes_time = scenario.cluster.disk_latency.is_some()
        || scenario.all_steps().any(is_slow_disk)
        || (scenario.machines.as_ref())
            .is_some_and(|it| it.cores.is_some() || it.bandwidth.or(it.disk_bandwidth).is_some());
    if scenario.workloads.is_empty() {
        let error = Error::new(format!("{name} has no workload whose rate could rise"));
        Err(error.with_help("add [[workloads]] with a rate and a duration"))
    } else if !takes_time {
        let error = Error::new(format!(
            "work takes no time in {name}, so no rate is too high"
        ));
        Err(error.with_help("add [machines] to it, or give --set machines.cores=4"))
    } else {
        Ok(())
    }
}

/// What in a scenario bends the rate that is found for it.
fn caveats(scenario: &Scenario) -> impl Iterator<Item = String> {
    let is_burst = (scenario.workloads.iter()).any(|it| it.operation_limit().is_some());
    let fills = (scenario.all_steps()).any(|it| matches!(it.action, Action::Fill(_)));
    let caveats = [
        (
            is_burst,
            "a fixed number of operations is a short burst at a high rate; give a duration instead",
        ),
        (
            fills,
            "a `fill` writes at full speed whatever the rate, and counts in every figure; keep it small beside the workloads",
        ),
        (
            scenario.machines.is_none(),
            "without [machines] each vnode has a disk of its own, so the rate grows with `ring_size`; add the table",
        ),
    ];
    (caveats.into_iter().filter(|it| it.0)).map(|(_, it)| format!("{}: {it}.", scenario.name()))
}

/// The requirements that `cell` misses. One that it has no figure for is an error at the
/// scenario's `own` rate, and a miss at any other.
fn missed(
    requirements: &[Requirement],
    cell: &Cell,
    is_own: bool,
) -> Result<BTreeMap<String, String>, Error> {
    let mut missed = BTreeMap::new();
    for requirement in requirements {
        let figure = match requirement.judge(cell) {
            Some((true, _)) => continue,
            Some((false, figure)) => figure,
            None if is_own => {
                let (name, text) = (&cell.scenario, &requirement.text);
                let error = Error::new(format!("no run of {name} has a figure for `{text}`"));
                return Err(error
                    .with_help("`ringsim run` shows the buckets, checks and metrics that it has"));
            }
            None => "no figure".to_owned(),
        };
        missed.insert(requirement.text.clone(), figure);
    }
    Ok(missed)
}

impl Capacity {
    /// Searches the rate of each of the plan's cells.
    pub fn find(
        plan: &Plan,
        requirements: &[Requirement],
        sweep: &mut Sweep,
    ) -> Result<Capacity, Error> {
        plan.scenarios().try_for_each(check)?;
        (requirements.iter()).try_for_each(|it| it.vouched_by(plan.scenarios()))?;
        if let Some(floor) = requirements.iter().find(|it| it.wants_load()) {
            let error = Error::new(format!("`{}` sets no upper limit on the rate", floor.text));
            return Err(error.with_help("bound latency, availability or cpu_peak instead"));
        }
        let (first_seed, seeds) = plan.seeds;
        let limit = |entry: &Entry| Limit {
            scenario: entry.scenario.0.name().to_owned(),
            profile: entry.profile.clone(),
            rate: 0.0,
            missed_at: None,
            points: Vec::new(),
        };
        let mut cells = Vec::from_iter(plan.entries.iter().map(limit));
        loop {
            let open = (cells.iter_mut().zip(&plan.entries)).filter_map(|(limit, entry)| {
                let rate = limit.next_rate(&entry.scenario.0)?;
                Some(at_rate(entry, rate).map(|entry| ((limit, rate), entry)))
            });
            let (open, entries): (Vec<_>, Vec<_>) = open.collect::<Result<_, _>>()?;
            if open.is_empty() {
                break;
            }
            let figures = plan.figures(&entries, sweep)?;
            for ((limit, rate), entry, cell) in izip!(open, &entries, figures) {
                limit.add(Point {
                    rate,
                    missed: missed(requirements, &cell, limit.points.is_empty())?,
                    metrics: cell.metrics,
                    replay: entry.scenario.0.command("run", first_seed),
                });
            }
        }
        let notes = (plan.notes.iter().cloned())
            .chain(plan.scenarios().flat_map(caveats))
            .chain(cells.iter().flat_map(Limit::notes));
        Ok(Capacity {
            format: 1,
            version: env!("CARGO_PKG_VERSION"),
            seeds,
            requirements: requirements.iter().map(|it| it.text.clone()).collect(),
            notes: Set::from_iter(notes).into_iter().collect(),
            cells,
        })
    }

    /// The cells of each scenario.
    pub fn scenarios(&self) -> impl Iterator<Item = &[Limit]> {
        self.cells.chunk_by(|a, b| a.scenario == b.scenario)
    }
}
