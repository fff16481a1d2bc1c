//! The steps that scan: `index`, `keys` and `buckets`, and `coverage`, which says where they read.

use std::num::NonZeroUsize;
use std::sync::Arc;

use bytes::Bytes;
use ringsim_store::scan::{BUCKET_INDEX, End, Hit, IndexQuery, KEY_INDEX, Over, Scan, Terms};
use ringsim_store::{Bucket, Catalog, Cause, Map, Request, Response, Term};
use serde_json::{Value, json};

use super::{Answer, Origin, Recorder, Sim, StepReport};
use crate::check::scan_reports;
use crate::history::{self, Action, History, OpId};
use crate::scenario::{self, Blob, During, Error, NodeRef, Step, StepParams};

/// The `during` entries of a step that have not run yet, the next one last.
#[derive(Default)]
pub(super) struct Interruptions<'a>(Vec<(&'a During, Cause)>);

impl<'a> Interruptions<'a> {
    pub fn of(step: &'a Step, cause: Cause) -> Self {
        let causes = (0..).map(|number| cause.named("during").with(number));
        let mut entries: Vec<_> = step.action.during().iter().zip(causes).collect();
        entries.sort_by_key(|(during, _)| during.after);
        entries.reverse();
        Interruptions(entries)
    }

    /// Runs those that are due when `count` results have arrived. Returns how many more results
    /// the next one waits for.
    pub async fn run_due(&mut self, sim: &Sim, count: usize) -> Result<Option<usize>, Error> {
        while let Some((during, cause)) = self.0.pop_if(|(next, _)| next.after <= count as u64) {
            Box::pin(sim.run_steps(&during.steps, cause)).await?;
        }
        let after = |during: &During| usize::try_from(during.after).unwrap_or(usize::MAX);
        Ok(self.0.last().map(|(next, _)| after(next) - count))
    }

    /// Points out those that the step never reached.
    pub fn warn_of_the_rest(&self, sim: &Sim, step: &Step, count: usize) {
        if let Some((During { after, .. }, _)) = self.0.last() {
            let message = format!("the steps after result {after} never ran: only {count} arrived");
            sim.warn(&step.place, message);
        }
    }
}

/// A scan, with all its pages.
pub struct Scanned {
    /// The results, in the order received. A failed scan may have some.
    pub hits: Vec<Hit>,
    /// The last response, without its results.
    pub last: Response,
    /// Its operation in the history.
    pub op: OpId,
}

/// An index query with a step's or workload's parameters.
pub(super) fn index_scan(bucket: Bucket, index: Bytes, terms: Terms, params: &StepParams) -> Scan {
    let query = IndexQuery {
        max_results: params
            .max_results
            .and_then(|size| NonZeroUsize::new(size as usize)),
        continuation: params.continuation.clone().map(Bytes::from),
        pagination_sort: params.pagination_sort.unwrap_or(false),
        term_regex: params.term_regex.clone(),
        ..IndexQuery::new(bucket, index, terms)
    };
    scan_of(Over::Index(query), params)
}

fn scan_of(over: Over, params: &StepParams) -> Scan {
    Scan {
        timeout: params.store.timeout,
        stream: params.stream.unwrap_or(false),
        ..Scan::new(over)
    }
}

impl Sim {
    pub(super) async fn index_step(
        &self,
        step: &Step,
        query: &scenario::IndexQuery,
        cause: Cause,
    ) -> Result<Answer, Error> {
        let terms = match query.range.clone() {
            Some((low, high)) => Terms::Range(low.0, high.0),
            None => Terms::Exact(query.term.clone().unwrap_or_default().0),
        };
        let scan = index_scan(
            self.bucket_of(step),
            query.index.clone().into(),
            terms,
            &step.params,
        );
        self.scan_step(step, scan, cause).await
    }

    pub(super) async fn keys_step(&self, step: &Step, cause: Cause) -> Result<Answer, Error> {
        let scan = scan_of(Over::Keys(self.bucket_of(step)), &step.params);
        self.scan_step(step, scan, cause).await
    }

    async fn scan_step(&self, step: &Step, scan: Scan, cause: Cause) -> Result<Answer, Error> {
        let with_terms = step.params.return_terms == Some(true)
            && matches!(&scan.over, Over::Index(query) if query.has_terms());
        let (origin, mut stops) = (self.origin_of(step, cause)?, Interruptions::of(step, cause));
        let one_page = step.params.one_page == Some(true);
        let Scanned { hits, last, op } =
            self.scan_with(&origin, scan, one_page, &mut stops).await?;
        stops.warn_of_the_rest(self, step, hits.len());
        let succeeded = last.error().is_none();
        Ok(Answer {
            result: (with_terms && succeeded).then(|| hits.iter().map(term_and_key).collect()),
            scan_op: Some(op),
            ..Answer::from(last).with_hits(&hits)
        })
    }

    pub(super) async fn buckets_step(&self, step: &Step, cause: Cause) -> Result<Answer, Error> {
        let over = Over::Buckets(self.bucket_of(step).bucket_type().cloned());
        let request = Request::Scan(Arc::new(scan_of(over, &step.params)));
        self.ask(step, request, cause).await
    }

    pub(super) fn set_coverage(
        &self,
        step: &Step,
        nodes: &[NodeRef],
        participate: bool,
    ) -> Result<(), Error> {
        let nodes = self.nodes_of(step, nodes)?;
        self.world().configure(|catalog| {
            catalog.not_in_coverage = match participate {
                true => catalog.not_in_coverage.difference(&nodes),
                false => catalog.not_in_coverage.union(&nodes),
            }
        });
        Ok(())
    }

    /// Runs an index query or key listing to the end of its last page, and enters it in the
    /// history as one operation, which the checks of scans judge.
    pub async fn scan(&self, origin: &Origin, scan: Scan) -> Scanned {
        let scanned = self
            .scan_with(origin, scan, false, &mut Interruptions::default())
            .await;
        scanned.expect("only an interruption can fail")
    }

    async fn scan_with(
        &self,
        origin: &Origin,
        mut scan: Scan,
        one_page: bool,
        stops: &mut Interruptions<'_>,
    ) -> Result<Scanned, Error> {
        let op = self.enter_scan(origin, &scan, one_page);
        let (mut hits, mut held, mut next) = (Vec::new(), None, *origin);
        let last = loop {
            let hold_after = stops.run_due(self, hits.len()).await?;
            let request = match held.take() {
                Some(scan) => Request::Resume { scan, hold_after },
                None => Request::Scan(Arc::new(Scan {
                    hold_after,
                    ..scan.clone()
                })),
            };
            let last = self
                .send(&next, op, request)
                .gather(&mut hits, |_| ())
                .await;
            next = next.then(1);
            let Response::Page(page) = &last else {
                break last;
            };
            match (&page.end, &mut scan.over) {
                (End::Held(id), _) => held = Some(*id),
                (End::More(after), Over::Index(query)) if !one_page => {
                    query.continuation = Some(after.clone().into())
                }
                _ => break last,
            }
        };
        self.complete_scan(op, &hits, &last);
        Ok(Scanned { hits, last, op })
    }

    /// Enters the start of a scan in the history. The checks cannot judge `one_page` of several.
    pub fn enter_scan(&self, origin: &Origin, scan: &Scan, one_page: bool) -> OpId {
        let is_part = one_page && matches!(&scan.over, Over::Index(it) if it.max_results.is_some());
        let query = self
            .recorder()
            .scan_query(&scan.over, self.world().catalog());
        let action = query
            .filter(|_| !is_part)
            .map_or(Action::Other { key: None }, Action::Scan);
        self.invoke(origin, action, &Request::Scan(Arc::new(scan.clone())))
    }

    /// Enters the end of a scan in the history, with all its results.
    pub fn complete_scan(&self, op: OpId, hits: &[Hit], last: &Response) {
        let judged = self.recorder().history[op].kind == history::Kind::Scan;
        if judged && last.error().is_none() {
            let world = self.world();
            self.recorder()
                .ok_scan(op, world.now(), hits, world.catalog());
        } else {
            self.complete(op, last);
        }
    }
}

/// Gives each step that was a successful scan the class of each of its keys.
pub(super) fn add_reports(history: &History, steps: &mut [StepReport]) {
    let ops: Vec<_> = steps
        .iter()
        .filter_map(|step| step.answer.scan_op)
        .collect();
    let mut reports: Map<_, _> = scan_reports(history, &ops).into_iter().collect();
    for StepReport { answer, .. } in steps {
        answer.scan = answer
            .scan_op
            .and_then(|op| reports.swap_remove(&op))
            .map(Box::new);
    }
}

/// One result as Riak's JSON has it with `return_terms`.
fn term_and_key(hit: &Hit) -> Value {
    let term = match &hit.term {
        Some(Term::Int(number)) => number.to_string(),
        Some(Term::Bin(bytes)) => Blob(bytes.clone()).to_string(),
        None => String::new(),
    };
    json!({ term: Blob(hit.key.name().clone()) })
}

impl Recorder {
    /// What a scan asks, unless a history cannot say it: a malformed query, one that starts at a
    /// continuation, or one whose terms need more than 64 bits.
    fn scan_query(&mut self, over: &Over, catalog: &Catalog) -> Option<history::Query> {
        let query = match over {
            Over::Index(query) => query,
            Over::Keys(bucket) => {
                let (bucket, over) = (self.bucket(bucket, catalog), history::Over::Bucket);
                return Some(history::Query {
                    bucket,
                    over,
                    regex: None,
                    sorted: false,
                });
            }
            Over::Buckets(_) => return None,
        };
        let (low, high) = query.bounds().ok()?;
        let wide =
            |term: &Term| matches!(term, Term::Int(number) if i64::try_from(*number).is_err());
        if query.continuation.is_some() || wide(&low) || wide(&high) {
            return None;
        }
        let index = query.index.to_ascii_lowercase();
        let over = match (&index[..], self.term(&low), self.term(&high)) {
            (BUCKET_INDEX, ..) => history::Over::Bucket,
            (KEY_INDEX, history::Term::Bin(low), history::Term::Bin(high)) => {
                history::Over::Keys(low, high)
            }
            (index, low, high) => history::Over::Index {
                index: self.history.name(index),
                low,
                high,
            },
        };
        Some(history::Query {
            bucket: self.bucket(&query.bucket, catalog),
            over,
            regex: query.regex().ok()?.filter(|_| index != BUCKET_INDEX),
            sorted: query.is_sorted(),
        })
    }

    fn ok_scan(&mut self, op: OpId, now: u64, hits: &[Hit], catalog: &Catalog) {
        let entry = |hit: &Hit| history::Hit {
            key: self.key(&hit.key, catalog),
            term: hit.term.as_ref().map(|term| self.term(term)),
        };
        let hits = hits.iter().map(entry).collect();
        self.history.ok_scan(op, now, hits);
    }
}
