use std::path::PathBuf;

use proptest::prelude::*;
use tomo_protocol::Verdict::{Allow, Ask, Deny};

use super::*;
use crate::config::Config;
use crate::ledger::StoredGrant;

fn standing(policy: &str, permission: Permission) -> Standing {
    let config: Config = serde_saphyr::from_str(&format!("policy: {{{policy}}}")).unwrap();
    let places =
        Places::survey("/nowhere/app".into(), &["/nowhere".into()], "/data/output/1".into(), vec!["/data".into()]);
    Standing { config: Arc::new(config), places: Arc::new(places), mode: Mode::Edit, permission, grants: Vec::new() }
}

/// A call written as `tool input`.
fn request(call: &str, places: &Places) -> Request {
    let (tool, input) = call.split_once(' ').unwrap();
    let path = || -> PathBuf { places.resolve(input).unwrap() };
    let (tool, class, effect) = match tool {
        "read" => ("read", Class::Read, Effect::Read(path())),
        "write" => ("write", Class::Write, Effect::Write(path())),
        _ => ("bash", Class::Exec, Effect::Run(read_command(input, None, places))),
    };
    Request { call: "c".into(), tool, class, effects: vec![effect], input: input.into() }
}

fn verdict(standing: &Standing, call: &str) -> Verdict {
    standing.decide(&request(call, &standing.places)).verdict
}

fn check(policy: &str, permission: Permission, cases: &[(&str, Verdict)]) {
    let standing = standing(policy, permission);
    for (call, expected) in cases {
        assert_eq!(verdict(&standing, call), *expected, "{call} under {{{policy}}} with {permission}");
    }
}

#[test]
fn permissions_move_questions_but_never_denials() {
    let calls = [
        "read a",
        "read .env",
        "write a",
        "write ../a",
        "write .git/hooks/x",
        "bash ls",
        "read ~/.ssh/id",
        "write /data/config.yaml",
    ];
    for (permission, verdicts) in [
        (Permission::Ask, [Ask, Ask, Ask, Ask, Ask, Ask, Deny, Deny]),
        (Permission::AutoRead, [Allow, Ask, Ask, Ask, Ask, Ask, Deny, Deny]),
        (Permission::AutoEdit, [Allow, Ask, Allow, Ask, Ask, Ask, Deny, Deny]),
        (Permission::AutoAll, [Allow, Allow, Allow, Allow, Allow, Allow, Deny, Deny]),
    ] {
        check("", permission, &calls.into_iter().zip(verdicts).collect::<Vec<_>>());
    }
}

#[test]
fn only_the_sessions_own_output_is_readable_in_the_data_folder() {
    let cases = [
        ("read /data/output/1/a", Allow),
        ("read /data/output/12/a", Deny),
        ("write /data/output/1/a", Deny),
        ("read /database", Allow),
    ];
    check("", Permission::AutoAll, &cases);
    check("", Permission::AutoAll, &[("read /proc/self/environ", Deny), ("bash echo x > /data/config.yaml", Deny)]);
}

#[test]
fn command_rules_judge_each_part() {
    let policy = "rules: {'bash(git *)': allow, 'bash(git push*)': deny, 'bash(echo*)': allow, 'bash(ls *)': allow, 'bash(git rebase*)': ask}";
    check(
        policy,
        Permission::AutoRead,
        &[
            ("bash echo \"a; b\"", Allow),
            ("bash ls . 2>/dev/null && ls", Allow),
            ("bash lsof", Ask),
            ("bash echo $(date)", Ask),
            ("bash echo a > b", Ask),
            ("bash PAGER=x git log", Ask),
            ("bash git rebase main", Ask),
            ("bash git $verb", Ask),
            ("bash git -C . push", Ask),
            ("bash git status; git push", Deny),
            ("bash sudo -u me /usr/bin/git 'push'", Deny),
            ("bash sh -c 'git push'", Deny),
            ("bash f() { git push; }; f", Deny),
        ],
    );
}

#[test]
fn path_rules_count_from_the_project_and_denied_names_count_anywhere() {
    let policy = "rules: {'write(docs/**)': allow, 'write(*.md)': allow, 'read(*.pem)': deny, 'read(~/diary)': ask}";
    let cases = [
        ("write docs/a/b", Allow),
        ("write docs/../b", Ask),
        ("write a.md", Allow),
        ("write ../a.md", Ask),
        ("read /etc/a/b.pem", Deny),
        ("read ~/diary/may", Ask),
    ];
    check(policy, Permission::AutoRead, &cases);
}

#[test]
fn a_grant_covers_calls_like_the_one_that_earned_it() {
    let mut standing = standing("", Permission::AutoRead);
    for call in ["bash cargo test -q | tail", "bash rm a", "write src/a.rs"] {
        let wanted = standing.decide(&request(call, &standing.places)).wanted;
        standing.grants.extend(wanted.into_iter().map(|grant| StoredGrant { grant, session: None }));
    }
    for (call, expected) in [
        ("bash cargo test --all", Allow),
        ("bash cargo publish", Ask),
        ("bash rm a", Allow),
        ("bash rm b", Ask),
        ("write b.rs", Allow),
        ("write .git/config", Ask),
    ] {
        assert_eq!(verdict(&standing, call), expected, "{call}");
    }
}

const COMMANDS: &[&str] = &[
    "ls",
    "ls -l a",
    "git status",
    "git push",
    "git $x",
    "rm a",
    "sudo rm a",
    "echo a > b",
    "echo $(rm a)",
    "eval a",
    "A=1 ls",
];
const PATHS: &[&str] = &["a", "docs/a", ".env", ".git/config", "../a", "~/.ssh/id"];
const RULES: &[&str] = &[
    "bash",
    "bash(ls*)",
    "bash(git *)",
    "bash(git push*)",
    "bash(rm*)",
    "bash(echo*)",
    "read",
    "read(.env)",
    "write",
    "write(docs/**)",
    "edit(a)",
];

fn any_standing() -> impl Strategy<Value = (String, Vec<(&'static str, &'static str)>, Permission)> {
    let verdict = || prop::sample::select(Verdict::WORDS);
    let classes = (verdict(), verdict(), verdict())
        .prop_map(|(read, write, exec)| format!("read: {read}, write: {write}, exec: {exec}"));
    let rules = prop::collection::btree_map(prop::sample::select(RULES), verdict(), 0..5)
        .prop_map(|rules| rules.into_iter().collect());
    (classes, rules, prop::sample::select(Permission::WORDS).prop_map(|word| word.parse().unwrap()))
}

fn any_call() -> impl Strategy<Value = String> {
    let file = (prop::sample::select(&["read", "write"][..]), prop::sample::select(PATHS))
        .prop_map(|(tool, path)| format!("{tool} {path}"));
    file.boxed().prop_union(prop::sample::select(COMMANDS).prop_map(|command| format!("bash {command}")).boxed())
}

fn with_rules(classes: &str, rules: &[(&str, &str)], permission: Permission) -> Standing {
    let rules: Vec<_> = rules.iter().map(|(rule, verdict)| format!("'{rule}': {verdict}")).collect();
    standing(&format!("{classes}, rules: {{{}}}", rules.join(", ")), permission)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..crate::model::seeded() })]

    #[test]
    fn a_deny_rule_never_loosens((classes, mut rules, permission) in any_standing(), denied in prop::sample::select(RULES), call in any_call()) {
        rules.retain(|(rule, _)| *rule != denied);
        let before = verdict(&with_rules(&classes, &rules, permission), &call);
        rules.push((denied, "deny"));
        prop_assert!(verdict(&with_rules(&classes, &rules, permission), &call) >= before);
    }

    #[test]
    fn a_compound_command_is_as_strict_as_each_part(
        (classes, rules, permission) in any_standing(),
        parts in prop::collection::vec(prop::sample::select(COMMANDS), 2..4),
        joint in prop::sample::select(&["; ", " && ", " || ", " | ", " & ", "\n"][..]),
    ) {
        let standing = with_rules(&classes, &rules, permission);
        let whole = verdict(&standing, &format!("bash {}", parts.join(joint)));
        for part in parts {
            prop_assert!(whole >= verdict(&standing, &format!("bash {part}")), "{}", part);
        }
    }

    #[test]
    fn chat_and_plan_modes_change_nothing((classes, rules, permission) in any_standing(), call in any_call(), is_chat: bool) {
        let standing = Standing { mode: if is_chat { Mode::Chat } else { Mode::Plan }, ..with_rules(&classes, &rules, permission) };
        prop_assert!(call.starts_with("read") || verdict(&standing, &call) == Deny);
    }
}
