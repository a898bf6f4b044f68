import type { Host } from "../machine/host.ts";
import { reasonOf } from "../machine/messages.ts";
import { StoredRecord } from "../machine/record.ts";
import type { OptionValue } from "./description.ts";
import type { Inputs } from "./input.ts";
import type { Model } from "./model/model.ts";
import { blocked, type Unmet } from "./status.ts";
import { configGet, settings } from "./tools/unit.ts";

export interface LoadedOptions {
  readonly values: Readonly<Record<string, unknown>>;
  /** One for each option whose current value is refused. */
  readonly problems: readonly Unmet[];
}

export const lastGoodOptions = (host: Host, { stateDir }: Model) =>
  new StoredRecord(host.files, `${stateDir}/options.json`, 1, settings);

/**
 * Parses the options. A bad value blocks the unit, while the last good one stays in force. If there never was one,
 * reading the option throws, which stops only the steps that use it.
 */
export async function loadOptions(host: Host, declared: Inputs, model: Model): Promise<LoadedOptions> {
  const { memory, isReadOnly } = model;
  const values: Record<string, unknown> = {};
  const problems: Unmet[] = [];
  if (Object.keys(declared).length === 0) return { values, problems };

  const record = lastGoodOptions(host, model);
  const current = await memory.cache.read(["config"], () => configGet(host));
  const lastGood = record.read() ?? {};
  const good: Record<string, OptionValue> = {};

  for (const [name, input] of Object.entries(declared)) {
    const accept = (raw: OptionValue | undefined): Unmet | undefined => {
      try {
        values[name] = input.read(raw);
      } catch (error) {
        return blocked(`Invalid option ${name}: ${reasonOf(error)}`);
      }
      if (raw !== undefined) good[name] = raw;
      return undefined;
    };
    const problem = accept(current[name]);
    if (!problem) continue;
    problems.push(problem);
    if (name in lastGood && !accept(lastGood[name])) continue;
    Object.defineProperty(values, name, {
      get() {
        throw problem;
      },
    });
  }
  if (!isReadOnly) record.write(good);
  return { values, problems };
}
