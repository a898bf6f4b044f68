import { installedSnap } from "../../../src/machine/snaps.ts";
import { DAY_MS } from "../../../src/machine/time.ts";
import { readHttpsUrl } from "../../../src/net/url.ts";
import { Cluster } from "../../../src/partners/cluster.ts";
import { FATAL_KUBERNETES } from "../../../src/partners/node-daemons.ts";
import { JujuError } from "../../../src/testing/index.ts";
import { Excuses } from "./excuses.ts";
import { checkActiveMeansWorking } from "./health.ts";
import { checkAtRest, checkFinalState, checkNoLeaks, checkWorkers } from "./invariants.ts";
import { checkMeddlingIsUndone, MEDDLING, memoryFilesOf } from "./meddling.ts";
import { BAD_VALUES, FRONT_ADDRESSES, OPERATIONS } from "./operations.ts";
import { ROLLOUTS, RolloutWatch } from "./rollouts.ts";
import { watchStorage } from "./upkeep/encryption.ts";
import { checkUpkeep, isWaitingForTheDead } from "./upkeep/index.ts";
import { checkNoWriteIsLost, watchForLosses, watchForOutages } from "./watch.ts";

const UPDATE_STATUS_MS = 5 * 60_000;
const MOST_HOOKS = 5000;

/** One history being played on a cluster. */
export class Run {
  workerApps = ["w"];
  applications = 0;
  /** Call off the faults that are armed and have not struck yet. */
  cancellers = [];
  /** A line for each operation, and after how many hooks it came. */
  story = [];
  /** Noticed while hooks run, where an exception would only fail the hook. */
  violations = [];
  /** Units whose next failed hook is not retried. */
  skipping = new Set();
  excuses = new Excuses();
  rollouts = new RolloutWatch(this);
  /** Machines that never come back. */
  lost = new Set();
  editedFiles = [];
  editedTokens = new Set();
  /** What each unit's cache files have held, to be put back later. */
  pastVersions = new Map();

  constructor(shape) {
    // Waiting passes on a clock that all machines share, so only the final leap outlasts this grace period.
    this.cluster = new Cluster({ ...shape, cni: false, config: { "token-grace-period": "30d" } });
    this.model = this.cluster.model;
    this.fixedApps = ["cp", "etcd", "ca", ...(shape.lb > 0 ? ["lb"] : [])];
    for (const address of FRONT_ADDRESSES) this.cluster.route(address, shape.lb > 0 ? "lb" : "cp");
    this.seen = watchForLosses(this);
    this.storage = watchStorage(this);
    watchForOutages(this);
  }

  get apps() {
    return [...this.fixedApps, ...this.workerApps];
  }

  kindOf(app) {
    return this.workerApps.includes(app) ? "w" : app;
  }

  living(app) {
    return this.model.view.units(app).flatMap(({ id, dying }) => (dying ? [] : id));
  }

  running(app) {
    return this.living(app).filter((unit) => this.model.host(unit).isOn);
  }

  /** Whether the unit's machine can vanish. An etcd member's can only if a majority of the voters is staying. */
  canSpare(unit) {
    if (!unit.startsWith("etcd/")) return true;
    const voters = this.cluster.daemons.etcd.clusters.at(-1)?.voters ?? [];
    const staying = this.living("etcd").filter(
      (other) => other !== unit && voters.some(({ name }) => name === other.replace("/", "")),
    );
    return staying.length > Math.max(voters.length, this.cluster.unitsOf("etcd").length) / 2;
  }

  /** Whether a unit has yet to announce where its member serves. One whose removal is held can announce nothing. */
  get isEtcdMoving() {
    const { unitData } = this.cluster.bags("etcd:cluster").etcd;
    return this.model.view.units("etcd").some(({ id, address }) => {
      const url = unitData[id]?.["client-url"];
      return url && readHttpsUrl(url).address !== address;
    });
  }

  /** Does something just before the nth effect from now on a unit's machine. */
  atEffect(unit, nth, act) {
    let effects = 0;
    const stop = this.model.host(unit).onEffect(() => {
      if (++effects < nth) return;
      stop();
      act();
    });
    this.cancellers.push(stop);
  }

  /** Brings a unit's next `update-status` forward. */
  lookSoon(unit) {
    if (unit) this.attempt(() => this.model.fire(unit, "update-status"));
  }

  lose(unit) {
    const machine = this.cluster.machineOf(unit);
    this.model.powerOff(machine);
    this.lost.add(machine);
  }

  /** Whether Juju accepted the command. */
  attempt(command) {
    try {
      command();
      return true;
    } catch (error) {
      if (error instanceof JujuError) return false;
      throw error;
    }
  }

  remakeRelations() {
    return this.cluster.relations.filter((ends) => this.attempt(() => this.model.integrate(...ends))).length > 0;
  }

  /** Runs up to `hooks` hooks, retrying failed ones a few times as Juju does. */
  async advance(hooks, width = 1, retries = 2) {
    for (let count = 0, retried = 0; count < hooks; ) {
      this.rollouts.beforeHooks();
      const started = Array.from({ length: width }, () => this.model.start()).filter(Boolean);
      const entries = await Promise.all(started);
      for (const entry of entries) {
        this.excuses.judge(entry);
        this.#notePastVersions(entry);
      }
      this.rollouts.afterHooks(entries);
      if (entries.length === 1) checkActiveMeansWorking(this, entries[0]);
      if (this.violations[0]) throw new Error(this.violations[0]);
      count += started.length;
      if (count > MOST_HOOKS) throw new Error("The hooks never end");
      if (started.length > 0) continue;
      const failed = this.model.view.units().filter(({ agent }) => agent.status === "error");
      if (failed.length === 0 || retried++ >= retries) break;
      for (const { id } of failed) this.model.resolved(id, { retry: !this.skipping.delete(id) });
    }
    checkNoWriteIsLost(this);
  }

  #notePastVersions({ unit, effects }) {
    for (const path of memoryFilesOf(unit).filter((path) => effects.some((effect) => effect.path === path))) {
      const [key, text] = [`${unit} ${path}`, this.model.host(unit).disk.read(path)];
      if (text) this.pastVersions.set(key, [...(this.pastVersions.get(key) ?? []).slice(-8), text]);
    }
  }

  /** Lets `update-status` come round until all is active, as it would within a quarter of an hour. */
  async recover(rounds) {
    do await this.advance(Number.POSITIVE_INFINITY, 1, 20);
    while (this.model.awaitForcedStep());
    for (let round = 0; round < 4 && (round < rounds || Object.keys(this.cluster.troubles).length > 0); round++) {
      this.remakeRelations();
      this.model.clock.advance(UPDATE_STATUS_MS);
      this.cluster.daemons.tick();
      this.model.updateStatus();
      await this.advance(Number.POSITIVE_INFINITY, 1, 20);
    }
  }

  /** Ends every fault but the power cuts of these machines. */
  mend(staysOff = []) {
    for (const cancel of this.cancellers) cancel();
    this.cluster.daemons.api.isDown = false;
    for (const { id, power } of this.model.view.machines())
      if (power === "off" && !staysOff.includes(id) && !this.lost.has(id)) this.model.powerOn(id);
    for (const app of ["cp", "w"]) {
      const { userConfig } = this.model.view.application(app);
      this.model.configure(
        app,
        {},
        { reset: Object.keys(userConfig).filter((name) => BAD_VALUES.includes(userConfig[name])) },
      );
    }
    const configOf = (app) => this.model.view.application(app).userConfig;
    if (configOf("w").ingress && !configOf("cp")["admin-applications"]) this.model.configure("w", { ingress: false });
    this.remakeRelations();
  }

  /**
   * Control planes that are off and hold nothing up. A relation cannot end while one of its units is off, and the last API
   * server does not stop for other snaps, even if it was first installed from bad ones.
   */
  get dispensableMachines() {
    const isWhole = this.model.view.relations("cp").every(({ dying }) => !dying);
    const [on, off] = [this.running("cp"), this.living("cp").filter((unit) => !this.model.host(unit).isOn)];
    const isStuck = on.length === 1 && installedSnap(this.model.host(on[0]), "kubelet")?.version === FATAL_KUBERNETES;
    return isWhole && on.length > 0 && !isStuck ? off.map((unit) => this.cluster.machineOf(unit)) : [];
  }
}

/** Plays a history, and throws at the first promise that the cluster breaks. */
export async function play(run, { hooks, steps }) {
  try {
    await run.advance(hooks);
    for (const { operation, picks, hooks, width } of steps) {
      const line = OPERATIONS[operation](run, picks);
      if (line) run.story.push({ line: `${line}, then ${hooks} hooks`, after: run.model.trace.length });
      // Only hooks that run side by side can restart at once.
      await run.advance(hooks, operation in ROLLOUTS ? 3 : width);
    }

    // No event tells of meddling, so it takes `update-status` to find it: on one unit, and then on those it misled.
    const rounds = steps.some(({ operation }) => operation in MEDDLING) ? 3 : 1;

    // Workers must be served even while a former leader is off, with whatever it last published.
    const off = run.dispensableMachines;
    if (off.length > 0) {
      run.mend(off);
      await run.recover(rounds);
      checkWorkers(run, isWaitingForTheDead);
    }
    run.mend();
    await run.recover(0);
    run.model.clock.advance(31 * DAY_MS);
    await run.recover(rounds);

    checkFinalState(run);
    checkMeddlingIsUndone(run);
    await checkUpkeep(run);
    await checkAtRest(run);
    checkNoLeaks(run);
  } catch (error) {
    error.message += `\nAfter:\n  ${run.story.map(({ line }) => line).join("\n  ")}`;
    throw error;
  }
}
