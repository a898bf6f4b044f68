import * as real from "yaml";
import { cached } from "./cached.ts";

export * from "yaml";
export const parse = cached(real.parse);
