//! What is concluded of one check: a counterexample with what it needs, or the bound that has none.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use itertools::Itertools;
use ringsim_store::Error;
use ringsim_store::protocol::trace::{Note, Sequel};
use ringsim_store::time::{MILLISECOND, Nanos};
use serde::{Deserialize, Serialize};

use super::bound::Bound;
use super::faults::{FIRST_TIMER, Faults, Kind};
use super::stage::HOP;
use crate::check::Verdict;
use crate::explore::shrink_steps;
use crate::history;
use crate::run::{Options, Run, run, run_with};
use crate::scenario::{Check, Scenario};
use crate::trace::{Event, What};
use crate::words::listed;

/// A link that is held up for less than this is only slow, unless a request times out sooner. An
/// ensemble's round, the shortest wait of the store's that can change an answer, outlasts it.
const LONGEST_DELAY: Nanos = 450 * MILLISECOND;

/// Of two counterexamples, that of the lower rank applies to more users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Rank {
    Plain,
    /// A forwarded put is retried.
    Retry,
    Delete,
}

/// Something without which a counterexample would not be one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    /// A client deletes the key.
    Delete,
    /// A forwarded put is sent to a second coordinator.
    Retry,
    /// A link is held up, but only for a moment.
    SlowLink,
    /// One is held up until a timer fires, for under three seconds.
    ShortStall,
    /// One is held up for longer.
    Stall,
    /// A node is frozen.
    Pause,
    /// Any other fault.
    #[serde(untagged)]
    Fault(Kind),
}

impl Need {
    /// Those that a run shows: all but [`Need::Retry`].
    fn of(run: &Run) -> Vec<Need> {
        let ops = run.history.ops().iter();
        let timed_out = ops.filter(|it| run.history.error(it) == Some(Error::Timeout.name()));
        let first_timer = (timed_out.map(|it| it.end - it.start)).fold(LONGEST_DELAY, Nanos::min);
        let faults = run.history.faults.iter().filter_map(|fault| {
            Some(match fault.kind.as_str() {
                "hold" => match fault.end.unwrap_or(run.elapsed) - fault.start {
                    // A hold may begin a few hops into the request that it makes late.
                    held if held + 10 * HOP < first_timer => Need::SlowLink,
                    ..FIRST_TIMER => Need::ShortStall,
                    _ => Need::Stall,
                },
                "pause" => Need::Pause,
                other => Need::Fault(other.parse::<Faults>().ok()?.counted().next()?),
            })
        });
        let delete = run
            .history
            .has(history::Kind::Delete)
            .then_some(Need::Delete);
        let mut needs = Vec::from_iter(faults.chain(delete).sorted().dedup());
        let is_hold = |it: &Need| (Need::SlowLink..=Need::Stall).contains(it);
        let longest = needs.iter().copied().rfind(is_hold);
        needs.retain(|it| !is_hold(it) || Some(*it) == longest);
        needs
    }

    fn is_allowed_by(self, faults: Faults) -> bool {
        match self {
            Need::Delete | Need::Retry | Need::SlowLink => true,
            Need::ShortStall | Need::Stall | Need::Pause => faults.has(Kind::Stall),
            Need::Fault(kind) => faults.has(kind),
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Need::Delete => "a delete",
            Need::Retry => "a retried forward",
            Need::SlowLink => "a slow link",
            Need::ShortStall => "a link that stalls until a timer fires",
            Need::Stall | Need::Fault(Kind::Stall) => "a link that stalls for over 3 s",
            Need::Pause => "a node that freezes",
            Need::Fault(Kind::Partition) => "a partition",
            Need::Fault(Kind::Kill) => "a crash",
            Need::Fault(Kind::PowerOff) => "a power cut",
            Need::Fault(Kind::Wipe) => "a wiped disk",
            Need::Fault(Kind::Skew) => "a wrong clock",
        })
    }
}

/// A scenario that has been seen to violate a check, and has yet to be shrunk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Lead {
    pub check: Check,
    pub rank: Rank,
    /// What it has of a bound, if the systematic search found it.
    pub size: Option<Bound>,
    pub toml: String,
}

impl Lead {
    /// Whether `run` violates `check` with no more than `faults`.
    pub fn is_fair(run: &Run, check: &Check, faults: Faults) -> bool {
        run.violates(*check) && Need::of(run).iter().all(|it| it.is_allowed_by(faults))
    }

    /// The rank of `scenario`, if its `run` [is fair](Lead::is_fair).
    pub fn judge(scenario: &Scenario, run: &Run, check: &Check, faults: Faults) -> Option<Rank> {
        Lead::is_fair(run, check, faults).then(|| match run.history.has(history::Kind::Delete) {
            true => Rank::Delete,
            false if needs_retry(scenario, check) => Rank::Retry,
            false => Rank::Plain,
        })
    }

    /// Its scenario as a file, shrunk or as it is.
    pub fn example(&self, shrinks: bool) -> Option<Example> {
        let mut scenario: Scenario = self.toml.parse().ok()?;
        scenario.expect.violated = vec![self.check.into()];
        let first = run(&scenario, scenario.seed).ok()?;
        // Without a release or a timeout it would be shorter, and would seem to need more.
        let longest_stall = |run: &Run| {
            let stalls = Need::of(run).into_iter();
            let stalls = stalls.filter(|it| (Need::ShortStall..=Need::Pause).contains(it));
            stalls.max().map(|it| it.min(Need::Stall))
        };
        let most = longest_stall(&first);
        let admits = move |run: &Run| longest_stall(run) <= most;
        let shrunk = shrinks.then(|| shrink_steps(scenario.clone(), self.check, Rc::new(admits)));
        let (text, scenario, run) = match shrunk.flatten() {
            Some(shrunk) => (
                shrunk.to_text("counterexample.toml"),
                shrunk.scenario,
                shrunk.run,
            ),
            None => (scenario.to_toml(), scenario, first),
        };
        let mut needs = Need::of(&run);
        needs.extend(needs_retry(&scenario, &self.check).then_some(Need::Retry));
        needs.sort();
        let witness = run.finding(&self.check.into())?.witness.as_ref();
        Some(Example {
            check: self.check,
            witness: witness.map(|it| it.text.clone()).unwrap_or_default(),
            steps: scenario.steps.len(),
            needs,
            text,
        })
    }
}

/// Whether a forward is retried, and the violation goes when none is.
fn needs_retry(scenario: &Scenario, check: &Check) -> bool {
    let has_retried = Rc::new(Cell::new(false));
    let seen = has_retried.clone();
    let observer = move |event: &Event| {
        if matches!(event.what, What::Noted(Note::Continued(Sequel::Retry))) {
            seen.set(true);
        }
    };
    let options = Options {
        observer: Some(Box::new(observer)),
        ..Options::default()
    };
    if run_with(scenario, scenario.seed, options).is_err() || !has_retried.get() {
        return false;
    }
    let mut without = scenario.clone();
    without.cluster.retry_put_coordinator_failure = false;
    (without.steps.iter_mut()).for_each(|it| it.params.store.retry_put_coordinator_failure = None);
    run(&without, without.seed).is_ok_and(|run| !run.violates(*check))
}

/// A counterexample, ready to be shown.
#[derive(Clone, Debug)]
pub(super) struct Example {
    pub check: Check,
    pub text: String,
    pub witness: String,
    pub steps: usize,
    pub needs: Vec<Need>,
}

impl Example {
    pub fn fits(&self, faults: Faults) -> bool {
        self.needs.iter().all(|it| it.is_allowed_by(faults))
    }

    /// Of two, the one with less applies to more users, or is sooner read.
    pub fn rarity(&self) -> impl Ord + use<> {
        let has = |need| self.needs.contains(&need);
        let faults = self
            .needs
            .iter()
            .filter(|it| !it.is_allowed_by(Faults::DELAY));
        (
            has(Need::Delete),
            has(Need::Retry),
            faults.count(),
            self.steps,
        )
    }
}

/// What is known of one check under some kinds of fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// The kinds of fault.
    pub faults: Faults,
    /// The check.
    pub check: Check,
    /// It `holds` only within `bound`, and is `unknown` if the budget ran out first.
    pub verdict: Verdict,
    /// Whether every counterexample that was found has a delete.
    pub needs_delete: bool,
    /// What the counterexample needs.
    pub needs: Vec<Need>,
    /// A whole scenario, in TOML.
    pub counterexample: Option<String>,
    /// What goes wrong in it, in a sentence.
    pub witness: Option<String>,
    /// How many steps it has.
    pub steps: Option<usize>,
    /// The widest bound that was searched to its end, or else the one that was not.
    pub bound: Bound,
    /// Other bounds that were searched to their ends, and that are not within that one.
    pub other_bounds: Vec<Bound>,
    /// Whether a run of the search broke the check, which the simulator then did not repeat.
    pub is_doubted: bool,
    /// How many states were searched.
    pub states: u64,
    /// How many random scripts were run.
    pub seeds: u64,
}

impl Finding {
    /// What its counterexample needs, as words.
    pub fn needs_in_words(&self) -> String {
        match self.needs.is_empty() {
            true => "no fault at all".to_owned(),
            false => listed(&self.needs),
        }
    }
}
