//! Finds a phrase among a field's words, as Lucene's sloppy scorer does.

use crate::Term;

/// The distance between the last word of one value and the first of the next.
const GAP: i64 = 100;

/// How often `phrase` occurs, where a match that needs d moves of a word counts 1 / (d + 1).
/// It may need `slop`. Two words that change places need two.
pub(super) fn frequency(values: &[Vec<Term>], phrase: &[Term], slop: usize) -> f64 {
    let mut words = Vec::new();
    let mut start = 0;
    for value in values {
        words.extend((start..).zip(value));
        start += value.len() as i64 + GAP;
    }
    // For each term, where the phrase would begin if that word were in its place.
    let beginnings = |(offset, term): (i64, &Term)| {
        let places = words.iter().filter(|(_, word)| *word == term);
        Vec::from_iter(places.map(|(at, _)| at - offset))
    };
    let beginnings = Vec::from_iter((0..).zip(phrase).map(beginnings));
    let mut starts = beginnings.concat();
    starts.sort_unstable();
    starts.dedup();
    let mut spans = Vec::from_iter(starts.iter().map_while(|&it| span(&beginnings, phrase, it)));
    // Of the matches that end together, the tightest counts.
    spans.reverse();
    spans.dedup_by_key(|(_, last)| *last);
    let moves = spans.iter().map(|(first, last)| (last - first) as usize);
    moves
        .filter(|it| *it <= slop)
        .map(|it| 1.0 / (it + 1) as f64)
        .sum()
}

/// The least and greatest beginning of the first match from `start`. No word is used twice.
fn span(beginnings: &[Vec<i64>], phrase: &[Term], start: i64) -> Option<(i64, i64)> {
    let mut chosen: Vec<i64> = Vec::new();
    for (at, (term, own)) in phrase.iter().zip(beginnings).enumerate() {
        let twin = phrase[..at].iter().rposition(|it| it == term);
        let after_twin = twin.map(|twin| chosen[twin] - (at - twin) as i64 + 1);
        let least = start.max(after_twin.unwrap_or(start));
        chosen.push(*own.get(own.partition_point(|it| *it < least))?);
    }
    Some((*chosen.iter().min()?, *chosen.iter().max()?))
}
