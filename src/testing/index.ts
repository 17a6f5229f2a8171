// waybill/testing: the real gateway on memory and a test clock, the ways to break it, and the channel and store suites.
export { qaChannel } from "../channels/qa/index.js";
export type { QaSay } from "../channels/qa/receive.js";
export { makeQaRoom, type QaFault, type QaMessage, type QaRoom } from "../channels/qa/room.js";
export { MemoryStorage } from "../layers/storage/Sqlite.js";
export type * from "./conformance/Subject.js";
export * from "./conformance/Suite.js";
export { type Boundary, type Fault, type FaultPlan, faultAt } from "./Faults.js";
export {
  makeTestGateway,
  type TestConfig,
  type TestGateway,
  type TestGatewayOptions,
  type TestWebhook,
} from "./Gateway.js";
export { GatewayDown } from "./GatewayInstances.js";
export { type StoreSubject, storeSuite } from "./store/Suite.js";
export * from "./Time.js";
export * from "./transport/index.js";
