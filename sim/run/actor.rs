//! A script as a client: sends what it asks for, and gives it the answers.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use ringsim_store::Cause;
use ringsim_store::props::Params;
use ringsim_store::ring::NodeId;
use ringsim_store::time::{EPOCH, MICROSECOND, Nanos};
use serde_json::json;

use super::requests::Saved;
use super::tasks::Mailbox;
use super::{Origin, Sim};
use crate::history::ClientId;
use crate::scenario::{Action, Check, Error, Scenario, Step, Workload, limits};
use crate::script::{Allowance, Ask, Crew, Failed, Limits, Member, News, Reply};
use crate::words::{clipped, seconds};

/// How the name of each context that a script is given begins.
const CONTEXT: &str = "context ";
/// The most that is told of what a script threw.
const MESSAGE_CHARACTERS: usize = 500;

/// What a run's script clients and invariants share.
pub(super) struct Stage {
    crew: Crew,
    /// The one that runs the invariants.
    examiner: Option<Member>,
    /// The key of the draws that scripts make as they load.
    draws: Cause,
    /// Where the scenario names its scripts.
    place: &'static str,
    contexts: RefCell<Vec<Saved>>,
    /// Whether a script has passed a limit. The others might each take as long to pass it too.
    is_stopped: Cell<bool>,
}

impl Stage {
    /// `None` if no script is a client or an invariant.
    pub fn new(
        scenario: &Scenario,
        draws: Cause,
        limits: Limits,
        place: &'static str,
    ) -> Result<Option<Stage>, Error> {
        if !scenario.has_script_actors() {
            return Ok(None);
        }
        let clients: u32 = scenario.script_workloads().map(|it| it.clients).sum();
        let crew = Crew::new(
            scenario.javascript_sources().collect(),
            limits,
            clients as usize + 1,
        );
        let mut stage = Stage {
            crew: crew.map_err(|error| scenario.error_at(place, error.to_string()))?,
            examiner: None,
            draws: draws.named("scripts"),
            place,
            contexts: RefCell::default(),
            is_stopped: Cell::new(false),
        };
        if !scenario.invariants.is_empty() {
            let examiner = stage.enrol(scenario, 0)?;
            for (number, name) in (1..).zip(&scenario.invariants) {
                stage.choose(scenario, examiner, name, &format!("invariants.{number}"))?;
            }
            stage.examiner = Some(examiner);
        }
        Ok(Some(stage))
    }

    fn enrol(&self, scenario: &Scenario, id: u32) -> Result<Member, Error> {
        self.crew
            .prepare(EPOCH, self.draws.with(id.into()).0, Allowance::default());
        let member = self.crew.enrol(id);
        member.map_err(|error| scenario.error_at(self.place, error.message).fatal())
    }

    fn choose(
        &self,
        scenario: &Scenario,
        member: Member,
        name: &str,
        place: &str,
    ) -> Result<(), Error> {
        (self.crew.choose(member, name)).map_err(|error| {
            let advice = format!("write `async function {name}(client) {{ … }}` at the top level");
            scenario
                .error_at(place, error.message)
                .with_help(advice)
                .fatal()
        })
    }
}

/// One script client.
pub(super) struct Actor {
    sim: Sim,
    member: Member,
    /// Its name in the history, and its id there.
    name: String,
    client: ClientId,
    /// What its failures violate, and what they call it.
    check: Check,
    title: String,
    /// Where the scenario names its function.
    place: String,
    /// The defaults of its requests.
    spec: Rc<Workload>,
    /// The node for a request with these draws.
    route: Box<dyn Fn(Cause) -> NodeId>,
    turns: RefCell<Vec<Rc<Turn>>>,
    /// How many of its asks have not been answered.
    open: Cell<usize>,
}

struct Turn {
    number: u64,
    cause: Cause,
    /// When its first request should have been sent.
    due: Cell<Option<Nanos>>,
    first_op: usize,
    /// How many asks it has made.
    asks: Cell<u64>,
    allowance: Cell<Allowance>,
    /// Rings when it has ended.
    end: Mailbox,
}

impl Actor {
    /// The client `id` of the workload at `number`, from 0.
    pub fn of_workload(
        sim: &Sim,
        (number, spec): (usize, Rc<Workload>),
        (id, client): (u32, ClientId),
        route: Box<dyn Fn(Cause) -> NodeId>,
    ) -> Result<Rc<Actor>, Error> {
        let (stage, place) = (sim.stage(), format!("workloads.{}.function", number + 1));
        let (member, function) = (
            stage.enrol(sim.scenario(), id)?,
            spec.function.as_deref().unwrap_or_default(),
        );
        stage.choose(sim.scenario(), member, function, &place)?;
        Ok(Rc::new(Actor {
            sim: sim.clone(),
            member,
            name: sim.recorder().history.client_name(client).to_owned(),
            client,
            check: Check::ClientsPass,
            title: format!("`{function}` of client {id}"),
            place,
            spec,
            route,
            turns: RefCell::default(),
            open: Cell::new(0),
        }))
    }

    /// Takes a turn. If the script passes a limit, the run ends instead.
    pub async fn turn(self: &Rc<Self>, number: u64, cause: Cause, due: Option<Nanos>) {
        let first_op = self.sim.recorder().history.ops().len();
        // An invariant may have to read all that the clients wrote.
        let more_asks = 2 * first_op as u64 * u64::from(self.check != Check::ClientsPass);
        let turn = Rc::new(Turn {
            number,
            cause,
            due: Cell::new(due),
            first_op,
            asks: Cell::new(0),
            allowance: Cell::new(Allowance {
                asks: limits::TURN_REQUESTS + more_asks,
                bytes: limits::TURN_BYTES,
                sleep: limits::TURN_SLEEP,
            }),
            end: Mailbox::new(self.sim.tasks()),
        });
        self.turns.borrow_mut().push(turn.clone());
        self.sim.own().apply(self.check);
        self.resume(&turn, cause, |crew| crew.begin(self.member, number));
        turn.end.rung().await;
    }

    /// Runs the script for `turn`, with draws from `cause`, and sees to what it wants.
    fn resume(
        self: &Rc<Self>,
        turn: &Rc<Turn>,
        cause: Cause,
        call: impl FnOnce(&Crew) -> Result<News, Failed>,
    ) {
        let (sim, crew) = (&self.sim, &self.sim.stage().crew);
        if sim.stage().is_stopped.get() {
            return;
        }
        let now = EPOCH + sim.now() / MICROSECOND;
        crew.prepare(now, cause.named("random").0, turn.allowance.get());
        let news = match call(crew) {
            Ok(news) => news,
            Err(failed) => return self.stop(failed),
        };
        turn.allowance.set(crew.allowance());
        for line in news.printed {
            sim.own().print(&self.name, &(line + "\n"));
        }
        for (ticket, ask) in news.asks {
            turn.asks.update(|it| it + 1);
            self.open.update(|it| it + 1);
            let cause = turn.cause.with(turn.asks.get());
            sim.spawn(self.clone().attend(turn.clone(), cause, ticket, ask));
        }
        for thrown in news.strays {
            self.threw(turn, thrown);
        }
        for (number, ending) in news.ended {
            let at = self
                .turns
                .borrow()
                .iter()
                .position(|it| it.number == number);
            let turn = self.turns.borrow_mut().remove(at.unwrap_or(0));
            match ending {
                Err(thrown) => self.threw(&turn, thrown),
                Ok(false) if self.check != Check::ClientsPass => {
                    let text = format!(
                        "{} ({}) returned false.",
                        self.title,
                        crew.place(self.member)
                    );
                    sim.offence(
                        self.check,
                        (self.client, turn.first_op),
                        text,
                        "it returns false".into(),
                    );
                }
                Ok(_) => {}
            }
            sim.tasks().post(turn.end.token, None);
        }
        if self.open.get() == 0 && !self.turns.borrow().is_empty() {
            self.stop(Failed {
                at: crew.stuck_at(self.member),
                message: "it waits for a promise that never resolves".to_owned(),
            });
        }
    }

    fn threw(&self, turn: &Turn, Failed { at, message }: Failed) {
        let when = match self.check {
            Check::ClientsPass => {
                format!(", in turn {} at {},", turn.number, seconds(self.sim.now()))
            }
            _ => String::new(),
        };
        let text = format!(
            "{}{when} threw at {at}: {}",
            self.title,
            clipped(&message, MESSAGE_CHARACTERS)
        );
        (self.sim).offence(
            self.check,
            (self.client, turn.first_op),
            text,
            format!("it throws at {at}"),
        );
    }

    fn stop(&self, Failed { at, message }: Failed) {
        self.sim.stage().is_stopped.set(true);
        let (scenario, seed) = (self.sim.scenario(), self.sim.seed());
        let message = format!("{} was stopped at {at}: {message}", self.title);
        let advice = format!("to repeat this: {}", scenario.command("run", seed));
        (self.sim).fail(
            scenario
                .error_at(&self.place, message)
                .with_help(advice)
                .fatal(),
        );
    }

    async fn attend(self: Rc<Self>, turn: Rc<Turn>, cause: Cause, ticket: usize, ask: Ask) {
        let reply = match ask {
            Ask::Request(step) => self.request(step, cause, turn.due.take()).await.map(Some),
            Ask::Sleep(time) => {
                self.sim.sleep(time).await;
                Ok(None)
            }
        };
        self.open.update(|it| it - 1);
        let reply = reply.map_err(|error| error.to_string());
        self.resume(&turn, cause, |crew| crew.answer(self.member, ticket, reply));
    }

    async fn request(
        &self,
        mut step: Box<Step>,
        cause: Cause,
        due: Option<Nanos>,
    ) -> Result<Reply, Error> {
        let (sim, spec, contexts) = (&self.sim, &self.spec, &self.sim.stage().contexts);
        step.bucket = step.bucket.or_else(|| spec.bucket.clone());
        step.bucket_type = step.bucket_type.or_else(|| spec.bucket_type.clone());
        step.client_timeout = step.client_timeout.or(spec.timeout);
        let bucket_type = sim.scenario().type_or_default(&step.bucket_type);
        if let Some(name) = bucket_type.filter(|it| !sim.scenario().types.contains_key(*it)) {
            let error = Error::new(format!("there is no bucket type `{name}`"));
            return Err(error.with_help(format!("declare it with [types.{name}]")));
        }
        let via = match step.via {
            Some(_) => sim.via_of(&step)?,
            None => (self.route)(cause),
        };
        let (answer, given) = match step.action {
            Action::Get { .. } | Action::Put(_) | Action::Delete { .. } | Action::Update { .. } => {
                step.params.store = over(step.params.store, spec.params.store);
                sim.note_request(&step);
                if matches!(step.action, Action::Put(_) | Action::Update { .. }) {
                    step.params.store.return_body.get_or_insert(true);
                }
                let origin = Origin {
                    timeout: step.client_timeout.map(|it| it.nanos()),
                    due,
                    beside: spec.neighbours(&sim.scenario().cluster).first().copied(),
                    ..Origin::new(self.client, via, cause)
                };
                sim.keyed_request(&step, origin, self.context_of(&step)?)
                    .await?
            }
            _ => {
                sim.note_request(&step);
                (step.client, step.via) = (Some(self.name.clone()), Some(via.into()));
                (Box::pin(sim.perform(&step, cause)).await?, None)
            }
        };
        let context = given.and_then(Saved::alone).map(|given| {
            let mut contexts = contexts.borrow_mut();
            contexts.push(given);
            [CONTEXT, itoa::Buffer::new().format(contexts.len() - 1)].concat()
        });
        Ok(Reply {
            outcome: answer.outcome,
            error: answer.error,
            values: answer.values,
            keys: answer.keys,
            result: answer.result,
            context,
        })
    }

    fn context_of(&self, step: &Step) -> Result<Saved, Error> {
        let Some(name) = step.action.context() else {
            return Ok(Saved::default());
        };
        let number = name
            .strip_prefix(CONTEXT)
            .and_then(|it| it.parse::<usize>().ok());
        let saved = number.and_then(|it| self.sim.stage().contexts.borrow().get(it).cloned());
        saved.ok_or_else(|| Error::new(format!("no reply gave the context `{name}`")))
    }
}

/// `own`, with what only `below` sets.
fn over(own: Params, below: Params) -> Params {
    match [own, below].map(|it| it == Params::default()) {
        [_, true] => own,
        [true, _] => below,
        _ => {
            let (mut both, own_json) = (json!(below), json!(own));
            for (key, value) in own_json.as_object().into_iter().flatten() {
                both[key] = value.clone();
            }
            serde_json::from_value(both).unwrap_or(own)
        }
    }
}

/// Runs the scenario's invariants, one after another.
pub(super) async fn run_invariants(sim: Sim) -> Result<(), Error> {
    let scenario = sim.scenario();
    for (number, name) in (1..).zip(&scenario.invariants) {
        let (stage, place, router) = (sim.stage(), format!("invariants.{number}"), sim.clone());
        let Some(member) = stage.examiner else { break };
        stage.choose(scenario, member, name, &place)?;
        let actor = Rc::new(Actor {
            sim: sim.clone(),
            member,
            name: name.clone(),
            client: sim.client(name),
            check: Check::invariant(name),
            title: format!("`{name}`"),
            place,
            spec: Rc::default(),
            route: Box::new(move |_| router.serving_node()),
            turns: RefCell::default(),
            open: Cell::new(0),
        });
        actor.turn(1, stage.draws.named(name), None).await;
    }
    Ok(())
}
