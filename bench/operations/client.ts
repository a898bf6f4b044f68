/**
 * The client that operations must not disturb, as a program on the lab's network. Each line of its input is a `Target`,
 * and once that ends it prints a `Tally`. It never retries, and keeps its pace whether or not it is answered.
 */
import { Agent, request } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { createSecureContext } from "node:tls";
import type { V1Pod, V1PodList } from "@kubernetes/client-node";

export interface Target {
  readonly url: string;
  /** Lists the pods of a Deployment that has a disruption budget. */
  readonly podsUrl: string;
  readonly token: string;
  readonly ca: string;
}

export interface Tally {
  readonly requests: number;
  readonly slowestMs: number;
  readonly failures: readonly { readonly sentAt: number; readonly reason: string }[];
  /** Writes that were acknowledged, and that a later read did not show. */
  readonly lost: number;
  /** Of those pods, in any answer. One that is being evicted does not count. */
  readonly fewestReady: number;
}

const INTERVAL_MS = 100;
const TIMEOUT_MS = 5000;
/** Writes go round this many keys, so that many reads can miss one before a later write hides its loss. */
const KEYS = 50;

let target: Target;
/** One connects anew for each request, and the other keeps its connections. They fail in different ways. */
let agents: Agent[];
/** The last acknowledged write to each key. */
const acknowledged = new Map<string, number>();
const lost = new Set<number>();
const failures: Tally["failures"][number][] = [];
let slowestMs = 0;
let fewestReady = Number.POSITIVE_INFINITY;

function send(agent: Agent | undefined, method: string, body?: object, url = target.url): Promise<string> {
  const headers = { authorization: `Bearer ${target.token}`, "content-type": "application/merge-patch+json" };
  return new Promise((resolve, reject) => {
    request(url, { method, headers, agent, signal: AbortSignal.timeout(TIMEOUT_MS) }, (response) => {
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

async function write(agent: Agent | undefined, serial: number): Promise<void> {
  const key = `${serial % KEYS}`;
  await send(agent, "PATCH", { data: { [key]: `${serial}` } });
  acknowledged.set(key, serial);
}

async function read(agent: Agent | undefined): Promise<void> {
  const expected = [...acknowledged];
  const { data = {} } = JSON.parse(await send(agent, "GET"));
  for (const [key, serial] of expected) if (!(Number(data[key]) >= serial)) lost.add(serial);
}

async function countPods(): Promise<void> {
  const { items }: V1PodList = JSON.parse(await send(agents[0], "GET", undefined, target.podsUrl));
  const isReady = ({ metadata, status }: V1Pod) =>
    !metadata?.deletionTimestamp &&
    status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True");
  fewestReady = Math.min(fewestReady, items.filter(isReady).length);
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
const counts: Promise<void>[] = [];

function pace(): NodeJS.Timeout {
  const startedAt = performance.now();
  return setInterval(() => {
    // On a busy host, timers come late.
    while (attempts.length < Math.floor((performance.now() - startedAt) / INTERVAL_MS)) {
      const serial = Math.floor(attempts.length / 2);
      const agent = agents[serial % 2];
      if (attempts.length % 10 === 0) counts.push(attempt(countPods));
      attempts.push(attempt(attempts.length % 2 === 0 ? () => write(agent, serial) : () => read(agent)));
    }
  }, INTERVAL_MS / 4);
}

let timer: NodeJS.Timeout | undefined;
for await (const line of createInterface(process.stdin)) {
  target = JSON.parse(line);
  const secureContext = createSecureContext({ ca: target.ca });
  agents = [false, true].map((keepAlive) => new Agent({ secureContext, keepAlive }));
  timer ??= pace();
}
clearInterval(timer);
await Promise.all([...attempts, ...counts]);
await attempt(() => read(agents[0]));
const tally: Tally = {
  requests: attempts.length + counts.length + 1,
  slowestMs,
  failures,
  lost: lost.size,
  fewestReady,
};
process.stdout.write(JSON.stringify(tally), () => process.exit());
