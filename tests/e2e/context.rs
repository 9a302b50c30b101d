//! What the model is sent: a prefix that only grows, and what rides in it.

use tomo_tests::*;

#[test]
fn the_first_request_is_small_and_offers_the_tools() {
    for world in World::all_dialects() {
        world.model.script([Reply::text("Hello!")]);
        world.run(["-p", "Hi!"]).ok();
        let request = world.model.last();
        for tool in ["bash", "read", "grep", "write", "edit", "web_fetch", "web_search", "plan"] {
            assert!(request.tools.iter().any(|name| name == tool), "{tool} is not among {:?}", request.tools);
        }
        assert!(!request.system.is_empty() && request.bytes <= 4000, "{} bytes", request.bytes);
    }
}

#[test]
fn the_time_rides_in_the_message_and_not_in_the_system_text() {
    let world = World::new();
    let year = || world.program("date", ["+%Y"]).run().ok().stdout.trim().to_owned();
    let before = year();
    world.assert_session_goes_on();
    let request = world.model.last();
    let message = request.user_texts().concat();
    assert!(message.starts_with("Are you there?"));
    message.assert_has_any(&[&before, &year()]);
    request.system.assert_lacks(&format!("{before}-"));
}

#[test]
fn the_prompt_only_grows_whatever_changes_between_turns() {
    for world in World::all_dialects() {
        world.write("AGENTS.md", "Use tabs.");
        let elsewhere = world.write("sub/file", "").parent().unwrap().to_owned();
        world.model.answer(|request| match request.results_this_turn() {
            0 => Reply::text("Looking.").and_call("read", json!({"path": "."})).thinking("Look first."),
            _ => Reply::text("Seen.").thinking(""),
        });
        world.say("One.").completed();
        world.restart();
        world.say("Two, after a restart.").completed();
        world.write("AGENTS.md", "Use spaces.");
        world.say("Three, with new instructions.").completed();
        world.model.last().user_texts().concat().assert_has("Use spaces.");
        world.crash();
        world.start(json!({"text": "Four, in another mode.", "mode": "chat"})).end().completed();
        world.start(json!({"text": "Five, in another folder.", "cwd": elsewhere})).end().completed();
        world.model.last().user_texts().concat().assert_has(elsewhere.to_str().unwrap());

        let requests = world.model.requests();
        assert_eq!(requests.len(), 10);
        requests.windows(2).for_each(|pair| pair[1].assert_extends(&pair[0]));
    }
}

#[test]
fn anthropic_is_asked_to_cache_the_system_text_and_the_whole_prompt() {
    let world = World::speaking(Dialect::Anthropic);
    for _ in 0..6 {
        world.assert_session_goes_on();
        let body = &world.model.last().body;
        assert_eq!([&body["cache_control"], &body["system"][0]["cache_control"]], [&json!({"type": "ephemeral"}); 2]);
    }
}

#[test]
fn openrouter_is_asked_to_cache_only_the_models_that_need_asking() {
    let world = World::new();
    world.configure(&format!("  openrouter: {}\n", world.model.provider(fake::KEY)));
    world.model.quirks(|quirks| (quirks.vendor, quirks.serves_any_model) = (Some(fake::Vendor::OpenRouter), true));
    for (model, is_marked) in [("anthropic/claude-sonnet-5", true), ("vendor/large-model", false)] {
        world.model.script([Reply::text("Hello!")]);
        world.start(json!({"model": format!("openrouter/{model}")})).end().completed();
        assert_eq!(world.model.last().body["cache_control"].is_object(), is_marked);
    }
}

#[test]
fn agents_files_from_the_project_root_down_to_the_directory_are_included() {
    let world = World::new();
    world.write("../AGENTS.md", "Above the project.");
    world.write("AGENTS.md", "At the root.");
    world.write("crates/AGENTS.md", "In the middle.");
    world.write("docs/AGENTS.md", "In a sibling.");
    world.write("crates/core/src/AGENTS.md", "Further down.");
    world.write("crates/core/AGENTS.md", "In the directory.");
    world.model.script([Reply::text("Understood.")]);
    world.tomo(["-p", "Hi!"]).cwd(world.project.join("crates/core")).run().ok();

    let sent = world.model.last().body.to_string();
    sent.assert_lacks("Above the project.").assert_lacks("In a sibling.").assert_lacks("Further down.");
    assert!(["At the root.", "In the middle.", "In the directory."].map(|text| sent.find(text).unwrap()).is_sorted());
}

#[test]
fn an_agents_file_that_is_a_pipe_or_leads_to_a_secret_is_not_read() {
    let world = World::new();
    let key = world.write(world.home.join(".ssh/id_ed25519"), "private key material");
    std::os::unix::fs::symlink(key, world.project.join("AGENTS.md")).unwrap();
    world.program("bash", ["-c", "mkdir sub && mkfifo sub/AGENTS.md"]).run().ok();
    world.model.script([Reply::text("Hello.")]);
    world.start(json!({"cwd": world.project.join("sub")})).end().completed();
    world.model.last().body.assert_lacks("private key material");
}

#[test]
fn a_session_moves_between_dialects_with_its_history_intact() {
    let (anthropic, world) = (Fake::new(Dialect::Anthropic), World::new());
    world.configure(&format!("  other: {}\n", anthropic.provider(fake::KEY)));
    let on_anthropic = json!({"model": format!("other/{}", Dialect::Anthropic.model())});
    let look = || Reply::call("read", json!({"path": "."}));

    // Some servers use ids that Anthropic refuses, and give every call the same one.
    let odd = || look().with_id("functions.read:0");
    world.model.script([odd(), odd(), Reply::text("From the first.")]);
    world.say("Look twice.").completed();
    anthropic.script([look().thinking("A private thought."), Reply::text("From the second.")]);
    world.start(on_anthropic.clone()).end().completed();
    assert_eq!(anthropic.last().results().len(), 3);

    world.assert_session_goes_on();
    world.model.last().body.assert_has("From the second.").assert_lacks("signature");
    anthropic.script([Reply::text("Back again.")]);
    world.start(on_anthropic).end().completed();
}

#[test]
fn an_agents_file_that_is_garbled_or_leads_nowhere_is_told_of() {
    let world = World::new();
    world.model.answer(|_| Reply::text("Yes."));
    let path = world.write("AGENTS.md", b"Say caf\xe9.");
    world.say("Hi.").completed().notices().assert_has("AGENTS.md").assert_has("save it as UTF-8");
    std::fs::remove_file(&path).and_then(|()| std::os::unix::fs::symlink("moved.md", &path)).unwrap();
    world.say("Hi.").completed().notices().assert_has("AGENTS.md").assert_has("No such file");
}
