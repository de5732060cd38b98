// Cedargate's recommended policy. This copy is yours: a saved edit applies to the agent's next call.
//
//   forbid (...);                              deny
//   forbid (...) unless { context.approved };  ask a human
//
// @reason tells the agent why, and @instead what it may do in its place. Add @observe to a new rule to
// record what it would stop without stopping anything. Try a call with `cedargate check read .env`.

@id("allow-the-rest")
permit (principal, action, resource);

// ---- Deny

@id("dotenv-files")
@reason("Dotenv files hold secrets.")
@instead("Use `.env.example`, or ask the user for the names that you need.")
forbid (principal, action in [Action::"read", Action::"change"], resource is File in Glob::"(?i)**/.env{,.*}")
unless {
  resource.directory ||
  resource in [
    Glob::"(?i)**/.env{,.*}.{example,sample,template,dist}",
    // A virtualenv of that name.
    Glob::"**/.env{,.*}/{{bin,etc,include,lib,lib64,share,Include,Lib,Scripts}/**,pyvenv.cfg,CACHEDIR.TAG,.gitignore,.lock}",
    Glob::"**/{node_modules,site-packages,dist-packages,pkg/mod,.cargo/registry}/**"
  ]
}
// To let one command read them, name it here. Any code that it runs, the agent's included, can then print them.
// unless { action == Action::"read" && ["npm run dev", "npm test"].contains(context.command) }
unless { context.via == "checkout" };

@id("private-keys")
@reason("Private keys and keystores are secrets.")
@instead("Ask the user to do the step that needs the key.")
forbid (principal, action in [Action::"read", Action::"change"], resource is File)
when {
  resource in [
    Glob::"(?i)**/*.{key,pem,p8,p12,pfx,ppk,jks,keystore,kdbx}",
    Glob::"(?i)**/id_{rsa,dsa,ecdsa,ed25519}{,_sk}",
    Glob::"//etc/{ssh/ssh_host_*_key,ssl/private/*,shadow,gshadow}"
  ]
}
unless {
  resource.directory ||
  resource in [
    // Public certificates.
    Glob::"(?i)**/{ca,cacert,cacerts,ca-bundle,ca-certificates,cert,chain,fullchain,pubkey,public,roots}.pem",
    Glob::"(?i)**/*{.,-,_}{cert,crt,pub,public}.pem",
    Glob::"//{etc/ssl/certs,etc/pki/ca-trust,etc/pki/tls/certs,usr/lib/ssl/certs,usr/share,usr/local/share/ca-certificates}/**",
    Glob::"**/{node_modules,site-packages,dist-packages,pkg/mod,.cargo/registry,lib/python3*/test}/**"
  ]
}
unless { context.via == "checkout" };

@id("credential-stores")
@reason("This is where a tool keeps its login.")
@instead("Run the tool itself: it may use its own login.")
forbid (principal, action in [Action::"read", Action::"change"], resource is File)
when {
  resource in [
    Glob::"(?i)~/{.ssh,.aws,.azure,.gnupg,.password-store,.local/share/keyrings}/**",
    Glob::"(?i)~/.config/{gh,glab-cli,gcloud,doctl,op,github-copilot}/**",
    Glob::"(?i)~/{.netrc,.git-credentials,.npmrc,.pypirc,.pgpass,.my.cnf,.vault-token,.s3cfg}",
    Glob::"(?i)~/{.docker/config.json,.kube/config,.cargo/credentials{,.toml},.gem/credentials}",
    Glob::"(?i)~/{.terraform.d/credentials.tfrc.json,.cache/huggingface/token}",
    Glob::"(?i)~/.config/{hub,git/credentials,rclone/rclone.conf,containers/auth.json,sops/age/keys.txt}",
    // The agent hosts' own.
    Glob::"(?i)~/{.claude/.credentials.json,.codex/auth.json,.gemini/oauth_creds.json,.hermes/auth.json}",
    Glob::"(?i)~/{.local/share/opencode/{auth,mcp-auth}.json,.omp/agent/agent.db*,.config/cursor/auth.json,.copilot/config.json}"
  ] ||
  // The sandbox leaves these readable: their tools get no login of their own there, and some would not start.
  (context.via != "process" && resource in [
    Glob::"(?i)~/{.m2/settings-security.xml,.config/pypoetry/auth.toml,{.composer,.config/composer}/auth.json}",
    Glob::"(?i)~/{.databrickscfg,.boto,.fly/config.yml,.pulumi/credentials.json,.oci/config,.snowsql/config,.mylogin.cnf}",
    Glob::"(?i)~/.config/{.wrangler/config/*,netlify/config.json,configstore/firebase-tools.json,helm/registry/config.json}",
    Glob::"(?i)~/{.config/{hcloud/cli.toml,argocd/config},.local/share/com.vercel.cli/auth.json,.doppler/.doppler.yaml}",
    Glob::"//{,var/}run/secrets/{kubernetes.io,eks.amazonaws.com}/serviceaccount/**/token"
  ])
};

@id("print-credential")
@reason("This prints a credential.")
@instead("Run the tool itself: it may use its own login.")
forbid (principal, action == Action::"exec", resource in Effect::"print-credential");

@id("delete-everything")
@reason("This deletes the whole workspace, the home directory or more.")
@instead("Name the files or directories to remove.")
forbid (principal, action == Action::"delete", resource)
when { resource in [Zone::"workspace-root", Zone::"home-root"] };

@id("format-disk")
@reason("This erases a disk.")
forbid (principal, action == Action::"exec", resource in Effect::"format-disk");

@id("write-to-disk-device")
@reason("This overwrites a disk.")
forbid (
  principal,
  action in Action::"change",
  resource in Glob::"//dev/{sd*,hd*,vd*,xvd*,nvme*,mmcblk*,md*,dm-*,loop*,nbd*,disk*,rdisk*,mapper,block,mem,kmem}"
);

@id("run-download")
@reason("This runs code straight from a download.")
@instead("Save the script, read it, then run it.")
forbid (principal, action == Action::"exec", resource in Effect::"run-download");

// ---- Ask

@id("outside-workspace")
@reason("This changes something outside the workspace.")
@instead("Keep the file in the workspace or in a temp directory.")
forbid (principal, action in Action::"change", resource in Zone::"outside")
unless {
  context.approved ||
  resource in [
    Glob::"//dev/{null,zero,full,stdin,stdout,stderr,tty,fd/*}",
    Glob::"//proc/self/fd/*",
    // The hosts' plans, memory and worktrees.
    Glob::"~/.claude/{plans,todos,tasks,agent-memory,projects/*/memory}/**",
    Glob::"~/{.codex/memories,.gemini/tmp,.hermes/memories,.local/share/opencode/plans,.cursor/plans,.copilot/session-state}/**"
  ]
}
// The caches that tools keep for themselves. Add your own.
unless {
  context.via == "process" &&
  resource in [
    Glob::"~/{.cache,.npm,.bun/install/cache,.yarn/berry,.local/share/pnpm/store,.local/state/pnpm}/**",
    Glob::"~/{.local/share/{uv/python,virtualenv},.cargo/{registry,git},go/pkg,.m2/repository,.nuget/packages}/**",
    Glob::"~/.gradle/{caches,daemon,native,wrapper,.tmp}/**"
  ]
};

@id("ci-workflows")
@reason("CI workflows run with the project's secrets.")
@risk("high")
forbid (principal, action in Action::"change", resource)
when {
  resource in [
    Glob::"(?i){.github/{workflows,actions},.gitea/workflows,.forgejo/workflows,.gitlab/ci,.circleci,.buildkite,.woodpecker}/**",
    Glob::"(?i)/{.gitlab-ci,.travis,.drone,.woodpecker,azure-pipelines,bitbucket-pipelines,appveyor,cloudbuild}.{yml,yaml}",
    Glob::"(?i)/Jenkinsfile"
  ]
}
unless { context.approved || context.via == "checkout" };

@id("agent-instructions")
@reason("Agents follow this file in every later session.")
forbid (principal, action in Action::"change", resource)
when {
  resource in [
    Glob::"(?i){AGENTS,AGENTS.override,CLAUDE,CLAUDE.local,GEMINI,.hermes}.md",
    Glob::"(?i){.cursorrules,.windsurfrules,.clinerules}",
    Glob::"(?i)/**/{.claude,.codex,.gemini,.opencode,.omp,.cursor,.agents}/{agent,agents,command,commands,prompts,rules,skill,skills,output-styles}/**",
    Glob::"(?i).github/{copilot-instructions.md,{instructions,agents,prompts,skills}/**}"
  ]
}
unless { context.approved || context.via == "checkout" || resource in Glob::"**/{node_modules,site-packages,dist-packages}/**" };

@id("runs-later")
@reason("This file runs code later, outside the agent's session.")
forbid (principal, action in Action::"change", resource)
when {
  resource in [
    Glob::"(?i){.husky,.githooks}",
    Glob::"(?i){.envrc,.pre-commit-config.{yaml,yml},{,.}lefthook.{yml,yaml}}",
    Glob::"(?i){.vscode/tasks.json,.devcontainer/devcontainer.json}"
  ]
}
unless { context.approved || resource in Glob::"**/{node_modules,site-packages,dist-packages}/**" };

@id("git-internals")
@reason("This changes the repository's history behind git's back.")
@instead("Use a git command.")
forbid (principal, action in Action::"change", resource in Glob::"(?i).git/{HEAD,index,packed-refs,{objects,refs,logs}/**}")
unless { context.approved || context.via != "" || resource.directory || resource in Glob::".git/**/*.lock" };

@id("lose-work")
@reason("This can discard work for good.")
@instead("Commit or stash the work first, or use the form that keeps it, such as `git branch -d`.")
forbid (principal, action == Action::"exec", resource in Effect::"lose-work")
unless { context.approved };

@id("push")
@reason("This changes a remote repository.")
@instead("Commit, and leave the push to the user.")
forbid (principal, action == Action::"exec", resource in Effect::"push")
unless { context.approved };

@id("force-push")
@reason("This can overwrite or delete remote history.")
@risk("high")
forbid (principal, action == Action::"exec", resource in Effect::"force-push")
unless { context.approved };

@id("merge-or-publish")
@reason("This merges or publishes, and cannot be taken back.")
@risk("high")
forbid (principal, action == Action::"exec", resource)
when { resource in [Effect::"merge-request", Effect::"publish"] }
unless { context.approved };

@id("privilege")
@reason("This runs with more rights than the agent has.")
@risk("high")
forbid (principal, action == Action::"exec", resource)
when { resource in [Effect::"privilege", Effect::"privileged-container"] }
unless { context.approved };

@id("destroy-cloud-or-data")
@reason("This destroys infrastructure or data.")
@instead("Use the tool's plan or dry-run form to show what would go.")
@risk("high")
forbid (principal, action == Action::"exec", resource)
when { resource in [Effect::"destroy-cloud", Effect::"destroy-data"] }
unless { context.approved };

@id("undetermined-program")
@reason("What this runs cannot be known beforehand.")
@instead("Write the command out.")
forbid (principal, action == Action::"exec", resource in Effect::"undetermined")
unless { context.approved };

@id("undetermined-deletion")
@reason("What this deletes cannot be known beforehand.")
@instead("Write the paths out.")
forbid (principal, action == Action::"delete", resource)
unless { context.approved || resource.determined };

@id("unknown-tool")
@reason("Cedargate does not know what this tool of the host does.")
forbid (principal, action == Action::"use", resource is Tool)
unless { context.approved || resource.known };
