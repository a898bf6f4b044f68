/** A small charm with one daemon, and a fake of that daemon which misbehaves as its settings tell it to. */
import { checkService, doctorActionsOf, endpoint, option, service, turns, unitFile } from "../../../src/index.ts";
import { TestModel } from "../../../src/testing/index.ts";
import { charmWith } from "./probe.ts";

export const UNIT = "shop.service";
export const CONFIG = "/etc/shop.json";
/** Stands for what the charm learns from elsewhere, such as a database's address. */
export const FACT = "/etc/database";
const URL = "http://127.0.0.1:80/health";

export const declarations = {
  name: "shop",
  options: { mode: option.string({ description: "How it runs.", default: "calm" }) },
  peers: { peers: endpoint({ interface: "shop-peers" }) },
};

export function shopSettings({ host, options: { mode } }, { type = "simple", file = {} } = {}) {
  const content = JSON.stringify({ mode, database: host.files.read(FACT) });
  return {
    files: [
      { path: CONFIG, content, mode: 0o600, ...file },
      unitFile(UNIT, { Service: { Type: type, Restart: "always" } }),
    ],
    probe: { url: URL },
  };
}

export function shopCharm({ type, file, batch, gate, steps = (_restarts) => [] } = {}) {
  const restarts = turns("peers", { batch: batch && (() => batch) });
  const settings = (context) => shopSettings(context, { type, file: file?.(context.options) });
  const shop = service({ name: "shop", unit: UNIT, turns: restarts, gate, settings });
  const actions = doctorActionsOf(async () => ({ checks: { shop: (exam) => checkService(exam, shop) } }));
  return charmWith({ ...declarations, actions, steps: [shop, ...steps(restarts)] });
}

/** `host.running` is what it has started on. `host.version` of "bad" stands for a broken package. */
export function attachShop(host) {
  host.disk.write(FACT, "db1");
  host.disk.write("/etc/passwd", "root:x:0:0::/root:/bin/sh\nshop:x:998:997::/:/bin/false\n");
  host.disk.write("/etc/group", "root:x:0:\nstaff:x:50:\n");
  host.systemd.attach(UNIT, {
    start() {
      const settings = JSON.parse(host.disk.read(CONFIG));
      if (settings.mode === "crash" || host.version === "bad") throw new Error("error: cannot start");
      if (settings.database === "gone") throw new Error("error: no database");
      host.running = settings;
    },
    live(uptimeMs) {
      if (host.running.mode === "brief" && uptimeMs > 3000) throw new Error("fatal: stale checkpoint");
    },
    stop() {
      host.running = undefined;
    },
  });
  const answers = () => host.systemd.isActive(UNIT) && host.running.mode !== "deaf" && !host.isHung;
  host.onRequest(({ url }) => (url === URL && answers() ? { status: 200, body: "" } : undefined));
  return host;
}

export class Shops {
  model = new TestModel({ setUp: attachShop });

  static async up(charm = shopCharm(), units = 1) {
    const shops = new Shops();
    shops.model.deploy(charm, { units });
    await shops.model.settle();
    return shops;
  }

  get hosts() {
    return this.model.view.units().map(({ id }) => this.model.host(id));
  }

  get modes() {
    return this.hosts.map((host) => host.running?.mode);
  }

  get statuses() {
    return this.model.view.units().map(({ status }) => `${status.status}: ${status.message}`);
  }

  /** Resolves to the units that restarted their daemon, in order. */
  async configure(mode, options = {}) {
    this.model.configure("shop", { mode });
    return restartedIn(await this.model.settle(options));
  }

  async later(ms = 60_000) {
    this.model.clock.advance(ms);
    this.model.updateStatus();
    return restartedIn(await this.model.settle());
  }
}

const restartedIn = (hooks) => [...new Set(hooks.flatMap(({ unit, restarts }) => (restarts.length > 0 ? unit : [])))];
