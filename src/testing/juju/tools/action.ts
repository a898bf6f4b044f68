import type { HookContext } from "../context.ts";
import { own } from "../data.ts";
import type { ActionResults } from "../driver.ts";
import { JujuError, UsageError } from "../errors.ts";
import type { Job } from "../state.ts";
import type { Tool } from "./tool.ts";

function running({ action }: HookContext): Job {
  if (!action) throw new JujuError("not running an action");
  return action;
}

function checkKey(key: string): void {
  if (!/^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/.test(key)) {
    throw new UsageError(
      `key "${key}" must start and end with lowercase alphanumeric, and contain only lowercase alphanumeric and hyphens`,
    );
  }
  if (/^std(out|err)(-encoding)?$/.test(key)) throw new UsageError(`cannot set reserved action key "${key}"`);
}

function store(results: ActionResults, [key = "", ...rest]: string[], value: string): ActionResults {
  const inner = own(results, key);
  results[key] = rest.length === 0 ? value : store(typeof inner === "object" ? inner : {}, rest, value);
  return results;
}

export const actionTools: Record<string, Tool> = {
  "action-get": {
    format: "smart",
    maxArguments: 1,
    run(context, call) {
      let value: unknown = running(context).params;
      for (const key of call.args[0]?.split(".") ?? []) {
        value = typeof value === "object" && value ? own({ ...value }, key) : undefined;
      }
      return value ?? null;
    },
  },

  "action-set": {
    run(context, call) {
      const entries = Object.entries(call.pairs()).map(([key, value]) => ({ path: key.split("."), value }));
      for (const key of entries.flatMap(({ path }) => path)) checkKey(key);
      const { results } = running(context).task;
      for (const { path, value } of entries) store(results, path, value);
    },
  },

  "action-fail": {
    maxArguments: 1,
    run(context, call) {
      running(context);
      context.actionFailure = call.args[0] || "action failed without reason given, check action for errors";
    },
  },

  "action-log": {
    run(context, call) {
      call.required(0, "no message specified");
      const { task } = running(context);
      task.log = [...task.log, { time: context.world.now(), message: call.args.join(" ") }];
      context.world.announce();
    },
  },
};
