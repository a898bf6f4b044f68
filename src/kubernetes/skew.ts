/** Kubernetes' rules on which versions may run together. */
import type { V1Node } from "@kubernetes/client-node";
import type { KubeClient } from "./client.ts";

export interface NodeSummary {
  readonly name: string;
  /** Its kubelet's. On a control plane, the API server moves with that. */
  readonly version: string;
  readonly isControlPlane: boolean;
  readonly isReady: boolean;
}

/** 34 for `v1.34.3`. */
export const minorNumberOf = (version: string): number => Number(version.split(".")[1]);

export const isNodeReady = (node: V1Node): boolean =>
  node.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;

export async function surveyNodes(api: KubeClient): Promise<NodeSummary[]> {
  const nodes: NodeSummary[] = [];
  for await (const page of api.pages<V1Node>("/api/v1/nodes", {})) {
    for (const node of page) {
      nodes.push({
        name: node.metadata?.name ?? "",
        version: node.status?.nodeInfo?.kubeletVersion.replace(/^v/, "") ?? "",
        isControlPlane: node.metadata?.labels?.["juju-charm"] === "kubernetes-control-plane",
        isReady: isNodeReady(node),
      });
    }
  }
  return nodes;
}

/** A fault's `id` is the same for as long as one node breaks one rule. */
export function findSkew(nodes: readonly NodeSummary[]): { id: string; message: string }[] {
  const known = nodes.filter(({ version }) => version);
  const servers = known
    .filter(({ isControlPlane }) => isControlPlane)
    .sort((a, b) => minorNumberOf(a.version) - minorNumberOf(b.version));
  const [oldest, newest] = [servers[0], servers.at(-1)];
  if (!oldest || !newest) return [];

  const show = ({ name, version }: NodeSummary) => `${name} (${version})`;
  return known.flatMap((node) => {
    const fault = (rule: string, message: string) => ({
      id: `${node.name} ${rule}`,
      message: `${show(node)} ${message}`,
    });
    const behind = minorNumberOf(newest.version) - minorNumberOf(node.version);
    if (behind > (node.isControlPlane ? 1 : 3))
      return fault("behind", `is ${behind} minor versions behind ${show(newest)}`);
    const isAhead = !node.isControlPlane && minorNumberOf(node.version) > minorNumberOf(oldest.version);
    return isAhead ? fault("ahead", `is ahead of the control plane on ${show(oldest)}`) : [];
  });
}

/** The first rule that moving one node to `version` would newly break. */
export function objectionToMove(nodes: readonly NodeSummary[], name: string, version: string): string | undefined {
  const standing = findSkew(nodes).map(({ id }) => id);
  const moved = nodes.map((node) => (node.name === name ? { ...node, version } : node));
  return findSkew(moved).find(({ id }) => !standing.includes(id))?.message;
}
