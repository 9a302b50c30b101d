//! Bad lines, cancelling, and when the process ends.

use serde_json::json;
use tomo_protocol::inference::{Ask, Tell};

use crate::child::{Child, chat, command, load, user};
use crate::tiny::Tiny;

fn roomy() -> Tiny {
    Tiny::with(json!({"max_position_embeddings": 8192, "num_hidden_layers": 8}))
}

#[test]
fn a_bad_line_fails_alone() {
    let mut child = Child::greedy();
    for line in [&b"hello"[..], b"", b"\xff\xfe", br#"{"embed":{}}"#, &[b'['; 100_000]] {
        child.send_line(line);
        child.answer().failed("cannot read the request", "same release");
    }
    child.send_line(&vec![b' '; 20_000_000]);
    child.answer().failed("over 16000000 bytes", "Send less");
    child.send(&Ask::Cancel);
    assert_eq!(child.ask(&load(&Tiny::new().folder())).loaded(), 512);
}

#[test]
fn cancel_ends_a_reply_and_the_next_one_is_unharmed() {
    let (folder, mut child) = (roomy().folder(), Child::greedy());
    let expected = child.ask(&chat(&folder, &[user("Hi")], 20)).text();
    child.send(&chat(&folder, &[user("Hi")], 8000));
    assert!(matches!(child.next(), Tell::Text(_)));
    child.ask(&Ask::Cancel).cancelled();
    assert_eq!(child.ask(&chat(&folder, &[user("Hi")], 20)).text(), expected);
}

#[test]
fn cancel_ends_the_reading_of_a_prompt_and_what_was_read_stays_right() {
    let (folder, mut child) = (roomy().folder(), Child::greedy());
    child.ask(&load(&folder)).loaded();
    child.send(&chat(&folder, &[user(&"0123456789".repeat(800))], 100));
    let answer = child.ask(&Ask::Cancel);
    answer.cancelled();
    assert_eq!(answer.text(), "");
    let shorter = chat(&folder, &[user(&"0123456789".repeat(30))], 20);
    assert_eq!(child.ask(&shorter).text(), Child::greedy().ask(&shorter).text());
}

#[test]
fn it_exits_when_its_input_closes() {
    let mut child = Child::greedy();
    child.close_input();
    child.exits_without_a_word();
}

#[test]
fn it_exits_when_idle() {
    let folder = Tiny::new().folder();
    let mut child = Child::spawn(command().args(["--idle-seconds", "2"]));
    child.ask(&load(&folder)).loaded();
    child.exits_without_a_word();
}
