// What every view needs. Text enters the page only as text nodes; the server's policy forbids parsing it as HTML.

export const $ = (id) => document.getElementById(id);

/** `h("p.note", "text", child)`. Children that are false, null or empty are left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const button = (name, label, onclick) => Object.assign(h(name, label), { type: "button", onclick });
export const badge = (word) => h(`span.badge.${word}`, word);
export const number = (count) => count.toLocaleString();
export const moment = (stamp) => new Date(stamp).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });
export const agentOf = (record) => [record.host, record.subagent_kind].filter(Boolean).join("/");

export function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  return h("dl", known.map(([name, value]) => [h("dt", name), h("dd", value)]));
}

export function diff(text) {
  const kinds = { "+": ".added", "-": ".removed", "@": ".hunk" };
  const kind = (line) => (/^(--- a|\+\+\+ b)\//.test(line) ? ".file" : (kinds[line[0]] ?? ""));
  return h("pre.diff", text.trimEnd().split("\n").map((line) => h(`span${kind(line)}`, line || " ")));
}

// Never stored: see server.py.
let token = "";

export async function logIn(code) {
  ({ token } = await ask("login", {}, code));
}

export async function ask(question, fields = {}, secret = token) {
  const request = { method: "POST", headers: { Authorization: `Bearer ${secret}` }, body: JSON.stringify(fields) };
  const response = await fetch(`/api/${question}`, request).catch(() => {
    throw new Error("the console has stopped: run `cedargate console` again");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export function complain(error) {
  $("trouble").hidden = !error;
  $("trouble").textContent = error ? error.message.replace(/^./, (first) => first.toUpperCase()) : "";
}
