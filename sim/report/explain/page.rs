//! An explanation as one page, which needs no network and no script.

use std::f64::consts::TAU;

use minijinja::Value;
use ringsim_store::Map;
use ringsim_store::time::Nanos;
use serde_json::{Value as Json, json};

use super::{Remedies, VNODES, caption, lane_name, lanes, others};
use crate::explain::Explanation;
use crate::report::compare::templates;
use crate::scenario::Error;
use crate::words::seconds;

/// The width, in `rem`, that the timeline gives each of its instants.
const INSTANT_WIDTH: f64 = 2.6;

/// The page's HTML.
pub fn page(explanation: &Explanation) -> Result<String, Error> {
    let axis = Axis::of(explanation);
    let values = json!({
        "it": explanation,
        "version": env!("CARGO_PKG_VERSION"),
        "vnodes": VNODES,
        "others": others(explanation),
        "remedies": Remedies::of(explanation),
        "moments": moments(explanation, &axis),
        "timeline": timeline(explanation, &axis),
        "diagram": diagram(explanation),
        "ring": ring(explanation),
    });
    let render = || {
        let mut templates = templates()?;
        templates.add_template("explain.html", include_str!("explain.html"))?;
        templates.add_template("explain.css", include_str!("explain.css"))?;
        let page = templates.get_template("explain.html")?;
        page.render(Value::from(minijinja::value::Serde(&values)))
    };
    render().map_err(|cause| Error::new(format!("cannot render the page: {cause}")))
}

fn percent(part: f64, whole: usize) -> String {
    format!("{:.2}", 100.0 * part / whole.max(1) as f64)
}

/// Instants in order, evenly spaced: requests take milliseconds, and faults minutes.
struct Axis(Vec<Nanos>);

impl Axis {
    fn of(explanation: &Explanation) -> Axis {
        let mut instants = Vec::from_iter(explanation.story.iter().map(|it| it.at));
        instants.extend((explanation.operations.iter()).flat_map(|it| [it.start, it.end]));
        instants.sort_unstable();
        instants.dedup();
        Axis(instants)
    }

    fn rank(&self, time: Nanos) -> f64 {
        self.0.partition_point(|at| *at < time) as f64
    }

    fn place(&self, time: Nanos) -> String {
        percent(self.rank(time), self.0.len())
    }

    fn width(&self, start: Nanos, end: Nanos) -> String {
        percent(self.rank(end) - self.rank(start), self.0.len())
    }
}

fn moments(explanation: &Explanation, axis: &Axis) -> Vec<Json> {
    let story = &explanation.story;
    let moments = story.iter().enumerate().map(|(number, moment)| {
        let before = &story[number.saturating_sub(1)].replicas;
        let replicas = moment.replicas.iter().map(|now| {
            let old =
                (before.iter()).find(|it| (it.node, it.partition) == (now.node, now.partition));
            let changed = old.and_then(|it| it.clock.as_ref()) != now.clock.as_ref();
            json!({ "it": now, "changed": changed })
        });
        json!({
            "time": seconds(moment.at), "text": moment.text, "pivotal": moment.pivotal,
            "left": axis.place(moment.at), "replicas": Vec::from_iter(replicas),
        })
    });
    moments.collect()
}

fn timeline(explanation: &Explanation, axis: &Axis) -> Json {
    // A client with several requests open at once gets a row for each.
    let mut rows: Map<&str, Vec<(Nanos, Vec<Json>)>> = Map::default();
    for span in &explanation.operations {
        let own = rows.entry(&span.client).or_default();
        let free = (own.iter()).position(|(busy_until, _)| *busy_until <= span.start);
        let free = free.unwrap_or_else(|| {
            own.push((0, Vec::new()));
            own.len() - 1
        });
        own[free].0 = span.end;
        own[free].1.push(json!({
            "it": span, "verb": span.request.split(' ').next(), "time": seconds(span.start),
            "left": axis.place(span.start), "width": axis.width(span.start, span.end),
        }));
    }
    let rows = rows.iter().flat_map(|(client, rows)| {
        rows.iter()
            .map(move |(_, spans)| json!({ "client": client, "spans": spans }))
    });
    let faults = explanation.faults.iter().map(|fault| {
        let end = fault.end.unwrap_or(Nanos::MAX);
        json!({ "it": fault, "left": axis.place(fault.start), "width": axis.width(fault.start, end) })
    });
    let ticks = axis.0.iter().step_by(3);
    let ticks = ticks.map(|&at| json!({ "left": axis.place(at), "time": seconds(at) }));
    json!({
        "width": format!("{:.1}", 12.0 + INSTANT_WIDTH * axis.0.len() as f64),
        "rows": Vec::from_iter(rows), "faults": Vec::from_iter(faults), "ticks": Vec::from_iter(ticks),
    })
}

fn diagram(explanation: &Explanation) -> Json {
    let arrows = &explanation.diagram.arrows;
    let lanes = lanes(arrows.iter());
    let lane = |end| lanes.iter().position(|lane| *lane == end).unwrap_or(0);
    let arrows = arrows.iter().map(|arrow| {
        let (from, to) = (lane(arrow.from), lane(arrow.to));
        let way = match from.cmp(&to) {
            std::cmp::Ordering::Less => "right",
            std::cmp::Ordering::Equal => "local",
            std::cmp::Ordering::Greater => "left",
        };
        json!({
            "time": seconds(arrow.sent), "caption": caption(arrow), "way": way,
            "lost": arrow.arrived.is_none(), "pivotal": arrow.pivotal,
            "left": percent(from.min(to) as f64 + 0.5, lanes.len()),
            "width": percent(from.abs_diff(to) as f64, lanes.len()),
        })
    });
    let names = lanes.iter().map(lane_name);
    json!({ "lanes": Vec::from_iter(names), "arrows": Vec::from_iter(arrows) })
}

/// Each partition as a dot on a circle, with its owner's number if there is room.
fn ring(explanation: &Explanation) -> Vec<Json> {
    let size = explanation.owners.len();
    let owners = explanation.owners.iter().enumerate();
    let dots = owners.map(|(partition, owner)| {
        let angle = TAU * partition as f64 / size as f64;
        let at = |radius: f64| {
            [libm::sin(angle), -libm::cos(angle)].map(|it| format!("{:.1}", it * radius))
        };
        json!({
            "partition": partition, "owner": owner, "dot": at(130.0),
            "radius": format!("{:.1}", (330.0 / size as f64).clamp(1.0, 9.0)),
            "label": (size <= 64).then(|| at(152.0)),
            "primary": explanation.primaries.iter().any(|it| usize::from(*it) == partition),
        })
    });
    dots.collect()
}
