//! The embedded chat model, from the real hub and beside llama.cpp.

use tomo_tests::*;

use crate::inference::{INSTALL_LLAMA, Inference, gguf, tomo_models};

fn reply(inference: &mut Inference, prompt: &str, max_tokens: u32) -> (String, Value) {
    let mut text = String::new();
    let messages = json!([{"role": "user", "content": prompt}]);
    let done = inference.chat(messages, max_tokens, |told| text.extend(told["text"].as_str()));
    (text, done)
}

#[test]
fn the_model_is_downloaded_by_name_and_then_answers_with_no_hub() {
    let cache = tempfile::tempdir().unwrap();
    let mut command = tomo_models();
    let mut progress = Vec::new();
    Inference::start(command.env("HF_HUB_CACHE", cache.path())).chat(
        json!([{"role": "user", "content": "Hi!"}]),
        1,
        |told| progress.extend(told.get("downloading").cloned()),
    );
    let last = progress.last().unwrap();
    assert!(last["done"] == last["total"] && last["total"].as_u64() > Some(250_000_000), "{last}");

    let mut offline = Inference::start(command.env("HF_ENDPOINT", "none:"));
    let (text, done) = reply(&mut offline, "What is the capital of France?", 200);
    text.assert_has("Paris");
    assert_eq!(done["hit_limit"], false);
}

/// The two round differently, so a near tie can part them. These prompts have none in their first 40 tokens.
#[test]
fn greedy_decoding_agrees_with_llama_cpp() {
    let (world, llama, gguf) = (World::new(), installed("llama-completion", INSTALL_LLAMA), gguf());
    let mut inference = Inference::start(tomo_models().args(["--repeat-penalty", "1"]));
    let stock: String = (1..=30).map(|shelf| format!("Shelf {shelf} holds {} jars. ", shelf * 7)).collect();
    for prompt in ["Explain how a bicycle works", &format!("{stock}How many jars are on shelf 12?")] {
        let isolated = ["--map-root-user", "--net", llama.to_str().unwrap(), "--offline", "--model", &gguf];
        let chat = ["--jinja", "--conversation", "--single-turn", "--no-display-prompt", "--prompt", prompt];
        // Its threads spin while they wait for each other, which takes minutes beside other tests.
        let greedy = ["--temp", "0", "--n-predict", "40", "--ctx-size", "1024", "--threads", "1"];
        let theirs = world.program("unshare", isolated.into_iter().chain(chat).chain(greedy)).run().ok();
        let (ours, done) = reply(&mut inference, prompt, 40);
        assert_eq!(ours.trim(), theirs.stdout.replace("[end of text]", "").trim());
        let read = theirs.stderr.lines().find(|line| line.contains("prompt eval time")).unwrap();
        read.assert_has(&format!(" {} tokens (", done["input"]));
    }
}
