//! The windows and list prices of well-known models, from the price table of LiteLLM 1.115.1 (MIT).

use super::meter::Rates;

/// A model's id, its window in tokens, and US dollars for a million tokens: input, cache read, cache write, output.
#[rustfmt::skip]
const KNOWN: &[(&str, u64, [f64; 4])] = &[
    ("claude-fable-5", 1_000_000, [10.0, 1.0, 12.5, 50.0]),
    ("claude-fable-5-1", 1_000_000, [10.0, 0.25, 12.5, 50.0]),
    ("claude-fable-5-2", 1_000_000, [8.0, 0.2, 10.0, 40.0]),
    ("claude-mythos-5", 1_000_000, [10.0, 1.0, 12.5, 50.0]),
    ("claude-mythos-5-1", 1_000_000, [10.0, 0.25, 12.5, 50.0]),
    ("claude-mythos-5-2", 1_000_000, [8.0, 0.2, 10.0, 40.0]),
    ("claude-opus-5-5", 1_000_000, [4.0, 0.2, 5.0, 20.0]),
    ("claude-opus-5", 1_000_000, [5.0, 0.5, 6.25, 25.0]),
    ("claude-opus-4-8", 1_000_000, [5.0, 0.5, 6.25, 25.0]),
    ("claude-opus-4-7", 1_000_000, [5.0, 0.5, 6.25, 25.0]),
    ("claude-opus-4-6", 1_000_000, [5.0, 0.5, 6.25, 25.0]),
    ("claude-opus-4-5", 200_000, [5.0, 0.5, 6.25, 25.0]),
    ("claude-sonnet-5-5", 1_000_000, [2.0, 0.1, 2.5, 10.0]),
    ("claude-sonnet-5", 1_000_000, [2.0, 0.2, 2.5, 10.0]),
    ("claude-sonnet-4-6", 1_000_000, [3.0, 0.3, 3.75, 15.0]),
    ("claude-sonnet-4-5", 200_000, [3.0, 0.3, 3.75, 15.0]),
    ("claude-haiku-5-5", 1_000_000, [0.1, 0.01, 0.125, 0.5]),
    ("claude-haiku-4-5", 200_000, [1.0, 0.1, 1.25, 5.0]),
    ("gpt-6.3-astra", 922_000, [8.0, 0.4, 10.0, 40.0]),
    ("gpt-6.2-astra", 922_000, [8.0, 0.4, 10.0, 40.0]),
    ("gpt-6-astra", 922_000, [10.0, 1.0, 12.5, 50.0]),
    ("gpt-6.2-sol", 922_000, [2.0, 0.1, 2.5, 10.0]),
    ("gpt-6.1-sol", 922_000, [2.0, 0.1, 2.5, 10.0]),
    ("gpt-6-sol", 922_000, [2.0, 0.2, 2.5, 10.0]),
    ("gpt-6.1-terra", 922_000, [1.0, 0.05, 1.25, 5.0]),
    ("gpt-6-luna", 922_000, [0.1, 0.01, 0.125, 0.5]),
    ("gpt-5.6", 922_000, [5.0, 0.5, 6.25, 30.0]),
    ("gpt-5.6-sol", 922_000, [5.0, 0.5, 6.25, 30.0]),
    ("gpt-5.6-terra", 922_000, [2.0, 0.2, 2.5, 12.0]),
    ("gpt-5.6-luna", 922_000, [0.2, 0.02, 0.25, 1.2]),
    ("gpt-5.5", 1_050_000, [5.0, 0.5, 5.0, 30.0]),
    ("gpt-5.5-pro", 1_050_000, [30.0, 30.0, 30.0, 180.0]),
    ("gpt-5.4", 1_050_000, [2.5, 0.25, 2.5, 15.0]),
    ("gpt-5.4-pro", 1_050_000, [30.0, 30.0, 30.0, 180.0]),
    ("gpt-5.4-mini", 272_000, [0.75, 0.075, 0.75, 4.5]),
    ("gpt-5.4-nano", 272_000, [0.2, 0.02, 0.2, 1.25]),
    ("gpt-5.3-codex", 272_000, [1.75, 0.175, 1.75, 14.0]),
    ("gpt-5.2", 272_000, [1.75, 0.175, 1.75, 14.0]),
    ("gpt-5.1", 272_000, [1.25, 0.125, 1.25, 10.0]),
    ("gpt-5", 272_000, [1.25, 0.125, 1.25, 10.0]),
    ("gpt-5-mini", 272_000, [0.25, 0.025, 0.25, 2.0]),
    ("gpt-4.1", 1_047_576, [2.0, 0.5, 2.0, 8.0]),
    ("gpt-4.1-mini", 1_047_576, [0.4, 0.1, 0.4, 1.6]),
    ("gpt-4o", 128_000, [2.5, 1.25, 2.5, 10.0]),
    ("gpt-4o-mini", 128_000, [0.15, 0.075, 0.15, 0.6]),
    ("gemini-flash-latest", 1_048_576, [0.75, 0.075, 0.75, 3.75]),
    ("gemini-flash-lite-latest", 1_048_576, [0.3, 0.03, 0.3, 2.5]),
    ("gemini-pro-latest", 1_048_576, [2.0, 0.2, 2.0, 12.0]),
    ("gemini-4-carbon", 1_048_576, [4.0, 0.2, 4.0, 20.0]),
    ("gemini-4-neon", 1_048_576, [3.0, 0.15, 3.0, 15.0]),
    ("gemini-4-hydrogen", 1_048_576, [1.5, 0.075, 1.5, 7.5]),
    ("gemini-3.8-flash", 1_048_576, [0.75, 0.075, 0.75, 3.75]),
    ("gemini-3.7-flash", 1_048_576, [0.75, 0.075, 0.75, 3.75]),
    ("gemini-3.5-flash", 1_048_576, [1.5, 0.15, 1.5, 9.0]),
    ("gemini-3.5-flash-lite", 1_048_576, [0.3, 0.03, 0.3, 2.5]),
    ("gemini-3.1-pro-preview", 1_048_576, [2.0, 0.2, 2.0, 12.0]),
    ("deepseek-flash", 1_000_000, [0.3, 0.006, 0.3, 1.2]),
    ("deepseek-v4-pro", 1_000_000, [1.32, 0.044, 1.32, 3.96]),
    ("grok-4.7", 500_000, [2.0, 0.5, 2.0, 6.0]),
    ("grok-4.6", 500_000, [2.0, 0.5, 2.0, 6.0]),
    ("grok-4.5", 500_000, [2.0, 0.3, 2.0, 6.0]),
    ("grok-4.3", 1_000_000, [1.25, 0.2, 1.25, 2.5]),
    ("mistral-large-latest", 1_048_576, [0.7, 0.07, 0.7, 2.1]),
    ("mistral-medium-latest", 262_144, [1.5, 0.15, 1.5, 7.5]),
    ("mistral-small-latest", 262_144, [0.15, 0.015, 0.15, 0.6]),
    ("sonar", 128_000, [1.0, 1.0, 1.0, 1.0]),
    ("sonar-pro", 200_000, [3.0, 3.0, 3.0, 15.0]),
    ("sonar-reasoning-pro", 128_000, [2.0, 2.0, 2.0, 8.0]),
];

/// The window and rates of the model with this id, with or without its maker before it or a date after it.
pub fn lookup(id: &str) -> Option<(u64, Rates)> {
    let id = id.rsplit('/').next().unwrap_or(id);
    let is_date =
        |rest: &str| rest.len() >= 9 && rest.starts_with("-20") && rest.chars().all(|c| c == '-' || c.is_ascii_digit());
    let found =
        KNOWN.iter().find(|(known, ..)| id.strip_prefix(known).is_some_and(|rest| rest.is_empty() || is_date(rest)));
    found.map(|&(_, window, [input, cache_read, cache_write, output])| {
        (window, Rates { input, cache_read, cache_write, output })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_or_a_maker_does_not_hide_a_model_and_a_cousin_is_not_mistaken_for_it() {
        assert_eq!(lookup("claude-haiku-4-5-20251001"), lookup("anthropic/claude-haiku-4-5"));
        assert_eq!(lookup("gpt-4o-2024-08-06").map(|(window, _)| window), Some(128_000));
        assert_eq!(lookup("claude-opus-5-9"), None);
    }
}
