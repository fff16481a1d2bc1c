//! Lucene's regular expressions, as automata.
//!
//! They are not Perl's: `\d` is the letter d, `^` and `$` are plain, and they have intersection
//! and complement, which the `regex` crate lacks. Each state here is a derivative of the
//! expression: what is left to match after some text.

mod syntax;

use std::collections::{BTreeMap, BTreeSet};

/// Lucene's limit on the states of an automaton.
const MAX_STATES: usize = 10_000;
/// The most parts of expressions that may be looked at to build one.
const MAX_WORK: usize = 1 << 22;

/// A set of texts. The constructors give equal sets one form often enough to end the search.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Expr {
    /// One character from the first to the last.
    Range(char, char),
    Sequence(Vec<Expr>),
    Either(BTreeSet<Expr>),
    Both(BTreeSet<Expr>),
    Not(Box<Expr>),
    /// From so many times to so many, or without end.
    Repeat(Box<Expr>, u32, Option<u32>),
}

const NOTHING: Expr = Expr::Either(BTreeSet::new());
const EMPTY: Expr = Expr::Sequence(Vec::new());
const ANYTHING: Expr = Expr::Both(BTreeSet::new());
const ANY_CHARACTER: Expr = Expr::Range('\0', char::MAX);

impl Expr {
    fn sequence(parts: impl IntoIterator<Item = Expr>) -> Expr {
        let mut all = Vec::new();
        for part in parts {
            match part {
                Expr::Sequence(inner) => all.extend(inner),
                part if part == NOTHING => return NOTHING,
                part => all.push(part),
            }
        }
        <[Expr; 1]>::try_from(all).map_or_else(Expr::Sequence, |[only]| only)
    }

    fn either(parts: impl IntoIterator<Item = Expr>) -> Expr {
        let flat = |part| match part {
            Expr::Either(inner) => inner,
            part => BTreeSet::from([part]),
        };
        Expr::gather(parts.into_iter().flat_map(flat), ANYTHING, Expr::Either)
    }

    fn both(parts: impl IntoIterator<Item = Expr>) -> Expr {
        let flat = |part| match part {
            Expr::Both(inner) => inner,
            part => BTreeSet::from([part]),
        };
        Expr::gather(parts.into_iter().flat_map(flat), NOTHING, Expr::Both)
    }

    /// `parts` joined by `join`, unless one of them is `decisive` or there is only one.
    fn gather(
        parts: impl Iterator<Item = Expr>,
        decisive: Expr,
        join: fn(BTreeSet<Expr>) -> Expr,
    ) -> Expr {
        let mut parts = BTreeSet::from_iter(parts);
        match parts.len() {
            _ if parts.contains(&decisive) => decisive,
            1 => parts.pop_first().unwrap_or(decisive),
            _ => join(parts),
        }
    }

    fn complement(self) -> Expr {
        match self {
            Expr::Not(inner) => *inner,
            other => Expr::Not(Box::new(other)),
        }
    }

    fn repeat(self, least: u32, most: Option<u32>) -> Expr {
        match (least, most) {
            (_, Some(most)) if most < least => NOTHING,
            (_, Some(0)) => EMPTY,
            _ => Expr::Repeat(Box::new(self), least, most),
        }
    }

    fn matches_empty(&self) -> bool {
        match self {
            Expr::Range(..) => false,
            Expr::Sequence(parts) => parts.iter().all(Expr::matches_empty),
            Expr::Either(parts) => parts.iter().any(Expr::matches_empty),
            Expr::Both(parts) => parts.iter().all(Expr::matches_empty),
            Expr::Not(inner) => !inner.matches_empty(),
            Expr::Repeat(inner, least, _) => *least == 0 || inner.matches_empty(),
        }
    }

    /// Calls `see` with this and each part of it.
    fn visit(&self, see: &mut impl FnMut(&Expr)) {
        see(self);
        match self {
            Expr::Range(..) => {}
            Expr::Sequence(parts) => parts.iter().for_each(|it| it.visit(see)),
            Expr::Either(parts) | Expr::Both(parts) => parts.iter().for_each(|it| it.visit(see)),
            Expr::Not(inner) | Expr::Repeat(inner, ..) => inner.visit(see),
        }
    }

    /// What is left to match after the character `c`, or `None` once `work` is past its limit.
    fn after(&self, c: u32, work: &mut usize) -> Option<Expr> {
        *work = Some(*work + 1).filter(|it| *it <= MAX_WORK)?;
        let mut each = |parts: &BTreeSet<Expr>| -> Option<Vec<Expr>> {
            parts.iter().map(|it| it.after(c, work)).collect()
        };
        Some(match self {
            Expr::Range(first, last) if (*first as u32..=*last as u32).contains(&c) => EMPTY,
            Expr::Range(..) => NOTHING,
            Expr::Either(parts) => Expr::either(each(parts)?),
            Expr::Both(parts) => Expr::both(each(parts)?),
            Expr::Not(inner) => inner.after(c, work)?.complement(),
            Expr::Repeat(inner, least, most) => {
                let fewer = most.map(|most| most - 1);
                let rest = inner.copy(work).repeat(least.saturating_sub(1), fewer);
                Expr::sequence([inner.after(c, work)?, rest])
            }
            Expr::Sequence(parts) => {
                let mut ways = Vec::new();
                for (at, part) in parts.iter().enumerate() {
                    let begun = part.after(c, work)?;
                    let rest = parts[at + 1..].iter().map(|it| it.copy(work));
                    ways.push(Expr::sequence([begun].into_iter().chain(rest)));
                    if !part.matches_empty() {
                        break;
                    }
                }
                Expr::either(ways)
            }
        })
    }

    /// A clone, whose size is added to `work`.
    fn copy(&self, work: &mut usize) -> Expr {
        self.visit(&mut |_| *work += 1);
        self.clone()
    }
}

/// Decides whether the whole of a term matches.
#[derive(Debug, PartialEq)]
pub(super) struct Regexp {
    /// The first character of each run that the expression treats alike.
    classes: Vec<u32>,
    /// Whether each state accepts, and where each class leads from it.
    states: Vec<(bool, Vec<u16>)>,
}

impl Regexp {
    pub fn new(pattern: &str) -> Result<Regexp, String> {
        let too_complex = || "the regular expression is too complex".into();
        Regexp::build(syntax::parse(pattern)?).ok_or_else(too_complex)
    }

    fn build(whole: Expr) -> Option<Regexp> {
        let mut classes = BTreeSet::from([0]);
        whole.visit(&mut |part| {
            if let Expr::Range(first, last) = *part {
                classes.extend([first as u32, last as u32 + 1]);
            }
        });
        let mut numbers = BTreeMap::from([(whole.clone(), 0)]);
        let (mut found, mut states, mut work) = (vec![whole], Vec::new(), 0);
        while let Some(state) = found.get(states.len()).cloned() {
            let mut moves = Vec::new();
            for &class in &classes {
                let next = numbers.entry(state.after(class, &mut work)?);
                moves.push(*next.or_insert_with_key(|new| {
                    found.push(new.clone());
                    found.len() as u16 - 1
                }));
                if found.len() > MAX_STATES {
                    return None;
                }
            }
            states.push((state.matches_empty(), moves));
        }
        let classes = classes.into_iter().collect();
        Some(Regexp { classes, states })
    }

    pub fn is_match(&self, text: &str) -> bool {
        let step = |state: usize, c: char| {
            let class = self.classes.partition_point(|first| *first <= c as u32) - 1;
            usize::from(self.states[state].1[class])
        };
        self.states[text.chars().fold(0, step)].0
    }
}
