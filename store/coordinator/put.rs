//! A write, on the node that coordinates it: one vnode stores it first, then all the others.

use std::sync::Arc;

use smallvec::SmallVec;

use super::quorum::{self, Demand, unsatisfied};
use super::{Caller, Machine, timeout};
use crate::Coordinator;
use crate::mapreduce::hooks;
use crate::node::{
    Change, Error, Io, Node, Note, Progress, RequestId, Response, Task, Threshold, Write,
};
use crate::object::{Clock, Dot, Object, VnodeId};
use crate::props::{Props, SyncOnWrite};
use crate::ring::{Partition, Replica};
use crate::vnode::stamp;

/// A number of replies of each sort: those needed, or those received.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    w: u16,
    dw: u16,
    pw: u16,
    nodes: u16,
}

#[derive(Debug)]
pub(crate) struct Put {
    caller: Caller,
    write: Arc<Write>,
    replicas: SmallVec<[(Replica, Option<Progress>); 8]>,
    n: u16,
    need: Tally,
    got: Tally,
    failures: u16,
    /// The merge of what the replicas hold, for `return_body`.
    body: Option<Object>,
    /// Whether the bucket has post-commit hooks.
    postcommit: bool,
}

impl Node {
    /// Begins a write. `first` is the local vnode that gives it a clock; without one, this node
    /// does, and sends to all replicas at once.
    #[inline]
    pub(super) fn start_put(
        &mut self,
        mut write: Arc<Write>,
        preflist: &[Replica],
        first: Option<Replica>,
        caller: Caller,
        io: &mut Io,
    ) {
        let props = io.catalog.props_of(write.key.bucket());
        let n = write.params.n_val.unwrap_or(props.n_val);
        let need = match thresholds(&write, n, preflist, props, io) {
            Ok(need) => need,
            Err(error) => return self.answer(caller, Response::Refused(error), io),
        };
        if !props.precommit.is_empty()
            && let Err(rejection) = hooks::precommit(&props.precommit, &mut write, io)
        {
            let refusal = Response::Refused(Error::Precommit(rejection.into()));
            return self.answer(caller, refusal, io);
        }
        let deadline = io.now + timeout(&write.params);
        let put = Put {
            caller,
            write,
            replicas: preflist.iter().map(|&replica| (replica, None)).collect(),
            n,
            need,
            got: Tally::default(),
            failures: 0,
            body: None,
            postcommit: !props.postcommit.is_empty(),
        };
        let id = self.pending.next_id();
        match first {
            Some(first) => quorum::ask(first, id, Task::Coordinate(put.write.clone()), io),
            None => put.replicate(id, &self.own_version(&put.write, props, io), io),
        }
        self.pending.insert(Machine::Put(put), deadline, io);
    }

    /// The object for a write that no vnode coordinates.
    fn own_version(&mut self, write: &Write, props: &Props, io: &Io) -> Object {
        if let Change::Restore(object) = &write.change {
            return object.clone();
        }
        let mut clock = write.context.clone().unwrap_or_default();
        let mut sibling = stamp(write.change.content(), io.clock(), io.cause);
        if write.params.asis != Some(true) {
            // The node does not know the key's history. One counter for all keys orders its own
            // writes; where siblings are kept, each write is an actor, so that none hides another.
            self.serial += 1;
            let (epoch, counter) = match props.allow_mult {
                true => (self.serial, 1),
                false => (0, self.serial),
            };
            let actor = VnodeId::new(self.id, 0).actor(epoch);
            let dot = Dot { actor, counter };
            clock.merge(&Clock::of(dot, io.seconds()));
            sibling.dot = props.dvv_enabled.then_some(dot);
        }
        Object::new(write.key.clone(), clock, [sibling].into())
    }

    #[inline]
    pub(crate) fn on_coordinated(
        &mut self,
        id: RequestId,
        partition: Partition,
        result: Result<Object, Box<Error>>,
        io: &mut Io,
    ) {
        let Some(Machine::Put(put)) = self.pending.get(id) else {
            return;
        };
        match result {
            Ok(object) => {
                put.count(partition, Progress::Stored);
                put.replicate(id, &object, io);
                put.body = put.returns_body().then_some(object);
                if let Some(response) = put.response(io) {
                    self.finish_put(id, response, io);
                }
            }
            Err(error) => self.finish_put(id, Response::Refused(*error), io),
        }
    }

    #[inline]
    pub(crate) fn on_written(
        &mut self,
        id: RequestId,
        partition: Partition,
        progress: Progress,
        object: Option<Object>,
        io: &mut Io,
    ) {
        let Some(Machine::Put(put)) = self.pending.get(id) else {
            return;
        };
        put.count(partition, progress);
        if let Some(object) = object {
            let props = io.catalog.props_of(object.key().bucket());
            let merged = put.body.as_ref().map(|body| body.merge(&object, props));
            put.body = merged.or(Some(object));
        }
        if let Some(response) = put.response(io) {
            self.finish_put(id, response, io);
        }
    }

    #[inline]
    pub(super) fn finish_put(&mut self, id: RequestId, response: Response, io: &mut Io) {
        let Some(Machine::Put(put)) = self.pending.get(id) else {
            return;
        };
        io.note(|| Note::Decided {
            key: put.write.key.clone(),
            write: true,
            replicas: (put.replicas.iter())
                .map(|&(replica, progress)| (replica, progress == Some(Progress::Stored)))
                .collect(),
            response: response.clone(),
        });
        if put.postcommit && response.error().is_none() {
            hooks::postcommit(&put.write, io);
        }
        let caller = std::mem::take(&mut put.caller);
        self.pending.remove(id);
        self.answer(caller, response, io);
    }
}

#[inline]
fn thresholds(
    write: &Write,
    n: u16,
    preflist: &[Replica],
    props: &Props,
    io: &Io,
) -> Result<Tally, Error> {
    let params = &write.params;
    let w = params.w.unwrap_or(props.w).resolve(n);
    let mut dw = params.dw.unwrap_or(props.dw).resolve(n);
    if io.config.coordinator == Coordinator::Dynamo {
        // Dynamo has one write quorum. In Riak, `w = 1` alone still waits for `dw`.
        dw = dw.min(w);
    }
    let pw = params.pw.unwrap_or(props.pw).resolve(n);
    let nodes = params.node_confirms.unwrap_or(props.node_confirms);
    let (dw, nodes) = (dw.max(1), nodes.resolve(n));
    let demand = Demand {
        n,
        highest: w.max(dw).max(pw).max(nodes),
        vnodes: w.max(dw).max(pw).max(nodes),
        primaries: (Threshold::Pw, pw),
    };
    demand.check(preflist)?;
    let pw = demand.primary_replies(io);
    Ok(Tally { w, dw, pw, nodes })
}

impl Put {
    #[inline]
    fn returns_body(&self) -> bool {
        self.write.params.return_body == Some(true)
    }

    /// Sends `object` to every replica that does not have it.
    #[inline]
    fn replicate(&self, id: RequestId, object: &Object, io: &mut Io) {
        let props = io.catalog.props_of(object.key().bucket());
        let sync = self
            .write
            .params
            .sync_on_write
            .unwrap_or(props.sync_on_write);
        for &(replica, _) in self.replicas.iter().filter(|(_, heard)| heard.is_none()) {
            let task = Task::Put {
                object: object.clone(),
                return_body: self.returns_body(),
                sync: sync == SyncOnWrite::All,
            };
            quorum::ask(replica, id, task, io);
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
        self.got.w += u16::from(heard.is_none());
        *heard = Some(progress);
        self.failures += u16::from(progress == Progress::Failed);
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
    fn response(&mut self, io: &Io) -> Option<Response> {
        let (need, got) = (self.need, self.got);
        let written = got.w >= need.w && got.dw >= need.dw;
        if written && got.pw >= need.pw && got.nodes >= need.nodes {
            let props = || io.catalog.props_of(self.write.key.bucket());
            return Some(match self.body.take().map(|body| body.resolved(props())) {
                Some(body) if !body.is_tombstone() => Response::Found(body),
                _ => Response::Done,
            });
        }
        let out_of_reach = |need: u16| self.failures > self.n - need;
        let complete = got.dw + self.failures >= self.n;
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
