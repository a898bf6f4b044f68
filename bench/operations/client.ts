/**
 * The client that operations must not disturb, as a program on the lab's network. Each line of its input is a `Target`,
 * and once that ends it prints a `Tally`. It never retries, and keeps its pace whether or not it is answered.
 */
import { Agent, request } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

export interface Target {
  readonly url: string;
  readonly token: string;
  readonly ca: string;
  readonly keepAlive: boolean;
}

export interface Tally {
  readonly requests: number;
  readonly slowestMs: number;
  readonly failures: readonly { readonly sentAt: number; readonly reason: string }[];
  /** Writes that were acknowledged, and that a later read did not show. */
  readonly lost: number;
}

const INTERVAL_MS = 100;
const TIMEOUT_MS = 5000;

let target: Target;
let agent: Agent;
const [acknowledged, lost] = [new Set<string>(), new Set<string>()];
const failures: Tally["failures"][number][] = [];
let slowestMs = 0;

function send(method: string, body?: object): Promise<string> {
  const headers = { authorization: `Bearer ${target.token}`, "content-type": "application/merge-patch+json" };
  return new Promise((resolve, reject) => {
    request(target.url, { method, headers, agent, signal: AbortSignal.timeout(TIMEOUT_MS) }, (response) => {
      const settle = (answer: string) =>
        response.statusCode === 200
          ? resolve(answer)
          : reject(new Error(`${response.statusCode} ${answer.slice(0, 300)}`));
      text(response).then(settle, reject);
    })
      .on("error", reject)
      .end(JSON.stringify(body));
  });
}

/** Each write adds a key of its own, so that no later one can hide its loss. */
async function write(key: string): Promise<void> {
  await send("PATCH", { data: { [key]: "" } });
  acknowledged.add(key);
}

async function read(): Promise<void> {
  const expected = [...acknowledged];
  const { data = {} } = JSON.parse(await send("GET"));
  for (const key of expected) if (!(key in data)) lost.add(key);
}

async function attempt(call: () => Promise<void>): Promise<void> {
  const sentAt = Date.now();
  try {
    await call();
    slowestMs = Math.max(slowestMs, Date.now() - sentAt);
  } catch (error) {
    failures.push({ sentAt, reason: `${error}`.replace(/\s+/g, " ") });
  }
}

const attempts: Promise<void>[] = [];
let timer: NodeJS.Timeout | undefined;
for await (const line of createInterface(process.stdin)) {
  target = JSON.parse(line);
  agent = new Agent({ ca: target.ca, keepAlive: target.keepAlive });
  timer ??= setInterval(() => {
    const count = attempts.length;
    attempts.push(attempt(count % 2 === 0 ? () => write(count.toString(36)) : read));
  }, INTERVAL_MS);
}
clearInterval(timer);
await Promise.all(attempts);
attempts.push(attempt(read));
await attempts.at(-1);
const tally: Tally = { requests: attempts.length, slowestMs, failures, lost: lost.size };
process.stdout.write(JSON.stringify(tally), () => process.exit());
