//! Means and intervals across seeds. Seeds are independent, which the requests of one run are not.

use serde::Serialize;

/// A figure across seeds, and its 95% interval. With one seed there is no interval, and all three
/// are equal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The mean of the runs' values or, for a percentile, that of all their requests.
    pub mean: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
    /// The number of seeds that had the metric, if not all did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seeds: Option<u64>,
}

/// A running mean and variance, by Welford's method, and the extremes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moments {
    pub count: u64,
    pub mean: f64,
    pub least: f64,
    pub most: f64,
    squares: f64,
}

impl Moments {
    pub fn add(&mut self, value: f64) {
        (self.least, self.most) = match self.count {
            0 => (value, value),
            _ => (self.least.min(value), self.most.max(value)),
        };
        self.count += 1;
        let step = value - self.mean;
        self.mean += step / self.count as f64;
        self.squares += step * (value - self.mean);
    }

    pub fn deviation(&self) -> f64 {
        (self.squares / self.count.saturating_sub(1).max(1) as f64).sqrt()
    }

    /// Half the width of Student's 95% interval; 0 for a single value.
    pub fn margin(&self) -> f64 {
        match self.count {
            0 | 1 => 0.0,
            count => student(count - 1) * self.deviation() / (count as f64).sqrt(),
        }
    }

    /// How far below and above the mean its 95% interval reaches. A few bad seeds often make most
    /// of a mean, and a sample without them is both too low and too sure, so that Student's interval
    /// covers some 85%. So the side of the longer tail gets three times its excess more, as an error.
    pub fn margins(&self) -> (f64, f64) {
        let excess = (self.most - self.mean) - (self.mean - self.least);
        let side = |excess: f64| match self.count {
            0 | 1 => 0.0,
            count => self.margin() + student(count - 1) * 3.0 * excess.max(0.0) / count as f64,
        };
        (side(-excess), side(excess))
    }

    /// For a metric that lies between 0 and `most`, in a cell of `seeds` seeds.
    pub fn estimate(&self, most: f64, seeds: u64) -> Estimate {
        let (mean, (below, above)) = (self.mean.clamp(0.0, most), self.margins());
        Estimate {
            mean,
            low: (mean - below).max(0.0),
            high: (mean + above).min(most),
            seeds: Some(self.count).filter(|count| *count < seeds),
        }
    }
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut moments = Self::default();
        values.into_iter().for_each(|value| moments.add(value));
        moments
    }
}

/// The 97.5th percentile of Student's t: a table, then the Cornish-Fisher series in `1 / freedom`.
fn student(freedom: u64) -> f64 {
    const TABLE: [f64; 6] = [12.7062, 4.3027, 3.1824, 2.7764, 2.5706, 2.4469];
    const SERIES: [f64; 5] = [1.959_964, 2.372_271, 2.822_499, 2.555_850, 1.589_534];
    let series = || (SERIES.iter().rev()).fold(0.0, |sum, term| sum / freedom as f64 + term);
    (TABLE.get(freedom as usize - 1).copied()).unwrap_or_else(series)
}

/// If none of `seeds` seeds shows something, then with 95% confidence the share of all seeds that
/// do is below this.
pub fn unseen_bound(seeds: u64) -> f64 {
    1.0 - libm::pow(0.05, 1.0 / seeds as f64)
}

#[cfg(test)]
mod tests {
    use ringsim_store::Cause;

    use super::*;

    #[test]
    fn intervals_match_published_tables() {
        for (freedom, t) in [(7, 2.3646), (9, 2.2622), (19, 2.0930), (100, 1.9840)] {
            assert!((student(freedom) - t).abs() < 2e-4, "{freedom}");
        }
        let estimate = Moments::from_iter([1.0, 2.0, 3.0, 4.0, 5.0]).estimate(4.5, 5);
        assert_eq!((estimate.mean, estimate.high), (3.0, 4.5));
        assert!((estimate.low - 1.0368).abs() < 1e-4);
        assert!((unseen_bound(100) - 0.0295).abs() < 1e-4);
    }

    /// Each of these turns a uniform draw into a run's figure, whose true mean is beside it.
    #[test]
    fn an_interval_of_twenty_seeds_covers_the_truth_and_stays_in_range() {
        type Figure = fn(f64) -> f64;
        let figures: [(Figure, f64); 4] = [
            (|draw| draw, 0.5),
            (|draw| libm::pow(draw, 9.0), 0.1),
            (|draw| 1.0 - libm::pow(draw, 9.0), 0.9),
            (|draw| f64::from(draw < 0.2), 0.2),
        ];
        for (figure, truth) in figures {
            let covers = |trial: &u64| {
                let runs = (0..20).map(|seed| figure(Cause(*trial).with(seed).fraction()));
                let Estimate { low, high, .. } = Moments::from_iter(runs).estimate(1.0, 20);
                assert!(0.0 <= low && high <= 1.0);
                (low..=high).contains(&truth)
            };
            let covered = (0..2000).filter(covers).count();
            assert!((1860..1990).contains(&covered), "{truth}: {covered}");
        }
    }

    #[test]
    fn equal_values_have_no_spread() {
        let estimate = Moments::from_iter([0.1; 7]).estimate(1.0, 9);
        assert_eq!(
            (estimate.low, estimate.mean, estimate.high),
            (0.1, 0.1, 0.1)
        );
        assert_eq!(estimate.seeds, Some(7));
    }
}
