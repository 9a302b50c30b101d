// Asks a server for one reply through its vendor's own client, and prints what the client made of it as JSON.
//
// Usage: node read.mjs DIALECT BASE_URL MODEL KEY

import Anthropic from "@anthropic-ai/sdk";
import { Ollama } from "ollama";
import OpenAI from "openai";

/**
 * @typedef {object} Read
 * @property {string[]} models
 * @property {string} text
 * @property {string} thinking
 * @property {[string, unknown][]} calls
 * @property {unknown} stop
 * @property {unknown[]} tokens All input, cache reads, cache writes, output and reasoning.
 */

const [dialect, baseURL, model, apiKey] = process.argv.slice(2);
const messages = [{ role: /** @type {const} */ ("user"), content: "Hi!" }];
const openai = new OpenAI({ baseURL, apiKey, maxRetries: 0 });
const openaiModels = async () => (await openai.models.list()).data.map(({ id }) => id);

/** @type {Record<string, () => Promise<Read>>} */
const readers = {
  async OpenAi() {
    const stream = openai.chat.completions.stream({ model, messages, stream_options: { include_usage: true } });
    const { choices, usage } = await stream.finalChatCompletion();
    const [{ message, finish_reason }] = choices;
    return {
      models: await openaiModels(),
      text: message.content ?? "",
      thinking: "",
      calls: (message.tool_calls ?? []).map((call) => [call.function.name, JSON.parse(call.function.arguments)]),
      stop: finish_reason,
      tokens: [
        usage?.prompt_tokens,
        usage?.prompt_tokens_details?.cached_tokens,
        usage?.prompt_tokens_details?.cache_write_tokens,
        usage?.completion_tokens,
        usage?.completion_tokens_details?.reasoning_tokens,
      ],
    };
  },

  async Responses() {
    const stream = openai.responses.stream({ model, input: messages, store: false });
    let [text, thinking] = ["", ""];
    stream.on("response.output_text.delta", ({ delta }) => (text += delta));
    stream.on("response.reasoning_summary_text.delta", ({ delta }) => (thinking += delta));
    const { output, usage, status, error, incomplete_details } = await stream.finalResponse();
    if (error) {
      throw new Error(error.message);
    }
    return {
      models: await openaiModels(),
      text,
      thinking,
      calls: output.filter((item) => item.type === "function_call").map((it) => [it.name, JSON.parse(it.arguments)]),
      stop: incomplete_details?.reason ?? status,
      tokens: [
        usage?.input_tokens,
        usage?.input_tokens_details.cached_tokens,
        usage?.input_tokens_details.cache_write_tokens,
        usage?.output_tokens,
        usage?.output_tokens_details.reasoning_tokens,
      ],
    };
  },

  async Anthropic() {
    const client = new Anthropic({ baseURL, apiKey, maxRetries: 0 });
    const stream = client.messages.stream({ model, messages, max_tokens: 2000 });
    const { content, usage, stop_reason } = await stream.finalMessage();
    const [read, written] = [usage.cache_read_input_tokens ?? 0, usage.cache_creation_input_tokens ?? 0];
    const models = [];
    for await (const { id } of client.models.list({ limit: 2 })) {
      models.push(id);
    }
    return {
      models,
      text: content.map((block) => (block.type === "text" ? block.text : "")).join(""),
      thinking: content.map((block) => (block.type === "thinking" ? block.thinking : "")).join(""),
      calls: content.filter((block) => block.type === "tool_use").map(({ name, input }) => [name, input]),
      stop: stop_reason,
      tokens: [
        usage.input_tokens + read + written,
        read,
        written,
        usage.output_tokens,
        usage.output_tokens_details?.thinking_tokens,
      ],
    };
  },

  async Ollama() {
    const client = new Ollama({ host: baseURL, headers: { authorization: `Bearer ${apiKey}` } });
    const lines = [];
    for await (const line of await client.chat({ model, messages, stream: true })) {
      lines.push(line);
    }
    const last = lines[lines.length - 1];
    return {
      models: (await client.list()).models.map(({ name }) => name),
      text: lines.map(({ message }) => message.content).join(""),
      thinking: lines.map(({ message }) => message.thinking ?? "").join(""),
      calls: lines.flatMap(({ message }) => message.tool_calls ?? []).map((it) => [it.function.name, it.function.arguments]),
      stop: last.done_reason,
      tokens: [last.prompt_eval_count, null, null, last.eval_count, null],
    };
  },
};

/** @param {Error & {status?: number, status_code?: number}} error */
const described = (error) => ({
  error: error.constructor.name,
  status: error.status ?? error.status_code,
  message: error.message,
});

console.log(JSON.stringify(await readers[dialect]().catch(described)));
