import * as v from "valibot";
import { readUntrustedJson } from "../juju/index.ts";

/** Reactive charms write a string as JSON, quotes included, and ops charms write it bare. */
export const readText = (value: string | undefined): string | undefined =>
  readUntrustedJson(v.string(), value) ?? value;
