import { parse, type Tags } from "yaml";

/** Reads YAML as Juju does, with go-yaml, which follows version 1.1: `no` is a boolean, and `0755` is octal. */
export function fromJujuYaml(text: string): unknown {
  return parse(text, {
    version: "1.1",
    stringKeys: true,
    uniqueKeys: false,
    customTags: withoutTimes,
    logLevel: "error",
  });
}

/** go-yaml leaves `2024-01-31` and `12:30` as text. */
function withoutTimes(tags: Tags): Tags {
  return tags.filter((tag) => typeof tag === "string" || !(tag.format === "TIME" || tag.tag.endsWith(":timestamp")));
}
