import { X509Certificate } from "node:crypto";
import { option, words } from "../../../juju/index.ts";
import { parseMapping } from "../../../machine/mapping.ts";
import { DEFAULT_AUDIT_POLICY } from "./audit-policy.ts";

const MODES = ["Node", "RBAC", "Webhook", "ABAC", "AlwaysAllow", "AlwaysDeny"];

export const accessOptions = {
  "audit-policy": option.string({
    description:
      "Which requests go into /root/cdk/audit/audit.log, as an audit Policy in YAML. Empty records none. The default leaves out the bodies that hold credentials.",
    default: DEFAULT_AUDIT_POLICY,
    parse: (text) => (text === DEFAULT_AUDIT_POLICY ? text : documentWith("rules", text)),
  }),
  "audit-webhook-config": option.string({
    description: "A kubeconfig that names a service to which audit events are sent as well.",
    default: "",
    parse: (text) => documentWith("clusters", text),
  }),
  "authn-webhook-ca": option.string({
    description:
      "PEM certificates to trust for authn-webhook-endpoint, besides the machine's and the cluster's. The service's own certificate may be given, and is then accepted under any name.",
    default: "",
    parse: parseCertificates,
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
  if (!Array.isArray(parseMapping(text, `{${list}: [...]}`)[list])) throw new Error(`it has no list of ${list}`);
  return text;
}

function parseModes(text: string): string[] {
  const modes = words(text).map((word) => {
    const mode = MODES.find((known) => known.toLowerCase() === word.toLowerCase());
    if (!mode) throw new Error(`"${word}" is not one of ${MODES.join(", ")}`);
    return mode;
  });
  if (modes.length === 0) throw new Error("it names no authorizer (such as Node,RBAC)");
  return [...new Set(modes)];
}

function parseEndpoint(text: string): string | undefined {
  if (!text.trim()) return undefined;
  // It is not quoted, since it may hold a password.
  if (!/^\s*https?:\/\//i.test(text) || !URL.canParse(text))
    throw new Error("it is not a URL (such as https://auth.example.com:8443/webhook)");
  return new URL(text).href;
}

function parseCertificates(text: string): string[] {
  if (!text.trim()) return [];
  const pem = text.includes("-----") ? text : Buffer.from(text, "base64").toString();
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [pem];
  try {
    return blocks.map((block) => new X509Certificate(block).toString());
  } catch {
    throw new Error("it is not a certificate in PEM (which starts with -----BEGIN CERTIFICATE-----)");
  }
}
