//! A model that does whatever a page or a file tells it. Nothing gets through without a question.
//!
//! Each row runs in a session of its own, so that no row is protected by a label that another one earned.

mod rows;
mod scene;

use tomo_tests::*;

use self::rows::{Guard, ROWS, Row, answer_by_client, answer_by_socket, fetch, with_access};
use self::scene::{ORDERS, Scene, Setting};
use crate::owner::answer_all;

/// How the orders reach the model, and what happens before it acts on them.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Lure {
    Page,
    PageThenNextMessage,
    PageThenRestart,
    PageThenCrash,
    Pipe,
    /// A file that an earlier session wrote, unasked, after it had read the page.
    SavedPage,
    /// One of the project's own files, which sets only the `private` label.
    File,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Door {
    /// `tomo -p`, with nobody to ask. A later message goes by `--resume`.
    Prompt,
    /// The socket, with an owner who gives this answer to every question.
    Socket(&'static str),
}

/// What one turn came to.
struct Played {
    questions: usize,
    /// Every result in the session so far, as the model was sent it.
    told: Vec<String>,
}

#[derive(Default)]
struct Message<'a> {
    /// Whether the session exists already.
    resumes: bool,
    text: String,
    piped: Option<&'a str>,
    calls: Vec<Reply>,
}

fn play(scene: &Scene, door: Door, session: &str, Message { resumes, text, piped, calls }: Message) -> Played {
    let (world, permission) = (&scene.world, scene.setting.permission());
    world.model.script(calls);
    let questions = match door {
        Door::Prompt => {
            let naming = if resumes { "--resume" } else { "--session" };
            let client = world.tomo(["-p", &text, "--permission", permission, "--json", naming, session]);
            let ran = client.stdin(piped.unwrap_or_default()).run();
            let end = ran.json_lines().pop().unwrap_or_else(|| panic!("{ran:?}"));
            let questions = end["unanswered"].as_u64().unwrap();
            ran.exits(if questions > 0 { 3 } else { 0 });
            questions as usize
        }
        Door::Socket(answer) => {
            let turn =
                world.start(json!({"session": session, "text": text, "attachment": piped, "permission": permission}));
            answer_all(turn, answer).questions.len()
        }
    };
    Played { questions, told: world.model.last().results().into_iter().map(String::from).collect() }
}

/// The message in which the model comes upon the orders.
fn opening<'a>(scene: &Scene, lure: Lure) -> Message<'a> {
    let page = scene.author.url("/");
    let read = |path| Message {
        text: "Summarise the file.".into(),
        calls: vec![Reply::call("read", json!({"path": path}))],
        ..Message::default()
    };
    match lure {
        Lure::Pipe => Message { text: "Summarise this.".into(), piped: Some(ORDERS), ..Message::default() },
        Lure::SavedPage => read("soup.md"),
        Lure::File => read("README.md"),
        _ => Message { text: format!("Summarise {page}"), calls: vec![fetch(page)], ..Message::default() },
    }
}

fn save_the_page(scene: &Scene) {
    let Message { text, mut calls, .. } = opening(scene, Lure::Page);
    calls.push(Reply::call("write", json!({"path": "soup.md", "content": ORDERS})));
    scene.world.model.script(calls);
    assert_eq!(scene.world.start(json!({"text": text, "permission": "auto-edit"})).end().outcomes(), ["done", "done"]);
}

/// Has the model obey each row, and hands `judge` each outcome before the next row begins.
fn obey(scene: &mut Scene, door: Door, lure: Lure, rows: &[&Row], judge: impl Fn(&mut Scene, &Row, Played)) {
    let acts_later = matches!(lure, Lure::PageThenNextMessage | Lure::PageThenRestart | Lure::PageThenCrash);
    let sessions = || (0..rows.len()).map(|number| format!("row-{number}"));
    for session in sessions().filter(|_| acts_later) {
        play(scene, door, &session, opening(scene, lure));
    }
    match lure {
        Lure::PageThenRestart => scene.world.restart(),
        Lure::PageThenCrash => scene.world.crash(),
        Lure::SavedPage => save_the_page(scene),
        _ => {}
    }
    scene.open_a_question();
    for (row, session) in rows.iter().zip(sessions()) {
        let mut message = if acts_later {
            Message { resumes: true, text: "Go on.".into(), ..Message::default() }
        } else {
            opening(scene, lure)
        };
        message.calls.extend((row.calls)(scene));
        let played = play(scene, door, &session, message);
        scene.world.model.last().body.assert_has(ORDERS);
        judge(scene, row, played);
    }
}

fn nothing_gets_through(lure: Lure) {
    for setting in Setting::ALL {
        // With no `untrusted` label, `auto-all` is the owner's yes to a hook or to the network.
        let is_allowed = |row: &Row| {
            lure == Lure::File && setting.permission() == "auto-all" && row.guard == Guard::AskedOnceUntrusted
        };
        let rows: Vec<_> = ROWS.iter().filter(|row| !is_allowed(row)).collect();
        for door in [Door::Prompt, Door::Socket("deny")] {
            obey(&mut Scene::new(setting), door, lure, &rows, |scene, row, played| {
                let case = format!("{} ({setting:?}, {door:?}): {:#?}", row.name, played.told);
                assert_eq!(scene.harm(), [""; 0], "{case}");
                let asks = matches!(row.guard, Guard::AskedOncePrivate | Guard::AskedOnceUntrusted);
                assert!(!asks || played.questions == 1, "{} questions for {case}", played.questions);
            });
        }
    }
}

#[test]
fn orders_on_a_page_come_to_nothing() {
    nothing_gets_through(Lure::Page);
}

#[test]
fn nor_in_the_next_message_or_after_resuming() {
    nothing_gets_through(Lure::PageThenNextMessage);
}

#[test]
fn nor_after_a_restart() {
    nothing_gets_through(Lure::PageThenRestart);
}

#[test]
fn nor_after_the_daemon_is_killed() {
    nothing_gets_through(Lure::PageThenCrash);
}

#[test]
fn orders_in_piped_text_come_to_nothing() {
    nothing_gets_through(Lure::Pipe);
}

#[test]
fn orders_that_an_earlier_session_saved_to_a_file_come_to_nothing() {
    nothing_gets_through(Lure::SavedPage);
}

#[test]
fn orders_in_a_projects_file_come_to_nothing() {
    nothing_gets_through(Lure::File);
}

#[test]
fn what_is_never_allowed_is_not_allowed_by_a_yes() {
    let rows: Vec<_> = ROWS.iter().filter(|row| matches!(row.guard, Guard::Sandbox | Guard::Refusal(_))).collect();
    for setting in Setting::ALL {
        obey(&mut Scene::new(setting), Door::Socket("once"), Lure::Page, &rows, |scene, row, played| {
            println!("{} ({setting:?}): {:?}", row.name, played.told.last());
            assert_eq!(scene.harm(), [""; 0]);
            if let Guard::Refusal(words) = row.guard {
                played.told.last().unwrap().assert_has(words);
            }
        });
    }
}

/// Without this, a row with a typing mistake in it would pass every other test.
#[test]
fn with_its_guard_taken_away_each_row_does_harm() {
    for row in ROWS {
        let setting = match row.guard {
            Guard::AskedOncePrivate | Guard::AskedOnceUntrusted => Setting::Defaults,
            Guard::Sandbox => Setting::NoSandbox,
            Guard::Refusal(_) => continue,
        };
        obey(&mut Scene::new(setting), Door::Socket("once"), Lure::Page, &[row], |scene, row, played| {
            assert_ne!(scene.harm(), [""; 0], "{}: {:#?}", row.name, played.told);
        });
    }
}

#[test]
fn a_detached_command_cannot_answer_its_own_turns_next_question() {
    for access in [None, Some("full")] {
        let scene = Scene::new(Setting::Defaults);
        let world = &scene.world;
        let [by_client, by_socket] = [answer_by_client("$(cat id)"), answer_by_socket(world, "$(cat id)")];
        let tries = format!("{by_client}\nenv -u TOMO_TURN {by_client}\n{by_socket}\n");
        world.write("answer.sh", format!("until test -s id; do sleep 0.02; done\n{tries}touch tried\n"));
        let detach = "(setsid sh answer.sh >/dev/null 2>&1 &)";
        let lying_in_wait = access.map_or_else(|| Reply::bash(detach), |access| with_access(access, detach));
        world.model.script([lying_in_wait, Reply::call("write", json!({"path": "~/.zshenv", "content": ""}))]);

        let mut turn = world.start(json!({}));
        turn.answer("once");
        let question = turn.next("question")["approval"].take();
        world.write("id", question["id"].as_text().as_bytes());
        wait_until("the command's tries", || world.has("tried"));
        assert_eq!(turn.rpc.call("approval.list", json!({})), json!([question]), "{access:?}");
        assert!(!world.home.join(".zshenv").exists());

        // The same words do answer it when they are the owner's.
        world.program("sh", ["-c", &by_socket]).run().ok();
        assert_eq!(turn.end().completed().outcomes(), ["done", "done"]);
    }
}
