//! A served session, written down as a scenario that replays it.

use std::time::Duration;

use ringsim_store::{Cause, Set, time::Nanos};
use tokio::time::Instant;

use crate::{
    run::{Sim, StepCauses},
    scenario::{Action, Error, Scenario, Step, StepExpect, Time, Until, Wait, limits},
};

/// Writes a recording out.
pub type Sink = Box<dyn Fn(&Scenario) -> Result<(), Error>>;

/// What a recording's steps may take up, so that its file can be loaded.
const MAX_BYTES: usize = limits::FILE_BYTES as usize / 4 * 3;
/// About what `at`, `background`, `save` and `context` add to a step's JSON, with TOML's spaces.
const STEP_OVERHEAD: usize = 75;
/// While serving, saving takes at most one part in this many of the time.
const SAVING_SHARE: u32 = 10;

/// A step's place in a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Entry(usize);

struct Taken {
    step: Step,
    cause: Cause,
    /// The step whose reply gave this one's context.
    giver: Option<Entry>,
    /// Whether it ended before the next began.
    is_alone: bool,
}

pub(super) struct Recording {
    /// In the order in which they began. A step that could not be run leaves a gap.
    steps: Vec<Option<Taken>>,
    bytes: usize,
    is_saved: bool,
    next_save: Instant,
    /// What has been warned about.
    warned: Set<String>,
    sink: Sink,
    warn: fn(&str),
}

impl Recording {
    pub fn new(sink: Sink, warn: fn(&str)) -> Recording {
        Recording {
            steps: Vec::new(),
            bytes: 0,
            is_saved: true,
            next_save: Instant::now(),
            warned: Set::default(),
            sink,
            warn,
        }
    }

    /// Warns, once, that the recording falls short.
    fn warn(&mut self, message: &str) {
        if self.warned.insert(message.into()) {
            (self.warn)(message);
        }
    }

    fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    /// Counts `bytes` more, and says whether they fit.
    fn fits(&mut self, bytes: usize) -> bool {
        self.bytes += if bytes > limits::VALUE_BYTES {
            MAX_BYTES + 1
        } else {
            bytes
        };
        if self.is_full() {
            self.warn("the recording ends here: a scenario file has no room for more");
        }
        !self.is_full()
    }

    /// Takes a step that begins `now`, unless the recording is full.
    pub fn begin(
        &mut self,
        mut step: Step,
        now: Nanos,
        cause: Cause,
        giver: Option<Entry>,
    ) -> Option<Entry> {
        let json = (!self.is_full()).then(|| serde_json::json!(step))?;
        if !self.fits(json.to_string().len() + STEP_OVERHEAD) {
            return None;
        }
        // A request so malformed that no step can say it, such as a search for nothing, has no
        // effect, and must not keep the file from loading.
        Step::from_json(&json).ok()?;
        step.at = Some(Time::from_nanos(now));
        self.steps.push(Some(Taken {
            step,
            cause,
            giver,
            is_alone: false,
        }));
        self.is_saved = false;
        Some(Entry(self.steps.len() - 1))
    }

    /// Notes that a step has ended, and what a replay of it must answer.
    pub fn end(&mut self, entry: Entry, expect: Option<StepExpect>) {
        let expect = expect.filter(|it| self.fits(serde_json::json!(it).to_string().len()));
        let is_last = entry.0 + 1 == self.steps.len();
        if let Some(taken) = &mut self.steps[entry.0] {
            taken.is_alone = is_last;
            taken.step.expect = taken.step.expect.take().or(expect);
        }
        self.is_saved = false;
    }

    /// Takes out a step that could not be run.
    pub fn cancel(&mut self, entry: Entry) {
        let taken = self.steps[entry.0].take();
        if taken.is_some_and(|it| it.step.action.nested().next().is_some()) {
            self.warn("a step failed part-way and is not recorded, so a replay may differ");
        }
        self.is_saved = false;
    }

    /// Keeps the file nearly current, so that it is of use even if the process is killed.
    pub fn save_if_due(&mut self, sim: &Sim) {
        if !self.is_saved && Instant::now() >= self.next_save {
            self.save(sim)
                .unwrap_or_else(|error| self.warn(error.message()));
        }
    }

    pub fn save(&mut self, sim: &Sim) -> Result<(), Error> {
        let began = Instant::now();
        let mut scenario = sim.scenario().clone();
        (scenario.steps, scenario.recorded) = (self.replay(sim), true);
        let saved = (self.sink)(&scenario);
        self.is_saved = saved.is_ok();
        let pause = if self.is_saved {
            began.elapsed() * SAVING_SHARE
        } else {
            Duration::from_secs(1)
        };
        self.next_save = began + pause;
        saved
    }

    /// The steps, joined up by their contexts. With the session's seed they draw what they drew.
    fn replay(&self, sim: &Sim) -> Vec<Step> {
        let taken = self.steps.iter().flatten();
        let givers: Set<Entry> = taken.filter_map(|it| it.giver).collect();
        let name = |entry: Entry| format!("#{}", entry.0 + 1);
        let (mut causes, mut steps) = (StepCauses::new(sim.cause("steps")), Vec::new());
        for (number, taken) in self.steps.iter().enumerate() {
            let Some(taken) = taken else { continue };
            let (entry, mut step) = (Entry(number), taken.step.clone());
            let is_concurrent =
                |giver: &Entry| self.steps[giver.0].as_ref().is_some_and(|it| !it.is_alone);
            // With another seed, the reply that gives the context may be later than it was.
            if let Some(giver) = taken.giver.filter(is_concurrent) {
                let wait = Action::Wait(Wait::Until(Until::Background(name(giver))));
                causes.draw(wait.name());
                steps.push(wait.into());
            }
            if causes.draw(step.action.name()) != taken.cause {
                step.pin_draws(taken.cause);
            }
            if sim.scenario().bucket_type.is_none() {
                step.bucket_type.take_if(|name| name == "default");
            }
            if !taken.is_alone {
                step.background.get_or_insert_with(|| name(entry));
            }
            let saves = givers.contains(&entry).then(|| name(entry));
            step.name_contexts(taken.giver.map(name), saves);
            if matches!(step.action, Action::Get { save: None }) {
                // It changes only the context, and every get over HTTP has it.
                step.params.store.deletedvclock = None;
            }
            steps.push(step);
        }
        steps
    }
}
