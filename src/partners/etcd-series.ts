/** What differs between the series of etcd, and between its snaps. */
import type { FakeHost } from "../testing/index.ts";

export const seriesOf = (version: string): number => Number(version.split(".")[1]);

export const installedVersion = (host: FakeHost): string | undefined =>
  /^version: (\S+)/m.exec(host.disk.read("/snap/etcd/current/meta/snap.yaml") ?? "")?.[1];

export const ETCDUTL = "/snap/bin/etcd.etcdutl";

/** Stands for a snap that was built with etcd and etcdctl alone. */
export const WITHOUT_ETCDUTL = ["3.5.99", "3.6.99"];

const hasEtcdutl = (version: string) => seriesOf(version) >= 5 && !WITHOUT_ETCDUTL.includes(version);

/** The test kit's snapd knows nothing of a snap's commands. */
export function attachSnapCommands(host: FakeHost): void {
  host.onCommand("snap", async ([verb = "", name], { next }) => {
    const result = await next();
    const ofFile = verb === "info" && name?.startsWith("/") && /^name: etcd\nversion: (\S+)/m.exec(result.stdout)?.[1];
    if (ofFile) return `${result.stdout}commands:\n  - etcd.etcdctl\n${hasEtcdutl(ofFile) ? "  - etcd.etcdutl\n" : ""}`;
    const version = /^(install|refresh|revert)$/.test(verb) && installedVersion(host);
    if (version && hasEtcdutl(version)) host.disk.write(ETCDUTL, "", 0o755);
    else if (version) host.disk.remove(ETCDUTL);
    return result;
  });
}
