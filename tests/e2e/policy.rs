//! `tomo approvals`, `tomo policy` and the internet flags.

use tomo_tests::*;

/// Starts a turn in `session` that asks about `command`, and returns it with the question's id.
fn asking(world: &World, session: &str, command: &str) -> (Turn, String) {
    world.model.script([Reply::bash(command)]);
    world.model.answer(|_| Reply::text("Done."));
    let mut turn = world.start(json!({"session": session}));
    let id = turn.next("question")["approval"]["id"].as_text().into_owned();
    (turn, id)
}

fn explain(world: &World, command: &str, flags: &[&str]) -> Value {
    let call = json!({"command": command}).to_string();
    world.run(["policy", "explain", "bash", &call, "--json"].iter().chain(flags).copied()).ok().json()
}

#[test]
fn a_question_is_listed_whole_and_answered_by_its_id() {
    let world = World::new();
    world.run(["approvals"]).ok().stdout.assert_has("no approvals");
    assert_eq!(world.run(["approvals", "list", "--json"]).ok().json(), json!([]));

    let long = format!("echo {}end", "long ".repeat(200));
    let (turn, id) = asking(&world, "garden", &format!("{long}\ntouch ran # \u{200b}\x1b[2J"));
    let listed = world.run(["approvals"]).ok().stdout;
    listed.assert_has(&id).assert_has("garden").assert_has("policy.exec is ask").assert_has(&long);
    listed.assert_has(r"touch ran # \u{200b}\u{1b}[2J").assert_has("--session");
    assert_eq!(world.run(["approvals", "--json"]).ok().json()[0]["id"], id);

    world.run(["approvals", "allow", "00000000"]).exits(1).stderr.assert_has("tomo approvals");
    world.run(["approvals", "allow", &id, "--session", "--always"]).exits(2);
    assert!(!world.has("ran"));
    world.run(["approvals", "allow", &id]).ok().stdout.assert_has("allowed once");
    assert_eq!(turn.end().completed().outcomes(), ["done"]);
    assert!(world.has("ran"));
    world.run(["approvals", "deny", &id]).exits(1);
    assert_eq!(world.run(["policy", "grants", "--json"]).ok().json(), json!([]));
}

#[test]
fn a_denial_gives_the_model_its_reason() {
    let world = World::new();
    let (turn, id) = asking(&world, "main", "touch ran");
    world.run(["approvals", "deny", &id, "--reason", "Use make."]).ok();
    turn.end().completed().results().remove(0).is("refused").assert_has("Use make.");
    assert!(!world.has("ran"));
}

#[test]
fn the_id_may_be_left_out_only_on_a_terminal_that_has_shown_the_only_question() {
    let world = World::new();
    let (first, _) = asking(&world, "first", "touch first");
    let (second, id) = asking(&world, "second", "touch second");
    world.tomo(["approvals", "allow"]).in_terminal().finish().exits(1).stdout.assert_has("2 questions");
    world.run(["approvals", "deny", &id]).ok();
    second.end().completed();

    world.tomo(["approvals", "allow"]).stdin("y\n").run().exits(1).stderr.assert_has("id");
    for (keys, code) in [("\r", 1), ("y\r", 0)] {
        let mut terminal = world.tomo(["approvals", "allow"]).in_terminal();
        terminal.wait_for("[y/N]").assert_has("touch first");
        assert!(!world.has("first"));
        terminal.type_keys(keys);
        terminal.finish().exits(code);
    }
    first.end().completed();
    assert!(world.has("first") && !world.has("second"));
}

#[test]
fn the_answer_to_a_replaced_question_allows_nothing() {
    let world = World::new();
    let (shown, _) = asking(&world, "main", "touch shown");
    let mut terminal = world.tomo(["approvals", "allow"]).in_terminal();
    terminal.wait_for("[y/N]");
    shown.cancel();
    let (unseen, _) = asking(&world, "main", "touch unseen");
    terminal.type_keys("y\r");
    terminal.finish().exits(1);
    unseen.cancel();
    assert!(!world.has("shown") && !world.has("unseen"));
}

#[test]
fn lasting_answers_are_listed_and_revoked() {
    let world = World::new();
    world.run(["policy", "grants"]).ok().stdout.assert_has("no grants");
    let decisions = || [&["-s", "main"][..], &[]].map(|flags| explain(&world, "git status", flags)["decision"].take());
    for (flag, expected) in [("--session", ["allow", "ask"]), ("--always", ["allow", "allow"])] {
        let (turn, id) = asking(&world, "main", "git status");
        world.run(["approvals", "allow", &id, flag]).ok();
        turn.end().completed();
        assert_eq!(decisions(), expected, "{flag}");
        world.run(["policy", "grants"]).ok().stdout.assert_has("ALLOWS").assert_has(world.project.to_str().unwrap());

        let grants = world.run(["policy", "grants", "--json"]).ok().json();
        let ids: Vec<_> = grants.as_array().unwrap().iter().map(|grant| grant["id"].to_string()).collect();
        let revoke = || ["policy", "revoke"].into_iter().chain(ids.iter().map(String::as_str));
        world.run(revoke().chain(["999"])).exits(1).stderr.assert_has("999");
        assert_eq!(decisions(), expected, "a mistyped id revokes nothing");
        world.run(revoke()).ok().stdout.assert_has("revoked");
        assert_eq!(decisions(), ["ask", "ask"]);
    }
}

#[test]
fn explain_names_the_rule_and_runs_nothing() {
    let world = World::new();
    world.configure("policy: {rules: {\"bash(touch *)\": allow, \"bash(rm *)\": deny}}\n");
    for (command, flags, decision, reason) in [
        ("touch ran", &[][..], "allow", "bash(touch *)"),
        (r#"touch "a; rm b" 2>/dev/null"#, &[], "allow", "bash(touch *)"),
        ("touch ran && rm x", &["--permission", "auto-all"], "deny", "bash(rm *)"),
        ("touch ran | make", &[], "ask", "policy.exec"),
        ("make", &["--permission", "auto-all"], "allow", "auto-all"),
        ("touch ran", &["--mode", "plan"], "deny", "plan"),
    ] {
        let explained = explain(&world, command, flags);
        assert_eq!(explained["decision"], decision, "{command}: {explained}");
        explained["reason"].assert_has(reason);
    }
    let shown = world.run(["policy", "explain", "bash", r#"{"command": "make"}"#]).ok().stdout;
    shown.assert_has("ask").assert_has("policy.exec").assert_has("`always` covers");
    assert!(!world.has("ran") && world.model.requests().is_empty());
    assert_eq!(world.run(["audit", "verify", "--json"]).ok().json()["records"], 0);

    world.run(["policy", "explain", "bsh", "{}"]).exits(1).stderr.assert_has("`bash`");
    world.run(["policy", "explain", "bash", "{}"]).exits(1).stderr.assert_has("command");
    world.run(["policy", "explain", "bash", "ls"]).exits(2).stderr.assert_has("object");
    world.run(["policy", "explain", "read", r#"{"path": "."}"#, "-s", "absent"]).exits(1).stderr.assert_has("absent");
}

#[test]
fn explain_counts_a_sessions_labels() {
    let world = World::new();
    world.configure("policy: {exec: allow}\n");
    world.model.script([Reply::text("Read.")]);
    world.tomo(["-p", "Read this.", "-s", "piped"]).stdin("Someone else's words.").run().ok();
    assert_eq!(explain(&world, "make", &[])["decision"], "allow");
    let labelled = explain(&world, "make", &["-s", "piped"]);
    assert_eq!((&labelled["decision"], &labelled["labels"]), (&json!("ask"), &json!(["untrusted", "private"])));
}

#[test]
fn the_internet_flags_override_the_config_for_a_prompt_and_a_chat() {
    let world = World::new();
    for (enabled, flag, runs) in [
        (true, None, true),
        (true, Some("--no-internet-access"), false),
        (false, None, false),
        (false, Some("--internet-access"), true),
    ] {
        world.configure(&format!("internet: {{enabled: {enabled}}}\n"));
        for door in ["-p", "chat"] {
            let call = Reply::call("bash", json!({"command": "touch ran", "access": "network"}));
            world.model.script([call, Reply::text("Done.")]);
            world.run([door, "Go.", "--permission", "auto-all"].into_iter().chain(flag)).ok();
            assert_eq!(std::fs::remove_file(world.project.join("ran")).is_ok(), runs, "{enabled} {flag:?} {door}");
        }
    }
    world.run(["-p", "Go.", "--internet-access", "--no-internet-access"]).exits(2);
}
