import { readFileSync } from "node:fs";
import * as v from "valibot";
import { parse } from "yaml";
import { reasonOf } from "../../../src/machine/messages.ts";

/** Reads a file as Juju would, in YAML 1.1, and names the first thing in it that does not fit. */
export function readYaml<Schema extends v.GenericSchema>(file: string, schema: Schema): v.InferOutput<Schema> {
  let document: unknown;
  try {
    document = parse(readFileSync(file, "utf8"), { version: "1.1" });
  } catch (error) {
    throw new Error(`cannot read ${file}: ${reasonOf(error)}`);
  }
  const result = v.safeParse(schema, document);
  if (result.success) return result.output;
  const [issue] = result.issues;
  const reason = issue.expected === "never" ? "the lab does not support this" : issue.message;
  throw new Error([file, v.getDotPath(issue), reason].filter(Boolean).join(": "));
}
