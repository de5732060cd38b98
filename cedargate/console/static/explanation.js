// One decision in full, logged or supposed.

import { agentOf, badge, diff, facts, h, moment } from "./page.js";

const section = (title, items) => items.length > 0 && h("section", h("h3", title), items);

export function explanation({ decision, rules, remedies, approval, changes = [] }) {
  const shortened = (source) => source.replace(`${decision.workspace}/`, "");
  const calls = (operations) => (operations ?? []).map(({ kind, target }) => h("code", `${kind} ${target}`));
  return h(
    "div.explanation",
    h("h2", badge(decision.verdict ?? "damaged"), h("span", calls(decision.operations))),
    decision.failure && h("p.banner", decision.failure),
    decision.id && provenance(decision, approval),
    section("Rewritten to", calls(decision.rewritten)),
    section("Accesses", (decision.accesses ?? []).map(access)),
    section("What it changed", changes.map(({ summary, diff: text }) => [h("p", summary ?? "damaged"), text && diff(text)])),
    section("To allow it", remedies.map(({ advice, source, text }) => excerpt(advice, shortened(source), text))),
    section("Rules that decided", rules.map(({ id, source, text }) => excerpt(h("b", id), shortened(source), text))),
  );
}

function provenance(decision, approval) {
  return facts({
    Decision: decision.id,
    Time: decision.time && moment(decision.time),
    Agent: decision.host && `${agentOf(decision)}, as ${decision.user} on ${decision.hostname}`,
    Session: decision.session,
    Workspace: decision.workspace,
    Commit: decision.commit,
    Policy: decision.policy_version,
    Observed: decision.observed,
    Outcome: decision.outcome,
    Approval: approval && `${approval.id}, ${approval.state}`,
    Approver: decision.approver || approval?.approver,
  });
}

function access({ verdict, action, target, rules, in: groups, attributes }) {
  const stated = Object.entries(attributes).filter(([, value]) => String(value));
  return h(
    "details",
    h("summary", badge(verdict), h("code", `${action} ${target}`), h("span.muted", rules.join(", "))),
    h(
      "ul.code",
      groups.map(([kind, name]) => h("li", `in ${kind}::"${name}"`)),
      stated.map(([name, value]) => h("li", `${name} = ${JSON.stringify(value)}`)),
    ),
  );
}

function excerpt(title, source, text) {
  return h("div.excerpt", h("p", h("span", title), h("span.muted", source)), text && h("pre", text));
}
