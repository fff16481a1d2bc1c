//! Where a key falls on the ring.

use std::fmt;

use num_bigint::BigUint;
use sha1::{Digest, Sha1};

/// A point on the 160-bit ring, big-endian. It displays in decimal, as Riak prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hash(pub [u8; 20]);

// Tags of Erlang's external term format.
const VERSION: u8 = 131;
const SMALL_TUPLE: u8 = 104;
const BINARY: u8 = 109;

impl Hash {
    /// The SHA-1 of the Erlang term `{Bucket, Key}`, or `{{Type, Bucket}, Key}`.
    /// The type `default` is the same as none.
    pub fn of(bucket_type: Option<&[u8]>, bucket: &[u8], key: &[u8]) -> Hash {
        let mut sha = Sha1::new();
        sha.update([VERSION, SMALL_TUPLE, 2]);
        if let Some(name) = bucket_type.filter(|name| *name != b"default") {
            sha.update([SMALL_TUPLE, 2]);
            feed_binary(&mut sha, name);
        }
        feed_binary(&mut sha, bucket);
        feed_binary(&mut sha, key);
        Hash(sha.finalize().into())
    }

    /// The top 64 bits, which are enough to place a key on a ring of any size.
    #[inline]
    pub fn position(&self) -> u64 {
        u64::from_be_bytes(std::array::from_fn(|i| self.0[i]))
    }
}

fn feed_binary(sha: &mut Sha1, bytes: &[u8]) {
    let [a, b, c, d] = (bytes.len() as u32).to_be_bytes();
    sha.update([BINARY, a, b, c, d]);
    sha.update(bytes);
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        BigUint::from_bytes_be(&self.0).fmt(f)
    }
}
