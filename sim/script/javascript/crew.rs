//! Scripts as clients. Each has a context of its own, and runs only when it is given an answer.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use ringsim_sandbox::{Limits, Surroundings};
use rquickjs::function::Rest;
use rquickjs::promise::PromiseState;
use rquickjs::{Context, Ctx, Exception, Function, Object, Persistent, Promise, Runtime, Value};
use slab::Slab;
use strum::VariantArray;

use super::asks::{Ask, Method, Reader, Reply};
use super::guard::Guard;
use super::{cannot_start, evaluate, load, new_context, new_runtime, pending_trace};
use crate::scenario::{Script, limits};
use crate::script::{FunctionErrorKind as Kind, Result, undefined};

/// What a context takes before its scripts have kept anything.
const CONTEXT_BYTES: usize = 256 << 10;

type Callee = Persistent<Function<'static>>;

/// All the script clients of a run. They share a runtime, and its limit of memory.
pub struct Crew {
    // Declared first, because these must be dropped before their runtime.
    members: RefCell<Vec<Interpreter>>,
    desk: Rc<Desk>,
    runtime: Runtime,
    guard: Guard,
    files: Vec<Script>,
    limits: Limits,
}

/// One of a [`Crew`].
#[derive(Clone, Copy)]
pub struct Member(usize);

struct Interpreter {
    /// The turns that have not ended.
    turns: Vec<(u64, Persistent<Promise<'static>>)>,
    /// The function of its latest turn, by name.
    work: Option<(String, Callee)>,
    begin: Callee,
    suspect: Callee,
    refusal: Callee,
    /// To wait for this promise, which nothing settles, is to run every job that is ready.
    never: Persistent<Promise<'static>>,
    context: Context,
}

/// Where the running script leaves what it wants.
#[derive(Default)]
struct Desk {
    reader: RefCell<Reader>,
    news: RefCell<News>,
    /// How to resolve and to reject the promise of each ask.
    promised: RefCell<Slab<[Callee; 2]>>,
    /// The promises that were rejected while nothing awaited them, each with its reason.
    unhandled: RefCell<Vec<[Persistent<Value<'static>>; 2]>>,
    /// Of the running turn.
    allowance: Cell<Allowance>,
    /// The limit that an ask has passed, and its trace.
    excess: RefCell<Option<(String, String)>>,
}

/// What a turn may still ask for.
#[derive(Clone, Copy, Default)]
pub struct Allowance {
    pub asks: u64,
    /// The store keeps what it is sent, so that is limited as the script's own memory is.
    pub bytes: usize,
    pub sleep: Duration,
}

impl Allowance {
    /// What is left after `ask`, or the limit that it passes.
    fn after(self, ask: &Ask) -> Result<Allowance, String> {
        let sleep = match ask {
            Ask::Sleep(time) => Duration::from_nanos(*time),
            Ask::Request(_) => Duration::ZERO,
        };
        let (asks, megabytes) = (limits::TURN_REQUESTS, limits::TURN_BYTES >> 20);
        let days = limits::TURN_SLEEP.as_secs() / 86_400;
        Ok(Allowance {
            asks: (self.asks.checked_sub(1))
                .ok_or_else(|| format!("too many requests and sleeps: a turn may make {asks}"))?,
            bytes: (self.bytes.checked_sub(ask.bytes()))
                .ok_or_else(|| format!("too much data: a turn may send {megabytes} MiB"))?,
            sleep: (self.sleep.checked_sub(sleep))
                .ok_or_else(|| format!("too much sleep: a turn may sleep for {days} days"))?,
        })
    }
}

/// What a script did when it last ran.
#[derive(Default)]
pub struct News {
    /// Each with the ticket for its answer.
    pub asks: Vec<(usize, Ask)>,
    /// The turns that have ended, and whether each returned anything but `false`.
    pub ended: Vec<(u64, Result<bool, Failed>)>,
    /// What was thrown where no turn waits for it.
    pub strays: Vec<Failed>,
    pub printed: Vec<String>,
}

/// Why a script stopped, and where.
pub struct Failed {
    /// The file and line, as in `bank.js:12`.
    pub at: String,
    pub message: String,
}

impl Crew {
    pub fn new(files: Vec<Script>, limits: Limits, size: usize) -> Result<Crew> {
        let guard = Guard::new(Rc::new(Surroundings::new(0, limits)));
        let (runtime, desk) = (
            new_runtime(&guard, size * CONTEXT_BYTES)?,
            Rc::<Desk>::default(),
        );
        let shared = desk.clone();
        runtime.set_host_promise_rejection_tracker(Some(Box::new(
            move |ctx, promise, reason, is_handled| {
                let entry = [promise, reason].map(|it| Persistent::save(&ctx, it));
                let mut unhandled = shared.unhandled.borrow_mut();
                match is_handled {
                    true => {
                        _ = unhandled
                            .iter()
                            .rposition(|it| it[0] == entry[0])
                            .map(|at| unhandled.remove(at))
                    }
                    false => unhandled.push(entry),
                }
            },
        )));
        Ok(Crew {
            members: RefCell::default(),
            desk,
            runtime,
            guard,
            files,
            limits,
        })
    }

    /// Sets the time, the draws and the allowance that the next call has, and renews its steps.
    pub fn prepare(&self, now_micros: u64, draws: u64, allowance: Allowance) {
        (self.guard.surroundings).begin_with_draws(now_micros, draws, self.limits);
        self.desk.allowance.set(allowance);
    }

    /// What is left of the allowance.
    pub fn allowance(&self) -> Allowance {
        self.desk.allowance.get()
    }

    /// Loads the scripts for one more client.
    pub fn enrol(&self, id: u32) -> Result<Member> {
        let is_named = |name: &str| self.files.iter().any(|it| it.text.contains(name));
        let context = new_context(&self.runtime, &self.guard, is_named)?;
        let ([begin, suspect, refusal], never) = context.with(|ctx| {
            let helpers = self.install(&ctx, id).map_err(cannot_start)?;
            let never = Persistent::save(&ctx, ctx.promise().map_err(cannot_start)?.0);
            load(&ctx, &self.guard, &self.files).map(|()| (helpers, never))
        })?;
        let mut members = self.members.borrow_mut();
        members.push(Interpreter {
            turns: Vec::new(),
            work: None,
            begin,
            suspect,
            refusal,
            never,
            context,
        });
        // Every client would print the same as it loads.
        self.desk.news.take();
        Ok(Member(members.len() - 1))
    }

    fn install<'js>(&self, ctx: &Ctx<'js>, id: u32) -> rquickjs::Result<[Callee; 3]> {
        let client = Object::new(ctx.clone())?;
        client.set("id", id)?;
        for &method in Method::VARIANTS {
            let (desk, guard) = (self.desk.clone(), self.guard.clone());
            let call = move |ctx: Ctx<'js>, Rest(given): Rest<Value<'js>>| {
                desk.ask(&ctx, &guard, method, &given)
            };
            client.set(<&str>::from(method), Function::new(ctx.clone(), call)?)?;
        }
        let (desk, guard) = (self.desk.clone(), self.guard.clone());
        let print = Function::new(ctx.clone(), move |line: String| {
            // Lines pile up until the script next waits, so they count against its steps.
            if !guard.interrupt(10 + line.len() as u64) {
                desk.news.borrow_mut().printed.push(line);
            }
        })?;
        let prelude: Function = evaluate(ctx, "<client>", include_str!("client.js"))?.get()?;
        let helpers: Object = prelude.call((client, print))?;
        let helper = |name| {
            helpers
                .get::<_, Function>(name)
                .map(|it| Persistent::save(ctx, it))
        };
        Ok([helper("begin")?, helper("suspect")?, helper("refusal")?])
    }

    /// Makes the global function `name` the one of a member's next turns.
    pub fn choose(&self, member: Member, name: &str) -> Result<()> {
        let it = &mut self.members.borrow_mut()[member.0];
        let found = it.context.with(|ctx| {
            let found = self
                .guard
                .check(&ctx, Kind::Undefined, evaluate(&ctx, "name", name));
            Some(Persistent::save(&ctx, found.ok()?.into_function()?))
        });
        let found =
            found.ok_or_else(|| undefined(format!("no script defines a function `{name}`")))?;
        it.work = Some((name.to_owned(), found));
        Ok(())
    }

    /// Begins a turn. An error is a limit that the script has passed.
    pub fn begin(&self, member: Member, turn: u64) -> Result<News, Failed> {
        self.run(member, |ctx, it| {
            let work = it.work.clone().map(|it| it.1);
            let arguments = (work, turn as f64, !it.turns.is_empty());
            let promise = it.begin.clone().restore(ctx)?.call::<_, Promise>(arguments);
            match promise {
                Ok(promise) => it.turns.push((turn, Persistent::save(ctx, promise))),
                // A function that is not async throws at once.
                Err(rquickjs::Error::Exception) if !self.guard.has_interrupted() => {
                    let (thrown, (promise, _, reject)) = (ctx.catch(), ctx.promise()?);
                    reject.call::<_, ()>((thrown,))?;
                    it.turns.push((turn, Persistent::save(ctx, promise)));
                }
                Err(error) => return Err(error),
            }
            Ok(())
        })
    }

    /// Answers an ask: a sleep with nothing, and a request that could not be sent with why not.
    pub fn answer(
        &self,
        member: Member,
        ticket: usize,
        reply: Result<Option<Reply>, String>,
    ) -> Result<News, Failed> {
        let [resolve, reject] = self.desk.promised.borrow_mut().remove(ticket);
        self.run(member, |ctx, it| match reply {
            Ok(reply) => resolve.restore(ctx)?.call((reply,)),
            Err(why) => {
                let error: Value = it.refusal.clone().restore(ctx)?.call((why,))?;
                reject.restore(ctx)?.call((error,))
            }
        })
    }

    /// Where a member waits that nothing will answer.
    pub fn stuck_at(&self, member: Member) -> String {
        let it = &self.members.borrow()[member.0];
        it.context.with(|ctx| {
            let suspect = it
                .suspect
                .clone()
                .restore(&ctx)
                .and_then(|it| it.call::<_, Function>(()));
            let at = suspect.ok().and_then(|it| defined_at(&it));
            at.unwrap_or_else(|| it.place(&ctx))
        })
    }

    /// Where a member's function begins.
    pub fn place(&self, member: Member) -> String {
        let it = &self.members.borrow()[member.0];
        it.context.with(|ctx| it.place(&ctx))
    }

    /// Does `start`, and then whatever that lets the script do.
    fn run(
        &self,
        member: Member,
        start: impl for<'js> FnOnce(&Ctx<'js>, &mut Interpreter) -> rquickjs::Result<()>,
    ) -> Result<News, Failed> {
        let it = &mut self.members.borrow_mut()[member.0];
        it.context.clone().with(|ctx| {
            let result =
                start(&ctx, it).and_then(|()| match it.never.clone().restore(&ctx)?.finish() {
                    Err(rquickjs::Error::WouldBlock) => Ok(()),
                    other => other,
                });
            if let Some((limit, trace)) = self.desk.excess.take() {
                let message = format!("{limit}; is a loop endless?");
                let at = self.line_in(&trace).unwrap_or_else(|| it.place(&ctx));
                return Err(Failed { at, message });
            }
            if result.is_err() {
                return Err(self.failure(&ctx, it, result).unwrap_or_else(|limit| limit));
            }
            let news = self.gather(&ctx, it)?;
            match self.guard.has_interrupted() {
                true => Err(self.failure(&ctx, it, result).unwrap_or_else(|limit| limit)),
                false => Ok(news),
            }
        })
    }

    fn gather(&self, ctx: &Ctx<'_>, it: &mut Interpreter) -> Result<News, Failed> {
        let (mut news, mut at) = (self.desk.news.take(), 0);
        while let Some((turn, kept)) = it.turns.get(at).cloned() {
            let Some(promise) = kept
                .restore(ctx)
                .ok()
                .filter(|it| it.state() != PromiseState::Pending)
            else {
                at += 1;
                continue;
            };
            it.turns.remove(at);
            let ending = match promise.result::<Value>().transpose() {
                Ok(value) => Ok(value.and_then(|it| it.as_bool()) != Some(false)),
                Err(thrown) => {
                    let own = Persistent::save(ctx, promise.into_value());
                    self.desk.unhandled.borrow_mut().retain(|it| it[0] != own);
                    Err(self.failure(ctx, it, Err(thrown))?)
                }
            };
            news.ended.push((turn, ending));
        }
        for [_, reason] in self.desk.unhandled.take() {
            let thrown = reason.restore(ctx).and_then(|it| Err(ctx.throw(it)));
            news.strays.push(self.failure(ctx, it, thrown)?);
        }
        Ok(news)
    }

    /// What the script threw or, as an error, the limit that it has passed.
    fn failure(
        &self,
        ctx: &Ctx<'_>,
        it: &Interpreter,
        result: rquickjs::Result<()>,
    ) -> Result<Failed, Failed> {
        let at = pending_trace(ctx).and_then(|trace| self.line_in(&trace));
        let error = self.guard.check(ctx, Kind::Exception, result).err();
        let is_thrown = error.as_ref().is_some_and(|it| it.kind == Kind::Exception);
        let failed = Failed {
            at: at.unwrap_or_else(|| it.place(ctx)),
            message: error.map(|it| it.message).unwrap_or_default(),
        };
        if is_thrown { Ok(failed) } else { Err(failed) }
    }

    /// The innermost line of a trace that is in the user's files.
    fn line_in(&self, trace: &str) -> Option<String> {
        trace.lines().find_map(|frame| {
            let mut parts = frame.trim_end_matches(')').rsplitn(3, ':').skip(1);
            let (line, start) = (parts.next()?, parts.next()?);
            let is_it = |name: &str| {
                start
                    .strip_suffix(name)
                    .is_some_and(|it| it.ends_with(['(', ' ']))
            };
            let file = self.files.iter().find(|it| is_it(&it.name))?;
            Some(format!("{}:{line}", file.name))
        })
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        // The runtime's own closures hold the desk.
        self.desk.promised.take();
        self.desk.unhandled.take();
    }
}

impl Interpreter {
    /// Where its function begins.
    fn place(&self, ctx: &Ctx<'_>) -> String {
        let (name, work) = self.work.clone().unzip();
        let at = work.and_then(|it| defined_at(&it.restore(ctx).ok()?));
        at.or(name).unwrap_or_default()
    }
}

fn defined_at(function: &Function<'_>) -> Option<String> {
    let file = function.get::<_, String>("fileName").ok()?;
    Some(format!(
        "{file}:{}",
        function.get::<_, u32>("lineNumber").ok()?
    ))
}

impl Desk {
    /// Counts an ask against the turn's allowance.
    fn spend(&self, ctx: &Ctx<'_>, guard: &Guard, ask: &Ask) -> rquickjs::Result<()> {
        let left = self.allowance.get().after(ask).or_else(|limit| {
            let error = Exception::from_message(ctx.clone(), &limit)?;
            (self.excess.borrow_mut()).get_or_insert((limit, error.stack().unwrap_or_default()));
            // The script may catch the error, but cannot go on for long.
            guard.interrupt(u64::MAX);
            Err(error.throw())
        })?;
        self.allowance.set(left);
        Ok(())
    }

    fn ask<'js>(
        &self,
        ctx: &Ctx<'js>,
        guard: &Guard,
        method: Method,
        given: &[Value<'js>],
    ) -> rquickjs::Result<Promise<'js>> {
        // Reading an argument may run more of the script, which may ask again.
        let mut reader = self.reader.take();
        let ask = reader.read(ctx, method, given);
        self.reader.replace(reader);
        let (ask, (promise, resolve, reject)) = (ask?, ctx.promise()?);
        self.spend(ctx, guard, &ask)?;
        let settlers = [resolve, reject].map(|it| Persistent::save(ctx, it));
        let ticket = self.promised.borrow_mut().insert(settlers);
        self.news.borrow_mut().asks.push((ticket, ask));
        Ok(promise)
    }
}
