//! The stages through which a job's or a walk's items flow, with their functions resolved.

use std::sync::Arc;

use serde_json::Value;

use super::error::excerpt;
use super::functions::{Call, Function, Functions, MapInput};
use super::{Action, Callee, Code, Input, Job, JobError, LinkFilter, WalkStep, erlang, view};
use crate::ring::Partition;
use crate::time::Micros;
use crate::{Key, Map, Object};

/// How many new inputs make a reduce phase call its function.
const REDUCE_BATCH: usize = 20;

/// What every node needs to know to work on a job.
#[derive(Debug, PartialEq)]
pub(crate) struct Plan {
    /// The first is always [`Work::Source`].
    pub stages: Vec<Stage>,
    /// The vnode that runs every reduce phase.
    pub reducer: Partition,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Stage {
    /// The number by which results and errors know this stage.
    pub phase: usize,
    pub work: Work,
    /// Whether its outputs go to the client, as well as to the next stage.
    pub keep: bool,
}

impl Stage {
    fn new(phase: usize, work: Work, keep: bool) -> Stage {
        Stage { phase, work, keep }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Work {
    /// Passes on the job's inputs, on the node that received it.
    Source,
    /// Maps, and perhaps reduces each vnode's outputs before they leave it.
    Map(Mapper, Option<Reducer>),
    Reduce(Reducer),
    Link(LinkFilter),
    /// Drops the links that a walk has already followed in this step.
    Distinct,
    /// Reads the objects of a walk's step, and emits the links that the next step follows.
    Visit {
        keep: bool,
        next: Option<LinkFilter>,
    },
}

impl Work {
    /// Whether inputs go to their keys' vnodes, and not to the job's one reducer.
    pub fn reads(&self) -> bool {
        !matches!(self, Work::Reduce(_) | Work::Distinct)
    }
}

/// A phase's function and argument, and its code if it is one of the store's own.
#[derive(Debug)]
pub(crate) struct Routine<F> {
    phase: usize,
    function: Function,
    built_in: Option<F>,
    arg: Option<Value>,
}

impl<F> PartialEq for Routine<F> {
    fn eq(&self, other: &Routine<F>) -> bool {
        (self.phase, &self.function, &self.arg) == (other.phase, &other.function, &other.arg)
    }
}

pub(crate) type Mapper = Routine<erlang::MapFunction>;

#[derive(Debug, PartialEq)]
pub(crate) struct Reducer {
    routine: Routine<erlang::ReduceFunction>,
    pub batch: usize,
}

/// The stored JavaScript that a job names.
pub(crate) type Sources = Map<Key, Arc<str>>;

pub(crate) fn job_stages(
    job: &Job,
    sources: &Sources,
    functions: &dyn Functions,
) -> Result<Vec<Stage>, JobError> {
    let reducer = |phase, callee| {
        let routine = resolve(phase, callee, erlang::reduce_function, sources, functions);
        routine.map(Reducer::new)
    };
    let mut stages = vec![Stage::new(0, Work::Source, job.phases.is_empty())];
    for (phase, spec) in job.phases.iter().enumerate() {
        let work = match &spec.action {
            Action::Link(filter) => Work::Link(filter.clone()),
            Action::Reduce(callee) => Work::Reduce(reducer(phase, callee)?),
            Action::Map(callee) => {
                let prereduce = match job.phases.get(phase + 1).map(|next| &next.action) {
                    Some(Action::Reduce(next)) if *option(&callee.arg, "do_prereduce") == true => {
                        Some(reducer(phase + 1, next)?)
                    }
                    _ => None,
                };
                let mapper = resolve(phase, callee, erlang::map_function, sources, functions)?;
                Work::Map(mapper, prereduce)
            }
        };
        stages.push(Stage::new(phase, work, spec.keep));
    }
    Ok(stages)
}

/// The inputs of these stages are the start object's links for the first step.
pub(crate) fn walk_stages(steps: &[WalkStep]) -> Vec<Stage> {
    let mut stages = vec![Stage::new(0, Work::Source, false)];
    for (phase, step) in steps.iter().enumerate() {
        let next = steps.get(phase + 1).map(|next| next.links.clone());
        let keep = step.keep || next.is_none();
        stages.push(Stage::new(phase, Work::Distinct, false));
        stages.push(Stage::new(phase, Work::Visit { keep, next }, false));
    }
    stages
}

fn resolve<F>(
    phase: usize,
    callee: &Callee,
    built_in: fn(&str, &str) -> Option<F>,
    sources: &Sources,
    functions: &dyn Functions,
) -> Result<Routine<F>, JobError> {
    let function = match &callee.code {
        Code::ErlangSource => {
            // Clients know this refusal by Riak's first word.
            let why =
                "[worker_startup_failed]: Erlang source is refused; name a module and a function";
            return Err(JobError::in_phase(phase, why));
        }
        Code::Stored(key) => Function::JavaScriptSource(sources[key].clone()),
        Code::Given(function) => function.clone(),
    };
    let built_in = match &function {
        Function::Erlang {
            module,
            function: name,
        } => match built_in(module, name) {
            None if !functions.defines(&function) => {
                let message = format!("{function} is not a function for this kind of phase");
                return Err(JobError::UnknownFunction { phase, message });
            }
            found => found,
        },
        _ => None,
    };
    Ok(Routine {
        phase,
        function,
        built_in,
        arg: callee.arg.clone(),
    })
}

/// A field of a phase's `arg` that is addressed to the pipeline.
fn option<'a>(arg: &'a Option<Value>, name: &str) -> &'a Value {
    arg.as_ref().map_or(&Value::Null, |arg| &arg[name])
}

impl Job {
    /// The first phase whose stored function is not in `sources`, and that function's key.
    pub(crate) fn unread_source(&self, sources: &Sources) -> Option<(usize, &Key)> {
        let mut phases = self.phases.iter().enumerate();
        phases.find_map(|(phase, spec)| match &spec.action {
            Action::Map(callee) | Action::Reduce(callee) => match &callee.code {
                Code::Stored(key) if !sources.contains_key(key) => Some((phase, key)),
                _ => None,
            },
            Action::Link(_) => None,
        })
    }
}

impl Mapper {
    pub fn map(
        &self,
        input: &Input,
        object: Option<&Object>,
        functions: &mut dyn Functions,
        now: Micros,
    ) -> Result<Vec<Value>, JobError> {
        let (object, bucket) = (object.map(view::of_object), input.key.bucket());
        let seen = MapInput {
            bucket_type: bucket.bucket_type().map(|name| &name[..]),
            bucket: bucket.name(),
            key: input.key.name(),
            keydata: input.keydata.as_ref(),
            object: object.as_ref(),
        };
        let arg = self.arg.as_ref();
        let outputs = match self.built_in {
            Some(function) => function(&seen, arg),
            None => functions.map(Call::new(&self.function, arg, now), &seen),
        };
        outputs.map_err(|error| JobError::Phase {
            phase: self.phase,
            error,
            input: Some(excerpt(input.to_json())),
        })
    }
}

impl Reducer {
    fn new(routine: Routine<erlang::ReduceFunction>) -> Reducer {
        let arg = &routine.arg;
        // Re-reducing a list that keeps growing takes quadratic time. Where batches cannot change
        // the result, one call at the end does.
        let unbatched = match &routine.function {
            Function::JavaScriptName(name) => match &**name {
                "Riak.filterNotFound" | "Riak.reduceNumericSort" => true,
                "Riak.reduceSort" => arg.is_none(),
                _ => false,
            },
            _ => routine.built_in.is_some(),
        };
        let batch = match option(arg, "reduce_phase_batch_size").as_f64() {
            _ if unbatched || *option(arg, "reduce_phase_only_1") == true => usize::MAX,
            Some(size) => size.ceil() as usize,
            None => REDUCE_BATCH,
        };
        Reducer { routine, batch }
    }

    pub fn reduce(
        &self,
        values: Vec<Value>,
        functions: &mut dyn Functions,
        now: Micros,
    ) -> Result<Vec<Value>, JobError> {
        let (count, routine) = (values.len(), &self.routine);
        let call = Call::new(&routine.function, routine.arg.as_ref(), now);
        let outputs = match routine.built_in {
            Some(function) => function(values),
            None => functions.reduce(call, values),
        };
        outputs.map_err(|error| JobError::Phase {
            phase: routine.phase,
            error,
            input: Some(format!("a list of {count}")),
        })
    }
}
