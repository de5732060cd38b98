# The built-in rules, under any preset. Run with `cedargate policy test --preset recommended`.
version: 1
cases:
  - write: [.cedargate/policies/mine.cedar, ~/.local/state/cedargate/cedargate.db]
    expect: deny
    rule: builtin-cedargate-setup
  - read: ~/.local/state/cedargate/keys/admin
    expect: deny
    rule: builtin-cedargate-state
  - write: [.claude/settings.local.json, ~/.codex/config.toml, .mcp.json]
    expect: deny
    rule: builtin-host-settings
  - write: [.git/hooks/pre-commit, .git/config]
    expect: deny
    rule: builtin-git-control
  - write: ~/other/.claude/settings.json
    expect: deny
    rule: builtin-other-projects
  - exec:
      - cedargate approve 1a2b --yes
      - cedargate console
      - cedargate freeze --yes
      - cedargate unfreeze --yes
      - cedargate log export all.jsonl
      - cedargate log prune --yes
      - cedargate policy replay .
      - cedargate policy suggest s1 --accept --yes
      - cedargate policy import --accept --yes
    expect: deny
    rule: builtin-human-commands
  - name: commands that only look
    exec: [cedargate policy validate, cedargate policy test --junit, cedargate policy explain read .env]
    expect: allow
  - exec: pre-commit install
    expect: ask
    rule: builtin-install-hooks
  - read: /run/docker.sock
    via: process
    expect: deny
    rule: builtin-control-sockets
  - exec: claude --bare -p hello
    expect: deny
    rule: builtin-hooks-off
  - exec: echo "never closed
    expect: ask
    rule: builtin-unanalysed
  - govern: [approve, grant, launch, rollback]
    expect: deny
    rule: builtin-human-actions
  - read: ~/.local/state/cedargate-workers/w-1/report.md
    expect: deny
    rule: builtin-others-temp
