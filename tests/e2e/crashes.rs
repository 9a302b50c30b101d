//! Clients and daemons that die in the middle of a turn.

use tomo_tests::*;

/// `TOMO_TEST_KILLS=1000` runs the long form, and `TOMO_TEST_SEED` picks other points.
fn survive_kills(dialect: Dialect) {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let seed = setting("TOMO_TEST_SEED", 1) * 2 + dialect as u64;
    let tally = crashes::survive(dialect, seed, setting("TOMO_TEST_KILLS", 40) / 2);
    println!("{tally:?}");
    assert!(tally.interrupted > 0, "no kill landed inside a turn");
}

#[test]
fn kills_at_random_points_lose_and_repeat_nothing_on_chat_completions() {
    survive_kills(Dialect::OpenAi);
}

#[test]
fn kills_at_random_points_lose_and_repeat_nothing_on_messages() {
    survive_kills(Dialect::Anthropic);
}

#[test]
fn a_turn_finishes_after_its_client_is_killed() {
    let (world, latch) = (World::new(), Latch::default());
    let first = Reply::text("Starting.").and_call("bash", json!({"command": "echo built >result"}));
    world.model.script([first.paused(&latch), Reply::text("Finished alone.")]);
    let client = world.tomo(["-p", "Build it.", "-s", "job", "--permission", "auto-all"]).spawn();
    client.wait_for("Starting.");
    let turn = world.rpc().call("session.get", json!({"session": "job"}))["turn"].take();
    client.signal(Signal::SIGKILL);
    assert_eq!(client.finish().code, None);
    latch.open();
    assert_eq!(world.rpc().call("turn.wait", json!({"turn": turn}))["text"], "Finished alone.");
    assert_eq!(world.read("result"), "built\n");
}

#[test]
fn a_call_that_was_running_gets_an_unknown_outcome_and_is_not_run_again() {
    for world in World::each_dialect() {
        let slow = Reply::bash("echo once >>count; touch started; sleep 600");
        world.model.script([slow.and_call("bash", json!({"command": "touch second"}))]);
        let turn = world.begin("Deploy it.");
        wait_until("the command", || world.has("started"));
        world.crash();

        assert_eq!(world.rpc().call("turn.wait", json!({"turn": turn.id}))["status"], "interrupted");
        world.assert_session_goes_on();
        let request = world.model.last();
        request.user_texts()[0].assert_has("Deploy it.");
        request.results()[0].assert_has_any(&["outcome unknown"]);
        let outcomes: Vec<_> = world.rpc().events("main").iter().filter_map(|it| it.get("outcome").cloned()).collect();
        assert_eq!(outcomes, ["unknown", "skipped"]);
        assert_eq!(world.read("count"), "once\n");
        assert!(!world.has("second"));
    }
}

/// Starts a command with a pipeline, a background job and a new session, and kills the daemon under it.
fn crash_under_a_busy_command(world: &World) {
    world.model.script([Reply::bash("(sleep 600 &); setsid sleep 600 & sleep 600 | cat")]);
    world.begin("Go.");
    wait_until("the commands", || world.commands().iter().filter(|it| it.name() == "sleep").count() == 3);
    world.crash();
}

#[test]
fn commands_die_with_the_daemon() {
    let world = World::new();
    crash_under_a_busy_command(&world);
    wait_until("the commands to end", || world.commands().is_empty());
}

#[test]
fn recovery_leaves_the_owners_own_processes_alone() {
    let world = World::new();
    let own = world.program("sleep", ["600"]).cwd(&world.home).spawn();
    crash_under_a_busy_command(&world);
    world.assert_session_goes_on();
    wait_until("the commands to end", || world.commands().is_empty());
    assert!(own.process().is_alive());
}

#[test]
fn a_question_that_was_open_is_gone_and_its_call_never_runs() {
    let world = World::new();
    world.model.script([Reply::bash("touch ran")]);
    let question = world.start(json!({})).next("question")["approval"]["id"].take();
    world.crash();
    let mut rpc = world.rpc();
    assert_eq!(rpc.call("approval.list", json!({})), json!([]));
    rpc.refused(code::NOT_FOUND, "approval.resolve", json!({"id": question, "decision": "once"}));
    world.assert_session_goes_on();
    assert!(!world.has("ran"));
}

#[test]
fn a_client_says_so_when_the_daemon_dies_under_it() {
    let world = World::new();
    world.model.script([Reply::text("Half a thought").stalled()]);
    let client = world.tomo(["-p", "Think."]).spawn();
    client.wait_for("Half a thought");
    world.crash();
    client.finish().exits(1).stderr.assert_has_any(&["daemon", "tomod"]);
}
