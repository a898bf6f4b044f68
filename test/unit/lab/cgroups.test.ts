import { describe, expect, test } from "vitest";
import { parseHierarchies, trackingHierarchy } from "../../../lab/src/machines/cgroups.ts";
import { cgroupProblem } from "../../../lab/src/machines/preflight.ts";

const mount = (path, type, options) => `40 36 0:36 / ${path} rw,relatime shared:9 - ${type} ${type} ${options}`;
const v1 = (name, options = name) => mount(`/sys/fs/cgroup/${name}`, "cgroup", `rw,${options}`);
const parse = (...lines) => parseHierarchies(`${lines.join("\n")}\n`);

const controllers = [v1("cpu,cpuacct"), v1("cpuset"), v1("memory"), v1("pids")];
const systemd = v1("systemd", "xattr,release_agent=/lib/agent,name=systemd");
const hybridUnified = mount("/sys/fs/cgroup/unified", "cgroup2", "rw,nsdelegate");
const unified = mount("/sys/fs/cgroup", "cgroup2", "rw,nsdelegate");

describe("finding the host's hierarchies", () => {
  test("keeps the options that select a v1 hierarchy", () => {
    expect(parse(mount("/sys/fs/cgroup", "tmpfs", "ro"), v1("cpu,cpuacct"), systemd)).toEqual([
      { type: "cgroup", mountPoint: "/sys/fs/cgroup/cpu,cpuacct", options: ["cpu", "cpuacct"] },
      { type: "cgroup", mountPoint: "/sys/fs/cgroup/systemd", options: ["xattr", "name=systemd"] },
    ]);
  });

  test("ignores mounts that are elsewhere, or hidden under cgroup v2", () => {
    expect(parse(v1("memory"), unified, mount("/run/cilium/cgroupv2", "cgroup2", "rw"))).toEqual([
      { type: "cgroup2", mountPoint: "/sys/fs/cgroup", options: [] },
    ]);
  });

  test("tracks processes where systemd does", () => {
    expect(trackingHierarchy(parse(systemd, hybridUnified)).mountPoint).toBe("/sys/fs/cgroup/unified");
    expect(trackingHierarchy(parse(unified)).mountPoint).toBe("/sys/fs/cgroup");
  });
});

describe("the host check", () => {
  test("accepts hybrid and unified hosts", () => {
    expect(cgroupProblem(parse(...controllers, systemd, hybridUnified), [])).toBeUndefined();
    expect(cgroupProblem(parse(unified), ["cpuset", "cpu", "io", "memory", "pids"])).toBeUndefined();
  });

  test("names what is missing", () => {
    expect(cgroupProblem(parse(...controllers, hybridUnified), [])).toMatch(/: name=systemd\.$/);
    expect(cgroupProblem(parse(...controllers, systemd), [])).toMatch(/needs cgroup v2/);
    expect(cgroupProblem(parse(v1("cpu,cpuacct"), v1("pids"), systemd, hybridUnified), [])).toMatch(
      /: cpuset, memory\.$/,
    );
    expect(cgroupProblem(parse(unified), ["memory", "pids"])).toContain("echo +cpu +cpuset >");
  });
});
