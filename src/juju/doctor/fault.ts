import { appOf } from "../model/names.ts";

/** One thing that is wrong. It has the command that mends it or, if that cannot be told from here, the one to look with. */
export type Fault = {
  readonly cause: string;
  /** Things work in spite of it, so it accounts for no other symptom. */
  readonly isMinor?: boolean;
  /** Its kind, for scripts, such as `daemon-down`. */
  readonly code?: string;
  /** What it is about: by default, the check that found it. A status gives way to the check that its subject names. */
  readonly subject?: string;
} & Advice;

export type Advice = { readonly mend: string } | { readonly look: string };

export const leaderOf = (unitOrApp: string): string => `${appOf(unitOrApp)}/leader`;

export const reconcile = (...units: string[]): string => `juju run ${units.join(" ")} reconcile`;

export const consult = (...units: string[]): string => `juju run ${units.join(" ")} doctor`;

export const restart = (service: string, ...units: string[]): string =>
  `juju exec --unit ${units.join(",")} -- systemctl restart ${service}`;

/** It works whichever charm the unit runs, and wakes the far side. */
export const deleteKey = (unit: string, relationId: number, key: string): string =>
  `juju exec --unit ${unit} -- relation-set -r ${relationId} ${key}=`;

export const refresh = (app: string, charm: string): string => `juju refresh ${app} --path ./${charm}.charm`;
