import { execa } from "execa";
import { expect, test } from "vitest";
import { nodeFlags } from "../../../src/charms/kubernetes-control-plane/webhook/access.ts";

test("this Node starts with the flags that it is given", async () => {
  const { all } = await execa(process.execPath, [...nodeFlags(process.version), "--print", "1"], { all: true });
  expect(all).toBe("1");
});
