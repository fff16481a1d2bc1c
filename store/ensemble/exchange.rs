//! How a peer comes to be trusted: it takes the higher version of each key from enough trees.

use super::peer::{Peer, State};
use super::requests::enter;
use super::round::Round;
use crate::protocol::ensemble::{Answer, Body, Message, Seat, Topic, Tree};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Exchange {
    pub round: Round,
    trees: Vec<Tree>,
}

impl Peer<'_, '_, '_> {
    /// Asks for the trees of a trusted majority, in which it counts only if it is trusted itself.
    pub fn exchange(&mut self) {
        self.ask_for_trees(Topic::Exchange, self.live.is_trusted);
    }

    fn ask_for_trees(&mut self, topic: Topic, counts: bool) {
        let mut round = self.ask(topic, &Body::Epoch(self.epoch()));
        round.votes[0].1 = counts;
        let trees = Vec::new();
        self.live.exchange = Some(Box::new(Exchange { round, trees }));
        self.conclude_exchange();
    }

    pub fn on_exchange(&mut self, question: &Message) {
        let counts = self.live.is_trusted || question.topic == Topic::ExchangeWithAll;
        let tree = counts.then(|| Answer::Tree(self.saved.tree.clone()));
        self.answer(question, tree);
    }

    pub fn count_tree(&mut self, sender: Seat, answer: Option<Answer>) {
        if let Some(exchange) = &mut self.live.exchange {
            exchange.round.count(sender, answer.is_some());
            if let Some(Answer::Tree(tree)) = answer {
                exchange.trees.push(tree);
            }
        }
        self.conclude_exchange();
    }

    fn conclude_exchange(&mut self) {
        match (self.live.exchange.as_ref()).and_then(|it| it.round.verdict()) {
            Some(true) => self.exchanged(),
            Some(false) => self.exchange_failed(),
            None => {}
        }
    }

    fn exchanged(&mut self) {
        for tree in self
            .live
            .exchange
            .take()
            .into_iter()
            .flat_map(|it| it.trees)
        {
            (tree.iter()).for_each(|(key, version)| enter(&mut self.saved.tree, key, *version));
        }
        self.live.is_trusted = true;
        if self.live.state == State::Exchange {
            self.await_election();
        }
    }

    pub fn exchange_failed(&mut self) {
        let Some(Exchange { round, .. }) = self.live.exchange.take().map(|it| *it) else {
            return;
        };
        if round.topic == Topic::Exchange {
            return self.ask_for_trees(Topic::ExchangeWithAll, true);
        }
        self.report(None, || (round.failure(), round.unheard()));
        match self.live.state {
            State::Leading(_) => self.step_down(Peer::probe),
            State::Following { .. } => self.probe(),
            _ => self.probe_later(),
        }
    }
}
