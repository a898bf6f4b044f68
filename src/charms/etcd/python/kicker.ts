/** The Python charm's service that restarts etcd whenever it is down in the ten minutes after a boot. */
import { retireDaemon } from "../../../machine/daemon.ts";
import { ensureAbsent } from "../../../machine/files.ts";
import type { Host } from "../../../machine/host.ts";

const KICKER = "cdk-service-kicker.service";
const SCRIPT = "/usr/bin/cdk-service-kicker";

export async function stopKicker(host: Host): Promise<void> {
  if (host.files.stat(SCRIPT)) await host.run("systemctl", ["stop", KICKER]);
}

export async function removeKicker(host: Host): Promise<void> {
  if (!host.files.stat(SCRIPT)) return;
  await retireDaemon(host, KICKER);
  for (const path of [`/etc/systemd/system/${KICKER}`, `/lib/systemd/system/${KICKER}`, SCRIPT]) {
    ensureAbsent(host.files, path);
  }
}
