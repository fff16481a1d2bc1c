//! Which operations still need each value, and which could still write it.

use crate::history::Access;

/// One ordered list of accesses for each value. Removals are undone in the reverse order.
struct Lists {
    /// The previous and next node. The first nodes are the accesses, and then come the lists' heads.
    nodes: Vec<(u32, u32)>,
    accesses: usize,
}

impl Lists {
    /// `members` gives the position of each access and its value, in the lists' order.
    fn new(accesses: usize, values: usize, members: impl Iterator<Item = (u32, u32)>) -> Lists {
        let nodes = Vec::from_iter((0..(accesses + values) as u32).map(|node| (node, node)));
        let mut lists = Lists { nodes, accesses };
        for (access, value) in members {
            let head = accesses as u32 + value;
            lists.nodes[access as usize] = (lists.nodes[head as usize].0, head);
            lists.set_present(access, true);
        }
        lists
    }

    /// An access that is in no list is linked to itself, so this leaves it alone.
    fn set_present(&mut self, access: u32, present: bool) {
        let (previous, next) = self.nodes[access as usize];
        self.nodes[previous as usize].1 = if present { access } else { next };
        self.nodes[next as usize].0 = if present { access } else { previous };
    }

    fn first(&self, value: u32) -> Option<usize> {
        Some(self.nodes[self.accesses + value as usize].1 as usize)
            .filter(|&node| node < self.accesses)
    }
}

/// The operations that are not yet placed, by value.
pub(super) struct Demand<'a> {
    accesses: &'a [Access],
    /// Certain operations that must see the value, in order of completion.
    needing: Lists,
    /// Operations that write the value, in order of invocation.
    writing: Lists,
}

impl<'a> Demand<'a> {
    pub fn new(accesses: &'a [Access], values: usize) -> Self {
        let certain = accesses.iter().zip(0..).filter(|it| it.0.is_certain());
        let needing = certain.filter_map(|(access, at)| Some((at, access.effect.needs()?)));
        let mut needing: Vec<_> = needing.collect();
        needing.sort_by_key(|&(at, _)| accesses[at as usize].completed);
        let all = accesses.iter().zip(0..);
        let writing = all.filter_map(|(access, at)| Some((at, access.effect.sets()?)));
        let count = accesses.len();
        Demand {
            accesses,
            needing: Lists::new(count, values, needing.into_iter()),
            writing: Lists::new(count, values, writing),
        }
    }

    pub fn set_placed(&mut self, access: u32, placed: bool) {
        self.needing.set_present(access, !placed);
        self.writing.set_present(access, !placed);
    }

    /// The first operation that needs `value`, if nothing is left to write it in time.
    pub fn stranded(&self, value: u32) -> Option<&'a Access> {
        let needy = &self.accesses[self.needing.first(value)?];
        let writer = self.writing.first(value);
        let in_time = writer.is_some_and(|at| self.accesses[at].invoked < needy.completed);
        (!in_time).then_some(needy)
    }
}
