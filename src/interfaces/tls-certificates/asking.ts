import * as v from "valibot";
import { type Bag, type Relation, readJson, type Unit } from "../../juju/index.ts";
import { covers, type Subject } from "../../pki/certificate.ts";
import { sortedSans } from "../../pki/names.ts";
import { addresseeOf, readRequests, type Slot } from "./wire.ts";

/** The names that this unit last wanted, for as long as a Python charm's request stands in for its own. */
const WANTED = "certificates.v1.wanted";

/** What a Python charm had certified besides, such as the addresses of other interfaces. Clients may use any of it. */
const INHERITED = "certificates.v1.inherited";

const names = v.array(v.string());

/**
 * Publishes a unit's requests, and resolves to where the server certificate will arrive. Any change of names brings a
 * new certificate and a restart, so a Python charm's request stands until a name has to be added or taken away.
 */
export async function ask(unit: Unit, relation: Relation, server: Subject, clientName?: string): Promise<Slot> {
  const addressee = addresseeOf(unit.name);
  const bag = await relation.ownUnit.read();
  const { asked } = readRequests(bag);
  // Python charms make up a UUID, which no provider cares about.
  const name = /^[0-9a-f-]{36}$/.test(bag.certificate_name ?? "") ? bag.certificate_name : addressee;
  relation.ownUnit.update({ unit_name: addressee, certificate_name: name });
  if (!asked.some(({ slot }) => slot.kind === "client" && slot.commonName === clientName)) {
    relation.ownUnit.update({ client_cert_requests: clientName && JSON.stringify({ [clientName]: { sans: [] } }) });
  }

  const state = await unit.state.read();
  const before = readJson(names, state[WANTED]) ?? [];
  const standing = asked.find(({ slot }) => slot.kind !== "client" && slot.commonName === server.commonName);
  const surplus = isPythons(bag) ? standing?.sans.filter((name) => !server.sans.includes(name)) : undefined;
  const inherited = readJson(names, state[INHERITED]) ?? surplus;
  unit.state.update({ [INHERITED]: inherited && JSON.stringify(inherited) });
  if (standing && isPythons(bag) && covers(standing, server.sans) && covers(server, before)) {
    unit.state.update({ [WANTED]: JSON.stringify(server.sans) });
    return standing.slot;
  }
  unit.state.update({ [WANTED]: undefined });
  relation.ownUnit.update({
    common_name: server.commonName,
    sans: JSON.stringify(sortedSans([...server.sans, ...(inherited ?? [])])),
    cert_requests: undefined,
  });
  return { kind: "first-server", commonName: server.commonName };
}

/** Python's JSON has a space after each comma, and only Python asks for a second server certificate. */
const isPythons = ({ sans = "", cert_requests }: Bag) => sans.includes('", "') || cert_requests !== undefined;
