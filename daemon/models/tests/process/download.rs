//! Models by name.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use serde_json::json;
use tempfile::TempDir;
use tomo_protocol::inference::{Ask, Tell};

use crate::child::{Answer, Child, chat, command, load, user};
use crate::hub::{COMMIT, Hub, Mishap, NAME, TOKEN, hash};
use crate::tiny::Tiny;

const WEIGHTS: &str = "model.safetensors";

struct Machine {
    hub: Hub,
    home: TempDir,
}

impl Machine {
    fn new(tiny: &Tiny) -> Self {
        Self { hub: Hub::new(tiny.files()), home: tempfile::tempdir().unwrap() }
    }

    fn command(&self) -> Command {
        let mut command = command();
        command.env_remove("HF_HOME").env("HOME", self.home.path()).env("HF_ENDPOINT", &self.hub.url);
        command
    }

    fn start(&self) -> Child {
        Child::spawn(&mut self.command())
    }

    fn load(&self) -> Answer {
        self.start().ask(&load(NAME))
    }

    fn cached(&self, path: &str) -> PathBuf {
        self.home.path().join(".cache/huggingface/hub/models--tomo--tiny").join(path)
    }

    fn weights(&self) -> PathBuf {
        self.cached(&format!("snapshots/{COMMIT}/{WEIGHTS}"))
    }

    fn partial(&self) -> PathBuf {
        self.cached(&format!("blobs/{}.incomplete", hash(WEIGHTS, &self.hub.state().files[WEIGHTS])))
    }

    /// A child that has a thousand bytes of the weights, and waits for more.
    fn stalled(&self) -> Child {
        self.hub.state().mishap = Some(Mishap::StallAt(1000));
        let mut child = self.start();
        child.send(&load(NAME));
        assert!(matches!(child.next(), Tell::Downloading { done: 0, .. }));
        let has_stalled = |_| {
            thread::sleep(Duration::from_millis(10));
            self.partial().metadata().is_ok_and(|partial| partial.len() == 1000)
        };
        assert!((0..6000).any(has_stalled));
        child
    }

    #[track_caller]
    fn assert_loads_after_offsets(&self, offsets: &[usize]) {
        self.load().loaded();
        assert!(fs::read(self.weights()).unwrap() == self.hub.state().files[WEIGHTS]);
        assert_eq!(self.hub.state().offsets, offsets);
    }
}

#[test]
fn a_sharded_model_lands_in_the_standard_cache_and_then_needs_no_network() {
    let tiny = Tiny { shards: 3, ..Tiny::new() }.set("generation_config.json", "eos_token_id", json!(258));
    let (machine, ask) = (Machine::new(&tiny), chat(NAME, &[user("Hi")], 10));
    let first = machine.start().ask(&ask);
    assert_eq!(first.text(), machine.start().ask(&chat(&tiny.folder(), &[user("Hi")], 10)).text());

    let files = tiny.files();
    let large = files.iter().filter(|(name, _)| name.ends_with(".safetensors") || *name == "tokenizer.json");
    let total = large.map(|(_, bytes)| bytes.len() as u64).sum();
    assert_eq!((first.progress.first(), first.progress.last()), (Some(&(0, total)), Some(&(total, total))));
    assert!(first.progress.is_sorted());
    assert_eq!(fs::read_to_string(machine.cached("refs/main")).unwrap(), COMMIT);
    for (name, bytes) in &files {
        let link = fs::read_link(machine.cached(&format!("snapshots/{COMMIT}/{name}"))).unwrap();
        assert_eq!(link, PathBuf::from("../../blobs").join(hash(name, bytes)));
    }

    let requests = machine.hub.state().requests;
    let second = machine.start().ask(&ask);
    assert_eq!((second.text(), second.progress.len(), machine.hub.state().requests), (first.text(), 0, requests));
}

#[test]
fn the_variables_move_the_cache() {
    let machine = Machine::new(&Tiny::new());
    let mut command = machine.command();
    for (variable, below) in [("XDG_CACHE_HOME", "huggingface/hub"), ("HF_HOME", "hub"), ("HF_HUB_CACHE", "")] {
        Child::spawn(command.env(variable, format!("~/{variable}"))).ask(&load(NAME)).loaded();
        assert!(machine.home.path().join(variable).join(below).join("models--tomo--tiny/refs/main").exists());
    }
}

#[test]
fn a_cut_download_resumes_or_starts_again_if_the_server_cannot_resume() {
    for second_try in [None, Some(Mishap::RangeIgnored)] {
        let machine = Machine::new(&Tiny::new());
        machine.hub.state().mishap = Some(Mishap::CutAt(5000));
        machine.load().failed("model.safetensors was cut at 5000 of", "Try again, and the download resumes");
        assert!(!machine.weights().exists() && !machine.cached("refs/main").exists());
        machine.hub.state().mishap = second_try;
        machine.assert_loads_after_offsets(&[0, 5000]);
    }
}

#[test]
fn a_silent_server_is_given_up_on() {
    let machine = Machine::new(&Tiny::new());
    machine.hub.state().mishap = Some(Mishap::StallAt(1000));
    let mut child = Child::spawn(machine.command().env("HF_HUB_DOWNLOAD_TIMEOUT", "2"));
    child.ask(&load(NAME)).failed("timed out", "again");
}

#[test]
fn a_corrupt_download_is_thrown_away() {
    let machine = Machine::new(&Tiny::new());
    machine.hub.state().mishap = Some(Mishap::FlippedBit);
    machine.load().failed("model.safetensors arrived damaged", "Try again");
    assert!(!machine.weights().exists());
    machine.assert_loads_after_offsets(&[0, 0]);
}

#[test]
fn a_file_that_was_cut_in_the_cache_is_fetched_again_and_a_finished_part_is_not() {
    let machine = Machine::new(&Tiny::new());
    machine.load().loaded();
    fs::rename(machine.weights().canonicalize().unwrap(), machine.partial()).unwrap();
    machine.assert_loads_after_offsets(&[0]);
    fs::File::options().write(true).open(machine.weights()).unwrap().set_len(9000).unwrap();
    machine.assert_loads_after_offsets(&[0, 0]);
}

#[test]
fn cancel_ends_a_download_and_keeps_its_bytes() {
    let machine = Machine::new(&Tiny::new());
    let mut child = machine.stalled();
    child.ask(&Ask::Cancel).cancelled();
    machine.assert_loads_after_offsets(&[0, 1000]);
}

#[test]
fn a_second_process_waits_for_the_first_and_takes_over_when_its_input_closes() {
    let machine = Machine::new(&Tiny::new());
    let (mut first, mut second) = (machine.stalled(), machine.start());
    second.send(&load(NAME));
    assert!(matches!(second.next(), Tell::Downloading { .. }));
    first.close_input();
    second.answer().loaded();
    machine.assert_loads_after_offsets(&[0, 1000]);
}

#[test]
fn a_gated_model_needs_the_token_which_goes_only_to_the_hub() {
    let machine = Machine::new(&Tiny::new());
    machine.hub.state().is_gated = true;
    let with_token = |token| Child::spawn(machine.command().env("HF_TOKEN", token)).ask(&load(NAME));
    machine.load().failed("gated", &format!("Accept its terms at {}/{NAME}, and set HF_TOKEN", machine.hub.url));
    assert!(!with_token("hf_wrong").failed("gated", "HF_TOKEN").contains("hf_wrong"));
    assert!(!with_token("hf_wr\nong").failed("HF_TOKEN holds", "Copy it again").contains("hf_wr"));
    with_token(TOKEN).loaded();
}

#[test]
fn a_missing_model_and_a_bad_name_say_so() {
    let machine = Machine::new(&Tiny::new());
    let mut child = machine.start();
    for name in
        ["", "a b", "../up", "a/../b", "a/b/c", "./here", "~/model", "a--b", "a/b?c", "a/\u{1b}[2J", &"x".repeat(999)]
    {
        let answer = child.ask(&load(name));
        assert!(!answer.failed("not a model's name", "OWNER/NAME").contains('\u{1b}'));
    }
    assert_eq!(machine.hub.state().requests, 0);
    child.ask(&load("tomo/absent")).failed("offers no such model (401", "Check the name, and set HF_TOKEN");
    let mut known = Child::spawn(machine.command().env("HF_TOKEN", TOKEN));
    known.ask(&load("tomo/absent")).failed("offers no such model (404", "Check the name");
    assert!(!machine.home.path().join(".cache").exists());
}

#[test]
fn a_hub_that_is_down_or_is_no_hub_says_so() {
    let machine = Machine::new(&Tiny::new());
    for (outage, cause, fix) in [
        ("503 Service Unavailable", "503", "Try again in a few minutes"),
        ("429 Too Many Requests", "429", "Try again in a few minutes"),
        ("200 OK\r\ncontent-type: text/html", "does not answer as a Hugging Face hub", "HF_ENDPOINT"),
        ("200 OK\r\netag: ../up\r\nx-repo-commit: ../up", "does not answer as a Hugging Face hub", "HF_ENDPOINT"),
        ("302 Found\r\nlocation: /again", "redirects in a circle", "HF_ENDPOINT"),
        ("nonsense", "cannot reach", "Check the network"),
    ] {
        machine.hub.state().outage = Some(outage);
        machine.load().failed(cause, fix);
    }
    Child::greedy().ask(&load(NAME)).failed("HF_ENDPOINT is not an http or https address", "Correct it");
}

#[test]
fn a_model_that_cannot_run_here_is_refused_before_its_weights() {
    let huge = Tiny::new().set("config.json", "intermediate_size", json!(1 << 20));
    for (tiny, cause, fix) in [
        (Tiny::new().set("config.json", "model_type", json!("gpt2")), "not the Llama family", "Choose a"),
        (Tiny::new().set("tokenizer_config.json", "chat_template", json!(null)), "no chat template", "Choose a"),
        (Tiny::new().set("model.safetensors.index.json", "weight_map", json!({"a": "../up"})), "\"../up\"", "Choose a"),
        (huge.set("config.json", "num_hidden_layers", json!(1 << 20)), "of memory", "Choose a smaller model"),
    ] {
        let machine = Machine::new(&tiny);
        machine.load().failed(cause, fix);
        assert!(machine.hub.state().offsets.is_empty());
    }
    let machine = Machine::new(&Tiny::new());
    machine.hub.state().claimed_size = Some(u64::MAX);
    machine.load().failed("GB is free", "Free some space");
    machine.hub.state().files.remove(WEIGHTS);
    machine.load().failed("it has no model.safetensors", "safetensors weights");
    assert!(machine.hub.state().offsets.is_empty());
}

#[test]
fn a_cache_that_cannot_be_written_says_so() {
    let machine = Machine::new(&Tiny::new());
    fs::write(machine.home.path().join(".cache"), "a file").unwrap();
    machine.load().failed("cannot write in", "Set HF_HOME");
}
