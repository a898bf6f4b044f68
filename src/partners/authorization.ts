/** Who may do what in the fake API server: the Node and RBAC authorizers, NodeRestriction, and policies against changes. */
import { isDeepStrictEqual } from "node:util";

const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const ADMISSION = "/apis/admissionregistration.k8s.io/v1";
const PATH = /^\/(?:api|apis\/([^/]+))\/[^/]+(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?/;
const VERBS = { POST: "create", PUT: "update", PATCH: "patch", DELETE: "delete" };

/** Of the roles that Kubernetes makes for itself. */
const PROXIER = [
  { verbs: ["list", "watch"], apiGroups: [""], resources: ["services", "endpoints"] },
  { verbs: ["get", "list", "watch"], apiGroups: [""], resources: ["nodes"] },
];

export function attributesOf(method, path, search) {
  const [, group = "", namespace, kind, name, part] = PATH.exec(path) ?? [];
  const verb = VERBS[method] ?? (name || !kind ? "get" : "list");
  const onNode = /^spec\.nodeName=(.+)$/.exec(search.get("fieldSelector") ?? "")?.[1];
  return { verb, path, group, namespace, resource: part ? `${kind}/${part}` : kind, name, onNode };
}

const nodeOf = ({ user, groups }) => groups.includes("system:nodes") && /^system:node:(.+)/.exec(user)?.[1];

/** It leaves out what only a kubelet itself asks for, such as its pods' Secrets. */
function nodeMay(objects, node, { verb, path, resource, name, onNode }) {
  if (resource === "nodes") return verb === "create" || (["get", "patch", "update"].includes(verb) && name === node);
  if (resource === "pods") return verb === "list" && onNode === node;
  return resource === "pods/eviction" && (objects.get(path.replace(/\/eviction$/, ""))?.spec.nodeName ?? node) === node;
}

function rulesOf(objects, { user, groups }, namespace) {
  const isSubject = ({ kind, name }) => (kind === "Group" ? groups.includes(name) : kind === "User" && name === user);
  const local = `${RBAC}/namespaces/${namespace}`;
  const rules = user === "system:kube-proxy" ? [...PROXIER] : [];
  for (const [path, { subjects, roleRef }] of objects) {
    if (!subjects?.some(isSubject)) continue;
    if (!path.startsWith(`${RBAC}/clusterrolebindings/`) && !path.startsWith(`${local}/rolebindings/`)) continue;
    const role = objects.get(`${roleRef.kind === "Role" ? `${local}/roles` : `${RBAC}/clusterroles`}/${roleRef.name}`);
    rules.push(...(roleRef.name === "system:node-proxier" ? PROXIER : (role?.rules ?? [])));
  }
  return rules;
}

export function isAuthorized(objects, who, attributes) {
  const { verb, path, group, namespace, resource, name } = attributes;
  if (who.groups.includes("system:masters")) return true;
  if (nodeOf(who) && nodeMay(objects, nodeOf(who), attributes)) return true;
  const has = (list, item) => list?.includes(item) || list?.includes("*");
  const covers = ({ apiGroups, resources, resourceNames, nonResourceURLs }) =>
    resource
      ? has(apiGroups, group) && has(resources, resource) && (resourceNames?.includes(name) ?? true)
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

function isForbiddenLabel(key) {
  const isUnder = (domain) => key.includes("/") && `.${key.split("/")[0]}`.endsWith(`.${domain}`);
  const isKubelets = KUBELET_LABELS.includes(key) || ["kubelet.kubernetes.io", "node.kubernetes.io"].some(isUnder);
  return ["kubernetes.io", "k8s.io"].some(isUnder) && !isKubelets;
}

/** Why NodeRestriction refuses a write, if it does. */
export function restrictNode(who, { resource }, object, stored) {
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
export function applyPolicies(objects, { user, groups }, { name }, object, stored) {
  if (!stored) return undefined;
  for (const [path, binding] of objects) {
    if (!path.startsWith(`${ADMISSION}/validatingadmissionpolicybindings/`)) continue;
    const { policyName, validationActions } = binding.spec;
    const { spec } = objects.get(`${ADMISSION}/validatingadmissionpolicies/${policyName}`) ?? {};
    const isDenied =
      validationActions.includes("Deny") &&
      spec?.validations[0].expression === "object == oldObject" &&
      spec.matchConstraints.resourceRules.some(({ resourceNames }) => resourceNames.includes(name)) &&
      [user, ...groups].some((each) => spec.matchConditions[0].expression.includes(`"${each}"`)) &&
      !isDeepStrictEqual(object, stored);
    if (isDenied) return `ValidatingAdmissionPolicy '${policyName}' denied request`;
  }
  return undefined;
}
