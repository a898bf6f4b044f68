import { BlockList, isIP } from "node:net";
import fc from "fast-check";
import { expect, test } from "vitest";
import { compareAddresses, isRoutable, kindOf, parseAddress, readAddress } from "../../../src/net/address.ts";
import { firstHost, formatCidrs, parseCidr, readCidr } from "../../../src/net/cidr.ts";
import { httpsUrl, readHttpsUrl, readHttpsUrls } from "../../../src/net/url.ts";

const SEEDED = { seed: 1, numRuns: 200 };
const address = fc.oneof(fc.ipV4(), fc.ipV6(), fc.domain()).map(parseAddress);
const noise = fc.string({ unit: fc.constantFrom(..."0129afxZ.:[]/%-_ @'\n", "::", "10.0.0.") });

test.each([
  [" 10.0.0.9\n", "10.0.0.9"],
  ["[FD00:0000:0:0::0009]", "fd00::9"],
  ["API.Example.com.", "api.example.com"],
])("%j is spelt %s", (text, canonical) => {
  expect(parseAddress(text)).toBe(canonical);
});

test.each(["", "10.0.0", "10.0.0.256", "010.0.0.1", "fe80::1%eth0", "-a.com", "a..com", "a b", "a;b", "a".repeat(64)])(
  "%j is no address",
  (text) => {
    expect(() => parseAddress(text)).toThrow("such as 10.0.0.9");
  },
);

test.each(["https://a.com", "10.0.0.9:6443", "[fd00::9]:6443"])("%j gets a hint", (text) => {
  expect(() => parseAddress(text)).toThrow("leave out the scheme and the port");
});

test("whatever is read is canonical, and of the kind that Node takes it for", () => {
  const isSound = (text) => {
    const read = readAddress(text);
    fc.pre(read !== undefined);
    expect([readAddress(read), kindOf(read)]).toEqual([read, { 0: "name", 4: "ipv4", 6: "ipv6" }[isIP(read)]]);
  };
  fc.assert(fc.property(fc.oneof(noise, fc.ipV6(), fc.ipV4Extended()), isSound), SEEDED);
});

test("any address and port make a URL that reads back, here and in Node", () => {
  const readsBack = (server) => {
    expect(readHttpsUrl(httpsUrl(server))).toEqual(server);
    expect(readAddress(new URL(httpsUrl(server)).hostname)).toBe(server.address);
  };
  fc.assert(fc.property(fc.record({ address, port: fc.integer({ min: 1, max: 65535 }) }), readsBack), SEEDED);
});

test("other charms' URLs are mended or dropped, and come once each in a fixed order", () => {
  const mendable = ["https://['10.0.0.9']:6443", "https://[10.0.0.9]:6443", "https://[fd00:0::9]/", "HTTPS://a.com"];
  const hopeless = ["10.0.0.1:6443", "http://b.com", "https://fd00::1:6443", "https://b.com:0", "https://u@b.com/x"];
  expect(readHttpsUrls([...hopeless, ...mendable.toReversed()]).map(httpsUrl)).toEqual([
    "https://10.0.0.9:6443",
    "https://[fd00::9]:443",
    "https://a.com:443",
  ]);
});

test("addresses sort by family and number, and local ones are not routable", () => {
  const sorted = ["10.0.0.9", "10.0.0.10", "127.0.0.1", "169.254.0.1", "::", "fd00::9", "fe80::1", "a.com"];
  expect(sorted.toReversed().sort(compareAddresses)).toEqual(sorted);
  expect(sorted.filter(isRoutable)).toEqual(["10.0.0.9", "10.0.0.10", "fd00::9", "a.com"]);
});

test("a network loses its host bits, and holds its first host", () => {
  const cidrs = ["10.152.183.77/24", "FD98::1:5/112"].map(parseCidr);
  expect([formatCidrs(cidrs), cidrs.map(firstHost)]).toEqual([
    "10.152.183.0/24,fd98::1:0/112",
    ["10.152.183.1", "fd98::1:1"],
  ]);
  const holds = (ip, prefix) => {
    const subnet = new BlockList();
    subnet.addSubnet(ip, prefix);
    return subnet.check(firstHost(parseCidr(`${ip}/${prefix}`)));
  };
  fc.assert(fc.property(fc.ipV4(), fc.integer({ min: 1, max: 31 }), holds), SEEDED);
});

test.each(["10.0.0.0", "10.0.0.0/33", "10/8", "a.com/24", "fd00::/129", "10.0.0.0/8/8"])("%j is no network", (text) => {
  expect(() => parseCidr(text)).toThrow(`"${text}" is not a network`);
});

test("no text makes a reader throw", () => {
  const reads = (text) => {
    expect(() => [readAddress(text), readCidr(`${text}/8`), readHttpsUrl(`https://${text}`)]).not.toThrow();
  };
  fc.assert(fc.property(noise, reads), SEEDED);
});
