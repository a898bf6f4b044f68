const [TIMER, SERVICE] = ["etcd-backup.timer", "/etc/systemd/system/etcd-backup.service"];
const PERIOD_MS = 10 * 60_000;

/**
 * Leaves the outcome that the snapshot script would, whenever the machine is looked at after time has passed. The script
 * itself is tested in a real shell.
 */
export function attachBackups(host) {
  let dueMs;
  let stopWatching;
  function elapse() {
    const now = host.clock.now().getTime();
    if (now < dueMs) return;
    const state = /^ExecStart=\S+ "([^"]+)"/m.exec(host.disk.read(SERVICE) ?? "")?.[1];
    if (!state) return;
    const isUp = host.systemd.isActive("snap.etcd.etcd");
    host.disk.write(`${state}/outcome.v1`, isUp ? "ok\n" : "failed cannot read from the member\n", 0o600);
    if (isUp) dueMs = now + PERIOD_MS;
  }
  host.systemd.attach(TIMER, {
    start() {
      dueMs ??= host.clock.now().getTime() + PERIOD_MS;
      stopWatching = host.onEffect(elapse);
    },
    stop: () => stopWatching(),
  });
}
