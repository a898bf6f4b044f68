import type { CharmDescription } from "../../juju/description.ts";
import { isBefore } from "../../juju/version.ts";
import { JujuError } from "./errors.ts";

/** A machine model has one feature, `juju`. */
function whyUnmet(assumption: string, version: string): string | undefined {
  const [, feature, operator, bound] = /^([a-z][a-z0-9-]*)(?:\s*(>=|<)\s*(\d\S*))?$/.exec(assumption.trim()) ?? [];
  if (!feature) throw new JujuError(`cannot parse feature expression "${assumption}"`);
  if (feature !== "juju") return `charm requires feature "${feature}" but model does not support it`;
  if (!bound || isBefore(version, bound) === (operator === "<")) return undefined;
  return `charm requires feature "juju" (version ${operator} ${bound}) but model currently supports version ${version}`;
}

/** Refuses a charm that a model of this version cannot run. */
export function checkAssumes({ metadata }: CharmDescription, version: string): void {
  const unmet = (metadata.assumes ?? []).flatMap((assumption) => whyUnmet(assumption, version) ?? []);
  if (unmet.length > 0) throw new JujuError(["Charm feature requirements cannot be met:", ...unmet].join("\n  - "));
}
