//! Runs lists of steps, and keeps what one step leaves for the next.

use std::ops::Range;
use std::rc::Rc;

use ringsim_store::ring::NodeId;
use ringsim_store::time::{MILLISECOND, Nanos};
use ringsim_store::{Cause, Key, Map};
use serde::Serialize;

use super::backup::Backup;
use super::chaos::Work;
use super::requests::Saved;
use super::tasks::Lock;
use super::{Answer, Origin, Remark, Sim};
use crate::scenario::{Action, Error, Place, Role, Step, Until, Wait, timing_of};
use crate::world::{World, draw_from};

/// The most unmet expectations and warnings that a run keeps, since a `repeat` can make many.
const REMARKS: usize = 100;

/// What became of one step.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StepReport {
    /// The step's `do`.
    #[serde(rename = "do")]
    pub action: &'static str,
    /// What it answered.
    #[serde(flatten)]
    pub answer: Answer,
    /// The simulated time that it took.
    pub elapsed_ms: f64,
    /// Whether its expectation, and those of the steps within it, were met.
    pub met: bool,
    /// How its own expectation was not met.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unmet: Option<String>,
    /// When it began.
    #[serde(skip)]
    pub started: Nanos,
    /// The operations that began while it ran. If it is a request, the first is its own.
    #[serde(skip)]
    pub(crate) ops: Range<u32>,
    /// The key of its draws: the `timing` that repeats them.
    #[serde(skip)]
    pub cause: Cause,
}

/// The keys of the draws of one list's steps.
pub struct StepCauses {
    list: Cause,
    counts: Map<&'static str, u64>,
}

impl StepCauses {
    /// For a list that draws from `list`.
    pub fn new(list: Cause) -> StepCauses {
        let counts = Map::default();
        StepCauses { list, counts }
    }

    /// The key for the list's next step, whose `do` is `action`.
    pub fn draw(&mut self, action: &'static str) -> Cause {
        let count = self.counts.entry(action).or_default();
        *count += 1;
        self.list.named(action).with(*count)
    }
}

/// What steps leave behind.
#[derive(Default)]
pub(super) struct Notebook {
    pub roles: Map<(Key, Role), NodeId>,
    pub contexts: Map<String, Saved>,
    /// By the name of the step that took them.
    pub backups: Map<Option<String>, Backup>,
    /// Held while the cluster's members are being changed.
    pub operator: Option<Rc<Lock>>,
    /// Each is held for as long as a background step of its name runs.
    backgrounds: Map<String, Rc<Lock>>,
    /// The steps that have begun and not ended, by the order in which they began.
    under_way: std::collections::BTreeMap<u64, Place>,
    begun: u64,
    pub work: Work,
    /// By the scenario's top-level steps.
    pub reports: Vec<Option<StepReport>>,
    /// The keys of the draws of the steps that are passed over.
    pub without: Vec<Cause>,
    pub misses: Vec<Remark>,
    pub warnings: Vec<Remark>,
    /// The top-level steps within which an expectation was not met.
    pub spoilt: ringsim_store::Set<usize>,
}

impl Notebook {
    pub fn current(&self) -> Option<Place> {
        self.under_way.values().next_back().cloned()
    }
}

impl Sim {
    /// Runs `steps` in order. Each draws from `cause`, its `do`, and how many such came before it,
    /// so that taking out a fault leaves the requests' draws as they were.
    pub async fn run_steps(&self, steps: &[Step], cause: Cause) -> Result<(), Error> {
        self.run_list(steps, cause, false).await
    }

    pub(super) async fn run_list(
        &self,
        steps: &[Step],
        cause: Cause,
        top: bool,
    ) -> Result<(), Error> {
        let mut causes = StepCauses::new(cause);
        for (at, step) in steps.iter().enumerate() {
            let cause = causes.draw(step.action.name());
            let slot = top.then_some(at);
            if let Some(time) = step.at.filter(|time| time.nanos() > self.now()) {
                self.sleep_until(time.nanos()).await;
                // A reply that arrives at this very instant comes first: the step may need it.
                self.alarm(time.nanos()).await;
            }
            let Some(name) = &step.background else {
                self.run_and_file(step, cause, slot).await?;
                if at + 1 < steps.len() {
                    self.gap(cause).await;
                }
                continue;
            };
            let lock = self.lock();
            let held = (self
                .notebook()
                .backgrounds
                .entry(name.clone())
                .or_insert(lock))
            .join();
            let (sim, step) = (self.clone(), step.clone());
            self.spawn_work(Nanos::MAX, async move {
                let _held = held;
                sim.run_and_file(&step, cause, slot).await
            });
            // Lets the new task take its first turn before the next step does.
            self.yield_now().await;
        }
        Ok(())
    }

    async fn gap(&self, cause: Cause) {
        self.sleep(draw_from(self.scenario().gap, cause.named("gap")))
            .await;
    }

    async fn run_and_file(
        &self,
        step: &Step,
        cause: Cause,
        slot: Option<usize>,
    ) -> Result<(), Error> {
        let report = Box::pin(self.step(step, cause)).await?;
        if let Some(slot) = slot {
            self.notebook().reports[slot] = Some(report);
        }
        Ok(())
    }

    /// Runs one step to its end, whatever its `at` and `background` say, and judges its answer.
    pub async fn step(&self, step: &Step, cause: Cause) -> Result<StepReport, Error> {
        let cause = Cause(step.timing.unwrap_or(timing_of(cause)));
        let (started, number) = (self.now(), self.notebook().begun);
        self.expect_by(started);
        self.notebook().begun += 1;
        self.notebook().under_way.insert(number, step.place.clone());
        let op_count = || self.recorder().history.ops().len() as u32;
        let first = op_count();
        let answer = self.perform(step, cause).await;
        let ops = first..op_count();
        self.notebook().under_way.remove(&number);
        let (answer, elapsed) = (answer?, self.now() - started);
        let unmet = match &step.expect {
            Some(expect) => self.shortfall(step, expect, &answer, elapsed)?,
            None => None,
        };
        if let Some(message) = &unmet {
            self.miss(step, message, ops.clone());
        }
        Ok(StepReport {
            action: step.action.name(),
            answer,
            elapsed_ms: elapsed as f64 / MILLISECOND as f64,
            met: unmet.is_none(),
            unmet,
            started,
            ops,
            cause,
        })
    }

    pub(super) async fn perform(&self, step: &Step, cause: Cause) -> Result<Answer, Error> {
        match &step.action {
            _ if self.notebook().without.contains(&cause) => {}
            Action::Put(_)
            | Action::Get { .. }
            | Action::Delete { .. }
            | Action::Update { .. }
            | Action::Ping => return self.request_step(step, cause).await,
            Action::Fill(fill) => return self.fill(step, fill, cause).await,
            Action::Index(query) => return self.index_step(step, query, cause).await,
            Action::Keys { .. } => return self.keys_step(step, cause).await,
            Action::Buckets => return self.buckets_step(step, cause).await,
            Action::Search(search) => return self.search_step(step, search, cause).await,
            Action::Mapred { job, .. } => return self.mapred(step, job, cause).await,
            Action::Walk { links } => return self.walk(step, links, cause).await,
            Action::SearchIndex {
                index,
                schema,
                n_val,
                delete,
            } => {
                let changed = match delete {
                    true => self
                        .world()
                        .try_configure(|catalog| catalog.delete_search_index(index))
                        .map_err(|it| it.to_string()),
                    false => self.make_search_index(index, schema.as_deref(), *n_val),
                };
                changed.map_err(|why| self.error_in(step, why))?;
            }
            Action::Coverage { node, participate } => {
                self.set_coverage(step, node, *participate)?
            }
            Action::Join { .. }
            | Action::Leave { .. }
            | Action::Replace { .. }
            | Action::ForceRemove { .. }
            | Action::Down { .. } => return self.membership_step(step, cause).await,
            Action::Repair { node, partition } => {
                return self.repair(step, node, *partition, cause);
            }
            Action::Backup => return self.backup(step),
            Action::Restore => return self.restore(step, cause).await,
            Action::Peek => return self.peek(step),
            Action::Props {
                props,
                reset,
                whole_type,
            } => {
                return self
                    .set_props(step, props, *reset, *whole_type, cause)
                    .await;
            }
            Action::Wait(Wait::For(time)) => {
                self.sleep(draw_from(*time, cause.named("length"))).await
            }
            Action::Wait(Wait::Until(until)) => self.wait_until(step, until).await?,
            Action::Repeat { times, steps } => {
                for round in 0..*times {
                    if round > 0 {
                        self.gap(cause.with(round)).await;
                    }
                    Box::pin(self.run_steps(steps, cause.with(round))).await?;
                }
            }
            _ => self.fault(step, cause)?,
        }
        Ok(Answer::default())
    }

    /// Who sends a step's request, and to which node.
    pub fn origin_of(&self, step: &Step, cause: Cause) -> Result<Origin, Error> {
        let client = self.client(step.client.as_deref().unwrap_or("steps"));
        Ok(Origin {
            timeout: step.client_timeout.map(|timeout| timeout.nanos()),
            ..Origin::new(client, self.via_of(step)?, cause)
        })
    }

    async fn wait_until(&self, step: &Step, until: &Until) -> Result<(), Error> {
        let condition = match until {
            Until::Detection => |world: &mut World| world.has_detected(),
            Until::Handoff => |world: &mut World| world.has_handed_off(),
            Until::Quiet => World::is_quiet,
            Until::Background(name) => {
                let lock = self.notebook().backgrounds.get(name).cloned();
                let unknown =
                    || self.error_in(step, format!("no background step is called `{name}`"));
                lock.ok_or_else(unknown)?.take().await;
                return Ok(());
            }
        };
        self.wait_for(condition).await;
        Ok(())
    }

    /// Waits until `condition` holds. It is looked at only after something has happened, and less
    /// often as the wait goes on, so the wait may be a sixty-fourth longer than it had to be.
    pub async fn wait_for(&self, mut condition: impl FnMut(&mut World) -> bool) {
        let began = self.now();
        while !condition(&mut self.world()) {
            let now = self.now();
            let next = self.world().next_time().unwrap_or(now);
            self.alarm(next.max(now + 1 + (now - began) / 64)).await;
        }
    }

    fn miss(&self, step: &Step, message: &str, ops: Range<u32>) {
        let mut notebook = self.notebook();
        notebook.spoilt.extend(step.place.top_level());
        if notebook.misses.len() < REMARKS {
            let message = format!("`{}`: {message}", step.action.name());
            let remark = Remark::new(step.place.clone(), message);
            notebook.misses.push(Remark { ops, ..remark });
        }
    }

    /// Points something out about a step of the scenario's own.
    pub fn warn(&self, place: &Place, message: String) {
        let warnings = &mut self.notebook().warnings;
        let known = |warning: &Remark| warning.place.as_ref() == place.as_ref();
        if place.0.is_some() && warnings.len() < REMARKS && !warnings.iter().any(known) {
            warnings.push(Remark::new(place.clone(), message));
        }
    }
}
