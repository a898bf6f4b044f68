/** Who may do what in the fake API server: the Node and RBAC authorizers, NodeRestriction, and policies against changes. */
import { isDeepStrictEqual } from "node:util";
import type { Objects, PolicyRule, StoredObject } from "./objects.ts";

export interface Identity {
  readonly user: string;
  readonly groups: readonly string[];
}

/** What a request asks to do. One for no resource, such as `/healthz`, has only a verb and a path. */
interface Attributes {
  readonly verb: string;
  readonly path: string;
  readonly group: string;
  readonly namespace: string | undefined;
  readonly resource: string | undefined;
  readonly name: string | undefined;
  /** The node whose pods it selects. */
  readonly onNode: string | undefined;
}

const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const ADMISSION = "/apis/admissionregistration.k8s.io/v1";
const PATH = /^\/(?:api|apis\/([^/]+))\/[^/]+(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?/;
const VERBS: Readonly<Record<string, string>> = { POST: "create", PUT: "update", PATCH: "patch", DELETE: "delete" };

/** Of the roles that Kubernetes makes for itself. */
const PROXIER: readonly PolicyRule[] = [
  { verbs: ["list", "watch"], apiGroups: [""], resources: ["services", "endpoints"] },
  { verbs: ["get", "list", "watch"], apiGroups: [""], resources: ["nodes"] },
];

export function attributesOf(method: string, path: string, search: URLSearchParams): Attributes {
  const [, group = "", namespace, kind, name, part] = PATH.exec(path) ?? [];
  const verb = VERBS[method] ?? (name || !kind ? "get" : "list");
  const onNode = /^spec\.nodeName=(.+)$/.exec(search.get("fieldSelector") ?? "")?.[1];
  return { verb, path, group, namespace, resource: part ? `${kind}/${part}` : kind, name, onNode };
}

const nodeOf = ({ user, groups }: Identity) => groups.includes("system:nodes") && /^system:node:(.+)/.exec(user)?.[1];

/** It leaves out what only a kubelet itself asks for, such as its pods' Secrets. */
function nodeMay(objects: Objects, node: string, { verb, path, resource, name, onNode }: Attributes): boolean {
  if (resource === "nodes") return verb === "create" || (["get", "patch", "update"].includes(verb) && name === node);
  if (resource === "pods") return verb === "list" && onNode === node;
  return (
    resource === "pods/eviction" && (objects.get(path.replace(/\/eviction$/, ""))?.spec?.nodeName ?? node) === node
  );
}

function rulesOf(objects: Objects, { user, groups }: Identity, namespace: string | undefined): PolicyRule[] {
  const isSubject = ({ kind, name }: { kind: string; name: string }) =>
    kind === "Group" ? groups.includes(name) : kind === "User" && name === user;
  const local = `${RBAC}/namespaces/${namespace}`;
  const rules = user === "system:kube-proxy" ? [...PROXIER] : [];
  for (const [path, { subjects, roleRef }] of objects) {
    if (!roleRef || !subjects?.some(isSubject)) continue;
    if (!path.startsWith(`${RBAC}/clusterrolebindings/`) && !path.startsWith(`${local}/rolebindings/`)) continue;
    const role = objects.get(`${roleRef.kind === "Role" ? `${local}/roles` : `${RBAC}/clusterroles`}/${roleRef.name}`);
    rules.push(...(roleRef.name === "system:node-proxier" ? PROXIER : (role?.rules ?? [])));
  }
  return rules;
}

export function isAuthorized(objects: Objects, who: Identity, attributes: Attributes): boolean {
  const { verb, path, group, namespace, resource, name } = attributes;
  if (who.groups.includes("system:masters")) return true;
  const node = nodeOf(who);
  if (node && nodeMay(objects, node, attributes)) return true;
  const has = (list: readonly string[] | undefined, item: string) => list?.includes(item) || list?.includes("*");
  const covers = ({ apiGroups, resources, resourceNames, nonResourceURLs }: PolicyRule) =>
    resource
      ? has(apiGroups, group) && has(resources, resource) && (resourceNames?.some((each) => each === name) ?? true)
      : has(nonResourceURLs, path);
  return rulesOf(objects, who, namespace).some((rule) => has(rule.verbs, verb) && covers(rule));
}

const KUBELET_LABELS = [
  ...["hostname", "os", "arch"].map((name) => `kubernetes.io/${name}`),
  ...["os", "arch", "instance-type"].map((name) => `beta.kubernetes.io/${name}`),
  ...["zone", "region"].flatMap((name) =>
    ["topology", "failure-domain.beta"].map((at) => `${at}.kubernetes.io/${name}`),
  ),
];

function isForbiddenLabel(key: string): boolean {
  const isUnder = (domain: string) => key.includes("/") && `.${key.split("/")[0]}`.endsWith(`.${domain}`);
  const isKubelets = KUBELET_LABELS.includes(key) || ["kubelet.kubernetes.io", "node.kubernetes.io"].some(isUnder);
  return ["kubernetes.io", "k8s.io"].some(isUnder) && !isKubelets;
}

/** Why NodeRestriction refuses a write, if it does. */
export function restrictNode(
  who: Identity,
  { resource }: Attributes,
  object: StoredObject,
  stored: StoredObject | undefined,
): string | undefined {
  const node = nodeOf(who);
  if (!node || resource !== "nodes") return undefined;
  if (object.metadata.name !== node) return `node "${node}" is not allowed to modify node "${object.metadata.name}"`;
  if (stored && !isDeepStrictEqual(object.spec?.taints, stored.spec?.taints))
    return `node "${node}" is not allowed to modify taints`;
  const [after, before] = [object.metadata.labels ?? {}, stored?.metadata.labels ?? {}];
  const forbidden = Object.keys({ ...before, ...after }).filter(
    (key) => before[key] !== after[key] && isForbiddenLabel(key),
  );
  return forbidden.length > 0 ? `is not allowed to modify labels: ${forbidden}` : undefined;
}

/** It knows no CEL: only a policy that lets the users and groups that it quotes change nothing in named objects. */
export function applyPolicies(
  objects: Objects,
  { user, groups }: Identity,
  { name }: Attributes,
  object: StoredObject,
  stored: StoredObject | undefined,
): string | undefined {
  if (!stored) return undefined;
  for (const [path, binding] of objects) {
    if (!path.startsWith(`${ADMISSION}/validatingadmissionpolicybindings/`)) continue;
    const { policyName, validationActions } = binding.spec ?? {};
    const { spec } = objects.get(`${ADMISSION}/validatingadmissionpolicies/${policyName}`) ?? {};
    const isDenied =
      validationActions?.includes("Deny") &&
      spec?.validations?.[0]?.expression === "object == oldObject" &&
      spec.matchConstraints?.resourceRules.some(({ resourceNames }) => resourceNames?.some((each) => each === name)) &&
      [user, ...groups].some((each) => spec.matchConditions?.[0]?.expression.includes(`"${each}"`)) &&
      !isDeepStrictEqual(object, stored);
    if (isDenied) return `ValidatingAdmissionPolicy '${policyName}' denied request`;
  }
  return undefined;
}
