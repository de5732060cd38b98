// As a shell and not as a changed command, so that the user's own permission rules still match.
const [SHELL, LAUNCH] = ["@SANDBOX@"];

// OpenCode drops a plugin that throws while it loads, so all the work is in the handlers.
export const Cedargate = async ({ directory, client }) => {
  const agents = new Map();
  const briefings = new Map();
  let config, usersShell;

  const identity = async (id) => {
    let root = id;
    for (let parent = id; parent; parent = (await client.session.get({ path: { id: root } })).data?.parentID) {
      root = parent;
    }
    return { session_id: root, ...(root !== id && { agent_id: id, agent_type: agents.get(id) }) };
  };
  const about = (call, tool_input, tool_response) => async () => ({
    ...(await identity(call.sessionID)),
    tool_name: call.tool,
    tool_use_id: call.callID,
    tool_input,
    tool_response,
    mcp_servers: Object.keys(config?.mcp ?? {}),
  });

  return {
    config: async (loaded) => {
      config = loaded;
      if (loaded.shell !== SHELL) usersShell = loaded.shell ?? process.env.SHELL ?? "";
      if (LAUNCH) loaded.shell = SHELL;
    },
    "shell.env": async ({ sessionID }, { env }) => {
      if (!LAUNCH) return;
      env.CEDARGATE_LAUNCH = LAUNCH;
      env.CEDARGATE_SESSION = sessionID ? (await identity(sessionID)).session_id : "";
      env.CEDARGATE_WORKSPACE = directory;
      env.CEDARGATE_SHELL = usersShell;
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      agents.set(sessionID, message.agent);
      const prompt = parts.map((part) => (part.synthetic ? "" : (part.text ?? ""))).join(" ");
      await consult("prompt", directory, async () => ({ ...(await identity(sessionID)), prompt }));
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (!briefings.has(sessionID)) {
        briefings.set(sessionID, consult("start", directory, () => ({ session_id: sessionID })));
      }
      const { context } = await briefings.get(sessionID);
      if (context) system.push(context);
    },
    "tool.execute.before": async (call, { args }) => {
      const answer = await before(call.callID, directory, about(call, args));
      if (answer.abort) client.session.abort({ path: { id: (await identity(call.sessionID)).session_id } });
      if (answer.reason) throw new Error(answer.reason);
      Object.assign(args, answer.input);
    },
    "tool.execute.after": async (call, result) => {
      const search = ["grep", "glob"].includes(call.tool);
      const shown = search || call.tool === "bash" ? result.output : null;
      const answer = await after(call.callID, directory, about(call, call.args, shown));
      if (search) result.output = answer.reason ?? answer.output ?? result.output;
      else if (answer.context && typeof result.output === "string") result.output += `\n${answer.context}`;
    },
  };
};
