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
