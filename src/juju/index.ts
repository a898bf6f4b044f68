export { readJson, readUntrustedJson } from "../machine/json.ts";
export { type Action, type ActionCall, ActionFailure, defineAction, requireLeader, unlessForced } from "./action.ts";
export { type Answers, askPeers, type Barrier, type BarrierSpec, barrier, type Roll, type Tally } from "./barrier.ts";
export { type Behaviour, type Charm, type Declarations, defineCharm, isCharm, type None } from "./charm.ts";
export type { Context, HookContext, Step } from "./context.ts";
export type * from "./description.ts";
export { dispatch, type Runtime } from "./dispatch.ts";
export type { Service as ExaminedService } from "./doctor/daemons.ts";
export type { Examiner } from "./doctor/exam.ts";
export type { Trouble } from "./doctor/probe.ts";
export { doctorActionsOf } from "./doctor.ts";
export { DurableRecord, type DurableRecordSpec, unitRecord } from "./durable-record.ts";
export { type Apis, type BoundEndpoint, type Endpoint, type Endpoints, endpoint } from "./endpoint.ts";
export type { Environment, JujuEvent } from "./event.ts";
export { aloneWith, refusePythonState } from "./guards.ts";
export {
  type Declaration as InputDeclaration,
  type EnumDeclaration,
  type Input,
  type Inputs,
  option,
  type Parameter,
  type ParameterSet,
  type Values,
} from "./input.ts";
export { type Hook as RemovalContext, holdRemoval, isDismantled, mayBeLast } from "./leaving.ts";
export { main } from "./main.ts";
export type { Agenda } from "./memory/agenda.ts";
export { converge, type Dependencies, type Due, EVERYONE, observe, serveUnits } from "./memory/work.ts";
export { finishMigration, type Migration } from "./migration.ts";
export type { BagChanges, Databag } from "./model/databag.ts";
export type { Fate, GoalState, Known } from "./model/goal-state.ts";
export type { Application, Model } from "./model/model.ts";
export { appOf, compareUnits } from "./model/names.ts";
export type { Network } from "./model/network.ts";
export { type OwnAddresses, ownAddresses } from "./model/own-addresses.ts";
export type { Excerpt, Relation, RemoteUnit } from "./model/relation.ts";
export type { OwnedSecret, SecretPolicy, Secrets } from "./model/secrets.ts";
export type { Port, Unit } from "./model/unit.ts";
export { badOption, type RawOptions } from "./options.ts";
export { type CompoundDeclaration, param } from "./params.ts";
export {
  durationWithin,
  matching,
  nameMatching,
  numberWithin,
  oneOf,
  parseBatch,
  parseDuration,
  words,
} from "./parse.ts";
export { type Data as PeerData, Peers } from "./peers.ts";
export { ranPython, readPythonState } from "./python-state.ts";
export { refuseRetiredRelations } from "./retired.ts";
export { rollCall } from "./roll-call.ts";
export { type Change, rollOut } from "./rollout/change.ts";
export { type Service, type ServiceSpec, type Settings, service } from "./rollout/service.ts";
export { grantTurns, type Lock, type Terms, type Turn, type TurnPolicy, type Turns, turns } from "./rollout/turns.ts";
export { active, blocked, type Details, maintenance, onSetback, type Status, Unmet, waiting } from "./status.ts";
export type { ActionResults } from "./tools/actions.ts";
export type { Cloud } from "./tools/cloud.ts";
export type { Bag } from "./tools/relations.ts";
export type { Rotation, SecretContent, SecretInfo, SecretMetadata, SecretRef } from "./tools/secrets.ts";
export type { Storage } from "./tools/storage.ts";
