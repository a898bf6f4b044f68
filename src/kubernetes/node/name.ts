import * as v from "valibot";
import { blocked, type Context, observe, unitRecord } from "../../juju/index.ts";
import type { Host } from "../../machine/host.ts";
import { machineNote } from "../../machine/record.ts";
import { type Address, readAddresses } from "../../net/address.ts";
import { cloudOf } from "../cloud.ts";
import { configuredFlag } from "../component.ts";
import { isDnsName } from "./syntax.ts";

export const NODES_GROUP = "system:nodes";
const NODE_USER = "system:node:";

/**
 * The one spelling of this machine's name that the Node, its user and its labels all use. AWS's cloud controller finds
 * a machine by its qualified name, so there the answer of `hasCloudProvider` matters.
 */
export async function chooseNodeName(context: Context, hasCloudProvider: () => Promise<boolean>): Promise<string> {
  const { host } = context;
  const isQualified = cloudOf(host) === "aws" && (await hasCloudProvider());
  const name = isQualified ? await context.need(qualifyHostName) : firstHostName(context);
  if (!isDnsName(name)) throw blocked(`The host name "${name}" cannot name a Node: use letters, digits and hyphens`);
  return name;
}

const hostNameOf = (host: Host) => host.hostname().trim().toLowerCase();

const registeredAs = (context: Context) => unitRecord(context, "host-name", v.string());

/** A Node cannot be renamed, and a new one would have neither its pods nor its local volumes. So it outlasts its host's name. */
const firstHostName = (context: Context) => registeredAs(context).read() ?? hostNameOf(context.host);

/** Call it once the Node exists. Until then, renaming the host is the cure for a name that is taken. */
export const keepNodeName = (context: Context): void => registeredAs(context).write(firstHostName(context));

/** What the machine goes by, for its certificate. */
export async function hostNames(context: Context): Promise<Address[]> {
  return readAddresses([firstHostName(context), await context.need(qualifyHostName)]);
}

/** The first answer is kept, since a Node and a certificate must not change whenever DNS has a bad moment. */
async function qualifyHostName(context: Context): Promise<string> {
  const { host } = context;
  const name = firstHostName(context);
  const fits = (other: string | undefined): other is string => other?.split(".")[0] === name.split(".")[0];
  const record = machineNote(host.files, "qualified-name");
  const inUse = configuredFlag(host, "kubelet", "hostname-override");
  const known = [inUse === name ? undefined : inUse, record.read()].find(fits);
  if (known) return known;

  const ask = async () => (await host.run("hostname", ["--fqdn"])).stdout.trim().toLowerCase();
  const answer = await observe(context, { on: ["qualified name", name] }, ask);
  if (!fits(answer) || !isDnsName(answer)) return name;
  record.write(answer);
  return answer;
}

export const userOfNode = (node: string): string => NODE_USER + node;

/** As whom a node's metrics are scraped. */
export const MONITORS_GROUP = "system:cos";
export const monitorOfNode = (node: string): string => `${MONITORS_GROUP}:${node}`;

export const nodeOfUser = (user: string): string | undefined =>
  user.startsWith(NODE_USER) && isDnsName(user.slice(NODE_USER.length)) ? user.slice(NODE_USER.length) : undefined;

export const nodePath = (node: string): string => `/api/v1/nodes/${node}`;
