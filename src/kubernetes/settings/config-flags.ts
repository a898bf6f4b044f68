/** Beside `--config`, kube-proxy and the scheduler ignore some of their flags. The charm writes those into the file. */
import type { Mapping } from "../../machine/mapping.ts";
import { type Arguments, itemsOf, mergeConfig } from "./extra.ts";
import { isTrue, refuseOverride } from "./limits.ts";

/** Each gives undefined for text that is not of its kind. */
const KINDS = {
  text: (text: string) => text,
  number: (text: string) => (/^-?\d+(\.\d+)?$/.test(text) ? Number(text) : undefined),
  switch: (text: string) => (/^([01tf]|true|false)$/i.test(text) ? isTrue(text) : undefined),
  list: itemsOf,
  "list of Name=true": (text: string) => {
    const gates = itemsOf(text).map((gate) => gate.split("="));
    const isValid = gates.every(([, value = ""]) => KINDS.switch(value) !== undefined);
    return isValid ? Object.fromEntries(gates.map(([name, value = ""]) => [name, isTrue(value)])) : undefined;
  },
};

/** By flag: the path of its key, and its kind if that is not text. */
export type ConfigFlags = Readonly<Record<string, readonly [path: string, kind?: keyof typeof KINDS]>>;

export const CLIENT_FLAGS: ConfigFlags = {
  kubeconfig: ["clientConnection.kubeconfig"],
  "kube-api-burst": ["clientConnection.burst", "number"],
  "kube-api-content-type": ["clientConnection.contentType"],
  "kube-api-qps": ["clientConnection.qps", "number"],
  profiling: ["enableProfiling", "switch"],
};

export function withFlags(option: string, config: Mapping, table: ConfigFlags, args: Arguments): Mapping {
  return args.reduce((merged, [flag, text]) => {
    const [path, kind = "text"] = (Object.hasOwn(table, flag) && table[flag]) || [];
    if (!path) return merged;
    const value = KINDS[kind](text) ?? refuseOverride(option, flag, `its value is not a ${kind}`);
    return mergeConfig(
      merged,
      path.split(".").reduceRight<unknown>((inner, key) => ({ [key]: inner }), value) as Mapping,
    );
  }, config);
}
