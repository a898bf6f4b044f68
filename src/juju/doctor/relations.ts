import { some } from "../../machine/messages.ts";
import { readAddress } from "../../net/address.ts";
import type { Server } from "../../net/url.ts";
import type { Relation, RemoteUnit } from "../model/relation.ts";
import { Unmet } from "../status.ts";
import { goalState } from "../tools/goal-state.ts";
import type { Exam } from "./exam.ts";
import type { Fault } from "./fault.ts";

export interface Partner {
  readonly relation: Relation;
  readonly app: string;
}

/** The relation of an endpoint that must have one. Undefined, with the fault noted, if it has none or nobody is on it. */
export async function findPartner(
  exam: Exam,
  endpoint: string,
  usual: string,
  { isSubordinate = false } = {},
): Promise<Partner | undefined> {
  const { model, found } = exam;
  const [relation] = await model.relations(endpoint);
  const app = await relation?.appName();
  if (relation && app && (await relation.unitNames()).length > 0) return { relation, app };
  const mend = `juju integrate ${model.app.name}:${endpoint} ${usual}`;
  const fault = app
    ? await absenceOf(exam, endpoint, app, isSubordinate)
    : { cause: `Missing ${endpoint} relation`, mend };
  found({ code: "missing-relation", ...fault });
  return undefined;
}

async function absenceOf({ host }: Exam, endpoint: string, app: string, isSubordinate: boolean): Promise<Fault> {
  const report = await goalState(host);
  const listed = report instanceof Unmet ? [] : Object.keys(report.relations[endpoint] ?? {});
  const planned = listed.filter((name) => name.startsWith(`${app}/`));
  if (!isSubordinate && listed.includes(app) && planned.length === 0)
    return { cause: `${app} has no unit to answer on ${endpoint}`, mend: `juju add-unit ${app}` };
  return { cause: `Nobody answers on ${endpoint}: ${some(planned) || app} has not joined`, look: `juju status ${app}` };
}

/** The unit whose own address that is. */
export function unitAt(units: readonly RemoteUnit[], { address }: Server): string | undefined {
  return units.find(({ data }) => readAddress(data["ingress-address"]) === address)?.name;
}

/** Each databag costs a process, so a leader with a thousand related units reads only this many on a relation. */
const MOST_BAGS = 50;

/** Those among `names` whose databags to read. */
export const firstFew = (names: readonly string[]): Set<string> => new Set([...new Set(names)].slice(0, MOST_BAGS));
