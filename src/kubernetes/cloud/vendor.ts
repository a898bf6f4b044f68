import type { Host } from "../../machine/host.ts";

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
