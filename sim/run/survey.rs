//! Finds out which buckets a scenario's scripts use, and how. Only a run shows that.

use std::borrow::Cow;

use ringsim_store::Map;

use super::{Options, run_with};
use crate::scenario::{Error, Scenario};

/// How many seeds are watched, from 1.
const SEEDS: u64 = 3;

/// `scenario` with its `script_requests`, for whoever tunes or verifies its buckets.
pub(crate) fn surveyed(scenario: &Scenario) -> Result<Cow<'_, Scenario>, Error> {
    if !scenario.has_unknown_requests() {
        return Ok(Cow::Borrowed(scenario));
    }
    let mut kinds = Map::default();
    for seed in 1..=SEEDS {
        let options = Options {
            journal: true,
            ..Options::default()
        };
        kinds.extend(run_with(scenario, seed, options)?.own.requests);
    }
    Ok(Cow::Owned(Scenario {
        script_requests: Some(kinds.into_values().collect()),
        ..scenario.clone()
    }))
}
