/**
 * kube-bench's own checks look where kubeadm keeps things. These point them at the snaps' files, and alter nothing that a
 * check demands. They work on the text, as kube-bench does: it is YAML that only a lenient parser accepts.
 */
import { PRIVATE } from "../../machine/files.ts";
import type { Files, Host } from "../../machine/host.ts";
import { configuredFlag, KUBELET_UNIT_FILE } from "../component.ts";
import {
  argsFileOf,
  CDK,
  KUBELET_CONFIG,
  KUBELET_KUBECONFIG,
  PROXY_KUBECONFIG,
  ROOT_KUBECONFIG,
  TLS,
} from "../paths.ts";

/** What the checks say, and what that is on this machine. */
export type Places = Readonly<Record<string, string | undefined>>;

export const placesOnNode = (host: Host): Places => ({
  $apiserverconf: argsFileOf("kube-apiserver"),
  $controllermanagerconf: argsFileOf("kube-controller-manager"),
  $schedulerconf: argsFileOf("kube-scheduler"),
  $controllermanagerkubeconfig: configuredFlag(host, "kube-controller-manager", "kubeconfig"),
  $schedulerkubeconfig: configuredFlag(host, "kube-scheduler", "authentication-kubeconfig"),
  "/etc/kubernetes/admin.conf": ROOT_KUBECONFIG,
  "/etc/kubernetes/pki/": `${CDK}/`,
  $kubeletsvc: KUBELET_UNIT_FILE,
  $kubeletconf: KUBELET_CONFIG,
  $kubeletkubeconfig: KUBELET_KUBECONFIG,
  $kubeletcafile: TLS.ca,
  // As it stands, the check of kube-proxy's metrics reads its kubeconfig, and so passes whatever is set.
  "cat $proxykubeconfig": `cat ${configuredFlag(host, "kube-proxy", "config")}`,
  $proxykubeconfig: PROXY_KUBECONFIG,
});

/** Writes one benchmark of the folder `from` to `to`, with the configuration that goes with it. */
export function adaptChecks(files: Files, from: string, to: string, benchmark: string, places: Places): void {
  const read = (name: string) => files.read(`${from}/${benchmark}/${name}.yaml`) ?? "";
  // The benchmark takes etcd to be on the control plane's machine.
  const master = read("master").split(/^(?= *- id:)/m);
  const isEtcds = (check: string) => check.includes("$etcd");
  const adapted = {
    config: read("config"),
    master: master.filter((check) => !isEtcds(check)).join(""),
    controlplane: read("controlplane"),
    node: read("node"),
    etcd: [readingEtcdConfig(read("etcd")), ...master.filter(isEtcds)].join("\n"),
  };

  files.remove(to);
  files.write(`${to}/config.yaml`, files.read(`${from}/config.yaml`) ?? "", PRIVATE);
  for (const [name, text] of Object.entries(adapted)) {
    const placed = Object.entries(places).reduce(
      (each, [theirs, ours]) => each.replaceAll(theirs, ours ?? theirs),
      text,
    );
    files.write(`${to}/${benchmark}/${name}.yaml`, placed, PRIVATE);
  }
}

/** The snap's etcd takes a config file in place of flags. */
function readingEtcdConfig(checks: string): string {
  const withPath = (line: string, indent: string, peer: string | undefined, key: string) =>
    `${line}\n${indent}  path: "{.${peer ? "peer" : "client"}-transport-security.${key}}"`;
  return checks
    .replace(/^( *)audit: .*/gm, (line, indent) => `${line}\n${indent}audit_config: "/bin/cat $etcdconf"`)
    .replace(/^( *)- flag: "--(peer-)?([\w-]+)"/gm, withPath);
}
