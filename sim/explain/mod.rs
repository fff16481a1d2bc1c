//! From a run's trace to why it came out as it did.
//!
//! A first run picks the subject. A second one, which is the same run, is watched, and the events
//! that concern the subject's keys are kept. The causes come from a walk back along those. The
//! seed is then run without each fault, and only those that the failure needs are blamed.

mod blame;
mod case;
mod diagram;
mod lookout;
mod needs;
mod own;
mod reason;
mod record;
mod reruns;
mod story;
mod subject;
mod walk;
mod watch;
mod words;

use ringsim_store::ring::{NodeId, Partition};
use serde::Serialize;

pub use diagram::{Arrow, Diagram, Span};
pub use reason::{Harm, Mark, Mechanism, Reason};
pub use reruns::{Effect, Rerun};
pub use story::{Holding, Moment};

use crate::history::{FaultPeriod, OpId};
use crate::run::{Failure, Status, run};
use crate::scenario::{Check, Error, Scenario, ScopedCheck};
use blame::{Trial, Verdicts};
use case::Case;
use story::Cast;
use subject::Subject;

/// The most faults that an explanation lists.
const FAULTS: usize = 40;

/// What to explain, and how far to go.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// The violation. By default it is a missed expectation, or else the gravest violation.
    pub check: Option<ScopedCheck>,
    /// Whether to try settings and an operator's remedies.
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
    /// For a failure of users' own code: the requests on its keys, each with its answer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<String>,
    /// The end of what that code printed, line by line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<String>,
    /// The causes, the nearest first.
    pub why: Vec<Reason>,
    /// Whether the anomaly lasted to the end of the run, if the run shows that.
    pub lasted: Option<bool>,
    /// What the run shows of that, in a sentence.
    pub afterwards: Option<String>,
    /// What else the record shows, on this key or another.
    pub besides: Vec<Reason>,
    /// What happened, in time order.
    pub story: Vec<Moment>,
    /// What the story leaves out.
    pub omitted: Option<String>,
    /// The vnode behind each name in a clock.
    pub actors: Vec<String>,
    /// The messages of the story's operations.
    pub diagram: Diagram,
    /// The operations of the story.
    pub operations: Vec<Span>,
    /// The faults in force during the story.
    pub faults: Vec<FaultPeriod>,
    /// The owner of each partition, when the subject began.
    pub owners: Vec<NodeId>,
    /// The partitions of the key's primaries.
    pub primaries: Vec<Partition>,
    /// What each setting or remedy that was tried does.
    pub reruns: Vec<Rerun>,
}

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
    let (whole, asked) = ((scenario, &run(scenario, seed)?), question.check);
    let option = (asked.as_ref()).map_or_else(String::new, |it| format!(" --check {it}"));
    let failure = Failure::pick(scenario, whole.1, asked.map(Failure::Check))?;
    let pared = failure
        .as_ref()
        .and_then(|it| own::pare(scenario, seed, it));
    let (scenario, run) = pared.as_ref().map_or(whole, |it| (&it.scenario, &it.run));
    let history = &run.history;
    let subject = &Subject::new(
        scenario,
        run,
        failure,
        pared.as_ref().map_or("", |it| &it.note),
    );
    let record = &watch::record(scenario, run, subject)?;
    let case = &Case::new(record, history, subject, subject.key);
    let trial = Trial {
        scenario,
        run,
        case,
    };
    let verdicts = trial.verdicts(&walk::why(case, &Verdicts::default()));
    let mut why = walk::why(case, &verdicts);
    trial.add_needs(&verdicts, &mut why);
    // A search or a job names no key, but its cause may.
    let key = subject.key.or(why.iter().find_map(|it| it.key));
    let case = &Case::new(record, history, subject, key);
    let besides = walk::besides(
        case,
        &why,
        scenario.workloads.is_empty() && scenario.program.is_none(),
    );
    let sequel = walk::sequel(case, &why);
    let lasted = sequel.as_ref().and_then(|it| it.lasted);

    let cast = Cast::new(case, &[&why[..], &besides].concat());
    let (story, omitted) = cast.story();
    let [first, last] = [story.first(), story.last()].map(|it| it.map_or(0, |it| it.at));
    let is_told = |it: &&FaultPeriod| it.start <= last && it.end.is_none_or(|end| end >= first);
    let faults = history.faults.iter().filter(is_told).take(FAULTS);
    let offender = subject.offender().unwrap_or(OpId::NONE);
    let ring = record.settings(offender).map(|it| it.ring.clone());
    let primaries = record.end(offender).map(|it| case.primaries(it));
    let others = (whole.1.checks.keys().copied()).filter(|&it| Some(it) != subject.violated());
    let trail = subject.violated().and_then(|it| run.own.trails.get(&it));
    Ok(Explanation {
        scenario: scenario.name().to_owned(),
        seed,
        command: scenario.command_with("explain", seed, &option),
        status: whole.1.status,
        check: subject.violated(),
        also_violated: others.filter(|&it| whole.1.violates(it)).collect(),
        key: key.map(|key| history.describe_key(key)),
        what: subject.what.clone(),
        requests: trail
            .map(|it| own::requests(run, it, subject.offender()))
            .unwrap_or_default(),
        output: run.own.shown_output(),
        lasted,
        afterwards: sequel.map(|it| it.sentence()),
        story,
        omitted: (omitted > 0).then(|| format!("Left out: {omitted} more on this key.")),
        actors: cast.actors(),
        diagram: cast.diagram(),
        operations: cast.spans(),
        faults: faults.cloned().collect(),
        owners: ring.unwrap_or(scenario.cluster.ring()).owners().to_vec(),
        primaries: primaries.iter().flatten().map(|it| it.0).collect(),
        // Remedies take thousands of runs, which is too many of a program.
        reruns: match question.reruns && scenario.program.is_none() && !why.is_empty() {
            true => reruns::try_remedies(
                Trial {
                    scenario: whole.0,
                    ..trial
                },
                &why,
                lasted == Some(true),
            ),
            false => Vec::new(),
        },
        why,
        besides,
    })
}
