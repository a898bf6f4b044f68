import * as v from "valibot";
import type { Host } from "../../machine/host.ts";
import { query, stringList, stringMap, unless } from "./call.ts";

/** The model's cloud, with the credential that Juju uses there. */
export interface Cloud {
  /** The provider, such as `ec2` or `openstack`. */
  readonly type: string;
  readonly name: string;
  readonly region?: string | undefined;
  readonly endpoint?: string | undefined;
  readonly identityEndpoint?: string | undefined;
  readonly storageEndpoint?: string | undefined;
  readonly credential?:
    | { readonly authType: string; readonly attributes: Readonly<Record<string, string>> }
    | undefined;
  /** PEM. */
  readonly caCertificates?: readonly string[];
  readonly skipTlsVerify?: boolean;
}

const text = v.optional(v.string());

const cloudSpec = v.object({
  type: v.string(),
  name: v.string(),
  region: text,
  endpoint: text,
  "identity-endpoint": text,
  "storage-endpoint": text,
  credential: v.nullish(v.object({ "auth-type": v.string(), attrs: stringMap })),
  cacertificates: stringList,
  "skip-tls-verify": v.optional(v.boolean(), false),
});

/** Undefined unless the operator has trusted the application. */
export async function credentialGet(host: Host): Promise<Cloud | undefined> {
  const spec = await unless(/permission denied/, query(host, "credential-get", [], cloudSpec));
  if (!spec) return undefined;
  const { type, name, region, endpoint, credential } = spec;
  return {
    type,
    name,
    region,
    endpoint,
    identityEndpoint: spec["identity-endpoint"],
    storageEndpoint: spec["storage-endpoint"],
    credential: credential ? { authType: credential["auth-type"], attributes: credential.attrs } : undefined,
    caCertificates: spec.cacertificates,
    skipTlsVerify: spec["skip-tls-verify"],
  };
}
