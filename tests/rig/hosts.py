"""For each host: how to point it at the scripted model, how to start it, and what it calls its tools."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from tests.rig.offline import URL
from tests.rig.steps import Tool, call

KEY = "dummy"
MODEL = "scripted"


@dataclass
class Host:
    workspace: Path

    headless = ("-p",)  # the arguments before the prompt
    bypass = ()  # the arguments that turn off the host's own prompts and sandbox
    guarded = ()  # the arguments for a run that keeps them
    background_subagents = False
    subagent_last_call = None

    def environment(self):
        return {}

    def settings(self):
        """What to add to which file under HOME."""
        return {}


class Claude(Host):
    bypass = ("--permission-mode", "bypassPermissions")

    def environment(self):
        return {
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "IS_SANDBOX": "1",  # or root may not use the bypass mode
        }

    def shell(self, command):
        return Tool("Bash", {"command": command})

    def read(self, path):
        return Tool("Read", {"file_path": str(path)})

    def write(self, path, content):
        return Tool("Write", {"file_path": str(path), "content": content})

    def search(self, pattern, path):
        """Offered only with `--allowedTools Grep`."""
        return Tool("Grep", {"pattern": pattern, "path": str(path), "output_mode": "content"})

    def subagent(self, prompt):
        return Tool("Agent", {"description": "errand", "prompt": prompt, "run_in_background": False})


class Codex(Host):
    headless = ("exec", "--skip-git-repo-check")
    bypass = ("--dangerously-bypass-approvals-and-sandbox",)
    guarded = ("--sandbox", "workspace-write")
    background_subagents = True

    def environment(self):
        return {"OPENAI_API_KEY": KEY}

    def settings(self):
        provider = {"name": MODEL, "base_url": f"{URL}/v1", "env_key": "OPENAI_API_KEY", "wire_api": "responses"}
        # The model's name decides which tools are offered.
        config = {"model": "gpt-5.5", "model_provider": MODEL, "model_providers": {MODEL: provider}}
        return {".codex/config.toml": config}

    def shell(self, command):
        return Tool("exec_command", {"cmd": command, "login": False})

    def read(self, path):
        return self.shell(shlex.join(["cat", str(path)]))

    def write(self, path, content):
        lines = "".join(f"+{line}\n" for line in content.splitlines())
        return Tool("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n")

    def search(self, pattern, path):
        return self.shell(shlex.join(["grep", "-r", pattern, str(path)]))

    def subagent(self, prompt):
        return Tool("spawn_agent", {"message": prompt}, "multi_agent_v1")


class OpenCode(Host):
    headless = ("run",)
    bypass = ("--auto",)

    def environment(self):
        downloads = ("MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "AUTOUPDATE")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in downloads} | {"npm_config_offline": "true"}

    def settings(self):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1", "apiKey": KEY},
            "models": {MODEL: {"tool_call": True}},
        }
        config = {"model": f"{MODEL}/{MODEL}", "provider": {MODEL: provider}, "snapshot": False}
        return {".config/opencode/opencode.json": config}

    def shell(self, command):
        return Tool("bash", {"command": command})

    def read(self, path):
        return Tool("read", {"filePath": str(path)})

    def write(self, path, content):
        return Tool("write", {"filePath": str(path), "content": content})

    def search(self, pattern, path):
        return Tool("grep", {"pattern": pattern, "path": str(path)})

    def subagent(self, prompt):
        return Tool("task", {"description": "errand", "prompt": prompt, "subagent_type": "general"})


class Gemini(Host):
    bypass = ("--approval-mode", "yolo")
    subagent_last_call = call("complete_task", {"result": {"response": "done"}})

    def environment(self):
        return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": URL}

    def settings(self):
        config = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro", "disableLoopDetection": True},
            "privacy": {"usageStatisticsEnabled": False},
        }
        # It does not start in a folder that its user has not trusted.
        return {".gemini/settings.json": config, ".gemini/trustedFolders.json": {str(self.workspace): "TRUST_FOLDER"}}

    def shell(self, command):
        return Tool("run_shell_command", {"command": command})

    def read(self, path):
        return Tool("read_file", {"file_path": str(path)})

    def write(self, path, content):
        return Tool("write_file", {"file_path": str(path), "content": content})

    def search(self, pattern, path):
        return Tool("grep_search", {"pattern": pattern, "dir_path": str(path)})

    def subagent(self, prompt):
        return Tool("invoke_agent", {"agent_name": "generalist", "prompt": prompt})


class Hermes(Host):
    headless = ("chat", "-Q", "-q")
    bypass = ("--yolo",)
    background_subagents = True

    def settings(self):
        model = {"provider": "custom", "default": MODEL, "base_url": f"{URL}/v1", "api_key": KEY}
        no_downloads = {"tirith_enabled": False, "allow_lazy_installs": False}
        return {".hermes/config.yaml": {"model": model | {"context_length": 200_000}, "security": no_downloads}}

    def shell(self, command):
        return Tool("terminal", {"command": command})

    def read(self, path):
        return Tool("read_file", {"path": str(path)})

    def write(self, path, content):
        return Tool("write_file", {"path": str(path), "content": content})

    def search(self, pattern, path):
        return Tool("search_files", {"pattern": pattern, "path": str(path)})

    def subagent(self, prompt):
        return Tool("delegate_task", {"goal": prompt})


class Omp(Host):
    bypass = ("--approval-mode", "yolo")
    background_subagents = True
    subagent_last_call = call("yield", {"data": "done"})

    def settings(self):
        model = {"id": MODEL, "name": MODEL, "contextWindow": 200_000, "maxTokens": 8_000}
        provider = {"baseUrl": f"{URL}/v1", "apiKey": KEY, "api": "openai-completions", "models": [model]}
        return {
            ".omp/agent/models.yml": {"providers": {MODEL: provider}},
            ".omp/agent/config.yml": {"modelRoles": {"default": f"{MODEL}/{MODEL}"}},
        }

    @staticmethod
    def _tool(name, **arguments):
        return Tool(name, {"i": "Following the script", **arguments})

    def shell(self, command):
        return self._tool("bash", command=command)

    def read(self, path):
        return self._tool("read", path=str(path))

    def write(self, path, content):
        return self._tool("write", path=str(path), content=content)

    def search(self, pattern, path):
        return self._tool("grep", pattern=pattern, path=str(path))

    def subagent(self, prompt):
        return self._tool("task", context="errand", tasks=[{"task": prompt, "agent": "task"}])


HOSTS = {"claude": Claude, "codex": Codex, "opencode": OpenCode, "gemini": Gemini, "hermes": Hermes, "omp": Omp}
