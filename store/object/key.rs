//! Names of buckets and objects, with their hashes worked out once.

use std::cmp::Ordering;
use std::fmt;
use std::hash::Hasher;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use bytes::Bytes;

use crate::Cause;
use crate::ring::{Hash, Partition};

/// A bucket and its type. Cloning is cheap.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bucket(Arc<BucketName>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct BucketName {
    bucket_type: Option<Bytes>,
    name: Bytes,
    digest: u64,
}

impl Bucket {
    /// An untyped bucket.
    pub fn new(name: impl Into<Bytes>) -> Bucket {
        Bucket::typed(None, name)
    }

    /// A bucket of a type. The type `default` is the same as none.
    pub fn typed(bucket_type: Option<Bytes>, name: impl Into<Bytes>) -> Bucket {
        let bucket_type = bucket_type.filter(|name| name != "default");
        let name = name.into();
        let bytes = bucket_type.iter().flatten().chain(&name);
        let digest = bytes.fold(Cause(0), |sum, &byte| sum.with(byte.into())).0;
        Bucket(Arc::new(BucketName {
            bucket_type,
            name,
            digest,
        }))
    }

    /// The bucket's type, unless it is the default one.
    #[inline]
    pub fn bucket_type(&self) -> Option<&Bytes> {
        self.0.bucket_type.as_ref()
    }

    /// The bucket's name.
    pub fn name(&self) -> &Bytes {
        &self.0.name
    }

    /// The key called `name` in this bucket.
    pub fn key(&self, name: impl Into<Bytes>) -> Key {
        let name = name.into();
        let hash = Hash::of(self.0.bucket_type.as_deref(), self.name(), &name);
        Key(Arc::new(KeyName {
            position: hash.position(),
            hints: Default::default(),
            bucket: self.clone(),
            name,
        }))
    }
}

impl std::hash::Hash for Bucket {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.digest);
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(bucket_type) = self.bucket_type() {
            write!(f, "{}/", String::from_utf8_lossy(bucket_type))?;
        }
        f.write_str(&String::from_utf8_lossy(self.name()))
    }
}

impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An object's bucket and name. Cloning is cheap. Keys sort by bucket, then name.
#[derive(Clone, PartialEq, Eq)]
pub struct Key(Arc<KeyName>);

/// In this order, so that what every request reads is beside the reference count.
#[repr(C)]
struct KeyName {
    position: u64,
    /// See [`Key::hint`].
    hints: [AtomicU32; 6],
    bucket: Bucket,
    name: Bytes,
}

impl PartialEq for KeyName {
    #[inline]
    fn eq(&self, other: &KeyName) -> bool {
        (self.position, &self.bucket, &self.name) == (other.position, &other.bucket, &other.name)
    }
}

impl Eq for KeyName {}

impl Key {
    /// The key's bucket.
    #[inline]
    pub fn bucket(&self) -> &Bucket {
        &self.0.bucket
    }

    /// The key's name within its bucket.
    #[inline]
    pub fn name(&self) -> &Bytes {
        &self.0.name
    }

    /// The key's place on the ring: the top 64 bits of its hash.
    #[inline]
    pub fn position(&self) -> u64 {
        self.0.position
    }

    /// Whether the two are one allocation: a quick way to see that they are equal.
    #[inline]
    pub(crate) fn is(&self, other: &Key) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Where some vnode of `partition` last had the key in its table. It may be wrong, and when it
    /// is right it spares two of a lookup's three trips to memory.
    #[inline]
    pub(crate) fn hint(&self, partition: Partition) -> &AtomicU32 {
        &self.0.hints[usize::from(partition) % self.0.hints.len()]
    }
}

impl std::hash::Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.position);
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Key) -> Ordering {
        let same_bucket = Arc::ptr_eq(&self.bucket().0, &other.bucket().0);
        let buckets = match same_bucket {
            true => Ordering::Equal,
            false => self.bucket().cmp(other.bucket()),
        };
        buckets.then_with(|| self.name().cmp(other.name()))
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Key) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = String::from_utf8_lossy(self.name());
        write!(f, "{}/{name}", self.bucket())
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
