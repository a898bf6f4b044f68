/** A node's cloud: which it is, who the machine is there, and what it asks of that cloud's integrator. */

import * as v from "valibot";
import type { Identity, Wishes } from "../interfaces/cloud-integration.ts";
import { aws, azure, gcp } from "../interfaces/cloud-integration.ts";
import { blocked, type Context, readJson, waiting } from "../juju/index.ts";
import type { Host, HttpRequest } from "../machine/host.ts";
import { tryRequest } from "../machine/http.ts";

export interface Member {
  readonly isControlPlane: boolean;
  /** Called only if there is an integrator to tell. */
  clusterName(): Promise<string>;
}

const CLOUDS: readonly (readonly [Integrator, Cloud])[] = [
  ["aws", "aws"],
  ["gcp", "gce"],
  ["azure", "azure"],
];

/** Has the related integrator tag this machine and grant it rights, and waits until that is done. */
export async function integrate(
  { host, model, relations, report }: Context<Record<never, never>, typeof cloudRequires>,
  { isControlPlane, clusterName }: Member,
): Promise<void> {
  const here = cloudOf(host);
  let own: Integrator | undefined;
  for (const [name, cloud] of CLOUDS) {
    if (!(await relations[name].isRelated())) continue;
    if (cloud === here) own = name;
    else report(blocked(`This machine is ${here ? `on ${here}, ` : ""}not on ${cloud}: remove the ${name} relation`));
  }
  if (!own) return;

  const applicant = { cluster: await clusterName(), isControlPlane, charm: model.charmName, modelUuid: model.uuid };
  const identity = (await relations[own].publishedIdentity()) ?? (await IDENTIFY[own](host));
  const pending = await relations[own].request(identity, WISHES[own](applicant));
  if (pending.length > 0) throw waiting(`Waiting for ${pending.join(", ")} to tag this machine and grant it rights`);
}

export const cloudRequires = { aws, gcp, azure };

export type Integrator = keyof typeof cloudRequires;

const VENDORS = {
  Amazon: "aws",
  Google: "gce",
  Microsoft: "azure",
  OpenStack: "openstack",
  VMware: "vsphere",
} as const;

export type Cloud = (typeof VENDORS)[keyof typeof VENDORS];

/** The cloud that this machine's firmware says it runs in. */
export function cloudOf(host: Host): Cloud | undefined {
  const vendor = host.files.read("/sys/devices/virtual/dmi/id/sys_vendor") ?? "";
  return Object.entries(VENDORS).find(([name]) => vendor.includes(name))?.[1];
}

export interface Applicant {
  readonly cluster: string;
  readonly isControlPlane: boolean;
  readonly charm: string;
  readonly modelUuid: string;
}

/** The tags and permissions that a node asks its cloud's integrator for. */
const WISHES: Readonly<Record<Integrator, (applicant: Applicant) => Wishes>> = {
  aws({ cluster, isControlPlane }) {
    const owned = { [`kubernetes.io/cluster/${cluster}`]: "owned" };
    return {
      "instance-tags": { ...owned, ...(isControlPlane && { "k8s.io/role/master": "true" }) },
      "instance-security-group-tags": owned,
      "instance-subnet-tags": owned,
      "object-storage-management-patterns": ["arn:aws:s3:::kubernetes-*"],
      ...enable("instance-inspection", "dns-management", "object-storage-management"),
      ...(isControlPlane && {
        ...enable("network-management", "block-storage-management", "load-balancer-management"),
        ...enable("autoscaling-readonly", "instance-modification", "region-readonly"),
      }),
    };
  },
  gcp: (applicant) => commonWishes(applicant, "instance-labels"),
  azure: (applicant) => ({
    ...commonWishes(applicant, "instance-tags"),
    ...(applicant.isControlPlane && enable("loadbalancer-management")),
  }),
};

function commonWishes({ cluster, isControlPlane, charm, modelUuid }: Applicant, tagsKey: string): Wishes {
  return {
    charm,
    "model-uuid": modelUuid,
    [tagsKey]: { "k8s-io-cluster-name": cluster, ...(isControlPlane && { "k8s-io-role-master": "master" }) },
    ...enable("instance-inspection", "dns", "object-storage-management"),
    ...(isControlPlane && enable("network-management", "block-storage-management", "security-management")),
  };
}

const enable = (...features: string[]) => Object.fromEntries(features.map((feature) => [`enable-${feature}`, true]));

const LINK_LOCAL = "http://169.254.169.254";
const GOOGLE = "http://metadata.google.internal";
const TIMEOUT_MS = 5000;

const unavailable = (reason: string) => waiting(`Waiting for the cloud's metadata service: ${reason}`);

/** Who this machine is, by its cloud's metadata service. `Host.request` takes no notice of the model's proxy. */
const IDENTIFY: Readonly<Record<Integrator, (host: Host) => Promise<Identity>>> = {
  async aws(host) {
    const lifetime = { "x-aws-ec2-metadata-token-ttl-seconds": "60" };
    const token = await ask(host, `${LINK_LOCAL}/latest/api/token`, lifetime, /^\S+$/, "PUT");
    const read = (path: string, shape: RegExp) =>
      ask(host, `${LINK_LOCAL}/latest/meta-data/${path}`, { "x-aws-ec2-metadata-token": token }, shape);
    // Not from the zone's name: that of a Local Zone has more than a letter after the region.
    return { "instance-id": await read("instance-id", /^i-\w+$/), region: await read("placement/region", /^[\w-]+$/) };
  },

  async gcp(host) {
    const read = (path: string) =>
      ask(host, `${GOOGLE}/computeMetadata/v1/instance/${path}`, { "metadata-flavor": "Google" }, /^[\w/-]+$/);
    return { instance: await read("name"), zone: (await read("zone")).replace(/^.*\//, "") };
  },

  async azure(host) {
    const text = v.pipe(v.string(), v.nonEmpty());
    const compute = v.object({ vmId: text, name: text, location: text, resourceGroupName: text, subscriptionId: text });
    const document = await ask(
      host,
      `${LINK_LOCAL}/metadata/instance?api-version=2017-12-01`,
      { metadata: "true" },
      /^\{/,
    );
    const vm = readJson(v.object({ compute }), document)?.compute;
    if (!vm) throw unavailable("its answer does not describe this machine");
    return {
      "vm-id": vm.vmId,
      "vm-name": vm.name,
      "vm-location": vm.location,
      "res-group": vm.resourceGroupName,
      "subscription-id": vm.subscriptionId,
    };
  },
};

async function ask(
  host: Host,
  url: string,
  headers: Readonly<Record<string, string>>,
  shape: RegExp,
  method: HttpRequest["method"] = "GET",
): Promise<string> {
  const { status, body } = await tryRequest(host, { method, url, headers, timeoutMs: TIMEOUT_MS }, (reason) => {
    throw unavailable(reason);
  });
  const { pathname } = new URL(url);
  if (status !== 200) throw unavailable(`HTTP ${status} for ${pathname}`);
  if (!shape.test(body.trim())) throw unavailable(`an unexpected answer for ${pathname}`);
  return body.trim();
}
