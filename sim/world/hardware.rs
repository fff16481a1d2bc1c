//! How long a machine takes over its vnodes' work, and whether its disk works.

use ringsim_store::protocol::{self, Work, WorkClass};
use ringsim_store::ring::Partition;
use ringsim_store::time::{MICROSECOND, MILLISECOND, Nanos};
use ringsim_store::{Cause, Map};

use super::latency;
use crate::history::FaultId;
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

/// What is wrong with a disk, and the fault that made it so.
type Caused = (DiskFault, Option<FaultId>);

#[derive(Debug)]
pub(super) struct Hardware {
    /// The time for a write, where no fault sets one.
    usual: Option<Latency>,
    whole: Caused,
    /// The partitions whose disks differ from the whole.
    apart: Map<Partition, Caused>,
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
    pub fn set(&mut self, partition: Option<Partition>, fault: Caused) {
        match partition {
            Some(partition) => _ = self.apart.insert(partition, fault),
            None => (self.whole, self.apart) = (fault, Map::default()),
        }
    }

    pub fn has_fault(&self) -> bool {
        (self.apart.values().chain([&self.whole])).any(|it| it.0 != DiskFault::default())
    }

    /// The fault for which the disk of `partition` is slow.
    pub fn slowed_by(&self, partition: Partition) -> Option<FaultId> {
        let (disk, fault) = self.disk(partition);
        disk.latency.as_ref().and(*fault)
    }

    /// The fault that is on the disk of `partition`.
    pub fn fault(&self, partition: Partition) -> Option<FaultId> {
        self.disk(partition).1
    }

    #[inline]
    fn disk(&self, partition: Partition) -> &Caused {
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
                let latency = (self.disk(partition).0.latency.as_ref()).or(self.usual.as_ref())?;
                Some(latency::draw(
                    latency,
                    cause.named("disk").with(partition.into()),
                ))
            }
        }
    }

    fn is_failing(&self, partition: Partition) -> bool {
        self.disk(partition).0.failing
    }
}
