import type { Http } from "./Http.js";
import type { Processes } from "./Processes.js";
import type { Sockets } from "./Sockets.js";

/** Every way that an adapter reaches its platform. Tests replace them with in-process ones. */
export type Transports = Http | Sockets | Processes;
