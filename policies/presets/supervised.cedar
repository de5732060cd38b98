// Cedargate's supervised policy: leases, roles, budgets, workers and tasks. It only forbids, so it goes beside
// recommended.cedar. This copy is yours, and every limit in it is yours to change.

// ---- Leases and locks

@id("needs-lease")
@reason("No lease of this agent's covers it, or the lease has ended or is used up.")
@instead("Ask the user for one: `cedargate lease grant --write GLOB --for 1h`, with `--to ID` for a worker or a task.")
forbid (principal, action in Action::"change", resource in Zone::"workspace")
unless { resource in Glob::"/.git/**" }
// To let tools keep their caches, name them: unless { resource in Glob::"**/{__pycache__,.pytest_cache}/**" }
unless { if action == Action::"write" then resource in Zone::"leased" else resource in Zone::"deletable" };

@id("locked")
@reason("Someone else's lease or lock covers this file.")
@instead("`cedargate lease list` and `cedargate lock list` say whose.")
forbid (principal, action in Action::"change", resource in Zone::"locked")
unless { resource in Glob::"/.git/**" };

@id("no-commits")
@reason("Changing the repository takes a lease that grants commits.")
@instead("Leave your changes in the working tree.")
forbid (principal, action in [Action::"change", Action::"exec"], resource)
when {
  resource is File in Glob::"/.git/**" ||
  resource is Command in Program::"git" &&
  [
    "add", "am", "checkout", "cherry-pick", "commit", "merge", "mv", "pull", "push", "rebase", "reset", "restore",
    "revert", "rm", "switch"
  ].contains(resource.subcommand)
}
unless { context.work.commits };

@id("own-branch-only")
@reason("This can move a branch other than the worker's own.")
forbid (principal is Agent, action == Action::"exec", resource in Program::"git")
when {
  principal.launched && (
    ["update-ref", "switch", "worktree"].contains(resource.subcommand) ||
    ["branch", "checkout"].contains(resource.subcommand) &&
    resource.flags.containsAny(["--force", "--delete", "--move", "-b", "-B", "-D", "-M"])
  )
}
unless { context.approved };

@id("lease-length")
@reason("A lease lasts at most 7 days, and full access at most 8 hours.")
forbid (principal, action == Action::"grant", resource)
when { context has request && context.request.seconds > (if context.request.full_access then 28800 else 604800) };

@id("lock-length")
@reason("An agent's lock lasts at most a day.")
forbid (principal is Agent, action == Action::"request", resource)
when { context has request && context.request.seconds > 86400 };

@id("locks-need-a-lease")
@reason("An agent locks only files that it has a lease on. A worker may take a read lock on any.")
forbid (principal is Agent, action == Action::"request", resource)
when { context has request && context.request.lock_kind == "file" && !context.request.leased }
unless { context has request && (context.request.lock_mode == "advisory" || context.request.lock_mode == "read" && principal.launched) };

// ---- Roles

@id("read-only-worker")
@reason("This worker changes nothing in the workspace.")
@instead("Write to $TMPDIR, and say what should change.")
forbid (principal, action in Action::"change", resource in Zone::"workspace")
when { context.work.mode == "read-only" || principal in [Role::"coordinator", Role::"reviewer", Role::"researcher"] }
unless { context.work.full_access };

@id("testers-change-tests")
@reason("A tester changes only tests.")
forbid (principal in Role::"tester", action in Action::"change", resource in Zone::"workspace")
unless { context.work.full_access || resource in Glob::"{test,tests,__tests__,spec,e2e,test_*,*_test.*,*.{test,spec}.*}" };

@id("reviewers-work-apart")
@reason("A reviewer neither sees another's report nor leaves its own where another could.")
@instead("Keep notes in $TMPDIR.")
forbid (principal in Role::"reviewer", action, resource)
when {
  action == Action::"read" &&
  resource in Glob::"~/{.claude/{projects,plans,debug,todos,tasks,agent-memory},.codex/{sessions,log,memories,*.sqlite*},.{claude,codex}/history.jsonl}" ||
  action in Action::"change" && !(resource in [Zone::"own-temp", Zone::"workspace"] || resource in Glob::"//{dev,proc}/**") &&
  (resource in Zone::"temp" || context.via == "") ||
  action == Action::"request" && context has request && context.request.verb == "task.reviews"
};

@id("researchers-browse")
@reason("Of the workers, only a researcher and a developer reach the network or MCP tools.")
forbid (principal, action in [Action::"network", Action::"use"], resource)
when { principal in [Role::"coordinator", Role::"tester", Role::"reviewer"] && context.via == "" }
when { resource is Endpoint || resource is Tool && resource.server != "" }
unless { context.work.full_access };

@id("no-schedules")
@reason("A worker starts nothing that outlasts its run.")
forbid (principal, action == Action::"dispatch", resource == Role::"schedule")
when { principal.launched };

// ---- Launching

@id("known-roles")
@reason("A worker is a coordinator, developer, tester, reviewer or researcher. Only a developer or a tester may write.")
forbid (principal, action == Action::"dispatch", resource)
when { context has launch }
unless { resource in [Role::"developer", Role::"tester"] }
unless {
  resource in [Role::"coordinator", Role::"reviewer", Role::"researcher"] &&
  context has launch && context.launch.mode == "read-only"
};

@id("allowed-models")
@reason("This model is not allowed for this host, role and tier.")
forbid (principal, action == Action::"dispatch", resource)
when {
  context has launch && !(
    [
      {host: "claude", tier: "small", model: "haiku"},
      {host: "claude", tier: "medium", model: "sonnet"},
      {host: "claude", tier: "large", model: "opus"},
      {host: "codex", tier: "large", model: "gpt-5.5"}
    ].contains({host: principal.host, tier: context.launch.tier, model: context.launch.model}) &&
    (context.launch.tier != "small" || resource in [Role::"researcher", Role::"tester"])
  )
};

@id("worker-limit")
@reason("At most 4 workers run at once, and one that writes for each task.")
forbid (principal, action == Action::"dispatch", resource)
when {
  context has launch &&
  (context.launch.workers >= 4 || context.launch.mode == "workspace-write" && context.launch.task_writers >= 1)
};

@id("free-memory")
@reason("A worker needs 1 GiB of free memory.")
forbid (principal, action == Action::"dispatch", resource)
when { context has launch && context.launch.free_memory_mb < 1024 };

@id("free-disk")
@reason("A worker needs 2 GiB of free disk.")
forbid (principal, action == Action::"dispatch", resource)
when { context has launch && context.launch.free_disk_mb < 2048 };

@id("machine-load")
@reason("The machine's load is over 8 for each processor.")
forbid (principal, action == Action::"dispatch", resource)
when { context has launch && context.launch.load_percent > 800 };

// ---- Stopping and pausing

@id("worker-not-running")
@reason("This worker has been stopped, or its heartbeat has.")
@instead("Stop here.")
forbid (principal is Agent, action, resource)
unless { ["", "running"].contains(context.work.state) };

@id("out-of-calls")
@reason("This worker has made all its tool calls.")
@instead("Stop, and say what is left. A human can run `cedargate budget add calls N --to WORKER`.")
forbid (principal is Agent, action, resource)
when { context.work.out_of_calls };

@id("paused")
@reason("The work is paused: it is over 120% of a budget, a pool is empty, or its task is on hold or has drifted.")
@instead("You can read, and run the task's gates. `cedargate budget list` and `task board` say what a human must do.")
forbid (principal is Agent, action in [Action::"change", Action::"exec", Action::"network", Action::"dispatch", Action::"use"], resource)
when { context.work.spent_percent > 120 || context.work.pool_empty || context.work.held || context.work.drift > 60 }
unless { resource in Zone::"temp" || resource in Glob::"//dev/null" || resource is Tool && resource.server == "" }
unless {
  resource in [
    Program::"cedargate", Program::"cat", Program::"cd", Program::"echo", Program::"find", Program::"grep",
    Program::"head", Program::"ls", Program::"pwd", Program::"rg", Program::"sed", Program::"tail", Program::"wc"
  ] ||
  resource is Command in Program::"git" && ["diff", "log", "show", "status"].contains(resource.subcommand)
};

@id("borrowing-limit")
@reason("At most 50% of a budget can be borrowed.")
forbid (principal, action == Action::"request", resource)
when { context has request && context.request.borrowed_percent > 50 };

@id("one-heavy-job")
@reason("Another agent's heavy job is running.")
@instead("Do something else, then repeat it.")
forbid (principal, action == Action::"exec", resource)
when { context.work.heavy_running }
when {
  resource in [Program::"bazel", Program::"gradle", Program::"make", Program::"mvn", Program::"ninja"] ||
  resource in [Program::"cargo", Program::"docker", Program::"go"] && ["build", "test"].contains(resource.subcommand)
};

// ---- Tasks: who may do what

@id("task-not-implementing")
@reason("A task's files change only while it is being implemented.")
forbid (principal, action in Action::"change", resource in Zone::"workspace")
unless { ["", "implementing"].contains(context.work.task_state) }
unless { context.work.commits && resource in Glob::"/.git/**" };

@id("who-moves-a-task")
@reason("An agent proposes, and submits or ends an attempt of its own task. The rest is a coordinator's or a human's.")
forbid (principal is Agent, action == Action::"transition", resource)
unless { principal in Role::"coordinator" }
unless {
  context has task && context.task.own && !(principal in [Role::"gate", Role::"reviewer", Role::"researcher"]) &&
  (["proposed", "retesting"].contains(context.task.to) || context.task.outcome != "")
};

@id("who-gives-evidence")
@reason("Results come from the task's own tester and reviews from its reviewer, and neither from its developer.")
forbid (principal is Agent, action == Action::"request", resource)
when {
  principal in Role::"gate" || context has request && context has task && (
    context.request.verb == "task.gates" && !context.task.own && !(principal in Role::"coordinator") ||
    ["task.report", "task.review"].contains(context.request.verb) && !(
      context.task.own && !context.task.developer &&
      principal in (if context.request.verb == "task.report" then Role::"tester" else Role::"reviewer")
    )
  )
};

@id("three-rounds")
@reason("A task has three rounds.")
forbid (principal, action == Action::"transition", resource)
when { context has task && context.task.to == "implementing" && context.task.rounds >= 3 };

@id("no-free-round")
@reason("Once a task has been handed in, only a human says that its worker was lost.")
forbid (principal is Agent, action == Action::"transition", resource)
when { context has task && context.task.outcome == "worker_lost" && context.task.state != "implementing" };

@id("overdue-debt")
@reason("A waived gate in this scope is overdue. `cedargate task debts` lists it.")
forbid (principal, action == Action::"transition", resource)
when {
  context has task && context.task.overdue_debts > 0 &&
  (context.task.to == "approved" || context.task.state == "approved" && context.task.to == "implementing")
};

// ---- Tasks: completion

@id("held-task-stays")
@reason("It is on hold or has drifted, so a human must resume it first.")
forbid (principal, action == Action::"transition", resource)
when {
  context has task && (context.task.held || context.task.drift > 60) &&
  ["retesting", "verified_in_workspace", "integrated", "verified"].contains(context.task.to)
};

@id("needs-gates")
@reason("Its gates, and the checks of its knowledge, must pass on the files as they are now, with no fewer tests than a human has accepted.")
forbid (principal, action == Action::"transition", resource)
when {
  context has task && ["verified_in_workspace", "verified"].contains(context.task.to) &&
  context.task.to != context.task.state &&
  context.task.gates_missing + context.task.checks_missing + context.task.tests_lost > 0
};

@id("needs-a-real-diff")
@reason("It must change something, and only within its scope.")
forbid (principal, action == Action::"transition", resource)
when {
  context has task && context.task.state == "retesting" && context.task.to == "verified_in_workspace" &&
  (context.task.changed == 0 || context.task.outside_scope > 0)
};

@id("needs-evidence")
@reason("It needs an independent pass of each item, its artifacts, no blocking finding and no open approval.")
forbid (principal, action == Action::"transition", resource)
when {
  context has task && ["verified_in_workspace", "verified"].contains(context.task.to) &&
  context.task.items_unchecked + context.task.artifacts_missing + context.task.blocking_findings +
  context.task.open_approvals > 0
};

@id("evidence-is-stale")
@reason("Its worktree has changed since it was verified. Put it back, or run `task submit` and verify it again.")
forbid (principal, action == Action::"transition", resource)
when { context has task && context.task.to == "integrated" && context.task.edited > 0 };

@id("needs-the-target")
@reason("The change that was verified is not on the target branch.")
forbid (principal, action == Action::"transition", resource)
when {
  context has task && ["integrated", "verified"].contains(context.task.to) && context.task.to != context.task.state &&
  !context.task.on_target
};

// ---- Tasks: what puts one on hold

@id("hold-dependencies")
@reason("It changes dependencies.")
@signal("dependency")
forbid (principal, action == Action::"audit", resource)
when {
  resource in [
    Glob::"{package.json,package-lock.json,pnpm-lock.yaml,yarn.lock,bun.lock,composer.json,composer.lock,Gemfile,Gemfile.lock}",
    Glob::"{pyproject.toml,setup.py,setup.cfg,requirements*.{txt,in,lock},Pipfile,Pipfile.lock,poetry.lock,uv.lock}",
    Glob::"{Cargo.toml,Cargo.lock,go.mod,go.sum,pom.xml,build.gradle,build.gradle.kts,*.csproj,.gitmodules}"
  ] && !(resource in Glob::"**/{node_modules,site-packages}/**")
};

@id("hold-schemas")
@reason("It changes a schema.")
forbid (principal, action == Action::"audit", resource)
when { resource in Glob::"(?i){migrations,schema.*,*.{sql,prisma,proto,graphql,avsc}}" };

@id("hold-public-api")
@reason("It changes the public API.")
forbid (principal, action == Action::"audit", resource)
when { resource in Glob::"(?i){api,{openapi,swagger}.{json,yaml,yml}}" };

@id("hold-gates")
@reason("It changes what its gates run.")
forbid (principal, action == Action::"audit", resource)
when {
  context has task && context.task.gate_file ||
  resource in Glob::"{Makefile,conftest.py,pytest.ini,tox.ini,noxfile.py,{jest,vitest,playwright}.config.*}"
};

@id("hold-protected")
@reason("It changes a protected path.")
forbid (principal, action == Action::"audit", resource)
when { resource in Glob::"(?i){/.github,/.gitlab-ci.yml,CODEOWNERS,.gitignore,.gitattributes,{AGENTS,CLAUDE,GEMINI}.md}" };

@id("hold-many-files")
@reason("It changes over 50 files.")
forbid (principal, action == Action::"audit", resource)
when { context has task && context.task.unseen > 50 };

@id("no-waiver-in-high-risk")
@reason("No gate is waived in a high-risk task, or for auth, payment, permissions, migrations or production config.")
forbid (principal, action == Action::"waive", resource)
when {
  context has task && context.task.risk == "high" ||
  resource in Glob::"(?i){*auth,auth[-_.nzeE]*,authori*,*payment*,billing*,*permission*,migrations,prod,*production*,*.prod.*}"
};

// ---- Knowledge

@id("who-activates-knowledge")
@reason("A coordinator activates a lesson once another agent has confirmed it. A project-wide one is a human's to activate.")
forbid (principal is Agent, action == Action::"request", resource)
when {
  context has request && (
    ["knowledge.activate", "knowledge.reject"].contains(context.request.verb) && !(principal in Role::"coordinator") ||
    context.request.verb == "knowledge.activate" && (context.request.project_wide || context.request.confirmations == 0)
  )
};
