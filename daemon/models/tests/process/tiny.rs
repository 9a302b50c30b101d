//! A tiny Llama with random weights. Its tokens are the 256 bytes, then `<s>`, `</s>` and `<|end|>`.

use std::collections::BTreeMap;
use std::fs;

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const START: usize = 256;
pub const END: usize = 257;
pub const OTHER_END: usize = 258;
const SPECIALS: [&str; 3] = ["<s>", "</s>", "<|end|>"];
const TEMPLATE: &str = "{{ bos_token }}{% for m in messages %}{{ m.role[0] }}:{{ m.content.strip() }}{{ eos_token }}\
    {% endfor %}{% if add_generation_prompt %}a:{% endif %}";

pub type Files = BTreeMap<String, Vec<u8>>;

pub struct Tiny {
    /// The JSON files, by name.
    pub json: BTreeMap<&'static str, Value>,
    /// A vector is one row.
    pub tensors: BTreeMap<String, Vec<Vec<f32>>>,
    pub dtype: Dtype,
    pub shards: usize,
}

/// The tokens that the template makes of one user message.
pub fn prompt(text: &str) -> Vec<usize> {
    let bytes = |text: &str| text.bytes().map(usize::from).collect();
    [vec![START], bytes("u:"), bytes(text), vec![END], bytes("a:")].concat()
}

impl Tiny {
    pub fn new() -> Self {
        Self::with(json!({}))
    }

    /// No size is a whole number of panels. Only printable ASCII scores high, so a reply's text shows its tokens.
    pub fn with(changes: Value) -> Self {
        let mut config = json!({
            "model_type": "llama", "vocab_size": 259, "hidden_size": 72, "intermediate_size": 100,
            "num_hidden_layers": 2, "num_attention_heads": 6, "num_key_value_heads": 2, "head_dim": 12,
            "rms_norm_eps": 1e-5, "max_position_embeddings": 512, "rope_theta": 10000.0,
        });
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let size = |name: &str| config[name].as_u64().unwrap() as usize;
        let (hidden, inner) = (size("hidden_size"), size("intermediate_size"));
        let [query, key] = ["num_attention_heads", "num_key_value_heads"].map(|heads| size(heads) * size("head_dim"));
        let (mut random, mut tensors) = (fastrand::Rng::with_seed(7), BTreeMap::new());
        // Multiples of 1/256 are exact in every format.
        let mut add = |name: String, rows, columns, centre: f32, spread: &dyn Fn(usize) -> i16| {
            let mut value = |row| centre + f32::from(random.i16(-spread(row)..=spread(row))) / 256.0;
            tensors.insert(name, (0..rows).map(|row| (0..columns).map(|_| value(row)).collect()).collect());
        };
        let printable = |row| if (33..127).contains(&row) { 128 } else { 8 };
        add("model.embed_tokens.weight".into(), 259, hidden, 0.0, &printable);
        if config["tie_word_embeddings"] != true {
            add("lm_head.weight".into(), 259, hidden, 0.0, &printable);
        }
        add("model.norm.weight".into(), 1, hidden, 0.75, &|_| 64);
        for layer in (0..size("num_hidden_layers")).map(|index| format!("model.layers.{index}")) {
            for norm in ["input_layernorm", "post_attention_layernorm"] {
                add(format!("{layer}.{norm}.weight"), 1, hidden, 0.75, &|_| 64);
            }
            for (name, rows) in [("q", query), ("k", key), ("v", key)] {
                add(format!("{layer}.self_attn.{name}_proj.weight"), rows, hidden, 0.0, &|_| 96);
                if config["model_type"] == "qwen2" {
                    add(format!("{layer}.self_attn.{name}_proj.bias"), 1, rows, 0.0, &|_| 200);
                }
            }
            add(format!("{layer}.self_attn.o_proj.weight"), hidden, query, 0.0, &|_| 48);
            for (name, rows, columns) in [("gate", inner, hidden), ("up", inner, hidden), ("down", hidden, inner)] {
                add(format!("{layer}.mlp.{name}_proj.weight"), rows, columns, 0.0, &|_| 48);
            }
        }
        let settings = json!({"bos_token": "<s>", "eos_token": {"content": "</s>"}, "chat_template": TEMPLATE});
        let json = [("config.json", config), ("tokenizer.json", tokenizer()), ("tokenizer_config.json", settings)];
        Self { json: json.into(), tensors, dtype: Dtype::BF16, shards: 1 }
    }

    /// A model that answers with these tokens, each chosen by the one before it alone.
    pub fn saying(reply: &[usize]) -> Self {
        let mut tiny = Self::new();
        for (name, rows) in &mut tiny.tensors {
            rows.iter_mut().for_each(|row| row.fill(if name.contains("norm") { 1.0 } else { 0.0 }));
        }
        for (dimension, (before, token)) in [&usize::from(b':')].into_iter().chain(reply).zip(reply).enumerate() {
            tiny.tensors.get_mut("model.embed_tokens.weight").unwrap()[*before][dimension] = 1.0;
            tiny.tensors.get_mut("lm_head.weight").unwrap()[*token][dimension] = 1.0;
        }
        tiny
    }

    pub fn set(mut self, file: &'static str, key: &str, value: Value) -> Self {
        self.json.entry(file).or_default()[key] = value;
        self
    }

    pub fn files(&self) -> Files {
        let mut files: Files =
            self.json.iter().map(|(name, json)| (name.to_string(), json.to_string().into())).collect();
        let (tensors, mut index) = (Vec::from_iter(&self.tensors), BTreeMap::new());
        for (number, shard) in (1..).zip(tensors.chunks(tensors.len().div_ceil(self.shards))) {
            let file = if self.shards > 1 { format!("model-{number}.safetensors") } else { "model.safetensors".into() };
            let data: Vec<_> = shard.iter().map(|(_, rows)| self.bytes(rows)).collect();
            let views = shard.iter().zip(&data).map(|((name, rows), data)| {
                let shape = if rows.len() == 1 { vec![rows[0].len()] } else { vec![rows.len(), rows[0].len()] };
                (name, TensorView::new(self.dtype, shape, data).unwrap())
            });
            index.extend(shard.iter().map(|(name, _)| (name, file.clone())));
            files.insert(file, safetensors::serialize(views, None).unwrap());
        }
        if self.shards > 1 {
            files.insert("model.safetensors.index.json".into(), json!({"weight_map": index}).to_string().into());
        }
        files
    }

    fn bytes(&self, rows: &[Vec<f32>]) -> Vec<u8> {
        let values = rows.iter().flatten().copied();
        match self.dtype {
            Dtype::BF16 => values.flat_map(|value| bf16::from_f32(value).to_le_bytes()).collect(),
            Dtype::F16 => values.flat_map(|value| f16::from_f32(value).to_le_bytes()).collect(),
            _ => values.flat_map(f32::to_le_bytes).collect(),
        }
    }

    pub fn folder(&self) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        self.files().iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
        folder
    }
}

pub fn special(id: usize, content: &str) -> Value {
    json!({
        "id": id, "content": content, "special": true,
        "normalized": false, "single_word": false, "lstrip": false, "rstrip": false,
    })
}

/// Like Llama 2's, it spells what it has no token for in bytes.
fn tokenizer() -> Value {
    let names = (0..=255).map(|byte| format!("<0x{byte:02X}>")).chain(SPECIALS.map(String::from));
    json!({
        "version": "1.0",
        "added_tokens": Vec::from_iter((START..).zip(SPECIALS).map(|(id, content)| special(id, content))),
        "decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]},
        "model": {"type": "BPE", "byte_fallback": true, "vocab": BTreeMap::from_iter(names.zip(0..)), "merges": []},
    })
}
