//! Following a session: order, replay, and subscribers that fall behind.

use tomo_tests::*;

fn until_turn_end(rpc: &mut Rpc) -> Vec<Value> {
    let mut events = vec![rpc.notification("session.event")];
    while events[events.len() - 1]["type"] != "turn_end" {
        events.push(rpc.notification("session.event"));
    }
    events
}

fn without_deltas(mut events: Vec<Value>) -> Vec<Value> {
    events.retain(|event| event["type"] != "delta");
    events
}

#[test]
fn events_come_in_order_and_replay_the_same_after_a_restart() {
    let world = World::new();
    let plan = Reply::text("Planning.").and_call("plan", json!({"steps": [{"text": "Look"}]}));
    world.model.script([plan, Reply::text("Planned.")]);
    let live = world.say("Plan it.").completed().events;
    assert!(live.is_sorted_by(|a, b| a["seq"].as_u64() < b["seq"].as_u64()));
    let live = without_deltas(live);
    let kinds: Vec<_> = live.iter().map(|event| &event["type"]).collect();
    assert_eq!(kinds, ["input", "reply", "tool_start", "plan", "tool_result", "reply", "turn_end"]);

    world.restart();
    assert_eq!(world.rpc().events("main"), live);
    for skipped in 0..live.len() - 1 {
        let mut rpc = world.rpc();
        rpc.call("session.subscribe", json!({"session": "main", "after": live[skipped]["seq"]}));
        assert_eq!(until_turn_end(&mut rpc), live[skipped + 1..]);
    }
}

#[test]
fn a_late_subscriber_gets_the_text_so_far_and_then_the_rest() {
    const TEXT: &str = "The first words arrive before the reply ends.";
    for world in World::each_dialect() {
        let latch = Latch::default();
        world.model.script([Reply::text(TEXT).paused(&latch)]);
        let mut turn = world.begin("Speak.");
        turn.next("delta");

        let (mut late, mut text) = (world.rpc(), String::new());
        late.call("session.subscribe", json!({"session": turn.session}));
        assert_eq!(late.notification("session.event")["text"], "Speak.");
        while text.len() < TEXT.len() {
            text += &late.notification("session.event")["text"].as_text();
        }
        assert_eq!(text, TEXT);
        latch.open();
        let reply = late.notification("session.event");
        assert_eq!((&reply["type"], &reply["text"]), (&json!("reply"), &json!(TEXT)));
    }
}

#[test]
fn a_subscription_spans_turns_keeps_to_its_session_and_can_be_ended() {
    let world = World::new();
    world.model.answer(|_| Reply::text("Noted."));
    world.say("First.");
    let mut rpc = world.rpc();
    let id = rpc.call("session.subscribe", json!({"session": "main"}));
    assert_eq!(until_turn_end(&mut rpc)[0]["text"], "First.");
    world.start(json!({"text": "Elsewhere.", "session": "other"})).end();
    world.say("Second.");
    assert_eq!(until_turn_end(&mut rpc)[0]["text"], "Second.");

    assert_eq!(rpc.call("session.unsubscribe", json!({"subscription": id})), true);
    world.say("Third.");
    let id = rpc.send("daemon.status", json!({}));
    assert_eq!(rpc.message().unwrap()["id"], id);
}

#[test]
fn a_subscriber_that_never_reads_holds_up_nothing_and_misses_nothing() {
    let world = World::new();
    world.assert_session_goes_on();
    let mut asleep = world.rpc();
    asleep.call("session.subscribe", json!({"session": "main"}));
    asleep.send("audit.subscribe", json!({}));

    // Far more than the socket's buffers hold.
    world.write("page", "A line of a long page.\n".repeat(1000));
    let read = |reply: Reply, offset| reply.and_call("read", json!({"path": "page", "offset": offset}));
    world.model.script([(1..=100).fold(Reply::text("Reading."), read), Reply::text("Read it all.")]);
    assert_eq!(world.say("Read.").completed().results().len(), 100);

    let caught_up = [until_turn_end(&mut asleep), until_turn_end(&mut asleep)].concat();
    assert!(without_deltas(caught_up) == world.rpc().events("main"));
}

#[test]
fn a_subscriber_that_never_reads_does_not_keep_the_daemon_from_stopping() {
    let world = World::new();
    world.model.script([Reply::text("word ".repeat(400_000))]);
    world.say("Go on at length.").completed();
    let mut asleep = world.rpc();
    asleep.call("session.subscribe", json!({"session": "main"}));
    world.run(["daemon", "stop"]).ok();
    assert_eq!(world.running_daemon(), None);
}
