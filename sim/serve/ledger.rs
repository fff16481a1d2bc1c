//! What the checks know of a served cluster: a bounded history, and where contexts came from.

use ringsim_store::{Change, Key, Map, Request, Response, ring::NodeId};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{engine::Errand, recording::Entry};
use crate::{
    check::{self, Checks, Metrics, Verdict},
    history::{Context, OpId},
    run::Sim,
};

/// The verdicts so far.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Verdicts {
    checks: Checks,
    metrics: Metrics,
    /// Whether the cluster was at rest, so that the checks of its final state could be made.
    settled: bool,
    /// The faults that keep it from being so.
    faults: Vec<String>,
    /// Whether requests have come since the history filled up.
    truncated: bool,
}

/// The reply that gave a client the context that it sends.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Giver {
    pub context: Context,
    /// Its place in the recording.
    pub entry: Option<Entry>,
}

/// How many gets and writes a node has been sent.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traffic {
    pub gets: u64,
    pub puts: u64,
}

pub(super) struct Ledger {
    max_history: usize,
    /// The verdicts on the history as it was when it filled up.
    last_verdicts: Option<Verdicts>,
    /// The latest reply that gave each context, by a digest of the key and the context.
    givers: Map<u64, Giver>,
    /// How many results of scans the history holds.
    pub hits: usize,
    pub traffic: Map<NodeId, Traffic>,
    warn: fn(&str),
}

fn digest(key: &Key, context: &[u8]) -> u64 {
    xxh3_64_with_seed(context, key.position())
}

impl Ledger {
    pub fn new(max_history: usize, warn: fn(&str)) -> Ledger {
        Ledger {
            max_history,
            last_verdicts: None,
            givers: Map::default(),
            hits: 0,
            traffic: Map::default(),
            warn,
        }
    }

    /// Counts a request, and says whether it goes into the history.
    pub fn admit(&mut self, sim: &Sim, errand: &Errand) -> bool {
        let traffic = self.traffic.entry(errand.node).or_default();
        traffic.gets += u64::from(matches!(errand.request, Request::Get { .. }));
        traffic.puts += u64::from(matches!(errand.request, Request::Write(_)));
        self.has_room(sim)
    }

    /// Whether the history takes another operation. When it first does not, it is judged.
    pub fn has_room(&mut self, sim: &Sim) -> bool {
        /// How many results of scans take the room of one operation.
        const HITS: usize = 10;
        let operations = sim.recorder().history.ops().len();
        if self.last_verdicts.is_none() && operations + self.hits / HITS >= self.max_history {
            let mut verdicts = self.verdicts(sim);
            verdicts.truncated = true;
            for finding in verdicts.checks.values_mut() {
                finding.verdict = finding.verdict.max(Verdict::Unknown);
            }
            self.last_verdicts = Some(verdicts);
            (self.warn)(&format!(
                "the checks see only the first {operations} operations (--max-history)"
            ));
        }
        self.last_verdicts.is_none()
    }

    /// Lets go of a history that has been judged. Control steps would otherwise add to it for ever.
    pub fn tidy(&self, sim: &Sim) {
        // An operation that is under way has to end in the history in which it began.
        if self.last_verdicts.is_some() && sim.is_done() {
            let mut recorder = sim.recorder();
            if !recorder.history.ops().is_empty() {
                (*recorder, *sim.world().endings()) = Default::default();
            }
        }
    }

    pub fn verdicts(&self, sim: &Sim) -> Verdicts {
        self.last_verdicts.clone().unwrap_or_else(|| {
            let (history, settled) = sim.history_so_far();
            let (checks, metrics) = check::analyse(&history);
            Verdicts {
                checks,
                metrics,
                settled,
                faults: sim.world().faults_in_force(),
                truncated: false,
            }
        })
    }

    /// Traces the context that a request carries.
    pub fn giver(&self, request: &Request) -> Giver {
        let Request::Write(write) = request else {
            return Giver::default();
        };
        let context = match &write.change {
            Change::Update(update) => update.1.as_ref().map(|it| it.to_base64().into_bytes()),
            _ => write.context.as_ref().map(|clock| clock.to_bytes()),
        };
        let untraced = Giver {
            context: Context::Unknown,
            entry: None,
        };
        let trace = |context: Vec<u8>| self.givers.get(&digest(&write.key, &context)).copied();
        context.map_or_else(Giver::default, |context| trace(context).unwrap_or(untraced))
    }

    /// Remembers the contexts in a reply, if the history or the recording has it.
    pub fn note_reply(
        &mut self,
        request: &Request,
        reply: &Response,
        op: Option<OpId>,
        entry: Option<Entry>,
    ) {
        let is_shown =
            matches!(reply, Response::Found(_)) || matches!(request, Request::Get { .. });
        let is_kept = op.is_some() || entry.is_some();
        let Some(object) = reply.object().filter(|_| is_shown && is_kept) else {
            return;
        };
        let context = op.map_or(Context::Unknown, Context::From);
        let datatype = object
            .crdt()
            .map(|state| state.context().to_base64().into_bytes());
        for given in datatype.into_iter().chain([object.clock().to_bytes()]) {
            self.givers
                .insert(digest(object.key(), &given), Giver { context, entry });
        }
    }
}
