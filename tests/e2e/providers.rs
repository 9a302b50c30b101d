//! Finding a model, its errors, and the state that it wants back.

use tomo_tests::fake::{KEY, Vendor, unreachable_url};
use tomo_tests::*;

#[test]
fn a_key_in_the_environment_is_enough() {
    for (dialect, vendor) in [(Dialect::Anthropic, "ANTHROPIC"), (Dialect::OpenAi, "OPENAI")] {
        let world = World::unconfigured(dialect);
        world.model.script([Reply::text("Hello!")]);
        let client = world.tomo(["-p", "Hi!"]).env(&format!("{vendor}_API_KEY"), KEY);
        assert_eq!(client.env(&format!("{vendor}_BASE_URL"), world.model.base_url()).run().ok().stdout, "Hello!\n");
    }
}

#[test]
fn a_running_local_server_is_enough() {
    let world = World::unconfigured(Dialect::OpenAi);
    world.model.quirks(|quirks| quirks.keyless = true);
    for variable in ["LLAMACPP_BASE_URL", "OLLAMA_BASE_URL", "LMSTUDIO_BASE_URL", "VLLM_BASE_URL"] {
        world.model.script([Reply::text("Hello!")]);
        assert_eq!(world.tomo(["-p", "Hi!"]).env(variable, world.model.base_url()).run().ok().stdout, "Hello!\n");
        assert_eq!(world.model.last().body["model"], Dialect::OpenAi.model());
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
fn a_providers_error_reaches_the_user_and_the_session_goes_on() {
    for world in World::each_dialect() {
        for (status, message) in [(400, "Your credit balance is too low"), (403, "Not in your region")] {
            world.model.script([Reply::error(status, message)]);
            world.run(["-p", "Hi!", "-s", "main"]).exits(1).stderr.assert_has(message);
        }
        world.run(["-p", "Hi!", "-s", "main", "-m", "fake/misspelt"]).exits(1).stderr.assert_has("misspelt");
        assert_eq!(world.model.take_refusals()[0].status, 404);
        world.assert_session_goes_on();
    }
}

#[test]
fn a_rejected_key_is_reported_and_never_shown_or_stored() {
    const WRONG: &str = "sk-wrong-0123456789abcdef";
    for world in World::each_dialect() {
        let ran = world.tomo(["-p", "Hi!"]).env("FAKE_API_KEY", WRONG).run().exits(1);
        ran.printed().assert_has("key").assert_lacks(WRONG);
        assert_eq!(world.model.take_refusals().len(), 1);
        assert!(world.stored_copies(WRONG).is_empty());
    }
}

#[test]
fn a_server_that_is_down_is_named() {
    let world = World::new();
    let address = unreachable_url();
    world.configure(&format!("  down: {{type: openai, base_url: '{address}/v1'}}\n"));
    let ran = world.run(["-p", "Hi!", "-m", "down/model"]).exits(1);
    ran.stderr.assert_has(address.trim_start_matches("http://"));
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
        other.script([Reply::text("Fine.")]);
        world.start(json!({"model": "other/small-model"})).end().completed();
    }
}

#[test]
fn thinking_goes_back_unchanged_and_is_dropped_for_good_once_it_is_refused() {
    let world = World::speaking(Dialect::Anthropic);
    let thought = Part::Thinking("Né, \"quoted\"\n🍅".into());
    world.model.script([Reply::text("Four.").thinking("Né, \"quoted\"\n🍅")]);
    assert_eq!(world.say("Two and two?").completed().text, "Four.");
    world.assert_session_goes_on();
    assert!(world.model.last().parts.contains(&thought));

    world.model.script([Reply::error(400, "messages.1.content.0: Invalid `signature` in `thinking` block")]);
    world.assert_session_goes_on();
    world.restart();
    world.assert_session_goes_on();
    assert!(world.model.requests()[3..].iter().all(|request| !request.parts.contains(&thought)));
}
