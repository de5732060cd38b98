// Kept for the whole process, which loads this file again for a subagent.
const STARTED_IN = (globalThis[Symbol.for("cedargate.startedIn")] ??= process.cwd());

function identity({ sessionManager, cwd }) {
  const id = sessionManager.getSessionId();
  const errand = sessionManager.getEntries().find((entry) => entry.type === "session_init");
  if (!errand) return { cwd, session_id: id };
  const root = sessionManager.getHeader()?.parentSession?.match(/_([0-9a-f-]{36})/)?.[1];
  return { cwd, session_id: root ?? id, agent_id: id, agent_type: errand.agent };
}

const about = (event, ctx, more) => () => ({
  ...identity(ctx),
  tool_name: event.toolName,
  tool_use_id: event.toolCallId,
  tool_input: event.input,
  ...more,
});

export default (pi) => {
  let briefed;
  pi.on("before_agent_start", async ({ prompt }, ctx) => {
    await consult("prompt", STARTED_IN, () => ({ ...identity(ctx), prompt }));
    if (briefed === ctx.sessionManager.getSessionId()) return;
    briefed = ctx.sessionManager.getSessionId();
    const { context } = await consult("start", STARTED_IN, () => identity(ctx));
    if (context) return { message: { customType: "cedargate", content: context, display: false } };
  });
  pi.on("tool_call", async (event, ctx) => {
    const { reason, abort, input } = await before(event.toolCallId, STARTED_IN, about(event, ctx));
    if (abort) ctx.abort();
    return reason ? { block: true, reason } : input && { input };
  });
  pi.on("tool_result", async (event, ctx) => {
    const search = ["grep", "glob", "ast_grep"].includes(event.toolName);
    const text = search || event.toolName === "bash" ? event.content.map((part) => part.text ?? "").join("\n") : "";
    const tool_response = search ? { text, files: event.details?.files ?? [] } : text;
    const outcome = { tool_response, failed: !!event.isError };
    const answer = await after(event.toolCallId, STARTED_IN, about(event, ctx, outcome));
    const shown = search ? (answer.reason ?? answer.output) : undefined;
    // The details hold the hits too, and code in `eval` can read them.
    if (shown !== undefined) return { content: [{ type: "text", text: shown }], details: {} };
    if (answer.context) return { content: [...event.content, { type: "text", text: answer.context }] };
  });
};
