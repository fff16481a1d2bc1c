//! A write, on the node that coordinates it: one vnode stores it first, then all the others.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use smallvec::SmallVec;

use super::quorum::{self, Demand, unsatisfied};
use super::versions::Versions;
use super::{Coordinator, Machine, Step, Waiter, hooks, once, timeout};
use crate::config;
use crate::object::{Clock, Dot, Object, Sibling, VnodeId};
use crate::props::{Props, SyncOnWrite};
use crate::protocol::trace::{Decided, Note, Stamped};
use crate::protocol::{
    Change, Cx, Error, Owner, Progress, Reply, RequestId, Response, Task, Threshold, Write,
};
use crate::ring::{Partition, Replica};

/// A number of replies of each sort: those needed, or those received.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Tally {
    w: u16,
    dw: u16,
    pw: u16,
    nodes: u16,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Put {
    caller: Waiter,
    write: Arc<Write>,
    replicas: SmallVec<[(Replica, Option<Progress>); 8]>,
    n: u16,
    need: Tally,
    got: Tally,
    failures: u16,
    /// What the replicas hold, for `return_body`.
    bodies: Versions,
    /// Whether the bucket has post-commit hooks.
    postcommit: bool,
    write_once: bool,
}

impl Hash for Put {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.replicas, &self.write.context).hash(state);
    }
}

impl Coordinator {
    /// Begins a write. `first` is the local vnode that gives it a clock; without one, this node
    /// does, and sends to all replicas at once.
    #[inline]
    pub(super) fn start_put(
        &mut self,
        mut write: Arc<Write>,
        preflist: &[Replica],
        first: Option<Replica>,
        caller: Waiter,
        cx: &mut Cx,
    ) {
        let props = cx.catalog.props_of(write.key.bucket());
        let n = write.params.n_val.unwrap_or(props.n_val);
        let need = match thresholds(&write, n, preflist, props, cx) {
            Ok(need) => need,
            Err(error) => return self.reply(caller, Response::Refused(error), cx),
        };
        if !props.precommit.is_empty()
            && !props.write_once
            && let Err(rejection) = hooks::precommit(&props.precommit, &mut write, cx)
        {
            let refusal = Response::Refused(Error::Precommit(rejection.into()));
            return self.reply(caller, refusal, cx);
        }
        self.acknowledge(&write, &caller, cx);
        let id = cx.open(Owner::Coordinator, timeout(&write.params));
        let put = Put {
            caller,
            write,
            replicas: preflist.iter().map(|&replica| (replica, None)).collect(),
            n,
            need,
            got: Tally::default(),
            failures: 0,
            bodies: Versions::default(),
            postcommit: !props.postcommit.is_empty() && !props.write_once,
            write_once: props.write_once,
        };
        match first {
            Some(first) => cx.ask(first, id, Task::Coordinate(put.write.clone())),
            None => put.replicate(id, &own_version(&put.write, props, cx), cx),
        }
        self.puts += 1;
        self.machines.insert(id, Machine::Put(put));
    }
}

/// The object for a write that no vnode coordinates.
fn own_version(write: &Write, props: &Props, cx: &mut Cx) -> Object {
    if let Change::Restore(object) = &write.change {
        return object.clone();
    }
    // The node does not know the key's history. One counter for all keys orders its own writes;
    // where siblings are kept, each write is an actor, so that none hides another.
    let dot = (write.params.asis != Some(true)).then(|| {
        let serial = cx.next_serial();
        let (epoch, counter) = if props.allow_mult {
            (serial, 1)
        } else {
            (0, serial)
        };
        let actor = VnodeId::new(cx.id, 0).actor(epoch);
        Dot { actor, counter }
    });
    let mut sibling = Sibling::new(write.change.content(), cx.clock(), cx.strand.op, cx.cause());
    sibling.dot = dot.filter(|_| props.dvv_enabled);
    let (mut clock, skew) = (write.context.clone().unwrap_or_default(), cx.clock_error());
    cx.strand.after = cx.note(|| {
        let (key, sibling, context) = (write.key.clone(), sibling.clone(), clock.clone());
        Note::Stamped(Stamped {
            partition: None,
            key,
            sibling,
            context,
            dot,
            skew,
        })
    });
    if let Some(dot) = dot {
        clock.merge(&Clock::of(dot, cx.seconds()));
    } else if props.write_once {
        clock = once::clock();
    }
    Object::new(write.key.clone(), clock, [sibling].into())
}

#[inline]
fn thresholds(
    write: &Write,
    n: u16,
    preflist: &[Replica],
    props: &Props,
    cx: &Cx,
) -> Result<Tally, Error> {
    let params = &write.params;
    let w = params.w.unwrap_or(props.w).resolve(n);
    let mut dw = params.dw.unwrap_or(props.dw).resolve(n);
    if cx.config.coordinator == config::Coordinator::Dynamo {
        // Dynamo has one write quorum. In Riak, `w = 1` alone still waits for `dw`.
        dw = dw.min(w);
    }
    let pw = params.pw.unwrap_or(props.pw).resolve(n);
    let nodes = params.node_confirms.unwrap_or(props.node_confirms);
    let (dw, nodes) = (dw.max(1), nodes.resolve(n));
    let demand = Demand {
        n,
        highest: w.max(dw).max(pw).max(nodes),
        vnodes: w.max(dw).max(pw),
        primaries: (Threshold::Pw, pw),
    };
    demand.check(preflist)?;
    let pw = demand.primary_replies(cx);
    Ok(Tally { w, dw, pw, nodes })
}

impl Put {
    /// Takes the answer of the vnode that stores it first, or of one of the others.
    #[inline]
    pub(super) fn hear(
        &mut self,
        id: RequestId,
        partition: Partition,
        reply: Reply,
        cx: &mut Cx,
    ) -> Step {
        let body = match reply {
            Reply::Coordinated(object) => {
                self.count(partition, Progress::Stored);
                self.replicate(id, &object, cx);
                self.returns_body().then_some(object)
            }
            Reply::Refused(error) => return self.conclude(Response::Refused(*error), cx),
            Reply::Written(progress, body) => {
                self.count(partition, progress);
                body
            }
            Reply::Held(_) | Reply::Overloaded => return Step::default(),
        };
        body.iter().for_each(|it| self.bodies.add(it));
        let response = self.response(cx);
        response.map_or_else(Step::default, |response| self.conclude(response, cx))
    }

    #[inline]
    pub(super) fn conclude(&mut self, response: Response, cx: &mut Cx) -> Step {
        cx.note(|| {
            Note::Decided(Decided {
                key: self.write.key.clone(),
                write: true,
                replicas: (self.replicas.iter())
                    .map(|&(replica, progress)| (replica, progress == Some(Progress::Stored)))
                    .collect(),
                need: self.need.w.max(self.need.dw).max(self.need.pw),
                response: response.clone(),
            })
        });
        if self.postcommit && response.error().is_none() {
            hooks::postcommit(&self.write, cx);
        }
        let answer = Some((std::mem::take(&mut self.caller), response));
        Step {
            answer,
            ended: true,
        }
    }

    #[inline]
    fn returns_body(&self) -> bool {
        self.write.params.return_body == Some(true)
    }

    /// Sends `object` to every replica that does not have it.
    #[inline]
    fn replicate(&self, id: RequestId, object: &Object, cx: &mut Cx) {
        let props = cx.catalog.props_of(object.key().bucket());
        let params = &self.write.params;
        let sync = params.sync_on_write.unwrap_or(props.sync_on_write);
        for &(replica, _) in self.replicas.iter().filter(|(_, heard)| heard.is_none()) {
            let task = Task::Put {
                object: object.clone(),
                return_body: self.returns_body(),
                // The answer may then come before some of the bodies.
                announce: self.returns_body() && self.need.w > self.need.dw,
                sync: sync == SyncOnWrite::All,
            };
            cx.ask(replica, id, task);
        }
    }

    #[inline]
    fn count(&mut self, partition: Partition, progress: Progress) {
        let mut replicas = self.replicas.iter_mut();
        let Some((replica, heard @ (None | Some(Progress::Begun)))) =
            replicas.find(|(replica, _)| replica.partition == partition)
        else {
            return;
        };
        self.got.w += u16::from(heard.is_none() && progress != Progress::Overloaded);
        *heard = Some(progress);
        self.failures += u16::from(matches!(progress, Progress::Failed | Progress::Overloaded));
        if progress == Progress::Stored {
            self.got.dw += 1;
            self.got.pw += u16::from(replica.primary);
            if self.need.nodes > 0 {
                let stored = self.replicas.iter().filter(|r| r.1 == Some(progress));
                self.got.nodes = quorum::distinct_nodes(stored.map(|r| r.0));
            }
        }
    }

    /// The answer, once the thresholds are met or out of reach.
    #[inline]
    fn response(&self, cx: &mut Cx) -> Option<Response> {
        let (need, got) = (self.need, self.got);
        let written = got.w >= need.w && got.dw >= need.dw;
        if written && got.pw >= need.pw && got.nodes >= need.nodes {
            return Some(match self.bodies.merged(cx) {
                Some(body) if !body.is_tombstone() => Response::Found(body),
                _ => Response::Done,
            });
        }
        if self.write_once {
            return once::failure((need.dw, got.dw), (need.pw, got.pw), self.n - self.failures);
        }
        let out_of_reach = |need: u16| self.failures > self.n - need;
        // A refusal is no word on `w`, which is then waited for in vain.
        let complete = got.dw + self.failures >= self.n && got.w >= need.w;
        if !complete && ![need.pw, need.nodes, need.dw].into_iter().any(out_of_reach) {
            return None;
        }
        let blamed = |wanted: u16, have: u16| {
            have < wanted && (written || out_of_reach(wanted) && wanted >= need.dw)
        };
        Some(Response::Failed(if blamed(need.pw, got.pw) {
            unsatisfied(Threshold::Pw, need.pw, got.pw)
        } else if blamed(need.nodes, got.nodes) {
            unsatisfied(Threshold::NodeConfirms, need.nodes, got.nodes)
        } else {
            unsatisfied(Threshold::Dw, need.dw, got.dw)
        }))
    }
}
