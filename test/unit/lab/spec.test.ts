import { expect, test } from "vitest";
import { cableOf, gatewaysFor, withPrefix } from "../../../lab/src/machines/network.ts";
import { identityFiles, parseSpec } from "../../../lab/src/machines/spec.ts";

const first = parseSpec({ name: "0", hostname: "juju-0.maas", addresses: ["10.77.0.10", "FD77:0::0010"] }, []);
const second = { name: "1", hostname: "juju-1", addresses: ["10.77.0.11"] };

test("addresses are stored in canonical form", () => {
  expect(first.addresses).toEqual(["10.77.0.10", "fd77::10"]);
  expect(first.addresses.map(withPrefix)).toEqual(["10.77.0.10/24", "fd77::10/64"]);
});

test.each([
  [{ name: "../etc" }, /not a machine name/],
  [{ name: "0" }, /already exists/],
  [{ hostname: "two words" }, /not a host name/],
  [{ hostname: "a".repeat(65) }, /not a host name/],
  [{ addresses: [] }, /needs an address/],
  [{ addresses: ["10.77.11"] }, /not an IP address/],
  [{ addresses: ["fd77::11%eth0"] }, /not an IP address/],
  [{ addresses: ["10.78.0.11"] }, /outside the lab's network/],
  [{ addresses: ["fd78::11"] }, /outside the lab's network/],
  [{ addresses: ["10.77.0.1"] }, /reserved/],
  [{ addresses: ["10.77.0.255"] }, /reserved/],
  [{ addresses: ["fd77::"] }, /reserved/],
  [{ addresses: ["fd77:0:0::10"] }, /already belongs to machine 0/],
  [{ ubuntu: "20.04" }, /cannot present Ubuntu 20.04/],
])("a machine with %j is refused", (change, reason) => {
  expect(() => parseSpec({ ...second, ...change }, [first])).toThrow(reason);
});

test("a machine gets a gateway only for the families that it has", () => {
  expect(gatewaysFor(["fd77::10", "fd77::11"])).toEqual(["fd77::1"]);
  expect(gatewaysFor(first.addresses)).toEqual(["10.77.0.1", "fd77::1"]);
});

test("each machine has its own cable, with a name that the kernel accepts", () => {
  const cable = cableOf("a".repeat(32));
  expect(cable.port.length).toBeLessThan(16);
  expect(cable.mac).toMatch(/^02(:[0-9a-f]{2}){5}$/);
  expect(cableOf("0").mac).not.toBe(cableOf("1").mac);
});

test("a machine resolves its long and short names, and presents Ubuntu only if asked", () => {
  const files = identityFiles(first, "id", undefined);
  expect(files["etc/hosts"]).toContain("10.77.0.10 juju-0.maas juju-0\nfd77::10 juju-0.maas juju-0\n");
  expect(files).not.toHaveProperty(["usr/lib/os-release"]);
  expect(identityFiles(first, "id", "22.04")["usr/lib/os-release"]).toContain('VERSION_ID="22.04"');
});
