//! A read: asks every replica, answers at a quorum, then repairs and reaps.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use super::quorum::{self, Demand, unsatisfied};
use super::versions::Versions;
use super::{Coordinator, Machine, Step, Waiter, own_read, timeout};
use crate::config::Bug;
use crate::object::{Causality, Key, Object};
use crate::props::{Params, Props};
use crate::protocol::ensemble::Wish;
use crate::protocol::trace::{Decided, Note, Sequel};
use crate::protocol::{Caller, Cx, Error, Owner, RequestId, Response, Task, Threshold};
use crate::ring::{Partition, Replica};

#[derive(Clone, Debug, PartialEq)]
struct Asked {
    replica: Replica,
    answered: bool,
    /// Its proxy refused, so nothing is known of what it holds.
    refused: bool,
    object: Option<Object>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Get {
    key: Key,
    /// `None` once it has been answered.
    caller: Option<Waiter>,
    asked: SmallVec<[Asked; 5]>,
    versions: Versions,
    /// What it answered with, until another replica is heard.
    answer: Option<Object>,
    /// How many answers it waits for, even from a shorter preflist.
    n: u16,
    r: u16,
    pr: u16,
    node_confirms: u16,
    /// The number of not-founds at which the read gives up, without `notfound_ok`.
    give_up_at: u16,
    notfound_ok: bool,
    repairs: bool,
    /// Whether it asked all of the bucket's primaries, and no fallback.
    may_reap: bool,
    answers: u16,
    /// The answers that count towards `r`, and towards `pr`.
    counted: u16,
    counted_primaries: u16,
}

impl Hash for Get {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.asked.iter()).for_each(|it| (it.replica, it.answered, &it.object).hash(state));
    }
}

impl Coordinator {
    #[inline]
    pub fn get(&mut self, key: Key, params: &Params, caller: Caller, cx: &mut Cx) {
        self.start_get(key, params, Waiter::Caller(caller), cx);
    }

    /// Reads `key` for the sake of the repairs that follow.
    pub fn repair(&mut self, key: Key, cx: &mut Cx) {
        let cause = cx.cause().named("repair").with(key.position());
        cx.continue_as(cause, Sequel::Epoch);
        self.get(key, &own_read(), Caller::Nobody, cx);
    }

    #[inline]
    pub(super) fn start_get(&mut self, key: Key, params: &Params, caller: Waiter, cx: &mut Cx) {
        let is_own = matches!(caller, Waiter::Caller(Caller::Nobody | Caller::Exchange));
        let plan = match cx.catalog.props(key.bucket()) {
            Some(props) if props.consistent => {
                let wish = if is_own { Wish::Mend } else { Wish::Get };
                return self.consult(wish(key), params, caller, cx);
            }
            Some(props) => {
                (self.admit(false, cx)).and_then(|()| Coordinator::plan_get(key, params, props, cx))
            }
            None => Err(Error::NoType),
        };
        let mut get = match plan {
            Ok(get) => get,
            Err(error) => return self.reply(caller, Response::Refused(error), cx),
        };
        get.repairs |= is_own;
        get.caller = Some(caller);
        let id = cx.open(Owner::Coordinator, timeout(params));
        for asked in &get.asked {
            cx.ask(asked.replica, id, Task::Get(get.key.clone()));
        }
        self.gets += 1;
        self.machines.insert(id, Machine::Get(get));
    }

    #[inline]
    fn plan_get(key: Key, params: &Params, props: &Props, cx: &mut Cx) -> Result<Get, Error> {
        let n = quorum::n_val(params, props)?;
        let r = params.r.unwrap_or(props.r).resolve(n);
        let pr = params.pr.unwrap_or(props.pr).resolve(n);
        let node_confirms = params.node_confirms.unwrap_or(props.node_confirms);
        let node_confirms = node_confirms.resolve(n);
        let preflist = cx.preflist(&key, n, params.sloppy_quorum.unwrap_or(props.sloppy_quorum));
        let demand = demand(n, r, pr, node_confirms, &preflist)?;
        let mut give_up_at = n - r.max(pr) + 1;
        if params.basic_quorum.unwrap_or(props.basic_quorum) {
            give_up_at = give_up_at.min(n / 2 + 1);
        }
        let asked = preflist.iter().map(|&replica| Asked {
            replica,
            answered: false,
            refused: false,
            object: None,
        });
        Ok(Get {
            key,
            caller: None,
            asked: asked.collect(),
            versions: Versions::default(),
            answer: None,
            n,
            r,
            pr: demand.primary_replies(cx),
            node_confirms,
            give_up_at,
            notfound_ok: params.notfound_ok.unwrap_or(props.notfound_ok),
            repairs: cx.config.read_repair,
            may_reap: n == props.n_val
                && preflist.len() == usize::from(n)
                && preflist.iter().all(|replica| replica.primary),
            answers: 0,
            counted: 0,
            counted_primaries: 0,
        })
    }
}

/// What a read needs of its preflist, if that can give it.
#[inline]
fn demand(
    n: u16,
    r: u16,
    pr: u16,
    node_confirms: u16,
    preflist: &[Replica],
) -> Result<Demand, Error> {
    let demand = Demand {
        n,
        highest: r.max(pr),
        vnodes: r.max(1),
        primaries: (Threshold::Pr, pr),
    };
    demand.check(preflist)?;
    let nodes = || quorum::distinct_nodes(preflist.iter().copied());
    match node_confirms {
        need @ 1.. if nodes() < need => Err(Error::InsufficientNodes { need, got: nodes() }),
        _ => Ok(demand),
    }
}

/// Whether a read with no parameters of its own would be sent to `preflist`, and not refused.
pub(crate) fn is_readable(props: &Props, preflist: &[Replica]) -> bool {
    let [r, pr, nodes] = [props.r, props.pr, props.node_confirms].map(|it| it.resolve(props.n_val));
    demand(props.n_val, r, pr, nodes, preflist).is_ok()
}

impl Get {
    /// Takes what a replica holds, or the refusal of its proxy.
    #[inline]
    pub(super) fn hear(
        &mut self,
        partition: Partition,
        held: Result<Option<Object>, ()>,
        cx: &mut Cx,
    ) -> Step {
        self.count(partition, held);
        let ended = self.answers == self.n;
        let is_due = self.caller.is_some() && (ended || self.has_quorum() || self.has_given_up());
        let response = is_due.then(|| self.response(cx));
        self.conclude(response, ended, cx)
    }

    #[inline]
    fn count(&mut self, partition: Partition, held: Result<Option<Object>, ()>) {
        let awaited =
            |it: &&mut Asked| it.replica.partition == partition && !it.answered && !it.refused;
        let Some(asked) = self.asked.iter_mut().find(awaited) else {
            return;
        };
        (asked.answered, asked.refused) = (held.is_ok(), held.is_err());
        self.answers += 1;
        let Ok(object) = held else { return };
        if object.is_some() || self.notfound_ok {
            self.counted += 1;
            self.counted_primaries += u16::from(asked.replica.primary);
        }
        object.iter().for_each(|it| self.versions.add(it));
        self.answer = None;
        asked.object = object;
    }

    fn nodes(&self) -> u16 {
        let counts = |asked: &&Asked| asked.object.is_some() || asked.answered && self.notfound_ok;
        quorum::distinct_nodes(self.asked.iter().filter(counts).map(|asked| asked.replica))
    }

    #[inline]
    fn has_nodes(&self) -> bool {
        self.node_confirms == 0 || self.nodes() >= self.node_confirms
    }

    #[inline]
    fn has_quorum(&self) -> bool {
        self.counted >= self.r && self.counted_primaries >= self.pr && self.has_nodes()
    }

    #[inline]
    fn has_given_up(&self) -> bool {
        self.answers - self.counted >= self.give_up_at
    }

    #[inline]
    fn response(&mut self, cx: &mut Cx) -> Response {
        if self.has_quorum() {
            self.answer = self.versions.best(cx);
            return match self.answer.clone() {
                Some(object) if !object.is_tombstone() => Response::Found(object),
                tombstone => Response::NotFound(tombstone),
            };
        }
        if self.asked.iter().any(|asked| asked.refused) {
            return Response::Refused(Error::Overload);
        }
        let mut objects = self.asked.iter().filter_map(|asked| asked.object.as_ref());
        Response::Failed(if !self.has_nodes() {
            Error::InsufficientNodes {
                need: self.node_confirms,
                got: self.nodes(),
            }
        } else if objects.all(Object::is_tombstone) {
            return Response::NotFound(None);
        } else if self.counted >= self.r || self.pr >= self.r {
            unsatisfied(Threshold::Pr, self.pr, self.counted_primaries)
        } else {
            unsatisfied(Threshold::R, self.r, self.counted)
        })
    }

    /// Gives the caller a response, unless it has had one, and mends once the read has `ended`.
    #[inline]
    pub(super) fn conclude(
        &mut self,
        response: Option<Response>,
        ended: bool,
        cx: &mut Cx,
    ) -> Step {
        let answer = response.and_then(|response| Some((self.caller.take()?, response)));
        if let Some((_, response)) = &answer {
            cx.note(|| {
                Note::Decided(Decided {
                    key: self.key.clone(),
                    write: false,
                    replicas: self.asked.iter().map(|a| (a.replica, a.answered)).collect(),
                    need: self.r.max(self.pr),
                    response: response.clone(),
                })
            });
        }
        if ended {
            self.mend(cx);
        }
        Step { answer, ended }
    }

    /// Sends the merge of all answers to the replicas that are behind it, and has a tombstone
    /// reaped if every primary holds the key.
    #[inline]
    fn mend(&self, cx: &mut Cx) {
        let Some(merged) = &self.answer.clone().or_else(|| self.versions.merged(cx)) else {
            return;
        };
        let behind = |held: &Object| {
            !held.is(merged) && held.clock().compare(merged.clock()) == Causality::Before
        };
        let mut repaired = false;
        for asked in self.asked.iter().filter(|a| a.answered && self.repairs) {
            if asked.object.as_ref().is_none_or(behind) {
                let props = cx.catalog.props_of(self.key.bucket());
                let task = Task::Repair {
                    object: merged.clone(),
                    allow_mult: props.allow_mult,
                    last_write_wins: props.last_write_wins,
                };
                cx.ask(asked.replica, RequestId::none(), task);
                repaired = true;
            }
        }
        if self.may_reap
            && merged.is_tombstone()
            && self.asked.iter().all(|asked| asked.object.is_some())
            && !(repaired && cx.config.has(Bug::RepairPreventsReap))
        {
            for asked in &self.asked {
                let task = Task::Reap(self.key.clone());
                cx.ask(asked.replica, RequestId::none(), task);
            }
        }
    }
}
