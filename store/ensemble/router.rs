//! Which leader a node sends a request to, and how it hears of leaders.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::peer::report;
use super::requests::respond;
use crate::protocol::ensemble::{Ask, Body, Directory, Fact, Happening, Message, Milestone, Topic};
use crate::protocol::entropy::Range;
use crate::protocol::{self, Cx, Error, Response};
use crate::random::Cause;
use crate::ring::{NodeId, NodeSet};

/// How many nodes each gossip goes to.
const LISTENERS: usize = 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Router {
    directory: Option<Arc<Directory>>,
    /// The nodes that have gossiped since their connections last broke. Ensembles use a connection
    /// long before its other end is announced as up.
    heard: NodeSet,
}

fn digest(ensemble: Range, fact: &Fact) -> u64 {
    let parts = [
        ensemble.first.into(),
        ensemble.n.into(),
        fact.version.epoch,
        fact.version.seq,
    ];
    (parts.iter())
        .fold(Cause(0), |sum, &it| sum.with(it.into()))
        .0
}

impl Hash for Router {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.directory.as_ref().map(|it| it.digest), self.heard).hash(state);
    }
}

impl Router {
    #[inline]
    pub(super) fn fact(&self, ensemble: Range) -> Option<&Fact> {
        self.directory.as_ref()?.facts.get(&ensemble)
    }

    /// How many ensembles it has heard of.
    pub(super) fn len(&self) -> usize {
        self.directory.as_ref().map_or(0, |it| it.facts.len())
    }

    pub(super) fn digest(&self) -> u64 {
        self.directory.as_ref().map_or(0, |it| it.digest)
    }

    /// Takes note of a leader or of its views, if that is news.
    pub(super) fn enter(&mut self, ensemble: Range, fact: &Fact) {
        let is_same = |it: &Fact| it.version.epoch == fact.version.epoch && it.views == fact.views;
        if !self.fact(ensemble).is_some_and(is_same) {
            self.take(ensemble, fact);
        }
    }

    fn take(&mut self, ensemble: Range, fact: &Fact) {
        if self
            .fact(ensemble)
            .is_none_or(|it| it.version < fact.version)
        {
            let directory = Arc::make_mut(self.directory.get_or_insert_default());
            let old = directory.facts.insert(ensemble, fact.clone());
            directory.digest ^= digest(ensemble, fact) ^ old.map_or(0, |it| digest(ensemble, &it));
        }
    }

    pub(super) fn hear(&mut self, from: NodeId, theirs: &Directory) {
        self.heard.insert(from);
        if theirs.digest != self.digest() {
            (theirs.facts.iter()).for_each(|(ensemble, fact)| self.take(*ensemble, fact));
        }
    }

    pub(super) fn gossip(&self, cx: &mut Cx) {
        let mut others = cx.cluster.members();
        others.remove(cx.id);
        for turn in 0..LISTENERS.min(others.len()) {
            let draw = cx.cause().named("listener").with(turn as u64);
            if let Some(node) = others.pick(draw) {
                others.remove(node);
                self.tell(node, cx);
            }
        }
    }

    pub fn tell(&self, node: NodeId, io: &mut protocol::Io) {
        if let Some(directory) = &self.directory {
            io.send(node, protocol::Message::Leaders(directory.clone()));
        }
    }

    pub fn lose(&mut self, node: NodeId) {
        self.heard.remove(node);
    }

    /// Sends a request to the last leader that it has heard of, or fails it at once.
    #[inline]
    pub fn route(&self, ask: Ask, cx: &mut Cx) {
        let key = ask.wish.key();
        let ensemble = Range::of(key, cx.ring(), cx.catalog);
        let leader = self.fact(ensemble).map(|it| it.leader);
        let is_connected = |node| cx.up.contains(node) || self.heard.contains(node);
        if let Some(leader) = leader.filter(|it| is_connected(it.node)) {
            let message = Message {
                ensemble,
                from: leader,
                to: leader,
                round: 0,
                topic: Topic::Request,
                body: Body::Ask(ask),
            };
            return cx.send(leader.node, message.into());
        }
        if cx.trace.is_full() {
            let milestone = Milestone {
                ensemble,
                peer: None,
                key: Some(key.clone()),
                what: Happening::Unreachable(leader),
            };
            report(
                milestone,
                leader.map(|it| it.node).into_iter().collect(),
                cx,
            );
        }
        respond(&ask, Response::Refused(Error::Timeout), cx);
    }
}
