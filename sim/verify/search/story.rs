//! What clients have asked and been told so far, and what the checks make of that.

use std::hash::{Hash, Hasher};

use ringsim_store::object::datatype::Applied;
use ringsim_store::protocol::trace::{End, Trace};
use ringsim_store::ring::Replica;
use ringsim_store::{Catalog, Error, Key, Object, OpId, Request, Response};
use smallvec::SmallVec;

use super::pool::{Ix, Pool};
use super::tally::Tally;
use super::{Checks, Lookup};
use crate::check::{Verdict, analyse};
use crate::history::{Call, Context, Ending, Side};
use crate::run::{Recorder, context_in, record_copies};
use crate::verify::stage::Verb;

/// One entry for the history. Operations are numbered from 0.
#[derive(Clone, Debug, PartialEq)]
pub enum Happening {
    /// A request, with the operation that gave it its context.
    Ask(Verb, Request, Option<u8>),
    Answer(u8, Response),
    /// What a node said of some writes.
    Report(Fates),
}

/// What has become of the writes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fates {
    /// In order of write. Each has the number of requests before that write's last end.
    ends: Vec<(OpId, End, u8)>,
    applied: Vec<Applied>,
    read_by_deletes: Vec<(OpId, OpId)>,
}

impl Happening {
    /// Empties `trace`, if it has anything.
    pub fn report(trace: &mut Trace) -> Option<Happening> {
        let fates = Fates {
            ends: trace.ends.drain(..).map(|it| (it.0, it.1, 0)).collect(),
            applied: std::mem::take(&mut trace.applied),
            read_by_deletes: std::mem::take(&mut trace.read_by_deletes),
        };
        (fates != Fates::default()).then_some(Happening::Report(fates))
    }
}

impl Hash for Fates {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.ends, &self.read_by_deletes).hash(state);
        (self.applied.iter()).for_each(|it| (it.write, it.after).hash(state));
    }
}

impl Hash for Happening {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Happening::Ask(verb, Request::Write(write), from) => {
                (verb, &write.context, from).hash(state)
            }
            Happening::Ask(verb, ..) => verb.hash(state),
            Happening::Answer(op, response) => (op, response.object()).hash(state),
            Happening::Report(fates) => fates.hash(state),
        }
    }
}

#[derive(Clone, Default, PartialEq, Hash)]
pub struct Story {
    /// The requests and answers, in order.
    turns: SmallVec<[Ix; 12]>,
    fates: Fates,
}

/// What is often asked of a [`Story`].
#[derive(Clone, Default)]
pub struct Gist {
    pub verbs: SmallVec<[Verb; 8]>,
    /// The reads that have succeeded, each with the first answer of its kind.
    pub reads: SmallVec<[(u8, Option<Object>); 2]>,
    pub tally: Tally,
    /// The checks that its clients have seen broken.
    pub violated: Checks,
}

pub struct Stories {
    all: Pool<Story>,
    /// Stories that differ only in their fates share one, unless the key has a data type.
    gists: Vec<Gist>,
    gist_of: Vec<Ix>,
    gists_by_turns: Lookup<SmallVec<[Ix; 12]>, Ix>,
    sequels: Lookup<(Ix, Ix), Ix>,
    /// How many histories have been checked.
    pub judged: u64,
    /// Whether any check is wanted that reads the fates at the end.
    pub keeps_fates: bool,
    /// Whether the key has a data type. Only the fates say which updates a read of that has seen.
    is_typed: bool,
    key: Key,
    catalog: Catalog,
}

impl Stories {
    /// The story in which nothing has happened.
    pub const EMPTY: Ix = 0;

    pub fn new(key: Key, catalog: Catalog, is_typed: bool) -> Stories {
        let mut stories = Stories {
            all: Pool::default(),
            gists: vec![Gist::default()],
            gist_of: vec![0],
            gists_by_turns: Lookup::default(),
            sequels: Lookup::default(),
            judged: 0,
            keeps_fates: true,
            is_typed,
            key,
            catalog,
        };
        stories.all.intern(Story::default());
        stories
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub fn gist(&self, story: Ix) -> &Gist {
        &self.gists[self.gist_of[story as usize] as usize]
    }

    /// `story`, and then one more happening.
    #[inline]
    pub fn tell(&mut self, story: Ix, happening: Ix, happenings: &Pool<Happening>) -> Ix {
        if !(self.keeps_fates || self.is_typed)
            && matches!(happenings[happening], Happening::Report(_))
        {
            return story;
        }
        if let Some(&sequel) = self.sequels.get(&(story, happening)) {
            return sequel;
        }
        let sequel = self.extend(story, happening, happenings);
        self.sequels.insert((story, happening), sequel);
        sequel
    }

    fn extend(&mut self, story: Ix, happening: Ix, happenings: &Pool<Happening>) -> Ix {
        let (mut next, mut gist) = (self.all[story].clone(), self.gist_of[story as usize]);
        if let Happening::Report(news) = &happenings[happening] {
            next.fates.add(news, self.gist(story).verbs.len() as u8);
        } else {
            next.turns.push(happening);
            gist = self
                .gists_by_turns
                .get(&next.turns)
                .copied()
                .filter(|_| !self.is_typed)
                .unwrap_or_else(|| {
                    let gist = self.gist_after(self.gist(story).violated, &next, happenings);
                    self.gists.push(gist);
                    self.judged += 1;
                    (self.gists_by_turns).insert(next.turns.clone(), self.gists.len() as Ix - 1);
                    self.gists.len() as Ix - 1
                });
        }
        let sequel = self.all.intern(next);
        self.gist_of.resize(self.all.len(), gist);
        sequel
    }

    fn gist_after(&self, violated: Checks, story: &Story, happenings: &Pool<Happening>) -> Gist {
        let (mut gist, mut requests) = (Gist::default(), Vec::new());
        for &turn in &story.turns {
            match &happenings[turn] {
                Happening::Ask(verb, request, _) => {
                    gist.tally = gist.tally.asking(*verb);
                    gist.verbs.push(*verb);
                    requests.push(request);
                }
                Happening::Answer(op, response) => {
                    let verb = gist.verbs[usize::from(*op)];
                    gist.tally = gist.tally.answering(verb, response.error().is_some());
                    let Request::Get { params, .. } = requests[usize::from(*op)] else {
                        continue;
                    };
                    let object = context_in(response, params).cloned();
                    if response.error().is_none() && gist.reads.iter().all(|it| it.1 != object) {
                        gist.reads.push((*op, object));
                    }
                }
                Happening::Report(_) => {}
            }
        }
        gist.violated = match story.turns.last().map(|&it| &happenings[it]) {
            Some(Happening::Answer(..)) => {
                violations(&self.record(story, self.is_typed, happenings))
            }
            _ => violated,
        };
        gist
    }

    /// The checks that are broken if `story` ends with these copies.
    pub fn judge_ending(
        &mut self,
        story: Ix,
        copies: &[(Replica, Option<&Object>)],
        happenings: &Pool<Happening>,
    ) -> Checks {
        self.judged += 1;
        let (story, end) = (&self.all[story], time_after(self.gist(story).verbs.len()));
        let mut recorder = self.record(story, true, happenings);
        let key = recorder.key(&self.key, &self.catalog);
        let history = &mut recorder.history;
        let props = self.catalog.props_of(self.key.bucket());
        let (merged, _) = record_copies(history, key, props, copies, end);
        (history.endings).set_kept(merged.iter().flat_map(Object::writes).collect());
        violations(&recorder)
    }

    /// One client makes every request, which gives the checks of a session the most to find.
    fn record(&self, story: &Story, with_fates: bool, happenings: &Pool<Happening>) -> Recorder {
        let mut recorder = Recorder::default();
        let call = Call {
            client: recorder.history.client("client"),
            node: 1,
            node_running: true,
            side: Side::Whole,
            due: None,
        };
        let is_consistent = self.catalog.props_of(self.key.bucket()).consistent;
        for &turn in &story.turns {
            let asked = recorder.history.ops().len();
            match &happenings[turn] {
                Happening::Ask(verb, request, from) => {
                    let context = from.map_or(Context::None, |op| Context::From(OpId(op.into())));
                    let mut terms = Vec::new();
                    let mut action = recorder.action(request, context, &self.catalog, &mut terms);
                    if *verb == Verb::Add {
                        action = action.adding(asked as i64 + 1);
                    }
                    let op = recorder.history.invoke(time_after(asked) + 1, call, action);
                    if let Request::Write(write) = request {
                        recorder.detail(op, write, is_consistent);
                    }
                }
                Happening::Answer(op, response) => {
                    let (op, now) = (OpId((*op).into()), time_after(asked));
                    match response.error() {
                        None => recorder.succeed(op, now, response),
                        Some(it) => {
                            recorder.fail(op, now, response, *it == Error::ConnectionClosed)
                        }
                    }
                }
                Happening::Report(_) => {}
            }
        }
        if with_fates {
            let (endings, fates) = (&mut recorder.history.endings, &story.fates);
            for &(write, how, requests) in &fates.ends {
                endings.add(write, Ending::of(how, None), time_after(requests.into()));
            }
            endings.applied.clone_from(&fates.applied);
            endings.read_by_deletes.clone_from(&fates.read_by_deletes);
        }
        recorder
    }
}

impl Fates {
    fn add(&mut self, news: &Fates, requests: u8) {
        for &(write, end, _) in &news.ends {
            if !self.ends.iter().any(|it| (it.0, it.1) == (write, end)) {
                let at = self.ends.partition_point(|it| it.0 <= write);
                self.ends.insert(at, (write, end, requests));
            }
            let own = self.ends.iter_mut().filter(|it| it.0 == write);
            own.for_each(|it| it.2 = requests);
        }
        self.applied.extend(&news.applied);
        self.read_by_deletes.extend(&news.read_by_deletes);
    }
}

/// The checks compare times only with the starts of requests.
fn time_after(requests: usize) -> u64 {
    2 * requests as u64 + 1
}

fn violations(recorder: &Recorder) -> Checks {
    let (checks, _) = analyse(&recorder.history);
    let violated = checks.iter().filter(|it| it.1.verdict == Verdict::Violated);
    violated.map(|it| it.0).collect()
}
