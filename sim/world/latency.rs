//! Keyed draws from distributions of delay.

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use ringsim_store::protocol::{Reply, WorkClass};
use ringsim_store::ring::Partition;
use ringsim_store::time::{MICROSECOND, MILLISECOND, Nanos, SECOND};
use ringsim_store::{Cause, Message};

use crate::scenario::{Latency, Preset, TimeRange};

/// Heavy tails are cut off here, so that no message outlasts a run.
const LONGEST_TAIL: Nanos = 3600 * SECOND;

/// A uniform draw from a range of durations.
#[inline]
pub fn draw_from(range: TimeRange, cause: Cause) -> Nanos {
    cause.between(range.low.nanos(), range.high.nanos())
}

#[inline]
pub(super) fn draw(latency: &Latency, cause: Cause) -> Nanos {
    match latency {
        Latency::Uniform(range) => draw_from(*range, cause),
        shaped => draw_shaped(shaped, cause),
    }
}

/// How long a message takes within a node.
///
/// A vnode's answer to a read comes sooner when it has found nothing, and now and then takes as
/// long as one from another node. The shares for a node that `misses_peers` are fitted to Riak,
/// where an empty fallback beat the primary beside it in 66 reads of 100, and one on another node
/// did too in 10. In a whole cluster the local answer was always the first.
#[inline]
pub(super) fn draw_local(
    message: &Message,
    network: &Latency,
    misses_peers: impl Fn() -> bool,
    cause: Cause,
) -> Nanos {
    const LONGEST_STALL: Nanos = 3 * MILLISECOND;
    const RARELY: f64 = 0.005;
    let (longest, often) = match message {
        Message::Reply(.., Reply::Held(None)) => (12 * MICROSECOND, 0.08),
        Message::Reply(.., Reply::Held(_)) => (20 * MICROSECOND, 0.22),
        _ => return cause.between(2 * MICROSECOND, 20 * MICROSECOND),
    };
    let (usual, chance) = (
        cause.between(2 * MICROSECOND, longest),
        cause.with(1).fraction(),
    );
    match chance < RARELY || chance < often && misses_peers() {
        true => {
            usual + (draw(network, cause.with(2)) + draw(network, cause.with(5))).min(LONGEST_STALL)
        }
        false => usual,
    }
}

fn draw_shaped(latency: &Latency, cause: Cause) -> Nanos {
    let tailed = |nanos: f64| (nanos as Nanos).min(LONGEST_TAIL);
    match latency {
        Latency::Uniform(range) => draw_from(*range, cause),
        Latency::Exponential { mean } => tailed(mean.nanos() as f64 * exponential(cause)),
        Latency::Pareto { scale, shape } => tailed(scale.nanos() as f64 * pareto(*shape, cause)),
        Latency::LogNormal { median, sigma } => {
            let normal: f64 = { cause }.sample(StandardNormal);
            tailed(median.nanos() as f64 * libm::exp(sigma * normal))
        }
        Latency::Mixture(parts) => {
            let mut left = cause.fraction() * parts.iter().map(|part| part.0).sum::<f64>();
            let mut parts = parts.iter();
            let last = parts.next_back();
            let part = parts.find(|(weight, _)| {
                left -= weight;
                left < 0.0
            });
            part.or(last)
                .map_or(0, |(_, part)| draw(part, cause.with(2)))
        }
        Latency::Percentiles(points) => {
            let at = cause.fraction() * 100.0;
            let around = points.array_windows().find(|[_, high]| at <= high.0);
            around.map_or(0, |[low, high]| {
                let rise = (high.1.nanos() - low.1.nanos()) as f64;
                low.1.nanos() + (rise * (at - low.0) / (high.0 - low.0)) as Nanos
            })
        }
    }
}

/// `rand_distr` gives the standard distributions, and `libm` scales them: the crate's own scaling
/// uses the platform's mathematics as soon as any other crate turns on `num-traits/std`.
fn exponential(mut cause: Cause) -> f64 {
    cause.sample(Exp1)
}

fn pareto(shape: f64, cause: Cause) -> f64 {
    libm::exp(exponential(cause) / shape)
}

/// A mixture of a Pareto body and an exponential tail, in milliseconds, as fitted by Bailis et
/// al. in "Probabilistically Bounded Staleness for Practical Partial Quorums" (VLDB 2012).
struct Fit {
    pareto_weight: f64,
    scale: f64,
    shape: f64,
    rate: f64,
}

impl Fit {
    const SSD: Fit = Fit::new(0.9122, 0.235, 10.0, 1.66);
    const DISK: Fit = Fit::new(0.38, 1.05, 1.51, 0.183);
    const YAMMER_WRITE: Fit = Fit::new(0.939, 3.0, 3.35, 0.0028);
    const YAMMER_OTHER: Fit = Fit::new(0.982, 1.5, 3.8, 0.0217);

    const fn new(pareto_weight: f64, scale: f64, shape: f64, rate: f64) -> Fit {
        Fit {
            pareto_weight,
            scale,
            shape,
            rate,
        }
    }

    fn draw(&self, cause: Cause) -> Nanos {
        let millis = match cause.with(2).fraction() < self.pareto_weight {
            true => self.scale * pareto(self.shape, cause),
            false => exponential(cause) / self.rate,
        };
        ((millis * MILLISECOND as f64) as Nanos).min(LONGEST_TAIL)
    }
}

const BETWEEN_DATA_CENTRES: Nanos = 75 * MILLISECOND;
const HOME_BITS: u64 = 0xffff;

/// Under the `wan` preset each operation has one of its replicas at home. Its cause carries that
/// partition, because all of its messages carry the cause.
pub(super) fn at_home(cause: Cause, partition: Partition) -> Cause {
    Cause(cause.0 & !HOME_BITS | u64::from(partition))
}

/// The delay of one message of `operation` under a preset.
pub(super) fn draw_preset(
    preset: Preset,
    message: &Message,
    local: bool,
    operation: Cause,
    cause: Cause,
) -> Nanos {
    let replica = message.partition();
    let writes = matches!(message, Message::Vnode { task, .. } if task.class() == WorkClass::Write);
    let fit = match (preset, writes) {
        (Preset::LnkdDisk | Preset::Wan, true) => Fit::DISK,
        (Preset::Ymmr, true) => Fit::YAMMER_WRITE,
        (Preset::Ymmr, false) => Fit::YAMMER_OTHER,
        _ => Fit::SSD,
    };
    let near = replica.map_or(local, |partition| {
        at_home(operation, partition) == operation
    });
    match preset == Preset::Wan && !near {
        true => fit.draw(cause) + BETWEEN_DATA_CENTRES,
        false => fit.draw(cause),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn each_distribution_has_its_quantiles() {
        let mixed = json!([{"weight": 8, "latency": "1ms"}, {"weight": 2, "latency": "9ms"}]);
        for (latency, median, p90) in [
            (json!("1ms..3ms"), 2.0, 2.8),
            (json!({"exponential": "2ms"}), 1.386, 4.605),
            (
                json!({"pareto": {"scale": "1ms", "shape": 2}}),
                1.414,
                3.162,
            ),
            (
                json!({"lognormal": {"median": "2ms", "sigma": 1}}),
                2.0,
                7.2,
            ),
            (json!({ "mixture": mixed }), 1.0, 9.0),
            (
                json!({"percentiles": {"p50": "1ms", "max": "6ms"}}),
                1.0,
                5.0,
            ),
        ] {
            let latency: Latency = from_value(latency).unwrap();
            let mut draws: Vec<_> = (0..40_000)
                .map(|n| draw(&latency, Cause(1).with(n)))
                .collect();
            draws.sort_unstable();
            for (at, expected) in [(20_000, median), (36_000, p90)] {
                let ratio = draws[at] as f64 / MILLISECOND as f64 / expected;
                assert!((0.96..1.04).contains(&ratio), "{latency:?}: {ratio}");
            }
        }
    }
}
