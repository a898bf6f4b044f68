/** Something that Juju would refuse, worded as Juju words it. From a hook tool, it means exit code 1. */
export class JujuError extends Error {
  override readonly name: string = "JujuError";
}

/** A hook tool was given a bad flag or argument: exit code 2. */
export class UsageError extends JujuError {
  override readonly name = "UsageError";
}
