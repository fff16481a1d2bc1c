//! Lays a plot out for `chart.svg`. Series differ in dashes and marks as well as colour, and all
//! styles are in `chart.css`, which has a dark scheme.

use serde::Serialize;

use super::escape::plain;

const WIDTH: f64 = 440.0;
const LEFT: f64 = 58.0;
const RIGHT: f64 = 418.0;
const PLOT_HEIGHT: f64 = 170.0;
const LINE_HEIGHT: f64 = 17.0;
/// A generous guess, since the reader's font is not known.
const LETTER_WIDTH: f64 = 6.8;

/// Each series' mark, as a path that starts from its centre.
const MARKS: [&str; 8] = [
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "m-3.5-3.5h7v7h-7z",
    "m0-4.5l4.5 8h-9z",
    "m0-5l5 5l-5 5l-5-5z",
    "m0 4.5l4.5-8h-9z",
    "m-1.5-5h3v3.5h3.5v3h-3.5v3.5h-3v-3.5h-3.5v-3h3.5z",
    "m-4-4h8l-8 8h8z",
    "m4.5 0l-8 4.5v-9z",
];
/// How many series can be told apart.
pub(super) const STYLES: usize = MARKS.len();

/// An axis, which runs from its first tick to its last, or on to `end`.
pub(super) struct Scale {
    pub title: String,
    /// Such as a logarithm.
    pub warp: fn(f64) -> f64,
    pub ticks: Vec<(f64, String)>,
    pub end: Option<f64>,
}

impl Scale {
    /// From 0 to 1.
    fn place(&self, value: f64) -> f64 {
        let last = self.end.unwrap_or(self.ticks[self.ticks.len() - 1].0);
        let [low, high, value] = [self.ticks[0].0, last, value].map(self.warp);
        ((value - low) / (high - low).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)
    }
}

/// What a plot shows.
pub(super) struct Plot {
    /// For its file's name.
    pub name: &'static str,
    pub title: &'static str,
    pub x: Scale,
    pub y: Scale,
    /// Each has a name, and points. A `y` that is not a number is a gap.
    pub series: Vec<(String, Vec<(f64, f64)>)>,
    /// Stretches of `x` to shade, with their names.
    pub bands: Vec<(f64, f64, String)>,
    /// Points to ring and join.
    pub frontier: Vec<(f64, f64)>,
    /// Points that are too many to have a series each.
    pub others: Vec<(f64, f64)>,
}

/// A plot in the coordinates of its picture.
#[derive(Serialize)]
pub(super) struct Chart {
    pub name: &'static str,
    title: &'static str,
    subtitle: String,
    width: f64,
    height: f64,
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
    x_title: String,
    y_title: String,
    x_ticks: Vec<(f64, String)>,
    y_ticks: Vec<(f64, String)>,
    /// Where each starts, its width, its name, and whether the name has room.
    bands: Vec<(f64, f64, String, bool)>,
    series: Vec<Line>,
    frontier: String,
    rings: Vec<(f64, f64)>,
    others: Vec<(f64, f64)>,
    /// Where each name's middle is, and the name.
    labels: Vec<(f64, f64, String)>,
}

#[derive(Serialize)]
struct Line {
    name: String,
    path: String,
    marks: String,
    /// Where its sample is in the legend, and the sample's mark.
    key: (f64, f64),
    key_mark: String,
}

fn rounded(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

fn text_width(text: &str) -> f64 {
    // These are half as wide again, and a sweep's names are full of them.
    let wide = text.matches(['=', '+', 'w']).count();
    (textwrap::core::display_width(text) as f64 + wide as f64 / 2.0) * LETTER_WIDTH
}

/// A path's end says more than its start.
fn shortened(text: &str, most: usize) -> String {
    let text = plain(text);
    match text.chars().count().checked_sub(most) {
        Some(extra @ 1..) => "…".chars().chain(text.chars().skip(extra + 1)).collect(),
        _ => text,
    }
}

impl Plot {
    pub fn lay_out(self, scenario: &str) -> Chart {
        let names = Vec::from_iter(self.series.iter().map(|line| shortened(&line.0, 40)));
        let keys = legend(&names);
        let top = keys.last().map_or(40.0, |key| key.1) + 34.0;
        let bottom = top + PLOT_HEIGHT;
        let x = |value| rounded(LEFT + self.x.place(value) * (RIGHT - LEFT));
        let y = |value| rounded(bottom - self.y.place(value) * PLOT_HEIGHT);
        let placed = |all: &[(f64, f64)]| Vec::from_iter(all.iter().map(|it| (x(it.0), y(it.1))));
        let points: Vec<_> = self.series.iter().map(|line| placed(&line.1)).collect();
        let line = |(number, name): (usize, &String)| Line {
            name: name.clone(),
            path: path(&points[number]),
            marks: marks(&points[number], number, names.len()),
            key: keys[number],
            key_mark: mark((keys[number].0 + 14.0, keys[number].1), number),
        };
        let ticks = |scale: &Scale, place: &dyn Fn(f64) -> f64| {
            Vec::from_iter((scale.ticks.iter()).map(|(value, text)| (place(*value), plain(text))))
        };
        let rings = placed(&self.frontier);
        Chart {
            name: self.name,
            title: self.title,
            subtitle: shortened(scenario, 58),
            width: WIDTH,
            height: bottom + 42.0,
            left: LEFT,
            right: RIGHT,
            top,
            bottom,
            x_title: self.x.title.clone(),
            y_title: self.y.title.clone(),
            x_ticks: uncrowded(ticks(&self.x, &x)),
            y_ticks: ticks(&self.y, &y),
            bands: named_bands(&self.bands, x),
            series: names.iter().enumerate().map(line).collect(),
            frontier: path(&rings),
            labels: if rings.is_empty() {
                Vec::new()
            } else {
                labels(&names, &points)
            },
            rings,
            others: placed(&self.others),
        }
    }
}

/// Where each name's sample starts. Names flow in lines.
fn legend(names: &[String]) -> Vec<(f64, f64)> {
    const MARGIN: f64 = 12.0;
    let (mut x, mut y) = (MARGIN, 52.0);
    let key = |name: &String| {
        let width = rounded(text_width(name) + 44.0);
        if x > MARGIN && x + width > WIDTH {
            (x, y) = (MARGIN, y + LINE_HEIGHT);
        }
        x += width;
        (rounded(x - width), y)
    };
    names.iter().map(key).collect()
}

/// Leaves out a tick whose text would run into the one before.
fn uncrowded(mut ticks: Vec<(f64, String)>) -> Vec<(f64, String)> {
    ticks.dedup_by(|next, kept| {
        next.0 - kept.0 < (text_width(&next.1) + text_width(&kept.1)) / 2.0 + 2.0
    });
    ticks
}

fn named_bands(
    bands: &[(f64, f64, String)],
    x: impl Fn(f64) -> f64,
) -> Vec<(f64, f64, String, bool)> {
    let mut free_from = 0.0;
    let band = |(start, end, name): &(f64, f64, String)| {
        let (start, end, name) = (x(*start), x(*end), plain(name));
        let has_room = start >= free_from && start + text_width(&name) <= WIDTH;
        if has_room {
            free_from = start + text_width(&name);
        }
        (start, rounded(end - start).max(1.5), name, has_room)
    };
    bands.iter().map(band).collect()
}

/// Joins the points, leaving out those in the middle of a level stretch.
fn path(points: &[(f64, f64)]) -> String {
    let mut path = String::new();
    for stretch in points.split(|point| point.1.is_nan()) {
        for (at, (x, y)) in stretch.iter().enumerate() {
            let is_level = |other: Option<&(f64, f64)>| other.is_some_and(|other| other.1 == *y);
            if at == 0 || !(is_level(stretch.get(at - 1)) && is_level(stretch.get(at + 1))) {
                path += &format!("{}{x} {y}", if at == 0 { 'M' } else { 'L' });
            }
        }
    }
    path
}

fn mark((x, y): (f64, f64), style: usize) -> String {
    format!("M{} {y}{}", rounded(x), MARKS[style])
}

/// A few marks along a line, staggered so that lines which coincide all stay visible.
fn marks(points: &[(f64, f64)], style: usize, lines: usize) -> String {
    let points: Vec<_> = points.iter().filter(|point| !point.1.is_nan()).collect();
    let every = if points.len() <= 16 {
        1
    } else {
        (points.len() / 4).max(lines)
    };
    let chosen = points
        .into_iter()
        .skip(style * every / lines)
        .step_by(every);
    chosen.map(|point| mark(*point, style)).collect()
}

/// Names each series' only point, if there is room right beside it. A name further off could be
/// taken for another point's, and the legend has them all.
fn labels(names: &[String], points: &[Vec<(f64, f64)>]) -> Vec<(f64, f64, String)> {
    const GAP: f64 = 10.0;
    const HEIGHT: f64 = 12.0;
    let spots = || points.iter().filter_map(|points| points.first());
    // The left, right and middle height of each mark and name.
    let mut taken: Vec<_> = spots().map(|&(x, y)| (x - 6.0, x + 6.0, y)).collect();
    let label = |(name, &(x, y)): (&String, &(f64, f64))| {
        let width = text_width(name);
        let is_free = |start: &f64| {
            let end = start + width;
            let clear =
                |it: &(f64, f64, f64)| it.1 < *start || end < it.0 || (it.2 - y).abs() >= HEIGHT;
            *start >= LEFT && end <= WIDTH && taken.iter().all(clear)
        };
        let start = [x + GAP, x - GAP - width].into_iter().find(is_free)?;
        taken.push((start, start + width, y));
        Some((rounded(start + width / 2.0), rounded(y + 4.0), name.clone()))
    };
    names.iter().zip(spots()).filter_map(label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweeps_name_gets_its_room_in_the_legend() {
        // The name is 98 wide in DejaVu Sans, and starts 32 after its sample does.
        let keys = legend(&["r=1,w=2,dw=2".to_owned(), "next".to_owned()]);
        assert!(keys[1].0 - keys[0].0 > 32.0 + 98.0 + 6.0);
    }
}
