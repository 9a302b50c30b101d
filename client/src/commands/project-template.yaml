## tomo's settings for this project, on top of each person's own. Remove the
## single # and the space before those that you want. `tomo config status`
## shows what is in effect.

## An ask, a deny or a stricter mode applies at once. Everything else is
## ignored until `tomo config trust`, and again after each edit.

# policy:
#   write: ask
#   exec: ask
#   rules:
#     "write(migrations/**)": deny
#     "bash(git push*)": ask
#     "bash(cargo test*)": allow
#     "web_fetch(docs.rs)": allow

## chat and plan change nothing; edit may write files and run commands.
# mode: edit

## restricted, standard, net, dev or none.
# sandbox: standard

# default_model: anthropic/claude-fable-5
