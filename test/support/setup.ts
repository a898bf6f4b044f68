import { tmpdir } from "node:os";
import { vi } from "vitest";
import { cached } from "../../src/partners/cached.ts";
import { parsingOnce } from "./shortcuts/parsing-once.ts";

// Every hook renders and parses the same few files and keys, which would take a fifth of the tests' time.
vi.mock("../../src/machine/yaml.ts", async (load) => ({ toYaml: cached((await load()).toYaml) }));
vi.mock("../../src/machine/mapping.ts", async (load) => {
  const real = await load();
  return { ...real, parseMapping: cached(real.parseMapping) };
});
vi.mock("node:crypto", async (load) => {
  const real = await load();
  return { ...real, ...parsingOnce(real) };
});

// A lab may be up. Files share their modules, so a mock in just one of them can come too late.
vi.mock("../../lab/src/machines/state.ts", async (load) => ({
  ...(await load()),
  STATE_DIR: `${tmpdir()}/lab-${process.pid}-${performance.timeOrigin}`,
}));
