//! An explanation as text.

use ringsim_store::ring::NodeId;

use super::{Remedies, VNODES, caption, lane_name, lanes, others};
use crate::explain::{Arrow, Explanation};
use crate::report::paint::{Paint, hanging, printable};
use crate::words::seconds;

/// The columns from one lane of the diagram to the next.
const LANE: usize = 6;
/// The most arrows that a terminal shows.
const ARROWS: usize = 48;

/// The cause, the settings that prevent it, the story, and the messages.
pub fn terminal(explanation: &Explanation) -> String {
    let Explanation { scenario, seed, .. } = explanation;
    let mut text = Paint::Bold.on(format!("{scenario}, seed {seed}")) + "\n";
    text += &paragraph("", &explanation.what);
    let mut section = |heading: &str, parts: Vec<String>, between: &str| {
        if !parts.is_empty() {
            text += &format!("\n{}\n{}", Paint::Bold.on(heading), parts.join(between));
        }
    };
    for (heading, lines) in [
        ("Requests", &explanation.requests),
        ("Output", &explanation.output),
    ] {
        section(
            heading,
            lines
                .iter()
                .map(|it| format!("  {}\n", printable(it)))
                .collect(),
            "",
        );
    }
    for (heading, reasons, last) in [
        ("Why", &explanation.why, explanation.afterwards.as_ref()),
        ("Also in this run", &explanation.besides, None),
    ] {
        let texts = reasons.iter().map(|it| &it.text).chain(last);
        section(heading, texts.map(|it| paragraph("  ", it)).collect(), "\n");
    }
    let key = explanation.key.as_ref();
    let heading =
        "What happened".to_owned() + &key.map_or_else(String::new, |it| format!(" to key {it}"));
    section(&heading, story(explanation), "");
    section("Messages", diagram(explanation), "");
    let Remedies { helpful, rest } = Remedies::of(explanation);
    let helpful = helpful.iter().map(|(effect, settings)| {
        let lines = settings
            .iter()
            .map(|it| format!("  {}\n", Paint::Green.on(it)));
        String::from_iter(lines) + &paragraph("      ", effect)
    });
    let remedies = helpful.chain(rest.iter().map(|it| paragraph("  ", it)));
    section("With one thing changed", remedies.collect(), "");
    text + &others(explanation).map_or_else(String::new, |it| format!("\n{}", paragraph("", &it)))
}

/// `text` after `lead`, with its further lines indented as far.
fn paragraph(lead: &str, text: &str) -> String {
    hanging(lead, text, true)
}

fn story(explanation: &Explanation) -> Vec<String> {
    let width = (explanation.story.last()).map_or(0, |it| seconds(it.at).len());
    let lines = explanation.story.iter().map(|moment| {
        let mark = if moment.pivotal { '>' } else { ' ' };
        let lead = format!("{mark} {:>width$}  ", seconds(moment.at));
        paragraph(&lead, &moment.text)
    });
    let mut lines: Vec<_> = lines.collect();
    lines.extend(explanation.omitted.iter().map(|it| paragraph("  ", it)));
    if explanation.key.is_some() && !lines.is_empty() {
        lines.push(paragraph("  ", &format!("({VNODES})")));
    }
    lines
}

/// The pivotal messages. The page has the others too.
fn diagram(explanation: &Explanation) -> Vec<String> {
    let all = explanation.diagram.arrows.iter().filter(|it| it.pivotal);
    let arrows: Vec<_> = all.clone().take(ARROWS).collect();
    let Some(width) = arrows.last().map(|it| seconds(it.sent).len()) else {
        return Vec::new();
    };
    let lanes = lanes(arrows.iter().copied());
    let names = lanes.iter().map(|it| format!("{:LANE$}", lane_name(it)));
    // The clients' name is as wide as a lane, so it starts further left.
    let names = String::from_iter(names).replacen("client", "client  ", 1);
    let mut lines = vec![format!("  {:width$}{}\n", "", names.trim_end())];
    lines.extend(arrows.iter().map(|arrow| {
        let (time, label) = (seconds(arrow.sent), printable(&caption(arrow)));
        format!("  {time:>width$}  {}  {label}\n", line(arrow, &lanes))
    }));
    let more = all.count() - arrows.len();
    lines.extend((more > 0).then(|| format!("  and {more} more\n")));
    lines
}

/// One row of the lanes, such as `|     o-----------> `.
fn line(arrow: &Arrow, lanes: &[Option<NodeId>]) -> String {
    let column = |end| lanes.iter().position(|lane| *lane == end).unwrap_or(0) * LANE;
    let (from, to) = (column(arrow.from), column(arrow.to));
    let cell = |at: usize| match at {
        _ if at == to && arrow.arrived.is_none() => 'x',
        _ if at == from => 'o',
        _ if at == to && from < to => '>',
        _ if at == to => '<',
        _ if (from.min(to)..from.max(to)).contains(&at) => '-',
        _ if at.is_multiple_of(LANE) => '|',
        _ => ' ',
    };
    (0..=(lanes.len() - 1) * LANE).map(cell).collect()
}
