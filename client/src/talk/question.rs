//! Showing the gate's question, and reading the answer.

use tomo_protocol::{Approval, Class, Decision};

use crate::terminal::escape::exact_line;
use crate::terminal::output::{self, Style, count};

/// Past either of these, the start of the detail may have scrolled out of sight.
const SCREEN_LINES: usize = 15;
const SCREEN_BYTES: usize = 600;

pub fn show(approval: &Approval) {
    let Approval { tool, class, reason, covers, .. } = approval;
    output::aside(Style::Yellow, &exact_line(&format!("[{tool} needs approval] {reason}")));
    let mut detail = approval.detail.strip_suffix('\n').unwrap_or(&approval.detail);
    if detail.is_empty() {
        detail = &approval.summary;
    }
    let lines = detail.split('\n');
    for line in lines.clone() {
        let style = match line.as_bytes().first().filter(|_| *class == Class::Write) {
            Some(b'+') => Style::Green,
            Some(b'-') => Style::Red,
            Some(b'@') => Style::Cyan,
            _ => Style::Plain,
        };
        // The margin keeps the detail from passing for the client's own words.
        output::aside(style, &format!("│ {}", exact_line(line)));
    }
    let lines = lines.count();
    if lines > SCREEN_LINES || detail.len() + 7 * detail.matches('\t').count() > SCREEN_BYTES {
        let size = format!("{}, {}", count(lines as u64, "line"), count(detail.len() as u64, "byte"));
        output::aside(
            Style::Yellow,
            &exact_line(&format!("That is {size}, so scroll up: [{tool}] {}", approval.summary)),
        );
    }
    if covers.session == covers.always {
        output::aside(Style::Dim, &exact_line(&format!("s and a also allow {}", covers.session)));
    } else {
        output::aside(Style::Dim, &exact_line(&format!("s also allows {}", covers.session)));
        output::aside(Style::Dim, &exact_line(&format!("a allows that too, and in later sessions {}", covers.always)));
    }
    prompt();
}

pub fn prompt() {
    output::prompt(Style::Bold, "Allow? y once, s this session, a always, n [reason]: ");
}

/// A yes must be the whole line, so that a sentence such as "a different way" allows nothing.
pub fn parse_answer(line: &str) -> Option<(Decision, Option<String>)> {
    let line = line.trim();
    let (word, reason) = line.split_once([' ', ',', ':']).unwrap_or((line, ""));
    let reason = Some(reason.trim().to_owned()).filter(|reason| !reason.is_empty());
    let decision = match (word.to_lowercase().as_str(), &reason) {
        ("y" | "yes", None) => Decision::Once,
        ("s" | "session", None) => Decision::Session,
        ("a" | "always", None) => Decision::Always,
        ("n" | "no" | "\x1b", _) => Decision::Deny,
        _ => return None,
    };
    Some((decision, reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_yes_allows() {
        assert_eq!(parse_answer(" Y "), Some((Decision::Once, None)));
        assert_eq!(parse_answer("s"), Some((Decision::Session, None)));
        assert_eq!(parse_answer("always"), Some((Decision::Always, None)));
        assert_eq!(parse_answer("no, use make"), Some((Decision::Deny, Some("use make".into()))));
        for unclear in ["", "a different way", "yes but not that file", "sure", "yy"] {
            assert_eq!(parse_answer(unclear), None, "{unclear}");
        }
    }
}
