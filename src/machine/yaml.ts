import { stringify } from "yaml";

/** YAML that means the same to the 1.1 parsers of Go and Python, for which a bare `on` or `no` is a boolean. */
export function toYaml(value: unknown): string {
  return stringify(value, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false });
}
