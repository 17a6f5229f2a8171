import * as Layer from "effect/Layer";
import type { Transports } from "../../services/ports/transport/Transports.js";
import { HttpLive } from "./http.js";
import { ProcessesLive } from "./processes.js";
import { SocketsLive } from "./sockets.js";

/** Each one loads its library on first use. */
export const TransportsLive: Layer.Layer<Transports> = Layer.mergeAll(HttpLive, SocketsLive, ProcessesLive);
