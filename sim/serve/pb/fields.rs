//! The fields that many requests have: names, quorums, timeouts and clocks.

use std::time::Duration;

use bytes::Bytes;
use ringsim_store::{Bucket, Clock, Key, props::Quorum};

use super::Refusal;
use crate::serve::Session;

const ONE: u32 = u32::MAX - 1;
const QUORUM: u32 = u32::MAX - 2;
const ALL: u32 = u32::MAX - 3;
const DEFAULT: u32 = u32::MAX - 4;

/// The parameters in these fields of a message. A first name of `read` or `write` stands for the
/// fields that every such message has.
macro_rules! params {
    ($asked:ident: read $(, $more:ident)*) => {
        params!($asked: r, pr, node_confirms, notfound_ok, basic_quorum $(, $more)*)
    };
    ($asked:ident: write $(, $more:ident)*) => {
        params!($asked: w, dw, pw, node_confirms $(, $more)*)
    };
    ($asked:ident: $($field:ident),+) => {
        ringsim_store::props::Params {
            $($field: $crate::serve::pb::fields::Param::of($asked.$field),)+
            ..Default::default()
        }
    };
}
pub(super) use params;

/// A request's parameter, which is a `Field` on the wire.
pub trait Param<Field>: Sized {
    fn of(field: Option<Field>) -> Option<Self>;
}

impl Param<u32> for Quorum {
    fn of(field: Option<u32>) -> Option<Quorum> {
        match field? {
            ONE => Some(Quorum::One),
            QUORUM => Some(Quorum::Quorum),
            ALL => Some(Quorum::All),
            DEFAULT => None,
            number => Some(Quorum::Count(count(number))),
        }
    }
}

impl Param<u32> for u16 {
    fn of(field: Option<u32>) -> Option<u16> {
        field.map(count)
    }
}

impl Param<bool> for bool {
    fn of(field: Option<bool>) -> Option<bool> {
        field
    }
}

pub fn required<T>(field: Option<T>, name: &str) -> Result<T, Refusal> {
    field.ok_or_else(|| format!("Malformed message: it has no {name}"))
}

fn nonempty(name: Bytes, what: &str) -> Result<Bytes, Refusal> {
    match name.is_empty() {
        true => Err(format!("{what} cannot be zero-length")),
        false => Ok(name),
    }
}

pub fn bucket(kind: Option<Bytes>, name: Bytes) -> Result<Bucket, Refusal> {
    let name = nonempty(name, "Bucket")?;
    let kind = kind.map(|kind| nonempty(kind, "Type")).transpose()?;
    Ok(Bucket::typed(kind, name))
}

pub fn key(kind: Option<Bytes>, bucket_name: Bytes, name: Bytes) -> Result<Key, Refusal> {
    Ok(bucket(kind, bucket_name)?.key(nonempty(name, "Key")?))
}

/// The name of the key that a write goes to, and that name again if the node had to make it up.
pub fn given_or_new(session: &Session, name: Option<Bytes>) -> (Bytes, Option<Bytes>) {
    let new = name.is_none().then(|| Bytes::from(session.unique_id()));
    (name.or(new.clone()).unwrap_or_default(), new)
}

/// Riak's complaint about a bucket whose type does not exist.
pub fn no_type(bucket: &Bucket) -> Refusal {
    let name = bucket.bucket_type().cloned().unwrap_or_default();
    format!("No bucket-type named '{}'", name.escape_ascii())
}

pub fn known_type(session: &Session, bucket: Bucket) -> Result<Bucket, Refusal> {
    match session.knows(&bucket) {
        true => Ok(bucket),
        false => Err(no_type(&bucket)),
    }
}

/// A number of replicas. One past 16 bits is too many for any bucket, and so is the largest.
pub fn count(number: u32) -> u16 {
    number.try_into().unwrap_or(u16::MAX)
}

pub fn quorum_field(quorum: Quorum) -> u32 {
    match quorum {
        Quorum::One => ONE,
        Quorum::Quorum => QUORUM,
        Quorum::All => ALL,
        Quorum::Count(count) => count.into(),
    }
}

pub fn timeout(field: Option<u32>) -> Option<Duration> {
    field.map(|millis| Duration::from_millis(millis.into()))
}

/// A timeout for which 0 means the default.
pub fn positive_timeout(field: Option<u32>) -> Option<Duration> {
    timeout(field.filter(|&millis| millis > 0))
}

/// A flag that is off by default, in the form that keeps it out of a recording.
pub fn flag(field: Option<bool>) -> Option<bool> {
    field.filter(|&is_on| is_on)
}

pub fn clock(field: Option<Bytes>) -> Result<Option<Clock>, Refusal> {
    let complaint = "Invalid vclock: send it exactly as a read returned it";
    let read = |bytes: Bytes| Clock::from_bytes(&bytes).ok_or_else(|| complaint.into());
    field.filter(|it| !it.is_empty()).map(read).transpose()
}
