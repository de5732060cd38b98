// Written by `cedargate init`, and removed by `cedargate uninstall`.
import { spawn } from "node:child_process";

const [PROGRAM, ...ARGUMENTS] = ["@COMMAND@"];
const TIMEOUT_S = Number("@TIMEOUT_S@");

// Never rejects. Whatever goes wrong gives a `reason`, which denies.
async function consult(phase, cwd, describe) {
  let child, timer;
  try {
    const payload = JSON.stringify(await describe());
    let text = "";
    const status = await new Promise((resolve, reject) => {
      timer = setTimeout(reject, TIMEOUT_S * 1000, new Error("the hook gave no answer in time"));
      child = spawn(PROGRAM, [...ARGUMENTS, phase], { cwd, env: process.env, stdio: ["pipe", "pipe", "ignore"] });
      child.on("error", reject).on("close", resolve);
      child.stdout.setEncoding("utf8").on("data", (part) => (text += part));
      child.stdin.on("error", reject).end(payload);
    });
    const answer = JSON.parse(text || "{}");
    if (status !== 0 && !answer.reason) throw new Error(`the hook ended with ${status}`);
    return answer;
  } catch (error) {
    child?.kill("SIGKILL");
    return { reason: `Cedargate denied this call: ${error.message}. A human can run \`cedargate doctor\`.` };
  } finally {
    clearTimeout(timer);
  }
}

// These hosts pass on nothing that is said before a call, so it waits for the call's result.
const waiting = new Map();

async function before(id, cwd, describe) {
  const answer = await consult("before", cwd, describe);
  if (answer.context) waiting.set(id, answer.context);
  return answer;
}

async function after(id, cwd, describe) {
  const answer = await consult("after", cwd, describe);
  const context = [waiting.get(id), answer.context].filter(Boolean).join("\n");
  waiting.delete(id);
  return { ...answer, context };
}
