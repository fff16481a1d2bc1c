//! Bucket properties and the operator's other settings, across the nodes.

use ringsim_store::node::is_spreading;
use ringsim_store::{Catalog, Message, Node};

use super::{State, World};

impl World {
    /// The catalog as the lowest node that is alive has it. Others may have heard more, or less.
    pub fn catalog(&self) -> &Catalog {
        let alive = self.machines.iter().find(|it| it.state.is_alive());
        alive.unwrap_or(&self.machines[0]).node.catalog()
    }

    /// Gives every node a setting that is not gossiped.
    pub fn configure(&mut self, change: impl Fn(&mut Catalog)) {
        (self.machines.iter_mut()).for_each(|it| change(it.node.catalog_mut()));
    }

    /// [`World::configure`], unless the node of [`World::catalog`] refuses the setting.
    pub fn try_configure<E>(
        &mut self,
        change: impl Fn(&mut Catalog) -> Result<(), E>,
    ) -> Result<(), E> {
        change(&mut self.catalog().clone())?;
        self.configure(|catalog| _ = change(catalog));
        Ok(())
    }

    /// Whether nodes that see each other as up have not heard the same of the properties.
    pub(super) fn is_spreading(&self) -> bool {
        let running = self.machines.iter().filter(|it| it.state == State::Running);
        is_spreading(&Vec::<&Node>::from_iter(running.map(|it| &it.node)))
    }

    /// Whether a change of properties has reached all the nodes that it is going to for now.
    /// With no fault in force, that is all of them, even if a lossy network takes a few ticks.
    pub fn has_spread(&self) -> bool {
        let mut packets = self.queue.packets();
        let is_on_its_way = packets.any(|it| matches!(it.message, Message::Rumour(_)));
        let will_come = self.faults_in_force().is_empty();
        !((is_on_its_way || will_come) && self.is_spreading())
    }
}
