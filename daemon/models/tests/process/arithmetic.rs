//! Each variant of the architecture against the plainest way to compute it.

use std::f64::consts::TAU;

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::child::{Child, chat, user};
use crate::tiny::{Tiny, prompt};

type Vector = Vec<f64>;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn zip(a: &[f64], b: &[f64], combine: impl Fn(f64, f64) -> f64) -> Vector {
    a.iter().zip(b).map(|(a, b)| combine(*a, *b)).collect()
}

fn frequency(config: &Value, share: f64) -> f64 {
    let rope = config.get("rope_parameters").unwrap_or(&config["rope_scaling"]);
    let number = |name: &str| rope.get(name).unwrap_or(&config[name]).as_f64().unwrap();
    let plain = 1.0 / number("rope_theta").powf(share);
    if rope["type"] == "linear" {
        return plain / number("factor");
    }
    if rope["rope_type"] != "llama3" {
        return plain;
    }
    let (wavelength, trained) = (TAU / plain, number("original_max_position_embeddings"));
    let (low, high, slowed) = (number("low_freq_factor"), number("high_freq_factor"), plain / number("factor"));
    match wavelength {
        _ if wavelength < trained / high => plain,
        _ if wavelength > trained / low => slowed,
        _ => slowed + (plain - slowed) * (trained / wavelength - low) / (high - low),
    }
}

/// The scores after each token.
fn scores(tiny: &Tiny, tokens: &[usize]) -> Vec<Vector> {
    let config = &tiny.json["config.json"];
    let size = |name: &str| config[name].as_u64().unwrap() as usize;
    let (head, group) = (size("head_dim"), size("num_attention_heads") / size("num_key_value_heads"));
    let widen = |row: &Vec<f32>| row.iter().copied().map(f64::from).collect::<Vector>();
    let linear = |name: &str, input: &[f64]| {
        let product: Vector =
            tiny.tensors[&format!("{name}.weight")].iter().map(|row| dot(&widen(row), input)).collect();
        let bias = tiny.tensors.get(&format!("{name}.bias"));
        bias.map(|bias| zip(&product, &widen(&bias[0]), |a, b| a + b)).unwrap_or(product)
    };
    let norm = |name: &str, input: &[f64]| {
        let rms = (dot(input, input) / input.len() as f64 + 1e-5).sqrt();
        zip(input, &widen(&tiny.tensors[&format!("{name}.weight")][0]), |value, weight| value / rms * weight)
    };
    let rotate = |input: Vector, position: usize| {
        let turned = |at: usize| {
            let (sin, cos) = (position as f64 * frequency(config, (2 * at % head) as f64 / head as f64)).sin_cos();
            input[at] * cos + sin * if at % head < head / 2 { -input[at + head / 2] } else { input[at - head / 2] }
        };
        (0..input.len()).map(turned).collect::<Vector>()
    };
    let mut states: Vec<_> =
        tokens.iter().map(|token| widen(&tiny.tensors["model.embed_tokens.weight"][*token])).collect();
    for layer in 0..size("num_hidden_layers") {
        let (name, mut keys, mut values) =
            (|part: &str| format!("model.layers.{layer}.{part}"), Vec::new(), Vec::new());
        for (position, state) in states.iter_mut().enumerate() {
            let input = norm(&name("input_layernorm"), state);
            let [query, key, value] =
                ["q", "k", "v"].map(|part| linear(&name(&format!("self_attn.{part}_proj")), &input));
            keys.push(rotate(key, position));
            values.push(value);
            let mut attended = Vector::new();
            for (index, query) in rotate(query, position).chunks(head).enumerate() {
                let first = index / group * head;
                let weights: Vector =
                    keys.iter().map(|key| (dot(query, &key[first..]) / (head as f64).sqrt()).exp()).collect();
                let mix =
                    |at: usize| values.iter().zip(&weights).map(|(value, weight)| value[at] * weight).sum::<f64>();
                attended.extend((first..first + head).map(|at| mix(at) / weights.iter().sum::<f64>()));
            }
            *state = zip(state, &linear(&name("self_attn.o_proj"), &attended), |a, b| a + b);
            let input = norm(&name("post_attention_layernorm"), state);
            let [gate, up] = ["mlp.gate_proj", "mlp.up_proj"].map(|part| linear(&name(part), &input));
            let inner = zip(&gate, &up, |gate, up| gate / (1.0 + (-gate).exp()) * up);
            *state = zip(state, &linear(&name("mlp.down_proj"), &inner), |a, b| a + b);
        }
    }
    let table = if config["tie_word_embeddings"] == true { "model.embed_tokens" } else { "lm_head" };
    states.iter().map(|state| linear(table, &norm("model.norm", state))).collect()
}

#[test]
fn every_variant_picks_the_tokens_that_plain_arithmetic_scores_highest() {
    let llama3 = json!({
        "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    });
    let variants = [
        (json!({}), Dtype::BF16, 1),
        (json!({"rope_scaling": llama3, "tie_word_embeddings": true}), Dtype::BF16, 3),
        (json!({"rope_scaling": {"type": "linear", "factor": 4.0}, "num_key_value_heads": 6}), Dtype::F16, 1),
        (json!({"model_type": "mistral", "head_dim": 128, "num_attention_heads": 2}), Dtype::F32, 2),
        (
            json!({"model_type": "qwen2", "rope_parameters": {"rope_type": "default", "rope_theta": 50.0}}),
            Dtype::BF16,
            1,
        ),
    ];
    // It spans two batches, and the reply starts a new panel of keys.
    let mut random = fastrand::Rng::with_seed(3);
    let (text, mut child) = (String::from_iter((0..105).map(|_| random.alphanumeric())), Child::greedy());
    for (changes, dtype, shards) in variants {
        let tiny = Tiny { dtype, shards, ..Tiny::with(changes.clone()) };
        let reply = child.ask(&chat(&tiny.folder(), &[user(&text)], 40)).text();
        let (prompt, reply) = (prompt(&text), Vec::from_iter(reply.bytes().map(usize::from)));
        assert_eq!(reply.len(), 40, "{changes}");
        for (scores, token) in scores(&tiny, &[&prompt[..], &reply].concat())[prompt.len() - 1..].iter().zip(reply) {
            // Keys and values are rounded to 16 bits, which can turn a near tie. Scores spread over about ±5.
            let best = scores.iter().copied().fold(f64::MIN, f64::max);
            assert!(best - scores[token] < 0.05, "{changes}: {} was chosen over {best}", scores[token]);
        }
    }
}
