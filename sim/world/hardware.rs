//! How long a machine takes over its vnodes' work, and whether its disk works.

use ringsim_store::protocol::{self, Work, WorkClass};
use ringsim_store::ring::Partition;
use ringsim_store::time::{MICROSECOND, MILLISECOND, Nanos};
use ringsim_store::{Cause, Map};

use super::latency;
use crate::scenario::Latency;

/// The cost of one batch of a fold, and of each entry read for it.
const SEEK_TIME: Nanos = 20 * MICROSECOND;
const ENTRY_TIME: Nanos = 2 * MICROSECOND;

/// The longest that a new vnode takes to open its backend.
const OPEN_TIME: Nanos = 6 * MILLISECOND;

/// What is wrong with a disk. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DiskFault {
    /// Writes are refused.
    pub failing: bool,
    /// Each write takes this long, and other work waits behind it.
    pub latency: Option<Latency>,
}

#[derive(Debug)]
pub(super) struct Hardware {
    /// The time for a write, where no fault sets one.
    usual: Option<Latency>,
    whole: DiskFault,
    /// The partitions whose disks differ from the whole.
    apart: Map<Partition, DiskFault>,
}

impl Hardware {
    pub fn new(usual: Option<Latency>) -> Hardware {
        let (whole, apart) = Default::default();
        Hardware {
            usual,
            whole,
            apart,
        }
    }

    /// Sets what is wrong with the disk of one partition, or of all.
    pub fn set(&mut self, partition: Option<Partition>, fault: DiskFault) {
        match partition {
            Some(partition) => _ = self.apart.insert(partition, fault),
            None => (self.whole, self.apart) = (fault, Map::default()),
        }
    }

    pub fn has_fault(&self) -> bool {
        (self.apart.values().chain([&self.whole])).any(|it| *it != DiskFault::default())
    }

    pub fn is_slow(&self, partition: Partition) -> bool {
        self.disk(partition).latency.is_some()
    }

    #[inline]
    fn disk(&self, partition: Partition) -> &DiskFault {
        self.apart.get(&partition).unwrap_or(&self.whole)
    }
}

impl protocol::Hardware for Hardware {
    fn time_for(&mut self, partition: Partition, work: Work, cause: Cause) -> Option<Nanos> {
        match work.class {
            WorkClass::Read => None,
            WorkClass::Open => {
                Some((cause.named("open").with(partition.into())).between(0, OPEN_TIME))
            }
            WorkClass::Fold => Some(SEEK_TIME + work.size as Nanos * ENTRY_TIME),
            WorkClass::Write => {
                let latency = (self.disk(partition).latency.as_ref()).or(self.usual.as_ref())?;
                Some(latency::draw(
                    latency,
                    cause.named("disk").with(partition.into()),
                ))
            }
        }
    }

    fn is_failing(&self, partition: Partition) -> bool {
        self.disk(partition).failing
    }
}
