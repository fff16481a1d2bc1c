//! The kinds of fault that a search may cause, and which of them a scenario has.

use std::fmt;
use std::str::FromStr;

use itertools::{Itertools, chain};
use ringsim_store::time::{Nanos, SECOND};
use serde::{Deserialize, Serialize, Serializer};
use strum::{Display, VariantArray};

use crate::scenario::{Action, Error, FaultKind, Latency, Preset, Scenario, suggest};

/// After this long, a tombstone is reaped and a forwarded put is retried.
pub(super) const FIRST_TIMER: Nanos = 3 * SECOND;

/// Something that can go wrong, beyond slow links.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// Links are slow for any time.
    Stall,
    /// The network splits, and the nodes notice.
    Partition,
    /// A process ends.
    Kill,
    /// A machine goes silent, and forgets its unsynced writes.
    PowerOff,
    /// A disk is erased.
    Wipe,
    /// A node's date is wrong.
    Skew,
}

/// The kinds of fault of one column. Slow links are always among them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Faults(u8);

impl Faults {
    /// Slow links alone.
    pub const DELAY: Faults = Faults(0);

    /// Slow links, and then each kind in turn.
    pub fn each() -> Vec<Faults> {
        let kinds = Kind::VARIANTS.iter().map(|&it| Faults::from_iter([it]));
        chain([Faults::DELAY], kinds).collect()
    }

    pub(super) fn has(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u8 != 0
    }

    /// Those that count towards a bound's faults: all but stalls.
    pub(super) fn counted(self) -> impl Iterator<Item = Kind> {
        self.kinds().filter(|&it| it != Kind::Stall)
    }

    pub(super) fn kinds(self) -> impl Iterator<Item = Kind> {
        (Kind::VARIANTS.iter().copied()).filter(move |&it| self.has(it))
    }

    /// What the steps, the chaos and the network of `scenario` can do.
    pub fn of(scenario: &Scenario) -> Faults {
        let of_steps = scenario.all_steps().flat_map(|it| of_step(&it.action));
        let chaos = scenario.chaos.iter().flat_map(|it| &it.faults);
        let stall = has_stalling_links(scenario).then_some(Kind::Stall);
        let of_chaos = chaos.flat_map(|&it| of_chaos(it));
        chain(of_steps, of_chaos).copied().chain(stall).collect()
    }
}

/// The kinds that stand for a fault of chaos, which may be a silent one. Nothing stands for a change
/// of members that loses no data.
fn of_chaos(fault: FaultKind) -> &'static [Kind] {
    use FaultKind::*;
    match fault {
        Partition | Cut => &[Kind::Stall, Kind::Partition],
        Stop | Kill => &[Kind::Kill],
        PowerOff => &[Kind::PowerOff],
        // Peers give up on a node that is frozen for long enough.
        Pause => &[Kind::Stall, Kind::Partition],
        Lose | Replace | ForceRemove => &[Kind::Kill, Kind::Wipe],
        Wipe => &[Kind::Wipe],
        Disk | Link | Hold | Drop => &[Kind::Stall],
        Skew => &[Kind::Skew],
        Join | Leave => &[],
    }
}

fn of_step(action: &Action) -> &'static [Kind] {
    of_chaos(match action {
        Action::Partition { silent: false, .. } => return &[Kind::Partition],
        Action::Partition { .. } | Action::Cut { .. } => FaultKind::Partition,
        Action::Stop { .. } | Action::Kill { .. } => FaultKind::Kill,
        Action::PowerOff { .. } => FaultKind::PowerOff,
        Action::Pause { .. } => FaultKind::Pause,
        Action::Lose { .. } | Action::ForceRemove { .. } => FaultKind::Lose,
        Action::Replace { force: true, .. } => FaultKind::Replace,
        Action::Wipe { .. } => FaultKind::Wipe,
        Action::Disk(_) | Action::Link(_) | Action::Hold(_) | Action::Drop(_) => FaultKind::Hold,
        Action::Skew { .. } => FaultKind::Skew,
        _ => return &[],
    })
}

/// Whether a message can be lost, or one in a million takes as long as a timer.
fn has_stalling_links(scenario: &Scenario) -> bool {
    let (network, rules) = (&scenario.network, &scenario.network.links);
    let mut latencies = chain!(
        [&network.latency],
        &network.cross_zone_latency,
        &scenario.cluster.disk_latency,
        rules.iter().filter_map(|it| it.latency.as_ref())
    );
    chain([network.loss], rules.iter().filter_map(|it| it.loss)).any(|it| it.0 > 0.0)
        || network.preset.is_some_and(|it| it != Preset::LnkdSsd)
        || latencies.any(|it| one_in_a_million(it) >= FIRST_TIMER as f64)
}

fn one_in_a_million(latency: &Latency) -> f64 {
    /// That quantile of the standard exponential and normal distributions.
    const EXPONENTIAL: f64 = 13.82;
    const NORMAL: f64 = 4.75;
    match latency {
        Latency::Uniform(range) => range.high.nanos() as f64,
        Latency::Exponential { mean } => mean.nanos() as f64 * EXPONENTIAL,
        Latency::Pareto { scale, shape } => scale.nanos() as f64 * libm::exp(EXPONENTIAL / shape),
        Latency::LogNormal { median, sigma } => median.nanos() as f64 * libm::exp(NORMAL * sigma),
        Latency::Mixture(parts) => {
            (parts.iter().map(|it| one_in_a_million(&it.1))).fold(0.0, f64::max)
        }
        Latency::Percentiles(points) => points.last().map_or(0.0, |it| it.1.nanos() as f64),
    }
}

impl FromIterator<Kind> for Faults {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Faults {
        Faults(kinds.into_iter().fold(0, |all, it| all | 1 << it as u8))
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Faults::DELAY => f.pad("delay"),
            _ => f.pad(&self.kinds().join("+")),
        }
    }
}

impl FromStr for Faults {
    type Err = Error;

    fn from_str(text: &str) -> Result<Faults, Error> {
        let known = Faults::each();
        let one = |name: &str| {
            let name = name.trim().to_ascii_lowercase().replace('-', "_");
            let found = known.iter().find(|it| it.to_string() == name);
            found.map(|it| it.kinds()).ok_or_else(|| {
                let names = Vec::from_iter(known.iter().map(Faults::to_string));
                Error::new(format!("there is no kind of fault `{name}`"))
                    .with_help(suggest(&name, &names))
            })
        };
        text.split('+').map(one).flatten_ok().collect()
    }
}

impl Serialize for Faults {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl TryFrom<String> for Faults {
    type Error = Error;

    fn try_from(text: String) -> Result<Faults, Error> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scenario_has_the_faults_of_its_steps_chaos_and_network() {
        for (text, faults) in [
            ("", "delay"),
            (
                "steps = [{ do = 'partition', groups = [[1]] }]",
                "partition",
            ),
            (
                "steps = [{ do = 'cut', from = 1, to = 2 }]",
                "stall+partition",
            ),
            ("steps = [{ do = 'lose', node = 1 }]", "kill+wipe"),
            ("chaos.faults = ['skew', 'stop', 'join']", "kill+skew"),
            ("network.latency = { exponential = '30ms' }", "delay"),
            ("network.latency = { exponential = '300ms' }", "stall"),
            ("network.loss = 0.01", "stall"),
        ] {
            assert_eq!(Faults::of(&text.parse().unwrap()).to_string(), faults);
        }
        let typed: Faults = " Power-Off + delay+stall".parse().unwrap();
        assert_eq!(typed.to_string(), "stall+power_off");
    }
}
