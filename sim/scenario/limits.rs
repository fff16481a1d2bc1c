//! The limits past which a scenario is refused.

use std::{ops::RangeInclusive, time::Duration};

/// Nodes, counting those that join later.
pub const NODES: u16 = ringsim_store::ring::MAX_NODES;
/// Partitions; a power of two.
pub const RING_SIZE: RangeInclusive<u16> = 8..=1024;
/// Steps, with repeats multiplied out and each key of a `fill` counted.
pub const STEPS: u64 = 10_000_000;
/// Levels of `repeat` and `during` within each other.
pub const NESTING: usize = 8;
/// Operations, over all workloads.
pub const OPERATIONS: u64 = 50_000_000;
/// Clients, over all workloads.
pub const CLIENTS: u64 = 100_000;
/// Clients that run scripts. Each has an interpreter.
pub const SCRIPT_CLIENTS: u64 = 1000;
/// Requests and sleeps of one turn of a script.
pub const TURN_REQUESTS: u64 = 100_000;
/// Bytes of the keys and values that one turn sends.
pub const TURN_BYTES: usize = 128 << 20;
/// Simulated time that one turn sleeps.
pub const TURN_SLEEP: Duration = Duration::from_hours(24 * 100);
/// Copies of a program that run side by side.
pub const PROGRAM_CLIENTS: u32 = 100;
/// Requests of one process of a program.
pub const PROGRAM_REQUESTS: u64 = 1_000_000;
/// Keys of one workload.
pub const KEYS: u64 = 50_000_000;
/// Variants of one scenario.
pub const VARIANTS: usize = 100;
/// Any one duration, and a run's simulated time.
pub const SIMULATED_TIME: Duration = ringsim_store::props::scalar::MAX_DURATION;
/// A drifting clock's rate. The fastest still reads the longest run in 63 bits.
pub const CLOCK_RATE: RangeInclusive<f64> = 0.001..=20.0;
/// Bytes of one key or value.
pub const VALUE_BYTES: usize = 8 << 20;
/// Bytes of a scenario, profile or script file.
pub const FILE_BYTES: u64 = 16 << 20;
/// The least that the longest time between chaos's faults may be.
pub const CHAOS_INTERVAL: Duration = Duration::from_micros(100);
/// Seeds of one command.
pub const SEEDS: u64 = 100_000_000;
/// Cores of one machine.
pub const CORES: RangeInclusive<f64> = 0.001..=1024.0;
/// The least share of its speed that a slow CPU keeps.
pub const CPU_SPEED: f64 = 0.0001;
/// What one value may weigh.
pub const VALUE_SIZE: u64 = 1 << 30;
