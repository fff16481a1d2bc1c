//! Clients' requests, which a leader runs one at a time.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::TICK;
use super::peer::{Peer, State, report};
use super::round::Round;
use crate::OpId;
use crate::config::Bug;
use crate::object::{Clock, Content, Key, Object, Sibling, Version};
use crate::protocol::ensemble::{
    Answer, Ask, Body, Happening, Message, Milestone, Seat, Topic, Tree, Wish,
};
use crate::protocol::entropy::Range;
use crate::protocol::trace::{Note, Stamped, Strand};
use crate::protocol::{self, Change, Cx, Error, Response, Write};
use crate::ring::{NodeSet, Partition};
use crate::time::{MILLISECOND, Nanos};

/// A leader whose own vnode has been silent for two pings steps down.
const VNODE_TIMEOUT: Nanos = 2 * TICK;
/// How long a refresh that has found nothing waits for the peers beyond its majority.
const NOT_FOUND_DELAY: Nanos = MILLISECOND;

/// The request that a leader is working on. The topic of its round says how far it has come.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Job {
    ask: Ask,
    strand: Strand,
    pub round: Round,
    /// The newest copy that has been read, or the one that is being stored.
    object: Option<Object>,
    /// Whether it waits for the leader's own vnode.
    awaits_vnode: bool,
}

impl Hash for Job {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.ask, &self.round, &self.object, self.awaits_vnode).hash(state);
    }
}

impl Job {
    pub fn deadline(&self) -> Nanos {
        match self.awaits_vnode
            && (self.round.topic == Topic::Look || self.round.verdict() == Some(true))
        {
            true => self.round.began + VNODE_TIMEOUT,
            false => self.round.deadline,
        }
    }
}

/// Raises a key's entry in a tree.
#[inline]
pub(super) fn enter(tree: &mut Tree, key: &Key, version: Version) {
    let tree = Arc::make_mut(tree);
    match tree.get_mut(key) {
        Some(known) => *known = version.max(*known),
        None => _ = tree.insert(key.clone(), version),
    }
}

#[inline]
fn version_of(object: &Option<Object>) -> Option<Version> {
    object.as_ref()?.clock().version()
}

#[inline]
pub(super) fn respond(ask: &Ask, response: Response, cx: &mut Cx) {
    let outcome = protocol::Message::Outcome(ask.id, Box::new(response));
    cx.send(ask.origin, outcome);
}

/// Answers a request that has come to no leader.
pub(super) fn turn_away(ensemble: Range, peer: Option<Partition>, ask: &Ask, cx: &mut Cx) {
    if cx.trace.is_full() {
        let milestone = Milestone {
            ensemble,
            peer,
            key: Some(ask.wish.key().clone()),
            what: Happening::NotLeading,
        };
        report(milestone, NodeSet::new(), cx);
    }
    respond(ask, Response::Refused(Error::Timeout), cx);
}

impl Peer<'_, '_, '_> {
    #[inline]
    pub fn on_request(&mut self, message: Message) {
        let (Body::Ask(ask), topic) = (message.body, message.topic) else {
            return;
        };
        match &mut self.live.state {
            State::Leading(_) if self.live.exchange.is_some() => {
                self.note(Some(ask.wish.key()), || Happening::NotReady);
                respond(&ask, Response::Refused(Error::LeaderFailed), self.cx);
            }
            State::Leading(leader) => {
                leader.queue.push_back((self.cx.strand, ask));
                self.work();
            }
            _ if topic == Topic::Forward => {
                self.note(Some(ask.wish.key()), || Happening::NotLeading)
            }
            State::Following { .. } => {
                let leader = self.saved.fact.leader;
                let onward = self.message(leader, 0, Topic::Forward, Body::Ask(ask));
                self.cx.send(leader.node, onward.into());
            }
            _ => turn_away(self.ensemble, Some(self.seat.partition), &ask, self.cx),
        }
    }

    /// Takes up the requests that wait, until one has to wait for others.
    #[inline]
    fn work(&mut self) {
        while let Some(leader) = self.leader().filter(|it| it.job.is_none())
            && let Some((strand, ask)) = leader.queue.pop_front()
        {
            self.cx.strand = strand;
            self.begin(ask);
        }
    }

    #[inline]
    fn begin(&mut self, ask: Ask) {
        if let Wish::Write(write) = &ask.wish
            && write.change == Change::Delete
            && context_of(write).is_none()
        {
            return self.write(ask);
        }
        let (key, partition) = (ask.wish.key(), self.seat.partition);
        if self.cx.cluster.holder(partition) == self.cx.id
            && let Some(held) = self.vnodes.read_at_once(partition, key, self.cx)
        {
            let held = held.cloned();
            return self.looked(ask, held);
        }
        let (round, body) = (
            self.round(Topic::Look),
            Body::Get(self.epoch(), key.clone()),
        );
        let question = self.message(self.seat, round.id, Topic::Look, body);
        self.hand_to_vnode(question);
        self.wait(ask, round, None);
    }

    #[inline]
    fn wait(&mut self, ask: Ask, round: Round, object: Option<Object>) {
        let awaits_vnode = matches!(round.topic, Topic::Look | Topic::Rewrite | Topic::Write);
        let strand = self.cx.strand;
        self.advance(Job {
            ask,
            strand,
            round,
            object,
            awaits_vnode,
        });
    }

    /// Whether `copy` is at least as new as the tree says that `key` is.
    #[inline]
    fn is_new_enough(&self, key: &Key, copy: &Option<Object>) -> bool {
        version_of(copy) >= self.saved.tree.get(key).copied()
    }

    /// Goes on from what its own vnode holds.
    #[inline]
    fn looked(&mut self, ask: Ask, held: Option<Object>) {
        let key = ask.wish.key();
        let is_current = version_of(&held).is_some_and(|it| it.epoch == self.epoch());
        let skips = || self.cx.config.has(Bug::NoRefresh) && !matches!(ask.wish, Wish::Mend(_));
        if is_current && self.is_new_enough(key, &held) || skips() {
            return self.decide(ask, held, false);
        }
        let round = self.ask(Topic::Read, &Body::Get(self.epoch(), key.clone()));
        self.wait(ask, round, held);
    }

    /// Goes on from the key's present value, which a majority has just `confirmed` or not.
    #[inline]
    fn decide(&mut self, ask: Ask, current: Option<Object>, confirmed: bool) {
        let (now, epoch) = (self.cx.now, self.epoch());
        let live = current.as_ref().filter(|it| !it.is_tombstone());
        if let Wish::Write(write) = &ask.wish {
            let held = live.and_then(|it| it.clock().version());
            let context = context_of(write);
            let matches = match context {
                Some(context) => current.is_some_and(|it| it.clock() == context),
                None => held.is_none(),
            };
            if matches {
                return self.write(ask);
            }
            let context = context.and_then(Clock::version);
            self.note(Some(&write.key), || Happening::Conflict { context, held });
            return respond(&ask, Response::Refused(Error::Conflict), self.cx);
        }
        let is_leased = self.leader().is_some_and(|it| now < it.lease);
        if !(confirmed || is_leased) {
            let round = self.ask(Topic::Confirm, &Body::Epoch(epoch));
            return self.wait(ask, round, current);
        }
        let leased = !confirmed;
        self.note(Some(ask.wish.key()), || Happening::Read { epoch, leased });
        let response = (live.cloned()).map_or(Response::NotFound(None), Response::Found);
        respond(&ask, response, self.cx);
        if let (Wish::Mend(_), Some(object)) = (ask.wish, current) {
            self.tell_all(0, Topic::Rewrite, &Body::Put(object));
        }
    }

    /// Stores a client's value.
    #[inline]
    fn write(&mut self, ask: Ask) {
        let Wish::Write(write) = &ask.wish else {
            return;
        };
        let content = match &write.change {
            Change::Restore(saved) => saved.siblings()[0].content.clone(),
            other => other.content(),
        };
        let cx = &mut *self.cx;
        let sibling = Sibling::new(content, cx.clock(), cx.strand.op, cx.cause());
        cx.strand.after = cx.note(|| {
            Note::Stamped(Stamped {
                partition: Some(self.seat.partition),
                key: write.key.clone(),
                sibling: sibling.clone(),
                context: write.context.clone().unwrap_or_default(),
                dot: None,
                // No rule here reads a timestamp.
                skew: 0,
            })
        });
        self.store(ask, Topic::Write, sibling);
    }

    /// Sends every peer, and its own vnode, a value under a new version.
    #[inline]
    fn store(&mut self, ask: Ask, topic: Topic, value: Sibling) {
        let epoch = self.epoch();
        let Some(leader) = self.leader() else { return };
        leader.versions += 1;
        let seq = leader.versions;
        let clock = Clock::of_version(Version { epoch, seq });
        let object = Object::new(ask.wish.key().clone(), clock, [value].into());
        let body = Body::Put(object.clone());
        let round = self.ask(topic, &body);
        let own = self.message(self.seat, round.id, topic, body);
        self.hand_to_vnode(own);
        self.wait(ask, round, Some(object));
    }

    /// Takes an answer to the round of the request in hand.
    #[inline]
    pub fn count_copy(&mut self, sender: Seat, round: u32, answer: Option<Answer>) {
        let now = self.cx.now;
        let is_open = |it: &mut Job| it.round.id == round && now < it.deadline();
        let Some(mut job) = self.leader().and_then(|it| it.job.take_if(is_open)) else {
            return;
        };
        if sender == self.seat {
            job.awaits_vnode = false;
            if answer.is_none() {
                return self.fail(job, Some(Happening::VnodeFailed));
            }
        }
        job.round.count(sender, answer.is_some());
        if let Some(Answer::Held(held)) = answer
            && version_of(&held) > version_of(&job.object)
        {
            job.object = held;
        }
        self.advance(job);
        self.work();
    }

    /// Takes the job's next step if its round allows that, and otherwise keeps it waiting.
    #[inline]
    fn advance(&mut self, mut job: Job) {
        let key = job.ask.wish.key();
        match (job.round.topic, job.round.verdict()) {
            (Topic::Look, _) if !job.awaits_vnode => return self.looked(job.ask, job.object),
            (_, Some(false)) => return self.fail(job, None),
            (_, None) => {}
            _ if job.awaits_vnode => {}
            (Topic::Confirm, _) => return self.decide(job.ask, job.object, true),
            (Topic::Read, _) if !self.is_new_enough(key, &job.object) => {
                if job.round.unheard().is_empty() {
                    return self.fail(job, None);
                }
            }
            // Riak was recorded to leave a tombstone after a get, however healthy its peers.
            (Topic::Read, _) if job.object.is_some() || !matches!(job.ask.wish, Wish::Write(_)) => {
                return self.rewrite(job);
            }
            (Topic::Read, _) if job.round.is_unanimous() => {
                return self.decide(job.ask, None, true);
            }
            (Topic::Read, _) if job.round.deadline > self.cx.now + NOT_FOUND_DELAY => {
                job.round.deadline = self.cx.now + NOT_FOUND_DELAY;
                self.wake_after(NOT_FOUND_DELAY);
            }
            (Topic::Read, _) => {}
            _ => return self.stored(job),
        }
        if let Some(leader) = self.leader() {
            leader.job = Some(job);
        }
    }

    /// Stores the newest copy that a majority had, or a tombstone, in the present epoch.
    fn rewrite(&mut self, job: Job) {
        let found = || Happening::Refreshed(job.object.clone());
        self.note(Some(job.ask.wish.key()), found);
        let value = job.object.map_or_else(
            || {
                Sibling::new(
                    Arc::new(Content::tombstone()),
                    self.cx.clock(),
                    OpId::NONE,
                    self.cx.cause().named("refresh"),
                )
            },
            |it| it.siblings()[0].clone(),
        );
        self.store(job.ask, Topic::Rewrite, value);
    }

    #[inline]
    fn stored(&mut self, job: Job) {
        let key = job.ask.wish.key();
        if let Some(version) = version_of(&job.object) {
            enter(&mut self.saved.tree, key, version);
            self.tell_all(0, Topic::Stored, &Body::Entry(key.clone(), version));
        }
        let (Topic::Write, Wish::Write(write)) = (job.round.topic, &job.ask.wish) else {
            return self.decide(job.ask, job.object, true);
        };
        let is_wanted = |it: &Object| write.params.return_body == Some(true) && !it.is_tombstone();
        let response = (job.object.filter(is_wanted)).map_or(Response::Done, Response::Found);
        respond(&job.ask, response, self.cx);
    }

    #[inline]
    pub fn expire_request(&mut self) {
        let now = self.cx.now;
        let Some(job) = (self.leader()).and_then(|it| it.job.take_if(|it| it.deadline() <= now))
        else {
            return;
        };
        self.cx.strand = job.strand;
        let has_majority = job.round.verdict() == Some(true);
        if job.awaits_vnode && (has_majority || job.round.topic == Topic::Look) {
            self.fail(job, Some(Happening::VnodeFailed));
        } else if has_majority && self.is_new_enough(job.ask.wish.key(), &job.object) {
            self.rewrite(job);
        } else {
            self.fail(job, None);
        }
    }

    /// Answers with an error, and steps down. Nothing that was stored is undone.
    #[cold]
    fn fail(&mut self, job: Job, why: Option<Happening>) {
        let (key, round) = (job.ask.wish.key(), &job.round);
        let known = (self.saved.tree.get(key).copied()).filter(|_| round.verdict() == Some(true));
        let (why, unheard) = match why {
            Some(why) => {
                let holder = Some(self.cx.cluster.holder(self.seat.partition));
                (
                    why,
                    NodeSet::from_iter(holder.filter(|it| *it != self.cx.id)),
                )
            }
            None => (
                known.map_or_else(|| round.failure(), Happening::CopyMissing),
                round.unheard(),
            ),
        };
        self.report(Some(key), || (why, unheard));
        let response = match (round.topic, &job.ask.wish) {
            (Topic::Write, _) => Response::Failed(Error::Timeout),
            (Topic::Read | Topic::Rewrite, Wish::Get(_) | Wish::Mend(_)) => {
                Response::Refused(Error::LeaderFailed)
            }
            (_, Wish::Write(_)) => Response::Refused(Error::Unavailable),
            _ => Response::Refused(Error::Timeout),
        };
        respond(&job.ask, response, self.cx);
        self.step_down(Peer::prepare);
    }
}

/// The version that a write means to replace.
#[inline]
fn context_of(write: &Write) -> Option<&Clock> {
    match &write.change {
        Change::Restore(saved) => Some(saved.clock()),
        _ => (write.context.as_ref()).filter(|it| !it.entries().is_empty()),
    }
}
