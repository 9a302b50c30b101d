//! Tokens, money and time, for people. `~` marks a figure that is partly estimated.

use tomo_protocol::CallTotals;

/// `1,234,567`.
pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

/// Small amounts get more digits, and none that was spent reads as zero.
pub fn dollars(usd: f64) -> String {
    match usd {
        _ if usd == 0.0 || usd >= 1.0 => format!("${usd:.2}"),
        _ if usd < 0.0001 => "<$0.0001".into(),
        _ => format!("${usd:.4}"),
    }
}

pub fn duration(millis: u64) -> String {
    match millis / 1000 {
        0 => format!("{millis} ms"),
        1..60 => format!("{:.1} s", millis as f64 / 1e3),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", grouped(seconds / 3600), seconds / 60 % 60),
    }
}

fn roughly(is_estimate: bool, figure: &str) -> String {
    format!("{}{figure}", if is_estimate { "~" } else { "" })
}

pub fn tokens(totals: &CallTotals) -> String {
    roughly(totals.estimated_tokens > 0, &grouped(totals.usage.tokens()))
}

pub fn tokens_by_kind(totals: &CallTotals) -> [[String; 2]; 6] {
    let (usage, mut all) = (totals.usage, tokens(totals));
    if totals.estimated_tokens > 0 {
        all += &format!(" ({} estimated)", grouped(totals.estimated_tokens));
    }
    [
        ("tokens", all),
        ("  input", grouped(usage.input)),
        ("  cache read", grouped(usage.cache_read)),
        ("  cache write", grouped(usage.cache_write)),
        ("  output", grouped(usage.output)),
        ("    reasoning", grouped(usage.reasoning)),
    ]
    .map(|(kind, figure)| [kind.into(), figure])
}

pub fn cost(totals: &CallTotals) -> String {
    let usd = totals.usage.usd.unwrap_or(0.0);
    let priced = roughly(totals.estimated_usd > 0.0, &dollars(usd));
    match totals.unpriced_tokens {
        0 => priced,
        _ if usd == 0.0 => "unpriced".into(),
        _ => format!("{priced} + unpriced"),
    }
}

pub fn cost_in_full(totals: &CallTotals) -> String {
    let estimated = (totals.estimated_usd > 0.0).then(|| format!("{} estimated", dollars(totals.estimated_usd)));
    let unpriced = (totals.unpriced_tokens > 0)
        .then(|| format!("no rates for {} tokens: set the provider's `pricing`", grouped(totals.unpriced_tokens)));
    let parts: Vec<_> = estimated.into_iter().chain(unpriced).collect();
    if parts.is_empty() { cost(totals) } else { format!("{} ({})", cost(totals), parts.join("; ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_well_at_every_size() {
        assert_eq!([0, 999, 1_002_003].map(grouped), ["0", "999", "1,002,003"]);
        assert_eq!([0.0, 0.000_02, 0.012_34, 20.0].map(dollars), ["$0.00", "<$0.0001", "$0.0123", "$20.00"]);
        assert_eq!([12, 1500, 61_000, 7_260_000].map(duration), ["12 ms", "1.5 s", "1 min 1 s", "2 h 1 min"]);
    }
}
