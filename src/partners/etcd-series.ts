/** What differs between the series of etcd, and between its snaps. */

export const seriesOf = (version) => Number(version.split(".")[1]);

export const installedVersion = (host) =>
  /^version: (\S+)/m.exec(host.disk.read("/snap/etcd/current/meta/snap.yaml") ?? "")?.[1];

export const ETCDUTL = "/snap/bin/etcd.etcdutl";

/** Stands for a snap that was built with etcd and etcdctl alone. */
export const WITHOUT_ETCDUTL = ["3.5.99", "3.6.99"];

const hasEtcdutl = (version) => seriesOf(version) >= 5 && !WITHOUT_ETCDUTL.includes(version);

/** The test kit's snapd knows nothing of a snap's commands. */
export function attachSnapCommands(host) {
  host.onCommand("snap", async ([verb, name], { next }) => {
    const result = await next();
    const file = verb === "info" && name.startsWith("/") && /^name: etcd\nversion: (\S+)/m.exec(result.stdout);
    if (file) return `${result.stdout}commands:\n  - etcd.etcdctl\n${hasEtcdutl(file[1]) ? "  - etcd.etcdutl\n" : ""}`;
    const version = /^(install|refresh|revert)$/.test(verb) && installedVersion(host);
    if (version && hasEtcdutl(version)) host.disk.write(ETCDUTL, "", 0o755);
    else if (version) host.disk.remove(ETCDUTL);
    return result;
  });
}
