import { ensureFile, ensureHomeFile, type FileSpec, PRIVATE } from "../machine/files.ts";
import type { Files } from "../machine/host.ts";
import { toYaml } from "../machine/yaml.ts";
import { httpsUrl } from "../net/url.ts";
import type { ApiAccess } from "./client.ts";
import { ROOT_KUBECONFIG, UBUNTU_HOME } from "./paths.ts";

export function kubeconfig(user: string, { server, ca, token }: ApiAccess) {
  const cluster = { server: httpsUrl(server), "certificate-authority-data": Buffer.from(ca).toString("base64") };
  return {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "juju-cluster", cluster }],
    users: [{ name: user, user: { token } }],
    contexts: [{ name: "juju-context", context: { cluster: "juju-cluster", user } }],
    "current-context": "juju-context",
  };
}

export function kubeconfigFile(path: string, user: string, access: ApiAccess): FileSpec {
  return { path, content: toYaml(kubeconfig(user, access)), mode: PRIVATE };
}

/** Lets root and ubuntu run kubectl. Returns the text, which CNI charms want a hash of. */
export function ensureLoginKubeconfigs(files: Files, user: string, access: ApiAccess): string {
  const file = kubeconfigFile(ROOT_KUBECONFIG, user, access);
  ensureFile(files, file);
  ensureHomeFile(files, UBUNTU_HOME, ".kube/config", file.content);
  return file.content;
}
