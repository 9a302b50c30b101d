## tomo's settings. Each is optional: remove the single # and the space before those that you want.
## Edits apply at once. `tomo config show` prints what is in effect, and `tomo doctor` checks it.

## The model, as provider/model. Without it tomo looks for a provider's key, such as
## ANTHROPIC_API_KEY, then for a local llama.cpp, Ollama, LM Studio or vLLM server.
# default_model: anthropic/claude-fable-5

## ${NAME} is read from the environment, else from `tomo secret`, which keeps a key out of this file.
# providers:
#   anthropic:
#     type: anthropic
#     api_key: "${ANTHROPIC_API_KEY}"
#   box:
#     type: openai  # any server that speaks OpenAI Chat Completions
#     base_url: http://127.0.0.1:8080/v1

## chat and plan change nothing; edit may write files and run commands.
# mode: edit

## How readily a turn asks: ask, auto-read, auto-edit or auto-all.
# permission: auto-read

## allow, ask or deny, for each kind of call.
# policy:
#   read: allow
#   write: ask
#   exec: ask

## What a command may reach: restricted, standard, net, dev or none.
# sandbox: standard

## US dollars a day, and model replies a turn.
# limits:
#   daily_usd: 20
#   rounds_per_turn: 200
