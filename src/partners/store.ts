/** What the fake machines can install. */
import type { FakePackage, SnapStore } from "../testing/index.ts";
import { FATAL_KUBERNETES } from "./node-daemons.ts";

const kubernetes = {
  "1.33/stable": "1.33.7",
  "1.34/stable": "1.34.3",
  "1.35/stable": "1.35.0",
  "1.35/beta": FATAL_KUBERNETES,
  "1.35/edge": "1.35.1",
};
const daemon = { channels: kubernetes, services: ["daemon"] };

export const SNAPS: SnapStore = {
  etcd: { channels: { "3.4/stable": "3.4.23", "3.5/stable": "3.5.36", "3.6/stable": "3.6.17" }, services: ["etcd"] },
  "cdk-addons": { channels: kubernetes },
  kubectl: { channels: kubernetes, classic: true },
  kubelet: { ...daemon, classic: true },
  "kube-proxy": { ...daemon, classic: true },
  "kube-apiserver": daemon,
  "kube-controller-manager": daemon,
  "kube-scheduler": daemon,
};

export const PACKAGES: Readonly<Record<string, FakePackage>> = {
  iptables: { files: { "/usr/sbin/iptables": "" } },
  "containernetworking-plugins": { files: { "/usr/lib/cni/loopback": "", "/usr/lib/cni/bridge": "" } },
  nginx: { files: { "/usr/sbin/nginx": "", "/etc/nginx/nginx.conf": "" }, services: ["nginx.service"] },
  "libnginx-mod-stream": { files: { "/usr/lib/nginx/modules/ngx_stream_module.so": "" } },
};
