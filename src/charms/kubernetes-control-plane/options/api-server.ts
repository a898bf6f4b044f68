import { oneOf, option, words } from "../../../juju/index.ts";
import { parseMapping } from "../../../machine/mapping.ts";
import { parseCertificates, unwrapPem } from "../../../pki/pem.ts";
/** As text, since it is an option's default and every hook would otherwise pay to render it. */
export const DEFAULT_AUDIT_POLICY = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  # The cluster's own routine reads.
  - {level: None, users: ["system:apiserver"], verbs: [get, list, watch]}
  - {level: None, users: ["system:kube-proxy"], verbs: [watch], resources: [{resources: [endpoints, services]}]}
  - {level: None, userGroups: ["juju:node-proxiers"], verbs: [watch], resources: [{resources: [endpoints, services]}]}
  - {level: None, userGroups: ["system:nodes"], verbs: [get], resources: [{resources: [nodes]}]}
  - {level: None, users: ["system:unsecured"], namespaces: [kube-system], verbs: [get], resources: [{resources: [endpoints]}]}
  # These bodies hold credentials.
  - level: Metadata
    resources:
      - {resources: [secrets, serviceaccounts/token]}
      - {group: authentication.k8s.io, resources: [tokenreviews]}
  - level: Request
`;

const MODES = ["Node", "RBAC", "Webhook", "ABAC", "AlwaysAllow", "AlwaysDeny"] as const;

export const accessOptions = {
  "audit-policy": option.string({
    description:
      "Which requests go into /root/cdk/audit/audit.log, as an audit Policy in YAML. Empty records none. The default leaves out the bodies that hold credentials.",
    default: DEFAULT_AUDIT_POLICY,
    verbatim: true,
    parse: (text) => (text === DEFAULT_AUDIT_POLICY ? text : documentWith("rules", text)),
  }),
  "audit-webhook-config": option.string({
    description: "A kubeconfig that names a service to which audit events are sent as well.",
    default: "",
    verbatim: true,
    parse: (text) => documentWith("clusters", text),
  }),
  "authn-webhook-ca": option.string({
    description:
      "PEM certificates to trust for authn-webhook-endpoint, besides the machine's and the cluster's. The service's own certificate may be given, and is then accepted under any name.",
    default: "",
    verbatim: true,
    parse: (text) => (text.trim() ? parseCertificates(unwrapPem(text)).map(String) : []),
  }),
  "authn-webhook-endpoint": option.string({
    description:
      "The URL of a service that is sent a TokenReview for each bearer token that the cluster does not know.",
    default: "",
    parse: parseEndpoint,
  }),
  "authorization-mode": option.string({
    description: `The authorizers that the API server asks in turn, out of ${MODES.join(", ")}.`,
    default: "Node,RBAC",
    parse: parseModes,
  }),
  "authorization-webhook-config-file": option.string({
    description: "The text, not the path, of a kubeconfig that names the service behind the Webhook authorizer.",
    default: "",
    verbatim: true,
    parse: (text) => documentWith("clusters", text),
  }),
  "trust-shared-client-certificate": option.boolean({
    description:
      "Let the certificate named `client`, which the CA hands to every related unit, act as a front proxy. Whoever holds it can then speak for any user.",
    default: false,
  }),
};

/** The text as it is, if it is a mapping with this list; undefined if it is empty. The API server judges the rest. */
function documentWith(list: string, text: string): string | undefined {
  if (!text.trim()) return undefined;
  const example = `{${list}: [...]}`;
  if (!Array.isArray(parseMapping(text, example)[list]))
    throw new Error(`it has no list of ${list} (such as ${example})`);
  return text;
}

function parseModes(text: string): string[] {
  const modes = words(text).map(oneOf(MODES));
  if (modes.length === 0) throw new Error("it names no authorizer (such as Node,RBAC)");
  return [...new Set(modes)];
}

function parseEndpoint(text: string): string | undefined {
  if (!text) return undefined;
  // It is not quoted, since it may hold a password.
  if (!/^https?:\/\/.+$/i.test(text) || !URL.canParse(text))
    throw new Error("it is not a URL (such as https://auth.example.com:8443/webhook)");
  return new URL(text).href;
}
