import * as real from "../../../src/machine/mapping.ts";
import { cached } from "./cached.ts";

export const { isMapping } = real;
export const parseMapping = cached(real.parseMapping);
