//! What a tuning must meet, and what makes one better than another.

use std::{fmt, str::FromStr};

use derive_more::Display;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{
    check::{Check, Verdict},
    compare::Cell,
    registry::{Metric, Pooling, ScopedCheck, split_bucket},
    run::Run,
    scenario::{Error, Scenario, Size, Time, suggest},
    words::{Unit, counted, milliseconds},
};

/// What is wanted of a tuning.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Goal {
    /// Each must be met in every scenario that it applies to.
    pub requirements: Vec<Requirement>,
    /// What decides among the tunings that meet them.
    pub objective: Objective,
}

impl Goal {
    /// All that the requirements bound.
    pub(super) fn required(&self) -> impl Iterator<Item = &Quantity> {
        self.requirements.iter().map(|it| &it.quantity)
    }

    /// Those, and then the objective's terms.
    pub fn quantities(&self) -> impl Iterator<Item = &Quantity> {
        self.required().chain(&self.objective.terms)
    }

    /// What it asks of one `bucket`, of the quantities that `is_measured` there.
    pub(super) fn of_bucket(&self, bucket: &str, is_measured: impl Fn(&Quantity) -> bool) -> Self {
        let own = |it: &Quantity| it.seen_from(bucket).filter(&is_measured);
        let requirement = |it: &Requirement| {
            let quantity = own(&it.quantity)?;
            Some(Requirement {
                quantity,
                ..it.clone()
            })
        };
        let terms = Vec::from_iter(self.objective.terms.iter().filter_map(own));
        let maximize = terms.is_empty() || self.objective.maximize;
        Self {
            requirements: self.requirements.iter().filter_map(requirement).collect(),
            objective: Objective { terms, maximize },
        }
    }
}

/// Something that each run gives a number for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
pub enum Quantity {
    /// 0 if the check holds, and otherwise 1.
    Check(Check),
    /// A metric.
    Metric(Metric),
    /// Either of those, in the bucket of this name.
    #[display("{_0}:{_1}")]
    InBucket(String, Box<Quantity>),
}

impl Quantity {
    fn named(name: &str) -> Result<Self, Error> {
        let (bucket, name) = split_bucket(name);
        let name = name.trim();
        let metric = Metric::named(name).map(|it| Self::Metric(it).within(bucket));
        metric.ok_or_else(|| {
            let known: Vec<_> = Metric::known().map(|it| it.to_string()).collect();
            Error::new(format!("there is no metric `{name}`")).with_help(suggest(name, &known))
        })
    }

    fn within(self, bucket: Option<&str>) -> Self {
        match bucket {
            Some(name) => Self::InBucket(name.into(), Box::new(self)),
            None => self,
        }
    }

    pub(super) fn bucket(&self) -> Option<&str> {
        match self {
            Self::InBucket(name, _) => Some(name),
            _ => None,
        }
    }

    pub fn check(&self) -> Option<Check> {
        match self {
            Self::Check(check) => Some(*check),
            Self::Metric(_) => None,
            Self::InBucket(_, quantity) => quantity.check(),
        }
    }

    /// The metric, if it is one.
    pub fn metric(&self) -> Option<&Metric> {
        match self {
            Self::Check(_) => None,
            Self::Metric(metric) => Some(metric),
            Self::InBucket(_, quantity) => quantity.metric(),
        }
    }

    /// Refuses a check that none of `scenarios` knows.
    pub(crate) fn vouched_by<'a>(
        &self,
        scenarios: impl IntoIterator<Item = &'a Scenario>,
    ) -> Result<(), Error> {
        let Some(check) = self.check() else {
            return Ok(());
        };
        let bucket = self.bucket().map(String::from);
        let scoped = ScopedCheck { check, bucket };
        let answers = scenarios.into_iter().map(|it| it.vouch_for(&scoped));
        answers.reduce(Result::or).unwrap_or(Ok(()))
    }

    /// The same as a search of one `bucket` sees it, unless it is about another.
    fn seen_from(&self, bucket: &str) -> Option<Self> {
        match self {
            Self::InBucket(name, quantity) => (name == bucket).then(|| (**quantity).clone()),
            whole => Some(whole.clone()),
        }
    }

    /// Its value in the whole run, or in one `bucket`. `None` if that has nothing to say about it.
    pub(super) fn of(&self, run: &Run, bucket: Option<&str>) -> Option<f64> {
        let (checks, metrics) = run.part(self.bucket().or(bucket))?;
        let Some(metric) = self.metric() else {
            let verdict = checks.get(&self.check()?)?.verdict;
            return Some(f64::from(verdict != Verdict::Holds));
        };
        let otherwise = (metric.entry().pooling == Pooling::MeanIfAny).then_some(0.0);
        metrics.get(metric).copied().or(otherwise)
    }

    pub(super) fn is_percentile(&self) -> bool {
        (self.metric()).is_some_and(|it| matches!(it.entry().pooling, Pooling::Percentile(..)))
    }

    pub(crate) fn unit(&self) -> Unit {
        self.metric().map_or(Unit::Share, |it| it.entry().unit)
    }
}

/// As a key in JSON, it is spelt as users write it.
pub(super) fn by_name<S: serde::Serializer>(
    figures: &ringsim_store::Map<Quantity, impl Serialize>,
    to: S,
) -> Result<S::Ok, S::Error> {
    to.collect_map(figures.iter().map(|(key, it)| (key.to_string(), it)))
}

/// A check that must hold on every seed, or a bound on a metric across seeds:
/// `no-lost-writes`, `write_availability>=99.9%`, `carts:read_p99_ms<20`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Requirement {
    /// As it was written.
    pub text: String,
    pub(super) quantity: Quantity,
    pub(super) bound: f64,
    pub(super) is_floor: bool,
    is_strict: bool,
}

impl FromStr for Requirement {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let make = |quantity, bound, is_floor, is_strict| Self {
            text: text.to_owned(),
            quantity,
            bound,
            is_floor,
            is_strict,
        };
        let malformed = |why: &str| {
            Error::new(format!("`{text}` {why}")).with_help(
                "write a check's name, or a bound such as 'write_availability>=0.999'; \
                 the quotes keep the shell from taking > and <",
            )
        };
        let Some(at) = text.find(['<', '>', '=']) else {
            return match text.parse() {
                Ok(ScopedCheck { check, bucket }) => {
                    let quantity = Quantity::Check(check).within(bucket.as_deref());
                    Ok(make(quantity, 0.0, false, false))
                }
                Err(_) if Quantity::named(text).is_ok() => Err(malformed("has no bound")),
                Err(_) if text.contains(['/', '.']) => Err(Error::new(format!(
                    "`{text}` is not a requirement; name the scenarios before --require"
                ))),
                // It may be an invariant, which the scenarios have to vouch for.
                Err(_) => {
                    let ScopedCheck { check, bucket } = text.to_owned().into();
                    let quantity = Quantity::Check(check).within(bucket.as_deref());
                    Ok(make(quantity, 0.0, false, false))
                }
            };
        };
        let quantity = Quantity::named(&text[..at])?;
        let number = text[at..].trim_start_matches(['<', '>', '=']);
        let (unit, operator) = (quantity.unit(), &text[at..text.len() - number.len()]);
        let bound = parse_bound(number.trim(), unit)
            .ok_or_else(|| malformed("has no number, from 0 up, to compare with"))?;
        if bound > unit.most() {
            return Err(Error::new(format!("`{quantity}` is a share, from 0 to 1"))
                .with_help("write 0.999, or 99.9%"));
        }
        match operator {
            ">=" | ">" => Ok(make(quantity, bound, true, operator == ">")),
            "<=" | "<" => Ok(make(quantity, bound, false, operator == "<")),
            "=" | "==" if bound == 0.0 || bound == unit.most() => {
                Ok(make(quantity, bound, bound > 0.0, false))
            }
            _ => Err(malformed("needs one of >=, >, <= and <")),
        }
    }
}

fn parse_bound(text: &str, unit: Unit) -> Option<f64> {
    let with_unit = || match unit {
        // Moving the point is exact, which dividing is not.
        Unit::Share => format!("{}e-2", text.strip_suffix('%')?.trim())
            .parse()
            .ok(),
        Unit::Milliseconds => Some(milliseconds(text.parse::<Time>().ok()?.nanos())),
        Unit::Bytes => Some(text.parse::<Size>().ok()?.0 as f64),
        Unit::Count => None,
    };
    let bound: f64 = text.parse().ok().or_else(with_unit)?;
    (bound.is_finite() && bound >= 0.0).then_some(bound)
}

impl Requirement {
    pub(super) fn is_met_by(&self, mean: f64) -> bool {
        match mean == self.bound {
            true => !self.is_strict,
            false if self.is_floor => mean > self.bound,
            false => mean < self.bound,
        }
    }

    /// Refuses a check that none of `scenarios` knows.
    pub(crate) fn vouched_by<'a>(
        &self,
        scenarios: impl IntoIterator<Item = &'a Scenario>,
    ) -> Result<(), Error> {
        self.quantity.vouched_by(scenarios)
    }

    /// Whether it asks for at least so much work, which a lower rate does not give.
    pub(crate) fn wants_load(&self) -> bool {
        use Metric::{Operations, Reads, Throughput, Writes};
        let metric = self.quantity.metric();
        self.is_floor && matches!(metric, Some(Throughput | Operations | Reads | Writes))
    }

    /// Whether a comparison's cell meets it, and the figure in words. `None` if it has none.
    pub(crate) fn judge(&self, cell: &Cell) -> Option<(bool, String)> {
        let cell = match self.quantity.bucket() {
            Some(name) if !cell.buckets.is_empty() => cell.buckets.get(name)?,
            Some(name) if cell.only_bucket.as_deref() != Some(name) => return None,
            _ => cell,
        };
        let Some(metric) = self.quantity.metric() else {
            let tally = cell.checks.get(&self.quantity.check()?)?;
            let (violated, unknown) = (tally.violated_seeds, tally.unknown_seeds);
            let figure = match violated {
                0 => format!("unknown on {}", counted(unknown, "seed")),
                _ => format!("violated on {}", counted(violated, "seed")),
            };
            return Some((violated + unknown == 0, figure));
        };
        let otherwise = (metric.entry().pooling == Pooling::MeanIfAny).then_some(0.0);
        let mean = (cell.metrics.get(metric).map(|it| it.mean)).or(otherwise)?;
        Some((self.is_met_by(mean), self.quantity.unit().show(mean)))
    }

    /// The best that one run can do.
    pub(super) fn ideal(&self) -> f64 {
        if self.is_floor {
            self.quantity.unit().most()
        } else {
            0.0
        }
    }

    /// Whether a `mean` that misses the bound is so far out that luck cannot be the reason.
    pub(super) fn is_far_from(&self, mean: f64) -> bool {
        match (self.quantity.unit(), self.is_floor) {
            (Unit::Share, true) => 1.0 - mean > 2.0 * (1.0 - self.bound) + 0.01,
            (Unit::Share, false) => mean > 2.0 * self.bound + 0.01,
            (_, true) => mean < self.bound / 2.0,
            (Unit::Count, false) => mean > 2.0 * self.bound + 3.0,
            (Unit::Milliseconds | Unit::Bytes, false) => mean > 2.0 * self.bound,
        }
    }
}

/// A metric, or a sum such as `read_p99_ms+write_p99_ms`, to make as small or as large as can be.
/// By default it is the worse of the two availabilities, in the worst scenario.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Objective {
    /// None, by default.
    pub(super) terms: Vec<Quantity>,
    /// Whether more is better.
    pub maximize: bool,
}

impl Objective {
    /// What settles ties.
    pub(super) fn latency() -> Self {
        Self {
            terms: Vec::from([Metric::ReadP99, Metric::WriteP99].map(Quantity::Metric)),
            maximize: false,
        }
    }

    /// Whether the user named none.
    pub fn is_default(&self) -> bool {
        self.terms.is_empty()
    }
}

impl Default for Objective {
    fn default() -> Self {
        Self {
            terms: Vec::new(),
            maximize: true,
        }
    }
}

impl fmt::Display for Objective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_default() {
            true => f.write_str("min(read_availability,write_availability)"),
            false => self.terms.iter().format("+").fmt(f),
        }
    }
}

impl FromStr for Objective {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(Self {
            terms: text.split('+').map(Quantity::named).try_collect()?,
            maximize: false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_are_read_as_people_write_them() {
        for (text, meets, misses) in [
            ("write_availability>=0.999", 0.999, 0.9989),
            (" fresh_after_10ms >= 99.9 % ", 0.999, 0.9989),
            ("read_p99_ms<1.5s", 1499.0, 1500.0),
            ("lost_writes=0", 0.0, 0.1),
            ("read_availability==1", 1.0, 0.99),
            ("No_Stale_Reads", 0.0, 0.1),
        ] {
            let requirement: Requirement = text.parse().unwrap();
            assert!(
                requirement.is_met_by(meets) && !requirement.is_met_by(misses),
                "{text}"
            );
        }
        for (text, refusal) in [
            ("write_availability", "has no bound"),
            ("write_availabilty>0", "did you mean `write_availability`"),
            ("cap/split", "scenarios before --require"),
            ("stale_reads<5", "from 0 to 1"),
            ("messages=7", "needs one of"),
            ("messages<NaN", "no number"),
        ] {
            let error = text.parse::<Requirement>().unwrap_err().to_string();
            assert!(error.contains(refusal), "{error}");
        }
    }
}
