import { pino } from "pino";
import { loadConfig } from "../../src/charms/kubernetes-control-plane/encryption/loader.ts";
import { readFlags, readSettings, readYaml } from "../../src/partners/reading.ts";

export const CONFIG = "/var/snap/kube-apiserver/common/encryption/encryption_config.yaml";
export const API_SERVER = "snap.kube-apiserver.daemon.service";

/** What an API server that started now would do with Secrets. With a `missing` config it would not start. */
export function encryptionOn(host) {
  const flags = readFlags(host, "kube-apiserver");
  if (!flags) return { stage: "unconfigured" };
  if (!flags["encryption-provider-config"]) return { stage: "plain" };
  const providers = readYaml(host, flags["encryption-provider-config"])?.resources[0].providers;
  if (!providers) return { stage: "missing" };
  const key = atob(providers.find(({ aescbc }) => aescbc).aescbc.keys[0].secret);
  return { stage: providers[0].aescbc ? "writing" : "reading", key };
}

/** What the loader's service does at boot. */
export const runLoader = (host) => loadConfig(host, readSettings(host, "encryption-key"), pino({ enabled: false }));

export function reboot(host) {
  host.powerOff();
  host.powerOn();
}

/** The files that outlast a boot and hold this key, in either spelling. */
export const filesWith = (host, key) =>
  Object.entries(host.disk.snapshot("/"))
    .filter(([path, text]) => !path.startsWith("/run/") && (text.includes(key) || text.includes(btoa(key))))
    .map(([path]) => path)
    .filter((path) => !host.disk.readLink(path));
