import * as real from "yaml";
import { cached } from "../../../src/partners/cached.ts";

export * from "yaml";
export const parse = cached(real.parse);
