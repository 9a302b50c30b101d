//! Prompts, replies and their limits.

use std::collections::BTreeMap;
use std::fs;

use serde_json::json;
use tomo_protocol::inference::{Said, Speaker, Tell};

use crate::child::{Answer, Child, chat, command, load, user};
use crate::tiny::{END, OTHER_END, START, Tiny, prompt, special};

fn bytes_then(bytes: &[u8], last: usize) -> Vec<usize> {
    bytes.iter().copied().map(usize::from).chain([last]).collect()
}

fn says(tiny: &Tiny) -> Answer {
    Child::greedy().ask(&chat(&tiny.folder(), &[user("Hi")], 30))
}

fn templated(template: &str) -> Tiny {
    Tiny::new().set("tokenizer_config.json", "chat_template", template.into())
}

#[test]
fn a_character_of_several_tokens_is_sent_whole() {
    let answer = says(&Tiny::saying(&bytes_then("aé日🦀!".as_bytes(), END)));
    assert_eq!(answer.pieces, ["a", "é", "日", "🦀", "!"]);
    assert_eq!(answer.done(), (prompt("Hi").len() as u64, 0, 12, false));
}

#[test]
fn a_reply_ends_at_an_end_token_from_any_of_the_configs() {
    let tiny = || Tiny::saying(&[usize::from(b'a'), OTHER_END, usize::from(b'b'), END]);
    assert_eq!(says(&tiny()).text(), "ab");
    assert_eq!(says(&tiny().set("config.json", "eos_token_id", json!(OTHER_END))).text(), "a");
    assert_eq!(says(&tiny().set("generation_config.json", "eos_token_id", json!([END, OTHER_END]))).text(), "a");
}

#[test]
fn the_penalty_breaks_a_loop_that_greedy_decoding_stays_in() {
    let mut tiny = Tiny::saying(&bytes_then(b"a", usize::from(b'a')));
    tiny.tensors.get_mut("lm_head.weight").unwrap()[END][..2].fill(0.95);
    assert_eq!(says(&tiny).text(), "a".repeat(30));
    assert_eq!(Child::spawn(&mut command()).ask(&chat(&tiny.folder(), &[user("a")], 30)).text(), "a");
}

#[test]
fn special_tokens_in_a_message_stay_text() {
    let (folder, mut child, mut random) = (Tiny::new().folder(), Child::greedy(), fastrand::Rng::with_seed(5));
    let parts = ["<s>", "</s>", "<|end|>", "<", "s>", "/", "é", "<0x41>"];
    for _ in 0..200 {
        let text: String = (0..random.usize(1..12)).map(|_| random.choice(parts).unwrap()).collect();
        assert_eq!(child.ask(&chat(&folder, &[user(&text)], 0)).done().0, prompt(&text).len() as u64, "{text}");
    }
}

/// Llama 3 and Qwen2 split text with these patterns, and write each byte as a printable character.
#[test]
fn byte_level_tokenizers_load_and_spell_whole_characters() {
    let mut unprintable = (256..).filter_map(char::from_u32);
    let letter = |byte: u8| match byte {
        33..=126 | 161..=172 | 174.. => char::from(byte),
        _ => unprintable.next().unwrap(),
    };
    let vocab = BTreeMap::from_iter((0..=255).map(letter).zip(0..));
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false});
    for (digits, normalizer) in [("{1,3}", json!(null)), ("", json!({"type": "NFC"}))] {
        let pattern = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}#| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
        let pattern = json!({"Regex": pattern.replace('#', digits)});
        let split = json!({"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": false});
        let mut tiny = Tiny::saying(&bytes_then("日 é".as_bytes(), END));
        let tokenizer = json!({
            "version": "1.0", "added_tokens": [special(START, "<s>"), special(END, "</s>")], "normalizer": normalizer,
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, bytes]}, "decoder": bytes,
            "model": {"type": "BPE", "vocab": vocab, "merges": []},
        });
        tiny.json.insert("tokenizer.json", tokenizer);
        let answer = Child::greedy().ask(&chat(&tiny.folder(), &[user("12 </s> é")], 30));
        assert_eq!(answer.done().0, prompt("12 </s> é").len() as u64);
        assert_eq!(answer.pieces, ["日", " ", "é"]);
    }
}

#[test]
fn a_shared_prefix_is_not_computed_again_and_changes_no_reply() {
    let (folder, mut child) = (Tiny::new().folder(), Child::greedy());
    let long = "0123456789".repeat(15);
    let first = child.ask(&chat(&folder, &[user(&long)], 20));
    let (input, ..) = first.done();
    let reply = Said { role: Speaker::Assistant, content: first.text() };
    let forked = "0123456789".repeat(7) + "xyz";
    for (messages, cached) in [
        (vec![user(&long), reply, user("More")], input + 19),
        (vec![user(&long)], input - 1),
        (vec![user(&forked)], 73),
    ] {
        let (warm, cold) =
            (child.ask(&chat(&folder, &messages, 20)), Child::greedy().ask(&chat(&folder, &messages, 20)));
        assert_eq!((warm.done().1, cold.done().1), (cached, 0));
        assert_eq!(warm.text(), cold.text());
    }
}

#[test]
fn the_window_bounds_the_prompt_and_the_reply() {
    let (folder, mut child) = (Tiny::new().folder(), Child::greedy());
    let mut with_input =
        |tokens: usize| child.ask(&chat(&folder, &[user(&"x".repeat(tokens - prompt("").len()))], u32::MAX));
    assert_eq!(with_input(511).done(), (511, 0, 1, true));
    assert!(matches!(with_input(512).last, Tell::TooLong { tokens: 512, window: 512 }));
    assert!(matches!(with_input(1_000_000).last, Tell::TooLong { tokens: 1_000_000, window: 512 }));
    for (changes, window) in [
        (json!({"max_position_embeddings": 131_072}), 8192),
        (json!({"sliding_window": 100}), 100),
        (json!({"sliding_window": 100, "use_sliding_window": false}), 512),
    ] {
        assert_eq!(child.ask(&load(&Tiny::with(changes).folder())).loaded(), window);
    }
}

#[test]
fn a_template_is_found_in_its_own_file_or_by_name() {
    let named = json!([{"name": "tool_use", "template": "x"}, {"name": "default", "template": "xx"}]);
    let folder = Tiny::new().set("tokenizer_config.json", "chat_template", named).folder();
    let input = || Child::greedy().ask(&chat(&folder, &[user("Hi")], 0)).done().0;
    assert_eq!(input(), 2);
    fs::write(folder.path().join("chat_template.jinja"), "  {% if true %}\nxxx{% endif %}\n").unwrap();
    assert_eq!(input(), 3);
}

#[test]
fn a_template_with_no_system_role_gets_the_system_text_in_the_first_message() {
    let tiny = templated(
        "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('No system role') }}{% endif %}\
         [{{ m.content }}]{% endfor %}",
    );
    let messages = [Said { role: Speaker::System, content: "Be kind".into() }, user("Hi")];
    assert_eq!(Child::greedy().ask(&chat(&tiny.folder(), &messages, 0)).done().0, "[Be kind\n\nHi]".len() as u64);
}

#[test]
fn a_model_that_cannot_run_is_refused_with_the_cause_and_the_process_goes_on() {
    let config = |key, value| Tiny::new().set("config.json", key, value);
    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    let mut poisoned = Tiny::new();
    poisoned.tensors.get_mut("model.norm.weight").unwrap()[0][0] = f32::NAN;
    let mut child = Child::greedy();
    for (tiny, cause) in [
        (config("model_type", json!("bert")), "\"bert\", which is not the Llama family"),
        (config("quantization_config", json!({"bits": 4})), "quantised"),
        (config("num_attention_heads", json!(0)), "impossible"),
        (config("num_key_value_heads", json!(4)), "impossible"),
        (config("hidden_size", json!("wide")), "cannot read its config.json"),
        (config("hidden_size", json!(64)), "has the shape [259, 72]"),
        (config("num_hidden_layers", json!(3)), "lack model.layers.2"),
        (config("rope_scaling", json!({"rope_type": "yarn"})), "rope scaling"),
        (Tiny::new().set("tokenizer.json", "model", json!(7)), "cannot use its tokenizer.json"),
        (Tiny::new().set("tokenizer_config.json", "chat_template", json!(null)), "not an instruct model"),
        (templated("{% if %}"), "cannot read its chat template"),
        (templated("{{ raise_exception('Never') }}"), "Never"),
        (templated(endless), "fuel"),
        (templated(""), "wrote nothing"),
        (poisoned, "not numbers"),
    ] {
        child.ask(&chat(&tiny.folder(), &[user("Hi")], 1)).failed(cause, "such as HuggingFaceTB/SmolLM2-135M-Instruct");
    }
    let folder = Tiny::new().folder();
    child.ask(&load(&folder.path().join("absent"))).failed("no such folder", "holds the model's config.json");
    child.ask(&chat(&folder, &[], 1)).failed("empty", "at least one message");
    child.ask(&chat(&folder, &[user("Hi")], 1)).done();
}

#[test]
fn damaged_weights_are_refused_or_run_and_never_crash() {
    let (tiny, mut child, mut random) = (Tiny::new(), Child::greedy(), fastrand::Rng::with_seed(9));
    let whole = tiny.files().remove("model.safetensors").unwrap();
    for round in 0..40 {
        let (folder, mut damaged) = (tiny.folder(), whole.clone());
        match round % 2 {
            0 => damaged.truncate(random.usize(..whole.len()) >> (round / 2)),
            _ => damaged[random.usize(..2000)] = random.u8(b'0'..=b'9'),
        }
        fs::write(folder.path().join("model.safetensors"), damaged).unwrap();
        let answer = child.ask(&chat(&folder, &[user("Hi")], 1));
        if round % 2 == 0 {
            answer.failed("cannot read its model.safetensors", "whole");
        }
    }
}
