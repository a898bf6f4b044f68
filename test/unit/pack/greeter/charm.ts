import { active, defineAction, defineCharm, endpoint, param } from "../../../../src/juju/index.ts";

// It has no options, since the library keeps their last good values under /var/lib.
export const greeter = defineCharm({
  name: "greeter",
  summary: "Greets",
  description: "A charm for the packer's tests.\nIt greets.",
  provides: { greeting: endpoint({ interface: "greeting" }) },
  programs: ["greeting-service"],
  steps: [({ report }) => report(active(`Run by ${process.execPath}`))],
  actions: {
    greet: defineAction({
      description: "Greets someone.",
      params: { who: param.string({ description: "Whom to greet.", default: "no" }) },
      run: async (_, { params }) => ({ greeting: (await import("./greeting.ts")).greetingFor(params.who) }),
    }),
  },
});
