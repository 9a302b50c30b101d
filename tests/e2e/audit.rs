//! The record of what the gate decided.

use std::collections::HashSet;

use tomo_tests::*;

/// Reads records up to the outcome of the call whose input has this text.
fn until_outcome_of(rpc: &mut Rpc, input: &str) -> Vec<Value> {
    let mut records: Vec<Value> = Vec::new();
    while records.last().is_none_or(|last| !last["input"].as_text().contains(input) || last["outcome"].is_null()) {
        records.push(rpc.notification("audit.event"));
    }
    records
}

fn observer(world: &World, after: &Value) -> Rpc {
    let mut rpc = world.rpc();
    rpc.call("hello", json!({"protocol": 1, "client": "test", "role": "observer"}));
    rpc.call("audit.subscribe", json!({"after": after}));
    rpc
}

#[test]
fn every_decision_and_outcome_is_recorded_and_outlasts_its_session() {
    let world = World::new();
    world.configure("policy: {write: deny}\n");
    let mut live = observer(&world, &json!(0));
    let round = Reply::call("read", json!({"path": "."}))
        .and_call("write", json!({"path": "denied.txt", "content": ""}))
        .and_call("bash", json!({"command": "echo declined"}))
        .and_call("bash", json!({"command": "echo approved"}));
    world.model.script([round, Reply::text("Done.")]);
    let mut turn = world.start(json!({}));
    turn.answer("deny");
    turn.answer("once");
    let session = turn.session.clone();
    turn.end().completed();

    let records = until_outcome_of(&mut live, "echo approved");
    let last_about = |text| records.iter().rfind(|record| record.as_text().contains(text)).unwrap();
    let summary =
        |record: &Value| json!([record["class"], record["decision"], record["ran"], record["approver"].is_string()]);
    assert_eq!(summary(last_about(r#""tool":"read""#)), json!(["read", "allow", true, false]));
    assert_eq!(summary(last_about("denied.txt")), json!(["write", "deny", false, false]));
    assert_eq!(summary(last_about("echo declined")), json!(["exec", "deny", false, true]));
    assert_eq!(summary(last_about("echo approved")), json!(["exec", "allow", true, true]));
    assert!(records.iter().all(|record| record["session"] == session && record["reason"] != ""));
    assert_eq!(records.iter().map(|record| record["hash"].as_text()).collect::<HashSet<_>>().len(), records.len());

    world.rpc().call("session.remove", json!({"session": session}));
    world.restart();
    assert_eq!(until_outcome_of(&mut observer(&world, &records[0]["seq"]), "echo approved"), records[1..]);
}

#[test]
fn a_command_that_a_crash_cut_short_is_on_the_record() {
    let world = World::new();
    world.model.script([Reply::bash("touch started; sleep 600")]);
    world.begin("Go.");
    wait_until("the command", || world.has("started"));
    world.crash();
    let record = until_outcome_of(&mut observer(&world, &json!(0)), "sleep 600").pop().unwrap();
    assert_eq!((&record["ran"], &record["outcome"]), (&json!(true), &json!("unknown")));
}

#[test]
fn a_key_in_a_command_stays_out_of_the_record_and_ordinary_names_stay_in() {
    let world = World::new();
    let command = format!("echo {} risk-assessment-report-2026", fake::KEY);
    world.call("bash", json!({"command": command})).done();
    let records = until_outcome_of(&mut observer(&world, &json!(0)), "risk-assessment-report-2026");
    json!(records).assert_lacks(fake::KEY);
}
