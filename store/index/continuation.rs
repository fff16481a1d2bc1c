//! Riak's continuations: the last result of a page, as an Erlang term in base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;

use crate::Term;

// Tags of Erlang's external term format.
const VERSION: u8 = 131;
const SMALL_INTEGER: u8 = 97;
const INTEGER: u8 = 98;
const SMALL_TUPLE: u8 = 104;
const BINARY: u8 = 109;
const SMALL_BIG: u8 = 110;

/// The result after which a page starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Continuation {
    /// Its term, in a range query of an ordinary index.
    pub term: Option<Term>,
    /// Its key.
    pub key: Bytes,
}

impl Continuation {
    /// The text that a client is given.
    pub fn encode(&self) -> String {
        let mut out = vec![VERSION];
        if let Some(term) = &self.term {
            out.extend([SMALL_TUPLE, 2]);
            match term {
                Term::Int(number) => put_integer(&mut out, *number),
                Term::Bin(bytes) => put_binary(&mut out, bytes),
            }
        }
        put_binary(&mut out, &self.key);
        STANDARD.encode(out)
    }

    /// Reads what [`Continuation::encode`] or a real Riak wrote.
    pub fn decode(text: &[u8]) -> Option<Continuation> {
        let bytes = STANDARD.decode(text.trim_ascii()).ok()?;
        let mut rest = bytes.strip_prefix(&[VERSION])?;
        let mut term = None;
        if let Some(pair) = rest.strip_prefix(&[SMALL_TUPLE, 2]) {
            rest = pair;
            term = Some(take_term(&mut rest)?);
        }
        match take_term(&mut rest)? {
            Term::Bin(key) if rest.is_empty() => Some(Continuation { term, key }),
            _ => None,
        }
    }
}

fn put_binary(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(BINARY);
    out.extend((bytes.len() as u32).to_be_bytes());
    out.extend(bytes);
}

fn put_integer(out: &mut Vec<u8>, number: i128) {
    if let Ok(byte) = u8::try_from(number) {
        out.extend([SMALL_INTEGER, byte]);
    } else if let Ok(word) = i32::try_from(number) {
        out.push(INTEGER);
        out.extend(word.to_be_bytes());
    } else {
        let size = number.unsigned_abs();
        let digits = 16 - size.leading_zeros() as usize / 8;
        out.extend([SMALL_BIG, digits as u8, u8::from(number < 0)]);
        out.extend(&size.to_le_bytes()[..digits]);
    }
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

fn take_term(rest: &mut &[u8]) -> Option<Term> {
    Some(match take(rest)? {
        [SMALL_INTEGER] => Term::Int(u8::from_be_bytes(take(rest)?).into()),
        [INTEGER] => Term::Int(i32::from_be_bytes(take(rest)?).into()),
        [SMALL_BIG] => {
            let [digits, sign] = take(rest)?;
            let digits = usize::from(digits);
            let mut size = [0; 16];
            size.get_mut(..digits)?
                .copy_from_slice(rest.split_off(..digits)?);
            let size = u128::from_le_bytes(size);
            Term::Int(match sign {
                0 => size.try_into().ok()?,
                _ => 0i128.checked_sub_unsigned(size)?,
            })
        }
        [BINARY] => {
            let length = u32::from_be_bytes(take(rest)?) as usize;
            Term::Bin(Bytes::copy_from_slice(rest.split_off(..length)?))
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cause;

    fn after(term: Option<Term>, key: &'static str) -> Continuation {
        let key = key.into();
        Continuation { term, key }
    }

    #[test]
    fn continuations_are_those_of_riak() {
        assert_eq!(after(None, "50").encode(), "g20AAAACNTA=");
        assert_eq!(
            after(Some(Term::Int(50)), "50").encode(),
            "g2gCYTJtAAAAAjUw"
        );
    }

    #[test]
    fn integers_of_every_width_come_back() {
        let edges = (0..127).flat_map(|bits| [(1 << bits) - 1, 1 << bits, -1 << bits]);
        for number in edges.chain([i128::MIN, i128::MAX]) {
            let sent = after(Some(Term::Int(number)), "k");
            assert_eq!(Continuation::decode(sent.encode().as_bytes()), Some(sent));
        }
    }

    #[test]
    fn a_damaged_continuation_is_refused_or_read_consistently() {
        let terms = [None, Some(Term::Int(-1 << 70)), Some(Term::Bin("t".into()))];
        let whole = terms.map(|term| STANDARD.decode(after(term, "key").encode()).unwrap());
        let mut refused = 0;
        for seed in (0..30_000).map(|seed| Cause(seed).named("damage")) {
            let mut bytes = whole[seed.below(3) as usize].clone();
            let at = seed.with(1).below(bytes.len() as u64) as usize;
            bytes[at] = seed.with(2).0 as u8;
            bytes.truncate(seed.with(3).below(100) as usize);
            match Continuation::decode(STANDARD.encode(bytes).as_bytes()) {
                Some(read) => {
                    assert_eq!(Continuation::decode(read.encode().as_bytes()), Some(read));
                }
                None => refused += 1,
            }
        }
        assert!((10_000..30_000).contains(&refused), "{refused}");
    }
}
