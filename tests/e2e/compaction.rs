//! Conversations that outgrow the model's window.

use std::sync::{Arc, Mutex};

use tomo_tests::fake::{KEY, Vendor};
use tomo_tests::*;

const SUMMARY: &str = "So far the user had files read.";

fn wants_summary(request: &Request) -> bool {
    request.user_texts().last().is_some_and(|text| text.contains("Summarise it"))
}

/// Reads two files when it is told to, and writes summaries.
fn reader(request: &Request) -> Reply {
    let read = |path| json!({"path": path});
    match request.user_texts().last() {
        _ if wants_summary(request) => Reply::text(SUMMARY),
        Some(text) if text.contains("Read") && request.results_this_turn() == 0 => {
            Reply::call("read", read("a")).and_call("read", read("b")).thinking("Both.")
        }
        _ => Reply::text("Done.").thinking("Enough."),
    }
}

/// Gives the world's model this window, and `reader`'s ways.
fn narrowed(world: World, window: usize) -> World {
    world.write("a", "alpha ".repeat(150));
    world.write("b", "beta ".repeat(90));
    world.model.quirks(|quirks| (quirks.window, quirks.counts_tokens) = (Some(window), true));
    world.model.answer(reader);
    world
}

/// Has files read in this many turns, and returns the notices.
#[track_caller]
fn read_on(world: &World, turns: usize) -> String {
    (0..turns).map(|number| world.say(&format!("Read {number}.")).completed().notices()).collect()
}

fn compact(world: &World) -> Ended {
    world.start(json!({"text": "", "compact": true})).end()
}

/// Watches a run of requests, and counts the compactions in it and the requests that rewrote their past without one.
#[derive(Default)]
struct Watch {
    previous: Option<Vec<u8>>,
    summaries: usize,
    extensions: usize,
    rewrites: usize,
}

#[test]
fn two_thousand_turns_fit_eight_thousand_tokens_and_only_a_compaction_changes_earlier_bytes() {
    let (world, fakes) = (narrowed(World::new(), 8000), Dialect::ALL.map(Fake::new));
    let entry = |fake: &Fake| {
        format!("  {:?}: {}\n", fake.dialect, fake.provider_with(KEY, "retries: 0, context_window: 8000"))
    };
    world.configure(&(fakes.iter().map(entry).collect::<String>().to_lowercase() + "limits: {daily_usd: 1000}\n"));
    for fake in &fakes {
        fake.quirks(|quirks| {
            (quirks.window, quirks.counts_tokens, quirks.one_write, quirks.forgetful) = (Some(8000), true, true, true);
        });
        let watch = Arc::new(Mutex::new(Watch::default()));
        let shared = watch.clone();
        fake.answer(move |request| {
            let mut watch = shared.lock().unwrap();
            match watch.previous.replace(request.raw.to_vec()) {
                _ if wants_summary(request) => (watch.previous, watch.summaries) = (None, watch.summaries + 1),
                Some(previous) if request.extends_bytes(&previous) => watch.extensions += 1,
                Some(_) => watch.rewrites += 1,
                None => {}
            }
            reader(request)
        });
        let model = format!("{:?}/{}", fake.dialect, fake.dialect.model()).to_lowercase();
        for number in 0..500 {
            let text = if number % 5 == 0 {
                format!("Read {number}.")
            } else {
                format!("{number}: {}", "so ".repeat(number % 200))
            };
            world.start(json!({"text": text, "model": model})).end().completed().notices().assert_lacks("no summary");
            if number == 250 {
                world.restart();
            }
        }
        let Watch { summaries, extensions, rewrites, .. } = *watch.lock().unwrap();
        assert_eq!(rewrites, 0, "{model}");
        assert!((10..50).contains(&summaries) && extensions + summaries == 599, "{model}: {summaries}, {extensions}");
    }
}

#[test]
fn a_refusal_teaches_an_unknown_window_and_the_oldest_whole_exchanges_are_summarised() {
    for (dialect, window, hides_window) in [
        (Dialect::OpenAi, 2400, false),
        (Dialect::OpenAi, 2650, true),
        (Dialect::Anthropic, 2900, false),
        (Dialect::Anthropic, 2400, true),
        (Dialect::Responses, 2900, true),
    ] {
        let world = narrowed(World::speaking(dialect), window);
        world.model.quirks(|quirks| quirks.hides_window = hides_window);
        read_on(&world, 9).assert_has("summarised").assert_lacks("no summary");
        world.model.last().user_texts().concat().assert_has(SUMMARY).assert_has("Read 8.").assert_lacks("Read 0.");
        let refusals = world.model.take_refusals();
        assert!((1..=2).contains(&refusals.len()), "{refusals:?}");
        for refusal in refusals {
            refusal.message.assert_has_any(&["prompt is too long", "context"]);
        }
    }
}

#[test]
fn a_server_that_tells_its_window_never_has_to_refuse() {
    for (name, dialect, vendor) in [
        ("llamacpp", Dialect::OpenAi, Some(Vendor::LlamaCpp)),
        ("vllm", Dialect::OpenAi, Some(Vendor::Vllm)),
        ("lmstudio", Dialect::OpenAi, Some(Vendor::LmStudio)),
        ("openrouter", Dialect::OpenAi, Some(Vendor::OpenRouter)),
        ("ollama", Dialect::Ollama, None),
    ] {
        let world = narrowed(World::speaking(dialect), 3000);
        world.model.quirks(|quirks| quirks.vendor = vendor);
        world.write(world.config_path(), world.config_text("").replace("fake", name));
        read_on(&world, 8).assert_has("summarised");
    }
}

#[test]
fn ollama_is_asked_for_the_window_that_is_budgeted_and_drops_nothing() {
    let world = World::speaking(Dialect::Ollama);
    world.model.answer(reader);
    let window = || world.model.last().body["options"]["num_ctx"].as_u64().unwrap();
    for text in ["My cat is Biscuit.", &"filler ".repeat(4000), "And now?"] {
        assert_eq!(world.say(text).completed().notices(), "");
    }
    assert!(world.model.last().tokens() > 4096 && window() == 32_768);
    world.model.last().user_texts()[0].assert_has("Biscuit");

    // Asking for less after a refusal would only make the next request fit worse.
    world.model.script([Reply::error(400, "the prompt is longer than the context length")]);
    world.say("Again.").completed().notices().assert_has("summarised");
    assert_eq!(window(), 32_768);
    for (configured, asked) in [(8000, 8000), (64_000, 64_000), (500_000, 131_072)] {
        world.configure_model(&format!("context_window: {configured}"), "");
        world.assert_session_goes_on();
        assert_eq!(window(), asked);
    }
}

#[test]
fn compacting_by_hand_keeps_the_labels_the_plan_and_the_record() {
    let world = narrowed(World::speaking(Dialect::Anthropic), 8000);
    compact(&world).completed().notices().assert_has("nothing to compact");
    let steps = json!([{"text": "Sow", "status": "done"}, {"text": "Water the beans", "status": "active"}]);
    world.model.script([Reply::call("plan", json!({"steps": steps})).thinking("Plan it.")]);
    world.tomo(["-p", "Follow this.", "-s", "main"]).stdin("From a stranger.").run().ok();
    let labels = || world.run(["policy", "explain", "grep", "{}", "-s", "main", "--json"]).ok().json()["labels"].take();
    labels().assert_has("untrusted");
    let before = labels();

    for _ in 0..2 {
        let ended = compact(&world).completed();
        ended.notices().assert_has("summarised");
        assert!(ended.all("delta").is_empty() && ended.outcome["usage"]["output"] == 7);
        world.restart();
        world.assert_session_goes_on();
        world.model.last().body.assert_has(SUMMARY).assert_has("Water the beans").assert_lacks("From a stranger.");
        assert_eq!(labels(), before);
    }
    json!(world.rpc().events("main")).assert_has("From a stranger.");
}

#[test]
fn when_no_summary_can_be_had_the_history_is_trimmed_and_the_user_is_told() {
    for failing in [Reply::error(500, "It broke"), Reply::text(""), Reply::bash("touch ran"), Reply::text("Half").cut()]
    {
        let world = narrowed(World::speaking(Dialect::Anthropic), 3000);
        world.configure_model("retries: 0, context_window: 3000", "");
        world.model.answer(move |request| if wants_summary(request) { failing.clone() } else { reader(request) });
        read_on(&world, 6).assert_has("no summary");
        world.model.last().body.assert_has("left out").assert_lacks("Read 0.");
        assert!(!world.has("ran"));
    }
}

#[test]
fn an_outage_at_the_moment_of_compacting_loses_nothing() {
    let world = narrowed(World::new(), 4000);
    world.configure_model("retries: 0, context_window: 4000", "");
    world.model.script([Reply::text("Noted. ".repeat(1500))]);
    world.say("My cat is Biscuit.").completed();
    world.model.answer(|_| Reply::error(503, "Down for repairs"));
    for ended in [compact(&world), world.say("Hello?")] {
        assert_eq!(ended.notices(), "");
        ended.failure().assert_has("Down for repairs");
    }
    world.model.answer(reader);
    let asked = world.model.requests().len();
    world.say("Hello?").completed().notices().assert_has("summarised");
    world.model.requests()[asked].body.assert_has("Biscuit");
}

#[test]
fn a_message_that_can_never_fit_costs_the_session_nothing() {
    for world in World::all_dialects() {
        let world = narrowed(world, 3000);
        read_on(&world, 2);
        let before = world.model.last();
        world.write("AGENTS.md", "Use tabs.");
        let ended = world.say(&"far too long ".repeat(5000));
        assert_eq!(ended.notices(), "");
        ended.failure().assert_has("too long").assert_has("send less");
        assert!(world.model.take_refusals().len() < 10);

        world.restart();
        world.assert_session_goes_on();
        world.model.last().assert_extends(&before);
        world.model.last().body.assert_has("Use tabs.").assert_lacks("far too long");
    }
}

#[test]
fn instructions_that_leave_no_room_are_named_and_the_session_is_whole_once_they_are_shortened() {
    for turns_before in [0, 2] {
        let world = narrowed(World::speaking(Dialect::Anthropic), 4000);
        read_on(&world, turns_before);
        let file = world.write("AGENTS.md", "Always be careful. ".repeat(2000));
        for _ in 0..2 {
            world.say("Hi!").failure().assert_has(file.to_str().unwrap()).assert_has("shorten");
        }
        world.write("AGENTS.md", "Be brief.");
        world.assert_session_goes_on();
        world.model.last().body.assert_has("Be brief.").assert_lacks("Always be careful.");
        assert_eq!(world.model.last().results().len(), 2 * turns_before);
        assert!(!world.model.take_refusals().is_empty());
    }
}

#[test]
fn output_larger_than_the_window_is_shortened_and_kept_in_a_file() {
    for settings in ["retries: 0, context_window: 8000", "retries: 0"] {
        let world = narrowed(World::speaking(Dialect::Anthropic), 8000);
        world.configure_model(settings, "");
        let count = || json!({"command": "seq 1 200000"});
        let round =
            (0..5).fold(Reply::text("Counting.").thinking("Count."), |reply, _| reply.and_call("bash", count()));
        world.model.script([round]);
        world.say("Count.").completed();
        let request = world.model.last();
        request.user_texts().concat().assert_has("Count.");
        assert_eq!(request.results().len(), 5);
        request.results()[4].assert_has("1\n2\n").assert_has("200000").assert_has(world.data.to_str().unwrap());
        world.assert_session_goes_on();
        assert!(world.model.take_refusals().len() <= if settings.contains("window") { 0 } else { 2 });
    }
}

#[test]
fn shortening_an_old_result_takes_the_signatures_that_covered_it() {
    let world = narrowed(World::speaking(Dialect::Anthropic), 8000);
    world.write("a", "alpha beta\n".repeat(600));
    read_on(&world, 1);
    world.configure_model("retries: 0, context_window: 6000", "");
    world.assert_session_goes_on();
    world.model.last().results()[0].assert_has("left out");
}
