import * as v from "valibot";
import type { Bag } from "../../juju/index.ts";
import { readUntrustedJson } from "../../juju/index.ts";
import { readSan, sortedSans } from "../../pki/names.ts";
import type { Slot } from "./wire.ts";

/** Far above any real unit's needs. They keep one unit from filling the databag that serves them all. */
const MOST_REQUESTS = 50;
const MOST_SANS = 500;

const sanList = v.pipe(v.nullish(v.array(v.string()), []), v.maxLength(MOST_SANS));
const requestsByName = v.pipe(v.record(v.string(), v.object({ sans: sanList })), v.maxEntries(MOST_REQUESTS));

/** What a requirer's bag asks for, and what it asks for and cannot have. */
export function readRequests(bag: Bag) {
  const asked: { slot: Slot; sans: string[] }[] = [];
  const problems: string[] = [];
  const add = (kind: Slot["kind"], commonName: string, names: readonly string[]) => {
    // Python charms send an empty name for an option that is not set.
    const given = kind === "client" ? [] : names.filter((name) => name.trim());
    const bad = given.find((name) => !readSan(name));
    if (!/^[\x20-\x7e]{1,253}$/.test(commonName)) problems.push("a common name is not printable ASCII");
    else if (bad) problems.push(`${JSON.stringify(bad.slice(0, 80))} is not an IP address or a host name`);
    else if (asked.flatMap(({ sans }) => sans).length + given.length > MOST_SANS)
      problems.push(`it asks for more than ${MOST_SANS} names in all`);
    else asked.push({ slot: { kind, commonName }, sans: sortedSans(given.flatMap((name) => readSan(name) ?? [])) });
  };

  if (bag.common_name) {
    const sans = readUntrustedJson(sanList, bag.sans ?? "[]");
    if (sans) add("first-server", bag.common_name, sans);
    else problems.push(`sans is not a JSON list of at most ${MOST_SANS} names`);
  }
  for (const [kind, key] of [
    ["server", "cert_requests"],
    ["client", "client_cert_requests"],
  ] as const) {
    const requests = readUntrustedJson(requestsByName, bag[key] ?? "{}");
    if (!requests) problems.push(`${key} is malformed`);
    for (const [commonName, { sans }] of Object.entries(requests ?? {})) add(kind, commonName, sans);
  }
  for (const key of ["application_cert_requests", "intermediate_cert_requests"]) {
    if (bag[key] && bag[key] !== "{}") problems.push(`${key} is not supported`);
  }
  return { asked, problems };
}
