import { ensureSysctl, hasIpv6, type KernelParameters, maskKernelParameters } from "../../machine/sysctl.ts";
import { isContainer } from "../../machine/systemd.ts";
import { CDK } from "../paths.ts";
import type { NodeContext } from "./options.ts";

/** With `protectKernelDefaults`, the kubelet refuses to start on any other values. */
export const KUBELET_EXPECTS: KernelParameters = {
  "kernel.keys.root_maxbytes": "25000000",
  "kernel.keys.root_maxkeys": "1000000",
  "kernel.panic": "10",
  "kernel.panic_on_oops": "1",
  "vm.overcommit_memory": "1",
  "vm.panic_on_oom": "0",
};

export async function tuneKernel({ host, options }: NodeContext): Promise<void> {
  if (isContainer(host)) return maskKernelParameters(host, `${CDK}/lxd-kernel-params`, KUBELET_EXPECTS);
  // The option's default names IPv6 parameters, which a kernel booted with `ipv6.disable=1` does not have.
  const wanted = Object.entries(options.sysctl).filter(([key]) => !key.startsWith("net.ipv6.") || hasIpv6(host));
  await ensureSysctl(host, "50-kubernetes-charm", { ...KUBELET_EXPECTS, ...Object.fromEntries(wanted) });
}
