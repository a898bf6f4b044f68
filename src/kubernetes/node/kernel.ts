import { ensureSysctl, type KernelParameters, maskKernelParameters } from "../../machine/sysctl.ts";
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
  if (isContainer(host)) await maskKernelParameters(host, `${CDK}/lxd-kernel-params`, KUBELET_EXPECTS);
  else await ensureSysctl(host, "50-kubernetes-charm", { ...KUBELET_EXPECTS, ...options.sysctl });
}
