//! How long a machine takes over its work, and whether its cores and its disk are well.

use ringsim_store::protocol::{self, Work, WorkClass};
use ringsim_store::ring::Partition;
use ringsim_store::time::{MICROSECOND, MILLISECOND, Nanos, nanos};
use ringsim_store::{Cause, Map, MessageKind};

use super::devices::{Device, Job, Pipe, Purpose, Servers};
use super::latency;
use crate::history::FaultId;
use crate::scenario::{Latency, Machines, limits};
use crate::trace::Queue;

/// The cost of one batch of a fold, and of each entry read for it or taken from a message.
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

#[derive(Debug, Default)]
pub(super) struct Hardware {
    /// Without them, each vnode has a disk of its own, and nothing else takes time.
    machines: Option<Machines>,
    /// The time for a write, where no fault sets one.
    usual: Option<Latency>,
    whole: Caused,
    /// The partitions whose disks differ from the whole.
    apart: Map<Partition, Caused>,
    pub cpu: Option<Servers>,
    /// How much longer than on a whole and healthy core work takes.
    stretch: f64,
    /// Set while the cores are slow, with the fault that made them so.
    pub slow_cpu: Option<Option<FaultId>>,
    /// How many gets, and puts, wait for a core or have one.
    pub requests: [usize; 2],
    pub disk: Servers,
    pipes: [Pipe; 2],
    pub longest_mailbox: usize,
}

impl Hardware {
    pub fn new(usual: Option<Latency>, machines: Option<Machines>) -> Hardware {
        let cores = machines.as_ref().and_then(|it| it.cores);
        let mut hardware = Hardware {
            machines,
            usual,
            cpu: cores.map(|cores| Servers::new(cores.ceil() as usize)),
            disk: Servers::new(1),
            ..Hardware::default()
        };
        hardware.set_speed(1.0, None);
        hardware
    }

    /// Sets what is wrong with the disk of one partition, or of all.
    pub fn set(&mut self, partition: Option<Partition>, fault: Caused) {
        match partition {
            Some(partition) => _ = self.apart.insert(partition, fault),
            None => (self.whole, self.apart) = (fault, Map::default()),
        }
    }

    /// A fraction of a core is spread over them all: 1.5 are two at three quarters of the speed.
    pub fn set_speed(&mut self, speed: f64, fault: Option<FaultId>) {
        let cores = self.machines.as_ref().and_then(|it| it.cores);
        let cores = cores.unwrap_or(1.0);
        self.stretch = cores.ceil() / cores / speed;
        self.slow_cpu = (speed < 1.0).then_some(fault);
    }

    /// Forgets all work, as when the node's process ends.
    pub fn reset(&mut self, now: Nanos) {
        (self.cpu.iter_mut().chain([&mut self.disk])).for_each(|it| it.clear(now));
        (self.requests, self.pipes, self.longest_mailbox) = Default::default();
    }

    pub fn has_fault(&self) -> bool {
        (self.apart.values().chain([&self.whole])).any(|it| it.0 != DiskFault::default())
    }

    /// The fault for which the disk of `partition`, or the whole one, is slow.
    pub fn slowed_by(&self, partition: Option<Partition>) -> Option<FaultId> {
        let (disk, fault) = partition.map_or(&self.whole, |it| self.disk_of(it));
        disk.latency.as_ref().and(*fault)
    }

    /// The fault that is on the disk of `partition`.
    pub fn fault(&self, partition: Partition) -> Option<FaultId> {
        self.disk_of(partition).1
    }

    #[inline]
    fn disk_of(&self, partition: Partition) -> &Caused {
        self.apart.get(&partition).unwrap_or(&self.whole)
    }

    #[inline]
    fn write_latency(&self, partition: Partition) -> Option<&Latency> {
        (self.disk_of(partition).0.latency.as_ref()).or(self.usual.as_ref())
    }

    #[inline]
    pub fn servers(&mut self, device: Device) -> &mut Servers {
        match (device, &mut self.cpu) {
            (Device::Cpu, Some(cpu)) => cpu,
            _ => &mut self.disk,
        }
    }

    /// About how long new work would wait for a core and the disk.
    pub fn backlog(&self) -> Nanos {
        let cpu = self.cpu.as_ref().map_or(0, Servers::backlog);
        cpu.saturating_add(self.disk.backlog())
    }

    pub fn pipe(&self, way: Queue) -> &Pipe {
        &self.pipes[usize::from(way == Queue::LinkIn)]
    }

    #[inline]
    pub fn pipe_mut(&mut self, way: Queue) -> &mut Pipe {
        &mut self.pipes[usize::from(way == Queue::LinkIn)]
    }

    /// Whether such work takes a turn at the node's one disk. A partition that a fault has slowed
    /// holds up no other.
    #[inline]
    pub fn shares_disk(&self, partition: Partition, class: WorkClass) -> bool {
        let is_apart = || (self.apart.get(&partition)).is_some_and(|it| it.0.latency.is_some());
        self.machines.as_ref().is_some_and(|machines| match class {
            WorkClass::Write if is_apart() => false,
            WorkClass::Write if self.write_latency(partition).is_some() => true,
            WorkClass::Write | WorkClass::Ship => machines.disk_bandwidth.is_some(),
            _ => false,
        })
    }

    /// How long a job keeps a device.
    #[inline]
    pub fn time_on(&self, device: Device, job: &Job) -> Nanos {
        let cause = job.strand.cause;
        match (device, &job.purpose) {
            (Device::Disk, Purpose::Vnode(partition, work, _)) => {
                self.disk_time(*partition, *work, cause)
            }
            (_, purpose) => {
                let time = self.cpu_time(purpose, cause) as f64 * self.stretch;
                (time as Nanos).min(nanos(limits::SIMULATED_TIME))
            }
        }
    }

    #[inline]
    fn cpu_time(&self, purpose: &Purpose, cause: Cause) -> Nanos {
        let Some(Machines { cpu: costs, .. }) = &self.machines else {
            return 0;
        };
        let draw = |cost: &Latency, salt: u64, times: u32| {
            match cost {
                Latency::Uniform(range) if range.low == range.high => range.low.nanos(),
                _ => latency::draw(cost, cause.named("cpu").with(salt)),
            }
            .saturating_mul(times.into())
        };
        match *purpose {
            Purpose::Vnode(partition, Work { class, size, .. }, _) => match class {
                WorkClass::Read => draw(&costs.replica_get, partition.into(), size),
                WorkClass::Write => draw(&costs.replica_put, 1 << 16 | u64::from(partition), size),
                _ => fold_time(size),
            },
            Purpose::Request { gets, puts, .. } => {
                draw(&costs.get, 2 << 16, gets.into()) + draw(&costs.put, 3 << 16, puts.into())
            }
            Purpose::Chore(_, time) => time,
        }
    }

    /// What work takes beside its turn on a core.
    #[inline]
    fn disk_time(&self, partition: Partition, work: Work, cause: Cause) -> Nanos {
        let bandwidth = self.machines.as_ref().and_then(|it| it.disk_bandwidth);
        let transfer = || bandwidth.map_or(0, |it| it.time_for(work.bytes as usize));
        match work.class {
            WorkClass::Open => (cause.named("open").with(partition.into())).between(0, OPEN_TIME),
            WorkClass::Fold if self.cpu.is_none() => fold_time(work.size),
            WorkClass::Read | WorkClass::Fold => 0,
            WorkClass::Ship => transfer(),
            WorkClass::Write => {
                let draw = |it| latency::draw(it, cause.named("disk").with(partition.into()));
                self.write_latency(partition).map_or(0, draw) + transfer()
            }
        }
    }

    /// What the entries of a message cost its receiver. Each of a job's is a call of a function,
    /// which is taken to cost as much as a vnode's read.
    pub fn time_for_entries(&self, kind: MessageKind, entries: usize, cause: Cause) -> Nanos {
        let each = match &self.machines {
            Some(it) if kind == MessageKind::Mapreduce => {
                latency::draw(&it.cpu.replica_get, cause.named("call"))
            }
            _ => ENTRY_TIME,
        };
        each.saturating_mul(entries as u64)
    }

    /// What it costs to coordinate a read that the store makes for itself.
    pub fn time_for_own_read(&self, cause: Cause) -> Nanos {
        (self.machines.as_ref()).map_or(0, |it| latency::draw(&it.cpu.get, cause.named("cpu")))
    }
}

fn fold_time(entries: u32) -> Nanos {
    SEEK_TIME + Nanos::from(entries) * ENTRY_TIME
}

impl protocol::Hardware for Hardware {
    fn takes_time(&self, partition: Partition, class: WorkClass) -> bool {
        self.cpu.is_some()
            || match class {
                WorkClass::Read => false,
                WorkClass::Open | WorkClass::Fold => true,
                WorkClass::Write if self.write_latency(partition).is_some() => true,
                WorkClass::Write | WorkClass::Ship => self.shares_disk(partition, class),
            }
    }

    fn is_failing(&self, partition: Partition) -> bool {
        self.disk_of(partition).0.failing
    }

    fn longest_mailbox(&self) -> usize {
        self.longest_mailbox
    }
}
