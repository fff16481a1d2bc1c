//! The plots of one scenario.

use itertools::{Itertools, iproduct};

use super::chart::{Chart, Plot, STYLES, Scale};
use crate::{
    check::Bin,
    compare::Cell,
    words::{Unit, milliseconds},
};

type Points = Vec<(f64, f64)>;

/// Those that have something to show. Of many profiles, the least fresh, the least available and
/// then those on the frontier get the lines.
pub(super) fn charts(cells: &[Cell]) -> Vec<Chart> {
    let mut order: Vec<_> = (0..cells.len()).collect();
    let worst = [Cell::freshness, Cell::availability]
        .map(|of| (0..cells.len()).min_by(|&a, &b| of(&cells[a]).total_cmp(&of(&cells[b]))));
    order.sort_by_cached_key(|&at| (!worst.contains(&Some(at)), !cells[at].is_on_frontier(cells)));
    order.truncate(STYLES);
    order.sort();
    let shown: Vec<&Cell> = order.iter().map(|&at| &cells[at]).collect();
    let plots = [
        trade_off(cells, &shown),
        over_time(&shown, "writes", "Writes answered", |bin| {
            bin.writes.share()
        }),
        over_time(&shown, "reads", "Reads answered", |bin| bin.reads.share()),
        over_time(&shown, "stale", "Stale reads", Bin::stale_share),
        freshness(&shown),
        latency(&shown, 0, "read-latency", "Read latency"),
        latency(&shown, 1, "write-latency", "Write latency"),
    ];
    let subtitle = match cells.len() {
        ..=STYLES => cells[0].scenario.clone(),
        all => format!("{}, {STYLES} of {all} profiles", cells[0].scenario),
    };
    let plots = plots.into_iter().flatten();
    plots.map(|plot| plot.lay_out(&subtitle)).collect()
}

/// A plot of each cell's points, on scales that are made from the ranges of `x` and `y`.
fn lines(
    cells: &[&Cell],
    (name, title): (&'static str, &'static str),
    points: impl Fn(&Cell) -> Points,
    scales: impl FnOnce((f64, f64), (f64, f64)) -> (Scale, Scale),
) -> Option<Plot> {
    let series = Vec::from_iter(cells.iter().map(|it| (it.profile.clone(), points(it))));
    let all = || (series.iter().flat_map(|line| &line.1)).filter(|point| !point.1.is_nan());
    let (x, y) = scales(range(all().map(|it| it.0))?, range(all().map(|it| it.1))?);
    Some(Plot {
        name,
        title,
        x,
        y,
        series,
        bands: Vec::new(),
        frontier: Vec::new(),
        others: Vec::new(),
    })
}

pub(super) fn range(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    (values.map(|value| (value, value))).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// Round ticks that cover a range.
pub(super) fn linear(title: &str, (low, high): (f64, f64), show: impl Fn(f64) -> String) -> Scale {
    let rough = (high - low) / 5.0;
    let power = libm::pow(10.0, libm::log10(rough).floor());
    let steps = [1.0, 2.0, 5.0].map(|step| step * power);
    let step = steps
        .into_iter()
        .find(|step| *step >= rough * 0.999)
        .unwrap_or(10.0 * power);
    let first = (low / step + 1e-6).floor() as i64;
    let last = (high / step - 1e-6).ceil() as i64;
    let ticks = (first..=last).map(|count| count as f64 * step);
    Scale {
        title: title.to_owned(),
        warp: |value| value,
        ticks: ticks.map(|value| (value, show(value))).collect(),
        end: None,
    }
}

/// Shares, over at least one percentage point.
fn shares(title: &str, (low, high): (f64, f64)) -> Scale {
    let range = (low.min(0.99), high.max(0.01));
    linear(title, range, |share| {
        Unit::Share.show((share * 1e6).round() / 1e6)
    })
}

/// Milliseconds, with a tick at each power of ten, or at 1, 2 and 5 times it if there are few.
pub(super) fn logarithmic(title: &str, (low, high): (f64, f64)) -> Scale {
    let low = low.max(0.001);
    let high = high.max(low * 1.01);
    let steps: &[f64] = if high / low < 50.0 {
        &[1.0, 2.0, 5.0]
    } else {
        &[1.0]
    };
    let tick = |(power, step): (i32, &f64)| step * libm::pow(10.0, power.into());
    let all = iproduct!(-3..=14, steps).map(tick).collect_vec();
    // A timeout of a round length is seen a moment late, which should not cost a whole decade.
    let first = all.partition_point(|tick| *tick <= low).saturating_sub(1);
    let last = all
        .partition_point(|tick| *tick < high / 1.05)
        .clamp(first + 1, all.len() - 1);
    Scale {
        title: title.to_owned(),
        warp: |value| libm::log10(value.max(0.001)),
        ticks: time_ticks(all[first..=last].iter().copied()),
        end: None,
    }
}

fn time_ticks(times: impl Iterator<Item = f64>) -> Vec<(f64, String)> {
    times.map(|it| (it, Unit::Milliseconds.show(it))).collect()
}

fn over_time(
    cells: &[&Cell],
    name: &'static str,
    title: &'static str,
    share: fn(&Bin) -> Option<f64>,
) -> Option<Plot> {
    let points = |cell: &Cell| {
        let timeline = &cell.curves.timeline;
        let middle = |at: usize| (at as f64 + 0.5) * milliseconds(timeline.width);
        let bins = timeline.bins.iter().enumerate();
        bins.map(|(at, bin)| (middle(at), share(bin).unwrap_or(f64::NAN)))
            .collect()
    };
    let mut plot = lines(cells, (name, title), points, |(_, end), (_, most)| {
        let mut x = linear("time", (0.0, end), |time| Unit::Milliseconds.show(time));
        x.ticks.retain(|tick| tick.0 <= end);
        x.ticks[0].1 = "0".to_owned();
        x.end = Some(end);
        let most = if name == "stale" { most } else { 1.0 };
        (x, shares("", (0.0, most)))
    })?;
    let faults = cells[0].faults().iter().take(200).map(|fault| {
        let end = fault.end.map_or(f64::MAX, milliseconds);
        let name = format!("{} {}", fault.kind, fault.label);
        (milliseconds(fault.start), end, name)
    });
    plot.bands = faults.collect();
    Some(plot)
}

fn latency(cells: &[&Cell], kind: usize, name: &'static str, title: &'static str) -> Option<Plot> {
    let points = |cell: &Cell| cell.curves.latencies[kind].clone();
    lines(cells, (name, title), points, |_, latencies| {
        let ticks = [(0.5, "p50"), (0.9, "p90"), (0.99, "p99"), (0.999, "p99.9")];
        let x = Scale {
            title: "percentile, with failures and timeouts".to_owned(),
            warp: |quantile| -libm::log10(1.0 - quantile),
            ticks: ticks
                .map(|(quantile, text)| (quantile, text.to_owned()))
                .into(),
            end: None,
        };
        (x, logarithmic("", latencies))
    })
}

/// From a `visibility` workload's trials if there are some, and otherwise from all reads.
fn freshness(cells: &[&Cell]) -> Option<Plot> {
    const X_TITLE: &str = "time since the write was acknowledged";
    let trials = |cell: &Cell| -> Points {
        let mut points: Points = cell.visibility().collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        points
    };
    let delays = cells.iter().map(|cell| trials(cell)).max_by_key(Vec::len)?;
    let points = |cell: &Cell| match delays.is_empty() {
        true => cell.curves.freshness.clone(),
        false => trials(cell),
    };
    let names = ("freshness", "Chance of a fresh read");
    lines(cells, names, points, |ages, (least, _)| {
        let mut x = logarithmic(X_TITLE, ages);
        if !delays.is_empty() {
            x.ticks = time_ticks(delays.iter().map(|(delay, _)| *delay));
            x.warp = libm::log1p;
        }
        (x, shares("", (least, 1.0)))
    })
}

fn trade_off(all: &[Cell], shown: &[&Cell]) -> Option<Plot> {
    let place = |cell: &Cell| (cell.availability(), cell.freshness());
    let least = |of: fn(&Cell) -> f64| (all.iter().map(of).fold(1.0, f64::min), 1.0);
    let scales = |_, _| {
        let x = shares(
            "requests that succeed; ringed: on the frontier",
            least(Cell::availability),
        );
        (x, shares("fresh reads", least(Cell::freshness)))
    };
    let names = ("trade-off", "Availability against consistency");
    let mut plot = lines(shown, names, |cell| vec![place(cell)], scales)?;
    let on_frontier = all.iter().filter(|cell| cell.is_on_frontier(all));
    plot.frontier = on_frontier.map(place).collect();
    plot.frontier.sort_by(|a, b| a.0.total_cmp(&b.0));
    plot.frontier.dedup();
    let is_other = |cell: &&Cell| shown.iter().all(|it| it.profile != cell.profile);
    plot.others = all.iter().filter(is_other).map(place).collect();
    Some(plot)
}
