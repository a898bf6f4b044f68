const [TIMER, SERVICE] = ["etcd-backup.timer", "etcd-backup.service"];
const PERIOD_MS = 10 * 60_000;

/**
 * Leaves the outcome that the snapshot script would, when its service is started and whenever the machine is looked at
 * after time has passed. The script itself is tested in a real shell.
 */
export function attachBackups(host) {
  let dueMs;
  let stopWatching;
  function takeSnapshot() {
    const unit = host.disk.read(`/etc/systemd/system/${SERVICE}`) ?? "";
    const [, state, directory] = /^ExecStart=\S+ "([^"]+)" "([^"]+)"/m.exec(unit) ?? [];
    if (!state) return;
    const isUp = host.systemd.isActive("snap.etcd.etcd");
    host.disk.write(`${state}/outcome.v1`, isUp ? "ok\n" : "failed cannot read from the member\n", 0o600);
    if (!isUp) return;
    const now = host.clock.now();
    const stamp = now.toISOString().slice(0, 19).replace("T", "-").replaceAll(":", ".");
    const archive = `${directory}/etcd-${stamp}.tar.gz`;
    host.disk.write(archive, "", 0o600);
    host.disk.write(`${state}/archives.v1`, `${archive}\n`, 0o600);
    dueMs = now.getTime() + PERIOD_MS;
  }
  host.systemd.attach(TIMER, {
    start() {
      dueMs ??= host.clock.now().getTime() + PERIOD_MS;
      stopWatching = host.onEffect(() => host.clock.now().getTime() >= dueMs && takeSnapshot());
    },
    stop: () => stopWatching(),
  });
  host.onCommand("systemctl", ([verb, ...units], { next }) => {
    if (verb !== "start" || !units.includes(SERVICE)) return next();
    if (units.includes(TIMER)) host.systemd.restart(TIMER);
    takeSnapshot();
  });
}
