//! Keyed randomness: each draw is a function of what it is for.

use std::convert::Infallible;

use rand::rand_core::utils::fill_bytes_via_next_word;
use rand::{RngExt, TryRng};

/// The key of a family of random draws.
///
/// Everything that one operation sets off draws from that operation's key, so removing another
/// operation, client or fault leaves its draws as they were.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cause(pub u64);

impl Cause {
    /// The key for one purpose within this one.
    #[must_use]
    #[inline]
    pub fn with(self, purpose: u64) -> Cause {
        // The SplitMix64 finaliser, over a combination that is not symmetric in its parts.
        let mut z = (self.0.rotate_left(23) ^ purpose).wrapping_add(0x9e37_79b9_7f4a_7c15);
        z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Cause(z ^ (z >> 31))
    }

    /// The key for a purpose that is given by name.
    #[must_use]
    #[inline]
    pub fn named(self, purpose: &str) -> Cause {
        let fnv = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        self.with(purpose.bytes().fold(0xcbf2_9ce4_8422_2325, fnv))
    }

    /// A uniform draw from `0..bound`, or 0 when that is empty.
    #[inline]
    pub fn below(self, bound: u64) -> u64 {
        ((u128::from(self.0) * u128::from(bound)) >> 64) as u64
    }

    /// A uniform draw from `low..=high`.
    #[inline]
    pub fn between(self, low: u64, high: u64) -> u64 {
        low + self.below(high.saturating_sub(low).saturating_add(1))
    }

    /// A uniform draw from `[0, 1)`.
    #[inline]
    pub fn fraction(mut self) -> f64 {
        self.random()
    }
}

/// As a generator, a key gives itself and then the keys that follow from it. So each of `rand`'s
/// distributions is a keyed draw too.
impl TryRng for Cause {
    type Error = Infallible;

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(std::mem::replace(self, self.with(u64::MAX)).0)
    }

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|word| (word >> 32) as u32)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        fill_bytes_via_next_word(bytes, || self.try_next_u64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_are_even_and_depend_on_the_order_of_purposes() {
        let mut counts = [0u32; 10];
        for purpose in 0..100_000 {
            counts[Cause(1).with(purpose).below(10) as usize] += 1;
        }
        assert!(counts.iter().all(|&count| count.abs_diff(10_000) < 400));
        assert_ne!(Cause(0).with(1).with(2), Cause(0).with(2).with(1));
    }
}
