//! The decision itself: a pure function of the call and of what stands.

use std::path::Path;
use std::sync::Arc;

use tomo_protocol::{Class, Mode, Permission, Verdict};

use super::Request;
use super::places::{Places, is_env_file, is_within};
use super::rules::{self, Fit};
use crate::config::{Config, Rule, Subject};
use crate::ledger::StoredGrant;
use crate::model::{Command, Effect, Grant};

/// Everything but the call that a decision rests on.
pub struct Standing {
    pub config: Arc<Config>,
    pub places: Arc<Places>,
    pub mode: Mode,
    pub permission: Permission,
    pub grants: Vec<StoredGrant>,
}

#[derive(Debug)]
pub struct Ruling {
    pub verdict: Verdict,
    pub reason: String,
    /// The grants that would have spared the question.
    pub wanted: Vec<Grant>,
    /// Whether `auto-edit` would have spared it.
    pub contained: bool,
}

impl Ruling {
    fn of(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self { verdict, reason: reason.into(), wanted: Vec::new(), contained: false }
    }

    fn by_rule((rule, verdict): (&Rule, Verdict)) -> Self {
        Self::of(verdict, format!("the rule `{rule}` under policy.rules says {verdict}"))
    }

    /// The stricter of the two. Two questions become one that wants both grants.
    fn and(mut self, other: Self) -> Self {
        if other.verdict > self.verdict {
            return other;
        }
        if other.verdict == Verdict::Ask && self.verdict == Verdict::Ask {
            self.contained &= other.contained;
            if !self.reason.contains(&other.reason) {
                self.reason = format!("{}; {}", self.reason, other.reason);
            }
            let more: Vec<_> = other.wanted.into_iter().filter(|grant| !self.wanted.contains(grant)).collect();
            self.wanted.extend(more);
        }
        self
    }
}

impl Standing {
    /// A call passes only if each of its effects does.
    pub fn decide(&self, request: &Request) -> Ruling {
        let ruling =
            request.effects.iter().map(|effect| self.effect(effect)).reduce(Ruling::and).unwrap_or_else(|| {
                let rule = self.rule(Subject::Tool(request.tool), |_| true);
                self.judge(request.class, rule, None, Grant::Tool(request.tool.into()))
            });
        match (ruling.verdict, self.permission) {
            (Verdict::Ask, Permission::AutoAll) => Ruling::of(Verdict::Allow, "--permission auto-all"),
            (Verdict::Ask, Permission::AutoEdit) if ruling.contained => {
                Ruling::of(Verdict::Allow, "--permission auto-edit")
            }
            _ => ruling,
        }
    }

    /// Whether a search that was allowed at `root` may look at `path`. What would raise a question of its own is left out.
    pub fn may_search(&self, root: &Path, path: &Path) -> bool {
        if path == root {
            return true;
        }
        let rule = self.path_rule(Subject::Reading, path);
        !self.is_out_of_reach(path)
            && match rule {
                Some((_, Verdict::Allow)) => true,
                Some(rule) => {
                    rule.1 == Verdict::Ask && self.path_rule(Subject::Reading, root) == Some(rule) && !is_env_file(path)
                }
                None => !is_env_file(path),
            }
    }

    fn effect(&self, effect: &Effect) -> Ruling {
        match effect {
            Effect::Read(path) => self.read(path),
            Effect::Write(path) => self.write(path),
            Effect::Run(command) => self.run(command),
        }
    }

    fn is_out_of_reach(&self, path: &Path) -> bool {
        self.places.is_protected(path) && !is_within(path, &self.places.output)
    }

    fn never(&self, path: &Path) -> Ruling {
        Ruling::of(
            Verdict::Deny,
            format!("{} holds credentials or tomo's own state, which no tool may touch", path.display()),
        )
    }

    fn read(&self, path: &Path) -> Ruling {
        if self.is_out_of_reach(path) {
            return self.never(path);
        }
        let rule = self.path_rule(Subject::Reading, path);
        let caution = is_env_file(path).then_some("`.env` files usually hold secrets");
        let is_special = caution.is_some() || rule.is_some_and(|(_, verdict)| verdict == Verdict::Ask);
        self.judge(Class::Read, rule, caution, if is_special { Grant::ReadFile(path.into()) } else { Grant::Reads })
    }

    fn write(&self, path: &Path) -> Ruling {
        if self.places.is_protected(path) {
            return self.never(path);
        }
        let rule = self.path_rule(Subject::Writing, path);
        let caution = if self.places.runs_by_itself(path) {
            Some("other programs run what this file holds")
        } else {
            (!self.places.is_in_project(path)).then_some("it writes outside the project")
        };
        let contained = caution.is_none() && rule.is_none_or(|(_, verdict)| verdict != Verdict::Ask);
        let grant =
            if contained { Grant::WritesUnder(self.places.project.clone()) } else { Grant::WriteFile(path.into()) };
        Ruling { contained, ..self.judge(Class::Write, rule, caution, grant) }
    }

    fn run(&self, command: &Command) -> Ruling {
        let exact = Grant::Command { text: command.text.clone(), access: command.access };
        let caution = command.access.map(|_| "it asks for more access than commands have by default");
        let mut by_class = self.config.policy.exec == Verdict::Allow;
        let parts: Vec<_> = command
            .parts
            .iter()
            .map(|words| {
                let rule = self.command_rule(words);
                by_class &= rule.is_none();
                let prefix =
                    rules::grantable_prefix(words).map(|words| Grant::Prefix { words, access: command.access });
                self.judge(Class::Exec, rule, caution, prefix.unwrap_or_else(|| exact.clone()))
            })
            .collect();
        let unread = (command.opaque || parts.is_empty()).then(|| {
            let rule = self
                .rule(Subject::Command, |rule| rule.pattern.is_none())
                .filter(|(_, verdict)| *verdict == Verdict::Deny);
            self.judge(Class::Exec, rule, Some("the command could not be fully understood"), exact.clone())
        });
        // A rule for `echo` is no leave to write with it. Where any command may run, only a denial still matters.
        let redirections = command.redirections.iter().map(|effect| self.effect(effect));
        let redirections = redirections.filter(|ruling| !by_class || ruling.verdict == Verdict::Deny);
        let ruling =
            parts.into_iter().chain(unread).chain(redirections).reduce(Ruling::and).expect("no parts counts as unread");
        if ruling.verdict == Verdict::Ask && self.is_granted(&exact) {
            return Ruling::of(Verdict::Allow, "an earlier answer covers it");
        }
        let reason = if ruling.verdict == Verdict::Ask {
            format!("{}; it runs with no sandbox", ruling.reason)
        } else {
            ruling.reason
        };
        Ruling { reason, contained: false, ..ruling }
    }

    /// The rows that all effects share, in order: mode, denials, grants, rules, cautions, the class.
    fn judge(&self, class: Class, rule: Option<(&Rule, Verdict)>, caution: Option<&str>, grant: Grant) -> Ruling {
        let by_class = || {
            let verdict = self.config.policy.class(class);
            Ruling::of(verdict, format!("policy.{class} is {verdict}"))
        };
        if self.mode != Mode::Edit && matches!(class, Class::Write | Class::Exec) {
            return Ruling::of(Verdict::Deny, format!("{} mode changes nothing; that takes --mode edit", self.mode));
        }
        if let Some(rule @ (_, Verdict::Deny)) = rule {
            return Ruling::by_rule(rule);
        }
        if self.config.policy.class(class) == Verdict::Deny {
            return by_class();
        }
        if self.is_granted(&grant) {
            return Ruling::of(Verdict::Allow, "an earlier answer covers it");
        }
        let ruling = match (rule, caution) {
            (Some(rule), _) => Ruling::by_rule(rule),
            (None, Some(caution)) => Ruling::of(Verdict::Ask, caution),
            (None, None) => by_class(),
        };
        match ruling.verdict {
            Verdict::Allow if self.permission != Permission::Ask => ruling,
            Verdict::Allow => Ruling { wanted: vec![grant], ..Ruling::of(Verdict::Ask, "--permission ask") },
            _ => Ruling { wanted: vec![grant], ..ruling },
        }
    }

    fn is_granted(&self, grant: &Grant) -> bool {
        // Whoever asks to be asked about everything has not taken that back in some other session.
        self.grants
            .iter()
            .any(|stored| stored.grant == *grant && (self.permission != Permission::Ask || stored.session.is_some()))
    }

    /// Of the rules that fit, a denial; else the longest, and of equals the stricter.
    fn rule(&self, subject: Subject, fits: impl Fn(&Rule) -> bool) -> Option<(&Rule, Verdict)> {
        let fitting = self.config.policy.rules.iter().filter(|(rule, _)| rule.subject == subject && fits(rule));
        fitting
            .map(|(rule, verdict)| (rule, *verdict))
            .max_by_key(|(rule, verdict)| (*verdict == Verdict::Deny, rule.pattern.as_ref().map(String::len), *verdict))
    }

    fn path_rule(&self, subject: Subject, path: &Path) -> Option<(&Rule, Verdict)> {
        self.rule(subject, |rule| rules::fits_path(rule, self.config.policy.rules[rule], path, &self.places))
    }

    /// A rule allows only the words as written, but holds back whatever they may turn out to run.
    fn command_rule(&self, words: &[String]) -> Option<(&Rule, Verdict)> {
        let fit = |rule: &Rule| rules::fits_command(rule, words);
        let verdict = |rule: &Rule| self.config.policy.rules[rule];
        let sure = self.rule(Subject::Command, |rule| {
            fit(rule) >= if verdict(rule) == Verdict::Allow { Fit::AsWritten } else { Fit::Indirectly }
        });
        let feared = self.rule(Subject::Command, |rule| verdict(rule) != Verdict::Allow && fit(rule) == Fit::Perhaps);
        match (sure, feared) {
            (Some((_, Verdict::Deny)), _) | (_, None) => sure,
            (_, Some((rule, _))) => Some((rule, Verdict::Ask)),
        }
    }
}
