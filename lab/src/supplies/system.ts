import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { cached, digestOfFolder } from "./cache.ts";
import { decompress, openArchive, SUITE, writeIndex } from "./debian.ts";
import { architecture, type Progress, runInSystem, runTool } from "./tools.ts";

/** Enough to run apt. `?essential` is one of its search patterns. */
const ESSENTIAL = ["?essential", "apt", "mawk", "mount", "usr-is-merged"];

/** What charms expect to find on an Ubuntu server. */
const INSTALLED = [
  ...["systemd", "systemd-sysv", "dbus", "dbus-user-session", "snapd", "squashfuse", "fuse3"],
  ...["iproute2", "iptables", "nftables", "conntrack", "iputils-ping", "netbase", "curl", "ca-certificates", "openssl"],
  ...["procps", "kmod", "sudo", "logrotate", "lsb-release", "xz-utils", "e2fsprogs", "python3", "python3-yaml"],
];

/** What `apt-get install` finds in a machine. */
const INSTALLABLE = [
  ...["containerd", "runc", "containernetworking-plugins", "nginx", "nginx-full", "libnginx-mod-stream"],
  ...["ipset", "ipvsadm", "socat", "python3-venv", "python3-pip", "prometheus-nginx-exporter"],
  ...["pacemaker", "pacemaker-cli-utils", "corosync", "crmsh", "resource-agents"],
];

/** Programs that go into snaps and images. */
const INGREDIENTS = ["etcd-server", "etcd-client", "busybox-static"];

export interface System {
  /** A whole Debian system. Machines see nothing of the host's, so it does not matter what that has installed. */
  readonly root: string;
  readonly aptRepository: string;
  /** Holds etcd, etcdctl and busybox. */
  readonly programs: string;
}

export async function provideSystem(guest: string, progress: Progress): Promise<System> {
  const entry = await cached({
    name: "system",
    inputs: [
      SUITE,
      architecture(),
      ESSENTIAL,
      INSTALLED,
      INSTALLABLE,
      INGREDIENTS,
      digestOfFolder(join(guest, "build")),
    ],
    build: (out, scratch) => buildSystem(guest, out, scratch, progress),
  });
  return layout(entry);
}

function layout(entry: string): System {
  return {
    root: join(entry, "root"),
    aptRepository: join(entry, "apt"),
    programs: join(entry, "ingredients/usr/bin"),
  };
}

async function buildSystem(guest: string, out: string, scratch: string, progress: Progress): Promise<void> {
  const { root, aptRepository: pool } = layout(out);
  const extract = (into: string, debs: string[]) => runTool([join(guest, "build/extract.sh"), into, ...debs], pool);

  progress("Downloading Debian's packages");
  await mkdir(pool);
  const download = await openArchive(scratch, pool);
  const essential = await download(ESSENTIAL);
  await download([...ESSENTIAL, ...INSTALLED]);
  const optional = await download([...ESSENTIAL, ...INSTALLED, ...INSTALLABLE, ...INGREDIENTS]);

  progress("Making the machines' apt repository");
  for (const file of optional) await decompress(join(pool, file), scratch);
  await writeIndex(pool);
  const ingredients = optional.filter((file) => INGREDIENTS.some((name) => file.startsWith(`${name}_`)));
  await extract(join(out, "ingredients"), ingredients);

  progress("Installing the machines' system");
  await extract(root, essential);
  const script = await readFile(join(guest, "build/install.sh"), "utf8");
  await runInSystem({ guest, root }, pool, ["bash", "-c", script, "install", essential.join(" "), INSTALLED.join(" ")]);
}
