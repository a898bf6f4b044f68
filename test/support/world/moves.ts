/** Cuts the power of these units' machines, and boots each with the address given, as Juju then reports it. */
export function bootAt({ model, daemons }, addresses) {
  const moves = Object.entries(addresses).map(([unit, address]) => [model.view.unit(unit).machine, address]);
  for (const [machine] of moves) model.powerOff(machine);
  daemons.network.move(new Map(moves.map(([machine, address]) => [model.host(machine), address])));
  for (const [machine, address] of moves) {
    model.setAddresses(machine, [`${address}/${address.includes(":") ? 64 : 24}`]);
    model.powerOn(machine);
  }
}
