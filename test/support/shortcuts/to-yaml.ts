import * as real from "../../../src/machine/yaml.ts";
import { cached } from "./cached.ts";

export const toYaml = cached(real.toYaml);
