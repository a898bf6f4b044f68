import { Document, parse, Scalar, type Tags, visit } from "yaml";

// Juju reads YAML with go-yaml, which follows version 1.1: `no` and `on` are booleans, and `0755` is octal.

export function toJujuYaml(value: unknown): string {
  const document = new Document(value, { version: "1.1", aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === "string" && needsQuotes(scalar.value)) scalar.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return document.toString({ lineWidth: 0, directives: false, doubleQuotedAsJSON: true });
}

function needsQuotes(text: string): boolean {
  // go-yaml takes more spellings for numbers than either YAML version, such as `0X1F` and `1_e3`.
  const mayReadAsNumber = /^[-+.\d]\S*$/.test(text);
  const mayReadAsIndentation = /^\s|\t/.test(text);
  return mayReadAsNumber || mayReadAsIndentation;
}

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
