/** An agenda hides the units that nothing has happened to, so the leader notes when time alone will give it work. */
import * as v from "valibot";
import { readJson } from "../../juju/index.ts";
import type { EasyRsa } from "./declarations.ts";
import type { Authority } from "./secret.ts";

/** In the unit's state, which commits together with the answers that it describes. */
const KEY = "renewal.v1";
const schedule = v.object({ edition: v.number(), lifetime: v.number(), due: v.number() });

export const NEVER = Number.MAX_SAFE_INTEGER;

/** When the first published certificate is due, in milliseconds. Zero if they were judged by other rules, or never. */
export async function nextRenewal({ model, options }: EasyRsa, { edition }: Authority): Promise<number> {
  const noted = readJson(schedule, (await model.unit.state.read())[KEY]);
  return noted?.edition === edition && noted.lifetime === options["certificate-lifetime"] ? noted.due : 0;
}

export function noteRenewal({ model, options }: EasyRsa, { edition }: Authority, due: number): void {
  model.unit.state.update({ [KEY]: JSON.stringify({ edition, lifetime: options["certificate-lifetime"], due }) });
}
