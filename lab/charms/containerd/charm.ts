import * as runtime from "../../../src/interfaces/container-runtime.ts";
import { type Context, defineCharm } from "../../../src/juju/index.ts";
import { installPackages } from "../../../src/machine/apt.ts";
import { runTo } from "../../../src/machine/command.ts";
import { ensureDaemon, retireDaemon } from "../../../src/machine/daemon.ts";
import { PUBLIC } from "../../../src/machine/files.ts";
import { IMAGES, IMAGES_DIR } from "../../src/supplies/image-names.ts";

const UNIT = "containerd.service";
const requires = { containerd: runtime.requirer };
type Containerd = Context<Record<never, never>, typeof requires>;

/** No registry is in reach, so the node's sandbox image is passed over for the lab's own. */
const CONFIG = `version = 2

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${IMAGES.pause.reference}"
# A lab machine may not lower a process's OOM score.
restrict_oom_score_adj = true
`;

async function runContainerd({ host }: Containerd): Promise<void> {
  if (!host.files.stat("/usr/bin/containerd")) await installPackages(host, ["containerd", "runc"]);
  await ensureDaemon(host, {
    unit: UNIT,
    probationMs: 0,
    files: [{ path: "/etc/containerd/config.toml", content: CONFIG, mode: PUBLIC }],
  });
}

async function loadImages({ host, need }: Containerd): Promise<void> {
  await need(runContainerd);
  const images = ["ctr", "--namespace=k8s.io", "images"] as const;
  const loaded = await runTo("list images", host, [...images, "list", "--quiet"]);
  for (const { reference, file } of Object.values(IMAGES)) {
    if (loaded.includes(reference)) continue;
    // Most nodes never run the add-ons, and containerd unpacks an image when it is first used.
    await runTo(`load ${reference}`, host, [...images, "import", "--no-unpack", `${IMAGES_DIR}/${file}`]);
  }
}

async function offerSocket({ relations, need }: Containerd): Promise<void> {
  await need(loadImages);
  await relations.containerd.publishSocket("unix:///var/run/containerd/containerd.sock");
}

export const containerd = defineCharm({
  name: "containerd",
  summary: "The lab's stand-in for Charmhub's containerd",
  description: "Runs real containerd, with the lab's images loaded.",
  subordinate: true,
  requires,
  steps: [runContainerd, loadImages, offerSocket],
  teardown: [({ host }) => retireDaemon(host, UNIT)],
});
