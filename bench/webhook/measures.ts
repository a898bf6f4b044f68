import { setTimeout } from "node:timers/promises";
import { type Answer, type Connection, reviewOf } from "./connection.ts";
import type { Login, MockApiServer } from "./mock-api-server.ts";

export type Connect = () => Promise<Connection>;

/** As many as kube-apiserver's client keeps open. */
export const CONNECTIONS = 25;
const SAMPLES = 50;
const PATIENCE_MS = 30_000;

const accepts = ({ body }: Answer, { user }: Login) =>
  body.includes(`"authenticated":true,"user":{"username":"${user}"`);

export async function until(what: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = performance.now() + PATIENCE_MS;
  while (!(await holds())) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what}`);
    await setTimeout(1);
  }
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Reviews every token in turn, as fast as answers come, until `work` ends. A wrong answer ends the benchmark. */
export async function underLoad<T>(connect: Connect, logins: readonly Login[], work: () => Promise<T>) {
  const requests = logins.map((login) => ({ login, bytes: reviewOf(login.token) }));
  const connections = await Promise.all(Array.from({ length: CONNECTIONS }, connect));
  let [sent, reviews, isOver] = [0, 0, false];
  const keepAsking = async (connection: Connection) => {
    for (; !isOver; reviews++) {
      const next = requests[sent++ % requests.length];
      if (!next) break;
      const answer = await connection.send(next.bytes);
      if (!accepts(answer, next.login)) throw new Error(`A valid token was answered ${answer.status} ${answer.body}`);
    }
    connection.close();
  };
  const start = performance.now();
  const working = work().finally(() => {
    isOver = true;
  });
  const [result] = await Promise.all([working, ...connections.map(keepAsking)]);
  return { result, reviews, seconds: (performance.now() - start) / 1000 };
}

/** Milliseconds from a change in the API server to the first answer that shows it. */
export async function timeChanges(connect: Connect, api: MockApiServer) {
  const connection = await connect();
  const [added, deleted]: [number[], number[]] = [[], []];
  for (let sample = 0; sample < SAMPLES; sample++) {
    const login = api.add();
    const isAccepted = async () => accepts(await connection.send(reviewOf(login.token)), login);
    added.push(await timed(() => until("a new token to be accepted", isAccepted)));
    api.delete(login);
    deleted.push(await timed(() => until("a deleted token to be turned down", async () => !(await isAccepted()))));
  }
  connection.close();
  return { added, deleted };
}

/** Milliseconds from the first byte of a bad request to its refusal, each on a connection of its own. */
export async function timeRefusals(connect: Connect, request: Buffer, expected: number): Promise<number[]> {
  const times: number[] = [];
  for (let sample = 0; sample < SAMPLES; sample++) {
    const connection = await connect();
    const start = performance.now();
    const { status } = await connection.send(request);
    times.push(performance.now() - start);
    connection.close();
    if (status !== expected) throw new Error(`A bad request was answered ${status}, not ${expected}`);
  }
  return times;
}
