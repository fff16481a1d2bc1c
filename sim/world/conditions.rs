//! What an operator can see of the whole cluster. Nodes never get to ask this.

use ringsim_store::node::{has_entropy, is_changing};
use ringsim_store::protocol::Hardware;
use ringsim_store::ring::{NodeId, NodeSet, Replica};
use ringsim_store::{Key, MessageKind, Node, Object};

use super::{Scope, State, World};

impl World {
    /// What each vnode of `via`'s preflist for `key` holds. For one that has been handed off and
    /// passes requests on, that is what its successor holds.
    pub fn peek<'a>(
        &'a self,
        via: NodeId,
        key: &'a Key,
    ) -> impl Iterator<Item = (Replica, Option<&'a Object>)> {
        let preflist = self.node(via).preflist(key);
        let held = |replica: Replica| self.node(replica.node).stored(replica.partition, key);
        let followed =
            move |replica: Replica| match self.node(replica.node).successor(replica.partition) {
                None => replica,
                Some(node) => Replica {
                    node,
                    primary: self.state(node) != State::Lost,
                    ..replica
                },
            };
        preflist
            .into_iter()
            .map(followed)
            .map(move |at| (at, held(at)))
    }

    pub(super) fn running_nodes(&self) -> impl Iterator<Item = &Node> {
        self.running().iter().map(|id| self.node(id))
    }

    /// Whether every running node is right about which nodes it can talk to.
    pub fn has_detected(&self) -> bool {
        let all = self.nodes();
        self.running_nodes().all(|node| {
            let right = |peer| node.sees_up().contains(peer) == self.can_talk(node.id(), peer);
            all.iter().all(right)
        })
    }

    /// Whether no running node holds data for an owner that it sees as up, or is about to, and no
    /// repair can go on.
    pub fn has_handed_off(&self) -> bool {
        let mut packets = self.packets();
        let can_move = self.config.transfer_limit > 0;
        let is_due = can_move && self.running_nodes().any(Node::has_transfers_due);
        !is_due
            && !is_changing(&Vec::from_iter(self.running_nodes()), can_move)
            && !self.is_spreading()
            && !self.is_reseating()
            && !self.awaits_announcement()
            && !packets.any(|packet| {
                packet.message.identity().0 == MessageKind::Announce
                    && !self.node(packet.to).sees_up().contains(packet.from)
            })
    }

    /// Whether a node will see a peer as up once that next announces itself.
    fn awaits_announcement(&self) -> bool {
        let running = self.running();
        self.pairs(&running, &running).any(|(from, to)| {
            self.link(from, to).unannounced && self.node(from).membership().members().contains(to)
        })
    }

    /// Whether handoff is done, no request, repair or reap is pending, and anti-entropy, if it is
    /// on, has nothing to mend.
    pub fn is_quiet(&mut self) -> bool {
        self.has_only_routine_traffic()
            && !self.clients.any_waiting()
            && self.running_nodes().all(Node::is_idle)
            && self.has_handed_off()
            && !self.is_electing()
            && !(self.config.anti_entropy && self.has_entropy())
    }

    /// Whether every message that is on its way is a routine one, and no request waits for a core.
    fn has_only_routine_traffic(&self) -> bool {
        (self.packets()).all(|packet| packet.message.identity().0.is_routine())
            && self
                .machines
                .iter()
                .all(|it| it.hardware.requests == [0, 0])
    }

    /// Whether every client has been answered, and messages that they caused are still on their way.
    pub fn has_stragglers(&self) -> bool {
        !self.clients.any_waiting() && !self.has_only_routine_traffic()
    }

    /// The faults that could be lifted and have not been, each as its kind and its targets.
    pub fn faults_in_force(&self) -> Vec<String> {
        let is_for_good = |nodes: &NodeSet| nodes.iter().all(|id| self.state(id) == State::Lost);
        let open = self.faults().iter().filter(|fault| {
            fault.period.end.is_none()
                && !matches!(&fault.scope, Scope::Down(on) if is_for_good(on))
        });
        open.map(|it| format!("{} {}", it.period.kind, it.period.label))
            .collect()
    }

    fn has_entropy(&mut self) -> bool {
        let (mut nodes, mut hardware) = (Vec::new(), Vec::new());
        for machine in &mut self.machines {
            hardware.push(&machine.hardware);
            nodes.extend((machine.state == State::Running).then_some(&mut machine.node));
        }
        has_entropy(&mut nodes, |id, at| hardware[id.index()].is_failing(at))
    }

    /// How many objects all vnodes hold.
    pub fn copies(&self) -> u64 {
        let nodes = self.machines.iter().map(|machine| &machine.node);
        nodes.map(|node| node.contents().count() as u64).sum()
    }
}
