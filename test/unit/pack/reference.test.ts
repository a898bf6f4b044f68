import { expect, test } from "vitest";
import { referencePage } from "../../../src/pack/reference.ts";

const page = referencePage({
  metadata: {
    name: "a",
    summary: "Does A",
    description: "At length.",
    requires: { db: { interface: "mysql", limit: 1 } },
    resources: { tool: { type: "file", filename: "tool.tgz", description: "One | two\nthree" } },
  },
  config: {
    options: {
      label: { type: "string", default: "", description: "As <key>=`<value>`." },
      policy: { type: "string", default: "a: 1\nb: 2\n", description: "YAML." },
    },
  },
  actions: {
    drain: { description: "Drains.", params: { node: { type: "string", description: "Which." } }, required: ["node"] },
  },
});

test.each([
  '### `label`\n\nType: string. Default: `""`.\n\nAs \\<key>=`<value>`.\n',
  "Default:\n\n```\na: 1\nb: 2\n```\n",
  "| `node` | string | required | Which. |",
  "| `db` | requires | `mysql` | global | 1 |",
  "| `tool` | `tool.tgz` | One \\| two three |",
])("a page has %j", (text) => expect(page).toContain(text));

test("a page has no empty section", () => {
  expect(page.match(/^## .*/gm)).toEqual(["## Options", "## Actions", "## Endpoints", "## Resources"]);
});
