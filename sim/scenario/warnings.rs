//! What is doubtful in a valid scenario, whatever the seed.

use itertools::chain;
use ringsim_store::props::PropsPatch;

use super::{Action, Costs, Fraction, Location, Machines, Routing, Scenario, Step, Workload};

type Warning = (Location, String);

impl Scenario {
    /// Each warning, with its place.
    pub(crate) fn warnings(&self) -> Vec<Warning> {
        let of_profile = (self.origin.profile.iter()).flat_map(|it| it.warnings.clone());
        let idle = self.idle_profile().map(|it| (self.locate("types"), it));
        let sharing = self.cluster.sharing(self.n_vals()).into_iter();
        let sharing = sharing.map(|it| (self.locate("cluster"), it));
        let unused = chain!(self.idle_costs(), self.idle_nodes(), self.idle_duplicates());
        chain!(of_profile, unused, idle, self.hollow_types(), sharing).collect()
    }

    fn hollow_types(&self) -> impl Iterator<Item = Warning> {
        let is_hollow = |it: &PropsPatch| it.consistent == Some(true) && it.datatype.is_some();
        (self.types.iter().filter(move |it| is_hollow(it.1))).map(|(name, _)| {
            let warning = format!(
                "type `{name}` is consistent, so as in Riak it stores no update of its data type; remove datatype or consistent"
            );
            (self.locate("types"), warning)
        })
    }

    fn idle_costs(&self) -> Option<Warning> {
        let is_idle = |it: &Machines| it.cores.is_none() && it.cpu != Costs::default();
        let warning = "without machines.cores, work takes no time, whatever it costs";
        (self.machines.as_ref().is_some_and(is_idle))
            .then(|| (self.locate("machines.cpu"), warning.to_owned()))
    }

    /// The first workload with a rate whose clients are too few to ask every node, where that costs.
    fn idle_nodes(&self) -> Option<Warning> {
        (self.machines.as_ref()).filter(|it| it.cores.is_some() || it.bandwidth.is_some())?;
        let nodes = |load: &Workload| match load.neighbours(&self.cluster).len() {
            0 => usize::from(self.cluster.nodes),
            count => count,
        };
        let (at, load) = self.workloads.iter().enumerate().find(|(_, it)| {
            it.rate.is_some() && it.routing != Routing::Random && (it.clients as usize) < nodes(it)
        })?;
        let warning = format!(
            "each client keeps to one node, so {} of {} nodes take all of this workload's requests; to spread them, set routing = \"random\"",
            load.clients,
            nodes(load)
        );
        Some((self.locate(format!("workloads.{}", at + 1)), warning))
    }

    /// The first place that asks an ordered network for duplicates.
    fn idle_duplicates(&self) -> Option<Warning> {
        fn asks(share: Option<Fraction>) -> bool {
            share.is_some_and(|it| it.0 > 0.0)
        }
        fn step_asks(step: &Step) -> bool {
            matches!(&step.action, Action::Link(link) if asks(link.duplicate))
                || step.action.nested().any(step_asks)
        }
        let network = Some(&self.network).filter(|it| it.is_ordered())?;
        let rule = || network.links.iter().position(|it| asks(it.duplicate));
        let step = || self.steps.iter().position(step_asks);
        let place = (asks(Some(network.duplicate)).then(|| "network.duplicate".to_owned()))
            .or_else(|| Some(format!("network.links.{}", rule()? + 1)))
            .or_else(|| Some(format!("steps.{}", step()? + 1)))?;
        let warning =
            "an ordered network delivers nothing twice; for that, set network.ordered = false";
        Some((self.locate(place), warning.to_owned()))
    }
}
