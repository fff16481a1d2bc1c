//! From a run's causal record to the story of why it came out as it did.
//!
//! A first run picks the subject. A second one, which is the same run, is watched, and what
//! concerns the subject's key is kept. Every sentence comes from that record.

mod case;
mod diagram;
mod fate;
mod reasons;
mod record;
mod reruns;
mod story;
mod subject;
mod watch;
mod words;

use ringsim_store::ring::{NodeId, Partition};
use ringsim_store::time::Nanos;
use serde::Serialize;

pub use diagram::{Arrow, Diagram, Span};
pub use reasons::{Mechanism, Reason};
pub use reruns::{Effect, Rerun};
pub use story::{Holding, Moment};

use crate::history::FaultPeriod;
use crate::run::{Options, Status, run_with};
use crate::scenario::{Check, Error, Scenario};
use case::Case;
use subject::Subject;

/// What to explain, and how far to go.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// The violation. By default it is a missed expectation, or else the gravest violation.
    pub check: Option<crate::scenario::ScopedCheck>,
    /// Whether to run the seed again with single settings changed.
    pub reruns: bool,
}

/// Why a run came out as it did. Its size does not grow with the run's.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    /// The scenario's name.
    pub scenario: String,
    /// The seed.
    pub seed: u64,
    /// The command that gives this explanation.
    pub command: String,
    /// Whether the run met its expectations.
    #[serde(skip)]
    pub status: Status,
    /// The violated check that is explained, if one is.
    pub check: Option<Check>,
    /// The other checks that the run violates.
    pub also_violated: Vec<Check>,
    /// The key concerned, with its bucket.
    pub key: Option<String>,
    /// What is explained, in a sentence.
    pub what: String,
    /// The causes, the nearest first.
    pub why: Vec<Reason>,
    /// What else the record shows, on this key or another.
    pub besides: Vec<Reason>,
    /// What happened, in time order.
    pub story: Vec<Moment>,
    /// What the story leaves out.
    pub omitted: Option<String>,
    /// The vnode behind each letter in a clock.
    pub actors: Vec<String>,
    /// The messages of the story's operations.
    pub diagram: Diagram,
    /// The operations on the key around the subject.
    pub operations: Vec<Span>,
    /// The faults in force during the story.
    pub faults: Vec<FaultPeriod>,
    /// The owner of each partition, when the subject began.
    pub owners: Vec<NodeId>,
    /// The partitions of the key's primaries.
    pub primaries: Vec<Partition>,
    /// What single changes of setting do to this seed.
    pub reruns: Vec<Rerun>,
}

/// A stretch of simulated time, with both ends.
type Period = std::ops::RangeInclusive<Nanos>;

/// Explains one seed of a scenario. Reruns use the current rayon pool.
///
/// ```
/// use ringsim::explain::{Mechanism, Question, explain};
///
/// let scenario = ringsim::Scenario::load("incidents/lww-loss-on-healthy-cluster")?;
/// let explanation = explain(&scenario, 1, Question::default())?;
/// assert_eq!(explanation.why[0].mechanism, Mechanism::LaterTimestamp);
/// # Ok::<(), ringsim::scenario::Error>(())
/// ```
///
/// # Errors
/// If the scenario cannot run, or does not violate the check that is asked about.
pub fn explain(scenario: &Scenario, seed: u64, question: Question) -> Result<Explanation, Error> {
    let journal = Options {
        journal: true,
        ..Options::default()
    };
    let run = run_with(scenario, seed, journal)?;
    let subject = Subject::pick(scenario, &run, question.check.clone())?;
    let (record, others) = watch::record(scenario, &run, &subject)?;

    let case = Case::new(scenario, &run.history, &subject, &record);
    let (why, mut besides) = reasons::find(&case);
    let cast = case.cast(why.iter().chain(&besides));
    for other in &others {
        let case = Case::new(scenario, &run.history, &subject, other);
        besides.extend(reasons::elsewhere(&case, why.iter().chain(&besides)));
    }
    let (story, omitted) = story::tell(&case, &cast);
    let period = story.first().map_or(0, |it| it.at)..=story.last().map_or(0, |it| it.at);
    let began = subject.ops.first().map_or(0, |it| run.history[it.op].start);
    let others = (run.checks.keys().copied()).filter(|&it| Some(it) != subject.check);
    let diagram = diagram::messages(&case, &cast, why.first().map_or(&[], |it| &it.operations));
    Ok(Explanation {
        scenario: scenario.name().to_owned(),
        seed,
        command: scenario.command("explain", seed)
            + &(question.check.as_ref())
                .map_or_else(String::new, |check| format!(" --check {check}")),
        status: run.status,
        check: subject.check,
        also_violated: others.filter(|&it| run.violates(it)).collect(),
        key: record.key_id.map(|key| run.history.describe_key(key)),
        what: subject.what.clone(),
        why,
        besides,
        story,
        omitted,
        actors: case.actors(),
        diagram,
        operations: diagram::spans(&case, &cast, &period),
        faults: case.faults_during(&period).take(40).cloned().collect(),
        owners: record.ring_at(began).owners().to_vec(),
        primaries: (case.primaries(began).iter().map(|it| it.partition)).collect(),
        reruns: match question.reruns {
            true => reruns::try_settings(scenario, &run, &subject, &record.props),
            false => Vec::new(),
        },
    })
}
