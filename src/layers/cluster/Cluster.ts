import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Placement } from "../../services/ports/Placement.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import { Events } from "../../services/runtime/Events.js";
import { addressOf, type ClusterConfig } from "../config/Config.js";
import type { ListenError } from "../http/Server.js";
import type { DatabaseUrl } from "../storage/postgres/Pool.js";
import { postgresStorage } from "../storage/postgres/Postgres.js";
import type { SqlServices, StoreLocked } from "../storage/Sqlite.js";
import { openBus } from "./Bus.js";
import { makeClusterEvents } from "./ClusterEvents.js";
import { makeClusterPlacement } from "./ClusterPlacement.js";
import { joinCluster } from "./Singletons.js";

/** The shared store, with the placement and events that make this process one node of the gateway. */
export const clusterNode = (
  url: DatabaseUrl,
  node: ClusterConfig,
  directory: string,
): Layer.Layer<SqlServices | Placement | Events, StoreError | StoreLocked | ListenError> => {
  const address = addressOf(node);
  const member = Effect.gen(function* () {
    const bus = yield* openBus(url);
    const events = yield* makeClusterEvents(bus);
    const placement = yield* makeClusterPlacement(address, yield* joinCluster(url, node), bus, events);
    return Context.add(Context.make(Placement, placement), Events, events);
  });
  return Layer.provideMerge(Layer.scopedContext(member), postgresStorage(url, { as: "node", address }, directory));
};
