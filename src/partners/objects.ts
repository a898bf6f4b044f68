/** The objects of the Kubernetes API, as the fake etcd keeps them. */

export const SECRETS = "/api/v1/namespaces/kube-system/secrets";
export const NODES = "/api/v1/nodes";

/** The `metadata` of an object in the Kubernetes API. */
export interface ApiObjectMetadata {
  /** Its name within its collection. */
  readonly name: string;
  /** There only if its writer gave it. */
  readonly namespace?: string;
  /** Its labels. */
  readonly labels?: Readonly<Record<string, string>>;
  /** Its annotations. */
  readonly annotations?: Readonly<Record<string, string>>;
}

/** An object in the Kubernetes API, as it was written: nothing gives it defaults or a status. */
export interface ApiObject {
  /** Its name, labels and annotations. */
  readonly metadata: ApiObjectMetadata;
  /** Whatever else its kind has, such as `spec` or `data`. */
  readonly [field: string]: unknown;
}

export interface Stamp {
  readonly uid?: string;
  readonly resourceVersion?: string;
}

export interface PolicyRule {
  readonly verbs?: readonly string[];
  readonly apiGroups?: readonly string[];
  readonly resources?: readonly string[];
  readonly resourceNames?: readonly string[];
  readonly nonResourceURLs?: readonly string[];
}

/** The fields that the fakes look at, of whichever kinds have them. */
export interface StoredObject {
  readonly metadata: ApiObjectMetadata & Stamp;
  readonly type?: string;
  readonly data?: Readonly<Record<string, string>>;
  readonly rules?: readonly PolicyRule[];
  readonly subjects?: readonly { readonly kind: string; readonly name: string }[];
  readonly roleRef?: { readonly kind: string; readonly name: string };
  readonly spec?: {
    readonly nodeName?: string;
    readonly taints?: readonly unknown[];
    readonly policyName?: string;
    readonly validationActions?: readonly string[];
    readonly validations?: readonly { readonly expression: string }[];
    readonly matchConditions?: readonly { readonly expression: string }[];
    readonly matchConstraints?: { readonly resourceRules: readonly PolicyRule[] };
  };
  status?: object;
}

/** By path. */
export type Objects = Map<string, StoredObject>;

export function listIn(objects: Objects, collection: string): StoredObject[] {
  const prefix = `${collection}/`;
  const found: StoredObject[] = [];
  objects.forEach((object, path) => void (path.startsWith(prefix) && found.push(object)));
  return found;
}

/** The kinds that can be listed. */
export const COLLECTION =
  /\/(secrets|configmaps|nodes|pods|services|deployments|daemonsets|validatingadmissionpolicies|storageclasses|ingressclasses|rolebindings|clusterrolebindings)$/;

/** Without a namespace in its path, a collection spans them all. */
export function listAt(objects: Objects, path: string): StoredObject[] {
  if (path.includes("/namespaces/")) return listIn(objects, path);
  const isIn = (key: string) => key.replace(/\/namespaces\/[^/]+/, "").startsWith(`${path}/`);
  return [...objects].flatMap(([key, object]) => (isIn(key) ? [object] : []));
}

/** Knows the kinds of label selector that the charms use, and the field selector for a node's pods. */
export function pageOf(objects: readonly StoredObject[], query: URLSearchParams) {
  const selector = query.get("labelSelector") ?? "";
  const parts = /^(!?)([^\s=]*)(?:(?:=| in \()([^)]*)\)?)?$/.exec(selector);
  if (!parts) throw new Error(`The fake API server does not know the selector ${selector}`);
  const [, not, label = "", values] = parts;
  const wanted = new Set(values?.split(","));
  const isWanted = (value?: string) => value !== undefined && (values === undefined || wanted.has(value));
  const node = /^spec\.nodeName=(.+)/.exec(query.get("fieldSelector") ?? "")?.[1];
  const matching = (node ? objects.filter(({ spec }) => spec?.nodeName === node) : objects).filter(
    ({ metadata: { labels } }) => (not ? !labels?.[label] : !label || isWanted(labels?.[label])),
  );
  const from = Number(query.get("continue"));
  const to = from + Number(query.get("limit") ?? matching.length);
  return { items: matching.slice(from, to), metadata: { continue: to < matching.length ? `${to}` : "" } };
}

/** RFC 7386. */
export function mergePatch<T extends object>(target: T, patch: object): T {
  const merged = new Map<string, unknown>(Object.entries(target));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else if (typeof value !== "object" || Array.isArray(value)) merged.set(key, value);
    else merged.set(key, mergePatch(merged.get(key) ?? {}, value));
  }
  return Object.fromEntries(merged) as T;
}
