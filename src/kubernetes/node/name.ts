import { blocked, type Context } from "../../juju/index.ts";
import { isDnsName } from "./syntax.ts";

export const NODES_GROUP = "system:nodes";
const NODE_USER = "system:node:";

/** The one spelling of this machine's name that the Node, its user and its labels all use. */
export function nameNode({ host }: Context): string {
  const name = host.hostname().trim().toLowerCase();
  if (!isDnsName(name)) throw blocked(`The host name "${name}" cannot name a Node: use letters, digits and hyphens`);
  return name;
}

export const userOfNode = (node: string): string => NODE_USER + node;

/** As whom a node's metrics are scraped. */
export const MONITORS_GROUP = "system:cos";
export const monitorOfNode = (node: string): string => `${MONITORS_GROUP}:${node}`;

export const nodeOfUser = (user: string): string | undefined =>
  user.startsWith(NODE_USER) && isDnsName(user.slice(NODE_USER.length)) ? user.slice(NODE_USER.length) : undefined;

export const nodePath = (node: string): string => `/api/v1/nodes/${node}`;
