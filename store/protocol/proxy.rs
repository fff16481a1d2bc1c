//! The proxies through which requests reach a node's vnodes, and what they believe of the mailboxes.

use crate::ring::Partition;

/// A proxy queues a marker after this many messages.
const MARK_AFTER: u32 = 50;
/// After this many with no word from a marker, it looks at the mailbox itself.
const LOOK_AFTER: u32 = 5000;

/// By partition. The proxy of a vnode with an empty mailbox is in its first state, so work that
/// takes no time leaves nothing here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Proxies(Vec<Proxy>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Proxy {
    estimate: u32,
    messages: u32,
    /// How many tasks are ahead of the marker, and the estimate that it carries.
    marker: Option<(u32, u32)>,
}

impl Proxies {
    /// How long the mailbox of `partition` is thought to be.
    #[inline]
    pub fn load(&self, partition: Partition) -> u32 {
        (self.0.get(usize::from(partition))).map_or(0, |it| it.estimate)
    }

    /// Counts a message that was `passed` on or refused. The mailbox now has `length` tasks.
    #[inline]
    pub fn count(&mut self, partition: Partition, passed: bool, length: usize) {
        let (at, length) = (usize::from(partition), length as u32);
        if self.0.len() <= at {
            self.0.resize(at + 1, Proxy::default());
        }
        let proxy = &mut self.0[at];
        proxy.estimate += u32::from(passed);
        proxy.messages += 1;
        if proxy.messages >= LOOK_AFTER {
            (proxy.estimate, proxy.messages) = (length + 1, 0);
            proxy.marker = Some((length, proxy.estimate));
        } else if proxy.messages >= MARK_AFTER && proxy.marker.is_none() {
            proxy.marker = Some((length, proxy.estimate));
        }
    }

    /// The vnode has taken a task out of its mailbox.
    #[inline]
    pub fn advance(&mut self, partition: Partition) {
        let Some(proxy) = self.0.get_mut(usize::from(partition)) else {
            return;
        };
        match &mut proxy.marker {
            Some((ahead @ 2.., _)) => *ahead -= 1,
            Some((_, carried)) => {
                proxy.estimate = proxy.estimate.saturating_sub(*carried);
                (proxy.messages, proxy.marker) = (0, None);
            }
            None => {}
        }
    }

    /// The vnode has nothing left to do.
    #[inline]
    pub fn clear(&mut self, partition: Partition) {
        if let Some(proxy) = self.0.get_mut(usize::from(partition)) {
            *proxy = Proxy::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_falls_only_when_a_marker_is_reached() {
        let mut proxies = Proxies::default();
        (1..=80).for_each(|length| proxies.count(3, true, length));
        (0..49).for_each(|_| proxies.advance(3));
        assert_eq!(proxies.load(3), 80);
        proxies.advance(3);
        assert_eq!(proxies.load(3), 30);
        (0..LOOK_AFTER).for_each(|_| proxies.count(3, false, 7));
        assert_eq!(proxies.load(3), 8);
    }
}
