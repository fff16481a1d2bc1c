//! When chaos strikes. A run that is shorter than `every` would otherwise meet no fault at all.

use ringsim_store::Cause;
use ringsim_store::time::{MILLISECOND, Nanos, SECOND};

use crate::scenario::{Action, Chaos, Latency, Scenario, Step, TimeRange, Wait, Workload};

/// How many faults are fitted into a short run.
const SQUEEZED: u64 = 8;
/// The first fault of a run of unknown length comes within so many requests.
const FEW_REQUESTS: u64 = 4;
/// The one-way delays in an average request.
const HOPS: u64 = 5;

/// The intervals between faults.
pub(super) struct Pace {
    every: TimeRange,
    /// The time that the steps and workloads take on a healthy cluster, roughly.
    length: Option<Nanos>,
    /// Whether the default intervals shrink to fit that time.
    squeezed: bool,
    /// No fault comes before this, so that the data of users' own clients is set up undisturbed.
    pub begins: Nanos,
    /// Where only users' own code knows how long it takes: the time of a few requests. The default
    /// intervals then grow from that with the time that has passed, which suits a run of any length.
    shortest: Option<Nanos>,
}

impl Pace {
    pub fn new(scenario: &Scenario, chaos: &Chaos) -> Pace {
        let request = HOPS * typical(&scenario.network.latency);
        let workloads = scenario.workloads.iter();
        let workloads = workloads.map(|workload| workload_length(workload, request));
        let length = workloads.fold(steps_length(&scenario.steps, request), Nanos::max);
        let length = (length > 0).then_some(length);
        let is_default = chaos.every == Chaos::default().every;
        let is_short = length.is_some_and(|length| length <= chaos.every.low.nanos());
        let is_untimed = |it: &Workload| it.duration.is_none() && it.rate.is_none();
        let is_open = scenario.program.is_some() || scenario.script_workloads().any(is_untimed);
        let starts = scenario.script_workloads().map(|it| it.start.nanos());
        let begins = starts.min().unwrap_or(0);
        Pace {
            every: chaos.every,
            length,
            squeezed: is_default && (is_short || is_open),
            begins,
            shortest: is_open.then_some(FEW_REQUESTS * request.max(1)),
        }
    }

    /// The time of the first fault, which is within the first half of the run.
    pub fn first(&self, draw: Cause) -> Nanos {
        let half = self.length.map(|it| it.saturating_sub(self.begins) / 2);
        let latest = self.shortest.or(half).unwrap_or(Nanos::MAX);
        let interval = self.interval(self.begins, draw);
        self.begins + round(interval.min(draw.named("early").below(latest)))
    }

    /// An interval that begins at `now`.
    pub fn interval(&self, now: Nanos, draw: Cause) -> Nanos {
        let (low, passed) = (self.every.low.nanos(), now.saturating_sub(self.begins));
        let interval = match (self.shortest, self.length) {
            (Some(shortest), _) if self.squeezed && passed < 2 * low => {
                draw.below(passed.max(shortest))
            }
            (None, Some(length)) if self.squeezed && now < length => {
                draw.below(2 * length.saturating_sub(self.begins) / SQUEEZED)
            }
            _ => draw.between(low, self.every.high.nanos()),
        };
        round(interval).max(1)
    }
}

/// Drops the digits that would only clutter a shrunk file.
pub(super) fn round(time: Nanos) -> Nanos {
    let mut units = [SECOND, MILLISECOND, 1000].into_iter();
    let unit = units.find(|unit| time >= unit * 100).unwrap_or(1);
    time / unit * unit
}

fn typical(latency: &Latency) -> Nanos {
    match latency {
        Latency::Uniform(range) => range.low.nanos().midpoint(range.high.nanos()),
        Latency::Exponential { mean: time }
        | Latency::Pareto { scale: time, .. }
        | Latency::LogNormal { median: time, .. } => time.nanos(),
        Latency::Mixture(parts) => {
            let heaviest = parts.iter().max_by(|a, b| a.0.total_cmp(&b.0));
            heaviest.map_or(0, |(_, part)| typical(part))
        }
        Latency::Percentiles(points) => {
            let median = points.iter().find(|(at, _)| *at >= 50.0);
            median.map_or(0, |(_, time)| time.nanos())
        }
    }
}

fn workload_length(workload: &Workload, request: Nanos) -> Nanos {
    let counted = workload.operation_limit().map(|count| match workload.rate {
        Some(rate) => (count as f64 / rate * SECOND as f64) as Nanos,
        None if workload.lock => count.saturating_mul(2 * request),
        None => (count.div_ceil(workload.clients.max(1).into())).saturating_mul(request),
    });
    let timed = workload.duration.map(|duration| duration.nanos());
    let length = counted.into_iter().chain(timed).min().unwrap_or(0);
    workload.start.nanos().saturating_add(length)
}

fn steps_length(steps: &[Step], request: Nanos) -> Nanos {
    steps.iter().fold(0, |time: Nanos, step| {
        let own = match &step.action {
            Action::Wait(Wait::For(time)) => time.low.nanos(),
            Action::Repeat { times, steps } => times.saturating_mul(steps_length(steps, request)),
            action if action.is_request() => request,
            _ => 0,
        };
        (time.max(step.at.unwrap_or_default().nanos())).saturating_add(own)
    })
}
