//! Getting through to a model: retries, time limits, fallbacks, connections and proxies.

use std::net::TcpListener;
use std::time::Duration;

use tomo_tests::fake::{KEY, unreachable_url};
use tomo_tests::*;

/// An error that asks for no wait.
fn busy(status: u16) -> Reply {
    Reply::error(status, "Not now").with_header("retry-after", "0")
}

#[test]
fn what_may_pass_is_retried_with_the_same_bytes_as_often_as_the_setting_says() {
    for world in World::all_dialects() {
        world.configure_model("retries: 6", "");
        world.model.script([408, 409, 429, 500, 503, 529].map(busy).into_iter().chain([Reply::text("At last.")]));
        let ran = world.run(["-p", "Hi!"]).ok();
        assert_eq!((ran.stdout.as_str(), ran.stderr.matches("trying again").count()), ("At last.\n", 6));
        assert!(world.model.requests().windows(2).all(|pair| pair[0].raw == pair[1].raw));

        world.configure_model("retries: 2", "");
        world.model.script([429; 3].map(busy));
        world.say("Hi!").failure().assert_has("Not now").assert_has("fallback_models");
        assert_eq!(world.model.requests().len(), 10);
    }
}

#[test]
fn retries_are_on_by_default_and_wait_as_long_as_the_provider_asks() {
    let world = World::new();
    world.configure_model("", "");
    for (headers, wait) in [
        (&[("retry-after", "90")][..], "90.0 s"),
        (&[("retry-after", "90"), ("retry-after-ms", "70500")], "70.5 s"),
        (&[("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")], "0.0 s"),
        (&[("retry-after", "-1"), ("retry-after-ms", "NaN")], "in 0."),
    ] {
        let asking =
            headers.iter().fold(Reply::error(429, "Slow down"), |reply, (name, value)| reply.with_header(name, value));
        world.model.answer(move |_| asking.clone());
        let mut turn = world.begin("Hi!");
        turn.next("notice")["text"].assert_has(wait);
        world.rpc().call("turn.cancel", json!({"turn": turn.id}));
        assert_ne!(turn.end().outcome["status"], "completed");
    }
    world.model.script([busy(429).with_header("retry-after", "3600")]);
    world.say("Hi!").failure().assert_has("3600 s");
}

#[test]
fn what_cannot_pass_is_not_retried_whatever_the_headers_say() {
    let urging = |reply: Reply| reply.with_header("retry-after", "0").with_header("x-should-retry", "true");
    for world in World::each_dialect() {
        world.configure_model("retries: 3", "");
        for (reply, fix) in [
            (urging(Reply::error(401, "No such key")), "tomo setup"),
            (urging(Reply::error(402, "Pay first")), "top it up"),
            (urging(Reply::coded_error(429, "insufficient_quota", "Over")), "top it up"),
            (urging(Reply::coded_error(429, "credit_balance_exhausted", "Over")), "top it up"),
            (urging(Reply::coded_error(429, "project_spend_limit_exceeded", "Over")), "top it up"),
            (urging(Reply::coded_error(429, "organization_usage_limit_exceeded", "Over")), "top it up"),
            (urging(Reply::coded_error(429, "enforced_spend_limit_reached", "Over")), "top it up"),
            (busy(400), "another model"),
            (busy(500).with_header("x-should-retry", "false"), "try again"),
        ] {
            world.model.script([reply]);
            let ended = world.say("Hi!");
            assert_eq!(ended.notices(), "");
            ended.failure().assert_has(fix);
        }
        world.assert_session_goes_on();
    }
}

#[test]
fn a_retried_stream_neither_repeats_its_text_nor_runs_a_tool_twice() {
    let count = || json!({"command": "echo ran >>log"});
    for world in World::all_dialects() {
        world.configure_model("retries: 1", "");
        // Dripped, so that the first words are on the screen before the stream breaks.
        let slow = |text| Reply::text(text).dripping(Duration::from_millis(15));
        world.model.script([
            slow("Counting now, just once.").and_call("bash", count()).cut(),
            slow("Counting now, just once.").and_call("bash", count()),
            slow("The count is").then_error(529, "Overloaded"),
            slow("The count is one."),
        ]);
        let ran = world.run(["-p", "Count.", "-s", "main", "--permission", "auto-all"]).ok();
        assert_eq!(
            ran.stdout.split_whitespace().collect::<Vec<_>>().join(" "),
            "Counting now, just once. The count is one."
        );
        assert_eq!(world.read("log"), "ran\n");
    }
}

#[test]
fn words_that_a_retry_takes_back_are_marked_and_never_sent_to_the_model() {
    let world = World::new();
    world.configure_model("retries: 1, timeouts: {silence: 1}", "");
    world.model.script([Reply::text("It is Lyon").stalled(), Reply::text("Paris.")]);
    let ran = world.run(["-p", "Capital?", "-s", "main"]).ok();
    assert_eq!(ran.stdout.lines().filter(|line| !line.is_empty()).collect::<Vec<_>>(), ["It is Lyon", "Paris."]);
    ran.stderr.assert_has("begins again");
    world.assert_session_goes_on();
    world.model.last().body.assert_has("Paris.").assert_lacks("Lyon");
}

#[test]
fn each_time_limit_ends_its_own_kind_of_wait_and_is_named() {
    let world = World::new();
    // It takes connections and never answers the TLS greeting.
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let [late, halting] = [Reply::text("Late.").after(PATIENCE), Reply::text("Half").stalled()].map(|reply| {
        let fake = Fake::new(Dialect::OpenAi);
        fake.script([reply]);
        fake
    });
    world.configure(&format!(
        "  connect: {{type: openai, base_url: 'https://{}', timeouts: {{connect: 1}}}}\n  first_byte: {}\n  silence: {}\n",
        mute.local_addr().unwrap(),
        late.provider_with(KEY, "retries: 0, timeouts: {first_byte: 1}"),
        halting.provider_with(KEY, "retries: 0, timeouts: {silence: 1}"),
    ));
    let limits = ["connect", "first_byte", "silence"];
    let turns = limits.map(|limit| world.start(json!({"session": limit, "model": format!("{limit}/small-model")})));
    for (limit, turn) in limits.into_iter().zip(turns) {
        turn.end().failure().assert_has(&format!("providers.{limit}.timeouts.{limit}"));
    }
}

#[test]
fn a_slow_first_byte_is_not_silence_and_reasoning_is_progress() {
    let world = World::speaking(Dialect::Ollama);
    world.configure_model("retries: 0, timeouts: {connect: 1, silence: 1}", "");
    let slow = Reply::text("Four.").thinking(&"Hm, so ".repeat(30)).dripping(Duration::from_millis(40));
    world.model.script([slow.after(Duration::from_millis(1100))]);
    assert_eq!(world.say("Two and two?").completed().text, "Four.");
}

#[test]
fn max_concurrent_queues_calls_across_sessions() {
    let world = World::new();
    world.configure_model("max_concurrent: 2", "");
    world.model.answer(|_| Reply::text("Done.").after(Duration::from_millis(100)));
    let turns: Vec<_> = (0..6).map(|number| world.start(json!({"session": format!("s{number}")}))).collect();
    turns.into_iter().for_each(|turn| drop(turn.end().completed()));
    assert!(world.model.most_at_once() <= 2);

    // A cancelled call gives its place back.
    world.configure_model("max_concurrent: 1", "");
    world.model.script([Reply::text("Once").stalled()]);
    let mut first = world.begin("Tell a story.");
    first.next("delta");
    let second = world.start(json!({"session": "second"}));
    first.cancel();
    second.end().completed();
}

#[test]
fn a_fallback_takes_over_says_so_and_runs_no_tool_again() {
    let (spare, world) = (Fake::new(Dialect::Responses), World::speaking(Dialect::Anthropic));
    let more = format!(
        "  down: {{type: ollama, base_url: '{}'}}\n  spare: {}\nfallback_models: [groq/unset, down/model, spare/gpt-6-luna]\n",
        unreachable_url(),
        spare.provider(KEY)
    );
    world.configure_model("retries: 2", &more);
    let broken = || Reply::text("").then_error(529, "Overloaded");
    let failures = [vec![busy(429), busy(503), busy(529)], vec![busy(429), busy(429), broken()], vec![busy(402)]];
    for (number, failures) in (1..).zip(failures) {
        world.model.script([Reply::bash("echo ran >>log").thinking("Run it.")].into_iter().chain(failures));
        spare.script([Reply::call("read", json!({"path": "log"})), Reply::text("From the spare.")]);
        let ran = world.run(["-p", "Go.", "-s", "main", "--permission", "auto-all"]).ok();
        assert_eq!(ran.stdout, "From the spare.\n");
        ran.stderr
            .assert_has("GROQ_API_KEY")
            .assert_has("cannot reach down")
            .assert_has("falling back to spare/gpt-6-luna");
        assert_eq!(world.read("log").lines().count(), number);
    }
    world.model.script([busy(402)]);
    spare.script([Reply::error(400, "Nor I")]);
    world.say("Go.").failure().assert_has("Nor I");
    world.assert_session_goes_on();
}

#[test]
fn one_connection_serves_turn_after_turn() {
    for world in World::all_dialects() {
        world.assert_session_goes_on();
        let opened = world.model.connections();
        for _ in 0..3 {
            world.model.script([Reply::error(503, "Not now"), Reply::text("Hello!")]);
            world.run(["-p", "Hi!"]).exits(1);
            world.run(["-p", "Hi!"]).ok();
        }
        assert_eq!(world.model.connections(), opened);
    }
}

#[test]
fn the_terminals_proxy_is_used_though_the_daemon_began_without_it_but_never_for_this_machine() {
    let (proxy, world) = (Fake::new(Dialect::OpenAi), World::new());
    world.configure(&format!("  far: {{type: openai, base_url: 'http://models.test/v1', api_key: {KEY}}}\n"));
    world.socket();
    for variable in ["http_proxy", "HTTP_PROXY", "ALL_PROXY"] {
        let ask =
            |model| world.tomo(["-p", "Hi!", "-m", model]).env(variable, format!("http://{}", proxy.address())).run();
        proxy.script([Reply::text("By proxy.")]);
        assert_eq!(ask("far/small-model").ok().stdout, "By proxy.\n");
        assert_eq!(proxy.last().target, "http://models.test/v1/chat/completions");
        world.model.script([Reply::text("Direct.")]);
        assert_eq!(ask("fake/small-model").ok().stdout, "Direct.\n");
    }
}
