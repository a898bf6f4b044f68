import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { Worker } from "node:worker_threads";
import { build } from "esbuild";

const ROOT = join(import.meta.dirname, "../../..");
const SHORTCUTS = join(import.meta.dirname, "../shortcuts");

/** Pure and slow, so the simulation remembers their results. */
const shortcuts = {
  name: "shortcuts",
  setup(bundler) {
    for (const [filter, file] of [
      [/pki\/issuer\.ts$/, "issuer.ts"],
      [/machine\/yaml\.ts$/, "to-yaml.ts"],
      [/machine\/mapping\.ts$/, "mapping.ts"],
      [/^yaml$/, "yaml.ts"],
      [/^pino$/, "pino.ts"],
      [/^node:crypto$/, "crypto.ts"],
    ]) {
      bundler.onResolve({ filter }, ({ importer }) =>
        importer.startsWith(SHORTCUTS) ? undefined : { path: join(SHORTCUTS, file) },
      );
    }
  },
};

const editing = (edits) => ({
  name: "edits",
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      let contents = await readFile(path, "utf8");
      for (const { file, from, to } of edits.filter(({ file }) => file === relative(ROOT, path))) {
        if (!contents.includes(from)) throw new Error(`${file} no longer holds: ${from}`);
        contents = contents.replace(from, to);
      }
      return { contents, loader: "ts" };
    });
  },
});

/**
 * Runs jobs of `{ seed, histories, size }` on `threads` threads until one fails. The simulation is bundled first, which makes it
 * several times faster than under a test runner, and lets `edits` change the charms' source for this run alone.
 */
export async function launch(jobs, { threads = 1, edits = [], onResult = (_result) => {} } = {}) {
  const entryPoints = [join(import.meta.dirname, "worker.ts")];
  const bundle = await build({
    entryPoints,
    bundle: true,
    platform: "node",
    write: false,
    logLevel: "silent",
    plugins: [shortcuts, editing(edits)],
  });
  const queue = [...jobs];
  const total = { histories: 0, hooks: 0, failure: undefined };

  async function work() {
    const worker = new Worker(bundle.outputFiles[0].text, {
      eval: true,
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 256 },
    });
    try {
      while (queue.length > 0 && !total.failure) {
        worker.postMessage(queue.shift());
        const [{ histories, hooks, failure }] = await once(worker, "message");
        Object.assign(total, {
          histories: total.histories + histories,
          hooks: total.hooks + hooks,
          failure: total.failure ?? failure,
        });
        onResult(total);
      }
    } finally {
      await worker.terminate();
    }
  }
  await Promise.all(Array.from({ length: threads }, work));
  return total;
}
