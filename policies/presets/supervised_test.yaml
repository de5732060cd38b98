# Run with `cedargate policy test --preset supervised`.
version: 1
files: [src/auth/token.py, src/app.py]
cases:
  - {read: src/app.py, exec: [pytest -q, git status, make], write: /tmp/notes.txt, expect: allow}
  - {write: src/auth/new.py, delete: src/auth/token.py, leased: "src/auth/**", expect: allow}
  - {write: src/app.py, delete: src, exec: echo x > src/app.py, leased: "src/auth/**", expect: deny, rule: needs-lease}
  - {write: src/app.py, leased: "src/**", locked: src/app.py, expect: deny, rule: locked}
  - {exec: git commit -am x, write: .git/HEAD, leased: "**", expect: deny, rule: no-commits}
  - {exec: git commit -am x, work: {commits: true}, expect: allow}
  - {govern: grant, human: true, facts: {request: {seconds: 30000, full_access: true}}, expect: deny, rule: lease-length}
  - {govern: grant, human: true, facts: {request: {seconds: 30000}}, expect: allow}
  - {govern: request, facts: {request: {seconds: 90000}}, expect: deny, rule: lock-length}
  - {govern: request, facts: {request: {lock_kind: file, lock_mode: read}}, expect: deny, rule: locks-need-a-lease}
  - exec: [git update-ref refs/heads/main HEAD, git branch -f main, git checkout -B main]
    role: developer
    work: {commits: true}
    expect: ask
    rule: own-branch-only

  - {write: src/app.py, leased: "**", role: reviewer, expect: deny, rule: read-only-worker}
  - {write: src/app.py, leased: "**", role: developer, work: {mode: read-only}, expect: deny, rule: read-only-worker}
  - {write: src/app.py, leased: "**", role: tester, expect: deny, rule: testers-change-tests}
  - {write: [tests/test_app.py, src/app.test.ts], leased: "**", role: tester, expect: allow}
  - {read: ~/.claude/projects/p/s.jsonl, write: [/tmp/review.md, ~/.claude/plans/a.md], role: reviewer, expect: deny, rule: reviewers-work-apart}
  - {network: "https://example.org", use: tracker/list, role: tester, expect: deny, rule: researchers-browse}
  - {network: "https://example.org", role: researcher, expect: allow}
  - {dispatch: schedule, role: developer, expect: deny, rule: no-schedules}

  - launch: developer
    host: claude
    facts: {launch: &fit {tier: medium, model: sonnet, mode: workspace-write, free_memory_mb: 4000, free_disk_mb: 9000}}
    expect: allow
  - {launch: [reviewer, admin], host: claude, facts: {launch: *fit}, expect: deny, rule: known-roles}
  - {launch: developer, host: codex, facts: {launch: *fit}, expect: deny, rule: allowed-models}
  - {launch: developer, host: claude, facts: {launch: {tier: small, model: haiku}}, expect: deny, rule: allowed-models}
  - launch: developer
    facts: {launch: {workers: 4, load_percent: 900}}
    expect: deny
    rule: [worker-limit, free-memory, free-disk, machine-load]

  - {read: src/app.py, role: developer, work: {state: recovery}, expect: deny, rule: worker-not-running}
  - {read: src/app.py, role: developer, work: {out_of_calls: true}, expect: deny, rule: out-of-calls}
  - {write: src/app.py, leased: "**", work: {spent_percent: 120}, expect: allow}
  - {write: src/app.py, exec: pytest, leased: "**", work: {spent_percent: 121}, expect: deny, rule: paused}
  - {read: src/app.py, exec: [git diff | head, cedargate task gates t-1], work: {held: true}, expect: allow}
  - {govern: request, facts: {request: {borrowed_percent: 51}}, expect: deny, rule: borrowing-limit}
  - {exec: [make -j8, cargo build], work: {heavy_running: true}, expect: deny, rule: one-heavy-job}

  - {write: src/app.py, leased: "**", work: {task_state: retesting}, expect: deny, rule: task-not-implementing}
  - {govern: transition, role: developer, facts: {task: {own: true, to: retesting}}, expect: allow}
  - {govern: transition, role: developer, facts: {task: {own: true, to: verified}}, expect: deny, rule: who-moves-a-task}
  - govern: request
    role: tester
    facts: {request: {verb: task.report}, task: {own: true, developer: true}}
    expect: deny
    rule: who-gives-evidence
  - {govern: transition, human: true, facts: {task: {to: implementing, rounds: 3}}, expect: deny, rule: three-rounds}
  - {govern: transition, human: true, facts: {task: {to: approved, overdue_debts: 1}}, expect: deny, rule: overdue-debt}
  - {govern: transition, human: true, facts: {task: {to: retesting, held: true}}, expect: deny, rule: held-task-stays}
  - govern: transition
    human: true
    facts: {task: {state: retesting, to: verified_in_workspace, tests_lost: 1, items_unchecked: 1}}
    expect: deny
    rule: [needs-gates, needs-a-real-diff, needs-evidence]
  - {govern: transition, human: true, facts: {task: {to: integrated, edited: 1}}, expect: deny, rule: [needs-the-target, evidence-is-stale]}
  - {govern: transition, facts: {task: {own: true, state: retesting, outcome: worker_lost}}, expect: deny, rule: no-free-round}

  - {audit: [src/app.py, node_modules/x/package.json], waive: [src/app.py, docs/authors.md], expect: allow}
  - {audit: [package.json, svc/requirements-dev.txt], expect: deny, rule: hold-dependencies}
  - {audit: [db/migrations/1.py, db/schema.rb], expect: deny, rule: hold-schemas}
  - {audit: src/api/users.py, expect: deny, rule: hold-public-api}
  - {audit: scripts/test, facts: {task: {gate_file: true}}, expect: deny, rule: hold-gates}
  - {audit: [.github/workflows/ci.yml, src/.gitignore], expect: deny, rule: hold-protected}
  - {audit: src/app.py, facts: {task: {unseen: 51}}, expect: deny, rule: hold-many-files}
  - {waive: [src/auth/token.py, src/oauth/x.py, src/payments.py, config/production.yml], expect: deny, rule: no-waiver-in-high-risk}

  - {govern: request, role: coordinator, facts: {request: {verb: knowledge.activate, confirmations: 1}}, expect: allow}
  - {govern: request, role: coordinator, facts: {request: {verb: knowledge.activate}}, expect: deny, rule: who-activates-knowledge}
