//! The share of requests that succeed: in all, and in the worst stretch of a run.

use derive_more::AddAssign;
use serde::{Deserialize, Serialize};

/// The length of the worst stretch, in nanoseconds.
const STRETCH: u64 = 10_000_000_000;

/// How many requests there were, and how many succeeded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, AddAssign)]
pub struct Served {
    /// Requests that ended.
    pub requests: u64,
    /// Those that succeeded.
    pub succeeded: u64,
}

impl Served {
    pub(super) fn add(&mut self, succeeded: bool) {
        self.requests += 1;
        self.succeeded += u64::from(succeeded);
    }

    /// The share that succeeded, if there were any.
    pub fn share(self) -> Option<f64> {
        ratio(self.succeeded, self.requests)
    }
}

pub(super) fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// The lowest share of successes in any 10 seconds between the first request and the last.
/// `requests` has, in order, when each was sent and whether it succeeded.
pub(super) fn worst_share(requests: &[(u64, bool)]) -> f64 {
    let (mut worst, mut inside, mut end) = (1.0, Served::default(), 0);
    for (at, &(from, succeeded)) in requests.iter().enumerate() {
        while let Some(next) = requests.get(end).filter(|next| next.0 < from + STRETCH) {
            inside.add(next.1);
            end += 1;
        }
        // No stretch can part requests that were sent at one time.
        if at == 0 || requests[at - 1].0 < from {
            worst = inside.share().map_or(worst, |share| share.min(worst));
            if end == requests.len() {
                break;
            }
        }
        inside.requests -= 1;
        inside.succeeded -= u64::from(succeeded);
    }
    worst
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_stretch_may_start_at_any_time_but_is_whole() {
        let worst = |failing: std::ops::Range<u64>, seconds: u64| {
            let request = |second| (second * STRETCH / 10, !failing.contains(&second));
            worst_share(&Vec::from_iter((0..seconds).map(request)))
        };
        assert_eq!(worst(17..23, 60), 0.4);
        assert_eq!(worst(59..60, 60), 0.9);
        assert_eq!(worst(3..4, 4), 0.75);
    }
}
