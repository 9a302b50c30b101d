//! Finding a model, its errors, and the state that it wants back.

use tomo_tests::fake::{KEY, Vendor, unreachable_url};
use tomo_tests::*;

/// A world with no config, whose model stands in for a preset through that preset's address variable.
fn standing_in(preset: &str, dialect: Dialect, vendor: Option<Vendor>) -> (World, impl Fn(&World, &[&str]) -> Program) {
    let (world, variable) = (World::unconfigured(dialect), format!("{}_BASE_URL", preset.to_uppercase()));
    println!("standing in for {preset}");
    world.model.quirks(|quirks| (quirks.vendor, quirks.serves_any_model) = (vendor, true));
    world.model.answer(|request| match request.results_this_turn() {
        0 if !request.tools.is_empty() => Reply::call("read", json!({"path": "."})).thinking("Look first."),
        _ => Reply::text("Hello!").thinking("Now greet."),
    });
    (world, move |world, args| world.tomo(args.iter().copied()).env(&variable, world.model.base_url()))
}

#[test]
fn a_key_in_the_environment_is_enough_for_every_cloud_preset() {
    for (preset, vendor) in [
        ("anthropic", None),
        ("gemini", Some(Vendor::Gemini)),
        ("openrouter", Some(Vendor::OpenRouter)),
        ("mistral", Some(Vendor::Mistral)),
        ("deepseek", Some(Vendor::DeepSeek)),
        ("groq", None),
        ("together", None),
        ("xai", None),
        ("fireworks", None),
        ("perplexity", None),
    ] {
        let dialect = if preset == "anthropic" { Dialect::Anthropic } else { Dialect::OpenAi };
        let ((world, tomo), variable) = (standing_in(preset, dialect, vendor), preset.to_uppercase() + "_API_KEY");
        world.model.quirks(|quirks| quirks.refuses_tools = preset == "perplexity");
        let named = ["-p", "Hi!", "-s", "main", "-m", &format!("{preset}/{}", dialect.model())];
        tomo(&world, &named).run().exits(1).stderr.assert_has(&variable);
        for args in [&named[..4], &named] {
            assert_eq!(tomo(&world, args).env(&variable, KEY).run().ok().stdout, "Hello!\n");
        }
    }
}

#[test]
fn openai_at_another_address_gets_chat_completions_until_a_model_needs_responses() {
    let (mut world, tomo) = standing_in("openai", Dialect::OpenAi, None);
    world.env.insert("OPENAI_API_KEY", KEY.into());
    let ask = |model: &[&str]| {
        assert_eq!(tomo(&world, &[&["-p", "Hi!", "-s", "main"], model].concat()).run().ok().stdout, "Hello!\n");
        world.model.last().target.clone()
    };
    assert_eq!([ask(&[]), ask(&[])], ["/v1/responses"; 2]);
    assert_eq!(world.model.take_refusals().len(), 1);
    assert_eq!(ask(&["-m", "openai/gpt-4o"]), "/v1/chat/completions");
}

#[test]
fn a_running_local_server_is_enough() {
    for (preset, dialect, vendor) in [
        ("llamacpp", Dialect::OpenAi, Some(Vendor::LlamaCpp)),
        ("lmstudio", Dialect::OpenAi, Some(Vendor::LmStudio)),
        ("vllm", Dialect::OpenAi, Some(Vendor::Vllm)),
        ("ollama", Dialect::Ollama, None),
    ] {
        let (world, tomo) = standing_in(preset, dialect, vendor);
        world.model.quirks(|quirks| quirks.keyless = true);
        assert_eq!(tomo(&world, &["-p", "Hi!"]).run().ok().stdout, "Hello!\n");
        assert_eq!(world.model.last().body["model"], dialect.model());
    }
}

#[test]
fn a_model_that_takes_no_tools_still_talks_and_the_user_is_told() {
    for (dialect, vendor, refusals) in [(Dialect::Ollama, None, 0), (Dialect::OpenAi, Some(Vendor::Vllm), 1)] {
        let (able, world) = (Fake::new(Dialect::Responses), World::speaking(dialect));
        world.configure(&format!("  able: {}\n", able.provider(KEY)));
        world.model.quirks(|quirks| (quirks.vendor, quirks.refuses_tools) = (vendor, true));
        world.model.script([Reply::text("Hello!")]);
        world.say("Hi!").completed().notices().assert_has("tools");

        world.write("note", "Buy milk.");
        able.script([Reply::call("read", json!({"path": "note"})), Reply::text("Read.")]);
        world.start(json!({"model": "able/gpt-6-luna"})).end().completed();
        world.model.script([Reply::text("Milk.")]);
        world.start(json!({"model": format!("fake/{}", dialect.model())})).end().completed();
        world.model.last().user_texts().concat().assert_has("Buy milk.");
        assert_eq!(world.model.take_refusals().len(), refusals);
    }
}

#[test]
fn with_no_model_anywhere_the_error_says_how_to_get_one() {
    let world = World::unconfigured(Dialect::OpenAi);
    world.run(["-p", "Hi!"]).exits(1).stderr.assert_has("tomo onboard");
}

#[test]
fn a_model_name_is_split_at_the_first_slash() {
    let world = World::new();
    world.model.script([Reply::text("Hello!")]);
    world.run(["-p", "Hi!", "--model", "fake/vendor/large-model"]).ok();
    assert_eq!(world.model.last().body["model"], "vendor/large-model");
}

#[test]
fn a_providers_error_reaches_the_user_with_its_fix_and_the_session_goes_on() {
    for world in World::all_dialects() {
        for (status, message, fix) in
            [(400, "Your credit balance is too low", "top it up"), (403, "Not in your region", "another model")]
        {
            world.model.script([Reply::error(status, message)]);
            world.run(["-p", "Hi!", "-s", "main"]).exits(1).stderr.assert_has(message).assert_has(fix);
        }
        let ran = world.run(["-p", "Hi!", "-s", "main", "-m", "fake/misspelt"]).exits(1);
        ran.stderr.assert_has("misspelt").assert_has("tomo models");
        assert!(world.model.take_refusals().iter().all(|refusal| refusal.status == 404));
        world.assert_session_goes_on();
    }
}

#[test]
fn each_vendors_form_of_error_is_understood() {
    use Vendor::*;
    for vendor in [Gemini, DeepSeek, OpenRouter, Mistral, LlamaCpp, Vllm, LmStudio] {
        let world = World::new();
        world.write(world.config_path(), world.config_text("").replace("fake", &format!("{vendor:?}").to_lowercase()));
        world.model.quirks(|quirks| quirks.vendor = Some(vendor));
        world.model.script([Reply::error(402, "Nothing left"), Reply::text("Half").then_error(502, "It fell over")]);
        world.say("Hi!").failure().assert_has("Nothing left").assert_has("top it up").assert_lacks("{");
        world.say("Hi!").failure().assert_has("It fell over").assert_lacks("{");
        world.tomo(["-p", "Hi!"]).env("FAKE_API_KEY", "sk-wrong").run().exits(1).stderr.assert_has("rejected the key");
        assert_eq!(world.model.take_refusals().len(), 1);
    }
}

#[test]
fn a_rejected_key_is_reported_and_never_retried_shown_or_stored() {
    const WRONG: &str = "sk-wrong-0123456789abcdef";
    for world in World::all_dialects() {
        world.configure_model("retries: 3", "");
        world.socket();
        let ran = world.tomo(["-p", "Hi!", "-s", "main"]).env("FAKE_API_KEY", WRONG).run().exits(1);
        ran.printed().assert_has("rejected the key").assert_has("tomo setup").assert_lacks(WRONG);
        // Ollama is first asked about the model.
        assert_eq!(world.model.take_refusals().len(), 1 + usize::from(world.model.dialect == Dialect::Ollama));
        assert!(world.stored_copies(WRONG).is_empty());
        world.assert_session_goes_on();
    }
}

#[test]
fn a_server_that_is_down_is_named_and_the_session_goes_on() {
    let (world, address) = (World::new(), unreachable_url());
    for kind in ["openai", "anthropic", "openai-responses", "ollama"] {
        world.configure(&format!("  down: {{type: {kind}, base_url: '{address}/v1'}}\n"));
        let ran = world.run(["-p", "Hi!", "-s", "main", "-m", "down/model"]).exits(1);
        ran.stderr.assert_has(&address).assert_has("refused").assert_has("server is running");
        world.assert_session_goes_on();
    }
}

#[test]
fn one_session_moves_through_every_dialect_and_each_provider_gets_back_only_its_own_reasoning() {
    // Each provider, and what marks its opaque data in a request.
    let providers = [
        ("claude", Dialect::Anthropic, None, r#""type":"thinking""#),
        ("gpt", Dialect::Responses, None, "gAAAAB"),
        ("deepseek", Dialect::OpenAi, Some(Vendor::DeepSeek), r#""reasoning_content":"Weighing"#),
        ("ollama", Dialect::Ollama, None, r#""thinking":"Thought of ollama"#),
        ("gemini", Dialect::OpenAi, Some(Vendor::Gemini), r#""thought_signature":"5765"#),
        ("openrouter", Dialect::OpenAi, Some(Vendor::OpenRouter), "reasoning.text"),
        ("mistral", Dialect::OpenAi, Some(Vendor::Mistral), ""),
        ("second-claude", Dialect::Anthropic, None, r#""type":"thinking""#),
        ("second-gpt", Dialect::Responses, None, "gAAAAB"),
    ];
    let (world, fakes) = (World::new(), providers.map(|(_, dialect, ..)| Fake::new(dialect)));
    let entries = providers
        .iter()
        .zip(&fakes)
        .map(|((name, ..), fake)| format!("  {name}: {}\n", fake.provider_with(KEY, "context_window: 131072")));
    world.configure(&entries.collect::<String>());
    world.write("dot.gif", images::bytes(images::GIF));
    let mut turns = 0;
    for lap in 0..2 {
        for ((name, dialect, vendor, _), fake) in providers.iter().zip(&fakes) {
            fake.quirks(|quirks| quirks.vendor = *vendor);
            let (thought, look) = (format!("Thought of {name}."), |path| json!({"path": path}));
            let round = Reply::text("Looking.").and_call("read", look("dot.gif")).and_call("read", look("missing"));
            fake.script([round.thinking(&thought), Reply::text(format!("Seen by {name}.")).thinking(&thought)]);
            let ended =
                world.start(json!({"model": format!("{name}/{}", dialect.model()), "images": [images::PNG]})).end();
            assert_eq!(
                (ended.outcomes(), ended.notices()),
                (vec!["done".into(), "failed".into()], "".into()),
                "{name}"
            );
            assert_eq!(ended.completed().text, format!("Seen by {name}."));
            turns += 1;
            assert_eq!(
                [fake.last().results().len(), fake.last().images().len()],
                [2 * turns; 2],
                "{name} in lap {lap}"
            );
        }
        world.restart();
    }
    for ((name, _, _, own), fake) in providers.iter().zip(&fakes) {
        let requests = fake.requests();
        requests.windows(2).for_each(|pair| pair[1].assert_extends(&pair[0]));
        let [first, after_restart] = [0, 2].map(|index| String::from_utf8_lossy(&requests[index].raw));
        after_restart.assert_has(own);
        for (other, _, _, mark) in providers.iter().filter(|(other, .., mark)| other != name && !mark.is_empty()) {
            first.assert_lacks(mark);
            after_restart.assert_lacks(&format!("Thought of {other}."));
            assert!(mark == own || !after_restart.contains(mark), "{name} was sent what {other} made");
        }
    }
    fakes[1].last().body.assert_has(r#""phase":"commentary""#).assert_has(r#""phase":"final_answer""#);
}

#[test]
fn opaque_reasoning_goes_back_to_its_own_provider_across_a_restart_and_to_no_other() {
    for reasoning in [Vendor::DeepSeek, Vendor::Gemini] {
        let (other, world) = (Fake::new(Dialect::OpenAi), World::new());
        world.configure(&format!("  other: {}\n", other.provider(KEY)));
        world.model.quirks(|quirks| quirks.vendor = Some(reasoning));
        let round = Reply::call("read", json!({"path": "."})).and_call("grep", json!({}));
        world.model.script([round, Reply::text("Nothing here.")]);
        let ended = world.say("Look.").completed();
        assert_eq!(ended.outcomes(), ["done", "done"]);
        json!(ended.events).assert_lacks("Weighing");

        world.restart();
        world.assert_session_goes_on();
        world.model.last().body.assert_has_any(&["weighing", r#""thought_signature":"5765"#]);
        other.script([Reply::text("Fine.")]);
        world.start(json!({"model": "other/small-model"})).end().completed();
    }
}

#[test]
fn thinking_goes_back_unchanged_and_is_dropped_for_good_once_it_is_refused() {
    for (dialect, refusal) in [
        (Dialect::Anthropic, "messages.1.content.0: Invalid `signature` in `thinking` block"),
        (Dialect::Responses, "The encrypted content for item rs_1 could not be verified."),
    ] {
        let world = World::speaking(dialect);
        let thought = Part::Thinking("Né, \"quoted\"\n🍅".into());
        world.model.script([Reply::text("Four.").thinking("Né, \"quoted\"\n🍅")]);
        assert_eq!(world.say("Two and two?").completed().text, "Four.");
        world.assert_session_goes_on();
        assert!(world.model.last().parts.contains(&thought));

        world.model.script([Reply::error(400, refusal)]);
        world.assert_session_goes_on();
        world.restart();
        world.assert_session_goes_on();
        assert!(world.model.requests()[3..].iter().all(|request| !request.parts.contains(&thought)));
    }
}

#[test]
fn thinking_that_never_got_its_signature_is_not_sent_back() {
    let world = World::speaking(Dialect::Anthropic);
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let events = [
        start(0, json!({"type": "thinking", "thinking": "Unsigned.", "signature": ""})),
        start(1, json!({"type": "text", "text": "Four."})),
        json!({"type": "message_stop"}),
    ];
    for count in 1..=events.len() {
        let stream: String = events[..count].iter().map(|event| format!("data: {event}\n\n")).collect();
        world.model.script([Reply::raw(200, "text/event-stream", stream)]);
        world.say("Two and two?").is(if count == events.len() { "completed" } else { "failed" });
        world.assert_session_goes_on();
        world.model.last().body.assert_lacks("Unsigned.");
    }
}

#[test]
fn another_model_of_the_same_provider_takes_over_a_history_with_thinking() {
    let world = World::speaking(Dialect::Anthropic);
    world.model.answer(|_| Reply::text("Yes.").thinking("Hm."));
    for model in ["claude-fable-5-1", "claude-opus-5-5", "claude-fable-5-1"] {
        assert_eq!(world.start(json!({"model": format!("fake/{model}")})).end().completed().notices(), "");
    }
}
