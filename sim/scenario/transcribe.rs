//! Writing what was done as the steps that repeat it, for a shrunk run and for a served session.

use std::collections::BTreeMap;

use bytes::Bytes;
use ringsim_store::{
    Bucket, Cause, Change, Content, Link, Request, Term, Write,
    mapreduce::{Walk, WalkStep},
    ring::NodeId,
    scan::{Over, Scan, Terms},
    search::SearchQuery,
};
use serde_json::Value;

use super::{Action, Blob, IndexQuery, Put, Search, Step, WalkPhase};

/// The `timing` that gives a step the draws of `cause`. TOML's integers have 63 bits.
#[inline]
pub(crate) fn timing_of(cause: Cause) -> u64 {
    cause.0 & i64::MAX as u64
}

impl Step {
    /// A step that does `action` to `bucket`. It names the type too, since a scenario may have its own.
    pub(crate) fn in_bucket(bucket: &Bucket, action: Action) -> Step {
        let bucket_type = bucket.bucket_type();
        Step {
            bucket_type: Some(bucket_type.map_or("default".into(), |name| text(name))),
            bucket: Some(blob(bucket.name())),
            ..action.into()
        }
    }

    /// The step in which `client` sends `request` to `via`, if there is one. A causal context is
    /// left to [`Step::name_contexts`], but a data type's is written out unless it `is_traced` to
    /// an earlier reply.
    pub(crate) fn sending(
        request: &Request,
        client: &str,
        via: NodeId,
        is_traced: bool,
    ) -> Option<Step> {
        let mut step = match request {
            Request::Get { key, params } => Step {
                params: (*params).into(),
                ..Step::in_bucket(key.bucket(), Action::Get { save: None })
            },
            Request::Write(write) => Step {
                params: write.params.into(),
                ..Step::in_bucket(write.key.bucket(), change(write, is_traced)?)
            },
            Request::Ping(key) => Step::in_bucket(key.bucket(), Action::Ping),
            Request::Scan(asked) => scan(asked),
            Request::Search(query) => search(query),
            Request::Walk(asked) => walk(asked),
            Request::MapReduce(submission) => {
                let (job, during) = (submission.job.to_json(), Vec::new());
                let mut step = Step::from(Action::Mapred { job, during });
                step.params.stream = submission.stream.then_some(true);
                step
            }
            Request::Resume { .. } => return None,
        };
        if let Some(key) = request.key() {
            step.key = Some(blob(key.name()));
        }
        (step.client, step.via) = (Some(client.to_owned()), Some(via.into()));
        Some(step)
    }

    /// Makes it send the context called `sends`, and save its reply's as `saves`, unless it has
    /// names of its own.
    pub(crate) fn name_contexts(&mut self, sends: Option<String>, saves: Option<String>) {
        match &mut self.action {
            Action::Put(Put { context, save, .. })
            | Action::Delete { context, save }
            | Action::Update { context, save, .. } => {
                *context = context.take().or(sends);
                *save = save.take().or(saves);
            }
            Action::Get { save } => *save = save.take().or(saves),
            _ => {}
        }
    }

    /// Gives it the draws of `cause` whatever the seed, unless it has a `timing` of its own.
    pub(crate) fn pin_draws(&mut self, cause: Cause) {
        self.timing.get_or_insert(timing_of(cause));
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn blob(bytes: &Bytes) -> Blob {
    Blob(bytes.clone())
}

fn number(number: usize) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

fn change(write: &Write, is_traced: bool) -> Option<Action> {
    let (context, save) = (None, None);
    Some(match &write.change {
        Change::Put(content) => Action::Put(put(content)),
        Change::Delete => Action::Delete { context, save },
        Change::Update(update) => {
            let mut op = update.0.to_json();
            if let (Some(given), Value::Object(op), false) = (&update.1, &mut op, is_traced) {
                op.insert("context".into(), given.to_base64().into());
            }
            Action::Update { op, context, save }
        }
        Change::Restore(_) => return None,
    })
}

fn put(content: &Content) -> Put {
    let metadata = content.metadata();
    let mut indexes = BTreeMap::<_, Vec<_>>::new();
    for (name, term) in &metadata.indexes {
        indexes.entry(text(name)).or_default().push(match term {
            Term::Int(number) => number.to_string().into(),
            Term::Bin(bytes) => blob(bytes),
        });
    }
    let link = |it: &Link| (blob(&it.bucket), blob(&it.key), blob(&it.tag));
    let meta = |(name, value): &(Bytes, Bytes)| (text(name), blob(value));
    Put {
        value: blob(&content.value),
        content_type: metadata.content_type.as_deref().map(text),
        indexes,
        links: metadata.links.iter().map(link).collect(),
        meta: metadata.user.iter().map(meta).collect(),
        ..Put::default()
    }
}

fn scan(scan: &Scan) -> Step {
    let mut step = match &scan.over {
        Over::Keys(bucket) => Step::in_bucket(bucket, Action::Keys { during: Vec::new() }),
        Over::Buckets(kind) => Step {
            bucket: None,
            ..Step::in_bucket(&Bucket::typed(kind.clone(), ""), Action::Buckets)
        },
        Over::Index(query) => {
            let mut index = IndexQuery {
                index: text(&query.index),
                ..IndexQuery::default()
            };
            match &query.terms {
                Terms::Exact(term) => index.term = Some(blob(term)),
                Terms::Range(low, high) => index.range = Some((blob(low), blob(high))),
            }
            let mut step = Step::in_bucket(&query.bucket, Action::Index(index));
            let page = query.max_results.map(|size| number(size.get()));
            (step.params.max_results, step.params.one_page) = (page, page.map(|_| true));
            step.params.continuation = query.continuation.as_deref().map(text);
            step.params.pagination_sort = query.pagination_sort.then_some(true);
            step.params.term_regex.clone_from(&query.term_regex);
            step
        }
    };
    step.params.store.timeout = scan.timeout;
    step.params.stream = scan.stream.then_some(true);
    step
}

fn search(query: &SearchQuery) -> Step {
    let mut step = Step::from(Action::Search(Search {
        index: Some(query.index.clone()),
        query: query.q.clone(),
    }));
    let params = &mut step.params;
    params.rows = query.rows.map(number);
    params.start = (query.start > 0).then(|| number(query.start));
    params.fq = query.fq.clone();
    params.fl = Vec::from_iter(query.fl.clone());
    (params.sort, params.df, params.op) = (query.sort.clone(), query.df.clone(), query.op.clone());
    step
}

fn walk(walk: &Walk) -> Step {
    let hop = |step: &WalkStep| WalkPhase {
        bucket: step.links.bucket.as_ref().map(blob),
        tag: step.links.tag.as_ref().map(blob),
        keep: step.keep.then_some(true),
    };
    let links = walk.steps.iter().map(hop).collect();
    Step {
        key: Some(blob(walk.start.name())),
        ..Step::in_bucket(walk.start.bucket(), Action::Walk { links })
    }
}
