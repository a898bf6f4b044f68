import { Document, Scalar, visit } from "yaml";

/** YAML for Juju, Kubernetes and etcd, whose parser follows version 1.1: a bare `on` is a boolean, and `0755` is octal. */
export function toYaml(value: unknown): string {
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
