import { setTimeout as sleep } from "node:timers/promises";
import type { Task } from "../../../src/testing/juju/index.ts";
import { MACHINE_ENV, type Machine } from "../machines/index.ts";
import { runProcess } from "./run-process.ts";

/** A task as it stood when it ended, or when its caller stopped waiting. */
export interface TaskReport extends Omit<Task, "done" | "unit"> {
  readonly receiver: { readonly unit: string } | { readonly machine: string };
  readonly enqueued: Date;
  readonly completed: Date | undefined;
}

/** Longer than this, a timer goes off at once. */
const LONGEST_WAIT_MS = 2 ** 31 - 1;

/** Undefined if time runs out first. The work goes on regardless, as it does in Juju. */
async function within<T>(waitMs: number, work: Promise<T>): Promise<T | undefined> {
  return Promise.race([work, sleep(Math.min(waitMs, LONGEST_WAIT_MS), undefined)]);
}

export async function awaitTask(task: Task, waitMs: number): Promise<TaskReport> {
  const enqueued = new Date();
  const completed = await within(
    waitMs,
    task.done.then(() => new Date()),
  );
  const { done: _, unit, ...state } = task;
  return { ...state, receiver: { unit }, enqueued, completed };
}

/** Runs a command outside any hook context and without the machine's lock, as `juju exec --machine` does. */
export async function execOnMachine(
  machine: Machine,
  id: string,
  command: string,
  waitMs: number,
): Promise<TaskReport> {
  const task = { id, receiver: { machine: machine.name }, message: "", log: [], enqueued: new Date() };
  const outcome = await within(waitMs, runProcess(machine, ["/bin/bash", "-c", command], { env: MACHINE_ENV }));
  if (!outcome) return { ...task, status: "running", results: {}, completed: undefined };
  const { code, stdout, stderr } = outcome;
  const results = { "return-code": code, ...(stdout && { stdout }), ...(stderr && { stderr }) };
  return { ...task, status: "completed", results, completed: new Date() };
}
