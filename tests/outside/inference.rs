//! Driving `tomo-models` with the real test model.

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use tomo_tests::*;

pub const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
pub const INSTALL_LLAMA: &str = "Run `source .ci/install`, or install conda-forge's llama.cpp";

/// The same model, in llama.cpp's format.
pub fn gguf() -> String {
    env::var("TOMO_TEST_GGUF").expect("TOMO_TEST_GGUF names a chat model. Run `source .ci/install`")
}

/// It keeps this process's variables, which say where the hub, its cache and the certificates are.
pub fn tomo_models() -> Command {
    Command::new(binary("tomo-models"))
}

pub struct Inference(Child);

impl Inference {
    pub fn start(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    /// Shows `watch` each line of the reply as it arrives, and returns the counts in the last one.
    pub fn chat(&mut self, messages: Value, max_tokens: u32, mut watch: impl FnMut(&Value)) -> Value {
        let ask = json!({"chat": {"model": MODEL, "messages": messages, "max_tokens": max_tokens}});
        writeln!(self.0.stdin.as_ref().unwrap(), "{ask}").unwrap();
        for line in BufReader::new(self.0.stdout.as_mut().unwrap()).lines() {
            let mut told: Value = serde_json::from_str(&line.unwrap()).unwrap();
            if let Some(done) = told.get_mut("done") {
                return done.take();
            }
            assert!(told.get("text").or(told.get("downloading")).is_some(), "{told}");
            watch(&told);
        }
        panic!("tomo-models ended in the middle of a reply");
    }
}

impl Drop for Inference {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.0.wait().unwrap();
    }
}
