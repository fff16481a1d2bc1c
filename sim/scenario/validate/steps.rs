//! Steps, checked in the order in which they run.

use ringsim_store::{Catalog, Set, ring::NodeSet};

use super::{
    Checked, declared, node_ref,
    payload::{expects_refusal, job, operation},
    require, within_limit,
};
use crate::scenario::{
    Action, IndexQuery, NodeRef, Scenario, Step, StepExpect, Until, Wait, limits,
    problem::{Problem, suggest},
    source::join,
};

/// Checks a scenario's steps, and gives every node that it ever has.
pub(super) fn check(scenario: &Scenario, catalog: &Catalog) -> Result<NodeSet, Problem> {
    let mut walk = Walk {
        scenario: Some(scenario),
        catalog: Some(catalog),
        nodes: NodeSet::first(scenario.cluster.nodes),
        ..Walk::default()
    };
    walk.list(&scenario.steps, 1, 0)
        .map_err(|problem| problem.within("steps"))?;
    Ok(walk.nodes)
}

/// Checks what can be known of a step without the steps before it.
pub(in crate::scenario) fn lone_step(step: &Step) -> Checked {
    Walk::default().step(step, 1, 0)
}

/// What the steps so far have brought about.
#[derive(Default)]
struct Walk<'a> {
    scenario: Option<&'a Scenario>,
    catalog: Option<&'a Catalog>,
    nodes: NodeSet,
    contexts: Set<&'a str>,
    backgrounds: Set<&'a str>,
    backups: Set<&'a str>,
    count: u64,
    waited_seconds: f64,
}

impl<'a> Walk<'a> {
    /// `times` is how often the steps run, and `depth` how many steps they are within.
    fn list(&mut self, steps: &'a [Step], times: u64, depth: usize) -> Checked {
        (1..).zip(steps).try_for_each(|(number, step)| {
            self.step(step, times, depth)
                .map_err(|problem| problem.within(number))
        })
    }

    fn step(&mut self, step: &'a Step, times: u64, depth: usize) -> Checked {
        self.size(step, times, depth)?;
        shared_keys(step)?;
        own_keys(&step.action)?;
        if let (Action::Mapred { job: written, .. }, false) = (&step.action, expects_refusal(step))
        {
            job(written)?;
        }
        if let Some(scenario) = self.scenario {
            self.nodes(step, scenario)?;
            self.names(step, scenario)?;
        }
        if let Action::Repeat {
            times: again,
            steps,
        } = &step.action
        {
            let times = times.saturating_mul(*again);
            within_limit("times", "steps", times, limits::STEPS)?;
            self.list(steps, times, depth + 1)
                .map_err(|problem| problem.within("steps"))?;
        }
        for (number, during) in (1..).zip(step.action.during()) {
            let checked = self.list(&during.steps, times, depth + 1);
            checked.map_err(|problem| problem.within(format!("during.{number}.steps")))?;
        }
        Ok(())
    }

    fn size(&mut self, step: &Step, times: u64, depth: usize) -> Checked {
        require(depth <= limits::NESTING, || {
            Problem::new(
                "",
                format!(
                    "steps are nested past the limit of {} levels",
                    limits::NESTING
                ),
            )
        })?;
        let weight = if let Action::Fill(fill) = &step.action {
            fill.count
        } else {
            1
        };
        self.count = self.count.saturating_add(times.saturating_mul(weight));
        within_limit("count", "steps", self.count, limits::STEPS)?;
        if let (Action::Wait(Wait::For(time)), None) = (&step.action, &step.background) {
            self.waited_seconds += times as f64 * time.low.as_secs_f64();
        }
        require(
            self.waited_seconds <= limits::SIMULATED_TIME.as_secs_f64(),
            || {
                Problem::new(
                    "for",
                    "the waits add up past the limit of 3650d of simulated time",
                )
            },
        )
    }

    fn nodes(&mut self, step: &Step, scenario: &Scenario) -> Checked {
        let (key, newcomers) = match &step.action {
            Action::Join { node } => ("node", node.as_slice()),
            Action::Replace { with, .. } => ("with", std::slice::from_ref(with)),
            _ => ("", &[][..]),
        };
        for newcomer in newcomers {
            match newcomer {
                NodeRef::Number(node) if (1..=limits::NODES).contains(&node.0) => {
                    self.nodes.insert(*node)
                }
                _ => return Err(Problem::new(key, "a new node is named by its number")),
            };
        }
        for (key, listed) in step
            .action
            .nodes()
            .into_iter()
            .chain([("via", step.via.as_slice())])
        {
            let check = |node| node_ref(node, &scenario.cluster, &self.nodes);
            listed
                .iter()
                .try_for_each(check)
                .map_err(|problem| problem.within(key))?;
        }
        let partition = match &step.action {
            Action::Wipe { partition, .. } => *partition,
            Action::Disk(disk) => disk.partition,
            _ => None,
        };
        let size = scenario.cluster.ring_size;
        require(partition.is_none_or(|partition| partition < size), || {
            Problem::new("partition", "there is no such partition")
                .help(format!("partitions are numbered from 0 to {}", size - 1))
        })
    }

    fn names(&mut self, step: &'a Step, scenario: &Scenario) -> Checked {
        if !expects_refusal(step) {
            let bucket_type = scenario.target(step).0;
            declared(scenario, bucket_type)?;
            if let Action::Update { op, .. } = &step.action {
                let name = bucket_type.map(str::as_bytes);
                let props = self.catalog.and_then(|catalog| catalog.type_props(name));
                operation(op, props.and_then(|props| props.datatype))?;
            }
        }
        if let Some(name) = step.action.context() {
            let fix = format!("add `save = \"{name}\"` to an earlier get or put");
            known(name, &self.contexts, fix, || {
                Problem::new(
                    "context",
                    format!("no earlier step saves the context `{name}`"),
                )
            })?;
        }
        let backup = step.name.as_deref().unwrap_or_default();
        match &step.action {
            Action::Wait(Wait::Until(Until::Background(name)))
                if !self.backgrounds.contains(&**name) =>
            {
                let states = ["detection", "handoff", "quiet"];
                let known: Vec<_> = states.iter().chain(&self.backgrounds).collect();
                let message = format!("`{name}` is neither a state nor an earlier background step");
                return Err(Problem::new("until", message).help(suggest(name, &known)));
            }
            Action::Backup => drop(self.backups.insert(backup)),
            Action::Restore => known(backup, &self.backups, "add a `backup` step".into(), || {
                Problem::new("name", "no earlier step takes this backup")
            })?,
            _ => {}
        }
        self.contexts.extend(step.action.save());
        self.backgrounds.extend(step.background.as_deref());
        Ok(())
    }
}

fn known(name: &str, names: &Set<&str>, fix: String, problem: impl FnOnce() -> Problem) -> Checked {
    require(names.contains(name), || {
        match Vec::from_iter(names).as_slice() {
            [] => problem().help(fix),
            names => problem().help(format!("{fix}, or {}", suggest(name, names))),
        }
    })
}

fn shared_keys(step: &Step) -> Checked {
    let changes_members = step.action.changes_members();
    let is_operators = changes_members
        || matches!(
            step.action,
            Action::Props { .. } | Action::Backup | Action::Restore
        );
    let request_keys = [
        ("via", step.via.is_some() && !is_operators),
        ("client", step.client.is_some()),
        ("params", step.params != Default::default()),
        (
            "client_timeout",
            step.client_timeout.is_some() && !changes_members,
        ),
    ];
    if let Some((key, _)) = request_keys
        .iter()
        .find(|(_, given)| *given && !step.is_request())
    {
        let message = format!(
            "`{}` is not a request, so it takes no `{key}`",
            step.action.name()
        );
        return Err(Problem::new(*key, message).help("remove it"));
    }
    require(!matches!(step.via, Some(NodeRef::Rest)), || {
        Problem::new("via", "a request goes to one node").help("write a number or a role")
    })?;
    if let Some(name) = &step.background {
        require(matches!(name.parse(), Ok(Until::Background(_))), || {
            Problem::new(
                "background",
                format!("`{name}` is a state that `wait` knows"),
            )
            .help("pick another name")
        })?;
    }
    require(step.params.max_results != Some(0), || {
        Problem::new("params.max_results", "a page needs room for 1 result")
    })?;
    step.expect.iter().try_for_each(|expect| {
        expectation(expect, &step.action).map_err(|problem| problem.within("expect"))
    })
}

fn expectation(expect: &StepExpect, action: &Action) -> Checked {
    require(expect.replicas.is_none() || *action == Action::Peek, || {
        Problem::new("replicas", "only `peek` answers with replicas")
    })?;
    (1..).zip(&expect.any_of).try_for_each(|(number, one)| {
        expectation(one, action).map_err(|problem| problem.within(join("any_of", number)))
    })
}

fn own_keys(action: &Action) -> Checked {
    let needs = |key: &str, example: &str| {
        Problem::new(key, format!("`{}` needs `{key}`", action.name()))
            .help(format!("write {key} = {example}"))
    };
    let selects_all = matches!(
        action,
        Action::Heal { .. }
            | Action::Link(_)
            | Action::Hold(_)
            | Action::Release(_)
            | Action::Drop(_)
    );
    if let Some((key, _)) = action
        .nodes()
        .iter()
        .find(|(_, listed)| listed.is_empty() && !selects_all)
    {
        return Err(
            Problem::new(*key, format!("`{key}` names no node")).help("write a number or a role")
        );
    }
    match action {
        Action::Put(put) => require(put.add.is_none() || put.value.is_empty(), || {
            Problem::new("add", "a put takes either `value` or `add`")
        }),
        Action::Fill(fill) => require(fill.count > 0, || needs("count", "100")).and_then(|()| {
            require(fill.from.checked_add_unsigned(fill.count).is_some(), || {
                Problem::new("from", "the keys' numbers would not fit in 64 bits")
            })
        }),
        Action::Index(query) if query.index.is_empty() => Err(needs("index", "\"age_int\"")),
        Action::Index(query) => index_bounds(query),
        Action::Search(search) => require(!search.query.is_empty(), || {
            needs("query", "\"name_s:Ann\"")
        }),
        Action::Walk { links } => require(!links.is_empty(), || {
            needs("links", "[[\"_\", \"friend\", true]]")
        }),
        Action::Partition { groups, .. } => partition(groups),
        Action::Link(link) => require(
            link.node.is_empty() || link.from.is_empty() && link.to.is_empty(),
            || Problem::new("node", "a link takes either `node`, or `from` and `to`"),
        ),
        _ => Ok(()),
    }
}

fn index_bounds(query: &IndexQuery) -> Checked {
    match (&query.term, &query.range) {
        (None, None) if query.index == "$bucket" => Ok(()),
        (Some(_), None) | (None, Some(_)) => Ok(()),
        _ => Err(
            Problem::new("", "an index query takes exactly one of `term` and `range`")
                .help("write term = \"x\" or range = [1, 100]"),
        ),
    }
}

fn partition(groups: &[Vec<NodeRef>]) -> Checked {
    let example = "write groups = [[1, 2], \"rest\"]";
    require(!groups.is_empty(), || {
        Problem::new("groups", "there are no groups").help(example)
    })?;
    let mut listed = Set::default();
    match groups.iter().flatten().find(|node| !listed.insert(*node)) {
        Some(node) => Err(Problem::new("groups", format!("`{node}` is listed twice"))
            .help("a node is in one group")),
        None => Ok(()),
    }
}
