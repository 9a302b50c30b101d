//! A conversation as models see it, in no provider's dialect.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tomo_protocol::{CallOutcome, Usage};

use super::{Image, Links};

/// What precedes the messages in every request. It is stored once and then never changes, which keeps caches warm.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Prefix {
    pub system: String,
    pub tools: Vec<ToolSpec>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Box<RawValue>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    User(UserMessage),
    Assistant(Reply),
    Result(ToolResult),
}

#[derive(Debug, Clone, PartialEq)]
pub struct UserMessage {
    pub text: String,
    pub images: Vec<Image>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub model: ModelName,
    pub blocks: Vec<Block>,
    pub usage: Usage,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelName {
    pub provider: String,
    pub id: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Text(String),
    Call(ToolCall),
    /// Reasoning state, which goes back unchanged to the provider that made it and to no other.
    Reasoning(Reasoning),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reasoning {
    /// A whole content block whose signature covers everything before it, so it cannot outlive its prefix.
    Signed(Value),
    /// A field of the assistant's message.
    Field { name: String, value: Value },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, so possibly malformed.
    pub arguments: String,
    /// Whether the reply ended inside this call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut_off: bool,
    /// The provider's own data about the call, to be returned with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call: String,
    pub tool: String,
    pub summary: String,
    pub outcome: CallOutcome,
    /// Never empty: providers refuse that.
    pub output: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub links: Option<Links>,
}

impl Reply {
    pub fn text(&self) -> String {
        self.blocks
            .iter()
            .filter_map(|block| if let Block::Text(text) = block { Some(text.as_str()) } else { None })
            .collect()
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.blocks.iter().filter_map(|block| if let Block::Call(call) = block { Some(call) } else { None })
    }

    /// Whether it has neither words nor calls. No provider takes such a message back.
    pub fn is_empty(&self) -> bool {
        self.blocks.iter().all(|block| match block {
            Block::Text(text) => text.trim().is_empty(),
            Block::Call(_) => false,
            Block::Reasoning(_) => true,
        })
    }
}

impl ToolCall {
    /// The arguments if they are a JSON object, else `{}`: a provider refuses a history that holds broken JSON.
    pub fn replayable_arguments(&self) -> &RawValue {
        // Parsed in full, because skipping over a value accepts lone surrogates and any depth.
        let is_object = serde_json::from_str::<serde_json::Map<String, Value>>(&self.arguments).is_ok();
        serde_json::from_str(if is_object { &self.arguments } else { "{}" }).expect("checked above")
    }
}

impl std::fmt::Display for ModelName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.provider, self.id)
    }
}

/// A rough count, for when a provider reports none.
pub fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}
