import { setTimeout } from "node:timers/promises";
import { median } from "../results.ts";
import { post, reviewOf } from "./connection.ts";
import { type Connect, timeChanges, timeRefusals, underLoad, until } from "./measures.ts";
import type { Login, MockApiServer } from "./mock-api-server.ts";
import type { Program } from "./program.ts";

export interface Rig {
  readonly api: MockApiServer;
  readonly program: Program;
  readonly connect: Connect;
  readonly logins: readonly Login[];
}

export interface Figure {
  readonly name: string;
  readonly value: string;
  readonly target?: { readonly text: string; readonly isMet: boolean };
}

const WARM_UP_MS = 2000;
const RELISTS = 5;

const BAD_REQUESTS: readonly (readonly [name: string, request: Buffer, status: number])[] = [
  ["a body of 1 MiB", reviewOf("x".repeat(2 ** 20)), 413],
  ["broken JSON", post('{"kind":'), 400],
  ["JSON nested 30,000 deep", post("[".repeat(30_000) + "]".repeat(30_000)), 400],
  ["what is not HTTP", Buffer.from("\0\0\0\0\r\n\r\n"), 400],
];

const whole = (value: number) => Math.round(value).toLocaleString("en");

function latency(name: string, times: readonly number[]): Figure {
  const worst = Math.max(...times);
  const value = `median ${median(times).toFixed(1)} ms, worst ${worst.toFixed(1)} ms`;
  return { name, value, target: { text: "under 1 s", isMet: worst < 1000 } };
}

export async function* measure({ api, program, connect, logins }: Rig, duration: number): AsyncGenerator<Figure> {
  const loaded = <T>(work: () => Promise<T>) => underLoad(connect, logins, work);
  const peak = (when: string): Figure => {
    const mib = program.peakMib;
    return { name: `Peak RSS, ${when}`, value: `${mib.toFixed(1)} MiB`, target: { text: "under 80", isMet: mib < 80 } };
  };
  const listed = () => until("the webhook to list the tokens", () => api.isWatched);

  await listed();
  yield peak("tokens listed");
  await loaded(() => setTimeout(WARM_UP_MS));
  const cpuBefore = program.cpuSeconds;
  const { reviews, seconds } = await loaded(() => setTimeout(duration * 1000));
  const cpuSeconds = program.cpuSeconds - cpuBefore;
  const rate = reviews / seconds;
  yield { name: "Reviews a second", value: whole(rate), target: { text: "at least 5,000", isMet: rate >= 5000 } };
  yield { name: "Reviews a CPU-second", value: whole(reviews / cpuSeconds) };
  // Well under 100% means that the rate was set by a busy host or by the load generator.
  yield { name: "Share of its core that it had", value: `${whole((100 * cpuSeconds) / seconds)}%` };
  yield peak("after those");

  const { added, deleted } = (await loaded(() => timeChanges(connect, api))).result;
  yield latency("Knows of a new token, under load", added);
  yield latency("Knows of a deleted token, under load", deleted);
  for (const [name, request, status] of BAD_REQUESTS) {
    yield latency(`Refuses ${name}`, await timeRefusals(connect, request, status));
  }
  yield peak("after the refusals");

  await loaded(async () => {
    for (let round = 0; round < RELISTS; round++) {
      api.expireWatch();
      await listed();
    }
  });
  yield peak(`after ${RELISTS} more lists under load`);
}
