//! Figures as people read them. Rounding never turns a rare failure into none, or into all.

/// What a metric measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// From 0 to 1.
    Share,
    /// A time.
    Milliseconds,
    /// A number of things.
    Count,
    /// A number of bytes. As in a scenario, 1 KB is 1,024.
    Bytes,
}

impl Unit {
    /// The greatest possible value.
    pub fn most(self) -> f64 {
        match self {
            Self::Share => 1.0,
            _ => f64::INFINITY,
        }
    }

    /// Such as `99.97%`, `1.25 ms` or `12,400`.
    pub fn show(self, value: f64) -> String {
        let (scale, decimals, suffix) = self.style(value);
        format!("{}{suffix}", digits(value * scale, decimals))
    }

    /// The value, and its interval in the same unit if that is wide enough to show: `61.2% ±0.4`,
    /// or `99.8% 99.1–100` where the same margin on both sides would leave the unit's range.
    pub fn show_with_interval(self, value: f64, low: f64, high: f64) -> (String, String) {
        let (scale, decimals, _) = self.style(value);
        let show = |figure: f64| digits(figure * scale, decimals);
        let step = libm::pow(10.0, -(decimals as f64)) / scale;
        let steps = |figure: f64| (figure / step).round();
        let margin = (high - value).max(value - low);
        let interval = match steps(margin) {
            0.0 => String::new(),
            steps_out if steps_out > steps(value).min(steps(self.most()) - steps(value)) => {
                format!("{}–{}", show(low), show(high))
            }
            _ => format!("±{}", show(margin)),
        };
        (self.show(value), interval)
    }

    fn style(self, value: f64) -> (f64, usize, &'static str) {
        let plain = |scale: f64, suffix| (scale, decimals_for(value * scale, 3), suffix);
        match self {
            Self::Share => {
                let rarer = value.min(1.0 - value) * 100.0;
                (100.0, decimals_for(rarer, 2).max(1), "%")
            }
            Self::Milliseconds if value >= 7_200_000.0 => plain(1.0 / 3_600_000.0, " h"),
            Self::Milliseconds if value >= 999.5 => plain(0.001, " s"),
            Self::Milliseconds => plain(1.0, " ms"),
            Self::Bytes => {
                let units = [(30, " GB"), (20, " MB"), (10, " KB")]
                    .map(|(shift, it)| (f64::from(1 << shift), it));
                let (size, suffix) = units
                    .into_iter()
                    .find(|it| value >= it.0)
                    .unwrap_or((1.0, " B"));
                plain(1.0 / size, suffix)
            }
            Self::Count => (1.0, decimals_for(value, 2), ""),
        }
    }
}

/// A time of the simulation, in the unit of [`Unit::Milliseconds`].
pub fn milliseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e6
}

/// The decimals that show `significant` digits of `value`.
fn decimals_for(value: f64, significant: i32) -> usize {
    match value > 0.0 {
        true => (significant - 1 - libm::log10(value).floor() as i32).clamp(0, 9) as usize,
        false => 0,
    }
}

/// With commas between thousands, and no trailing zeros.
pub(super) fn digits(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$}");
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let mut shown = whole.to_owned();
    for comma in (1..=whole.len().saturating_sub(3)).rev().step_by(3) {
        shown.insert(comma, ',');
    }
    match fraction.trim_end_matches('0') {
        "" => shown,
        fraction => format!("{shown}.{fraction}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_is_shown_within_its_range() {
        for (unit, [value, low, high], shown) in [
            (Unit::Share, [0.612, 0.609, 0.616], "±0.4"),
            (Unit::Share, [0.998, 0.991, 1.0], "99.1–100"),
            (Unit::Count, [0.25, 0.0, 1.2], "0–1.2"),
            (Unit::Milliseconds, [502.0, 501.9, 502.2], ""),
        ] {
            assert_eq!(unit.show_with_interval(value, low, high).1, shown);
        }
    }

    #[test]
    fn rare_things_are_not_rounded_away() {
        for (unit, value, shown) in [
            (Unit::Share, 1.0, "100%"),
            (Unit::Share, 0.999_987, "99.9987%"),
            (Unit::Share, 0.000_004, "0.0004%"),
            (Unit::Share, 0.6123, "61.2%"),
            (Unit::Milliseconds, 0.4889, "0.489 ms"),
            (Unit::Milliseconds, 1000.4, "1 s"),
            (Unit::Count, 0.05, "0.05"),
            (Unit::Count, 1_234_567.8, "1,234,568"),
        ] {
            assert_eq!(unit.show(value), shown);
        }
    }
}
