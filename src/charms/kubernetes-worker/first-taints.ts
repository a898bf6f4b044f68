import * as v from "valibot";
import { configuredFlag } from "../../kubernetes/component.ts";
import type { Taint } from "../../kubernetes/node/syntax.ts";
import { StoredRecord } from "../../machine/record.ts";
import type { Worker } from "./declarations.ts";

const taints = v.array(v.object({ key: v.string(), value: v.optional(v.string()), effect: v.string() }));

/**
 * What the kubelet registers with, so that no pod lands before the Node is tainted. They are fixed once it has been
 * started, since a change would restart it to no purpose.
 */
export function firstTaints({ host, model, options }: Worker): readonly Taint[] {
  const record = new StoredRecord(host.files, `${model.stateDir}/first-taints.json`, 1, taints);
  if (!configuredFlag(host, "kubelet", "kubeconfig")) record.write(options.taints);
  return record.read() ?? [];
}
