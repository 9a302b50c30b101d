//! The ways in which bash itself runs text that its grammar shows as mere words.

use super::rules::{SHELLS, is_assignment, program};
use crate::model::UNKNOWN;

/// Words that hand the rest of a command to a builtin just as well as to a program.
const LEADING: &[&str] = &["command", "builtin", "exec", "time", "!"];

/// Words that are out of place as a command's name, so the grammar has lost its way.
const RESERVED: &[&str] = &["if", "then", "elif", "else", "while", "until", "for", "select", "do", "case", "function"];

/// Builtins that run text as shell, or change what later words mean.
const INTERPRETING: &[&str] =
    &["eval", "trap", "alias", "let", "hash", "enable", "mapfile", "readarray", "coproc", "compgen", "fc", "jobs"];

/// Builtins that take a variable's name, in which a subscript runs as shell.
const NAMING: &[&str] = &["read", "test", "[", "wait", "unset", "getopts"];

/// The same, and their options can make a variable's value run as shell too.
const DECLARING: &[&str] = &["declare", "typeset", "local", "readonly", "export"];

/// Variables whose value bash evaluates, beside those that begin with `BASH`.
const EVALUATED: &[&str] = &["RANDOM", "SRANDOM", "OPTIND", "HISTCMD", "SECONDS", "PS4"];

const COMPARISONS: &[&str] = &["=", "==", "!=", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot"];

/// A simple command from its real name on.
fn from_name(words: &[String]) -> &[String] {
    let leads = |word: &String| is_assignment(word) || LEADING.contains(&word.as_str()) || word.starts_with('-');
    &words[words.iter().take_while(|word| leads(word)).count()..]
}

fn variable(word: &str) -> &str {
    word.split(['=', '+']).next().unwrap_or(word)
}

pub fn sets_evaluated(word: &str) -> bool {
    EVALUATED.contains(&variable(word)) || word.starts_with("BASH")
}

/// What follows a shell's `-c`, that option included.
fn shell_script(words: &[String]) -> Option<&[String]> {
    let shell = &words[words.iter().position(|word| SHELLS.contains(&program(word)))?..];
    let is_flag = |word: &String| word.starts_with(['-', '+']) && !word.starts_with("--") && word.contains('c');
    Some(&shell[shell.iter().position(is_flag)?..])
}

/// The script that a simple command hands to `eval` or `sh -c`.
pub fn inner_script(words: &[String]) -> Option<String> {
    match from_name(words) {
        [name, arguments @ ..] if name == "eval" => Some(arguments.join(" ")),
        _ => shell_script(words)?.iter().find(|word| !word.starts_with(['-', '+'])).cloned(),
    }
}

/// Whether a simple command may run more than its program and its [`inner_script`].
pub fn may_run_more(words: &[String]) -> bool {
    if words.iter().any(|word| is_assignment(word) && sets_evaluated(word)) {
        return true;
    }
    // After `-o` comes an option's name, and only then the script.
    let mut flags = shell_script(words).unwrap_or_default().iter().take_while(|word| word.starts_with(['-', '+']));
    let [name, arguments @ ..] = from_name(words) else { return false };
    let name = program(name);
    let any = |is_risky: fn(&str) -> bool| arguments.iter().any(|word| is_risky(word) || sets_evaluated(word));
    flags.any(|flag| flag.contains(['o', 'O', UNKNOWN]))
        || name.contains(UNKNOWN)
        || RESERVED.contains(&name)
        || INTERPRETING.contains(&name) && (name != "jobs" || !arguments.is_empty())
        // `printf -v` assigns, and so could change `PATH` for what follows.
        || name == "printf" && arguments.first().is_some_and(|word| word.starts_with(['-', UNKNOWN]))
        || SHELLS.contains(&name) && arguments.first().is_some_and(|word| word.starts_with(UNKNOWN))
        || NAMING.contains(&name) && any(|word| word.contains(['[', UNKNOWN]))
        || DECLARING.contains(&name) && any(|word| word.contains('[') || word.starts_with('-'))
        || DECLARING.contains(&name) && name != "export" && any(|word| word.contains(UNKNOWN))
        || name == "export" && any(|word| variable(word).contains(UNKNOWN))
}

/// Whether `[ … ]`, as written, is one command that cannot come to `-v NAME`, whose subscript would run as shell.
pub fn is_plain_test(text: &str) -> bool {
    let Some(inner) = text.strip_prefix("[ ").and_then(|text| text.strip_suffix(" ]")) else { return false };
    let is_literal = |word: &str| !word.contains(['$', '*', '?', '[']);
    let is_one_word = |word: &str| {
        let quoted = word.strip_prefix('"').and_then(|word| word.strip_suffix('"'));
        is_literal(word) || quoted.is_some_and(|inner| !inner.contains(['"', '@', '[']))
    };
    let words: Vec<_> = inner.split(' ').collect();
    !inner.contains(['`', '(', '<', '>', '|', '&', ';', '{', '\n', '\\', '#'])
        && match words.strip_prefix(&["!"]).unwrap_or(&words) {
            words if words.iter().all(|word| is_literal(word)) => true,
            [operator, word] => {
                matches!(operator.as_bytes(), [b'-', b'a'..=b'u' | b'w'..=b'z' | b'L']) && is_one_word(word)
            }
            [left, operator, right] => COMPARISONS.contains(operator) && is_one_word(left) && is_one_word(right),
            _ => false,
        }
}
