import { vi } from "vitest";
import { cached } from "./shortcuts/cached.ts";

// Every hook renders the same few files, which would take a tenth of the tests' time.
vi.mock("../../src/machine/yaml.ts", async (load) => ({ toYaml: cached((await load()).toYaml) }));
