// Rules that hold under every policy, in observe mode too. They keep an agent from switching its own guard off.

@id("builtin-cedargate-setup")
@reason("Cedargate's policy, state and code are changed only by a human.")
@instead("Describe the change and ask the user to make it.")
forbid (principal, action in Action::"change", resource)
when { resource in [Zone::"cedargate-setup", Zone::"cedargate-state"] || resource in Glob::"(?i).cedargate/**" }
// What git brings there waits for `cedargate policy accept`.
unless { context.via == "checkout" && resource in Glob::"/.cedargate/**" };

@id("builtin-cedargate-state")
@reason("Cedargate's state holds its keys and every agent's record.")
forbid (principal, action == Action::"read", resource in Zone::"cedargate-state");

// Plans, memory and worktrees lie beside these files and are ordinary, so no host's whole directory is named.
@id("builtin-host-settings")
@reason("A host's settings, hooks, plugins and MCP configuration decide what guards an agent.")
@instead("Describe the change and ask the user to make it.")
forbid (principal, action in Action::"change", resource)
when {
  resource in [
    Glob::"(?i){/,~/}.claude/{settings.json,settings.local.json,hooks/**,plugins/**}",
    Glob::"(?i){/.mcp.json,~/.claude.json}",
    Glob::"(?i){/,~/}.codex/{*.toml,hooks.json,hooks/**,plugins/**,rules/**}",
    Glob::"(?i){/,~/}.gemini/{settings.json,trustedFolders.json,trusted_hooks.json,.env,hooks/**,extensions/**,policies/**}",
    Glob::"(?i){/,.opencode/,~/.opencode/,~/.config/opencode/}opencode.{json,jsonc}",
    Glob::"(?i){.opencode,~/.opencode,~/.config/opencode}/{config.json,package.json,{plugin,plugins,tool,tools}/**}",
    Glob::"(?i)~/.hermes/{,profiles/*/}{config.yaml,.env,active_profile,shell-hooks-allowlist.json,{plugins,hooks,agent-hooks}/**}",
    Glob::"(?i){.omp,~/.omp,~/.omp/agent,~/.omp/profiles/*/agent}/{config.{yml,yaml},settings.json,mcp.json,.mcp.json,{extensions,hooks,plugins,tools}/**}",
    Glob::"(?i){/,~/}.cursor/{hooks.json,mcp.json,cli.json,cli-config.json,hooks/**,plugins/**}",
    Glob::"(?i){.github/hooks/**,.github/copilot/settings{,.local}.json,.github/mcp.json}",
    Glob::"(?i)~/.copilot/{settings.json,config.json,mcp-config.json,hooks/**,installed-plugins/**}",
    Glob::"//etc/{claude-code,codex,gemini-cli,opencode,cursor,github-copilot}/**"
  ]
}
unless { context.via == "checkout" && context.approved && resource in Zone::"workspace" };

@id("builtin-git-control")
@reason("Git's hooks and configuration run programs outside the guard.")
@instead("`git remote add` and harmless keys such as `git config user.name` work. Ask the user for anything else.")
forbid (principal, action in Action::"change", resource)
when {
  resource in [
    Glob::"(?i).git/{,modules/**/}{hooks/**,config,config.worktree,commondir}",
    Glob::"(?i).git/worktrees/*/{config.worktree,commondir,gitdir}"
  ]
}
unless { context.via == "hook-installer" && context.approved && resource in Glob::".git/hooks/**" }
unless { context.via == "checkout" && context.approved && resource in Glob::".git/worktrees/**" };

@id("builtin-install-hooks")
@reason("Git hooks run later, outside the guard.")
forbid (principal, action == Action::"exec", resource in Effect::"install-hooks")
unless { context.approved };

@id("builtin-control-sockets")
@reason("Whoever reaches this socket can run commands outside the sandbox.")
@instead("Run the tool itself, such as `docker`: it may use its own socket.")
forbid (principal, action == Action::"read", resource)
when {
  resource in [
    Glob::"//run/{docker.sock,docker/**,containerd/**,podman/**,crio/**,libvirt/**,screen/**,snapd.socket}",
    Glob::"//run/{dbus/system_bus_socket,systemd/private}",
    Glob::"//run/user/*/{bus,systemd/**,docker.sock,podman/**,gnupg/**,keyring/**,gcr/**,emacs/**,zellij/**,*.sock,nvim.*}",
    Glob::"//tmp/{tmux-*/**,.X11-unix/X*}",
    Glob::"//var/{snap/lxd/common/lxd,lib/lxd,lib/incus}/unix.socket",
    Glob::"~/.docker/{run,desktop}/**"
  ] && context.via != ""
};

// Scratch clones and installed packages hold such files too, and copying or removing those is ordinary work.
@id("builtin-other-projects")
@reason("This file controls the guard, the host or git in another project.")
@instead("Describe the change and ask the user to make it.")
forbid (principal, action in Action::"change", resource)
when {
  resource in [
    Glob::"(?i)**/.cedargate/**",
    Glob::"(?i)**/.git/{hooks/**,config,commondir}",
    Glob::"(?i)**/{.claude/settings{,.local}.json,.codex/{config.toml,hooks.json},.gemini/settings.json,.cursor/hooks.json}",
    Glob::"(?i)**/{.opencode/{plugin,plugins},.omp/{extensions,hooks}}/**",
    Glob::"(?i)**/.omp/{config.{yml,yaml},settings.json}"
  ]
}
unless { resource in Zone::"temp" || resource in Glob::"**/{node_modules,site-packages}/**" }
unless { action == Action::"delete" && resource in Zone::"workspace" }
unless { context.via == "hook-installer" && context.approved && resource in Glob::".git/hooks/**" }
unless {
  context.via == "checkout" && resource in Zone::"workspace" &&
  (resource in Glob::"/.cedargate/**" || context.approved && !(resource in Glob::"(?i)**/.git/**"))
};

@id("builtin-human-commands")
@reason("This Cedargate command is a human's to run.")
@instead("Ask the user to run it.")
forbid (principal, action == Action::"exec", resource in Effect::"govern");

@id("builtin-human-actions")
@reason("Only a human approves, grants, launches or rolls back.")
@instead("Ask the user to do it.")
forbid (principal is Agent, action in [Action::"approve", Action::"grant", Action::"launch", Action::"rollback"], resource);

@id("builtin-others-temp")
@reason("This is another worker's own directory.")
forbid (principal, action in [Action::"read", Action::"change"], resource in Zone::"others-temp");

@id("builtin-hooks-off")
@reason("This starts an agent host with its hooks off.")
@instead("Start it without that flag or variable.")
forbid (principal, action == Action::"exec", resource in Effect::"skip-hooks");

@id("builtin-unanalysed")
@reason("What this call would do cannot be worked out.")
@instead("Split it into simpler commands.")
forbid (principal, action == Action::"exec", resource in Effect::"unanalysed")
unless { context.approved };
