import { type Job, runJob } from "../charms/etcd/backups/job.ts";
import type { FakeHost } from "../testing/index.ts";
import { extrasOf } from "./host-extras.ts";

const [TIMER, SERVICE] = ["etcd-backup.timer", "etcd-backup.service"];
export const JOB = "/opt/charm-programs/etcd-backup/settings.json";
const PERIOD_MS = 10 * 60_000;

/**
 * Starting the service runs the real job, on a machine that has etcd's tools. The timer, which fires whenever the machine
 * is looked at after time has passed, only leaves the outcome that a snapshot would, since that is far cheaper.
 */
export function attachBackups(host: FakeHost): void {
  const extras = extrasOf(host);
  let dueMs: number | undefined;
  let stopWatching: (() => void) | undefined;
  const readJob = (): Job => JSON.parse(host.disk.read(JOB) ?? "{}");
  function pretend(): undefined {
    const { state, directory } = readJob();
    if (!state) return;
    const isUp = host.systemd.isActive("snap.etcd.etcd");
    host.disk.write(`${state}/outcome.v1`, isUp ? "ok\n" : "failed cannot read from the member\n", 0o600);
    if (!isUp) return;
    const now = host.clock.now();
    dueMs = now.getTime() + PERIOD_MS;
    if (extras.hasRunBackup) return;
    const stamp = now.toISOString().slice(0, 19).replace("T", "-").replaceAll(":", ".");
    const archive = `${directory}/etcd-${stamp}.tar.gz`;
    host.disk.write(archive, "", 0o600);
    host.disk.write(`${state}/archives.v1`, `${archive}\n`, 0o600);
  }
  async function run() {
    if (extras.freeBytes === undefined) return pretend();
    extras.hasRunBackup = true;
    dueMs = host.clock.now().getTime() + PERIOD_MS;
    return runJob(host, readJob()).then(
      () => undefined,
      () => ({ code: 1, stderr: `Job for ${SERVICE} failed because the control process exited with error code.\n` }),
    );
  }
  host.systemd.attach(TIMER, {
    start() {
      dueMs ??= host.clock.now().getTime() + PERIOD_MS;
      stopWatching = host.onEffect(() => dueMs !== undefined && host.clock.now().getTime() >= dueMs && pretend());
    },
    stop: () => stopWatching?.(),
  });
  host.onCommand("systemctl", async ([verb = "", ...words], { next }) => {
    if (!/^(re)?start$/.test(verb) || !words.includes(SERVICE)) return next();
    if (words.includes(TIMER)) host.systemd.restart(TIMER);
    const result = await run();
    return words.includes("--no-block") ? undefined : result;
  });
}
