//! JSON-RPC on the socket: framing, errors, roles and discovery.

use std::collections::BTreeSet;

use tomo_tests::*;

fn hello(role: &str) -> Value {
    json!({"protocol": 1, "client": "test", "role": role})
}

fn status_request(id: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "daemon.status"})
}

#[test]
fn each_malformed_line_gets_an_error_and_the_connection_carries_on() {
    let world = World::new();
    let mut rpc = world.rpc();
    let nested = "[".repeat(100_000);
    let lines: [(&[u8], &[i64]); 9] = [
        (b"hello", &[code::PARSE]),
        (br#"{"jsonrpc": "2.0", "id": 1, "method": "#, &[code::PARSE]),
        (b"\xff\xfe\x00", &[code::PARSE]),
        (nested.as_bytes(), &[code::PARSE, code::BAD_REQUEST]),
        (b"42", &[code::PARSE, code::BAD_REQUEST]),
        (b"[]", &[code::BAD_REQUEST]),
        (br#"{"jsonrpc": "2.0", "id": 1}"#, &[code::BAD_REQUEST]),
        (br#"{"jsonrpc": "1.0", "id": 1, "method": "daemon.status"}"#, &[code::BAD_REQUEST]),
        (br#"{"jsonrpc": "2.0", "id": 1, "method": "turn.begin"}"#, &[code::NO_METHOD]),
    ];
    for (line, codes) in lines {
        rpc.send_bytes([line, b"\n"].concat());
        let answer = rpc.message().unwrap();
        let sent = String::from_utf8_lossy(line);
        assert!(codes.iter().any(|code| answer["error"]["code"] == *code), "{sent:.80} got {answer}");
        rpc.call("daemon.status", json!({}));
    }
}

#[test]
fn a_line_past_the_limit_gets_an_error_and_the_next_line_is_served() {
    let world = World::new();
    let mut rpc = world.rpc();
    rpc.send_bytes("x".repeat((32 << 20) + 1) + "\n");
    rpc.message().unwrap()["error"]["message"].assert_has_any(&["32 mib", "33554432"]);
    rpc.call("daemon.status", json!({}));
}

#[test]
fn bad_parameters_are_named_and_nothing_is_stored() {
    let world = World::new();
    let mut rpc = world.rpc();
    let file = world.write("file", "");
    for (params, named) in [
        (json!({}), "text"),
        (json!({"text": 7}), "text"),
        (json!({"text": " \n"}), "empty"),
        (json!({"text": "Hi", "sesion": "a"}), "sesion"),
        (json!({"text": "Hi", "mode": "wild"}), "wild"),
        (json!({"text": "Hi", "cwd": "relative/path"}), "relative/path"),
        (json!({"text": "Hi", "cwd": file}), "file"),
        (json!({"text": "Hi", "images": ["not an image"]}), "image"),
    ] {
        rpc.refused(code::INVALID, "turn.start", params).assert_has(named);
    }
    rpc.refused(code::LIMIT, "turn.start", json!({"text": "x".repeat((8 << 20) + 1)}));
    rpc.refused(code::CONFIG, "turn.start", json!({"text": "Hi", "model": "nobody/model"})).assert_has("nobody");
    assert_eq!(rpc.call("session.list", json!({"all": true})), json!([]));
}

#[test]
fn unknown_turns_and_sessions_are_not_found() {
    let world = World::new();
    let mut rpc = world.rpc();
    for method in ["turn.wait", "turn.cancel"] {
        rpc.refused(code::NOT_FOUND, method, json!({"turn": "ghost"})).assert_has("ghost");
    }
    for method in ["session.get", "session.read", "session.remove", "session.subscribe"] {
        rpc.refused(code::NOT_FOUND, method, json!({"session": "ghost"})).assert_has("ghost");
    }
}

#[test]
fn a_batch_is_answered_as_one_array_and_a_notification_not_at_all() {
    let world = World::new();
    let mut rpc = world.rpc();
    let notification = json!({"jsonrpc": "2.0", "method": "daemon.status"});
    let unknown = json!({"jsonrpc": "2.0", "id": "b", "method": "nothing"});
    rpc.send_bytes(format!("{notification}\r\n{}\r\n", json!([status_request(json!("a")), notification, unknown])));
    let mut answers = rpc.message().unwrap().as_array().unwrap().clone();
    answers.sort_by_key(|answer| answer["id"].to_string());
    assert_eq!(answers.len(), 2);
    assert_eq!(answers[0]["result"]["pid"], world.daemon().0);
    assert_eq!(answers[1]["error"]["code"], code::NO_METHOD);
}

#[test]
fn requests_sent_before_a_half_close_are_answered_even_without_a_last_line_feed() {
    let (world, latch) = (World::new(), Latch::default());
    world.model.script([Reply::text("Worth the wait.").paused(&latch)]);
    let turn = world.begin("Go.");
    let mut rpc = world.rpc();
    let waiting = rpc.send("turn.wait", json!({"turn": turn.id}));
    rpc.send_bytes(status_request(json!(77)).to_string());
    rpc.close_sending_half();
    assert_eq!(rpc.result(77)["running_turns"], 1);
    latch.open();
    assert_eq!(rpc.result(waiting)["text"], "Worth the wait.");
    assert_eq!(rpc.message(), None);
}

#[test]
fn a_client_that_stops_in_the_middle_of_a_line_holds_up_nobody() {
    let world = World::new();
    let mut stuck = world.rpc();
    stuck.send_bytes(r#"{"jsonrpc": "2.0", "id": 5, "meth"#);
    world.assert_session_goes_on();
    stuck.send_bytes("od\": \"daemon.status\"}\n");
    assert_eq!(stuck.result(5)["pid"], world.daemon().0);
}

#[test]
fn hello_names_both_versions_when_they_differ() {
    let world = World::new();
    let welcome = world.rpc().call("hello", json!({"protocol": 1, "client": "test"}));
    assert_eq!((&welcome["protocol"], &welcome["role"]), (&json!(1), &json!("owner")));
    let message = world.rpc().refused(code::VERSION, "hello", json!({"protocol": 99, "client": "test"}));
    message.assert_has("99").assert_has("1");
}

/// The names of the methods, with the roles that the document gives each.
fn declared_methods(world: &World) -> Vec<(String, Value)> {
    let document = world.rpc().call("rpc.discover", json!({}));
    let entry = |method: &Value| (method["name"].as_text().into_owned(), method["x-roles"].clone());
    document["methods"].as_array().unwrap().iter().map(entry).collect()
}

/// Calls every method on a narrowed connection, with parameters that no method takes.
fn reachable_methods(world: &World, rpc: &mut Rpc) -> BTreeSet<String> {
    let mut reaches =
        |name: &String| rpc.try_call(name, json!({"?": 1})).err().is_none_or(|it| it.code != code::FORBIDDEN);
    declared_methods(world).into_iter().map(|(name, _)| name).filter(|name| reaches(name)).collect()
}

#[test]
fn an_observer_reaches_the_audit_stream_and_nothing_else_for_good() {
    let world = World::new();
    let mut rpc = world.rpc();
    assert_eq!(rpc.call("hello", hello("observer"))["role"], "observer");
    assert_eq!(
        Vec::from_iter(reachable_methods(&world, &mut rpc)),
        ["audit.head", "audit.subscribe", "audit.unsubscribe", "hello"]
    );
    rpc.refused(code::FORBIDDEN, "hello", hello("owner"));
    rpc.try_call("hello", json!({"protocol": 1, "client": "test"})).ok();
    rpc.send_bytes(format!("{}\n", json!([status_request(json!(1))])));
    assert_eq!(rpc.message().unwrap()[0]["error"]["code"], code::FORBIDDEN);
}

#[test]
fn a_request_sent_right_behind_hello_is_already_narrowed() {
    let world = World::new();
    let greeting = json!({"jsonrpc": "2.0", "id": 1, "method": "hello", "params": hello("observer")});
    for _ in 0..20 {
        let mut rpc = world.rpc();
        rpc.send_bytes(format!("{greeting}\n{}\n", status_request(json!(2))));
        assert_eq!(rpc.response(2).unwrap().unwrap_err().code, code::FORBIDDEN);
    }
}

#[test]
fn a_turns_credential_gives_the_turn_role_only_while_the_turn_lives() {
    let (world, latch) = (World::new(), Latch::default());
    world.model.script([Reply::bash(r#"printf %s "$TOMO_TURN" >credential"#), Reply::text("Done.").paused(&latch)]);
    let mut turn = world.begin("Go.");
    turn.next("tool_result");
    let mut greeting = hello("turn");
    world.rpc().refused(code::FORBIDDEN, "hello", greeting.clone());
    greeting["credential"] = "made-up".into();
    world.rpc().refused(code::FORBIDDEN, "hello", greeting.clone());

    greeting["credential"] = world.read("credential").into();
    let mut rpc = world.rpc();
    assert_eq!(rpc.call("hello", greeting.clone())["role"], "turn");
    let declared = declared_methods(&world).into_iter().filter(|(_, roles)| roles.as_text().contains("turn"));
    assert_eq!(reachable_methods(&world, &mut rpc), declared.map(|(name, _)| name).collect());
    rpc.refused(code::FORBIDDEN, "approval.resolve", json!({"id": "any", "decision": "once"}));

    latch.open();
    turn.end().completed();
    world.rpc().refused(code::FORBIDDEN, "hello", greeting);
    rpc.refused(code::FORBIDDEN, "daemon.status", json!({}));
}

#[test]
fn a_command_that_a_turn_runs_is_never_the_owner() {
    let world = World::new();
    world.assert_session_goes_on();
    let (config, tomo) = (world.read(world.config_path()), binary("tomo"));
    let change = format!("env -u TOMO_TURN TOMO_HOME={:?} {tomo:?} config set policy.exec allow", world.data);
    let detached =
        format!("(setsid bash -c 'sleep 0.1; {change}; echo $? >code' &); until [ -s code ]; do sleep 0.02; done");
    world.call("bash", json!({"command": change})).failed();
    world.call("bash", json!({"command": detached})).done();
    assert_eq!(world.read("code"), "1\n");
    assert_eq!(world.read(world.config_path()), config);
}

#[test]
fn the_openrpc_document_describes_methods_that_exist_with_schemas_that_resolve() {
    let world = World::new();
    let document = world.run(["rpc", "rpc.discover"]).ok().json();
    document["openrpc"].assert_has("1.");
    let (methods, mut rpc) = (declared_methods(&world), world.rpc());
    let promised = "hello daemon.status rpc.discover turn.start turn.wait turn.cancel session.subscribe approval.list \
        approval.resolve audit.subscribe";
    for name in promised.split_whitespace() {
        assert!(methods.iter().any(|(it, _)| it == name), "{name} is missing");
    }
    for (name, _) in &methods {
        assert!(rpc.try_call(name, json!({"?": 1})).err().is_none_or(|it| it.code != code::NO_METHOD), "{name}");
    }
    let start = document["methods"].as_array().unwrap().iter().find(|method| method["name"] == "turn.start").unwrap();
    assert_eq!((&start["params"][0]["name"], &start["params"][0]["required"]), (&json!("text"), &json!(true)));
    for reference in document.to_string().split(r##""$ref":"#"##).skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer} leads nowhere");
    }
}
