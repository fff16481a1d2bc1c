//! The state machine of a scan or search, on the node that was asked.

use std::num::NonZeroUsize;
use std::sync::Arc;

use super::results::Results;
use crate::Set;
use crate::index::{Over, Scan, Selection};
use crate::object::Bucket;
use crate::protocol::scan::{Body, Message, Order, Part, Query};
use crate::protocol::trace::Note;
use crate::protocol::{Caller, Cx, End, Error, Owner, RequestId, Response, Table, Task};
use crate::ring::{Cover, NodeId, Replica};
use crate::solr::{Matches, Search};
use crate::time::{Nanos, SECOND, nanos};

const KEYS_TIMEOUT: Nanos = 8 * 60 * SECOND;
const BUCKETS_TIMEOUT: Nanos = 5 * 60 * SECOND;
/// Stands for Riak's `infinity`, so that a run whose scan has lost a vnode still ends.
const INDEX_TIMEOUT: Nanos = 3600 * SECOND;

/// The scans and searches that a node is running.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Scans(Table<Coordinator>);

/// A scan in progress.
#[derive(Clone, Debug, PartialEq)]
struct Coordinator {
    caller: Caller,
    /// In order of partition.
    vnodes: Vec<Source>,
    sink: Sink,
}

/// One vnode of the plan.
#[derive(Clone, Debug, PartialEq)]
struct Source {
    replica: Replica,
    received: u32,
    acknowledged: u32,
    ended: bool,
}

/// Where the vnodes' answers are gathered.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Sink {
    Keys(Results),
    Buckets(Set<Bucket>),
    Search(Arc<Search>, Matches),
}

impl Source {
    fn tell(&self, id: RequestId, body: Body, cx: &mut Cx) {
        let message = Message {
            id,
            partition: self.replica.partition,
            serial: self.received,
            body,
        };
        cx.send(self.replica.node, message.into());
    }
}

impl Coordinator {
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

    fn acknowledge(&mut self, id: RequestId, cx: &mut Cx) {
        let Sink::Keys(results) = &self.sink else {
            return;
        };
        for (at, vnode) in self.vnodes.iter_mut().enumerate() {
            if !vnode.ended && vnode.acknowledged < vnode.received && results.wants(at) {
                vnode.acknowledged = vnode.received;
                vnode.tell(id, Body::Next, cx);
            }
        }
    }
}

impl Scans {
    /// Begins a scan. A streaming one answers `caller` once for each chunk, and then once more.
    pub fn start(&mut self, scan: &Scan, caller: Caller, cx: &mut Cx) -> Result<RequestId, Error> {
        let (plan, query, sink) = prepare(scan, cx)?;
        // To Riak's index queries, a timeout of 0 means none.
        let timeout = match (&scan.over, scan.timeout.map(nanos)) {
            (Over::Index(_), None | Some(0)) => INDEX_TIMEOUT,
            (Over::Keys(_), None) => KEYS_TIMEOUT,
            (Over::Buckets(_), None) => BUCKETS_TIMEOUT,
            (_, Some(timeout)) => timeout,
        };
        Ok(self.fan_out(plan, query, sink, timeout, caller, cx))
    }

    /// Orders `query` from every vnode of a plan.
    pub fn fan_out(
        &mut self,
        plan: Vec<Cover>,
        query: Query,
        sink: Sink,
        timeout: Nanos,
        caller: Caller,
        cx: &mut Cx,
    ) -> RequestId {
        cx.strand.after = cx.note(|| Note::Covered(plan.clone()));
        let (id, query) = (cx.open(Owner::Scans, timeout), Arc::new(query));
        let order = |cover: Cover| {
            let order = Order {
                coordinator: cx.id,
                query: query.clone(),
                filter: cover.filter,
                deadline: cx.true_time + timeout,
            };
            let replica = Replica::primary(cover.partition, cover.node);
            cx.ask(replica, id, Task::Scan(Arc::new(order)));
            Source {
                replica,
                received: 0,
                acknowledged: 0,
                ended: false,
            }
        };
        let vnodes = plan.into_iter().map(order).collect();
        let scan = Coordinator {
            caller,
            vnodes,
            sink,
        };
        self.0.insert(id, scan);
        id
    }

    /// Takes some of what a vnode found.
    pub fn on_part(&mut self, from: NodeId, mut message: Message, cx: &mut Cx) {
        let (id, partition, serial) = (message.id, message.partition, message.serial);
        let Body::Part(part) = std::mem::replace(&mut message.body, Body::Stop) else {
            return;
        };
        let awaited = self.0.get(id).and_then(|scan| {
            let at = (scan.vnodes).binary_search_by_key(&partition, |it| it.replica.partition);
            Some((at.ok().filter(|&at| !scan.vnodes[at].ended)?, scan))
        });
        let Some((at, scan)) = awaited else {
            if !part.is_last() {
                cx.send(from, message.into());
            }
            return;
        };
        let vnode = &mut scan.vnodes[at];
        if serial != vnode.received {
            return;
        }
        (vnode.replica.node, vnode.received, vnode.ended) = (from, serial + 1, part.is_last());
        match (part, &mut scan.sink) {
            (Part::Batch(batch), Sink::Keys(results)) => results.add(at, batch),
            (Part::Batch(batch), Sink::Buckets(buckets)) => {
                buckets.extend(batch.hits.iter().map(|hit| hit.key.bucket().clone()));
            }
            (Part::Matches(theirs), Sink::Search(_, ours)) => ours.absorb(theirs),
            (Part::Overloaded, _) => {
                return self.finish(id, Response::Refused(Error::MailboxOverload), cx);
            }
            _ => return self.finish(id, Response::Refused(Error::IndexesNotSupported), cx),
        }
        self.advance(id, cx);
    }

    /// Passes on what has become ready, and asks the vnodes for more.
    fn advance(&mut self, id: RequestId, cx: &mut Cx) {
        let Some(scan) = self.0.get(id).filter(|_| !cx.agenda.is_held(id)) else {
            return;
        };
        match scan.response(id) {
            None => scan.acknowledge(id, cx),
            Some(chunk @ Response::Chunk(_)) => {
                scan.acknowledge(id, cx);
                cx.answer(scan.caller, chunk);
            }
            Some(Response::Page(page)) if matches!(page.end, End::Held(_)) => {
                cx.agenda.hold(id, cx.io);
                cx.answer(std::mem::take(&mut scan.caller), Response::Page(page));
            }
            Some(last) => self.finish(id, last, cx),
        }
    }

    /// Goes on with a scan that stood still, for a new caller.
    pub fn resume(
        &mut self,
        id: RequestId,
        hold_after: Option<usize>,
        caller: Caller,
        cx: &mut Cx,
    ) {
        if let Some(scan) = self.0.get(id) {
            scan.caller = caller;
            if let Sink::Keys(results) = &mut scan.sink {
                results.hold_after = hold_after;
            }
            self.advance(id, cx);
        }
    }

    pub fn finish(&mut self, id: RequestId, response: Response, cx: &mut Cx) {
        let caller = self.stop(id, cx);
        cx.answer(caller, response);
    }

    /// Stops a scan, if it is running, and returns its caller unanswered.
    pub fn stop(&mut self, id: RequestId, cx: &mut Cx) -> Caller {
        let Some(scan) = self.0.close(id, cx.agenda) else {
            return Caller::Nobody;
        };
        for vnode in scan.vnodes.iter().filter(|vnode| !vnode.ended) {
            vnode.tell(id, Body::Stop, cx);
        }
        scan.caller
    }
}

fn prepare(scan: &Scan, cx: &mut Cx) -> Result<(Vec<Cover>, Query, Sink), Error> {
    let (props, selection, query) = match &scan.over {
        Over::Index(query) => {
            let selection = query.selection().map_err(|why| Error::Query(why.into()))?;
            (cx.catalog.props(&query.bucket), selection, Some(query))
        }
        Over::Keys(bucket) => {
            let selection = Selection::keys_after(bucket.clone(), None);
            (cx.catalog.props(bucket), selection, None)
        }
        Over::Buckets(name) => {
            let name = name.clone().filter(|name| name != "default");
            let props = cx.catalog.type_props(name.as_deref());
            (props, Selection::Buckets(name), None)
        }
    };
    let n = props.ok_or(Error::NoType)?.n_val;
    let plan = plan(n, cx)?;
    let limit = query.and_then(|query| query.max_results);
    let limit = limit.map_or(usize::MAX, NonZeroUsize::get);
    let sorted = query.is_some_and(|query| query.is_sorted());
    let sink = match scan.over {
        Over::Buckets(_) => Sink::Buckets(Set::default()),
        _ => Sink::Keys(Results::new(scan, sorted.then_some(plan.len()), limit)),
    };
    let fold = Query::Fold {
        selection,
        limit,
        needs_indexes: query.is_some(),
    };
    Ok((plan, fold, sink))
}

/// A new coverage plan, over the nodes that look up and take part in coverage.
pub(crate) fn plan(n: u16, cx: &mut Cx) -> Result<Vec<Cover>, Error> {
    let usable = cx.up.difference(&cx.catalog.not_in_coverage);
    let plan = cx
        .ring()
        .coverage(n.into(), &usable, cx.cause().named("coverage").0);
    if plan.is_none() && cx.trace.is_full() {
        let gap = cx.ring().uncovered(n.into(), &usable);
        let excluded = gap.intersection(&cx.catalog.not_in_coverage);
        cx.strand.after = cx.note(|| Note::Uncovered(excluded));
        cx.pass_over(gap.difference(&excluded));
    }
    plan.ok_or(Error::InsufficientVnodesAvailable)
}
