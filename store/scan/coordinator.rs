//! The state machine of a scan or search, on the node that was asked.

use std::num::NonZeroUsize;
use std::sync::Arc;

use super::message::{Body, Part};
use super::results::Results;
use super::{End, Message, Order, Over, Scan, Selection, Work};
use crate::coordinator::{Caller, LONGEST_HOLD, Machine};
use crate::node::{self, Error, Io, Node, RequestId, Response, Task};
use crate::ring::{Cover, NodeId, Partition};
use crate::search::{Matches, Search};
use crate::time::{Nanos, SECOND, nanos};
use crate::{Bucket, Set};

const KEYS_TIMEOUT: Nanos = 8 * 60 * SECOND;
const BUCKETS_TIMEOUT: Nanos = 5 * 60 * SECOND;
/// Stands for Riak's `infinity`, so that a run whose scan has lost a vnode still ends.
const INDEX_TIMEOUT: Nanos = 3600 * SECOND;

/// A scan in progress.
#[derive(Debug)]
pub(crate) struct Coordinator {
    caller: Caller,
    /// In order of partition.
    vnodes: Vec<Source>,
    sink: Sink,
    deadline: Nanos,
    held_since: Option<Nanos>,
}

/// One vnode of the plan.
#[derive(Debug)]
struct Source {
    partition: Partition,
    node: NodeId,
    received: u32,
    acknowledged: u32,
    ended: bool,
}

/// Where the vnodes' answers are gathered.
#[derive(Debug)]
pub(crate) enum Sink {
    Keys(Results),
    Buckets(Set<Bucket>),
    Search(Arc<Search>, Matches),
}

impl Source {
    fn tell(&self, id: RequestId, body: Body, io: &mut Io) {
        let message = Message {
            id,
            partition: self.partition,
            serial: self.received,
            body,
        };
        io.send(self.node, message.into());
    }
}

impl Coordinator {
    /// Whether the scan stands still, and so keeps no one from waiting for quiet.
    pub fn is_held(&self) -> bool {
        self.held_since.is_some()
    }

    fn response(&mut self, id: RequestId) -> Option<Response> {
        let ended = self.vnodes.iter().all(|vnode| vnode.ended);
        match &mut self.sink {
            Sink::Keys(results) => results.response(id, ended),
            _ if !ended => None,
            Sink::Buckets(buckets) => Some(Response::Buckets(buckets.drain(..).collect())),
            Sink::Search(search, matches) => {
                let found = search.answer(std::mem::take(matches));
                Some(Response::Searched(Box::new(found)))
            }
        }
    }

    fn acknowledge(&mut self, id: RequestId, io: &mut Io) {
        let Sink::Keys(results) = &self.sink else {
            return;
        };
        for (at, vnode) in self.vnodes.iter_mut().enumerate() {
            if !vnode.ended && vnode.acknowledged < vnode.received && results.wants(at) {
                vnode.acknowledged = vnode.received;
                vnode.tell(id, Body::Next, io);
            }
        }
    }
}

impl Node {
    /// Begins a scan. A streaming one answers `caller` once for each chunk, and then once more.
    /// The id, which a refused scan lacks, is for [`Node::end_scan`].
    pub(crate) fn start_scan(
        &mut self,
        scan: &Scan,
        caller: Caller,
        io: &mut Io,
    ) -> Option<RequestId> {
        let (plan, work, sink) = match self.prepare_scan(scan, io) {
            Ok(prepared) => prepared,
            Err(error) => {
                self.answer(caller, Response::Refused(error), io);
                return None;
            }
        };
        // To Riak's index queries, a timeout of 0 means none.
        let timeout = match (&scan.over, scan.timeout.map(nanos)) {
            (Over::Index(_), None | Some(0)) => INDEX_TIMEOUT,
            (Over::Keys(_), None) => KEYS_TIMEOUT,
            (Over::Buckets(_), None) => BUCKETS_TIMEOUT,
            (_, Some(timeout)) => timeout,
        };
        Some(self.fan_out(plan, work, sink, timeout, caller, io))
    }

    fn prepare_scan(&self, scan: &Scan, io: &Io) -> Result<(Vec<Cover>, Work, Sink), Error> {
        let (props, selection, query) = match &scan.over {
            Over::Index(query) => {
                let selection = query.selection().map_err(|why| Error::Query(why.into()))?;
                (io.catalog.props(&query.bucket), selection, Some(query))
            }
            Over::Keys(bucket) => (
                io.catalog.props(bucket),
                Selection::all_keys(bucket.clone()),
                None,
            ),
            Over::Buckets(name) => {
                let name = name.clone().filter(|name| name != "default");
                (
                    io.catalog.type_props(name.as_deref()),
                    Selection::Buckets(name),
                    None,
                )
            }
        };
        let n = props.ok_or(Error::NoType)?.n_val;
        let plan = self.plan(n, io)?;
        let limit = query.and_then(|query| query.max_results);
        let limit = limit.map_or(usize::MAX, NonZeroUsize::get);
        let sorted = query.is_some_and(|query| query.is_sorted());
        let sink = match scan.over {
            Over::Buckets(_) => Sink::Buckets(Set::default()),
            _ => Sink::Keys(Results::new(scan, sorted.then_some(plan.len()), limit)),
        };
        let work = Work::Fold {
            selection,
            limit,
            needs_indexes: query.is_some(),
        };
        Ok((plan, work, sink))
    }

    /// A new coverage plan, over the nodes that look up and take part in coverage.
    pub(crate) fn plan(&self, n: u16, io: &Io) -> Result<Vec<Cover>, Error> {
        let usable = self.up.difference(&io.catalog.not_in_coverage);
        let plan = self
            .ring
            .coverage(n.into(), &usable, io.cause.named("coverage").0);
        plan.ok_or(Error::InsufficientVnodesAvailable)
    }

    /// Orders `work` from every vnode of a plan.
    pub(crate) fn fan_out(
        &mut self,
        plan: Vec<Cover>,
        work: Work,
        sink: Sink,
        timeout: Nanos,
        caller: Caller,
        io: &mut Io,
    ) -> RequestId {
        let (id, deadline, work) = (self.pending.next_id(), io.now + timeout, Arc::new(work));
        io.note(|| node::Note::Covered(plan.clone()));
        let mut vnodes = Vec::with_capacity(plan.len());
        for Cover {
            partition,
            node,
            filter,
        } in plan
        {
            let order = Order {
                coordinator: self.id,
                work: work.clone(),
                filter,
                deadline,
            };
            let task = Task::Scan(Arc::new(order));
            io.send(
                node,
                node::Message::Vnode {
                    id,
                    partition,
                    task,
                },
            );
            vnodes.push(Source {
                partition,
                node,
                received: 0,
                acknowledged: 0,
                ended: false,
            });
        }
        let scan = Coordinator {
            caller,
            vnodes,
            sink,
            deadline,
            held_since: None,
        };
        self.pending
            .insert(Machine::Scan(Box::new(scan)), deadline, io)
    }

    fn scan(&mut self, id: RequestId) -> Option<&mut Coordinator> {
        match self.pending.get(id)? {
            Machine::Scan(scan) => Some(scan),
            _ => None,
        }
    }

    pub(crate) fn on_scan(&mut self, from: NodeId, message: Message, io: &mut Io) {
        let Message {
            id,
            partition,
            serial,
            body,
        } = message;
        let part = match body {
            Body::Part(part) => part,
            Body::Next => return self.continue_fold(from, id, partition, serial, io),
            Body::Stop => return self.stop_fold(from, id, partition, io),
        };
        let awaited = self.scan(id).and_then(|scan| {
            let at = scan
                .vnodes
                .binary_search_by_key(&partition, |vnode| vnode.partition)
                .ok()?;
            (!scan.vnodes[at].ended).then_some((scan, at))
        });
        let Some((scan, at)) = awaited else {
            if !part.is_last() {
                let body = Body::Stop;
                io.send(
                    from,
                    Message {
                        id,
                        partition,
                        serial,
                        body,
                    }
                    .into(),
                );
            }
            return;
        };
        let vnode = &mut scan.vnodes[at];
        if serial != vnode.received {
            return;
        }
        (vnode.node, vnode.received, vnode.ended) = (from, serial + 1, part.is_last());
        match (part, &mut scan.sink) {
            (Part::Batch(batch), Sink::Keys(results)) => results.add(at, batch),
            (Part::Batch(batch), Sink::Buckets(buckets)) => {
                buckets.extend(batch.hits.iter().map(|hit| hit.key.bucket().clone()));
            }
            (Part::Matches(theirs), Sink::Search(_, ours)) => ours.absorb(theirs),
            _ => return self.finish_scan(id, Response::Refused(Error::IndexesNotSupported), io),
        }
        self.advance_scan(id, io);
    }

    /// Passes on what has become ready, and asks the vnodes for more.
    fn advance_scan(&mut self, id: RequestId, io: &mut Io) {
        let Some(scan) = self.scan(id).filter(|scan| !scan.is_held()) else {
            return;
        };
        match scan.response(id) {
            None => scan.acknowledge(id, io),
            Some(chunk @ Response::Chunk(_)) => {
                scan.acknowledge(id, io);
                let caller = scan.caller.clone();
                self.answer(caller, chunk, io);
            }
            Some(Response::Page(page)) if matches!(page.end, End::Held(_)) => {
                scan.held_since = Some(io.now);
                let caller = std::mem::take(&mut scan.caller);
                self.pending.postpone(id, io.now + LONGEST_HOLD, io);
                self.answer(caller, Response::Page(page), io);
            }
            Some(last) => self.finish_scan(id, last, io),
        }
    }

    /// Lets a held scan go on, for a new caller.
    pub(crate) fn resume_scan(
        &mut self,
        id: RequestId,
        hold_after: Option<usize>,
        caller: Caller,
        io: &mut Io,
    ) {
        let held = self
            .scan(id)
            .and_then(|scan| Some((scan.held_since.take()?, scan)));
        let Some((since, scan)) = held else {
            // The node has restarted, and the scan went with its process.
            return self.answer(caller, Response::Failed(Error::ConnectionClosed), io);
        };
        scan.caller = caller;
        scan.deadline += io.now - since;
        if let Sink::Keys(results) = &mut scan.sink {
            results.hold_after = hold_after;
        }
        let deadline = scan.deadline;
        self.pending.postpone(id, deadline, io);
        self.advance_scan(id, io);
    }

    pub(crate) fn finish_scan(&mut self, id: RequestId, response: Response, io: &mut Io) {
        let caller = self.end_scan(id, io);
        self.answer(caller, response, io);
    }

    /// Stops a scan, if it is running, and returns its caller unanswered.
    pub(crate) fn end_scan(&mut self, id: RequestId, io: &mut Io) -> Caller {
        let Some(scan) = self.scan(id) else {
            return Caller::Nobody;
        };
        for vnode in scan.vnodes.iter().filter(|vnode| !vnode.ended) {
            vnode.tell(id, Body::Stop, io);
        }
        let caller = std::mem::take(&mut scan.caller);
        self.pending.remove(id);
        caller
    }
}
